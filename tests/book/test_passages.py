import pandas as pd
import pytest

from genmetrics.analysis.advice import NOT_ITS_REVERSE, beats
from genmetrics.chapters.passages import short_answer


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
