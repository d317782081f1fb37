"""Metrics that the stored rows lack, worked out from the stored eigenvalues."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from genmetrics.analysis.describe import stored_rows
from genmetrics.metrics.catalogue import needing_only
from genmetrics.metrics.declaration import Metric
from genmetrics.metrics.layer import Rules
from genmetrics.metrics.own import Extra, declare
from genmetrics.metrics.values import summarise
from genmetrics.runs.columns import STORED

Spectra = Callable[[list[str]], pd.DataFrame]  # the stored matrices of these runs or models
KEPT = "filled.csv"  # beside the runs or models, where `make fill` has saved loading the work


def from_spectra(spectra: pd.DataFrame, keys: list[str], metrics: Sequence[Metric]) -> pd.DataFrame:
    """A row for each value of the `keys`."""
    rows = list(stored_rows(spectra, metrics, Rules()))
    groups = spectra.groupby(keys)
    found = [
        summarise([rows[i] for i in places], metrics)[0] for places in map(groups.indices.get, groups.size().index)
    ]
    return pd.DataFrame(found, groups.size().index, [metric.name for metric in metrics])


def _lacking(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """For each run, which of the catalogue's metrics of eigenvalues it has no value of."""
    names = [metric.name for metric in needing_only()]
    return table.reindex(columns=names).isna().groupby(table[key]).all().query("not param_norm")


def _with(table: pd.DataFrame, values: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    found = table[keys].join(values, on=keys)
    return table.assign(**{name: table[name].fillna(found[name]) if name in table else found[name] for name in values})


def fill(
    table: pd.DataFrame, keys: list[str], spectra: Spectra, extra: Extra | None, folders: Iterable[Path] = ()
) -> pd.DataFrame:
    """Add the catalogue's metrics that were declared after these runs were stored, and the reader's own."""
    for kept in filter(Path.exists, (folder / KEPT for folder in folders)):
        table = _with(table, pd.read_csv(kept, index_col=keys).filter([metric.name for metric in needing_only()]), keys)
    lacking = _lacking(table, keys[0])
    if metrics := [metric for metric in needing_only() if lacking[metric.name].any()]:
        table = _with(table, from_spectra(spectra(list(lacking.index[lacking.any(axis=1)])), keys, metrics), keys)
    if not extra:
        return table
    recorded = table.attrs.get("extra", [])
    own = declare(extra, [STORED, *table.columns.difference(recorded)])
    values = from_spectra(spectra(list(lacking.index)), keys, [m for m in own if m.follows_from()])
    # A function of the matrix keeps what was recorded of it, and has no value where nothing was.
    absent = {m.name: np.nan for m in own if m.name not in values and m.name not in table}
    table = _with(table.drop(columns=values.columns, errors="ignore"), values.assign(**{STORED: 1.0}), keys)
    table = table.assign(**absent, **{STORED: table[STORED].notna()})
    table.attrs["extra"] = list(dict.fromkeys([*recorded, *(metric.name for metric in own)]))
    return table
