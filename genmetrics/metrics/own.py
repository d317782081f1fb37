"""A reader's own metrics: finding the functions, and applying them to stored eigenvalues."""

import inspect
import math
import runpy
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError
from genmetrics.metrics.catalogue import lookup
from genmetrics.metrics.directions import predictor_directions
from genmetrics.weights.roles import roles_of

Functions = dict[str, Callable[..., float]]
Extra = Mapping[str, Callable[..., float]] | str | Path
STORED = "eigenvalues_stored"  # the column that marks the rows on which a new metric was tried


def _defined_in(file: Path) -> Functions:
    """The file runs as a script would, so it can import its neighbours."""
    if not file.is_file():
        raise InputError(f"There is no file {file}; `extra` names a Python file that defines your metrics.")
    sys.path.insert(0, folder := str(file.resolve().parent))
    try:
        defined = runpy.run_path(str(file), run_name="extra")
    finally:
        sys.path.remove(folder)
    public = [
        name
        for name, value in defined.items()
        if name[0] != "_" and (isinstance(value, partial) or getattr(value, "__module__", "") == "extra")
    ]
    found = {name: defined.get(name) for name in defined.get("__all__", public)}
    functions = {name: value for name, value in found.items() if callable(value) and not inspect.isclass(value)}
    if not functions:
        raise InputError(f"{file} defines no function of the eigenvalues.")
    return functions


def functions_in(extra: Extra | None) -> Functions:
    """A dictionary of functions as it is, or the public functions that a reader's Python file defines."""
    if isinstance(extra, Mapping):
        return {str(name): function for name, function in extra.items()}
    if not extra:
        return {}
    if not isinstance(extra, str | Path):
        raise InputError(f'`extra` is {{"name": function}} or the path of a Python file, not a {type(extra).__name__}.')
    return _defined_in(Path(extra).expanduser())


def _asks_for(function: Callable[..., float]) -> set[str]:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # a built-in, such as max
        return set()
    return {"role", "shape"} & set(parameters) - set(function.keywords if isinstance(function, partial) else ())


def _number(value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        found = f"{array.size} of them" if array.size != 1 else f"a {type(value).__name__}"
        raise TypeError(f"it must give one number (NaN to pass over a matrix), not {found}")
    if math.isinf(number := float(array.item())):
        raise ValueError(f"it gives {number}, which has no place in a mean (NaN passes over a matrix)")
    return number


def _values(name: str, function: Callable[..., float], spectra: pd.DataFrame, keys: list[str]) -> list[float]:
    wanted, values = _asks_for(function), []
    for matrix in spectra.itertuples():
        known: dict[str, Any] = {"role": matrix.role, "shape": (matrix.rows, matrix.columns)}
        try:
            values.append(_number(function(matrix.eigenvalues.copy(), **{key: known[key] for key in wanted})))
        except Exception as error:
            place = ", ".join(f"{key} {getattr(matrix, key)}" for key in keys)
            hint = ". If it is only a helper, start its name with an underscore." * (
                getattr(function, "__module__", "") == "extra"
            )
            raise InputError(f"The new metric {name!r} fails on {matrix.layer} ({place}): {error!r}{hint}") from error
    return values


def apply_extra(table: pd.DataFrame, spectra: pd.DataFrame, keys: list[str], extra: Extra) -> pd.DataFrame:
    """Add each function's mean over the matrices that it does not pass over."""
    spectra = spectra[[np.isfinite(values).all() for values in spectra["eigenvalues"]]]  # not those of a diverged run
    if "role" not in spectra:
        spectra = spectra.assign(role=spectra["layer"].map(roles_of(list(spectra["layer"].unique()))))
    values, functions = spectra[keys].assign(**{STORED: 1.0}), functions_in(extra)
    for name, function in functions.items():
        if name in table or lookup(name) or name in ("guess", STORED):
            raise InputError(f"The new metric {name!r} is named like a stored column; call it something else.")
        if False in predictor_directions(name) and "↑" not in name:
            raise InputError(
                f"The new metric {name!r} is named like a score; rename it, or end its name with ↑ or ↓ to say which "
                "way is better."
            )
        values[name] = _values(name, function, spectra, keys)
    joined = table.join(values.groupby(keys).mean(), on=keys)
    joined[STORED] = joined[STORED].notna()
    joined.attrs = table.attrs | {"extra": list(functions)}
    return joined
