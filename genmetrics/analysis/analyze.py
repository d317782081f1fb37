"""`analyze`: the metrics that need no data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.analysis.outliers import stand_apart
from genmetrics.analysis.workers import for_each_matrix
from genmetrics.errors import InputError, check_device, joined
from genmetrics.metrics import catalogue
from genmetrics.metrics.declaration import Metric
from genmetrics.metrics.layer import Layer, Rules
from genmetrics.metrics.own import Extra, declare
from genmetrics.metrics.values import Row, columns_of, evaluate, join_notes, summarise
from genmetrics.spectra.eigenvalues import working_bytes
from genmetrics.spectra.randomness import looks_random
from genmetrics.tables.names import as_list
from genmetrics.weights.matrices import Matrix, Weights, load_weights
from genmetrics.weights.pairing import match_initial
from genmetrics.weights.roles import block_of, roles_of
from genmetrics.weights.sources import label

IDENTITY = ["layer", "rows", "columns", "role", "block"]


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


def chosen_metrics(metrics: str | Iterable[str] | None, has_init: bool, extra: Extra | None = None) -> list[Metric]:
    """Those named, or by default those that need only eigenvalues; then the reader's own."""
    own = declare(extra, [*IDENTITY, "tensor", "note", *columns_of(catalogue.needing_only())])
    names = [name for name in as_list(metrics) if name not in [metric.name for metric in own]]
    init = ["init"] if has_init else []
    if [name.lower() for name in names] == ["all"]:
        chosen = catalogue.needing_only("vectors", "shuffle", "matrix", *init)
    else:
        chosen = catalogue.resolve(names) if as_list(metrics) else catalogue.needing_only(*init)
    for metric in chosen + own:
        if "model" in metric.needs:
            raise InputError(
                f"{metric.name} needs a model that can run, not its weights alone; use genmetrics.measure."
            )
        if "init" in metric.needs and not has_init:
            raise InputError(f"{metric.name} needs the initial weights; give them as init.")
    return chosen + own


def identify(matrices: Sequence[Matrix], weights: Weights) -> pd.DataFrame:
    """The columns that say which of the matrices of `weights` each row is."""
    roles = roles_of(matrix.name for matrix in matrices) | weights.roles
    rows = [(matrix.name, *matrix.shape, roles[matrix.name], block_of(matrix.name)) for matrix in matrices]
    return pd.DataFrame(rows, columns=IDENTITY).astype({"block": "Int64"})


def as_patterns(patterns: str | Sequence[str] | None) -> Sequence[str]:
    return [patterns] if isinstance(patterns, str) else patterns or ()


def assemble(title: str, weights: Weights, rows: Sequence[Row], metrics: Sequence[Metric]) -> Analysis:
    """`rows` holds one for each of the matrices of `weights`."""
    matrices = weights.matrices
    values = pd.DataFrame([row.values for row in rows], columns=columns_of(metrics), dtype=float)
    layers = identify(matrices, weights).join(values)
    layers["tensor"] = [matrix.parameters[0] if matrix.parameters else matrix.tensor for matrix in matrices]
    layers["note"] = [
        joined(m.note, row.note(), "close to random" if looks_random(row.eigenvalues, m.shape) else "")
        for m, row in zip(matrices, rows, strict=True)
    ]
    summary, counts, notes = summarise(rows, metrics)
    return Analysis(
        summary=pd.Series(summary, name=title),
        layers=layers,
        skipped=pd.DataFrame(weights.skipped, columns=["layer", "shape", "note"]),
        counts=pd.Series(counts),
        note=joined(weights.note, *(m.note for m in matrices), join_notes(notes)),
        coverage=weights.coverage,
        parameters=weights.parameters,
        spectra={matrix.name: row.eigenvalues for matrix, row in zip(matrices, rows, strict=True)},
        is_update=weights.is_update,
    )


def measure_weights(
    weights: Weights,
    initial: Mapping[str, Matrix],
    metrics: Sequence[Metric],
    title: str,
    rules: Rules,
    device: str = "cpu",
    progress: bool = False,
) -> Analysis:
    needs, roles = {need for metric in metrics for need in metric.needs}, weights.roles

    def work(number: int) -> Row:
        name = weights.matrices[number].name
        start = initial[name].read() if name in initial and "init" in needs else None
        place: dict[str, Any] = {"name": name, "role": roles[name], "block": block_of(name)}
        layer = Layer.of(weights.matrices[number].read(), "vectors" in needs, device, rules=rules, start=start, **place)
        return evaluate(layer, metrics)

    rows = for_each_matrix(work, weights.matrices, lambda s: working_bytes(s, "vectors" in needs), title, progress)
    return assemble(title, weights, rows, metrics)


def analyze(
    source: Any,
    *,
    init: Any = None,
    metrics: str | Iterable[str] | None = None,
    extra: Extra | None = None,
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
    `extra` adds your own: `{"name": function}`, or a Python file of functions. Each may ask by its parameters' names
    for `matrix`, `initial`, `role`, `block` and `shape`, and a first parameter of another name gets the eigenvalues.
    `xmin` is the rule for the E-TPL and EXP fits. `include` and `exclude` are glob patterns for matrix names.
    """
    chosen, rules = chosen_metrics(metrics, init is not None, extra), Rules.checked(convention, xmin)
    check_device(device)
    weights = load_weights(source, as_patterns(include), as_patterns(exclude), progress)
    initial = {} if init is None else match_initial(weights, init, progress)
    return measure_weights(weights, initial, chosen, label(source), rules, device, progress)
