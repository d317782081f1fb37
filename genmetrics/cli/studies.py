"""The commands that fill a folder with runs: `track` and `study`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import genmetrics
from genmetrics.cli.common import Extra, Format, Out, say, show

if TYPE_CHECKING:
    import pandas as pd

study_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Train and measure the runs of a study file.")

StudyName = Annotated[str, Argument(metavar="NAME|FILE", help="One of the book's studies, or a study file.")]
Jobs = Annotated[
    int | None, Option(metavar="N", help="Local worker processes. Default: one per core, as far as memory allows.")
]
StudyDevice = Annotated[str | None, Option(metavar="NAME", help="cpu or cuda. Default: as in the study file.")]


def _report_runs(rows: "pd.DataFrame", folder: Path | None) -> None:
    from genmetrics.system.locations import results_folder

    states = Counter(rows.groupby("run")["status"].last())
    say(f"{', '.join(f'{count} {state}' for state, count in states.items())} in {results_folder(folder)}")


def track(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="Each holds the checkpoints of one run.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder of results.")],
    base: Annotated[str | None, Option(metavar="SOURCE", help="The model that the runs started from.")] = None,
    settings: Annotated[Path | None, Option(metavar="TABLE", help="A column `run`, and a row for each folder.")] = None,
    extra: Extra = None,
) -> None:
    """Measure the new checkpoints of your training runs, and join the scores that were logged."""
    rows = genmetrics.track(folders, out, base=base, settings=settings, extra=extra, progress=True)
    for why in rows.attrs["skipped"]:
        say(f"Left out {why}.")
    scores = ", ".join(rows.attrs["scores"]) or "none were found"
    say(f"{out} holds {len(rows)} checkpoints of {rows['run'].nunique()} runs. Logged values: {scores}.")


@study_app.command("run")
def run_study(
    study: StudyName,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers do the runs.")
    ] = None,
    wait: Annotated[float, Option(metavar="MINUTES", help="How long the scheduler may have no worker.")] = 10,
    device: StudyDevice = None,
) -> None:
    """Do the runs that are not stored yet. An interrupted call resumes."""
    rows = genmetrics.run_study(study, out, jobs=jobs, scheduler=scheduler, wait=wait, device=device, progress=True)
    _report_runs(rows, out)


@study_app.command()
def status(study: StudyName, out: Out = None, form: Format = "table") -> None:
    """Show what is done, and estimate the time left."""
    from genmetrics.translation.studies.plan import describe_status, study_status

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
    from genmetrics.translation.studies.runner import measure_study

    _report_runs(measure_study(study, to, out, jobs=jobs, device=device, progress=True), to)
