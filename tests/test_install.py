"""Installing from a wheel and from a git URL, into a new environment outside the clone.

The dependencies are linked from this environment, not downloaded, so the tests need no package index.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from genmetrics.translation.toy import toy_corpus

PIP = [sys.executable, "-m", "pip", "--quiet"]
LOCAL = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture(scope="module")
def clone(root, tmp_path_factory):
    """A repository with the working tree's files, committed or not."""
    if not (root / ".git").exists():
        pytest.skip("needs a git clone")
    folder = tmp_path_factory.mktemp("clone")
    for name in subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=root, text=True
    ).splitlines():
        if (root / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, folder / name)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "all"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


def install(requirement, folder, without=()):
    """Returns a function that runs a command of the new environment."""
    venv.create(folder / "env")
    (packages,) = folder.glob("env/lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search("|".join(["genmetrics", "__pycache__", *without]), entry.name):
            (packages / entry.name).symlink_to(entry)
    subprocess.run([*PIP, "--python", folder / "env/bin/python", "install", *LOCAL, requirement], check=True)
    environment = os.environ | {
        "PATH": f"{folder / 'env/bin'}{os.pathsep}{os.defpath}",
        "JUPYTER_PATH": f"{sys.prefix}/share/jupyter",
    }
    return lambda *command: subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_base_install_from_a_git_url(clone, tmp_path):
    run = install(
        f"git+{clone.as_uri()}",
        tmp_path,
        without=["torch", "jupyter", "matplotlib", "sentencepiece", "loky", "pyarrow"],
    )
    assert "pl_alpha" in run("genmetrics", "analyze", clone / "data/reference/final.safetensors").stdout
    assert run("genmetrics", "study", "status", "reference").stdout.startswith("1 of 1")
    assert run("python", "-c", "import genmetrics; print(len(genmetrics.load_study('reference')))").stdout == "21\n"
    for command, extra in ((["study", "run", "smoke"], "'train' extra"), (["book", "new"], "'book' extra")):
        failed = run("genmetrics", *command)
        assert failed.returncode == 1 and extra in failed.stderr


def test_from_a_wheel_and_a_corpus_of_ones_own_to_a_few_pages(clone, tmp_path):
    subprocess.run([*PIP, "wheel", *LOCAL, "--wheel-dir", tmp_path, clone], check=True)
    run = install(next(tmp_path.glob("*.whl")), tmp_path)
    pairs = toy_corpus().train.sample(400)
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in zip(pairs.source, pairs.target, strict=True)))
    (tmp_path / "mine.yml").write_text("""
        corpora: {mine: {train: pairs.tsv}}
        settings:
          {corpus: mine, lr_factor: [0.25, 0.5, 1], width: 16, depth: 1, epochs: 4, batch_tokens: 100, warmup: 30}
    """)
    assert "3 complete" in run("genmetrics", "study", "run", "mine.yml").stderr

    assert "has other content" in run("genmetrics", "book", "results").stderr
    run("python", "-c", "import pathlib, genmetrics.cli.compendium as c; c.write_compendium(pathlib.Path('book'))")
    config = tmp_path / "book/_config.yml"
    config.write_text(config.read_text().replace("genmetrics_study: null", "genmetrics_study: ../results"))
    chapters = "[{file: notebooks/hyperparameter_slices}, {file: book/manual/glossary}]"
    (tmp_path / "book/_toc.yml").write_text(f"format: jb-book\nroot: notebooks/verdicts\nchapters: {chapters}")
    built = run("genmetrics", "book", "book")
    assert built.returncode == 0, built.stderr[-6000:]
    site = Path(built.stdout.strip()).parent
    assert (site / "notebooks/verdicts.html").read_text().count('class="claim"') == 16
    assert "is skipped: it needs" in (site / "notebooks/hyperparameter_slices.html").read_text()
    assert "main" not in set(pd.read_csv(site / "results.csv")["study"])
