"""The notebook that this kernel is running, and the files that it saves."""

import html
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, display

from genmetrics.stats.bootstrap import Estimate
from genmetrics.system.files import write_together
from genmetrics.tables.writing import to_csv

NO_MATHS = "tex2jax_ignore mathjax_ignore"
RESULT_COLUMNS = ["key", "value", "low", "high", "n", "study", "convention", "data_hash"]


@dataclass
class Page:
    name: str = "notebook"
    output: Path | None = None
    source: dict[str, Any] = field(default_factory=dict)  # the attrs of the table that numbers come from by default
    results: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)  # all that it has saved, or is about to
    held: bool = False  # until a report is whole
    lacking: str = ""  # what the current section needs and does not have
    failed: list[str] = field(default_factory=list)  # the checks of the current cell


page = Page()


def note(text: str, **marks: str) -> None:
    """Show plain text as an aside."""
    style = "border-left: 3px solid #aaa; padding-left: 0.6em"
    display(
        HTML(f'<p class="aside {NO_MATHS}" style="{style}">{html.escape(text)}</p>'), metadata={"genmetrics": marks}
    )


def number(value: float, form: str = ".2f") -> str:
    form = form.replace("+", "+z") if form[0] == "+" else "z" + form  # no −0.00
    return format(value, form).replace("-", "−") if math.isfinite(value) else "n/a"


def with_interval(found: Estimate, form: str = ".2f") -> str:
    ends = f" [{number(found.low, form)}, {number(found.high, form)}]" if found.high - found.low > 1e-9 else ""
    return number(found.value, form) + ends


def save(files: dict[str, bytes]) -> None:
    """They take the place of what this notebook saved in the folder the last time, which a hidden file lists."""
    page.files |= files
    if page.output and not page.held:
        listing = page.output / f".{page.name}-files.json"
        earlier = json.loads(listing.read_bytes()) if listing.exists() else []
        contents = {page.output / f"{page.name}-{name}": content for name, content in files.items()}
        write_together(contents | {listing: json.dumps(list(page.files)).encode()})
        for name in set(earlier) - set(page.files):
            (page.output / f"{page.name}-{Path(name).name}").unlink(missing_ok=True)


def record(numbers: dict[str, Estimate], source: pd.DataFrame | None = None) -> None:
    attrs = page.source if source is None else source.attrs
    for key, found in numbers.items():
        convention = next((name for name in ("textbook", "weightwatcher") if name in key), "published")
        estimate = found.value, found.low, found.high, found.n or math.nan
        page.results[key] = (f"{page.name}.{key}", *estimate, attrs.get("study"), convention, attrs.get("data_hash"))
    if numbers:
        table = pd.DataFrame(page.results.values(), columns=RESULT_COLUMNS).astype({"n": "Int64"})
        save({"results.csv": to_csv(table).encode()})
