"""What `analyze` and `compare` found, in words. The terminal and the report both show these."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from genmetrics.analysis.analyze import Analysis
from genmetrics.analysis.compare import Comparison
from genmetrics.errors import some
from genmetrics.weights.pairing import NOT_ADAPTED

Finding = tuple[str, str]  # a lead of a few words, and what bears it out
LEADS = {
    "damaged": "Zero or not finite",
    "collapsed": "Collapsed rank",
    "rescaled": "Out of scale",
    "untrained": "Looks untrained",
    "dominates": "One matrix carries a mean",
}


def percent(change: float) -> str:
    return f"{change:,.0%}" if change >= 0.0995 else f"{100 * change:.2g}%"


def _by(change: float) -> str:
    if math.isnan(change):
        return "to or from NaN or infinity"
    return "from zero" if math.isinf(change) else f"by {percent(change)}"


def _listed(names: pd.Series, details: pd.Series, most: int) -> str:
    return f"{some(names + ' (' + details + ')', most, '; ')}."


def of_change(comparison: Comparison, before: str, after: str, most: int = 3) -> Iterator[Finding]:
    """`most` is how many matrices a finding names."""
    layers, summary, others = comparison.layers, comparison.summary, comparison.others
    moved = layers[layers["change"] != 0].sort_values("change", ascending=False, na_position="first")
    if moved.empty:
        yield "No matrix changed.", f"All {len(layers)} that {before} and {after} share are the same."
    else:
        top = moved.iloc[0]
        shape = "" if math.isnan(top["update_rank"]) else f", in an update of stable rank {top['update_rank']:.1f}"
        median = moved["change"].dropna().median()
        usual = (
            f" Among those the median change is {percent(median)}." if math.isfinite(median) and len(moved) > 1 else ""
        )
        furthest = "" if math.isnan(top["change"]) else f" {top['layer']} moved most, {_by(top['change'])}{shape}."
        yield f"{len(moved)} of {len(layers)} matrices changed", f"from {before} to {after}.{usual}{furthest}"
    blocks = summary[summary["by"] == "block"]
    if len(blocks) > 1 and len(where := blocks[blocks["largest"] != 0]) == 1 and moved["block"].notna().all():
        yield f"All the change lies in block {where['group'].iloc[0]}.", f"Every other matrix of {after} is as it was."
    if kept := (comparison.after.skipped["note"] == NOT_ADAPTED).sum():
        yield "This is an adapter.", f"It leaves {kept} other matrices as they are; they are in none of its figures."
    for note, names in moved["layer"].groupby(moved["note"], sort=False):
        if note:
            yield f"{note[0].upper()}{note[1:]}:", f"{some(names, most)}, in {after}."
    if len(changed := others[others["change"] != 0]):
        tensor, change = changed.iloc[0]
        yield (
            "Biases, gains and other tensors:",
            f"{len(changed)} of {len(others)} changed; {tensor} moved most, {_by(change)}.",
        )
    if len(unpaired := comparison.unpaired):
        notes = unpaired["note"].replace({"only before": f"only in {before}", "only after": f"only in {after}"})
        yield "Without a partner:", _listed(unpaired["layer"], notes, most)


def _of_model(result: Analysis, most: int) -> Iterator[Finding]:
    for finding, found in result.outliers.groupby("finding", sort=False):
        if finding == "untrained" and len(found) == len(result.layers) > 1:
            yield LEADS[finding], "no matrix can be told from random entries."
        else:
            yield LEADS[finding], _listed(found["layer"], found["detail"], most)
    if result.note:
        yield "A note", f"{result.note}."


def of_models(results: Mapping[str, Analysis], most: int = 3) -> Iterator[Finding]:
    """What several models share is said once."""
    owners: dict[Finding, list[str]] = {}
    for name, result in results.items():
        for finding in _of_model(result, most):
            owners.setdefault(finding, []).append(name)
    for (lead, text), names in owners.items():
        whose = "every model" if len(names) == len(results) else ", ".join(names)
        yield f"{lead}:" if len(results) == 1 else f"{lead}, in {whose}:", text
