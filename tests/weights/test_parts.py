"""Weights stored in parts, against the weight that the live layer multiplies by."""

import copy
import json
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

from genmetrics import InputError, analyze
from genmetrics.weights.matrices import load_weights


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def old_weight_norm(layer, **options):
    with warnings.catch_warnings(action="ignore"):
        return nn.utils.weight_norm(layer, **options)


def pruned_twice(layer):
    return prune.ln_structured(prune.l1_unstructured(layer, "weight", 0.5), "weight", 0.25, 2, 0)


LAYERS = {
    "linear": lambda: (nn.Linear(14, 20), (2, 14)),
    "square": lambda: (nn.Linear(12, 12), (2, 12)),
    "conv": lambda: (nn.Conv1d(6, 12, 3), (2, 6, 5)),
    "transposed conv": lambda: (nn.ConvTranspose1d(12, 12, 3), (2, 12, 5)),
}
WRAPS = {
    "pruned": pruned_twice,
    "weight norm": parametrizations.weight_norm,
    "weight norm over inputs": lambda layer: parametrizations.weight_norm(layer, dim=1),
    "weight norm over all": lambda layer: parametrizations.weight_norm(layer, dim=None),
    "weight norm hook": old_weight_norm,
    "weight norm hook, pruned": lambda layer: prune.l1_unstructured(old_weight_norm(layer), "weight_v", 0.5),
    "spectral norm": parametrizations.spectral_norm,
    "spectral norm hook": nn.utils.spectral_norm,
}


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("kind", LAYERS)
def test_parts_give_the_weight_of_the_forward_pass(kind, wrap, tmp_path):
    layer, inputs = LAYERS[kind]()
    model = nn.Sequential(WRAPS[wrap](layer))
    for parameter in model.parameters():
        parameter.data *= torch.rand_like(parameter) + 0.5
    for training in (True, True, False):
        model.train(training)(torch.randn(inputs))
    expected = layer.weight.detach().flatten(1).numpy()
    state = {name: tensor.clone() for name, tensor in model.train().state_dict().items()}
    save_file(state, tmp_path / "model.safetensors")
    for source in (model, state, tmp_path):
        weights = load_weights(source)
        (matrix,) = weights.matrices
        assert matrix.name == "0.weight" and weights.parameters == expected.size + len(layer.bias)
        np.testing.assert_allclose(matrix.read(), expected, rtol=1e-4, atol=1e-6)
    assert model.training and all(torch.equal(state[name], tensor) for name, tensor in model.state_dict().items())


def test_a_pruned_fused_layer_is_masked_and_then_split():
    attention = prune.random_unstructured(nn.MultiheadAttention(12, 2), "in_proj_weight", 0.5)
    matrices = {matrix.name: matrix for matrix in load_weights(attention).matrices}
    assert np.array_equal(matrices["in_proj_weight.key"].read(), attention.in_proj_weight[12:24].detach())
    assert matrices["in_proj_weight.key"].parameters == ("in_proj_weight_orig",)


def test_a_module_names_the_parameters_of_each_matrix():
    model = nn.Sequential(nn.Linear(12, 12), old_weight_norm(nn.Linear(12, 12)))
    model.append(parametrizations.spectral_norm(nn.Linear(12, 12)))
    assert [matrix.parameters for matrix in load_weights(model).matrices] == [
        ("0.weight",),
        ("1.weight_v", "1.weight_g"),
        ("2.parametrizations.weight.original",),
    ]


class Symmetric(nn.Module):
    def forward(self, weight):
        return weight.triu() + weight.triu(1).T


@pytest.mark.parametrize(
    "wrap",
    [
        parametrizations.orthogonal,
        lambda layer: parametrize.register_parametrization(layer, "weight", Symmetric()),
        lambda layer: parametrizations.spectral_norm(parametrizations.weight_norm(layer)),
        lambda layer: parametrizations.spectral_norm(parametrizations.spectral_norm(layer)),
    ],
)
def test_only_the_module_settles_any_other_parametrisation(wrap):
    layer = wrap(nn.Linear(12, 12)).eval()
    (matrix,) = load_weights(layer).matrices
    np.testing.assert_allclose(matrix.read(), layer.weight.detach(), atol=1e-6)
    with pytest.raises(InputError, match=r"weight has a parametrisation.*pass the module"):
        load_weights(layer.state_dict())


def test_parameters_without_their_mask_are_an_error():
    with pytest.raises(InputError, match="weight_orig lacks its mask"):
        load_weights(dict(pruned_twice(nn.Linear(12, 12)).named_parameters()))


def test_weights_that_are_only_named_like_parts_stay_apart():
    state = {name: torch.randn(12, 12) for name in ("w_g", "w_v", "w_u", "w")}
    assert len(load_weights(state).matrices) == 4


def test_a_pruned_model_is_compared_with_its_unpruned_start():
    start = nn.Linear(12, 14)
    layer = pruned_twice(copy.deepcopy(start))
    distance = (layer.weight - start.weight).square().sum().item()
    assert analyze(layer, init=start, metrics="fro_dist").summary["fro_dist"] == pytest.approx(distance)


@pytest.mark.parametrize(("shape", "block"), [((32, 48), (16, 16)), ((24, 60), (12, 20)), ((3, 32, 48), (16, 8))])
@pytest.mark.parametrize("scales", ["float", "ue8m0"])
def test_float8_blocks_as_transformers_writes_and_reads_them(shape, block, scales, tmp_path):
    from transformers import FineGrainedFP8Config
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    quantiser = SimpleNamespace(quantization_config=FineGrainedFP8Config(weight_block_size=block, scale_fmt=scales))
    name = "fc.weight" if len(shape) == 2 else "experts.down_proj"
    state = Fp8Quantize(quantiser).convert({name: torch.randn(shape) * torch.logspace(-2, 2, shape[-1])})
    expected = Fp8Dequantize(quantiser)._dequantize_one(*state.values(), torch.float32)
    save_file(state, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": {"weight_block_size": block}}))
    weights = load_weights(tmp_path)
    assert np.array_equal([matrix.read() for matrix in weights.matrices], expected.reshape(-1, *shape[-2:]))
    assert weights.coverage == 1


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz])
@pytest.mark.parametrize(
    ("name", "shape"),
    [("weight_scale", ()), ("weight_scale", (200, 1)), ("weight_scale", (200,)), ("scale_weight", (1,)), ("", ())],
)
def test_float8_with_a_scale_for_the_tensor_for_each_row_or_none(dtype, name, shape, tmp_path):
    weight, scale = torch.randn(200, 20).to(dtype), torch.rand(shape) if name else torch.tensor(1.0)
    state = {"fc.weight": weight} | ({f"fc.{name}": scale, "fc.input_scale": torch.ones(1)} if name else {})
    save_file(state, tmp_path / "model.safetensors")
    for source in (state, tmp_path):
        (matrix,) = load_weights(source).matrices
        assert np.array_equal(matrix.read(), weight.float() * scale.reshape(-1, 1))


def test_the_last_float8_block_may_be_short():
    weight, scales = torch.randn(192, 300).to(torch.float8_e4m3fn), torch.rand(2, 3)
    (matrix,) = load_weights({"fc.weight": weight, "fc.weight_scale_inv": scales}).matrices
    assert np.array_equal(matrix.read(), weight.float() * torch.kron(scales, torch.ones(128, 128))[:192, :300])


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"a.weight_scale": torch.ones(1)}, "b.weight is float8, but its scales are missing"),
        ({"a.weight_scale": torch.ones(1), "b.odd_scales": torch.ones(1)}, "of an unknown kind"),
        ({"a.weight_scale_inv": torch.ones(2, 2)}, "fit no one block size"),
    ],
)
def test_float8_whose_scales_are_not_settled(extra, message):
    with pytest.raises(InputError, match=message):
        load_weights({f"{name}.weight": torch.randn(24, 24).to(torch.float8_e4m3fn) for name in "ab"} | extra)


def whole_numbers(*shape, dtype=torch.uint8):
    return torch.ones(shape, dtype=dtype)


PACKED = {
    "GPTQ": {
        "qweight": whole_numbers(4, 32, dtype=torch.int32),
        "scales": torch.ones(16, 32),
        "qzeros": whole_numbers(16, 4),
    },
    "bitsandbytes, 4 bits": {"weight": whole_numbers(512, 1), "weight.absmax": torch.ones(16)},
    "bitsandbytes, in floats": {"weight": torch.ones(128, 1), "weight.quant_state.bitsandbytes__nf4": whole_numbers(9)},
    "bitsandbytes, 8 bits": {"weight": whole_numbers(32, 32, dtype=torch.int8), "SCB": torch.ones(32)},
    "MLX": {
        "weight": whole_numbers(32, 4, dtype=torch.uint32),
        "scales": torch.ones(32, 16),
        "biases": torch.ones(32, 16),
    },
    "NVFP4": {"weight": whole_numbers(32, 16), "weight_scale": torch.ones(32, 16).to(torch.float8_e4m3fn)},
    "FP4 in bytes": {
        "weight": whole_numbers(32, 32, dtype=torch.int8),
        "scale": torch.ones(32, 16).to(torch.float8_e8m0fnu),
    },
    "MXFP4": {"down_proj_blocks": whole_numbers(2, 16, 1, 16), "down_proj_scales": whole_numbers(2, 16, 1)},
    "AQLM": {"codes": whole_numbers(32, 8, 1, dtype=torch.int16), "codebooks": torch.ones(12, 16, 1, 8)},
}


@pytest.mark.parametrize("form", PACKED)
def test_packed_weights_are_a_named_skip_and_an_error_if_they_are_most_of_the_model(form):
    layer = {f"layers.0.fc.{name}": tensor for name, tensor in PACKED[form].items()}
    weights = load_weights(layer | {"layers.1.fc.weight": torch.randn(64, 32)})
    assert [matrix.name for matrix in weights.matrices] == ["layers.1.fc.weight"]
    assert {name for name, _, reason in weights.skipped if "quantised" in reason} == set(layer)
    if form != "bitsandbytes, in floats":  # nothing says how many values each float holds
        assert weights.coverage == pytest.approx(2 / 3)

    model = layer | {"embed_tokens.weight": torch.randn(500, 32), "lm_head.weight": torch.randn(500, 32)}
    with pytest.raises(InputError, match=r"layers.0.fc.*quantised"):
        load_weights(model)
    assert len(load_weights(model, include=["embed*"]).matrices) == 1


def test_a_table_of_whole_numbers_is_not_a_packed_weight():
    layer = nn.Sequential(nn.Linear(12, 12))
    layer.register_buffer("lookup", whole_numbers(100, 100, dtype=torch.int64))
    for source in (layer, layer.state_dict()):
        assert [matrix.name for matrix in load_weights(source).matrices] == ["0.weight"]


def test_torchs_own_quantised_layers_do_not_pass_for_a_model():
    model = nn.Sequential(nn.Embedding(99, 16), nn.Linear(16, 16))
    with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match="quantised"):
        load_weights(torch.ao.quantization.quantize_dynamic(model, {nn.Linear}))
