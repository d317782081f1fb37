"""A named rule for each claim and each prediction, and the verdicts that they give."""
