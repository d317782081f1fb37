"""From a table to a figure. Each plot draws on `ax`, or on a new figure, and returns the axes."""

from genmetrics.plots.curves import lines, tracks
from genmetrics.plots.densities import spectrum
from genmetrics.plots.diagram import transformer
from genmetrics.plots.explorer import explorer_page
from genmetrics.plots.models import block_map
from genmetrics.plots.points import scatter
from genmetrics.plots.rankings import boxes, heat_map, intervals
from genmetrics.plots.style import panels

__all__ = [
    "block_map",
    "boxes",
    "explorer_page",
    "heat_map",
    "intervals",
    "lines",
    "panels",
    "scatter",
    "spectrum",
    "tracks",
    "transformer",
]
