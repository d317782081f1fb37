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


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_torch_agrees_with_numpy(rng, device):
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
