import numpy as np
import pytest
import torch
from scipy import stats

from genmetrics.spectra import eigenvalues, randomness


@pytest.mark.parametrize("shape", [(50, 20), (20, 50), (30, 30)])
def test_squared_singular_values(rng, monkeypatch, shape):
    monkeypatch.setattr(eigenvalues, "BLOCK", 100)
    matrix = rng.normal(size=shape).astype(np.float32)
    expected = np.linalg.svd(matrix.astype(float), compute_uv=False)[::-1] ** 2
    assert eigenvalues.decompose(matrix)[0] == pytest.approx(expected, rel=1e-9)


@pytest.fixture
def two_stages(monkeypatch):
    for name, value in {"ONE_STAGE": 0, "BAND": 4, "STRIP": 7, "BLOCK": 100}.items():
        monkeypatch.setattr(eigenvalues, name, value)


@pytest.mark.parametrize("columns", range(1, 19))
def test_two_stages_at_every_remainder_and_layout(rng, two_stages, columns):
    matrix = rng.standard_t(2, size=(2 * columns + 31, 2 * columns))
    for view in (matrix[:, :columns], matrix[::-1, ::2].T, matrix[:columns, :columns].astype(np.float16, order="F")):
        before, exact = view.copy(), view.astype(float)
        expected = np.linalg.svd(exact, compute_uv=False)[::-1] ** 2
        assert eigenvalues.decompose(view)[0] == pytest.approx(expected, abs=1e-13 * expected[-1])
        assert eigenvalues.gram(view) == pytest.approx(
            exact.T @ exact if len(view) >= view.shape[1] else exact @ exact.T
        )
        assert (view == before).all()


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize(
    ("matrix", "expected"),
    [(np.zeros((21, 21)), [0] * 21), (np.eye(21), [1] * 21), (np.ones((21, 30)), [0] * 20 + [630])],
)
def test_two_stages_on_degenerate_matrices(two_stages, matrix, expected, scale):
    assert eigenvalues.decompose(matrix * scale)[0] / scale**2 == pytest.approx(expected, abs=1e-11)


def test_a_large_matrix_with_a_known_spectrum(rng):
    n = eigenvalues.ONE_STAGE + 77
    expected = np.sort(rng.pareto(1.5, n))
    rotation = stats.ortho_group.rvs(n, random_state=rng)
    found, _ = eigenvalues.decompose(np.sqrt(expected)[:, None] * rotation)
    assert found == pytest.approx(expected, abs=1e-13 * expected[-1])


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_torch_agrees_with_numpy(rng, monkeypatch, device):
    monkeypatch.setattr(eigenvalues, "BLOCK", 300)
    matrix = rng.normal(size=(20, 40)).astype(np.float32)
    values, vectors = eigenvalues.decompose(matrix, vectors=True)
    assert eigenvalues.decompose_with_torch(matrix, False, device)[0] == pytest.approx(values)
    assert np.abs(eigenvalues.decompose_with_torch(matrix, True, device)[1]) == pytest.approx(np.abs(vectors))


def test_the_median_of_the_square_law():
    assert randomness.marchenko_pastur_median(1.0) == pytest.approx(0.65277594)


def test_vector_entropy_is_that_of_a_histogram(rng):
    vectors = rng.standard_t(3, size=(200, 5))
    expected = [stats.entropy(np.histogram(column, 100)[0]) for column in vectors.T]
    assert randomness.vector_entropies(vectors) == pytest.approx(expected)


def test_noise_spectra_are_those_of_gaussian_matrices(rng):
    drawn = [randomness.noise_eigenvalues((12, 30), 0.5, rng) for _ in range(2000)]
    direct = [eigenvalues.decompose(rng.normal(0, 0.5, (12, 30)))[0] for _ in range(2000)]
    assert np.mean(drawn, axis=0) == pytest.approx(np.mean(direct, axis=0), rel=0.03)
