import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import recompute

from genmetrics import InputError, load_spectra, load_study, run_study
from genmetrics.runs.format_1 import OPTIONAL_SETTINGS
from genmetrics.runs.pool import Pool, read_rows
from genmetrics.system.files import write_table
from genmetrics.translation.studies import examiner, runner
from genmetrics.translation.studies.design import Settings, read_study
from genmetrics.translation.studies.plan import corpus_folders, plan, run_key, study_status
from genmetrics.translation.studies.run import Run
from genmetrics.translation.studies.runner import measure_study


def measured(rows):
    return rows.drop(columns=rows.filter(like="seconds"))


def assert_same(folder, smoke):
    pd.testing.assert_frame_equal(measured(load_study(folder)), measured(load_study(smoke)), check_exact=True)
    assert np.array_equal(*(np.concatenate(load_spectra(one)["eigenvalues"]) for one in (folder, smoke)))


def until(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def variant(smoke, folder, old, new):
    (folder / "smoke.yml").write_text((smoke / "smoke.yml").read_text().replace(old, new))
    return folder / "smoke.yml"


@pytest.fixture
def copy(smoke, tmp_path):
    return shutil.copytree(smoke, tmp_path / "copy")


def test_rows(smoke):
    rows = load_study(smoke)
    assert list(rows["epoch"]) == [0, 1, 2, 3] * 4 and rows.attrs["planned_runs"] == 4
    last, first = (rows[rows["epoch"] == epoch].set_index("run") for epoch in (3, 0))
    assert (last["test_loss"] < first["test_loss"] / 2).all() and (first["fro_dist"] == 0).all()
    assert rows["bleu_signature"].str.contains("tok:13a").all()


@pytest.mark.filterwarnings("ignore")
def test_every_column_by_a_plain_route(smoke):
    differences = recompute.differences(smoke)
    assert len(differences) > 80
    assert differences[~(differences < 2e-3)].to_dict() == {}


def test_killed_and_then_called_twice_at_once(smoke, tmp_path, background):
    command = ["-m", "genmetrics", "study", "run", "smoke", "--out", tmp_path, "--jobs", "1"]
    first = background(*command)
    until(lambda: list(tmp_path.glob("work/*/1.pt")))
    workers = psutil.Process(first.pid).children(recursive=True)
    first.kill()
    until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))
    status = study_status("smoke", tmp_path)
    assert list(status["status"]) == ["started", "waiting", "waiting", "waiting"]

    calls = [background(*command) for _ in range(2)]
    assert [call.wait() for call in calls] == [0, 0]
    assert_same(tmp_path, smoke)
    assert not list(tmp_path.glob("work/*/*.pt"))


def test_the_time_left_goes_by_the_studys_own_pace(copy):
    first, *others = sorted(copy.glob("runs/*.csv.gz"))
    rows = pd.read_csv(first).assign(train_seconds=7, measure_seconds=3)
    for path in others:
        path.unlink()
    rows.to_csv(first, index=False)
    rows.assign(train_seconds=1000).to_csv(copy / "runs/of-another-study.csv.gz", index=False)
    twins = study_status("smoke", copy).query(f"status == 'waiting' and samples == {rows['samples'][0]}")
    assert set(twins["seconds_left"]) == {10 * rows["epochs"][0]}


def test_a_full_disk_loses_nothing(smoke, copy):
    pytest.importorskip("resource")
    next(copy.glob("runs/*.csv.gz")).unlink()
    script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000,) * 2); import genmetrics.__main__"
    failed = subprocess.run(
        [sys.executable, "-c", script, "study", "run", "smoke", "--out", copy], capture_output=True, text=True
    )
    assert failed.returncode == 1 and "run again to resume" in failed.stderr and "Traceback" not in failed.stderr
    assert load_study(copy)["run"].nunique() == 3 and not list(copy.rglob("*.partial"))
    run_study("smoke", copy)
    assert_same(copy, smoke)


def test_dask_with_a_worker_killed(smoke, tmp_path, background):
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    file = tmp_path / "scheduler.json"
    background("-m", "distributed.cli.dask_scheduler", *local, "--port", "0", "--scheduler-file", file)
    address = json.loads(until(lambda: file.exists() and file.read_text().endswith("}") and file.read_text()))[
        "address"
    ]
    workers = [
        background("-m", "distributed.cli.dask_worker", address, *local, "--nthreads", "1", "--no-nanny")
        for _ in range(2)
    ]
    call = background("-m", "genmetrics", "study", "run", "smoke", "--out", tmp_path, "--scheduler", address)
    until(lambda: len({path.parent for path in tmp_path.glob("work/*/[01].pt")}) == 2)  # each worker is inside a run
    workers[0].kill()
    assert call.wait() == 0
    assert_same(tmp_path, smoke)


def test_an_edited_study_reuses_its_runs_and_survives_divergence(smoke, copy, capfd):
    stamps = {path: path.stat().st_mtime_ns for path in copy.glob("runs/*")}
    rows = run_study(variant(smoke, copy, "[0.25, 1]", "[1.0e+30, 1.0e+4, 1]"), copy)
    assert capfd.readouterr() == ("", "")
    assert rows.groupby("lr_factor")["status"].unique().map(list).to_dict() == {
        1: ["complete"],
        1e4: ["diverged"],
        1e30: ["diverged"],
    }
    assert "diverged" in rows.query("status == 'diverged'")["note"].iloc[-1]
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items())
    assert set(load_study(copy)["lr_factor"]) == {1, 1e4, 1e30}
    assert load_spectra(copy)["run"].nunique() == 2


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_resuming_is_exact_with_either_optimiser(smoke, copy, optimizer):
    pool, study = Pool(copy), read_study("smoke")
    job = plan(study, pool, corpus_folders(study, pool))[0]
    job = replace(job, key="x", settings=job.settings.model_copy(update={"optimizer": optimizer, "weight_decay": 0.3}))
    whole, resumed = Run(job, pool, "cpu"), Run(job, pool, "cpu")
    assert whole.advance() and whole.advance()
    resumed.resume()
    assert whole.train(2, 50)["batch_loss"] == resumed.train(2, 50)["batch_loss"]
    assert all(a.equal(b) for a, b in zip(whole.model.parameters(), resumed.model.parameters(), strict=True))


def test_runs_stored_without_the_optional_settings_keep_their_keys(root):
    rows = load_study("reference")
    assert rows[list(OPTIONAL_SETTINGS)].drop_duplicates().to_dict("records") == [OPTIONAL_SETTINGS]
    (first,) = rows.head(1).to_dict("records")
    settings = Settings(**{name: first[name] for name in Settings.model_fields}).model_dump()
    assert run_key(settings, first) == first["run"] != run_key(settings | {"weight_decay": 0.1}, first)


def test_a_stored_run_that_blew_up_loads_as_diverged(copy):
    path = next(copy.glob("runs/*.csv.gz"))
    write_table(path, read_rows(path).copy().assign(batch_loss=[np.nan, 5, 4e7, 3e9]))
    assert load_study(copy).groupby("run")["status"].last().value_counts().to_dict() == {"complete": 3, "diverged": 1}


def test_other_text_gives_other_runs(tmp_path):
    (tmp_path / "own.yml").write_text("""
        corpora: {own: {train: [a.txt, b.txt]}}
        settings: {corpus: own, epochs: 1, width: 16, depth: 1}
    """)
    keys = set()
    for word in ("one", "two"):
        (tmp_path / "a.txt").write_text("".join(f"Zahl {i}\n" for i in range(50)))
        (tmp_path / "b.txt").write_text("".join(f"{word} {i}\n" for i in range(50)))
        rows = run_study(tmp_path / "own.yml", tmp_path)
        assert rows["run"].nunique() == 1 and set(rows["samples"]) == {40}
        keys |= set(rows["run"])
    assert len(keys) == 2


def test_a_mixture_of_definitions_is_refused(copy):
    path = next(copy.glob("runs/*.csv.gz"))
    write_table(path, read_rows(path).copy().assign(measure_version=0))
    with pytest.raises(InputError, match="mix measure_version 0 and 1"):
        load_study(copy)
    assert (study_status("smoke", copy)["status"] == "waiting").sum() == 1


def test_kept_weights_are_measured_again_without_training(smoke, tmp_path):
    measure_study("smoke", tmp_path, smoke)
    assert_same(tmp_path, smoke)
    with pytest.raises(InputError, match="would overwrite"):
        measure_study("smoke", smoke, smoke)


def test_a_new_metric_from_the_stored_spectra(smoke):
    rows = load_study(smoke, extra={"mine": lambda x: x.sum() / x[-1]})
    assert rows.query("epoch == 0")["mine"].isna().all()
    late = rows.query("epoch > 0")
    assert list(late["mine"]) == pytest.approx(list(late["stable_rank"]), rel=1e-6)
    with pytest.raises(InputError, match="named like a stored column"):
        load_study(smoke, extra={"pl_alpha": np.max})


def test_a_readers_file_named_like_a_stored_study_does_not_load_it(tmp_path, root):
    (tmp_path / "reference.yml").write_text("settings: {corpus: toy}")
    with pytest.raises(InputError, match="no results here"):
        load_study(tmp_path / "reference.yml")
    assert len(load_study(root / "data/studies/reference.yml")) == 21


def test_loading_what_is_not_there(copy, tmp_path):
    assert len(load_study([copy, copy / "studies/smoke.json"])) == 16
    for study, message in (
        ("mian", "did you mean 'main'"),
        (tmp_path, "holds no study"),
        ("paper-wmt14", "no results here"),
    ):
        with pytest.raises(InputError, match=message):
            load_study(study)
    path = next(copy.glob("runs/*.csv.gz"))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="is damaged"):
        load_study(copy)


@pytest.mark.parametrize(("script", "space"), [("一二三四五六七八九十", ""), ("กขคงจฉชซญด", ""), ("abcdefghij", " ")])
def test_bleu_sees_a_near_miss_in_a_script_without_spaces(tmp_path, monkeypatch, rng, script, space):
    """Every translation has 11 of its 12 letters right, so of its n-grams all but one."""
    lines = [(" ".join(map(str, row)), space.join(script[i] for i in row)) for row in rng.integers(10, size=(120, 12))]
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in lines), "utf-8")
    (tmp_path / "s.yml").write_text("corpora: {mine: {train: pairs.tsv}}\nsettings: {width: 16, depth: 1}")
    study, pool = read_study(tmp_path / "s.yml"), Pool(tmp_path)
    runner._prepare(study, pool, lambda job: False, print)
    run = Run(plan(study, pool, corpus_folders(study, pool))[0], pool, "cpu")
    test = run.examiner.sets["test"]
    monkeypatch.setattr(examiner, "translate", lambda *_: test.split.references(test.indices))
    misses = SimpleNamespace(decode=lambda text: text[:-1] + "x")
    assert test.scores(run.model, misses, ["bleu"])["bleu"] == pytest.approx(100 * (8 / 12) ** 0.25)
