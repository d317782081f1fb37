"""Which columns of a table of runs are which.

A table has a row per `run` and `step`. Its `attrs` list its `settings`, its `scores` and the reader's own metrics
(`extra`). One without that account, such as a CSV file or two tables joined, goes by the names that are known here.
"""

from collections.abc import Iterable

import pandas as pd

from genmetrics.errors import InputError, unknown
from genmetrics.metrics.catalogue import BASELINES, METRICS, lookup
from genmetrics.metrics.directions import direction
from genmetrics.runs import format_1

KNOWN_SETTINGS = (*format_1.SETTINGS, "lr", "learning_rate", "batch_size")
STORED = "eigenvalues_stored"  # marks the rows on which a reader's metric was tried


def settings_of(table: pd.DataFrame, given: Iterable[str] | None = None) -> list[str]:
    if given is None:
        return [name for name in table.attrs.get("settings", KNOWN_SETTINGS) if name in table]
    for name in (names := [given] if isinstance(given, str) else list(given)):
        if name not in table:
            raise unknown("setting", name, map(str, table))
    return names


def scores_of(table: pd.DataFrame) -> list[str]:
    named = (name for name in table if direction(str(name)) and (not lookup(name) or name.endswith(("loss", "bleu"))))
    return [name for name in table.attrs.get("scores", named) if name in table]


def usual_target(table: pd.DataFrame) -> str:
    """The score to predict, unless the reader names another."""
    for name in ("test_bleu", "eval_loss", "val_loss"):
        if name in table:
            return name
    raise InputError(f"Name the score to predict; these runs have {', '.join(scores_of(table)) or 'none'}.")


def in_epochs(table: pd.DataFrame) -> bool:
    """Whether the runs are a study file's: each has a number of `epochs`, and its epoch 0 is the initial model."""
    return table.attrs.get("clock", "epoch") == "epoch" and {"epoch", "epochs"} <= set(table)


def clock_of(table: pd.DataFrame) -> str:
    return "epoch" if in_epochs(table) or ("epoch" in table and "step" not in table) else "step"


def select_columns(asked: Iterable[str], table: pd.DataFrame) -> list[str]:
    """Metrics of a table of runs or models, in the catalogue's spelling. "all" stands for those that have values."""
    others = [*table.attrs.get("extra", []), *table.attrs.get("scores", [])]
    valid = [name for name in dict.fromkeys([*METRICS, *BASELINES, *others]) if name in table or name == "larger_norm"]
    found = []
    for name in asked:
        spelt = metric.name if (metric := lookup(name)) else name
        if name == "all":
            found += [name for name in METRICS if name in table and table[name].notna().any()]
        elif spelt in valid or (metric and spelt in table):
            found.append(spelt)
        else:
            raise unknown("metric", name, valid)
    return list(dict.fromkeys(found))
