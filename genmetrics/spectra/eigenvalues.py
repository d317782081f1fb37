"""Squared singular values of a matrix, from its smaller Gram matrix in float64."""

import threading
from collections.abc import Iterator

import numpy as np

from genmetrics.spectra.lapack import blas, lapack

RANK_THRESHOLD = 1e-7  # relative to the largest eigenvalue; smaller ones are left out of fits and of the rank
BLOCK = 1 << 22  # entries upcast to float64 at a time
ONE_STAGE = 1024  # up to so many eigenvalues, NumPy's solver is the faster
BAND = 48  # a wider band speeds up the first stage and slows the second
STRIP = 512  # columns of a symmetric matrix that are multiplied at a time

_device_lock = threading.Lock()


def _blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of rows of the matrix or its transpose, whichever is tall, so that no full float64 copy is needed."""
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    rows = max(1, BLOCK // tall.shape[1])
    return (tall[start : start + rows] for start in range(0, len(tall), rows))


def _lower_gram(matrix: np.ndarray) -> np.ndarray:
    """The lower triangle of WᵀW, or of WWᵀ where that is smaller, in column order."""
    n = min(matrix.shape)
    total = np.zeros((n | 8, n), order="F")[:n]  # columns a power of two apart would evict each other from the cache
    for rows in _blocks(matrix):
        block = rows.astype(np.float64)
        transposed, columns = ("T", block) if block.flags.f_contiguous else ("N", block.T)
        blas("dsyrk", "L", transposed, n, len(block), 1.0, columns, 1.0, total)
    return total


def gram(matrix: np.ndarray) -> np.ndarray:
    """WᵀW, or WWᵀ where that is smaller."""
    total = _lower_gram(matrix)
    for column in range(1, len(total)):
        total[:column, column] = total[column, :column]
    return total


def _symmetric_product(lower: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """As one dsymm, which is slower than dgemm where the second factor has few columns."""
    product, k = np.zeros_like(thin), thin.shape[1]
    for start in range(0, len(lower), STRIP):
        here, further = slice(start, start + STRIP), slice(start + STRIP, None)
        below = lower[further, here]
        rows, columns = below.shape
        blas("dsymm", "L", "L", columns, k, 1.0, lower[here, here], thin[here], 1.0, product[here])
        if rows:
            blas("dgemm", "N", "N", rows, k, columns, 1.0, below, thin[here], 1.0, product[further])
            blas("dgemm", "T", "N", columns, k, rows, 1.0, below, thin[further], 1.0, product[here])
    return product


def _to_band(lower: np.ndarray) -> np.ndarray:
    """The diagonals of a band matrix with the eigenvalues of this symmetric one, which is overwritten.

    Each step clears BAND columns below the band with Q = I - V T Vᵀ, and turns the rest A into QᵀAQ = A - VXᵀ - XVᵀ,
    where X = AVT - ½ V (VT)ᵀ AVT (Bischof, Lang and Sun, 2000).
    """
    n = len(lower)
    for start in range(BAND, n - 1, BAND):
        panel, rest = lower[start:, start - BAND : start], lower[start:, start:]
        m, k = len(panel), min(panel.shape)
        t, inner = np.empty((k, k), order="F"), np.empty((k, k), order="F")
        lapack("dgeqrt", m, BAND, k, panel, t, np.empty(BAND * BAND))
        v = panel[:, :k].copy("F")
        v[:k] = np.tril(v[:k], -1) + np.eye(k)
        vt = v.copy("F")
        blas("dtrmm", "R", "U", "N", "N", m, k, 1.0, t, vt)
        x = _symmetric_product(rest, vt)
        blas("dgemm", "T", "N", k, k, m, 1.0, vt, x, 0.0, inner)
        blas("dgemm", "N", "N", m, k, k, -0.5, v, inner, 1.0, x)
        blas("dsyr2k", "L", "N", m, k, -1.0, v, x, 1.0, rest)
    band = np.zeros((min(BAND + 1, n), n), order="F")
    for offset, row in enumerate(band):
        row[: n - offset] = lower.diagonal(-offset)
    return band


def eigenvalues_of(product: np.ndarray) -> np.ndarray:
    """The ascending eigenvalues of what `gram` returned, which may be overwritten.

    The usual solver waits on memory when the matrix is large. By way of a band, most of the work is matrix products.
    """
    n = len(product)
    if n <= ONE_STAGE:
        values = np.linalg.eigvalsh(product)
    else:
        band, values = _to_band(product), np.empty(n)
        lapack("dsbev", "N", "L", n, len(band) - 1, band, values, np.empty((1, 1)), np.empty(3 * n))
    return np.maximum(values, 0.0)


def working_bytes(shape: tuple[int, int], vectors: bool) -> int:
    """The matrix itself, the Gram matrix, and the eigensolver's copies of that."""
    return 8 * shape[0] * shape[1] + 8 * min(shape) ** 2 * (5 if vectors else 1)


def decompose(matrix: np.ndarray, vectors: bool = False, device: str = "cpu") -> tuple[np.ndarray, np.ndarray | None]:
    """Ascending eigenvalues and, if asked for, the eigenvectors as columns."""
    if device != "cpu":
        values, columns = decompose_with_torch(matrix, vectors, device)
    elif vectors:
        values, columns = np.linalg.eigh(_lower_gram(matrix))
    else:
        return eigenvalues_of(_lower_gram(matrix)), None
    return np.maximum(values, 0.0), columns


def decompose_with_torch(matrix: np.ndarray, vectors: bool, device: str) -> tuple[np.ndarray, np.ndarray | None]:
    """One thread at a time: that bounds the device's memory, and torch cannot load its solver from two at once."""
    import torch

    with _device_lock:
        total = torch.zeros((min(matrix.shape),) * 2, dtype=torch.float64, device=device)
        for rows in _blocks(matrix):
            block = torch.from_numpy(rows.astype(np.result_type(rows, np.float32))).to(device).double()
            total.addmm_(block.T, block)
        if not vectors:
            return torch.linalg.eigvalsh(total).cpu().numpy(), None
        values, columns = torch.linalg.eigh(total)
        return values.cpu().numpy(), columns.cpu().numpy()


def significant(eigenvalues: np.ndarray) -> np.ndarray:
    """The ascending eigenvalues that count towards the rank."""
    return eigenvalues[eigenvalues > RANK_THRESHOLD * eigenvalues[-1]]
