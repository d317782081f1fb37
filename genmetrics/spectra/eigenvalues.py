"""Squared singular values of a matrix, from its smaller Gram matrix in float64."""

import numpy as np

RANK_THRESHOLD = 1e-7  # relative to the largest eigenvalue; smaller ones are left out of fits and of the rank
BLOCK = 1 << 22  # entries upcast to float64 at a time


def gram(matrix: np.ndarray) -> np.ndarray:
    """WᵀW, or WWᵀ where that is smaller. A tall matrix is upcast in blocks, so no full float64 copy is made."""
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    rows = max(tall.shape[1], BLOCK // tall.shape[1])
    blocks = (tall[start : start + rows].astype(np.float64, copy=False) for start in range(0, len(tall), rows))
    products = (block.T @ block for block in blocks)
    total = next(products)
    for product in products:
        total += product
    return total


def working_bytes(shape: tuple[int, int], vectors: bool) -> int:
    """The matrix itself, the Gram matrix, and the eigensolver's copies of that."""
    return 8 * shape[0] * shape[1] + 8 * min(shape) ** 2 * (5 if vectors else 3)


def decompose(matrix: np.ndarray, vectors: bool = False, device: str = "cpu") -> tuple[np.ndarray, np.ndarray | None]:
    """Ascending eigenvalues and, if asked for, the eigenvectors as columns."""
    if device != "cpu":
        values, columns = decompose_with_torch(matrix, vectors, device)
    elif vectors:
        values, columns = np.linalg.eigh(gram(matrix))
    else:
        values, columns = np.linalg.eigvalsh(gram(matrix)), None
    return np.maximum(values, 0.0), columns


def decompose_with_torch(matrix: np.ndarray, vectors: bool, device: str) -> tuple[np.ndarray, np.ndarray | None]:
    import torch

    tall = torch.tensor(matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T, device=device).double()
    if not vectors:
        return torch.linalg.eigvalsh(tall.T @ tall).cpu().numpy(), None
    values, columns = torch.linalg.eigh(tall.T @ tall)
    return values.cpu().numpy(), columns.cpu().numpy()


def significant(eigenvalues: np.ndarray) -> np.ndarray:
    """The ascending eigenvalues that count towards the rank."""
    return eigenvalues[eigenvalues > RANK_THRESHOLD * eigenvalues[-1]]
