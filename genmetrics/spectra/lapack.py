"""BLAS and LAPACK routines that work in place on a part of an array, and let other threads run meanwhile.

SciPy's Python wrappers copy such a part and hold the interpreter's lock. Its Cython interface does neither.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_blas, cython_lapack

_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _routine(module: Any, name: str) -> tuple[Callable[..., None], Any]:
    """The function, and its type of integer: SciPy can be built with 32 bits or 64."""
    exported = LowLevelCallable.from_cython(module, name)
    function = ctypes.CFUNCTYPE(None)(_address(exported.function, exported.signature.encode()))
    return function, ctypes.c_int if " int *" in exported.signature else ctypes.c_int64


def _pointers(arguments: tuple[Any, ...], integer: Any) -> list[Any]:
    pointers: list[Any] = []
    for argument in arguments:
        if isinstance(argument, str):
            pointers.append(argument.encode())
        elif isinstance(argument, np.ndarray):
            assert argument.dtype == np.float64 and argument[..., :1].flags.f_contiguous
            pointers.append(ctypes.c_void_p(argument.ctypes.data))
            if argument.ndim == 2:
                leading = len(argument) if argument.flags.f_contiguous else argument.strides[1] // 8
                pointers.append(ctypes.byref(integer(leading)))
        else:
            pointers.append(
                ctypes.byref(ctypes.c_double(argument) if isinstance(argument, float) else integer(argument))
            )
    return pointers


def blas(name: str, *arguments: Any) -> None:
    """Call a routine with its Fortran arguments. A matrix, in column order, also stands for its leading dimension."""
    function, integer = _routine(cython_blas, name)
    function(*_pointers(arguments, integer))


def lapack(name: str, *arguments: Any) -> None:
    """The same, without the last argument, which reports a failure."""
    function, integer = _routine(cython_lapack, name)
    info = integer()
    function(*_pointers(arguments, integer), ctypes.byref(info))
    if info.value:
        raise np.linalg.LinAlgError(f"{name} failed with code {info.value}")
