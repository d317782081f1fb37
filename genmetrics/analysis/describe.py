"""The catalogue's metrics from stored eigenvalues and stored columns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from genmetrics.errors import choose, unknown
from genmetrics.metrics import layers
from genmetrics.metrics.catalogue import BASELINES, METRICS, lookup, needing_only
from genmetrics.spectra.fits import CONVENTIONS, XMIN_RULES
from genmetrics.spectra.randomness import looks_random


def describe(spectra: pd.DataFrame, *, convention: str = "published", xmin: str = "peak") -> pd.DataFrame:
    """The metrics of each row of `load_spectra` or `load_pretrained_layers`, and whether it is `close_to_random`."""
    convention, xmin = choose("convention", convention, CONVENTIONS), choose("xmin rule", xmin, XMIN_RULES)
    found = [
        layers.describe(values, (rows, columns), needing_only(), convention, xmin).values
        | {"close_to_random": looks_random(values, (rows, columns))}
        for values, rows, columns in zip(
            map(np.sort, spectra["eigenvalues"]), spectra["rows"], spectra["columns"], strict=True
        )
    ]
    return pd.DataFrame(found, spectra.index)


def select_columns(asked: Iterable[str], table: pd.DataFrame) -> list[str]:
    """Metrics of a table of runs or models, in the catalogue's spelling. "all" stands for the catalogue."""
    own = table.attrs.get("extra", [])
    valid = [name for name in (*METRICS, *BASELINES, *own) if name in table or name == "larger_norm"]
    found = []
    for name in asked:
        spelt = metric.name if (metric := lookup(name)) else name
        if name != "all" and spelt not in valid and not (metric and spelt in table):
            raise unknown("metric", name, valid)
        found += [name for name in METRICS if name in table] if name == "all" else [spelt]
    return list(dict.fromkeys(found))
