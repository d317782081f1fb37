import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import genmetrics

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def outside():
    """The path of a file of outside data, which the repository does not hold."""

    def find(name):
        path = Path(os.environ.get("GENMETRICS_DATA", "unset"), name)
        if not path.exists():
            pytest.skip(f"needs {name} in the folder named by GENMETRICS_DATA")
        return path.resolve()

    return find


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """A folder with the results of the smoke study, and its weights at every epoch."""
    folder = tmp_path_factory.mktemp("smoke")
    file = folder / "smoke.yml"
    file.write_text((ROOT / "data/studies/smoke.yml").read_text() + "keep_weights: all\n")
    genmetrics.run_study(file, folder)
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. Returns its exit status, standard output and standard error."""
    from genmetrics.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["genmetrics", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def background():
    """Start Python processes that end with the test."""
    started = []

    def start(*arguments, **options):
        started.append(subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


class FakeHub:
    """Stands in for the two calls that reach the Hugging Face Hub."""

    def __init__(self, folder):
        self.folder, self.asked, self.downloads = folder, [], []

    def publish(self, repo):
        (self.folder / repo).mkdir(parents=True)
        return self.folder / repo

    def list_repo_files(self, repo, **_):
        from huggingface_hub.errors import HTTPError

        self.asked.append(repo)
        if not (self.folder / repo).exists():
            error = HTTPError("not found")
            error.response = SimpleNamespace(status_code=404)
            raise error
        return [path.name for path in (self.folder / repo).iterdir()]

    def hf_hub_download(self, repo, name, cache_dir=None, **_):
        self.downloads.append((repo, name))
        snapshot = Path(cache_dir or self.folder / "cache", repo, "c0ffee", name).parent
        snapshot.mkdir(parents=True, exist_ok=True)
        return shutil.copy(self.folder / repo / name, snapshot)


@pytest.fixture
def fake_hub(tmp_path, monkeypatch):
    import huggingface_hub

    hub = FakeHub(tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub, "is_offline_mode", lambda: False)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", hub.list_repo_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.hf_hub_download)
    return hub


def pytest_collection_modifyitems(items):
    """The installs take minutes. They go first, so that one worker is not left with them at the end."""
    items.sort(key=lambda item: item.path.name != "test_install.py")
