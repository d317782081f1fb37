"""From the layouts that trackers write to a row per model, and the runs that those rows belong to."""

import numpy as np
import pandas as pd

from genmetrics.tables.names import column_key, declaration, matching
from genmetrics.tables.numbers import TEXT, filled, holds_numbers

RUNS = ("run", "run_id", "run_uuid", "run_name", "mlflow.runName", "wandb_run_id", "trial_id")
NAMES = ("id", "name", "model", "model_name", "model_id", "experiment", "trial", "version")  # of a run, in a log
LONG = {"key": ("key", "tag", "metric", "metric_name"), "value": ("value", "metric_value")}


def named(table: pd.DataFrame, names: tuple[str, ...]) -> list[str]:
    return [column for name in names for column in table if column_key(column) == column_key(name)]


def clocks(table: pd.DataFrame) -> list[str]:
    """The columns that count steps, then those that count epochs."""
    found = {column: metric.name for column in table if (metric := declaration(column))}
    steps = [
        *(column for column in found if found[column] == "step"),
        *named(table, ("iteration", "iter", "checkpoint", "ckpt")),
    ]
    return [*sorted(steps, key=lambda name: "global" not in name), *(name for name in found if found[name] == "epoch")]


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
    return stacked.apply(lambda column: column if holds_numbers(column) else column.astype(TEXT).fillna(""))


def _slots(keys: pd.DataFrame) -> pd.MultiIndex:
    """Entries with equal keys pair off in order, but only with as many others: so each has its turn and their count."""
    groups = keys.groupby(list(keys), dropna=False, sort=False)
    turn = groups.cumcount().to_numpy()
    return pd.MultiIndex.from_arrays(
        [*(keys[name] for name in keys), turn, turn + groups.cumcount(ascending=False).to_numpy()]
    )


def spread_keys(table: pd.DataFrame, quality: str) -> pd.DataFrame:
    """MLflow's history has a line for each run, step and key, with the number in a column `value`."""
    keys, values = named(table, LONG["key"]), named(table, LONG["value"])
    if not keys or not values or matching(table, quality):
        return table
    key, value = keys[0], values[0]
    table = table[filled(table[key])]
    rest = [name for name in table if name not in (key, value) and "time" not in column_key(name)]
    slots = _slots(table[[key, *rest]]).droplevel(0)
    rows = (
        slots.to_frame(index=False, name=range(slots.nlevels))
        .groupby(list(range(slots.nlevels)), dropna=False, sort=False)
        .ngroup()
    )
    cells = pd.Series(table[value].array, pd.MultiIndex.from_arrays([rows, table[key]])).unstack()
    first = table[rest][~rows.duplicated().to_numpy()]
    cells = cells if holds_numbers(table[value]) else cells.fillna("")
    return pd.concat([first, cells.set_axis(first.index)], axis=1)


def join_lines(numbers: pd.DataFrame, quality: str, labels: pd.DataFrame, times: pd.DataFrame) -> pd.DataFrame:
    """Lightning, the Trainer and W&B start a line at each call. Give the lines that hold the quality the values that
    were logged apart from it, at the same step of the same run or, failing that, in the same epoch."""
    judged = numbers[quality].notna().to_numpy()
    joined = numbers[judged].copy()
    for name in numbers:
        apart = numbers[name].notna().to_numpy() & ~judged
        for clock in times:
            missing, timed = joined[name].isna().to_numpy(), times[clock].notna().to_numpy()
            if missing.mean() <= 0.5 or not apart.any():
                break
            keys = pd.concat([labels, times[clock]], axis=1, ignore_index=True)
            offered = pd.Series(numbers[name].to_numpy()[apart & timed], _slots(keys[apart & timed]))
            joined[name] = np.where(missing, offered.reindex(_slots(keys[judged])), joined[name])
    return joined


def find_runs(table: pd.DataFrame, times: pd.DataFrame) -> list[str]:
    """The column that names the run. One such as `Name` does so only in a log, where it and the step fix the row."""
    if found := [name for name in named(table, RUNS) if filled(table[name]).any()]:
        return [max(found, key=lambda name: filled(table[name]).sum())]
    for name in named(table, NAMES) if len(times.columns) else []:
        if (
            filled(table[name]).all()
            and not pd.concat([table[name], times], axis=1, ignore_index=True).duplicated().any()
        ):
            return [name]
    return []


def restarts(clock: np.ndarray) -> np.ndarray | None:
    """The runs of a log that names none, if its clock rises from the same start in each."""
    starts = np.r_[True, ~(np.diff(clock) >= 0)]
    repeats = np.count_nonzero(np.diff(clock) == 0)
    return starts.cumsum() if len(set(clock[starts])) == 1 and repeats <= 1 else None
