"""From stored tensors to the matrices that the forward pass multiplies by, each once."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.weights import adapters, counted, layouts, parts
from genmetrics.weights.copies import one_model
from genmetrics.weights.modules import naming
from genmetrics.weights.sources import label, open_source
from genmetrics.weights.tensors import WRAPPERS, Checkpoint, Stored

SMALLEST_SIDE = 10
TOO_SMALL = f"its smaller side is under {SMALLEST_SIDE}"
EMBEDDING_OR_HEAD = re.compile(rf"{counted.EMBEDDING.pattern}|(^|\.)(wpe|lm_head|output|head)\.weight$", re.IGNORECASE)


@dataclass(frozen=True)
class Matrix:
    name: str
    shape: tuple[int, int]  # outputs × inputs
    read: Callable[[], np.ndarray]
    tensor: str  # the weight that it is, or is cut from
    note: str = ""
    parameters: tuple[str, ...] = ()  # for a module, the keys of its state dict that make it up
    additive: bool = True  # whether what is added to those is added to the matrix


@dataclass(frozen=True)
class Weights:
    matrices: list[Matrix]
    skipped: list[tuple[str, tuple[int, ...], str]]  # name, shape, reason
    parameters: int  # tied weights once, buffers not at all
    note: str = ""
    is_update: bool = False  # the matrices are an adapter's changes to a model, not a model's weights
    others: dict[str, Callable[[], np.ndarray]] = field(default_factory=dict, repr=False)  # biases, gains and such
    spare: list[Matrix] = field(default_factory=list, repr=False)  # those of tied weights and of second copies
    packed: dict[str, int] = field(default_factory=dict, repr=False)  # the size of each weight that cannot be read
    rivals: list[str] = field(default_factory=list, repr=False)  # the prefixes of what may be several models
    source: Checkpoint = field(default_factory=lambda: Checkpoint([]), repr=False)
    wanted: Callable[[str], bool] = field(default=lambda name: True, repr=False)  # by the patterns

    @property
    def coverage(self) -> float:
        return sum(math.prod(matrix.shape) for matrix in self.matrices) / self.parameters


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
    note = "; ".join(filter(None, [checkpoint.note, choice]))
    return replace(checkpoint, tensors=tensors + beside, note=note, as_saved=None), is_update, rivals


def _not_finite(others: dict[str, Callable[[], np.ndarray]]) -> str:
    names = [name for name, read in others.items() if not np.isfinite(read()).all()]
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return f"NaN or infinity in {', '.join(names[:5])}{more}, outside the matrices" if names else ""


def select(source: Checkpoint) -> Weights:
    """The one step from stored tensors to matrices."""
    checkpoint, is_update, rivals = _used_tensors(source)
    tensors = sorted(checkpoint.tensors, key=lambda tensor: natural_order(tensor.name))
    model, packed = _model_of(tensors, checkpoint), counted.packed_weights(tensors)
    reasons, pieces = counted.reasons(tensors, model, packed), {}
    for number, tensor in enumerate(tensors):
        if not reasons[number]:
            pieces[tensor.name] = [layouts.whole(tensor)] if is_update else layouts.cut(tensor, model)
            if all(min(piece.shape) < SMALLEST_SIDE for piece in pieces[tensor.name]):
                reasons[number] = TOO_SMALL
    counting = [t for t, reason in zip(tensors, reasons, strict=True) if not reason and t.kind != "copy"]
    tied = {} if is_update else counted.ties(counting)

    matrices: list[Matrix] = []
    spare: list[Matrix] = []
    others: dict[str, Callable[[], np.ndarray]] = {}
    skipped, sizes = [], {}
    for tensor, reason in zip(tensors, reasons, strict=True):
        repeat = counted.IS_COPY if tensor.kind == "copy" else ""
        repeat = f"tied to {tied[tensor.name]}" if not reason and tensor.name in tied else repeat
        if not repeat and reason not in counted.NOT_PARAMETERS:
            sizes[tensor.storage or tensor.name] = packed.get(tensor.name, tensor.size)
            if reason and tensor.is_float and tensor.name not in packed:
                others[tensor.name] = partial(tensor.read, None)
        if reason or repeat:
            skipped.append((tensor.name, tensor.shape, repeat or reason))
        for piece in pieces[tensor.name] if not reason else ():
            name = tensor.name + piece.suffix
            if min(piece.shape) >= SMALLEST_SIDE:
                matrix = Matrix(
                    name, piece.shape, piece.read, tensor.name, piece.note, tensor.parameters, tensor.additive
                )
                (spare if repeat else matrices).append(matrix)
            elif not repeat:
                skipped.append((name, piece.shape, TOO_SMALL))
    parameters = sum(sizes.values())
    notes = [checkpoint.note, "these are an adapter's updates, not a model's weights" * is_update, _not_finite(others)]
    return Weights(
        matrices, skipped, parameters, "; ".join(filter(None, notes)), is_update, others, spare, packed, rivals, source
    )


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _check_readable(weights: Weights, called: str) -> None:
    """Embeddings are rarely packed and may be most of a small model, so they are left out of the count."""
    packed = {name: size for name, size in weights.packed.items() if weights.wanted(name)}
    tables = {tensor.name for tensor in weights.source.tensors if tensor.kind == "embedding"}
    layers = [m for m in weights.matrices if m.tensor not in tables and not EMBEDDING_OR_HEAD.search(m.name)]
    if sum(packed.values()) > sum(math.prod(matrix.shape) for matrix in layers):
        raise InputError(
            f"Most weights of {called} are quantised or packed in a form that cannot be read, such as "
            f"{next(iter(packed))}, and the rest do not stand for the model; dequantise it, or convert it to GGUF."
        )


def choose_matrices(weights: Weights, called: str, include: Sequence[str], exclude: Sequence[str]) -> Weights:
    """Those matrices that match one of `include`, if given, and none of `exclude`."""

    def wanted(name: str) -> bool:
        return (not include or _matches(name, include)) and not _matches(name, exclude)

    if not weights.matrices:
        _check_readable(weights, called)
        reasons = "; ".join(dict.fromkeys(reason for *_, reason in weights.skipped)) or "it holds no tensor"
        raise InputError(f"{called} has no usable matrix ({reasons}).")
    names = [matrix.name for matrix in weights.matrices + weights.spare] + [name for name, *_ in weights.skipped]
    for pattern in (*include, *exclude):
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(
                f"The pattern {pattern!r} matches nothing in {called}, whose names look like "
                f"{weights.matrices[-1].name!r}; a pattern must match a whole name, with * for any text."
            )
    kept, skipped, note = [matrix for matrix in weights.matrices if wanted(matrix.name)], weights.skipped, weights.note
    if include and not kept:  # the patterns ask for the second copy
        copies = {name for name, _, reason in skipped if reason == counted.IS_COPY}
        kept = [matrix for matrix in weights.spare if matrix.tensor in copies and wanted(matrix.name)]
        skipped = [entry for entry in skipped if entry[0] not in {matrix.tensor for matrix in kept}]
        note = "; ".join(filter(None, [weights.source.note, "measured the second copy, as the patterns ask"]))
    skipped = skipped + [(m.name, m.shape, "left out by a pattern") for m in weights.matrices if not wanted(m.name)]
    chosen = replace(weights, matrices=kept, skipped=skipped, note=note, wanted=wanted)
    _check_readable(chosen, called)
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


def _without_prefix(name: str, *checkpoints: Checkpoint) -> str:
    """transformers saves a model's body under a prefix if it has a head, and without one if not."""
    types = [str(checkpoint.config["model_type"]) for checkpoint in checkpoints if "model_type" in checkpoint.config]
    first, _, rest = name.partition(".")
    known = types and first in ("model", "transformer", "roberta", "deberta", *types)
    return _without_prefix(rest, *checkpoints) if known else name


def _readings(other: Checkpoint, model: Checkpoint) -> Iterator[Checkpoint]:
    """A state dict has no settings and keeps a module's own names, so the other side is read as the model was."""
    config = other.config if "model_type" in other.config and "model_type" in model.config else model.config
    config = config | {"quantization_config": other.config.get("quantization_config")}
    for as_saved in dict.fromkeys([other.as_saved, model.as_saved, None]):
        yield replace(other, config=config, as_saved=as_saved)
    if not (other.as_saved or model.as_saved) and (as_saved := naming(model.config)):
        yield replace(other, config=config, as_saved=as_saved)


def match_initial(
    weights: Weights, init: Any, progress: bool = False, called: str = "the initial weights"
) -> list[Matrix]:
    """The value in `init` of each matrix, in the same order."""
    source, attempts = open_source(init, progress), []
    for reading in _readings(source, weights.source):
        other = select(reading)
        for key in (str, lambda name: _without_prefix(name, source, weights.source)):
            found = {key(matrix.name): matrix for matrix in other.spare + other.matrices}
            missing = [matrix.name for matrix in weights.matrices if key(matrix.name) not in found]
            if key is str or len(found) == len(other.spare + other.matrices):  # no two names have become one
                attempts.append((missing, other, key, found))
        if not all(missing for missing, *_ in attempts):
            break
    missing, other, key, found = min(attempts, key=lambda attempt: len(attempt[0]))
    if other.is_update != weights.is_update:
        raise InputError("An adapter holds changes and a model holds weights; give an adapter and its base to compare.")
    if missing:
        _check_readable(other, label(init))
        raise InputError(f"There is no matrix {missing[0]} in {called}.")
    for matrix in weights.matrices:
        if (shape := found[key(matrix.name)].shape) != matrix.shape:
            raise InputError(f"{matrix.name} is {matrix.shape}, but {shape} in {called}.")
    known = {key(m.name) for m in weights.matrices + weights.spare} | {key(name) for name, *_ in weights.skipped}
    for matrix in other.matrices:
        if weights.wanted(matrix.name) and not {key(matrix.name), key(matrix.tensor)} & known:
            raise InputError(f"There is a matrix {matrix.name} in {called} that the model lacks.")
    return [found[key(matrix.name)] for matrix in weights.matrices]


def is_adapter(source: Any, progress: bool = False) -> bool:
    """Whether this is a LoRA adapter without its base."""
    return adapters.stands_alone(open_source(source, progress))


def load_adapted(
    adapter: Any, base: Any, include: Sequence[str] = (), exclude: Sequence[str] = (), progress: bool = False
) -> tuple[Weights, list[Matrix]]:
    """The matrices of `base` that an adapter changes: as they are with it, and in the same order without it."""
    changes, source = open_source(adapter, progress), open_source(base, progress)
    plain, is_update, _ = _used_tensors(replace(source, as_saved=None))  # an adapter has a module's own names
    if is_update:
        raise InputError(f"{label(base)} is an adapter too, not a base model.")
    before, after, changed = adapters.apply(changes, plain, _model_of(plain.tensors, plain), label(base))
    old, new = (select(replace(plain, tensors=tensors, as_saved=source.as_saved)) for tensors in (before, after))
    moved = [tensor for tensor in after if tensor.name in changed]
    changed = {tensor.name for tensor in (source.as_saved(moved) if source.as_saved else moved)}
    same = [(m.name, m.shape, "not changed by the adapter") for m in new.matrices if m.tensor not in changed]
    # An update that is still zero leaves a head equal to the embedding, which is no reason to drop it.
    matrices = [matrix for matrix in new.matrices + new.spare if matrix.tensor in changed]
    skipped = [entry for entry in new.skipped if entry[0] not in {matrix.tensor for matrix in matrices}] + same
    packed = {name: size for name, size in new.packed.items() if name in changed}
    weights = choose_matrices(
        replace(new, matrices=matrices, skipped=skipped, packed=packed), label(base), include, exclude
    )
    found = {matrix.name: matrix for matrix in old.matrices + old.spare}
    return weights, [found[matrix.name] for matrix in weights.matrices]
