"""`correlate`: how well the metrics in any table rank its models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import choose, joined
from genmetrics.stats.jackknife import FEWEST_RUNS, correlation_interval
from genmetrics.stats.results import DIRECTIONS, Results, read_results
from genmetrics.stats.signed import METHODS, by_group, grouping, lost_by_choosing
from genmetrics.stats.weighted import FEWEST_ROWS
from genmetrics.tables.logs import counts_time
from genmetrics.tables.names import Names

RESULT = [
    "metric", "correlation", "low", "high", "n", "within_runs", "runs", "kind", "direction", "quality_direction",
    "note", "regret",
]  # fmt: skip


def _pooled(x: np.ndarray, y: np.ndarray, runs: np.ndarray | None, method: str) -> dict[str, Any]:
    usable = ~np.isnan(x)
    x, y = x[usable], y[usable]
    codes = np.zeros(len(x), int) if runs is None else np.unique(runs[usable], return_inverse=True)[1]
    count = None if runs is None else int(codes.max(initial=-1)) + 1
    value, low, high = correlation_interval(x, y, codes, method) if len(x) >= FEWEST_ROWS else (math.nan,) * 3
    if len(x) < FEWEST_ROWS:
        note = f"fewer than {FEWEST_ROWS} rows with the quality"
    elif math.isnan(value):
        note = "the metric or the quality is constant"
    elif count is None:
        note = "no interval: rows at several steps may share a run; name its column with --run"
    elif count < FEWEST_RUNS:
        note = f"no interval: fewer than {FEWEST_RUNS} {'rows' if count == len(x) else 'runs'}"
    else:
        note = "no interval: too much rests on one or two runs" if math.isnan(low) else ""
    return {"correlation": value, "low": low, "high": high, "n": len(x), "runs": count, "note": note}


def rank_metrics(results: Results, by: Sequence[str] = (), method: str = "spearman") -> pd.DataFrame:
    """The table of `correlate`, for what `read_results` gave. `by` names some of its groups."""
    method, by, rows = choose("method", method, METHODS), list(by), []
    columns, quality = results.signed()
    headings = [f"by_{name}" if name in RESULT else name for name in by]
    for key, group in results.groups.groupby(by, dropna=False) if by else [((), results.groups)]:
        chosen = group.index.to_numpy()
        x, y, runs = columns.iloc[chosen], quality.iloc[chosen], None if results.runs is None else results.runs[chosen]
        if runs is None and results.clock is not None and results.clock[chosen].nunique() == 1:
            runs = chosen
        in_runs = runs is not None and len(np.unique(runs)) < len(runs)
        ranked = []
        for name, kind, sign, remark in results.columns.itertuples():
            row = _pooled(x[name].to_numpy(), y.to_numpy(), runs, method) | dict(zip(headings, key, strict=True))
            row |= {"metric": name, "kind": kind, "direction": DIRECTIONS[sign]}
            row["note"] = remark if not row["n"] and remark else joined(remark, row["note"])
            if runs is not None and in_runs:
                row["within_runs"] = by_group(x[[name]], y, runs, method)[name].mean()
                row["regret"] = lost_by_choosing(x[[name]], y, runs)[name].mean() if sign else math.nan
            strength = round(row["correlation"] if sign else abs(row["correlation"]), 12)
            ranked.append(((kind == "other", math.inf if math.isnan(strength) else -strength, name), row))
        rows += [row for _, row in sorted(ranked, key=lambda pair: pair[0])]
    table = pd.DataFrame(rows, columns=[*headings, *RESULT]).astype({"runs": "Int64", "within_runs": float})
    table["quality_direction"] = DIRECTIONS[-1 if results.lower_is_better else 1]
    return table if any("regret" in row for row in rows) else table.drop(columns="regret")


def in_groups(results: Results, by: Sequence[str], method: str = "spearman", varied: str | None = None) -> pd.DataFrame:
    """A row per group of `by` and a column per metric: its signed correlation with the quality there.

    A group needs three rows and, if `varied` names one of the other groups, three values of that.
    """
    groups, (columns, quality) = results.groups, results.signed()
    codes = grouping(groups, by)[0] if by else np.zeros(len(groups), int)
    rows = groups[varied].groupby(codes).transform("nunique").to_numpy() >= FEWEST_ROWS if varied else codes >= 0
    return by_group(columns[rows], quality[rows], codes[rows], method).dropna(how="all").rename_axis("group")


def picks(results: Results) -> pd.DataFrame:
    """A row for each column of known direction: the checkpoints that it prefers, and the quality that is lost by them.

    It picks within each run (the median step, and the mean `regret`), and once across all checkpoints of all runs.
    The step's own row is "take the last", and the quality's is the best choice. A tie costs the mean of its rows.
    """
    if results.runs is None or results.clock is None or len(set(results.runs)) == len(results.runs):
        return pd.DataFrame()
    (columns, quality), steps = results.signed(), results.clock
    known = [name for name, sign in results.columns["sign"].items() if sign and not counts_time(name)]
    scores = pd.concat([quality.rename("(the best)"), steps.rename("(take the last)"), columns[known]], axis=1)
    scores = scores.loc[:, scores.groupby(results.runs).nunique().max() > 1]
    ends = (steps == steps.groupby(results.runs).transform("max")).astype(float)
    overall = scores.assign(**{"(take the last)": ends})  # of a run drawn at random
    top = overall.idxmax().where((overall == overall.max()).sum() == 1)
    chosen = scores == scores.groupby(results.runs).transform("max")
    table = {
        "typical step": chosen.apply(lambda rows: steps[rows].quantile(0.5, "lower")),
        "regret": lost_by_choosing(scores, quality, results.runs).mean(),
        "of all: run": top.map(results.names).fillna("(any)"),
        "of all: step": top.map(steps),
        "of all: regret": lost_by_choosing(overall, quality, np.zeros(len(quality))).iloc[0],
    }
    return pd.DataFrame(table).sort_values("regret", kind="stable").rename_axis("picked by")


def correlate(
    table: Any,
    quality: str,
    *,
    lower_is_better: bool | None = None,
    metrics: Names = None,
    by: Names = None,
    run: Names = None,
    method: str = "spearman",
    higher: Names = None,
    lower: Names = None,
) -> pd.DataFrame:
    """The rank correlation of each metric with `quality`, with a 95% interval. Positive means the right way.

    `table` is a DataFrame, a folder of results, or a file: CSV, a workbook, JSON lines, Parquet, or a tracker's export.
    The quality needs a name whose direction is known, or `lower_is_better`. `higher` and `lower` name other columns
    that are better in that direction. The columns in `by` are held fixed, with a ranking for each group. `run` names
    the columns that tell the runs apart, if that is not one such as `run` or `run_id`.

    The result has a row per column, best first: known metrics and baselines, then those of `kind` "other".
    `correlation`, from `low` to `high`, pools `n` rows of `runs` runs, and `within_runs` is the mean correlation
    inside a run. `direction` and `quality_direction` say which way each side was taken. Where the direction is
    "unknown", the sign says whether higher values go with better models. With several rows to a run, `regret` is the
    quality lost on average by taking the row of a run that the column prefers.
    """
    method = choose("method", method, METHODS)
    columns: dict[str, Any] = {"metrics": metrics, "by": by, "run": run, "higher": higher, "lower": lower}
    results = read_results(table, quality, lower_is_better=lower_is_better, **columns)
    return rank_metrics(results, list(results.groups), method)
