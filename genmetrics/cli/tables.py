"""The commands that read a table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import genmetrics
from genmetrics.cli.common import Convention, Format, show


def fit(
    file: Annotated[Path, Argument(metavar="FILE", help="Eigenvalues in .npy, or in text with one a line.")],
    convention: Convention = "published",
    xmin: Annotated[
        str, Option(metavar="RULE|NUMBER", help="peak, median or search for E-TPL and EXP; a number for all.")
    ] = "peak",
    form: Format = "table",
) -> None:
    """Fit a power law, a truncated power law and an exponential to eigenvalues."""
    show(genmetrics.fit(file, convention=convention, xmin=xmin).reset_index(), form)


def correlate(
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV or Parquet file with a row per model.")],
    quality: Annotated[str, Option(metavar="COLUMN", help="The column that the metrics should predict.")],
    lower_is_better: Annotated[bool, Option("--lower-is-better", help="The quality is a loss or an error.")] = False,
    metrics: Annotated[str | None, Option(metavar="A,B", help="Default: every other column of numbers.")] = None,
    by: Annotated[str | None, Option(metavar="A,B", help="Hold these columns fixed: a ranking for each group.")] = None,
    method: Annotated[str, Option(metavar="NAME", help="spearman or kendall.")] = "spearman",
    form: Format = "table",
) -> None:
    """Rank the metrics in your own table. Positive means that a metric points the right way."""
    show(
        genmetrics.correlate(table, quality, lower_is_better=lower_is_better, metrics=metrics, by=by, method=method),
        form,
    )
