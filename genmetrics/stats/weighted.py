"""Rank correlations for many resamples at once. A resample is a row of weights: how often it repeats each pair."""

import numpy as np

FEWEST_ROWS = 3


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mid-rank of each value in each resample, less the mean rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    tied = np.add.reduceat(weights[:, np.argsort(codes)], counts.cumsum() - counts, axis=1)
    through = tied.cumsum(1)
    return (through - (tied + through[:, -1:]) / 2)[:, codes]


def _untied_pairs(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(codes)
    tied = np.add.reduceat(weights[:, order], np.flatnonzero(np.diff(codes[order], prepend=-1)), axis=1)
    return (tied.sum(1) ** 2 - np.vecdot(tied, tied)) / 2


def _inversions(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The pairs whose larger code comes first. Each is counted at the highest bit in which its codes differ."""
    total = np.zeros(len(weights))
    for bit in range(int(codes.max()).bit_length()):
        order = np.argsort(codes >> bit + 1, kind="stable")
        prefix, larger = codes[order] >> bit + 1, (codes[order] >> bit & 1).astype(bool)
        seen = larger.cumsum() - larger  # how many with the bit set come before each
        through = np.pad(weights[:, order[larger]].cumsum(1), ((0, 0), (1, 0)))
        before = through[:, seen[~larger]] - through[:, seen[np.searchsorted(prefix, prefix[~larger])]]
        total += np.vecdot(before, weights[:, order[~larger]])
    return total


def weighted_correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray, method: str = "spearman") -> np.ndarray:
    """Spearman's ρ or Kendall's τ-b for each row of `weights`, in a time of n log n. Pairs with a NaN are left out."""
    usable = ~(np.isnan(x) | np.isnan(y))
    x, y, weights = x[usable], y[usable], weights[:, usable].astype(float, copy=False)
    if len(x) < FEWEST_ROWS:
        return np.full(len(weights), np.nan)
    if method == "spearman":
        a, b = _centred_ranks(x, weights), _centred_ranks(y, weights)
        together, spread_x, spread_y = (np.vecdot(weights * u, v) for u, v in ((a, b), (a, a), (b, b)))
    else:
        a, b = (np.unique(values, return_inverse=True)[1] for values in (x, y))
        both = a * len(x) + b
        order = np.argsort(both)
        spread_x, spread_y, either = (_untied_pairs(codes, weights) for codes in (a, b, both))
        together = spread_x + spread_y - either - 2 * _inversions(b[order], weights[:, order])
    with np.errstate(invalid="ignore", divide="ignore"):
        return together / np.sqrt(spread_x * spread_y)
