"""Intervals from a bootstrap over clusters of rows.

A resample is a row of weights, so a statistic is computed for all resamples at once. Row 0 is the data itself.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.special import stdtrit

DRAWS = 1000
FEWEST_CLUSTERS = 4
CLUSTERS = ("samples", "lr_factor", "series")  # runs that share these are not independent evidence


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float = math.nan  # of the 95% interval
    high: float = math.nan
    n: int = 0  # independent clusters
    low_slack: float = 0.0  # how much further out other random draws could put each end
    high_slack: float = 0.0


@dataclass(frozen=True)
class Resamples:
    weights: np.ndarray  # [1 + DRAWS, rows]
    clusters: int

    def estimate(self, values: np.ndarray) -> Estimate:
        """The percentiles are widened as a t-interval would be (Hesterberg 2015), since clusters are often few."""
        draws = values[1:][np.isfinite(values[1:])]
        if self.clusters < FEWEST_CLUSTERS or len(draws) < DRAWS / 2 or not np.isfinite(values[0]):
            return Estimate(float(values[0]), n=self.clusters)
        n = self.clusters
        tail = NormalDist().cdf(math.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.025))
        outer = max(0.0, tail - 2 * math.sqrt(tail * (1 - tail) / len(draws)))
        lowest, low, high, highest = np.quantile(draws, [outer, tail, 1 - tail, 1 - outer]).tolist()
        return Estimate(float(values[0]), low, high, n, low - lowest, highest - high)

    def mean(self, values: pd.Series | np.ndarray) -> np.ndarray:
        array = np.asarray(values, dtype=float)
        with np.errstate(invalid="ignore"):
            return self.weights @ np.nan_to_num(array) / (self.weights @ ~np.isnan(array))


def cluster_codes(table: pd.DataFrame, clusters: Sequence[str] = CLUSTERS) -> np.ndarray:
    """Each row is its own cluster if the table has none of those columns."""
    present = [name for name in clusters if name in table]
    return table.groupby(present, dropna=False).ngroup().to_numpy() if present else np.arange(len(table))


def resample(table: pd.DataFrame, clusters: Sequence[str] = CLUSTERS, seed: int = 0) -> Resamples:
    codes = cluster_codes(table, clusters)
    count = int(codes.max(initial=-1)) + 1
    if count == 0:
        return Resamples(np.ones((1 + DRAWS, 0)), 0)
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), DRAWS)
    return Resamples(np.vstack([np.ones(count), drawn])[:, codes], count)


def mean_estimate(values: pd.Series) -> Estimate:
    """The mean of one value per run, slice or series, whose index holds its settings."""
    values = values.dropna()
    resamples = resample(values.index.to_frame(index=False))
    return resamples.estimate(resamples.mean(values))


def picked_estimate(values: pd.Series, candidates: int) -> Estimate:
    """For the best of several candidates: a t-interval on the clusters' means, with Bonferroni's correction.
    A bootstrap over a few clusters cannot reach that far into the tails."""
    values = values.dropna()
    means = values.groupby(cluster_codes(values.index.to_frame(index=False))).mean()
    n, mean = len(means), float(means.mean())
    if n < FEWEST_CLUSTERS:
        return Estimate(mean, n=n)
    reach = float(stdtrit(n - 1, 1 - 0.025 / candidates) * means.std() / math.sqrt(n))
    return Estimate(mean, mean - reach, mean + reach, n)


def estimate_table(found: Mapping[str, Estimate]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, found.values()), list(found), ["value", "low", "high", "n"])


def mean_table(values: pd.DataFrame) -> pd.DataFrame:
    """`mean_estimate` of each column, as a row with value, low, high and n."""
    return estimate_table({name: mean_estimate(values[name]) for name in values})
