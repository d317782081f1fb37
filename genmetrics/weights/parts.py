"""Weights that are stored in parts, put together as the forward pass does it."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.weights.tensors import Stored

Recipe = Callable[[str, list[Stored], dict[str, Any]], Stored | None]  # None where the tensors are not such parts


def _pruned(name: str, parts: list[Stored], config: dict[str, Any]) -> Stored | None:
    weight, mask = parts
    if weight.shape != mask.shape:
        return None
    return replace(weight, name=name, storage=None, read=lambda index: weight.read(index) * mask.read(index))


def _weight_norm(name: str, parts: list[Stored], config: dict[str, Any]) -> Stored | None:
    direction, gain = parts
    if gain.shape and (len(gain.shape) != len(direction.shape) or gain.size != max(gain.shape)):
        return None
    if any(size not in (1, other) for size, other in zip(gain.shape, direction.shape, strict=False)):
        return None
    axes = tuple(axis for axis in range(len(direction.shape)) if not gain.shape or gain.shape[axis] == 1)

    def values() -> np.ndarray:
        v = direction.read(None).astype(np.float64)
        with np.errstate(all="ignore"):
            return v * (gain.read(None) / np.sqrt(np.square(v).sum(axes, keepdims=True)))

    return direction.computed(values, name=name, parameters=direction.parameters + gain.parameters)


def _spectral_norm(name: str, parts: list[Stored], config: dict[str, Any]) -> Stored | None:
    """The weight over uᵀWv, with the stored estimates u and v, as the layer has it outside training."""
    weight, left, right = parts
    axes = [
        axis for axis, size in enumerate(weight.shape) if (size,) == left.shape and size * right.size == weight.size
    ]
    if not axes:
        return None

    def values() -> np.ndarray:
        w, u, v = (part.read(None).astype(np.float64) for part in parts)
        with np.errstate(all="ignore"):
            flats = [np.moveaxis(w, axis, 0).reshape(len(u), -1) for axis in axes]
            # Where several axes have u's length, it was the one along which a step of the power method leads to u or v.
            fitting = (m for m in flats if u @ m @ v > 0.99 * min(np.linalg.norm(m @ v), np.linalg.norm(u @ m)))
            return w / (u @ next(fitting, flats[0]) @ v)

    return weight.computed(values, name=name)


def _block(name: str, size: int, count: int, stated: int | None) -> int:
    """How many entries of an axis share one of `count` scales. The last block may be short."""
    if count in (1, size):
        return size // count
    fitting = [stated] if stated else [2**power for power in range(size.bit_length())] + [size // count]
    fitting = list(dict.fromkeys(block for block in fitting if block and math.ceil(size / block) == count))
    if len(fitting) != 1 and 128 not in fitting:
        raise InputError(f"The scales of {name} fit no one block size; keep the model's config.json beside it.")
    return fitting[0]


def _scaled(name: str, parts: list[Stored], config: dict[str, Any]) -> Stored | None:
    """float8, or a GGUF type, times one scale for the tensor, for each row or expert, or for each block."""
    weight, scale = parts
    if len(weight.shape) < 2 or not weight.is_float:
        return None
    if not (weight.dtype.startswith("float8") or "gguf/" in str(config.get("model_type"))):
        return None
    grid = (1,) * len(weight.shape) if scale.size == 1 else scale.shape + (1,) * (len(weight.shape) - len(scale.shape))
    if len(grid) != len(weight.shape) or not scale.size:
        raise InputError(f"{name} is {weight.shape}, which its scales of shape {scale.shape} do not fit.")
    stated = (config.get("quantization_config") or {}).get("weight_block_size") or []
    stated = [None] * (len(grid) - len(stated)) + list(stated)
    blocks = [_block(name, *axis) for axis in zip(weight.shape, grid, stated, strict=False)]

    def read(index: int | None) -> np.ndarray:
        scales = scale.read(None).reshape(grid)
        scales = np.exp2(scales - 127) if scale.dtype == "uint8" else scales  # bare exponents
        for axis, (size, block) in enumerate(zip(weight.shape, blocks, strict=True)):
            wanted = np.arange(size) if axis or index is None else np.array([index])
            scales = scales.take(wanted // block, axis) if grid[axis] > 1 else scales
        return weight.read(index) * (scales if index is None else scales[0])

    return replace(weight, name=name, dtype="float32", kind="", storage=None, read=read)


# The names of the parts, for a weight `{name}` that is `{layer}{leaf}`, and how they are put together.
RECIPES: list[tuple[tuple[str, ...], Recipe]] = [
    (("{name}_orig", "{name}_mask"), _pruned),
    (("{name}", "{name}_mask"), _pruned),
    (("{name}_orig", "{name}_u", "{name}_v"), _spectral_norm),
    (("{name}_v", "{name}_g"), _weight_norm),
    (("{chain}original1", "{chain}original0"), _weight_norm),
    (("{chain}original", "{chain}0._u", "{chain}0._v"), _spectral_norm),
    (("{name}", "{name}_scale_inv"), _scaled),
    (("{name}", "{name}_scale"), _scaled),
    (("{name}", "{layer}scale_{leaf}"), _scaled),
    (("{name}", "{layer}scale"), _scaled),
]
SCALE = re.compile(r"(?<!norm\.)scal(e|ing)")
FIRST_PART = re.compile(r"parametrizations\.(\w+)\.original\d*$|_(orig|v)$")


def _put_together(tensors: dict[str, Stored], key: str, config: dict[str, Any]) -> None:
    """Replace `key` and its fellow parts by the weight that they make, if it is the first part of one."""
    for name in dict.fromkeys([FIRST_PART.sub(lambda match: match[1] or "", key), key]):
        layer = name[: name.rfind(".") + 1]
        leaf = name.removeprefix(layer)
        chain = f"{layer}parametrizations.{leaf}."
        for patterns, recipe in RECIPES:
            keys = [pattern.format(name=name, layer=layer, leaf=leaf, chain=chain) for pattern in patterns]
            if keys[0] != key or key in keys[1:] or not all(part in tensors for part in keys):
                continue
            if (weight := recipe(name, [tensors[part] for part in keys], config)) is not None:
                for part in keys:
                    del tensors[part]
                tensors[name] = weight
                return


def assemble(stored: list[Stored], config: dict[str, Any]) -> list[Stored]:
    """The tensors, with each set of parts replaced by its weight."""
    tensors = {tensor.name: tensor for tensor in stored}
    # A part can have parts itself, as when a weight-normalised layer is pruned; those have the longer names.
    count = 0
    while count != len(tensors):
        count = len(tensors)
        for key in sorted(tensors, key=len, reverse=True):
            _put_together(tensors, key, config)
    for key, tensor in tensors.items():
        layer, _, rest = f".{key}".partition(".parametrizations.")
        name = f"{layer}.{rest.partition('.')[0]}"[1:]
        if rest and (len(tensor.shape) > 1 or (name in tensors and len(tensors[name].shape) > 1)):
            raise InputError(
                f"{name} has a parametrisation that its stored parts do not settle; pass the module itself, "
                "or save it after torch.nn.utils.parametrize.remove_parametrizations."
            )
        if key.endswith("weight_orig") and len(tensor.shape) > 1:
            raise InputError(
                f"{key} lacks its mask or its vectors u and v, which are buffers; save the whole state dict."
            )
    # Float8 with no scale anywhere is a plain cast.
    narrow = [t.name for t in tensors.values() if t.dtype.startswith("float8") and len(t.shape) > 1]
    bare = [name for name in narrow if not SCALE.search(name)]
    if bare and (config.get("quantization_config") or any(SCALE.search(tensor.name) for tensor in stored)):
        raise InputError(f"{bare[0]} is float8, but its scales are missing or of an unknown kind; dequantise it first.")
    return list(tensors.values())
