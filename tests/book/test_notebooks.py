import html
import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jupytext
import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
import torch
import transformers
from run_one_notebook import execute

import genmetrics

ROOT = Path(__file__).parents[2]
HOSTILE = "=<script>alert(1)</script> $x^$"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a notebook from an unrelated folder. Returns the HTML and Markdown that it shows."""
    monkeypatch.chdir(tmp_path)

    def run(name, **parameters):
        notebook = execute(ROOT / f"notebooks/{name}.ipynb", "out.ipynb", parameters)
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert not [output for output in outputs if output.output_type == "stream"]
        return "\n".join(output.data.get(kind, "") for output in outputs for kind in ("text/html", "text/markdown"))

    return run


def recipes(page):
    return re.findall(r"```(?:python|yaml)\n(.*?)```", (ROOT / f"book/manual/{page}.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("script", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_pairs_agree_and_hold_no_output(script):
    cells, twin = jupytext.read(script).cells, nbformat.read(script.with_suffix(".ipynb"), 4).cells
    assert [(cell.source, cell.metadata.get("tags")) for cell in cells] == [
        (cell.source, cell.metadata.get("tags")) for cell in twin
    ]
    assert not any(cell.get("outputs") for cell in twin)
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in twin) == 1


@pytest.mark.parametrize("name", ["time_wise", "hyperparameter_slices"])
def test_the_manuals_new_metric_joins_the_ranking(run, name):
    Path("mine.py").write_text(recipes("rerun")[0])
    Path("few/studies").mkdir(parents=True)
    Path("few/runs").symlink_to(ROOT / "data/runs")
    rows = genmetrics.load_study("main").query("width == 64 and depth == 2 and samples <= 5000 and lr_factor <= 0.5")
    Path("few/studies/few.json").write_text(json.dumps({"format": 1, "runs": list(rows["run"].unique())}))
    run(name, study="few", metrics="PL_alpha,log_norm", extra="mine.py", output="figures")
    table = pd.read_csv(
        "figures/time_wise-ranking.csv" if name == "time_wise" else "figures/hyperparameter_slices-rate.csv"
    )
    assert {"pl_alpha", "top_tenth_share"} <= set(table.dropna(subset="value")["metric"])
    assert set(pd.read_csv(f"figures/{name}-results.csv")["study"]) == {"few"}


def test_the_grid_of_smaller_berts_is_drawn_once_it_is_measured(run):
    """The stored smallest BERT stands in for all 24, with values that make claim 12 true."""
    models = Path(shutil.copytree(ROOT / "data/pretrained", "survey/pretrained"), "models")
    template = "google--bert_uncased_L-2_H-128_A-2"
    record = json.loads((models / f"{template}.json").read_text())
    for depth, width in itertools.product(range(2, 13, 2), (128, 256, 512, 768)):
        name = f"google--bert_uncased_L-{depth}_H-{width}_A-{width // 64}"
        for rule in ("", "_median"):
            record["metrics"] |= {f"e_tpl_ks_distance{rule}": 1 / (depth * width), f"e_tpl_lambda{rule}": depth / width}
        (models / f"{name}.json").write_text(json.dumps(record))
        for suffix in (".npz", ".csv.gz"):
            (models / f"{name}{suffix}").write_bytes((models / f"{template}{suffix}").read_bytes())
    run("huggingface_series", survey="survey", output="figures")
    assert set(pd.read_csv("figures/huggingface_series-claim-12.csv")["verdict"]) == {"holds", "control"}
    assert Path("figures/huggingface_series-grid-e_tpl_lambda.png").exists()


def test_a_kernel_takes_no_port_that_another_could_pick(tmp_path):
    cell = nbformat.v4.new_code_cell("import ipykernel; print(ipykernel.get_connection_info(unpack=True)['transport'])")
    kernel = nbformat.read(ROOT / "notebooks/overview.ipynb", 4).metadata.kernelspec
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel}), tmp_path / "in.ipynb")
    assert execute(tmp_path / "in.ipynb", tmp_path / "out.ipynb", {}).cells[0].outputs[0].text == "ipc\n"


def test_a_misspelt_parameter_stops_the_notebook(run):
    with pytest.raises(papermill.PapermillExecutionError, match=r"did you mean 'study'.*metrics, target"):
        run("time_wise", studdy="main")


def test_your_model_warns_and_keeps_names_as_text(run, rng):
    np.savez("narrow.npz", **{HOSTILE: rng.standard_t(3, (40, 20)), "zero": np.zeros((20, 20))})
    np.savez("$<script>_.npz", w=rng.normal(size=(80, 60)))
    page = run("your_model", models="narrow.npz,$<script>_.npz", output="report")
    assert "differ in size" in page and "close to random" in page
    assert "<script>" not in page and "$<script>_.npz" in html.unescape(page)
    assert f"'{HOSTILE}" in set(pd.read_csv("report/your_model-layers.csv")["layer"])


def test_your_model_shows_the_record_of_the_fits_that_were_asked_for(run):
    Path("_toc.yml").touch()  # a compendium of its own, since a run may finish in the clone between the two readings
    for folder in ("studies", "runs"):
        shutil.copytree(ROOT / "data" / folder, f"data/{folder}", ignore=shutil.ignore_patterns("*.partial"))
    page = run("your_model", xmin="Median", spectra=1, output="report")
    record = pd.read_csv("report/your_model-record.csv", index_col="metric")["epochs of one run"]
    runs = genmetrics.load_study("main").query("epoch > 0").groupby("run")
    expected = -np.mean([one["exp_lambda_median"].corr(one["test_bleu"], method="spearman") for _, one in runs])
    assert record["exp_lambda"] == pytest.approx(expected) and "not fitted" not in page


def test_your_table_finds_a_paradox_and_keeps_names_as_text(run, rng):
    group, within = np.arange(60) // 20, np.arange(60) % 20
    table = pd.DataFrame(
        {"$g$": group, "rate": within, HOSTILE: 40 * group - within, "Error": 40 * group + within + rng.random(60)}
    )
    table.to_csv("t.csv", sep=";", decimal=",", index=False)
    page = run("your_table", table="t.csv", quality="error", lower_is_better=True, settings="$g$,rate", output="report")
    assert "<script>" not in page and f"reverses for <code>{HOSTILE}</code>" in html.unescape(page)
    assert list(pd.read_csv("report/your_table-simpson.csv")["paradox"]) == [True, False]


def test_the_manuals_training_recipes(run):
    loop, callback = recipes("tables")
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=20, n_embd=16, n_head=2, n_layer=1))
    tokens, optimizer = torch.randint(20, (8, 6)), torch.optim.Adam(model.parameters(), 0.003)

    def train_one_epoch(model):
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()

    def evaluate(model):
        return model(tokens, labels=tokens).loss.item()

    exec(loop, {"model": model, "name": "a", "epochs": 4, "train_one_epoch": train_one_epoch, "evaluate": evaluate})
    assert set(genmetrics.correlate("metrics.csv", "val_loss", metrics="pl_alpha,epoch")["n"]) == {4}

    data = [{"input_ids": row, "labels": row} for row in tokens]
    arguments = transformers.TrainingArguments(
        "run", eval_strategy="epoch", num_train_epochs=5, use_cpu=True, report_to=[]
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data)
    exec(callback, {"trainer": trainer})
    trainer.train()
    assert pd.read_csv("metrics.csv")["pl_alpha"].iloc[-1] == pytest.approx(
        genmetrics.analyze(model).summary["pl_alpha"]
    )
    assert "5 rows" in run("your_table", table="metrics.csv", quality="val_loss", lower_is_better=True)


def test_the_manuals_study_file(tmp_path):
    from genmetrics.studies.design import read_study

    (tmp_path / "pairs.tsv").touch()
    (tmp_path / "mine.yml").write_text(recipes("studies")[0])
    assert len(read_study(tmp_path / "mine.yml").runs) == 9 + 4


def test_a_rebuild_runs_only_what_changed_and_a_failing_cell_fails_it(tmp_path):
    shutil.copytree(ROOT / "book", tmp_path / "book")
    shutil.copy(ROOT / "_config.yml", tmp_path)
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: notebooks/a\nchapters: [{file: notebooks/b}]")
    (tmp_path / "notebooks").mkdir()

    def write(name, code):
        header = (ROOT / "notebooks/overview.py").read_text().split("# %%")[0]
        script = tmp_path / f"notebooks/{name}.py"
        script.write_text(f"{header}# %% [markdown]\n# # Title\n\n# %%\n{code}\n")
        jupytext.write(jupytext.read(script), script.with_suffix(".ipynb"))

    def build():
        command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, sorted(re.findall(r"papermill: running (\w+)", done.stdout))

    write("a", "6 * 7"), write("b", "1 / 0")
    assert build() == (1, ["a", "b"])
    write("b", "1234 * 5")
    assert build() == (0, ["b"])
    assert "6170" in (tmp_path / "_build/html/notebooks/b.html").read_text()
