"""Our four predictions for `search`. A regression on `main`, made after the fact, suggested them.

These rules were fixed before the first of those runs started, and must not change. They read a row per complete run:
the means of its last three epochs, and the frozen predictors' values. The runs are independent, so they are resampled
one by one, and an interval speaks for other draws from the same ranges.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from genmetrics.claims.rules import Finding, Findings, register
from genmetrics.stats.bootstrap import resample
from genmetrics.stats.signed import partial_correlation
from genmetrics.stats.weighted import weighted_correlation

prediction = partial(register, "search")
# Every metric of the papers that needs no data, and the three controls that we had then
SINGLE_METRICS = [
    "pl_alpha", "pl_ks_distance", "e_tpl_beta", "e_tpl_lambda", "e_tpl_ks_distance", "exp_lambda", "stable_rank",
    "mp_softrank", "entropy", "rand_distance", "tail_mean_vec_entropy", "bulk_mean_vec_entropy", "alpha_weighted",
    "log_alpha_norm", "log_norm", "log_spectral_norm", "param_norm", "l2", "log_prod_of_fro", "log_prod_of_spec",
    "log_sum_of_fro", "log_sum_of_spec", "fro_dist", "l2_dist", "dist_spec_init", "path_norm", "e_tpl_lambda_scaled",
    "exp_lambda_scaled", "hill_alpha",
]  # fmt: skip


def _ranks(search: pd.DataFrame, column: str) -> np.ndarray:
    """The column's rank correlation with test BLEU, in each resample."""
    weights = resample(search, ["run"]).weights
    return weighted_correlation(search[column].to_numpy(float), search["test_bleu"].to_numpy(float), weights)


def _best_single(search: pd.DataFrame) -> np.ndarray:
    return np.fmax.reduce([abs(_ranks(search, name)) for name in SINGLE_METRICS])


@prediction(1, "No single metric of the weights ranks the runs as well as the number of training pairs does.")
def pairs_beat_every_metric(search: pd.DataFrame) -> Findings:
    """The pairs' rank correlation with test BLEU, less that of the best of 29 metrics that need no data, is positive.
    Each metric is read in its better direction, and the best is picked again in each resample."""
    lead = _ranks(search, "samples") - _best_single(search)
    yield Finding("pairs − best metric", "", resample(search, ["run"]).estimate(lead))


@prediction(2, "The predictor from spectra ranks the runs better than every single metric.")
def spectra_beat_every_metric(search: pd.DataFrame) -> Findings:
    """Its rank correlation with test BLEU, less that of the best single metric as in the first rule, is positive."""
    lead = _ranks(search, "from_spectra") - _best_single(search)
    yield Finding("spectra − best metric", "", resample(search, ["run"]).estimate(lead))


@prediction(3, "The predictor from spectra does not rank the runs better than the predictor from settings.")
def spectra_do_not_beat_settings(search: pd.DataFrame) -> Findings:
    """Its rank correlation with test BLEU, less that of the predictor from settings, is below 0.03."""
    lead = _ranks(search, "from_spectra") - _ranks(search, "from_settings")
    yield Finding("spectra − settings", "", resample(search, ["run"]).estimate(lead), above=-math.inf, below=0.03)


@prediction(4, "The spectra say something about what the settings miss.")
def spectra_add_to_settings(search: pd.DataFrame) -> Findings:
    """The partial rank correlation of the predictor from spectra with test BLEU, with the predictor from settings
    held fixed, is positive."""
    resamples = resample(search, ["run"])
    x, y, held = (search[name].to_numpy(float) for name in ("from_spectra", "test_bleu", "from_settings"))
    yield Finding(
        "settings held fixed", "", resamples.estimate(partial_correlation(x, y, held, resamples.weights), (-1, 1))
    )
