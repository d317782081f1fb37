"""What every notebook needs: checked parameters, quoted numbers, and figures and tables that are shown and saved."""

from genmetrics.book.notebook import check, findings, metrics, published, quote, start, target
from genmetrics.book.showing import evidence, figure, note, table, verdicts

__all__ = [
    "check",
    "evidence",
    "figure",
    "findings",
    "metrics",
    "note",
    "published",
    "quote",
    "start",
    "table",
    "target",
    "verdicts",
]
