"""From stored tensors to the matrices that the forward pass multiplies by, each once."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np

from genmetrics.errors import InputError, joined, some
from genmetrics.weights import adapters, counted, layouts, parts
from genmetrics.weights.copies import one_model
from genmetrics.weights.layouts import Matrix
from genmetrics.weights.roles import roles_of
from genmetrics.weights.sources import label, open_source
from genmetrics.weights.tensors import GATHER, WRAPPERS, Checkpoint, Stored

SMALLEST_SIDE = 10
TOO_SMALL = f"its smaller side is under {SMALLEST_SIDE}"
NEVER_FLAT = re.compile(r"\b(([qkvo]|gate|up|down)_proj|embed_tokens|lm_head)\.weight$")
EMBEDDING_OR_HEAD = re.compile(rf"{counted.EMBEDDING.pattern}|(^|\.)(wpe|lm_head|output|head)\.weight$", re.IGNORECASE)


@dataclass(frozen=True)
class Weights:
    matrices: list[Matrix]
    skipped: list[tuple[str, tuple[int, ...], str]]  # name, shape, reason
    parameters: int  # tied weights once, buffers not at all
    note: str = ""
    is_update: bool = False  # the matrices are an adapter's changes to a model, not a model's weights
    others: dict[str, Stored] = field(default_factory=dict, repr=False)  # biases, gains, buffers and such
    spare: list[Matrix] = field(default_factory=list, repr=False)  # of tied weights, second copies and unknown names
    unread: dict[str, int] = field(default_factory=dict, repr=False)  # the size of each weight that is not known
    rivals: list[str] = field(default_factory=list, repr=False)  # the prefixes of what may be several models
    source: Checkpoint = field(default_factory=lambda: Checkpoint([]), repr=False)
    wanted: Callable[[str], bool] = field(default=lambda name: True, repr=False)  # by the patterns

    @property
    def coverage(self) -> float:
        return sum(math.prod(matrix.shape) for matrix in self.matrices) / self.parameters

    @cached_property
    def roles(self) -> dict[str, str]:
        return roles_of([*(matrix.name for matrix in self.matrices + self.spare), *(name for name, *_ in self.skipped)])


def natural_order(name: str) -> list[Any]:
    """Block 2 before block 10."""
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"([0-9]+)", name))]


def _model_of(tensors: list[Stored], checkpoint: Checkpoint) -> layouts.Model:
    return layouts.Model(checkpoint.config, {tensor.name: tensor.shape for tensor in tensors})


def _used_tensors(checkpoint: Checkpoint) -> tuple[Checkpoint, bool, list[str]]:
    """Each weight as the forward pass has it, whether they are an adapter's updates, and any rival models."""
    live = any(tensor.parameters for tensor in checkpoint.tensors)
    tensors = checkpoint.tensors
    if len({WRAPPERS.sub("", tensor.name) for tensor in tensors}) == len({tensor.name for tensor in tensors}):
        tensors = [replace(tensor, name=WRAPPERS.sub("", tensor.name)) for tensor in tensors]
    tensors, choice, rivals = one_model(tensors, live)
    beside = [tensor for tensor in tensors if tensor.kind in counted.KINDS]
    tensors = parts.assemble([tensor for tensor in tensors if tensor.kind not in counted.KINDS], checkpoint.config)
    tensors, is_update = adapters.resolve(replace(checkpoint, tensors=tensors), _model_of(tensors, checkpoint))
    if checkpoint.as_saved is not None:
        tensors = checkpoint.as_saved(tensors)
    note = joined(checkpoint.note, choice)
    return replace(checkpoint, tensors=tensors + beside, note=note, as_saved=None), is_update, rivals


def _not_finite(others: dict[str, Stored], buffers: set[str]) -> str:
    """A mask may hold infinity."""
    names = [
        name
        for name, tensor in others.items()
        if (np.isnan(tensor.read(None)) if name in buffers else ~np.isfinite(tensor.read(None))).any()
    ]
    return f"NaN or infinity in {some(names)}, outside the matrices" if names else ""


def _check_gathered(tensors: list[Stored]) -> None:
    """DeepSpeed leaves a partitioned weight empty, and FSDP leaves it flat."""
    for tensor in (tensor for tensor in tensors if tensor.kind not in counted.KINDS):
        empty = not tensor.size and tensor.name.endswith(("weight", "kernel", "_proj"))
        if empty or (len(tensor.shape) == 1 and tensor.is_float and NEVER_FLAT.search(tensor.name)):
            raise InputError(f"{tensor.name} is empty or flat, as when a partitioned model is saved; {GATHER}.")


def select(source: Checkpoint) -> Weights:
    """The one step from stored tensors to matrices."""
    checkpoint, is_update, rivals = _used_tensors(source)
    tensors = sorted(checkpoint.tensors, key=lambda tensor: natural_order(tensor.name))
    _check_gathered(tensors)
    model, doubts = _model_of(tensors, checkpoint), counted.unreadable(tensors)
    reasons, pieces = counted.reasons(tensors, model, doubts), {}
    for number, tensor in enumerate(tensors):
        if reasons[number] in ("", counted.IS_UNNAMED):
            pieces[tensor.name] = [layouts.whole(tensor)] if is_update else layouts.cut(tensor, model)
            if all(min(piece.shape) < SMALLEST_SIDE for piece in pieces[tensor.name]):
                reasons[number], pieces[tensor.name] = TOO_SMALL, []
    counting = [t for t, reason in zip(tensors, reasons, strict=True) if not reason and t.kind != "copy"]
    tied = {} if is_update else counted.ties(counting)

    found, sizes = Weights([], [], 0, is_update=is_update, rivals=rivals, source=source), {}
    for tensor, reason in zip(tensors, reasons, strict=True):
        repeat = counted.IS_COPY if tensor.kind == "copy" else ""
        repeat = f"tied to {tied[tensor.name]}" if not reason and tensor.name in tied else repeat
        if not repeat and reason not in counted.NOT_PARAMETERS:
            sizes[tensor.storage or tensor.name] = counted.values_in(tensor)
            if tensor.name in doubts or reason in (counted.IS_UNNAMED, counted.NO_LAYOUT):
                found.unread[tensor.name] = counted.values_in(tensor)
        if reason and not repeat and tensor.is_float and tensor.kind not in counted.KINDS:
            found.others[tensor.name] = tensor
        if reason or repeat:
            found.skipped.append((tensor.name, tensor.shape, repeat or reason))
        for matrix in pieces.get(tensor.name, ()):
            if min(matrix.shape) >= SMALLEST_SIDE:
                (found.spare if repeat or reason else found.matrices).append(matrix)
            elif not repeat:
                found.skipped.append((matrix.name, matrix.shape, TOO_SMALL))
    buffers = {name for name, _, reason in found.skipped if reason in counted.NOT_PARAMETERS}
    update = "these are an adapter's updates, not a model's weights" if is_update else ""
    note = joined(checkpoint.note, update, _not_finite(found.others, buffers))
    return replace(found, parameters=sum(sizes.values()), note=note)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _names(pattern: str, matrix: Matrix) -> bool:
    """Whether a pattern asks for this tensor by name, and not merely for all that lies around it."""
    neighbour = re.sub(r"[^./]*$", "?", matrix.tensor, count=1)
    return fnmatchcase(matrix.name, pattern) and not fnmatchcase(neighbour, pattern)


def check_readable(weights: Weights, called: str) -> None:
    """Embeddings are rarely packed and may be most of a small model, so they are left out of the count."""
    measured = {matrix.tensor for matrix in weights.matrices}
    unread = {name: size for name, size in weights.unread.items() if weights.wanted(name) and name not in measured}
    tables = {tensor.name for tensor in weights.source.tensors if tensor.kind == "embedding"}
    layers = [m for m in weights.matrices if m.tensor not in tables and not EMBEDDING_OR_HEAD.search(m.name)]
    if sum(size for name, size in unread.items() if "emb" not in name) > sum(math.prod(m.shape) for m in layers):
        name = max(unread, key=unread.__getitem__)
        reason = next(reason for one, _, reason in weights.skipped if one == name)
        raise InputError(
            f"Most weights of {called} are in a form that cannot be read, such as {name} ({reason}), and the rest do "
            "not stand for the model; load it with its own library, and pass the module with plain weights."
        )


def choose_matrices(weights: Weights, called: str, include: Sequence[str], exclude: Sequence[str]) -> Weights:
    """Those matrices that match one of `include`, if given, and none of `exclude`."""

    def wanted(name: str) -> bool:
        return (not include or _matches(name, include)) and not _matches(name, exclude)

    asked = {m.name: m for m in weights.spare if m.tensor in weights.unread and any(_names(p, m) for p in include)}
    if not weights.matrices and not asked:
        check_readable(weights, called)
        reasons = "; ".join(dict.fromkeys(reason for *_, reason in weights.skipped)) or "it holds no tensor"
        raise InputError(f"{called} has no usable matrix ({reasons}).")
    names = [matrix.name for matrix in weights.spare + weights.matrices]
    for pattern in (*include, *exclude):
        if not any(fnmatchcase(name, pattern) for name in names + [name for name, *_ in weights.skipped]):
            raise InputError(
                f"The pattern {pattern!r} matches nothing in {called}, whose names look like "
                f"{names[-1]!r}; a pattern must match a whole name, with * for any text."
            )
    kept, note = [matrix for matrix in (*weights.matrices, *asked.values()) if wanted(matrix.name)], weights.note
    if include and not kept:  # the patterns ask for the second copy
        copies = {name for name, _, reason in weights.skipped if reason == counted.IS_COPY}
        kept = [matrix for matrix in weights.spare if matrix.tensor in copies and wanted(matrix.name)]
        note = joined(weights.source.note, "measured the second copy, as the patterns ask")
    tensors = {matrix.tensor for matrix in kept}
    skipped = [entry for entry in weights.skipped if entry[0] not in tensors]
    skipped += [(m.name, m.shape, "left out by a pattern") for m in weights.matrices if not wanted(m.name)]
    chosen = replace(weights, matrices=kept, skipped=skipped, note=note, wanted=wanted)
    check_readable(chosen, called)
    if not kept:
        raise InputError(f"The patterns leave no matrix of {called}.")
    rivals = [one for one in weights.rivals if any(matrix.name.startswith((f"{one}.", f"{one}/")) for matrix in kept)]
    if len(rivals) > 1 and not all(any(pattern.startswith(one) for pattern in include) for one in rivals):
        raise InputError(
            f"{called} holds several models of one build ({', '.join(rivals)}); choose one with an include pattern "
            f"such as '{rivals[0]}*', or give a pattern for each to measure them as one."
        )
    return chosen


def load_weights(
    source: Any, include: Sequence[str] = (), exclude: Sequence[str] = (), progress: bool = False
) -> Weights:
    """The matrices of a model that match one of `include`, if given, and none of `exclude`."""
    return choose_matrices(select(open_source(source, progress)), label(source), include, exclude)


def is_adapter(source: Any, progress: bool = False) -> bool:
    """Whether this is a LoRA adapter without its base."""
    return adapters.stands_alone(open_source(source, progress))


def merge_adapter(adapter: Any, base: Any, progress: bool = False) -> tuple[Weights, Weights, set[str]]:
    """All of `base` without an adapter and with it, and the names of the tensors that it changes."""
    changes, source = open_source(adapter, progress), open_source(base, progress)
    plain, is_update, _ = _used_tensors(replace(source, as_saved=None))  # an adapter has a module's own names
    if is_update:
        raise InputError(f"{label(base)} is an adapter too, not a base model.")
    before, after, changed = adapters.apply(changes, plain, _model_of(plain.tensors, plain), label(base))
    old, new = (select(replace(plain, tensors=tensors, as_saved=source.as_saved)) for tensors in (before, after))
    moved = [tensor for tensor in after if tensor.name in changed]
    return old, new, {tensor.name for tensor in (source.as_saved(moved) if source.as_saved else moved)}
