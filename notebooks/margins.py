# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Margins and flatness
#
# Twelve of the paper's metrics need training data as well as weights. They come from two kinds of generalization bound.
# Both were made for classifiers that fit their training set, and a translation model usually does not. This page looks
# at the two quantities underneath them.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # names from the catalogue; None takes the twelve that need data
target = "gap"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import numpy as np
import pandas as pd

from genmetrics import load_study
from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import count
from genmetrics.chapters.passages import leaders
from genmetrics.metrics.catalogue import METRICS
from genmetrics.metrics.margins import PERCENTILES, mean_loss
from genmetrics.metrics.pacbayes import noisy_loss
from genmetrics.plots.curves import lines
from genmetrics.plots.rankings import boxes
from genmetrics.plots.style import label
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import mean_estimate
from genmetrics.studies.reference import load_reference

chapter = Chapter("margins", study, output)
metrics = chapter.metrics(metrics, [name for name, metric in METRICS.items() if "data" in metric.needs])
target = chapter.target(target)
chapter.scale("main")

# %% [markdown]
# ## The margin
#
# At each target token of a training pair, the margin is the logit of the correct token $y$ less the largest other
# logit:
#
# $$ \gamma = f(x)_y - \max_{c \ne y} f(x)_c . $$ (eq-margin)
#
# Margin bounds {cite:p}`bartlett2017` divide a norm by the smallest margin, for which the metrics substitute the 10th
# percentile. The bound needs that to be positive, which means getting nine tokens in ten right.

# %%
rows = runs.trained(chapter.rows("main"))
crosses_zero = rows.groupby("run")["margin"].max() >= 0

# %% tags=["hide-input"]
chapter.figure(
    "margin",
    lines(rows, "epoch", ["margin"], "samples", each="run", zero=True),
    f"""The 10th-percentile margin through training, for each of {count(len(crosses_zero), "run")}.
    Compare the paper's Fig. 12.""",
)

# %% tags=["remove-input"]
chapter.say(f"""
    The margin ranges from {chapter.quote("lowest", rows["margin"].min())} to
    {chapter.quote("highest", rows["margin"].max())}. It reaches zero in
    {chapter.quote("runs_crossing_zero", crosses_zero.sum(), ".0f")} of the runs; in the paper it never does. The six
    margin metrics use γ², so they cannot tell a margin of −2 from one of +2, and they spike wherever it passes through
    zero.
""")
if crosses_zero.any():
    crossing = rows[rows["run"].map(crosses_zero)].groupby(["samples", "dropout"])
    chapter.table(
        "crossing", crossing.agg(runs=("run", "nunique"), **{"highest margin": ("margin", "max")}).reset_index()
    )

# %% [markdown]
# We count the paper's claim as true if more than nine runs in ten stay negative throughout.

# %% tags=["remove-input"]
chapter.claims(13)

# %% [markdown]
# One percentile hides the rest of the distribution. Here is all of it, after training.

# %% tags=["hide-input"]
final = runs.final_values(chapter.rows("main"))
columns = {"margin" if percent == 10 else f"margin_p{percent:02d}": percent for percent in PERCENTILES}
spread = (
    final[["samples", *columns]]
    .rename(columns=columns)
    .melt("samples", var_name="percentile", value_name="token margin")
)
chapter.figure(
    "distribution",
    lines(spread.astype({"percentile": int}), "percentile", ["token margin"], "samples", zero=True),
    "The percentiles of the final margin over training tokens, averaged over the runs of each sample size.",
)
chapter.say(f"""
    The share of training tokens with a positive margin is between
    {chapter.quote("positive.lowest", final["margin_positive"].min(), ".0%")} and
    {chapter.quote("positive.highest", final["margin_positive"].max(), ".0%")}, depending on the run.
""")

# %% [markdown]
# ## Flatness
#
# PAC-Bayes bounds {cite:p}`neyshabur2017` reward a model that survives noise on its weights $w$. The metrics use the
# noise level $\sigma$ at which the training loss $L$ has risen by half a nat:
#
# $$ \mathbb{E}\, L(w + u) = L(w) + \tfrac12, \qquad u_k \sim \mathcal N(0, \sigma^2). $$ (eq-sigma)
#
# The magnitude-aware $\sigma'$ gives each weight noise in proportion to its size, with variance
# $\sigma'^2 w_k^2 + 10^{-6}$. Let us add both kinds to the reference model.

# %%
reference = load_reference()
batches, weights = reference.batches(), [weight for weight in reference.model.parameters() if weight.ndim == 2]


def rise(sigma, magnitude):
    noisy = noisy_loss(weights, lambda: mean_loss(reference.model, batches), sigma, magnitude, draws=3)
    return noisy - mean_loss(reference.model, batches)


# %% tags=["hide-input"]
stored = load_study("reference").iloc[-1]
levels = np.outer([0.001, 0.01, 0.1], [1, 1.5, 2, 3, 5, 7]).ravel()
curve = pd.DataFrame(
    [
        (kind, level, rise(level, column == "sigma_mag"))
        for column, kind in (("sigma", "uniform (σ)"), ("sigma_mag", "by magnitude (σ′)"))
        for level in levels[(levels > stored[column] / 10) & (levels < 2 * stored[column])]
    ],
    columns=["noise", "noise level", "rise in loss (nats)"],
)
chapter.store("loss-against-noise", curve)
chapter.figure(
    "loss-against-noise",
    lines(curve, "noise level", ["rise in loss (nats)"], "noise", logs=["noise level"]),
    f"""The loss of the reference model as noise is added, on {len(reference.examples)} captions written for this book.
    The stored levels, σ = {chapter.quote("reference.sigma", stored["sigma"], ".3f", "reference")} and σ′ =
    {chapter.quote("reference.sigma_mag", stored["sigma_mag"], ".3f", "reference")}, give a rise of 0.5 on its training
    pairs.""",
)

# %% tags=["hide-input"]
chapter.figure(
    "sigma",
    lines(rows, "epoch", ["sigma", "sigma_mag"], "lr_factor", logs=["sigma", "sigma_mag"]),
    "The two noise levels through training, averaged over the runs of each learning rate.",
)

# %% [markdown]
# ## What they predict
#
# These metrics were designed to predict the generalization gap, and not quality itself.

# %% tags=["hide-input"]
names = list(dict.fromkeys([*metrics, "step"]))
found = {column: runs.in_time(chapter.rows("main"), names, column) for column in dict.fromkeys([target, "test_bleu"])}
chapter.figure(
    "ranking",
    boxes({label(column): table for column, table in found.items()}),
    "The correlation in time of each metric, beside the baseline that a later step is better.",
)
chapter.say(f"""
    Against the {label(target)}, the leaders are {leaders(chapter, target, found[target])}. "Later is better" scores
    {chapter.quote(f"{target}.step", mean_estimate(found[target]["step"]))}. A metric has to exceed the size of that
    score, whatever its sign, to tell more than the epoch does.
""")

# %% [markdown]
# ## On your own runs
#
# [`genmetrics.measure`](../book/manual/models.md#margins-and-pac-bayes) takes these metrics on any torch model.

# %% tags=["remove-input"]
chapter.finish()
