"""Is a tail truncated? A likelihood-ratio test."""

import math

import numpy as np
from scipy.special import chdtrc

from genmetrics.spectra.fits import fit_tail


def truncation_p_value(eigenvalues: np.ndarray, xmin: str | float, convention: str = "published") -> float:
    """Of a pure power law against E-TPL on the same tail. λ = 0 is on the boundary, which halves it."""
    truncated = fit_tail(eigenvalues, "e_tpl", xmin, convention)
    if math.isnan(truncated.xmin):
        return math.nan
    gain = truncated.log_likelihood - fit_tail(eigenvalues, "pl", truncated.xmin, convention).log_likelihood
    return float(chdtrc(1, max(2 * gain, 0)) / 2)
