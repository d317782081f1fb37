"""Find the tensors of whatever names a model: a file, a folder, a Hub id, a module, a state dict or an array."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from genmetrics.errors import InputError
from genmetrics.weights import hub
from genmetrics.weights.copies import AVERAGE, same_weights
from genmetrics.weights.formats import READERS
from genmetrics.weights.modules import from_module
from genmetrics.weights.tensors import Checkpoint, from_memory

SHARD = re.compile(r"(.*-)(\d+)(-of-(\d{1,6})\.\w+)")
TRAINER_FILES = re.compile(r"optimi[sz]er|scheduler|scaler|rng_state|random_states|training_args|\.")


def _joined(*notes: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, notes)))


def _all_shards(path: Path) -> list[Path]:
    """Shards count from 1 to N, or from 0 to N - 1, or from 0 to N."""
    if not (shard := SHARD.fullmatch(path.name)):
        return [path]
    files = [path.with_name(f"{shard[1]}{i:0{len(shard[2])}d}{shard[3]}") for i in range(int(shard[4]) + 1)]
    return files[1:] if not files[0].exists() else files if files[-1].exists() else files[:-1]


def _indexed(index: Path) -> list[Path]:
    return [index.parent / name for name in hub.shards(index)]


def _files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files of the folder's model, and the other files of weights."""
    readable = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in READERS and not path.is_dir()]
    files = [path for path in readable if not TRAINER_FILES.match(path.name)]
    if standard := next((folder / name for name in hub.WEIGHT_FILES if (folder / name).exists()), None):
        chosen = _indexed(standard) if standard.suffix == ".json" else [standard]
    elif indexes := sorted(folder.glob("*.safetensors.index.json")) or sorted(folder.glob("*.bin.index.json")):
        chosen = [path for index in indexes for path in _indexed(index)]
    else:
        models = [path for path in files if not AVERAGE.search(path.name)] or files
        models = [path for path in models if SHARD.fullmatch(path.name)] or models
        families = {SHARD.sub(r"\1\3", path.name): path for path in models}
        chosen = [shard for path in families.values() for shard in _all_shards(path)]
    if not chosen:
        only = f"; {readable[0].name} is a trainer's or an optimiser's state" if readable else ""
        raise InputError(f"{folder} holds no weights file ({', '.join(READERS)}){only}.")
    # A repository's copy of the same weights in torch's format is not worth a note.
    return chosen, [path for path in files if path not in chosen and not path.name.startswith("pytorch_model")]


def _read_json(path: Path) -> tuple[dict[str, Any], str]:
    """Settings, and a note if they cannot be read. What depends on them then stays whole, or is an error."""
    try:
        return dict(json.loads(path.read_bytes())), ""
    except FileNotFoundError:
        return {}, ""
    except (OSError, ValueError, TypeError):
        return {}, f"{path.name} cannot be read and was not used"


def _read_file(file: Path) -> Checkpoint:
    if not file.exists():
        raise InputError(f"The shard {file.name} is missing from {file.parent}.")
    if file.suffix.lower() not in READERS:
        raise InputError(f"Cannot read {file}: the known formats are {', '.join(READERS)}.")
    try:
        file.open("rb").close()  # the readers would each blame something else
        checkpoint = READERS[file.suffix.lower()](file)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error
    return replace(
        checkpoint, tensors=[replace(t, storage=t.storage and (file, t.storage)) for t in checkpoint.tensors]
    )


def _open_path(path: Path) -> Checkpoint:
    files, others = _files_in(path) if path.is_dir() else (_indexed(path) if path.suffix == ".json" else [path], [])
    parts = {file: _read_file(file) for file in files}
    for file in files[1:] if not SHARD.fullmatch(files[0].name) else ():
        names = [{re.sub(r"\d+", "", tensor.name) for tensor in parts[one].tensors} for one in (files[0], file)]
        if names[0] != names[1] and same_weights(parts[files[0]].tensors, parts[file].tensors):
            others.append(file)
    parts = {file: part for file, part in parts.items() if file not in others}
    tensors = [tensor for part in parts.values() for tensor in part.tensors]
    if len(parts) > 1 and max(Counter(tensor.name for tensor in tensors).values(), default=0) > 1:
        raise InputError(f"{path} holds several models ({', '.join(file.name for file in parts)}); name the files.")

    notes = [part.note for part in parts.values()]
    if others:
        notes.append(
            f"measured {files[0].name}{' and the rest' * (len(parts) > 1)}, not {', '.join(p.name for p in others)}"
        )
    if len(_all_shards(path)) > 1:
        notes.append("this is one shard; name its folder for the whole model")
    config, trouble = _read_json(files[0].parent / "config.json")
    adapter, adapter_trouble = _read_json(files[0].parent / "adapter_config.json")
    first = parts[files[0]]
    if files[0].suffix.lower() == ".gguf":  # it has its own settings, and its own order of rows
        config, adapter = first.config, first.adapter
    return Checkpoint(tensors, config, _joined(*notes, trouble, adapter_trouble), adapter)


def open_source(source: Any, progress: bool = False) -> Checkpoint:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if source != "" and path.exists():
            return _open_path(path)
        hub_like = isinstance(source, str) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@\S+)?", source)
        if not hub_like or path.suffix.lower() in (*READERS, ".json"):
            raise InputError(f"There is no file or folder {source}.")
        try:
            file, note = hub.fetch_model(str(source), progress)
        except hub.UnavailableError as error:
            raise hub.UnavailableError(f"{str(error).rstrip('.')}, and there is no such file or folder.") from error
        checkpoint = _open_path(file)
        return replace(checkpoint, note=_joined(note, checkpoint.note))
    if hasattr(source, "named_modules"):
        return from_module(source)
    if isinstance(source, Mapping) or hasattr(source, "shape"):
        return from_memory(source)
    raise InputError(f"A model is a path, a Hub id, a module, a state dict or an array, not a {type(source).__name__}.")


def label(source: Any) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
