"""From a table of runs or models to correlations, intervals and regrets. Each function takes and gives plain tables."""

from genmetrics.stats.bootstrap import Estimate, mean, summary
from genmetrics.stats.correlate import in_groups, picks, rank_metrics
from genmetrics.stats.grids import around_peak, at_equal_steps, family, normalised, under_rule, untrained
from genmetrics.stats.results import read_results
from genmetrics.stats.selection import granulated_kendall, regret, seed_agreement, seed_noise, sign_errors
from genmetrics.stats.series import in_series
from genmetrics.stats.signed import correlations, held_alike, oriented, pooled, residuals
from genmetrics.stats.situations import across
from genmetrics.stats.slices import between_twins, final_values, in_slices, in_time, others, trained
from genmetrics.stats.trends import optima, simpson_test

__all__ = [
    "Estimate",
    "across",
    "around_peak",
    "at_equal_steps",
    "between_twins",
    "correlations",
    "family",
    "final_values",
    "granulated_kendall",
    "held_alike",
    "in_groups",
    "in_series",
    "in_slices",
    "in_time",
    "mean",
    "normalised",
    "optima",
    "oriented",
    "others",
    "picks",
    "pooled",
    "rank_metrics",
    "read_results",
    "regret",
    "residuals",
    "seed_agreement",
    "seed_noise",
    "sign_errors",
    "simpson_test",
    "summary",
    "trained",
    "under_rule",
    "untrained",
]
