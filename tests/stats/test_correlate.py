import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genmetrics import InputError, correlate

SIMULATION = runpy.run_path(str(Path(__file__).with_name("coverage_of_intervals.py")))
TABLE = pd.DataFrame({"pl_alpha": [3.5, 2.75, 4.5, 2.5, 3.25, 2.25], "acc": [0.71, 0.78, 0.64, 0.80, 0.69, 0.83]})
RHO = 1 - 6 * 2 / (6 * 35)


@pytest.fixture
def log(rng):
    """Eight runs. Between them a lower `pl_alpha` goes with a lower loss, and inside them with a higher one."""
    level, drift = rng.normal(size=8).repeat(10), rng.normal(size=80) * 0.05
    table = pd.DataFrame({"run": np.arange(8).repeat(10), "epoch": np.tile(np.arange(10), 8)})
    return table.assign(val_loss=level + drift, pl_alpha=level - drift + rng.normal(size=80) * 0.03)


@pytest.mark.parametrize(
    ("name", "lower"),
    [
        *(
            (name, True)
            for name in ["val_loss", "eval/loss", "ValLoss", "logloss", "top1_err", "Error (%)", "PPL", "WER"]
        ),
        *(
            (name, True)
            for name in [
                "perplexity",
                "negative_log_likelihood",
                "gap",
                "bits_per_byte",
                "score ↓",
                "val_bce",
                "kl_div",
            ]
        ),
        *((name, True) for name in ["val_bce", "kl_div", "smape", "misclassification_rate", "Loss/train"]),
        *((name, False) for name in ["accuracy", "test_bleu", "mAP", "neg_log_loss", "eval/acc_norm", "pass@1"]),
    ],
)
def test_the_qualitys_name_gives_its_direction(name, lower):
    table = TABLE.rename(columns={"acc": name})
    found = correlate(table, name).iloc[0]
    assert found["correlation"] == pytest.approx(-RHO if lower else RHO)
    assert found["quality_direction"].startswith("lower" if lower else "higher")
    assert correlate(table, name, lower_is_better=not lower)["correlation"][0] == -found["correlation"]


@pytest.mark.parametrize(
    "name", ["loss_reduction", "accuracy_drop", "glossary", "q", "loss_scale", "acc_std", "1-acc", "steps_to_loss"]
)
def test_a_name_whose_direction_is_not_known_needs_the_option(name):
    with pytest.raises(InputError, match="--higher-is-better"):
        correlate(TABLE.rename(columns={"acc": name}), name)


def test_known_metrics_come_before_other_columns_with_their_directions():
    alpha, q = TABLE["pl_alpha"], TABLE["acc"]
    table = TABLE.assign(lr=-q, train_acc=q, parameters=-q, **{"weights/rand_distance": alpha})
    found = correlate(table, "acc")
    assert found[["metric", "kind", "direction"]].to_numpy().tolist() == [
        ["pl_alpha", "metric", "lower is better"],
        ["weights/rand_distance", "metric", "higher is better"],
        ["parameters", "baseline", "higher is better"],
        ["lr", "other", "unknown"],
        ["train_acc", "other", "higher is better"],
    ]
    assert list(found["correlation"]) == pytest.approx([RHO, -RHO, -1, -1, 1])


@pytest.mark.parametrize(("method", "peer"), [("spearman", stats.spearmanr), ("kendall", stats.kendalltau)])
def test_within_runs_beside_pooled(log, method, peer):
    log = log.drop([3, 4, 25, *range(32, 40)]).round(2).sample(frac=1, random_state=0)
    found = correlate(log, "val_loss", metrics="pl_alpha", method=method).iloc[0]
    each = [peer(run["pl_alpha"], run["val_loss"]).statistic for _, run in log.groupby("run") if len(run) > 2]
    assert found["correlation"] == pytest.approx(peer(log["pl_alpha"], log["val_loss"]).statistic)
    assert found["within_runs"] == pytest.approx(np.mean(each))
    assert found["within_runs"] < 0 < found["correlation"] and (found["n"], found["runs"]) == (69, 8)


def test_runs_named_by_the_caller(log):
    expected = correlate(log, "val_loss")
    table = log.assign(lr=log["run"] // 2, seed=log["run"] % 2).drop(columns="run").sort_values("epoch")
    pd.testing.assert_frame_equal(correlate(table, "val_loss", run="lr,seed"), expected)
    unnamed = correlate(table, "val_loss", metrics="pl_alpha").iloc[0]
    assert np.isnan(unnamed["low"]) and "--run" in unnamed["note"]
    assert correlate(table, "val_loss", metrics="pl_alpha", by="epoch")["low"].notna().all()
    with pytest.raises(InputError, match="Row 1 has no 'run'"):
        correlate(log.assign(run=log["run"].where(log["epoch"] == 0)), "val_loss")


def test_repeating_a_runs_row_adds_no_certainty():
    once = correlate(TABLE, "acc")
    often = correlate(pd.concat([TABLE.assign(run=range(6))] * 50), "acc")
    assert list(often.loc[0, ["low", "high"]]) == pytest.approx(list(once.loc[0, ["low", "high"]]))


@pytest.mark.parametrize("table", [TABLE[:4], TABLE.assign(run="only"), TABLE.assign(step=range(6))])
def test_four_models_or_one_run_give_no_interval(table):
    found = correlate(table, "acc")
    assert found[["low", "high"]].isna().all(axis=None) and found["note"].str.contains("fewer than 5").all()


def test_a_perfect_order_is_doubted():
    found = correlate({"x": range(5), "loss": range(5)}, "loss", lower="x")
    assert list(found.loc[0, ["correlation", "low", "high"]]) == pytest.approx([1, 0.2, 1])


@pytest.mark.parametrize(
    ("kind", "method", "count", "width"),
    [
        ("strong", "spearman", 5, 1.7),
        ("unrelated", "spearman", 10, 1.5),
        ("ties", "kendall", 20, 0.6),
        ("runs that differ", "spearman", 8, 1.5),
        ("runs with their own trends", "spearman", 6, 1.5),
        ("fan", "spearman", 400, 0.25),
    ],
)
def test_intervals_cover(kind, method, count, width):
    found = SIMULATION["coverage"](kind, method, [count], trials=150, population=50_000).iloc[0]
    assert found["covered"] >= 0.91 and found["given"] == 1 and found["width"] < width


def test_a_long_table_has_the_interval_of_normal_theory(rng):
    x, y = rng.normal(size=(2, 150_000))
    found = correlate({"x": x, "acc": y}, "acc").iloc[0]
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 / np.sqrt(len(x)) * 1.3, rel=0.25)


def test_constants_and_pairs_are_nan_with_their_count():
    table = pd.DataFrame({"kind": list("aaaabb"), "x": range(6), "flat": 1, "acc": [4, 3, 1, 2, 1, 2]})
    found = correlate(table, "acc", by="kind")
    assert found["correlation"].tolist() == pytest.approx([-0.8, *[float("nan")] * 3], nan_ok=True)
    assert found["n"].tolist() == [4, 4, 2, 2] and all(found["note"][1:])
    assert "".join(found["by_kind"]) == "aabb"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "pl_alfa"}, "did you mean 'pl_alpha'"), ({"run": "id"}, "pl_alpha, acc"), ({"method": "r"}, "kendall")],
)
def test_misspelt_options(options, message):
    with pytest.raises(InputError, match=message):
        correlate(TABLE, "acc", **options)


def test_the_command_shows_and_takes_the_direction(cli, tmp_path):
    TABLE.rename(columns={"acc": "loss"}).to_csv(tmp_path / "t.csv")
    command = ("correlate", tmp_path / "t.csv", "--quality", "loss")
    assert "where lower is better" in (printed := cli(*command)[1]) and "-0.943" in printed
    assert "where higher is better" in (printed := cli(*command, "--higher-is-better")[1]) and " 0.943" in printed
    assert "not both" in cli(*command, "--higher-is-better", "--lower-is-better")[2]


def test_published_kendall_values(outside):
    expected = pd.read_csv(outside("ww_trends/osmr_expected.csv"))
    expected = expected[expected["statistic"].str.contains("tau|kendal", case=False)]
    table, lower = outside("ww_trends/osmr_models.csv"), list(expected["metric"].unique())
    found = correlate(table, "error", by="dataset,series", method="kendall", lower=lower)
    both = expected.merge(found, on=["dataset", "series", "metric", "n"])
    assert len(both) == len(expected) > 40
    assert list(both["correlation"]) == pytest.approx(list(both["published"]), abs=0.0051)


def test_a_column_of_unknown_direction_keeps_its_sign_until_it_is_given_one(log, cli, tmp_path):
    table = log[["run", "epoch", "val_loss"]].assign(mine=-log["val_loss"], rand_distance=-log["val_loss"])

    def row(name, **options):
        found = correlate(table, "val_loss", **options).set_index("metric").loc[name]
        return round(found["correlation"], 9), found["direction"], bool(np.isnan(found["regret"]))

    assert row("mine") == (1, "unknown", True)
    assert row("mine", higher="mine") == (1, "higher is better", False)
    assert (
        row("mine", lower="Mine") == row("rand_distance", lower="mine,rand_distance") == (-1, "lower is better", False)
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    flags = ("--lower", "mine", "--higher", "rand_distance", "--metrics", "mine,rand_distance", "--format", "json")
    printed = json.loads(cli("correlate", tmp_path / "t.csv", "--quality", "val_loss", *flags)[1])
    assert {one["metric"]: one["correlation"] for one in printed} == pytest.approx({"mine": -1, "rand_distance": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"higher": "pl_alpha", "lower": "pl_alpha"}, "both when higher and when lower"),
        ({"higher": "acc", "lower_is_better": True}, "both when higher and when lower"),
        ({"higher": "pl_alfa"}, "did you mean 'pl_alpha'"),
        ({"lower_is_better": "false"}, "True, False or None"),
    ],
)
def test_directions_that_cannot_be_meant(options, message):
    with pytest.raises(InputError, match=message):
        correlate(TABLE, "acc", **options)


@pytest.mark.parametrize(
    "clock", ["steps", "train_steps", "Global Step", "num_updates", "iter", "epochs", "tokens", "t"]
)
def test_the_rows_of_a_log_are_no_runs_whatever_its_clock_is_called(log, clock):
    table = log[:30].drop(columns="run").rename(columns={"epoch": clock})
    for unnamed in (table, table.assign(model=[f"run/checkpoint-{row}" for row in range(30)])):
        found = correlate(unnamed, "val_loss", metrics="pl_alpha").iloc[0]
        assert np.isnan(found["low"]) and (pd.isna(found["runs"]) or found["runs"] == 3)


def test_named_models_that_trained_for_different_times_are_runs():
    found = correlate(TABLE.assign(model=list("abcdef"), steps=[500, 200, 900, 400, 300, 800]), "acc").iloc[0]
    assert found["runs"] == 6 and not found["note"]
