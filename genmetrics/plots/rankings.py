"""Metrics in rows, coloured by family."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from genmetrics.plots.style import FAINT, FAMILY_COLOURS, INK, OURS, colour_of, family_of, legend, own_axes, styled

CORRELATION = (-1.0, 1.0)
Limits = tuple[float, float] | None


def _fit_height(ax: Axes, inches: float) -> Any:
    figure: Any = ax.figure
    if figure.get_label() == OURS and ax.get_gridspec().nrows == 1:  # type: ignore[union-attr]
        figure.set_figheight(inches)
    return figure


def _holding(limits: Limits, values: pd.DataFrame | pd.Series) -> Limits:
    """Limits that would hide a value give way."""
    return limits if limits and not np.any((values < limits[0] - 1e-9) | (values > limits[1] + 1e-9)) else None


def _rows(ax: Axes, order: list[str], xlabel: str, limits: Limits) -> list[str]:
    """Label the rows and return their order, which is that of an earlier panel on the same vertical axis."""
    earlier = [one for one in ax.get_shared_y_axes().get_siblings(ax) if one.get_gid() == "rows"]
    if earlier:
        order = list(map(ax.yaxis.get_major_formatter(), ax.get_yticks()))
    else:
        ax.set_yticks(range(len(order)), order, parse_math=False)
        ax.set_ylim(max(len(order), 1) - 0.4, -0.6)
    ax.set_gid("rows")
    figure = _fit_height(ax, 1.15 + 0.165 * len(order))
    if limits:
        ax.set_xlim(limits[0] - 0.06 * np.ptp(limits), limits[1] + 0.06 * np.ptp(limits))
        ax.set_xticks(np.linspace(*limits, 3 if len(figure.axes) > 1 else 5))
        ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    ax.axvline(0, color=FAINT, linewidth=1, zorder=0)
    ax.grid(axis="y", color="#eeeeee")
    ax.set_axisbelow(True)
    ax.tick_params(axis="y", length=0)
    if figure.get_label() == OURS:
        figure.supxlabel(xlabel, fontsize=9.5, x=0.98, ha="right")
    else:
        ax.set_xlabel(xlabel)
    for family, colour in FAMILY_COLOURS.items():
        if family in map(family_of, order):
            ax.plot([], [], "s", color=colour, label=family)
    legend(ax)
    return order


@styled
def boxes(table: pd.DataFrame, xlabel: str = "signed rank correlation", *, ax: Axes | None = None) -> Axes:
    """A row for each column of a table of correlations: its mean (dot), middle half (bar) and 90% range (line)."""
    ax = own_axes(ax)
    best_first = list(table.mean().sort_values(ascending=False, kind="stable").index)
    order = _rows(ax, best_first, xlabel, _holding(CORRELATION, table))
    table, colours, y = table.reindex(columns=order).astype(float), list(map(colour_of, order)), np.arange(len(order))
    low, first, third, high = table.quantile([0.05, 0.25, 0.75, 0.95]).to_numpy()
    ax.hlines(y, low, high, colours, linewidth=1)
    ax.hlines(y, first, third, colours, linewidth=6)
    ax.scatter(table.mean(), y, 24, "white", edgecolors=colours, linewidths=1.4, zorder=3)
    return ax


@styled
def intervals(
    table: pd.DataFrame,
    xlabel: str = "signed rank correlation",
    limits: Limits = CORRELATION,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each row's `value` and, if the table has them, a line from `low` to `high`. Rows keep their order."""
    ax = own_axes(ax)
    order = _rows(ax, list(table.index), xlabel, _holding(limits, table["value"]))
    value, low, high = table.reindex(order, columns=["value", "low", "high"]).to_numpy(float).T
    colours, y = list(map(colour_of, order)), np.arange(len(order))
    ax.hlines(y, low, high, colours, linewidth=2, alpha=0.55)
    ax.scatter(value, y, 26, colours, zorder=3)
    return ax


@styled
def heat_map(
    table: pd.DataFrame, title: str, limits: Limits = CORRELATION, digits: int | None = 2, *, ax: Axes | None = None
) -> Axes:
    """A table as coloured cells, diverging from the middle of the `limits` if given. `digits=None` hides the values."""
    ax = own_axes(ax)
    if table.empty:
        return ax
    names, values = [str(name) for name in table], table.to_numpy(float)
    longest = max(len(line) for name in names for line in name.split("\n"))
    upright = len(names) * (longest + 1) > 64 - max(len(str(name)) for name in table.index)
    figure = _fit_height(
        ax, 1.2 + (0.19 if digits is not None else 0.14) * len(table) + (0.07 * longest if upright else 0)
    )
    low, high = limits or (None, None)
    image = ax.imshow(values, "PuOr" if limits else "viridis", vmin=low, vmax=high, aspect="auto")
    ax.set_yticks(range(len(table)), map(str, table.index), parse_math=False)
    ax.set_xticks(range(len(names)), names, rotation=90 if upright else 0, parse_math=False)
    ax.set(xlabel=table.columns.name)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if digits is not None else []:
        dark = np.isfinite(value) and np.dot(image.cmap(image.norm(value))[:3], [0.3, 0.59, 0.11]) < 0.5
        text = f"{value:z.{digits}f}".replace("-", "−") if np.isfinite(value) else ""
        if len(names) > 7:  # no room for the leading zero
            text = text.replace("0.", ".").replace("1.0", "1") if abs(value) <= 1 and digits == 1 else text
        ax.text(column, row, text, ha="center", va="center", fontsize=8.5, color="white" if dark else INK)
    figure.colorbar(image, ax=ax, label=title, ticks=MaxNLocator(2), location="top", shrink=0.8, aspect=35, pad=0.01)
    return ax
