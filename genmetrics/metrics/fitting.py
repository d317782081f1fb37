"""`fit`: the three tail fits of any list of eigenvalues."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError, choose
from genmetrics.spectra.fits import CONVENTIONS, XMIN_RULES, fit_families
from genmetrics.spectra.reading import checked_eigenvalues, read_eigenvalues


def fit(eigenvalues: Any, *, convention: str = "published", xmin: str | float = "peak") -> pd.DataFrame:
    """Fit x^-exponent · e^(-rate·x) to eigenvalues (a sequence, or a .npy or text file): a row each for pl, e_tpl, exp.

    A rule for `xmin` applies to E-TPL and EXP, while the power law tries every eigenvalue. A number applies to all.
    """
    convention = choose("convention", convention, CONVENTIONS)
    try:
        xmin = float(xmin)
    except ValueError:
        xmin = choose("xmin rule (or number)", str(xmin), XMIN_RULES)
    if isinstance(xmin, float) and not 0 < xmin < np.inf:
        raise InputError(f"xmin must be a positive number, not {xmin}.")
    if isinstance(eigenvalues, str | os.PathLike):
        eigenvalues = read_eigenvalues(Path(eigenvalues))
    fits = fit_families(checked_eigenvalues(eigenvalues), convention, xmin)
    table = pd.DataFrame([asdict(one) for one in fits.values()], index=pd.Index(list(fits), name="family"))
    return table.astype({"tail": "Int64"})
