"""How estimates become verdicts. The rules are the same for every claim."""

import math
from dataclasses import dataclass, replace

from genmetrics.stats.bootstrap import Estimate

HOLDS, FAILS, OPEN = "holds", "does not hold", "inconclusive"
TOO_CLOSE = "too close to call"


@dataclass(frozen=True)
class Finding:
    """One part of a claim under one reading of it. The claim says that the estimate lies between the two bounds."""

    part: str
    reading: str
    estimate: Estimate
    above: float = 0.0
    below: float = math.inf
    counts: bool = True  # False for a control on untrained weights, which is shown beside the claim
    remark: str = ""  # what a reader who sees only the claim's verdict should also know

    @property
    def verdict(self) -> str:
        low, high = self.estimate.low - self.estimate.low_slack, self.estimate.high + self.estimate.high_slack
        if self.above < low and high < self.below:
            return HOLDS
        return FAILS if high <= self.above or low >= self.below else OPEN

    def as_drawn(self) -> "Finding":
        """With no allowance for the bootstrap's own randomness."""
        return replace(self, estimate=replace(self.estimate, low_slack=0.0, high_slack=0.0))

    @property
    def too_close(self) -> bool:
        return self.verdict != self.as_drawn().verdict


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


def remarks(findings: list[Finding]) -> list[str]:
    """What qualifies a claim's verdict, and why it is open if that is not plain want of runs."""
    verdict, parts = overall(findings), _by_part(findings)
    split = any({HOLDS, FAILS} <= verdicts for verdicts in parts)
    applies = {
        "untrained weights pass too": verdict == HOLDS and any(f.verdict == HOLDS for f in findings if not f.counts),
        "a part of it does": verdict == FAILS and {HOLDS} in parts,
        "depends on the reading": verdict == OPEN and split,
        TOO_CLOSE: verdict == OPEN and overall([one.as_drawn() for one in findings]) != OPEN,
    }
    return [one.remark for one in findings if one.remark] + [text for text, true in applies.items() if true]
