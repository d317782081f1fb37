"""One model, whatever else was saved with it."""

import copy

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from genmetrics import InputError, analyze
from genmetrics.weights.matrices import load_weights


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(12, 16), nn.Linear(16, 16), nn.Linear(16, 14))


def under(prefix, state):
    return {prefix + name: tensor.clone() for name, tensor in state.items()}


def assert_is(weights, state):
    expected = [tensor for tensor in state.values() if tensor.ndim == 2]
    assert all(np.array_equal(m.read(), tensor) for m, tensor in zip(weights.matrices, expected, strict=True))


MODEL, OTHER = network().state_dict(), network(1).state_dict()
BESIDE = {
    "model_ema": {"state_dict": under("model.", MODEL) | under("model_ema.", OTHER)},
    "ema": MODEL | under("ema.module.", OTHER),
    "ema_model": under("online_model.", MODEL) | under("ema_model.", OTHER),
    "swa_model": under("net.", MODEL) | under("swa_model.module.", OTHER),
    "shadow_params": {"weights": MODEL, "shadow_params": list(OTHER.values())},
    "EMA": under("model.", MODEL) | {f"EMA.{name.replace('.', '')}": tensor for name, tensor in OTHER.items()},
    "_ema": MODEL | {f"{name}_ema": tensor for name, tensor in OTHER.items()},
    "params_ema": {"params_ema": OTHER, "params": MODEL},
    "state_dict_ema": {"state_dict_ema": OTHER, "state_dict": MODEL},
    "best": {"best": OTHER, "model": MODEL},
    "teacher": under("teacher.", OTHER) | under("model.", MODEL),
    "run.teacher": under("run.teacher.", OTHER) | under("run.model.", MODEL),
    "ref_model": MODEL | under("ref_model.", OTHER),
    "export": under("backbone.", MODEL) | under("export.layer", MODEL),
    "twin": MODEL | under("twin.", MODEL),
    "module": MODEL | under("module.", MODEL),
    "second": {"first": MODEL, "second": under("", MODEL)},
}


@pytest.mark.parametrize("name", BESIDE)
def test_a_second_copy_is_left_out_and_named(name):
    weights = load_weights(BESIDE[name])
    assert_is(weights, MODEL)
    assert f"'{name}'" in weights.note and weights.parameters == sum(tensor.numel() for tensor in MODEL.values())


def test_a_live_average_and_how_to_measure_it():
    module = nn.ModuleDict({"net": network(), "ema": torch.optim.swa_utils.AveragedModel(network(1))})
    assert_is(load_weights(module), MODEL)
    assert_is(load_weights(module, include=["ema.*"]), OTHER)
    assert_is(load_weights(module["ema"]), OTHER)
    assert_is(load_weights({"ema": OTHER}), OTHER)


@pytest.mark.parametrize(
    ("first", "second", "nested"),
    [
        ("student", "teacher", False),
        ("model_a", "model_b", False),
        ("q", "q_target", False),
        ("left", "right", True),
        ("net.student", "net.teacher", False),
    ],
)
def test_two_models_of_one_build_need_a_choice(first, second, nested):
    state = {first: MODEL, second: OTHER} if nested else under(f"{first}.", MODEL) | under(f"{second}.", OTHER)
    for patterns in ([], ["*weight"]):
        with pytest.raises(InputError, match=rf"several models.*{first}, {second}"):
            load_weights(state, include=patterns)
    assert_is(load_weights(state, include=[f"{second}.*"]), OTHER)
    assert len(load_weights(state, include=[f"{first}.*", f"{second}.*"]).matrices) == 6


@pytest.mark.parametrize(
    "names",
    [
        ("encoder", "decoder"),
        ("layer1", "layer2"),
        ("first_block", "last_block"),
        ("source_net", "target_net"),
        ("text_model", "image_model"),
    ],
)
def test_the_parts_of_one_model_all_count(names):
    module = nn.ModuleDict({name: network(seed) for seed, name in enumerate(names)})
    assert len(load_weights(module).matrices) == len(load_weights(module.state_dict()).matrices) == 6
    assert len(load_weights({name: part.state_dict() for name, part in module.items()}).matrices) == 6
    clones = nn.ModuleDict({name: network() for name in names})
    assert len(load_weights(clones).matrices) == len(load_weights(clones.state_dict()).matrices) == 6
    assert analyze(module, init=clones.state_dict(), metrics="fro_dist").layers["fro_dist"].gt(0).sum() == 3


def test_cloned_blocks_and_layers_named_like_averages_count():
    assert len(load_weights(nn.Sequential(network(), network()).state_dict()).matrices) == 6
    extra = {name: torch.randn(16, 16) for name in ("avg_proj.weight", "blocks.3.ema.weight", "schema.weight")}
    assert len(load_weights(MODEL | extra).matrices) == 6


@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.RMSprop, torch.optim.Adagrad])
def test_an_optimisers_state_is_never_a_model(kind, tmp_path):
    model = network()
    optimiser = kind(model.parameters(), lr=0)
    model(torch.randn(4, 12)).sum().backward()
    optimiser.step()
    state = optimiser.state_dict()
    flat = {f"optimizer.{key}.{name}": t for key, inner in state["state"].items() for name, t in inner.items()}
    for content in (state, [state], {"opt": state, "step": 3}, {"optimizer_states": [state]}, flat):
        torch.save(content, tmp_path / "file.pt")
        with pytest.raises(InputError, match="optimiser's state"):
            load_weights(tmp_path / "file.pt")
    for content in (MODEL | flat, {"weights": MODEL, "solvers": [state]}, {"model": MODEL, "opt": state}):
        assert_is(load_weights(content), MODEL)
        assert not load_weights(content).note
    (tmp_path / "file.pt").rename(tmp_path / "optimizer.pt")
    with pytest.raises(InputError, match="optimiser's state"):
        load_weights(tmp_path)


@pytest.mark.parametrize(
    ("files", "left_out"),
    [
        ({"model": MODEL, "ema": OTHER}, "ema"),
        ({"weights": MODEL, "weights_ema": OTHER}, "weights_ema"),
        ({"consolidated": under("layers.", MODEL), "model-00001-of-00001": MODEL}, "consolidated"),
    ],
)
def test_a_folder_with_a_second_copy(files, left_out, tmp_path):
    for name, state in files.items():
        save_file(state, tmp_path / f"{name}.safetensors")
    weights = load_weights(tmp_path)
    assert_is(weights, MODEL)
    assert weights.note.endswith(f"not {left_out}.safetensors")


def test_files_are_parts_of_one_model_only_if_they_are_numbered(tmp_path):
    for number, (name, state) in enumerate((("encoder", MODEL), ("decoder", OTHER))):
        save_file(under(f"{name}.", state), tmp_path / f"part-{number}.safetensors")
    assert len(load_weights(tmp_path).matrices) == 6
    (tmp_path / "part-1.safetensors").rename(tmp_path / "decoder.safetensors")
    with pytest.raises(InputError, match="several models"):
        load_weights(tmp_path)


def test_a_head_that_was_tied_at_the_start_is_compared_with_the_embedding():
    start = {"embed.weight": torch.randn(20, 12)}
    start["lm_head.weight"] = copy.deepcopy(start["embed.weight"])
    model = start | {"lm_head.weight": start["embed.weight"] + 1}
    assert analyze(model, init=start, metrics="fro_dist").summary["fro_dist"] == pytest.approx(240)
