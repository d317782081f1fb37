"""Tables as text, for a terminal, a spreadsheet or a program."""

import json
import math
import re
from typing import Any

import pandas as pd


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) else cell


def to_csv(table: pd.DataFrame) -> str:
    text = {name: table[name].map(_inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    return table.assign(**text).rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def _is_missing(cell: Any) -> bool:
    return cell is None or cell is pd.NA or (isinstance(cell, float) and not math.isfinite(cell))


def to_json(table: pd.DataFrame) -> str:
    rows = [
        {name: None if _is_missing(cell) else cell for name, cell in row.items()} for row in table.to_dict("records")
    ]
    return json.dumps(rows, indent=1, ensure_ascii=False, default=str) + "\n"


def to_terminal(table: pd.DataFrame) -> str:
    """Text to the left and numbers, to five digits, to the right."""
    columns = []
    for name, column in table.items():
        cells = [f"{cell:.5g}" if isinstance(cell, float) else "nan" if cell is pd.NA else str(cell) for cell in column]
        cells = [re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", cell) for cell in (str(name), *cells)]
        align = str.rjust if pd.api.types.is_numeric_dtype(column) else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def render(table: pd.DataFrame, form: str) -> str:
    return {"table": to_terminal, "csv": to_csv, "json": to_json}[form](table)
