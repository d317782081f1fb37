"""The commands that measure weights."""

from collections import Counter
from typing import Annotated

from typer import Argument, Option

import genmetrics
from genmetrics.cli.common import Convention, Format, say, show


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
