"""`fit`: the three tail fits of any list of eigenvalues."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError, choose
from genmetrics.spectra.eigenvalues import RANK_THRESHOLD, significant
from genmetrics.spectra.fits import CONVENTIONS, XMIN_RULES, fit_families
from genmetrics.tables.values import read_values

MOST_EIGENVALUES = 1_000_000


def _checked(values: Any) -> np.ndarray:
    """Ascending, in float64. Negative values of the size of rounding errors become zero."""
    try:
        array = np.asarray(values)
        if array.size <= MOST_EIGENVALUES:
            array = np.real_if_close(array).astype(
                np.float64, casting="same_kind" if array.dtype.kind == "c" else "unsafe"
            )
    except (ValueError, TypeError) as error:
        raise InputError("The eigenvalues must be real numbers.") from error
    if array.size == 0:
        raise InputError("There are no eigenvalues to fit.")
    if array.squeeze().ndim > 1:
        raise InputError(
            f"Expected a list of eigenvalues, not an array of shape {array.shape}; for a matrix use analyze."
        )
    if array.size > MOST_EIGENVALUES:
        raise InputError(f"There are {array.size:,} eigenvalues, and the limit is {MOST_EIGENVALUES:,}.")
    if not np.isfinite(array).all():
        raise InputError(f"{np.count_nonzero(~np.isfinite(array))} of the eigenvalues are NaN or infinite.")
    if array.min() < -100 * RANK_THRESHOLD * array.max():
        raise InputError(f"Eigenvalues of WᵀW cannot be negative, but one is {array.min():g}.")
    return np.sort(np.maximum(array, 0), axis=None)


def _is_wide_sample(values: np.ndarray, small: int) -> bool:
    """Most of the values lie under the threshold for noise, yet are none: noise reaches zero, or lies below a gap."""
    return 2 * small > len(values) and values[0] > 0 and values[small] < 100 * values[small - 1]


def fit(eigenvalues: Any, *, convention: str = "published", xmin: str | float = "peak") -> pd.DataFrame:
    """Fit x^-exponent · e^(-rate·x) to eigenvalues (a sequence, or a file): a row each for pl, e_tpl, exp.

    A rule for `xmin` applies to E-TPL and EXP, while the power law tries every eigenvalue. A number applies to all
    three, and every value from it up is used.
    """
    convention = choose("convention", convention, CONVENTIONS)
    try:
        xmin = float(xmin)
    except ValueError:
        xmin = choose("xmin rule (or number)", str(xmin), XMIN_RULES)
    if isinstance(xmin, float) and not 0 < xmin < np.inf:
        raise InputError(f"xmin must be a positive number, not {xmin}.")
    if isinstance(eigenvalues, str | os.PathLike):
        eigenvalues = read_values(Path(eigenvalues).expanduser(), MOST_EIGENVALUES)
    values = _checked(eigenvalues)
    small = len(values) - len(significant(values))
    keep_all = isinstance(xmin, float) or _is_wide_sample(values, small)
    fits = fit_families(values, convention, xmin, keep_all=keep_all)
    table = pd.DataFrame([asdict(one) for one in fits.values()], index=pd.Index(list(fits), name="family"))
    if not keep_all and (noise := np.count_nonzero(values[:small])):
        left_out = f"{noise} left out as rounding noise (under {RANK_THRESHOLD:g} of the largest); an xmin keeps them"
        table["note"] = [f"{note}; {left_out}" if note else left_out for note in table["note"]]
    return table.astype({"tail": "Int64"})
