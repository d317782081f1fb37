"""What `genmetrics.book` shows and saves, and what the build makes of it."""

from pathlib import Path

import pandas as pd
import pytest
from nbformat import v4
from pages import page_cells

from genmetrics import book
from genmetrics.book import notebook, showing
from genmetrics.stats import Estimate


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0.1, 0.3, "[0.10, 0.30]"),
        (0.0, 0.3, "[0.00, 0.30]"),
        (0.002, 0.3, "[0.002, 0.300]"),
        (-0.0003, 0.3, "[−0.0003, 0.3000]"),
        (0.1, 0.998, "[0.100, 0.998]"),
    ],
)
def test_rounding_does_not_hide_which_side_of_a_limit_an_interval_is_on(low, high, shown):
    found = Estimate(0.2, low, high)
    assert notebook.with_interval(found, showing.form_beside(found, 0, 1)).endswith(shown)


def test_a_false_sentence_fails_only_the_build(monkeypatch):
    shown = []
    monkeypatch.setattr(notebook, "display", shown.append)
    book.check(False, "λ leads.")
    assert "λ leads." in shown[0].data
    monkeypatch.setenv("GENMETRICS_BUILD", "1")
    book.check(True, "λ leads.")
    with pytest.raises(AssertionError, match="λ leads"):
        book.check(False, "λ leads.")


def test_any_other_parameter_turns_the_findings_off():
    runs = pd.DataFrame(columns=["test_bleu", "test_loss", "pl_alpha", "log_norm"])

    def findings(study=None, metrics=None, target="test_bleu"):
        book.start("page", None, study)
        book.metrics(metrics, ["pl_alpha"], runs), book.target(target, runs)
        return book.findings()

    assert findings() and findings(metrics="PL_alpha")
    assert not (findings(study="seeds") or findings(metrics="log_norm") or findings(target="test_loss"))


def test_a_table_keeps_text_as_text(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(showing, "display", shown.append)
    book.start("page", tmp_path)
    book.table("t", pd.DataFrame({"<b>": [1.2345]}, pd.Index(["=<script>"], name="name")))
    assert "<script>" not in shown[0].data and "<b>" not in shown[0].data and "1.23" in shown[0].data
    assert (tmp_path / "page-t.csv").read_text() == "name,<b>\n'=<script>,1.2345\n"


def test_the_evidence_counts_unfinished_and_diverged_runs(monkeypatch):
    shown = []
    monkeypatch.setattr(showing, "display", shown.append)
    runs = pd.DataFrame({"run": list("aabbc"), "status": ["diverged"] * 2 + ["complete"] * 3})
    runs = runs.assign(corpus="multi30k", samples=100, width=32, depth=1)
    runs.attrs = {"planned_runs": 4, "study": "mine"}
    book.evidence(runs), book.evidence(runs[2:])
    assert "3 of 4 trained models (mine), of which 1 diverged" in shown[0].data and "diverged" not in shown[1].data


@pytest.mark.parametrize("ours", [True, False])
def test_a_page_keeps_its_findings_only_for_the_books_runs(ours):
    def marked(**marks):
        return v4.new_code_cell(outputs=[v4.new_output("display_data", metadata={"genmetrics": marks})])

    caption = v4.new_markdown_cell("**It wins.** A ranking.", metadata={"tags": ["caption"]})
    finding = v4.new_markdown_cell("We found it.", metadata={"tags": ["finding"]})
    cells = [marked(figure="a-b"), caption, finding, v4.new_code_cell(), caption, marked(findings=ours)]
    text = "\n".join(cell.source for cell in page_cells(v4.new_notebook(cells=cells), "a", Path("x"), "https://h/r"))
    assert text.count("A ranking. (") == 1 and "x/a-b.svg" in text and "x/a-b.csv" in text
    assert ("It wins" in text) == ("We found it" in text) == ours
    assert "https://h/r/blob/main/notebooks/a.py" in text
