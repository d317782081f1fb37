"""Stored runs as tables."""

import gzip
import io
import zlib
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from genmetrics.errors import InputError, unknown
from genmetrics.metrics.own import Extra, apply_extra
from genmetrics.runs.eigenvalue_files import read_spectra
from genmetrics.runs.pool import OPTIONAL_SETTINGS, Pool, blown_up, read_manifest, read_rows
from genmetrics.system.files import digest
from genmetrics.system.locations import data_folders, results_folder
from genmetrics.translation.studies.manifests import source_of

Studies = str | Path | Iterable[str | Path]


def _is_another_files(manifest: Path, file: Path) -> bool:
    """A reader's own main.yml must not give the book's `main`."""
    read_manifest(manifest)  # which says so if it is damaged
    source = source_of(manifest)
    return source is not None and source.exists() and source.read_bytes() != file.read_bytes()


def _manifests(study: str | Path) -> list[Path]:
    path = Path(study).expanduser()
    if found := sorted(path.glob("studies/*.json")):
        return found
    if path.suffix == ".json" and path.is_file():
        return [path]
    folders = [results_folder(None), *data_folders()]
    known = {file.stem: file for folder in reversed(folders) for file in folder.glob("studies/*.json")}
    name = path.stem if path.is_file() else str(study)
    if name in known and not (path.is_file() and _is_another_files(known[name], path)):
        return [known[name]]
    if path.is_dir():
        raise InputError(f"The folder {path} holds no study; give the folder that `study run` had as --out.")
    if path.is_file() or any((folder / "studies" / f"{name}.yml").exists() for folder in folders):
        raise InputError(f"The study {name} has no results here; run it, or give the folder that it had as --out.")
    raise unknown("study or folder", name, sorted(known))


def study_names(studies: Studies) -> list[str | Path]:
    if isinstance(studies, pd.DataFrame):
        raise InputError("`study` is the name of a study or a folder of results, not a table of its rows.")
    return [studies] if isinstance(studies, str | Path) else list(studies)


def progress(studies: Studies) -> tuple[int, int]:
    """How many runs are stored, and how many there are in all. A study without results gives two zeros."""
    try:
        stored, planned = _stored_runs(studies)
    except InputError:
        return 0, 0
    return len(stored), planned


def _stored_runs(studies: Studies) -> tuple[dict[str, Pool], int]:
    """The pool of each finished run, each run once, and how many runs the studies have in all."""
    names = study_names(studies)
    listed = [
        (key, Pool(path.resolve().parent.parent))
        for name in names
        for path in _manifests(name)
        for key in read_manifest(path)
    ]
    stored = {key: pool for key, pool in listed if pool.rows(key).exists()}
    if not stored:
        raise InputError(f"No run of {', '.join(map(str, names)) or 'any study'} has finished yet.")
    return stored, len({key for key, _ in listed})


def load_spectra(study: Studies) -> pd.DataFrame:
    """A row per run, stored epoch and matrix, with its ascending `eigenvalues` as an array."""
    tables = {key: read_spectra(pool.spectra(key)) for key, pool in _stored_runs(study)[0].items()}
    return pd.concat(tables, names=["run"]).reset_index(level=0).reset_index(drop=True)


def _read_together(paths: list[Path]) -> pd.DataFrame:
    """Neighbours with the same header are parsed as one text, which is several times faster than one by one."""
    try:
        texts = [gzip.decompress(path.read_bytes()).partition(b"\n") for path in paths]
    except (OSError, EOFError, zlib.error):
        tables = list(map(read_rows, paths))  # which names the damaged file
    else:
        joined = (b"\n".join([top, *(rest for _, _, rest in same)]) for top, same in groupby(texts, itemgetter(0)))
        tables = [read_rows(io.BytesIO(text)) for text in joined]  # type: ignore[arg-type]
    return pd.concat(tables, ignore_index=True).copy()


def _with_derived(rows: pd.DataFrame) -> pd.DataFrame:
    """The gap, and the shifted sets under names that are the same for every corpus."""
    derived = {"gap": rows["train_bleu"] - rows["test_bleu"]}
    for column in ("other_loss", "shifted_loss", "shifted_bleu", "shifted_chrf"):
        role, score = column.split("_")
        derived[column] = pd.Series(np.nan, index=rows.index)
        for name in rows[f"{role}_set"].dropna().unique():
            derived[column] = derived[column].mask(rows[f"{role}_set"] == name, rows[f"{name}_{score}"])
    return pd.concat([rows, pd.DataFrame(derived)], axis=1)


def load_study(study: Studies, extra: Extra | None = None) -> pd.DataFrame:
    """A row per finished run and epoch. `study` is a name, a folder of results, or a list of those.

    `extra` maps new column names to functions of one matrix's ascending eigenvalues, or names a Python file of such
    functions. One that has a parameter `role` or `shape` gets the matrix's. Each is averaged over the matrices where
    it is not NaN, at the epochs that the new column `eigenvalues_stored` marks. `attrs["planned_runs"]` counts
    unfinished runs too.
    """
    study = study_names(study)
    stored, planned = _stored_runs(study)
    rows = _read_together([pool.rows(key) for key, pool in stored.items()])
    for column in ("measure_version", "protocol_version"):
        if len(versions := sorted(rows[column].unique())) > 1:
            raise InputError(
                f"These runs mix {column} {' and '.join(map(str, versions))}, whose numbers cannot be compared; "
                "run each study again to redo the older ones."
            )
    rows = rows.assign(**{name: rows.get(name, default) for name, default in OPTIONAL_SETTINGS.items()})
    rows = _with_derived(rows.fillna({"note": "", **OPTIONAL_SETTINGS}))
    wrecked = (rows["epoch"] > 0) & blown_up(rows[["batch_loss", "train_loss"]].max(axis=1), rows["vocabulary"])
    rows["status"] = rows["status"].mask(rows["run"].isin(rows["run"][wrecked]), "diverged")
    if extra:
        rows = apply_extra(rows, load_spectra(study), ["run", "epoch"], extra)
    rows.attrs |= {
        "planned_runs": planned,
        "study": " ".join(Path(name).name for name in study),
        "data_hash": digest([sorted(stored), int(rows["measure_version"].iloc[0])]),
    }
    return rows
