import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genmetrics import InputError
from genmetrics.runs.format_1 import SETTINGS
from genmetrics.stats import between_twins, correlations, in_time, mean, optima, pooled, regret, simpson_test, trained
from genmetrics.stats.trends import line

PEERS = {"spearman": stats.spearmanr, "kendall": stats.kendalltau}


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
    table = pd.DataFrame({"step": x, "test_bleu": y, "held": held})
    found = pooled(table, ["step"], "test_bleu", [], held="held")["value"].item()
    assert found == pytest.approx(np.corrcoef(residuals)[0, 1])
    found = pooled(table.assign(held=1), ["step"], "test_bleu", [], held="held")["value"].item()
    assert found == pytest.approx(stats.spearmanr(x, y).statistic), "A constant explains nothing."


GRID = pd.MultiIndex.from_product([range(5), range(8), range(3)], names=["samples", "lr_factor", "depth"])


@pytest.mark.parametrize(("size", "rate", "cell"), [(1, 0, 0.1), (0, 1, 0.1), (1, 1, 1), (0, 0, 1)])
def test_intervals_cover_the_mean_over_other_levels_of_a_crossed_grid(rng, size, rate, cell):
    """The suite's five sample sizes and eight rates, each with an effect of its own. The true mean is 0."""
    found = []
    for _ in range(150):
        cells = size * rng.normal(size=(5, 1)) + rate * rng.normal(size=8) + cell * rng.normal(size=(5, 8))
        found.append(mean(pd.Series(cells.repeat(3), GRID), ["samples", "lr_factor"]))
    assert np.mean([one.low < 0 < one.high for one in found]) >= 0.92
    deviation = (size**2 / 5 + rate**2 / 8 + cell**2 / 40) ** 0.5
    assert np.median([one.high - one.value for one in found]) < 5 * deviation  # and are not absurdly wide


@pytest.mark.parametrize("candidates", [1, 20])
def test_with_one_cluster_the_interval_is_students(rng, candidates):
    values = pd.Series(rng.normal(size=len(GRID)), GRID)
    peer = stats.ttest_1samp(values.groupby("samples").mean(), 0).confidence_interval(1 - 0.05 / candidates)
    found = mean(values, ["samples"], candidates=candidates)
    assert (found.value, found.high - found.low) == (
        pytest.approx(values.mean()),
        pytest.approx(np.ptp(peer), rel=0.04),
    )


def test_few_levels_give_no_interval_and_clusters_are_never_guessed():
    values = pd.Series(np.arange(len(GRID)), GRID)
    assert np.isnan(mean(values.loc[:1], ["samples", "lr_factor"]).low) and np.isnan(mean(values, []).low)
    with pytest.raises(InputError, match=r"cluster 'rate' is no level.*lr_factor"):
        mean(values, ["rate"])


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
    found = optima(table, "m", "test_bleu", "samples", ["lr_factor"])
    assert found[["m", "test_bleu"]].to_numpy() == pytest.approx(np.array([[1, 2], [2, 2]]))


def test_regret():
    table = pd.DataFrame({"series": 0, "test_bleu": [10, 14, 13], "pl_alpha": [3, 4, 2], "step": [1, 2, 3], "flat": 1})
    assert list(regret(table, ["pl_alpha", "step", "flat"], "test_bleu", "model").iloc[0]) == pytest.approx(
        [1, 1, 5 / 3]
    )


def test_a_readers_metric_and_its_rivals_get_the_same_epochs():
    """It is a copy of the stable rank, known at every epoch of one run and at the last three of the other."""
    rows = pd.DataFrame({"run": np.repeat(["all", "last"], 8), "epoch": [*range(1, 9)] * 2, "log_norm": 0})
    rows = rows.assign(**dict.fromkeys(SETTINGS, 0), test_bleu=rows["epoch"], stable_rank=abs(rows["epoch"] - 2.1))
    rows["mine"] = rows["stable_rank"].where((rows["run"] == "all") | (rows["epoch"] > 5))
    lost = regret(trained(rows), ["mine", "stable_rank"], "test_bleu", "epoch")
    assert lost.to_numpy().tolist() == [[6, 6]]
    found = in_time(rows, ["mine", "stable_rank"], "test_bleu")
    assert len(found) == 1 and found["mine"].item() == found["stable_rank"].item()


def test_simpsons_paradox_is_found_where_it_was_planted(rng):
    group, within = np.arange(80) // 20, rng.normal(size=80)
    table = pd.DataFrame({"reversed": within - 4 * group, "steady": -4 * group - within, "noise": rng.normal(size=80)})
    metrics, table = list(table), table.assign(bleu=4 * group + within, g=group, row=range(80))
    assert list(simpson_test(table, metrics, "bleu", "g", ["row"])["paradox"]) == [True, False, False]


def test_the_interval_within_groups_covers_the_mean_over_new_experiments(rng):
    """Sample size and depth pull opposite ways, so dropping a sample size shifts a group's ρ."""
    grid, found, plain = GRID.to_frame(index=False), [], []
    for _ in range(10):
        x = grid["depth"] - grid["samples"] + rng.normal(0, 0.5, len(grid))
        y = grid["depth"] / 10 + grid["samples"] + rng.normal(0, 0.3, len(grid))
        found.append(simpson_test(grid.assign(step=x, acc=y), ["step"], "acc", "lr_factor", ["samples", "lr_factor"]))
        groups = grid.groupby("lr_factor").groups.values()
        plain.append(np.mean([stats.spearmanr(x[at], y[at]).statistic for at in groups]))
    found = pd.concat(found)["within"]
    assert list(found["value"]) == pytest.approx(plain)
    assert ((found["low"] < np.mean(plain)) & (np.mean(plain) < found["high"])).all() and (found["low"] >= -1).all()


def test_a_setting_without_values_has_no_trend_within(rng):
    table = pd.DataFrame({"step": rng.normal(size=9), "g": np.nan, "row": range(9)})
    found = simpson_test(table.assign(acc=table["step"]), ["step"], "acc", "g", ["row"]).iloc[0]
    assert found["pooled", "value"] == pytest.approx(1) and np.isnan(found["within", "value"])
    assert not found["paradox", ""]


def test_the_best_of_many_useless_metrics_seldom_seems_useful(rng):
    tables = [pd.DataFrame(rng.normal(size=(5, 20))).rename_axis("samples") for _ in range(200)]
    best = [table[table.mean().idxmax()] for table in tables]
    assert np.mean([mean(one, ["samples"], candidates=20).low > 0 for one in best]) < 0.05
    assert np.mean([mean(one, ["samples"]).low > 0 for one in best]) > 0.1


def test_twins_differ_in_one_setting_and_the_rest_have_none(rng):
    runs = [(0, 0, 10), (0, 0.1, 99), (0, 0.3, 12), (1, 0, 20), (1, 0.1, 15), (2, 0.3, 99), (3, 0, 99)]
    final = pd.DataFrame(rng.permutation(runs), columns=["seed", "dropout", "test_bleu"])
    final = final.assign(**{name: 1 for name in SETTINGS if name not in final})
    found = between_twins(final, ["test_bleu"], "dropout")["test_bleu"].groupby(["seed", "from", "to"]).sum()
    assert found.to_dict() == {(0, 0, 0.3): 2, (1, 0, 0.1): -5}
    assert between_twins(final, ["test_bleu"], "width").empty
