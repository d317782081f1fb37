"""The options and the output that the commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

if TYPE_CHECKING:
    import pandas as pd

Format = Annotated[Literal["table", "csv", "json"], Option("--format", help="How to print the results.")]
Convention = Annotated[str, Option(metavar="NAME", help="How tails are fitted: published, textbook or weightwatcher.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The folder of results. Default: a compendium's data/, else results/.")
]


def say(message: str) -> None:
    print(message, file=sys.stderr)


def show(table: "pd.DataFrame", form: str) -> None:
    from genmetrics.output import render

    sys.stdout.write(render(table, form))
