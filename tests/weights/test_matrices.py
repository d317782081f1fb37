import copy

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from torch import nn

from genmetrics import InputError, analyze
from genmetrics.weights.matrices import load_weights

SMALL = {"vocab_size": 50, "hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4}


def reasons(source):
    return {name: reason for name, _, reason in load_weights(source).skipped}


@pytest.mark.parametrize(
    ("module", "count"),
    [
        (nn.TransformerEncoderLayer(64, 4), 6),
        (nn.LSTM(12, 16, 2, bidirectional=True), 8),
        (nn.Conv1d(4, 12, 3), 1),
        (nn.Conv2d(3, 12, 3), 1),
        (nn.Conv3d(2, 12, 2), 1),
    ],
)
def test_stock_modules(module, count):
    result = analyze(module)
    weights = [parameter.detach().double() for parameter in module.parameters() if parameter.ndim > 1]
    assert len(result.layers) == count
    assert sum(values.sum() for values in result.spectra.values()) == pytest.approx(sum((w**2).sum() for w in weights))
    assert result.coverage == sum(w.numel() for w in weights) / sum(p.numel() for p in module.parameters())


def test_gpt2_has_74_matrices_in_every_form(tmp_path):
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=50, n_embd=16, n_head=2, n_positions=20))
    model.save_pretrained(tmp_path)
    untied = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    untied["transformer.h.0.attn.bias"] = torch.ones(1, 1, 20, 20).tril()
    expected = analyze(model).layers
    assert len(expected) == 74
    for source in (tmp_path, untied):
        pd.testing.assert_frame_equal(analyze(source).layers, expected)
    assert reasons(untied)["lm_head.weight"] == "tied to transformer.wte.weight"
    assert "buffer" in reasons(untied)["transformer.h.0.attn.bias"]

    matrices = {matrix.name: matrix.read() for matrix in load_weights(model).matrices}
    attention, identity = model.transformer.h[0].attn, torch.eye(16)
    key = attention.c_attn(identity).split(16, dim=1)[1]
    assert matrices["transformer.h.0.attn.c_attn.weight.key"] == pytest.approx(key.T.detach().numpy())
    assert matrices["transformer.h.0.attn.c_proj.weight"] == pytest.approx(
        attention.c_proj(identity).T.detach().numpy()
    )


def test_t5_counts_its_embedding_once_and_no_position_table(tmp_path):
    config = transformers.T5Config(vocab_size=50, d_model=24, d_kv=2, d_ff=30, num_layers=1, num_heads=12)
    model = transformers.T5ForConditionalGeneration(config)
    model.save_pretrained(tmp_path)
    assert len(analyze(model).layers) == 17
    pd.testing.assert_frame_equal(analyze(tmp_path).layers, analyze(model).layers)


@pytest.mark.parametrize(
    "config",
    [
        transformers.GPTNeoXConfig(**SMALL, intermediate_size=16),
        transformers.BloomConfig(**SMALL),
        transformers.Phi3Config(**SMALL, num_key_value_heads=2, intermediate_size=16, pad_token_id=0),
        transformers.FalconConfig(**SMALL, multi_query=True),
        transformers.FalconConfig(**SMALL, new_decoder_architecture=True, num_kv_heads=2),
        transformers.GPTBigCodeConfig(**SMALL, multi_query=True),
        transformers.MptConfig(**SMALL),
    ],
    ids=lambda config: config.model_type,
)
def test_fused_layouts_give_the_keys_and_values_that_the_model_caches(config):
    model = transformers.AutoModel.from_config(config).eval()
    parts = {matrix.name.rpartition(".")[2]: matrix for matrix in load_weights(model).matrices}
    fused, seen = model.get_submodule(parts["key"].tensor.removesuffix(".weight")), []
    fused.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach().numpy().ravel()))
    cached = model(torch.tensor([[3]]), use_cache=True).past_key_values.layers[0]  # no rotation at position 0
    for role, tensor in (("key", cached.keys), ("value", cached.values)):
        heads = tensor[0, :, 0].detach().numpy()
        distinct = heads[:: len(heads) * 16 // parts[role].shape[0]]
        assert parts[role].read() @ seen[0] == pytest.approx(distinct.ravel(), abs=1e-5)


def test_an_unknown_fused_layout_stays_whole(rng):
    result = analyze({"attn.qkv_proj.weight": rng.normal(size=(48, 16))})
    assert list(result.layers["rows"]) == [48]
    assert "kept whole" in result.layers["note"][0] and "kept whole" in result.note


def test_stacked_experts_are_one_matrix_each(rng, tmp_path):
    from safetensors.numpy import save_file

    stack = rng.normal(size=(3, 12, 20))
    save_file({"mlp.experts.down_proj": stack}, tmp_path / "m.safetensors")
    assert list(analyze(tmp_path).layers["param_norm"]) == pytest.approx((stack**2).sum((1, 2)))


def test_shared_layers_count_once_and_cloned_layers_all_count():
    layer = nn.Linear(12, 12)
    assert len(analyze(nn.Sequential(layer, layer)).layers) == 1
    assert len(analyze(nn.Sequential(layer, copy.deepcopy(layer))).layers) == 2


def test_buffers_and_gains_of_a_module_never_count():
    module = nn.Sequential(nn.Linear(12, 12), nn.LayerNorm((12, 12)))
    module.register_buffer("table", torch.randn(12, 12))
    assert [matrix.name for matrix in load_weights(module).matrices] == ["0.weight"]


def test_quantised_weights_are_a_named_skip():
    state = {
        "a.weight": torch.randn(40, 40),
        "b.qweight": torch.ones(12, 12, dtype=torch.int32),
        "b.scales": torch.randn(12, 12),
    }
    assert all("quantised" in reason for reason in reasons(state).values()) and len(reasons(state)) == 2
    with pytest.raises(InputError, match="quantised"):
        analyze({"w": np.ones((12, 12), dtype=np.int8)})


def test_patterns():
    module = nn.TransformerEncoderLayer(16, 2, 20)
    assert list(analyze(module, include="linear*", exclude=["*2*"]).layers["layer"]) == ["linear1.weight"]
    with pytest.raises(InputError, match="'liner\\*' matches nothing"):
        analyze(module, include="liner*")
    with pytest.raises(InputError, match="leave no matrix"):
        analyze(module, exclude="*")


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ({"b": (12, 12)}, "no matrix a"),
        ({"a": (12, 13)}, r"a is \(12, 12\), but \(12, 13\)"),
        ({"a": (12, 12), "z": (12, 12)}, "matrix z"),
    ],
)
def test_initial_weights_must_match(init, message):
    with pytest.raises(InputError, match=message):
        analyze({"a": np.ones((12, 12))}, init={name: np.ones(shape) for name, shape in init.items()})
