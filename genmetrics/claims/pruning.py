"""Our four predictions for `pruning`. A pilot on four small models suggested them, and four others judge them.

These rules were fixed before the first of those others was measured, and must not change. An interval speaks for other
blocks or passages of these four models, and not for other models.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from genmetrics.claims.rules import Finding, Findings, register
from genmetrics.stats.bootstrap import CORRELATION, Estimate, Resamples, mean, resample
from genmetrics.stats.signed import residuals

prediction = partial(register, "pruning")
PLACE = ["role", "block"]


@prediction(
    1, "Role and depth explain over half of the variance of log fragility, in each model and under both damages."
)
def place_explains_fragility(unseen_fragility: pd.DataFrame) -> Findings:
    """The adjusted R² of ln KL on a term for each role and a term for each block is above 0.5. Every matrix of a model
    is measured, so the value alone decides."""
    for (model, damage), rows in unseen_fragility.groupby(["hub_id", "damage"]):
        logs = np.log(rows[["kl"]].clip(lower=1e-12))
        free = len(rows) - rows["role"].nunique() - rows["block"].nunique() + 1
        explained = 1 - (residuals(logs, rows[PLACE])["kl"] ** 2).sum() / free / logs["kl"].var()
        yield Finding(f"{model}, {damage}", "", Estimate(explained), above=0.5, by_value=True)


@prediction(2, "With role and depth held fixed, a heavier tail goes with a more fragile matrix under Wanda.")
def heavy_tails_are_fragile(unseen_fragility: pd.DataFrame) -> Findings:
    """In each model, the ranks of alpha_peak and of KL are correlated once a term for each role and each block is taken
    out of both. The mean over the models is negative. Each model's blocks are resampled."""
    draws, blocks = [], []
    for seed, (_, rows) in enumerate(unseen_fragility.query("damage == 'wanda'").groupby("hub_id")):
        x, y = residuals(rows[["alpha_peak", "kl"]].rank(), rows[PLACE]).to_numpy().T
        resamples = resample(rows, ["block"], seed)
        draws.append(resamples.mean(x * y) / np.sqrt(resamples.mean(x * x) * resamples.mean(y * y)))
        blocks.append(resamples.levels)
    found = Resamples(np.empty(0), min(blocks)).estimate(np.mean(draws, axis=0), CORRELATION)
    yield Finding("mean partial correlation", "", found, above=-math.inf, below=0)


def _excess(plans: pd.DataFrame, plan: str, other: str, sparsity: float) -> Estimate:
    """The loss of one plan less that of another, in the mean over the models, and paired by passage."""
    rows = plans[plans["sparsity"] == sparsity].set_index("plan")["passage_losses"]
    first, second = (np.mean(rows[[name]].tolist(), axis=0) for name in (plan, other))
    return mean(pd.Series(first - second).rename_axis("passage"), ["passage"])


@prediction(3, "The α plan beats its reverse.")
def alpha_plan_beats_its_reverse(unseen_plans: pd.DataFrame) -> Findings:
    """The loss under the reversed plan, less that under the plan by alpha_peak, is positive in the mean over the
    models, at 50% and at 60%."""
    for sparsity in (0.5, 0.6):
        yield Finding(f"reversed − α, at {sparsity:.0%}", "", _excess(unseen_plans, "reversed", "alpha_peak", sparsity))


@prediction(4, "The α plan does not beat the ramp up.")
def alpha_plan_does_not_beat_the_ramp(unseen_plans: pd.DataFrame) -> Findings:
    """The loss under the plan by alpha_peak, less that under the ramp up, is above −0.01 nats in the mean over the
    models, at 50% and at 60%."""
    for sparsity in (0.5, 0.6):
        found = _excess(unseen_plans, "alpha_peak", "ramp up", sparsity)
        yield Finding(f"α − ramp up, at {sparsity:.0%}", "", found, above=-0.01)
