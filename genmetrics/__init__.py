"""Can you tell how good a language model is from its weights alone?

The public names are imported on first use, so that the command line starts at once and torch stays optional.
"""

import importlib
from typing import TYPE_CHECKING, Any

from genmetrics.errors import InputError, require

if TYPE_CHECKING:
    from genmetrics.analysis.ranking import correlate
    from genmetrics.metrics.weights_only import analyze, fit
    from genmetrics.metrics.with_data import measure
    from genmetrics.studies.loading import load_spectra, load_study
    from genmetrics.studies.pretrained import load_pretrained
    from genmetrics.studies.runner import run_study

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "analyze",
    "correlate",
    "fit",
    "load_pretrained",
    "load_spectra",
    "load_study",
    "measure",
    "run_study",
]

_HOMES = {
    "analyze": "metrics.weights_only",
    "fit": "metrics.weights_only",
    "measure": "metrics.with_data",
    "correlate": "analysis.ranking",
    "load_study": "studies.loading",
    "load_spectra": "studies.loading",
    "load_pretrained": "studies.pretrained",
    "run_study": "studies.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'genmetrics' has no attribute {name!r}")
    if name == "measure":
        require("train", "genmetrics.measure", "torch")
    return getattr(importlib.import_module(f"genmetrics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
