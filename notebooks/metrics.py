# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The metrics

# %% [markdown] tags=["finding"]
# **There are 38 names, but far fewer opinions.** Over our runs, {glue:text}`with_norm` of the two papers' metrics
# correlate with the plain size of the weights at 0.7 or more, one way or the other. If you remember three, make them
# `log_norm` (how large the weights are), `mp_softrank` (how far the largest eigenvalue stands out of the noise) and
# `exp_lambda` (the paper's best, which mixes size and shape).

# %% [markdown]
# A {term}`scale metric` measures how large the weights are, alone or against a margin or a noise level. These come from
# generalization bounds, and were meant to predict the {term}`generalization gap`. A {term}`shape metric` describes
# [the spectrum](spectra.ipynb), and is meant to predict quality itself, as is a *hybrid*, which multiplies the two. For
# all but `rand_distance`, smaller is supposed to be better.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = "all"  # names from the catalogue
output = None  # a folder for the figures and tables

# %%
import numpy as np
import pandas as pd
from IPython.display import Markdown
from scipy.cluster import hierarchy

import genmetrics
from genmetrics import book, plots, stats

study = book.start("metrics", output, study)
runs, catalogue = genmetrics.load_study(study or "main"), genmetrics.catalogue()
metrics = book.metrics(metrics, ["all"], runs)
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
# $$ (eq-three)


# %%
def by_hand(x):
    F, S, tail = x.sum(), x.max(), x[len(x) // 2 :]
    alpha = 1 + len(tail) / np.log(tail / tail[0]).sum()
    return {"log_norm": np.log10(F), "stable_rank": F / S, "hill_alpha": alpha}


spectra = genmetrics.load_spectra("reference").query("epoch == epoch.max()")
ours = pd.DataFrame(map(by_hand, spectra["eigenvalues"])).mean()
stored = genmetrics.load_study("reference").iloc[-1][ours.index].astype(float)
book.table(
    "by-hand",
    pd.DataFrame({"by hand": ours, "stored": stored}).rename_axis("metric"),
    ".4f",
)

# %% [markdown]
# ## The catalogue
#
# The paper's Table 1 has 28 metrics, the thesis's Table 4.1 adds 10, and we add 3 as controls. This list of them comes
# from the code. Under each name stand what it needs beyond the weights, who proposed it, and its equation in the paper.
# Those that run the model many times, the PAC-Bayes ones, are the only ones for which a large model needs a GPU.
#
# Angle brackets are the mean over the $d$ matrices, and a bare $\sum$ is the sum over them. $\bar x$ is the mean
# eigenvalue, $p_j = x_j / F$, $D$ is a {term}`KS distance`, $x_\text{edge}$ is the edge of the
# {term}`Marchenko-Pastur law`, and $H(v)$ is the entropy of a histogram of an eigenvector's entries. The model has
# $\omega$ weights $w$, which started at $w^0$, and was trained on $m$ pairs. $f_{W^2}$ is the network with every
# parameter squared. [A later chapter](margins.ipynb) explains $\gamma$, $\sigma$ and $\sigma'$, and $\epsilon$ is
# $10^{-3}$. [The manual](../book/manual/methods.md) has the fine print.

# %% tags=["remove-input"]
needs = {"init": "initial weights", "data": "training data"}
lines = []
for family, aim in {
    "shape": "quality",
    "hybrid": "quality",
    "scale": "the gap",
}.items():
    lines += ["", f"| {family.capitalize()} metrics, meant for {aim} | |", "|---|---|"]
    for name, row in catalogue[catalogue["family"] == family].iterrows():
        facts = [f"needs {needs[need]}" for need in row["needs"] if need in needs]
        facts += [row["source"], *(f"also `{alias}`" for alias in row["aliases"])]
        lines.append(
            f"| `{name}`<br><small>{'; '.join(facts)}</small> | ${row['equation']}$ |"
        )
Markdown("\n".join(lines))

# %% [markdown]
# ## Which metrics repeat each other?
#
# Some of these are functions of one another, and more move together in practice. We correlate every two over the final
# values of the runs, and put similar ones side by side.

# %%
agreement = stats.final_values(runs)[metrics].corr("spearman").fillna(0)
distances = (1 - agreement.abs()).to_numpy()[np.triu_indices(len(metrics), 1)]
tree = hierarchy.linkage(distances.clip(0), "complete")
order = agreement.index[hierarchy.leaves_list(tree)]

ax = plots.heat_map(agreement.loc[order, order], "rank correlation", digits=None)
ax.set_xticks([])
ax.figure.set_figheight(0.9 + 0.14 * len(order))
book.figure("agreement", agreement.loc[order, order].rename_axis("metric"))

# %% [markdown] tags=["caption"]
# **The largest block is the norm, and both λ metrics lie inside it, upside down.** The rank correlation between each
# two metrics. The columns are in the same order as the rows.

# %% [markdown]
# Put metrics together when every two of them correlate at 0.95 or more, in either direction:

# %%
labels = hierarchy.fcluster(tree, 0.05, "distance")
groups = pd.Series(metrics, name="ranking the runs alike").groupby(labels).agg(list)
book.table("groups", groups[groups.map(len) > 1].map(", ".join))

# %% [markdown] tags=["finding"]
# Look at the company that the paper's leaders keep in {numref}`metrics-agreement`. Over our runs `exp_lambda`
# correlates with `log_norm` at {glue:text}`lambda_and_norm`. That alone proves nothing, since training changes size and
# shape together: `mp_softrank`, which no rescaling can move, is as close. [](controls.ipynb) pulls them apart.

# %% [markdown]
# Counting near-copies would let one family outvote the other. So when the book compares the families, it counts once
# the metrics that repeat each other by construction. That leaves these:

# %%
counted = {name: ", ".join(stats.family(name)) for name in ("shape", "scale")}
book.table("families", pd.Series(counted, name="counted").rename_axis("family"))

# %% tags=["remove-cell"]
if book.findings():
    of_papers = catalogue["origin"][metrics] != "control"
    book.quote(".0f", with_norm=(agreement["log_norm"][of_papers].abs() >= 0.7).sum())
    book.quote(lambda_and_norm=agreement["exp_lambda"]["log_norm"])
    close = agreement["log_norm"][["exp_lambda", "mp_softrank"]]
    book.check(close.max() < -0.8, "Both go with the size of the weights.")
    book.check(
        agreement["log_norm"].abs().median() > 0.6,
        "The largest block is the norm.",
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/metrics.ipynb out.ipynb -p study results -p output figures
# ```
