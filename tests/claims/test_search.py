"""The rules of the search can be passed, and failed, by effects of a useful size in 96 runs."""

import numpy as np
import pandas as pd
import pytest

from genmetrics.claims import search
from genmetrics.claims.rules import FAILS, HOLDS, overall

TRIALS = 5


def simulated(seed, metric=0.4, missed=0.25, spectra_error=0.35, spectra_see_more=True):
    """Quality is what the settings explain plus what they miss. The pairs rank it at about 0.8."""
    rng = np.random.default_rng(seed)
    pairs, rest, luck, error = rng.normal(size=(4, 96))
    settings = 0.83 * pairs + 0.56 * rest
    quality = settings + missed * luck
    table = {name: rng.normal(size=96) for name in search.SINGLE_METRICS}
    table["mp_softrank"] = -metric * quality / quality.std() + (1 - metric**2) ** 0.5 * table["mp_softrank"]
    spectra = (quality if spectra_see_more else settings) + spectra_error * error
    return pd.DataFrame(table).assign(
        run=range(96), samples=pairs, test_bleu=quality, from_settings=settings, from_spectra=spectra
    )


@pytest.mark.parametrize(
    ("rule", "world", "verdict"),
    [
        (search.pairs_beat_every_metric, {}, HOLDS),
        (search.pairs_beat_every_metric, {"metric": 0.95}, FAILS),
        (search.spectra_beat_every_metric, {}, HOLDS),
        (search.spectra_beat_every_metric, {"metric": 0.9, "spectra_error": 1.2}, FAILS),
        (search.spectra_do_not_beat_settings, {}, HOLDS),
        (search.spectra_do_not_beat_settings, {"missed": 0.6, "spectra_error": 0.2}, FAILS),
        (search.spectra_add_to_settings, {}, HOLDS),
    ],
)
def test_a_real_effect_decides_the_rule_four_times_in_five(rule, world, verdict):
    verdicts = [overall(list(rule(simulated(seed, **world)))) for seed in range(TRIALS)]
    assert verdicts.count(verdict) >= 0.8 * TRIALS


def test_spectra_that_only_repeat_the_settings_add_nothing():
    worlds = (simulated(seed, spectra_see_more=False) for seed in range(8 * TRIALS))
    assert [overall(list(search.spectra_add_to_settings(world))) for world in worlds].count(HOLDS) <= 3
