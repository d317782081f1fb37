import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genmetrics.stats.bootstrap import mean_estimate, picked_estimate, resample
from genmetrics.stats.correlation import correlations, partial_correlation, weighted_correlation
from genmetrics.stats.selection import optima, regret
from genmetrics.stats.trends import line, simpson_test

PEERS = {"spearman": stats.spearmanr, "kendall": stats.kendalltau}


@pytest.mark.parametrize("method", PEERS)
@pytest.mark.parametrize("size", [8, 40, 700])
def test_a_row_of_weights_is_a_resample(rng, method, size):
    x, y = rng.integers(6, size=(2, size)).astype(float)  # with ties
    weights = rng.integers(1, 4, size=(3, size))
    expected = [PEERS[method](x.repeat(row), y.repeat(row)).statistic for row in weights]
    assert weighted_correlation(x, y, weights.astype(float), method) == pytest.approx(expected)


@pytest.mark.parametrize("method", PEERS)
def test_groups_signs_and_missing_values(rng, method):
    table = pd.DataFrame(rng.normal(size=(60, 4)).round(1), columns=["pl_alpha", "rand_distance", "test_bleu", "gap"])
    table = table.mask(rng.random(table.shape) < 0.1).assign(group=np.arange(60) % 3)
    for target, sign in (("test_bleu", -1), ("gap", 1)):
        found = correlations(table, ["pl_alpha", "rand_distance"], target, ["group"], method)
        for name, group in table.groupby("group"):
            raw = [PEERS[method](group[metric], group[target], nan_policy="omit").statistic for metric in found]
            assert list(found.loc[name]) == pytest.approx([sign * raw[0], -sign * raw[1]])


def test_partial_correlation_is_that_of_rank_residuals(rng):
    held = rng.normal(size=50)
    x, y = held + rng.normal(size=(2, 50))
    ranks = stats.rankdata([x, y, held], axis=1)
    residuals = [one - np.polyval(np.polyfit(ranks[2], one, 1), ranks[2]) for one in ranks[:2]]
    assert partial_correlation(x, y, held, np.ones((1, 50))) == pytest.approx(np.corrcoef(residuals)[0, 1])


@pytest.mark.parametrize("clusters", [8, 40])
def test_intervals_cover_the_mean_of_clustered_values(rng, clusters):
    index = pd.Index(np.arange(clusters).repeat(9), name="samples")
    found = [mean_estimate(pd.Series(rng.normal(size=clusters).repeat(9), index)) for _ in range(200)]
    assert 0.9 <= np.mean([one.low < 0 < one.high for one in found]) <= 0.99


def test_few_clusters_give_no_interval():
    resamples = resample(pd.DataFrame({"samples": [1, 2, 3] * 50}))
    assert np.isnan(resamples.estimate(resamples.mean(np.arange(150))).low)


def test_lines(rng):
    x = rng.normal(size=30)
    y = 5 - 20 * x + 9 * rng.normal(size=30)
    assert line(x, y) == pytest.approx(np.polyfit(x, y, 1))
    direction = np.linalg.svd(stats.zscore(np.c_[x, y]))[2][0]
    assert line(x, y, orthogonal=True)[0] == pytest.approx(direction[1] / direction[0] * y.std() / x.std())


def test_the_optimum_of_a_cubic_stays_in_the_observed_range():
    x = np.linspace(0, 2, 9)
    table = pd.concat(
        pd.DataFrame({"samples": samples, "lr_factor": x, "m": x, "test_bleu": y})
        for samples, y in ((1, 3 * x - x**3), (2, x))
    )
    assert optima(table, ["m"], "test_bleu")[["at", "best"]].to_numpy() == pytest.approx(np.array([[1, 2], [2, 2]]))


def test_regret():
    table = pd.DataFrame({"g": 0, "test_bleu": [10, 14, 13], "pl_alpha": [3, 4, 2], "step": [1, 2, 3], "flat": 1})
    assert list(regret(table, ["pl_alpha", "step", "flat"], "test_bleu", ["g"]).iloc[0]) == pytest.approx([1, 1, 5 / 3])


def test_simpsons_paradox_is_found_where_it_was_planted(rng):
    group, within = np.arange(80) // 20, rng.normal(size=80)
    predictors = pd.DataFrame(
        {"reversed": 4 * group - within, "steady": 4 * group + within, "noise": rng.normal(size=80)}
    )
    found = simpson_test(predictors, pd.Series(4 * group + within), pd.DataFrame({"g": group}), ["g"])
    assert list(found["paradox"]) == [True, False, False]


def test_the_interval_within_groups_covers_the_mean_over_new_experiments(rng):
    """The suite's design. Sample size and depth pull opposite ways, so dropping a sample size shifts a group's ρ."""
    grid = pd.MultiIndex.from_product([range(8), range(5), range(5)], names=["lr_factor", "samples", "depth"])
    grid, found, plain = grid.to_frame(index=False), [], []
    for _ in range(40):
        x = grid["depth"] / 2 - grid["samples"] + rng.normal(0, 0.5, len(grid))
        y = grid["depth"] / 10 + grid["samples"] + rng.normal(0, 0.3, len(grid))
        found.append(simpson_test(x.to_frame("x"), y, grid, ["lr_factor"]))
        plain.append(
            np.mean([stats.spearmanr(x[at], y[at]).statistic for at in grid.groupby("lr_factor").groups.values()])
        )
    found = pd.concat(found)
    assert list(found["within"]) == pytest.approx(plain)
    assert ((found["within_low"] < np.mean(plain)) & (np.mean(plain) < found["within_high"])).mean() >= 0.95
    assert (found["within_high"] < -0.5).all() and (found["within_low"] >= -1).all()


def test_a_setting_without_values_has_no_trend_within(rng):
    x = pd.DataFrame({"x": rng.normal(size=9)})
    found = simpson_test(x, x["x"], pd.DataFrame({"g": [np.nan] * 9}), ["g"]).iloc[0]
    assert found["pooled"] == pytest.approx(1) and np.isnan(found["within"]) and not found["paradox"]


def test_the_best_of_many_useless_metrics_seldom_seems_useful(rng):
    index = pd.Index(np.repeat(range(5), 3), name="samples")
    values = pd.Series(rng.normal(size=15), index)
    peer = stats.ttest_1samp(values.groupby("samples").mean(), 0).confidence_interval(1 - 0.05 / 20)
    found = picked_estimate(values, 20)
    assert (found.low, found.high) == pytest.approx(tuple(peer))

    tables = [pd.DataFrame(rng.normal(size=(15, 20)), index) for _ in range(200)]
    best = [table[table.mean().idxmax()] for table in tables]
    assert np.mean([picked_estimate(one, 20).low > 0 for one in best]) < 0.05
    assert np.mean([picked_estimate(one, 1).low > 0 for one in best]) > 0.1
