"""Intervals for designs whose settings are crossed, by Owen's pigeonhole bootstrap.

A resample is a row of weights, so a statistic is computed for all resamples at once. Row 0 is the data itself.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from genmetrics.errors import InputError, unknown
from genmetrics.stats.columns import listed

DRAWS = 2000
FEWEST_LEVELS = 3
UNLIMITED, CORRELATION = (-math.inf, math.inf), (-1, 1)
Limits = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float = math.nan  # of the 95% interval
    high: float = math.nan
    n: int = 0  # the levels of the cluster that has fewest


@dataclass(frozen=True)
class Resamples:
    weights: np.ndarray  # [1 + DRAWS, rows]
    levels: int

    def estimate(self, values: np.ndarray, limits: Limits = UNLIMITED, candidates: int = 1) -> Estimate:
        """A t-interval on the resamples' deviation: with a handful of levels, their percentiles lie too close."""
        value, n, draws = float(values[0]), self.levels, values[1:][np.isfinite(values[1:])]
        if n < FEWEST_LEVELS or len(draws) < DRAWS / 2 or not math.isfinite(value):
            return Estimate(value, n=n)
        reach = float(stdtrit(n - 1, 1 - 0.025 / candidates) * math.sqrt(n / (n - 1)) * draws.std())
        return Estimate(value, max(value - reach, limits[0]), min(value + reach, limits[1]), n)

    def mean(self, values: pd.Series | np.ndarray) -> np.ndarray:
        array = np.asarray(values, dtype=float)
        with np.errstate(invalid="ignore"):
            return self.weights @ np.nan_to_num(array) / (self.weights @ ~np.isnan(array))


def resample(table: pd.DataFrame, clusters: Sequence[str], seed: int = 0) -> Resamples:
    """Draw the levels of each of these columns with replacement. A row counts as often as all its levels were drawn.

    A column with a single level is no source of variation, and is passed over.
    """
    rng, weights, counts = np.random.default_rng(seed), np.ones((1 + DRAWS, len(table))), []
    for name in listed(clusters):
        if name not in table:
            raise unknown("cluster", name, map(str, table))
        codes, levels = pd.factorize(table[name], sort=True, use_na_sentinel=False)
        if len(levels) > 1:
            weights[1:] *= rng.multinomial(len(levels), np.full(len(levels), 1 / len(levels)), DRAWS)[:, codes]
            counts.append(len(levels))
    return Resamples(weights, min(counts, default=min(len(table), 1)))


def mean(values: pd.Series, clusters: Sequence[str], limits: Limits = UNLIMITED, candidates: int = 1) -> Estimate:
    """The mean of one value per run or slice, with its 95% interval.

    `clusters` names levels of the index, such as `["samples", "lr_factor"]`. The interval speaks for other levels of
    those settings, and needs three of each. It is cut at `limits`, and widened for the best of several `candidates`.
    """
    if not isinstance(values, pd.Series):
        raise InputError("`mean` takes one column, with its index; for a whole table, use `summary`.")
    if (values := values.dropna()).empty:
        return Estimate(math.nan)
    if not values.between(limits[0] - 1e-9, limits[1] + 1e-9).all():
        raise InputError(f"The values run from {values.min():g} to {values.max():g}; give `limits` that hold them.")
    if lacking := [name for name in listed(clusters) if name not in values.index.names]:
        raise InputError(f"The cluster {lacking[0]!r} is no level of the index, whose names are {values.index.names}.")
    resamples = resample(values.index.to_frame(index=False), clusters)
    return resamples.estimate(resamples.mean(values), limits, candidates)


def as_table(found: Mapping[str, Estimate]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, found.values()), pd.Index(found, name="metric"), ["value", "low", "high", "n"])


def summary(table: pd.DataFrame, clusters: Sequence[str], limits: Limits = CORRELATION) -> pd.DataFrame:
    """`mean` of each column, as a row of `value`, `low`, `high` and `n`, the highest first.

    The default `limits` are a correlation's.
    """
    found = as_table({name: mean(table[name], clusters, limits) for name in table})
    return found.sort_values("value", ascending=False, kind="stable")
