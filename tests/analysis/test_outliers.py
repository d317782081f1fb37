import numpy as np
import pytest

from genmetrics import analyze
from genmetrics.analysis.outliers import is_noise


def trained(rng, shape=(120, 80)):
    return rng.normal(size=shape) * np.arange(1, shape[1] + 1) ** -0.3


def test_each_planted_fault_is_found_and_no_other(rng):
    model = {f"h.{block}.mlp.up.weight": trained(rng) for block in range(14)}
    assert analyze(model).outliers.empty
    faults = [
        ("damaged", np.zeros((120, 80))),
        ("damaged", np.full((120, 80), np.nan)),
        ("collapsed", trained(rng) / 10 + np.outer(*(rng.normal(size=n) for n in (120, 80)))),
        ("collapsed", np.eye(120, 80) * (np.arange(80) < 4) * 20),
        ("rescaled", trained(rng) * 30),
        ("untrained", rng.uniform(-1, 1, (120, 80))),
    ]
    model |= {f"h.{block}.mlp.up.weight": matrix for block, (_, matrix) in enumerate(faults)}
    found = analyze(model, metrics="entropy").outliers
    assert list(zip(found["block"], found["finding"], strict=True)) == list(enumerate(name for name, _ in faults))


def test_one_matrix_that_makes_up_a_mean(rng):
    result = analyze({f"h.{block}.w": trained(rng) / (5 if block == 3 else 1) for block in range(10)})
    rates = result.layers["exp_lambda"]
    assert result.outliers[["block", "finding"]].values.tolist() == [[3, "dominates"]]
    assert f"{rates[3] / rates.sum():.0%} of the mean exp_lambda" in result.outliers["detail"][0]


@pytest.mark.parametrize("shape", [(16, 16), (64, 256), (1000, 48), (200, 200)])
def test_noise_is_told_from_a_spectrum_with_only_its_edge(rng, shape):
    draws = [draw(size=shape) for draw in (rng.normal, lambda size: rng.uniform(-1, 1, size)) for _ in range(10)]
    spectra = [np.linalg.svd(draw, compute_uv=False)[::-1] ** 2 for draw in draws]
    assert all(is_noise(eigenvalues, shape) for eigenvalues in spectra)
    if min(shape) > 16:
        spectra[0][-len(spectra[0]) // 3 :] = spectra[0][-1]
        assert not is_noise(spectra[0], shape)


def test_the_reference_model_before_and_after_training(root):
    initial, final = (analyze(root / f"data/reference/{state}.safetensors") for state in ("initial", "final"))
    assert (initial.outliers["finding"] == "untrained").sum() == len(initial.layers)
    assert set(final.outliers["finding"]) <= {"untrained"} and len(final.outliers) < len(final.layers) / 4


def test_a_group_that_training_leaves_close_to_noise(rng):
    model = {f"h.{block}.v": rng.normal(size=(300, 100)) * np.linspace(0.6, 1.4, 100) for block in range(6)}
    assert analyze(model | {"h.6.v": rng.normal(size=(300, 100))}).outliers.empty
    found = analyze(model | {"h.6.v": rng.normal(size=(300, 100)) / 4}, metrics="entropy").outliers
    assert found[["block", "finding"]].values.tolist() == [[6, "untrained"]]
