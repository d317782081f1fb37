# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Margins and flatness

# %% [markdown] tags=["finding"]
# **In time, training data buys these metrics nothing.** Twelve of the paper's metrics need it. Six divide by a margin
# that should be positive, but our models typically get only {glue:text}`positive` of their training tokens right, and
# so it is usually negative. None of the twelve follows the generalization gap better than the step count does. [Across
# settings](hyperparameter_slices.ipynb#stricter-standards) one of them, `pacbayes_mag_orig`, is the best of the paper's
# 28.

# %% [markdown]
# Those twelve metrics rest on two quantities: a margin, and a noise level. This page looks at both.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue; None takes the twelve that need data
target = "gap"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %%
import copy

import numpy as np
import pandas as pd
import torch

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("margins", output, study)
runs, needs = genmetrics.load_study(study or "main"), genmetrics.catalogue()["needs"]
metrics = book.metrics(
    metrics, [name for name in needs.index if "data" in needs[name]], runs
)
target = book.target(target, runs, usual="gap")
book.evidence(runs)

# %% [markdown]
# ## The margin
#
# At each target token of a training pair, the {term}`margin` is the logit of the correct token $y$ less the largest
# other logit:
#
# $$ \gamma = f(x)_y - \max_{c \ne y} f(x)_c . $$ (eq-margin)
#
# Margin bounds {cite:p}`bartlett2017` divide a norm by the smallest margin, for which the metrics substitute the 10th
# percentile. The bound needs that to be positive, which means getting nine tokens in ten right.

# %%
rows = stats.trained(runs)
ax = plots.lines(rows, "epoch", "margin", by="samples", each="run")
ax.axhline(0, color="black", linewidth=0.8)
book.figure("margin", rows[["run", "samples", "epoch", "margin"]])

# %% [markdown] tags=["caption"]
# **The margin starts negative, dips, and crosses zero in models that come to memorise their sample.** The
# 10th-percentile margin through training, with a line for each run. Compare the paper's Fig. 12.

# %% [markdown] tags=["finding"]
# In the paper the margin never reaches zero. Here it does in {glue:text}`crossing` of the {glue:text}`runs` runs
# ({numref}`margins-margin`). That is awkward for the six margin metrics, which all use $\gamma^2$. They cannot tell a
# margin of −2 from one of +2, they count a model as *worse* while its margin climbs towards zero, and they shoot to
# infinity as it passes through. We count the paper's claim as true if more than nine runs in ten stay negative.

# %%
book.verdicts(claims.judge("margin_stays_negative", study))

# %% [markdown]
# One percentile hides the rest of the distribution. Here is all of it, after training.

# %%
final = stats.final_values(runs).rename(columns={"margin": "margin_p10"})
spread = final.melt(
    "samples", final.filter(regex=r"^margin_p\d").columns, "percentile", "token margin"
)
spread["percentile"] = spread["percentile"].str[-2:].astype(int)

ax = plots.lines(spread, "percentile", "token margin", by="samples")
ax.axhline(0, color="black", linewidth=0.8)
book.figure("distribution", spread)

# %% [markdown] tags=["caption"]
# **A quarter of the training tokens are still wrong, so the 10th percentile is deep among the mistakes.** The
# percentiles of the final margin over training tokens, averaged over the runs of each sample size.

# %% [markdown]
# ## Flatness
#
# PAC-Bayes bounds {cite:p}`neyshabur2017` reward a model that survives noise on its weights $w$. The metrics use the
# noise level $\sigma$ at which the training loss $L$ has risen by half a nat:
#
# $$ \mathbb{E}\, L(w + u) = L(w) + \tfrac12, \qquad u_k \sim \mathcal N(0, \sigma^2). $$ (eq-sigma)
#
# The magnitude-aware $\sigma'$ gives each weight noise in proportion to its size, with variance
# $\sigma'^2 w_k^2 + 10^{-6}$. Let us add both kinds to the reference model, and score it on the few captions that come
# with the book.

# %%
reference = genmetrics.load_reference()


@torch.no_grad()
def rise(deviation, seed):
    noisy, generator = copy.deepcopy(reference), torch.Generator().manual_seed(seed)
    for w in noisy.model.parameters():
        if w.ndim == 2:
            w += deviation(w) * torch.randn(w.shape, generator=generator)
    return noisy.loss() - reference.loss()


rises = []
for σ in np.geomspace(0.005, 0.1, 11):
    for seed in range(3):
        rises.append(("uniform (σ)", σ, rise(lambda w, σ=σ: σ, seed)))
        by_size = rise(lambda w, σ=6 * σ: (σ**2 * w**2 + 1e-6).sqrt(), seed)
        rises.append(("by magnitude (σ′)", 6 * σ, by_size))

rises = pd.DataFrame(rises, columns=["noise", "noise level", "rise in loss"])
ax = plots.lines(rises, "noise level", "rise in loss", by="noise", log="x")
ax.axhline(0.5, color="black", linewidth=0.8)
book.figure("loss-against-noise", rises)

# %% [markdown] tags=["caption"]
# **The model shrugs off noise, and then breaks quickly.** The reference model's loss as noise is added, as the mean of
# three draws. The line marks a rise of half a nat.

# %% [markdown] tags=["finding"]
# On its training pairs the reference model crosses that line at σ = {glue:text}`sigma` and σ′ = {glue:text}`sigma_mag`.
# The curves of {numref}`margins-loss-against-noise` are steep there, so σ is well defined, and a few draws are enough
# to find it.

# %%
for ax, column in zip(plots.panels(2, height=2.3), ["sigma", "sigma_mag"]):
    plots.lines(rows, "epoch", column, by="lr_factor", log="y", ax=ax)
book.figure("sigma", rows[["run", "lr_factor", "epoch", "sigma", "sigma_mag"]])

# %% [markdown] tags=["caption"]
# **A high rate seems to make a model robust (left), but only by making its weights large (right).** The two noise
# levels through training, averaged over the runs of each learning rate.

# %% [markdown]
# ## What they predict
#
# These metrics were designed to predict the {term}`generalization gap`, and not quality itself.

# %%
rho = {y: stats.in_time(runs, [*metrics, "step"], y) for y in (target, "test_bleu")}
for ax, table in zip(plots.panels(rho, sharey=True), rho.values()):
    plots.boxes(table, ax=ax)
book.figure("ranking", rho)

# %% [markdown] tags=["caption"]
# **They follow the gap as well as the clock does, and no better.** The correlation in time of each metric with the gap
# and with quality. The grey row is "a later step is better".

# %% [markdown] tags=["finding"]
# The best metric in {numref}`margins-ranking` follows the gap at {glue:text}`best_ci`. The step count scores
# {glue:text}`step`: the same number with the sign reversed, since a later epoch has a larger gap. And because the gap
# and BLEU grow together, a metric that is right about the one is wrong about the other. Used to choose a checkpoint,
# most of these metrics pick one of the first.

# %% tags=["remove-cell"]
if book.findings():
    highest = rows.groupby(["samples", "run"])["margin"].max()
    book.quote(".0f", crossing=(highest >= 0).sum(), runs=len(highest))
    book.quote(".0%", positive=final["margin_positive"].median())
    stored = genmetrics.load_study("reference")
    book.quote(
        ".2g",
        stored,
        sigma=stored["sigma"].iloc[-1],
        sigma_mag=stored["sigma_mag"].iloc[-1],
    )
    scores = stats.summary(rho["gap"], ["samples", "lr_factor"])
    book.quote(best=scores.iloc[0], step=scores.loc["step"])
    book.check(
        abs(scores["value"].iloc[0] + scores["value"]["step"]) < 0.02,
        "No better than the clock.",
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/margins.ipynb out.ipynb -p study results -p output figures
# ```
#
# [`genmetrics.measure`](../book/manual/models.md#margins-and-pac-bayes) takes these metrics on any torch model.
