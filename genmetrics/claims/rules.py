"""What a rule is, and how its estimates become a verdict. That step is the same for every rule."""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from genmetrics.stats.bootstrap import Estimate

HOLDS, FAILS, OPEN, UNTESTED = "holds", "does not hold", "inconclusive", "not tested"
FIT_RULES = ("peak", "median", "textbook")  # every claim about a fit is judged under all three


@dataclass(frozen=True)
class Finding:
    """One part of a claim under one reading of it. The claim says that the estimate lies between the two bounds."""

    part: str
    reading: str
    estimate: Estimate
    above: float = 0.0
    below: float = math.inf
    counts: bool = True  # False for a control on untrained weights, which is shown beside the claim
    by_value: bool = False  # True where the design has one seed, and so no interval

    @property
    def verdict(self) -> str:
        low, high = (self.estimate.value,) * 2 if self.by_value else (self.estimate.low, self.estimate.high)
        if self.above < low and high < self.below:
            return HOLDS
        return FAILS if high <= self.above or low >= self.below else OPEN


Findings = Iterator[Finding]
Rule = Callable[..., Findings]


@dataclass(frozen=True)
class Claim:
    kind: str  # "claim" for one of the papers'; for ours, "prediction" (of the interventions) or the experiment
    number: int
    text: str
    source: str
    rule: Rule  # its parameters name the tables that it reads

    @property
    def statistic(self) -> str:
        return " ".join(inspect.cleandoc(self.rule.__doc__ or "").split())

    @property
    def tables(self) -> list[str]:
        return list(inspect.signature(self.rule).parameters)


RULES: dict[str, Claim] = {}


def register(kind: str, number: int, text: str, source: str = "") -> Callable[[Rule], Rule]:
    def add(rule: Rule) -> Rule:
        RULES[rule.__name__] = Claim(kind, number, text, source, rule)
        return rule

    return add


def by_part(findings: list[Finding]) -> list[set[str]]:
    readings: dict[str, set[str]] = {}
    for finding in findings:
        if finding.counts:
            readings.setdefault(finding.part, set()).add(finding.verdict)
    return list(readings.values())


def overall(findings: list[Finding]) -> str:
    """A part is settled only if all its readings agree. A claim holds if every part does, and fails if any does."""
    parts = by_part(findings)
    if {FAILS} in parts:
        return FAILS
    return HOLDS if parts and all(verdicts == {HOLDS} for verdicts in parts) else OPEN
