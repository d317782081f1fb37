"""The statistics on the tables that a reader makes from the stored runs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import genmetrics
from genmetrics import InputError, claims, stats

BLEU, GRID = "test_bleu", ["samples", "lr_factor"]


@pytest.fixture(scope="module")
def runs():
    return genmetrics.load_study("seeds", {"mine": lambda x: x.sum() / x[-1]})


@pytest.fixture(scope="module")
def final(runs):
    return stats.final_values(runs)


def test_scores_and_settings_are_better_when_larger(final):
    names = ["test_chrf", "train_bleu", "mscoco_bleu", "longer"]
    table = final.assign(longer=-final["samples"], epochs=final["samples"])
    found = stats.pooled(table, [*names, "epochs"], BLEU, [])["value"]
    expected = [spearmanr(table[name], table[BLEU]).statistic for name in [*names[:3], "samples", "samples"]]
    assert list(found[[*names, "epochs"]]) == pytest.approx(expected)
    assert not stats.regret(final, BLEU, BLEU, "lr_factor").any(axis=None)


@pytest.mark.parametrize(
    ("name", "sign"),
    [("ppl", 1), ("valLoss", 1), ("error_rate", 1), ("neg_val_loss", -1), ("errors_bleu", -1), ("cost↓", 1)],
)
def test_a_targets_name_says_which_way_it_points(final, name, sign):
    table = final.assign(**{name: sign * final["val_loss"]})
    found, expected = (stats.in_slices(table, "exp_lambda", target, "samples") for target in (name, "val_loss"))
    pd.testing.assert_frame_equal(found, expected)


def test_a_target_that_most_epochs_lack_has_no_correlation_in_time(runs):
    assert stats.in_time(runs, "exp_lambda", "val_bleu").empty


@pytest.mark.parametrize(
    "call",
    [
        lambda table: stats.in_slices(table, "log_norm", BLEU, "lr_factor"),
        lambda table: stats.regret(table, "log_norm", BLEU, "lr_factor"),
        lambda table: stats.seed_agreement(table, BLEU, "lr_factor"),
        lambda table: stats.sign_errors(table, "log_norm", BLEU, "samples"),
        lambda table: stats.optima(table, "log_norm", BLEU, "samples", "lr_factor"),
        lambda table: stats.around_peak(table)[0],
    ],
)
def test_neither_epochs_nor_copies_pass_for_runs_and_any_index_will_do(runs, final, call):
    for table in runs, pd.concat([final, final]):
        with pytest.raises(InputError, match="would count several times"):
            call(table)
    assert call(final.set_axis(np.zeros(len(final), int))).equals(call(final))


def test_final_values_are_of_three_epochs(runs):
    with pytest.raises(InputError, match="lack their last three epochs"):
        stats.final_values(runs.query("epoch <= 18"))
    with pytest.raises(InputError, match="lack their last epoch"):
        stats.at_equal_steps(runs.query("step <= 1200"))
    earlier = stats.final_values(runs.assign(epochs=10))[BLEU].mean()
    assert earlier == pytest.approx(runs.query("8 <= epoch <= 10")[BLEU].mean())


def test_a_readers_tags_reach_the_final_values_unchanged(runs, final):
    tagged = runs.assign(text="rate " + runs["lr_factor"].astype(str), tenth=0.1, flag=runs["seed"] == 1)
    found = stats.final_values(tagged.sample(frac=1, random_state=0))
    assert list(found["text"]) == [f"rate {rate}" for rate in final["lr_factor"]] and found["tenth"].eq(0.1).all()
    assert set(found[found["flag"]]["seed"]) == {1}
    with pytest.raises(InputError, match="here twice"):
        stats.final_values(pd.concat([runs.assign(source=1), runs.assign(source=2)]))


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("val_acc", 1),
        ("bleu_val", 1),
        ("1-shot acc", 1),
        ("mine↑", 1),
        ("margin", 1),
        ("sigma", 1),
        ("neg_gap", -1),
        ("neg_log_loss", 1),
        ("neg_mean_squared_error", 1),
        ("neg_log_likelihood_loss", -1),
        ("1-acc↓", -1),
    ],
)
def test_a_predictors_name_says_which_way_it_points(final, name, sign):
    table = final.assign(**{name: final[BLEU]})
    assert stats.pooled(table, [name], BLEU, [])["value"].item() == pytest.approx(sign)


@pytest.mark.parametrize("name", ["1-acc", "1-test_bleu", "bleu_deficit", "acc_std", "bleu_gain", "neg_bleu"])
def test_a_predictor_that_could_point_either_way_is_not_guessed_at(final, name):
    with pytest.raises(InputError, match="either way"):
        stats.pooled(final.assign(**{name: final[BLEU]}), [name], BLEU, [])


def test_a_new_metric_is_better_when_smaller_unless_an_arrow_says_otherwise():
    with pytest.raises(InputError, match="named like a score"):
        genmetrics.load_study("reference", {"tail_auc": np.sum})
    rows = genmetrics.load_study("reference", {"sum↑": np.sum, "sum": np.sum}).tail(1)
    assert list(np.sign(stats.oriented(rows, ["sum↑", "sum"]).iloc[0])) == [1, -1]


def test_untrained_weights_replace_every_metric(runs):
    initial = stats.untrained(pd.concat([runs, runs])).query("eigenvalues_stored")
    assert len(initial) == 40 and initial["larger_norm"].equals(initial["log_norm"])
    assert list(initial["mine"]) == pytest.approx(list(initial["stable_rank"]), rel=1e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda table: stats.granulated_kendall(table, "log_norm", BLEU, ["samples", "widht"]), "mean 'width'"),
        (lambda table: stats.in_slices(table, "lognorm", BLEU, "samples"), "mean 'log_norm'"),
        (lambda table: stats.pooled(table, "optimizer", BLEU, GRID), "holds text"),
        (lambda table: stats.pooled(table.assign(bleu_gap=1), "log_norm", "bleu_gap", GRID), "either way"),
        (lambda table: stats.summary(table.set_index(GRID)[[BLEU]], GRID), "give `limits`"),
        (lambda table: stats.mean(table[BLEU], GRID), "no level of the index"),
        (lambda table: stats.between_twins(table, BLEU, "dropuot"), "mean 'dropout'"),
        (lambda table: stats.between_twins(pd.concat([table, table]), BLEU, "dropout"), "several times"),
        (lambda table: stats.mean(table[[BLEU]], GRID), "use `summary`"),
        (lambda table: stats.correlations(table, "log_norm", BLEU, []), "use `pooled`"),
        (stats.final_values, "rows of `load_study`"),
        (stats.at_equal_steps, "rows of `load_study`"),
        (lambda table: claims.judge("normalising_helps", table), "not a table"),
        (genmetrics.load_spectra, "not a table"),
    ],
)
def test_a_mistake_is_named(final, call, cause):
    with pytest.raises(InputError, match=cause):
        call(final)


def test_eigenvalues_may_descend():
    found = genmetrics.describe(pd.DataFrame({"eigenvalues": [np.arange(20.0, 0, -1)], "rows": 20, "columns": 20}))
    assert found["stable_rank"].item() == 210 / 20
