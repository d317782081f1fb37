# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The metrics
#
# The two papers define 38 metrics. A **scale** metric measures how large the weights are, alone or against a margin or
# a noise level. A **shape** metric describes [the spectrum](spectra.ipynb). A **hybrid** multiplies the two. With one
# exception, a smaller value is supposed to mean a better model. The colours are the same throughout the book: blue for
# shape, orange for scale, pink for hybrid and grey for a baseline.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = "all"  # names from the catalogue
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import pandas as pd
from scipy.cluster import hierarchy

from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, count, listing
from genmetrics.metrics.catalogue import METRICS
from genmetrics.plots.rankings import heat_map
from genmetrics.stats import runs

chapter = Chapter("metrics", study, output)
metrics = chapter.metrics(metrics, METRICS)

# %% [markdown]
# ## The catalogue
#
# A matrix has eigenvalues $x_j$, with sum $F$, largest value $S$, mean $\bar x$ and shares $p_j = x_j / F$. Angle
# brackets are the mean over the $d$ matrices, and a bare $\sum$ is the sum over them. $D$ is a KS distance,
# $x_\text{edge}$ the Marchenko-Pastur edge, and $H(v)$ the entropy of a histogram of an eigenvector's entries. The
# model has $\omega$ weights $w$, which started at $w^0$, and was trained on $m$ pairs. $f_{W^2}$ is the network with
# every parameter squared {cite:p}`neyshabur2015`. [A later chapter](margins.ipynb) explains $\gamma$, $\sigma$ and
# $\sigma'$; $\epsilon$ is $10^{-3}$.
#
# This list is generated from the code. It covers the paper's Table 1 and the thesis's Table 4.1, and
# [the manual](../book/manual/methods.md) has the fine print.

# %% tags=["remove-input"]
needs = {"init": "initial weights", "data": "training data", "vectors": "eigenvectors", "shuffle": "a shuffle"}
origins = {"paper": "", "thesis": "thesis only", "control": "our control"}
for family in ("shape", "hybrid", "scale"):
    lines = [f"| {family.capitalize()} metric | Definition |", "|---|---|"]
    for metric in (METRICS[name] for name in METRICS if METRICS[name].family == family):
        remarks = [origins[metric.origin], *(f"needs {needs[need]}" for need in metric.needs if need in needs)]
        remarks += ["larger is better"] * metric.larger_is_better + [f"also `{alias}`" for alias in metric.aliases]
        lines.append(f"| `{metric.name}`<br><small>{'; '.join(filter(None, remarks))}</small> | ${metric.equation}$ |")
    chapter.say("\n".join(lines))

# %% [markdown]
# ## Which metrics repeat each other?
#
# Thirty-eight names are not thirty-eight opinions. Some are functions of one another, and more move together in
# practice.

# %%
final = runs.final_values(chapter.rows("main"))
agreement = final[metrics].corr("spearman").fillna(0)

# %% tags=["hide-input"]
chapter.scale("main")
if len(metrics) > 2:
    tree = hierarchy.linkage(hierarchy.distance.squareform(1 - agreement.abs(), checks=False).clip(0), "complete")
    order = agreement.index[hierarchy.leaves_list(tree)]
    chapter.figure(
        "agreement",
        heat_map(agreement.loc[order, order], "Spearman correlation", digits=None),
        f"""The rank correlation between each two metrics over the final values of
        {count(len(final), "run")}, with similar ones adjacent.""",
    )
    groups = pd.Series(metrics).groupby(hierarchy.fcluster(tree, 0.05, "distance")).agg(list)
    largest = max(groups, key=len)
    chapter.say(f"""
        Put metrics together when every two of them correlate at 0.95 or more, in either direction, and these
        {len(metrics)} fall into {chapter.quote("groups", len(groups), ".0f")} groups. The largest holds
        {listing(map(code, largest))}.
    """)

# %% tags=["remove-input"]
chapter.say(f"""
    When the book compares the families, it counts once the metrics that repeat each other by construction. That leaves
    {listing(map(code, runs.family("shape")))} for shape, and {listing(map(code, runs.family("scale")))} for scale.
""")

# %% [markdown]
# ## On your own runs

# %% tags=["remove-input"]
chapter.finish()
