"""What a column's heading says: which column it is, whatever the spelling."""

import re
from collections.abc import Iterable

from genmetrics.errors import InputError, unknown

Names = str | Iterable[str] | None
# MLflow's and W&B's, and Optuna's
NAMESPACE = re.compile(r"^((metrics|params|tags|config|summary)[.:]\s*|(params|user_attrs)_)", re.IGNORECASE)
BOOKKEEPING = re.compile(
    r"unnamed \d+|.*__m(in|ax)|_(runtime|wandb.*)|_?(timestamp|wall ?time|date|created|(start|end) time|id|index)"
    r"|experiment id"
)


def as_list(names: Names) -> list[str]:
    """Names given as a list, or in one string with commas as on a command line."""
    parts = names.split(",") if isinstance(names, str) else names if names is not None else []
    return [part.strip() for part in parts if part.strip()]


def words(name: object) -> str:
    """`valLoss`, `Val Loss` and `val/loss` are all "val loss"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|[↑↓]", spaced.casefold()))


def column_key(name: object) -> str:
    """Equal for all the spellings of one heading."""
    return words(NAMESPACE.sub("", str(name).strip())).replace(" ", "") or str(name).strip()


def cores(name: str) -> list[str]:
    """What is left of a heading without its unit, and then without each prefix such as `eval/` or `run - `."""
    bare = re.sub(r"\s*(\(.*\)|\[.*\]|[%↑↓])$", "", name.strip())
    return [bare, *(bare[mark.end() :] for mark in re.finditer(r"[/.:]| - ", bare))]


def matching(columns: Iterable[str], name: str) -> list[str]:
    """The columns that `name` could mean: itself, or else its other spellings, or else those with a prefix or unit."""
    columns, key = list(columns), column_key(name)
    return (
        [column for column in columns if column == name]
        or [column for column in columns if column_key(column) == key]
        or [column for column in columns if key in map(column_key, cores(column))]
    )


def named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    return [column for name in names for column in columns if column_key(column) == column_key(name)]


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


def split_names(names: Names, columns: Iterable[str]) -> list[str]:
    """As `as_list`, but a comma within one of the `columns`, as in `acc,none`, parts nothing."""
    if not isinstance(names, str):
        return as_list(names)
    whole = sorted((re.escape(column) for column in columns if "," in column), key=len, reverse=True)
    return as_list(re.findall("|".join([*(rf"\s*{one}(?=,|$)" for one in whole), "[^,]+"]), names))


def is_bookkeeping(name: str) -> bool:
    """Row numbers, times of day and W&B's copies of a column, which describe no model."""
    return any(BOOKKEEPING.fullmatch(form) for form in (name.casefold(), words(name)))
