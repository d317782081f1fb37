"""Sentence pairs from text files, and the held-out split of a corpus that has none."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np

from genmetrics.errors import InputError

SPREADSHEET_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
MOST_STRAY = 3  # line ends of the other kind that one line may hold, as white space
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
)  # Thai to Burmese, Khmer, Japanese, Chinese
HEADING = re.compile(
    r"(?i:(source|target|src|tgt|trg|input|output|original|text|sentence|translation|reference|lang(uage)?|english"
    r"|german|deutsch|french|spanish|italian|portuguese|dutch|russian|chinese|japanese|korean|arabic|hindi)([_ ]?\w+)?)"
    r"|([a-z]{2,3}|[A-Z]{2})([-_]\w+)?"
)


@dataclass(frozen=True)
class Pairs:
    source: list[str]
    target: list[str]
    dropped: int = 0  # pairs left out because one side was blank

    def __len__(self) -> int:
        return len(self.source)

    @classmethod
    def clean(cls, pairs: Iterable[Sequence[str]]) -> Self:
        """Make each run of white space one blank, and drop the pairs with an empty side."""
        sources, targets, dropped = [], [], 0
        for pair in pairs:
            source, target = (" ".join(side.split()) for side in pair)
            if source and target:
                sources.append(source)
                targets.append(target)
            else:
                dropped += 1
        return cls(sources, targets, dropped)

    def take(self, indices: Sequence[int] | np.ndarray) -> Self:
        return type(self)([self.source[i] for i in indices], [self.target[i] for i in indices], self.dropped)

    def without(self, others: Iterable[Self]) -> Self:
        unwanted = {pair for other in others for pair in zip(other.source, other.target, strict=True)}
        return self.take(
            [i for i, pair in enumerate(zip(self.source, self.target, strict=True)) if pair not in unwanted]
        )

    def below_heading(self) -> Self:
        """Without a first pair that names the two sides."""
        headed = len(self) and all(HEADING.fullmatch(side[0]) for side in (self.source, self.target))
        return self.take(range(1, len(self))) if headed else self

    def sample(self, size: int) -> Self:
        """The same random sample on every machine: NumPy guarantees the stream of `RandomState`."""
        return self.take(np.random.RandomState(0).permutation(len(self))[:size])


@dataclass(frozen=True)
class Corpus:
    train: Pairs
    val: Pairs
    test: Pairs
    shifted: dict[str, Pairs] = field(default_factory=dict)
    overlap: int | None = None  # training pairs left out because another set has them; None if used as published


def is_unspaced(sentences: Sequence[str]) -> bool:
    """Whether much of the text is in a script that has no spaces between words, and has not been given any."""
    words = " ".join(sentences).split()
    letters = "".join(words)
    return 3 * len(UNSPACED.findall(letters)) > len(letters) >= 3 * len(words)


def read_lines(path: Path) -> Iterable[str]:
    """A file has one line end, LF or else CR, so that a stray CR or U+2028 cannot shift one side against the other."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as raw:
            start = re.sub(rb"\r{1,2}\n", b"\n", raw.read(1 << 16))
        end, stray = "\r\n" if start.count(b"\r") > start.count(b"\n") else "\n\r"
        with opener(path, "rt", encoding="utf-8-sig", newline=end) as file:
            for number, line in enumerate(file, 1):
                if line.strip().count(stray) > MOST_STRAY:
                    raise InputError(f"{path} mixes two kinds of line end, from line {number}; save it with one.")
                yield line
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def read_aligned(source: Path, target: Path) -> Pairs:
    """Two files with one sentence a line. Surplus blank lines at the end of either do not count."""
    counts, last_filled = [], 0
    for path in (source, target):
        filled = [bool(line.strip()) for line in read_lines(path)]
        counts.append(len(filled))
        last_filled = max(last_filled, int(np.flatnonzero(filled).max(initial=-1)) + 1)
    if last_filled > min(counts):
        raise InputError(
            f"The two sides differ in length: {source} has {counts[0]} lines and {target} has {counts[1]}."
        )
    return Pairs.clean(zip(read_lines(source), read_lines(target), strict=False))


def split_tabs(lines: Iterable[str], columns: Sequence[int], name: object) -> Pairs:
    """One pair a line; `columns` holds the positions of source and target, counted from 1."""
    rest = iter(lines)
    first = list(islice(rest, 20))
    all_quoted = all(SPREADSHEET_QUOTED.fullmatch(cell) for line in first for cell in line.strip().split("\t") if cell)

    def rows() -> Iterable[list[str]]:
        width = 0
        for number, line in enumerate(chain(first, rest), 1):
            if not line.strip():
                yield ["", ""]
                continue
            cells = line.rstrip("\r\n").split("\t")
            width = width or max(len(cells), *columns)
            if len(cells) < max(columns) or any(cell.strip() for cell in cells[width:]):
                raise InputError(f"Line {number} of {name} has {len(cells)} tab-separated columns, not {width}.")
            yield [_unquote(cells[column - 1], all_quoted) for column in columns]

    return Pairs.clean(rows())


def is_numbered(path: Path) -> bool:
    """Whether the first two of several columns include one of ids, as in a data frame that was saved with its index."""
    rows = [line.strip("\r\n").split("\t") for line in islice(read_lines(path), 1, 20) if line.strip()]
    return bool(rows) and any(all(len(row) > 2 and row[column].isdecimal() for row in rows) for column in (0, 1))


def _unquote(cell: str, all_quoted: bool) -> str:
    """Undo a spreadsheet's quoting, which doubles inner quotes. A sentence that is simply a quotation stays."""
    match = SPREADSHEET_QUOTED.fullmatch(cell) if all_quoted or '""' in cell else None
    return match[1].replace('""', '"') if match else cell


def hold_out(pairs: Pairs, sets: int) -> list[Pairs]:
    """Split into a training set and `sets` others of 1,000 pairs (a tenth of a small corpus).

    Only pairs whose sentences both occur once are held out, so no sentence is on two sides of a split.
    """
    size = min(1000, len(pairs) // 10)
    single = np.ones(len(pairs), dtype=bool)
    for side in (pairs.source, pairs.target):
        counts = Counter(side)
        single &= np.fromiter((counts[sentence] == 1 for sentence in side), dtype=bool, count=len(side))
    if size == 0 or single.sum() < sets * size:
        raise InputError(
            f"Too few pairs to hold out: the corpus has {len(pairs)}, of which {single.sum()} repeat no sentence; "
            "add pairs, or give validation and test files."
        )
    chosen = np.random.RandomState(0).permutation(np.flatnonzero(single))[: sets * size]
    rest = np.setdiff1d(np.arange(len(pairs)), chosen)
    return [pairs.take(rest), *(pairs.take(part) for part in np.split(chosen, sets))]
