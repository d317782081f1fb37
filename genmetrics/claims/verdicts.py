"""`judge`: run the rules on the stored evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from genmetrics.claims import papers, predictions  # noqa: F401  (they register their rules)
from genmetrics.claims.evidence import Evidence
from genmetrics.claims.rules import FAILS, HOLDS, OPEN, RULES, Finding, by_part, overall
from genmetrics.errors import choose
from genmetrics.runs.loading import Studies

TOO_CLOSE = "too close to call"
COLUMNS = ["part", "reading", "value", "low", "high", "n", "above", "below", "verdict"]


@dataclass(frozen=True)
class Verdict:
    kind: str  # "claim" or "prediction"
    number: int
    text: str
    source: str
    statistic: str  # the rule in words
    verdict: str
    remarks: list[str]  # what that one word hides
    findings: pd.DataFrame  # a row per part and reading, with the bounds `above` and `below` that the claim needs


def cautious(finding: Finding) -> Finding:
    """With its interval 5% longer, about what other resamples could do to it. A claim's verdict must survive that."""
    found = finding.estimate
    slack = 0.05 * (found.high - found.low) / 2
    return replace(finding, estimate=replace(found, low=found.low - slack, high=found.high + slack))


def remarks(findings: list[Finding]) -> list[str]:
    verdict, parts = overall(findings), by_part(findings)
    applies = {
        "untrained weights pass too": verdict == HOLDS and any(f.verdict == HOLDS for f in findings if not f.counts),
        "though a part does" if verdict == FAILS else "a part holds": verdict != HOLDS and {HOLDS} in parts,
        "depends on the reading": verdict == OPEN and any(len(part) > 1 and part & {HOLDS, FAILS} for part in parts),
    }
    return [text for text, true in applies.items() if true]


def _judge(name: str, evidence: Evidence) -> Verdict:
    claim = RULES[name]
    available = all(map(evidence.has, claim.tables))
    findings = list(claim.rule(*map(evidence.table, claim.tables))) if available else []
    if own_runs := evidence.study and any(map(evidence.studies, claim.tables)):
        findings = [replace(one, by_value=False) for one in findings]  # that was agreed for the book's design alone
    judged = [cautious(one) if claim.kind == "claim" else one for one in findings]  # a prediction's rule is fixed
    words = [
        "control" if not one.counts else TOO_CLOSE if one.verdict != wider.verdict else one.verdict
        for one, wider in zip(findings, judged, strict=True)
    ]
    rows = [
        (one.part, one.reading, *vars(one.estimate).values(), one.above, one.below, word)
        for one, word in zip(findings, words, strict=True)
    ]
    table = pd.DataFrame(rows, columns=COLUMNS)
    if available:
        table.attrs = evidence.provenance(claim.tables)
    notes = [TOO_CLOSE] if overall(judged) != overall(findings) else remarks(judged)
    if own_runs and overall(judged) == OPEN and not table["low"][table["verdict"] != "control"].notna().any():
        notes.append("the study lacks runs for it")
    notes += ["provisional" if available else "not yet run"] * (not all(map(evidence.is_complete, claim.tables)))
    return Verdict(claim.kind, claim.number, claim.text, claim.source, claim.statistic, overall(judged), notes, table)


def names(kind: str = "claim") -> list[str]:
    """The names of the rules for the papers' sixteen claims or, with "prediction", for our seven predictions."""
    kind = choose("kind", kind, ["claim", "prediction"])
    return [name for name, claim in RULES.items() if claim.kind == kind]


def judge(
    rules: str | Sequence[str], study: Studies | None = None, survey: str | Path | None = None
) -> dict[str, Verdict]:
    """Run the named rules on the book's runs and models, or on your `study` and `survey`.

    Each verdict has `verdict` ("holds", "does not hold" or "inconclusive"), `remarks`, the rule in words as
    `statistic`, and a table of `findings` with a row for each part and reading.
    """
    evidence = Evidence(study, survey)
    asked = [choose("rule", name, RULES) for name in ([rules] if isinstance(rules, str) else rules)]
    return {name: _judge(name, evidence) for name in asked}
