# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is it shape, or scale?
#
# The papers' conclusion is that the shape of a spectrum says more than its size. But their two best metrics are rates
# $\lambda$ in $e^{-\lambda x}$, and a rate has units. Multiply a matrix by $c$ and every eigenvalue grows by $c^2$, so
# $\lambda$ falls by $c^2$ although the shape is the same. Weights grow during training. The lead of $\lambda$ could be
# that growth, read backwards. This page runs four controls that the papers do not have.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # names from the catalogue, or "all"; None takes the paper's shape and hybrid metrics
target = "test_bleu"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import numpy as np
import pandas as pd
import torch

import genmetrics
from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, count, listing
from genmetrics.plots.rankings import boxes, intervals
from genmetrics.plots.style import label
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import estimate_table, mean_estimate, resample
from genmetrics.stats.correlation import goodness, oriented, partial_correlation, weighted_correlation
from genmetrics.studies.reference import load_reference

chapter = Chapter("controls", study, output)
controls = ["e_tpl_lambda_scaled", "exp_lambda_scaled", "hill_alpha"]
metrics = chapter.metrics(metrics, [*runs.family("shape"), *runs.family("hybrid"), *controls])
target = chapter.target(target)
chapter.scale("main")

# %% [markdown]
# ## The same model, with other numbers
#
# A ReLU layer computes the same thing if its first matrix and bias are multiplied by $c$ and its second matrix is
# divided by $c$. Whatever measures a model's quality cannot change under that. We do it to every feed-forward block of
# the reference model.

# %%
reference = load_reference()
before, translations = genmetrics.analyze(reference.model).summary, reference.translate(reference.examples.source)
with torch.no_grad():
    for layer in [*reference.model.encoder, *reference.model.decoder]:
        layer.feed_forward.up.weight *= 4
        layer.feed_forward.up.bias *= 4
        layer.feed_forward.down.weight /= 4
after = genmetrics.analyze(reference.model).summary
assert reference.translate(reference.examples.source) == translations

# %% tags=["hide-input"]
moved = ~np.isclose(after, before, rtol=1e-6)
chapter.table(
    "rescaled", pd.DataFrame({"before": before, "after": after})[moved].reset_index(names="metric that moves")
)
chapter.say(f"""
    The translations are unchanged, yet {code("exp_lambda")} is multiplied by
    {chapter.quote("rescaled.exp_lambda", after["exp_lambda"] / before["exp_lambda"], source="reference")} and
    {code("e_tpl_lambda")} by
    {chapter.quote("rescaled.e_tpl_lambda", after["e_tpl_lambda"] / before["e_tpl_lambda"], source="reference")}. These
    do not move: {listing(map(code, before.index[~moved]))}. The logarithms of norms are among them only because the
    factors of 4 and ¼ cancel.
""")

# %% [markdown]
# ## The rates without their units
#
# Multiplying each matrix's $\lambda$ by its mean eigenvalue removes the size of the weights and leaves the shape. That
# gives the two `_scaled` metrics. The `_median` ones start the tail at the median eigenvalue, which is steadier than
# the peak.

# %%
rows = chapter.rows("main")
rates = [
    f"{fit}_lambda{scaled}{rule}" for fit in ("exp", "e_tpl") for scaled in ("", "_scaled") for rule in ("", "_median")
]
in_time = runs.in_time(rows, [*rates, "step", "larger_norm", "train_loss", "val_loss"], target)

# %% tags=["hide-input"]
chapter.figure(
    "scaled",
    boxes({label(target): in_time}),
    f"""The correlation in time of the rates with and without their units, over
    {count(len(in_time), "run")}, beside four baselines.""",
)
for name in ("exp_lambda", "e_tpl_lambda"):
    plain, scaled, median, scaled_median = (
        chapter.quote(f"in_time.{name}{suffix}", mean_estimate(in_time[name + suffix]))
        for suffix in ("", "_scaled", "_median", "_scaled_median")
    )
    chapter.say(f"""
        {code(name)} has a mean of {plain} with its units and {scaled} without them. Under the median rule it has
        {median} with them and {scaled_median} without.
    """)
chapter.say(
    f'"A larger norm is better" has {chapter.quote("in_time.larger_norm", mean_estimate(in_time["larger_norm"]))}.'
)

# %% [markdown]
# ## With the norm held fixed
#
# Within a run the norm is little more than the epoch, so nothing is left once it is held fixed. Across runs at one
# epoch there is room. A partial correlation shows what a metric knows about quality that `log_norm` does not.

# %%
last = runs.trained(rows).query("epoch == epochs and status == 'complete'")
resamples, quality, norm = resample(last), goodness(last, target).to_numpy(), last["log_norm"].to_numpy()
scores = oriented(last, list(dict.fromkeys([*metrics, "step", "parameters", "train_loss", "val_loss"])))
partial = {
    name: resamples.estimate(partial_correlation(x.to_numpy(), quality, norm, resamples.weights))
    for name, x in scores.items()
}

# %% tags=["hide-input"]
whole = {
    name: resamples.estimate(weighted_correlation(x.to_numpy(), quality, resamples.weights))
    for name, x in scores.items()
}
tables = {"norm held fixed": partial, "plain": whole}
chapter.figure(
    "partial",
    intervals({title: estimate_table(found) for title, found in tables.items()}, "signed Spearman correlation"),
    f"""The partial and the plain correlation with {label(target)} across {count(len(last), "run")} at
    their last epoch, with 95% intervals.""",
)
right = [
    f"{code(name)} ({chapter.quote(f'partial.{name}', partial[name])})" for name in metrics if partial[name].low > 0
]
chapter.say(f"With the norm held fixed, the interval lies above zero for {listing(right, 'no metric')}.")

# %% [markdown]
# ## What noise scores
#
# Most metrics depend on the shape of the matrices even before training. If the initial weights rank a set of widths as
# well as the trained ones do, the metric has told us the width, which we knew.

# %% tags=["hide-input"]
final = runs.final_values(rows)
if chapter.varies(final, "width", "This control"):
    states = {"trained": final, "untrained": runs.untrained(rows)}
    found = {state: runs.in_slices(table, metrics, target, "width") for state, table in states.items()}
    chapter.figure(
        "untrained",
        boxes(found),
        f"The correlation with final {label(target)} across widths, for the trained weights and for the initial ones.",
    )
    same = [name for name in metrics if 0 < found["trained"][name].mean() <= found["untrained"][name].mean()]
    chapter.say(
        f"""Of the metrics that point the right way, the initial weights do at least as well for
        {listing(map(code, same))}."""
    )

# %% tags=["hide-input"]
rng, widths = np.random.default_rng(0), [32, 64, 128, 256, 512]
noise = pd.DataFrame(
    {
        f"{width} × {width}": genmetrics.analyze(
            {str(i): rng.normal(0, 0.02, (width, width)) for i in range(16)}, xmin="median"
        ).summary
        for width in widths
    }
)
chapter.say(
    "These are the means over sixteen matrices of pure Gaussian noise, with deviation 0.02 and the median rule:"
)
chapter.table("noise", noise.loc[[*runs.family("shape"), "log_norm"]].reset_index(names="metric"))

# %% [markdown]
# ## On your own runs

# %% tags=["remove-input"]
chapter.finish()
