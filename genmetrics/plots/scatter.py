"""Models as points: a panel per metric, a colour per group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from genmetrics.plots.style import INK, colour_of, label, legend_above, level, panels, ramp, spread_out, styled
from genmetrics.stats.selection import cubic_curves
from genmetrics.stats.trends import line


def _draw_fit(axes: Axes, x: np.ndarray, y: np.ndarray, fit: str, **style: object) -> None:
    if len(x) < (5 if fit == "cubic" else 3) or not np.ptp(x) or not np.ptp(y):
        return
    if fit == "cubic":
        (grid,), (curve,) = cubic_curves(x, y, np.ones((1, len(x))))
    else:
        grid = np.array([x.min(), x.max()])
        curve = np.polyval(line(x, y, orthogonal=fit == "orthogonal"), grid)
    axes.plot(grid, curve, linewidth=1.4, scaley=False, **style)  # type: ignore[arg-type]


@styled
def scatter(
    table: pd.DataFrame,
    metrics: Sequence[str],
    target: str,
    group: str | None = None,
    fit: str = "",
    pooled: bool = False,
    stars: pd.DataFrame | None = None,
) -> Figure:
    """`fit` is "line", "orthogonal" or "cubic", for each group; `pooled` adds one line through all points.
    `stars` marks points: it has the columns metric, at and best, and may have their intervals."""
    figure, axes = panels(len(metrics), height=2.1 if len(metrics) > 1 else 3.2, sharey=True)
    colours = ramp(sorted(table[group].dropna().unique())) if group else {}
    for number, (one, metric) in enumerate(zip(axes, metrics, strict=True)):
        points = table[np.isfinite(table[metric]) & np.isfinite(table[target])]
        axis_label = label(metric)
        if stars is None:  # stars were placed on the metric's own scale
            values, axis_label = spread_out(points[metric])
            points = points.assign(**{metric: values})
        parts = list(points.groupby(group)) if group else [(None, points)]
        for name, part in parts:
            named = level(name) if group and len(colours) <= 12 else None
            one.scatter(
                part[metric],
                part[target],
                16,
                color=colours.get(name, colour_of(metric)),
                alpha=0.8,
                linewidths=0,
                label=named,
            )
        one.autoscale_view()
        for name, part in parts if fit else []:
            _draw_fit(one, part[metric].to_numpy(), part[target].to_numpy(), fit, color=colours.get(name, INK))
        if pooled:
            _draw_fit(
                one,
                points[metric].to_numpy(),
                points[target].to_numpy(),
                "line",
                color=INK,
                linestyle="--",
                label="all",
            )
        if stars is not None:
            marked = stars[stars["metric"] == metric]
            if "at_low" in marked:
                one.hlines(marked["best"], marked["at_low"], marked["at_high"], INK, linewidth=0.7)
            one.plot(
                marked["at"],
                marked["best"],
                "*",
                color=INK,
                markersize=10,
                markeredgecolor="white",
                markeredgewidth=0.4,
            )
        one.set_xlabel(axis_label)
        one.set_ylabel("" if number % 2 else label(target))
        one.xaxis.set_major_locator(MaxNLocator(4))
    legend_above(figure, label(group) if group else "", columns=6)
    return figure
