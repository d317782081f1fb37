"""One list of numbers from a file: a column, a row, or a column beside its row numbers."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from genmetrics.errors import InputError
from genmetrics.tables import formats
from genmetrics.tables.names import column_key, is_bookkeeping
from genmetrics.tables.numbers import NUMBER, filled, holds_numbers, is_number, to_numbers

HEADINGS = re.compile(r"e(ig(en)?)?val(ue)?s?|eigs?|lambdas?|λ|values?|esd|spectrum")
ASIDES = re.compile(r"#(?![A-Z/0]{3}).*|^\s*```.*|^sep=.$", re.MULTILINE)  # comments, but not a spreadsheet's #N/A
# A number, or one that was mistyped, which must not be taken for a heading.
VALUE = re.compile(
    r"[+−-]?[.,]?\d\S*|\S?[.,]\d+|\S?\d+[.,]\d+|\S+ \d*[.,]\d+|-?(nan|inf(inity)?)|#\w+[/!?]\S*", re.IGNORECASE
)


def _is_data(cells: list[str]) -> bool:
    """pandas heads an unnamed column with ",0", and a note such as "Date:" may stand above the values."""
    return any(map(VALUE.fullmatch, cells)) and cells[:2] != ["", "0"] and not cells[0].endswith(":")


def _counts_rows(values: pd.Series) -> bool:
    return len(values) > 1 and values.iloc[0] in (0, 1) and bool((values.diff()[1:] == 1).all())


def _delimiter(lines: list[str], heading: str, path: Path) -> str:
    for mark in "\t;|":
        if mark in lines[0]:
            return mark
    if all(re.fullmatch(NUMBER[","], line) or re.fullmatch(NUMBER["."], line) for line in lines) and "," not in heading:
        if all(re.fullmatch(rf"{place + int(lines[0][:1] == '1')},\d+", line) for place, line in enumerate(lines)):
            raise InputError(f"{lines[0]!r} in {path} may hold a decimal comma or a row number; use decimal points.")
        return ";"
    return "," if "," in lines[0] or not re.fullmatch(r"[\d.eE+\s-]+", lines[0]) else " "


def _row(cells: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"value": cells}, pd.RangeIndex(1, len(cells) + 1, name="entry"), dtype=object)


def _below_heading(lines: Iterable[tuple[int, list[str]]], path: Path) -> pd.DataFrame:
    rows = [(number, row) for number, row in lines if any(row)]
    top = next((place for place, (_, row) in enumerate(rows) if _is_data(row)), len(rows))
    if len(rows) <= top + 1:
        return _row([cell for _, row in rows[top:] for cell in row if cell])
    width = len(rows[top][1])
    heading = rows[top - 1][1] if top and len(rows[top - 1][1]) == width else [f"#{n + 1}" for n in range(width)]
    return formats.under_header([(0, heading), *rows[top:]], path)


def _read_text(text: str, path: Path) -> pd.DataFrame:
    lines = [line.strip(" ") for line in ASIDES.sub("", text).split("\n")]
    if not lines[0].startswith(","):  # as pandas heads its index
        lines = [line.rstrip(",; ") for line in lines]
    cells = (
        [cell.strip(' "') for cell in re.split(r"[\t;|,]|(?<=[\d.])\s+(?=[-\d])", line.lstrip("["))] for line in lines
    )
    top = next((place for place, row in enumerate(cells) if _is_data(row)), len(lines))
    body = list(filter(None, lines[top:]))
    if len(body) <= 1 or body[0].startswith("["):
        # In a row such as "1,5; 2,5" the commas between digits are decimal marks.
        row = " ".join(body).strip("[],; ")
        between = r"[\s;]+|,(?!\d)" if re.search(r"\d,\d+[\s;]|[\s;]\d+,\d", row) else r"[\s,;]+"
        return _row([cell.strip('"') for cell in re.split(between, row) if cell])
    heading = next(filter(None, reversed(lines[:top])), "")
    return _below_heading(formats.split("\n".join(lines), _delimiter(body[: formats.HEAD], heading, path)), path)


def _column(table: pd.DataFrame, path: Path) -> pd.Series:
    found = [name for name in table if HEADINGS.fullmatch(column_key(name))]
    if len(found) != 1:
        found = [name for name, cells in table.items() if holds_numbers(cells) or is_number(cells).any()]
        found = [name for name in found if not is_bookkeeping(name)]
    if len(found) > 1:
        found = [name for name in found if not _counts_rows(to_numbers(table[[name]], path)[name])]
    if len(found) != 1:
        cause = f"several columns of numbers ({', '.join(found[:5])})" if found else "no eigenvalues"
        raise InputError(f"{path} has {cause}; it needs one column of them, or one headed 'eigenvalue'.")
    name = found[0]
    cells = table[name].dropna() if holds_numbers(table[name]) else table[name][table[name] != ""]
    if not filled(cells).all():
        gap = cells[~filled(cells)]
        raise InputError(f"{path} lacks a value (NaN): {table.index.name or 'row'} {gap.index[0]} has {gap.iloc[0]!r}.")
    for label in table.drop(columns=name):
        if not holds_numbers(table[label]) and table[label][-1:].str.fullmatch(r"(?i:total|sum|mean|average):?").any():
            raise InputError(f"The last row of {path} is a {table[label].iloc[-1]!r}, not a value; delete it.")
    return to_numbers(cells.to_frame(), path)[name]


def read_values(path: Path, most: int) -> np.ndarray:
    """From a .npy file or any format of table. A title, a heading and comments after # are passed over."""
    suffix = path.suffix.lower()
    with formats.reporting(path):
        if suffix == ".npy":
            try:
                return np.lib.format.open_memmap(path, mode="r")
            except (ValueError, EOFError) as error:
                raise InputError(f"{path} is cut off or is not a plain NumPy array.") from error
        if suffix in formats.WORKBOOKS:
            sheets = [rows for rows in formats.sheets(path).values() if any(map(_is_data, rows))]
            if len(sheets) != 1:
                raise InputError(f"{path} must have one sheet of numbers, not {len(sheets)}.")
            table = _below_heading(enumerate(sheets[0], 1), path)
        elif suffix in (*formats.PARQUET, *formats.JSON):
            table = formats.read_file(path, [])
        else:
            table = _read_text(formats.limited_text(path, most + formats.HEAD), path)
    return _column(formats.tidy(table), path).to_numpy(float)
