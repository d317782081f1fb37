"""Models as points, with a colour and a fitted curve for each group."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from genmetrics.errors import choose
from genmetrics.plots.style import (
    FAINT,
    INK,
    colour_of,
    label,
    legend,
    level,
    name_axes,
    own_axes,
    ramp,
    spread_out,
    styled,
)
from genmetrics.stats.columns import columns_of, numbers
from genmetrics.stats.trends import cubic_curves, line


def _draw_fit(ax: Axes, x: np.ndarray, y: np.ndarray, fit: str, **style: Any) -> None:
    if len(x) < (5 if fit == "cubic" else 3) or not np.ptp(x) or not np.ptp(y):
        return
    if fit == "cubic":
        (grid,), (curve,) = cubic_curves(x, y, np.ones((1, len(x))))
    else:
        grid = np.array([x.min(), x.max()])
        curve = np.polyval(line(x, y, orthogonal=fit == "orthogonal"), grid)
    ax.plot(grid, curve, linewidth=1.3, scaley=False, **style)


@styled
def scatter(
    table: pd.DataFrame,
    x: str,
    y: str,
    by: str | None = None,
    *,
    size: str = "",
    fit: str = "",
    pooled: bool = False,
    stars: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A point per row. An `x` that spans over three powers of ten is drawn as its logarithm.

    The points grow with the column `size`, if one is named.
    `fit` is "line", "orthogonal" or "cubic", for each group of `by`; `pooled` adds a dashed line through all points.
    `stars` are rows to mark, with an orthogonal line through them and, if they have `low` and `high`, that interval.
    """
    columns_of(table, filter(None, [by]))
    points, name = table[np.isfinite(numbers(table, filter(None, [x, y, size]))).all(axis=1)], label(x)
    ax, fit = own_axes(ax, 3), fit and choose("fit", fit, ["line", "orthogonal", "cubic"])
    if stars is None:  # stars were placed on the metric's own scale
        values, name = spread_out(points[x])
        points = points.assign(**{x: values})
    colours = ramp(sorted(table[by].dropna().unique())) if by else {}
    growth = np.interp(points[size], points[size].agg(["min", "max"]), [0.75, 1.6]) if size else 1
    points = points.assign(_area=(13 if len(points) > 30 else 30) * growth**2)
    parts = list(points.groupby(by, dropna=False)) if by else [(None, points)]
    for group, part in parts:
        named = "all" if not by else "(missing)" if pd.isna(group) else level(group)
        named = named if (by or size) and len(colours) <= 12 else ""
        colour = colours.get(group, FAINT if by else colour_of(x))
        ax.scatter(part[x], part[y], part["_area"], color=colour, alpha=0.8, linewidths=0, label=named)
    ax.autoscale_view()
    for group, part in parts if fit else []:
        _draw_fit(ax, part[x].to_numpy(float), part[y].to_numpy(float), fit, color=colours.get(group, INK))
    if pooled:
        _draw_fit(
            ax, points[x].to_numpy(float), points[y].to_numpy(float), "line", color=INK, linestyle="--", label="all"
        )
    if stars is not None:
        if "low" in stars:
            ax.hlines(stars[y], stars["low"], stars["high"], INK, linewidth=0.6)
        _draw_fit(ax, stars[x].to_numpy(float), stars[y].to_numpy(float), "orthogonal", color="#D55E00")
        ax.plot(stars[x], stars[y], "*", color=INK, markersize=10, markeredgecolor="white", markeredgewidth=0.4)
    name_axes(ax, name, label(y))
    ax.xaxis.set_major_locator(MaxNLocator(2 if points[x].max() > 5000 else 4))
    title = [label(by)] if by else []
    if size:
        title.append(f"size: {label(size)}, {points[size].min():,.6g} to {points[size].max():,.6g}")
    legend(ax, "; ".join(title), colours)
    return ax
