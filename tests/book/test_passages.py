import pandas as pd
import pytest

from genmetrics.chapters import Chapter, markup
from genmetrics.chapters.passages import costs, leaders, past_the_best_rate, short_answer
from genmetrics.stats.advice import NOT_ITS_REVERSE, beats
from genmetrics.stats.bootstrap import Estimate


@pytest.mark.parametrize(
    ("metric", "guess", "expected", "says"),
    [
        (0.9, 0.3, "yes", "beats the plain guess that more is better for depths"),
        (0.9, -0.3, "yes", "beats the plain guess that more is better for depths"),
        (0.7, -0.7, NOT_ITS_REVERSE, "For depths more is worse"),
        (0.7, 0.7, "unclear", "none is shown"),
        (0.3, 0.9, "no", "none is shown"),
    ],
)
def test_a_metric_must_beat_the_setting_whichever_way_it_points(rng, metric, guess, expected, says):
    found = beats(*(pd.Series(rng.normal(mean, 0.05, 20)) for mean in (metric, guess)), candidates=30)
    answer = short_answer(pd.DataFrame({"metric": "param_norm", "ranks": True, "beats_guess": found}, ["depths"]))
    assert found == expected and says in answer
    assert ("beats the plain guess" in answer) == (expected == "yes")


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0.1, 0.3, "[0.10, 0.30]"),
        (0.0, 0.3, "[0.00, 0.30]"),
        (0.002, 0.3, "[0.002, 0.300]"),
        (-0.0003, 0.3, "[−0.0003, 0.3000]"),
        (0.1, 0.998, "[0.100, 0.998]"),
    ],
)
def test_rounding_does_not_hide_which_side_of_a_limit_an_interval_is_on(low, high, shown):
    found = Estimate(0.2, low, high)
    assert markup.estimate(found, markup.form_beside(found, 0, 1)).endswith(shown)


@pytest.mark.parametrize(("metric", "warned"), [("lr_factor", True), ("val_loss", False)])
def test_advice_warns_of_a_metric_that_always_asks_for_a_higher_rate(metric, warned):
    """Past the best rate, the rate itself must be wrong, and the validation loss right."""
    chapter, table = Chapter("overview", "main", None), pd.DataFrame({"metric": metric}, ["learning rates"])
    assert ("too high" in past_the_best_rate(chapter, table, "test_bleu")) == warned
    assert past_the_best_rate(chapter, table.rename({"learning rates": "widths"}), "test_bleu") == ""


def test_the_cheapest_metric_is_neither_a_baseline_nor_one_without_values():
    lost = pd.DataFrame(
        {"pl_alpha": [1, 2], "log_norm": [3, 5], "path_norm": float("nan"), "step": 0, "val_loss": 0.25}
    )
    chapter = Chapter("time_wise", "main", None)
    said = costs(chapter, "regret", lost)
    assert markup.code("pl_alpha") in said and said.endswith("loses 1.50 and the validation loss loses 0.25")
    assert costs(chapter, "regret", lost[["path_norm", "val_loss"]]) == "the validation loss loses 0.25"


def test_a_metric_that_ties_with_the_last_leader_is_named():
    found = pd.DataFrame({"pl_alpha": [1, 1], "mp_softrank": [0.1, 0.2], "log_norm": [0.3, 0], "path_norm": [0, 0.1]})
    chapter = Chapter("time_wise", "main", None)
    assert leaders(chapter, "bleu", found, top=2).endswith(f"(0.15), which ties with {markup.code('log_norm')}")
    assert leaders(chapter, "bleu", found, top=3).endswith(f"{markup.code('log_norm')} (0.15)")
