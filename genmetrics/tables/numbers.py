"""Numbers from the text of cells, with either decimal mark."""

from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError

MISSING = r"(?i:|n/?a|-?nan|null|none|<na>|[-–—?.:]+|#.*[!?A])"  # the last are a spreadsheet's errors
GAPS = " \u00a0\u2009\u202f'’"
NUMBER = {
    mark: rf"(?i:[+−-]?((([1-9]\d{{0,2}}([{group}{GAPS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+−-]?\d+)?"
    rf"[{GAPS}]?%?|inf(inity)?))"
    for mark, group in (".,", ",.")
}


def as_text(column: pd.Series) -> pd.Series:
    """Stripped text, with "" for a blank."""

    def written(cell: object) -> str:
        if not isinstance(cell, float):
            return str(cell).strip()
        text = str(cell).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could be taken for thousands

    cells = ["" if blank else written(cell) for cell, blank in zip(column.tolist(), column.isna(), strict=True)]
    return pd.Series(cells, column.index, object, column.name)


def holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def is_number(cells: pd.Series) -> np.ndarray:
    return cells.str.fullmatch(f"({NUMBER['.']}|{NUMBER[',']})").to_numpy(bool)


def filled(cells: pd.Series) -> np.ndarray:
    return cells.notna().to_numpy() if holds_numbers(cells) else ~cells.str.fullmatch(MISSING).to_numpy(bool)


def _marks(cells: pd.Series) -> str:
    """The decimal marks with which every cell is a number."""
    return "".join(mark for mark in ".," if cells.str.fullmatch(f"({NUMBER[mark]}|{MISSING})").all())


def _first(cells: pd.Series, wanted: np.ndarray | pd.Series) -> str:
    position = int(np.argmax(wanted))
    return f"{cells.index.name or 'row'} {cells.index[position]} has {cells.iloc[position][:40]!r}"


def _parse(cells: pd.Series, marks: str, usual: str) -> pd.Series | str:
    """The numbers, or what stands in the way."""
    present = filled(cells)
    if not marks:
        if (stray := present & ~is_number(cells)).any():
            return f"must hold numbers, but {_first(cells, stray)}"
        comma, point = (present & ~cells.str.fullmatch(NUMBER[mark]) for mark in ".,")
        return f"mixes decimal marks: {_first(cells, comma)} and {_first(cells, point)}"
    if len(marks) == 2 and not usual and (commas := cells.str.contains(",", regex=False)).any():
        return f"could have decimal commas or thousands separators: {_first(cells, commas)}; write it with neither"
    mark = marks if len(marks) == 1 else usual or "."
    plain = str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(f"%{GAPS}{',' if mark == '.' else '.'}"))
    digits = cells.str.translate(plain).where(present)
    values = digits.astype(float)
    percent = cells.str.endswith("%").to_numpy(bool)
    if percent.any() and (bare := present & ~percent & (values != 0)).any():
        return f"mixes units: {_first(cells, percent)} and {_first(cells, bare)}; write all or none with %"
    return values


def _as_python_reads(cells: pd.Series) -> pd.Series | None:
    try:
        return cells.astype(float) if holds_numbers(cells) else cells.mask(cells == "").astype(float)
    except ValueError:
        return None


def parse_columns(cells: pd.DataFrame) -> dict[str, pd.Series | str]:
    """Each column as floats, or the reason why not. Where 1,234 could be either, the other columns decide."""
    found: dict[str, Any] = {name: _as_python_reads(column) for name, column in cells.items()}
    marks = {name: _marks(cells[name]) for name in found if found[name] is None}
    if any("," in one for one in marks.values()):  # then 15.000 may be in thousands
        marks = {name: _marks(column) for name, column in cells.items() if not holds_numbers(column)}
    certain = "".join({one for one in marks.values() if len(one) == 1})
    return found | {name: _parse(cells[name], marks[name], certain if len(certain) == 1 else "") for name in marks}


def as_labels(cells: pd.Series, values: pd.Series | str) -> pd.Series:
    """Numbers if that loses nothing: 0.001 and 1e-3 are one setting, but the versions 1.1 and 1.10 are two."""
    if holds_numbers(cells):
        return cells
    if not isinstance(values, str) and values.notna().any():
        decimal = values.notna() & ~cells.str.contains("[eE]")
        distinct = cells[decimal].str.replace(r"[.,]0+$", "", regex=True).nunique() == values[decimal].nunique()
        if distinct and cells[values.isna()].nunique() <= 1 and not cells.str.contains(r"^\d+[eE]\d{3}").any():
            return whole_if_possible(values)
    return cells.str.normalize("NFC").astype(object).where(cells != "", np.nan)


def whole_if_possible(values: pd.Series) -> pd.Series:
    return values.astype(int) if ((values.round() == values) & (values.abs() < 2**53)).all() else values


def to_numbers(cells: pd.DataFrame, source: object) -> pd.DataFrame:
    """Columns that must hold numbers. `source` names the table in a message."""
    columns = {}
    for name, values in parse_columns(cells).items():
        if isinstance(values, str):
            raise InputError(f"The column {name!r} of {source} {values}.")
        columns[name] = whole_if_possible(values)
    return pd.DataFrame(columns)
