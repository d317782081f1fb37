"""Which way a column points. The names that say so are a closed list, and any other has no direction."""

import re

from genmetrics.metrics.catalogue import lookup
from genmetrics.tables.names import words

# A name is known if it ends in one of these, whatever it says before about the data or the split...
LOWER = (
    r"(log)?loss(es)?|err(ors?)?|perplexity|ppl|nll|(neg|negative) log ?lik(elihood)?|[wct]er|r?mse|mae|s?mape|bp[bcd]"
    r"|bits per \w+|fid|ece|brier|regret|b?ce|xent|cross ?entropy|kld?( div(ergence)?)?|misclassification"
    r"|(^|generali[sz]ation )gap"
)
HIGHER = (
    r"acc(uracy)?|(sacre)?bleu|chrf|comet|meteor|rouge( ?l(sum)?)?|f 1|auc|auroc|m ?ap|mrr|ndcg|mcc"
    r"|matthews correlation|precision|recall|reward|exact match|em|pass( at)? \d+|win rate"
    r"|margin( p| positive)?|sigma( mag)?"
)
# ...and goes on with nothing but these.
ENDINGS = (
    r"\d+|top|at|rate|score|norm|none|mean|avg|macro|micro|weighted|epoch|step|train(ing)?|val(id(ation)?)?|dev|test"
    r"|eval|dataloader|idx|percent|best|final"
)
# These make something else of it.
TURNS = re.compile(
    r"\b(inv(erse)?|minus|delta|diff|change|drop|gain|improvement|std|stdev|var|variance|rank|to|per(?! (byte|char)))\b"
)
COMPLEMENT = re.compile(r"\(?1(00)? ?[-−](?!shot)")
NEGATED = re.compile(r"\bneg(ative)?\b(?! log ?lik)")
KNOWN = {sign: re.compile(rf"\b({names})( ({ENDINGS}))*$") for sign, names in ((-1, LOWER), (1, HIGHER))}


def direction(name: str) -> int:
    """1 if higher is better, −1 if lower is, and 0 if the name does not say."""
    if metric := lookup(name):
        return 1 if metric.larger_is_better else -1
    if ("↑" in name) != ("↓" in name):
        return 1 if "↑" in name else -1
    text = words(re.sub(r"\s*\(.*\)$", "", name))
    sign = next((sign for sign, known in KNOWN.items() if known.search(text)), 0)
    if TURNS.search(text) or COMPLEMENT.match(name):
        return 0
    if NEGATED.search(text):  # scikit-learn's negated losses are known, and no other negation is
        return 1 if sign == -1 and re.search(r"(loss|error|brier score)$", text) else 0
    return sign


def mentions_score(name: str) -> bool:
    """Whether a name that may have no direction holds that of a score, as `1-acc` and `bleu_gain` do."""
    return bool(re.search(rf"\b({HIGHER})\b", words(name)))
