"""Checks on what a reader passes to a notebook."""

import ast
import runpy
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from genmetrics.errors import InputError, unknown


def _assigned(source: str) -> list[str]:
    statements = [node for node in ast.parse(source).body if isinstance(node, ast.Assign)]
    return [target.id for node in statements for target in node.targets if isinstance(target, ast.Name)]


def check_injected(cells: list[str]) -> None:
    """papermill puts its parameters in a cell after the notebook's own, and only warns about a misspelt one."""
    for own, injected in pairwise(cells):
        if injected.startswith("# Parameters\n"):
            for name in _assigned(injected):
                if name not in _assigned(own):
                    raise unknown("notebook parameter", name, _assigned(own))


def new_metrics(extra: Any) -> dict[str, Callable[..., float]]:
    """Functions of the eigenvalues: a dictionary of them, or a Python file of the reader's, all of whose own public
    functions count. papermill can pass only the file."""
    if not extra or isinstance(extra, Mapping):
        return dict(extra or {})
    if not Path(extra).is_file():
        raise InputError(f"There is no file {extra}; `extra` names a Python file that defines your metrics.")
    defined = runpy.run_path(str(extra), run_name="extra")
    found = {
        name: value for name, value in defined.items() if getattr(value, "__module__", "") == "extra" and name[0] != "_"
    }
    if not found:
        raise InputError(f"{extra} defines no function of the eigenvalues.")
    return found
