"""LoRA and its relatives, against peft's own merge."""

import copy
import json

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch import nn

from genmetrics import InputError, analyze
from genmetrics.weights.matrices import is_adapter, load_weights
from genmetrics.weights.pairing import load_pairs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SIZES = {"vocab_size": 40, "hidden_size": 24, "intermediate_size": 36, "num_attention_heads": 2, "pad_token_id": 0}


def tiny(kind="llama", **extra):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, num_hidden_layers=2, **SIZES | extra)
    return transformers.AutoModelForCausalLM.from_config(config)


def trained(base, config):
    model = peft.get_peft_model(copy.deepcopy(base), config)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def lora(*targets, **options):
    return peft.LoraConfig(**{"r": 4, "lora_alpha": 12, "target_modules": list(targets)} | options)


def load_adapted(adapter, base):
    _, after, pairs = load_pairs(base, adapter, (), (), False)
    return after, [before for before, _ in pairs]


def values(matrices):
    return {matrix.name: matrix.read() for matrix in matrices}


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-6, err_msg=name)


def merged(model):
    return values(load_weights(copy.deepcopy(model).merge_and_unload()).matrices)


MIXTRAL = {"num_key_value_heads": 2, "num_local_experts": 2}
SAVED = {
    "plain": ("llama", {}, lora("q_proj", "down_proj")),
    "patterns": (
        "llama",
        {},
        lora("q_proj", "v_proj", rank_pattern={"v_proj": 2}, alpha_pattern={"1.self_attn.q_proj": 5}),
    ),
    "rank-stabilised": ("llama", {}, lora("q_proj", use_rslora=True)),
    "DoRA": ("llama", {}, lora("up_proj", "embed_tokens", use_dora=True)),
    "embedding and head": ("llama", {}, lora("embed_tokens", "lm_head")),
    "a head trained whole": ("llama", {}, lora("q_proj", modules_to_save=["lm_head"])),
    "inputs first and fused": ("gpt2", {}, lora("c_attn", "c_proj")),
    "DoRA, inputs first": ("gpt2", {}, lora("c_proj", use_dora=True)),
    "grouped and fused": ("phi3", {"num_key_value_heads": 1}, lora("qkv_proj", "gate_up_proj")),
    "interleaved": ("gpt_neox", {}, lora("query_key_value", "lm_head")),
    "beside experts": ("mixtral", MIXTRAL, lora("q_proj")),
}
LIVE = SAVED | {
    "on experts": ("mixtral", MIXTRAL, lora(target_parameters=["experts.gate_up_proj", "experts.down_proj"])),
    "some tokens": ("llama", {}, lora("q_proj", trainable_token_indices=[1, 2])),
    "PiSSA": ("llama", {}, lora("q_proj", init_lora_weights="pissa")),
    "IA3": ("llama", {}, peft.IA3Config(target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"])),
    "LoHa": ("llama", {}, peft.LoHaConfig(r=2, target_modules=["k_proj"])),
}


@pytest.mark.parametrize("case", LIVE)
def test_a_live_adapter_gives_the_merged_model_and_is_left_as_it_was(case):
    kind, extra, config = LIVE[case]
    model = trained(tiny(kind, **extra), copy.deepcopy(config))
    state = copy.deepcopy(model.state_dict())
    weights = load_weights(model)
    assert_same(values(weights.matrices), merged(model))
    assert not weights.is_update and not is_adapter(model)
    assert all(torch.equal(tensor, state[name]) for name, tensor in model.state_dict().items())
    assert all(matrix.parameters and set(matrix.parameters) <= set(state) for matrix in weights.matrices)


@pytest.mark.parametrize("case", SAVED)
def test_a_saved_adapter_beside_its_base_gives_the_merged_model(case, tmp_path):
    kind, extra, config = SAVED[case]
    base = tiny(kind, **extra)
    model = trained(base, copy.deepcopy(config))
    base.save_pretrained(tmp_path / "base")
    model.save_pretrained(tmp_path / "adapter")
    start, end = values(load_weights(base).matrices), merged(model)
    changed = [name for name in end if not np.array_equal(start[name], end[name])]
    assert changed and is_adapter(tmp_path / "adapter")
    for source in (base, tmp_path / "base"):
        after, before = load_adapted(tmp_path / "adapter", source)
        assert_same(values(after.matrices), {name: end[name] for name in changed})
        assert_same(values(before), {name: start[name] for name in changed})


@pytest.mark.parametrize("case", [case for case in SAVED if "DoRA" not in case])
def test_an_adapter_alone_gives_a_row_for_each_scaled_update(case, tmp_path):
    kind, extra, config = SAVED[case]
    model = trained(tiny(kind, **extra), copy.deepcopy(config))
    model.save_pretrained(tmp_path)
    layers = {n: m for n, m in model.get_base_model().named_modules() if isinstance(m, peft.tuners.lora.LoraLayer)}
    deltas = {f"{name}.weight": layer.get_delta_weight("default").detach().numpy() for name, layer in layers.items()}
    weights = load_weights(tmp_path)
    assert weights.is_update and "updates" in weights.note
    assert_same(
        values(weights.matrices), {name: deltas[name].T if kind == "gpt2" else deltas[name] for name in sorted(deltas)}
    )


def test_a_base_saved_without_its_prefix_or_its_tied_head(tmp_path):
    base = tiny("gpt2")
    model = trained(base, lora("c_fc", "lm_head"))
    base.transformer.save_pretrained(tmp_path / "base")
    model.save_pretrained(tmp_path / "adapter")
    after, before = load_adapted(tmp_path / "adapter", tmp_path / "base")
    assert [matrix.name for matrix in before] == ["h.0.mlp.c_fc.weight", "h.1.mlp.c_fc.weight", "lm_head.weight"]
    head = model.get_base_model().lm_head(torch.eye(24)).T.detach()
    np.testing.assert_allclose(after.matrices[-1].read(), head, atol=1e-6)
    with pytest.raises(InputError, match=r"changes transformer.h.0.mlp.c_fc.weight, which Llama\w+ lacks"):
        load_adapted(tmp_path / "adapter", tiny())
    with pytest.raises(InputError, match=r"update of .*c_fc.weight is \(96, 24\), but"):
        load_adapted(tmp_path / "adapter", tiny("gpt2", n_inner=20))


def test_a_base_that_transformers_saves_under_other_names(tmp_path):
    base = transformers.ViTModel(transformers.ViTConfig(**SIZES, num_hidden_layers=1, image_size=8, patch_size=4))
    model = trained(base, lora("v_proj"))
    base.save_pretrained(tmp_path / "base")
    model.save_pretrained(tmp_path / "adapter")
    name = "encoder.layer.0.attention.attention.value.weight"
    for source in (base, tmp_path / "base"):
        assert_same(values(load_adapted(tmp_path / "adapter", source)[0].matrices), {name: merged(model)[name]})


def test_adapters_that_are_merged_switched_off_or_several():
    base = tiny()
    model = trained(base, lora("q_proj", modules_to_save=["lm_head"]))
    expected = merged(model)
    with model.disable_adapter():
        assert analyze(model, init=base, metrics="fro_dist").summary["fro_dist"] == 0
    model.merge_adapter()
    assert_same(values(load_weights(model).matrices), expected)
    model.unmerge_adapter()
    model.add_adapter("other", lora("q_proj", init_lora_weights=False))
    model.base_model.set_adapter("other")
    layer = model.get_base_model().model.layers[0].self_attn.q_proj
    found = values(load_weights(model).matrices)["model.layers.0.self_attn.q_proj.weight"]
    np.testing.assert_allclose(found, layer(torch.eye(24)).T.detach(), atol=1e-6)
    with pytest.raises(InputError, match=r"several adapters \(default, other\)"):
        load_weights(model.state_dict())


def test_adapters_on_convolutions_and_on_torchs_attention(tmp_path):
    base = nn.ModuleDict({"conv": nn.Conv2d(4, 12, 3), "attention": nn.MultiheadAttention(12, 2)})
    model = trained(base, lora("conv", "attention"))
    assert_same(values(load_weights(model).matrices), merged(model))
    model.save_pretrained(tmp_path)
    assert_same(values(load_adapted(tmp_path, base)[0].matrices), merged(model))


def test_a_small_update_of_a_half_precision_base_is_not_rounded_away():
    base = nn.Sequential(nn.Linear(12, 12)).bfloat16()
    model = trained(base, lora("0", lora_alpha=1e-3))
    update = model.get_base_model()[0].get_delta_weight("default").square().sum().item()
    assert analyze(model, init=base, metrics="fro_dist").summary["fro_dist"] == pytest.approx(update, rel=0.01)


class OwnLora(nn.Linear):
    def __init__(self):
        super().__init__(12, 14, bias=False)
        self.lora_A, self.lora_B = nn.Parameter(torch.randn(3, 12)), nn.Parameter(torch.randn(14, 3))
        self.scaling = 0.5

    def forward(self, x):
        return super().forward(x) + self.scaling * x @ self.lora_A.T @ self.lora_B.T


def test_a_layer_in_the_style_of_loralib():
    for model in (OwnLora(), nn.Sequential(OwnLora())):
        (matrix,) = load_weights(model).matrices
        np.testing.assert_allclose(matrix.read(), model(torch.eye(12)).T.detach(), atol=1e-5)
        with pytest.raises(InputError, match="nothing gives their scale"):
            load_weights(model.state_dict())


def test_a_scale_stored_as_a_tensor():
    down, up = torch.randn(4, 12), torch.randn(14, 4)
    (matrix,) = load_weights(
        {"fc.lora_down.weight": down, "fc.lora_up.weight": up, "fc.alpha": torch.tensor(2.0)}
    ).matrices
    np.testing.assert_allclose(matrix.read(), up @ down / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("DoRA", "depends on its base"),
        ("PiSSA", "also changes the base"),
        ("IA3", "kind IA3"),
        ("LoHa", "kind LOHA"),
        ("on experts", "target_parameters"),
    ],
)
def test_adapters_that_their_file_does_not_settle(case, message, tmp_path):
    kind, extra, config = LIVE[case]
    model = trained(tiny(kind, **extra), copy.deepcopy(config))
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=message):
        load_weights(tmp_path)
    with pytest.raises(InputError, match=r"scale|adapter"):
        load_weights(model.state_dict())


def test_factors_need_their_scale(tmp_path):
    base = tiny()
    model = trained(base, lora("q_proj"))
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    for source in (tmp_path, peft.get_peft_model_state_dict(model)):
        with pytest.raises(InputError, match="nothing gives their scale"):
            load_weights(source)
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "lora_alpha": 12}))
    assert_same(values(load_weights(tmp_path).matrices), merged(model))


def test_an_adapter_is_not_measured_from_a_model_as_its_start(tmp_path):
    base = tiny()
    trained(base, lora("q_proj")).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="adapter holds changes"):
        analyze(tmp_path, init=base)
    assert analyze(tmp_path, init=tmp_path, metrics="fro_dist").summary["fro_dist"] == 0
