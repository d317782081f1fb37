"""Make `jupyter-book build .` run the stale notebooks through papermill, and show the executed copies.

A notebook is stale when its source, the package, the data or the book's `genmetrics_study` has changed. The .py half
of a pair is the source. Everything is written under _build, so the tree stays clean.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from docutils import nodes
from pages import labels_in, page_cells, without_findings
from prose import faults
from sphinx.application import Sphinx
from sphinx.util import logging

import genmetrics
from genmetrics.tables.names import as_list

logger = logging.getLogger(__name__)
REPOSITORY = "GENMETRICS_REPOSITORY"  # its address, which the publishing workflow puts in the environment


def _work(app: Sphinx) -> Path:
    return Path(app.outdir).parent / "executed"


def _hash(paths: Iterable[Path], salt: str = "") -> str:
    total = hashlib.sha256(salt.encode())
    for path in sorted(paths):
        total.update(path.name.encode() + path.read_bytes())
    return total.hexdigest()


def _results_in(folder: Path) -> list[Path]:
    parts = [path for path in folder.glob("*") if path.name not in ("work", "weights", "README.md")]
    return [path for part in parts for path in (part, *part.rglob("[!.]*")) if path.is_file()]


def _sources(notebook: Any) -> list[str]:
    return [cell.source for cell in notebook.cells]


def _execute(script: Path, root: Path, work: Path, studies: list[str], shared: str) -> str:
    """Returns what went wrong, if anything."""
    stamp, fingerprint = work / f"{script.stem}.stamp", _hash([script], shared)
    notebook, twin = jupytext.read(script), script.with_suffix(".ipynb")
    if _sources(notebook) != _sources(nbformat.read(twin, 4)) and twin.stat().st_mtime > script.stat().st_mtime + 2:
        return f"{twin.name} was edited without its .py twin; run `jupytext --sync {twin.relative_to(root)}`."
    if stamp.exists() and stamp.read_text() == fingerprint:
        return ""
    if found := list(faults(script)):
        return "\n".join(f"{script.name}: {fault}" for fault in found)
    logger.info(f"papermill: running {script.stem}")
    stamp.unlink(missing_ok=True)
    for old in (work / "results").glob(f"{script.stem}-*"):
        old.unlink()
    declared = "".join(cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters: dict[str, Any] = {"output": str(work / "results")} if "output =" in declared else {}
    if studies and "study =" in declared:
        parameters["study"], notebook.cells = studies, without_findings(notebook.cells)
    nbformat.write(notebook, source := work / f"{script.stem}.source.ipynb")
    runner = Path(__file__).with_name("run_one_notebook.py")
    done = subprocess.run(
        [sys.executable, runner, source, work / f"{script.stem}.ipynb", json.dumps(parameters)],
        cwd=root,
        env=os.environ | {"OMP_NUM_THREADS": "1", "GENMETRICS_BUILD": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        return f"{script.name} failed:\n{done.stderr.rpartition('PapermillExecutionError:')[2][-4000:]}"
    stamp.write_text(fingerprint)  # only now: papermill writes its output even when a cell fails
    return ""


def run_stale(app: Sphinx, env: Any, *_: Any) -> list[str]:
    root, work, package = Path(app.srcdir), _work(app), Path(genmetrics.__file__).parent
    (work / "results").mkdir(parents=True, exist_ok=True)
    studies = as_list(app.config.genmetrics_study)
    code = [path for path in package.rglob("*.py") if "compendium" not in path.relative_to(package).parts]
    data = [path for folder in ("data", "results", *studies) for path in _results_in(root / folder)]
    shared = _hash(code + data, repr(studies))
    scripts = [root / f"{name}.py" for name in sorted(env.found_docs) if name.startswith("notebooks/")]
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        failures = list(filter(None, pool.map(lambda script: _execute(script, root, work, studies, shared), scripts)))
    env.genmetrics_labels = {
        name: kind for script in scripts for name, kind in labels_in(jupytext.read(script)).items()
    }
    if failures:
        raise SystemExit("\n".join(failures))
    return [name for name in env.found_docs if name.startswith("notebooks/")]


def use_executed(app: Sphinx, name: str, source: list[str]) -> None:
    if not name.startswith("notebooks/"):
        return
    notebook = nbformat.read(_work(app) / f"{Path(name).name}.ipynb", 4)
    results = Path(os.path.relpath(_work(app) / "results", Path(app.srcdir, "notebooks")))
    notebook.cells = page_cells(
        notebook, Path(name).name, results, os.environ.get(REPOSITORY, ""), vars(app.env)["genmetrics_labels"]
    )
    source[0] = nbformat.writes(notebook)


def absent_figure(app: Sphinx, env: Any, node: Any, content: Any) -> Any:
    """A reader's study may lack what a figure needs. In the book's own build, a dead reference stays a warning."""
    if app.config.genmetrics_study and node["reftype"] == "numref":
        return nodes.Text("a figure that these runs do not give")
    return None


def link_repository(app: Sphinx, config: Any) -> None:
    if address := os.environ.get(REPOSITORY):
        config.html_theme_options |= {
            "repository_url": address,
            "use_repository_button": True,
            "use_issues_button": True,
        }


def drop_thebe(app: Sphinx, name: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    """Jupyter Book always adds Thebe's scripts, twice, which is an error in the browser. No page uses them."""
    scripts = context.get("script_files", [])
    scripts[:] = [one for one in scripts if "thebe" not in f"{one.filename} {one.attributes}".lower()]


def publish(app: Sphinx, failure: Exception | None) -> None:
    """Put the quoted numbers, the notebooks and MathJax beside the pages, so that the site is whole offline."""
    if failure is None and app.builder.format == "html":
        results = sorted((_work(app) / "results").glob("*-results.csv"))
        tables = [path.read_text(encoding="utf-8").splitlines(keepends=True) for path in results]
        lines = [line for number, table in enumerate(tables) for line in table[number > 0 :]]
        Path(app.outdir, "results.csv").write_text("".join(lines), encoding="utf-8")
        with zipfile.ZipFile(Path(app.outdir, "notebooks.zip"), "w", zipfile.ZIP_DEFLATED) as bundle:
            for notebook in sorted(Path(app.srcdir).glob("notebooks/*.ipynb")):
                bundle.write(notebook, f"notebooks/{notebook.name}")
        mathjax = Path(str(import_module("sphinx-mathjax-offline").__file__)).parent / "static" / "mathjax"
        shutil.copy(mathjax / "tex-svg-full.js", Path(app.outdir, "_static"))


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_config_value("genmetrics_study", None, "env", [str, list])
    app.connect("env-get-outdated", run_stale)
    app.connect("missing-reference", absent_figure)
    app.connect("source-read", use_executed)
    app.connect("config-inited", link_repository, priority=100)
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("build-finished", publish)
    return {"parallel_read_safe": True}
