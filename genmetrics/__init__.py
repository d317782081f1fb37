"""Can you tell how good a language model is from its weights alone?

The public names are imported on first use, so that the command line starts at once and torch stays optional.
"""

import importlib
from typing import TYPE_CHECKING, Any

from genmetrics.errors import InputError, require

if TYPE_CHECKING:
    from genmetrics.analysis.analyze import analyze
    from genmetrics.analysis.compare import compare
    from genmetrics.analysis.describe import describe
    from genmetrics.analysis.fit import fit
    from genmetrics.analysis.measure import measure
    from genmetrics.claims.scorecard import scorecard
    from genmetrics.metrics.catalogue import catalogue
    from genmetrics.pretrained.own_text import score_text
    from genmetrics.pretrained.series import load_fooling, load_pretrained, load_pretrained_layers
    from genmetrics.runs.loading import load_spectra, load_study
    from genmetrics.runs.records import record
    from genmetrics.runs.track import track
    from genmetrics.stats.correlate import correlate
    from genmetrics.translation.reference import load_reference
    from genmetrics.translation.studies.runner import run_study

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "analyze",
    "catalogue",
    "compare",
    "correlate",
    "describe",
    "fit",
    "load_fooling",
    "load_pretrained",
    "load_pretrained_layers",
    "load_reference",
    "load_spectra",
    "load_study",
    "measure",
    "record",
    "run_study",
    "score_text",
    "scorecard",
    "track",
]

_HOMES = {
    "analyze": "analysis.analyze",
    "catalogue": "metrics.catalogue",
    "compare": "analysis.compare",
    "correlate": "stats.correlate",
    "describe": "analysis.describe",
    "fit": "analysis.fit",
    "load_fooling": "pretrained.series",
    "load_pretrained": "pretrained.series",
    "load_pretrained_layers": "pretrained.series",
    "load_reference": "translation.reference",
    "load_spectra": "runs.loading",
    "load_study": "runs.loading",
    "measure": "analysis.measure",
    "record": "runs.records",
    "track": "runs.track",
    "run_study": "translation.studies.runner",
    "score_text": "pretrained.own_text",
    "scorecard": "claims.scorecard",
}


def __getattr__(name: str) -> Any:
    if name in ("plots", "book"):
        require("report", f"genmetrics.{name}", "matplotlib", "IPython")
    if name in ("stats", "claims", "plots", "book"):
        return importlib.import_module(f"genmetrics.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'genmetrics' has no attribute {name!r}")
    if name in ("measure", "load_reference"):
        require("train", f"genmetrics.{name}", "torch")
    return getattr(importlib.import_module(f"genmetrics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
