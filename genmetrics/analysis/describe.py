"""`describe`: metrics from stored eigenvalues."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from genmetrics.metrics.catalogue import needing_only
from genmetrics.metrics.declaration import Metric
from genmetrics.metrics.layer import Layer, Rules
from genmetrics.metrics.own import Extra, declare
from genmetrics.metrics.values import Row, columns_of, evaluate
from genmetrics.spectra.randomness import looks_random
from genmetrics.weights.roles import block_of, roles_of


def stored_rows(spectra: pd.DataFrame, metrics: Sequence[Metric], rules: Rules) -> Iterator[Row]:
    """One for each row of a table that has `eigenvalues`, `rows`, `columns` and perhaps `layer`."""
    names = spectra["layer"] if "layer" in spectra else pd.Series("", spectra.index)
    roles, blocks = roles_of(names.unique()), {name: block_of(name) for name in names.unique()}
    given = spectra["role"] if "role" in spectra else names.map(roles)
    for x, m, n, name, role in zip(
        spectra["eigenvalues"], spectra["rows"], spectra["columns"], names, given, strict=True
    ):
        yield evaluate(Layer(np.sort(x), (m, n), rules, name, role, blocks[name]), metrics)


def describe(
    spectra: pd.DataFrame, *, convention: str = "published", xmin: str = "peak", extra: Extra | None = None
) -> pd.DataFrame:
    """The metrics of each row of `load_spectra` or `load_pretrained_layers`, and whether it is `close_to_random`."""
    metrics = needing_only() + declare(extra)
    rows = list(stored_rows(spectra, [m for m in metrics if m.follows_from()], Rules.checked(convention, xmin)))
    shapes = zip(spectra["rows"], spectra["columns"], strict=True)
    random = [looks_random(row.eigenvalues, shape) for row, shape in zip(rows, shapes, strict=True)]
    return pd.DataFrame([row.values for row in rows], spectra.index, columns_of(metrics)).assign(close_to_random=random)
