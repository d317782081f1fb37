"""The list of a study's runs, which only the file that it came from may replace."""

import os
from collections.abc import Sequence
from pathlib import Path

from genmetrics.errors import InputError
from genmetrics.runs.pool import FORMAT, Pool, read_manifest, source_of
from genmetrics.system.files import write_json
from genmetrics.translation.studies.design import Study


def may_list(pool: Pool, study: Study, keys: Sequence[str]) -> bool:
    """Whether to write the study's list. One whose file is gone or unknown is taken over if all its runs stay."""
    if (pool.folder / "records").exists():
        raise InputError(f"{pool.folder} holds recorded runs; choose another folder for this study.")
    path = pool.manifest(study.name)
    if not path.exists():
        return True
    before, source = set(read_manifest(path)), source_of(path)
    if source is None or not source.exists():
        if before <= set(keys):
            return True
    elif source.samefile(study.path) or before == set(keys):
        return source.samefile(study.path)
    raise InputError(
        f"{pool.folder} holds a study named {study.name} from {source or 'what may be another file'}; rename "
        f"{study.path} or choose another folder. To replace that study, delete {path}: its runs stay and are reused."
    )


def write_manifest(pool: Pool, study: Study, keys: Sequence[str]) -> None:
    path, content = pool.manifest(study.name), {"format": FORMAT, "description": study.file.description}
    if path.parent != study.path.parent:
        same_drive = study.path.anchor == pool.folder.anchor
        content["file"] = Path(os.path.relpath(study.path, pool.folder) if same_drive else study.path).as_posix()
    write_json(path, content | {"runs": list(keys)})
