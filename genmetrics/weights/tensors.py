"""The tensors of one file or in-memory object, listed without reading their values."""

import argparse
import json
import math
import pickle
import re
import sys
import threading
import zipfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from genmetrics.errors import InputError, require

FLOATS = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}
MODEL_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "module", "net")
WRAPPERS = re.compile(r"^((module|_orig_mod)\.)+")
REMAP_BYTES = 1 << 25


@dataclass(frozen=True)
class Stored:
    name: str
    shape: tuple[int, ...]
    dtype: str
    read: Callable[[int | None], np.ndarray]  # everything, or one index of the first axis
    storage: Hashable = None  # equal for tensors that share their memory
    role: str = ""  # "buffer", "norm" or "extra", where the source says so

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS.values()


def _to_numpy(tensor: Any, index: int | None) -> np.ndarray:
    if index is not None:
        tensor = tensor[index]
    if isinstance(tensor, np.ndarray):
        return tensor if tensor.dtype.itemsize >= 4 else tensor.astype(np.float32)
    tensor = tensor.detach().cpu().to_dense()
    return (tensor if tensor.element_size() >= 4 else tensor.float()).numpy()


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray) or ("torch" in sys.modules and sys.modules["torch"].is_tensor(value))


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if _is_tensor(value):
        yield name or "array", value
    elif isinstance(value, Mapping | list | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(inner, f"{name}.{key}" if name else str(key))


def _model_tensors(content: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Tell a checkpoint's model from what is saved beside it, such as the optimiser's state."""
    if not isinstance(content, Mapping):
        return dict(_leaves(content)), {}
    for key in MODEL_KEYS:
        if isinstance(content.get(key), Mapping) and any(_leaves(content[key])):
            model, extra = _model_tensors(content[key])
            return model, extra | dict(_leaves({k: v for k, v in content.items() if k != key}))
    optimiser = {
        key: value
        for key, value in content.items()
        if not _is_tensor(value)
        and (str(key).startswith("optim") or (isinstance(value, Mapping) and "param_groups" in value))
    }
    return dict(_leaves({k: v for k, v in content.items() if k not in optimiser})), dict(_leaves(optimiser))


def _describe(name: str, tensor: Any, role: str = "") -> Stored:
    storage: Hashable = None
    if isinstance(tensor, np.ndarray):
        dtype, storage = tensor.dtype.name, (tensor.ctypes.data, tensor.shape, tensor.strides)
    else:
        if tensor.is_meta:
            raise InputError(f"{name} is on torch's meta device and has no values; load the weights first.")
        dtype = str(tensor.dtype).removeprefix("torch.")
        if str(tensor.layout) == "torch.strided":
            storage = (str(tensor.device), tensor.data_ptr(), tuple(tensor.shape), tensor.stride())
    return Stored(name, tuple(tensor.shape), dtype, partial(_to_numpy, tensor), storage, role)


def from_memory(content: Any) -> list[Stored]:
    """An array, or nested dictionaries of arrays or torch tensors."""
    model, extra = _model_tensors(content)
    return [_describe(*item) for item in model.items()] + [_describe(*item, role="extra") for item in extra.items()]


def is_norm(module: Any) -> bool:
    return bool(re.search(r"Norm(\dd)?$", type(module).__name__)) and not any(module.children())


def from_module(module: Any) -> list[Stored]:
    roles = {name: "buffer" for name, _ in module.named_buffers(remove_duplicate=False)}
    for prefix, child in module.named_modules(remove_duplicate=False):
        if is_norm(child):
            roles |= {name: "norm" for name, _ in child.named_parameters(prefix)}
    return [_describe(name, tensor, roles.get(name, "")) for name, tensor in _leaves(module.state_dict())]


def from_safetensors(path: Path) -> list[Stored]:
    """The library checks the file. Values are then read by offset: mapped pages would pile up in memory."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy"):
            pass
    except SafetensorError as error:
        raise InputError(f"{path} is cut off or is not a safetensors file ({error}).") from error
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)

    def read(entry: dict[str, Any], index: int | None) -> np.ndarray:
        shape = entry["shape"] if index is None else entry["shape"][1:]
        dtype = np.dtype("<u2" if entry["dtype"] == "BF16" else FLOATS[entry["dtype"]])
        offset = 8 + length + entry["data_offsets"][0] + (index or 0) * math.prod(shape) * dtype.itemsize
        values = np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape)
        if entry["dtype"] == "BF16":  # the upper half of a float32
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return _to_numpy(values, None)

    return [
        Stored(name, tuple(entry["shape"]), FLOATS.get(entry["dtype"], entry["dtype"]), partial(read, entry))
        for name, entry in header.items()
    ]


def from_numpy(path: Path) -> list[Stored]:
    def load(name: str) -> np.ndarray:
        try:
            content = np.load(path, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return content
            with content:
                return content[name]
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is cut off or holds more than plain arrays; save it with numpy.savez.") from error

    names = ["array"]
    if zipfile.is_zipfile(path):
        with np.load(path) as archive:
            names = archive.files
    arrays = ((name, load(name)) for name in names)
    return [
        Stored(name, array.shape, array.dtype.name, partial(lambda key, index: _to_numpy(load(key), index), name))
        for name, array in arrays
    ]


def _load_pickle(path: Path, mmap: bool) -> Any:
    import torch

    # Plain data that training scripts often save beside the weights. None of it can run code.
    numbers = [type(np.dtype(code)) for code in "?bBhiIlLefd"]
    builders: list[Any] = [np.float64(0).__reduce__()[0], np.zeros(1).__reduce__()[0]]
    numpy_1 = [(builder, f"numpy.core.multiarray.{builder.__name__}") for builder in builders]
    try:
        with torch.serialization.safe_globals(
            [argparse.Namespace, np.dtype, np.ndarray, *numbers, *builders, *numpy_1]
        ):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    except Exception as error:
        needs_code = isinstance(error, pickle.UnpicklingError) and re.search(r"GLOBAL|Trying to call", str(error))
        if needs_code or "TorchScript" in str(error):
            raise InputError(
                f"{path} needs code to load, which genmetrics never runs; where you trust it, "
                "save the weights alone with torch.save(model.state_dict(), FILE) or as safetensors."
            ) from error
        raise InputError(f"{path} is cut off or is not a torch checkpoint.") from error


def from_torch_file(path: Path) -> list[Stored]:
    """The file is mapped, and mapped afresh now and then, which lets go of the pages read so far."""
    require("train", f"Reading {path.name}", "torch")
    if not zipfile.is_zipfile(path):  # the format before torch 1.6 cannot be mapped
        return from_memory(_load_pickle(path, mmap=False))
    lock, mapped, used = threading.Lock(), {}, math.inf

    def read(name: str, index: int | None) -> np.ndarray:
        nonlocal mapped, used
        with lock:
            if used > REMAP_BYTES:
                mapped, used = _model_tensors(_load_pickle(path, mmap=True))[0], 0
            values = _to_numpy(mapped[name], index)
            used += values.nbytes
        return values

    return [replace(tensor, read=partial(read, tensor.name)) for tensor in from_memory(_load_pickle(path, mmap=True))]
