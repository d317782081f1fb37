"""The options and the output that the commands share."""

import io
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from genmetrics.system.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

Format = Annotated[Literal["table", "csv", "json"], Option("--format", help="How to print the results.")]
Convention = Annotated[str, Option(metavar="NAME", help="How tails are fitted: published, textbook or weightwatcher.")]
Extra = Annotated[Path | None, Option(metavar="FILE", help="A Python file whose functions are metrics of your own.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The folder of results. Default: a compendium's data/, else results/.")
]


def say(message: str) -> None:
    print(printable(message, keep="\n"), file=sys.stderr)


def as_shown(text: object, keep: str = "") -> str:
    """With control characters, and those that the encoding of standard output lacks, spelt out."""
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text, keep).encode(encoding, "backslashreplace").decode(encoding)


def write(text: str) -> None:
    sys.stdout.write(as_shown(text, keep="\n"))


def screen_width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def show(table: "pd.DataFrame", form: str, digits: int = 5) -> None:
    """CSV is UTF-8 whatever the console's encoding, so that no name is lost on the way to a file."""
    from genmetrics.tables.writing import to_csv, to_json, to_terminal

    if form == "table":
        width = screen_width() if sys.stdout.isatty() else None
        write(to_terminal(table, width, digits, as_shown))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(to_csv(table) if form == "csv" else to_json(table))
