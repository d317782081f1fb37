"""The judgements that `your_model` makes about a reader's models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.errors import choose
from genmetrics.locations import data_file
from genmetrics.metrics.catalogue import as_list
from genmetrics.metrics.variants import VARIANT_RULES
from genmetrics.metrics.weights_only import Analysis, analyze
from genmetrics.pretrained.survey import task_heads
from genmetrics.spectra.fits import CONVENTIONS, XMIN_RULES

STANDING = ["pl_alpha", "pl_ks_distance", "e_tpl_lambda_scaled", "mp_softrank", "entropy", "stable_rank"]


def named_sources(models: Any) -> dict[str, Any]:
    """Short names for the models: their last part, unless two would share it."""
    if isinstance(models, Mapping):
        return dict(models)
    if not models:
        return {f"reference, {state}": data_file(f"reference/{state}.safetensors") for state in ("initial", "final")}
    if isinstance(models, str | Path):
        models = [str(models)] if Path(models).exists() else as_list(str(models))
    paths = list(dict.fromkeys(map(str, models)))
    short = [Path(path).name for path in paths]
    return dict(zip(short if len(set(short)) == len(short) else paths, paths, strict=True))


def situations(results: Mapping[str, Analysis]) -> tuple[list[str], list[str]]:
    """The book's comparisons that these models could be a case of, and what makes comparing them unsafe outright."""
    layers = [result.layers for result in results.values()]
    widths = {table[["rows", "columns"]].min(axis=1).median() for table in layers}
    differing = ["widths"] * (len(widths) > 1) + ["depths"] * (len({len(table) for table in layers}) > 1)
    warnings = []
    if differing:
        warnings.append(
            "these models differ in size, and most metrics move with the size of the matrices even in pure noise."
        )
    if any(table["note"].str.contains("close to random").mean() > 0.5 for table in layers):
        warnings.append(
            "most matrices of one model are close to random, and a tail fitted to noise says nothing of quality."
        )
    return differing or ["epochs of one run", "learning rates", "sample sizes"], warnings


def stored_rule(convention: str, xmin: str) -> str | None:
    """The rule under which the studies hold fits made in this way, if they do."""
    asked = choose("convention", convention, CONVENTIONS), choose("xmin rule", xmin, XMIN_RULES)
    return {("published", "peak"): "peak", **{fits: rule for rule, fits in VARIANT_RULES.items()}}.get(asked)


def doubts(layers: pd.DataFrame) -> pd.DataFrame:
    """For each matrix, the reasons not to lean on its fits."""
    return pd.DataFrame(
        {
            "a fit failed": layers[["pl_alpha", "e_tpl_lambda", "exp_lambda"]].isna().any(axis=1),
            "the spectrum is close to random": layers["note"].str.contains("close to random"),
            "the power law has under 20 eigenvalues": layers["pl_tail"] < 20,
            "α is over 4, where the paper distrusts it": layers["pl_alpha"] > 4,
            "the power law's KS distance is over 0.1": layers["pl_ks_distance"] > 0.1,
            "E-TPL has under 20 eigenvalues": layers["e_tpl_tail"] < 20,
            "β is at its limit": layers["e_tpl_beta_at_limit"] == 1,
        }
    )


def standing(sources: Mapping[str, Any], pretrained: pd.DataFrame) -> pd.DataFrame:
    surveyed, rows = pretrained.query("measured").drop_duplicates("hub_id"), []
    for name, source in sources.items():
        for metric, value in analyze(source, metrics=STANDING, exclude=task_heads(source)).summary.items():
            known = surveyed[metric]
            rows.append((metric, name, value, known.min(), known.max(), f"{(known < value).sum()} of {len(known)}"))
    columns = ["metric", "model", "value", "pretrained: lowest", "highest", "lower than yours"]
    return pd.DataFrame(rows, columns=columns).sort_values("metric", kind="stable")
