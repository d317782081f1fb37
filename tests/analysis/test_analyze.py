import warnings

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
import torch

from genmetrics import InputError, analyze
from genmetrics.metrics.catalogue import METRICS, resolve

SHAPE_ONLY = ["pl_alpha", "pl_ks_distance", "e_tpl_beta", "e_tpl_ks_distance", "stable_rank", "mp_softrank", "entropy"]
CONTROLS = ["exp_lambda_scaled", "e_tpl_lambda_scaled", "hill_alpha"]


def with_spectrum(eigenvalues, rows, rng):
    left, right = (np.linalg.qr(rng.normal(size=(size, len(eigenvalues))))[0] for size in (rows, len(eigenvalues)))
    return left * np.sqrt(eigenvalues) @ right


def test_the_catalogue():
    origins = [metric.origin for metric in METRICS.values()]
    assert (origins.count("paper"), origins.count("thesis")) == (28, 10)
    spellings = "PL_alpha, E_TPL_lambda,TPL_alpha,exponent,dist_spec_int"
    assert [metric.name for metric in resolve(spellings)] == [
        "pl_alpha",
        "e_tpl_lambda",
        "e_tpl_beta",
        "dist_spec_init",
    ]


def test_norms_in_closed_form():
    first, second = np.diag([3.0] + [1.0] * 9), 10 * np.eye(10)
    found = analyze({"a": first, "b": second}, init={"a": np.eye(10), "b": np.zeros((10, 10))}).summary
    expected = {
        "param_norm": 1018, "l2": 1018**0.5, "fro_dist": 1004, "l2_dist": 1004**0.5, "dist_spec_init": 104,
        "log_norm": np.log10(18_000) / 2, "log_spectral_norm": np.log10(30), "stable_rank": 6,
        "log_prod_of_fro": np.log(18_000), "log_prod_of_spec": np.log(900), "log_sum_of_spec": np.log(2 * 30),
        "entropy": (np.log(6) / np.log(10) + 1) / 2,
    }  # fmt: skip
    assert found[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("convention", ["published", "textbook"])
@pytest.mark.parametrize("factor", [1e-4, 1, 1e4])
def test_shape_ignores_scale_and_transposition(rng, factor, convention):
    matrix = rng.standard_t(4, size=(150, 90))
    before, after = (analyze(w, convention=convention).summary for w in (matrix, factor * matrix.T))
    assert list(after[SHAPE_ONLY + CONTROLS]) == pytest.approx(list(before[SHAPE_ONLY + CONTROLS]), rel=1e-6)
    rates = ["e_tpl_lambda", "exp_lambda"]
    assert list(after[rates] * factor**2) == pytest.approx(list(before[rates]), rel=1e-6)


def test_degenerate_matrices_have_reasons_and_spoil_nothing(rng):
    good = rng.standard_t(4, size=(60, 40))
    model = {
        "good": good, "identity": np.eye(40), "one": np.outer(*good[:2]),
        "orthogonal": np.linalg.qr(good)[0].astype(np.float32), "zero": np.zeros((40, 40)),
    }  # fmt: skip
    with warnings.catch_warnings(action="error"):
        result = analyze(model, metrics="all")
    layers = result.layers.set_index("layer")
    assert list(layers["stable_rank"][1:]) == pytest.approx([40, 1, 40, np.nan], nan_ok=True, rel=1e-5)
    assert layers[["pl_alpha", "e_tpl_lambda", "exp_lambda"]][1:].isna().all(axis=None)
    for note, reason in zip(layers["note"][1:], ["flat", "rank one", "flat", "zero"], strict=True):
        assert reason in note and "random" not in note
    assert result.summary["pl_alpha"] == pytest.approx(analyze(good).summary["pl_alpha"], rel=1e-12)
    assert result.counts["pl_alpha"] == 1 and "4 of 5 matrices left out" in result.note


@pytest.mark.parametrize("rows", [400, 1200])
@pytest.mark.parametrize(("planted", "softrank"), [(0, 1), (1, 0.1), (20, 0.1)])
def test_mp_softrank_finds_the_bulk(rng, rows, planted, softrank):
    eigenvalues = np.linalg.svd(rng.normal(size=(rows, 400)), compute_uv=False) ** 2
    eigenvalues[:planted] = 10 * (rows**0.5 + 20) ** 2
    row = analyze(with_spectrum(eigenvalues, rows, rng)).layers.iloc[0]
    assert row["mp_softrank"] == pytest.approx(softrank, rel=0.06)
    assert ("close to random" in row["note"]) == (planted == 0)


@pytest.mark.parametrize("shape", [(32, 32), (64, 256), (2000, 64)])
def test_untrained_layers_are_called_random(rng, shape):
    notes = analyze({str(i): rng.uniform(-1, 1, shape) for i in range(30)}, metrics="mp_softrank").layers["note"]
    assert notes.str.contains("close to random").all()


def test_a_small_alpha_is_no_diagnosis(rng):
    row = analyze(with_spectrum(((np.arange(300) + 0.5) / 300) ** (-1 / 0.76), 300, rng)).layers.iloc[0]
    assert row["pl_alpha"] == pytest.approx(1.76, abs=0.02)
    assert "overfit" not in row["note"] and "random" not in row["note"]


def test_a_matrix_too_large_is_refused_at_once():
    with pytest.raises(InputError, match=r"needs \d+.\d GB, over the limit of"):
        analyze(np.broadcast_to(np.float32(1), (10**6, 10**6)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "pl_alfa"}, "did you mean 'pl_alpha'.*stable_rank"),
        ({"metrics": "fro_dist"}, "initial weights"),
        ({"metrics": "inverse_margin"}, "genmetrics.measure"),
        ({"convention": "paper"}, "published, textbook, weightwatcher"),
        ({"xmin": "top"}, "peak, median, search"),
        ({"device": "gpu"}, "cpu, cuda"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_options_are_checked_before_the_model_is_opened(options, message):
    with pytest.raises(InputError, match=message):
        analyze("missing.pt", **options)


def test_a_call_leaves_no_trace(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = torch.nn.TransformerEncoderLayer(16, 2, 20)

    def state():
        threads = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
        random = np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()  # noqa: NPY002
        return threads, random, list(warnings.filters), np.geterr()

    with threadpoolctl.threadpool_limits(2):
        before, threaded = state(), analyze(module, metrics="all")
        assert state() == before
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
    with threadpoolctl.threadpool_limits(1):
        pd.testing.assert_frame_equal(analyze(module, metrics="all").layers, threaded.layers)
