"""What the statistics ask of a table: that its columns exist, which way each points, and that a run counts once."""

from collections.abc import Iterable

import pandas as pd

from genmetrics.errors import InputError, unknown
from genmetrics.metrics.directions import direction, mentions_score
from genmetrics.runs.columns import KNOWN_SETTINGS


def listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def columns_of(table: pd.DataFrame, names: str | Iterable[str]) -> list[str]:
    """One name or several, as a list of columns that the table has."""
    for name in (found := listed(names)):
        if name not in table:
            raise unknown("column", name, map(str, table))
    return found


def numbers(table: pd.DataFrame, names: str | Iterable[str]) -> pd.DataFrame:
    chosen = table[columns_of(table, names)]
    try:
        return chosen.astype(float)
    except ValueError as error:
        text = next(name for name in chosen if not pd.api.types.is_numeric_dtype(chosen[name]))
        raise InputError(f"The column {text!r} holds text, which cannot be ranked.") from error


def _either_way(what: str, name: str) -> InputError:
    return InputError(f"The {what} {name!r} could be better either way; end its name with ↑ or ↓ to say which.")


def metric_sign(name: str, table: pd.DataFrame) -> int:
    """1 where larger is meant to be better. A column that is no setting and no score is a metric: smaller is better."""
    if name in table.attrs.get("settings", KNOWN_SETTINGS):
        return 1
    if not direction(name) and (mentions_score(name) or name in table.attrs.get("scores", ())):
        raise _either_way("column", name)
    return direction(name) or -1


def target_sign(target: str) -> int:
    if not (sign := 1 if target in KNOWN_SETTINGS else direction(target)):
        raise _either_way("target", target)
    return sign


def one_row_each(table: pd.DataFrame, keys: Iterable[str] = ("run",)) -> pd.DataFrame:
    """The table with a fresh index, unless it repeats a run. Epochs or copies would pass for further runs."""
    keys = [key for key in keys if key in table]
    if "run" in keys and (repeated := table.duplicated(keys)).any():
        raise InputError(
            f"The run {table['run'][repeated.to_numpy()].iloc[0]} would count several times; load your studies in one "
            "call of `load_study`, and take `stats.final_values` where a row per run is wanted."
        )
    return table.reset_index(drop=True)
