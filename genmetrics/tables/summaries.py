"""Rows of statistics, such as the mean under a column, which must not count as models; and mixed units."""

import numpy as np
import pandas as pd

from genmetrics.errors import InputError
from genmetrics.tables.names import words
from genmetrics.tables.numbers import filled, holds_numbers, is_number

NEVER_MODELS = r"(grand |sub)?totals?|summe|gesamt|std\.? ?(dev\.?)?|stdev|standard (deviation|error)|variance"
CENTRES = r"mean|average|avg\.?|median|mittelwert"
OTHERS = r"sum|count|min(imum)?|max(imum)?|sd|sem|var|25%|50%|75%"
MOST_CLOSING = 8


def _says(column: pd.Series, *labels: str) -> np.ndarray:
    return column.str.fullmatch(f"(?i:({'|'.join(labels)}):?)").to_numpy(bool)


def labelled_rows(table: pd.DataFrame, quality: str) -> np.ndarray:
    """The rows whose label names a statistic. "mean" and "max" can also be values of a setting, such as the pooling."""
    found = np.zeros(len(table), bool)
    for place, (name, column) in enumerate(table.items()):
        if holds_numbers(column) or not (centres := _says(column, NEVER_MODELS, CENTRES, "sum")).any():
            continue
        rows = _says(column, NEVER_MODELS, CENTRES, OTHERS)
        rest = column[~rows & filled(column)]
        numeric = len(rest) > 0 and is_number(rest).all()
        closing = rows[rows.argmax() :].all() and column[rows].is_unique and not rows.all()
        names_models = place == 0 and rest.is_unique and len(rest) > rows.sum()
        if numeric:  # percentages in such a column are its values
            found |= rows & ~is_number(column) if len(rest) and rest.str.endswith("%").any() else rows
        elif closing and (_says(column, NEVER_MODELS).any() or _is_statistic(table[quality], rows)):
            found |= rows
        elif names_models or (closing and (place == 0 or rest.empty)):
            raise InputError(
                f"{(table.index.name or 'row').capitalize()} {table.index[centres.argmax()]} has "
                f"{column[centres].iloc[0]!r} as its {name!r}, and looks like a row of statistics; "
                "delete it, or rename the model."
            )
    return found


def _is_statistic(column: pd.Series, rows: np.ndarray) -> bool:
    """Whether one of `rows` holds the mean, median or sum of the others, as far as its digits go."""
    text = column.astype(str).str.replace(",", ".").str.rstrip(" %")
    values = pd.to_numeric(text, errors="coerce").to_numpy(float)
    rounding = 0.51 * 10.0 ** -text[rows].str.partition(".")[2].str.len().clip(upper=9).to_numpy(float)
    statistics = pd.Series(values[~rows]).agg(["mean", "median", "sum"]).to_numpy()
    return bool((np.abs(values[rows] - statistics[:, None]) <= rounding).any())


def check_shares(cells: pd.Series, values: pd.Series) -> None:
    """An accuracy of 0.8 among 75 and 85 is a share among percentages, unlike one of 0.1, which may be chance."""
    shares, rest = values[values < 1], values[values >= 1]
    if len(shares) and len(rest) and "acc" in words(values.name) and rest.between(10, 100).all():
        marked = not holds_numbers(cells) and cells.str.endswith("%").any()
        if not marked and (100 * shares).between(rest.min() - 15, min(rest.max() + 15, 100)).all():
            raise InputError(
                f"The column {values.name!r} seems to mix shares ({shares.iloc[0]:g}) with percentages "
                f"({rest.iloc[0]:g}); write it in one unit, or every value with %."
            )


def check_closing_rows(numbers: pd.DataFrame) -> None:
    """Refuse a closing row with no label that is, in every column, the mean or the sum of the rows above."""
    values = numbers.to_numpy()[:, np.isfinite(numbers).all().to_numpy()]
    values = values[:, np.ptp(values, axis=0) > 0]
    for top in range(max(4, len(values) - MOST_CLOSING), len(values) if values.shape[1] > 1 else 0):
        total = values[:top].sum(0)
        for name, statistic in (("mean", total / top), ("sum", total)):
            precise = (statistic != statistic.round(1)).any()  # round numbers can agree by chance
            hits = np.isclose(values[top:], statistic, rtol=1e-7, atol=0).all(1)
            if precise and hits.any() and (np.ptp(values[:top], axis=0) > 0).all():
                raise InputError(
                    f"{(numbers.index.name or 'row').capitalize()} {numbers.index[top + hits.argmax()]} is the {name} "
                    "of the rows above it; delete the rows of statistics."
                )
