"""What a column's heading says: which column it is, whatever the spelling."""

import re
from collections.abc import Iterable

from genmetrics.errors import InputError, unknown
from genmetrics.metrics.catalogue import Metric, lookup
from genmetrics.metrics.directions import words

NAMESPACE = re.compile(r"^(metrics|params|tags|config|summary)[.:]\s*", re.IGNORECASE)  # MLflow's and W&B's
BOOKKEEPING = re.compile(
    r"unnamed \d+|.*__m(in|ax)|_(runtime|wandb.*)|_?(timestamp|wall ?time|date|created|(start|end) time|id|index)"
    r"|experiment id"
)


def plain_name(name: object) -> str:
    """A heading without a tracker's namespace, and in the catalogue's spelling if it is a metric's."""
    bare = NAMESPACE.sub("", str(name).strip())
    return metric.name if (metric := lookup(bare)) else bare


def column_key(name: object) -> str:
    """Equal for all the spellings of one heading."""
    return words(plain_name(name)).replace(" ", "") or str(name).strip()


def _cores(name: str) -> list[str]:
    """What is left of a heading without its unit, and then without each prefix such as `eval/` or `run - `."""
    bare = re.sub(r"\s*(\(.*\)|\[.*\]|[%↑↓])$", "", name.strip())
    return [bare, *(bare[mark.end() :] for mark in re.finditer(r"[/.:]| - ", bare))]


def matching(columns: Iterable[str], name: str) -> list[str]:
    """The columns that `name` could mean: itself, or else its other spellings, or else those with a prefix or unit."""
    columns, key = list(columns), column_key(name)
    return (
        [column for column in columns if column == name]
        or [column for column in columns if column_key(column) == key]
        or [column for column in columns if key in map(column_key, _cores(column))]
    )


def find_column(columns: Iterable[str], name: str) -> str:
    columns = list(columns)
    found = matching(columns, name)
    if not found:
        raise unknown("column", name, columns)
    if f"{found[0]} (2)" in columns:
        raise InputError(f"Two columns are called {found[0]!r}; rename one.")
    if len(found) > 1:
        raise InputError(f"{name!r} could be the column {' or '.join(map(repr, found))}; give its full name.")
    return found[0]


def declaration(name: str) -> Metric | None:
    """The catalogue's entry for a column, behind whatever loggers add: `eval_pl_alpha`, `train/global_step`."""
    for core in _cores(name):
        bare = re.sub(r"^(eval|train|val|valid|test|global)?_|_(epoch|step)$", "", core, flags=re.IGNORECASE)
        if metric := lookup(core) or lookup(bare) or lookup(re.sub(r"(?i)^global.?step$", "step", core)):
            return metric
    return None


def is_bookkeeping(name: str) -> bool:
    """Row numbers, times of day and W&B's copies of a column, which describe no model."""
    return any(BOOKKEEPING.fullmatch(form) for form in (name.casefold(), words(name)))
