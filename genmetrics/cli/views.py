"""What `analyze` and `compare` show a person: a few columns that fit the screen, and remarks on standard error."""

import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import pandas as pd
from rich.cells import cell_len

from genmetrics.analysis.analyze import Analysis
from genmetrics.analysis.compare import Comparison
from genmetrics.analysis.findings import Finding, of_change, of_models
from genmetrics.cli.common import as_shown, say, screen_width, show, write
from genmetrics.errors import some
from genmetrics.system.terminal import printable, short_names, shorten
from genmetrics.tables.writing import as_cells
from genmetrics.weights.roles import ROLES, stack_of

FIRST_METRICS = ["stable_rank", "pl_alpha", "fro_dist", "e_tpl_lambda", "log_norm", "mp_softrank", "pl_ks_distance"]
NARROWEST_NAME, MOST_LISTED = 24, 5


def _width(table: pd.DataFrame, digits: int) -> int:
    return sum(2 + max(map(cell_len, column)) for column in as_cells(table, digits, as_shown)) - 2


def show_fitted(table: pd.DataFrame, name: str, needed: int) -> None:
    """The first `needed` columns and as many more as fit. The names in column `name` give way to the needed ones."""
    names = table[name].map(as_shown)
    room = max(NARROWEST_NAME, screen_width() - _width(table.iloc[:, :needed].drop(columns=name), 3) - 2)
    if names.str.len().max() > room:  # first drop what says least: `.weight`, and how the blocks' names all begin
        stacks = [stack.split(".") for stack in map(stack_of, names) if stack]
        same = takewhile(lambda parts: len(set(parts)) == 1, zip(*stacks, strict=False))
        shared = "".join(f"{parts[0]}." for parts in same)
        names = names.map(lambda text: text.removeprefix(shared).replace(".weight", ""))
    table = table.assign(**{name: names.map(lambda text: shorten(text, room))})
    while table.shape[1] > needed and _width(table, 3) > screen_width():
        table = table.iloc[:, :-1]
    show(table, "table", 3)


def show_layers(layers: pd.DataFrame, columns: Sequence[str], needed: int, sort: str | None) -> None:
    """Grouped by role, unless they have been sorted by the column `sort`."""
    if not sort:
        layers = layers.sort_values("role", key=lambda roles: roles.map(ROLES.index), kind="stable")
        layers = layers.assign(role=layers["role"].mask(layers["role"].duplicated(), ""))
    first = dict.fromkeys(["role", "block", "layer", *columns[:needed], *filter(None, [sort])])
    layers = layers.assign(block=layers["block"].astype("string").fillna(""))
    show_fitted(layers[list(first | dict.fromkeys(columns))], "layer", len(first))


def show_side_by_side(table: pd.DataFrame) -> None:
    """A column per model, in as many tables as it takes to fit."""
    pages: list[list[str]] = [[]]
    for model in table:
        if pages[-1] and _width(table[[*pages[-1], model]].reset_index(allow_duplicates=True), 5) > screen_width():
            pages.append([])
        pages[-1].append(model)
    for number, page in enumerate(pages):
        if number:
            write("\n")
        show(table[page].reset_index(allow_duplicates=True), "table")


def _tell(findings: Iterable[Finding]) -> None:
    for lead, text in findings:
        indents: dict[str, Any] = {"initial_indent": "  ", "subsequent_indent": "    "}
        say(
            textwrap.fill(
                printable(f"{lead} {text}"), screen_width(), **indents, break_long_words=False, break_on_hyphens=False
            )
        )


def tell_analysis(source: str, result: Analysis, everything: bool) -> None:
    say(
        f"{printable(source)}: {len(result.layers)} matrices, {result.coverage:.1%} of {result.parameters:,} parameters"
    )
    for reason, names in result.skipped["layer"].groupby(result.skipped["note"], sort=False):
        _tell([(f"Skipped {len(names)} ({reason}):", some(names, len(names) if everything else 2))])
    _tell(of_models({source: result}, len(result.layers) if everything else MOST_LISTED))


def tell_comparison(result: Comparison, everything: bool) -> None:
    before, after = short_names([result.before.summary.name, result.after.summary.name])
    most = sys.maxsize if everything else MOST_LISTED
    _tell([*of_change(result, before, after, most), *of_models({before: result.before, after: result.after}, most)])


def show_comparison(result: Comparison) -> None:
    """What moved most, then each role and each block, then the metrics."""
    layers, summary = result.layers, result.summary
    largest = layers[layers["change"] != 0].sort_values("change", ascending=False, na_position="first")
    if len(largest):
        write("Moved most:\n")
        show_layers(largest.head(MOST_LISTED), ["change", "update_rank", "overlap"], 3, "change")
        write("\n")
    for by in ("role", "block"):
        rows = summary[summary["by"].isin([by, "model"] if by == "role" else [by])]
        if len(rows):
            rows = rows.assign(group=rows["group"].map(lambda group: shorten(group, NARROWEST_NAME)))
            show_fitted(rows.drop(columns="by").rename(columns={"group": by}), "moved_most", 6)
            write("\n")
    show(result.metrics.reset_index(), "table")
