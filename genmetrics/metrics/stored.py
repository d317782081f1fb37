"""Metrics from stored eigenvalues: the catalogue's, and a reader's own."""

import inspect
import math
import numbers
import runpy
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError, choose, unknown
from genmetrics.metrics import layers
from genmetrics.metrics.catalogue import BASELINES, METRICS, lookup, needing_only
from genmetrics.spectra.fits import CONVENTIONS, XMIN_RULES
from genmetrics.spectra.randomness import looks_random
from genmetrics.weights.roles import roles_of

Functions = dict[str, Callable[..., float]]
Extra = Mapping[str, Callable[..., float]] | str | Path


def describe(spectra: pd.DataFrame, *, convention: str = "published", xmin: str = "peak") -> pd.DataFrame:
    """The metrics of each row of `load_spectra` or `load_pretrained_layers`, and whether it is `close_to_random`."""
    convention, xmin = choose("convention", convention, CONVENTIONS), choose("xmin rule", xmin, XMIN_RULES)
    found = [
        layers.describe(values, (rows, columns), needing_only(), convention, xmin).values
        | {"close_to_random": looks_random(values, (rows, columns))}
        for values, rows, columns in zip(spectra["eigenvalues"], spectra["rows"], spectra["columns"], strict=True)
    ]
    return pd.DataFrame(found, spectra.index)


def functions_in(extra: Extra | None) -> Functions:
    """A dictionary of functions as it is, or the public functions that a reader's Python file defines."""
    if isinstance(extra, Mapping):
        return dict(extra)
    if not extra:
        return {}
    if not Path(extra).is_file():
        raise InputError(f"There is no file {extra}; `extra` names a Python file that defines your metrics.")
    defined = runpy.run_path(str(extra), run_name="extra")
    found = {
        name: value for name, value in defined.items() if getattr(value, "__module__", "") == "extra" and name[0] != "_"
    }
    if not found:
        raise InputError(f"{extra} defines no function of the eigenvalues.")
    return found


def _values(name: str, function: Callable[..., float], spectra: pd.DataFrame, keys: list[str]) -> list[float]:
    wanted = {"role", "shape"} & set(inspect.signature(function).parameters if inspect.isfunction(function) else ())
    roles = roles_of(list(spectra["layer"].unique()))
    values: list[float] = []
    for matrix in spectra.itertuples():
        known: dict[str, Any] = {
            "role": getattr(matrix, "role", roles[matrix.layer]),
            "shape": (matrix.rows, matrix.columns),
        }
        try:
            value = function(matrix.eigenvalues.copy(), **{key: known[key] for key in wanted})
            if not isinstance(value, numbers.Real) and not (isinstance(value, np.ndarray) and value.ndim == 0):
                raise TypeError(f"it must give one number (NaN to pass over a matrix), not a {type(value).__name__}")
            values.append(float(value))
        except Exception as error:
            place = ", ".join(f"{key} {getattr(matrix, key)}" for key in keys)
            raise InputError(f"The new metric {name!r} fails on {matrix.layer} ({place}): {error!r}") from error
    return values


def apply_extra(table: pd.DataFrame, spectra: pd.DataFrame, keys: list[str], extra: Extra) -> pd.DataFrame:
    """Add each function's mean over the matrices that give it a finite value."""
    values, functions = spectra[keys].copy(), functions_in(extra)
    for name, function in functions.items():
        if name in table or lookup(name) or name == "guess":
            raise InputError(f"The new metric {name!r} has the name of a stored column; call it something else.")
        values[name] = [value if math.isfinite(value) else math.nan for value in _values(name, function, spectra, keys)]
    joined = table.join(values.groupby(keys).mean(), on=keys)
    joined.attrs = table.attrs | {"extra": list(functions)}
    return joined


def select_columns(asked: Iterable[str], table: pd.DataFrame) -> list[str]:
    """Metrics of a table of runs or models, in the catalogue's spelling. "all" stands for the catalogue."""
    own = table.attrs.get("extra", [])
    valid = [name for name in (*METRICS, *BASELINES, *own) if name in table or name == "larger_norm"]
    found = []
    for name in asked:
        spelt = metric.name if (metric := lookup(name)) else name
        if name != "all" and spelt not in valid and not (metric and spelt in table):
            raise unknown("metric", name, valid)
        found += [name for name in METRICS if name in table] if name == "all" else [spelt]
    return list(dict.fromkeys(found))
