"""What a notebook starts from: its checked parameters, and the published values."""

import ast
import os
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython

from genmetrics.book.checks import Guard
from genmetrics.book.notebook import Page, page
from genmetrics.errors import choose, unknown
from genmetrics.runs.columns import scores_of, select_columns, usual_target
from genmetrics.system.downloads import at_hand, registry
from genmetrics.system.locations import data_file
from genmetrics.tables.names import as_list


def _assigned(source: str) -> list[str]:
    statements = [node for node in ast.parse(source).body if isinstance(node, ast.Assign)]
    return [target.id for node in statements for target in node.targets if isinstance(target, ast.Name)]


def _check_injected(cells: list[str]) -> None:
    """papermill puts its parameters in a cell after the notebook's own, and only warns about a misspelt one."""
    for own, injected in pairwise(cells):
        if injected.startswith("# Parameters\n"):
            for name in _assigned(injected):
                if name not in _assigned(own):
                    raise unknown("notebook parameter", name, _assigned(own))


def start(name: str, output: str | Path | None = None, study: Any = None) -> list[str] | None:
    """Begin a notebook: stop at a misspelt parameter, and save what follows in `output`, under this name.

    Returns `study` as a list, or None.
    """
    vars(page).update(vars(Page(name, Path(str(output)).expanduser() if output else None)))
    if shell := get_ipython():
        _check_injected(shell.user_ns["In"])
        shell.ast_transformers = [*(one for one in shell.ast_transformers if not isinstance(one, Guard)), Guard()]
    if isinstance(study, os.PathLike) or (isinstance(study, str) and study and Path(study).exists()):
        return [str(study)]
    return as_list(study if isinstance(study, str) else map(str, study or [])) or None


def flag(name: str, value: Any) -> bool | None:
    """A parameter that is true, false or not given. papermill passes `false` and `no` on as text."""
    meanings = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "none": None}
    return meanings[choose(f"value of {name}", str(value), meanings)]


def metrics(asked: str | Iterable[str] | None, usual: Iterable[str], table: pd.DataFrame) -> list[str]:
    """The `metrics` parameter in the catalogue's spelling, or those of the `usual` ones that the table has; and any
    `extra` metrics."""
    usual = [name for name in usual if name in table or name in ("all", "larger_norm")]
    return select_columns([*(as_list(asked) or usual), *table.attrs.get("extra", [])], table)


def target(asked: str | None, runs: pd.DataFrame) -> str:
    """The `target` parameter, which must be a score of these runs. By default test BLEU, or else a held-out loss."""
    return usual_target(runs) if asked is None else choose("target", asked, scores_of(runs))


def published(name: str) -> pd.DataFrame:
    """What the paper reports: "time_wise" (the medians of its Fig. 4), "optima" (Fig. 2) or "spectra" (Fig. 1).

    The spectra do not come with the book. The table is empty unless the folder in GENMETRICS_DATA holds them.
    """
    if choose("published table", name, ["time_wise", "optima", "spectra"]) == "spectra":
        files = {file.split("_")[-2]: at_hand(file) for file in registry() if file.startswith("spectra/")}
        found = {fit: np.sort(np.load(path)) for fit in ("good", "mediocre", "bad") if (path := files[fit])}
        return pd.Series(found, dtype=object).to_frame("eigenvalues")
    table = pd.read_csv(data_file(f"published/{name}.csv"), index_col=0)
    table.attrs["study"] = "published"
    return table
