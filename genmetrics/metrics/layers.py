"""The metrics of one matrix, and their summary over a model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from genmetrics.metrics.catalogue import METRICS
from genmetrics.spectra import randomness
from genmetrics.spectra.eigenvalues import decompose, significant
from genmetrics.spectra.fits import fit_tail

# Metrics of a whole model that are a function of one per-matrix column
DERIVED = {
    "l2": "param_norm",
    "l2_dist": "fro_dist",
    "log_sum_of_fro": "log_prod_of_fro",
    "log_sum_of_spec": "log_prod_of_spec",
}
DETAILS = {
    "pl": ["pl_alpha_se", "pl_xmin", "pl_tail"],
    "e_tpl": ["e_tpl_beta_se", "e_tpl_lambda_se", "e_tpl_xmin", "e_tpl_tail", "e_tpl_beta_at_limit"],
    "exp": ["exp_lambda_se", "exp_ks_distance", "exp_xmin", "exp_tail"],
}
FAMILY_LABELS = {"pl": "PL", "e_tpl": "E-TPL", "exp": "EXP"}
NOT_FINITE = "the matrix holds NaN or infinity"
INIT_NOT_FINITE = "the initial matrix holds NaN or infinity"


@dataclass(frozen=True)
class Row:
    """A metric that is not in `values` has its reason under its own name, under one of its needs, or under ""."""

    values: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def why_not(self, name: str) -> str:
        return next(self.reasons[key] for key in (name, *METRICS[name].needs, "") if key in self.reasons)

    def note(self) -> str:
        subjects: dict[str, list[str]] = {}
        for key, reason in self.reasons.items():
            subjects.setdefault(reason, []).append(FAMILY_LABELS.get(key, key))
        missing = [f"no {', '.join(keys)}: {reason}" if any(keys) else reason for reason, keys in subjects.items()]
        return "; ".join(missing + self.remarks)


def needs_of(names: Iterable[str]) -> set[str]:
    return {need for name in names for need in METRICS[name].needs}


def _add_fit(row: Row, eigenvalues: np.ndarray, family: str, convention: str, xmin: str) -> None:
    fit = fit_tail(eigenvalues, family, "search" if family == "pl" else xmin, convention)
    if math.isnan(fit.xmin):
        row.reasons[family] = fit.note
        return
    values = {"ks_distance": fit.ks_distance, "xmin": fit.xmin, "tail": fit.tail}
    if family == "pl":
        values |= {"alpha": fit.exponent, "alpha_se": fit.exponent_se}
        powers = fit.exponent * np.log(eigenvalues[eigenvalues > 0])
        row.values["alpha_weighted"] = fit.exponent * math.log10(eigenvalues[-1])
        row.values["log_alpha_norm"] = (powers.max() + math.log(np.exp(powers - powers.max()).sum())) / math.log(10)
    else:
        values |= {"lambda": fit.rate, "lambda_se": fit.rate_se, "lambda_scaled": fit.rate * eigenvalues.mean()}
    if family == "e_tpl":
        values |= {"beta": fit.exponent, "beta_se": fit.exponent_se, "beta_at_limit": float(fit.at_limit)}
    row.values.update({f"{family}_{name}": value for name, value in values.items()})
    if fit.note:
        row.remarks.append(fit.note)


def describe(eigenvalues: np.ndarray, shape: tuple[int, int], names: Sequence[str], convention: str, xmin: str) -> Row:
    """Everything that the ascending eigenvalues alone can tell; only the fits that `names` need are made."""
    if not np.isfinite(eigenvalues).all():
        return Row(reasons={"": NOT_FINITE})
    total, largest, rank = float(eigenvalues.sum()), float(eigenvalues[-1]), len(significant(eigenvalues))
    row = Row({"param_norm": total})
    if largest == 0:
        row.reasons[""] = "the matrix is zero"
        return row
    softrank = min(1.0, randomness.bulk_edge(eigenvalues, shape) / largest)
    row.values.update(
        log_norm=math.log10(total),
        log_spectral_norm=math.log10(largest),
        log_prod_of_fro=math.log(total),
        log_prod_of_spec=math.log(largest),
        stable_rank=total / largest,
        mp_softrank=softrank,
    )
    if rank > 1:
        row.values["entropy"] = float(randomness.entropy(eigenvalues / total)) / math.log(rank)
    else:
        row.reasons["entropy"] = "the matrix has rank one"
    if "hill_alpha" in names:
        hill = fit_tail(eigenvalues, "pl", "median")
        if hill.note:
            row.reasons["hill_alpha"] = hill.note
        else:
            row.values["hill_alpha"] = hill.exponent
    for family in DETAILS:
        if family in needs_of(names):
            _add_fit(row, eigenvalues, family, convention, xmin)
    if randomness.looks_random(eigenvalues, shape):
        row.remarks.append("close to random")
    return row


def measure_matrix(
    matrix: np.ndarray, initial: np.ndarray | None, names: Sequence[str], convention: str, xmin: str, device: str
) -> tuple[Row, np.ndarray]:
    """The row of one matrix, and its eigenvalues."""
    if not np.isfinite(matrix).all():
        return Row(reasons={"": NOT_FINITE}), np.full(min(matrix.shape), np.nan)
    needs = needs_of(names)
    eigenvalues, vectors = decompose(matrix, "vectors" in needs, device)
    row = describe(eigenvalues, (matrix.shape[0], matrix.shape[1]), names, convention, xmin)

    if "shuffle" in needs and eigenvalues[-1] > 0:
        row.values["rand_distance"] = randomness.shuffle_distance(matrix, eigenvalues, device)
    if vectors is not None and "e_tpl_xmin" in row.values:
        entropies, in_tail = randomness.vector_entropies(vectors), eigenvalues >= row.values["e_tpl_xmin"]
        row.values["tail_mean_vec_entropy"] = entropies[in_tail].mean()
        if in_tail.all():
            row.reasons["bulk_mean_vec_entropy"] = "no eigenvalue lies below xmin"
        else:
            row.values["bulk_mean_vec_entropy"] = entropies[~in_tail].mean()
    if initial is not None and "init" in needs:
        if np.isfinite(initial).all():
            moved, _ = decompose(np.subtract(matrix, initial, dtype=np.float64), device=device)
            row.values.update(fro_dist=moved.sum(), dist_spec_init=moved[-1])
        else:
            row.reasons["init"] = INIT_NOT_FINITE
    return row, eigenvalues


def summarise(rows: Sequence[Row], names: Sequence[str]) -> tuple[dict[str, float], dict[str, int], dict[str, str]]:
    """Each metric over the matrices that have a value, how many had one, and why the others did not.

    A matrix that is not finite leaves no summary: without it, a broken model would get a smaller, better norm.
    """
    summary, counts, notes = {}, {}, {}
    for name in names:
        column = DERIVED.get(name, name)
        values = [row.values[column] for row in rows if column in row.values]
        count, total = len(values), math.fsum(values)
        reasons = dict.fromkeys(row.why_not(column) for row in rows if column not in row.values)
        broken = NOT_FINITE in reasons or INIT_NOT_FINITE in reasons
        if count == 0 or broken:
            summary[name] = math.nan
        elif name in DERIVED:
            summary[name] = math.sqrt(total) if name.startswith("l2") else math.log(count) + total / count
        else:
            summary[name] = total if METRICS[name].summed else total / count
        counts[name] = count
        if broken:
            where = "the model" if NOT_FINITE in reasons else "the initial weights"
            notes[name] = f"no value, because of NaN or infinity in a matrix of {where}"
        elif reasons:
            notes[name] = f"{count} of {len(rows)} matrices ({', or '.join(reasons)})"
    return summary, counts, notes


def join_notes(notes: dict[str, str]) -> str:
    """One line, with the metrics that share a note listed together."""
    grouped: dict[str, list[str]] = {}
    for name, note in notes.items():
        grouped.setdefault(note, []).append(name)
    return "; ".join(f"{', '.join(names)}: {note}" for note, names in grouped.items())
