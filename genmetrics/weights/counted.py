"""Which tensors count as weights, and why the others do not."""

import re
from typing import Any

import numpy as np

from genmetrics.weights.layouts import Model
from genmetrics.weights.parts import QUANTISER_STATE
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
PACKED = re.compile(r"(weight|kernel|packed|codes|_blocks|_proj|\bw(\d|_q)?)[^./]*$|_packed_params", re.IGNORECASE)

IS_BUFFER, IS_PACKED, IS_SCALE = (
    "a buffer, not a trained weight",
    "quantised or packed",
    "the scales or offsets of a quantised weight",
)
KINDS = {
    "optimiser": "an optimiser's state, not a model's weights",
    "extra": "saved beside the model, not part of it",
    "whole": "saved whole beside the adapter's updates",
}
IS_COPY = "a second copy of the model"
NOT_PARAMETERS = (IS_BUFFER, IS_SCALE, IS_COPY, *KINDS.values())


def _owner(name: str) -> str:
    """The layer of a tensor. bitsandbytes keeps its state below the weight's own name."""
    return re.sub(r"(^|\.)(weight\..*|[^.]*)$", "", name, count=1)


def packed_weights(tensors: list[Stored]) -> dict[str, int]:
    """The weights that cannot be read, and about how many values each stands for."""
    # bitsandbytes may keep its 4-bit values in a tensor of floats.
    disguised = {t.name.partition(".quant_state")[0] for t in tensors if ".quant_state" in t.name}
    scaled = {_owner(t.name) for t in tensors if QUANTISER_STATE.search(t.name.rpartition(".")[2])}
    packed = {}
    for tensor in tensors:
        plain = re.match("bool|int64|complex|str|bytes|object|void|datetime", tensor.dtype) or tensor.is_float
        if tensor.kind in (*KINDS, "copy") or len(tensor.shape) < 2 or (plain and tensor.name not in disguised):
            continue
        leaf = tensor.name.rpartition(".")[2]
        # Other whole numbers are tables and masks.
        is_weight = PACKED.search(tensor.name) or _owner(tensor.name) in scaled or tensor.dtype == "int8"
        if is_weight and not BUFFER.search(tensor.name) and not QUANTISER_STATE.search(leaf):
            # Wide integers and unsigned bytes usually hold four bits a value.
            bits = re.fullmatch(r"(?:u?int|b?float)(16|32|64)|uint(8)", tensor.dtype)
            packed[tensor.name] = tensor.size * (int(bits[1] or bits[2]) // 4 if bits else 1)
    return packed


def _is_table_of_sines(tensor: Stored, model: Model) -> bool:
    """Marian and Pegasus keep their fixed positions as a weight, which some of their files leave out."""
    translates = model.types & {"marian", "pegasus"} or any(name.endswith("final_logits_bias") for name in model.shapes)
    return bool(translates) and tensor.is_float and set(tensor.read(0).ravel().tolist()) == {0, 1}


def reasons(tensors: list[Stored], model: Model, packed: dict[str, int]) -> list[str]:
    """For each tensor, why it does not count, or nothing."""
    quantised = {_owner(name) for name in packed}

    def reason(tensor: Stored) -> str:
        name = tensor.name
        if tensor.kind in KINDS:
            return KINDS[tensor.kind]
        if name in packed:
            return f"{IS_PACKED} ({tensor.dtype}); dequantise the model first"
        if _owner(name) in quantised and QUANTISER_STATE.search(name.removeprefix(_owner(name)).lstrip(".")):
            return IS_SCALE
        if BUFFER.search(name) or tensor.kind == "buffer":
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
        if "complex" in tensor.dtype:
            return "complex numbers"
        return "" if tensor.is_float else f"not floating-point numbers ({tensor.dtype})"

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
