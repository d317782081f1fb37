"""Which matrix of one model is which matrix of another."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from genmetrics.errors import InputError, joined
from genmetrics.weights.counted import IS_COPY
from genmetrics.weights.layouts import Matrix
from genmetrics.weights.matrices import Weights, check_readable, choose_matrices, is_adapter, merge_adapter, select
from genmetrics.weights.modules import naming
from genmetrics.weights.roles import TOKEN_TABLE, block_of, roles_of, stack_of
from genmetrics.weights.sources import label, open_source
from genmetrics.weights.tensors import Checkpoint

Pair = tuple[Matrix, Matrix]
SAMPLE_PAIRS, SAMPLE_COLUMNS = 8, 64
NOT_ADAPTED = "not changed by the adapter"
BY_NUMBER = "To pair blocks by their numbers all the same, name them with an include pattern."
REORDERED = "its rows were compared in the other order that rotary attention is stored in"


def _cuts(name: str) -> Iterator[tuple[str, str]]:
    """Each way to see a name as a prefix and a rest. The rest keeps the block, and says more than `weight`."""
    yield "", name
    stack = stack_of(name)
    for dot in re.finditer(r"[./]", name):
        prefix, rest = name[: dot.end()], name[dot.end() :]
        if (stack and len(prefix) > len(stack)) or not re.search(r"[./]", rest):
            return
        yield prefix, rest


def _parts_added(old: str, new: str) -> bool:
    """Whether one prefix is the other with more parts in it."""
    shorter, longer = sorted((set(re.split(r"[./]", prefix)) for prefix in (old, new)), key=len)
    return shorter <= longer


def _renamed(before: Sequence[str], after: Sequence[str], roles: Mapping[str, str], swaps: bool) -> dict[str, str]:
    """The pairs under the one change of prefix that makes the most. In the blocks it may be one that `swaps` parts."""
    prefixes = defaultdict(list)
    for name in before:
        for prefix, rest in _cuts(name):
            prefixes[rest].append(prefix)
    choices: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name in after:
        for new, rest in _cuts(name):
            for old in prefixes[rest]:
                if roles[old + rest] == roles[name] and ((swaps and stack_of(name)) or _parts_added(old, new)):
                    choices[old, new][name] = old + rest

    def merit(choice: tuple[str, str]) -> tuple[int, int]:
        """An encoder alone fits both stacks of an encoder-decoder, but leaves less of the encoder over."""
        under = sum(name.startswith(p) for p, names in zip(choice, (before, after), strict=True) for name in names)
        return len(choices[choice]), -under

    most = max(map(len, choices.values()), default=0)
    merits = {choice: merit(choice) for choice, pairs in choices.items() if len(pairs) == most}
    highest = max(merits.values(), default=None)
    best = sorted((choice for choice in merits if merits[choice] == highest), key=lambda choice: len("".join(choice)))
    for rival in best[1:]:
        pairs, others = choices[best[0]], choices[rival]
        if pairs != others and (pairs.keys() & others.keys() or set(pairs.values()) & set(others.values())):
            one, other = next(sides for sides in zip(best[0], rival, strict=True) if sides[0] != sides[1])
            raise InputError(f"One model fits both {one}* and {other}* of the other; include only one of those.")
    return choices[best[0]] if best else {}


def by_name(before: Sequence[str], after: Sequence[str], strict: bool = True) -> dict[str, str]:
    """The name before of each name after: the same, or the same under changes of prefix.

    If two changes do equally well, neither is made; if `strict` and nothing else pairs, that is an error.
    """
    found, roles, swaps = {name: name for name in set(before) & set(after)}, roles_of(before) | roles_of(after), True
    while True:
        taken = set(found.values())
        try:
            more = _renamed([n for n in before if n not in taken], [n for n in after if n not in found], roles, swaps)
        except InputError:
            if strict and not found:
                raise
            more = {}
        if not more:
            return found
        found, swaps = found | more, False


def _places(matrices: Sequence[Matrix], roles: Mapping[str, str]) -> dict[Any, Matrix]:
    """The matrices that can be told apart without their names' spelling."""
    places = defaultdict(list)
    for matrix in matrices:
        name = matrix.name.lower()
        expert = re.findall(r"(?:exp|moe).*?[._](\d+)(?=\.|$)", name)
        decoder, cross = "dec" in stack_of(name), bool(re.search("cross|encdec|encoder_attn", name))
        places[roles[matrix.name], block_of(name), matrix.shape, decoder, cross, *expert].append(matrix)
    return {place: found[0] for place, found in places.items() if len(found) == 1}


def _sample(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values[:, :SAMPLE_COLUMNS].astype(np.float64), posinf=0, neginf=0)


def _alike(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and bool(np.vdot(one, other) > np.linalg.norm(one) * np.linalg.norm(other) / 2)


def _are_alike(pair: Pair) -> bool:
    return _alike(*(_sample(matrix.read()) for matrix in pair))


def by_place(before: Sequence[Matrix], after: Sequence[Matrix], roles: Mapping[str, str]) -> list[Pair]:
    """Pairs across two formats, by role, block and shape.

    Unrelated models of one size would pair like that too, so the weights themselves have to bear it out.
    """
    old, new = _places(before, roles), _places(after, roles)
    pairs = [(old[place], new[place]) for place in new if place in old]
    inner = [pair for pair in pairs if block_of(pair[0].name) is not None]
    witnesses = inner[:: 1 + len(inner) // SAMPLE_PAIRS]
    if any(map(_are_alike, [pair for pair in inner if roles[pair[0].name] == "value"][:1] + witnesses)):
        return pairs
    return [pair for pair in pairs if block_of(pair[0].name) is None and _are_alike(pair)]


def in_the_same_order(before: Matrix, after: Matrix) -> Matrix:
    """Undo the reordering of query and key rows between formats, if there is one.

    A head's rotary pairs are neighbours in Meta's and GGUF's Llamas, and half a head apart in those of transformers.
    """
    one, other = _sample(before.read()), _sample(after.read())
    rows = np.arange(len(one))
    sizes = [size for size in range(4, 513, 2) if len(rows) % size == 0]
    orders = [rows.reshape(-1, *split).swapaxes(1, 2).ravel() for s in sizes for split in ((2, s // 2), (s // 2, 2))]
    order = min(orders, key=lambda order: float(np.linalg.norm(other[order] - one)), default=rows)
    if not np.linalg.norm(other[order] - one) < np.linalg.norm(other - one) / 2:
        return after
    return replace(after, read=lambda: after.read()[order], note=joined(after.note, REORDERED))


def pair_up(before: Sequence[Matrix], after: Sequence[Matrix]) -> list[Pair]:
    """In the order of `after`. Two matrices of one name are a pair even if their shapes differ."""
    old, new = ({matrix.name: matrix for matrix in side} for side in (before, after))
    pairs = {name: (old[partner], new[name]) for name, partner in by_name(list(old), list(new)).items()}
    taken = {first.name for first, _ in pairs.values()}
    roles = roles_of(old) | roles_of(new)
    left = [m for m in before if m.name not in taken], [m for m in after if m.name not in pairs]
    for first, second in by_place(*left, roles):
        rotary = roles[second.name] in ("query", "key")
        pairs[second.name] = first, in_the_same_order(first, second) if rotary else second
    return [pairs[name] for name in new if name in pairs]


def _load_both(sources: Sequence[Any], include: Sequence[str], exclude: Sequence[str], progress: bool) -> list[Weights]:
    """A pattern need match on one side only. A state dict has no settings, so it is read with the other side's."""
    opened = [open_source(source, progress) for source in sources]
    wholes = [
        select(own if own.config else replace(own, config=other.config | {"quantization_config": None}))
        for own, other in zip(opened, opened[::-1], strict=True)
    ]
    names = [[m.name for m in w.matrices + w.spare] + [name for name, *_ in w.skipped] for w in wholes]

    def own(patterns: Sequence[str], side: int) -> list[str]:
        found = {pattern: [any(fnmatchcase(name, pattern) for name in some) for some in names] for pattern in patterns}
        return [pattern for pattern, where in found.items() if where[side] or not any(where)]

    return [choose_matrices(wholes[i], label(sources[i]), own(include, i), own(exclude, i)) for i in (0, 1)]


def _tied_partners(left: Sequence[Matrix], weights: Weights, other: Weights, names: Container[str]) -> list[Pair]:
    """For matrices of `weights`, partners among the spare ones of `other`. A folder leaves a tied head out."""
    spare = {matrix.name: matrix for matrix in other.spare if matrix.tensor in names}
    found = {name: spare[one] for name, one in by_name(list(spare), [m.name for m in left], strict=False).items()}
    if other.source.config.get("tie_word_embeddings", "model_type" in other.source.config):
        tables = {matrix.shape: matrix for matrix in other.matrices if TOKEN_TABLE.search(matrix.name)}
        heads = [matrix for matrix in left if weights.roles[matrix.name] == "head" and matrix.shape in tables]
        found = {head.name: replace(tables[head.shape], name=head.name) for head in heads} | found
    return [(matrix, found[matrix.name]) for matrix in left if matrix.name in found]


def _settle_leftovers(weights: Weights, other: Weights, paired: set[str]) -> tuple[Weights, list[Pair]]:
    """A matrix without a partner may have one that is tied to another, or one that a pattern left out."""
    left = [matrix for matrix in weights.matrices if matrix.name not in paired]
    unwanted = [name for name, *_ in other.skipped if not other.wanted(name)]
    dropped = by_name(unwanted, [matrix.name for matrix in left], strict=False)
    tied = {name for name, _, reason in other.skipped if reason != IS_COPY and other.wanted(name)}
    pairs = _tied_partners([m for m in left if m.name not in dropped], weights, other, tied) if paired else []
    return replace(weights, matrices=[matrix for matrix in weights.matrices if matrix.name not in dropped]), pairs


def _check_depth(weights: Weights, paired: set[str], called: str) -> None:
    blocks = {(stack_of(name), block_of(name)) for name in paired}
    for matrix in weights.matrices:
        stack, block = stack_of(matrix.name), block_of(matrix.name)
        if (stack, block) not in blocks and stack and stack in {one for one, _ in blocks}:
            raise InputError(f"The models differ in depth: only {called} has block {block} of {stack}. {BY_NUMBER}")


def _check_order(pairs: Sequence[Pair]) -> None:
    """One matrix of each block shows whether that block came from another."""
    lasts = {(stack_of(new.name), block_of(new.name)): (old, new) for old, new in pairs if stack_of(new.name)}
    samples = {pair: [_sample(matrix.read()[:SAMPLE_COLUMNS]) for matrix in pair] for pair in lasts.values()}
    for (_, moved), (old, new) in samples.items():
        origins = [origin.name for (origin, _), (other, _) in samples.items() if _alike(other, new)]
        if origins and not _alike(old, new):
            raise InputError(f"The blocks were renumbered: {moved.name} came from {origins[0]}. {BY_NUMBER}")


def _adapted(adapter: Any, base: Any, include: Sequence[str], exclude: Sequence[str], progress: bool) -> list[Weights]:
    """A base model without and with an adapter: the matrices that it changes."""
    *sides, changed = merge_adapter(adapter, base, progress)
    for number, side in enumerate(sides):
        # An update that is still zero leaves a head equal to the embedding, which is no reason to drop it.
        matrices = [matrix for matrix in side.matrices + side.spare if matrix.tensor in changed]
        skipped = [entry for entry in side.skipped if entry[0] not in {matrix.tensor for matrix in matrices}]
        skipped += [(m.name, m.shape, NOT_ADAPTED) for m in side.matrices if m.tensor not in changed]
        unread = {name: size for name, size in side.unread.items() if name in changed}
        narrowed = replace(side, matrices=matrices, skipped=skipped, unread=unread)
        sides[number] = choose_matrices(narrowed, label(base), include, exclude)
    return sides


def load_pairs(
    before: Any, after: Any, include: Sequence[str], exclude: Sequence[str], progress: bool
) -> tuple[Weights, Weights, list[Pair]]:
    """Both models, and their pairs of matrices. For an adapter and its base, only the matrices that it changes."""
    adapters = is_adapter(before, progress), is_adapter(after, progress)
    if adapters == (True, False):
        raise InputError(f"{label(before)} is an adapter; give its base model first and the adapter second.")
    if adapters == (False, True):
        old, new = _adapted(after, before, include, exclude, progress)
        return old, new, pair_up(old.matrices, new.matrices)
    old, new = _load_both((before, after), include, exclude, progress)
    pairs = pair_up(old.matrices, new.matrices)
    firsts, seconds = ({pair[side].name for pair in pairs} for side in (0, 1))
    kept_old, tied_after = _settle_leftovers(old, new, firsts)
    kept_new, tied_before = _settle_leftovers(new, old, seconds)
    if not any(adapters):
        _check_depth(kept_old, firsts, label(before))
        _check_depth(kept_new, seconds, label(after))
    if not include:
        _check_order(pairs)
    return kept_old, kept_new, pairs + tied_after + [(first, second) for second, first in tied_before]


def _readings(other: Checkpoint, model: Checkpoint) -> Iterator[Checkpoint]:
    """A state dict has no settings and keeps a module's own names, so the other side is read as the model was."""
    config = other.config if "model_type" in other.config and "model_type" in model.config else model.config
    config = config | {"quantization_config": other.config.get("quantization_config")}
    for as_saved in dict.fromkeys([other.as_saved, model.as_saved, None]):
        yield replace(other, config=config, as_saved=as_saved)
    if not (other.as_saved or model.as_saved) and (as_saved := naming(model.config)):
        yield replace(other, config=config, as_saved=as_saved)


def find_initial(weights: Weights, init: Any, progress: bool = False) -> tuple[Weights, dict[str, Matrix]]:
    """The initial model, and in it the partner of each matrix that has one."""
    attempts = []
    for reading in _readings(open_source(init, progress), weights.source):
        other = select(reading)
        names = {matrix.name: matrix for matrix in other.matrices}
        found = {a: names[b] for a, b in by_name(list(names), [m.name for m in weights.matrices], strict=False).items()}
        left = [matrix for matrix in weights.matrices if matrix.name not in found]
        spare = _tied_partners(left, weights, other, {matrix.tensor for matrix in other.spare})
        attempts.append((other, found | {matrix.name: start for matrix, start in spare}))
        if len(spare) == len(left):
            break
    other, found = max(attempts, key=lambda attempt: len(attempt[1]))
    if other.is_update != weights.is_update:
        raise InputError("An adapter holds changes and a model holds weights; give an adapter and its base to compare.")
    if len(found) < len(weights.matrices):
        check_readable(other, label(init))
    return other, found


def match_initial(weights: Weights, init: Any, progress: bool = False) -> dict[str, Matrix]:
    """The value in `init` of each matrix, by its name. Any mismatch is an error."""
    other, found = find_initial(weights, init, progress)
    for matrix in weights.matrices:
        if matrix.name not in found:
            raise InputError(f"There is no matrix {matrix.name} in the initial weights.")
        if (shape := found[matrix.name].shape) != matrix.shape:
            raise InputError(f"{matrix.name} is {matrix.shape}, but {shape} in the initial weights.")
    used = {matrix.name for matrix in found.values()}
    left = [matrix.name for matrix in other.matrices if matrix.name not in used and weights.wanted(matrix.name)]
    known = by_name([*(m.name for m in weights.spare), *(name for name, *_ in weights.skipped)], left, strict=False)
    if surplus := [name for name in left if name not in known]:
        raise InputError(f"There is a matrix {surplus[0]} in the initial weights that the model lacks.")
    return {matrix.name: found[matrix.name] for matrix in weights.matrices}
