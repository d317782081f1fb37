"""The exponentially truncated power law x^-β e^-λx, solved for many tails at once.

With s = ln(x / xmin) and r = x / xmin - 1 the density in s is proportional to exp(-a·s - b·r), where a = β - 1 and
b = λ·xmin. That is an exponential family: the likelihood is concave, and sees the data only through the means of s
and r. Its integrals are taken by Gauss-Legendre quadrature, which, unlike the incomplete gamma function, has no
trouble at negative or whole β.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from genmetrics.spectra import exponential
from genmetrics.spectra.tails import parts

PANELS = 24
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2
GRID, GRID_WEIGHTS = (np.arange(PANELS)[:, None] + NODES).ravel() / PANELS, np.tile(WEIGHTS, PANELS) / PANELS
CACHED = 80  # tails whose nodes fit in the processor's cache together
STRIDE = 16  # of many tails, one in so many is solved first
NEGLIGIBLE = 38.0  # where the log density has fallen by this much, the rest is below rounding error


@dataclass(frozen=True)
class Solution:
    """One entry per tail."""

    a: np.ndarray
    b: np.ndarray
    variance_a: np.ndarray  # of the estimate, times the size of the tail
    variance_b: np.ndarray
    at_limit: np.ndarray  # β = 1
    log_likelihood: np.ndarray  # per value, of the density in s


def _support(a: np.ndarray, b: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Start and width of the range of s that holds the mass, and the log density at its mode."""
    free_mode = np.log(np.maximum(-a, b) / b)
    mode = np.minimum(free_mode, length)
    peak = -a * mode - b * np.expm1(mode)
    level = NEGLIGIBLE - peak
    # The fall of the log density is convex in s, so Newton's method approaches each end from outside.
    end = free_mode + np.log(4 + 2 * NEGLIGIBLE / np.maximum(-a, b))
    start = np.zeros_like(end)
    slope = np.where(a > 0, np.maximum(a - 2, 0), a)  # r² weighs the far tail, so allow for two more powers of x
    for _ in range(5):
        fall = np.maximum(slope * end + b * np.expm1(end) - level, 0)
        end = np.maximum(end - fall / (slope + b * np.exp(end)), free_mode + 1e-9)
    if (level < 0).any():
        for _ in range(4):
            start -= (a * start + b * np.expm1(start) - level).clip(0) / np.minimum(a + b * np.exp(start), -1e-300)
    return start, np.minimum(end, length) - start, peak


def _moments(a: np.ndarray, b: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Rows: the log normaliser, the means of s and r, their variances, and their covariance."""
    start, width, peak = _support(a, b, length)
    found = np.empty((6, len(a)))
    for at in range(0, len(a), CACHED):
        part = slice(at, at + CACHED)
        s = start[part, None] + width[part, None] * GRID
        r = np.expm1(s)
        mass = np.exp(-a[part, None] * s - b[part, None] * r - peak[part, None]) * GRID_WEIGHTS
        total = mass.sum(1)
        mass /= total[:, None]
        mean_s, mean_r = np.vecdot(mass, s), np.vecdot(mass, r)
        s -= mean_s[:, None]
        r -= mean_r[:, None]
        weighted = mass * s
        spread = [np.vecdot(weighted, s), np.vecdot(mass * r, r), np.vecdot(weighted, r)]
        found[:, part] = [np.log(total * width[part]) + peak[part], mean_s, mean_r, *spread]
    return found


def _start_from_neighbours(
    a: np.ndarray, b: np.ndarray, mean_s: np.ndarray, mean_r: np.ndarray, length: np.ndarray, free: bool
) -> None:
    """Solve a few of the tails, and start the others between their two neighbours' solutions where those are alike."""
    every = np.arange(len(a))
    few = np.unique(np.r_[every[::STRIDE], every[-1]])
    few_a, few_b = a[few], b[few]
    _maximise(few_a, few_b, mean_s[few], mean_r[few], length[few], free)
    alike = (np.abs(np.diff(few_a)) < 0.1) & (np.abs(np.diff(np.log(few_b))) < 1)
    near = every[alike[np.minimum(every // STRIDE, len(alike) - 1)]]
    a[near], b[near] = np.interp(near, few, few_a), np.interp(near, few, few_b)


def _maximise(
    a: np.ndarray, b: np.ndarray, mean_s: np.ndarray, mean_r: np.ndarray, length: np.ndarray, free: bool
) -> np.ndarray:
    """Damped Newton steps on `b`, and on `a` if it is free, in place. Returns the moments at the maximum."""
    if len(a) > 16 * STRIDE:
        _start_from_neighbours(a, b, mean_s, mean_r, length, free)
    moments = _moments(a, b, length)
    damping = np.ones_like(a)
    for _ in range(200):
        log_z, model_s, model_r, var_s, var_r, cov = moments
        gradient_a, gradient_b = model_s - mean_s, model_r - mean_r
        step_b = gradient_b / var_r
        if free:
            step_b = (gradient_b - cov / var_s * gradient_a) / np.maximum(var_r - cov**2 / var_s, 1e-15 * var_r)
        # Downward steps shrink b by a factor, which keeps it positive; `a` then makes up for the step actually taken.
        step_b = damping * step_b
        new_b = np.where(step_b < 0, b * np.exp(np.clip(step_b / b, -3, 0)), b + step_b)
        step_a = (damping * gradient_a - cov * (new_b - b)) / var_s if free else np.zeros_like(a)
        todo = np.flatnonzero(gradient_a * step_a + gradient_b * (new_b - b) > 1e-18)
        if len(todo) == 0:
            break
        trial = _moments(a[todo] + step_a[todo], new_b[todo], length[todo])
        gain = (log_z - step_a * mean_s - (new_b - b) * mean_r)[todo] - trial[0]
        better = gain > -1e-12 * (1 + np.abs(log_z[todo]))
        taken = todo[better]
        a[taken], b[taken], moments[:, taken] = a[taken] + step_a[taken], new_b[taken], trial[:, better]
        damping[todo] = np.where(better, np.minimum(1, 2 * damping[todo]), damping[todo] / 4)
    return moments


def _power_law_mean_r(a: np.ndarray, length: np.ndarray, bounded: bool) -> np.ndarray:
    if not bounded:
        return np.where(a > 1, 1 / np.maximum(a - 1, 1e-300), np.inf)
    return np.expm1(exponential.log_normaliser(a - 1, length) - exponential.log_normaliser(a, length))


def _first_b(mean_r: np.ndarray) -> np.ndarray:
    return 1 / (mean_r * (1 + np.log1p(mean_r)))


def _surely_inside(mean_s: np.ndarray, mean_r: np.ndarray) -> np.ndarray:
    """Tails whose β is known to exceed 1 without solving them: at β = 1 the mean of s rises with the mean of r."""
    if len(mean_s) <= 16 * STRIDE:
        return np.zeros(len(mean_s), bool)
    grid = np.sort(mean_r)[:: len(mean_r) // (8 * STRIDE)]
    at_limit = _maximise(np.zeros_like(grid), _first_b(grid), grid, grid, np.full_like(grid, np.inf), free=False)[1]
    return mean_s < 0.999 * at_limit[np.searchsorted(grid, mean_r, "right") - 1]


def solve(mean_s: np.ndarray, mean_r: np.ndarray, length: np.ndarray, bounded: bool) -> Solution:
    """The maximum of the likelihood over λ ≥ 0: with β ≥ 1 if it is open above, with β free if it ends at `length`."""
    a, information = exponential.best_rate(mean_s, length, bounded)
    b, variance_a, variance_b = np.zeros_like(a), 1 / information, np.full_like(a, np.nan)
    at_limit, log_z = np.zeros(len(a), dtype=bool), exponential.log_normaliser(a, length if bounded else None)

    # Where the best pure power law already has no more weight far out than the data, λ = 0 is the maximum.
    cut = np.flatnonzero(_power_law_mean_r(a, length, bounded) > mean_r * (1 + 1e-12))
    if len(cut):
        s, r = mean_s[cut], mean_r[cut]
        top = length[cut] if bounded else np.full(len(cut), np.inf)
        cut_a, cut_b = np.zeros(len(cut)), _first_b(r)
        if bounded:
            moments = _maximise(cut_a, cut_b, s, r, top, free=True)
        else:
            inside, moments = _surely_inside(s, r), np.empty((6, len(cut)))
            rest, rest_b = ~inside, cut_b[~inside]
            moments[:, rest] = _maximise(cut_a[rest], rest_b, s[rest], r[rest], top[rest], free=False)
            cut_b[rest] = rest_b
            inside[rest] = moments[1, rest] > s[rest]  # the likelihood still rises with β at β = 1
            at_limit[cut] = ~inside
            if inside.any():
                inner_a, inner_b = cut_a[inside], cut_b[inside]
                moments[:, inside] = _maximise(inner_a, inner_b, s[inside], r[inside], top[inside], free=True)
                cut_a[inside], cut_b[inside] = inner_a, inner_b
        log_z[cut], _, _, var_s, var_r, cov = moments
        determinant = np.maximum(var_s * var_r - cov**2, 1e-15 * var_s * var_r)
        a[cut], b[cut], variance_a[cut], variance_b[cut] = cut_a, cut_b, var_r / determinant, var_s / determinant
    return Solution(a, b, variance_a, variance_b, at_limit, -a * mean_s - b * mean_r - log_z)


def distribution(
    a: np.ndarray, b: np.ndarray, length: np.ndarray | None
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The CDFs of these laws, as a function of (which laws, a row of s for each). No length means open above."""
    positive_b = np.where(b > 0, b, 1.0)  # pure power laws are given their closed form below
    start, width, peak = _support(a, positive_b, np.full_like(a, np.inf) if length is None else length)
    step = width / PANELS

    def integral(which: np.ndarray, left: np.ndarray, span: np.ndarray) -> np.ndarray:
        s = left[..., None] + span[..., None] * NODES
        exponent = -a[which, None, None] * s - positive_b[which, None, None] * np.expm1(s) - peak[which, None, None]
        return np.exp(exponent) @ WEIGHTS * span

    below = np.zeros((len(a), PANELS + 1))
    for part in parts(np.arange(len(a)), len(GRID)):
        edges = start[part, None] + step[part, None] * np.arange(PANELS)
        below[part, 1:] = integral(part, edges, step[part, None]).cumsum(1)

    def cdf(which: np.ndarray, s: np.ndarray) -> np.ndarray:
        position = np.clip((s - start[which, None]) / step[which, None], 0, PANELS)
        panel = position.astype(int)
        left = start[which, None] + panel * step[which, None]
        share = below[which[:, None], panel] + integral(which, left, (position - panel) * step[which, None])
        share /= below[which, -1:]
        if (pure := b[which] == 0).any():
            ends = None if length is None else length[which[pure], None]
            share[pure] = exponential.cdf(s[pure], a[which[pure], None], ends)
        return share

    return cdf
