"""Our four predictions for `fine-tuning`. A pilot on Pythia-70M suggested them, and the runs of DistilGPT-2 judge them.

These rules were fixed before the weights of any of those runs were measured, and must not change. The two seeds of a
recipe are resampled together, so an interval speaks for other recipes for this model, and not for other models.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from genmetrics.claims.rules import Finding, Findings, register
from genmetrics.stats.bootstrap import CORRELATION, Estimate, Resamples, resample
from genmetrics.stats.signed import lost_by_choosing
from genmetrics.stats.weighted import weighted_correlation

prediction = partial(register, "fine-tuning")
SHAPE = [
    "pl_alpha", "pl_ks_distance", "e_tpl_beta", "e_tpl_lambda", "e_tpl_ks_distance", "exp_lambda", "stable_rank",
    "mp_softrank", "entropy", "e_tpl_lambda_scaled", "exp_lambda_scaled", "hill_alpha", "alpha_peak",
]  # fmt: skip


def _recipes(rows: pd.DataFrame) -> Resamples:
    return resample(rows.groupby(["method", "captions", "lr"]).ngroup().to_frame("recipe"), ["recipe"])


def _ranks(rows: pd.DataFrame, metric: str, loss: str) -> np.ndarray:
    return weighted_correlation(rows[metric].to_numpy(float), rows[loss].to_numpy(float), _recipes(rows).weights)


@prediction(1, "In every run that ends better than the base model, α stays within 2% of the base's.")
def alpha_stays_put(tuned: pd.DataFrame) -> Findings:
    """Over all steps of the runs whose last eval_loss is below that of step 0, the largest relative change of pl_alpha
    from step 0 is below 0.02. Every such run is measured, so the value alone decides."""
    runs = tuned.groupby("run")
    better = runs["eval_loss"].transform("last") < runs["eval_loss"].transform("first")
    change = (tuned["pl_alpha"] / runs["pl_alpha"].transform("first") - 1).abs()
    yield Finding("largest change", "", Estimate(change[better].max()), above=-math.inf, below=0.02, by_value=True)


@prediction(2, "Within runs, no shape metric has less regret than the better of “take the first” and “take the last”.")
def no_shape_metric_picks_better(tuned: pd.DataFrame) -> Findings:
    """Each of 13 shape metrics, of the weights and of the update, picks the step after 0 at which it is least. The
    least mean regret in eval_loss among those 26, less that of the better of the first and the last of those steps, is
    above −0.01 nats. Both are chosen again in each resample."""
    rows = tuned[tuned["step"] > 0]
    metrics = -rows[[*SHAPE, *(f"{name}_of_update" for name in SHAPE)]]
    codes = pd.factorize(rows["run"])[0]
    lost = lost_by_choosing(metrics.assign(first=-rows["step"], last=rows["step"]), -rows["eval_loss"], codes)
    resamples = _recipes(rows.drop_duplicates("run"))
    best, free = (
        np.nanmin([resamples.mean(lost[name]) for name in names], axis=0) for names in (metrics, ["first", "last"])
    )
    yield Finding("best metric − free rule", "", resamples.estimate(best - free), above=-0.01)


@prediction(3, "Across runs, a smaller hill_alpha goes with a worse final loss.")
def heavier_tails_are_worse(tuned: pd.DataFrame) -> Findings:
    """At the last step, the rank correlation of hill_alpha with eval_loss over all the runs is negative."""
    final = tuned.groupby("run").tail(1)
    found = _recipes(final).estimate(_ranks(final, "hill_alpha", "eval_loss"), CORRELATION)
    yield Finding("correlation with the loss", "", found, above=-math.inf, below=0)


@prediction(4, "Within each method, fro_dist ranks forgetting at 0.7 or better, and better than update_alpha does.")
def distance_ranks_forgetting(tuned: pd.DataFrame) -> Findings:
    """Over all steps after 0 of a method's runs, the rank correlation of fro_dist with news_loss is above 0.7, and
    above that of update_alpha, read in its better direction. Ten recipes could seldom settle that difference, so its
    value alone decides."""
    for method, rows in tuned[tuned["step"] > 0].groupby("method"):
        distance, alpha = (_ranks(rows, name, "news_loss") for name in ("fro_dist", "update_alpha"))
        yield Finding(f"{method}: fro_dist", "", _recipes(rows).estimate(distance, CORRELATION), above=0.7)
        lead = _recipes(rows).estimate(distance - abs(alpha))
        yield Finding(f"{method}: fro_dist − update_alpha", "", lead, by_value=True)
