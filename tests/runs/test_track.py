"""`track`, on folders that the Trainer and peft write and on those of other loops."""

import copy
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file

import genmetrics
from genmetrics import InputError, stats
from genmetrics.runs import records


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A base, a whole and a LoRA run from it, each run's log, and its last model as plain weights."""
    import peft
    import transformers

    folder, logs, last = tmp_path_factory.mktemp("trainer"), {}, {}
    torch.manual_seed(0)
    base = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=20, n_embd=16, n_head=2, n_layer=2))
    base.save_pretrained(folder / "base")
    data = [{"input_ids": row, "labels": row} for row in torch.randint(20, (8, 6))]
    for name in ("whole", "lora"):
        model = copy.deepcopy(base)
        if name == "lora":
            model = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules="all-linear", task_type="CAUSAL_LM"))
        every = {"eval_strategy": "steps", "eval_steps": 4, "save_steps": 4, "logging_steps": 2, "max_steps": 12}
        arguments = transformers.TrainingArguments(
            str(folder / "runs" / name), learning_rate=0.01, use_cpu=True, report_to=[], **every
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data)
        trainer.train()
        logs[name], last[name] = trainer.state.log_history, model.merge_and_unload() if name == "lora" else model
    return folder, logs, last


def test_the_trainers_runs_whole_and_with_lora(trained, tmp_path, cli):
    folder, logs, last = trained
    (tmp_path / "settings.csv").write_text("run,method,lr\nlora,LoRA,0.01\nwhole,all,0.01\n")
    given = ["--out", tmp_path / "out", "--base", folder / "base", "--settings", tmp_path / "settings.csv"]
    assert not cli("track", *folder.glob("runs/*"), *given)[0]
    rows = genmetrics.load_study(tmp_path / "out")
    assert rows.attrs["settings"] == ["method", "lr"] and list(rows["method"]) == ["LoRA"] * 3 + ["all"] * 3
    for name, mine in rows.groupby("run"):
        assert list(mine["step"]) == [4, 8, 12]
        assert list(mine["eval_loss"]) == [line["eval_loss"] for line in logs[name] if "eval_loss" in line]
        assert list(mine["train_loss"]) == [line["loss"] for line in logs[name] if "loss" in line][1::2]
        expected = genmetrics.analyze(last[name], init=folder / "base").summary[["param_norm", "fro_dist", "pl_alpha"]]
        assert list(mine.iloc[-1][expected.index]) == pytest.approx(list(expected), rel=1e-4)
    assert "regret" in cli("correlate", tmp_path / "out", "--quality", "eval_loss", "--format", "csv")[1]


def test_an_adapter_needs_its_base(trained, tmp_path):
    rows = genmetrics.track(trained[0].glob("runs/*"), tmp_path)
    assert set(rows["run"]) == {"whole"} and ["give its base" in why for why in rows.attrs["skipped"]] == [True] * 3


def save(path, scale):
    """Its `param_norm` is 12 times the square of the scale."""
    path.parent.mkdir(parents=True, exist_ok=True)
    weights = {"fc.weight": scale * np.eye(12, dtype=np.float32)}
    if path.suffix == ".safetensors":
        return save_file(weights, path)
    torch.save({"state_dict": {name: torch.from_numpy(value) for name, value in weights.items()}}, path)


def scales(rows):
    return {(row.run, row.step): round((row.param_norm / 12) ** 0.5) for row in rows.itertuples()}


@pytest.mark.parametrize(
    "name", ["step-{}.pt", "iter_{:06}/model.safetensors", "ckpt_{}.pt", "model-{}.safetensors", "{}/model.pt"]
)
def test_checkpoints_come_in_the_order_of_their_steps_with_that_steps_scores(tmp_path, name):
    for step in (100, 9, 20):
        save(tmp_path / "a" / name.format(step), step)
    lines = [{"step": 9, "loss": 3}, {"step": 19, "loss": 7}, {"step": 100, "loss": 5}, {"step": 100, "acc": 0.5}]
    (tmp_path / "a/metrics.jsonl").write_text("\n".join(map(json.dumps, lines)))
    rows = genmetrics.track(tmp_path / "a", tmp_path / "out")
    assert list(scales(rows).items()) == [(("a", step), step) for step in (9, 20, 100)]
    assert rows[["loss", "acc"]].fillna(0).to_numpy().tolist() == [[3, 0], [0, 0], [5, 0.5]]


def test_lightning_logs_a_step_before_it_counts_it(tmp_path):
    run = tmp_path / "version_0"
    for name, scale in (("epoch=0-step=5", 1), ("epoch=1-step=10", 2), ("last", 2)):
        save(run / f"checkpoints/{name}.ckpt", scale)
    (run / "metrics.csv").write_text("epoch,step,train_loss,val_loss\n0,4,9,\n0,4,,2.5\n1,5,8,\n1,9,,1.5\n")
    rows = genmetrics.track(run, tmp_path / "out")
    assert list(rows["step"]) == [5, 10] and list(rows["val_loss"]) == [2.5, 1.5]
    assert ["last.ckpt" in why for why in rows.attrs["skipped"]] == [True]


@pytest.fixture
def measured(monkeypatch):
    """The names of the checkpoints that get measured."""
    names, measure = [], records.measure_checkpoint
    monkeypatch.setattr(
        records, "measure_checkpoint", lambda path, *rest: names.append(path.stem) or measure(path, *rest)
    )
    return names


def test_following_a_job_measures_only_what_is_new_or_changed(tmp_path, measured):
    run, out = tmp_path / "a", tmp_path / "out"
    for step in (1, 2, 3):
        save(run / f"step-{step}.safetensors", step)
    genmetrics.track(run, out)
    measured.clear()
    (run / "step-1.safetensors").unlink()
    save(run / "step-3.safetensors", 30), save(run / "step-4.safetensors", 4)
    (run / "log.csv").write_text("step,loss\n2,0.5\n")
    rows = genmetrics.track(run, out, settings=pd.DataFrame({"run": ["a"], "lr": [0.1]}))
    assert measured == ["step-3", "step-4"] and list(scales(rows).values()) == [1, 2, 30, 4]
    assert rows["loss"][1] == 0.5 and set(rows["lr"]) == {0.1} and len(genmetrics.load_spectra(out)) == 4


@pytest.mark.parametrize("name", ["step-2.safetensors", "step-2.pt", "checkpoint-2/model.safetensors"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_checkpoint_is_named_and_costs_no_other_row(tmp_path, cli, name, kept):
    run = tmp_path / "a"
    save(run / "step-1.pt", 1), save(run / name, 2), save(run / "step-3.pt", 3)
    whole = (run / name).read_bytes()
    (run / name).write_bytes(whole[: int(kept * len(whole))])
    status, _, errors = cli("track", run, "--out", tmp_path / "out")
    assert not status and name.split("/")[0] in errors
    assert list(genmetrics.load_study(tmp_path / "out")["step"]) == [1, 3]
    (run / name).write_bytes(whole)
    assert list(genmetrics.track(run, tmp_path / "out")["step"]) == [1, 2, 3]


@pytest.mark.parametrize("together", [True, False])
def test_two_folders_of_one_name_stay_apart(tmp_path, together):
    folders = [tmp_path / "x/run", tmp_path / "y/run"]
    for scale, folder in enumerate(folders, 1):
        save(folder / "step-1.safetensors", scale)
    for given in [folders] if together else [*folders, folders[::-1]]:
        rows = genmetrics.track(given, tmp_path / "out")
    assert sorted(scales(rows).values()) == [1, 2] and scales(rows)["y/run", 1] == 2


def test_results_may_move_with_their_runs(tmp_path):
    save(tmp_path / "old/a/step-1.safetensors", 1)
    genmetrics.track(tmp_path / "old/a", tmp_path / "old/out")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert scales(genmetrics.track(tmp_path / "new/a", tmp_path / "new/out")) == {("a", 1): 1}


def test_own_metrics_of_the_matrix_follow_their_file(tmp_path, measured):
    save(tmp_path / "a/step-1.safetensors", 5), save(tmp_path / "base.safetensors", 2)
    for body, expected in (("matrix[0, 0]", 5), ("matrix[0, 0]", 5), ("matrix[0, 0] - initial[0, 0]", 3)):
        (tmp_path / "mine.py").write_text(f"def corner(matrix, initial):\n    return {body}\n")
        given = {"base": tmp_path / "base.safetensors", "extra": tmp_path / "mine.py"}
        assert genmetrics.track(tmp_path / "a", tmp_path / "out", **given)["corner"].item() == expected
    assert len(measured) == 2


def test_a_runs_rows_keep_one_base_and_their_own_metrics(tmp_path, measured):
    run, out, extra = tmp_path / "a", tmp_path / "out", tmp_path / "mine.py"
    extra.write_text("def top(x):\n    return x[-1]\n")
    for name, scale in {"a/step-1": 5, "a/step-2": 6, "wrong": -2, "right": 2, "moved": 2}.items():
        save(tmp_path / f"{name}.safetensors", scale)

    def distances(base, extra=extra):
        return list(genmetrics.track(run, out, base=base and tmp_path / f"{base}.safetensors", extra=extra)["fro_dist"])

    assert distances("wrong") == [12 * 7**2, 12 * 8**2] and distances("right") == [12 * 3**2, 12 * 4**2]
    (run / "step-1.safetensors").unlink()
    measured.clear()
    for given, cause in ((["wrong"], "another base"), ([None], "--base again"), (["right", None], "--extra again")):
        with pytest.raises(InputError, match=cause):
            distances(*given)
    assert distances("moved") == [12 * 3**2, 12 * 4**2] and not measured


def test_a_run_that_diverged_is_left_out_everywhere_and_named(tmp_path):
    for run, last in (("a", 3), ("b", 4), ("c", np.nan)):
        for step, scale in enumerate((1, 2, last)):
            save(tmp_path / run / f"step-{step}.safetensors", scale)
        (tmp_path / run / "log.csv").write_text(f"step,eval_loss\n0,2\n1,1\n2,{last}\n")
    rows = genmetrics.track([tmp_path / run for run in "abc"], tmp_path / "out")
    assert len(rows) == 9 and set(rows.query("status == 'diverged'")["run"]) == {"c"}
    last = genmetrics.correlate(tmp_path / "out", "eval_loss").set_index("metric").loc["step"]
    assert last["regret"] == 2.5 and "left out c" in last["note"]
    assert list(stats.final_values(rows, "eval_loss")["run"]) == ["a", "b"]
    assert list(stats.regret(stats.trained(rows), ["step"], "eval_loss", among="step")["step"]) == [2, 3]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"folders": "nowhere"}, "no folder"),
        ({"folders": "empty"}, "no checkpoint that is named by its step"),
        ({"settings": pd.DataFrame({"run": ["b"], "lr": [1]})}, "no row for a"),
        ({"settings": pd.DataFrame({"run": ["a", "a"], "lr": [1, 2]})}, "one row for"),
        ({"settings": pd.DataFrame({"run": ["a"], "step": [1]})}, "taken"),
        ({"base": "./no/base.safetensors"}, "base.safetensors"),
        ({"base": {"other.weight": np.eye(20)}}, "step-1"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, monkeypatch, given, cause):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a/step-1.safetensors", 1), (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=cause):
        genmetrics.track(**{"folders": "a", "out": "out"} | given)
    assert not list(tmp_path.rglob("*.npz"))
