"""The sixteen claims of the two papers, each with the rule that judges it.

An interval resamples the sample sizes and the learning rates, so it speaks for other values of those two.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from genmetrics.claims.rules import FIT_RULES, Finding, Findings, register
from genmetrics.metrics.catalogue import METRICS
from genmetrics.runs.format_1 import SETTINGS
from genmetrics.stats.bootstrap import CORRELATION, DRAWS, UNLIMITED, Estimate, Limits, Resamples, mean, resample
from genmetrics.stats.grids import at_commonest, family, normalised, under_rule, untrained
from genmetrics.stats.selection import seed_noise
from genmetrics.stats.series import bert_grid, in_series
from genmetrics.stats.signed import correlations, oriented
from genmetrics.stats.slices import final_values, in_slices, in_time, others, trained
from genmetrics.stats.trends import mean_over, optimum_draws, pooled_and_within
from genmetrics.stats.weighted import weighted_correlation

claim = partial(register, "claim")
BLEU, GRID = "test_bleu", ["samples", "lr_factor"]
SHAPE, SCALE = family("shape"), family("scale")
SIX_PANELS = ["e_tpl_lambda", "pl_alpha", "e_tpl_ks_distance", "pl_ks_distance", "stable_rank", "mp_softrank"]
AXES = {"lr_factor": "rate", "width": "width", "samples": "sample size"}
NOTHING = Estimate(math.nan)


def beside(setting: str) -> list[str]:
    """The clusters of the slices that vary this setting."""
    return [name for name in GRID if name != setting]


def learned_lead(found: pd.DataFrame, first: Sequence[str], second: Sequence[str], clusters: Sequence[str]) -> Estimate:
    """As `lead`, but a coefficient takes the sign that its metric has in the other cells, in each resample."""
    shares = [found[list(names)].div(found[list(names)].count(axis=1), axis=0) for names in (first, second)]
    found = found[usable := shares[0].notna().any(axis=1) & shares[1].notna().any(axis=1)]
    cells = pd.concat([shares[0], -shares[1]], axis=1)[usable].groupby(level=list(clusters))
    if cells.ngroups < 2:
        return NOTHING
    parts, sums = cells.sum(), found[[*first, *second]].groupby(level=list(clusters)).sum().to_numpy()
    resamples = resample(parts.index.to_frame(index=False), clusters)
    weights = resamples.weights
    signs = np.sign((weights @ sums)[:, None] - weights[..., None] * sums)  # [resample, cell, metric]
    with np.errstate(invalid="ignore"):
        draws = np.einsum("rc,rcm,cm->r", weights, signs, parts.to_numpy()) / (weights @ cells.size().to_numpy())
    return resamples.estimate(draws, (-2, 2))


def lead(found: pd.DataFrame, first: Sequence[str], second: Sequence[str], clusters: Sequence[str]) -> Estimate:
    return mean(found[list(first)].mean(axis=1) - found[list(second)].mean(axis=1), clusters, (-2, 2))


def _over_runs(values: pd.Series, limits: Limits = UNLIMITED) -> Estimate:
    return mean(values.astype(float), GRID, limits)


def _share(events: pd.Series) -> Estimate:
    """Where none or all happen the resamples cannot vary, so the interval is the binomial one for the cells."""
    found = _over_runs(events, (0, 1))
    if found.low != found.high:
        return found
    bound = 0.025 ** (1 / events.groupby(level=GRID).ngroups)
    return replace(found, low=bound) if found.value else replace(found, high=1 - bound)


def _family_readings(
    part: str,
    table: pd.DataFrame,
    correlate: Callable[[pd.DataFrame], pd.DataFrame],
    families: tuple[list[str], list[str]],
    clusters: Sequence[str] = GRID,
) -> Findings:
    for rule in FIT_RULES:
        found = correlate(under_rule(table, rule))
        yield Finding(part, f"{rule}, paper's sign", lead(found, *families, clusters))
        yield Finding(part, f"{rule}, learned sign", learned_lead(found, *families, clusters))


@claim(1, "E-TPL fits better than a power law where α > 4.", "paper Fig. 1")
def truncation_fits_better(likelihood_ratios: pd.DataFrame) -> Findings:
    """The share of matrices with α > 4 in which a likelihood-ratio test at a common xmin rejects the power law at 5%,
    among 400 matrices drawn from the runs."""
    for (is_trained, rule), group in likelihood_ratios.groupby(["trained", "rule"], sort=False):
        share = _share(group.set_index(GRID)["p"] < 0.05)
        reading = rule if is_trained else f"{rule}, untrained"
        yield Finding("share that favours E-TPL", reading, share, above=0.5, counts=bool(is_trained))


@claim(2, "Among the best models of each sample size, the shape metrics fall as BLEU rises.", "paper Fig. 2")
def best_models_have_heavy_tails(main: pd.DataFrame) -> Findings:
    """The rank correlation across the optima of the sample sizes, signed, and averaged over the six shape metrics."""
    one_width = at_commonest(final_values(main), "width")
    rates = resample(one_width, ["lr_factor"])
    for rule in FIT_RULES:
        agreements, sizes = [], 0
        for metric in SIX_PANELS:
            if len(tops := list(optimum_draws(under_rule(one_width, rule), metric, BLEU, "samples", rates))) > 2:
                sizes = len(tops)
                drawn = np.vstack([np.arange(sizes), np.random.default_rng(1).integers(sizes, size=(DRAWS, sizes))])
                _, x, y = zip(*tops, strict=True)
                a, b = (
                    rankdata(np.take_along_axis(np.transpose(v), drawn, 1), axis=1) - (sizes + 1) / 2 for v in (x, y)
                )
                with np.errstate(invalid="ignore"):
                    agreements.append(-np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b)))
        found = Resamples(rates.weights, min(sizes, rates.levels)).estimate(
            mean_over(agreements, 1 + DRAWS), CORRELATION
        )
        yield Finding("correlation among the optima", rule, found)


@claim(3, "e_tpl_lambda tracks BLEU in training, and tells overfitting from underfitting.", "paper Fig. 3")
def lambda_tracks_training(thesis: pd.DataFrame, seeds: pd.DataFrame) -> Findings:
    """Its mean correlation with BLEU over the epochs of a run of the thesis's design; and, among those whose BLEU ends
    more than two deviations of seed noise under its best three epochs, the share in which λ has risen since then."""
    noise, keys = seed_noise(final_values(seeds), BLEU), ["run", *GRID]
    for rule in FIT_RULES:
        rows = under_rule(thesis, rule)
        tracks = in_time(rows, ["e_tpl_lambda"], BLEU)["e_tpl_lambda"]
        yield Finding("tracks BLEU", rule, _over_runs(tracks, CORRELATION), above=0.5)
        smooth = trained(rows).groupby(keys)[[BLEU, "e_tpl_lambda"]].rolling(3).mean().dropna()
        change = smooth.groupby(keys).last() - smooth.sort_values(BLEU).groupby(keys).last()
        risen = change["e_tpl_lambda"][change[BLEU] < -2 * noise] > 0
        yield Finding("rises when BLEU falls", rule, _share(risen), above=0.5)


@claim(4, "In time, shape metrics predict quality better than scale metrics.", "paper Fig. 4a")
def shape_leads_in_time(main: pd.DataFrame) -> Findings:
    """The shape family's mean correlation with BLEU over the epochs of a run, less the scale family's."""
    yield from _family_readings("shape − scale", main, lambda rows: in_time(rows, SHAPE + SCALE, BLEU), (SHAPE, SCALE))


@claim(5, "In time, scale metrics predict the generalization gap better.", "paper Fig. 4b")
def scale_follows_gap_in_time(main: pd.DataFrame) -> Findings:
    """The scale family's mean correlation with the gap over the epochs of a run, less the shape family's."""
    yield from _family_readings("scale − shape", main, lambda rows: in_time(rows, SHAPE + SCALE, "gap"), (SCALE, SHAPE))


@claim(6, "Shape metrics lead when the rate, the width or the sample size varies.", "paper Fig. 9a-c")
def shape_leads_across_settings(main: pd.DataFrame) -> Findings:
    """The shape family's mean correlation with BLEU in a slice, less the scale family's. For width, stable_rank and
    e_tpl_beta are left out, as in the paper."""
    final = final_values(main)
    for setting, name in AXES.items():
        shape = family("shape", ["stable_rank", "e_tpl_beta"] if setting == "width" else [])
        correlate = partial(in_slices, metrics=SHAPE + SCALE, target=BLEU, setting=setting)
        yield from _family_readings(name, final, correlate, (shape, SCALE), beside(setting))
        if setting == "width":  # runs that differ only in rate or sample size start from the same weights
            yield Finding(name, "untrained", lead(correlate(untrained(main)), shape, SCALE, GRID), counts=False)


@claim(7, "Normalising by the sample size helps the scale metrics.", "paper Fig. 9d")
def normalising_helps(main: pd.DataFrame) -> Findings:
    """The gain in mean correlation with BLEU across sample sizes, over the scale metrics that are normalised."""
    final, names = final_values(main), [name for name in SCALE if METRICS[name].normalised]
    gain = in_slices(normalised(final), names, BLEU, "samples") - in_slices(final, names, BLEU, "samples")
    yield Finding("normalised − plain", "", mean(gain.mean(axis=1), beside("samples")))


@claim(8, "Across settings, scale metrics follow the gap better than BLEU.", "paper Fig. 10")
def scale_follows_gap_across_settings(main: pd.DataFrame) -> Findings:
    """The scale family's mean correlation with the gap in a slice, less that with BLEU; normalised for sample size."""
    final = final_values(main)
    for setting, name in AXES.items():
        table = normalised(final) if setting == "samples" else final
        gain = in_slices(table, SCALE, "gap", setting) - in_slices(table, SCALE, BLEU, setting)
        yield Finding(name, "", mean(gain.mean(axis=1), beside(setting)))


@claim(9, "Too-large learning rates produce Simpson's paradox.", "paper Fig. 7")
def large_rates_reverse_trends(usual_rates: pd.DataFrame, large_rates: pd.DataFrame) -> Findings:
    """Of the six shape metrics, grouped by rate and by sample size, the share whose pooled trend is opposite to the
    trend within groups: with the too-large rates, less without them. The rates are what is compared, so only
    the sample sizes are resampled."""
    one_width = at_commonest(final_values(large_rates), "width")
    usual, resamples = one_width["run"].isin(usual_rates["run"]), resample(one_width, ["samples"])
    for rule in FIT_RULES:
        final, shares = under_rule(one_width, rule), []
        for quality in (final[BLEU], final[BLEU].where(usual)):
            trends = [pooled_and_within(final[one], quality, final[by], resamples) for one in SIX_PANELS for by in GRID]
            shares.append(np.mean([whole * within < 0 for whole, within in trends], axis=0))
        found = NOTHING if usual.all() else resamples.estimate(shares[0] - shares[1], (-1, 1))
        yield Finding("more reversals", rule, found)


@claim(10, "Depth hardly changes BLEU, yet the product metrics grow with it.", "paper Fig. 8c; thesis Fig. 4.9")
def depth_moves_only_products(main: pd.DataFrame) -> Findings:
    """The change in BLEU along a least-squares line from the shallowest to the deepest model of a slice, against a
    margin of one point; and the mean rank correlation of the two product metrics with depth."""
    final = final_values(main)
    slices = final.groupby(others("depth"))[["depth", BLEU]]
    change = slices.apply(
        lambda s: np.polyfit(s["depth"], s[BLEU], 1)[0] * np.ptp(s["depth"]) if len(s) > 2 else np.nan
    )
    yield Finding("BLEU changes little", "", _over_runs(change) if len(final) else NOTHING, above=-1, below=1)
    growth = -in_slices(final, ["log_prod_of_fro", "log_prod_of_spec"], "depth", "depth")
    yield Finding("products grow", "", _over_runs(growth.mean(axis=1), CORRELATION), above=0.5)


@claim(11, "On pretrained series shape beats scale, and the power law beats E-TPL.", "paper Fig. 11a")
def shape_leads_on_pretrained(pretrained: pd.DataFrame) -> Findings:
    """Differences of mean correlation with the listed order, per series of the paper's: shape (less stable_rank)
    against the scale metrics that need only the weights, and the two power-law metrics against the three E-TPL ones."""
    shape, scale = family("shape", ["stable_rank"]), [name for name in SCALE if not METRICS[name].needs]
    power, truncated = ([name for name in shape if METRICS[name].needs == (fit,)] for fit in ("pl", "e_tpl"))
    for rule in FIT_RULES:
        found = in_series(under_rule(pretrained, rule), shape + scale, "order")
        yield Finding("shape − scale", rule, lead(found, shape, scale, ["series"]))
        yield Finding("power law − E-TPL", rule, lead(found, power, truncated, ["series"]))


@claim(
    12,
    "On the smaller BERTs the E-TPL KS distance is right in width and depth, and the E-TPL λ is wrong in depth.",
    "paper Fig. 11b-c",
)
def smaller_berts(pretrained: pd.DataFrame, noise_berts: pd.DataFrame) -> Findings:
    """The mean signed correlation with width at a fixed depth, and with depth at a fixed width."""
    parts = [
        ("KS right in width", "e_tpl_ks_distance", "width", "depth", (0, math.inf)),
        ("KS right in depth", "e_tpl_ks_distance", "depth", "width", (0, math.inf)),
        ("λ wrong in depth", "e_tpl_lambda", "depth", "width", (-math.inf, 0)),
    ]
    readings = {rule: under_rule(bert_grid(pretrained), rule) for rule in FIT_RULES} | {"untrained": noise_berts}
    for part, metric, varied, fixed, bounds in parts:
        for reading, table in readings.items():
            found = mean(correlations(table, [metric], varied, [fixed])[metric], [fixed], CORRELATION)
            yield Finding(part, reading, found, *bounds, counts=table is not noise_berts)


@claim(13, "The 10th-percentile margin stays negative.", "paper Fig. 12")
def margin_stays_negative(main: pd.DataFrame) -> Findings:
    """The share of runs whose margin is negative at every epoch."""
    highest = trained(main).groupby(["run", *SETTINGS])["margin"].max()
    yield Finding("share of runs", "", _share(highest < 0), above=0.9)


@claim(
    14, "Trends carry over out of distribution, more weakly, and data-free metrics lose least.", "thesis Figs. 4.3, 4.8"
)
def trends_survive_shift(thesis: pd.DataFrame) -> Findings:
    """Correlations over a run's epochs with BLEU on the shifted set, each given the sign that its metric has in
    distribution: their mean, their loss, and how much more the metrics that need data lose. Runs whose median
    shifted BLEU is under 2 are left out."""
    rows = thesis[thesis.groupby("run")["shifted_bleu"].transform("median") >= 2]
    names = SHAPE + family("hybrid") + SCALE
    with_data = [name for name in names if "data" in METRICS[name].needs]
    for rule in FIT_RULES:
        inside, outside = (in_time(under_rule(rows, rule), names, target) for target in (BLEU, "shifted_bleu"))
        sign = np.sign(inside.mean())
        lost = (inside - outside) * sign
        yield Finding("carry over", rule, _over_runs((outside * sign).mean(axis=1), CORRELATION))
        yield Finding("weaker", rule, _over_runs(lost.mean(axis=1)))
        yield Finding("data-free lose least", rule, lead(lost, with_data, sorted({*names} - {*with_data}), GRID))


@claim(
    15,
    "Among the best models e_tpl_beta ranks better than pl_alpha, with the opposite overall trend.",
    "thesis Figs. 4.5, 4.6",
)
def beta_ranks_the_best(large_rates: pd.DataFrame) -> Findings:
    """The difference of their signed correlations with BLEU across the best run of each sample size; and minus the
    product of their correlations over all runs."""
    final = at_commonest(final_values(large_rates), "width")
    resamples, bleu = resample(final, GRID), final[BLEU].to_numpy()
    best = np.zeros_like(resamples.weights)
    for samples in final["samples"].unique():
        score = np.where((resamples.weights > 0) & (final["samples"] == samples).to_numpy(), final["val_bleu"], -1)
        best[np.arange(len(best)), score.argmax(1)] += score.max(1) >= 0
    enough = np.where(best.sum(1) > 2, 1, np.nan)
    for rule in FIT_RULES:
        exponents = oriented(under_rule(final, rule), ["e_tpl_beta", "pl_alpha"]).to_numpy().T
        beta, alpha = (weighted_correlation(values, bleu, best) for values in exponents)
        yield Finding("β ranks the best better", rule, resamples.estimate((beta - alpha) * enough, (-2, 2)))
        beta, alpha = (weighted_correlation(values, bleu, resamples.weights) for values in exponents)
        yield Finding("opposite trends", rule, resamples.estimate(-beta * alpha, CORRELATION))


@claim(16, "In time, pl_alpha beats e_tpl_beta.", "thesis Fig. 4.2; paper Fig. 4a has the reverse")
def alpha_beats_beta_in_time(thesis: pd.DataFrame) -> Findings:
    """The difference of their mean correlations with BLEU over the epochs of a run."""
    for rule in FIT_RULES:
        found = in_time(under_rule(thesis, rule), ["pl_alpha", "e_tpl_beta"], BLEU)
        yield Finding("α − β", rule, lead(found, ["pl_alpha"], ["e_tpl_beta"], GRID))
