"""The rules, on made-up suites in which the truth is known."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from genmetrics import claims, load_study, stats
from genmetrics.claims.papers import GRID, SIX_PANELS, learned_lead
from genmetrics.claims.rules import FAILS, HOLDS, OPEN, RULES, Finding, overall
from genmetrics.claims.verdicts import cautious, remarks
from genmetrics.metrics.catalogue import METRICS, VARIANTS
from genmetrics.runs.format_1 import SETTINGS
from genmetrics.stats import Estimate, granulated_kendall, seed_agreement, sign_errors
from genmetrics.stats.bootstrap import resample
from genmetrics.stats.selection import seed_noise
from genmetrics.translation.studies.design import Settings

CLAIMS = {RULES[name].number: RULES[name] for name in claims.names()}
PREDICTIONS = {RULES[name].number: RULES[name] for name in claims.names("prediction")}


def made_up(informed, seeds=(0,), **overrides):
    """A suite in which the `informed` metrics fall as BLEU rises, and the others are noise."""
    rng = np.random.default_rng(0)
    grid = itertools.product(
        [10, 20, 40, 80, 160], [0.25, 0.5, 1, 2, 4], [(32, 2), (64, 2), (96, 2), (64, 1), (64, 3)], seeds
    )
    settings = [
        Settings(samples=m, lr_factor=k, width=w, depth=d, seed=s, epochs=6).model_dump() for m, k, (w, d), s in grid
    ]
    rows = pd.DataFrame([one | {"run": str(i), "epoch": epoch} for i, one in enumerate(settings) for epoch in range(7)])
    bleu = rows.eval("epoch + 4 * log(samples) - log(lr_factor) ** 2 + width / 30") + rng.normal(0, 0.05, len(rows))
    columns = {name: 60 - bleu if name in informed else 1 + rng.random(len(rows)) for name in METRICS}
    columns |= {"test_bleu": bleu, "val_bleu": bleu, "gap": bleu, "margin": -1.0, "status": "complete"} | overrides
    columns |= {f"{name}_{rule}": columns[name] for rule in VARIANTS for name in VARIANTS[rule]}
    return pd.concat([rows, pd.DataFrame(columns)], axis=1)


def verdict(number, rows):
    return overall(list(CLAIMS[number].rule(**dict.fromkeys(CLAIMS[number].tables, rows))))


@pytest.mark.parametrize(
    ("number", "informed", "expected"),
    [
        (2, stats.family("shape"), HOLDS),
        (4, stats.family("shape"), HOLDS),
        (4, stats.family("scale"), FAILS),
        (4, [], OPEN),
        (5, stats.family("scale"), OPEN),  # wrong by the paper's sign, right by the learned one
        (6, stats.family("shape"), HOLDS),
        (6, stats.family("scale"), FAILS),
        (7, [], HOLDS),
        (8, stats.family("scale"), FAILS),
        (16, ["pl_alpha"], HOLDS),
        (16, ["e_tpl_beta"], FAILS),
    ],
)
def test_a_planted_truth_is_found(number, informed, expected):
    assert verdict(number, made_up(informed)) == expected


def test_a_share_of_all_has_the_binomial_bound():
    (found,) = CLAIMS[13].rule(made_up([]))
    assert found.estimate.low == pytest.approx(scipy.stats.binomtest(25, 25).proportion_ci().low)
    assert verdict(13, made_up([], margin=1.0)) == FAILS


def test_learned_signs_come_from_the_other_cells(rng):
    index = pd.MultiIndex.from_product([range(4), range(3), range(2)], names=[*GRID, "depth"])
    found = pd.DataFrame(rng.normal(0.1, 1, (24, 3)), index, list("abc"))
    signed = pd.concat(part * np.sign(found.drop(part.index).sum()) for _, part in found.groupby(GRID))
    expected = (signed[["a", "b"]].mean(axis=1) - signed["c"]).mean()
    assert learned_lead(found, ["a", "b"], ["c"], GRID).value == pytest.approx(expected)


def test_noise_does_not_rise_to_a_peak_and_fall(rng):
    final = stats.final_values(made_up([], seeds=range(4)))
    final["test_bleu"] = final["val_bleu"] = rng.normal(size=len(final)) - 0.01 * (final["lr_factor"] != 1)
    sides = [stats.in_slices(side, ["lr_factor"], "test_bleu", "lr_factor") for side in stats.around_peak(final)]
    assert all(abs(side["lr_factor"].mean()) < 0.2 for side in sides if len(side) > 50)
    assert max(map(len, sides)) > 50


def test_depth():
    rows = made_up([])
    rows["log_prod_of_fro"] = rows["log_prod_of_spec"] = rows["depth"]
    assert verdict(10, rows) == HOLDS
    assert verdict(10, rows.assign(test_bleu=rows["test_bleu"] + rows["depth"])) == FAILS


@pytest.mark.parametrize(("fall", "expected"), [(0, FAILS), (60, HOLDS)])
def test_too_large_rates(fall, expected):
    """At the two highest rates BLEU and the metrics fall together, while at each rate they still run opposite."""
    rows = made_up(SIX_PANELS)
    large = rows["lr_factor"] >= 2
    moved = [name for name in rows if name.startswith((*SIX_PANELS, "test_bleu"))]
    rows.loc[large, moved] -= fall
    assert overall(list(CLAIMS[9].rule(usual_rates=rows[~large], large_rates=rows))) == expected


@pytest.mark.parametrize(("turn", "expected"), [(1, HOLDS), (-1, FAILS)])
def test_overfitting(turn, expected):
    """BLEU peaks at the third epoch. λ mirrors it, or follows it."""
    rows = made_up([], seeds=(0, 1))
    rows["test_bleu"] -= 4 * (rows["epoch"] - 3).clip(0)
    for name in rows.filter(regex="^e_tpl_lambda"):
        rows[name] = -turn * rows["test_bleu"]
    assert verdict(3, rows) == expected


@pytest.mark.parametrize(("with_data", "without", "expected"), [(0.5, 0.2, HOLDS), (0.2, 0.5, FAILS)])
def test_out_of_distribution(rng, with_data, without, expected):
    """Each metric is BLEU less a share of the shift, so the larger its share, the more it loses on the shifted set."""
    rows = made_up([])
    shift = rng.normal(0, 2, len(rows))
    for name, metric in METRICS.items():
        share = with_data if "data" in metric.needs else without
        for column in rows.columns.intersection([name, f"{name}_median", f"{name}_textbook"]):
            rows[column] = share * shift - rows["test_bleu"]
    assert verdict(14, rows.assign(shifted_bleu=20 + rows["test_bleu"] + shift)) == expected


@pytest.mark.parametrize(
    ("right", "wrong", "expected"), [("e_tpl_beta", "pl_alpha", HOLDS), ("pl_alpha", "e_tpl_beta", FAILS)]
)
def test_opposite_exponents(right, wrong, expected):
    rows = made_up([right, wrong])
    rows[[name for name in rows if name.startswith(wrong)]] *= -1
    assert verdict(15, rows) == expected


def test_readings_must_agree_and_controls_do_not_count():
    yes, no, unsure = Estimate(1, 0.5, 2), Estimate(-1, -2, -0.5), Estimate(1)
    assert overall([Finding("a", "", yes), Finding("a", "", no, counts=False)]) == HOLDS
    assert overall([Finding("a", "", yes), Finding("a", "", no)]) == OPEN
    assert overall([Finding("a", "", unsure), Finding("b", "", no)]) == FAILS
    assert overall([Finding("a", "", unsure)]) == overall([]) == OPEN


def test_remarks_say_what_one_word_hides():
    yes, no = Estimate(1, 0.5, 2), Estimate(-1, -2, -0.5)
    assert remarks([Finding("a", "", yes), Finding("a", "", yes, counts=False)]) == ["untrained weights pass too"]
    assert remarks([Finding("a", "", yes), Finding("b", "", no)]) == ["though a part does"]
    assert remarks([Finding("a", "", yes), Finding("a", "", no)]) == ["depends on the reading"]
    assert remarks([Finding("a", "", yes), Finding("a", "", no, counts=False)]) == remarks([Finding("a", "", no)]) == []


def test_a_verdict_does_not_hang_on_the_bootstraps_seed(rng):
    """The values are shifted so that the t-interval ends exactly at the limit."""
    values = rng.normal(size=40)
    values -= scipy.stats.ttest_1samp(values, 0).confidence_interval().low
    draws = [resample(pd.DataFrame({"row": range(40)}), ["row"], seed) for seed in range(40)]
    close, clear = ([Finding("a", "", one.estimate(one.mean(x))) for one in draws] for x in (values, values + 0.1))
    assert {one.verdict for one in close} == {HOLDS, OPEN}
    assert {cautious(one).verdict for one in close} == {OPEN} and {cautious(one).verdict for one in clear} == {HOLDS}


def test_claim_1_counts_the_rejections():
    cells = list(itertools.product([10, 20, 40, 80], [0.5, 1, 2]))
    tests = [(True, "peak", *cell, p) for cell in cells for p in (0.001, 0.01, 0.049, 0.051)]
    tests += [(False, "peak", *cell, 0.5) for cell in cells]
    trained, control = CLAIMS[1].rule(pd.DataFrame(tests, columns=["trained", "rule", "samples", "lr_factor", "p"]))
    assert (trained.estimate.value, trained.verdict) == (0.75, HOLDS)
    assert (control.estimate.value, control.counts) == (0, False)


def test_claim_11_is_the_difference_of_the_families():
    """In four series the power law's two metrics order the models rightly, and all the others backwards."""
    models = pd.DataFrame({"series": np.repeat(list("abcd"), 3), "order": [0, 1, 2] * 4, "measured": True})
    columns = [*METRICS, *(f"{name}_{rule}" for rule in VARIANTS for name in VARIANTS[rule])]
    signs = pd.DataFrame({name: models["order"] * (-1 if name.startswith("pl_") else 1) for name in columns})
    found = list(CLAIMS[11].rule(models.assign(score=0.0, higher_is_better=True).join(signs)))
    assert [one.estimate.value for one in found] == pytest.approx([(2 - 5) / 7 + 1, 2] * 3)
    assert overall(found) == HOLDS


def test_granulated_kendall_is_scipys_tau_averaged_twice():
    final = stats.final_values(made_up([]))
    taus = [
        np.mean([
            -scipy.stats.kendalltau(one["pl_alpha"], one["test_bleu"]).statistic
            for _, one in final.groupby(stats.others(setting))
            if len(one) > 2
        ])
        for setting in ("samples", "width")
    ]  # fmt: skip
    found = granulated_kendall(final, ["pl_alpha"], "test_bleu", ["samples", "width", "seed"])
    assert list(found.loc["pl_alpha"]) == pytest.approx([*taus, np.mean(taus)])


def intervened(sign):
    """Runs in which the first four predictions, and the sixth, are all true (sign 1) or all false (−1)."""
    grid = itertools.product([0.25, 0.5, 1], [3, 4, 5], [0, 0.1, 1], ["adam", "muon"], [1, 2, 3, 4])
    rows = pd.DataFrame(grid, columns=["lr_factor", "seed", "weight_decay", "optimizer", "epoch"])
    rows = rows.assign(**Settings(samples=50, epochs=4).model_dump(exclude=set(rows)), status="complete")
    rows["run"], muon = rows.index // 4, rows["optimizer"] == "muon"
    rows["test_bleu"] = rows["epoch"] - rows["weight_decay"] + sign * muon + rows["seed"] / 10
    columns = dict.fromkeys([*VARIANTS["textbook"], "hill_alpha"], sign * (muon - rows["weight_decay"] - rows["epoch"]))
    columns["exp_lambda"] = columns["e_tpl_lambda"] = sign * rows["epoch"] * np.where(rows["weight_decay"], 1, -1)
    columns["exp_lambda_scaled"] = sign * rows["epoch"]
    columns |= {f"{name}_{rule}": columns[name] for rule in VARIANTS for name in VARIANTS[rule]}
    return pd.concat([rows, pd.DataFrame(columns | {"log_norm": -rows["epoch"] * rows["weight_decay"]})], axis=1)


@pytest.mark.parametrize("number", [1, 2, 3, 4, 6])
def test_a_planted_prediction(number):
    assert [overall(list(PREDICTIONS[number].rule(intervened(sign)))) for sign in (1, -1)] == [HOLDS, FAILS]


def test_equal_steps_against_equal_epochs():
    informed, blind = (made_up(names, seeds=(0, 1, 2)).query("width == 64") for names in (stats.family("shape"), []))
    rule = PREDICTIONS[5].rule
    assert [overall(list(rule(*sides))) for sides in ((blind, informed), (informed, blind))] == [HOLDS, FAILS]


@pytest.mark.parametrize(("sign", "expected"), [(1, HOLDS), (-1, FAILS)])
def test_the_candidate_for_rates(sign, expected):
    """The middle rate is best. The value matrices' Pareto exponents follow that, and the query's do the opposite."""
    rows = intervened(1).assign(test_bleu=lambda table: table["lr_factor"].map({0.25: 1, 0.5: 3, 1: 2}))
    quantiles = 1 - (np.arange(64) + 0.5) / 64
    spectra = [
        (row.run, row.epoch, layer, quantiles ** (-1 / (5 + way * row.test_bleu)))
        for row in rows.itertuples()
        for layer, way in (("a.value.weight", sign), ("a.query.weight", -sign), ("b.query.weight", -sign))
    ]
    spectra = pd.DataFrame(spectra, columns=["run", "epoch", "layer", "eigenvalues"])
    assert overall(list(PREDICTIONS[7].rule(rows, spectra))) == expected


def test_the_settings_are_those_of_a_study():
    assert set(SETTINGS) == set(Settings.model_fields)


def test_views_of_a_suite():
    rows = made_up(["pl_alpha"], seeds=(0, 1))
    final = stats.final_values(rows)
    assert set(final["epoch"]) == {5} and len(stats.in_time(rows, ["pl_alpha"], "test_bleu")) == 250
    assert [
        len(stats.in_slices(final, ["pl_alpha"], "test_bleu", name)) for name in ("lr_factor", "width", "seed")
    ] == [
        50,
        50,
        0,
    ]
    assert [set(side["lr_factor"]) for side in stats.around_peak(final)] == [{0.25, 0.5, 1}, {1, 2, 4}]
    assert seed_noise(final, "test_bleu") == pytest.approx(0.05 / 3**0.5, rel=0.2)
    assert (seed_agreement(final, "test_bleu", "samples") == 1).all()
    errors = sign_errors(final, ["pl_alpha", "stable_rank"], "test_bleu", ["samples", "lr_factor"]).mean()
    assert list(errors) == pytest.approx([0, 0.5], abs=0.05)
    scaled = stats.normalised(final).iloc[0]
    first = final.iloc[0]
    assert list(scaled[["param_norm", "log_prod_of_fro", "log_norm"]]) == pytest.approx(
        [(first["param_norm"] / 10) ** 0.5, (first["log_prod_of_fro"] - np.log(10)) / 2, first["log_norm"]]
    )


def test_a_verdict_names_every_study_that_it_rests_on():
    source = claims.judge("lambda_tracks_training")["lambda_tracks_training"].findings.attrs
    hashes = [load_study(name).attrs["data_hash"] for name in ("thesis", "seeds")]
    assert source == {"study": "thesis seeds", "data_hash": " ".join(hashes)}
