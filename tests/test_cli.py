import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import genmetrics


@pytest.fixture
def models(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    for name in ("one.npz", "=two.npz"):
        np.savez(name, **{"=SUM(A1)": rng.normal(size=(30, 20)), "flat": np.eye(20), "fc.bias": np.ones(20)})
    return "one.npz", "=two.npz"


def test_analyze_in_each_format(cli, models):
    expected = [genmetrics.analyze(model).summary["pl_alpha"] for model in models]
    status, table, messages = cli("analyze", *models)
    assert status == 0 and table.split()[:6] == ["metric", *models, "pl_alpha", *(f"{value:.5g}" for value in expected)]
    assert "2 matrices, 98.0% of 1,020 parameters" in messages and "skipped 1 (a bias): fc.bias" in messages

    rows = pd.read_csv(io.StringIO(cli("analyze", *models, "--format", "csv")[1]))
    assert list(rows["model"]) == ["one.npz", "'=two.npz"] and list(rows["pl_alpha"]) == pytest.approx(expected)
    layers = json.loads(cli("analyze", models[0], "--layers", "--init", models[1], "--format", "json")[1])
    assert [(row["layer"], row["pl_alpha"] is None, row["fro_dist"] > 0) for row in layers] == [
        ("=SUM(A1)", False, True),
        ("flat", True, False),
    ]


def test_fit_and_correlate(cli, tmp_path):
    (tmp_path / "x.txt").write_text("1\n2\n4\n8\n")
    fits = json.loads(cli("fit", tmp_path / "x.txt", "--xmin", "1", "--format", "json")[1])
    assert (fits[0]["family"], round(fits[0]["exponent"], 4), fits[0]["tail"]) == ("pl", 1.9618, 4)
    (tmp_path / "t.csv").write_text("=x,loss\n1,2\n2,3\n3,5\n")
    printed = cli("correlate", tmp_path / "t.csv", "--quality", "loss", "--lower-is-better", "--format", "csv")[1]
    assert printed.splitlines()[1].startswith("'=x,1.0,")


def test_study_status(cli, smoke, tmp_path):
    assert cli("study", "status", "smoke", "--out", smoke)[1] == "4 of 4 runs finished (4 complete).\n"
    assert cli("study", "status", "paper-wmt14", "--out", tmp_path)[1].startswith(
        "0 of 410 runs finished (410 waiting). About"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("analyze gone.safetensors", "no file or folder"),
        ("analyze x.npy --layer", "--metrics"),
        ("analyze x.npy --format xml", "csv"),
        ("fit gone.txt", "gone.txt"),
        ("fit gone.npy", "gone.npy"),
        ("correlate gone.csv", "--quality"),
        ("study run mian", "did you mean 'main'"),
        ("study run smoke --jobs 0", "at least 1"),
        ("survey GPT3", "did you mean 'GPT-2'"),
    ],
)
def test_a_mistake_gives_one_sentence(cli, arguments, message):
    status, printed, errors = cli(*arguments.split())
    assert status and not printed and message in errors and len(errors.splitlines()) == 1


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "genmetrics", "--help"], capture_output=True, text=True
    )
    assert run.returncode == 0 and "analyze" in run.stdout
    assert not {line.split()[-1] for line in run.stderr.splitlines()} & {"numpy", "pandas", "torch"}
