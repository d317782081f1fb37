# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Simpson's paradox: when does the trend reverse?

# %% [markdown] tags=["finding"]
# **When the learning rate gets large.** In our runs, {glue:text}`turned` of the paper's metrics that point the right
# way at the lowest rate point firmly the wrong way at the highest. That is the reversal that the papers saw by eye.
# Whether there is also a Simpson's paradox in the strict sense, our runs are too few to say.

# %% [markdown]
# A metric can point one way inside every group of models and the other way when the groups are pooled. That is
# Simpson's paradox. It matters because you rarely know which kind of comparison you are making. Both papers report it
# once badly trained models join the pool, so here we add rates that are too large.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes the paper's 28
target = "test_bleu"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %%
import pandas as pd

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("simpsons_paradox", output, study)
runs = genmetrics.load_study(study or ["main", "large-rates"])
usual = genmetrics.catalogue().query("origin == 'paper'").index
metrics, target = book.metrics(metrics, usual, runs), book.target(target, runs)
book.evidence(runs)

# %% [markdown]
# ## By eye
#
# As in the paper, we keep one width. If a metric works, its lines slope down. The paradox would be coloured lines that
# slope one way under a dashed line that slopes the other.

# %%
final = stats.final_values(runs)
final = final[final["width"] == final["width"].mode()[0]]
six = ["e_tpl_lambda", "pl_alpha", "e_tpl_ks_distance", "pl_ks_distance"]
six += ["stable_rank", "mp_softrank"]


def points(names, by):
    for ax, metric in zip(plots.panels(len(names), sharey=True), names):
        plots.scatter(final, metric, target, by, fit="line", pooled=True, ax=ax)
    return final[["run", by, target, *names]]


book.figure("by-rate", points(six, "lr_factor"))

# %% [markdown] tags=["caption"]
# **The lines swing round as the rate grows, and the pooled line is flat.** Final quality against six shape metrics,
# with a line for each rate and a dashed line for all runs. Compare the paper's Figs. 7 (top) and 8a.

# %%
book.figure("by-samples", points(six, "samples"))

# %% [markdown] tags=["caption"]
# **At a fixed amount of data, a straight line misses the arch.** The same points, with a line for each sample size.
# Compare the paper's Figs. 7 (bottom) and 8b.

# %% [markdown]
# ## A test for Simpson's paradox
#
# Eyes find patterns in anything. So for each metric we take two {term}`signed correlations <signed correlation>` with
# quality: one over all runs, and the mean of those within the groups. It is a paradox if they have opposite signs and
# neither {term}`interval` holds zero.


# %%
def test(by):
    found = stats.simpson_test(final, metrics, target, by, ["samples", "lr_factor"])
    found = found.sort_values(("within", "value"), ascending=False)
    sides = ["within", "pooled"]
    for ax, side in zip(plots.panels(sides, sharey=True), sides):
        plots.intervals(found[side], ax=ax)
    return found


at_fixed_rate = test("lr_factor")
book.figure("test-rate", at_fixed_rate)

# %% [markdown] tags=["caption"]
# **Pooling the rates weakens the trends, and reverses none beyond doubt.** The correlation with quality within the runs
# of one rate, and over all runs, with 95% intervals.

# %%
at_fixed_size = test("samples")
book.figure("test-samples", at_fixed_size)

# %% [markdown] tags=["caption"]
# **Within one sample size, most shape metrics lean faintly against their pooled trend.** The same test, with the runs
# grouped by sample size.

# %% [markdown] tags=["finding"]
# No metric meets the test in {numref}`simpsons_paradox-test-rate` or {numref}`simpsons_paradox-test-samples`. At a
# fixed sample size {glue:text}`opposed` of the eight shape metrics do lean against their pooled trend, as the paper
# reports. But the trends are faint and the intervals wide, so we can neither confirm a paradox nor exclude one.

# %%
book.verdicts(claims.judge("large_rates_reverse_trends", study))

# %% [markdown]
# ## When the groups disagree
#
# The test averages over the groups, so it misses a metric that is right in some and wrong in others. That is what
# {cite:t}`kunani2022` describes: well-trained models follow one trend, and badly trained ones another. Here is each
# learning rate on its own.

# %%
by_rate = stats.correlations(final, metrics, target, by=["lr_factor"])
change = by_rate.head(1).sum() - by_rate.tail(1).sum()
table = by_rate[change.sort_values(ascending=False).index].T

ax = plots.heat_map(table.rename(columns="{:g}".format), "signed correlation", digits=1)
ax.set_xlabel("rate factor")
book.figure("each-rate", table.rename_axis("metric"))

# %% [markdown] tags=["caption"]
# **From the lowest rate to the highest, most shape metrics fade and then change sign.** The correlation with quality
# among the runs of each rate. The metrics at the top lose most.

# %% [markdown] tags=["finding"]
# Read the top rows of {numref}`simpsons_paradox-each-rate` from left to right. The first {glue:text}`turned` go from
# above 0.3 to below −0.3. `exp_lambda` fades only at the highest rate. The norm, read backwards, is right at every
# rate, and so is `pacbayes_mag_orig`, which needs data. We drew this figure after seeing the runs, so it is an
# observation and not a test, and the two highest rates have only the depths 1 to 3.
#
# What differs between the runs of one rate is their data and their depth. So which of the two turns round?

# %%
turned = list(change.nlargest(6).index)
means = {
    setting: stats.in_slices(final, turned, target, setting)
    .mean(axis=1)
    .groupby("lr_factor")
    .mean()
    for setting in ("samples", "depth")
}
means = pd.concat(means, names=["what differs"]).rename("correlation").reset_index()
plots.lines(means, "lr_factor", "correlation", by="what differs", log="x")
book.figure("what-turns", means[["what differs", "lr_factor", "correlation"]])

# %% [markdown] tags=["caption"]
# **Both turn round, and depth turns first.** The mean correlation with quality of the six metrics
# that lose most, among runs that differ only in their sample size or only in their depth.

# %% [markdown] tags=["finding"]
# Both do ({numref}`simpsons_paradox-what-turns`). Across depths these metrics are already wrong at the rates that train
# best. Across sample sizes they fade steadily, and cross zero a little above the best rate.
#
# **What to do.** A trend that you found among models trained one
# way says nothing of models trained another way, not even its sign. Before you trust one in a table of your own, split
# the table by each setting. [](your_table.ipynb) does that for you.

# %% tags=["remove-cell"]
if book.findings():
    flipped = (by_rate.iloc[0] > 0.3) & (by_rate.iloc[-1] < -0.3)
    book.quote(".0f", turned=flipped.sum())
    book.check(flipped.sum() >= 3, "The shape metrics change sign.")
    book.check(flipped[table.index[: flipped.sum()]].all(), "They are the first rows.")
    steady = [by_rate["exp_lambda"].iloc[:-1], by_rate["pacbayes_mag_orig"]]
    book.check(pd.concat([*steady, -by_rate["log_norm"]]).min() > 0.3, "They hold.")
    signs = at_fixed_size["pooled", "value"] * at_fixed_size["within", "value"]
    book.quote(".0f", opposed=(signs[stats.family("shape")] < 0).sum())
    paradoxes = at_fixed_rate["paradox"].sum() + at_fixed_size["paradox"].sum()
    book.check(paradoxes == 0, "No metric meets the test.")

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/simpsons_paradox.ipynb out.ipynb -p study results -p output figures
# ```
