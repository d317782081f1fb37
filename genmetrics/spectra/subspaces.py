"""The few leading singular directions of a matrix, at a fraction of the cost of all of them."""

import math

import numpy as np
from scipy.sparse.linalg import ArpackError, eigsh

from genmetrics.spectra.eigenvalues import eigenvalues_of, gram, significant

LEADING = 10
DENSE = 128  # up to this size, the full solver is the faster
TIE = 1e-6  # eigenvalues this close have no order, so the subspace that would part them is arbitrary

Subspaces = tuple[np.ndarray, np.ndarray]  # orthonormal columns, for the shorter side and the longer


def _largest(symmetric: np.ndarray, count: int, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenvalues and their vectors, by Lanczos' method from a fixed start."""
    if len(symmetric) > DENSE:
        start = np.random.default_rng(0).standard_normal(len(symmetric)).astype(symmetric.dtype)
        try:
            return eigsh(symmetric, count, which="LA", v0=start, ncv=3 * count + 10, tol=tolerance, maxiter=100)
        except ArpackError:
            pass
    values, vectors = np.linalg.eigh(symmetric)
    return values[-count:], vectors[:, -count:]


def spectrum_and_subspaces(matrix: np.ndarray) -> tuple[np.ndarray, Subspaces | None]:
    """All eigenvalues, and the top-ten singular subspaces: smaller at a lower rank, None where they are arbitrary."""
    square = gram(matrix)
    scale = square.trace()
    if scale == 0:
        return np.zeros(len(square)), None
    scaled = square / scale
    eigenvalues = eigenvalues_of(square)
    count = min(LEADING, len(significant(eigenvalues)))
    if count < len(eigenvalues) and eigenvalues[-count - 1] > (1 - TIE) * eigenvalues[-count]:
        return eigenvalues, None
    values, short = _largest(scaled, count, 1e-5)
    if not np.allclose(values * scale, eigenvalues[-count:], rtol=1e-5, atol=0):  # Lanczos can miss a repeated one
        short = np.linalg.eigh(scaled)[1][:, -count:]
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    long = tall @ short.astype(np.result_type(tall, np.float32)) / np.sqrt(eigenvalues[-count:])
    return eigenvalues, (short, long)


def overlap(one: Subspaces | None, other: Subspaces | None) -> float:
    """The mean squared cosine of the principal angles, left and right. A direction that one side lacks counts as 0."""
    if one is None or other is None:
        return math.nan
    shared = sum(np.square(a.T @ b).sum() for a, b in zip(one, other, strict=True))
    return min(1.0, float(shared) / 2 / max(one[0].shape[1], other[0].shape[1]))


def size_of_difference(before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
    """The Frobenius norm and the stable rank of `after - before`, to about six digits."""
    difference = np.subtract(after, before, dtype=np.result_type(before, after, np.float32))
    scale = max(float(difference.max()), -float(difference.min()))
    if scale == 0:
        return 0.0, math.nan
    difference /= scale  # so that squares neither vanish nor overflow in float32
    tall = difference.astype(np.float32, copy=False)
    tall = tall if tall.shape[0] >= tall.shape[1] else tall.T
    square = tall.T @ tall
    total = float(square.diagonal().sum(dtype=np.float64))
    return scale * math.sqrt(total), max(1.0, total / float(_largest(square, 1, 1e-4)[0][0]))
