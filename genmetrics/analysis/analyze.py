"""`analyze`: the metrics that need no data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.analysis.outliers import stand_apart
from genmetrics.analysis.workers import for_each_matrix
from genmetrics.errors import InputError, check_device, choose
from genmetrics.metrics import catalogue
from genmetrics.metrics.layers import DERIVED, DETAILS, Row, join_notes, measure_matrix, needs_of, summarise
from genmetrics.spectra.eigenvalues import working_bytes
from genmetrics.spectra.fits import CONVENTIONS, XMIN_RULES
from genmetrics.weights.matrices import Matrix, Weights, load_weights, match_initial
from genmetrics.weights.roles import block_of, roles_of
from genmetrics.weights.sources import label


@dataclass(frozen=True)
class Analysis:
    summary: pd.Series  # a value per metric
    layers: pd.DataFrame  # a row per matrix
    skipped: pd.DataFrame  # a row per tensor that was left out, with the reason
    counts: pd.Series  # how many matrices had a value, per metric
    note: str  # why some had none
    coverage: float  # the share of the parameters that lie in the matrices
    parameters: int
    spectra: dict[str, np.ndarray]  # ascending eigenvalues per matrix
    is_update: bool = False  # the matrices are an adapter's changes to a model

    @cached_property
    def outliers(self) -> pd.DataFrame:
        """The matrices that are damaged, collapsed, rescaled or untrained, or that make up most of a mean."""
        return stand_apart(self.layers, self.spectra, self.is_update)


def chosen_metrics(metrics: str | Iterable[str] | None, has_init: bool) -> list[str]:
    init = ["init"] * has_init
    if metrics is not None and [name.lower() for name in catalogue.as_list(metrics)] == ["all"]:
        return catalogue.needing_only("vectors", "shuffle", *init)
    names = catalogue.resolve(metrics or []) or catalogue.needing_only(*init)
    for name in names:
        if "model" in catalogue.METRICS[name].needs:
            raise InputError(f"{name} needs a model that can run, not its weights alone; use genmetrics.measure.")
        if "init" in catalogue.METRICS[name].needs and not has_init:
            raise InputError(f"{name} needs the initial weights; give them as init.")
    return names


def identify(matrices: Sequence[Matrix], weights: Weights) -> pd.DataFrame:
    """The columns that say which of the matrices of `weights` each row is."""
    roles = roles_of(
        [*(matrix.name for matrix in (*matrices, *weights.matrices)), *(name for name, *_ in weights.skipped)]
    )
    rows = [(matrix.name, *matrix.shape, roles[matrix.name], block_of(matrix.name)) for matrix in matrices]
    return pd.DataFrame(rows, columns=["layer", "rows", "columns", "role", "block"]).astype({"block": "Int64"})


def metric_columns(names: Sequence[str]) -> list[str]:
    """What each matrix gets for these metrics: its share of each, then the details of their fits."""
    columns = list(dict.fromkeys(DERIVED.get(name, name) for name in names))
    return columns + [detail for family, details in DETAILS.items() if family in needs_of(names) for detail in details]


def as_patterns(patterns: str | Sequence[str] | None) -> Sequence[str]:
    return [patterns] if isinstance(patterns, str) else patterns or ()


def assemble(title: str, weights: Weights, results: Sequence[tuple[Row, np.ndarray]], names: Sequence[str]) -> Analysis:
    """`results` holds the row and the eigenvalues of each of the matrices of `weights`."""
    matrices, rows = weights.matrices, [row for row, _ in results]
    values = pd.DataFrame([row.values for row in rows], columns=metric_columns(names), dtype=float)
    layers = identify(matrices, weights).join(values)
    layers["note"] = ["; ".join(filter(None, [m.note, row.note()])) for m, row in zip(matrices, rows, strict=True)]
    summary, counts, notes = summarise(rows, names)
    return Analysis(
        summary=pd.Series(summary, name=title),
        layers=layers,
        skipped=pd.DataFrame(weights.skipped, columns=["layer", "shape", "note"]),
        counts=pd.Series(counts),
        note="; ".join(filter(None, [weights.note, *dict.fromkeys(m.note for m in matrices), join_notes(notes)])),
        coverage=weights.coverage,
        parameters=weights.parameters,
        spectra={matrix.name: eigenvalues for matrix, (_, eigenvalues) in zip(matrices, results, strict=True)},
        is_update=weights.is_update,
    )


def analyze(
    source: Any,
    *,
    init: Any = None,
    metrics: str | Iterable[str] | None = None,
    convention: str = "published",
    xmin: str = "peak",
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    device: str = "cpu",
    progress: bool = False,
) -> Analysis:
    """Measure a model from its weights, one matrix at a time.

    `source` and `init` are each a file, a folder, a Hub id, a torch module, a state dict or an array. By default
    the metrics are those that need only eigenvalues; "all" adds those that need eigenvectors or a shuffle.
    `xmin` is the rule for the E-TPL and EXP fits. `include` and `exclude` are glob patterns for matrix names.
    """
    names = chosen_metrics(metrics, init is not None)
    convention, xmin = choose("convention", convention, CONVENTIONS), choose("xmin rule", xmin, XMIN_RULES)
    check_device(device)
    weights = load_weights(source, as_patterns(include), as_patterns(exclude), progress)
    matrices = weights.matrices
    initial = None if init is None else match_initial(weights, init, progress)

    def work(number: int) -> tuple[Row, np.ndarray]:
        start = None if initial is None else initial[number].read()
        return measure_matrix(matrices[number].read(), start, names, convention, xmin, device)

    vectors = "vectors" in needs_of(names)
    results = for_each_matrix(work, matrices, lambda shape: working_bytes(shape, vectors), label(source), progress)
    return assemble(label(source), weights, results, names)
