import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jupytext
import nbformat
import pandas as pd
import papermill
import pytest
from jupytext.config import load_jupytext_config
from run_one_notebook import execute

import genmetrics

ROOT = Path(__file__).parents[2]


def recipes(page):
    return re.findall(r"```(?:python|yaml)\n(.*?)```", (ROOT / f"book/manual/{page}.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("script", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_pairs_agree_and_hold_no_output(script):
    """JupyterLab refuses a notebook that is newer than its script, unless it gives that script to the letter."""
    twin = nbformat.read(script.with_suffix(".ipynb"), 4)
    assert jupytext.writes(twin, "py:percent", config=load_jupytext_config(str(script))) == script.read_text("utf-8")
    twin = twin.cells
    assert not any(cell.get("outputs") for cell in twin)
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in twin) == 1


def test_the_manuals_new_metric_joins_the_ranking(run):
    Path("mine.py").write_text(recipes("rerun")[0])
    Path("few/studies").mkdir(parents=True)
    Path("few/runs").symlink_to(ROOT / "data/runs")
    rows = genmetrics.load_study("seeds").query("samples <= 5000 and lr_factor <= 0.375 and seed == 0")
    Path("few/studies/few.json").write_text(json.dumps({"format": 1, "runs": list(rows["run"].unique())}))
    shown = run("time_wise", study="few", metrics="PL_alpha,log_norm", extra="mine.py", output="figures")
    ranking = pd.read_csv("figures/time_wise-ranking.csv").query("panel == 'test_bleu'")
    assert list(ranking[["pl_alpha", "top_tenth_share"]].count()) == [9, 9]
    assert Path("figures/time_wise-ranking.png").exists() and Path("figures/time_wise-ranking.svg").exists()
    assert set(pd.read_csv("figures/time_wise-results.csv")["study"]) == {"few"}
    assert "would now read" in shown


def test_a_kernel_takes_no_port_that_another_could_pick(tmp_path):
    cell = nbformat.v4.new_code_cell("import ipykernel; print(ipykernel.get_connection_info(unpack=True)['transport'])")
    kernel = nbformat.read(ROOT / "notebooks/overview.ipynb", 4).metadata.kernelspec
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel}), tmp_path / "in.ipynb")
    assert execute(tmp_path / "in.ipynb", tmp_path / "out.ipynb", {}).cells[0].outputs[0].text == "ipc\n"


def test_a_misspelt_parameter_stops_papermill(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match=r"did you mean 'study'.*metrics, target"):
        execute(ROOT / "notebooks/time_wise.ipynb", tmp_path / "out.ipynb", {"studdy": "main"})


@pytest.mark.parametrize(
    ("name", "figure"), [("time_wise", "ranking"), ("hyperparameter_slices", "*"), ("scorecard", "*")]
)
def test_a_chapter_takes_a_folder_of_recorded_runs(run, recorded, name, figure):
    run(name, study=str(recorded), output="figures")
    drawn = [path.with_suffix(".csv").read_text() for path in Path("figures").glob(f"{name}-{figure}.svg")]
    assert any("pl_alpha" in table for table in drawn)


def test_the_manuals_study_file(tmp_path):
    from genmetrics.translation.studies.design import read_study

    (tmp_path / "pairs.tsv").touch()
    (tmp_path / "mine.yml").write_text(recipes("studies")[0])
    assert len(read_study(tmp_path / "mine.yml").runs) == 9 + 4


CHAPTER = """# %%
from genmetrics import book

book.start("a")

# %% [markdown] tags=["finding"]
# # Title
#
# It scores NUMBER.

# %% tags=["check"] jupyter={"source_hidden": true}
book.check("scores NUMBER", 2 / 3)
"""


def test_a_rebuild_runs_only_what_changed_and_a_falsified_number_fails_it(tmp_path):
    shutil.copytree(ROOT / "book", tmp_path / "book")
    shutil.copy(ROOT / "_config.yml", tmp_path)
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: notebooks/a\nchapters: [{file: notebooks/b}]")
    (tmp_path / "notebooks").mkdir()

    def write(name, number):
        header = (ROOT / "notebooks/overview.py").read_text().split("# %%")[0]
        script = tmp_path / f"notebooks/{name}.py"
        script.write_text(header + CHAPTER.replace("NUMBER", number))
        jupytext.write(jupytext.read(script), script.with_suffix(".ipynb"))

    def build():
        command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, sorted(re.findall(r"papermill: running (\w+)", done.stdout))

    write("a", "0.67"), write("b", "0.76")
    assert build() == (1, ["a", "b"])
    write("b", "0.667")
    assert build() == (0, ["b"])
    assert "scores 0.667" in (tmp_path / "_build/html/notebooks/b.html").read_text()
