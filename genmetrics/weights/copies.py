"""One model, where a checkpoint also holds an optimiser's state, a moving average or a second copy."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from genmetrics.weights.tensors import OPTIMISER, Stored

# Before any block number, or as a tensor's last word; deeper in a name these words belong to layers of the model.
AVERAGE = re.compile(
    r"^\D*?(?<![a-z])(ema|swa|shadow|averaged?|avg)(?=[\d_]|model|\b)[^./]*(?=[./])"
    r"|(_ema|/ExponentialMovingAverage)$",
    re.IGNORECASE,
)
VERSION = re.compile(r"(^|_)(teacher|student|target|online|ref|reference|best|last|old|backup|momentum|copy)(_|\d|$)")
TOWER = re.compile(r"encoder|decoder|tower|text|image|vision|query|question|ctx|doc|source|target")
MODEL = re.compile(r"model(_?[a-z]|_?\d+)?")


def _matrices(tensors: Iterable[Stored]) -> list[Stored]:
    return [t for t in tensors if t.kind in ("", "conv", "embedding") and t.is_float and len(t.shape) > 1 and t.size]


def _shapes(tensors: Iterable[Stored]) -> Counter[tuple[int, ...]]:
    return Counter(tensor.shape for tensor in tensors)


def same_weights(one: list[Stored], other: list[Stored]) -> bool:
    """Whether two lists hold the same matrices, under whatever names. They are compared by checksum."""
    one, other = _matrices(one), _matrices(other)

    def sums(tensors: list[Stored], index: int | None) -> Counter[int]:
        return Counter(hash(tensor.read(index).astype("float32").tobytes()) for tensor in tensors)

    return len(one) > 1 and _shapes(one) == _shapes(other) and all(sums(one, i) == sums(other, i) for i in (0, None))


def _first_word(tensor: Stored) -> str:
    return re.split(r"[./]", tensor.name)[0]


def _averages(tensors: list[Stored]) -> dict[str, list[Stored]]:
    """The tensors that are named as an average and have their like among the others, by that name."""
    named: dict[str, list[Stored]] = {}
    for tensor in tensors:
        named.setdefault(match[0] if (match := AVERAGE.search(tensor.name)) else "", []).append(tensor)
    rest = _matrices(named.pop("", []))
    # A pooling layer named `avg_proj` is no average of the model: that has at least half as many matrices.
    return {
        name: group
        for name, group in named.items()
        if (copied := _matrices(group))
        and _shapes(copied) <= _shapes(rest)
        and (2 * len(copied) >= len(rest) or re.search(r"(^|[_.])ema(_?model)?$", name, re.IGNORECASE))
    }


def _are_versions(one: str, other: str, groups: dict[str, list[Stored]]) -> bool:
    """Whether two parts of one build are two models. The towers of one model, or its blocks, are not."""
    first, second = _matrices(groups[one]), _matrices(groups[other])
    if re.search("source|src", one + other):
        return False
    marked = [bool(VERSION.search(name) or MODEL.fullmatch(name)) for name in (one, other)]
    return (
        (first[0].apart and second[0].apart)
        or all(marked)
        or (len(first) > 1 and bool(VERSION.search(f"{one}_{other}")))
    )


def one_model(tensors: list[Stored], live: bool) -> tuple[list[Stored], str, list[str]]:
    """The tensors, with those that are not the model's marked; which was chosen; and the rivals if that is unclear.

    Equal parts of a `live` module are separate layers, freshly cloned.
    """
    tensors = [replace(t, kind="optimiser") if not live and OPTIMISER.search(t.name) else t for t in tensors]
    own = [tensor for tensor in tensors if tensor.kind not in ("optimiser", "extra")]
    copies = _averages(own)
    notes = [f"measured the model, not its moving average {name!r}" for name in copies]
    averaged = {tensor.name for group in copies.values() for tensor in group}

    groups: dict[str, list[Stored]] = {}
    for tensor in own:
        if tensor.name not in averaged:
            groups.setdefault(_first_word(tensor), []).append(tensor)
    # Parts that differ only by a number are blocks, unless they are named as models or saved apart.
    stems = Counter(re.sub(r"\d+", "", name) for name in groups)
    parts = [n for n in groups if stems[re.sub(r"\d+", "", n)] == 1 or MODEL.fullmatch(n) or groups[n][0].apart]
    parts = sorted((n for n in parts if _matrices(groups[n])), key=lambda n: (n != "model", bool(VERSION.search(n)), n))
    builds: dict[frozenset[tuple[tuple[int, ...], int]], list[str]] = {}
    for name in parts:
        builds.setdefault(frozenset(_shapes(_matrices(groups[name])).items()), []).append(name)
    rivals: list[str] = []
    total = len(_matrices(tensor for group in groups.values() for tensor in group))
    for first, *others in builds.values():
        size = len(_matrices(groups[first]))
        # Equal parts that make up only some of a model are layers too.
        whole = not live and size * (1 + len(others)) == total
        for other in others:
            versions = _are_versions(first, other, groups)
            preferred = versions and first == "model" and not MODEL.fullmatch(other)
            towers = TOWER.search(first) and TOWER.search(other)  # they may well start from the same weights
            if preferred or ((versions or (whole and not towers)) and same_weights(groups[first], groups[other])):
                copies[other] = groups[other]
                notes.append(f"measured {first!r}, not the second copy {other!r}")
            elif versions:
                rivals += [first, other]
        rest = (tensor for name, group in groups.items() if name != first for tensor in group)
        if not live and not others and not copies and 2 * size == total and same_weights(groups[first], list(rest)):
            copies[first] = groups[first]
            notes.append(f"measured the model, not the same weights under {first!r}")
    spare = {id(tensor) for group in copies.values() for tensor in group if tensor.kind != "buffer"}
    marked = [replace(tensor, kind="copy") if id(tensor) in spare else tensor for tensor in tensors]
    return marked, "; ".join(notes), list(dict.fromkeys(rivals))
