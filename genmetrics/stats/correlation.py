"""Rank correlations, signed so that positive means that a metric points the right way."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genmetrics.metrics.catalogue import lookup

FEWEST_ROWS = 3


def oriented(table: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """The metrics with signs such that larger means "better". An undeclared one is better when smaller."""
    signs = [1 if (metric := lookup(name)) and metric.larger_is_better else -1 for name in metrics]
    return table[list(metrics)].astype(float) * signs


def target_sign(target: str) -> int:
    """Of a study's targets, the gap and the losses are better when smaller."""
    return -1 if target == "gap" or target.endswith("loss") else 1


def goodness(table: pd.DataFrame, target: str) -> pd.Series:
    return target_sign(target) * table[target]


def _weighted_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centred mid-ranks of each value in each resample."""
    order = np.argsort(values)
    through = np.pad(weights[:, order].cumsum(1), ((0, 0), (1, 0)))
    first, last = (np.searchsorted(values[order], values, side) for side in ("left", "right"))
    return (through[:, first] + through[:, last] - through[:, -1:]) / 2


def weighted_correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray, method: str = "spearman") -> np.ndarray:
    """Spearman's ρ or Kendall's τ-b for each row of `weights`, a weight being how often a pair is repeated."""
    usable = ~(np.isnan(x) | np.isnan(y))
    x, y, weights = x[usable], y[usable], weights[:, usable]
    if len(x) < FEWEST_ROWS:
        return np.full(len(weights), np.nan)
    if method == "spearman":
        a, b = _weighted_ranks(x, weights), _weighted_ranks(y, weights)
        sums = np.array([np.vecdot(weights, product) for product in (a * b, a * a, b * b)])
    else:
        sums = np.zeros((3, len(weights)))
        for part in np.array_split(np.arange(len(x)), len(x) // 500 + 1):
            a, b = ((v[:, None] > v[part]) * 1.0 - (v[:, None] < v[part]) for v in (x, y))
            sums += [np.vecdot(weights @ product, weights[:, part]) for product in (a * b, a * a, b * b)]
    with np.errstate(invalid="ignore"):
        return sums[0] / np.sqrt(sums[1] * sums[2])


def within_groups(
    predictors: pd.DataFrame, quality: pd.Series, groups: list[pd.Series], method: str = "spearman"
) -> pd.DataFrame:
    """A row per group and a column per predictor. Missing pairs are left out; under three pairs give NaN."""
    if method == "kendall":
        return predictors.groupby(groups).apply(
            lambda part: part.apply(
                lambda x: weighted_correlation(
                    x.to_numpy(), quality[x.index].to_numpy(float), np.ones((1, len(x))), method
                )[0]
            )
        )
    repeated = pd.DataFrame(dict.fromkeys(predictors, quality))
    usable = predictors.notna() & repeated.notna()
    middle = (usable.groupby(groups).transform("sum") + 1) / 2
    a, b = (side.where(usable).groupby(groups).rank() - middle for side in (predictors, repeated))
    ab, aa, bb = (product.groupby(groups).sum(min_count=FEWEST_ROWS) for product in (a * b, a * a, b * b))
    return ab / (aa * bb) ** 0.5


def correlations(
    table: pd.DataFrame, metrics: Sequence[str], target: str, by: Sequence[str], method: str = "spearman"
) -> pd.DataFrame:
    """The signed correlation of each metric with a study's target, within each group of `by`."""
    found = within_groups(oriented(table, metrics), goodness(table, target), [table[name] for name in by], method)
    return found.dropna(how="all")


def partial_correlation(x: np.ndarray, y: np.ndarray, held: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spearman's ρ between x and y once the ranks of `held` are regressed out of both."""
    usable = ~np.isnan(x + y + held)
    x, y, held, weights = x[usable], y[usable], held[usable], weights[:, usable]
    xy, xh, yh = (weighted_correlation(a, b, weights) for a, b in ((x, y), (x, held), (y, held)))
    rest = (1 - xh**2) * (1 - yh**2)
    return (xy - xh * yh) / np.sqrt(np.where(rest > 1e-12, rest, np.nan))
