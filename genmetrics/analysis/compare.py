"""`compare`: what changed between two models, matrix by matrix."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.analysis.analyze import Analysis, as_patterns, assemble, identify
from genmetrics.analysis.workers import for_each_matrix
from genmetrics.errors import InputError, joined
from genmetrics.metrics import catalogue
from genmetrics.metrics.declaration import Metric
from genmetrics.metrics.layer import Layer, Rules
from genmetrics.metrics.values import Row, evaluate, summarise
from genmetrics.spectra.eigenvalues import working_bytes
from genmetrics.spectra.subspaces import Subspaces, overlap, size_of_difference, spectrum_and_subspaces
from genmetrics.tables.names import as_list
from genmetrics.weights.matrices import Matrix, Weights
from genmetrics.weights.pairing import Pair, by_name, load_pairs
from genmetrics.weights.roles import ROLES, stack_of
from genmetrics.weights.sources import label

MOVES = ["change", "update_rank", "overlap"]
SIDES = ("before", "after")
UNRELATED = 0.1  # a cosine between the two matrices' entries; fine-tunes keep it above 0.9


@dataclass(frozen=True)
class Comparison:
    summary: pd.DataFrame  # a row for the whole model, for each role and for each block
    layers: pd.DataFrame  # a row per pair of matrices
    metrics: pd.DataFrame  # each metric before and after, over the paired matrices
    unpaired: pd.DataFrame  # a row per matrix without a partner
    others: pd.DataFrame  # the change of each bias, gain or other tensor that is no matrix
    before: Analysis
    after: Analysis


def compared_metrics(metrics: str | Iterable[str] | None) -> list[Metric]:
    possible = catalogue.needing_only()
    if [name.lower() for name in as_list(metrics)] in ([], ["all"]):
        return possible
    chosen = catalogue.resolve(as_list(metrics))
    if surplus := [metric.name for metric in chosen if metric not in possible]:
        raise InputError(
            f"{surplus[0]} needs more than eigenvalues; compare takes {', '.join(m.name for m in possible)}."
        )
    return chosen


def paired_columns(metrics: Sequence[Metric]) -> list[str]:
    return [f"{column}_{side}" for column in dict.fromkeys(m.column for m in metrics) for side in (*SIDES, "change")]


def _relative(distance: float, norm: float) -> float:
    return 0.0 if distance == 0 else distance / norm if norm else math.inf


def _kind_of_change(before: np.ndarray, after: np.ndarray, distance: float) -> str:
    """What the two spectra and the distance show together; they give the cosine between the matrices."""
    old, new = math.sqrt(before.sum()), math.sqrt(after.sum())
    if not old or not new:
        return "it was zero" if new else "it became zero"
    cosine = (old**2 + new**2 - distance**2) / (2 * old * new)
    if distance > 0.01 * old and (1 - abs(cosine)) * 2 * old * new < 1e-3 * distance**2 and abs(cosine) > 0.9999:
        return f"multiplied by {math.copysign(new / old, cosine):.3g}"
    if distance > 0.1 * old and np.abs(after - before).max() < 1e-3 * np.ptp(before) and abs(new / old - 1) < 1e-4:
        return "the same spectrum with other entries: transposed, permuted or rotated"
    return "unrelated to what it was" if abs(cosine) < UNRELATED else ""


def _summary(layers: pd.DataFrame, weights: pd.DataFrame) -> pd.DataFrame:
    """`change` pools a group's matrices as if they were one. `weights` holds the squared norms for that."""
    stacks = layers["layer"].map(stack_of).where(layers["block"].notna())
    titles = stacks + " " if stacks.nunique() > 1 else ""
    blocks = (titles + layers["block"].astype(str)).where(layers["block"].notna())
    groups = [("model", "all", layers)]
    groups += [("role", role, layers[layers["role"] == role]) for role in ROLES if role in set(layers["role"])]
    groups += [("block", block, group) for block, group in layers.groupby(blocks, sort=False)]
    rows = []
    for by, name, group in groups:
        distance, norm = np.sqrt(weights.loc[group.index].sum(skipna=False))
        change = group["change"]
        most = change.fillna(math.inf).idxmax()  # to have become NaN is the largest change of all
        moved = "" if change[most] == 0 else group["layer"][most]
        rows.append((by, name, len(group), _relative(distance, norm), change.dropna().median(), change[most], moved))
    return pd.DataFrame(rows, columns=["by", "group", "matrices", "change", "median", "largest", "moved_most"])


def _unpaired(sides: Sequence[Weights], pairs: Sequence[Pair]) -> pd.DataFrame:
    """Matrices, and what is too small or too strange to be one but has two axes, such as a classifier."""
    small = [
        {name: t.shape for name, t in side.others.items() if len(t.shape) == 2 and all(s.wanted(name) for s in sides)}
        for side in sides
    ]
    partners = [(old.name, new.name) for old, new in pairs]
    partners += [(old, new) for new, old in by_name(list(small[0]), list(small[1]), strict=False).items()]
    shapes = [{m.name: m.shape for m in side.matrices} | more for side, more in zip(sides, small, strict=True)]
    tied = [{pair[number].name: pair[number].shape for pair in pairs} for number in (0, 1)]
    stacks = {stack_of(name) for pair in tied for name in pair} - {""}  # in these a format may rename a router
    rows = []
    for number, side in enumerate(SIDES):
        opposite = tied[1 - number] | shapes[1 - number]
        other = {pair[number]: opposite[pair[1 - number]] for pair in partners}
        for name, shape in shapes[number].items():
            if name not in other and not (name in small[number] and stack_of(name) in stacks):
                rows.append((name, side, *shape, f"only {side}"))
            elif other.get(name, shape) != shape:
                rows.append((name, side, *shape, f"it is {other[name][0]} × {other[name][1]} {SIDES[1 - number]}"))
    return pd.DataFrame(rows, columns=["layer", "side", "rows", "columns", "note"])


def _others(before: Weights, after: Weights) -> pd.DataFrame:
    rows = []
    for name, partner in by_name(list(before.others), list(after.others), strict=False).items():
        if after.wanted(name) and before.wanted(partner) and before.others[partner].shape == after.others[name].shape:
            old, new = (np.float64(tensor.read(None)) for tensor in (before.others[partner], after.others[name]))
            if np.isfinite(old).all() and np.isfinite(new).all():
                rows.append((name, _relative(*(float(np.linalg.norm(x.ravel())) for x in (new - old, old)))))
            else:  # a mask may hold infinity on both sides
                rows.append((name, 0 if np.array_equal(old, new) else math.nan))
    table = pd.DataFrame(sorted(rows), columns=["layer", "change"]).astype({"change": float})
    # A bias that starts at zero changes infinitely, however little it moves.
    size = table["change"].replace(math.inf, 1e-300).fillna(math.inf)
    return table.iloc[np.argsort(-size.to_numpy(), kind="stable")].reset_index(drop=True)


def compare(
    before: Any,
    after: Any,
    *,
    metrics: str | Iterable[str] | None = None,
    convention: str = "published",
    xmin: str = "peak",
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    progress: bool = False,
) -> Comparison:
    """Find what changed between two models, one pair of matrices at a time.

    Each is any source that `analyze` takes, and `after` may be a LoRA adapter of `before`. The metrics are those
    that need only eigenvalues; the other options are those of `analyze`.
    """
    chosen, rules = compared_metrics(metrics), Rules.checked(convention, xmin)
    old, new, found = load_pairs(before, after, as_patterns(include), as_patterns(exclude), progress)
    pairs = [pair for pair in found if pair[0].shape == pair[1].shape]
    if not pairs:
        first, second = found[0] if found else (old.matrices[-1], new.matrices[-1])
        raise InputError(
            f"{label(before)} and {label(after)} have no matrix in common: one has {first.name} "
            f"({first.shape[0]} × {first.shape[1]}), the other {second.name} ({second.shape[0]} × {second.shape[1]})."
        )
    unpaired = _unpaired((old, new), found)
    alone = set(zip(unpaired["side"], unpaired["layer"], strict=True))
    jobs: list[dict[str, Matrix]] = [dict(zip(SIDES, pair, strict=True)) for pair in pairs]
    jobs += [{s: m} for s, side in zip(SIDES, (old, new), strict=True) for m in side.matrices if (s, m.name) in alone]

    def measure(values: np.ndarray) -> tuple[Row, Subspaces | None]:
        finite = np.isfinite(values).all()
        eigenvalues, subspaces = (
            spectrum_and_subspaces(values) if finite else (np.full(min(values.shape), np.nan), None)
        )
        return evaluate(Layer(eigenvalues, (len(values), values.shape[1]), rules), chosen), subspaces

    def work(number: int) -> tuple[list[Row], tuple[float, float, float, str]]:
        """Each side's row; then their distance, its stable rank, their overlap, and a note."""
        values = [matrix.read() for matrix in jobs[number].values()]
        first, one = measure(values[0])
        if len(values) == 1 or (np.array_equal(values[0], values[1]) and math.isfinite(first.eigenvalues[-1])):
            return [first] * len(values), (0.0, math.nan, 1.0, "unchanged")
        second, other = measure(values[1])
        if broken := [s for s, row in zip(SIDES, (first, second), strict=True) if math.isnan(row.eigenvalues[-1])]:
            return [first, second], (math.nan, math.nan, math.nan, f"NaN or infinity {' and '.join(broken)}")
        distance, rank = size_of_difference(*values)
        shared, note = overlap(one, other), _kind_of_change(first.eigenvalues, second.eigenvalues, distance)
        if math.isnan(shared) and not note:
            note = "no overlap: the tenth and eleventh singular values are equal"
        return [first, second], (distance, rank, shared, note)

    leading = [next(iter(job.values())) for job in jobs]
    results = for_each_matrix(work, leading, lambda shape: 3 * working_bytes(shape, False), label(after), progress)
    measured = {
        (side, matrix.name): one
        for job, (sides, _) in zip(jobs, results, strict=True)
        for (side, matrix), one in zip(job.items(), sides, strict=True)
    }
    moves = pd.DataFrame([move for _, move in results[: len(pairs)]], columns=["distance", *MOVES[1:], "note"])
    norms = pd.Series([math.sqrt(measured["before", first.name].eigenvalues.sum()) for first, _ in pairs])
    rows = {side: [measured[side, pair[i].name] for pair in pairs] for i, side in enumerate(SIDES)}

    layers = identify([second for _, second in pairs], new)
    layers["change"] = list(map(_relative, moves["distance"], norms))
    values = {f"{c}_{side}": x for side in SIDES for c, x in pd.DataFrame([r.values for r in rows[side]]).items()}
    table = pd.DataFrame(values, index=layers.index, columns=paired_columns(chosen), dtype=float)
    table.iloc[:, 2::3] = table.iloc[:, 1::3].to_numpy() - table.iloc[:, 0::3].to_numpy()
    layers = pd.concat([layers, moves[MOVES[1:]], table], axis=1)
    layers["layer_before"] = [first.name for first, _ in pairs]
    layers["note"] = [joined(m.note, note) for (_, m), note in zip(pairs, moves["note"], strict=True)]

    totals = pd.DataFrame({side: summarise(rows[side], chosen)[0] for side in SIDES}).rename_axis("metric")
    analyses = [
        assemble(label(source), weights, [measured[side, matrix.name] for matrix in weights.matrices], chosen)
        for side, source, weights in zip(SIDES, (before, after), (old, new), strict=True)
    ]
    return Comparison(
        _summary(layers, pd.concat([moves["distance"], norms], axis=1) ** 2),
        layers,
        totals.assign(change=totals["after"] - totals["before"]),
        unpaired,
        _others(old, new),
        *analyses,
    )
