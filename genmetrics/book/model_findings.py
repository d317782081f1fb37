"""A reader's models: their names, and what their weights show, in words."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.analysis.analyze import Analysis
from genmetrics.analysis.compare import Comparison
from genmetrics.analysis.findings import Finding, of_change, of_models, percent
from genmetrics.errors import InputError, counted
from genmetrics.system.locations import data_file
from genmetrics.system.terminal import short_names
from genmetrics.tables.names import as_list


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


def _losses(losses: pd.DataFrame) -> Iterator[Finding]:
    first = losses.index[0]
    for name, row in losses.iloc[1:].dropna(subset="difference").iterrows():
        side = "lower" if row["difference"] < 0 else "higher"
        text = f"The loss of {name} is {percent(abs(row['difference']))} {side} than that of {first}"
        interval = "" if math.isnan(row["low"]) else f" (95% interval: {row['low']:+.1%} to {row['high']:+.1%})"
        text += f", on {counted(row['passages'], 'passage')}{interval}."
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
    if len({result.is_update for result in results.values()}) > 1:
        raise InputError("An adapter's update cannot stand beside whole models; give its base model first.")
    for name, comparison in comparisons.items():
        yield from of_change(comparison, next(iter(results)), name)
    if losses is not None and len(losses):
        yield from _losses(losses)
    yield from of_models(results)
    if results:
        plain = [name for name, result in results.items() if result.outliers.empty]
        yield (
            f"No matrix stands apart in {' or '.join(plain)}." if plain else "Other damage would not show.",
            "We looked for NaN, zeros, a collapsed rank, a norm ten times off its peers' and the spectrum of untrained "
            "weights. Noise, rounding and shuffled rows can wreck a model and pass all of those.",
        )
