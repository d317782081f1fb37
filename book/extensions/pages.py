"""From an executed notebook to the cells of its page: captions become figures, and links the book's references."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from nbformat.v4 import new_markdown_cell
from prose import ANCHOR, LINK, one_line, tags

import genmetrics


def _marks(output: Any) -> dict[str, Any]:
    return output.get("metadata", {}).get("genmetrics", {})


def labels_in(notebook: Any) -> dict[str, bool]:
    """Each anchor, and whether it is a figure's."""
    cells = (cell for cell in notebook.cells if cell.cell_type == "markdown")
    return {name: "caption" in tags(cell) for cell in cells for name in ANCHOR.findall(cell.source)}


def _myst(text: str, labels: Mapping[str, bool]) -> str:
    def link(match: re.Match[str]) -> str:
        words, file, anchor = match.groups("")
        if "://" in file or not anchor:
            return match[0]
        if anchor in labels:
            return f"{{numref}}`{anchor}`" if labels[anchor] else f"{{ref}}`{one_line(words)} <{anchor}>`"
        slug = re.sub(r"[^\w-]", "", unquote(anchor).lower())
        return f"[{words}]({file}#{slug})"

    return ANCHOR.sub(r"(\1)=", LINK.sub(link, text))


def _figure(name: str, caption: str, folder: str) -> str:
    """A caption opens with its finding in bold, and goes on to say what is drawn."""
    alt = re.sub(r"^\*\*.*?\*\*\s*|\{[\w:]+\}|\]\([^)]*\)|[`*$\"\\\[]", "", caption)
    files = ", ".join(f"{{download}}`{kind.upper()} <{folder}/{name}.{kind}>`" for kind in ("svg", "csv"))
    options = f':name: {name}\n:alt: "{alt}"\n:figclass: result'
    return f"````{{figure}} {folder}/{name}.svg\n{options}\n\n{caption} ({files})\n````"


def _footer(name: str, repository: str) -> str:
    online = f", or [read it in the repository]({repository}/blob/main/notebooks/{name}.py)" if repository else ""
    return (
        f'<p class="page-end"></p>\n\n{{download}}`Download this notebook <{name}.ipynb>`{online}. '
        f"To cite the page: The genmetrics contributors, *genmetrics* {genmetrics.__version__}, chapter `{name}`."
    )


def without_findings(cells: list[Any]) -> list[Any]:
    """For a book on other runs. A finding's anchors stay, since other pages link to them."""
    for cell in cells:
        if "caption" in tags(cell):
            cell.source = re.sub(r"(?s)\*\*.*?\*\*\s*", "", cell.source, count=1)
        elif "finding" in tags(cell):
            cell.source = "\n\n".join(match[0] for match in re.finditer(r'(?m)^#+ .*|<a id="[\w-]+"></a>', cell.source))
    return [cell for cell in cells if "check" not in tags(cell) and cell.source]


def _as_text(output: Any, results: str) -> str:
    """Markdown joins the page, so that a search finds its headings. A report's note names a folder of this machine."""
    if report := _marks(output).get("report"):
        return f"{{download}}`Download the report <{results}/{report}>` that this page wrote."
    return output.get("data", {}).get("text/markdown", "")


def _code(cell: Any, results: str) -> list[Any]:
    if "parameters" in tags(cell):
        tags(cell).append("hide-input")
        cell.metadata["mystnb"] = {"code_prompt_show": "Show parameters", "code_prompt_hide": "Hide parameters"}
    if cell.source.startswith("book.needs("):
        cell.metadata["tags"] = ["remove-input"]
    for data in (output["data"] for output in cell.outputs if "text/html" in output.get("data", {})):
        data["text/html"] = re.sub(r'(href="\w+)\.ipynb(?=[#"])', r"\1.html", data["text/html"])
    texts = [_as_text(output, results) for output in cell.outputs]
    cell.outputs = [output for output, text in zip(cell.outputs, texts, strict=True) if not text]
    return [cell, *map(new_markdown_cell, filter(None, texts))]


def page_cells(notebook: Any, name: str, results: Path, repository: str, labels: Mapping[str, bool]) -> list[Any]:
    """`results` is the folder of the saved figures, as seen from the notebook."""
    cells: list[Any] = []
    drawn: list[Any] = []  # the figures of the cell before
    for cell in notebook.cells:
        skipped = any(_marks(output).get("skipped") == "cell" for output in cell.get("outputs", []))
        if cell.cell_type == "code":
            drawn = [output for output in cell.outputs if "figure" in _marks(output)]
            if not skipped and not {"injected-parameters", "check"} & set(tags(cell)):
                cells += _code(cell, results.as_posix())
        elif "caption" not in tags(cell):
            cells.append(new_markdown_cell(_myst(cell.source, labels)))
        elif drawn:
            cells[-1].outputs.remove(figure := drawn.pop())
            caption = one_line(_myst(ANCHOR.sub("", cell.source), labels))
            cells.append(new_markdown_cell(_figure(_marks(figure)["figure"], caption, results.as_posix())))
    return [*cells, new_markdown_cell(_footer(name, repository))]
