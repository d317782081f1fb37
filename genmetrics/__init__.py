"""Can you tell how good a language model is from its weights alone?

The public names are imported on first use, so that the command line starts at once and torch stays optional.
"""

import importlib
from typing import TYPE_CHECKING, Any

from genmetrics.errors import InputError, require

if TYPE_CHECKING:
    from genmetrics.metrics.fitting import fit
    from genmetrics.metrics.weights_only import analyze
    from genmetrics.metrics.with_data import measure
    from genmetrics.pretrained.series import load_pretrained
    from genmetrics.stats.ranking import correlate
    from genmetrics.studies.loading import load_spectra, load_study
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
    "fit": "metrics.fitting",
    "measure": "metrics.with_data",
    "correlate": "stats.ranking",
    "load_study": "studies.loading",
    "load_spectra": "studies.loading",
    "load_pretrained": "pretrained.series",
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
