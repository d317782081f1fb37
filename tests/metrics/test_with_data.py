import copy
import itertools
import math

import numpy as np
import pytest
import torch
import transformers
from torch import nn

from genmetrics import InputError, measure
from genmetrics.metrics import pacbayes
from genmetrics.metrics.margins import call_model
from genmetrics.metrics.path_norm import path_norm
from genmetrics.metrics.with_data import NAMES


@pytest.fixture
def classifier():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(12, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.5), nn.Linear(16, 10))
    inputs = torch.randn(200, 12)
    return model, [(inputs, inputs[:, :10].argmax(1))]


def test_path_norm_is_the_sum_over_paths():
    torch.manual_seed(0)
    sizes = [3, 4, 2, 3]
    layers = [nn.Linear(a, b) for a, b in itertools.pairwise(sizes)]
    total = 0.0
    for start in range(4):  # a path starts at an input, or at the bias of a unit
        for units in itertools.product(*map(range, sizes[start:])):
            edges = [
                layer.weight[b, a].item()
                for layer, (a, b) in zip(layers[start:], itertools.pairwise(units), strict=True)
            ]
            total += math.prod(edges + ([layers[start - 1].bias[units[0]].item()] if start else [])) ** 2
    model = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    assert path_norm(model, torch.randn(5, 3), call_model) == pytest.approx(total, rel=1e-12)


def test_a_layer_norm_is_its_squared_gain_and_bias():
    norm = nn.LayerNorm(4)
    nn.init.constant_(norm.weight, 3), nn.init.constant_(norm.bias, 2)
    assert path_norm(norm, torch.randn(2, 4), call_model) == 4 * (9 + 4)


@pytest.mark.parametrize("start", [1e-5, 0.01, 30])
@pytest.mark.parametrize("magnitude", [False, True])
def test_sigma_on_a_quadratic_loss(magnitude, start):
    torch.manual_seed(0)
    weight = torch.randn(300, 300)
    centre, curvature = weight.clone(), 0.01
    found = pacbayes.find_sigma(
        [weight], lambda: curvature / 2 * float(((weight - centre) ** 2).sum()), 0, magnitude, start, 3
    )
    variance = 1 / (curvature * weight.numel())  # per weight, for a rise of a half
    assert found == pytest.approx(
        ((variance - 1e-6) / float((centre**2).mean()) if magnitude else variance) ** 0.5, rel=0.005
    )
    assert torch.equal(weight, centre)


@pytest.mark.parametrize("start", [1e-4, 0.1, 50])
@pytest.mark.parametrize(
    ("rise", "root"),
    [
        (lambda s: math.log1p(100 * s**2), (math.expm1(0.5) / 100) ** 0.5),
        (lambda s: s**4 - 0.1, 0.6**0.25),
        (lambda s: math.nan if s > 0.3 else 2 * s, 0.25),
        (lambda s: 0.4 * math.tanh(s), math.nan),
        (lambda s: 0.6 + s, math.nan),
    ],
)
def test_the_search(rise, root, start):
    assert pacbayes.solve(rise, start) == pytest.approx(root, rel=2e-3, nan_ok=True)


def test_margins_by_hand_and_padding_is_ignored(classifier):
    model, [(inputs, targets)] = classifier
    logits = model.eval()(inputs).detach().numpy()
    margins = [row[y] - np.delete(row, y).max() for row, y in zip(logits, targets, strict=True)]
    found = measure(model, [(inputs, targets)])
    assert found["margin"] == pytest.approx(np.percentile(margins, 10), rel=1e-5)
    padded = [(torch.cat([inputs, 100 * inputs]), torch.cat([targets, torch.full_like(targets, -100)]))]
    assert list(measure(model, padded)) == pytest.approx(list(found), rel=1e-3, nan_ok=True)


def test_measuring_leaves_the_model_and_the_random_state_alone(classifier):
    model, [(inputs, targets)] = classifier
    model[1].eval()
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(inputs, targets), 50, shuffle=True)
    weights, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    found = measure(model, loader, init={name: 0.9 * tensor for name, tensor in weights.items()}, samples=200)
    assert found[NAMES].notna().all() and not found.attrs["notes"]
    assert torch.equal(torch.get_rng_state(), random)
    assert all(torch.equal(tensor, weights[name]) for name, tensor in model.state_dict().items())
    assert (model.training, model[1].training, model[3].training) == (True, False, True)


def test_every_nan_has_a_reason(classifier):
    model, batches = classifier
    assert measure(model, batches).attrs["notes"] == {
        "pacbayes_orig": "needs samples",
        **dict.fromkeys(["pacbayes_init", "pacbayes_mag_init", "pacbayes_mag_orig"], "needs init"),
    }
    bounded = measure(model, batches, lambda model, inputs: model(inputs).tanh() / 10, samples=200)
    assert math.isnan(bounded["sigma"]) and "no noise level" in bounded.attrs["notes"]["pacbayes_flatness"]


def test_a_transformers_model():
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=30, n_embd=16, n_head=2, n_layer=1))
    tokens = torch.randint(30, (8, 9))
    batches = [({"input_ids": tokens[:, :-1]}, tokens[:, 1:])]
    found = measure(model, batches, lambda model, inputs: model(**inputs).logits, samples=8)
    assert found["train_loss"] == pytest.approx(model.eval()(tokens, labels=tokens).loss.item(), rel=1e-5)
    assert found[["path_norm", "pacbayes_orig", "inverse_margin"]].notna().all()


def test_bad_batches(classifier):
    model, [(inputs, targets)] = classifier
    for batches, message in (
        ([], "at least one pair"),
        ([(inputs, targets[:5])], "one more axis"),
        ([(inputs, targets - 1)], "-100"),
    ):
        with pytest.raises(InputError, match=message):
            measure(model, batches)
