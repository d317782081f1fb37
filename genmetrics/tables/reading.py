"""Tables as people and trackers save them."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.errors import InputError
from genmetrics.tables import logs
from genmetrics.tables.formats import check_rows, read_file, tidy
from genmetrics.tables.names import column_key, find_column, plain_name
from genmetrics.tables.numbers import as_text, to_numbers

__all__ = ["column_key", "read_cells", "read_table", "to_numbers"]


def read_cells(path: Path, anchor: str) -> pd.DataFrame:
    """A file as text under its own headings, indexed by line. `anchor` is a column that it must have."""
    table = read_file(path, [anchor])
    find_column(table, anchor)
    return table.apply(as_text).astype(str)


def read_table(table: Any, quality: str) -> pd.DataFrame:
    """A file or a DataFrame with a column for each logged key, and the catalogue's names for its metrics."""
    if isinstance(table, str | os.PathLike):
        table = read_file(Path(table).expanduser(), [quality, *logs.LONG["value"]])
    else:
        try:
            table = pd.DataFrame(table)
        except (ValueError, TypeError) as error:
            raise InputError(f"Expected a file's name or a DataFrame, not {type(table).__name__}.") from error
        check_rows(len(table), "the table")
        table = tidy(table)
    if table.empty:
        raise InputError("The table has no rows.")
    table = logs.spread_keys(logs.unstack_runs(table, quality), quality)
    plain = Counter(map(plain_name, table))
    return table.rename(columns=lambda name: plain_name(name) if plain[plain_name(name)] == 1 else name)
