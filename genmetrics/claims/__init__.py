"""A named rule for each claim and each prediction, and the verdicts that they give."""

from genmetrics.claims.verdicts import Verdict, judge, names

__all__ = ["Verdict", "judge", "names"]
