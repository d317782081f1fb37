"""Which tensors count as weights, and why the others do not. What is not known is never measured."""

import re
from typing import Any

import numpy as np

from genmetrics.weights import layouts
from genmetrics.weights.layouts import Model
from genmetrics.weights.tensors import Stored

BUFFER = re.compile(
    r"(^|\.)(attn\.bias|attention\.bias|masked_bias|final_logits_bias|(\w*_)?mask|tril|pe|inv_freq|freqs_cis|"
    r"(cos|sin)_cached|running_(mean|var)|num_batches_tracked|\w+_(ids|index)|"
    r"weight_integer|(query|key|diagonal)_decay|tid2eid)$"
)
POSITION_BIAS = re.compile(r"rel(ative)?_?(attention|attn|position|pos)?_bias")
BIAS = re.compile(r"(^|[._/])bias(_[a-z0-9_]+|:\d+)?$")
NORM = re.compile(
    r"(^|[._/])((layer_?|rms_?|group_?|batch_?)?norm|ln)(_?\d*|_f)[./](weight|gamma|beta|scale)(:\d+)?$", re.IGNORECASE
)
EMBEDDING = re.compile(r"emb|(^|\.)(wte|shared)\.|^encoder\.weight", re.IGNORECASE)
HEAD = re.compile(r"head|(^|\.)(output\w*|generator|pred\w*|classifier|decoder|out|fc|proj\w*)\.", re.IGNORECASE)
WEIGHT = re.compile(r"(weights?|kernel)(_[a-z]+_l\d+(_reverse)?|:\d+)?$")
# What a layer may hold beside its weight, and leave that as it is
HARMLESS = re.compile(
    r"\w*norm\w*\.\w+|\w+_ids|_extra_state|tid2eid|recurrent_kernel(:\d+)?|eoi_embedding"
    r"|weight_integer|(fc|weight)_scaling_factor"  # I-BERT's
)
ACTIVATION_SCALE = re.compile(r"(input|output|act|[kv]|kv)_\w*(scale|zero_point)|scale_input")  # if a single number

IS_BUFFER, IS_COPY = "a buffer, not a trained weight", "a second copy of the model"
IS_SCALE, IS_UNNAMED = "a part of a quantised or unknown layer", "not named as a weight; an include pattern can name it"
NO_LAYOUT = "nothing says how its axes make up matrices"
KINDS = {
    "optimiser": "an optimiser's state, not a model's weights",
    "extra": "saved beside the model, not part of it",
    "whole": "saved whole beside the adapter's updates",
}
NOT_PARAMETERS = (IS_BUFFER, IS_SCALE, IS_COPY, *KINDS.values())


def _split(name: str) -> tuple[str, str]:
    """A tensor's layer, with its separator, and its name there. Some quantisers keep theirs below `weight`."""
    if bare := re.fullmatch(r"(.*?_(?:proj|weight))(?:_(\w+))?", name):  # a parameter that is a layer by itself
        return f"{bare[1]}_", bare[2] or "weight"
    leaf = re.search(r"(?<![^./])(weight\..*|[^./]*)$", name)[0]  # type: ignore[index]
    return name.removesuffix(leaf), leaf


def _is_packed(tensor: Stored) -> bool:
    plain = tensor.is_float or re.match("bool|int64|complex|str|bytes|object|void|datetime", tensor.dtype)
    return len(tensor.shape) > 1 and not plain and not BUFFER.search(tensor.name)


def unreadable(tensors: list[Stored]) -> dict[str, str]:
    """Why, for each tensor of a layer whose weight is packed, or has something unknown beside it or in its place."""
    own = [tensor for tensor in tensors if tensor.kind not in (*KINDS, "copy")]
    places = {tensor.name: _split(tensor.name) for tensor in own}
    weights = {
        places[t.name][0]: t
        for t in own
        if len(t.shape) > 1 and re.fullmatch(r"weight|kernel(:\d+)?", places[t.name][1])
    }
    doubts: dict[str, str] = {}
    for tensor in own:
        layer, leaf = places[tensor.name]
        above = (tensor.name[: dot.end()] for dot in re.finditer("[./]", tensor.name))
        owner = layer if leaf.startswith("weight.") else next((one for one in (*above, layer) if one in weights), None)
        if _is_packed(tensor):
            doubts[layer or leaf] = f"quantised or packed ({tensor.dtype}); dequantise the model first"
        elif owner is not None and tensor is not weights.get(owner):
            part = tensor.name.removeprefix(owner)
            harmless = HARMLESS.fullmatch(part) or (tensor.size == 1 and ACTIVATION_SCALE.fullmatch(part))
            if not harmless and not BIAS.search(part):
                doubts.setdefault(owner, f"its layer holds the unknown tensor {part}, as if quantised or adapted")
    found: dict[str, str] = {}
    for layer, why in doubts.items():
        parts = [t for t in own if layer in (places[t.name][0], t.name) and not BIAS.search(t.name)]
        found |= {tensor.name: IS_SCALE for tensor in parts}
        largest = max(parts, key=lambda tensor: (tensor is weights.get(layer), _is_packed(tensor), values_in(tensor)))
        found[largest.name] = why
    return found


def values_in(tensor: Stored) -> int:
    """Wide integers and unsigned bytes usually hold four bits a value."""
    bits = re.fullmatch(r"u?int(16|32)|uint(8)", tensor.dtype) if len(tensor.shape) > 1 else None
    return tensor.size * (int(bits[1] or bits[2]) // 4 if bits else 1)


def _is_table_of_sines(tensor: Stored, model: Model) -> bool:
    """Marian and Pegasus keep their fixed positions as a weight, which some of their files leave out."""
    translates = model.types & {"marian", "pegasus"} or any(name.endswith("final_logits_bias") for name in model.shapes)
    return bool(translates) and tensor.is_float and set(tensor.read(0).ravel().tolist()) == {0, 1}


def reasons(tensors: list[Stored], model: Model, unread: dict[str, str]) -> list[str]:
    """For each tensor, why it does not count, or nothing.

    A module says which of its tensors are trained. One of transformers goes by names too, as its folder must.
    """
    named = any(len(t.shape) > 1 and t.kind not in KINDS and WEIGHT.search(t.name) for t in tensors)

    def reason(tensor: Stored) -> str:
        name, by_name = tensor.name, not tensor.parameters or bool(model.types)
        if tensor.kind in KINDS:
            return KINDS[tensor.kind]
        if name in unread:
            return unread[name]
        if tensor.kind == "buffer" or (by_name and BUFFER.search(name)):
            return IS_BUFFER
        if name.endswith("embed_positions.weight") and len(tensor.shape) == 2 and _is_table_of_sines(tensor, model):
            return IS_BUFFER
        if POSITION_BIAS.search(name):
            return "a table of relative-position biases"
        if BIAS.search(name):
            return "a bias"
        if tensor.kind == "norm" or NORM.search(name):
            return "a normalisation gain"
        if len(tensor.shape) < 2:
            return "fewer than two axes"
        if not tensor.is_float:
            return "complex numbers" if "complex" in tensor.dtype else f"not floating-point numbers ({tensor.dtype})"
        if not layouts.is_settled(tensor, model):
            return NO_LAYOUT
        known = WEIGHT.search(name) or re.search(r"[./]embeddings?(:\d+)?$", name) or layouts.knows(tensor, model)
        return IS_UNNAMED if name.endswith("A_log") or (named and by_name and not known) else ""

    return [reason(tensor) for tensor in tensors]


def ties(tensors: list[Stored]) -> dict[str, str]:
    """Each tied tensor and the one that stands for it: it shares its storage, or repeats an embedding."""

    def is_embedding(tensor: Stored) -> bool:
        return bool(EMBEDDING.search(tensor.name)) and len(tensor.shape) == 2

    def equal(one: Stored, other: Stored) -> bool:
        if one.shape != other.shape:  # a Keras or Flax head has its outputs last
            flipped = one.shape == other.shape[::-1] and "kernel" in other.name
            return flipped and np.array_equal(one.read(None), other.read(None).T, equal_nan=True)
        return all(np.array_equal(one.read(i), other.read(i), equal_nan=True) for i in (0, None))

    def rank(tensor: Stored) -> tuple[bool, ...]:
        """T5 files may keep only `shared`, so that name goes first and all forms of one model give the same rows."""
        is_head = bool(re.search("head|embed_out", tensor.name))
        return tensor.alias, not is_embedding(tensor), "shared" not in tensor.name, is_head

    tied: dict[str, str] = {}
    owners: dict[Any, str] = {}
    embeddings: list[Stored] = []
    for tensor in sorted(tensors, key=rank):
        owner = owners.get(tensor.storage)
        if owner is None and (is_embedding(tensor) or HEAD.search(tensor.name.replace("/", "."))):
            owner = next((embedding.name for embedding in embeddings if equal(embedding, tensor)), None)
        if owner is not None:
            tied[tensor.name] = owner
        elif is_embedding(tensor):
            embeddings.append(tensor)
        if tensor.storage is not None:
            owners[tensor.storage] = owner or tensor.name
    return tied
