"""Our seven predictions for `interventions`, `equal-steps` and `scale`. A pilot of ten runs suggested them.

These rules were fixed before the first of those runs started, and must not change. The settings were chosen, not drawn,
so an interval speaks for other seeds at the same settings.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from genmetrics.claims.rules import FIT_RULES, Finding, Findings, register
from genmetrics.stats.bootstrap import Estimate, mean
from genmetrics.stats.grids import family, under_rule
from genmetrics.stats.slices import final_values, in_slices, in_time, others, trained

prediction = partial(register, "prediction")
BLEU, SEEDS = "test_bleu", ["seed"]
EXPONENTS = ["pl_alpha", "pl_alpha_textbook", "hill_alpha"]  # three readings of how light a tail is


def _negative(part: str, reading: str, estimate: Estimate) -> Finding:
    return Finding(part, reading, estimate, above=-math.inf, below=0)


def _change(final: pd.DataFrame, setting: str, base: float | str) -> pd.DataFrame:
    """BLEU and the exponents of each run, less those of the run that has `base` for the setting."""
    values = final.set_index(others(setting))[[BLEU, *EXPONENTS]]
    at_base = (final[setting] == base).to_numpy()
    return values[~at_base] - values[at_base].reindex(values.index[~at_base])


@prediction(1, "Where decay makes the norm fall, both λ metrics point the wrong way in time.")
def lambda_flips_under_decay(interventions: pd.DataFrame) -> Findings:
    """Each λ's mean correlation with BLEU over the epochs of a run is negative, in the runs with decay whose log_norm
    is lower at the last epoch than at the first."""
    norm = trained(interventions).groupby("run")["log_norm"]
    fell = interventions["run"].map(norm.last() < norm.first()).eq(True) & (interventions["weight_decay"] > 0)
    for rule in FIT_RULES:
        found = in_time(under_rule(interventions[fell], rule), ["exp_lambda", "e_tpl_lambda"], BLEU)
        for name in found:
            yield _negative(name, rule, mean(found[name], SEEDS, (-1, 1)))


@prediction(2, "Under Adam, hill_alpha points the right way in time at every decay.")
def hill_survives_decay(interventions: pd.DataFrame) -> Findings:
    """Its mean correlation with BLEU over the epochs of a run is positive, at each level of decay."""
    found = in_time(interventions[interventions["optimizer"] == "adam"], ["hill_alpha"], BLEU)["hill_alpha"]
    for decay, values in found.groupby("weight_decay"):
        yield Finding(f"decay {decay:g}", "", mean(values, SEEDS, (-1, 1)))


@prediction(3, "More decay gives heavier tails, also where it lowers BLEU.")
def decay_makes_tails_heavy(interventions: pd.DataFrame) -> Findings:
    """The final exponent's mean rank correlation with decay, all else equal, is negative; and so is its mean change
    from the run without decay, in the runs where decay costs more than half a point of BLEU."""
    final = final_values(interventions)
    with_decay = -in_slices(final, EXPONENTS, "weight_decay", "weight_decay")
    change = _change(final, "weight_decay", 0)
    for name in EXPONENTS:
        yield _negative("heavier with decay", name, mean(with_decay[name], SEEDS, (-1, 1)))
        yield _negative("also where BLEU falls", name, mean(change[name][change[BLEU] < -0.5], SEEDS))


@prediction(4, "Muon reaches Adam's BLEU or better, with lighter tails.")
def muon_needs_no_heavy_tails(interventions: pd.DataFrame) -> Findings:
    """Muon's final values less Adam's, all else equal: the mean is above −0.25 for BLEU, and positive for the
    exponent."""
    change = _change(final_values(interventions), "optimizer", "adam")
    yield Finding("as good", "", mean(change[BLEU], SEEDS), above=-0.25)
    for name in EXPONENTS:
        yield Finding("lighter tails", name, mean(change[name], SEEDS))


@prediction(5, "At equal steps the shape metrics rank the sample sizes less well than at equal epochs.")
def steps_explain_sample_size(equal_steps: pd.DataFrame, seeds: pd.DataFrame) -> Findings:
    """The shape family's mean correlation with BLEU across sample sizes in equal-steps, less that in seeds at the same
    rates, is negative. The two studies' seeds are paired in order."""
    sides = final_values(equal_steps).assign(epochs=0), final_values(seeds)
    for rule in FIT_RULES:
        steps, epochs = (
            in_slices(
                under_rule(side[side["lr_factor"].isin(sides[0]["lr_factor"])], rule), family("shape"), BLEU, "samples"
            )
            for side in sides
        )
        if steps.empty or epochs.empty:
            yield _negative("steps − epochs", rule, Estimate(math.nan))
            continue
        by_seed = [side.mean(axis=1).groupby("seed").mean().reset_index(drop=True) for side in (steps, epochs)]
        yield _negative("steps − epochs", rule, mean((by_seed[0] - by_seed[1]).rename_axis("seed"), SEEDS))


@prediction(6, "Without decay, exp_lambda leads exp_lambda_scaled in time at every width.")
def size_leads_at_every_width(scale: pd.DataFrame) -> Findings:
    """The difference of their mean correlations with BLEU over the epochs of a run is positive at each width. There is
    one seed, so the value alone decides."""
    for rule in FIT_RULES:
        found = in_time(under_rule(scale[scale["weight_decay"] == 0], rule), ["exp_lambda", "exp_lambda_scaled"], BLEU)
        for width, lead in (found["exp_lambda"] - found["exp_lambda_scaled"]).groupby("width"):
            yield Finding(f"width {width}", rule, mean(lead, SEEDS), by_value=True)


def top_quarter_exponent(eigenvalues: np.ndarray) -> float:
    tail = eigenvalues[-(len(eigenvalues) // 4) :]
    return 1 + len(tail) / np.log(tail / tail[0]).sum()


@prediction(7, "A light tail in the value and attention-output matrices marks the better learning rate.")
def value_tails_rank_rates(interventions: pd.DataFrame, interventions_spectra: pd.DataFrame) -> Findings:
    """The candidate is those matrices' mean Hill exponent of the top quarter of the eigenvalues, and larger counts as
    better. Its mean correlation with BLEU across rates is above that of the rate, and above that of its reverse."""
    spectra = interventions_spectra[interventions_spectra["layer"].str.contains(r"\.(?:value|out)\.weight$")]
    exponents = spectra["eigenvalues"].map(top_quarter_exponent).groupby([spectra["run"], spectra["epoch"]]).mean()
    final = final_values(interventions.join(-exponents.rename("candidate"), on=["run", "epoch"]))
    found = in_slices(final, ["candidate", "lr_factor"], BLEU, "lr_factor")
    yield Finding("beats the rate", "", mean(found["candidate"] - found["lr_factor"], SEEDS))
    yield Finding("beats its reverse", "", mean(found["candidate"] + found["lr_factor"], SEEDS))
