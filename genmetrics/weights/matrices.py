"""Which tensors count as matrices, and why the others do not."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.weights.fused import FUSED, split_rows
from genmetrics.weights.sources import Checkpoint, label, open_source
from genmetrics.weights.tensors import WRAPPERS, Stored

SMALLEST_SIDE = 10
BUFFER = re.compile(
    r"(^|\.)(attn\.bias|attention\.bias|masked_bias|(\w*_)?mask|tril|pe|inv_freq|freqs_cis|(cos|sin)_cached"
    r"|running_(mean|var)|num_batches_tracked|\w+_(ids|index))$"
)
POSITION_BIAS = re.compile(r"rel(ative)?_?(attention|attn|position|pos)?_bias")
BIAS = re.compile(r"(^|[._])bias(_[a-z0-9_]+)?$")
NORM = re.compile(r"(^|[._])((layer_?|rms_?|group_?|batch_?)?norm|ln)(_?\d*|_f)\.(weight|gamma|beta)$", re.IGNORECASE)
QUANTISER_STATE = re.compile(r"scale|zero|absmax", re.IGNORECASE)
EMBEDDING = re.compile(r"emb|(^|\.)(wte|shared)\.|^encoder\.weight", re.IGNORECASE)
HEAD = re.compile(r"head|(^|\.)(output\w*|generator|pred\w*|classifier|decoder|out|fc|proj\w*)\.", re.IGNORECASE)

IS_BUFFER, IS_EXTRA = "a buffer, not a trained weight", "saved beside the model, not part of it"


@dataclass(frozen=True)
class Matrix:
    name: str
    shape: tuple[int, int]  # outputs × inputs
    read: Callable[[], np.ndarray]
    tensor: str  # its name in the source
    note: str = ""


@dataclass(frozen=True)
class Weights:
    matrices: list[Matrix]
    skipped: list[tuple[str, tuple[int, ...], str]]  # name, shape, reason
    parameters: int  # tied weights once, buffers not at all
    note: str = ""

    @property
    def coverage(self) -> float:
        return sum(math.prod(matrix.shape) for matrix in self.matrices) / self.parameters


def natural_order(name: str) -> list[Any]:
    """Block 2 before block 10."""
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", name))]


def _is_stack(tensor: Stored) -> bool:
    return len(tensor.shape) == 3 and "expert" in tensor.name.lower() and "conv" not in tensor.name.lower()


def _flat_shape(tensor: Stored) -> tuple[int, int]:
    outputs, *rest = tensor.shape[1:] if _is_stack(tensor) else tensor.shape
    return outputs, math.prod(rest)


def _reason(tensor: Stored, quantised: set[str]) -> str:
    """Why this tensor does not count, or nothing."""
    parent, _, leaf = tensor.name.rpartition(".")
    if tensor.role == "extra":
        return IS_EXTRA
    if BUFFER.search(tensor.name) or (tensor.role == "buffer" and tensor.is_float):
        return IS_BUFFER
    if POSITION_BIAS.search(tensor.name):
        return "a table of relative-position biases"
    if BIAS.search(tensor.name):
        return "a bias"
    if tensor.role == "norm" or NORM.search(tensor.name):
        return "a normalisation gain"
    if len(tensor.shape) < 2:
        return "fewer than two axes"
    if "complex" in tensor.dtype or tensor.dtype == "C64":
        return "complex numbers"
    if not tensor.is_float:
        return f"quantised or packed ({tensor.dtype}); dequantise the model first"
    if parent in quantised and QUANTISER_STATE.search(leaf):
        return "the scales of a quantised weight"
    if min(_flat_shape(tensor)) < SMALLEST_SIDE:
        return f"its smaller side is under {SMALLEST_SIDE}"
    return ""


def _ties(tensors: list[Stored]) -> dict[str, str]:
    """Each tied tensor and the one that stands for it: it shares its storage, or repeats an embedding."""

    def is_embedding(tensor: Stored) -> bool:
        return bool(EMBEDDING.search(tensor.name)) and len(tensor.shape) == 2

    def equal(one: Stored, other: Stored) -> bool:
        return one.shape == other.shape and all(np.array_equal(one.read(i), other.read(i)) for i in (0, None))

    tied: dict[str, str] = {}
    owners: dict[Any, str] = {}
    embeddings: list[Stored] = []
    # T5 files may keep only `shared`, so that name goes first and all forms of one model give the same rows.
    for tensor in sorted(tensors, key=lambda t: (not is_embedding(t), "shared" not in t.name, "head" in t.name)):
        owner = owners.get(tensor.storage)
        if owner is None and (is_embedding(tensor) or HEAD.search(tensor.name)):
            owner = next((embedding.name for embedding in embeddings if equal(embedding, tensor)), None)
        if owner is not None:
            tied[tensor.name] = owner
        elif is_embedding(tensor):
            embeddings.append(tensor)
        if tensor.storage is not None:
            owners[tensor.storage] = owner or tensor.name
    return tied


def _cut(tensor: Stored, config: dict[str, Any], transposed: bool) -> list[Matrix]:
    name, shape = WRAPPERS.sub("", tensor.name), _flat_shape(tensor)

    def read(index: int | None = None, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        values = tensor.read(index).reshape(_flat_shape(tensor))
        return (values.T if transposed else values)[rows]

    shape = (shape[1], shape[0]) if transposed else shape
    if _is_stack(tensor):
        return [Matrix(f"{name}.{i}", shape, partial(read, i), tensor.name) for i in range(tensor.shape[0])]
    if not FUSED.search(name):
        return [Matrix(name, shape, read, tensor.name)]
    if (parts := split_rows(name, shape, config)) is None:
        return [Matrix(name, shape, read, tensor.name, "fused query, key and value in an unknown layout, kept whole")]
    return [
        Matrix(f"{name}.{role}", (len(rows), shape[1]), partial(read, None, rows), tensor.name)
        for role, rows in parts.items()
    ]


def select(checkpoint: Checkpoint) -> Weights:
    tensors = sorted(checkpoint.tensors, key=lambda tensor: natural_order(tensor.name))
    quantised = {t.name.rpartition(".")[0] for t in tensors if not t.is_float and len(t.shape) > 1}
    reasons = {tensor.name: _reason(tensor, quantised) for tensor in tensors}
    tied = _ties([tensor for tensor in tensors if not reasons[tensor.name]])
    reasons |= {name: f"tied to {WRAPPERS.sub('', owner)}" for name, owner in tied.items()}
    # GPT-2 stores its layers as inputs × outputs, which shows in the shape of c_attn.
    gpt2 = any(t.name.endswith("c_attn.weight") and t.shape[1:] == (3 * t.shape[0],) for t in tensors)

    matrices, skipped, parameters = [], [], 0
    for tensor in tensors:
        if reasons[tensor.name] not in (IS_BUFFER, IS_EXTRA) and tensor.name not in tied:
            parameters += math.prod(tensor.shape)
        if reasons[tensor.name]:
            skipped.append((WRAPPERS.sub("", tensor.name), tensor.shape, reasons[tensor.name]))
            continue
        transposed = gpt2 and bool(re.search(r"(^|\.)(c_attn|c_proj|c_fc|q_attn)\.weight$", tensor.name))
        for matrix in _cut(tensor, checkpoint.config, transposed):
            if min(matrix.shape) >= SMALLEST_SIDE:
                matrices.append(matrix)
            else:
                skipped.append((matrix.name, matrix.shape, f"its smaller side is under {SMALLEST_SIDE}"))
    return Weights(matrices, skipped, parameters, checkpoint.note)


def load_weights(
    source: Any, include: Sequence[str] = (), exclude: Sequence[str] = (), progress: bool = False
) -> Weights:
    """The matrices of a model that match one of `include`, if given, and none of `exclude`."""
    weights = select(open_source(source, progress))
    names = [matrix.name for matrix in weights.matrices]
    if not names:
        reasons = "; ".join(dict.fromkeys(reason for *_, reason in weights.skipped)) or "it holds no tensor"
        raise InputError(f"{label(source)} has no usable matrix ({reasons}).")

    def matches(name: str, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    for pattern in (*include, *exclude):
        if not any(matches(name, [pattern]) for name in names + [name for name, *_ in weights.skipped]):
            raise InputError(
                f"The pattern {pattern!r} matches nothing in {label(source)}, whose names look like {names[-1]!r}; "
                "a pattern must match a whole name, with * for any text."
            )
    kept = [m for m in weights.matrices if (not include or matches(m.name, include)) and not matches(m.name, exclude)]
    if not kept:
        raise InputError(f"The patterns leave no matrix of {label(source)}.")
    left_out = set(names) - {matrix.name for matrix in kept}
    skipped = [(m.name, m.shape, "left out by a pattern") for m in weights.matrices if m.name in left_out]
    return Weights(kept, weights.skipped + skipped, weights.parameters, weights.note)


def match_initial(weights: Weights, init: Any, progress: bool = False) -> list[Matrix]:
    """The initial value of each matrix, in the same order."""
    initial = {matrix.name: matrix for matrix in load_weights(init, progress=progress).matrices}
    for matrix in weights.matrices:
        if matrix.name not in initial:
            raise InputError(f"The initial weights have no matrix {matrix.name}.")
        if initial[matrix.name].shape != matrix.shape:
            raise InputError(
                f"{matrix.name} is {matrix.shape}, but {initial[matrix.name].shape} in the initial weights."
            )
    known = {matrix.name for matrix in weights.matrices} | {name for name, *_ in weights.skipped}
    if surplus := [name for name in initial if name not in known]:
        raise InputError(f"The initial weights have a matrix {surplus[0]} that the model lacks.")
    return [initial[matrix.name] for matrix in weights.matrices]
