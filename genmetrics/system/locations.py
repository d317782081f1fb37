"""Where the book's sources and data are: in the compendium around the working folder, or in the package."""

from pathlib import Path

from genmetrics.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]


def packaged_compendium() -> Path:
    """A wheel carries a copy inside the package. An editable install has the clone around it."""
    bundled = PACKAGE / "compendium"
    return bundled if bundled.is_dir() else PACKAGE.parent


def enclosing_compendium() -> Path | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "_toc.yml").is_file() and (folder / "data" / "studies").is_dir():
            return folder
    return None


def data_folders() -> list[Path]:
    """The folders in which a name is looked up, in order."""
    roots = [enclosing_compendium(), packaged_compendium()]
    return list(dict.fromkeys(root / "data" for root in roots if root))


def data_file(name: str) -> Path:
    return next((folder / name for folder in data_folders() if (folder / name).exists()), data_folders()[-1] / name)


def results_folder(out: str | Path | None) -> Path:
    """Where a command stores its results: `out`, else the enclosing compendium's data/, else ./results."""
    root = enclosing_compendium()
    folder = Path(out).expanduser().resolve() if out is not None else root / "data" if root else Path.cwd() / "results"
    if folder.is_relative_to(PACKAGE):
        raise InputError(f"{folder} is inside the installed package; choose another folder for the results.")
    if folder.is_file():
        raise InputError(f"{folder} is a file; the results need a folder.")
    return folder
