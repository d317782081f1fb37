"""The rules, on made-up suites in which the truth is known."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genmetrics.metrics.catalogue import METRICS, VARIANTS
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import Estimate, resample
from genmetrics.stats.claims import CLAIMS
from genmetrics.stats.selection import seed_agreement, sign_errors
from genmetrics.stats.verdicts import FAILS, HOLDS, OPEN, TOO_CLOSE, Finding, overall, remarks
from genmetrics.studies.design import Settings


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
        (2, runs.family("shape"), HOLDS),
        (4, runs.family("shape"), HOLDS),
        (4, runs.family("scale"), FAILS),
        (4, [], OPEN),
        (5, runs.family("scale"), OPEN),  # wrong by the paper's sign, right by the learned one
        (6, runs.family("shape"), HOLDS),
        (6, runs.family("scale"), FAILS),
        (7, [], HOLDS),
        (8, runs.family("scale"), FAILS),
        (13, [], HOLDS),
        (16, ["pl_alpha"], HOLDS),
        (16, ["e_tpl_beta"], FAILS),
    ],
)
def test_a_planted_truth_is_found(number, informed, expected):
    assert verdict(number, made_up(informed)) == expected


def test_depth():
    rows = made_up([])
    rows["log_prod_of_fro"] = rows["log_prod_of_spec"] = rows["depth"]
    assert verdict(10, rows) == HOLDS
    assert verdict(10, rows.assign(test_bleu=rows["test_bleu"] + rows["depth"])) == FAILS


@pytest.mark.parametrize(("fall", "expected"), [(0, FAILS), (60, HOLDS)])
def test_too_large_rates(fall, expected):
    """At the two highest rates BLEU and the metrics fall together, while at each rate they still run opposite."""
    rows = made_up(runs.SHAPE_PANELS)
    large = rows["lr_factor"] >= 2
    moved = [name for name in rows if name.startswith((*runs.SHAPE_PANELS, "test_bleu"))]
    rows.loc[large, moved] -= fall
    assert overall(list(CLAIMS[9].rule(main=rows[~large], large_rates=rows))) == expected


@pytest.mark.parametrize(("turn", "expected"), [(1, HOLDS), (-1, FAILS)])
def test_overfitting(turn, expected):
    """BLEU peaks at the third epoch. λ mirrors it, or follows it."""
    rows = made_up([], seeds=(0, 1))
    rows["test_bleu"] -= 4 * (rows["epoch"] - 3).clip(0)
    rows["e_tpl_lambda"] = rows["e_tpl_lambda_median"] = -turn * rows["test_bleu"]
    assert verdict(3, rows) == expected


@pytest.mark.parametrize(("with_data", "without", "expected"), [(0.5, 0.2, HOLDS), (0.2, 0.5, FAILS)])
def test_out_of_distribution(rng, with_data, without, expected):
    """Each metric is BLEU less a share of the shift, so the larger its share, the more it loses on the shifted set."""
    rows = made_up([])
    shift = rng.normal(0, 2, len(rows))
    for name, metric in METRICS.items():
        share = with_data if "data" in metric.needs else without
        for column in rows.columns.intersection([name, f"{name}_median"]):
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
    assert remarks([Finding("a", "", yes), Finding("b", "", no)]) == ["a part of it does"]
    assert remarks([Finding("a", "", yes), Finding("a", "", no)]) == ["depends on the reading"]
    assert remarks([Finding("a", "", yes), Finding("a", "", no, counts=False)]) == remarks([Finding("a", "", no)]) == []


@pytest.mark.parametrize("sign", [1, -1])
def test_a_verdict_does_not_hang_on_the_bootstraps_seed(rng, sign):
    """The values are shifted so that the t-interval ends exactly at the limit."""
    values = rng.normal(size=40)
    values = sign * (values - stats.ttest_1samp(values, 0).confidence_interval().low)
    draws = [resample(pd.DataFrame(index=range(40)), seed=seed) for seed in range(100)]
    close, clear = (
        [Finding("a", "", one.estimate(one.mean(x))) for one in draws] for x in (values, values + sign / 10)
    )
    assert sum(one.as_drawn().verdict != OPEN for one in close) > 25
    assert sum(one.verdict != OPEN for one in close) <= 10
    assert {one.verdict for one in clear} == {HOLDS if sign > 0 else FAILS}
    assert all(remarks([one]) == [TOO_CLOSE] * one.too_close for one in close)


def test_the_runs_that_cross_zero_are_counted_beside_the_verdict():
    rows = made_up([])
    assert remarks(list(CLAIMS[13].rule(rows))) == []
    rows.loc[(rows["run"] == "7") & (rows["epoch"] > 4), "margin"] = 0.5
    assert verdict(13, rows) == HOLDS and remarks(list(CLAIMS[13].rule(rows))) == ["1 of 125 runs cross zero"]


def test_views_of_a_suite():
    rows = made_up(["pl_alpha"], seeds=(0, 1))
    final = runs.final_values(rows)
    assert set(final["epoch"]) == {5} and len(runs.in_time(rows, ["pl_alpha"], "test_bleu")) == 250
    assert [len(runs.in_slices(final, ["pl_alpha"], "test_bleu", name)) for name in ("lr_factor", "width", "seed")] == [
        50,
        50,
        0,
    ]
    assert [set(side["lr_factor"]) for side in runs.around_peak(final)] == [{0.25, 0.5, 1}, {1, 2, 4}]
    assert runs.seed_noise(final, "test_bleu") == pytest.approx(0.05 / 3**0.5, rel=0.2)
    assert (seed_agreement(final, "test_bleu", "samples") == 1).all()
    errors = sign_errors(final, ["pl_alpha", "stable_rank"], "test_bleu", ["samples", "lr_factor"]).mean()
    assert list(errors) == pytest.approx([0, 0.5], abs=0.05)
    scaled = runs.normalised(final).iloc[0]
    first = final.iloc[0]
    assert list(scaled[["param_norm", "log_prod_of_fro", "log_norm"]]) == pytest.approx(
        [(first["param_norm"] / 10) ** 0.5, (first["log_prod_of_fro"] - np.log(10)) / 2, first["log_norm"]]
    )
