"""One reader for each kind of file. Values are read when asked for and not kept, so memory stays flat."""

import argparse
import json
import math
import re
import threading
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy the names bfloat16 and float8_*)
import numpy as np

from genmetrics.errors import InputError, require
from genmetrics.weights.tensors import Checkpoint, Stored, from_memory, to_numpy

SAFETENSORS_TYPES = {
    "BOOL": "bool",
    "C64": "complex64",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{code}{bits}": f"{name}{bits}" for code, name in (("I", "int"), ("U", "uint")) for bits in (8, 16, 32, 64)},
}
REMAP_BYTES = 1 << 25
NEEDS_CODE = "needs code to load, which genmetrics never runs; where you trust it, save the weights alone with"


def _unreadable(path: Path, kind: str) -> InputError:
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"version https://git-lfs"):
        return InputError(f"{path} is a Git LFS pointer, not the file itself; run git lfs pull.")
    return InputError(f"{path} is cut off or damaged, or is not {kind}." if start else f"{path} is empty.")


def _read_at(path: Path, offset: int, dtype: Any, shape: tuple[int, ...], index: int | None) -> np.ndarray:
    """Read by offset, since mapped pages would pile up in memory."""
    if index is not None:
        shape = shape[1:]
        offset += index * math.prod(shape) * np.dtype(dtype).itemsize
    return np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape)


def from_safetensors(path: Path) -> Checkpoint:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy"):  # checks the header against the file
            pass
    except SafetensorError as error:
        raise _unreadable(path, "a safetensors file") from error
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)

    def read(offset: int, dtype: str, shape: tuple[int, ...], index: int | None) -> np.ndarray:
        return to_numpy(_read_at(path, 8 + length + offset, dtype, shape, index))

    tensors = []
    for name, entry in header.items():
        dtype, shape = SAFETENSORS_TYPES.get(entry["dtype"], entry["dtype"]), tuple(entry["shape"])
        tensors.append(Stored(name, shape, dtype, partial(read, entry["data_offsets"][0], dtype, shape)))
    return Checkpoint(tensors)


def from_gguf(path: Path) -> Checkpoint:
    import gguf

    try:
        reader = gguf.GGUFReader(path)
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        raise _unreadable(path, "a GGUF file that the installed gguf library knows") from error
    if reader.byte_order == "S":
        raise InputError(f"{path} has the other byte order; convert it with gguf-convert-endian.")

    def setting(key: str) -> Any:
        return reader.fields[key].contents() if key in reader.fields else None

    def read(offset: int, dtype: Any, shape: tuple[int, ...], packing: Any, index: int | None) -> np.ndarray:
        values = _read_at(path, offset, dtype, shape, index)
        return to_numpy(values) if packing is None else gguf.dequantize(values, packing)

    tensors = []
    for tensor in reader.tensors:
        packing = tensor.tensor_type if tensor.data.dtype == np.uint8 else None
        dtype = tensor.data.dtype.name if packing is None else "float32"
        try:
            if packing is not None:
                gguf.dequantize(np.zeros(gguf.GGML_QUANT_SIZES[packing][1], np.uint8), packing)
        except NotImplementedError:
            dtype = tensor.tensor_type.name
        values = partial(read, tensor.data_offset, tensor.data.dtype, tensor.data.shape, packing)
        tensors.append(Stored(tensor.name, tuple(tensor.shape[::-1].tolist()), dtype, values))
    if (architecture := setting("general.architecture")) is None:  # only the first shard has the settings
        return Checkpoint(tensors)
    config = {
        "model_type": f"gguf/{architecture}",
        "num_attention_heads": setting(f"{architecture}.attention.head_count"),
        "num_key_value_heads": setting(f"{architecture}.attention.head_count_kv"),
    }
    alpha = setting("adapter.lora.alpha")
    return Checkpoint(tensors, config, adapter={"lora_alpha": alpha} if alpha else {})


def from_numpy(path: Path) -> Checkpoint:
    def load(name: str | None) -> Any:
        """One array, or with no name the names of all."""
        try:
            if not zipfile.is_zipfile(path):
                return np.load(path, mmap_mode="r", allow_pickle=False) if name else ["array"]
            with np.load(path, allow_pickle=False) as archive:
                return archive[name] if name else archive.files
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            if re.search("Object arrays|Python objects", str(error)):
                raise InputError(f"{path} {NEEDS_CODE} numpy.savez(FILE, **arrays).") from error
            raise _unreadable(path, "a numpy file") from error

    tensors = []
    for name in load(None):
        array = load(name)
        if not isinstance(array, np.ndarray) or (array.dtype.kind == "V" and array.ndim > 1):
            raise InputError(f"{name} in {path} has no number format that numpy records; save bfloat16 as float32.")
        read = partial(lambda key, index: to_numpy(load(key), index), name)
        tensors.append(Stored(name, array.shape, array.dtype.name, read))
    return Checkpoint(tensors)


def _load_pickle(path: Path, mmap: bool) -> Any:
    import torch

    # Plain data that training scripts often save beside the weights. None of it can run code.
    numbers = [type(np.dtype(code)) for code in "?bBhiIlLefd"]
    builders: list[Any] = [np.float64(0).__reduce__()[0], np.zeros(1).__reduce__()[0]]
    numpy_1 = [(builder, f"numpy.core.multiarray.{builder.__name__}") for builder in builders]
    plain = [argparse.Namespace, np.dtype, np.ndarray, *numbers, *builders, *numpy_1]
    try:
        with torch.serialization.safe_globals(plain), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    except MemoryError:
        raise
    except Exception as error:
        if re.search("GLOBAL|Trying to call|TorchScript", str(error)):
            raise InputError(f"{path} {NEEDS_CODE} torch.save(model.state_dict(), FILE).") from error
        raise _unreadable(path, "a checkpoint that torch.save wrote with its default pickle protocol") from error


_UNPICKLING = threading.Lock()  # torch's list of safe names, and the warning filters, are the whole process's


def from_torch_file(path: Path) -> Checkpoint:
    """The file is mapped, and mapped afresh now and then, which lets go of the pages read so far."""
    require("train", f"Reading {path.name}", "torch")
    mappable = zipfile.is_zipfile(path)  # the format before torch 1.6 is not
    with _UNPICKLING:
        checkpoint = from_memory(_load_pickle(path, mappable))
    mapped: list[Stored] = []
    used = math.inf

    def read(number: int, index: int | None) -> np.ndarray:
        nonlocal mapped, used
        with _UNPICKLING:
            if used > REMAP_BYTES:
                mapped, used = from_memory(_load_pickle(path, mmap=True)).tensors, 0
            values = mapped[number].read(index)
            used += values.nbytes
        return values

    if not mappable:
        return checkpoint
    return replace(checkpoint, tensors=[replace(t, read=partial(read, i)) for i, t in enumerate(checkpoint.tensors)])


READERS: dict[str, Callable[[Path], Checkpoint]] = {
    ".safetensors": from_safetensors,
    ".gguf": from_gguf,
    **dict.fromkeys([".bin", ".pt", ".pth", ".ckpt", ".tar"], from_torch_file),
    **dict.fromkeys([".npz", ".npy"], from_numpy),
}
