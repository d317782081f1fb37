"""The notebook that this kernel is running: its parameters, and the numbers that its text quotes."""

import ast
import html
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import HTML, display
from myst_nb import glue

from genmetrics.analysis.describe import select_columns
from genmetrics.errors import choose, unknown
from genmetrics.metrics.catalogue import as_list
from genmetrics.stats.bootstrap import Estimate
from genmetrics.system.downloads import at_hand, registry
from genmetrics.system.files import write_bytes
from genmetrics.system.locations import data_file
from genmetrics.tables.writing import to_csv

BUILDING = "GENMETRICS_BUILD"  # set in the environment while the book is built
RESULT_COLUMNS = ["key", "value", "low", "high", "n", "study", "convention", "data_hash"]


@dataclass
class Page:
    name: str = "notebook"
    output: Path | None = None
    as_written: bool = True  # no parameter asks for other runs, metrics or targets than those that the text is about
    source: dict[str, Any] = field(default_factory=dict)  # the attrs of the table that numbers come from by default
    results: dict[str, tuple[Any, ...]] = field(default_factory=dict)


page = Page()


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


def start(name: str, output: str | Path | None = None, study: Any = None, **others: Any) -> list[str] | None:
    """Begin a notebook: stop at a misspelt parameter, and save what follows in `output`, under this name.

    Returns `study` as a list, or None. If it or any of the `others` is given, the text's findings no longer apply.
    """
    if shell := get_ipython():
        _check_injected(shell.user_ns["In"])
    as_written = not study and not any(others.values())
    vars(page).update(vars(Page(name, Path(output).expanduser() if output else None, as_written)))
    record({})
    if isinstance(study, os.PathLike) or (isinstance(study, str) and study and Path(study).exists()):
        return [str(study)]
    return as_list(study if isinstance(study, str) else map(str, study or [])) or None


def metrics(asked: str | Iterable[str] | None, usual: Iterable[str], table: pd.DataFrame) -> list[str]:
    """The `metrics` parameter in the catalogue's spelling, or the `usual` ones, and any `extra` metrics."""
    usual = select_columns(usual, table)
    chosen = list(dict.fromkeys([*(select_columns(as_list(asked), table) or usual), *table.attrs.get("extra", [])]))
    page.as_written &= chosen == usual
    return chosen


def target(asked: str, runs: pd.DataFrame, usual: str = "test_bleu") -> str:
    """The `target` parameter, which must be the gap or a score of these runs."""
    chosen = choose("target", asked, runs.filter(regex=r"^gap$|_(bleu|chrf|loss)$"))
    page.as_written &= chosen == usual
    return chosen


def findings() -> bool:
    """Whether the cells tagged `finding` are about these runs. The built book keeps them only if this was True."""
    if page.as_written:
        display({"text/plain": ""}, raw=True, metadata={"genmetrics": {"findings": True}})
    return page.as_written


def check(true: Any, sentence: str) -> None:
    """Tie a sentence to the result that it rests on. If it is false, the build fails and a notebook says so."""
    if not true:
        message = f"The text says: “{sentence}” These results no longer show that."
        if os.environ.get(BUILDING):
            raise AssertionError(message)
        display(HTML(f'<p class="aside">{html.escape(message)}</p>'))


def number(value: float, form: str = ".2f") -> str:
    form = form.replace("+", "+z") if form[0] in ",+" else "z" + form  # no −0.00
    return format(value, form).replace("-", "−") if math.isfinite(value) else "n/a"


def with_interval(found: Estimate, form: str = ".2f") -> str:
    ends = "" if math.isnan(found.low) else f" [{number(found.low, form)}, {number(found.high, form)}]"
    return number(found.value, form) + ends


def save(name: str, content: bytes) -> None:
    if page.output:
        write_bytes(page.output / f"{page.name}-{name}", content)


def record(numbers: dict[str, Estimate], source: pd.DataFrame | None = None) -> None:
    attrs = page.source if source is None else source.attrs
    for key, found in numbers.items():
        convention = next((name for name in ("textbook", "weightwatcher") if name in key), "published")
        row = (
            found.value,
            found.low,
            found.high,
            found.n or math.nan,
            attrs.get("study"),
            convention,
            attrs.get("data_hash"),
        )
        page.results[key] = (f"{page.name}.{key}", *row)
    table = pd.DataFrame(page.results.values(), columns=RESULT_COLUMNS).astype({"n": "Int64"})
    save("results.csv", to_csv(table).encode())


def quote(form: str = ".2f", source: pd.DataFrame | None = None, **numbers: float | Estimate | pd.Series) -> None:
    """Offer numbers to the text, as ``{glue:text}`KEY``` and, with the interval, as ``{glue:text}`KEY_ci```.

    Each is a number, an estimate or a row of `stats.summary`. They are saved in the notebook's results, with the study
    and hash of the table `source`; by default that is the first table given to `evidence`.
    """
    found = {}
    for key, value in numbers.items():
        if isinstance(value, pd.Series):
            value = Estimate(value["value"], value["low"], value["high"], int(value["n"]))
        if isinstance(value, Estimate):
            glue(f"{key}_ci", with_interval(value, form), display=False)
        found[key] = value if isinstance(value, Estimate) else Estimate(float(value))
        glue(key, number(found[key].value, form), display=False)
    record(found, source)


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
