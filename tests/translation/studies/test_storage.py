"""What a folder of results survives. Nothing here trains: the runs are those of the smoke study."""

import json
import shutil
from dataclasses import replace

import pytest
import torch

from genmetrics import InputError, load_study, run_study
from genmetrics.runs.pool import Pool, read_manifest
from genmetrics.translation.studies import encoded, runner
from genmetrics.translation.studies.design import read_study
from genmetrics.translation.studies.plan import corpus_folders, plan, study_status
from genmetrics.translation.studies.run import Run

RATES = "[0.25, 1]"


@pytest.fixture
def folder(smoke, tmp_path):
    return shutil.copytree(smoke, tmp_path / "results", ignore=shutil.ignore_patterns("weights"))


def write(path, smoke, rates, description=None):
    lines = (smoke / "smoke.yml").read_text().replace(RATES, rates).splitlines()
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines if description is None else [f"description: {description}", *lines[1:]]))
    return path


def forget_file(folder, **changes):
    """Make the list one that does not say where it came from."""
    path = folder / "studies/smoke.json"
    content = json.loads(path.read_text())
    del content["file"]
    path.write_text(json.dumps(content | changes))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_another_file_cannot_replace_a_study(smoke, folder, tmp_path):
    before = contents(folder)
    with pytest.raises(InputError, match=r"holds a study named smoke from .*results.smoke.yml; rename"):
        run_study(write(tmp_path / "smoke.yml", smoke, "1"), folder)
    assert run_study(write(tmp_path / "smoke.yml", smoke, RATES, "The same runs"), folder)["run"].nunique() == 4
    assert contents(folder) == before
    assert run_study(write(tmp_path / "renamed.yml", smoke, "1"), folder)["run"].nunique() == 2
    assert load_study(folder / "studies/smoke.json")["run"].nunique() == 4


def test_nor_can_measuring_again(smoke, folder, tmp_path):
    shutil.rmtree(folder / "corpora")
    with pytest.raises(InputError, match="holds a study named smoke"):
        runner.measure_study(write(tmp_path / "smoke.yml", smoke, "1"), folder, smoke)


def test_a_list_beside_its_file_belongs_to_it(smoke, folder, tmp_path, monkeypatch):
    """As in a clone, where `main.yml` of one's own would go to the book's data/."""
    forget_file(folder)
    (tmp_path / "_toc.yml").touch()
    data = folder.rename(tmp_path / "data")
    write(data / "studies/smoke.yml", smoke, RATES)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"from .*data.studies.smoke.yml"):
        run_study(write(tmp_path / "smoke.yml", smoke, "1"))
    write(data / "studies/smoke.yml", smoke, "1")
    assert run_study("smoke")["run"].nunique() == 2
    assert list(json.loads((data / "studies/smoke.json").read_text())) == ["format", "description", "runs"]


def test_a_file_that_moved_takes_its_list_along(smoke, folder, tmp_path):
    run_study((folder / "smoke.yml").rename(tmp_path / "smoke.yml"), folder)
    assert run_study(write(tmp_path / "smoke.yml", smoke, "1", "Edited"), folder)["run"].nunique() == 2


@pytest.mark.parametrize(
    ("stored", "description", "rates", "taken"),
    [("A", "B", RATES, True), ("A", "A", "1", False), ("", "", "3", False)],
)
def test_a_list_that_names_no_file(smoke, folder, tmp_path, stored, description, rates, taken):
    forget_file(folder, description=stored)
    file = write(tmp_path / "smoke.yml", smoke, rates, description)
    if taken:
        assert run_study(file, folder)["run"].nunique() == 4
    else:
        with pytest.raises(InputError, match="what may be another file"):
            run_study(file, folder)
    assert max(load_study(path)["run"].nunique() for path in folder.glob("*/smoke*.json")) == 4


def test_a_damaged_list_is_not_written_over(folder):
    (folder / "studies/smoke.json").write_text('{"notes": 1}')
    with pytest.raises(InputError, match="not the list of a study's runs"):
        run_study(folder / "smoke.yml", folder)


def test_the_stored_studies_are_found_by_their_keys(root):
    for path in (root / "data/studies").glob("*.json"):
        study, pool = read_study(path.with_suffix(".yml")), Pool(root / "data")
        assert [job.key for job in plan(study, pool, corpus_folders(study, pool))] == read_manifest(path)


def test_a_raised_protocol_version_has_its_own_runs(smoke, monkeypatch):
    assert set(study_status("smoke", smoke)["status"]) == {"complete"}
    monkeypatch.setattr("genmetrics.translation.studies.plan.PROTOCOL_VERSION", 1001)
    assert set(study_status("smoke", smoke)["status"]) == {"waiting"}


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [flip, lambda content: content[:-9], lambda _: b"", None])
def test_damaged_arrays_are_rebuilt_and_damaged_tokenizers_named(folder, damage):
    study, pool = read_study("smoke"), Pool(folder)
    (((name, vocabulary), corpus),) = corpus_folders(study, pool).items()
    before = contents(folder)

    def prepare_after_harming(path):
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
        encoded.prepare(pool, corpus, study.recipes[name], vocabulary)

    for file in ("train.source.tokens.npy", "seal"):
        prepare_after_harming(pool.work(corpus) / file)
        assert contents(folder) == before
    if damage is not flip:  # which may hit a piece's score, and that has no checksum
        with pytest.raises(InputError, match=r"tokenizer in .* is missing or damaged"):
            prepare_after_harming(pool.corpus(corpus) / "source.model")


def test_a_damaged_checkpoint_starts_the_run_again(folder):
    study, pool = read_study("smoke"), Pool(folder)
    job = replace(plan(study, pool, corpus_folders(study, pool))[0], key="x")
    run, path = Run(job, pool, "cpu"), pool.checkpoints("x") / "0.pt"
    saved = {"model": run.init, "optimizers": [one.state_dict() for one in run.optimizers], "rows": [{}], "spectra": {}}
    path.parent.mkdir()
    torch.save({"model": run.init}, path)
    incomplete = path.read_bytes()
    torch.save(saved, path)
    whole = path.read_bytes()
    for content in (b"", whole[:-99], flip(whole), incomplete, whole):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        path.with_name("0 (copy).pt").touch()
        run.resume()
        assert len(run.history.rows) == path.exists() == (content is whole)


def test_a_corpus_stored_before_its_overlap_was_counted_is_checked(tmp_path):
    lines = [f"Zahl {i}\tnumber {i}\n" for i in range(60)]
    (tmp_path / "train.tsv").write_text("".join(lines))
    (tmp_path / "test.tsv").write_text("".join(lines[:10]))
    (tmp_path / "s.yml").write_text("corpora: {mine: {train: train.tsv, test: test.tsv}}")
    study, pool, said = read_study(tmp_path / "s.yml"), Pool(tmp_path), []
    runner._prepare(study, pool, lambda job: False, said.append)
    (path,) = tmp_path.glob("corpora/*/corpus.json")
    record = json.loads(path.read_text())
    path.write_text(json.dumps({key: value for key, value in record.items() if key != encoded.OVERLAP}))
    for _ in range(2):
        runner._prepare(study, pool, lambda job: False, said.append)
    assert said == ["mine: 45 training pairs; dropped 10 also in a validation, test or shifted set"] * 2


@pytest.mark.parametrize(
    ("free", "jobs", "expected"), [(0.3e9, None, 1), (1.2e9, None, 2), (0.3e9, 3, 3), (9e9, None, 4)]
)
def test_local_workers_fit_in_memory(smoke, monkeypatch, free, jobs, expected):
    study = read_study("smoke")
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr(runner, "available_memory", lambda: int(free))
    monkeypatch.setattr(runner, "local_workers", lambda count: count)
    assert runner._local(plan(study, Pool(smoke), corpus_folders(study, Pool(smoke))), jobs, "cpu") == expected


def test_a_cluster_without_workers_ends_the_wait(folder, cli):
    from distributed import LocalCluster

    next(folder.glob("runs/*.csv.gz")).unlink()
    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False}
    ) as cluster:
        options = ["--out", folder, "--scheduler", cluster.scheduler_address, "--wait", 0.001]
        status, _, said = cli("study", "run", folder / "smoke.yml", *options)
    assert status == 1 and "waiting up to" in said and "has had no worker for 0.001 min" in said
