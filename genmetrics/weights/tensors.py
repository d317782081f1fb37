"""Stored tensors, listed without reading their values, and those of an object in memory."""

import math
import re
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from genmetrics.errors import InputError, joined

GATHER = "gather the whole model with the tools of the library that saved it"
MODEL_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "module", "net")
WRAPPERS = re.compile(r"^((module|_orig_mod)\.)+|(?<=\.)_orig_mod\.")
OPTIMISER = re.compile(
    r"^(state\.)?((\w+_)?optim(i[sz]er)?s?([_\d]\w*)?|opt_state)[./]"
    r"|[./]((max_)?exp_avg(_sq\w*)?|exp_inf|momentum_buffer|square_avg|acc_delta|adam_[mv]|Adam(_1)?)([.:]|$)"
)


@dataclass(frozen=True)
class Stored:
    name: str
    shape: tuple[int, ...]
    dtype: str
    read: Callable[[int | None], np.ndarray]  # everything, or one index of the first axis; at least float32
    storage: Hashable = None  # equal for tensors that share their memory
    kind: str = ""  # where known: "buffer", "norm", "conv", "embedding"; "optimiser", "extra", "whole", "copy"
    parameters: tuple[str, ...] = ()  # the keys of a module's state dict that make it up
    alias: bool = False  # a module leaves this name out when it saves a tied weight
    apart: bool = False  # it came in a state dict of its own, under the first word of its name

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith(("float", "bfloat")) and not self.dtype.startswith(("float4_", "float6_"))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def computed(self, values: Callable[[], np.ndarray], **changes: Any) -> "Stored":
        """This tensor with other values, which are worked out whenever they are read."""
        return replace(self, read=lambda index: to_numpy(values(), index), storage=None, **changes)


@dataclass(frozen=True)
class Checkpoint:
    tensors: list[Stored]
    config: dict[str, Any] = field(default_factory=dict)  # the model's config.json
    note: str = ""
    adapter: dict[str, Any] = field(default_factory=dict)  # adapter_config.json
    scales: dict[str, float] = field(default_factory=dict)  # of a module's LoRA layers, where they are not peft's
    as_saved: Callable[[list[Stored]], list[Stored]] | None = None  # gives the names that a module saves under


def to_numpy(tensor: Any, index: int | None = None) -> np.ndarray:
    if index is not None:
        tensor = tensor[index]
    if isinstance(tensor, np.ndarray | np.generic):
        return np.asarray(tensor if tensor.dtype.itemsize >= 4 else tensor.astype(np.float32))
    tensor = tensor.detach().cpu().to_dense()
    return (tensor if tensor.element_size() >= 4 else tensor.float()).numpy()


def is_norm(module: Any) -> bool:
    return bool(re.search(r"Norm(\dd)?$", type(module).__name__)) and not any(module.children())


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The tensors in nested dictionaries and lists, under dotted names."""
    if "torch" in sys.modules and sys.modules["torch"].is_tensor(value):
        yield name or "array", value
    elif hasattr(value, "__array__") and hasattr(value, "dtype") and not isinstance(value, np.generic):
        yield name or "array", np.asarray(value)
    elif isinstance(value, Mapping | list | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(inner, f"{name}.{key}" if name else str(key))


def describe(name: str, tensor: Any, **fields: Any) -> Stored:
    storage: Hashable = None
    if isinstance(tensor, np.ndarray):
        dtype = tensor.dtype.name
        storage = (tensor.ctypes.data, *sorted(zip(tensor.shape, tensor.strides, strict=True)))
    else:
        if sys.modules["torch"].nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise InputError(f"{name} has no values: it is lazy or on the meta device; load or run the model first.")
        if hasattr(tensor, "full_tensor"):
            raise InputError(f"{name} is spread over several processes; gather the model's full state dict first.")
        dtype = str(tensor.dtype).removeprefix("torch.")
        if hasattr(tensor, "__tensor_flatten__"):  # torchao's and quanto's pose as floats
            dtype = type(tensor).__name__
        elif str(tensor.layout) == "torch.strided":
            storage = (str(tensor.device), tensor.data_ptr(), *sorted(zip(tensor.shape, tensor.stride(), strict=True)))
    return Stored(name, tuple(tensor.shape), dtype, partial(to_numpy, tensor), storage, **fields)


def _is_optimiser(value: Any) -> bool:
    """torch's optimisers save `param_groups`; trainers keep one such dictionary, or a list or dictionary of them."""
    if isinstance(value, Mapping):
        return "param_groups" in value or _is_optimiser(list(value.values()))
    return isinstance(value, list | tuple) and bool(value) and all(map(_is_optimiser, value))


def _model_key(content: Mapping[Any, Any]) -> str | None:
    if any(isinstance(inner, Mapping) and "kernel" in inner for inner in content.values()):
        return None  # in a Flax tree `model` is a layer, with the output head beside it
    nested = [key for key in MODEL_KEYS if isinstance(content.get(key), Mapping)]
    return next((key for key in nested if any(leaves(content[key]))), None)


def _check_whole(content: Mapping[Any, Any]) -> None:
    """Megatron and DeepSpeed say over how many processes the model was cut up."""
    settings = {**content, **getattr(content.get("args"), "__dict__", {})}
    for key in ("mp_world_size", "model_parallel_size", "tensor_model_parallel_size", "pipeline_model_parallel_size"):
        if isinstance(count := settings.get(key), int) and count > 1:
            raise InputError(f"This checkpoint is one slice of a parallel model ({key} is {count}); {GATHER}.")


def from_memory(content: Any) -> Checkpoint:
    """An array, or nested dictionaries of arrays or torch tensors, with the model told from what is saved beside it."""
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if not isinstance(content, Mapping):
        return Checkpoint([describe(*item) for item in leaves(content)])
    _check_whole(content)
    key = _model_key(content)
    inner = Checkpoint([]) if key is None else from_memory(content[key])
    tensors = list(inner.tensors)
    others: dict[str, None] = {}
    for name, value in (item for item in content.items() if item[0] != key):
        apart = isinstance(value, Mapping) and any("." in str(part) for part in value)
        optimiser = _is_optimiser(value) or (name == "state" and "param_groups" in content)
        for path, tensor in leaves(value, str(name)):
            kind = "optimiser" if optimiser or OPTIMISER.search(path) else "" if key is None else "extra"
            tensors.append(describe(path, tensor, kind=kind, apart=apart))
            if kind == "extra" and len(tensor.shape) > 1:
                others[repr(name)] = None
    note = f"measured the weights under {key!r}, not those under {', '.join(others)}" if others else ""
    config = {"model_type": "nanogpt"} if {"model_args", "iter_num"} <= set(content) else {}
    return Checkpoint(tensors, config, joined(note, inner.note))
