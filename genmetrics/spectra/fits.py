"""Fits of the power law (PL), the truncated power law (E-TPL) and the exponential law (EXP) to a spectrum's tail."""

import math
from dataclasses import dataclass, replace

import numpy as np

from genmetrics.spectra import exponential, truncated
from genmetrics.spectra.eigenvalues import significant
from genmetrics.spectra.tails import FLAT, Tails, least_distance, peak_candidates, peak_edge


@dataclass(frozen=True)
class Convention:
    bounded: bool  # the likelihood ends at the largest eigenvalue, β is free, and a tail needs ten values
    renormalised: bool  # the CDF in the KS distance reaches 1 at the largest eigenvalue
    both_steps: bool  # the KS distance looks at both sides of each step of the empirical CDF


CONVENTIONS = {
    "published": Convention(bounded=False, renormalised=True, both_steps=False),
    "textbook": Convention(bounded=True, renormalised=True, both_steps=True),
    "weightwatcher": Convention(bounded=False, renormalised=False, both_steps=False),
}
XMIN_RULES = ("peak", "median", "search")
FAMILIES = ("pl", "e_tpl", "exp")
SHORTEST_BOUNDED_TAIL = 10


@dataclass(frozen=True)
class Fit:
    """The density is proportional to x^-exponent · e^(-rate·x) from `xmin` on. A failed fit has only its `note`."""

    exponent: float = math.nan
    exponent_se: float = math.nan
    rate: float = math.nan
    rate_se: float = math.nan
    ks_distance: float = math.nan
    xmin: float = math.nan
    tail: float = math.nan
    log_likelihood: float = math.nan  # of the tail; comparable between families at the same xmin
    at_limit: bool = False
    note: str = ""


def _candidates(values: np.ndarray, family: str, xmin: str | float, convention: Convention) -> Tails | str:
    """The tails that may be fitted, or the reason why there are none."""
    if len(values) < 2:
        return "the matrix has rank one" if len(values) else "all eigenvalues are zero"
    flat = f"the spectrum is flat above xmin (within {FLAT:g})"
    if values[-1] / values[0] - 1 < FLAT and isinstance(xmin, str):
        return flat
    distinct = np.unique(values)
    if xmin == "search":
        lower = distinct[:-1]
    elif xmin == "up to the peak":  # AlphaPruning's rule
        lower = distinct[:-1][distinct[:-1] <= 1.5 * 10 ** peak_edge(values)]
    elif xmin == "peak":
        lower = peak_candidates(values)
    else:
        lower = np.array([values[len(values) // 2] if xmin == "median" else xmin], dtype=float)
    if lower[0] > values[-1]:
        return "xmin is above the largest eigenvalue"
    shortest = 2 if family == "pl" else 3
    long_enough, needed = len(distinct) - np.searchsorted(distinct, lower) >= shortest, f"{shortest} distinct"
    if convention.bounded:
        long_enough &= len(values) - np.searchsorted(values, lower) >= SHORTEST_BOUNDED_TAIL
        needed = f"{SHORTEST_BOUNDED_TAIL} eigenvalues, or {shortest} distinct"
    if not long_enough.any():
        return f"the tail has fewer than {needed} values"
    lower = lower[long_enough & (values[-1] / lower - 1 >= FLAT)]
    return Tails.above(values, lower) if len(lower) else flat


def _fit_exponential(tails: Tails, convention: Convention, logarithmic: bool) -> Fit:
    values, origin = (np.log(tails.values), np.log(tails.xmin)) if logarithmic else (tails.values, tails.xmin)
    length = values[-1] - origin
    excess = tails.mean_excess(values, origin)
    rates, information = exponential.best_rate(excess, length, convention.bounded)

    def cdf(which: np.ndarray, index: np.ndarray) -> np.ndarray:
        end = length[which, None] if convention.renormalised else None
        return exponential.cdf(values[index] - origin[which, None], rates[which, None], end)

    best, distance = least_distance(tails, cdf, convention.both_steps)
    xmin, size = float(tails.xmin[best]), int(tails.size[best])
    rate, error = float(rates[best]), 1 / math.sqrt(size * information[best])
    log_z = exponential.log_normaliser(rates[best], length[best] if convention.bounded else None)
    fit = Fit(ks_distance=distance, xmin=xmin, tail=size, log_likelihood=-size * float(rate * excess[best] + log_z))
    if logarithmic:
        return replace(
            fit, exponent=1 + rate, exponent_se=error, log_likelihood=fit.log_likelihood - values[-size:].sum()
        )
    return replace(fit, rate=rate, rate_se=error)


def _fit_truncated(tails: Tails, convention: Convention) -> Fit:
    logs, origin = np.log(tails.values), np.log(tails.xmin)
    length = logs[-1] - origin
    mean_s, mean_r = tails.mean_excess(logs, origin), tails.mean_excess(tails.values, tails.xmin) / tails.xmin
    solution = truncated.solve(mean_s, mean_r, length, convention.bounded)
    cdf = truncated.distribution(solution.a, solution.b, length if convention.renormalised else None)
    best, distance = least_distance(
        tails, lambda which, index: cdf(which, logs[index] - origin[which, None]), convention.both_steps
    )
    xmin, size, at_limit = float(tails.xmin[best]), int(tails.size[best]), bool(solution.at_limit[best])
    note = "λ is 0 (a pure power law), so it has no standard error" if solution.b[best] == 0 else ""
    return Fit(
        exponent=1 + float(solution.a[best]),
        exponent_se=math.sqrt(solution.variance_a[best] / size),
        rate=float(solution.b[best]) / xmin,
        rate_se=math.sqrt(solution.variance_b[best] / size) / xmin,
        ks_distance=distance,
        xmin=xmin,
        tail=size,
        log_likelihood=float(size * solution.log_likelihood[best] - logs[-size:].sum()),
        at_limit=at_limit,
        note="β is at its limit of 1" if at_limit else note,
    )


def fit_tail(
    eigenvalues: np.ndarray, family: str, xmin: str | float, convention: str = "published", *, keep_all: bool = False
) -> Fit:
    """Fit one family to ascending eigenvalues. `xmin` is a rule or a number.

    A rule does not see the values of the size of a matrix's rounding noise, unless `keep_all` is set.
    """
    rules = CONVENTIONS[convention]
    values = significant(eigenvalues) if isinstance(xmin, str) and not keep_all else eigenvalues[eigenvalues > 0]
    tails = _candidates(values, family, xmin, rules)
    if isinstance(tails, str):
        return Fit(note=tails)
    if family == "e_tpl":
        return _fit_truncated(tails, rules)
    return _fit_exponential(tails, rules, logarithmic=family == "pl")


def fit_families(
    eigenvalues: np.ndarray, convention: str, xmin: str | float, *, keep_all: bool = False
) -> dict[str, Fit]:
    """All three fits. A rule sets xmin for E-TPL and EXP while the power law searches; a number sets it for all."""
    return {
        family: fit_tail(
            eigenvalues,
            family,
            "search" if family == "pl" and xmin in XMIN_RULES else xmin,
            convention,
            keep_all=keep_all,
        )
        for family in FAMILIES
    }
