"""Rank correlations for many resamples at once. A resample is a row of weights: how often it repeats each pair."""

import numpy as np

FEWEST_ROWS = 3


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mid-rank of each value in each resample, less the mean rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    tied = np.add.reduceat(weights[:, np.argsort(codes)], counts.cumsum() - counts, axis=1)
    through = tied.cumsum(1)
    return (through - (tied + through[:, -1:]) / 2)[:, codes]


def weighted_correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spearman's ρ for each row of `weights`. Pairs with a NaN are left out."""
    usable = ~(np.isnan(x) | np.isnan(y))
    x, y, weights = x[usable], y[usable], weights[:, usable].astype(float, copy=False)
    if len(x) < FEWEST_ROWS:
        return np.full(len(weights), np.nan)
    a, b = _centred_ranks(x, weights), _centred_ranks(y, weights)
    together, spread_x, spread_y = (np.vecdot(weights * u, v) for u, v in ((a, b), (a, a), (b, b)))
    with np.errstate(invalid="ignore", divide="ignore"):
        return together / np.sqrt(spread_x * spread_y)
