"""Metrics in rows, best first, coloured by family."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genmetrics.plots.style import FAINT, FAMILY_COLOURS, INK, colour_of, family_of, legend_above, panels, styled

CORRELATION = (-1.05, 1.05)


def _rows(
    titles: Sequence[str], order: Sequence[str], xlabel: str, limits: tuple[float, float] | None
) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(len(titles), len(titles), 0.6 + 0.175 * len(order), sharey=True)
    axes[0].set_yticks(range(len(order)), order)
    axes[0].set_ylim(len(order) - 0.4, -0.6)
    for one, title in zip(axes, titles, strict=True):
        one.set_title(title)
        if limits:
            one.set_xlim(limits)
        one.axvline(0, color=FAINT, linewidth=1, zorder=0)
        one.grid(axis="y", color="#eeeeee")
        one.set_axisbelow(True)
        one.tick_params(axis="y", length=0)
        if limits == CORRELATION:
            one.set_xticks([-1, 0, 1])
    if len(axes) == 1:
        axes[0].set_xlabel(xlabel)
    else:
        figure.supxlabel(xlabel, fontsize=10, x=0.64)
    return figure, axes


def _family_legend(axes: Axes, order: Sequence[str]) -> None:
    for family, colour in FAMILY_COLOURS.items():
        if family in map(family_of, order):
            axes.plot([], [], "s", color=colour, label=family)


@styled
def boxes(
    tables: Mapping[str, pd.DataFrame],
    xlabel: str = "signed Spearman correlation",
    marks: Mapping[str, pd.Series] | None = None,
) -> Figure:
    """A panel per table, whose rows are runs or slices: median, quartiles, and 5th to 95th percentile per metric.
    `marks` adds the published value to a panel."""
    order = list(next(iter(tables.values())).median().sort_values(ascending=False, kind="stable").index)
    figure, axes = _rows(list(tables), order, xlabel, CORRELATION)
    _family_legend(axes[0], order)
    colours, y = [colour_of(name) for name in order], np.arange(len(order))
    for one, (title, table) in zip(axes, tables.items(), strict=True):
        low, first, median, third, high = (
            table.reindex(columns=order).quantile([0.05, 0.25, 0.5, 0.75, 0.95]).to_numpy()
        )
        one.hlines(y, low, high, colours, linewidth=1)
        one.hlines(y, first, third, colours, linewidth=6.5)
        one.scatter(median, y, 26, "white", edgecolors=colours, linewidths=1.4, zorder=3)
        if marks and title in marks:
            one.plot(marks[title].reindex(order), y, "x", color=INK, markersize=4.5, zorder=4, label="paper's median")
    legend_above(figure, columns=6)
    return figure


@styled
def intervals(
    tables: Mapping[str, pd.DataFrame],
    xlabel: str,
    limits: tuple[float, float] | None = CORRELATION,
    ascending: bool = False,
) -> Figure:
    """A panel per table, each with a row per metric and the columns value and, if known, low and high."""
    order = list(next(iter(tables.values()))["value"].sort_values(ascending=ascending, kind="stable").index)
    figure, axes = _rows(list(tables), order, xlabel, limits)
    _family_legend(axes[0], order)
    colours, y = [colour_of(name) for name in order], np.arange(len(order))
    for one, table in zip(axes, tables.values(), strict=True):
        value, low, high = table.reindex(order, columns=["value", "low", "high"]).to_numpy(float).T
        one.hlines(y, low, high, colours, linewidth=2)
        one.scatter(value, y, 28, colours, zorder=3)
    legend_above(figure)
    return figure


@styled
def heat_map(
    table: pd.DataFrame, title: str, limits: tuple[float, float] | None = (-1, 1), digits: int | None = 2
) -> Figure:
    """Rows and columns as in the table. With limits the colours diverge around their middle."""
    figure, (axes,) = panels(1, height=1.3 + (0.2 if digits else 0.15) * len(table))
    low, high = limits or (None, None)
    image = axes.imshow(table.to_numpy(float), "PuOr" if limits else "viridis", vmin=low, vmax=high, aspect="auto")
    axes.set_yticks(range(len(table)), map(str, table.index), fontsize=9 if digits else 7.5)
    long = table.shape[1] * max(len(str(name)) for name in table) > 56
    axes.set_xticks(range(table.shape[1]), map(str, table), rotation=90 * long, fontsize=9 if digits else 7.5)
    axes.set(xlabel=table.columns.name, ylabel=table.index.name)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(table.to_numpy(float)) if digits else []:
        dark = np.isfinite(value) and np.dot(image.cmap(image.norm(value))[:3], [0.3, 0.59, 0.11]) < 0.5
        text = f"{value:z.{digits}f}" if np.isfinite(value) else "–"
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color="white" if dark else INK)
    figure.colorbar(image, label=title, location="top", shrink=0.8, aspect=35)
    return figure


def pooled_beside_within(tests: pd.DataFrame, setting: str) -> Figure:
    """The rows of `simpson_test` for one grouping."""
    tables = {
        title: tests.set_index("metric")[[side, f"{side}_low", f"{side}_high"]].set_axis(
            ["value", "low", "high"], axis=1
        )
        for title, side in (("pooled", "pooled"), (f"at a fixed {setting}", "within"))
    }
    return intervals(tables, "signed Spearman correlation")
