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
VERSION = re.compile(
    r"(^|_)(teacher|student|target|online|backup|momentum|copy)(_|\d|$)"
    r"|^((model|net)_)?(ref|reference|best|last|old)(_(model|net|policy|state|weights)\w*)?$"
)
PART = re.compile(r"encoder|decoder|tower|text|image|vision|query|question|ctx|doc|source|target|layer|block|stage")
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


def _parts(tensors: list[Stored], above: str = "") -> tuple[str, dict[str, list[Stored]]]:
    """The prefix that all matrices share, and the tensors by the word that follows it."""
    parts: dict[str, list[Stored]] = {}
    for tensor in tensors:
        parts.setdefault(re.split(r"[./]", tensor.name.removeprefix(above))[0], []).append(tensor)
    parts = {word: part for word, part in parts.items() if _matrices(part)}
    if len(parts) == 1 and len(matrices := _matrices(*parts.values())) > 1:
        prefix = matrices[0].name[: len(above + next(iter(parts))) + 1]
        if prefix != above and all(matrix.name.startswith(prefix) for matrix in matrices):
            return _parts([tensor for tensor in tensors if tensor.name.startswith(prefix)], prefix)
    return above, parts


def _are_versions(one: str, other: str, matrices: list[Stored], apart: bool) -> bool:
    """Whether two parts of one build are two models. The towers of one model, or its blocks, are not."""
    marks = [bool(VERSION.search(word)) for word in (one, other)]
    if re.search("source|src|layer|block|stage", one + other):
        return False
    if all(mark or MODEL.fullmatch(word) for mark, word in zip(marks, (one, other), strict=True)):
        return True
    return (any(marks) and len(matrices) > 1) or (apart and not (PART.search(one) and PART.search(other)))


def _second_copies(tensors: list[Stored], live: bool) -> tuple[dict[str, list[Stored]], list[str]]:
    """The parts that repeat the model, by their prefix, and the prefixes of models with no clear choice among them."""
    above, parts = _parts(tensors)
    matrices = {word: _matrices(part) for word, part in parts.items()}
    everything = [matrix for some in matrices.values() for matrix in some]
    total, stems = sum(matrix.size for matrix in everything), Counter(re.sub(r"\d+", "", word) for word in parts)
    apart = {word: not above and some[0].apart for word, some in matrices.items()}
    builds: dict[frozenset[tuple[tuple[int, ...], int]], list[str]] = {}
    for word in sorted(parts, key=lambda word: (word != "model", bool(VERSION.search(word)), word)):
        # Parts that differ only by a number are blocks, unless they are named as models or saved apart.
        if stems[re.sub(r"\d+", "", word)] == 1 or MODEL.fullmatch(word) or apart[word]:
            builds.setdefault(frozenset(_shapes(matrices[word]).items()), []).append(word)

    copies, rivals = [], []
    for first, *others in builds.values():
        share = sum(matrix.size for matrix in matrices[first]) / total
        for other in others:
            versions = _are_versions(first, other, matrices[first], apart[first] and apart[other])
            # Equal parts are cloned layers if they are only some of a model, or towers that start alike.
            whole = share * (1 + len(others)) > 0.9 and not live and not (PART.search(first) and PART.search(other))
            if (versions and first == "model" and not MODEL.fullmatch(other)) or (
                (versions or whole) and same_weights(matrices[first], matrices[other])
            ):
                copies.append(other)
            elif versions:
                rivals += [first, other]
        if share == 0.5 and len(parts) > 2 and not copies:  # beside a model that has no prefix
            rest = [matrix for word, some in matrices.items() if word != first for matrix in some]
            named = VERSION.search(first) and _shapes(rest) == _shapes(matrices[first])
            if named or (not live and same_weights(matrices[first], rest)):
                copies.append(first)
    return {above + word: parts[word] for word in copies}, [above + word for word in dict.fromkeys(rivals)]


def one_model(tensors: list[Stored], live: bool) -> tuple[list[Stored], str, list[str]]:
    """The tensors, with those that are not the model's marked; which was chosen; and the rivals if that is unclear.

    Equal parts of a `live` module are separate layers, freshly cloned.
    """
    tensors = [replace(t, kind="optimiser") if not live and OPTIMISER.search(t.name) else t for t in tensors]
    own = [tensor for tensor in tensors if tensor.kind not in ("optimiser", "extra")]
    averages = _averages(own)
    spare = {id(tensor) for group in averages.values() for tensor in group}
    copies, rivals = _second_copies([tensor for tensor in own if id(tensor) not in spare], live)
    spare |= {id(tensor) for group in copies.values() for tensor in group}
    notes = [f"measured the model, not its moving average {name!r}" for name in averages]
    notes += [f"measured the model, not its second copy {name!r}" for name in copies]
    marked = [replace(t, kind="copy") if id(t) in spare and t.kind != "buffer" else t for t in tensors]
    return marked, "; ".join(notes), rivals
