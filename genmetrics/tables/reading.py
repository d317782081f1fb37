"""Tables as people and trackers save them."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.errors import InputError
from genmetrics.tables import logs
from genmetrics.tables.formats import check_rows, read_file, tidy
from genmetrics.tables.names import find_column
from genmetrics.tables.numbers import as_text


def read_any(table: Any, *anchors: str) -> pd.DataFrame:
    """A file or a DataFrame under its own headings. In a file, the header is the row with one of the `anchors`."""
    if isinstance(table, str | os.PathLike):
        cells = read_file(Path(table).expanduser(), anchors)
    else:
        try:
            cells = pd.DataFrame(table)
        except (ValueError, TypeError) as error:
            raise InputError(f"Expected a file's name or a DataFrame, not {type(table).__name__}.") from error
        check_rows(len(cells), "the table")
        cells = tidy(cells)
    if cells.empty:
        raise InputError(f"{table if isinstance(table, str | os.PathLike) else 'The table'} has no rows.")
    return cells


def read_cells(table: Any, anchor: str) -> pd.DataFrame:
    """As text, indexed by line. `anchor` is a column that it must have."""
    find_column(cells := read_any(table, anchor), anchor)
    return cells.apply(as_text).astype(str)


def read_table(table: Any, quality: str) -> pd.DataFrame:
    """With a column for each logged key."""
    cells = logs.unpack(read_any(table, quality, *logs.LONG["value"], "summary"))
    return logs.spread_keys(logs.unstack_runs(cells, quality), quality)
