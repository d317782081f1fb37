"""Tables as people save them: CSV in any common dialect, or Parquet."""

import csv
import io
import math
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.errors import InputError, unknown
from genmetrics.files import read_text
from genmetrics.metrics.catalogue import lookup

MISSING = re.compile(r"|n/?a|nan|null|none|<na>|[-–—?.]+|#.*[!?A]", re.IGNORECASE)  # the last are spreadsheet errors
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|mean:?|average:?", re.IGNORECASE)
NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}\s'’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?\s?%?|[+-]?inf(inity)?",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}


def column_key(name: object) -> str:
    """Equal for the spellings of one column: any letter case, blanks for underscores, and the papers' metric names."""
    metric = lookup(str(name))
    return metric.name if metric else re.sub(r"[\s_]+", "_", str(name).strip()).casefold()


def find_column(table: pd.DataFrame, name: str) -> str:
    matches = [name] if name in table else [column for column in table if column_key(column) == column_key(name)]
    if not matches:
        raise unknown("column", name, map(str, table))
    return matches[0]


def _split(text: str, delimiter: str) -> dict[int, list[str]]:
    """The rows that are not empty, by line number."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return {line: row for line, row in rows if any(row)}


def read_cells(path: Path, anchor: str) -> pd.DataFrame:
    """A text table indexed by line number. The header is the row with a cell `anchor`; that fixes the delimiter."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a workbook; save the sheet as CSV (UTF-8).")
    text = read_text(path)
    try:
        readings = [_split(text, delimiter) for delimiter in ",;\t|"]
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table ({error}).") from error
    headers = [
        (line, rows)
        for rows in readings
        for line, row in rows.items()
        if sum(map(bool, row)) > 1 and column_key(anchor) in map(column_key, row)
    ]
    if not headers:
        widest = max(
            (row for rows in readings for row in list(rows.values())[:5]),
            key=lambda row: sum(map(bool, row)),
            default=[],
        )
        raise unknown(f"column of {path}:", anchor, filter(None, widest))
    top, rows = min(headers, key=lambda header: (-sum(map(bool, header[1][header[0]])), header[0]))
    header = rows[top]
    body = {line: row for line, row in rows.items() if line > top and row != header}
    for line, row in body.items():
        if any(row[len(header) :]):
            raise InputError(f"Line {line} of {path} has {len(row)} cells, but the header has {len(header)}.")
    table = pd.DataFrame([(row + [""] * len(header))[: len(header)] for row in body.values()], list(body), header, str)
    if len(table) and TOTAL.fullmatch(table.iloc[-1, 0]):
        raise InputError(
            f"Line {table.index[-1]} of {path} looks like a row of totals; delete it, or rename the model."
        )
    return table.loc[:, [bool(name) for name in header]]


def _parse(cells: pd.Series, mark: str) -> pd.Series | None:
    """The column as numbers with this decimal mark, or None if some cell is not one."""
    values = []
    for cell in cells.str.replace("−", "-"):
        if MISSING.fullmatch(cell):
            values.append(math.nan)
        elif NUMBER[mark].fullmatch(cell):
            digits = re.sub(r"[\s'’%]", "", cell).replace("," if mark == "." else ".", "").replace(",", ".")
            values.append(float(digits))
        else:
            return None
    return pd.Series(values, cells.index, dtype=float)


def to_numbers(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Make numbers of the columns that hold nothing else. Where 1,234 could be either, the other columns decide."""
    readings = [{mark: _parse(cells.iloc[:, i], mark) for mark in ".,"} for i in range(cells.shape[1])]
    readings = [{mark: values for mark, values in one.items() if values is not None} for one in readings]
    certain = {mark for one in readings if len(one) == 1 for mark in one}
    columns = []
    for i, one in enumerate(readings):
        column = cells.iloc[:, i]
        with_comma = column[column.str.contains(",")]
        if len(one) == 2 and len(certain) != 1 and len(with_comma):
            raise InputError(
                f"{with_comma.iloc[0]!r} on line {with_comma.index[0]} of {path} could hold a decimal comma or a "
                "thousands separator; write the column with decimal points and no separators."
            )
        values: pd.Series = one.get("," if certain == {","} else ".", next(iter(one.values()), column))
        whole = len(one) and ((values % 1 == 0) & (values.abs() < 2**53)).all()
        columns.append((values.astype(int) if whole else values).rename(column.name))
    return pd.concat(columns, axis=1)


def read_table(table: Any, anchor: str) -> pd.DataFrame:
    """A file or a DataFrame, with the catalogue's names for its metrics. `anchor` is a column that it must have."""
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        if path.suffix.lower() in (".parquet", ".pq"):
            try:
                table = pd.read_parquet(path)
            except (ValueError, OSError) as error:
                raise InputError(f"Cannot read {path} as a Parquet file ({type(error).__name__}).") from error
        else:
            table = to_numbers(read_cells(path, anchor), path).rename_axis("line")
    table = pd.DataFrame(table)
    if any(name not in (None, "line") and name not in table for name in table.index.names):
        table = table.reset_index()
    names = [metric.name if (metric := lookup(str(name))) else str(name) for name in table]
    for number, name in enumerate(names):
        if name in names[:number]:
            raise InputError(
                f"The columns {table.columns[names.index(name)]!r} and {table.columns[number]!r} mean the same; "
                "rename one."
            )
    return table.set_axis(names, axis=1)
