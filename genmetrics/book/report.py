"""One self-contained page of a notebook's results, for someone who will not open the notebook."""

import base64
import html
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import pandas as pd
from IPython.display import HTML, display

import genmetrics
from genmetrics.book import showing
from genmetrics.book.notebook import NO_MATHS, note, page, save
from genmetrics.errors import counted
from genmetrics.system.terminal import printable
from genmetrics.tables.writing import to_csv

PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
<ul class="findings">{findings}</ul>
{body}
<footer>Made with genmetrics {version}.</footer>
</body>
</html>
"""


def _text(text: object) -> str:
    return html.escape(printable(" ".join(str(text).split())))


def _address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@dataclass
class Report:
    """Collects findings, headings, figures and tables; `write` puts them in one HTML file, with the findings first.

    All text is plain text. Findings, figures and tables are also shown in the notebook as they are added, and
    saved when the report is.
    """

    title: str
    _findings: list[str] = field(default_factory=list, init=False, repr=False)
    _body: list[str] = field(default_factory=list, init=False, repr=False)
    _heading: str = field(default="", init=False, repr=False)

    def __post_init__(self) -> None:
        page.held = True  # the last report stays whole until this one is

    def _add(self, part: str) -> None:
        self._body.append(self._heading + part)
        self._heading = ""

    def finding(self, lead: str, text: str = "") -> None:
        """A few words in bold, and what bears them out."""
        self._findings.append(found := f"<strong>{_text(lead)}</strong> {_text(text)}")
        display(HTML(f'<p class="{NO_MATHS}" style="overflow-wrap: anywhere">{found}</p>'))

    def section(self, heading: str, text: str = "") -> None:
        """A heading and a paragraph, for the file only. They are left out unless a figure or a table follows."""
        self._heading = f"<h2>{_text(heading)}</h2>" + (f"<p>{_text(text)}</p>" if text else "")

    def figure(self, name: str, data: Any, caption: str = "", lacking: str = showing.LACKING) -> None:
        """As `book.figure`. The caption is for the file only."""
        showing.figure(name, data, lacking)
        if page.output and not showing.is_empty(data):
            image = _address(page.files[f"{name}.png"], "image/png")
            self._add(
                f'<figure><img src="{image}" alt="{_text(caption or name)}">'
                f"<figcaption>{_text(caption)}</figcaption></figure>"
            )

    def table(
        self, name: str, data: Any, form: str = ".3g", lacking: str = showing.LACKING, *, folded: str = ""
    ) -> None:
        """As `book.table`. With `folded`, the file shows that title, and the table at a click."""
        showing.table(name, data, form, lacking)
        if not showing.is_empty(data):
            shown = showing.table_html(showing.flat(data), form)
            self._add(f"<details><summary>{_text(folded)}</summary>{shown}</details>" if folded else shown)

    def write(self, **tables: pd.DataFrame) -> None:
        """Save the page as NOTEBOOK-report.html in `output`, if there is one, with these tables in it as CSV."""
        if not page.output:
            return
        links = []
        for name, table in tables.items():
            if not table.empty:
                save({f"{name}.csv": (content := to_csv(showing.flat(table)).encode())})
                links.append(
                    f'<li><a download="{name}.csv" href="{_address(content, "text/csv")}">{name}.csv</a>, '
                    f"{counted(len(table), 'row')}</li>"
                )
        document = PAGE.format(
            title=_text(self.title),
            style=files("genmetrics.book").joinpath("report.css").read_text("utf-8"),
            findings="".join(f"<li>{found}</li>" for found in self._findings),
            body="\n".join(self._body) + (f"<h2>The numbers</h2><ul>{''.join(links)}</ul>" if links else ""),
            version=genmetrics.__version__,
        )
        page.held = False
        save(page.files | {"report.html": document.encode("utf-8", "backslashreplace")})
        file = f"{page.name}-report.html"
        note(f"The report is {page.output / file}", report=file)
