"""Rank correlations, signed so that positive means that a metric points the right way."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genmetrics.errors import InputError, choose
from genmetrics.stats.bootstrap import as_table, resample
from genmetrics.stats.columns import columns_of, metric_sign, numbers, one_row_each, target_sign
from genmetrics.stats.weighted import FEWEST_ROWS, weighted_correlation


def oriented(table: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """These columns, with signs such that larger means better.

    Outside the catalogue, a setting, a margin and a column named like an accuracy or BLEU are better when larger, and
    any other when smaller. A ↑ or ↓ in the name overrules that.
    """
    values = numbers(table, metrics)
    return values * [metric_sign(str(name)) for name in values]


def goodness(table: pd.DataFrame, target: str) -> pd.Series:
    return numbers(table, [target])[target] * target_sign(target)


def _kendall(x: pd.DataFrame, y: pd.Series, groups: list[pd.Series]) -> pd.DataFrame:
    """τ-b, from the signs of all pairs within each group."""
    code, values = x.groupby(groups).ngroup().to_numpy(), np.column_stack([y, x])
    found = []
    for group in range(code.max(initial=-1) + 1):
        part = values[code == group]
        a, b = np.split(np.sign(part[:, None] - part), [1], axis=2)
        ab, aa, bb = (np.nansum(product + 0 * a * b, axis=(0, 1)) for product in (a * b, a * a, b * b))
        enough = (~np.isnan(part[:, :1] + part[:, 1:])).sum(0) >= FEWEST_ROWS
        found.append(ab / np.sqrt(np.where(enough & (aa * bb > 0), aa * bb, np.nan)))
    return pd.DataFrame(found, x.groupby(groups).size().index, x.columns, float)


def _spearman(x: pd.DataFrame, y: pd.Series, groups: list[pd.Series]) -> pd.DataFrame:
    repeated = pd.DataFrame(dict.fromkeys(x, y), x.index)
    usable = x.notna() & repeated.notna()
    middle = (usable.groupby(groups).transform("sum") + 1) / 2
    a, b = (side.where(usable).groupby(groups).rank() - middle for side in (x, repeated))
    ab, aa, bb = (product.groupby(groups).sum(min_count=FEWEST_ROWS) for product in (a * b, a * a, b * b))
    return ab / (aa * bb) ** 0.5


def correlations(
    table: pd.DataFrame, metrics: Sequence[str], target: str, by: Sequence[str], method: str = "spearman"
) -> pd.DataFrame:
    """A row per group of `by` and a column per metric: its signed correlation with the target.

    Positive means that the metric points the way that `oriented` takes it to. A target named like a gap, a loss, an
    error or a perplexity is better when smaller, and any other when larger; a ↑ or ↓ in its name overrules that.
    Missing values are left out, and a group needs three rows. `method` is "spearman" or "kendall".
    """
    correlate = _kendall if choose("method", method, ["spearman", "kendall"]) == "kendall" else _spearman
    table = table.reset_index(drop=True)
    if not (groups := [table[name] for name in columns_of(table, by)]):
        raise InputError("`by` names no column; for one correlation over all rows, use `pooled`.")
    return correlate(oriented(table, metrics), goodness(table, target), groups).dropna(how="all")


def partial_correlation(x: np.ndarray, y: np.ndarray, held: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spearman's ρ between x and y once the ranks of `held` are regressed out of both."""
    usable = ~np.isnan(x + y + held)
    x, y, held, weights = x[usable], y[usable], held[usable], weights[:, usable]
    xy, xh, yh = (weighted_correlation(a, b, weights) for a, b in ((x, y), (x, held), (y, held)))
    rest = (1 - xh**2) * (1 - yh**2)
    return (xy - xh * yh) / np.sqrt(np.where(rest > 1e-12, rest, np.nan))


def pooled(
    table: pd.DataFrame, metrics: Sequence[str], target: str, clusters: Sequence[str], held: str | None = None
) -> pd.DataFrame:
    """Each metric's signed Spearman correlation over all rows, as `summary` lays it out.

    With `held`, it is the partial correlation: what the metric knows of the target that this column does not.
    """
    table = one_row_each(table, ["run", "epoch"])
    resamples, quality, found = resample(table, clusters), goodness(table, target).to_numpy(), {}
    for name, values in oriented(table, metrics).items():
        if held is None:
            draws = weighted_correlation(values.to_numpy(), quality, resamples.weights)
        else:
            draws = partial_correlation(
                values.to_numpy(), quality, numbers(table, held)[held].to_numpy(), resamples.weights
            )
        found[str(name)] = resamples.estimate(draws, (-1, 1))
    return as_table(found).sort_values("value", ascending=False, kind="stable")
