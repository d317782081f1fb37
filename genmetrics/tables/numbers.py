"""Numbers from the text of cells, with either decimal mark."""

import numpy as np
import pandas as pd

from genmetrics.errors import InputError

TEXT = "string[pyarrow]"
MISSING = r"(?i:|n/?a|-?nan|null|none|<na>|[-–—?.:]+|#.*[!?A])"  # the last are a spreadsheet's errors
GAPS = " \u00a0\u2009\u202f'’"
NUMBER = {
    mark: rf"(?i:[+−-]?((([1-9]\d{{0,2}}([{group}{GAPS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+−-]?\d+)?"
    rf"[{GAPS}]?%?|inf(inity)?))"
    for mark, group in (".,", ",.")
}


def as_text(column: pd.Series) -> pd.Series:
    """Stripped text, with "" for a blank."""

    def written(cell: object) -> object:
        if not isinstance(cell, float) or np.isnan(cell):
            return str(cell) if isinstance(cell, list | dict | np.ndarray | bytes) else cell
        text = str(cell).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could be taken for thousands

    if not isinstance(column.dtype, pd.StringDtype):
        column = pd.Series([written(cell) for cell in column], column.index, object, column.name)
    return column.astype(TEXT).fillna("").str.strip()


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
    digits = cells.where(present)
    if digits.str.contains(f"[,−%{GAPS}]" if mark == "." else ".").any():
        digits = digits.str.replace(f"[%{GAPS}{',' if mark == '.' else '.'}]", "", regex=True)
        digits = digits.str.replace(",", ".", regex=False).str.replace("−", "-", regex=False)
    values = pd.Series(digits.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan), cells.index, name=cells.name)
    percent = cells.str.endswith("%").to_numpy(bool)
    if percent.any() and (bare := present & ~percent & (values != 0)).any():
        return f"mixes units: {_first(cells, percent)} and {_first(cells, bare)}; write all or none with %"
    return values


def parse_columns(cells: pd.DataFrame) -> dict[str, pd.Series | str]:
    """Each column as floats, or the reason why not. Where 1,234 could be either, the other columns decide."""
    marks = {name: _marks(column) for name, column in cells.items() if not holds_numbers(column)}
    certain = "".join({one for one in marks.values() if len(one) == 1})
    usual = certain if len(certain) == 1 else ""
    return {
        name: _parse(column, marks[name], usual) if name in marks else column.astype(float)
        for name, column in cells.items()
    }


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
