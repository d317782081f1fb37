"""`make lab`, in a real JupyterLab."""

import os
import re
import shutil
import socket
import subprocess
import sys

import pytest


@pytest.fixture
def lab(root, tmp_path, browser):
    """The Makefile's command on a copy of the pages, since JupyterLab saves what it opens."""
    for name in ("book", "notebooks"):
        shutil.copytree(root / name, tmp_path / name)
    command = re.search(r"lab: setup\n\t\$\(BIN\)/jupyter lab (.*)", (root / "Makefile").read_text())[1]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [f"--port={port}", "--ip=127.0.0.1", "--no-browser", "--allow-root", "--IdentityProvider.token=secret"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | {"HOME": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *command.split(), *options],
        cwd=tmp_path,
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert any("is running at" in line for line in server.stderr)
            page = browser.new_page(viewport={"width": 1300, "height": 900})
            page.set_default_timeout(90_000)
            page.goto(f"http://127.0.0.1:{port}/?token=secret")
            yield page
            page.close()
        finally:
            server.terminate()
            server.communicate()


def test_it_opens_on_the_first_page_with_working_pictures_and_links(lab):
    def follow(ending):
        shown.locator(f"a[href*='{ending}']").first.dispatch_event("click")

    shown = lab.locator(".jp-MainAreaWidget:not(.lm-mod-hidden)")
    shown.locator("h1", has_text="Can you tell").wait_for()
    follow("your_model.ipynb")
    shown.locator("h1", has_text="Your model").wait_for()
    lab.wait_for_function("document.querySelector('img[alt^=\"The report on\"]')?.naturalWidth > 0")
    follow("manual/compare.md")
    shown.locator("h1", has_text="What changed in my model?").wait_for()
