"""A metric is one declaration: three against their definitions, and a new one through the whole package."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import genmetrics


@pytest.mark.parametrize("seed", range(5))
def test_alpha_peak_is_the_best_open_fit_that_starts_near_the_peak(seed):
    matrix = np.random.default_rng(seed).standard_t(3, (200, 80))
    x = np.linalg.eigvalsh(matrix.T @ matrix)
    counts, edges = np.histogram(np.log10(x), 100)
    fits = []
    for start in np.flatnonzero(x[:-1] <= 1.5 * 10 ** edges[counts.argmax()]):
        tail = x[start:] / x[start]
        alpha = 1 + len(tail) / np.log(tail).sum()
        fits.append((np.abs(1 - tail ** (1 - alpha) - np.arange(len(tail)) / len(tail)).max(), alpha))
    assert genmetrics.analyze(matrix).summary["alpha_peak"] == pytest.approx(min(fits)[1])


def test_the_metrics_of_the_update_are_those_of_the_difference(rng):
    start, update = rng.normal(size=(60, 40)), 0.01 * rng.standard_t(3, (60, 40))
    found = genmetrics.analyze({"w.weight": start + update}, init={"w.weight": start}).summary
    alone = genmetrics.analyze(update).summary
    assert list(found[["update_alpha", "update_rank"]]) == pytest.approx(list(alone[["pl_alpha", "stable_rank"]]))
    assert "update_alpha" not in alone
    unmoved = genmetrics.analyze({"w.weight": start}, init={"w.weight": start}).summary
    assert unmoved[["update_alpha", "update_rank"]].isna().all() and unmoved["fro_dist"] == 0


USER = """
import sys, numpy, genmetrics
from genmetrics import stats
assert genmetrics.analyze(numpy.eye(20)).summary["top_share"] == 0.05
assert "top_share" in genmetrics.catalogue().index and "top_share" not in stats.family("shape")
rows = genmetrics.load_study(sys.argv[1])
last = genmetrics.load_spectra(sys.argv[1]).query("epoch == epoch.max()")
expected = last["eigenvalues"].map(lambda x: x[-1] / x.sum()).groupby(last["run"]).mean()
assert numpy.allclose(rows.groupby("run")["top_share"].last(), expected)
print(*set(genmetrics.scorecard(study=rows)["metric"]))
"""


def test_the_manuals_one_edit_adds_a_metric_everywhere(root, smoke, tmp_path):
    declaration = (root / "book/manual/contributing.md").read_text("utf-8").split("```python\n")[1].split("\n")[0]
    file = shutil.copytree(root / "genmetrics", tmp_path / "genmetrics") / "metrics/catalogue.py"
    file.write_text(file.read_text("utf-8").replace("_ALL = [", f"_ALL = [{declaration},"), "utf-8")
    done = subprocess.run([sys.executable, "-c", USER, smoke], cwd=tmp_path, capture_output=True, text=True)
    assert "top_share" in done.stdout.split(), done.stderr
