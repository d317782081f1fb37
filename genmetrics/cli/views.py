"""What `analyze` and `compare` show a person: a few columns that fit the screen, and remarks on standard error."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

import pandas as pd
from rich.cells import cell_len

from genmetrics.analysis.analyze import Analysis
from genmetrics.analysis.compare import Comparison
from genmetrics.cli.common import as_shown, say, screen_width, show, write
from genmetrics.system.terminal import printable, shorten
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
        write("\n" * (number > 0))
        show(table[page].reset_index(allow_duplicates=True), "table")


def _tell(text: str) -> None:
    say(f"  {printable(text)}")


def _tell_names(heading: str, names: Sequence[str], everything: bool) -> None:
    listed = ", ".join(names if everything or len(names) < 3 else [names[0], "..."])
    text = printable(f"{heading}: {listed}")
    width = max(screen_width(), len(heading) + 3)
    say(
        textwrap.fill(
            text, width, initial_indent="  ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
        )
    )


def _tell_each(heading: str, lines: Sequence[str], everything: bool) -> None:
    for line in lines if everything else lines[:MOST_LISTED]:
        _tell(f"{heading}: {line}")
    if len(lines) > MOST_LISTED and not everything:
        _tell(f"{heading}: {len(lines) - MOST_LISTED} more; --layers names them")


def tell_outliers(result: Analysis, everything: bool, side: str = "") -> None:
    for finding, found in result.outliers.groupby("finding", sort=False):
        if finding == "untrained" and len(found) == len(result.layers) > 1:
            _tell(f"untrained{side}: no matrix can be told from random entries")
        else:
            _tell_each(f"{finding}{side}", list(found["layer"] + " (" + found["detail"] + ")"), everything)


def tell_analysis(source: str, result: Analysis, everything: bool) -> None:
    say(
        f"{printable(source)}: {len(result.layers)} matrices, {result.coverage:.1%} of {result.parameters:,} parameters"
    )
    for reason, count in Counter(result.skipped["note"]).items():
        names = result.skipped["layer"][result.skipped["note"] == reason]
        _tell_names(f"skipped {count} ({reason})", list(names), everything)
    if result.note:
        _tell(f"note: {result.note}")
    tell_outliers(result, everything)


def tell_comparison(result: Comparison, everything: bool) -> None:
    layers, others, (before, after) = result.layers, result.others, (result.before, result.after)
    changed = layers["change"] != 0
    say(printable(f"{before.summary.name} to {after.summary.name}: {changed.sum()} of {len(layers)} matrices changed"))
    if kept := (after.skipped["note"] == "not changed by the adapter").sum():
        _tell(f"the adapter leaves {kept} other matrices as they are; the figures are of those that it changes")
    elif others.empty:
        _tell("only matrices were compared, no biases or gains")
    if len(moved := others[others["change"] != 0]):
        name, change = moved.iloc[0]
        _tell(f"{len(moved)} of {len(others)} other tensors changed, most of all {name} (change {change:.3g})")
    elif len(others) and not kept:
        _tell(f"the {len(others)} other tensors that both have are unchanged")
    lines = [f"{m.layer} ({m.rows} × {m.columns}; {m.note})" for m in result.unpaired.itertuples()]
    _tell_each("no partner", lines, everything)
    for note, names in layers["layer"].groupby(layers["note"], sort=False):
        if note not in ("", "unchanged"):
            _tell_names(f"{len(names)} of them ({note})", list(names), everything)
    for side, analysis in (("before", before), ("after", after)):
        if analysis.note:
            _tell(f"note on {side}: {analysis.note}")
        tell_outliers(analysis, everything, f" {side}")


def show_comparison(result: Comparison) -> None:
    """What moved most, then each role and each block, then the metrics."""
    layers, summary = result.layers, result.summary
    largest = layers[layers["change"] != 0].sort_values("change", ascending=False, na_position="first")
    if len(largest):
        write(f"Moved most (the median change is {summary['median'].iloc[0]:.3g}):\n")
        show_layers(largest.head(MOST_LISTED), ["change", "update_rank", "overlap"], 3, "change")
        write("\n")
    for by in ("role", "block"):
        rows = summary[summary["by"].isin([by, "model"] if by == "role" else [by])]
        if len(rows):
            rows = rows.assign(group=rows["group"].map(lambda group: shorten(group, NARROWEST_NAME)))
            show_fitted(rows.drop(columns="by").rename(columns={"group": by}), "moved_most", 6)
            write("\n")
    show(result.metrics.reset_index(), "table")
