"""What every notebook needs: checked parameters, checked findings, and figures and tables that are shown and saved."""

from genmetrics.book.checks import check, needs
from genmetrics.book.model_findings import model_findings, named_models
from genmetrics.book.notebook import note
from genmetrics.book.parameters import flag, metrics, published, start, target
from genmetrics.book.report import Report
from genmetrics.book.showing import embed, evidence, figure, table
from genmetrics.book.table_findings import table_findings
from genmetrics.book.verdicts import verdicts

__all__ = [
    "Report",
    "check",
    "embed",
    "evidence",
    "figure",
    "flag",
    "metrics",
    "model_findings",
    "named_models",
    "needs",
    "note",
    "published",
    "start",
    "table",
    "table_findings",
    "target",
    "verdicts",
]
