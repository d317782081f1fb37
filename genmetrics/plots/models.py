"""A value for each matrix of a model, laid out as the model is."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from genmetrics.plots.style import legend, own_axes, styled
from genmetrics.system.terminal import short_names
from genmetrics.weights.roles import ROLES, stack_of


@styled
def block_map(layers: pd.DataFrame, value: str, *, most: float | None = None, ax: Axes | None = None) -> Axes:
    """A column of the `layers` of `analyze` or `compare`, by block and role. A cell shows the largest of its matrices.

    An encoder and a decoder lie side by side, after the matrices outside any block. A cross marks a value that is
    not finite. `most` is the top of the colour scale, for maps that are to share one.
    """
    ax = own_axes(ax, 2.0)
    inside = layers["block"].notna()
    stacks = layers["layer"].map(stack_of).where(inside, "")
    places = list(zip(inside, stacks, layers["block"].fillna(0), strict=True))
    columns = sorted(set(places), key=lambda place: (place[0], "dec" in place[1], *place[1:]))
    roles = [role for role in ROLES if role in set(layers["role"])]
    x, y = pd.MultiIndex.from_tuples(columns).get_indexer(places), pd.Index(roles).get_indexer(layers["role"])
    values = layers[value].to_numpy(float)
    finite, cells = np.isfinite(values), np.full((len(roles), len(columns)), np.nan)
    np.fmax.at(cells, (y[finite], x[finite]), values[finite])

    low, high = values[finite].min(initial=0), most or values[finite].max(initial=0)
    image = ax.imshow(cells, "viridis", vmin=low, vmax=high if high > low else low + 1, aspect="auto")
    if not finite.all():
        ax.scatter(x[~finite], y[~finite], 30, "#D55E00", marker="x", label="no finite value")
        legend(ax)
    for edge in (i for i in range(1, len(columns)) if columns[i][:2] != columns[i - 1][:2]):
        ax.axvline(edge - 0.5, color="white", linewidth=3)
    step = int(np.diff(MaxNLocator(14, integer=True, steps=[1, 2, 5, 10]).tick_values(0, len(columns)))[0])
    ticks = [i for i, (within, _, block) in enumerate(columns) if within and block % step == 0]
    ax.set_xticks(ticks, [str(columns[i][2]) for i in ticks])
    ax.set_yticks(range(len(roles)), [role.replace("attention_", "attn. ") for role in roles])
    names = list(dict.fromkeys(stack for within, stack, _ in columns if within))
    parts = short_names([name.replace(".", "/") for name in names], 20) if 1 < len(names) <= 3 else []
    ax.set_xlabel(f"block of {', then '.join(parts)}".replace("/", ".") if parts else "block" if names else "")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    form = PercentFormatter(1) if value == "change" else None
    ax.figure.colorbar(image, ax=ax, label=value, format=form, pad=0.02, aspect=15)
    return ax
