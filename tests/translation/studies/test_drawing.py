"""A study file that draws its settings at random."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genmetrics import InputError
from genmetrics.translation.studies.design import read_study

SETTINGS = "lr_factor: {log_uniform: [0.1, 10]}, depth: {uniform: [1, 3]}, weight_decay: [0, {uniform: [0.5, 1]}]"


@pytest.fixture
def draw(tmp_path):
    def draw(runs, settings=SETTINGS, seed=1):
        (tmp_path / "s.yml").write_text(
            f"designs: [{{random: {{runs: {runs}, seed: {seed}, settings: {{{settings}}}}}}}]"
        )
        return pd.DataFrame(map(vars, read_study(tmp_path / "s.yml").runs))

    return draw


def test_the_draws_follow_their_laws_and_are_independent(draw):
    runs = draw(600)
    assert stats.kstest(runs["lr_factor"], stats.loguniform(0.1, 10).cdf).pvalue > 0.01
    assert stats.chisquare(np.bincount(runs["depth"])[1:]).pvalue > 0.01 and set(runs["depth"]) == {1, 2, 3}
    decay = runs["weight_decay"][runs["weight_decay"] > 0]
    assert stats.binomtest(len(decay), 600).pvalue > 0.01 and decay.between(0.5, 1).all()
    assert abs(runs["lr_factor"].corr(runs["depth"], "spearman")) < 0.12 and runs["seed"].is_unique


def test_more_runs_or_settings_change_no_earlier_draw(draw):
    few, more = draw(5), draw(9, f"width: [32, 64], {SETTINGS}")
    assert few.drop(columns="width").equals(more[:5].drop(columns="width"))
    assert not few["lr_factor"].equals(draw(5, seed=2)["lr_factor"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("lr_factor: {normal: [0, 1]}", "kind of range"),
        ("lr_factor: {log_uniform: [0, 1]}", "above 0"),
        ("lr_factor: {uniform: [2, 1]}", "must rise"),
        ("lr_factor: {uniform: 1}", "LOW, HIGH"),
        ("lr_facter: [1, 2]", "lr_factor"),
    ],
)
def test_a_mistake_is_named(draw, settings, cause):
    with pytest.raises(InputError, match=cause):
        draw(3, settings)
