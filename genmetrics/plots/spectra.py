"""Spectra as histograms on logarithmic axes, with their fitted tails."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from genmetrics.plots.style import FAINT, INK, legend_above, log_axis, panels, styled

FIT_STYLES = {
    "pl": ("power law", INK, "--"),
    "e_tpl": ("E-TPL", "#0072B2", "-"),
    "exp": ("exponential", "#E69F00", ":"),
}


@styled
def densities(
    spectra: Mapping[str, np.ndarray], fits: Mapping[str, pd.DataFrame] | None = None, shared: bool = False
) -> Figure:
    """A panel per spectrum. Each fitted curve starts at its xmin, marked by a dot, and holds the mass of its tail."""
    figure, axes = panels(len(spectra), height=2.0 if len(spectra) > 1 else 3, sharex=shared, sharey=shared)
    for number, (one, (title, eigenvalues)) in enumerate(zip(axes, spectra.items(), strict=True)):
        one.set_title(title if len(title) < 42 else f"…{title[-40:]}", fontsize=9)
        one.set(xlabel="eigenvalue" if number >= len(spectra) - 2 else "", ylabel="" if number % 2 else "density")
        values = eigenvalues[eigenvalues > 1e-4 * eigenvalues.max()]
        if len(values) == 0:
            continue
        edges = np.geomspace(values.min() * 0.99, values.max() * 1.01, int(np.clip(2 * len(values) ** 0.5, 10, 50)))
        density = np.histogram(values, edges)[0] / np.diff(edges) / len(eigenvalues)
        floor = density[density > 0].min() / 3
        one.stairs(np.maximum(density, 1e-30), edges, baseline=1e-30, fill=True, color=FAINT)
        for family, fit in (fits[title].dropna(subset="xmin") if fits else pd.DataFrame()).iterrows():
            name, colour, dashes = FIT_STYLES[str(family)]
            x = np.geomspace(fit["xmin"], values.max(), 200)
            log_shape = -np.nan_to_num(fit["exponent"]) * np.log(x) - np.nan_to_num(fit["rate"]) * x
            shape = np.exp(log_shape - log_shape.max())
            curve = shape / np.trapezoid(shape, x) * fit["tail"] / len(eigenvalues)
            one.plot(x, curve, dashes, color=colour, linewidth=1.6, marker="o", markevery=[0], markersize=4, label=name)
        log_axis(one, "x")
        log_axis(one, "y")
        low, high = one.get_ylim() if shared and number else (np.inf, 0)
        one.set_ylim(min(low, floor), max(high, density.max() * 3))
    legend_above(figure)
    return figure
