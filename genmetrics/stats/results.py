"""A user's results, with the role of each column settled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from genmetrics.errors import InputError
from genmetrics.metrics.catalogue import as_list
from genmetrics.metrics.directions import directions, words
from genmetrics.tables import logs, summaries
from genmetrics.tables.names import declaration, find_column, is_bookkeeping
from genmetrics.tables.numbers import filled, holds_numbers, is_number, parse_columns, whole_if_possible
from genmetrics.tables.reading import read_table

Names = str | Iterable[str] | None
SETTINGS = (
    "corpus", "samples", "lr_factor", "lr", "learning_rate", "width", "depth", "dropout", "seed", "weight_decay",
    "init_scale", "optimizer", "batch_size", "batch_tokens", "epochs", "head_size", "warmup", "label_smoothing",
    "vocabulary",
)  # fmt: skip


@dataclass(frozen=True)
class Results:
    """A row per model that has a quality."""

    numbers: pd.DataFrame  # the quality and the columns to rank
    quality: str
    lower_is_better: bool
    columns: pd.DataFrame  # for each column to rank: `kind`, `lower_is_better` and, if it cannot be read, a `note`
    groups: pd.DataFrame  # the columns to hold fixed
    runs: np.ndarray | None  # a number for each row's run; None in a log whose runs cannot be told apart
    clock: pd.Series | None  # the step or the epoch

    @property
    def table(self) -> pd.DataFrame:
        """The groups beside the numbers."""
        return self.groups.join(self.numbers.drop(columns=list(self.groups), errors="ignore"))

    def last(self) -> "Results":
        """The same with only the latest row of each run."""
        if self.runs is None or self.clock is None:
            return self
        rows = self.clock.groupby(self.runs).idxmax().to_numpy()
        numbers, groups = (part.iloc[rows].reset_index(drop=True) for part in (self.numbers, self.groups))
        return replace(self, numbers=numbers, groups=groups, runs=self.runs[rows], clock=None)


def _is_metric(name: str) -> bool:
    metric = declaration(name)
    return metric is not None and metric.family != "baseline"


def _describe(name: str) -> tuple[str, bool]:
    """A column's kind, and whether lower is better. That is the papers' rule for a metric that says nothing else."""
    if metric := declaration(name):
        return "metric" if _is_metric(name) else "baseline", not metric.larger_is_better
    return "other", directions(name) != {False}


def _quality_direction(name: str) -> bool:
    found = directions(name)
    if len(found) > 1:
        raise InputError(
            f"The name {name!r} does not show which way is better; add --lower-is-better or --higher-is-better "
            "(in Python, lower_is_better=True or False)."
        )
    return found == {True}


def _labels(cells: pd.Series, values: pd.Series | str) -> pd.Series:
    """Numbers if that loses nothing: 0.001 and 1e-3 are one setting, but the versions 1.1 and 1.10 are two."""
    if holds_numbers(cells):
        return cells
    if not isinstance(values, str) and values.notna().any():
        spelt = cells[values.notna() & ~cells.str.contains("[eE]")].str.replace(r"[.,]0+$", "", regex=True)
        if spelt.nunique() == values[values.notna() & ~cells.str.contains("[eE]")].nunique() and (
            cells[values.isna()].nunique() <= 1 and not cells.str.contains(r"^\d+[eE]\d{3}").any()
        ):
            return whole_if_possible(values)
    return cells.str.normalize("NFC").astype(object).where(cells != "", np.nan)


def _check_shares(values: pd.Series) -> None:
    """An accuracy of 0.8 among 75 and 85 is a share among percentages, unlike one of 0.1, which may be chance."""
    shares, rest = values[values < 1], values[values >= 1]
    if len(shares) and len(rest) and "acc" in words(values.name) and rest.between(10, 100).all():
        alike = (100 * shares).between(rest.min() - 15, min(rest.max() + 15, 100))
        if alike.all():
            raise InputError(
                f"The column {values.name!r} seems to mix shares ({shares.iloc[0]:g}) with percentages "
                f"({rest.iloc[0]:g}); write it in one unit, or every value with %."
            )


def _run_numbers(names: pd.DataFrame, clock: pd.Series | None) -> np.ndarray | None:
    in_time = clock is not None and clock.nunique() > 1
    if names.columns.empty:
        return logs.restarts(clock.to_numpy()) if clock is not None and in_time else np.arange(len(names))
    blank = names.isna().all(axis=1).to_numpy()
    if in_time and blank.any():
        raise InputError(
            f"{(names.index.name or 'row').capitalize()} {names.index[blank.argmax()]} has no {names.columns[0]!r}; "
            "name the run in every row."
        )
    numbers = names.groupby(list(names), dropna=False).ngroup().to_numpy()
    return np.where(blank, len(names) + np.arange(len(names)), numbers)


def read_results(
    table: Any,
    quality: str,
    *,
    lower_is_better: bool | None = None,
    metrics: Names = None,
    by: Names = None,
    run: Names = None,
    find_settings: bool = False,
) -> Results:
    """A table as `correlate` reads it, from the same arguments: its `table`, its `quality` and its `groups`.

    With `find_settings` and no `by`, the groups are the columns that vary and are named like `lr`, `width` or `seed`.
    """
    table = read_table(table, quality)
    quality = find_column(table, quality)
    groups, asked, run_columns = (
        list(
            dict.fromkeys(
                find_column(table, name) for name in ([one] if isinstance(one, str) and one in table else as_list(one))
            )
        )
        for one in (by, metrics, run)
    )
    if (statistics := summaries.labelled_rows(table, quality)).any():
        table = table[~statistics]
    if find_settings and by is None:
        usual = table.loc[filled(table[quality]), logs.named(table, SETTINGS)]
        groups = [name for name in usual if name != quality and 1 < usual[name].nunique() < len(usual)]
    clocks = logs.clocks(table)
    taken = {quality, *groups, *run_columns, *logs.named(table, logs.RUNS)}
    names = asked or [
        name for name in table if name not in taken and not is_bookkeeping(name) and table[name].dtype.kind != "b"
    ]

    # Every column votes on the decimal mark, so that --metrics cannot change how a number is read.
    parsed = parse_columns(table)
    for name in (quality, *(asked or filter(_is_metric, names))):
        if isinstance(parsed[name], str) and (name in (quality, *asked) or table[name].str.contains(r"\d").any()):
            raise InputError(f"The column {name!r} {parsed[name]}.")
    values = {name: column for name, column in parsed.items() if not isinstance(column, str)}
    judged = values[quality].notna().to_numpy()
    if not judged.any():
        raise InputError(f"The column {quality!r} has no values.")
    if holds_numbers(table[quality]) or not table[quality].str.endswith("%").any():
        _check_shares(values[quality])

    times = pd.DataFrame({name: values[name] for name in clocks if name in values}, table.index, copy=False)
    run_columns = run_columns or logs.find_runs(table[judged], times[judged])
    names = asked or [name for name in names if name not in run_columns]
    # A column that is mostly numbers may be a metric with a typing mistake, and must not vanish from the ranking.
    notes = {
        name: f"the column {parsed[name]}"
        for name in names
        if name not in values and 2 * is_number(table[name]).sum() > filled(table[name]).sum()
    }
    names = [name for name in names if name in (*notes, *asked) or (name in values and values[name].notna().any())]
    if not names:
        raise InputError(f"The table has no column of numbers to compare with {quality!r}.")
    labels = pd.DataFrame({name: _labels(table[name], parsed[name]) for name in (*groups, *run_columns)}, table.index)
    study = "measure_version" in table and "epoch" in times
    numbers = pd.DataFrame({name: values.get(name, np.nan) for name in (quality, *names)}, table.index, copy=False)
    del table, parsed, values
    pyarrow.default_memory_pool().release_unused()  # the text of a long table, before the ranking needs the room

    if not judged.all():
        keys = labels[run_columns or [name for name in groups if labels[name].notna().all()]]
        numbers, labels, times = logs.join_lines(numbers, quality, keys, times), labels[judged], times[judged]
    summaries.check_closing_rows(numbers)
    if study and (trained := (times["epoch"] != 0).to_numpy()).any():  # its initial models enter no correlation
        numbers, labels, times = numbers[trained], labels[trained], times[trained]
    clock = next((times[name] for name in times if times[name].notna().all()), None)
    columns = pd.DataFrame(map(_describe, names), names, ["kind", "lower_is_better"])
    return Results(
        numbers.reset_index(drop=True),
        quality,
        _quality_direction(quality) if lower_is_better is None else lower_is_better,
        columns.assign(note=[notes.get(name, "") for name in names]),
        labels[groups].reset_index(drop=True),
        _run_numbers(labels[run_columns], clock),
        None if clock is None else clock.reset_index(drop=True),
    )
