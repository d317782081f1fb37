"""From a file to its cells, numbered by line: delimited text, workbooks, JSON and Parquet."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow.parquet
import python_calamine

from genmetrics.errors import InputError, unknown
from genmetrics.tables.names import matching
from genmetrics.tables.numbers import TEXT, as_text, holds_numbers

MOST_ROWS = 5_000_000
MOST_BYTES = 2 * 10**9
HEAD = 100  # rows in which the header is looked for
CHUNK = 20_000  # rows that are held as Python objects at a time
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
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} of {path} is cut off or is not JSON ({error.msg}).") from error
    except (csv.Error, pd.errors.ParserError, python_calamine.CalamineError, pyarrow.ArrowException) as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _overlong(line[1], path) from error
        cause = "a quotation mark is never closed" if "EOF inside" in str(error) else " ".join(str(error).split())
        raise InputError(f"{path} is not a readable table ({cause}).") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _overlong(line: object, path: Path) -> InputError:
    return InputError(f"Line {line} of {path} has more cells than the header; is there a stray separator?")


def read_bytes(path: Path, most_rows: int = MOST_ROWS) -> bytes:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES / 1e9:g} GB.")
    content = path.read_bytes()
    if b"\0" in content:  # pandas would end a cell there
        raise InputError(f"{path} is not UTF-8 text (it holds NUL bytes); save it as UTF-8.")
    if path.suffix.lower() != ".json":  # where a row may take many lines, or none
        check_rows((content.count(b"\n") or content.count(b"\r")) - 1, path, most_rows)
    return content


def split(text: TextIO, path: Path, delimiter: str, width: int, skip: int = 0) -> pd.DataFrame:
    """Delimited text as cells, from the line after `skip` on."""
    chunks = pd.read_csv(
        text, sep=delimiter, names=range(width + 1), skiprows=skip, skip_blank_lines=False,
        skipinitialspace=True, na_filter=False, dtype=TEXT, chunksize=CHUNK,
    )  # fmt: skip
    cells = pd.concat(chunk.apply(as_text) for chunk in chunks)
    cells.index += skip + 1
    if (spare := cells.pop(width) != "").any():
        raise _overlong(spare.idxmax(), path)
    return cells.rename_axis("line")


def sheets(path: Path) -> dict[str, pd.DataFrame]:
    """The cells of each sheet. A cell that is merged downwards belongs to each of its rows."""
    found = {}
    with path.open("rb") as file, python_calamine.load_workbook(file) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            cells = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
                if top < len(cells) and left < cells.shape[1]:
                    cells.iloc[top : bottom + 1, left] = cells.iloc[top, left]
            if not cells.empty:
                found[name] = cells.apply(as_text).set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))
    return found


class Header(NamedTuple):
    """A row that might be the header. The likelier of two is the greater."""

    named: bool = False  # it has one of the anchors
    names: int = 0  # its cells that are no numbers
    height: int = 0  # minus the number of rows above it
    cells: tuple[str, ...] = ()


def _header(rows: Iterable[list[str]], anchors: list[str]) -> Header:
    found = [Header()]
    for place, row in enumerate(rows):
        names = [cell for cell in row if re.search(r"[^\d.,eE+-]", cell) or cell in anchors]
        named = sum(map(bool, row)) > 1 and any(matching(names, anchor) for anchor in anchors)
        found.append(Header(named, len(names), -place, tuple(row)))
    return max(found)


def _no_header(path: Path, anchor: str, header: Header) -> InputError:
    if not header.cells:
        return InputError(f"{path} is empty, or has no header.")
    if sum(map(bool, header.cells)) == 1:
        return InputError(f"{path} has only one column; separate columns by commas, semicolons, tabs or bars.")
    return unknown(f"column of {path}:", anchor, filter(None, header.cells))


def under_header(cells: pd.DataFrame) -> pd.DataFrame:
    """The first row as headings, without its repeats further down, empty rows, and a code fence around it all."""
    header = cells.iloc[0]
    blank, repeated = np.ones((2, len(cells)), bool)
    for place, name in header.items():
        blank &= cells[place].isin(["", "```"]).to_numpy(bool)
        repeated &= cells[place].isin([name, f"\ufeff{name}"]).to_numpy(bool)
    kept = ~(blank | repeated)
    return (cells[1:] if kept[1:].all() else cells[kept]).set_axis(list(header), axis=1)  # a slice copies nothing


def _read_delimited(text: TextIO, path: Path, anchors: list[str]) -> pd.DataFrame:
    head = list(islice(text, HEAD))
    text.seek(0)
    found = {mark: _header(csv.reader(head, delimiter=mark, skipinitialspace=True), anchors) for mark in ",;\t|"}
    delimiter = max(found, key=found.__getitem__)
    header = found[delimiter]
    if not header.named:
        raise _no_header(path, anchors[0], header)
    widest = max(map(len, csv.reader(head, delimiter=delimiter, skipinitialspace=True)))
    cells = split(text, path, delimiter, widest, -header.height)
    if (spare := (cells.iloc[:, len(header.cells) :] != "").any(axis=1)).any():
        raise _overlong(spare.idxmax(), path)
    return under_header(cells)


def _read_workbook(path: Path, anchors: list[str]) -> pd.DataFrame:
    cells = sheets(path)
    found = {name: _header(sheet[:HEAD].to_numpy().tolist(), anchors) for name, sheet in cells.items()}
    named = [name for name in found if matching(found[name].cells, anchors[0]) and found[name].named]
    named = named or [name for name in found if found[name].named]
    if not named:
        raise _no_header(path, anchors[0], max(found.values(), default=Header()))
    if len(named) > 1:
        raise InputError(
            f"The sheets {' and '.join(map(repr, named))} of {path} could each be the table; "
            "save the one that you mean as a file of its own."
        )
    return under_header(cells[named[0]].iloc[-found[named[0]].height :])


def _records(text: str, anchors: list[str]) -> Iterator[Any]:
    """The rows in JSON values that follow each other: objects, arrays of them, a Trainer's log, or pandas' own."""
    decoder, blank = json.JSONDecoder(), re.compile(r"\s*")
    start = end = len(text) - len(text.lstrip())
    while end < len(text):
        value, after = decoder.raw_decode(text, end)
        alone, end = end == start, blank.match(text, after).end()  # type: ignore[union-attr]
        if isinstance(value, dict) and alone and end == len(text):
            value = _document(value, anchors)
        yield from value if isinstance(value, list) else [value]


def _document(value: dict[str, Any], anchors: list[str]) -> Any:
    if isinstance(rows := value.get("log_history", value.get("data")), list):
        return [dict(zip(value["columns"], row, strict=False)) for row in rows] if "columns" in value else rows
    parts = {name: part for name, part in value.items() if isinstance(part, list | dict)}
    if not parts:
        return list(value.values()) if all(map(str.isdigit, value)) else value
    if anchors and not matching(parts, anchors[0]) and all(isinstance(part, dict) for part in parts.values()):
        return [{"name": name, **value[name]} for name in parts]
    if len(parts) == 1 and isinstance(rows := next(iter(parts.values())), list):
        return rows
    return pd.DataFrame({name: pd.Series(part) for name, part in parts.items()}).to_dict("records")


def _read_json(text: str, path: Path, anchors: list[str]) -> pd.DataFrame:
    records, parts = _records(text, anchors), []
    while batch := list(islice(records, CHUNK)):
        parts.append(pd.json_normalize([row if isinstance(row, dict) else {"value": row} for row in batch]))
    if not parts:
        raise InputError(f"{path} is empty.")
    table = pd.concat(parts)
    check_rows(len(table), path)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="record"))


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """Distinct headings, and columns of either numbers or text. An index of names becomes a column."""
    numbered = table.index.nlevels == 1 and holds_numbers(table.index)
    if not (numbered and table.index.name in (None, "line", "row", "record", "entry")):
        repeats = all(name in table for name in table.index.names)
        table = table.reset_index(drop=repeats, allow_duplicates=True)
    columns, seen = {}, Counter[str]()
    for place, (heading, column) in enumerate(table.items()):
        name = ("/".join(filter(None, map(str, heading))) if isinstance(heading, tuple) else str(heading)).strip()
        column = column.infer_objects()
        column = column if holds_numbers(column) else as_text(column)
        seen[name] += 1
        if name or holds_numbers(column) or (column != "").any():
            columns[f"Unnamed: {place}" if not name else name if seen[name] == 1 else f"{name} ({seen[name]})"] = column
    return pd.DataFrame(columns, copy=False)


def read_file(path: Path, anchors: list[str]) -> pd.DataFrame:
    """The header of a sheet or a text file is the fullest row that names one of `anchors`."""
    with reporting(path):
        path.stat()  # Arrow's own message for a missing file gives no cause
        if path.suffix.lower() in WORKBOOKS:
            return tidy(_read_workbook(path, anchors))
        if path.suffix.lower() in PARQUET:
            check_rows(pyarrow.parquet.ParquetDataset(path).read([]).num_rows, path)
            return tidy(pd.read_parquet(path))
        content = read_bytes(path)
        is_json = path.suffix.lower() in JSON or re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', content[:1000])
        stream = path.open("rb") if path.is_file() else io.BytesIO(content)  # a pipe cannot be read again
        del content
        with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
            return tidy(_read_json(text.read(), path, anchors) if is_json else _read_delimited(text, path, anchors))
