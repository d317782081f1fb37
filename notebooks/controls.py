# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is it shape, or size?

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes shape and hybrid ones
target = "test_bleu"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %% tags=["hide-input"]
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

# %% [markdown] tags=["finding"]
# **For the best metric, mostly size.** The paper's two best "shape" metrics change when the weights are merely
# multiplied by a number. Divide the size of the weights out, and `exp_lambda`'s [signed
# correlation](../book/manual/glossary.md#Signed-correlation) with BLEU over the epochs of a run falls from 0.74 to
# 0.23. Metrics of pure shape do follow training closely at low learning rates, and lose it at high ones.

# %% jupyter={"source_hidden": true} tags=["check"]
timed = stats.in_time(runs, ["exp_lambda", "exp_lambda_scaled", "mp_softrank"], target)
plain, scaled, _ = timed.mean()
book.check("mostly size", scaled < plain / 2)
book.check("from 0.74 to 0.23", exp_lambda=plain, exp_lambda_scaled=scaled)
slow, *_, fast = timed["mp_softrank"].groupby("lr_factor").mean()
book.check("closely at low learning rates, and lose it", slow > 0.9 and fast < 0.4)

# %% [markdown]
# The papers conclude that the shape of a [spectrum](../book/manual/glossary.md#Spectrum) says more than its size. But
# the two best metrics of [Yang et al. (2022)](https://arxiv.org/abs/2202.02842), `exp_lambda` and `e_tpl_lambda`, are
# each the $\lambda$ in a factor $e^{-\lambda x}$, which has units. Multiply a matrix by $c$ and every eigenvalue grows
# by $c^2$, so
#
# $$ \lambda(cW) = \lambda(W) / c^2 , \tag{1} $$
#
# although the shape is just the same. Weights grow during training. So their lead could be that growth, read
# backwards. This page runs four controls that the papers do not have.

# %% [markdown]
# ## The same model, with other numbers
#
# A ReLU layer computes the same thing if its first matrix and bias are multiplied by $c$ and its second matrix is
# divided by $c$. Whatever measures a model's quality cannot change under that. We do it to every feed-forward block of
# [the reference model](training.ipynb#What-such-a-model-can-do).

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
moved = pd.DataFrame({"before": before, "after": after, "ratio": after / before})
book.table("rescaled", moved[~np.isclose(moved["ratio"], 1)].rename_axis("metric"))

# %% [markdown] tags=["finding"]
# Not a word of the translations has changed, yet `exp_lambda` is 1.8 times what it was. By the paper's
# reading we have just ruined the model. The table lists those of `analyze`'s default metrics that moved. The exponents,
# the KS distances, `stable_rank` and `mp_softrank` did not, so those do measure shape. The logarithms of norms are
# missing only because the factors $c$ and $1/c$ cancel.

# %% jupyter={"source_hidden": true} tags=["check"]
now, ratio = reference.translate(reference.examples.source), moved["ratio"]
book.check("Not a word of the translations has changed", now == translations)
book.check(
    "1.8 times", ratio=ratio["exp_lambda"], source=genmetrics.load_study("reference")
)
still = ratio.filter(regex="^(pl|hill)_alpha|beta|ks_distance|rank")
book.check("`stable_rank` and `mp_softrank` did not", np.allclose(still, 1))
book.check(
    "The logarithms of norms", np.allclose(ratio[["log_norm", "log_spectral_norm"]], 1)
)

# %% [markdown]
# ## λ without its units
#
# Eq. 1 suggests the cure: multiply each matrix's λ by its mean eigenvalue. That removes the size of
# the weights and leaves the shape, and gives the two `_scaled` metrics. A name that ends in `_median` starts the
# [tail](../book/manual/glossary.md#Tail) at the median eigenvalue, which is steadier than the papers' rule. Three
# metrics that never had units join them.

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
# <a id="controls-scaled"></a>
# **Without their units, both λ metrics lose most of their power to follow training.** The correlation in time with
# quality. A dot is the mean over the runs, a bar holds half of them and a line 90%.

# %% jupyter={"source_hidden": true} tags=["check"]
mean = rho.mean()
bare = mean[["exp_lambda_scaled", "e_tpl_lambda_scaled"]].to_numpy()
book.check(
    "lose most of their power", (bare < mean[["exp_lambda", "e_tpl_lambda"]] / 2).all()
)

# %% [markdown] tags=["finding"]
# In [this figure](#controls-scaled), `exp_lambda` goes from 0.74 [0.56, 0.92] to 0.23 [−0.17, 0.64], and `e_tpl_lambda`
# from 0.63 to 0.18. The steadier fit makes the point more sharply. With its units, `exp_lambda_median` scores 0.96,
# which is the norm's own score in all but name. Without them it scores 0.42, about the same as `hill_alpha`, the
# simplest measure of a tail that there is.
#
# Size is not the whole story, though. `mp_softrank`, which says how far the largest eigenvalue has pulled away from the
# rest, has no units and scores 0.67 [0.18, 1.00]. Its bar is long, like those of the other unitless metrics, and the
# learning rate explains why.

# %% jupyter={"source_hidden": true} tags=["check"]
scores = dict(stats.summary(rho, ["samples", "lr_factor"]).iterrows())


def of(*names):
    return {name: scores[name] for name in names}


book.check(
    "0.74 [0.56, 0.92] to 0.23 [−0.17, 0.64]", **of("exp_lambda", "exp_lambda_scaled")
)
book.check("from 0.63 to 0.18", **of("e_tpl_lambda", "e_tpl_lambda_scaled"))
book.check("scores 0.96", **of("exp_lambda_median"))
book.check(
    "the norm's own score", abs(mean["exp_lambda_median"] - mean["larger_norm"]) < 0.02
)
book.check("it scores 0.42", **of("exp_lambda_scaled_median"))
book.check(
    "about the same", abs(mean["exp_lambda_scaled_median"] - mean["hill_alpha"]) < 0.05
)
book.check("0.67 [0.18, 1.00]", **of("mp_softrank"))
book.check("Its bar is long", rho[unitless].std().min() > rho["exp_lambda"].std())

# %%
four = ["exp_lambda", "exp_lambda_scaled_median", "mp_softrank", "stable_rank"]
by_rate = rho[four].groupby("lr_factor").mean().reset_index()
by_rate = by_rate.melt("lr_factor", var_name="metric", value_name="correlation")
plots.lines(by_rate, "lr_factor", "correlation", by="metric", log="x")
book.figure("by-rate", by_rate)

# %% [markdown] tags=["caption"]
# <a id="controls-by-rate"></a>
# **Pure shape follows training at low learning rates; at high ones only the metric with units does.** The mean
# correlation in time with quality, among the runs of each learning rate.

# %% jupyter={"source_hidden": true} tags=["check"]
curves = rho[four].groupby("lr_factor").mean()
slow, fast = curves.iloc[0], curves.iloc[-1]
book.check("follows training at low learning rates", slow[four[1:]].min() > 0.9)
book.check("only the metric with units", list(fast.index[fast > 0.3]) == ["exp_lambda"])

# %% [markdown] tags=["finding"]
# Up to a [rate factor](../book/manual/glossary.md#Rate-factor) of `0.5`, `mp_softrank` scores 0.97, as well as the
# clock. From `1` up it scores 0.27 ([this figure](#controls-by-rate)). `exp_lambda` goes the other way, because a high
# rate makes the weights grow fast. So the theory's picture, of a tail that grows as the model learns, is true of Adam
# at low rates. `exp_lambda` owes its lead to the runs in which it is not.

# %% jupyter={"source_hidden": true} tags=["check"]
slow, fast = rho.query("lr_factor <= 0.5").mean(), rho.query("lr_factor >= 1").mean()
book.check("scores 0.97", softrank_low=slow["mp_softrank"])
book.check("as well as the clock", slow["mp_softrank"] > slow["step"] - 0.02)
book.check("it scores 0.27", softrank_high=fast["mp_softrank"])
book.check("goes the other way", fast["exp_lambda"] > slow["exp_lambda"])
book.check("owes its lead", slow["exp_lambda"] < slow["mp_softrank"])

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
# <a id="controls-partial"></a>
# **With the norm held fixed every metric averages about zero.** The partial and the plain
# correlation with quality across sample sizes and rates. A dot is the mean over the architectures, a bar holds half of
# them and a line 90%.

# %% jupyter={"source_hidden": true} tags=["check"]
held = found["norm held fixed"]
book.check("every metric averages about zero", held[metrics].mean().abs().max() < 0.25)

# %% [markdown] tags=["finding"]
# The [shape metrics](../book/manual/glossary.md#Shape-metric) start with a modest signal, in the right panel of [this
# figure](#controls-partial), and the norm accounts for it: `exp_lambda` keeps −0.07 and `mp_softrank` −0.02. Beware of
# a test on one architecture, for the latter ranges from −0.67 to 0.78 among our nine. The number of steps keeps 0.95:
# across these runs the norm mostly reflects the rate, so holding it fixed leaves the amount of data to be known. [With
# the rate and the steps fixed](equal_steps.ipynb), some shape metrics do see that amount.

# %% jupyter={"source_hidden": true} tags=["check"]
kept, (low, high) = held.mean(), held["mp_softrank"].agg(["min", "max"])
book.check(
    "a modest signal", 0.2 < found["plain"][stats.family("shape")].mean(axis=None) < 0.4
)
book.check("keeps −0.07", partial_lambda=kept["exp_lambda"])
book.check("`mp_softrank` −0.02", partial_softrank=kept["mp_softrank"])
book.check("from −0.67 to 0.78", partial_low=low, partial_high=high)
book.check("our nine", len(held) == 9)
book.check("keeps 0.95", partial_step=kept["step"])
norm = last.groupby(["width", "depth"])[["log_norm", "lr_factor", "samples"]].corr(
    "spearman"
)
norm = norm["log_norm"].unstack().mean()
book.check("mostly reflects the rate", norm["lr_factor"] > 2 * norm["samples"])

# %% [markdown]
# ## What noise scores
#
# Most metrics depend on the dimensions of a matrix even before training. If the *initial* weights rank a set of widths
# as well as the trained ones do, the metric has told us the width, which we knew.

# %%
book.needs("runs that differ in width", runs["width"].nunique() > 1)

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
# <a id="controls-untrained"></a>
# **The KS distances rank widths just as well before the first step.** The correlation with final quality across
# widths, for the trained weights and for the initial ones.

# %% jupyter={"source_hidden": true} tags=["check"]
trained, untrained = (table.mean() for table in by_state.values())
book.check(
    "just as well", (untrained - trained).filter(like="ks_distance").min() > -0.05
)

# %% [markdown] tags=["finding"]
# On untrained weights `e_tpl_ks_distance` scores 0.67, against 0.67 after training ([this
# figure](#controls-untrained)). It predicts the quality of a model that does not exist yet. (`mp_softrank` is the
# exception: it points the other way until it is trained.) The reason is dull: a [KS
# distance](../book/manual/glossary.md#KS-distance) shrinks as the sample grows, and a wider matrix has more
# eigenvalues.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("scores 0.67", untrained_ks=untrained["e_tpl_ks_distance"])
book.check("against 0.67", trained_ks=trained["e_tpl_ks_distance"])
book.check(
    "points the other way", untrained["mp_softrank"] < 0 < trained["mp_softrank"]
)

# %% [markdown]
# You need no model to see the width in a metric. Here are square matrices of pure Gaussian noise, with one standard
# deviation at every width. The last two rows take Xavier's deviation, $1/\sqrt{\text{width}}$, which our models start
# with.

# %%
book.needs()

# %%
rng, noise = np.random.default_rng(0), {}
for width in [32, 64, 128, 256, 512]:
    matrices = {str(i): rng.normal(0, 0.02, (width, width)) for i in range(8)}
    noise[width] = genmetrics.analyze(matrices, xmin="median").summary

noise = pd.DataFrame(noise).loc[stats.family("shape")]
c = noise.columns**-0.5 / 0.02
for name in ["e_tpl_lambda", "exp_lambda"]:
    noise.loc[f"{name}, Xavier"] = noise.loc[name] / c**2  # by Eq. 1
book.table("noise", noise.rename_axis("metric, at width"), ".3g")

# %% [markdown] tags=["finding"]
# The KS distances creep down as the width grows, however the noise is scaled. At a fixed deviation both λ metrics halve
# at every step, so by the paper's rule the widest noise is much the best model. Xavier's deviation shrinks just enough
# to cancel that, and they hardly move. What they say about widths thus depends on how the weights were initialised.
#
# **What to do.** A difference in a metric between models of different dimensions is mostly the dimensions, and a
# difference in a λ metric is mostly the norm. If it is the shape that you are after, use a metric without units, such
# as `mp_softrank` or `hill_alpha`. Later chapters put shape itself on trial, by [training
# differently](interventions.ipynb) and by [trying to fool it](fooling.ipynb).

# %% jupyter={"source_hidden": true} tags=["check"]
ks = noise.filter(like="ks_distance", axis=0)
book.check("creep down", (ks[512] < ks[128]).all() and (ks[128] < ks[32]).all())
steps = noise.filter(like="lambda", axis=0).T.pct_change().dropna() + 1
fixed, xavier = steps.filter(regex="lambda$"), steps.filter(like="Xavier")
book.check("halve at every step", np.allclose(fixed, 0.5, atol=0.06))
book.check("hardly move", np.allclose(xavier, 1, atol=0.12))

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/controls.ipynb out.ipynb -p study results -p output figures
# ```
