"""Which way a column outside the catalogue points, by its name."""

import re

LOWER = re.compile(
    r"\b(\w*(?<!\bg)loss(es)?|err(ors?)?|perplexity|ppl|nll|[wct]er|r?mse|map?e|bp[bcd]|bits per \w+|fid|gap"
    r"|ece|brier|regret|ce|xent|cross ?entropy|neg(ative)? log ?lik\w*)\b|↓"
)
HIGHER = re.compile(r"\b(acc(uracy)?|\w*bleu|chrf|f 1|auc|auroc|rouge|precision|recall|reward|exact match)\b|↑")
CHANGE = re.compile(r"\b(reduction|improvement|decrease|drop|gain|delta|inverse|minus|deficit|std|stdev|variance)\b")
COMPLEMENT = re.compile(r"(?i)\(?1(00)? ?[-−] ?((val|test|train|eval).)?(acc|bleu|chrf|f1|auc|err)")  # not 1-shot acc
STORED_SCORE = re.compile(r"(?!neg|minus|1 ?-).*_(bleu|chrf|loss)")  # whatever its set is called
NEGATED_LOSS = re.compile(r"neg(ative)? (.+ )?(loss|error|r?mse|mae|brier score)")  # not a metric such as neg_gap
ROOM_TO_ERR = re.compile(r"margin(_p\d\d|_positive)?|sigma(_mag)?")  # a study's columns behind the bounds


def words(name: object) -> str:
    """`valLoss`, `Val Loss` and `val/loss` are all "val loss"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|[↑↓]", spaced.casefold()))


def directions(name: str) -> set[bool]:
    """Whether lower is better, by the name alone: empty if it does not say, and both if it could be either."""
    text = words(name)
    if arrows := {mark == "↓" for mark in "↑↓" if mark in text}:
        return arrows
    found = {lower for lower, pattern in ((True, LOWER), (False, HIGHER)) if pattern.search(text)}
    if found and (CHANGE.search(text) or COMPLEMENT.match(str(name))):
        return {True, False}
    if found == {True} and re.search(r"\bneg(ative)?\b(?! log ?lik)", text):  # scikit-learn's `neg_log_loss`
        return {False}
    return found


def score_directions(name: str) -> set[bool]:
    """`directions` for the columns of a study, where the name of a test set says nothing."""
    stored = STORED_SCORE.fullmatch(name)
    return directions(stored[1] if stored else name)


def predictor_directions(name: str) -> set[bool]:
    """The same for a column that is to predict a score. Lower is better, unless it is itself named like one."""
    if ROOM_TO_ERR.fullmatch(name):
        return {False}
    if not HIGHER.search(text := words(name)):
        return directions(name) if NEGATED_LOSS.fullmatch(text) else {True}
    return score_directions(name) | ({True} if re.match(r"neg(ative)?\b", text) and "↑" not in text else set())
