"""A reader's models: their names, and what their weights show, in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.analysis.analyze import Analysis
from genmetrics.analysis.compare import Comparison
from genmetrics.metrics.catalogue import as_list
from genmetrics.system.locations import data_file
from genmetrics.system.terminal import short_names

Finding = tuple[str, str]  # a lead of a few words, and what bears it out
LEADS = {
    "damaged": "Damaged",
    "collapsed": "Collapsed rank",
    "rescaled": "Out of scale",
    "untrained": "Looks untrained",
    "dominates": "One matrix carries a mean",
}


def named_models(models: Any) -> dict[str, Any]:
    """The `models` parameter as sources under short names; by default, the reference model untrained and trained."""
    if isinstance(models, Mapping):
        return dict(models)
    if not models:
        return {f"{state} weights": data_file(f"reference/{state}.safetensors") for state in ("initial", "final")}
    if isinstance(models, str | Path):
        models = [models] if Path(models).expanduser().exists() else as_list(str(models))
    paths = list(dict.fromkeys(map(str, models)))
    first, *later = names = short_names(paths, 60)
    # A fine-tune's name often repeats its base's.
    brief = [
        first,
        *(f"…{name[len(first) :]}" if len(name) > 30 and name.startswith(first) else name for name in later),
    ]
    return dict(zip(brief if len(set(brief)) == len(brief) else names, paths, strict=True))


def _some(items: Sequence[str], most: int = 3) -> str:
    return "; ".join(items[:most]) + f"; and {len(items) - most} more" * (len(items) > most)


def _percent(change: float) -> str:
    if not math.isfinite(change):
        return "not finite"
    return f"{change:,.0%}" if change >= 0.0995 else f"{100 * change:.2g}%"


def _by(change: float) -> str:
    return (
        "to or from NaN or infinity"
        if math.isnan(change)
        else "from zero"
        if math.isinf(change)
        else f"by {_percent(change)}"
    )


def _changes(comparison: Comparison, name: str, first: str) -> Iterator[Finding]:
    layers, whole, others = comparison.layers, comparison.summary.iloc[0], comparison.others
    moved = layers[layers["change"] != 0].sort_values("change", ascending=False, na_position="first")
    if moved.empty:
        yield "No matrix changed.", f"All {len(layers)} that {first} and {name} share are the same."
    else:
        top = moved.iloc[0]
        shape = "" if math.isnan(top["update_rank"]) else f", in an update of stable rank {top['update_rank']:.1f}"
        yield (
            f"{len(moved)} of {len(layers)} matrices changed.",
            f"From {first} to {name} the median change is {_percent(whole['median'])}. "
            f"{top['layer']} moved most, {_by(top['change'])}{shape}.",
        )
    if kept := (comparison.after.skipped["note"] == "not changed by the adapter").sum():
        yield "This is an adapter.", f"It leaves {kept} other matrices as they are; they are in none of its figures."
    for note, names in moved["layer"].groupby(moved["note"], sort=False):
        if note:
            yield f"{note[0].upper()}{note[1:]}:", f"{_some(list(names))}."
    if len(changed := others[others["change"] != 0]):
        tensor, change = changed.iloc[0]
        text = f"{len(changed)} of {len(others)} changed; {tensor} moved most, {_by(change)}."
        yield "Biases, gains and other small tensors:", text
    if len(unpaired := comparison.unpaired):
        words = unpaired["note"].replace({"only before": f"only in {first}", "only after": f"only in {name}"})
        yield "Without a partner:", f"{_some(list(unpaired['layer'] + ' (' + words + ')'))}."


def _state(result: Analysis, name: str) -> Iterator[Finding]:
    for finding, found in result.outliers.groupby("finding", sort=False):
        if finding == "untrained" and len(found) == len(result.layers):
            yield f"{LEADS[finding]}: {name}.", "None of its matrices can be told from random entries."
        else:
            yield f"{LEADS[finding]} in {name}:", f"{_some(list(found['layer'] + ' (' + found['detail'] + ')'))}."
    if result.note:
        yield f"A note on {name}:", f"{result.note}."


def _losses(losses: pd.DataFrame) -> Iterator[Finding]:
    first = losses.index[0]
    for name, row in losses.iloc[1:].dropna(subset="difference").iterrows():
        text = (
            f"The loss of {name} is {_percent(abs(row['difference']))} {'lower' if row['difference'] < 0 else 'higher'}"
        )
        text += f" than that of {first}, on {row['passages']} passage{'s' * (row['passages'] > 1)}"
        text += "." if math.isnan(row["low"]) else f" (95% interval: {row['low']:+.1%} to {row['high']:+.1%})."
        if row["low"] > 0 or row["high"] < 0:
            yield f"{first if row['low'] > 0 else name} predicts your text better.", text
        else:
            yield "Your text does not settle which is better.", text
    if len(losses) == 1 and not losses["note"].iloc[0]:
        yield "Loss on your text:", f"{losses['loss'].iloc[0]:.3f} nats per token."
    for name, note in losses["note"][losses["note"] != ""].items():
        yield f"No loss to compare for {name}:", f"{note.rstrip('.')}."


def model_findings(
    results: Mapping[str, Analysis], comparisons: Mapping[str, Comparison], losses: pd.DataFrame | None = None
) -> Iterator[Finding]:
    """Leads and texts for `Report.finding`, from `analyze`, from `compare` with the first model, and `score_text`."""
    for name, comparison in comparisons.items():
        yield from _changes(comparison, name, next(iter(results)))
    if losses is not None and len(losses):
        yield from _losses(losses)
    for name, result in results.items():
        yield from _state(result, name)
    if plain := [name for name, result in results.items() if result.outliers.empty]:
        yield (
            "No matrix stands apart",
            f"in {' or '.join(plain)}: none is damaged, collapsed, out of scale or untrained. "
            "That does not show that a model works.",
        )
