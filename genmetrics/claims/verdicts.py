"""`judge`: run the rules on the stored evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from genmetrics.claims import fine_tuning, papers, predictions, pruning, search  # noqa: F401  (they register their rules)
from genmetrics.claims.evidence import PAPERS_RATES, Evidence
from genmetrics.claims.rules import FAILS, HOLDS, OPEN, RULES, UNTESTED, Finding, by_part, overall
from genmetrics.errors import choose
from genmetrics.runs.loading import Studies

TOO_CLOSE = "too close to call"
AS_STATED = ("", "peak", "peak, paper's sign")  # the readings that are the papers' own
COLUMNS = ["part", "reading", "value", "low", "high", "n", "above", "below", "verdict"]


@dataclass(frozen=True)
class Verdict:
    kind: str
    number: int
    text: str
    source: str
    statistic: str  # the rule in words
    verdict: str  # under every reading
    remarks: list[str]  # what that one word hides
    findings: pd.DataFrame  # a row per part and reading, with the bounds `above` and `below` that the claim needs
    as_stated: str = ""  # of a paper's claim: with its own fit, sign and rates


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


def _decide(findings: list[Finding], lacks_models: bool) -> str:
    estimates = (one.estimate.value if one.by_value else one.estimate.low for one in findings if one.counts)
    verdict = overall(findings)
    return UNTESTED if verdict == OPEN and (lacks_models or all(map(math.isnan, estimates))) else verdict


def _judge(name: str, evidence: Evidence) -> Verdict:
    claim = RULES[name]
    available, complete = (all(map(test, claim.tables)) for test in (evidence.has, evidence.is_complete))
    findings, stated = list(claim.rule(*map(evidence.table, claim.tables))) if available else [], []
    if evidence.study and any(map(evidence.studies, claim.tables)):
        findings = [replace(one, by_value=False) for one in findings]  # that was agreed for the book's design alone
    if available and claim.kind == "claim":
        narrowed = not evidence.study and set(claim.tables) & set(PAPERS_RATES)
        again = claim.rule(*map(evidence.as_stated, claim.tables)) if narrowed else findings
        stated = [replace(one, reading="as stated") for one in again if one.reading in AS_STATED]
    judged = [cautious(one) if claim.kind == "claim" else one for one in findings]  # a prediction's rule is fixed
    rows = [
        (one.part, one.reading, *vars(one.estimate).values(), one.above, one.below,
         "control" if not one.counts else TOO_CLOSE if one.verdict != wider.verdict else one.verdict)
        for one, wider in zip(stated + findings, [*map(cautious, stated), *judged], strict=True)
    ]  # fmt: skip
    table = pd.DataFrame(rows, columns=COLUMNS)
    if available:
        table.attrs = evidence.provenance(claim.tables)
    lacks_models = "pretrained" in claim.tables and not complete
    verdict = _decide(judged, lacks_models)
    notes = [TOO_CLOSE] if overall(judged) != overall(findings) else remarks(judged)
    if verdict == UNTESTED:
        notes = ["most of its models are not measured" if lacks_models else "the study lacks runs for it"]
    elif not complete:
        notes.append("provisional")
    as_stated = _decide(list(map(cautious, stated)), lacks_models) if claim.kind == "claim" else ""
    return Verdict(
        claim.kind, claim.number, claim.text, claim.source, claim.statistic, verdict, notes, table, as_stated
    )


def names(kind: str = "claim") -> list[str]:
    """The names of the rules for the papers' sixteen claims; with "prediction", for ours about the interventions; and
    with the name of another experiment, such as "search", for ours about that."""
    kind = choose("kind", kind, dict.fromkeys(claim.kind for claim in RULES.values()))
    return [name for name, claim in RULES.items() if claim.kind == kind]


def judge(
    rules: str | Sequence[str], study: Studies | None = None, survey: str | Path | None = None
) -> dict[str, Verdict]:
    """Run the named rules on the book's runs and models, or on your `study` and `survey`.

    Each verdict has `verdict` ("holds", "does not hold", "inconclusive" or "not tested"), `remarks`, the rule in
    words as `statistic`, and a table of `findings` with a row for each part and reading. That verdict is under every
    reading; a paper's claim also has one `as_stated`, with the paper's own fit, sign and range of learning rates.
    """
    evidence = Evidence(study, survey)
    asked = [choose("rule", name, RULES) for name in ([rules] if isinstance(rules, str) else rules)]
    return {name: _judge(name, evidence) for name in asked}
