"""Tables as text, for a terminal, a spreadsheet or a program."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from genmetrics.system.terminal import printable

NARROWEST_TEXT = 20  # characters; a table overflows rather than wrap its text tighter


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell, keep="\t\n")
    return f"'{text}" if re.match(r"\s*[=+@-]|[\t\r]", cell) else text


def to_csv(table: pd.DataFrame) -> str:
    text = {name: table[name].map(_inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    return table.assign(**text).rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def _is_missing(cell: Any) -> bool:
    return cell is None or cell is pd.NA or (isinstance(cell, float) and not math.isfinite(cell))


def to_json(table: pd.DataFrame) -> str:
    rows = [
        {name: None if _is_missing(cell) else cell for name, cell in row.items()} for row in table.to_dict("records")
    ]
    return json.dumps(rows, indent=1, default=str) + "\n"


def as_cells(table: pd.DataFrame, digits: int, shown: Callable[[object], str] = printable) -> list[list[str]]:
    """Each column as text, with its heading first."""

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            rounded = float(f"{cell:.{digits}g}")
            return f"{rounded:.5g}"  # 1230 rather than 1.23e+03
        return "nan" if cell is pd.NA else shown(cell)

    return [[text(cell) for cell in (name, *column)] for name, column in table.items()]


def to_terminal(
    table: pd.DataFrame, width: int | None = None, digits: int = 5, shown: Callable[[object], str] = printable
) -> str:
    """Text to the left and numbers to the right. To fit `width`, long text wraps; a number is never cut."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    cells = as_cells(table, digits, shown)
    numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
    widths = [max(1, *map(cell_len, column)) for column in cells]
    gaps = 2 * (len(widths) - 1)
    for limit in range(width or 0, NARROWEST_TEXT - 1, -1):
        widths = [full if fixed else min(full, limit) for full, fixed in zip(widths, numeric, strict=True)]
        if sum(widths) + gaps <= (width or 0):
            break
    columns = [
        Column(justify="right" if number else "left", max_width=most, overflow="fold")
        for number, most in zip(numeric, widths, strict=True)
    ]
    grid = Table.grid(*columns, padding=(0, 2))
    for row in zip(*cells, strict=True):
        grid.add_row(*map(Text, row))
    # Rich may count a gap after the last column.
    lines = Console(width=sum(widths) + gaps + 2).render_lines(grid, pad=False)
    return "".join("".join(segment.text for segment in line).rstrip() + "\n" for line in lines)
