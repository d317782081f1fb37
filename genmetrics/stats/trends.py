"""Curves through groups of models: their lines, their optima, and the test for Simpson's paradox."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.runs.columns import clock_of
from genmetrics.stats.bootstrap import Resamples, resample
from genmetrics.stats.columns import columns_of, numbers, one_row_each, target_sign
from genmetrics.stats.signed import goodness, oriented
from genmetrics.stats.weighted import weighted_correlation

GRID = np.linspace(0, 1, 101)


def line(x: np.ndarray, y: np.ndarray, orthogonal: bool = False) -> tuple[float, float]:
    """Slope and intercept. On standardised axes the line of least orthogonal distance is the diagonal."""
    r = np.corrcoef(x, y)[0, 1]
    slope = (np.sign(r) if orthogonal else r) * y.std() / x.std()
    return float(slope), float(y.mean() - slope * x.mean())


def cubic_curves(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of weights, a least-squares cubic on a grid across the range of the points that it holds."""
    centre, spread = x.mean(), x.std() or 1.0
    design = np.vander((x - centre) / spread, 4)
    normal = (weights[:, None, :] * design.T) @ design
    coefficients = np.linalg.pinv(normal, hermitian=True) @ ((weights * y) @ design)[..., None]
    held = pd.DataFrame(np.where(weights > 0, x, np.nan))
    low, high = held.min(axis=1).to_numpy(), held.max(axis=1).to_numpy()
    grid = low[:, None] + (high - low)[:, None] * GRID
    return grid, np.polyval(coefficients.transpose(1, 0, 2), (grid - centre) / spread)


def optimum_draws(
    final: pd.DataFrame, metric: str, target: str, by: str, resamples: Resamples
) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Each group with five runs or more, and the metric and the target at the top of its cubic in each resample."""
    x, y = (numbers(final, name)[name].to_numpy() for name in (metric, target))
    for group in sorted(final[by].unique()):
        if (rows := (final[by] == group).to_numpy() & np.isfinite(x + y)).sum() > 4:
            grid, curve = cubic_curves(x[rows], y[rows], resamples.weights[:, rows])
            best = np.arange(len(grid)), (target_sign(target) * curve).argmax(1)
            yield group, grid[best], curve[best]


def optima(final: pd.DataFrame, metric: str, target: str, by: str, clusters: Sequence[str]) -> pd.DataFrame:
    """A row per group: the metric and the target at the top of a cubic fit, looked for only where there are runs.

    `low` and `high` are the interval of the metric there. A group needs five runs.
    """
    resamples, rows = resample(final := one_row_each(final), clusters), []
    for group, x, y in optimum_draws(final, metric, target, by, resamples):
        observed = final[metric][final[by] == group]
        at = resamples.estimate(x, (observed.min(), observed.max()))
        rows.append((group, at.value, y[0], at.low, at.high))
    found = [metric, target, "low", "high"]
    return pd.DataFrame(rows, columns=[by, *found]).astype(dict.fromkeys(found, float))


def mean_over(rows: Sequence[np.ndarray], draws: int) -> np.ndarray:
    """The mean of several statistics in each resample, leaving out those that are undefined there."""
    return pd.DataFrame(np.reshape(rows, (-1, draws))).mean().to_numpy()


def pooled_and_within(
    predictor: pd.Series, quality: pd.Series, groups: pd.Series, resamples: Resamples
) -> tuple[np.ndarray, np.ndarray]:
    """In each resample: Spearman's ρ over all rows, and its mean over the groups that were drawn."""
    x, y, weights = predictor.to_numpy(float), quality.to_numpy(float), resamples.weights
    members = [(groups == name).to_numpy() for name in groups.dropna().unique()]
    within = [weighted_correlation(x[rows], y[rows], weights[:, rows]) for rows in members]
    return weighted_correlation(x, y, weights), mean_over(within, len(weights))


def simpson_test(
    table: pd.DataFrame, metrics: Sequence[str], target: str, by: str, clusters: Sequence[str]
) -> pd.DataFrame:
    """A row per metric: its signed correlation over all rows (`pooled`), and its mean within the groups of `by`.

    `test["pooled"]` and `test["within"]` are laid out as `summary` is. `test["paradox"]` is True where the two have
    opposite signs and neither interval holds zero. No allowance is made for the number of metrics.
    """
    table = one_row_each(table, ["run", clock_of(table)])
    groups = table.groupby(columns_of(table, by)).ngroup()
    resamples, quality, rows = resample(table, clusters), goodness(table, target), {}
    for name, predictor in oriented(table, metrics).items():
        sides = pooled_and_within(predictor, quality, groups, resamples)
        whole, within = (resamples.estimate(draws, (-1, 1)) for draws in sides)
        paradox = whole.high < 0 < within.low or within.high < 0 < whole.low
        rows[name] = (*vars(whole).values(), *vars(within).values(), paradox)
    columns = [(side, part) for side in ("pooled", "within") for part in ("value", "low", "high", "n")]
    return pd.DataFrame(
        rows.values(), pd.Index(rows, name="metric"), pd.MultiIndex.from_tuples([*columns, ("paradox", "")])
    )
