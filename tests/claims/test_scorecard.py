import numpy as np
import pandas as pd
import pytest

import genmetrics
from genmetrics.claims import standing
from genmetrics.stats.runs import with_every_seed
from genmetrics.studies.design import Settings


def test_a_copy_of_a_metric_gets_its_scores():
    card = genmetrics.scorecard({"copy": lambda x: x.sum() / x[-1]}, "stable_rank", study="thesis")
    copy, own = (card[card["metric"] == name].set_index("situation") for name in ("copy", "stable_rank"))
    assert {"epochs", "rate", "data", "depth", "pretrained size"} <= set(copy.index)
    pd.testing.assert_frame_equal(copy.drop(columns="metric"), own.drop(columns="metric"))


def test_a_study_with_decay_and_muon_gets_those_situations():
    card = genmetrics.scorecard(metrics="log_norm", study="interventions")
    assert {"epochs", "epochs, with decay", "decay", "optimiser"} <= set(card["situation"])
    assert set(card["metric"][~card["baseline"]]) == {"log_norm"}


def test_two_optimisers_are_scored_by_who_is_preferred():
    pairs = [Settings(optimizer=name, seed=seed).model_dump() for seed in (0, 1) for name in ("adam", "muon")]
    final = pd.DataFrame(pairs).assign(test_bleu=[1, 2, 2, 1], pl_alpha=[4, 3, 3, 4])
    assert standing._adam_or_muon(final, ["pl_alpha"], "test_bleu").to_dict("list") == {
        "pl_alpha": [1, 1],
        "muon": [1, -1],
    }


def test_a_function_may_ask_for_the_role_and_the_shape():
    def heads(eigenvalues, role, shape):
        return max(shape) if role == "head" else np.nan

    assert set(genmetrics.load_study("reference", {"heads": heads})["heads"]) == {2000}


@pytest.mark.parametrize(
    ("function", "cause"), [(lambda x: x[999], "IndexError"), (lambda x: x, "one number"), (lambda x: "3", "not a str")]
)
def test_a_failing_function_is_named_with_its_matrix(function, cause):
    with pytest.raises(
        genmetrics.InputError, match=rf"'mine' fails on \S+\.weight \(run multi30k-\w+, epoch 0\).*{cause}"
    ):
        genmetrics.load_study("reference", {"mine": function})


def test_an_unfinished_study_counts_the_settings_that_have_every_seed():
    stored = [(0, 1), (1, 1), (0, 2), (1, 2), (0, 3)]
    runs = pd.DataFrame([Settings(seed=seed, init_scale=scale).model_dump() for seed, scale in stored] * 2)
    assert list(with_every_seed(runs)["init_scale"]) == [1, 1, 2, 2] * 2
