"""The rules of the fine-tuning study can be passed, and failed, by effects of a useful size in 40 runs."""

import numpy as np
import pandas as pd
import pytest

from genmetrics.claims import fine_tuning as rules
from genmetrics.claims.rules import FAILS, HOLDS, overall

TRIALS = 5


def simulated(seed, drift=0.002, oracle=None, tail=-1, distance_error=0.2, alpha_error=2):
    """As in the pilot, the loss falls and then rises with the rate times the steps, and sooner on few captions."""
    rng = np.random.default_rng(seed)
    levels = {"method": ["all", "lora"], "captions": [500, 4000], "lr": 3.0 ** np.arange(5), "seed": [0, 1]}
    rows = pd.MultiIndex.from_product([*levels.values(), range(0, 97, 12)], names=[*levels, "step"]).to_frame(False)
    rows["run"] = rows.index // 9

    def noise(size):
        return size * rng.normal(size=len(rows))

    def lasting(size):
        return size * rng.normal(size=20).repeat(18)

    moved = np.log1p(rows["lr"] * rows["step"] / 12)
    loss = 3.3 + 0.08 * (moved - 2 - np.log10(rows["captions"]) / 3) ** 2 + noise(0.005)
    shape = {name + side: noise(1) for name in rules.SHAPE for side in ("", "_of_update")}
    rows = rows.assign(**shape).assign(
        eval_loss=loss,
        news_loss=moved,
        pl_alpha=4 * (1 + drift * moved),
        hill_alpha=tail * loss + lasting(0.15),
        fro_dist=moved + lasting(distance_error),
        update_alpha=moved + lasting(alpha_error),
    )
    rows["hill_alpha"] += (rows["step"] < 96) * noise(9)  # it says nothing of the steps on the way
    return rows if oracle is None else rows.assign(entropy_of_update=loss + noise(oracle))


@pytest.mark.parametrize(
    ("rule", "world", "verdict"),
    [
        (rules.alpha_stays_put, {}, HOLDS),
        (rules.alpha_stays_put, {"drift": 0.01}, FAILS),
        (rules.no_shape_metric_picks_better, {"oracle": 0}, FAILS),
        (rules.no_shape_metric_picks_better, {"oracle": 0.02}, FAILS),
        (rules.heavier_tails_are_worse, {}, HOLDS),
        (rules.heavier_tails_are_worse, {"tail": 1}, FAILS),
        (rules.distance_ranks_forgetting, {"alpha_error": 4}, HOLDS),
        (rules.distance_ranks_forgetting, {"distance_error": 2, "alpha_error": 0.1}, FAILS),
    ],
)
def test_a_real_effect_decides_the_rule_four_times_in_five(rule, world, verdict):
    verdicts = [overall(list(rule(simulated(seed, **world)))) for seed in range(TRIALS)]
    assert verdicts.count(verdict) >= 0.8 * TRIALS


def test_metrics_that_only_follow_the_clock_pick_no_better():
    rows = simulated(0)
    clocks = {name + side: sign * rows["step"] for name in rules.SHAPE for side, sign in (("", 1), ("_of_update", -1))}
    assert overall(list(rules.no_shape_metric_picks_better(rows.assign(**clocks)))) == HOLDS
    assert FAILS not in [overall(list(rules.no_shape_metric_picks_better(simulated(seed)))) for seed in range(TRIALS)]
