"""From the layouts that trackers write to a row per model, and the runs that those rows belong to."""

import ast
import re

import numpy as np
import pandas as pd

from genmetrics.errors import InputError
from genmetrics.tables.formats import tidy
from genmetrics.tables.names import column_key, cores, matching, named, words
from genmetrics.tables.numbers import filled, holds_numbers

RUNS = ("run", "run_id", "run_uuid", "run_name", "mlflow.runName", "wandb_run_id", "trial_id")
NAMES = ("id", "name", "model", "model_name", "model_id", "experiment", "trial", "number", "version")  # of a run
LONG = {"key": ("key", "tag", "metric", "metric_name"), "value": ("value", "metric_value")}
COUNTED = r"((global|train(ing|er)?|num|n|total|cur(rent)?|optimi[sz]er|completed) )*"
STEPS = re.compile(rf"{COUNTED}(steps?|iters?|iterations?|updates?|checkpoint|ckpt|(tokens|samples) seen)( idx)?")
EPOCHS = re.compile(rf"{COUNTED}epoch( idx)?")
FINISHED = r"(?i:(\w+\.)?(completed?|finished|done|ok|succe(ss|eded)|terminated))"
STOPPED = r"(?i:(\w+\.)?(pruned|fail(ed)?|crashed|killed|running|waiting|stopped|preempted|error))"
LONG_STRETCH = 8


def counts(name: str, what: re.Pattern[str]) -> bool:
    return bool(what.fullmatch(words(cores(name)[-1])))


def counts_time(name: str) -> bool:
    return counts(name, STEPS) or counts(name, EPOCHS)


def clocks(table: pd.DataFrame) -> list[str]:
    """The columns that count steps, then those that count epochs."""
    steps = sorted((name for name in table if counts(name, STEPS)), key=lambda name: "global" not in name)
    return [*steps, *(name for name in table if counts(name, EPOCHS))]


def unpack(table: pd.DataFrame) -> pd.DataFrame:
    """W&B's guide exports each run's summary and settings as a Python dictionary in one cell."""
    for name in named(table, ("summary", "config")):
        if not holds_numbers(table[name]) and table[name].str.startswith("{").all():
            texts = table[name].str.replace(r"(?<=: )-?(nan|inf)(?=[,}])", "None", regex=True)
            try:
                inner = tidy(pd.json_normalize(list(map(ast.literal_eval, texts))).set_axis(table.index))
            except (ValueError, SyntaxError, TypeError, RecursionError) as error:
                raise InputError(f"The column {name!r} holds more than plain dictionaries.") from error
            table = table.drop(columns=name).join(inner.add_prefix(f"{name}."))
    return table


def unstack_runs(table: pd.DataFrame, quality: str) -> pd.DataFrame:
    """The export of a W&B chart has a column "RUN - KEY" for each run and key, beside the x axis."""
    wide = [column for column in table if " - " in column]
    found = matching(wide, quality)
    if not found or quality in table or len(wide) < table.shape[1] - 1:
        return table
    shared = table.drop(columns=wide)
    runs = {}
    for run in dict.fromkeys(column.rpartition(" - ")[0] for column in found):
        own = {column.removeprefix(f"{run} - "): table[column] for column in wide if column.startswith(f"{run} - ")}
        runs[run] = shared.assign(**{key: own[key] for key in own if not key.endswith(("__MIN", "__MAX", "_step"))})
    stacked = pd.concat(part.assign(run=run) for run, part in runs.items())
    return stacked.apply(lambda column: column if holds_numbers(column) else column.fillna("").astype(object))


def spread_keys(table: pd.DataFrame, quality: str) -> pd.DataFrame:
    """MLflow's history has a line for each run, step and key, with the number in a column `value`."""
    keys, values = named(table, LONG["key"]), named(table, LONG["value"])
    if not keys or not values or matching(table, quality):
        return table
    key, value = keys[0], values[0]
    table = table[filled(table[key])]
    rest = [name for name in table if name not in (key, value) and "time" not in column_key(name)]
    turn = table.groupby([key, *rest], dropna=False).cumcount()  # a key that is logged again starts another row
    rows = table.groupby([*rest, turn.to_numpy()], dropna=False, sort=False).ngroup()
    cells = pd.Series(table[value].array, pd.MultiIndex.from_arrays([rows, table[key]])).unstack()
    first = table[rest][~rows.duplicated().to_numpy()]
    cells = cells if holds_numbers(table[value]) else cells.fillna("").astype(object)
    return pd.concat([first, cells.set_axis(first.index)], axis=1)


def join_lines(numbers: pd.DataFrame, quality: str, labels: pd.DataFrame, times: pd.DataFrame) -> pd.DataFrame:
    """Lightning, the Trainer and W&B start a line at each call. Give the lines that hold the quality the last value
    that was logged apart from it at the same step of the same run or, failing that, in the same epoch."""
    judged = numbers[quality].notna().to_numpy()
    joined = numbers[judged]
    for clock in times:
        keys = [column.to_numpy() for _, column in labels.items()]
        if not keys and times[clock][judged].duplicated().any():  # unnamed runs, one after the other
            keys = [times[clock].ffill().diff().lt(0).cumsum().to_numpy()]
        slot = times.groupby([*keys, times[clock].to_numpy()], dropna=False).ngroup().to_numpy()
        spare = ~judged & times[clock].notna().to_numpy()
        offered = numbers[spare].groupby(slot[spare]).last()
        alone = np.where(np.bincount(slot[judged])[slot[judged]] == 1, slot[judged], -1)
        lacking = [name for name in joined if clock == times.columns[0] or joined[name].isna().mean() > 0.5]
        offers = offered.reindex(alone, columns=lacking).reindex(columns=joined.columns)
        joined = joined.mask(joined.isna(), offers.to_numpy())
    return joined


def stopped(table: pd.DataFrame) -> pd.Series:
    """The state of each trial of a search that did not finish, and "" for the others.

    Such a trial has the quality that it had reached, which a log shows and a table with a row for each trial hides.
    """
    states = [table[name] for name in named(table, ("state", "status")) if not holds_numbers(table[name])]
    if not states or (clocks(table) and not any(table[name].is_unique for name in named(table, (*RUNS, *NAMES)))):
        return pd.Series("", table.index)
    finished = states[0].str.fullmatch(FINISHED)
    return states[0].where(~finished if finished.any() else states[0].str.fullmatch(STOPPED), "")


def find_runs(table: pd.DataFrame, times: pd.DataFrame) -> list[str]:
    """The column that names the run. One such as `Name` does so only in a log, where it and the step fix the row."""
    if found := [name for name in named(table, RUNS) if filled(table[name]).any()]:
        return [max(found, key=lambda name: filled(table[name]).sum())]
    if times.columns.empty:
        return []
    for name in named(table, NAMES):
        fixes_rows = not pd.concat([table[name], times], axis=1, ignore_index=True).duplicated().any()
        names_checkpoints = table[name].is_unique and restarts(times.iloc[:, 0].to_numpy()) is not None
        if filled(table[name]).all() and fixes_rows and not names_checkpoints:
            return [name]
    return []


def restarts(clock: np.ndarray) -> np.ndarray | None:
    """The runs of a log that names none, if its clock rises from the same start in each."""
    starts = np.r_[True, ~(np.diff(clock) >= 0)]
    repeats = np.count_nonzero(np.diff(clock) == 0)
    return starts.cumsum() if len(set(clock[starts])) == 1 and repeats <= 1 else None


def may_count_time(values: pd.Series) -> bool:
    """Whether a column rises in several long stretches from one start, as a clock would under any name."""
    runs = restarts(values.to_numpy())
    return runs is not None and runs[-1] > 1 and len(runs) >= LONG_STRETCH * runs[-1]
