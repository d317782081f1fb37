"""Which matrix of one model is which matrix of another."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.weights.matrices import Matrix, Weights, choose_matrices, is_adapter, load_adapted, select
from genmetrics.weights.roles import block_of, roles_of, stack_of
from genmetrics.weights.sources import label, open_source

Pair = tuple[Matrix, Matrix]
SAMPLE_PAIRS, SAMPLE_COLUMNS = 8, 64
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


def by_name(before: Sequence[str], after: Sequence[str], strict: bool = True) -> dict[str, str]:
    """The name before of each name after: the same, or the same under the change of prefix that pairs the most.

    If two changes do equally well, neither is made; if `strict` and no name is the same, that is an error.
    """
    same = set(before) & set(after)
    roles = roles_of(before) | roles_of(after)
    prefixes = defaultdict(list)
    for name in before:
        for prefix, rest in _cuts(name) if name not in same else ():
            prefixes[rest].append(prefix)
    choices: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name in after:
        for new, rest in _cuts(name) if name not in same else ():
            for old in prefixes[rest]:
                # `pooler.dense` is not `lm_head.dense`: outside the blocks, a part can be added to a name, not swapped.
                if roles[old + rest] == roles[name] and (stack_of(name) or old.endswith(new) or new.endswith(old)):
                    choices[old, new][name] = old + rest

    def merit(choice: tuple[str, str]) -> tuple[int, int]:
        """An encoder alone fits both stacks of an encoder-decoder, but leaves less of the encoder over."""
        under = sum(name.startswith(p) for p, names in zip(choice, (before, after), strict=True) for name in names)
        return len(choices[choice]), -under

    most = max(map(len, choices.values()), default=0)
    merits = {choice: merit(choice) for choice, pairs in choices.items() if len(pairs) == most}
    best = [choice for choice in merits if merits[choice] == max(merits.values())]
    renamed = {}
    if best:
        old, new = min(best, key=lambda choice: len("".join(choice)))
        if rival := next((choice for choice in best if choices[choice] != choices[old, new]), None):
            if same or not strict:
                return {name: name for name in same}
            one, other = (old, rival[0]) if old != rival[0] else (new, rival[1])
            raise InputError(
                f"One model fits both {one}* and {other}* of the other; compare it with one of those alone."
            )
        renamed = choices[old, new]
    return {name: name for name in same} | renamed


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


def _are_alike(pair: Pair) -> bool:
    one, other = (_sample(matrix.read()) for matrix in pair)
    return bool(np.vdot(one, other) > np.linalg.norm(one) * np.linalg.norm(other) / 2)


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
    return replace(after, read=lambda: after.read()[order], note="; ".join(filter(None, [after.note, REORDERED])))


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


def _settle_leftovers(weights: Weights, other: Weights, paired: set[str]) -> tuple[Weights, list[Pair]]:
    """A matrix without a partner may have one that is tied to another, or one that a pattern left out."""
    left = {matrix.name: matrix for matrix in weights.matrices if matrix.name not in paired}
    tied = {name for name, _, reason in other.skipped if reason.startswith("tied to")}
    spare = {matrix.name: matrix for matrix in other.spare if matrix.tensor in tied and other.wanted(matrix.name)}
    unwanted = [name for name, *_ in other.skipped if not other.wanted(name)]
    dropped = by_name(unwanted, list(left), strict=False)
    pairs = [(left[name], spare[partner]) for name, partner in by_name(list(spare), list(left), strict=False).items()]
    return replace(weights, matrices=[matrix for matrix in weights.matrices if matrix.name not in dropped]), pairs


def load_pairs(
    before: Any, after: Any, include: Sequence[str], exclude: Sequence[str], progress: bool
) -> tuple[Weights, Weights, list[Pair]]:
    """Both models, and their pairs of matrices. For an adapter and its base, only the matrices that it changes."""
    adapters = is_adapter(before, progress), is_adapter(after, progress)
    if adapters == (True, False):
        raise InputError(f"{label(before)} is an adapter; give its base model first and the adapter second.")
    if adapters == (False, True):
        new, base = load_adapted(after, before, include, exclude, progress)
        plain = select(open_source(before, progress))
        return (
            replace(new, matrices=base, others=plain.others, note=plain.note),
            new,
            list(zip(base, new.matrices, strict=True)),
        )
    old, new = _load_both((before, after), include, exclude, progress)
    pairs = pair_up(old.matrices, new.matrices)
    kept_old, tied_after = _settle_leftovers(old, new, {first.name for first, _ in pairs})
    kept_new, tied_before = _settle_leftovers(new, old, {second.name for _, second in pairs})
    return kept_old, kept_new, pairs + tied_after + [(first, second) for second, first in tied_before]
