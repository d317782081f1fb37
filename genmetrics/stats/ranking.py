"""`correlate`: how well the metrics in any table rank its models."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from genmetrics.errors import InputError, choose
from genmetrics.metrics.catalogue import as_list
from genmetrics.stats.bootstrap import resample
from genmetrics.stats.correlation import FEWEST_ROWS, oriented, weighted_correlation
from genmetrics.tables.reading import MISSING, NUMBER, find_column, read_table

RESULT = ["metric", "correlation", "low", "high", "n", "note"]


@dataclass(frozen=True)
class Results:
    """A user's table, with the role of each column settled."""

    table: pd.DataFrame
    quality_name: str
    quality: pd.Series  # larger is better
    predictors: pd.DataFrame  # larger is predicted to be better
    by: list[str]


def _stray_text(column: pd.Series) -> tuple[pd.Series, int]:
    """The cells that are no number, and how many are numbers."""
    cells = column.dropna().astype(str).str.strip()
    cells = cells[~cells.str.fullmatch(MISSING)]
    numeric = cells.str.fullmatch(NUMBER["."]) | cells.str.fullmatch(NUMBER[","])
    return cells[~numeric], int(numeric.sum())


def _numbers(column: pd.Series) -> pd.Series:
    try:
        return column.astype(float)
    except (ValueError, TypeError) as error:
        stray, _ = _stray_text(column)
        where = (
            f"{column.index.name or 'row'} {stray.index[0]} has {stray.iloc[0]!r}" if len(stray) else "it mixes forms"
        )
        raise InputError(f"The column {column.name!r} must hold numbers, but {where}.") from error


def read_results(
    table: Any, quality: str, lower_is_better: bool, metrics: str | Iterable[str] | None, by: str | Iterable[str] | None
) -> Results:
    table = read_table(table, quality)
    if table.empty:
        raise InputError("The table has no rows.")
    if {"epoch", "measure_version"} <= set(table):  # a study's initial models enter no correlation
        table = table[table["epoch"] != 0]
    quality, groups = find_column(table, quality), list(dict.fromkeys(find_column(table, name) for name in as_list(by)))
    names = list(dict.fromkeys(find_column(table, name) for name in as_list(metrics)))
    if not names:
        # A column that is mostly numbers is a metric with a typing mistake, and must not vanish from the ranking.
        text = {name: _stray_text(table[name]) for name in table.select_dtypes(exclude=["number", "bool"])}
        names = [
            name
            for name in table.select_dtypes(exclude="bool").dropna(axis=1, how="all")
            if name not in (quality, *groups) and (name not in text or text[name][1] > len(text[name][0]))
        ]
    if not names:
        raise InputError(f"The table has no column of numbers to compare with {quality!r}.")
    if clash := set(groups) & set(RESULT):
        raise InputError(f"Cannot group by {clash.pop()!r}, which is also a column of the result; rename it.")
    numbers = pd.DataFrame({name: _numbers(table[name]) for name in (quality, *names)})
    filled = numbers.notna().any(axis=1).to_numpy()  # not a footnote or a row of units
    table, numbers = table[filled], numbers[filled].reset_index(drop=True)
    if numbers[quality].isna().all():
        raise InputError(f"The column {quality!r} has no values.")
    sign = -1 if lower_is_better else 1
    return Results(table.reset_index(drop=True), quality, sign * numbers[quality], oriented(numbers, names), groups)


def rank_metrics(results: Results, by: list[str], method: str) -> pd.DataFrame:
    rows = []
    for key, group in results.table.groupby(by, dropna=False) if by else [((), results.table)]:
        quality, ranked = results.quality[group.index], []
        for name, predictor in results.predictors.loc[group.index].items():
            usable = predictor.notna() & quality.notna()
            resamples = resample(group[usable], ["run"])
            x, y = predictor[usable].to_numpy(), quality[usable].to_numpy()
            found = resamples.estimate(weighted_correlation(x, y, resamples.weights, method))
            if len(x) < FEWEST_ROWS:
                note = f"fewer than {FEWEST_ROWS} rows"
            elif pd.isna(found.value):
                note = "the metric or the quality is constant"
            elif pd.isna(found.low):
                note = f"too few independent {'runs' if 'run' in group else 'rows'} for an interval"
            else:
                note = "the order is perfect, which a bootstrap cannot doubt" if found.high - found.low < 1e-9 else ""
            ranked.append((*key, name, found.value, found.low, found.high, len(x), note))
        rows.append(
            pd.DataFrame(ranked, columns=[*by, *RESULT]).sort_values(["correlation", "metric"], ascending=[False, True])
        )
    return pd.concat(rows, ignore_index=True)


def correlate(
    table: Any,
    quality: str,
    *,
    lower_is_better: bool = False,
    metrics: str | Iterable[str] | None = None,
    by: str | Iterable[str] | None = None,
    method: str = "spearman",
) -> pd.DataFrame:
    """The rank correlation of each metric with `quality`, best first, with a 95% bootstrap interval.

    `table` is a DataFrame, or a CSV or Parquet file. Positive means that the metric points the right way: smaller
    counts as better, except for `rand_distance` and baselines such as `step` or `parameters`. The columns in `by`
    are held fixed, with a ranking for each group. Rows that share a value in a column `run` are resampled together.
    """
    method = choose("method", method, ["spearman", "kendall"])
    results = read_results(table, quality, lower_is_better, metrics, by)
    return rank_metrics(results, results.by, method)
