"""What the statistics ask of a table: that its columns exist, which way each points, and that a run counts once."""

from collections.abc import Iterable

import pandas as pd

from genmetrics.errors import InputError, unknown
from genmetrics.metrics.catalogue import lookup
from genmetrics.metrics.directions import predictor_directions, score_directions

SETTINGS = (
    "corpus", "samples", "lr_factor", "width", "depth", "dropout", "seed", "weight_decay", "init_scale", "optimizer",
    "epochs", "head_size", "batch_tokens", "warmup", "label_smoothing", "vocabulary", "precision",
)  # fmt: skip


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


def _sign(what: str, name: str, lower: set[bool]) -> int:
    if len(lower) > 1:
        raise InputError(f"The {what} {name!r} could be better either way; end its name with ↑ or ↓ to say which.")
    return -1 if True in lower else 1


def metric_sign(name: str) -> int:
    """1 where larger is meant to be better."""
    if metric := lookup(name):
        return 1 if metric.larger_is_better else -1
    return 1 if name in SETTINGS else _sign("column", name, predictor_directions(name))


def target_sign(target: str) -> int:
    return _sign("target", target, score_directions(target))


def one_row_each(table: pd.DataFrame, keys: Iterable[str] = ("run",)) -> pd.DataFrame:
    """The table with a fresh index, unless it repeats a run. Epochs or copies would pass for further runs."""
    keys = [key for key in keys if key in table]
    if "run" in keys and (repeated := table.duplicated(keys)).any():
        raise InputError(
            f"The run {table['run'][repeated.to_numpy()].iloc[0]} would count several times; load your studies in one "
            "call of `load_study`, and take `stats.final_values` where a row per run is wanted."
        )
    return table.reset_index(drop=True)
