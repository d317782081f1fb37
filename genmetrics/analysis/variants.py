"""The fit metrics again under other rules, so that a finding can be checked against the choice of rule."""

import pandas as pd

from genmetrics.analysis.analyze import Analysis
from genmetrics.metrics.catalogue import VARIANT_RULES, VARIANTS, resolve
from genmetrics.metrics.layer import Layer
from genmetrics.metrics.values import evaluate, summarise

AT_LIMIT = "e_tpl_beta_at_limit"


def fit_variants(analysis: Analysis) -> tuple[dict[str, float], dict[str, str]]:
    """Values and notes, with the share of matrices whose β is at its limit."""
    values = {AT_LIMIT: analysis.layers[AT_LIMIT].mean()}
    notes: dict[str, str] = {}
    shapes = list(zip(analysis.layers["rows"], analysis.layers["columns"], strict=True))
    for variant, names in VARIANTS.items():
        pairs, metrics = zip(analysis.spectra.values(), shapes, strict=True), resolve(names)
        rows = [evaluate(Layer(x, shape, VARIANT_RULES[variant]), metrics) for x, shape in pairs]
        summary, _, reasons = summarise(rows, metrics)
        values |= {f"{name}_{variant}": value for name, value in summary.items()}
        notes |= {f"{name}_{variant}": reason for name, reason in reasons.items()}
        if variant == "median":
            values[f"{AT_LIMIT}_median"] = pd.Series([row.values.get(AT_LIMIT) for row in rows], dtype=float).mean()
    return values, notes
