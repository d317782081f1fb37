"""`genmetrics book`: write the book's sources and data to a folder, and build it there."""

import shutil
import subprocess
import sys
from pathlib import Path

from genmetrics.errors import InputError, require
from genmetrics.system.locations import packaged_compendium, results_folder

CONTENTS = ["_config.yml", "_toc.yml", "README.md", "LICENSE", "CITATION.cff", "book", "notebooks", "data"]
NOT_SOURCES = {"work", "weights", "__pycache__", ".ipynb_checkpoints"}
MARK = ".genmetrics-book"


def write_compendium(folder: Path) -> None:
    """A folder that this wrote before gets only the files that it lacks, so that a reader's edits survive."""
    if folder.exists() and any(folder.iterdir()) and not (folder / MARK).exists():
        raise InputError(f"{folder} has other content, which this will not overwrite; choose a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()

    def copy(source: Path, target: Path) -> None:
        if source.is_dir():
            target.mkdir(exist_ok=True)
            for inner in source.iterdir():
                if inner.name not in NOT_SOURCES:
                    copy(inner, target / inner.name)
        elif not target.exists():
            shutil.copyfile(source, target)  # without its permissions: the installed copy may be read-only

    for name in CONTENTS:
        copy(packaged_compendium() / name, folder / name)


def write_and_build(folder: Path) -> Path:
    """Returns the first page."""
    require("book", "Building the book", "jupyter_book", "papermill", "jupytext", "matplotlib", "bokeh", "torch")
    folder = results_folder(folder)
    write_compendium(folder)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
    if subprocess.run(command, cwd=folder, stdout=2).returncode:
        raise InputError(f"The book is in {folder}, but its build failed; the cause is above.")
    return folder / "_build" / "html" / "index.html"
