# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Verdicts
#
# Sixteen claims of the two papers, each judged by a rule in code. The rules were fixed when only a dozen runs of the
# suite had been trained.
#
# A rule gives an estimate with a 95% interval, from a bootstrap over groups of runs that share a sample size and a
# learning rate. A part of a claim **holds** if the whole interval is where the claim needs it, and **does not hold** if
# none of it is. Anything else is **inconclusive**, as is an estimate from fewer than four groups. Where a part can be
# read in several ways, the readings must agree. A claim holds if all its parts do, and does not hold if any part does
# not.
#
# An interval that clears its limit by less than the bootstrap's own randomness is **too close to call**, which counts
# as inconclusive. This one safeguard is younger than the rules: without it, a verdict changed with the random seed.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # the candidates for the advice; None takes all that need only the weights, under both xmin rules
target = "test_bleu"  # what the advice is about; the claims have their own targets
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
from genmetrics.chapters import Chapter
from genmetrics.chapters.passages import CANDIDATES, advised, past_the_best_rate, show_advice
from genmetrics.stats.claims import CLAIMS

chapter = Chapter("verdicts", study, output)
metrics, target = chapter.metrics(metrics, CANDIDATES), chapter.target(target)
chapter.scale("everything")

# %% [markdown]
# ## Which metric, when
#
# For each kind of comparison, here is the metric from the weights with the highest mean correlation with quality.
# Beside it are a guess that needs no metric, and the validation loss, which needs data. The metric was picked on the
# same models that score it, so expect somewhat less from it on yours.

# %% tags=["remove-input"]
advice = advised(chapter, metrics, target)
show_advice(chapter, advice)
chapter.say(past_the_best_rate(chapter, advice, target))

# %% [markdown]
# ## The claims

# %% tags=["remove-input"]
chapter.claims(*CLAIMS, anchored=True)

# %% [markdown]
# ## On your own runs
#
# On a study of yours, the highest quarter of its learning rates stand for the too-large rates of claim 9.

# %% tags=["remove-input"]
chapter.finish()
