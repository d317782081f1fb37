"""Values along an axis: epochs, a setting, or depth in the model."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from genmetrics.plots.style import FAINT, INK, colour_of, label, legend_above, level, log_axis, panels, ramp, styled


@styled
def tracks(runs: Mapping[str, pd.DataFrame], metric: str, target: str) -> Figure:
    """A panel per entry: the target and, on an axis of its own, the metric. Several seeds give a mean and a band."""
    figure, axes = panels(len(runs), height=1.75, sharex=True)
    for number, (one, (title, rows)) in enumerate(zip(axes, runs.items(), strict=True)):
        twin = one.twinx()
        for side, column, colour, dashes in ((one, target, INK, "-"), (twin, metric, colour_of(metric), "--")):
            values = rows.groupby("epoch")[column].agg(["mean", "min", "max"])
            side.plot(
                values["mean"],
                dashes,
                color=colour,
                linewidth=1.5,
                label=f"{label(column)} ({'left' if side is one else 'right'})",
            )
            side.fill_between(values.index, values["min"], values["max"], color=colour, alpha=0.15, linewidth=0)
            side.tick_params(axis="y", colors=colour)
        twin.spines["right"].set_visible(True)
        one.set(
            title=title, xlabel="epoch" if number >= len(runs) - 2 else "", ylabel="" if number % 2 else label(target)
        )
        one.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    legend_above(figure)
    return figure


@styled
def lines(
    table: pd.DataFrame,
    x: str,
    columns: Sequence[str],
    group: str,
    each: str = "",
    logs: Sequence[str] = (),
    zero: bool = False,
) -> Figure:
    """A panel per column and a colour per group. There is a line for each value of `each`, or else the group's mean."""
    figure, axes = panels(len(columns), height=2.3 if len(columns) > 1 else 3)
    colours = ramp(list(table[group].sort_values().unique()))
    for one, column in zip(axes, columns, strict=True):
        for name, part in table.groupby(group):
            for number, (_, single) in enumerate(part.groupby(each) if each else [(None, part)]):
                # The groups' lines are stacked in turns, so that the last group does not cover the others.
                thin = {"linewidth": 0.8, "alpha": 0.6, "zorder": 2 + number / 1000}
                style = thin if each else {"marker": ".", "linewidth": 1.4, "markersize": 5}
                one.plot(single.groupby(x)[column].mean().dropna(), color=colours[name], label=level(name), **style)
        if zero:
            one.axhline(0, color=FAINT, zorder=0)
        one.set(xlabel=label(x), ylabel=label(column))
        if column in logs:
            log_axis(one, "y")
        if x in logs:
            log_axis(one, "x")
            ticks = sorted(table[x].unique())
            ticks = ticks[:: 1 + len(ticks) // (6 if len(columns) > 1 else 12)]
            one.set_xticks(ticks, map(level, ticks))
            one.xaxis.set_minor_locator(NullLocator())
        elif pd.api.types.is_integer_dtype(table[x]):
            one.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    legend_above(figure, label(group), columns=5 if max(len(level(name)) for name in colours) < 12 else 2)
    return figure
