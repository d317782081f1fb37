"""The commands that experiment on pretrained models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from genmetrics.cli.common import Format, Out, say, show
from genmetrics.errors import InputError, require

Models = Annotated[
    list[str] | None, Argument(metavar="[MODEL...]", help="Hub ids or folders. Default: the book's models.")
]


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
    """Measure series of pretrained models. Models that are stored and unchanged are skipped."""
    from genmetrics.pretrained import survey

    table = survey.survey(series or [], series_file, out, free_disk, say)
    brief = ["series", "hub_id", "measured", "loss", "bits_per_byte", "pl_alpha", "e_tpl_lambda"]
    show(table.filter(brief) if form == "table" else table.drop(columns=table.filter(regex="^passage_|^heads_")), form)
    if (missing := ~table.drop_duplicates("hub_id")["measured"]).any():
        raise InputError(f"{missing.sum()} of {len(missing)} models are not measured; run again to retry them.")


def fool(
    models: Models = None,
    out: Out = None,
    products_only: Annotated[
        bool, Option("--products-only", help="Measure the heads' products, and edit nothing.")
    ] = False,
) -> None:
    """Edit copies of pretrained models, and store each one's loss beside its metrics."""
    require("survey", "Editing pretrained models", "torch", "transformers")
    from genmetrics.pretrained import fooling

    say(f"Stored in {fooling.fool(models or [], out, products_only, say)}")


def prune(models: Models = None, out: Out = None) -> None:
    """Measure how fragile each matrix of a causal model is, and what plans for pruning it cost. It resumes."""
    require("survey", "Pruning pretrained models", "torch", "transformers")
    from genmetrics.pretrained.pruning import measuring

    say(f"Stored in {measuring.prune(models or [], out, say)}")
