"""From a file to its cells, numbered by line: delimited text, workbooks, JSON and Parquet."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import python_calamine

from genmetrics.errors import InputError, require, unknown
from genmetrics.system.files import read_text
from genmetrics.tables.names import matching
from genmetrics.tables.numbers import as_text, holds_numbers

MOST_ROWS = 5_000_000
MOST_BYTES = 2 * 10**9
HEAD = 100  # rows in which the header is looked for
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
JSON = (".json", ".jsonl", ".ndjson")


def check_rows(count: int, source: object, most: int = MOST_ROWS) -> None:
    if count > most:
        raise InputError(f"There are {count:,} rows in {source}, and the limit is {most:,}.")


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """What the parsers raise, as a sentence."""
    try:
        yield
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} of {path} is cut off or is not JSON ({error.msg}).") from error
    except (csv.Error, ValueError, python_calamine.CalamineError) as error:
        cause = "a quotation mark is out of place" if "expected" in str(error) else " ".join(str(error).split())
        raise InputError(f"{path} is not a readable table ({cause}).") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def limited_text(path: Path, most_rows: int = MOST_ROWS) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES / 1e9:g} GB.")
    text = read_text(path)
    if path.suffix.lower() != ".json":  # where a row may take many lines, or none
        check_rows(text.count("\n") - 1, path, most_rows)
    return text


def split(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line."""
    lines = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((lines.line_num, [cell.strip() for cell in cells]) for cells in lines)


def sheets(path: Path) -> dict[str, list[list[str]]]:
    """The cells of each sheet. A cell that is merged downwards belongs to each of its rows."""
    found = {}
    with path.open("rb") as file, python_calamine.load_workbook(file) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            cells = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
                if top < len(cells) and left < cells.shape[1]:
                    cells.iloc[top : bottom + 1, left] = cells.iloc[top, left]
            found[name] = cells.apply(as_text).to_numpy().tolist()
    return found


def _header(rows: Iterable[list[str]], anchors: Sequence[str]) -> tuple[bool, int, int, list[str]]:
    """The likeliest: whether it has an anchor, how many of its cells are no numbers, minus its place, and its cells."""
    found: list[tuple[bool, int, int, list[str]]] = [(False, 0, 0, [])]
    for place, row in enumerate(islice(rows, HEAD)):
        names = [cell for cell in row if re.search(r"[^\d.,eE+-]", cell) or cell in anchors]
        anchored = sum(map(bool, row)) > 1 and any(matching(names, anchor) for anchor in anchors)
        found.append((anchored, len(names), -place, row))
    return max(found)


def _no_header(path: Path, anchor: str, cells: list[str]) -> InputError:
    if sum(map(bool, cells)) == 1:
        return InputError(f"{path} has only one column; separate columns by commas, semicolons, tabs or bars.")
    return unknown(f"column of {path}:", anchor, filter(None, cells)) if cells else InputError(f"{path} is empty.")


def under_header(lines: Iterable[tuple[int, list[str]]], path: Path, unit: str = "line") -> pd.DataFrame:
    """The first line heads the others, which must have as many cells. Its repeats, blanks and notes are left out."""
    rest = iter(lines)
    header = next(rest)[1]
    width = max(place for place, name in enumerate(header, 1) if name)
    repeats = header, [f"\ufeff{header[0]}", *header[1:]]
    rows = {n: row for n, row in rest if any(row) and row not in repeats and (width == 1 or not _is_footnote(row))}
    usual = max(width, *(length for length, _ in Counter(map(len, rows.values())).most_common(1)), 0)
    for number, row in rows.items():
        if len(row) < usual and (len(row) != len(header) or not row[-1]):
            raise InputError(f"Line {number} of {path} has fewer cells than the header; is one missing?")
        if len(row) > max(usual, len(header)) or any(row[len(header) :]):
            raise InputError(f"Line {number} of {path} has more cells than the header; is there a stray separator?")
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name=unit), dtype=object)
    return table.reindex(columns=range(len(header))).fillna("").astype(object).set_axis(header, axis=1)


def _is_footnote(row: list[str]) -> bool:
    """A line of one cell, unless it is a row with other separators, or all that is left of one."""
    return len(row) == 1 and not re.fullmatch(r"[\d.,eE+-]+|.*\d[;\t|,].*\d.*[;\t|,].*", row[0])


def _read_delimited(text: str, path: Path, anchors: Sequence[str]) -> pd.DataFrame:
    head = "".join(islice(io.StringIO(text[: 1 << 24]), HEAD))
    found = {mark: _header((row for _, row in split(head, mark, strict=False)), anchors) for mark in ",;\t|"}
    delimiter = max(found, key=found.__getitem__)
    named, _, place, cells = found[delimiter]
    if not named:
        raise _no_header(path, anchors[0], cells)
    return under_header(islice(split(text, delimiter), -place, None), path)


def _read_workbook(path: Path, anchors: Sequence[str]) -> pd.DataFrame:
    rows = sheets(path)
    found = {name: _header(sheet, anchors) for name, sheet in rows.items()}
    named = [name for name in found if found[name][0]]
    named = [name for name in named if matching(found[name][3], anchors[0])] or named
    if not named:
        raise _no_header(path, anchors[0], max(found.values())[3])
    if len(named) > 1:
        raise InputError(f"The sheets {' and '.join(map(repr, named))} of {path} could each be the table; keep one.")
    return under_header(islice(enumerate(rows[named[0]], 1), -found[named[0]][2], None), path, "row")


def _json_values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while start := re.compile(r"\S").search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _records(value: Any) -> list[Any]:
    """The rows of one document: a list of them, a Trainer's log, a dictionary of columns, or a single one."""
    rows = value.get("log_history", value) if isinstance(value, dict) else value
    if isinstance(rows, dict) and any(isinstance(column, list | dict) for column in rows.values()):
        return pd.DataFrame(rows).to_dict("records")
    return rows if isinstance(rows, list) else [rows]


def _read_json(text: str, path: Path) -> pd.DataFrame:
    values = list(_json_values(text))
    rows = _records(values[0]) if len(values) == 1 else values
    check_rows(len(rows), path)
    table = pd.json_normalize([row if isinstance(row, dict) else {"value": row} for row in rows])
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="record"))


def tidy(table: pd.DataFrame, is_text: bool = False) -> pd.DataFrame:
    """Distinct headings, and columns of either numbers or text. An index of names becomes a column."""
    numbered = table.index.nlevels == 1 and (holds_numbers(table.index) or table.empty)
    if not (numbered and table.index.name in (None, "line", "row", "record", "entry")):
        repeats = all(name in table for name in table.index.names)
        table = table.reset_index(drop=repeats, allow_duplicates=True)
    columns, seen = {}, Counter[str]()
    for place, (heading, column) in enumerate(table.items()):
        name = ("/".join(filter(None, map(str, heading))) if isinstance(heading, tuple) else str(heading)).strip()
        if not is_text:
            column = column if holds_numbers(column := column.infer_objects()) else as_text(column)
        seen[name] += 1
        if name or holds_numbers(column) or (column != "").any():
            columns[f"Unnamed: {place}" if not name else name if seen[name] == 1 else f"{name} ({seen[name]})"] = column
    return pd.DataFrame(columns, copy=False)


def read_file(path: Path, anchors: Sequence[str]) -> pd.DataFrame:
    """The header of a sheet or a text file is the fullest row that names one of `anchors`."""
    if "tfevents" in path.name:
        raise InputError(f"{path} is a TensorBoard event file, which cannot be read; export its scalars as CSV.")
    with reporting(path):
        path.stat()  # Arrow's own message for a missing file gives no cause
        if path.suffix.lower() in WORKBOOKS:
            return tidy(_read_workbook(path, anchors), is_text=True)
        if path.suffix.lower() in PARQUET:
            require("parquet", f"Reading {path.name}", "pyarrow")
            check_rows(len(pd.read_parquet(path, columns=[])), path)
            return tidy(pd.read_parquet(path))
        text = limited_text(path)
        if path.suffix.lower() in JSON or re.match(r'\s*\{\s*"', text):
            return tidy(_read_json(text, path))
        return tidy(_read_delimited(text, path, anchors), is_text=True)
