"""Stored runs as tables."""

import gzip
import io
import zlib
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pandas as pd

from genmetrics.errors import InputError, unknown
from genmetrics.metrics.own import Extra
from genmetrics.runs import format_1, records
from genmetrics.runs.eigenvalue_files import read_spectra
from genmetrics.runs.filling import fill
from genmetrics.runs.pool import Pool, read_manifest, read_rows, source_of
from genmetrics.system.files import digest
from genmetrics.system.locations import data_folders, results_folder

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
        raise InputError(f"The folder {path} holds no study; give the folder that `track` or `study run` had as --out.")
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
        if found := _records(studies):
            return (len({one["run"] for one in found.values()}),) * 2
        stored, planned = _stored_runs(studies)
    except InputError:
        return 0, 0
    return len(stored), planned


def _records(studies: Studies) -> dict[Path, records.Record]:
    """What `record` and `track` stored in these folders, or in the book's folders of these names."""
    places = [[Path(name).expanduser(), *(folder / name for folder in data_folders())] for name in study_names(studies)]
    folders = [next((one.resolve() / "records" for one in some if (one / "records").is_dir()), None) for some in places]
    if any(folders) and not all(folders):
        raise InputError("Recorded runs and the runs of a study file cannot be loaded as one table.")
    found = {path: one for folder in filter(None, folders) for path, one in records.read_records(folder).items()}
    homes: dict[str, Path] = {}
    for path, one in found.items():
        if homes.setdefault(one["run"], path.parent) != path.parent:
            raise InputError(f"Two of these folders have a run called {one['run']!r}; load them one by one.")
    return found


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


def _spectra(files: Iterable[tuple[str, Path]], clock: str) -> pd.DataFrame:
    tables = [read_spectra(path).rename(columns={"epoch": clock}).assign(run=run) for run, path in files]
    table = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    return table[["run", *table.columns[:-1]]]


def load_spectra(study: Studies) -> pd.DataFrame:
    """A row per run, stored epoch (or step, for recorded runs) and matrix, with its ascending `eigenvalues`."""
    if found := _records(study := study_names(study)):
        return _spectra(((one["run"], path) for path, one in found.items()), "step")
    return _spectra(((key, pool.spectra(key)) for key, pool in _stored_runs(study)[0].items()), "epoch")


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


def load_study(study: Studies, extra: Extra | None = None) -> pd.DataFrame:
    """A row per run and epoch or step. `study` is a name, a folder of results, or a list of those.

    `attrs` lists the `settings` and the `scores` among the columns, and `attrs["planned_runs"]` counts unfinished runs
    too. A metric that is newer than the runs is filled in where eigenvalues are stored, if they are enough for it.

    `extra` adds your own metrics, as for `analyze`. Each is averaged over the matrices where it is not NaN, in the rows
    that the new column `eigenvalues_stored` marks. One that needs the matrix has values only where it was recorded.
    """
    if found := _records(study := study_names(study)):
        rows, files = records.as_table(list(found.values())), [(one["run"], path) for path, one in found.items()]
        planned, content, folders = rows["run"].nunique(), digest(rows.to_csv()), set()
    else:
        stored, planned = _stored_runs(study)
        rows = format_1.as_table(_read_together([pool.rows(key) for key, pool in stored.items()]))
        files = [(key, pool.spectra(key)) for key, pool in stored.items()]
        folders = {pool.folder for pool in stored.values()}
        content = digest([sorted(stored), int(rows["measure_version"].iloc[0])])
    rows.attrs |= {"planned_runs": planned, "study": " ".join(Path(name).name for name in study), "data_hash": content}
    clock = rows.attrs["clock"]
    return fill(rows, ["run", clock], lambda runs: _spectra([f for f in files if f[0] in runs], clock), extra, folders)
