"""Eigenvalues as users bring them."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.files import read_text
from genmetrics.spectra.eigenvalues import RANK_THRESHOLD


def _number(text: str) -> float | None:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return None


def read_eigenvalues(path: Path) -> Any:
    """A .npy file, or text with one column or one row of numbers. A heading above them and # comments are ignored."""
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is cut off or is not a plain NumPy array.") from error
    lines = [line.partition("#")[0].strip(" \t,;[]") for line in read_text(path).splitlines()]
    rows: list[tuple[int, list[float]]] = []
    for position, line in enumerate(lines, 1):
        numbers = [_number(cell.strip('"')) for cell in re.split(r"[\s,;]+", line)] if line else []
        if numbers and None not in numbers:
            rows.append((position, [number for number in numbers if number is not None]))
        elif numbers and rows:
            raise InputError(f"Line {position} of {path} is not a number: {line[:40]!r}.")
    for position, row in rows:
        # "1,5" on a line could be two values, a row number and a value, or a decimal comma.
        decimal_commas = re.search(r"\d,\d+[;\s]", lines[position - 1])
        if len(row) > 1 and (len(rows) > 1 or decimal_commas):
            raise InputError(
                f"Line {position} of {path} has several numbers or a decimal comma; "
                "write one eigenvalue a line, with a decimal point."
            )
    return [number for _, row in rows for number in row]


def checked_eigenvalues(values: Any) -> np.ndarray:
    """Ascending, in float64. Negative values of the size of rounding errors become zero."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise InputError("The eigenvalues must be real numbers.") from error
    if array.size == 0:
        raise InputError("There are no eigenvalues to fit.")
    if array.squeeze().ndim > 1:
        raise InputError(
            f"Expected a list of eigenvalues, not an array of shape {array.shape}; for a matrix use analyze."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{np.count_nonzero(~np.isfinite(array))} of the eigenvalues are NaN or infinite.")
    if array.min() < -100 * RANK_THRESHOLD * array.max():
        raise InputError(f"Eigenvalues of WᵀW cannot be negative, but one is {array.min():g}.")
    return np.sort(np.maximum(array, 0), axis=None)
