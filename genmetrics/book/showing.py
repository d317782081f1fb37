"""Figures, tables and verdicts: shown in the notebook, and saved in its `output`. A user's text is escaped here."""

import html
import io
import math
import re
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Image, display

from genmetrics.book.notebook import number, page, record, save, with_interval
from genmetrics.claims.verdicts import Verdict
from genmetrics.plots.style import level, styled
from genmetrics.stats.bootstrap import Estimate
from genmetrics.tables.writing import to_csv

NO_MATHS = "tex2jax_ignore mathjax_ignore"
LACKING = "These runs do not include what this needs."


def aside(text: str) -> HTML:
    return HTML(f'<p class="aside {NO_MATHS}">{html.escape(text)}</p>')


def note(text: str) -> None:
    """Show plain text as an aside."""
    display(aside(text))


def evidence(*tables: pd.DataFrame) -> None:
    """Say which runs or pretrained models a page rests on, and how large they are."""
    page.source = tables[0].attrs
    parts = []
    for rows in tables:
        if "hub_id" in rows:
            models = rows.drop_duplicates("hub_id")
            parts.append(f"{models['measured'].sum()} pretrained models, of {len(models)} listed")
        else:
            done, planned = rows["run"].nunique(), rows.attrs["planned_runs"]
            names = rows.attrs["study"].replace(" ", ", ")
            diverged = rows["run"][rows["status"] == "diverged"].nunique()
            parts.append(
                f"{f'{done} of ' * (done < planned)}{planned} trained models ({names})"
                + f", of which {diverged} diverged, with no final values to compare" * (diverged > 0)
            )
    text = f"Evidence: {'; '.join(parts)}."
    if runs := [rows.drop_duplicates("run") for rows in tables if "run" in rows]:
        every = pd.concat([rows[["corpus", "samples", "width", "depth"]] for rows in runs])
        pairs, width, depth = (
            " to ".join(dict.fromkeys(map(level, every[name].agg(["min", "max"])))) for name in every.columns[1:]
        )
        text += f" Training pairs: {pairs} (the paper had 160,000 and up). Width: {width} (256 and up). Depth: {depth}."
        text += " The toy grammar supports no finding." * ("toy" in set(every["corpus"]))
    note(text + " Paragraphs that interpret results speak of the book's own runs and settings." * (not page.as_written))


def flat(data: pd.DataFrame | pd.Series | Mapping[str, Any]) -> pd.DataFrame:
    if isinstance(data, Mapping):
        parts = [flat(part).assign(panel=name) for name, part in data.items()]
        return (
            pd.concat(parts, ignore_index=True).pipe(lambda t: t[["panel", *t.columns.drop("panel")]])
            if parts
            else pd.DataFrame()
        )
    table = pd.DataFrame(data)
    table = table.set_axis(
        [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table], axis=1
    )
    unnamed = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    return table.reset_index(drop=unnamed, allow_duplicates=True)


def is_empty(data: Any) -> bool:
    return (
        all(map(is_empty, data.values()))
        if isinstance(data, Mapping)
        else not pd.DataFrame(data).notna().any(axis=None)
    )


@styled
def figure(name: str, data: pd.DataFrame | pd.Series | Mapping[str, Any], lacking: str = LACKING) -> None:
    """Show the current figure, and save it as PNG and SVG with its `data` (a table, or one per panel) as CSV.

    In the built book, the next cell is its caption if it is tagged `caption`. Without data, it shows `lacking`.
    """
    drawn, files = plt.gcf(), {"png": io.BytesIO(), "svg": io.BytesIO()}
    plt.close(drawn)
    if is_empty(data):
        return note(lacking)
    drawn.savefig(files["png"], format="png", dpi=200)
    if page.output:
        drawn.set_layout_engine("none")
        drawn.savefig(files["svg"], format="svg", metadata={"Date": None})
        for kind, file in files.items():
            save(f"{name}.{kind}", file.getvalue())
        save(f"{name}.csv", to_csv(flat(data)).encode())
    display(Image(files["png"].getvalue(), width=620), metadata={"genmetrics": {"figure": f"{page.name}-{name}"}})


def table_html(table: pd.DataFrame, form: str = ".3g", markup: Mapping[str, Any] | None = None) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return re.sub(r"(?<=\w_)", "<wbr>", html.escape(str(value)))
        return number(value, ",.0f" if 1e3 <= abs(value) < 1e10 or isinstance(value, int) else form)

    numeric = [f".col{place}" for place, kind in enumerate(table.dtypes) if pd.api.types.is_numeric_dtype(kind)]
    style = table.astype(object).style.format(cell, na_rep="–").format_index(cell, axis=1).hide()
    for name, function in (markup or {}).items():
        style = style.format(function, subset=name)
    style = style.set_table_styles([{"selector": ", ".join(numeric), "props": "text-align: right"}] if numeric else [])
    return f'<div class="result-table {NO_MATHS}" tabindex="0">{style.to_html()}</div>'


def table(name: str, data: pd.DataFrame | pd.Series, form: str = ".3g", lacking: str = LACKING) -> None:
    """Show a table with its numbers in this format, and save it as CSV. An empty one shows `lacking`."""
    if is_empty(data):
        return note(lacking)
    save(f"{name}.csv", to_csv(flat(data)).encode())
    display(HTML(table_html(flat(data), form)))


def _badge(verdict: str) -> str:
    return f'<span class="verdict {verdict.replace(" ", "-")}">{verdict}</span>'


def form_beside(found: Estimate, *limits: float) -> str:
    """Two decimals, or up to four where rounding would move an end of the interval onto a limit that decides."""
    pairs = [(end, limit) for end in (found.low, found.high) for limit in limits if abs(end - limit) > 1e-9]
    clear = (digits for digits in (2, 3) if all(round(end, digits) != limit for end, limit in pairs))
    return f".{next(clear, 4)}f"


def _details(judged: Verdict) -> str:
    rows, estimates = [], {}
    for one in judged.findings.itertuples():
        found, test = Estimate(one.value, one.low, one.high, one.n), ": ".join(filter(None, [one.part, one.reading]))
        estimates[f"{judged.kind}_{judged.number}." + re.sub(r"[^\w.+−]+", "_", test)] = found
        bounds = ((">", one.above), ("<", one.below))
        needs = ", ".join(f"{sign} {number(bound, '.3g')}" for sign, bound in bounds if math.isfinite(bound))
        rows.append((test, with_interval(found, form_beside(found, one.above, one.below)), needs, one.verdict))
    record(estimates, judged.findings)
    save(f"{judged.kind}-{judged.number}.csv", to_csv(judged.findings).encode())
    shown = pd.DataFrame(rows, columns=["test", "estimate [95%]", "needs", "verdict"])
    return table_html(shown, markup={"verdict": _badge}) if rows else "<p>These runs give no estimate.</p>"


def _link(one: Verdict, text: object) -> str:
    return f'<a href="verdicts.html#claim-{one.number}">{text}</a>' if one.kind == "claim" else str(text)


def _card(one: Verdict) -> str:
    title, source = _link(one, f"{one.kind.capitalize()} {one.number}"), f"({one.source})" * bool(one.source)
    return (
        f'<div class="claim"><p><strong>{title}.</strong> {one.text} {source} {_badge(one.verdict)} '
        f"<small>{'; '.join(one.remarks)}</small></p><details><summary>Rule and estimates</summary>"
        f"<p>{one.statistic}</p>{_details(one)}</details></div>"
    )


def verdicts(judged: Mapping[str, Verdict], brief: bool = False) -> None:
    """Show what `claims.judge` gave: a card for each, with its rule and estimates, or with `brief` one table."""
    if not brief:
        return display(*(HTML(_card(one)) for one in judged.values()))
    plain = pd.DataFrame(
        [(one.kind, one.number, name, one.text, one.verdict, "; ".join(one.remarks)) for name, one in judged.items()],
        columns=["kind", "number", "rule", "text", "verdict", "remarks"],
    )
    save("verdicts.csv" if "claim" in set(plain["kind"]) else "predictions.csv", to_csv(plain).encode())
    shown = {
        "": [_link(one, one.number) for one in judged.values()],
        "what is claimed": plain["text"],
        "verdict": plain["verdict"].map(_badge) + "<br><small>" + plain["remarks"] + "</small>",
    }
    display(HTML(table_html(pd.DataFrame(shown), markup={"": str, "verdict": str})))
