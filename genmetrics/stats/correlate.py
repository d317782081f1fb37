"""`correlate`: how well the metrics in any table rank its models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import choose
from genmetrics.stats.jackknife import FEWEST_RUNS, correlation_interval, each_run
from genmetrics.stats.results import Names, Results, read_results
from genmetrics.stats.weighted import FEWEST_ROWS

METHODS = ("spearman", "kendall")
MEASURED = ["correlation", "low", "high", "n", "within_runs", "runs"]
RESULT = ["metric", *MEASURED, "kind", "direction", "quality_direction", "note"]
DIRECTION = {True: "lower is better", False: "higher is better"}


def _signed(values: pd.Series, lower_is_better: bool) -> np.ndarray:
    return -values.to_numpy() if lower_is_better else values.to_numpy()


def _measure(x: np.ndarray, y: np.ndarray, runs: np.ndarray | None, method: str) -> tuple[Any, ...]:
    """The columns in `MEASURED`, and the note."""
    usable = ~np.isnan(x)
    x, y = x[usable], y[usable]
    codes = np.zeros(len(x), int) if runs is None else np.unique(runs[usable], return_inverse=True)[1]
    count = None if runs is None else int(codes.max(initial=-1)) + 1
    if len(x) < FEWEST_ROWS:
        return math.nan, math.nan, math.nan, len(x), math.nan, count, f"fewer than {FEWEST_ROWS} rows with the quality"
    value, low, high = correlation_interval(x, y, codes, method)
    within = math.nan if count in (None, len(x)) else each_run(x, y, codes, method).mean()
    if math.isnan(value):
        note = "the metric or the quality is constant"
    elif count is None:
        note = "no interval: rows at several steps may share a run; name its column with --run"
    elif count < FEWEST_RUNS:
        note = f"no interval: fewer than {FEWEST_RUNS} {'rows' if count == len(x) else 'runs'}"
    else:
        note = "no interval: too much rests on one or two runs" if math.isnan(low) else ""
    return value, low, high, len(x), within, count, note


def rank_metrics(results: Results, by: Sequence[str] = (), method: str = "spearman") -> pd.DataFrame:
    """The table of `correlate`, for what `read_results` gave. `by` names some of its groups."""
    method, by = choose("method", method, METHODS), list(by)
    quality = _signed(results.numbers[results.quality], results.lower_is_better)
    columns = [(*column, results.numbers[column[0]].to_numpy()) for column in results.columns.itertuples()]
    rows = []
    for key, group in results.groups.groupby(by, dropna=False) if by else [((), results.groups)]:
        chosen = group.index.to_numpy()
        runs = None if results.runs is None else results.runs[chosen]
        if runs is None and results.clock is not None and results.clock[chosen].nunique() == 1:
            runs = chosen
        ranked = []
        for name, kind, lower, fault, values in columns:
            *measured, note = _measure(values[chosen] * (-1 if lower else 1), quality[chosen], runs, method)
            directions = DIRECTION[lower], DIRECTION[bool(results.lower_is_better)]
            place = kind == "other", math.inf if math.isnan(measured[0]) else -round(measured[0], 12), name
            ranked.append((place, (*key, name, *measured, kind, *directions, fault or note)))
        rows += [row for _, row in sorted(ranked)]
    headings = [f"by_{name}" if name in RESULT else name for name in by]
    return pd.DataFrame(rows, columns=[*headings, *RESULT]).astype({"runs": "Int64"})


def in_groups(results: Results, by: Sequence[str], method: str = "spearman", varied: str | None = None) -> pd.DataFrame:
    """A row per group of `by` and a column per metric: its signed correlation with the quality there.

    A group needs three rows and, if `varied` names one of the other groups, three values of that.
    """
    method, groups = choose("method", method, METHODS), results.groups
    codes = groups.groupby(list(by), dropna=False).ngroup() if by else pd.Series(0, groups.index)
    enough = groups[varied].groupby(codes).transform("nunique") >= FEWEST_ROWS if varied else codes >= 0
    quality, found = _signed(results.numbers[results.quality], results.lower_is_better), {}
    for name, lower in results.columns["lower_is_better"].items():
        values = _signed(results.numbers[name], lower)
        rows = enough.to_numpy() & ~np.isnan(values)
        found[name] = each_run(values[rows], quality[rows], codes.to_numpy()[rows], method)
    return pd.DataFrame(found).dropna(how="all").sort_index().rename_axis("group")


def correlate(
    table: Any,
    quality: str,
    *,
    lower_is_better: bool | None = None,
    metrics: Names = None,
    by: Names = None,
    run: Names = None,
    method: str = "spearman",
) -> pd.DataFrame:
    """The rank correlation of each metric with `quality`, with a 95% interval. Positive means the right way.

    `table` is a DataFrame, or a file: CSV, a workbook, JSON lines, Parquet, or a tracker's export. A quality named
    like a loss, an error or a perplexity is better when lower and any other when higher, unless `lower_is_better`
    is True or False. The columns in `by` are held fixed, with a ranking for each group. `run` names the columns that
    tell the runs apart, if that is not one such as `run` or `run_id`.

    The result has a row per column, best first: known metrics and baselines, then those of `kind` "other".
    `correlation`, from `low` to `high`, pools `n` rows of `runs` runs, and `within_runs` is the mean correlation
    inside a run. `direction` and `quality_direction` say which way each side was taken.
    """
    method = choose("method", method, METHODS)
    results = read_results(table, quality, lower_is_better=lower_is_better, metrics=metrics, by=by, run=run)
    return rank_metrics(results, list(results.groups), method)
