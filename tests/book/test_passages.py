import pandas as pd
import pytest

from genmetrics.analysis.bootstrap import Estimate
from genmetrics.chapters.passages import short_answer


@pytest.mark.parametrize(("guess", "warns"), [(Estimate(-0.7, -0.8, -0.6), True), (Estimate(-0.1, -0.3, 0.1), False)])
def test_beating_a_guess_that_points_the_wrong_way_is_qualified(guess, warns):
    row = {"metric": "param_norm", "ranks": True, "beats_guess": "yes", "guess_score": guess}
    assert ("for depths more is worse" in short_answer(pd.DataFrame([row], index=["depths"]))) == warns
