"""A whole HTML page inside a notebook."""

import html

from IPython.display import HTML, display

from genmetrics.book.notebook import save


def embed(name: str, page: str, title: str) -> None:
    """Show a page in a frame, which keeps its scripts apart from the book's, and save it in `output`."""
    save(f"{name}.html", page.encode())
    frame = f'class="explorer" style="width: 100%; height: 860px; border: 0" title="{html.escape(title)}"'
    display(HTML(f'<div><iframe {frame} srcdoc="{html.escape(page)}"></iframe></div>'))
