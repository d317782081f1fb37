import shutil
import sys

import jupytext
import matplotlib
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import genmetrics


@pytest.fixture
def cells(monkeypatch, tmp_path):
    """Run cells in an IPython of this process, which saves starting a kernel. Returns what each one shows."""
    matplotlib.use("agg")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # which IPython replaces
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_cell("from genmetrics import book; book.start('page')")

    def cell(source):
        with capture_output() as shown:
            shell.run_cell(source, store_history=True).raise_error()
        assert not shown.stderr
        return shown.stdout + "\n".join(output.data.get("text/html", "") for output in shown.outputs)

    yield lambda *sources: list(map(cell, sources))
    InteractiveShell.clear_instance()


@pytest.fixture
def run(cells, tmp_path, monkeypatch, root):
    """Run a notebook from an unrelated folder, with parameters as papermill injects them. Returns what it shows."""
    monkeypatch.chdir(tmp_path)

    def run(name, **parameters):
        sources = []
        for cell in jupytext.read(root / f"notebooks/{name}.py").cells:
            if cell.cell_type == "code":
                sources.append(cell.source)
            if "parameters" in cell.metadata.get("tags", []):
                sources.append("# Parameters\n" + "\n".join(f"{key} = {one!r}" for key, one in parameters.items()))
        return "\n".join(cells(*sources))

    return run


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the path")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Six runs whose loss is least at step 20, by 0.01 against the last, and whose norm grows all along."""
    folder, rng = tmp_path_factory.mktemp("recorded"), np.random.default_rng(0)
    for lr in (1, 2, 4):
        for method, batch in (("all", 8), ("lora", 32)):
            for step in (10, 20, 30):
                model, loss = {"fc.weight": step * rng.standard_t(5, (40, 30))}, lr + 1 / batch + abs(step - 20) / 1000
                settings = {"lr": lr, "method": method}
                genmetrics.record(model, folder, run=f"{lr}-{batch}", step=step, settings=settings, eval_loss=loss)
    return folder
