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


def overall(findings: list[Finding]) -> str:
    """A part is settled only if all its readings agree. A claim holds if every part does, and fails if any does."""
    readings: dict[str, set[str]] = {}
    for finding in findings:
        if finding.counts:
            readings.setdefault(finding.part, set()).add(finding.verdict)
    if {FAILS} in readings.values():
        return FAILS
    return HOLDS if readings and all(verdicts == {HOLDS} for verdicts in readings.values()) else OPEN
