"""The sixteen claims of the two papers, each with the rule that judges it.

A rule's parameters name the tables that it reads: the rows of the studies `main`, `large_rates` (with `main`), `thesis`
and `seeds`; the `pretrained` survey; and the `likelihood_ratios` and `noise_berts` that are computed from spectra.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from genmetrics.metrics.catalogue import METRICS
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import Estimate, Resamples, cluster_codes, mean_estimate, resample
from genmetrics.stats.correlation import correlations, oriented, weighted_correlation
from genmetrics.stats.runs import SETTINGS, SHAPE_PANELS, family, final_values, in_slices, in_time, under_rule
from genmetrics.stats.selection import optimum_draws
from genmetrics.stats.series import bert_grid, in_series
from genmetrics.stats.trends import mean_over, pooled_and_within
from genmetrics.stats.verdicts import Finding

BLEU = "test_bleu"
RULES = ("peak", "median")
SHAPE, SCALE = family("shape"), family("scale")
AXES = {"lr_factor": "rate", "width": "width", "samples": "sample size"}
NOTHING = Estimate(math.nan)
Findings = Iterator[Finding]


@dataclass(frozen=True)
class Claim:
    number: int
    text: str
    source: str
    rule: Callable[..., Findings]

    @property
    def statistic(self) -> str:
        return " ".join(inspect.cleandoc(self.rule.__doc__ or "").split())

    @property
    def tables(self) -> list[str]:
        return list(inspect.signature(self.rule).parameters)


CLAIMS: dict[int, Claim] = {}


def claim(number: int, text: str, source: str) -> Callable[[Callable[..., Findings]], None]:
    return lambda rule: CLAIMS.update({number: Claim(number, text, source, rule)})


def with_learned_signs(found: pd.DataFrame) -> pd.DataFrame:
    """Each coefficient with the sign that its metric has on average in the other clusters."""
    own = found.groupby(cluster_codes(found.index.to_frame(index=False))).transform("sum")
    return found * np.sign(found.sum() - own).replace(0, np.nan)


def lead(found: pd.DataFrame, first: Sequence[str], second: Sequence[str]) -> Estimate:
    return mean_estimate(found[list(first)].mean(axis=1) - found[list(second)].mean(axis=1))


def _family_readings(
    part: str,
    table: pd.DataFrame,
    correlate: Callable[[pd.DataFrame], pd.DataFrame],
    first: list[str],
    second: list[str],
) -> Findings:
    for rule in RULES:
        found = correlate(under_rule(table, rule))
        yield Finding(part, f"{rule} rule, paper's sign", lead(found, first, second))
        yield Finding(part, f"{rule} rule, learned sign", lead(with_learned_signs(found), first, second))


@claim(1, "E-TPL fits better than a power law where α > 4.", "Fig. 1")
def _(likelihood_ratios: pd.DataFrame) -> Findings:
    """The share of matrices with α > 4 in which a likelihood-ratio test at a common xmin
    rejects the power law at 5%."""
    for (trained, rule), group in likelihood_ratios.groupby(["trained", "rule"], sort=False):
        share = mean_estimate(group.set_index(["samples", "lr_factor"])["p"].lt(0.05).astype(float))
        reading = f"{rule} rule" if trained else f"{rule} rule, untrained weights"
        yield Finding("share that favours E-TPL", reading, share, above=0.5, counts=bool(trained))


def _rank_agreement(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Spearman's ρ down each column."""
    a, b = (pd.DataFrame(rankdata(values, axis=0)) for values in (x, y))
    with np.errstate(invalid="ignore"):
        return a.corrwith(b).to_numpy()


@claim(2, "Among the best models of each sample size, the shape metrics fall as BLEU rises.", "Fig. 2")
def _(main: pd.DataFrame) -> Findings:
    """The rank correlation across the optima of the sample sizes, signed, and averaged over the six shape metrics."""
    for rule in RULES:
        final, agreements, clusters = under_rule(runs.at_commonest(final_values(main), "width"), rule), [], 0
        for metric in SHAPE_PANELS:
            if len(draws := optimum_draws(final, metric, BLEU)) > 2:
                resamples, x, y = zip(*draws.values(), strict=True)
                agreements.append(_rank_agreement(-np.array(x), np.array(y)))
                clusters = sum(one.clusters for one in resamples)
        found = Resamples(np.empty(0), clusters).estimate(mean_over(agreements)) if agreements else NOTHING
        yield Finding("correlation among the optima", f"{rule} rule", found)


@claim(3, "e_tpl_lambda tracks BLEU in training, and tells overfitting from underfitting.", "Fig. 3")
def _(thesis: pd.DataFrame, seeds: pd.DataFrame) -> Findings:
    """Its mean correlation with BLEU over the epochs of a run; and, among the runs whose BLEU ends more than two
    deviations of seed noise under its best three epochs, the share in which λ has risen since those epochs."""
    noise = runs.seed_noise(final_values(seeds), BLEU)
    for rule in RULES:
        rows = under_rule(thesis, rule)
        yield Finding(
            "tracks BLEU", f"{rule} rule", mean_estimate(in_time(rows, ["e_tpl_lambda"], BLEU)["e_tpl_lambda"]), 0.5
        )
        keys = ["run", "samples", "lr_factor"]
        smooth = runs.trained(rows).groupby(keys)[[BLEU, "e_tpl_lambda"]].rolling(3).mean().dropna()
        change = smooth.groupby(keys).last() - smooth.sort_values(BLEU).groupby(keys).last()
        risen = change["e_tpl_lambda"][change[BLEU] < -2 * noise].gt(0).astype(float)
        yield Finding("rises when BLEU falls", f"{rule} rule", mean_estimate(risen), 0.5)


@claim(4, "In time, shape metrics predict quality better than scale metrics.", "Fig. 4a")
def _(main: pd.DataFrame) -> Findings:
    """The shape family's mean correlation with BLEU over the epochs of a run, less the scale family's."""
    yield from _family_readings("shape − scale", main, lambda rows: in_time(rows, SHAPE + SCALE, BLEU), SHAPE, SCALE)


@claim(5, "In time, scale metrics predict the generalization gap better.", "Fig. 4b")
def _(main: pd.DataFrame) -> Findings:
    """The scale family's mean correlation with the gap over the epochs of a run, less the shape family's."""
    yield from _family_readings("scale − shape", main, lambda rows: in_time(rows, SHAPE + SCALE, "gap"), SCALE, SHAPE)


@claim(6, "Shape metrics lead when the rate, the width or the sample size varies.", "Fig. 9a-c")
def _(main: pd.DataFrame) -> Findings:
    """The shape family's mean correlation with BLEU in a slice, less the scale family's. For width, stable_rank and
    e_tpl_beta are left out, as in the paper."""
    final, initial = final_values(main), runs.untrained(main)
    for setting, name in AXES.items():
        shape = family("shape", ["stable_rank", "e_tpl_beta"] * (setting == "width"))

        def correlate(table: pd.DataFrame, setting: str = setting) -> pd.DataFrame:
            return in_slices(table, SHAPE + SCALE, BLEU, setting)

        yield from _family_readings(name, final, correlate, shape, SCALE)
        if setting == "width":  # runs that differ only in rate or sample size start from the same weights
            yield Finding(name, "untrained weights", lead(correlate(initial), shape, SCALE), counts=False)


@claim(7, "Normalising by the sample size helps the scale metrics.", "Fig. 9d")
def _(main: pd.DataFrame) -> Findings:
    """The gain in mean correlation with BLEU across sample sizes, over the scale metrics that are normalised."""
    final, names = final_values(main), [name for name in SCALE if METRICS[name].normalised]
    gain = in_slices(runs.normalised(final), names, BLEU, "samples") - in_slices(final, names, BLEU, "samples")
    yield Finding("normalised − plain", "", mean_estimate(gain.mean(axis=1)))


@claim(8, "Across settings, scale metrics follow the gap better than BLEU.", "Fig. 10")
def _(main: pd.DataFrame) -> Findings:
    """The scale family's mean correlation with the gap in a slice, less that with BLEU; normalised for sample size."""
    final = final_values(main)
    for setting, name in AXES.items():
        table = runs.normalised(final) if setting == "samples" else final
        gain = in_slices(table, SCALE, "gap", setting) - in_slices(table, SCALE, BLEU, setting)
        yield Finding(name, "", mean_estimate(gain.mean(axis=1)))


@claim(9, "Too-large learning rates produce Simpson's paradox.", "Fig. 7")
def _(main: pd.DataFrame, large_rates: pd.DataFrame) -> Findings:
    """Of the six shape metrics, grouped by rate and by sample size, the share whose pooled trend is opposite to the
    trend within groups: with the too-large rates, less without them."""
    for rule in RULES:
        final = under_rule(runs.at_commonest(final_values(large_rates), "width"), rule)
        usual, resamples, shares = final["run"].isin(main["run"]), resample(final), []
        if usual.all():
            yield Finding("more reversals", f"{rule} rule", NOTHING)
            continue
        for quality in (final[BLEU], final[BLEU].where(usual)):
            trends = [
                pooled_and_within(final[metric], quality, final[setting], resamples)
                for metric in SHAPE_PANELS
                for setting in ("lr_factor", "samples")
            ]
            shares.append(np.mean([pooled * within < 0 for pooled, within in trends], axis=0))
        yield Finding("more reversals", f"{rule} rule", resamples.estimate(shares[0] - shares[1]))


@claim(10, "Depth hardly changes BLEU, yet the product metrics grow with it.", "Fig. 8c; thesis Fig. 4.9")
def _(main: pd.DataFrame) -> Findings:
    """The change in BLEU along a least-squares line from the shallowest to the deepest model of a slice, against a
    margin of one point; and the mean rank correlation of the two product metrics with depth."""
    final = final_values(main)
    slices = final.groupby(runs.others("depth"))[["depth", BLEU]]
    change = slices.apply(
        lambda s: np.polyfit(s["depth"], s[BLEU], 1)[0] * np.ptp(s["depth"]) if len(s) > 2 else math.nan
    )
    yield Finding("BLEU changes little", "", mean_estimate(change), above=-1, below=1)
    growth = -in_slices(final, ["log_prod_of_fro", "log_prod_of_spec"], "depth", "depth")
    yield Finding("products grow", "", mean_estimate(growth.mean(axis=1)), above=0.5)


@claim(11, "On pretrained series shape beats scale, and the power law beats E-TPL.", "Fig. 11a")
def _(pretrained: pd.DataFrame) -> Findings:
    """Differences of mean correlation with the listed order, per series: shape (less stable_rank) against the scale
    metrics that need only the weights, and the two power-law metrics against the three E-TPL ones."""
    shape, scale = family("shape", ["stable_rank"]), [name for name in SCALE if not METRICS[name].needs]
    power, truncated = ([name for name in shape if METRICS[name].needs == (fit,)] for fit in ("pl", "e_tpl"))
    for rule in RULES:
        found = in_series(under_rule(pretrained, rule), shape + scale, "order")
        yield Finding("shape − scale", f"{rule} rule", lead(found, shape, scale))
        yield Finding("power law − E-TPL", f"{rule} rule", lead(found, power, truncated))


@claim(
    12, "On the smaller BERTs the E-TPL KS distance is right in width and depth, and λ is wrong in depth.", "Fig. 11b-c"
)
def _(pretrained: pd.DataFrame, noise_berts: pd.DataFrame) -> Findings:
    """The mean signed correlation with width at a fixed depth, and with depth at a fixed width."""
    parts = [
        ("KS right in width", "e_tpl_ks_distance", "width", "depth", (0, math.inf)),
        ("KS right in depth", "e_tpl_ks_distance", "depth", "width", (0, math.inf)),
        ("λ wrong in depth", "e_tpl_lambda", "depth", "width", (-math.inf, 0)),
    ]
    readings = {f"{rule} rule": under_rule(bert_grid(pretrained), rule) for rule in RULES} | {
        "untrained weights": noise_berts
    }
    for part, metric, varied, fixed, bounds in parts:
        for reading, table in readings.items():
            found = correlations(table, [metric], varied, [fixed])[metric]
            yield Finding(part, reading, mean_estimate(found), *bounds, counts=table is not noise_berts)


@claim(13, "The 10th-percentile margin stays negative.", "Fig. 12")
def _(main: pd.DataFrame) -> Findings:
    """The share of runs whose margin is negative at every epoch."""
    highest = runs.trained(main).groupby(["run", *SETTINGS])["margin"].max()
    remark = f"{highest.ge(0).sum()} of {len(highest)} runs cross zero" * bool(highest.ge(0).any())
    yield Finding("share of runs", "", mean_estimate(highest.lt(0).astype(float)), above=0.9, remark=remark)


@claim(
    14, "Trends carry over out of distribution, more weakly, and data-free metrics lose least.", "thesis Figs. 4.3, 4.8"
)
def _(thesis: pd.DataFrame) -> Findings:
    """Correlations over a run's epochs with BLEU on the shifted set, each given the sign that its metric has in
    distribution: their mean, their loss, and how much more the metrics that need data lose. Runs whose median
    shifted BLEU is under 2 are left out."""
    rows = thesis[thesis.groupby("run")["shifted_bleu"].transform("median") >= 2]
    names = SHAPE + family("hybrid") + SCALE
    with_data = [name for name in names if "data" in METRICS[name].needs]
    for rule in RULES:
        inside, outside = (in_time(under_rule(rows, rule), names, target) for target in (BLEU, "shifted_bleu"))
        sign = np.sign(inside.mean())
        lost = (inside - outside) * sign
        yield Finding("carry over", f"{rule} rule", mean_estimate((outside * sign).mean(axis=1)))
        yield Finding("weaker", f"{rule} rule", mean_estimate(lost.mean(axis=1)))
        yield Finding(
            "data-free lose least", f"{rule} rule", lead(lost, with_data, [n for n in names if n not in with_data])
        )


@claim(
    15,
    "Among the best models e_tpl_beta ranks better than pl_alpha, with the opposite overall trend.",
    "thesis Figs. 4.5, 4.6",
)
def _(large_rates: pd.DataFrame) -> Findings:
    """The difference of their signed correlations with BLEU across the best run of each sample size; and minus the
    product of their correlations over all runs."""
    for rule in RULES:
        final = under_rule(runs.at_commonest(final_values(large_rates), "width"), rule)
        resamples, bleu = resample(final), final[BLEU].to_numpy()
        beta, alpha = oriented(final, ["e_tpl_beta", "pl_alpha"]).to_numpy().T
        best = np.zeros_like(resamples.weights)
        for samples in final["samples"].unique():
            score = np.where((resamples.weights > 0) & (final["samples"] == samples).to_numpy(), final["val_bleu"], -1)
            best[np.arange(len(best)), score.argmax(1)] += score.max(1) >= 0
        enough = np.where(best.sum(1) > 2, 1, np.nan)
        difference = (weighted_correlation(beta, bleu, best) - weighted_correlation(alpha, bleu, best)) * enough
        yield Finding("β ranks the best better", f"{rule} rule", resamples.estimate(difference))
        product = weighted_correlation(beta, bleu, resamples.weights) * weighted_correlation(
            alpha, bleu, resamples.weights
        )
        yield Finding("opposite trends", f"{rule} rule", resamples.estimate(-product))


@claim(16, "In time, pl_alpha beats e_tpl_beta.", "thesis Fig. 4.2; Fig. 4a has the reverse")
def _(thesis: pd.DataFrame) -> Findings:
    """The difference of their mean correlations with BLEU over the epochs of a run."""
    for rule in RULES:
        found = in_time(under_rule(thesis, rule), ["pl_alpha", "e_tpl_beta"], BLEU)
        yield Finding("α − β", f"{rule} rule", lead(found, ["pl_alpha"], ["e_tpl_beta"]))
