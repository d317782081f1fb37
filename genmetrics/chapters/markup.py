"""Results as text for a page. Whatever comes from a user's data is escaped here."""

import html
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from genmetrics.stats.bootstrap import Estimate


def plain(text: object) -> str:
    """Text that neither Markdown, HTML nor mathematics will interpret."""
    return re.sub(r"[!-+/:-@\[-`{-~\n]", lambda match: f"&#{ord(match[0])};", str(text))


def code(name: object) -> str:
    return f"<code>{plain(name)}</code>"


def listing(items: Iterable[str], empty: str = "none") -> str:
    *first, last = list(items) or [empty]
    return f"{', '.join(first)} and {last}" if first else last


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else {'matrix': 'matrices', 'series': 'series'}.get(noun, noun + 's')}"


def number(value: float, form: str = ".2f") -> str:
    if not math.isfinite(value):
        return "n/a"
    return format(value, form if form[0] == "," else "z" + form).replace("-", "−")


def estimate(found: Estimate, form: str = ".2f") -> str:
    if math.isnan(found.low):
        return number(found.value, form)
    return f"{number(found.value, form)} [{number(found.low, form)}, {number(found.high, form)}]"


def form_beside(found: Estimate, *limits: float) -> str:
    """Two decimals, or up to four where rounding would move an end of the interval onto a limit that decides."""
    pairs = [(end, limit) for end in (found.low, found.high) for limit in limits if abs(end - limit) > 1e-9]
    clear = (digits for digits in (2, 3) if all(round(end, digits) != limit for end, limit in pairs))
    return f".{next(clear, 4)}f"


def table(frame: pd.DataFrame, markup: Mapping[str, Any] | None = None, form: str = ".3g") -> str:
    """Cells are text, except in the columns for which `markup` has a function that gives HTML."""

    def cell(column: str, value: Any) -> str:
        if markup and column in markup:
            return f"<td>{markup[column](value)}</td>"
        if isinstance(value, bool) or not isinstance(value, int | float):
            return f"<td>{html.escape('' if pd.isna(value) else str(value))}</td>"
        text = (
            "–"
            if pd.isna(value)
            else number(value, ",.0f" if 1e3 <= abs(value) < 1e10 or isinstance(value, int) else form)
        )
        return f'<td class="number">{text}</td>'

    numeric = set(frame.select_dtypes("number"))
    head = "".join(f"""<th{' class="number"' * (name in numeric)}>{html.escape(str(name))}</th>""" for name in frame)
    body = "".join(f"<tr>{''.join(cell(*item) for item in row.items())}</tr>" for row in frame.to_dict("records"))
    ignore = "tex2jax_ignore mathjax_ignore"
    content = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="result-table {ignore}" tabindex="0">{content}</div>'


def badge(verdict: str) -> str:
    return f'<span class="verdict {verdict.replace(" ", "-")}">{verdict}</span>'


def bounds(above: float, below: float) -> str:
    if math.isfinite(above) and math.isfinite(below):
        return f"{number(above, '.3g')} to {number(below, '.3g')}"
    return f"> {above:g}" if math.isfinite(above) else f"< {below:g}"


def link(text: str, address: str) -> str:
    return (
        f'<a href="{html.escape(address)}">{text}</a>'
        if re.match("https?://", address)
        else plain(address or "no source")
    )
