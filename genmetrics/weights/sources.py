"""Find the tensors of whatever names a model: a file, a folder, a Hub id, a module, a state dict or an array."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from genmetrics.errors import InputError, joined, some
from genmetrics.weights import hub
from genmetrics.weights.copies import AVERAGE
from genmetrics.weights.formats import READERS
from genmetrics.weights.hub import SHARD
from genmetrics.weights.modules import from_module
from genmetrics.weights.tensors import GATHER, Checkpoint, from_memory

TRAINER_FILES = re.compile(r"optimi[sz]er|scheduler|scaler|rng_state|random_states|training_args|\.|.*_optim_states")
UNREAD = (".h5", ".keras", ".msgpack", ".onnx", ".distcp")  # weights too, in formats that have no reader
# The group is the number of a process that saves its own slice. After a plain "rank" it may also be an adapter's rank.
PROCESS = re.compile(
    r"(?:^consolidated\.|(?<![a-z])(?:rank|[tmp]p)[-_]?|model_part-|^model(?=\d+-mp)|-model_(?=\d+-model_states))(\d+)"
)
LATER_PROCESS = re.compile(r"(^consolidated\.|[mt]p_rank_|model-rank-|world_size_\d+_rank_)0*[1-9]")


def _check_whole(file: Path) -> None:
    """A file or its folder is a slice if its name says so, or if those of the processes 0 and 1 lie beside it."""
    for path in (file, file.parent):
        for match in PROCESS.finditer(path.name):
            start, end = match.span(1)
            firsts = [path.with_name(f"{path.name[:start]}{n:0{end - start}d}{path.name[end:]}") for n in (0, 1)]
            if LATER_PROCESS.search(path.name) or all(map(Path.exists, firsts)):
                raise InputError(f"{path} is one slice of a model that was saved in parallel; {GATHER}.")


def _all_shards(path: Path) -> list[Path]:
    """Shards count from 1 to N, or from 0 to N - 1, or from 0 to N."""
    if not (shard := SHARD.fullmatch(path.name)):
        return [path]
    files = [path.with_name(f"{shard[1]}{i:0{len(shard[2])}d}{shard[3]}") for i in range(int(shard[4]) + 1)]
    return files[1:] if not files[0].exists() else files if files[-1].exists() else files[:-1]


def _indexed(index: Path) -> list[Path]:
    return [index.parent / name for name in hub.shards(index)]


def _holds_weights(path: Path) -> bool:
    return path.suffix.lower() in (*READERS, *UNREAD) and not path.is_dir() and not TRAINER_FILES.match(path.name)


def weight_files(folder: Path) -> list[Path]:
    """Those in the folder itself, without a trainer's state."""
    return sorted(filter(_holds_weights, folder.iterdir()))


def _subfolders(folder: Path) -> list[Path]:
    """Those that hold weights, at any depth."""
    folders = [path for path in sorted(folder.iterdir()) if path.is_dir() and not path.name.startswith(".")]
    return [path for path in folders if any(map(_holds_weights, path.rglob("*")))]


def _why_no_model(folder: Path) -> str:
    if unread := weight_files(folder):
        return f"{unread[0].name} is in a format that cannot be read; load it with its own library, and pass the module"
    if inner := _subfolders(folder):
        return f"name one of its folders ({some(path.name for path in inner)}), or give a run's folder to `track`"
    return f"the known formats are {', '.join(READERS)}, and a trainer's or an optimiser's state is no model"


def _files_in(folder: Path) -> list[Path]:
    """The files of the folder's model."""
    if standard := next((folder / name for name in hub.WEIGHT_FILES if (folder / name).exists()), None):
        return _indexed(standard) if standard.suffix == ".json" else [standard]
    if indexes := sorted(folder.glob("*.safetensors.index.json")) or sorted(folder.glob("*.bin.index.json")):
        return [path for index in indexes for path in _indexed(index)]
    files = [path for path in weight_files(folder) if path.suffix.lower() in READERS]
    files = [path for path in files if path.suffix == ".safetensors" or path.with_suffix(".safetensors") not in files]
    files = [path for path in files if not AVERAGE.search(path.name)] or files
    files = [path for path in files if SHARD.fullmatch(path.name)] or files
    if not files:
        raise InputError(f"{folder} holds no weights file: {_why_no_model(folder)}.")
    if len({re.sub(r"\d+", "", path.name) for path in files}) > 1:
        raise InputError(f"{folder} holds several models ({some(path.name for path in files)}); name one file.")
    return list(dict.fromkeys(shard for path in files for shard in _all_shards(path)))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The settings in {path} cannot be read; mend the file, or move it away.") from error


def _read_file(file: Path) -> Checkpoint:
    if not file.exists():
        raise InputError(f"The shard {file.name} is missing from {file.parent}.")
    if file.suffix.lower() not in READERS:
        raise InputError(f"Cannot read {file}: the known formats are {', '.join(READERS)}.")
    _check_whole(file)
    try:
        file.open("rb").close()  # the readers would each blame something else
        checkpoint = READERS[file.suffix.lower()](file)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error
    tensors = [replace(tensor, storage=tensor.storage and (file, tensor.storage)) for tensor in checkpoint.tensors]
    return replace(checkpoint, tensors=tensors)


def _open_path(path: Path, whole_folder: bool) -> Checkpoint:
    if not whole_folder and len(_all_shards(path)) > 1:
        raise InputError(f"{path} is one shard of a model; name its folder.")
    files = _files_in(path) if path.is_dir() else _indexed(path) if path.suffix == ".json" else _all_shards(path)
    folder, parts = files[0].parent, [_read_file(file) for file in files]
    tensors = [tensor for part in parts for tensor in part.tensors]
    if len(parts) > 1 and len({tensor.name for tensor in tensors}) < len(tensors):
        raise InputError(
            f"{path} holds several models ({some(file.name for file in files)}); name one file, or give the folder of "
            "a run to `track`."
        )
    notes = [part.note for part in parts]
    if whole_folder:
        projections = [inner for inner in _subfolders(folder) if re.fullmatch(r"\d+_Dense", inner.name)]
        for inner in projections:  # a sentence encoder's
            tensors += [replace(t, name=f"{inner.name}.{t.name}") for t in _open_path(inner, True).tensors]
        others = [path.name for path in weight_files(folder) if path not in files]
        if others := others + [f"{inner.name}/" for inner in _subfolders(folder) if inner not in projections]:
            notes.append(f"measured {some([file.name for file in files], 1)}, not {some(others)}")
    if files[0].suffix.lower() == ".gguf":  # it has its own settings, and its own order of rows
        return replace(parts[0], tensors=tensors, note=joined(*notes))
    config, adapter = (_read_json(folder / name) for name in hub.SETTINGS)
    return Checkpoint(tensors, config or parts[0].config, joined(*notes), adapter)


def open_source(source: Any, progress: bool = False) -> Checkpoint:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if source != "" and path.exists():
            return _open_path(path, path.is_dir())
        hub_like = isinstance(source, str) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@\S+)?", source)
        if not hub_like or path.suffix.lower() in (*READERS, ".json"):
            raise InputError(f"There is no file or folder {source}.")
        try:
            file, note = hub.fetch_model(str(source), progress)
        except hub.UnavailableError as error:
            raise hub.UnavailableError(f"{str(error).rstrip('.')}, and there is no such file or folder.") from error
        checkpoint = _open_path(file, True)
        return replace(checkpoint, note=joined(note, checkpoint.note))
    if hasattr(source, "named_modules"):
        return from_module(source)
    if isinstance(source, Mapping) or hasattr(source, "shape"):
        return from_memory(source)
    raise InputError(f"A model is a path, a Hub id, a module, a state dict or an array, not a {type(source).__name__}.")


def label(source: Any) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
