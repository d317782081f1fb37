import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genmetrics
from genmetrics.tables.writing import to_terminal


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
    assert "2 matrices, 98.0% of 1,020 parameters" in messages and "Skipped 1 (a bias): fc.bias" in messages

    rows = pd.read_csv(io.StringIO(cli("analyze", *models, "--format", "csv")[1]))
    assert list(rows["model"]) == ["one.npz", "'=two.npz"] and list(rows["pl_alpha"]) == pytest.approx(expected)
    layers = json.loads(cli("analyze", models[0], "--layers", "--init", models[1], "--format", "json")[1])
    assert [(row["layer"], row["pl_alpha"] is None, row["fro_dist"] > 0) for row in layers] == [
        ("=SUM(A1)", False, True),
        ("flat", True, False),
    ]


@pytest.fixture
def checkpoints(tmp_path, monkeypatch, rng):
    """Two steps of a run under a long path. Block 1's value matrix moves by half, and the others by a tenth."""
    monkeypatch.chdir(tmp_path)
    names = [f"model.language_model.layers.{b}.self_attention.{r}_proj.weight" for b in (0, 1, 10) for r in "vq"]
    weights = {name: rng.standard_t(3, size=(40, 30)) for name in names}
    paths = [Path("experiments-" * 8, step, "model.npz") for step in ("step-1", "step-2")]
    for step, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        np.savez(path, **{name: w * (1.5 if name == names[2] else 1.1) ** step for name, w in weights.items()})
    return paths


@pytest.mark.parametrize("width", [80, 140])
def test_tables_fit_the_screen(cli, checkpoints, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    for arguments in (["analyze"], ["analyze", "--layers"], ["compare"], ["compare", "--layers"]):
        status, printed, _ = cli(*arguments, *checkpoints)
        assert status == 0 and max(map(len, printed.splitlines())) <= width
    assert cli("analyze", *checkpoints)[1].split()[1:3] == [str(Path(*path.parts[1:])) for path in checkpoints]
    lines = cli("analyze", checkpoints[0], "--layers")[1].splitlines()
    assert [line.split()[0] for line in lines] == ["role", "query", "1", "10", "value", "1", "10"]
    assert ("model.language_model" in lines[1]) == (width == 140) and "0.self_attention.q_proj" in lines[1]


def test_many_models_take_several_tables(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    for step in range(1, 7):
        np.save(tmp_path / f"checkpoint-{step}.npy", np.eye(10) * step)
    printed = cli("analyze", *tmp_path.glob("*.npy"), "--metrics", "param_norm", "--sort", "-param_norm")[1]
    assert max(map(len, printed.splitlines())) <= 60
    assert [int(word) for word in printed.split() if word.isdigit()] == [360, 250, 160, 90, 40, 10]


def test_sorting(cli, checkpoints):
    ranks = genmetrics.analyze(checkpoints[0]).layers["entropy"].sort_values()
    lines = cli("analyze", checkpoints[0], "--layers", "--sort", "Entropy")[1].splitlines()
    column = lines[0].split().index("entropy")
    assert [line.split()[column] for line in lines[1:]] == [f"{value:.3g}" for value in ranks]
    rows = json.loads(cli("analyze", checkpoints[0], "--layers", "--sort", "-layer", "--format", "json")[1])
    assert [row["block"] for row in rows] == [10, 10, 1, 1, 0, 0] and "e_tpl_xmin" in rows[0]


def test_compare_in_each_format(cli, checkpoints):
    status, printed, messages = cli("compare", *checkpoints)
    assert status == 0 and "6 of 6 matrices changed" in messages and "Moved most" in printed
    assert printed.splitlines()[2].split()[:2] == ["value", "1"]
    summary = pd.read_csv(io.StringIO(cli("compare", *checkpoints, "--format", "csv")[1]))
    assert list(summary["group"]) == ["all", "query", "value", "0", "1", "10"]
    rows = json.loads(cli("compare", *checkpoints, "--layers", "--sort", "-change", "--format", "json")[1])
    assert [row["change"] for row in rows] == pytest.approx([0.5] + [0.1] * 5, rel=1e-5)


HOSTILE = "层\x1b]0;title\x07\x9b2J\r\u202e[bold]α"


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize("command", ["analyze", "compare"])
def test_names_are_inert_on_a_cp1252_terminal(cli, tmp_path, monkeypatch, command, form):
    class Terminal(io.TextIOWrapper):
        def isatty(self):
            return True

    path = tmp_path / "层\x9b31m.npz"
    np.savez(path, **{HOSTILE: np.zeros((12, 12)), f"{HOSTILE}.bias": np.ones(12)})
    for options, expected in ((["--layers"], 0), ([], 0), (["--include", "nothing"], 1)):
        out, err = Terminal(io.BytesIO(), "cp1252"), Terminal(io.BytesIO(), "cp1252", "backslashreplace")
        with monkeypatch.context() as patched:
            patched.setattr(sys, "stdout", out)
            patched.setattr(sys, "stderr", err)
            assert cli(command, path, path, "--format", form, *options)[0] == expected
        printed, messages = (stream.detach().getvalue() for stream in (out, err))
        assert not re.search(rb"[\x07\x1b\x9b]|\xe2\x80\xae", printed + messages) and rb"\x1b]0;title" in messages
        if options == ["--layers"] and form == "json":
            assert json.loads(printed)[0]["layer"] == HOSTILE
        elif options == ["--layers"]:
            assert ("[bold]α" if form == "csv" else r"[bold]\u03b1") in printed.decode()


def test_long_text_wraps_and_numbers_stay_whole():
    table = pd.DataFrame({"name": ["one two " * 12], "value": [1234.56], "note": ["short"]})
    lines = to_terminal(table, 50).splitlines()
    assert max(map(len, lines)) <= 50 and " ".join(lines).count("two") == 12 and "1234.6  short" in lines[1]


def test_fit_and_correlate(cli, tmp_path):
    (tmp_path / "x.txt").write_text("1\n2\n4\n8\n")
    fits = json.loads(cli("fit", tmp_path / "x.txt", "--xmin", "1", "--format", "json")[1])
    assert (fits[0]["family"], round(fits[0]["exponent"], 4), fits[0]["tail"]) == ("pl", 1.9618, 4)
    (tmp_path / "t.csv").write_text("=x,loss\n1,2\n2,3\n3,5\n")
    printed = cli("correlate", tmp_path / "t.csv", "--quality", "loss", "--lower-is-better", "--format", "csv")[1]
    assert printed.splitlines()[1].startswith("'=x,-1.0,")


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
        ("analyze x.npy --layers --sort stable_rnk", "did you mean 'stable_rank'"),
        ("compare gone.pt x.npy", "no file or folder gone.pt"),
        ("compare x.npy x.npy --sort change", "--layers"),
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
