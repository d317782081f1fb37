"""Text that a terminal shows and does not obey."""

import re
from collections.abc import Sequence
from pathlib import PurePath

# C0 and C1 controls, line and paragraph separators, the marks that reorder the text after them, and lone surrogates
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, keep: str = "") -> str:
    """The text with each control character, but those in `keep`, spelt out as Python would write it."""
    return CONTROLS.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], str(text))


def shorten(text: str, width: int) -> str:
    """Cut from the front, since paths and the names of matrices differ at the end."""
    return text if len(text) <= width else f"...{text[3 - width :]}"


def short_names(paths: Sequence[str], width: int = 40) -> list[str]:
    """The fewest last parts of each path that tell them all apart; numbered, if those are too long to."""
    parts = [PurePath(re.sub(r"models--.*--(.*)[/\\]snapshots[/\\]\w+", r"\1", path)).parts for path in paths]
    for count in range(1, max(map(len, parts), default=0) + 1):
        names = [shorten(str(PurePath(*one[-count:])), width) for one in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{number}: {shorten(path, width - 4)}" for number, path in enumerate(paths, 1)]
