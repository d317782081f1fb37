"""One visual language: the colours of the families, the size of a figure, and plain-text labels."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from genmetrics.metrics.catalogue import lookup

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart
FAMILY_COLOURS = {
    "shape": "#0072B2",
    "scale": "#D55E00",
    "hybrid": "#CC79A7",
    "baseline": "#767676",
    "yours": "#009E73",
}
INK, FAINT = "#222222", "#c4c4c4"
WIDTH = 6.4  # inches; at this width 10-point text is still legible on a phone
LABELS = {
    "test_bleu": "test BLEU",
    "train_bleu": "training BLEU",
    "val_bleu": "validation BLEU",
    "test_chrf": "test chrF",
    "shifted_bleu": "shifted BLEU",
    "gap": "generalization gap",
    "samples": "sample size",
    "lr_factor": "rate factor",
    "margin": "margin γ",
    "sigma": "σ",
    "sigma_mag": "σ′",
}
RC: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a user's name stays a dollar sign
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 170,
    "savefig.facecolor": "white",
}
styled = matplotlib.rc_context(RC)  # a decorator; the caller's settings are left alone


def label(column: str) -> str:
    return LABELS.get(column, column)


def spread_out(values: pd.Series) -> tuple[pd.Series, str]:
    """A metric's values and axis label. One that spans over three powers of ten is drawn as its logarithm."""
    name = label(str(values.name))
    if 0 < 1000 * values.min() < values[np.isfinite(values)].max():
        return values.map(np.log10), f"log₁₀ {name}"
    return values, name


def level(value: Any) -> str:
    return f"{value:,.10g}" if isinstance(value, int | float | np.number) else str(value)


def family_of(name: str) -> str:
    metric = lookup(name)
    return metric.family if metric else "baseline" if name == "guess" else "yours"


def colour_of(name: str) -> str:
    return FAMILY_COLOURS[family_of(name)]


def ramp(levels: Sequence[Any]) -> dict[Any, Any]:
    """Colours for ordered groups, dark to light."""
    return dict(zip(levels, matplotlib.colormaps["viridis"](np.linspace(0, 0.8, len(levels))), strict=True))


def panels(count: int, columns: int = 2, height: float = 2.2, **options: Any) -> tuple[Figure, list[Axes]]:
    columns = max(1, min(columns, count))
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, 0.6 + height * rows))
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def log_axis(axes: Axes, which: str) -> None:
    """Matplotlib's own labels for logarithmic axes need the mathematics that RC turns off."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")

    def minor(value: float, _: int) -> str:
        low, high = sorted(axis.get_view_interval())
        return f"{value:g}" if high / low < 30 and f"{value:.0e}"[0] in ("25" if high / low > 4 else "2346") else ""

    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(FuncFormatter(minor))


def legend_above(figure: Figure, title: str = "", columns: int = 5) -> None:
    """One legend for all panels."""
    entries = {
        text: handle for axes in figure.axes for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = math.ceil(len(entries) / math.ceil(len(entries) / columns))
        figure.legend(
            entries.values(),
            entries,
            title=title or None,
            loc="outside upper center",
            ncols=columns,
            columnspacing=1.2,
            handletextpad=0.4,
        )
