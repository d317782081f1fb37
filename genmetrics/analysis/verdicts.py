"""How estimates become verdicts. The rules are the same for every claim."""

import math
from dataclasses import dataclass

from genmetrics.analysis.bootstrap import Estimate

HOLDS, FAILS, OPEN = "holds", "does not hold", "inconclusive"


@dataclass(frozen=True)
class Finding:
    """One part of a claim under one reading of it. The claim says that the estimate lies between the two bounds."""

    part: str
    reading: str
    estimate: Estimate
    above: float = 0.0
    below: float = math.inf
    counts: bool = True  # False for a control, which is shown beside the claim

    @property
    def verdict(self) -> str:
        if self.above < self.estimate.low and self.estimate.high < self.below:
            return HOLDS
        return FAILS if self.estimate.high <= self.above or self.estimate.low >= self.below else OPEN


def _by_part(findings: list[Finding]) -> list[set[str]]:
    readings: dict[str, set[str]] = {}
    for finding in findings:
        if finding.counts:
            readings.setdefault(finding.part, set()).add(finding.verdict)
    return list(readings.values())


def overall(findings: list[Finding]) -> str:
    """A part is settled only if all its readings agree. A claim holds if every part does, and fails if any does."""
    parts = _by_part(findings)
    if {FAILS} in parts:
        return FAILS
    return HOLDS if parts and all(verdicts == {HOLDS} for verdicts in parts) else OPEN


def is_split(findings: list[Finding]) -> bool:
    """Whether a claim is open because one reading confirms it and another refutes it, and not for want of runs."""
    return overall(findings) == OPEN and any({HOLDS, FAILS} <= verdicts for verdicts in _by_part(findings))
