"""`make lab`: serve the whole book, so that links and pictures work, and open its first page."""

from pathlib import Path

BOOK = Path(__file__).resolve().parent
c = get_config()  # noqa: F821  (Jupyter provides it)
c.ServerApp.root_dir = str(BOOK.parent)
c.LabApp.default_url = "/lab/tree/notebooks/overview.ipynb"
c.LabApp.app_settings_dir = str(BOOK / "lab")  # the manual's pages open as they read, and not as their source
