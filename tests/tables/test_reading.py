"""Every way of saving a table gives the result of the clean one, or a message that names the cause."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from genmetrics import InputError, correlate
from genmetrics.tables import formats

CLEAN = """model,pl_alpha,e_tpl_beta,size,accuracy
a,3.5,1.25,1200,0.71
b,2.75,1.5,900,0.78
c,4.5,,15000,0.64
d,2.5,1.125,3000,0.80
e,3.25,1.75,2500,0.69
f,2.25,1.0,800,0.83
"""
TABLE = pd.read_csv(io.StringIO(CLEAN))
INDEXED = TABLE.set_index("model")
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("15000", "15.000"),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Accuracy, by model\naccuracy,,,,\n\n" + CLEAN,
    "spellings": CLEAN.replace("pl_alpha", "PL_alpha").replace("e_tpl_beta", "TPL_alpha").replace("acc", " Acc"),
    "a unit in the heading": CLEAN.replace("accuracy", "Accuracy (top 1)"),
    "separators after each row": CLEAN.replace("\n", ",,,\n").replace("accuracy,,,", "accuracy"),
    "a footnote": CLEAN + "All runs use one seed\n",
    "missing marks": CLEAN.replace(",,", ",#N/A,"),
    "thousands": CLEAN.replace("15000", '"15,000"').replace("1200", "1\u202f200"),
    "percent": CLEAN.replace(",0.", ",").replace("\n", "%\n").replace("accuracy%", "accuracy"),
    "an index column": TABLE.to_csv(),
    "two files joined": TABLE[:3].to_csv(index=False) + TABLE[3:].to_csv(index=False),
    "Markdown": "```\n| "
    + CLEAN.replace("\n", "\n:--,--:,--:,--:,--:\n", 1).replace(",", " | ").replace("\n", " |\n| ")[:-2]
    + "```",
    "a rounded mean": CLEAN + "Average,3.1,1.3,3900,0.74\n",
    "a total": CLEAN + "Total,,,23400,4.45\n",
    "what describe gives": pd.concat([INDEXED, INDEXED.describe()]).to_csv(),
    "the quality's name as a value": TABLE.assign(monitor="accuracy").to_csv(),
    "JSON lines": TABLE.to_json(orient="records", lines=True),
}


@pytest.fixture
def ranked(tmp_path):
    def rank(text, quality="accuracy", **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return correlate(tmp_path / "t.csv", quality, **options)

    return rank


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(ranked, form):
    assert_same(ranked(SAVED[form]), correlate(TABLE, "accuracy"))


def with_notes(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["accuracy is on the test set"]}).to_excel(book, sheet_name="notes")
        TABLE.to_excel(book, startrow=2, startcol=1)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.parquet", INDEXED.to_parquet),
        ("t.xlsx", TABLE.to_excel),
        ("notes.xlsx", with_notes),
        ("columns.json", TABLE.to_json),
        ("wrapped.json", lambda path: path.write_text(json.dumps({"metrics": TABLE.to_dict("records")}))),
        ("records.json", lambda path: TABLE.to_json(path, orient="records", indent=1)),
        (
            "nested.jsonl",
            lambda path: path.write_text("\n".join(json.dumps({"metrics": row}) for row in TABLE.to_dict("records"))),
        ),
    ],
)
def test_other_formats(tmp_path, name, save):
    save(tmp_path / name)
    assert_same(correlate(tmp_path / name, "accuracy"), correlate(TABLE, "accuracy"))


@pytest.mark.parametrize("orient", ["split", "index", "table", "values"])
def test_json_that_is_neither_records_nor_columns_is_refused(tmp_path, orient):
    INDEXED.to_json(tmp_path / "t.json", orient=orient)
    with pytest.raises(InputError):
        correlate(tmp_path / "t.json", "accuracy")


def test_frames_of_other_types():
    for table in (
        TABLE.convert_dtypes(),
        TABLE.astype(str),
        TABLE.astype(object),
        pd.concat([INDEXED, INDEXED.agg(["mean"])]),
    ):
        assert_same(correlate(table, "accuracy"), correlate(TABLE, "accuracy"))


def test_true_and_false_can_be_a_quality_or_a_group_but_are_no_metric():
    table = TABLE.assign(passed=TABLE["accuracy"] > 0.75)
    assert_same(correlate(table, "accuracy"), correlate(TABLE, "accuracy"))
    assert_same(*(correlate(one, "passed", higher="passed") for one in (table, table.astype({"passed": int}))))
    assert list(correlate(table, "accuracy", by="passed", metrics="size")["passed"]) == [False, True]


def test_two_sheets_that_could_be_the_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("old", "new"):
            TABLE.to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match="'old' and 'new'"):
        correlate(tmp_path / "t.xlsx", "accuracy")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.json"])
def test_a_damaged_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\3\4 cut off")
    with pytest.raises(InputError, match=name):
        correlate(tmp_path / name, "accuracy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pl_alpha;accuracy\n1,234;1\n2,345;2\n", "decimal commas or thousands.*line 2 has '1,234'"),
        (CLEAN.replace("2.75", "2.7x"), "'pl_alpha' must hold numbers, but line 3 has '2.7x'"),
        (CLEAN.replace("2.75", '"2,75"'), "mixes decimal marks: line 3"),
        (CLEAN.replace("2.75", "2,75"), "Line 3 .* more cells"),
        (CLEAN.replace("2.75", "2,7,5"), "Line 3 .* more cells"),
        (CLEAN.replace("b,", '"b,'), "quotation mark"),
        (CLEAN.replace("0.78", "78%"), "mixes units: line 3 has '78%'"),
        (CLEAN.replace("0.78", "78").replace("0.69", "69"), "shares .* percentages"),
        (CLEAN.replace("0.78", "78"), "shares .* percentages"),
        (CLEAN + "Average,3,1,1,0.85\n", "Line 8 .* row of statistics"),
        (pd.concat([INDEXED, INDEXED.agg(["mean", "std"])]).to_csv(index=False), "Line 8 is the mean"),
        (CLEAN.replace("accuracy", "acuracy"), "did you mean 'acuracy'"),
        (CLEAN.replace("size", "accuracy"), "Two columns"),
        (CLEAN.replace("size", "train/accuracy").replace(",accuracy", ",eval/accuracy"), "full name"),
        (CLEAN.replace("a,3", "é,3").encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace(",", " "), "one column"),
        ('{"accuracy": 1, "x": 2}\n{"accuracy": 2, "x', "Line 2 .* cut off"),
        ("x,accuracy\n", "no rows"),
        ("", "empty"),
    ],
)
def test_bad_tables(ranked, text, message):
    with pytest.raises(InputError, match=message):
        ranked(text)


def test_too_many_rows(ranked):
    with pytest.raises(InputError, match="limit is 5,000,000"):
        ranked("x,accuracy\n" + "1,2\n" * (formats.MOST_ROWS + 1))


def test_a_stray_word_in_another_column_is_shown_and_stops_nothing(ranked):
    found = ranked(CLEAN.replace("900", "auto")).set_index("metric")
    assert "line 3 has 'auto'" in found["note"]["size"] and found["n"].tolist() == [6, 5, 0]


def test_values_that_only_look_like_statistics_or_shares():
    pooled = TABLE.assign(pooling=["cls", "cls", "mean", "mean", "max", "max"])
    assert correlate(pooled, "accuracy")["n"][0] == 6
    assert correlate(pooled.assign(pooling=["cls"] * 4 + ["max", "mean"]), "accuracy")["n"][0] == 6
    assert correlate(TABLE.assign(accuracy=[71, 78, 0.1, 80, 69, 83]), "accuracy")["n"][0] == 6


def test_the_means_of_groups_are_not_models():
    table = TABLE.assign(seed=["1", "2", "mean", "1", "2", "mean"])
    assert correlate(table, "accuracy")["n"][0] == 4


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["01", "1"], ["01", "1"]),
        (["0.001", "1e-3"], [0.001]),
        (["128", "64"], [64, 128]),
    ],
)
def test_labels(ranked, labels, groups):
    found = ranked(TABLE.assign(version=labels * 3).to_csv(), by="version", metrics="pl_alpha")
    assert list(found["version"]) == groups


@pytest.fixture
def log(rng):
    table = pd.DataFrame({"run": np.repeat(list("abcdef"), 4), "step": np.tile([100, 200, 300, 400], 6)})
    return table.assign(**{name: rng.random(24) for name in ("val_loss", "pl_alpha", "rand_distance")})


def a_line_per_value(log):
    lines = [log[["run", "step", name]] for name in ("pl_alpha", "val_loss", "rand_distance")]
    return pd.concat(lines).sort_values(["run", "step"], kind="stable")


def wandb_chart(log):
    wide = {
        f"{run} - {key}{copy}": part.set_index("step")[key]
        for run, part in log.groupby("run")
        for key in ("val_loss", "pl_alpha", "rand_distance")
        for copy in ("", "__MIN", "__MAX")
    }
    return pd.DataFrame(wide).rename_axis("Step").reset_index()


EXPORTS = {
    "a line per value": a_line_per_value,
    "unnamed runs, one after the other": lambda log: a_line_per_value(log).drop(columns="run"),
    "MLflow's history": lambda log: (
        log.melt(["run", "step"], var_name="key").rename(columns={"run": "run_id"}).assign(timestamp=range(72))
    ),
    "MLflow's search": lambda log: (
        log.set_index("run").add_prefix("metrics.").rename_axis("tags.mlflow.runName").reset_index()
    ),
    "W&B's chart": wandb_chart,
    "W&B's names": lambda log: log.rename(columns={"run": "Name", "val_loss": "val/loss"}).assign(
        _runtime=range(24), pl_alpha__MIN=1
    ),
    "W&B's names, a line per value": lambda log: a_line_per_value(log).rename(columns={"run": "Name"}),
    "Run ID": lambda log: log.rename(columns={"run": "Run ID"}).sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("form", EXPORTS)
def test_exports_of_trackers(ranked, log, form):
    expected = correlate(log, "val_loss")
    assert_same(ranked(EXPORTS[form](log).to_csv(index=False), "val_loss"), expected)
    assert_same(correlate(EXPORTS[form](log), "val_loss"), expected)


def test_runs_in_merged_cells(tmp_path, log):
    log.set_index(["run", "step"]).to_excel(tmp_path / "t.xlsx")
    assert_same(correlate(tmp_path / "t.xlsx", "val_loss"), correlate(log, "val_loss"))


def test_lightning_logs_an_epochs_values_at_neighbouring_steps(log):
    one = log[:4].drop(columns="run").assign(epoch=range(4))
    late = one[["epoch", "step", "pl_alpha"]].assign(step=one["step"] + 1)
    batches = pd.DataFrame(
        {"epoch": np.arange(4).repeat(2), "step": 50 * np.arange(8) + 49, "train_loss_step": range(8)}
    )
    found = correlate(
        pd.concat([one.drop(columns="pl_alpha"), late, batches]).sort_values("step"), "val_loss"
    ).set_index("metric")
    assert_same(found.drop("train_loss_step"), correlate(one, "val_loss").set_index("metric"))
    assert found["n"]["train_loss_step"] == 4  # the later of an epoch's two values


def test_a_trainers_state(tmp_path, log):
    one = log[:4].drop(columns="run").rename(columns={"val_loss": "eval_loss", "rand_distance": "eval_rand_distance"})
    history = [*one[["step", "pl_alpha"]].to_dict("records"), *one.drop(columns="pl_alpha").to_dict("records")]
    state = {"global_step": 400, "log_history": history, "stateful_callbacks": {}}
    (tmp_path / "trainer_state.json").write_text(json.dumps(state, indent=2))
    found = correlate(tmp_path / "trainer_state.json", "eval_loss").replace("eval_rand_distance", "rand_distance")
    assert_same(found, correlate(log[:4], "val_loss"))


def test_a_model_does_not_borrow_anothers_value():
    table = TABLE.assign(step=1000, pl_alpha=[np.nan] * 4 + [1, 2], accuracy=[1, 2, 3, 4, np.nan, np.nan])
    assert correlate(table, "accuracy", metrics="pl_alpha")["n"][0] == 0


@pytest.mark.parametrize("ending", ["", ","])
@pytest.mark.parametrize("short", ["b,1.5,900,0.78", "b,2.75,1.5,900", "0.78"])
def test_a_row_with_a_cell_missing_is_never_shifted(ranked, short, ending):
    header, *rows = CLEAN.replace("b,2.75,1.5,900,0.78", short).splitlines()
    with pytest.raises(InputError, match=r"Line 3 .* fewer cells"):
        ranked("\n".join([header, *(row + ending for row in rows)]))


def search(state, finished, unfinished):
    """The clean table, and two trials that would spoil its correlations."""
    spoilers = TABLE[:2].assign(model=["g", "h"], accuracy=[0.99, 0.01], **{state: unfinished})
    return pd.concat([TABLE.assign(**{state: finished}), spoilers], ignore_index=True)


def optuna(table):
    prefixes = {name: f"user_attrs_{name}" for name in table if name not in ("state", "accuracy", "size")}
    return table.rename(columns=prefixes | {"size": "params_size"}).rename_axis("number").reset_index()


EPOCHS = [9, 7, 9, 8, 9, 9, 2, 1]
SEARCHES = {
    "Optuna": optuna(search("state", "COMPLETE", ["PRUNED", "FAIL"])),
    "Optuna's enumeration": optuna(search("state", "TrialState.COMPLETE", "TrialState.PRUNED")),
    "Optuna with epochs": optuna(search("state", "COMPLETE", "PRUNED").assign(epoch=EPOCHS)).drop(
        columns="user_attrs_model"
    ),
    "W&B": search("State", "finished", ["crashed", "running"]).rename(columns={"model": "Name"}).assign(_step=EPOCHS),
    "MLflow": search("status", "FINISHED", ["KILLED", "SCHEDULED"]).rename(columns={"model": "run_id"}),
    "own words": search("status", "ok", "diverged"),
}


@pytest.mark.parametrize("tool", SEARCHES)
def test_unfinished_trials_are_left_out_and_counted(ranked, tool):
    found = ranked(SEARCHES[tool].to_csv(), metrics="pl_alpha").iloc[0]
    assert found["correlation"] == pytest.approx(-TABLE["pl_alpha"].corr(TABLE["accuracy"], method="spearman"))
    assert found["runs"] == 6 and "left out 2 unfinished" in found["note"]


def test_a_log_keeps_the_rows_of_a_run_that_crashed(log):
    table = log.assign(state=np.where(log["run"] == "a", "crashed", "finished"))
    assert_same(correlate(table, "val_loss"), correlate(log, "val_loss"))


def test_trials_without_a_state_that_stopped_early_are_noted():
    table = TABLE.rename(columns={"model": "trial_id"}).assign(training_iteration=[16, 1, 4, 16, 1, 4])
    assert "stopped early: training_iteration is 1 to 16" in correlate(table, "accuracy")["note"][0]


def test_wandbs_runs_with_their_summary_and_settings_in_one_cell_each(ranked):
    summaries = TABLE[["pl_alpha", "e_tpl_beta", "accuracy"]].assign(_runtime=range(6)).to_dict("records")
    runs = pd.DataFrame({"summary": summaries, "config": TABLE[["size"]].to_dict("records"), "name": TABLE["model"]})
    assert_same(ranked(runs.to_csv()), correlate(TABLE, "accuracy"))
