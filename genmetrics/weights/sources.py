"""Find the tensors of whatever names a model: a file, a folder, a Hub id, a module, a state dict or an array."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from genmetrics.errors import InputError
from genmetrics.weights import hub, tensors
from genmetrics.weights.tensors import Stored

READERS = {
    ".safetensors": tensors.from_safetensors,
    **dict.fromkeys([".bin", ".pt", ".pth", ".ckpt", ".tar"], tensors.from_torch_file),
    **dict.fromkeys([".npz", ".npy"], tensors.from_numpy),
}
SHARD = re.compile(r"(.*-)(\d+)(-of-(\d+)\.\w+)")
TRAINER_FILES = re.compile(r"optimizer|scheduler|scaler|rng_state|training_args|\.")


@dataclass(frozen=True)
class Checkpoint:
    tensors: list[Stored]
    config: dict[str, Any] = field(default_factory=dict)
    note: str = ""


def _files_in(folder: Path) -> list[Path]:
    for name in hub.WEIGHT_FILES:
        if (folder / name).exists():
            return _files_of(folder / name)
    files = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in READERS and not TRAINER_FILES.match(p.name)]
    if not files:
        raise InputError(f"{folder} holds no weights file ({', '.join(READERS)}).")
    if shard := SHARD.fullmatch(files[0].name):
        numbers = range(1, int(shard[4]) + 1)
        return [folder / f"{shard[1]}{number:0{len(shard[2])}d}{shard[3]}" for number in numbers]
    return files


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        return _files_in(path)
    if path.suffix == ".json":
        return [path.parent / name for name in hub.shards(path)]
    return [path]


def _read_config(folder: Path) -> dict[str, Any]:
    """Only fused attention layouts need it, and those stay whole, with a note, where it is missing or unreadable."""
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _open_path(path: Path) -> Checkpoint:
    files, found = _files_of(path), []
    for file in files:
        if not file.exists():
            raise InputError(f"The shard {file.name} is missing from {file.parent}.")
        if file.suffix.lower() not in READERS:
            raise InputError(f"Cannot read {file}: the known formats are {', '.join(READERS)}.")
        found += [replace(t, storage=t.storage and (file, t.storage)) for t in READERS[file.suffix.lower()](file)]
    if len(files) > 1 and max(Counter(tensor.name for tensor in found).values(), default=0) > 1:
        raise InputError(f"{path} holds several models ({', '.join(file.name for file in files)}); name the files.")
    partial = path.is_file() and (shard := SHARD.fullmatch(path.name)) and int(shard[4]) > 1
    note = "this is one shard; name its folder for the whole model" if partial else ""
    return Checkpoint(found, _read_config(files[0].parent) if files else {}, note)


def open_source(source: Any, progress: bool = False) -> Checkpoint:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if path.exists():
            return _open_path(path)
        hub_like = isinstance(source, str) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@\S+)?", source)
        if not hub_like or path.suffix.lower() in (*READERS, ".json"):
            raise InputError(f"There is no file or folder {source}.")
        try:
            return _open_path(hub.download_model(str(source), progress))
        except hub.UnavailableError as error:
            raise hub.UnavailableError(f"{str(error).rstrip('.')}, and there is no such file or folder.") from error
    if hasattr(source, "named_modules"):
        config = getattr(source, "config", None)
        return Checkpoint(
            tensors.from_module(source), config.to_dict() if config and hasattr(config, "to_dict") else {}
        )
    if isinstance(source, Mapping) or hasattr(source, "shape"):
        return Checkpoint(tensors.from_memory(source))
    raise InputError(f"A model is a path, a Hub id, a module, a state dict or an array, not a {type(source).__name__}.")


def label(source: Any) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
