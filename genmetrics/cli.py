"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import genmetrics
from genmetrics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
study_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Train and measure the runs of a study file.")
app.add_typer(study_app, name="study")

Format = Annotated[Literal["table", "csv", "json"], Option("--format", help="How to print the results.")]
Convention = Annotated[str, Option(metavar="NAME", help="How tails are fitted: published, textbook or weightwatcher.")]
StudyName = Annotated[str, Argument(metavar="NAME|FILE", help="One of the book's studies, or a study file.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The folder of results. Default: a compendium's data/, else results/.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="Local worker processes. Default: one per core.")]
StudyDevice = Annotated[str | None, Option(metavar="NAME", help="cpu or cuda. Default: as in the study file.")]


def say(message: str) -> None:
    print(message, file=sys.stderr)


def show(table: "pd.DataFrame", form: str) -> None:
    from genmetrics.output import render

    sys.stdout.write(render(table, form))


def _version(asked: bool) -> None:
    if asked:
        print(genmetrics.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Judge a model from its weights alone, and test whether that works."""


@app.command()
def analyze(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Weights files, folders or Hugging Face ids.")],
    layers: Annotated[bool, Option("--layers", help="A row per matrix, and every skipped tensor by name.")] = False,
    init: Annotated[str | None, Option(metavar="SOURCE", help="The initial weights, for the distance metrics.")] = None,
    metrics: Annotated[str | None, Option(metavar="A,B|all", help="Default: those that need only eigenvalues.")] = None,
    convention: Convention = "published",
    xmin: Annotated[
        str, Option(metavar="RULE", help="Where E-TPL and EXP tails start: peak, median or search.")
    ] = "peak",
    include: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only matrices with such names; repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="No matrices with such names; repeatable.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="Where eigenvalues are taken: cpu or cuda.")] = "cpu",
    form: Format = "table",
) -> None:
    """Measure models from their weights, side by side."""
    import pandas as pd

    results = {}
    for source in dict.fromkeys(sources):
        result = results[source] = genmetrics.analyze(
            source, init=init, metrics=metrics, convention=convention, xmin=xmin,
            include=include or (), exclude=exclude or (), device=device, progress=True,
        )  # fmt: skip
        say(f"{source}: {len(result.layers)} matrices, {result.coverage:.1%} of {result.parameters:,} parameters")
        for reason, count in Counter(result.skipped["note"]).items():
            names = result.skipped["layer"][result.skipped["note"] == reason]
            say(f"  skipped {count} ({reason}): {', '.join(names) if layers or count < 3 else f'{names.iloc[0]}, ...'}")
        if result.note:
            say(f"  note: {result.note}")
    settings = {"convention": convention.lower(), "xmin": xmin.lower()}
    if layers:
        table = pd.concat({source: result.layers for source, result in results.items()}, names=["model"])
        show(table.reset_index(level=0).assign(**({} if form == "table" else settings)), form)
    elif form == "table":
        say("Fits: convention {convention}, xmin rule {xmin}".format(**settings))
        show(
            pd.DataFrame({source: result.summary for source, result in results.items()}).reset_index(names="metric"),
            form,
        )
    else:
        rows = [
            {
                "model": source,
                **one.summary,
                "matrices": len(one.layers),
                "coverage": one.coverage,
                **settings,
                "note": one.note,
            }
            for source, one in results.items()
        ]
        show(pd.DataFrame(rows), form)


@app.command()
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


@app.command()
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


def _report_runs(rows: "pd.DataFrame", folder: Path | None) -> None:
    from genmetrics.locations import results_folder

    states = Counter(rows.groupby("run")["status"].last())
    say(f"{', '.join(f'{count} {state}' for state, count in states.items())} in {results_folder(folder)}")


@study_app.command("run")
def run_study(
    study: StudyName,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers do the runs.")
    ] = None,
    device: StudyDevice = None,
) -> None:
    """Do the runs that are not stored yet. An interrupted call resumes."""
    _report_runs(genmetrics.run_study(study, out, jobs=jobs, scheduler=scheduler, device=device, progress=True), out)


@study_app.command()
def status(study: StudyName, out: Out = None, form: Format = "table") -> None:
    """Show what is done, and estimate the time left."""
    from genmetrics.studies.plan import describe_status, study_status

    runs = study_status(study, out)
    if form == "table":
        print(describe_status(runs))
    else:
        show(runs, form)


@study_app.command()
def measure(
    study: StudyName,
    to: Annotated[Path, Option(metavar="DIR", help="A new folder for the measurements.")],
    out: Out = None,
    jobs: Jobs = None,
    device: StudyDevice = None,
) -> None:
    """Measure a study's kept weights again, without training."""
    from genmetrics.studies.runner import measure_study

    _report_runs(measure_study(study, to, out, jobs=jobs, device=device, progress=True), to)


@app.command()
def survey(
    series: Annotated[
        list[str] | None, Argument(metavar="[SERIES...]", help="Default: every series in the file.")
    ] = None,
    series_file: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV with the columns series and hub_id.")
    ] = None,
    out: Out = None,
    free_disk: Annotated[bool, Option("--free-disk", help="Delete each download once it is measured.")] = False,
    form: Format = "table",
) -> None:
    """Measure series of pretrained models. Models that are already stored are skipped."""
    from genmetrics.studies import survey

    table = survey.survey(series or [], series_file, out, free_disk, say)
    brief = ["series", "hub_id", "measured", "loss", "pl_alpha", "e_tpl_lambda"]
    show(table.filter(brief) if form == "table" else table.drop(columns=table.filter(regex="^passage_|^heads_")), form)
    if (missing := ~table.drop_duplicates("hub_id")["measured"]).any():
        raise InputError(f"{missing.sum()} of {len(missing)} models are not measured; run again to retry them.")


@app.command()
def book(folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Write the book's sources and data to a folder, and build it there."""
    from genmetrics.compendium import write_and_build

    print(write_and_build(folder))


def main() -> None:
    try:
        sys.exit(app(standalone_mode=False) or 0)
    except typer.TyperException as error:
        valid = getattr(error, "option_name", None) and getattr(error, "ctx", None)
        options = [name for one in valid.command.params for name in one.opts if name.startswith("-")] if valid else []
        say(error.format_message() + (f" The options are: {', '.join(options)}." if options else ""))
        sys.exit(2)
    except InputError as error:
        say(str(error))
        sys.exit(1)
    except OSError as error:
        say(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.")
        sys.exit(1)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
