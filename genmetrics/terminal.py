"""Text that a terminal shows and does not obey."""

import re

# C0 and C1 controls, line and paragraph separators, and the marks that reorder the text after them
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """One line, with each control character spelt out as Python would write it."""
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))
