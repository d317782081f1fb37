"""`track`: measure the checkpoints in runs' folders, and join what was logged."""

import os
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from genmetrics.analysis.analyze import chosen_metrics
from genmetrics.errors import InputError, some
from genmetrics.metrics.own import Extra, functions_in
from genmetrics.runs import records
from genmetrics.runs.checkpoints import find_checkpoints, log_of, read_log, scores_at
from genmetrics.runs.eigenvalue_files import read_spectra
from genmetrics.runs.loading import load_study
from genmetrics.system.files import checksum, digest
from genmetrics.tables.names import find_column
from genmetrics.tables.numbers import as_labels, parse_columns
from genmetrics.tables.reading import read_cells
from genmetrics.weights.matrices import load_weights
from genmetrics.weights.sources import label, weight_files


def _endings(folder: Path) -> list[str]:
    return ["/".join(folder.parts[-count:]) for count in range(1, len(folder.parts) + 1)]


def _name(folder: Path, folders: Iterable[Path], taken: Iterable[str]) -> str:
    """The fewest last parts of its path that no other run has."""
    others = {*taken, *(ending for other in folders if other != folder for ending in _endings(other))}
    return next((ending for ending in _endings(folder) if ending not in others), str(folder))


def _settings(table: Any, folders: list[Path]) -> dict[Path, dict[str, Any]]:
    """A row names its run by the folder's name, or by more of its path."""
    cells = read_cells(table, "run")
    names = cells.pop(find_column(cells, "run")).map(lambda name: Path(name).as_posix())
    values = pd.DataFrame({name: as_labels(cells[name], x) for name, x in parse_columns(cells).items()}, cells.index)
    rows = {folder: list(names.index[names.isin([*_endings(folder), folder.as_posix()])]) for folder in folders}
    for folder, found in rows.items():
        if not found:
            raise InputError(f"The settings have no row for {folder.name}; name it under `run`.")
        if len(found) > 1 or list(rows.values()).count(found) > 1:
            raise InputError(
                f"The settings need one row for {folder} alone; name it, or more of its path, under `run`."
            )
    return {folder: values.astype(object).loc[found[0]].dropna().to_dict() for folder, found in rows.items()}


def _stamp(path: Path) -> str:
    """Changes when the weights are written again."""
    files = [*weight_files(path), *path.glob("*config.json")] if path.is_dir() else [path]
    return digest(
        [(file.name, file.stat().st_size, file.stat().st_mtime_ns, file.stat().st_ctime_ns) for file in files]
    )


def _identity(base: Any, progress: bool) -> str:
    """The same for the same weights, wherever they lie and whatever their format."""
    matrices = load_weights(base, progress=progress).matrices
    return digest(sorted(zlib.crc32(np.ascontiguousarray(one.read(), np.float32).data) for one in matrices))


def _check_alike(rows: list[records.Record], steps: list[int], base: str, extra: Extra | None) -> None:
    """A run's rows must stay comparable. Those whose checkpoints are gone cannot be measured again."""
    for one in rows:
        if one.get("base") and not base:
            raise InputError(f"The run {one['run']} was measured with a base; give --base again.")
        if one.get("versions") and extra is None:
            raise InputError(f"The run {one['run']} was measured with own metrics; give --extra again.")
        if one.get("base") not in (None, "", base) and one["step"] not in steps:
            raise InputError(
                f"Step {one['step']} of {one['run']} was measured with another base, and its checkpoint is gone; "
                "give that base, or another --out."
            )


def _versions(extra: Extra | None) -> dict[str, str]:
    """Of each own metric. Functions in memory may depend on anything, so they are always new."""
    version = checksum(Path(extra).expanduser()) if extra and not isinstance(extra, Mapping) else os.urandom(6).hex()
    return dict.fromkeys(functions_in(extra), version)


def track(
    folders: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    base: Any = None,
    settings: Any = None,
    extra: Extra | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Take each folder as a run, measure its new and changed checkpoints into `out`, and return all the rows there.

    Adapters are merged with `base`, and distances are taken from it. `settings` is a table with a column `run` and a
    row for each folder. `extra` is as for `analyze`. `attrs["skipped"]` names what could not be read, and why.
    """
    given = [Path(one).expanduser().resolve() for one in ([folders] if isinstance(folders, str | Path) else folders)]
    if missing := [path for path in given if not path.exists()]:
        raise InputError(f"There is no folder {missing[0]}.")
    store, versions = records.records_folder(out), _versions(extra)
    runs = {path: find_checkpoints(path) for path in given if path.is_dir() and path != store.parent}
    skipped = [f"{path}: it is no folder" for path in given if not path.is_dir()]
    skipped += [why for _, left in runs.values() for why in left]
    runs = {path: found for path, found in runs.items() if found[0]}
    metrics, chosen = (
        chosen_metrics(None, base is not None, extra),
        {} if settings is None else _settings(settings, list(runs)),
    )
    records.check_names({name for row in chosen.values() for name in row}, (), metrics)
    identity = "" if base is None else _identity(base, progress)

    stored, read = records.read_records(store), cache(read_log)
    names = {(store / one["folder"]).resolve(): one["run"] for one in stored.values() if "folder" in one}
    taken, done = {one["run"] for one in stored.values()}, 0
    for folder, (found, _) in runs.items():
        mine = [one for one in stored.values() if one["run"] == names.get(folder)]
        _check_alike(mine, [checkpoint.step for checkpoint in found], identity, extra)
    jobs = [(folder, checkpoint) for folder, (found, _) in runs.items() for checkpoint in found]
    for folder, checkpoint in tqdm(jobs, unit="checkpoint", disable=None) if progress else jobs:
        run = names.setdefault(folder, _name(folder, runs, taken))
        old = stored.get(path := records.record_path(store, run, checkpoint.step), {})
        earlier: dict[str, Any] = next((one["settings"] for one in stored.values() if one["run"] == run), {})
        new: records.Record = old | {"run": run, "step": checkpoint.step, "folder": os.path.relpath(folder, store)}
        new["settings"] = chosen.get(folder, earlier)
        try:
            logged = scores_at(checkpoint, read(log)) if (log := log_of(checkpoint, folder)) else {}
            clashes = {*records.RESERVED, *new["settings"], *versions}
            new["scores"] = {f"logged_{name}" if name in clashes else name: x for name, x in logged.items()}
            now = {"stamp": _stamp(checkpoint.path), "base": identity, "versions": versions}
            if any(old.get(key) != value for key, value in now.items()):
                analysis = records.measure_checkpoint(checkpoint.path, base, metrics)
                if _stamp(checkpoint.path) != now["stamp"]:
                    raise InputError("it is still being written")
                new |= records.measured(analysis) | now
                records.write_record(store, new, analysis.layers.assign(eigenvalues=list(analysis.spectra.values())))
            elif digest(new) != digest(old):
                records.write_record(store, new, read_spectra(path))
            done += 1
        except (InputError, FileNotFoundError) as error:  # a trainer may delete a checkpoint at any time
            skipped.append(f"{checkpoint.path}: {str(error).removeprefix(f'{label(checkpoint.path)} ').rstrip('.')}")
    if not runs:
        raise InputError(f"{some(skipped[-1:]) or 'No run was given'}. Name the runs' own folders, as in runs/*.")
    if not done:
        raise InputError(f"No checkpoint could be measured ({some(skipped[::-1], 3, '; ')}).")
    rows = load_study(store.parent)
    rows.attrs["skipped"] = skipped
    return rows
