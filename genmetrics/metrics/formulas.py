"""The formulas that are too long for a line of the catalogue. `x` is a matrix's ascending eigenvalues."""

import math

import numpy as np

from genmetrics.metrics.declaration import AbsentError
from genmetrics.metrics.layer import Layer
from genmetrics.spectra import randomness
from genmetrics.spectra.eigenvalues import significant
from genmetrics.spectra.fits import Fit, fit_tail

EPSILON = 1e-3  # the least deviation of the noise that grows with a weight's magnitude


def exponent(x: np.ndarray, xmin: str, convention: str = "published") -> float:
    if math.isnan((fit := fit_tail(x, "pl", xmin, convention)).xmin):
        raise AbsentError(fit.note)
    return fit.exponent


def moved(update: Layer) -> np.ndarray:
    if not update.x[-1]:
        raise AbsentError("the matrix has not moved")
    return update.x


def entropy(x: np.ndarray) -> float:
    if (rank := len(significant(x))) == 1:
        raise AbsentError("the matrix has rank one")
    return float(randomness.entropy(x / x.sum())) / math.log(rank)


def log_alpha_norm(x: np.ndarray, pl: Fit) -> float:
    return np.logaddexp.reduce(pl.exponent * np.log(x[x > 0])) / math.log(10)


def bulk_entropy(x: np.ndarray, e_tpl: Fit, vector_entropies: np.ndarray) -> float:
    if x[0] >= e_tpl.xmin:
        raise AbsentError("no eigenvalue lies below xmin")
    return vector_entropies[x < e_tpl.xmin].mean()


def bound(squares: float, sigma: float, samples: float) -> float:
    """Eqs. 25 and 26 of Yang et al."""
    return squares / (4 * sigma**2) + np.log(samples / sigma) + 10


def magnitude_bound(squares: float, sigma_mag: float, log_variance: float, weights: int, samples: float) -> float:
    """Eqs. 28 and 29. `log_variance` is the sum, over the weights, of the logarithms of their denominators."""
    log_prior = weights * np.log(EPSILON**2 + (sigma_mag**2 + 1) * squares / weights)
    return (log_prior - log_variance) / 4 + np.log(samples / sigma_mag) + 10
