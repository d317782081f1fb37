"""The list of a study's runs, which only the file that it came from may replace."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from genmetrics.errors import InputError
from genmetrics.runs.pool import FORMAT, Pool, read_manifest
from genmetrics.system.files import digest, write_bytes, write_json
from genmetrics.translation.studies.design import Study


def _file_beside(manifest: Path) -> Path | None:
    """The book's studies lie next to their lists, which therefore name no file."""
    return next((file for suffix in (".yml", ".yaml") if (file := manifest.with_suffix(suffix)).is_file()), None)


def source_of(manifest: Path) -> Path | None:
    """The study file that a list came from, where that is known."""
    named = json.loads(manifest.read_bytes()).get("file")
    return (manifest.parent.parent / str(named)).resolve() if named else _file_beside(manifest)


def _same(file: Path | None, other: Path) -> bool:
    return file is not None and file.exists() and file.samefile(other)


def may_list(pool: Pool, study: Study, keys: Sequence[str]) -> bool:
    """Whether to write the study's list. It is not needed if another file has listed the same runs.

    A list that does not know its file is taken for this study's if it has the same description, or all its runs stay.
    With no description to go by, they must share a run.
    """
    path = pool.manifest(study.name)
    if not path.exists():
        return True
    before, source = set(read_manifest(path)), source_of(path)
    if _same(source, study.path):
        return True
    if before == set(keys):
        return source is None or not source.exists()  # a file that has moved takes its list along
    if source is None:
        description = json.loads(path.read_bytes()).get("description", "")
        if before <= set(keys) or (description == study.file.description and (description or before & set(keys))):
            return True
    raise InputError(
        f"{pool.folder} holds a study named {study.name} from {source or 'what seems to be another file'}; rename "
        f"{study.path} or choose another folder. To replace that study, delete {path}: its runs stay and are reused."
    )


def write_manifest(pool: Pool, study: Study, keys: Sequence[str]) -> Path | None:
    """Returns where the list before was kept, if this one drops runs from it and cannot be sure that it is its own."""
    path, kept = pool.manifest(study.name), None
    if path.exists() and not set(before := read_manifest(path)) <= set(keys) and source_of(path) is None:
        kept = pool.folder / "earlier" / f"{study.name}-{digest(before)}.json"
        write_bytes(kept, path.read_bytes())
    content = {"format": FORMAT, "description": study.file.description}
    if not _same(_file_beside(path), study.path):
        same_drive = study.path.anchor == pool.folder.anchor
        content["file"] = Path(os.path.relpath(study.path, pool.folder) if same_drive else study.path).as_posix()
    write_json(path, content | {"runs": list(keys)})
    return kept
