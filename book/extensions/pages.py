"""From an executed notebook to the cells of its page: captions become figures, and foreign findings are left out."""

import re
from pathlib import Path
from typing import Any

from nbformat.v4 import new_markdown_cell

import genmetrics


def _marks(output: Any) -> dict[str, Any]:
    return output.get("metadata", {}).get("genmetrics", {})


def _figure(name: str, caption: str, folder: str, keep_finding: bool) -> str:
    """A caption opens with its finding in bold, and goes on to say what is drawn."""
    finding, description = re.fullmatch(r"(\*\*.*?\*\*)?\s*(.*)", " ".join(caption.split())).groups("")  # type: ignore[union-attr]
    alt = re.sub(r"\{[\w:]+\}`[^`]*`|[`*$\"\\]", "", description)
    files = ", ".join(f"{{download}}`{kind.upper()} <{folder}/{name}.{kind}>`" for kind in ("svg", "csv"))
    return (
        f'````{{figure}} {folder}/{name}.svg\n:name: {name}\n:alt: "{alt}"\n:figclass: result\n\n'
        f"{finding * keep_finding} {description} ({files})\n````"
    )


def _footer(name: str, repository: str) -> str:
    online = f", or [read it in the repository]({repository}/blob/main/notebooks/{name}.py)" * bool(repository)
    return (
        f'<p class="page-end"></p>\n\n{{download}}`Download this notebook <{name}.ipynb>`{online}. '
        f"To cite the page: The genmetrics contributors, *genmetrics* {genmetrics.__version__}, chapter `{name}`."
    )


def page_cells(notebook: Any, name: str, results: Path, repository: str) -> list[Any]:
    """`results` is the folder of the saved figures, as seen from the notebook."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    keep_findings = any(_marks(output).get("findings") for output in outputs)
    cells: list[Any] = []
    drawn: list[Any] = []  # the figures of the cell before
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        if "injected-parameters" in tags or ("finding" in tags and not keep_findings):
            continue
        if "caption" in tags:
            if drawn:
                cells[-1].outputs.remove(figure := drawn.pop())
                cells.append(
                    new_markdown_cell(_figure(_marks(figure)["figure"], cell.source, results.as_posix(), keep_findings))
                )
            continue
        if "parameters" in tags:
            tags.append("hide-input")
            cell.metadata["mystnb"] = {"code_prompt_show": "Show parameters", "code_prompt_hide": "Hide parameters"}
        drawn = [output for output in cell.get("outputs", []) if "figure" in _marks(output)]
        cells.append(cell)
        for output in [output for output in cell.get("outputs", []) if "report" in _marks(output)]:
            cell.outputs.remove(output)  # it names a folder of the machine that built the book
            file = f"{results.as_posix()}/{_marks(output)['report']}"
            cells.append(new_markdown_cell(f"{{download}}`Download the report <{file}>` that this page wrote."))
    return [*cells, new_markdown_cell(_footer(name, repository))]
