# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is it shape, or size?

# %% [markdown] tags=["finding"]
# **For the best metric, mostly size.** The paper's two best "shape" metrics change when the weights are merely
# multiplied by a number. Divide the size of the weights out, and in our runs `exp_lambda` falls from
# {glue:text}`exp_lambda` to {glue:text}`exp_lambda_scaled`. Metrics of pure shape do follow training closely at low
# learning rates, and lose it at high ones.

# %% [markdown]
# The papers conclude that the shape of a {term}`spectrum` says more than its size. But the two best metrics of
# {cite:t}`yang2022` are the $\lambda$ in $e^{-\lambda x}$, which has units. Multiply a matrix by $c$ and every
# eigenvalue grows by $c^2$, so
#
# $$ \lambda(cW) = \lambda(W) / c^2 , $$ (eq-units)
#
# although the shape is just the same. Weights grow during training. So the lead of λ could be that growth, read
# backwards. This page runs four controls that the papers do not have.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes shape and hybrid ones
target = "test_bleu"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %%
import numpy as np
import pandas as pd
import torch

import genmetrics
from genmetrics import book, plots, stats

study = book.start("controls", output, study)
runs = genmetrics.load_study(study or "main")
usual = stats.family("shape") + stats.family("hybrid")
usual += ["e_tpl_lambda_scaled", "exp_lambda_scaled", "hill_alpha"]
metrics, target = book.metrics(metrics, usual, runs), book.target(target, runs)
book.evidence(runs)

# %% [markdown]
# ## The same model, with other numbers
#
# A ReLU layer computes the same thing if its first matrix and bias are multiplied by $c$ and its second matrix is
# divided by $c$. Whatever measures a model's quality cannot change under that. We do it to every feed-forward block of
# [the reference model](training.ipynb#what-such-a-model-can-do).

# %%
reference, c = genmetrics.load_reference(), 4
before = genmetrics.analyze(reference.model).summary
translations = reference.translate(reference.examples.source)

with torch.no_grad():
    for layer in [*reference.model.encoder, *reference.model.decoder]:
        layer.feed_forward.up.weight *= c
        layer.feed_forward.up.bias *= c
        layer.feed_forward.down.weight /= c

after = genmetrics.analyze(reference.model).summary
assert reference.translate(reference.examples.source) == translations

moved = pd.DataFrame({"before": before, "after": after, "ratio": after / before})
book.table("rescaled", moved[~np.isclose(moved["ratio"], 1)].rename_axis("metric"))

# %% [markdown] tags=["finding"]
# Not a word of the translations has changed, yet `exp_lambda` is {glue:text}`ratio` times what it was. By the paper's
# reading we have just ruined the model. The table lists those of `analyze`'s default metrics that moved. The exponents,
# the KS distances, `stable_rank` and `mp_softrank` did not, so those do measure shape. The logarithms of norms are
# missing only because the factors $c$ and $1/c$ cancel.

# %% [markdown]
# ## λ without its units
#
# Equation {eq}`eq-units` suggests the cure: multiply each matrix's λ by its mean eigenvalue. That removes the size of
# the weights and leaves the shape, and gives the two `_scaled` metrics. A name that ends in `_median` starts the
# {term}`tail` at the median eigenvalue, which is steadier than the papers' rule. Three metrics that never had units
# join them.

# %%
lambdas = [
    f"{fit}_lambda{units}{rule}"
    for fit in ("exp", "e_tpl")
    for units in ("", "_scaled")
    for rule in ("", "_median")
]
unitless = ["mp_softrank", "stable_rank", "hill_alpha"]
rho = stats.in_time(runs, [*lambdas, *unitless, "step", "larger_norm"], target)
plots.boxes(rho)
book.figure("scaled", rho)

# %% [markdown] tags=["caption"]
# **Without its units, λ loses most of its power to follow training.** The correlation in time with quality.
# A dot is the mean over the runs, a bar holds half of them and a line 90%.

# %% [markdown] tags=["finding"]
# In {numref}`controls-scaled`, `exp_lambda` goes from {glue:text}`exp_lambda_ci` to {glue:text}`exp_lambda_scaled_ci`,
# and `e_tpl_lambda` from {glue:text}`e_tpl_lambda` to {glue:text}`e_tpl_lambda_scaled`. The steadier fit makes the
# point more sharply. With its units, `exp_lambda_median` scores {glue:text}`exp_lambda_median`, which is the norm's own
# score in all but name. Without them it scores {glue:text}`exp_lambda_scaled_median`, about the same as `hill_alpha`,
# the simplest measure of a tail that there is.
#
# Size is not the whole story, though. `mp_softrank`, which says how far the largest eigenvalue has pulled away from the
# rest, has no units and scores {glue:text}`mp_softrank_ci`. Its bar is long, like those of the other unitless metrics,
# and the learning rate explains why.

# %%
four = ["exp_lambda", "exp_lambda_scaled_median", "mp_softrank", "stable_rank"]
by_rate = rho[four].groupby("lr_factor").mean().reset_index()
by_rate = by_rate.melt("lr_factor", var_name="metric", value_name="correlation")
plots.lines(by_rate, "lr_factor", "correlation", by="metric", log="x")
book.figure("by-rate", by_rate)

# %% [markdown] tags=["caption"]
# **Pure shape follows training at low learning rates; at high ones only the metric with units does.** The mean
# correlation in time with quality, among the runs of each learning rate.

# %% [markdown] tags=["finding"]
# Up to a rate factor of 0.5, `mp_softrank` scores {glue:text}`softrank_low`, as well as the clock. From 1 up it scores
# {glue:text}`softrank_high` ({numref}`controls-by-rate`). `exp_lambda` goes the other way, because a high rate makes
# the weights grow fast. So the theory's picture, of a tail that grows as the model learns, is true of Adam at low
# rates. λ owes its lead to the runs in which it is not.

# %% [markdown]
# ## With the norm held fixed
#
# Within a run the norm is little more than the epoch, so nothing is left once it is held fixed. Across runs there is
# room. We pool the runs of each width and depth at their last epoch, and ask by a *partial* correlation what a metric
# knows about quality that `log_norm` does not.

# %%
last = stats.trained(runs).query("epoch == epochs and status == 'complete'")
names = [*metrics, "step", "val_loss"]


def across_runs(runs, held):
    return stats.pooled(runs, names, target, clusters=[], held=held)["value"][names]


found = {
    title: last.groupby(["width", "depth"]).apply(across_runs, held)
    for title, held in {"norm held fixed": "log_norm", "plain": None}.items()
}
for ax, table in zip(plots.panels(found, sharey=True), found.values()):
    plots.boxes(table, ax=ax)
book.figure("partial", found)

# %% [markdown] tags=["caption"]
# **With the norm held fixed every metric averages about zero.** The partial and the plain
# correlation with quality across sample sizes and rates. A dot is the mean over the architectures, a bar holds half of
# them and a line 90%.

# %% [markdown] tags=["finding"]
# The shape metrics start with a modest signal, in the right panel of {numref}`controls-partial`, and the norm accounts
# for it: `exp_lambda` keeps {glue:text}`partial_lambda` and `mp_softrank` {glue:text}`partial_softrank`. Beware of a
# test on one architecture, for the latter ranges from {glue:text}`partial_low` to {glue:text}`partial_high` among our
# nine. The number of steps keeps {glue:text}`partial_step`: across these runs the norm mostly reflects the rate, so
# holding it fixed leaves the amount of data to be known. [With the rate and the steps
# fixed](interventions.ipynb#more-data-in-the-same-number-of-steps), some shape metrics do see that amount.

# %% [markdown]
# ## What noise scores
#
# Most metrics depend on the dimensions of a matrix even before training. If the *initial* weights rank a set of widths
# as well as the trained ones do, the metric has told us the width, which we knew.

# %%
states = {"trained": stats.final_values(runs), "untrained": stats.untrained(runs)}
by_state = {
    state: stats.in_slices(table, [*metrics, "width"], target, "width")
    for state, table in states.items()
}
for ax, table in zip(plots.panels(by_state, sharey=True), by_state.values()):
    plots.boxes(table, ax=ax)
book.figure("untrained", by_state)

# %% [markdown] tags=["caption"]
# **The KS distances rank widths just as well before the first step.** The correlation with final quality across
# widths, for the trained weights and for the initial ones.

# %% [markdown] tags=["finding"]
# On untrained weights `e_tpl_ks_distance` scores {glue:text}`untrained_ks`, against {glue:text}`trained_ks` after
# training ({numref}`controls-untrained`). It predicts the quality of a model that does not exist yet. (`mp_softrank` is
# the exception: it points the other way until it is trained.) The reason is dull: a {term}`KS distance` shrinks as the
# sample grows, and a wider matrix has more eigenvalues.

# %% [markdown]
# You need no model to see the width in a metric. Here are matrices of pure Gaussian noise.

# %%
rng, noise = np.random.default_rng(0), {}
for width in [32, 64, 128, 256, 512]:
    matrices = {str(i): rng.normal(0, 0.02, (width, width)) for i in range(8)}
    noise[width] = genmetrics.analyze(matrices, xmin="median").summary

noise = pd.DataFrame(noise).loc[stats.family("shape")]
book.table("noise", noise.rename_axis("metric, at width"), ".3g")

# %% [markdown] tags=["finding"]
# The KS distances creep down as the width grows, and both λ halve at every step. By the paper's rule, the widest noise
# is much the best model.
#
# **What to do.** A difference in a metric between models of different dimensions is mostly the dimensions, and a
# difference in λ is mostly the norm. If it is the shape that you are after, use a metric without units, such as
# `mp_softrank` or `hill_alpha`. The next two chapters put shape itself on trial: [](interventions.ipynb) and
# [](fooling.ipynb).

# %% tags=["remove-cell"]
if book.findings():
    scores = stats.summary(rho, ["samples", "lr_factor"])
    book.quote(**{name: scores.loc[name] for name in lambdas + unitless})
    book.check(
        rho["exp_lambda_scaled"].mean() < rho["exp_lambda"].mean() / 2, "Mostly size."
    )
    book.check(
        abs(rho["exp_lambda_scaled_median"].mean() - rho["hill_alpha"].mean()) < 0.05,
        "About the same as hill_alpha.",
    )
    book.quote(
        ".1f", genmetrics.load_study("reference"), ratio=moved["ratio"]["exp_lambda"]
    )
    held = found["norm held fixed"]
    kept, (low, high) = held.mean(), held["mp_softrank"].agg(["min", "max"])
    book.quote(partial_lambda=kept["exp_lambda"], partial_step=kept["step"])
    book.quote(partial_softrank=kept["mp_softrank"], partial_low=low, partial_high=high)
    book.check(kept[metrics].abs().max() < 0.25, "Every metric averages about zero.")
    rate = rho.index.get_level_values("lr_factor")
    low, high = (
        rho["mp_softrank"][rate <= 0.5].mean(),
        rho["mp_softrank"][rate >= 1].mean(),
    )
    book.quote(softrank_low=low, softrank_high=high)
    book.check(low > 0.9 and high < 0.4, "Pure shape follows training at low rates.")
    ks = {
        f"{state}_ks": table["e_tpl_ks_distance"].mean()
        for state, table in by_state.items()
    }
    book.quote(**ks)
    book.check(
        ks["untrained_ks"] > ks["trained_ks"] - 0.05, "Untrained weights do as well."
    )
    book.check(
        noise.loc["exp_lambda"].is_monotonic_decreasing, "The widest noise is best."
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/controls.ipynb out.ipynb -p study results -p output figures
# ```
