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
# **Mostly size.** The papers' two best "shape" metrics change when the weights are merely multiplied by a number.
# Divide the size of the weights out, and in our runs `exp_lambda` falls from {glue:text}`exp_lambda` to
# {glue:text}`exp_lambda_scaled`. What is left of shape is weak and uneven: right in most runs, and backwards in many.

# %% [markdown]
# The papers conclude that the shape of a {term}`spectrum` says more than its size. But their two best metrics are rates
# $\lambda$ in $e^{-\lambda x}$, and a rate has units. Multiply a matrix by $c$ and every eigenvalue grows by $c^2$, so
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
# reading we have just ruined the model. The table lists every metric that moved. The exponents, the KS distances and
# the stable rank did not, so those do measure shape. The logarithms of norms are missing only because the factors $c$
# and $1/c$ cancel.

# %% [markdown]
# ## The rates without their units
#
# Equation {eq}`eq-units` suggests the cure: multiply each matrix's λ by its mean eigenvalue. That removes the size of
# the weights and leaves the shape, and gives the two `_scaled` metrics. A name that ends in `_median` starts the
# {term}`tail` at the median eigenvalue, which is steadier than the papers' rule.

# %%
rates = [
    f"{fit}_lambda{units}{rule}"
    for fit in ("exp", "e_tpl")
    for units in ("", "_scaled")
    for rule in ("", "_median")
]
rho = stats.in_time(runs, [*rates, "hill_alpha", "step", "larger_norm"], target)
plots.boxes(rho)
book.figure("scaled", rho)

# %% [markdown] tags=["caption"]
# **Without their units, the rates lose most of their power to follow training.** The correlation in time with quality.
# A dot is the mean over the runs, a bar holds half of them and a line 90%.

# %% [markdown] tags=["finding"]
# In {numref}`controls-scaled`, `exp_lambda` goes from {glue:text}`exp_lambda_ci` to {glue:text}`exp_lambda_scaled_ci`,
# and `e_tpl_lambda` from {glue:text}`e_tpl_lambda` to {glue:text}`e_tpl_lambda_scaled`. The steadier fit makes the
# point more sharply. With its units, `exp_lambda_median` scores {glue:text}`exp_lambda_median`, which is the norm's own
# score in all but name. Without them it scores {glue:text}`exp_lambda_scaled_median`, about the same as `hill_alpha`,
# the simplest measure of a tail that there is. That much is what shape knows about time in these runs, and the long
# bars show how little it can be counted on in any one of them.

# %% [markdown]
# ## With the norm held fixed
#
# Within a run the norm is little more than the epoch, so nothing is left once it is held fixed. Across runs there is
# room. We pool all the runs at their last epoch, and ask by a *partial* correlation what a metric knows about quality
# that `log_norm` does not.

# %%
last = stats.trained(runs).query("epoch == epochs and status == 'complete'")
names = [*metrics, "step", "parameters", "val_loss"]
clusters = ["samples", "lr_factor"]
found = {
    "norm held fixed": stats.pooled(last, names, target, clusters, held="log_norm"),
    "plain": stats.pooled(last, names, target, clusters),
}
for ax, table in zip(plots.panels(found, sharey=True), found.values()):
    plots.intervals(table, ax=ax)
book.figure("partial", found)

# %% [markdown] tags=["caption"]
# **With the norm held fixed, every metric falls to about zero.** The partial and the plain
# correlation with quality across all runs, with 95% intervals.

# %% [markdown] tags=["finding"]
# The dots in the left panel of {numref}`controls-partial` stand in a line at zero. The best metric keeps
# {glue:text}`partial_best_ci`. It is not that the norm leaves nothing to know, for the number of steps keeps
# {glue:text}`partial_step`. With only five sample sizes the intervals are wide, so a signal in the shape is not ruled
# out. We see no sign of one.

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
# training ({numref}`controls-untrained`). It predicts the quality of a model that does not exist yet. The reason is
# dull: a {term}`KS distance` shrinks as the sample grows, and a wider matrix has more eigenvalues.

# %% [markdown]
# You need no model to see it. Here are matrices of pure Gaussian noise.

# %%
rng, noise = np.random.default_rng(0), {}
for width in [32, 64, 128, 256, 512]:
    matrices = {str(i): rng.normal(0, 0.02, (width, width)) for i in range(8)}
    noise[width] = genmetrics.analyze(matrices, xmin="median").summary

noise = pd.DataFrame(noise).loc[stats.family("shape")]
book.table("noise", noise.rename_axis("metric, at width"), ".3g")

# %% [markdown] tags=["finding"]
# Read along the rows for λ: by the paper's rule, the widest noise is much the best model.
#
# **What to do.** Never compare a metric between models of different sizes, and never compare λ between models whose
# weights differ in size. If it is the shape that you are after, use `hill_alpha` or a `_scaled` rate. Whether a change
# of shape can be trusted either is the subject of [](fooling.ipynb).

# %% tags=["remove-cell"]
if book.findings():
    scores = stats.summary(rho, clusters)
    book.quote(**{name: scores.loc[name] for name in rates})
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
    book.quote(
        partial_best=held.loc[held["value"][metrics].idxmax()],
        partial_step=held.loc["step"],
    )
    book.check(held["value"][metrics].abs().max() < 0.15, "Every metric falls to zero.")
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
