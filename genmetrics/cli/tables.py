"""The commands that read a table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import genmetrics
from genmetrics.cli.common import Convention, Format, show, write
from genmetrics.errors import InputError


def fit(
    file: Annotated[Path, Argument(metavar="FILE", help="Eigenvalues: .npy, text with one a line, or a table.")],
    convention: Convention = "published",
    xmin: Annotated[
        str, Option(metavar="RULE|NUMBER", help="peak, median or search for E-TPL and EXP; a number for all.")
    ] = "peak",
    form: Format = "table",
) -> None:
    """Fit a power law, a truncated power law and an exponential to eigenvalues."""
    show(genmetrics.fit(file, convention=convention, xmin=xmin).reset_index(), form)


def correlate(
    table: Annotated[
        Path,
        Argument(
            metavar="TABLE", help="CSV, a workbook, JSON lines, Parquet, a tracker's export, or a folder of results."
        ),
    ],
    quality: Annotated[str, Option(metavar="COLUMN", help="The column that the metrics should predict.")],
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="For a quality whose name does not say so.")
    ] = False,
    higher_is_better: Annotated[bool, Option("--higher-is-better", help="Likewise.")] = False,
    metrics: Annotated[str | None, Option(metavar="A,B", help="Default: every other column of numbers.")] = None,
    by: Annotated[str | None, Option(metavar="A,B", help="Hold these columns fixed: a ranking for each group.")] = None,
    run: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="The column (or A,B) that names each row's run. Default: run, run_id and the like."
        ),
    ] = None,
    higher: Annotated[str | None, Option(metavar="A,B", help="Other columns that are better when higher.")] = None,
    lower: Annotated[str | None, Option(metavar="A,B", help="Other columns that are better when lower.")] = None,
    method: Annotated[str, Option(metavar="NAME", help="spearman or kendall.")] = "spearman",
    form: Format = "table",
) -> None:
    """Rank the metrics in your own table. Positive means that a metric points the right way."""
    if lower_is_better and higher_is_better:
        raise InputError("Give --lower-is-better or --higher-is-better, not both.")
    found = genmetrics.correlate(
        table, quality, lower_is_better=lower_is_better if lower_is_better or higher_is_better else None,
        metrics=metrics, by=by, run=run, method=method, higher=higher, lower=lower,
    )  # fmt: skip
    if form == "table":
        write(
            f"Against {quality!r}, where {found['quality_direction'][0]}. Positive: the metric points the right way.\n"
        )
        if (found["direction"] == "unknown").any():
            write("Where the direction is unknown, positive: higher values go with better models.\n")
        write("\n")
        in_runs = ["within_runs", "regret", "runs"] if "regret" in found else []
        shown = [*found.columns[: found.columns.get_loc("n") + 1], *in_runs, "kind", "direction", "note"]
        found = found[shown].round(dict.fromkeys(["correlation", "low", "high", "within_runs"], 3))
    show(found, form)
