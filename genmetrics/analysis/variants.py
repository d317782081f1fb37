"""The fit metrics again under other rules, so that a finding can be checked against the choice of rule."""

import math

import numpy as np

from genmetrics.analysis.analyze import Analysis
from genmetrics.metrics.catalogue import VARIANTS
from genmetrics.metrics.layers import describe, summarise

VARIANT_RULES = {"median": ("published", "median"), "textbook": ("textbook", "peak")}  # convention and xmin


def fit_variants(analysis: Analysis) -> tuple[dict[str, float], dict[str, str]]:
    """Values and notes, with the share of matrices whose β is at its limit."""
    values = {"e_tpl_beta_at_limit": analysis.layers["e_tpl_beta_at_limit"].mean()}
    notes: dict[str, str] = {}
    shapes = list(zip(analysis.layers["rows"], analysis.layers["columns"], strict=True))
    for variant, names in VARIANTS.items():
        pairs = zip(analysis.spectra.values(), shapes, strict=True)
        rows = [describe(eigenvalues, shape, names, *VARIANT_RULES[variant]) for eigenvalues, shape in pairs]
        summary, _, reasons = summarise(rows, names)
        values |= {f"{name}_{variant}": value for name, value in summary.items()}
        notes |= {f"{name}_{variant}": reason for name, reason in reasons.items()}
        if variant == "median":
            limits = [row.values["e_tpl_beta_at_limit"] for row in rows if "e_tpl_beta_at_limit" in row.values]
            values["e_tpl_beta_at_limit_median"] = float(np.mean(limits)) if limits else math.nan
    return values, notes
