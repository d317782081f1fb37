"""How far a matrix is from noise: the Marchenko-Pastur bulk, a shuffle of the entries, and eigenvector entropy."""

import math
from functools import cache

import numpy as np

from genmetrics.spectra.eigenvalues import decompose

BINS = 100


@cache
def marchenko_pastur_median(ratio: float) -> float:
    """The median of the law with mean 1 and this ratio of the smaller side to the larger."""
    root = math.sqrt(ratio)

    def share_below(angle: float) -> float:  # at x = 1 + ratio - 2·root·cos(angle)
        turn = math.atan2(root * math.sin(angle), 1 - root * math.cos(angle))
        return (angle + math.sin(angle) / root - (1 - ratio) / ratio * turn) / math.pi

    low, high = 0.0, math.pi
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if share_below(middle) < 0.5 else (low, middle)
    return 1 + ratio - 2 * root * math.cos(low)


def bulk_edge(eigenvalues: np.ndarray, shape: tuple[int, int]) -> float:
    """Where the spectrum of a noise matrix with the same shape and median eigenvalue would end."""
    ratio = min(shape) / max(shape)
    return float(np.median(eigenvalues)) / marchenko_pastur_median(ratio) * (1 + math.sqrt(ratio)) ** 2


def entropy(shares: np.ndarray) -> np.ndarray:
    """In nats, along the last axis."""
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(-1)


def shuffled_eigenvalues(matrix: np.ndarray, device: str = "cpu") -> np.ndarray:
    """Those of the matrix with its entries shuffled. Each matrix starts from the same seed."""
    entries = matrix.flatten()
    np.random.default_rng(0).shuffle(entries)
    return decompose(entries.reshape(matrix.shape), device=device)[0]


def spectral_distance(one: np.ndarray, other: np.ndarray) -> float:
    """The Jensen-Shannon distance between two spectra's shares."""
    p, q = one / one.sum(), other / other.sum()
    return math.sqrt(max(0.0, float(entropy((p + q) / 2) - (entropy(p) + entropy(q)) / 2)))


def vector_entropies(vectors: np.ndarray) -> np.ndarray:
    """For each column, the entropy of a histogram of its entries."""
    low, span = vectors.min(0), np.ptp(vectors, axis=0)
    bins = np.minimum(((vectors - low) * (BINS / np.where(span > 0, span, 1))).astype(np.intp), BINS - 1)
    bins += BINS * np.arange(vectors.shape[1])
    counts = np.bincount(bins.ravel(), minlength=BINS * vectors.shape[1]).reshape(-1, BINS)
    return entropy(counts / len(vectors))


def looks_random(eigenvalues: np.ndarray, shape: tuple[int, int]) -> bool:
    """Whether the largest eigenvalue is where noise would put it.

    For Gaussian matrices the logarithm of its ratio to the bulk edge scatters by about 1/M^(2/3), less for oblong ones.
    """
    edge = bulk_edge(eigenvalues, shape)
    scatter = min(shape) ** (-2 / 3) * (min(shape) / max(shape)) ** 0.25
    return bool(edge > 0 and abs(math.log(eigenvalues[-1] / edge)) < 0.02 + 4 * scatter)


def noise_eigenvalues(shape: tuple[int, int], deviation: float, rng: np.random.Generator) -> np.ndarray:
    """The spectrum of a Gaussian matrix, drawn from its bidiagonal form (Dumitriu and Edelman) without the matrix."""
    from scipy.linalg import eigvalsh_tridiagonal

    short, long = sorted(shape)
    diagonal, below = rng.chisquare(long - np.arange(short)), rng.chisquare(np.arange(short - 1, 0, -1))
    values = eigvalsh_tridiagonal(diagonal + np.append(0, below), np.sqrt(diagonal[:-1] * below))
    return np.maximum(values, 0) * deviation**2
