"""The commands that measure weights."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import genmetrics
from genmetrics.cli.common import Convention, Extra, Format, say, show, write
from genmetrics.errors import InputError, choose
from genmetrics.system.terminal import printable, short_names

if TYPE_CHECKING:
    import pandas as pd

Xmin = Annotated[str, Option(metavar="RULE", help="Where E-TPL and EXP tails start: peak, median or search.")]
Include = Annotated[list[str] | None, Option(metavar="GLOB", help="Only matrices with such names; repeatable.")]
Exclude = Annotated[list[str] | None, Option(metavar="GLOB", help="No matrices with such names; repeatable.")]
Sort = Annotated[str | None, Option(metavar="COLUMN", help="Smallest first; write -COLUMN for largest first.")]


def _sort_column(sort: str | None, valid: Sequence[str]) -> str | None:
    from genmetrics.metrics.catalogue import lookup

    if sort is None:
        return None
    metric = lookup(name := sort.removeprefix("-"))
    return choose("column to sort by", metric.name if metric else name, valid)


def _sorted(table: "pd.DataFrame", column: str | None, sort: str | None) -> "pd.DataFrame":
    from genmetrics.weights.matrices import natural_order

    if column is None or sort is None:
        return table
    key = (lambda names: names.map(lambda name: tuple(natural_order(name)))) if column == "layer" else None
    return table.sort_values(column, ascending=not sort.startswith("-"), kind="stable", key=key)


def analyze(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Weights files, folders or Hugging Face ids.")],
    layers: Annotated[bool, Option("--layers", help="A row per matrix, and every skipped tensor by name.")] = False,
    sort: Sort = None,
    init: Annotated[str | None, Option(metavar="SOURCE", help="The initial weights, for the distance metrics.")] = None,
    metrics: Annotated[str | None, Option(metavar="A,B|all", help="Default: those that need only eigenvalues.")] = None,
    extra: Extra = None,
    convention: Convention = "published",
    xmin: Xmin = "peak",
    include: Include = None,
    exclude: Exclude = None,
    device: Annotated[str, Option(metavar="NAME", help="Where eigenvalues are taken: cpu or cuda.")] = "cpu",
    form: Format = "table",
) -> None:
    """Measure models from their weights, side by side."""
    import pandas as pd

    from genmetrics.analysis.analyze import IDENTITY, chosen_metrics
    from genmetrics.cli import views
    from genmetrics.metrics.own import functions_in
    from genmetrics.metrics.values import columns_of

    chosen = chosen_metrics(metrics, init is not None, own := functions_in(extra))
    names = [metric.name for metric in chosen]
    column = _sort_column(sort, IDENTITY + columns_of(chosen) if layers else names)
    results = {}
    for source in dict.fromkeys(sources):
        results[source] = genmetrics.analyze(
            source, init=init, metrics=metrics, extra=own, convention=convention, xmin=xmin,
            include=include or (), exclude=exclude or (), device=device, progress=True,
        )  # fmt: skip
        if len({result.is_update for result in results.values()}) > 1:
            adapter = next(name for name, result in results.items() if result.is_update)
            raise InputError(f"{adapter} is an adapter, whose update cannot stand beside whole models; use compare.")
        views.tell_analysis(source, results[source], layers)
    settings = {"convention": convention.lower(), "xmin": xmin.lower()}
    if form == "table":
        say("Fits: convention {convention}, xmin rule {xmin}".format(**settings))
    titles = dict(zip(results, short_names(list(results)), strict=True))

    if layers and form == "table":
        columns = columns_of(chosen)
        if metrics is None or metrics.lower() == "all":
            columns = [*own, *(name for name in views.FIRST_METRICS if name in columns)]
        for number, (source, result) in enumerate(results.items()):
            if len(results) > 1:
                write(("\n" if number else "") + f"{printable(titles[source])}\n")
            views.show_layers(_sorted(result.layers, column, sort), columns, 3, column)
        say("--format csv has every column.")
    elif layers:
        table = pd.concat({source: result.layers for source, result in results.items()}, names=["model"])
        show(_sorted(table.reset_index(level=0).assign(**settings), column, sort), form)
    else:
        rows = [
            {"model": source, **one.summary, "matrices": len(one.layers), "coverage": one.coverage, **settings}
            | {"note": one.note}
            for source, one in results.items()
        ]
        table = _sorted(pd.DataFrame(rows), column, sort)
        if form == "table":
            views.show_side_by_side(table.set_index(table["model"].map(titles))[names].T.rename_axis("metric"))
        else:
            show(table, form)


def compare(
    before: Annotated[str, Argument(metavar="BEFORE", help="A weights file, a folder or a Hugging Face id.")],
    after: Annotated[str, Argument(metavar="AFTER", help="The same, or a LoRA adapter of BEFORE.")],
    layers: Annotated[bool, Option("--layers", help="A row per pair of matrices.")] = False,
    sort: Sort = None,
    metrics: Annotated[str | None, Option(metavar="A,B", help="Default: those that need only eigenvalues.")] = None,
    convention: Convention = "published",
    xmin: Xmin = "peak",
    include: Include = None,
    exclude: Exclude = None,
    form: Format = "table",
) -> None:
    """Show what changed between two models: by role, by block, and which matrices moved most."""
    from genmetrics.analysis.analyze import IDENTITY
    from genmetrics.analysis.compare import MOVES, compared_metrics, paired_columns
    from genmetrics.cli import views

    if sort is not None and not layers:
        raise InputError("--sort orders the rows of --layers; give both.")
    columns = paired_columns(compared_metrics(metrics))
    column = _sort_column(sort, IDENTITY + MOVES + columns)
    result = genmetrics.compare(
        before, after, metrics=metrics, convention=convention, xmin=xmin,
        include=include or (), exclude=exclude or (), progress=True,
    )  # fmt: skip
    views.tell_comparison(result, layers)
    if layers and form == "table":
        shown = columns if metrics else ["stable_rank_before", "stable_rank_after", "pl_alpha_before", "pl_alpha_after"]
        views.show_layers(_sorted(result.layers, column, sort), MOVES + shown, 3, column)
    elif layers:
        show(_sorted(result.layers, column, sort).assign(convention=convention.lower(), xmin=xmin.lower()), form)
    elif form == "table":
        views.show_comparison(result)
    else:
        show(result.summary, form)
