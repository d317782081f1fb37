"""Know it, or say so: what a reader does not know is never measured on a guess."""

import json
from argparse import Namespace

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch import nn

from genmetrics import InputError, analyze, compare
from genmetrics.weights.matrices import load_weights

FLOAT8 = torch.float8_e4m3fn


@pytest.fixture
def body():
    torch.manual_seed(0)
    return {
        f"layers.{block}.mlp.{name}_proj.weight": torch.randn(16, 16) for block in (0, 1) for name in ("up", "down")
    }


def names(source, **options):
    return {matrix.name for matrix in load_weights(source, **options).matrices}


def save(state, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    (save_file if path.suffix == ".safetensors" else torch.save)(state, path)
    return path


@pytest.mark.parametrize(
    ("weight", "stranger", "shape"),
    [
        ("fc.weight", "fc.magnitude", (16,)),
        ("fc.weight", "fc.m", (1, 16)),
        ("fc.weight", "fc.weight_scale", ()),
        ("fc.weight", "fc.weight_inv_scale", ()),
        ("fc.weight", "fc.block_scale", (2, 2)),
        ("fc.weight", "fc.weight_norm", (16,)),
        ("fc.weight", "fc.output_scale", (16,)),
        ("fc.weight", "fc.weights_scaling_factor", (1,)),
        ("fc.weight", "fc.input_quantizer._pre_quant_scale", (16,)),
        ("fc.weight", "fc.delta", (16, 16)),
        ("fc/kernel:0", "fc/kernel_scale:0", (16,)),
        ("attn.in_proj_weight", "attn.in_proj_weight_scale", ()),
        ("experts.down_proj", "experts.down_proj_weight_scale", ()),
        ("experts.w2_weight", "experts.w2_weight_magnitude", (16,)),
    ],
)
def test_a_layer_with_an_unknown_tensor_is_skipped_and_alone_it_is_an_error(body, weight, stranger, shape):
    layer = {weight: torch.randn(16, 16), stranger: torch.rand(shape)}
    found, leaf = load_weights(body | layer), stranger.rpartition("_")[2].rpartition(".")[2]
    assert {matrix.name for matrix in found.matrices} == set(body)
    assert leaf in {name: reason for name, _, reason in found.skipped}[weight]
    with pytest.raises(InputError, match=f"unknown tensor .*{leaf}"):
        load_weights(layer | {"embed_tokens.weight": torch.randn(99, 16)})


@pytest.mark.parametrize(
    ("name", "shape"),
    [("bias", 16), ("e_score_correction_bias", 16), ("rms_norm.weight", 16), ("k_scale", ()), ("input_scale", 1)],
)
def test_what_leaves_a_weight_as_it_is_may_lie_beside_it(name, shape):
    assert names({"fc.weight": torch.randn(16, 16), f"fc.{name}": torch.rand(shape)}) == {"fc.weight"}


@pytest.mark.parametrize(
    ("weight", "scale"),
    [
        ("fc.weight._data", "fc.weight._scale"),
        ("fc.weight", "fc.weights_scaling_factor"),
        ("fc.weight", "fc.input_scale"),
        ("fc.weight", "scales.fc"),
        ("experts.w2", "experts.w2_weight_scale"),
    ],
)
def test_float8_is_no_plain_cast_where_there_is_any_scale(weight, scale):
    with pytest.raises(InputError, match="float8, but its scales"):
        load_weights({weight: torch.randn(16, 16).to(FLOAT8), scale: torch.ones(1)})


@pytest.mark.parametrize("magnitude", ["dora_scale", "magnitude", "weight_m_wdecomp.weight", "lora_E"])
def test_an_adapter_with_an_unknown_tensor_is_refused(body, magnitude):
    parts = {"lora_down.weight": torch.randn(2, 16), "lora_up.weight": torch.randn(16, 2), "alpha": torch.tensor(2.0)}
    adapter = {f"layers.0.mlp.up_proj.{name}": t for name, t in (parts | {magnitude: torch.rand(16, 1)}).items()}
    for call in (lambda: analyze(adapter), lambda: compare(body, adapter)):
        with pytest.raises(InputError, match=magnitude):
            call()


def test_an_adapters_update_never_stands_beside_whole_models(body, cli, tmp_path):
    factors = {"lora_A": torch.randn(12, 16), "lora_B": torch.randn(16, 12)}
    adapter = {f"base_model.model.layers.0.mlp.up_proj.{name}.weight": t for name, t in factors.items()}
    folder = save(adapter, tmp_path / "tuned/adapter_model.safetensors").parent
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA", "lora_alpha": 12}')
    base, alone = save(body, tmp_path / "base.safetensors"), analyze(folder)
    assert alone.is_update and "not a model's weights" in alone.note
    for sources in ((base, folder), (folder, base)):
        status, printed, message = cli("analyze", *sources)
        assert status and not printed and "is an adapter" in message
    with pytest.raises(InputError, match="An adapter holds changes"):
        analyze(folder, init=base)


def test_a_live_adapter_whose_factors_are_tied_with_the_heads():
    sizes = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    base = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, num_attention_heads=2, tie_word_embeddings=True)
    )
    settings = peft.LoraConfig(target_modules=["embed_tokens"], ensure_weight_tying=True, init_lora_weights=False)
    model = peft.get_peft_model(base, settings)
    found = {matrix.name: matrix for matrix in load_weights(model).matrices}["model.embed_tokens.weight"]
    np.testing.assert_allclose(found.read(), model.get_input_embeddings()(torch.arange(20)).detach(), atol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        "consolidated.0{}.pth",
        "mp_rank_0{}/model_optim_rng.pt",
        "mp_rank_0{}_000/weights.pt",
        "mp_rank_0{}_model_states.pt",
        "zero_pp_rank_{}_mp_rank_00_model_states.pt",
        "dp_rank_00_tp_rank_0{}_pp_rank_00.pt",
        "layer_02-model_0{}-model_states.pt",
        "model-rank-{}-part-0.safetensors",
        "model_world_size_2_rank_{}.pt",
        "model{}-mp2.safetensors",
        "pytorch_model_tp_0{}.bin",
        "rank{}.safetensors",
        "rank_{}/model.safetensors",
        "reshard-model_part-{}.pt",
    ],
)
def test_a_slice_of_a_parallel_model_is_refused(body, name, tmp_path):
    halves = [{key: weight[8 * rank : 8 * rank + 8].repeat(2, 1) for key, weight in body.items()} for rank in (0, 1)]
    files = [save(half, tmp_path / name.format(rank)) for rank, half in enumerate(halves)]
    for source in (*files, files[0].parent):
        with pytest.raises(InputError, match="one slice"):
            load_weights(source)


def test_a_slice_is_known_without_the_others_by_its_number_or_its_settings(body, tmp_path):
    for name, content in {
        "consolidated.01.pth": body,
        "megatron.pt": {"model": body, "args": Namespace(tensor_model_parallel_size=2)},
        "deepspeed.pt": {"module": body, "mp_world_size": 4},
    }.items():
        with pytest.raises(InputError, match="one slice"):
            load_weights(save(content, tmp_path / name))


def test_whole_models_that_are_only_named_like_slices(body, tmp_path):
    whole = [
        "consolidated.00.pth",
        "mp_rank_00/w.pt",
        "rank_1.pt",
        "rank_8.pt",
        "size_64_rank_4.pt",
        "mtp0.pt",
        "mtp1.pt",
        "gpt2-model_0.pt",
        "gpt2-model_1.pt",
    ]
    for file in [save(body, tmp_path / name) for name in whole]:
        assert names(file) == set(body)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("layers.1.mlp.up_proj.weight", (0,)),
        ("layers.1.mlp.experts.down_proj", (0,)),
        ("dense/kernel", (16, 0)),
        ("layers.1.mlp.up_proj.weight", (128,)),
        ("embed_tokens.weight", (800,)),
    ],
)
def test_a_weight_that_was_saved_empty_or_flat_is_an_error(body, name, shape):
    assert names(body | {"device_marker": torch.empty(0)}) == set(body)
    with pytest.raises(InputError, match=f"{name} is empty or flat"):
        load_weights(body | {name: torch.ones(shape)})


def test_a_file_without_tensors_is_an_error(tmp_path):
    for name in ("adapter_model.safetensors", "pytorch_model.bin"):
        with pytest.raises(InputError, match="holds no tensor"):
            load_weights(save({}, tmp_path / name))


@pytest.mark.parametrize("name", ["mixer.A_log", "attention.time_faaaa", "pos_embed", "resampler.latents"])
def test_two_axes_that_are_not_named_as_a_weight_count_only_on_request(body, name):
    state = body | {f"layers.0.{name}": torch.randn(16, 12)}
    assert names(state) == names(state, include=["layers.*"]) == set(body)
    assert [entry[0] for entry in load_weights(state).skipped] == [f"layers.0.{name}"]
    assert names(state, include=[f"*.{name}"]) == {f"layers.0.{name}"}


def test_a_module_says_what_it_trains_but_decay_rates_are_no_matrix():
    module = nn.ModuleDict({"fc": nn.Linear(16, 16)})
    module.table, module.A_log = (nn.Parameter(torch.randn(16, 12)) for _ in range(2))
    assert names(module) == {"fc.weight", "table"}


def test_a_sentence_encoders_projections_are_part_of_it(body, tmp_path):
    projection = torch.randn(12, 16)
    for side, factor in (("before", 1), ("after", 3)):
        save(body, tmp_path / side / "model.safetensors")
        save({"linear.weight": factor * projection}, tmp_path / side / "2_Dense/pytorch_model.bin")
    moved = compare(tmp_path / "before", tmp_path / "after").layers.query("change > 0")
    assert moved.set_index("layer")["change"].to_dict() == pytest.approx({"2_Dense.linear.weight": 2})


@pytest.mark.parametrize(
    "other",
    ["colbert_linear.pt", "pytorch_model_1.bin", "model_1.safetensors", "tf_model.h5", "head/w.pt", "heads/ner/w.pt"],
)
def test_any_other_file_of_weights_in_a_folder_is_named(body, other, tmp_path):
    save(body, tmp_path / "model.safetensors")
    save({}, tmp_path / "optimizer.pt")
    save({"linear.weight": torch.randn(12, 16)}, tmp_path / other)
    found = load_weights(tmp_path)
    assert len(found.matrices) == 4 and found.note.rstrip("/").endswith(f"not {other.partition('/')[0]}")


@pytest.mark.parametrize("inner", ["checkpoint-20", "seed-1/checkpoint-20"])
def test_a_folder_of_checkpoints_points_to_track(body, inner, tmp_path):
    save(body, tmp_path / inner / "model.safetensors")
    with pytest.raises(InputError, match=f"{inner.partition('/')[0]}.*`track`"):
        load_weights(tmp_path)


def test_settings_that_cannot_be_read_are_an_error(body, tmp_path):
    save(body, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama"})[:-3])
    with pytest.raises(InputError, match=r"config\.json cannot be read"):
        load_weights(tmp_path)
