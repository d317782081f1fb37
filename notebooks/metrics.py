# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The metrics

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names to correlate, or "all"; None: the papers', and three of ours
output = None  # a folder for the figures and tables

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from IPython.display import Markdown
from scipy.cluster import hierarchy

import genmetrics
from genmetrics import book, plots, stats

study = book.start("metrics", output, study)
runs, catalogue = genmetrics.load_study(study or "main"), genmetrics.catalogue()
papers = catalogue.query("origin != 'control'").index
usual = [*papers, "e_tpl_lambda_scaled", "exp_lambda_scaled", "hill_alpha"]
final = stats.final_values(runs)
metrics = book.metrics(metrics, final.filter(usual).dropna(axis=1, how="all"), runs)

# %% [markdown] tags=["finding"]
# **There are 38 names, but far fewer opinions.** Over our runs, 21 of the two papers' metrics correlate with the plain
# size of the weights at `0.7` or more, one way or the other. If you remember three, make them `log_norm` (how large the
# weights are), `mp_softrank` (the edge of the noise over the largest eigenvalue, so it *falls* as that eigenvalue
# stands out) and `exp_lambda` (the paper's best, which mixes size and shape).

# %% jupyter={"source_hidden": true} tags=["check"]
with_norm = final[papers].corrwith(final["log_norm"], method="spearman").abs()
book.check("38 names", names=len(papers), source=runs)
book.check("21 of the two papers'", with_norm=(with_norm >= 0.7).sum(), source=runs)

# %% [markdown]
# A [scale metric](../book/manual/glossary.md#Scale-metric) measures how large the weights are, alone or against a
# margin or a noise level. These come from generalization bounds, and were meant to predict the [generalization
# gap](../book/manual/glossary.md#Generalization-gap). A [shape metric](../book/manual/glossary.md#Shape-metric)
# describes [the spectrum](spectra.ipynb), and is meant to predict quality itself, as is a *hybrid*, which multiplies
# the two. To look one up, go to [the catalogue](#The-catalogue).

# %% jupyter={"source_hidden": true} tags=["remove-input"]
book.evidence(runs)

# %% [markdown]
# ## Three of them, by hand
#
# A matrix has eigenvalues $x_j$, with sum $F$ (its squared Frobenius norm) and largest value $S$ (its squared spectral
# norm). Most metrics are a line of arithmetic on those, averaged over the model's matrices:
#
# $$
# \begin{aligned}
# \texttt{log\_norm} &= \langle \log_{10} F \rangle \\
# \texttt{stable\_rank} &= \langle F / S \rangle \\
# \texttt{hill\_alpha} &= \langle \alpha \text{ of the upper half} \rangle
# \end{aligned}
# $$


# %%
def by_hand(x):
    F, S, tail = x.sum(), x.max(), x[len(x) // 2 :]
    alpha = 1 + len(tail) / np.log(tail / tail[0]).sum()
    return {"log_norm": np.log10(F), "stable_rank": F / S, "hill_alpha": alpha}


spectra = genmetrics.load_spectra("reference").query("epoch == epoch.max()")
ours = pd.DataFrame(map(by_hand, spectra["eigenvalues"])).mean()
stored = genmetrics.load_study("reference").iloc[-1][ours.index].astype(float)
both = pd.DataFrame({"by hand": ours, "stored": stored}).rename_axis("metric")
book.table("by-hand", both, ".4f")

# %% [markdown]
# For [our reference model](training.ipynb), those three lines give the values that were stored when it was trained.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("give the values that were stored", np.allclose(ours, stored, rtol=1e-4))

# %% [markdown]
# ## Which metrics repeat each other?
#
# Some metrics are functions of one another, and more move together in practice. We correlate every two over the final
# values of the runs, and put similar ones side by side.

# %%
agreement = final[metrics].corr("spearman").fillna(0)
distances = (1 - agreement.abs()).to_numpy()[np.triu_indices(len(metrics), 1)]
tree = hierarchy.linkage(distances.clip(0), "complete")
order = agreement.index[hierarchy.leaves_list(tree)]

ax = plots.heat_map(agreement.loc[order, order], "rank correlation", digits=None)
ax.set_xticks([])
ax.figure.set_figheight(0.9 + 0.14 * len(order))
book.figure("agreement", agreement.loc[order, order].rename_axis("metric"))

# %% [markdown] tags=["caption"]
# <a id="metrics-agreement"></a>
# **The largest block is the norm, and both λ metrics lie inside it, upside down.** The rank correlation between each
# two metrics. The columns are in the same order as the rows.

# %% jupyter={"source_hidden": true} tags=["check"]
blocks = pd.Series(hierarchy.fcluster(tree, 0.5, "distance"), metrics)
block = agreement["log_norm"][blocks == blocks.mode()[0]]
book.check("block is the norm", "param_norm" in block, block.abs().min() > 0.7)
book.check("inside it, upside down", block[["exp_lambda", "e_tpl_lambda"]].max() < 0)

# %% [markdown] tags=["finding"]
# Look at the company that the paper's leaders keep in [this figure](#metrics-agreement). Over our runs `exp_lambda`
# correlates with `log_norm` at −0.87. That alone proves nothing, since training changes size and shape together:
# `mp_softrank`, which no rescaling can move, is as close. [The controls](controls.ipynb) pull them apart.

# %% jupyter={"source_hidden": true} tags=["check"]
norm = agreement["log_norm"]
book.check("at −0.87", lambda_and_norm=norm["exp_lambda"])
book.check("is as close", norm["mp_softrank"] < norm["exp_lambda"] + 0.05)

# %% [markdown]
# Put metrics together when every two of them correlate at `0.95` or more, in either direction:

# %%
labels = hierarchy.fcluster(tree, 0.05, "distance")
groups = pd.Series(metrics, name="ranking the runs alike").groupby(labels).agg(list)
book.table("groups", groups[groups.map(len) > 1].map(", ".join))

# %% [markdown]
# Counting near-copies would let one family outvote the other. So when the book compares the families, it counts once
# the metrics that repeat each other by construction. That leaves these:

# %%
counted = {name: ", ".join(stats.family(name)) for name in ("shape", "scale")}
book.table("families", pd.Series(counted, name="counted").rename_axis("family"))

# %% [markdown]
# ## Our controls
#
# The paper's Table 1 has 28 metrics, and the thesis's Table 4.1 adds 10. We add some controls, each of which asks a
# question of the others. They enter no mean over the papers' metrics.
#
# - `exp_lambda_scaled` and `e_tpl_lambda_scaled` are the two λ metrics with the size of the weights divided out. What
#   is left is shape alone.
# - `hill_alpha` is the power law's α with the tail always starting at the median, so that no search can make it jump.
# - `alpha_peak` is the α by which AlphaPruning ([Lu et al., 2024](https://arxiv.org/abs/2410.10912)) decides how much
#   to prune each block. It searches for the start of the tail as `pl_alpha` does, but only up to a little past the
#   spectrum's peak, so it cannot retreat to the last few eigenvalues. We have it only for the epochs whose eigenvalues
#   are stored.
# - `update_alpha` and `update_rank` are the `pl_alpha` and the stable rank of the update $W - W^0$. They describe what
#   training added, without the weights that it started from. They need those initial weights, and the stored
#   translation runs have no values of them.

# %% jupyter={"source_hidden": true} tags=["check"]
origins = catalogue["origin"].value_counts()
book.check("has 28 metrics", in_paper=origins["paper"])
book.check("adds 10", in_thesis=origins["thesis"])

# %% [markdown]
# ## The catalogue
#
# This list comes from the code. An entry gives a metric's formula, its family, who proposed it, its equation in the
# paper, and what it needs beyond the weights. Smaller is supposed to be better, unless the entry says otherwise. Those
# that run the model many times, the PAC-Bayes ones, are the only ones for which a large model needs a GPU.
#
# Angle brackets are the mean over the $d$ matrices, and a bare $\sum$ is the sum over them. $\bar x$ is the mean
# eigenvalue, $p_j = x_j / F$, $D$ is a [KS distance](../book/manual/glossary.md#KS-distance), $x_\text{edge}$ is the
# edge of the [Marchenko-Pastur law](../book/manual/glossary.md#Marchenko-Pastur-law), and $H(v)$ is the entropy of a
# histogram of an eigenvector's entries. The model has $\omega$ weights $w$, which started at $w^0$, and was trained on
# $m$ pairs. $f_{W^2}$ is the network with every parameter squared. [A later chapter](margins.ipynb) explains $\gamma$,
# $\sigma$ and $\sigma'$, and $\epsilon$ is $10^{-3}$. [The manual](../book/manual/methods.md) has the fine print.
#
# The scores are those of [the scorecard](scorecard.ipynb). Each is the metric's mean [signed
# correlation](../book/manual/glossary.md#Signed-correlation) with quality, among models that differ in one way: +1 is
# the right order, and −1 is backwards. The first entry is the free guess, to compare them with.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
card = genmetrics.scorecard(metrics="all", study=study).query("ranked == 'models'")
needs = {"init": "the initial weights", "model": "the model", "data": "training data"}


def scores(name):
    rows = card[card["metric"] == name]
    each = (f"{one.situation}: {one.correlation:+z.2f}" for one in rows.itertuples())
    listed = " · ".join(one.replace(" ", "&nbsp;") for one in each).replace("-", "−")
    return f"*Scores:* {listed}" if listed else "*These runs give it no score.*"


def entry(name, row):
    facts = [f"A {row['family']} metric; {row['source']}."]
    if needed := [needs[need] for need in row["needs"] if need in needs]:
        facts.append(f"It needs {' and '.join(needed)}.")
    if row["larger_is_better"]:
        facts.append("Larger is meant to be better.")
    facts += [f"Also called `{alias}`." for alias in row["aliases"]]
    formula = f"$$\n{row['equation']}\n$$" if row["equation"] else ""
    return f"### `{name}`\n\n{formula}\n\n{' '.join(facts)}  \n{scores(name)}"


guess = f"**The guess** that more is better, or Muon than Adam.  \n{scores('guess')}"
Markdown("\n\n".join([guess, *(entry(*one) for one in catalogue.iterrows())]))

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/metrics.ipynb out.ipynb -p study results -p output figures
# ```
