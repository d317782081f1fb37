"""Straight lines through groups of models, and the test for Simpson's paradox."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genmetrics.stats.bootstrap import CLUSTERS, Resamples, resample
from genmetrics.stats.correlation import weighted_correlation


def line(x: np.ndarray, y: np.ndarray, orthogonal: bool = False) -> tuple[float, float]:
    """Slope and intercept. On standardised axes the line of least orthogonal distance is the diagonal."""
    r = np.corrcoef(x, y)[0, 1]
    slope = (np.sign(r) if orthogonal else r) * y.std() / x.std()
    return float(slope), float(y.mean() - slope * x.mean())


def mean_over(rows: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of several statistics in each resample, leaving out those that are undefined there."""
    return pd.DataFrame(np.array(rows)).mean().to_numpy()


def pooled_and_within(
    predictor: pd.Series, quality: pd.Series, groups: pd.Series, resamples: Resamples
) -> tuple[np.ndarray, np.ndarray]:
    """In each resample: Spearman's ρ over all rows, and its mean over the groups.

    A resample drops some of a group's few clusters and repeats others, which shifts its ρ. The shift is alike in all
    groups and does not average out as their noise does, so the resampled means are centred on the estimate.
    """
    x, y, weights = predictor.to_numpy(float), quality.to_numpy(float), resamples.weights
    members = [(groups == name).to_numpy() for name in groups.dropna().unique()]
    within = mean_over([weighted_correlation(x[rows], y[rows], weights[:, rows]) for rows in members])
    shift = pd.Series(within[1:]).median() - within[0]
    return weighted_correlation(x, y, weights), np.r_[within[0], np.clip(within[1:] - shift, -1, 1)]


def simpson_test(
    predictors: pd.DataFrame,
    quality: pd.Series,
    settings: pd.DataFrame,
    by: Sequence[str],
    clusters: Sequence[str] = CLUSTERS,
) -> pd.DataFrame:
    """A row per grouping and metric. It is a paradox when the pooled trend and the mean trend within the groups have
    opposite signs and neither 95% interval holds zero. No allowance is made for the number of tests."""
    resamples, rows = resample(settings, clusters), []
    for setting in by:
        for metric, predictor in predictors.items():
            pooled, within = map(
                resamples.estimate, pooled_and_within(predictor, quality, settings[setting], resamples)
            )
            paradox = pooled.high < 0 < within.low or within.high < 0 < pooled.low
            rows.append(
                (setting, metric, pooled.value, pooled.low, pooled.high, within.value, within.low, within.high, paradox)
            )
    columns = [
        "grouped_by",
        "metric",
        "pooled",
        "pooled_low",
        "pooled_high",
        "within",
        "within_low",
        "within_high",
        "paradox",
    ]
    return pd.DataFrame(rows, columns=columns)
