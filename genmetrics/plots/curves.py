"""Values along an axis: epochs, or a setting."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from genmetrics.plots.style import (
    INK,
    colour_of,
    label,
    legend,
    level,
    log_axis,
    name_axes,
    own_axes,
    ramp,
    shown,
    styled,
)
from genmetrics.runs.columns import clock_of
from genmetrics.stats.columns import columns_of, numbers


@styled
def tracks(runs: pd.DataFrame, metric: str, target: str, *, ax: Axes | None = None) -> Axes:
    """The target in time and, on an axis of its own, the metric. Runs of one length give their mean, and a band."""
    runs = runs.assign(**numbers(runs, [clock := clock_of(runs), metric, target]))
    ax = own_axes(ax, 2.2)
    twin, lengths = ax.twinx(), runs.groupby(runs.get("run", np.zeros(len(runs))))[clock].transform("max")
    for side, column, colour, dashes in ((ax, target, INK, "-"), (twin, metric, colour_of(metric), "--")):
        name = f"{label(column)} ({'left' if side is ax else 'right'})"
        for _, alike in runs.groupby(lengths):  # one mean of all would move wherever a run ends
            values = alike.groupby(clock)[column].agg(["mean", "min", "max"]).dropna()
            side.plot(values["mean"], dashes, color=colour, linewidth=1.5, label=shown(name))
            side.fill_between(values.index, values["min"], values["max"], color=colour, alpha=0.15, linewidth=0)
        side.tick_params(axis="y", colors=colour, labelsize=9)
    twin.spines["right"].set_visible(True)
    ax.set_xlabel(clock if not (place := ax.get_subplotspec()) or place.is_last_row() else "")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    legend(ax)
    return ax


@styled
def lines(
    table: pd.DataFrame, x: str, y: str, by: str, *, each: str = "", log: str = "", ax: Axes | None = None
) -> Axes:
    """The mean of `y` against `x`, with a colour for each value of `by`.

    With `each`, such as "run", there is a thin line for each of its values. `log` is "x", "y" or "xy". An `x`
    that includes zero stays linear.
    """
    columns_of(table, [x, y, by, *filter(None, [each])])
    ax, log = own_axes(ax), log.replace("x", "") if log and (table[x] <= 0).any() else log
    colours = ramp(list(table[by].dropna().sort_values().unique()))
    for name, part in table.groupby(by):
        for number, (_, single) in enumerate(part.groupby(each) if each else [(None, part)]):
            # The groups' lines are stacked in turns, so that the last group does not cover the others.
            thin = {"linewidth": 0.8, "alpha": 0.6, "zorder": 2 + number / 1000}
            style = thin if each else {"marker": ".", "linewidth": 1.5, "markersize": 4}
            curve = single.groupby(x)[y].mean().dropna()
            if len(curve) == 1:  # it has no line to be seen by
                style |= {"marker": "o", "markersize": 4}
            ax.plot(curve, color=colours[name], label=level(name), **style)
    name_axes(ax, label(x), label(y))
    for which in log if table[y].notna().any() else "":
        log_axis(ax, which)
    if "x" in log and len(ticks := sorted(table[x].unique())) <= 10:
        ticks = ticks[:: 2 if len(ticks) > 5 and len(ax.figure.axes) > 1 else 1]
        ax.set_xticks(ticks, map(level, ticks))
        ax.xaxis.set_minor_locator(NullLocator())
    elif "x" not in log and pd.api.types.is_integer_dtype(table[x]):
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    legend(ax, label(by), colours)
    return ax
