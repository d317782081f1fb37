import numpy as np
import pytest
from scipy import stats

from genmetrics.stats.weighted import weighted_correlation


@pytest.mark.parametrize(("size", "decimals"), [(12, 0), (33, 9), (700, 1)])
def test_a_weight_repeats_its_pair(size, decimals, rng):
    x = rng.normal(size=size).round(decimals)
    y = (x + rng.normal(size=size)).round(decimals)
    x[0], x[1], y[2] = np.nan, np.inf, np.nan
    weights = rng.poisson(1.5, (5, size))
    kept = ~(np.isnan(x) | np.isnan(y))
    expected = [stats.spearmanr(x.repeat(row * kept), y.repeat(row * kept)).statistic for row in weights]
    assert weighted_correlation(x, y, weights) == pytest.approx(expected)


def test_constants_and_pairs_have_no_correlation():
    assert np.isnan(weighted_correlation(np.ones(4), np.arange(4.0), np.ones((1, 4))))
    assert np.isnan(weighted_correlation(np.arange(4.0), np.ones(4), np.ones((1, 4))))
    assert np.isnan(weighted_correlation(np.arange(2.0), np.arange(2.0), np.ones((1, 2))))
