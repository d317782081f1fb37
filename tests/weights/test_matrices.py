import copy

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from torch import nn

from genmetrics import InputError, analyze
from genmetrics.analysis.variants import fit_variants
from genmetrics.weights.matrices import load_weights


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


def test_an_unknown_fused_layout_stays_whole(rng):
    result = analyze({"attn.qkv_proj.weight": rng.normal(size=(48, 16))})
    assert list(result.layers["rows"]) == [48]
    assert "kept whole" in result.layers["note"][0] and "kept whole" in result.note


def test_shared_layers_count_once_and_cloned_layers_all_count():
    layer = nn.Linear(12, 12)
    assert len(analyze(nn.Sequential(layer, layer)).layers) == 1
    assert len(analyze(nn.Sequential(layer, copy.deepcopy(layer))).layers) == 2


def test_buffers_and_gains_of_a_module_never_count():
    module = nn.Sequential(nn.Linear(12, 12), nn.LayerNorm((12, 12)))
    module.register_buffer("table", torch.randn(12, 12))
    assert [matrix.name for matrix in load_weights(module).matrices] == ["0.weight"]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_leaves_the_other_rows_and_no_summary(rng, value):
    model = {name: rng.normal(size=(30, 20)) for name in "abc"}
    broken = model | {"c": np.where(np.eye(30, 20), value, 1)}
    result = analyze(broken, init=model, metrics="all")
    pd.testing.assert_frame_equal(result.layers[:2], analyze(model, init=model, metrics="all").layers[:2])
    assert result.summary.isna().all() and "NaN or infinity" in result.note
    assert np.isnan(fit_variants(result)[0]["e_tpl_lambda_median"])
    from_broken = analyze(model, init=broken).summary
    assert set(from_broken.index[from_broken.isna()]) == {
        "fro_dist",
        "l2_dist",
        "dist_spec_init",
        "update_alpha",
        "update_rank",
    }


def test_other_parameters_that_are_not_finite_are_named_but_a_mask_is_not(rng):
    broken = {"fc.bias": np.array([np.nan]), "norm.weight": np.array([np.inf]), "out.weight": np.full((2, 30), np.nan)}
    model = {"fc.weight": rng.normal(size=(30, 20)), "attn.mask": np.full((12, 12), -np.inf)}
    assert "NaN or infinity in fc.bias, norm.weight, out.weight," in analyze(model | broken).note
    assert "NaN" not in analyze(model).note


def test_a_weight_shared_with_its_transpose_counts_once():
    weight = torch.randn(12, 20)
    assert reasons({"down.weight": weight, "up.weight": weight.T}) == {"up.weight": "tied to down.weight"}


def test_modules_without_values():
    for module, cause in ((nn.LazyLinear(12), "lazy"), (nn.Linear(12, 12, device="meta"), "meta")):
        with pytest.raises(InputError, match=cause):
            load_weights(module)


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
