"""What every notebook needs: checked parameters, quoted numbers, and figures and tables that are shown and saved."""

from genmetrics.book.frames import embed
from genmetrics.book.models import model_findings, named_models
from genmetrics.book.notebook import check, findings, metrics, published, quote, start, target
from genmetrics.book.report import Report
from genmetrics.book.results import table_findings
from genmetrics.book.showing import evidence, figure, note, table, verdicts

__all__ = [
    "Report",
    "check",
    "embed",
    "evidence",
    "figure",
    "findings",
    "metrics",
    "model_findings",
    "named_models",
    "note",
    "published",
    "quote",
    "start",
    "table",
    "table_findings",
    "target",
    "verdicts",
]
