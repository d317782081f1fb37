"""A spectrum as a histogram on logarithmic axes, with its fitted tails."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genmetrics.plots.style import FAINT, INK, legend, log_axis, name_axes, own_axes, styled

FIT_STYLES = {
    "pl": ("power law", INK, "--"),
    "e_tpl": ("E-TPL", "#0072B2", "-"),
    "exp": ("exponential", "#E69F00", ":"),
}


@styled
def spectrum(eigenvalues: np.ndarray, fits: pd.DataFrame | None = None, *, ax: Axes | None = None) -> Axes:
    """The density of the eigenvalues within four decades of the largest.

    `fits` is what `genmetrics.fit` gives. Each curve starts at its xmin, marked by a dot, and holds its tail's mass.
    """
    ax, eigenvalues = own_axes(ax), np.asarray(eigenvalues, dtype=float)
    name_axes(ax, "eigenvalue", "density")
    if len(values := eigenvalues[eigenvalues > 1e-4 * eigenvalues.max(initial=0)]) == 0:
        return ax
    edges = np.geomspace(values.min() * 0.99, values.max() * 1.01, int(np.clip(2 * len(values) ** 0.5, 10, 50)))
    density = np.histogram(values, edges)[0] / np.diff(edges) / len(eigenvalues)
    shared = any(one.has_data() for one in ax.get_shared_y_axes().get_siblings(ax))
    low, high = ax.get_ylim() if shared else (np.inf, 0)
    ax.stairs(np.maximum(density, 1e-30), edges, baseline=1e-30, fill=True, color=FAINT)
    for family, fit in fits.dropna(subset="xmin").iterrows() if fits is not None else []:
        name, colour, dashes = FIT_STYLES[str(family)]
        x = np.geomspace(fit["xmin"], values.max(), 200)
        log_shape = -np.nan_to_num(fit["exponent"]) * np.log(x) - np.nan_to_num(fit["rate"]) * x
        shape = np.exp(log_shape - log_shape.max())
        curve = shape / np.trapezoid(shape, x) * fit["tail"] / len(eigenvalues)
        ax.plot(x, curve, dashes, color=colour, linewidth=1.6, marker="o", markevery=[0], markersize=4, label=name)
    log_axis(ax, "x")
    log_axis(ax, "y")
    ax.set_ylim(min(low, density[density > 0].min() / 3), max(high, density.max() * 3))
    legend(ax)
    return ax
