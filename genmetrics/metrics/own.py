"""A reader's functions, declared as the catalogue's metrics are."""

import inspect
import math
import runpy
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.metrics.catalogue import lookup
from genmetrics.metrics.declaration import Metric
from genmetrics.metrics.directions import direction

Functions = Mapping[str, Callable[..., float]]
Extra = Functions | str | Path
OFFERED = ("matrix", "initial", "role", "block", "shape")


def _defined_in(file: Path) -> dict[str, Any]:
    """The file runs as a script would, so it can import its neighbours."""
    if not file.is_file():
        raise InputError(f"There is no file {file}; `extra` names a Python file that defines your metrics.")
    sys.path.insert(0, folder := str(file.resolve().parent))
    try:
        defined = runpy.run_path(str(file), run_name="extra")
    except Exception as error:
        raise InputError(f"{file} does not run: {error!r}.") from error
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
        raise InputError(f"{file} defines no function of a matrix or its eigenvalues.")
    return functions


def functions_in(extra: Extra | None) -> dict[str, Callable[..., float]]:
    """A dictionary of functions as it is, or the public functions that a reader's Python file defines."""
    if isinstance(extra, Mapping):
        return {str(name): function for name, function in extra.items()}
    if not extra:
        return {}
    if not isinstance(extra, str | Path):
        raise InputError(f'`extra` is {{"name": function}} or the path of a Python file, not a {type(extra).__name__}.')
    return _defined_in(Path(extra).expanduser())


def _asks(function: Callable[..., float]) -> list[str]:
    """A default other than None shows another meaning, as the `initial` of numpy.sum has."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # a built-in, such as max
        return ["x"]
    free = {name: one.default for name, one in parameters.items() if name not in getattr(function, "keywords", ())}
    offered = [
        name
        for name, default in free.items()
        if name in OFFERED and (name in ("role", "shape") or default is None or default is inspect.Parameter.empty)
    ]
    return offered if next(iter(parameters), "") in offered else ["x", *offered]


def _number(value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        found = f"{array.size} of them" if array.size != 1 else f"a {type(value).__name__}"
        raise TypeError(f"it must give one number (NaN to pass over a matrix), not {found}")
    if math.isinf(number := float(array.item())):
        raise ValueError(f"it gives {number}, which has no place in a mean (NaN passes over a matrix)")
    return number


def _guarded(function: Callable[..., float]) -> Callable[..., float]:
    """It gets copies, since a matrix may be a view of a live model's weights, and must give a number."""
    asks = _asks(function)

    def call(*values: Any) -> float:
        given = {name: np.array(v) if isinstance(v, np.ndarray) else v for name, v in zip(asks, values, strict=True)}
        try:
            return _number(function(given.pop("x"), **given) if "x" in given else function(**given))
        except Exception as error:
            helper = getattr(function, "__module__", "") == "extra"
            hint = " If it is only a helper, start its name with an underscore." if helper else ""
            raise InputError(f"{error!r}.{hint}") from error

    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in asks]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def declare(extra: Extra | None, taken: Iterable[str] = ()) -> list[Metric]:
    """Smaller is better, unless the name holds a ↑. None may have a name that is `taken`."""
    functions, taken = functions_in(extra), {"guess", *taken}
    for name in functions:
        if name in taken or lookup(name):
            raise InputError(f"The new metric {name!r} is named like a stored column; call it something else.")
        if direction(name) == 1 and "↑" not in name:
            raise InputError(
                f"The new metric {name!r} is named like a score; rename it, or end its name with ↑ or ↓ to say which "
                "way is better."
            )
    return [
        Metric(name, "yours", function=_guarded(function), of_zero=True, larger_is_better="↑" in name)
        for name, function in functions.items()
    ]
