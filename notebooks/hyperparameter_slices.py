# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric choose between settings?

# %% [markdown] tags=["finding"]
# **Only where you did not need it.** Among our models, shape metrics rank those trained on more data well, but the
# amount of data ranks them better. The learning rate is the real test, because quality rises with it and then falls.
# There the best metric from the weights alone scores {glue:text}`rate_best`, a held-out BLEU scores
# {glue:text}`rate_val_bleu`, and no metric is right on both sides of the peak.

# %% [markdown]
# In practice you have several finished models that differ in one choice, and you want the best. Such a set is a
# {term}`slice`. All its models have had the same number of epochs, though not always of steps: an epoch of more data is
# longer.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes the paper's 28
target = "test_bleu"  # what the metrics should predict
extra = None  # your own metrics: {name: function}, or a Python file of functions
output = None  # a folder for the figures and tables

# %%
import pandas as pd

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("hyperparameter_slices", output, study)
runs = genmetrics.load_study(study or "main", extra)
repeats = genmetrics.load_study(study or "seeds", extra)
usual = genmetrics.catalogue().query("origin == 'paper'").index
metrics, target = book.metrics(metrics, usual, runs), book.target(target, runs)
book.evidence(runs, repeats)

# %% [markdown]
# BLEU jumps about between epochs, so a run's final value is the mean of its last three. Each slice then gives one
# {term}`signed correlation` per metric, with quality and with the {term}`generalization gap`.
#
# A metric that merely grows or shrinks with the setting gets the same score as the setting itself. So the setting is
# among the grey {term}`baselines <baseline>`, and it is the row to beat.

# %%
final, seeds = stats.final_values(runs), stats.final_values(repeats)
baselines = ["larger_norm", "val_loss", "val_bleu"]


def rank(table, setting):
    names = [*metrics, setting, *baselines]
    rho = {y: stats.in_slices(table, names, y, setting) for y in (target, "gap")}
    for ax, found in zip(plots.panels(rho, sharey=True), rho.values()):
        plots.boxes(found, ax=ax)
    return rho


# %% [markdown]
# ## Learning rate

# %%
by_rate = rank(final, "lr_factor")
book.figure("rate", by_rate)

# %% [markdown] tags=["caption"]
# **Across learning rates, no metric from the weights comes near a held-out score.** Correlations within the slices that
# vary the rate. A dot is the mean, a bar holds half of the slices and a line 90%. Compare the paper's Figs. 9a and 10a.

# %% [markdown] tags=["finding"]
# The best metric in {numref}`hyperparameter_slices-rate`, `pacbayes_mag_orig`, needs training data. The best from the
# weights alone is `pl_ks_distance`, at {glue:text}`rate_best_ci`. "A higher rate is better" scores
# {glue:text}`rate_guess`. This is not for want of an order to find: two seeds of the same slice agree at
# {glue:text}`rate_seeds`.
#
# The bars are long for a reason. Let us cut the slices at the best rate. Above it a higher rate is worse, so the guess
# must fail there. The question is whether any metric notices.

# %%
sides = dict(zip(["up to the best", "from the best on"], stats.around_peak(final)))
names = [*metrics, "lr_factor", *baselines]
by_side = {
    title: stats.in_slices(side, names, target, "lr_factor")
    for title, side in sides.items()
}
for ax, found in zip(plots.panels(by_side, sharey=True), by_side.values()):
    plots.boxes(found, ax=ax)
book.figure("around-peak", by_side)

# %% [markdown] tags=["caption"]
# **Every metric that is right below the best rate is wrong above it.** The same slices, on either side of the rate that
# is best in the other slices. A side needs three runs.

# %% [markdown] tags=["finding"]
# The two panels of {numref}`hyperparameter_slices-around-peak` are nearly mirror images. With Adam and no weight decay,
# a higher rate makes larger weights and heavier tails whether or not it makes a better model. So most shape metrics ask
# for more on both sides of the peak, and the norms for less. Even `pl_ks_distance` scores {glue:text}`ks_above_ci`
# above the peak. **Do not tune a learning rate by a metric from the weights.**

# %% [markdown]
# ## Amount of data

# %%
by_samples = rank(final, "samples")
book.figure("samples", by_samples)

# %% [markdown] tags=["caption"]
# **More data gives a better model, heavier tails and larger weights.** Correlations within the slices that vary the
# sample size. Compare the paper's Figs. 9c and 10c.

# %% [markdown] tags=["finding"]
# Here every shape metric points the right way, and they average {glue:text}`samples_shape`. But the sample size itself
# scores {glue:text}`samples_guess`, and so does `larger_norm`. Twenty epochs are {glue:text}`fewest_steps` steps on our
# smallest sample and {glue:text}`most_steps` on our largest, so this could be the clock of [the last
# chapter](time_wise.ipynb) again. [Runs of equal length](interventions.ipynb#more-data-in-the-same-number-of-steps)
# show that for λ it is. There the norm changes sides, and three shape metrics still see the data.

# %% [markdown]
# In a generalization bound a scale metric $v$ appears as $\sqrt{v/m}$, where $m$ is the number of training pairs
# {cite:p}`jiang2020`. The paper finds that this mends the scale metrics.

# %%
by_samples_normalised = rank(stats.normalised(final), "samples")
book.figure("samples-normalised", by_samples_normalised)

# %% [markdown] tags=["caption"]
# **Divided by the sample size, a metric knows the sample size.** The same slices, with the scale metrics normalised.
# Compare the paper's Figs. 9d and 10d.

# %% [markdown] tags=["finding"]
# It mends most of them ({numref}`hyperparameter_slices-samples-normalised`), and there is no mystery in it. Dividing by
# $m$ hands the metric the very setting that the slice varies. A constant would do as well.

# %% [markdown]
# ## Width

# %%
by_width = rank(final, "width")
book.figure("width", by_width)

# %% [markdown] tags=["caption"]
# **The best shape metrics tie with the width itself.** Correlations within the slices that vary the width. Compare the
# paper's Figs. 9b and 10b.

# %% [markdown] tags=["finding"]
# A wider model is usually better here, and the width scores {glue:text}`width_guess`. The leading shape metrics of
# {numref}`hyperparameter_slices-width` score the same, because they change steadily with the size of a matrix. The two
# KS distances [do so before training](controls.ipynb#what-noise-scores), too. `dist_spec_init`, which needs the initial
# weights, does better, but not clearly: it leads the width by {glue:text}`width_lead_ci`. Note that the validation
# *loss* does worse than the guess, while validation BLEU does better. Held-out data helps most when you score on it
# what you care about.

# %%
rules = ["shape_leads_across_settings", "normalising_helps"]
book.verdicts(claims.judge([*rules, "scale_follows_gap_across_settings"], study))

# %% [markdown]
# ## Depth
#
# The paper leaves depth out of its rankings, because depth hardly moved its BLEU. The thesis adds that metrics built on
# products over the layers grow with depth all the same.

# %%
one_width = final[final["width"] == final["width"].mode()[0]]
pair = ["e_tpl_lambda", "log_prod_of_fro"]
for ax, metric in zip(plots.panels(2, height=2.4, sharey=True), pair):
    plots.scatter(one_width, metric, target, by="depth", ax=ax)
book.figure("depth", one_width[["run", "depth", target, *pair]])

# %% [markdown] tags=["caption"]
# **A product over layers counts the layers.** Final quality against two metrics, by depth. Compare the paper's Fig. 8c
# and the thesis's Fig. 4.9.

# %% [markdown] tags=["finding"]
# The right panel of {numref}`hyperparameter_slices-depth` bears the thesis out. But our depths run from 1 to 5, where
# the papers' run from 4 to 8, and on so little data depth is not harmless. The deepest model is {glue:text}`depth_cost`
# BLEU behind the shallowest on our smallest sample, and {glue:text}`depth_cost_large` on our largest. So whatever
# counts layers ranks these models well, by luck. Wherever depth helps, it will rank them backwards.

# %%
book.verdicts(claims.judge("depth_moves_only_products", study))

# %% [markdown]
# ## Stricter standards
#
# A metric that you can rely on has to work whichever setting differs. The granulated Kendall coefficient Ψ of
# {cite:t}`jiang2020` averages Kendall's τ over the slices of each setting, and then over the settings.

# %%
settings, competitors = ["lr_factor", "samples", "width", "depth"], metrics + baselines
kendall = stats.granulated_kendall(final, competitors, target, settings)
plots.heat_map(kendall.rename(columns={"lr_factor": "rate", "samples": "data"}), "τ")
book.figure("kendall", kendall)

# %% [markdown] tags=["caption"]
# **The norm, read backwards, is twice as good as the best of the paper's metrics.** The mean signed Kendall correlation
# with quality for each setting, and their mean Ψ.

# %% [markdown] tags=["finding"]
# The best metric of {numref}`hyperparameter_slices-kendall` has Ψ = {glue:text}`psi_best`. "A larger norm is better"
# has {glue:text}`psi_norm`, and validation BLEU has {glue:text}`psi_val_bleu`. That is a real success for the weights,
# and the only one in this chapter: the mean norm of a matrix is right across data, widths and depths at once, which no
# single guess is. But we chose its direction after seeing the runs. It fails across rates, it is no better than chance
# on [the pretrained series](scorecard.ipynb), and it points the wrong way once [weight decay](interventions.ipynb)
# makes the weights shrink.

# %% [markdown]
# An average can hide a case in which a metric always fails. {cite:t}`dziugaite2020` take two settings that differ in
# one thing, count how often a metric orders their seeds' models wrongly, and report the worst case. We leave out pairs
# of models whose difference seed noise could explain; they give such pairs less weight.

# %%
errors = stats.sign_errors(seeds, competitors, target, settings)
shares = {"mean": errors.mean().sort_values(), "worst case": errors.max()}
for ax, values in zip(plots.panels(shares, sharey=True), shares.values()):
    plots.intervals(values.to_frame("value"), "share ordered wrongly", (0, 1), ax=ax)
book.figure("sign-error", pd.DataFrame(shares))

# %% [markdown] tags=["caption"]
# **Every metric has a pair of settings that it always gets wrong.** The share of pairs of models that each metric
# orders wrongly. Guessing gives a mean of 0.5.

# %% [markdown] tags=["finding"]
# Over {glue:text}`pairs` pairs of settings, all 28 metrics have a worst case of 1
# ({numref}`hyperparameter_slices-sign-error`). So has the validation loss. Only validation BLEU escapes.

# %% [markdown]
# Last, the price. Take the model that a metric ranks first in each slice, and count its {term}`regret`.

# %%
costs = {}
for setting, cluster in [("lr_factor", "samples"), ("samples", "lr_factor")]:
    lost = stats.regret(final, competitors, target, among=setting)
    costs[setting] = stats.summary(lost, [cluster], limits=(0, float("inf")))[::-1]

for ax, table in zip(plots.panels(costs, sharey=True), costs.values()):
    plots.intervals(table, "quality lost", limits=None, ax=ax)
book.figure("regret", costs)

# %% [markdown] tags=["caption"]
# **Choosing the rate by a metric costs BLEU that a validation set would save.** The mean quality lost by choosing the
# rate, or the sample size, with each metric. Lines are 95% intervals.

# %% [markdown] tags=["finding"]
# In choosing a rate, the cheapest metric loses {glue:text}`regret_best` BLEU, and validation BLEU loses
# {glue:text}`regret_val_bleu` ({numref}`hyperparameter_slices-regret`).
#
# **What to do.** Choose between settings on held-out data, scored by the measure that you care about. The rest of this
# page redraws the paper's other figures, for readers who have it open.

# %% [markdown]
# ## The models as points
#
# The paper also shows its models one by one, at a single width. If a metric works, every line slopes down: the smaller
# value goes with the better model.

# %%
shape = ["e_tpl_lambda", "pl_alpha", "e_tpl_ks_distance", "pl_ks_distance"]
shape += ["stable_rank", "mp_softrank"]
scale = ["log_norm", "log_spectral_norm", "param_norm", "fro_dist"]
scale += ["dist_spec_init", "path_norm"]


def points(names, by, fit="line"):
    for ax, metric in zip(plots.panels(6, 3, height=1.6, sharey=True), names):
        plots.scatter(one_width, metric, target, by, fit=fit, ax=ax)
    return one_width[["run", by, target, *names]]


book.figure("shape-by-rate", points(shape, "lr_factor"))

# %% [markdown] tags=["caption"]
# **All but λ slope the right way at low rates, and flatten or turn at high ones.** Final quality against six
# shape metrics, with a least-squares line for each rate. Compare the paper's Fig. 5, top.

# %%
book.figure("shape-by-samples", points(shape, "samples"))

# %% [markdown] tags=["caption"]
# **With the data fixed, little slope is left.** The same points, with a line for each sample size. Compare the paper's
# Fig. 5, bottom.

# %%
book.figure("scale-by-rate", points(scale, "lr_factor"))

# %% [markdown] tags=["caption"]
# **The norms slope upwards: the better model has the larger weights.** Six scale metrics, with a line for each
# rate. Compare the paper's Fig. 6, top.

# %%
book.figure("scale-by-samples", points(scale, "samples"))

# %% [markdown] tags=["caption"]
# **With the data fixed, most of that slope goes too.** The same points, with a line for each sample size. Compare the
# paper's Fig. 6, bottom.

# %% [markdown]
# Least squares assumes that the metric is exact and only quality is noisy, so it flattens a steep cloud. The paper's
# appendix therefore draws lines of least orthogonal distance. Such a line depends on the units, so we standardise both
# axes, and then it always slopes the same way as the least-squares line. Put `"lr_factor"` for `"samples"` to see the
# other grouping.

# %%
book.figure("shape-orthogonal", points(shape, "samples", fit="orthogonal"))

# %% [markdown] tags=["caption"]
# **An orthogonal line is steep even through a shapeless cloud.** The shape metrics, with a line of least orthogonal
# distance for each sample size. Compare the paper's Fig. 13.

# %%
book.figure("scale-orthogonal", points(scale, "samples", fit="orthogonal"))

# %% [markdown] tags=["caption"]
# **Such lines can point either way through the same bend.** The scale metrics, with the same kind of line. Compare the
# paper's Fig. 14.

# %% tags=["remove-cell"]
if book.findings():
    rate = stats.summary(by_rate[target], ["samples"])
    leaders = list(rate["value"][metrics].nlargest(2).index)
    book.check(
        leaders == ["pacbayes_mag_orig", "pl_ks_distance"], "They lead for rates."
    )
    book.quote(
        rate_best=rate.loc["pl_ks_distance"],
        rate_guess=rate.loc["lr_factor"],
        rate_val_bleu=rate.loc["val_bleu"],
    )
    book.quote(
        source=repeats,
        rate_seeds=stats.seed_agreement(seeds, target, "lr_factor").mean(),
    )
    below, above = (found[metrics].mean() for found in by_side.values())
    book.check(
        (above[below > 0.1] < 0).all(), "Right below the best rate is wrong above it."
    )
    book.quote(
        ks_above=stats.mean(by_side["from the best on"]["pl_ks_distance"], ["samples"])
    )
    data, width = by_samples[target].mean(), by_width[target].mean()
    book.quote(
        samples_shape=data[stats.family("shape")].mean(),
        samples_guess=data["samples"],
        width_guess=width["width"],
    )
    book.check(abs(data["samples"] - data["larger_norm"]) < 0.01, "larger_norm ties.")
    book.check(
        abs(width[stats.family("shape")].max() - width["width"]) < 0.02,
        "The best tie with the width.",
    )
    book.check(
        width["val_loss"] < width["width"], "The loss does worse than the guess."
    )
    steps = runs.groupby("samples")["step"].max()
    book.quote(",.0f", fewest_steps=steps.min(), most_steps=steps.max())
    lead = by_width[target]["dist_spec_init"] - by_width[target]["width"]
    book.quote(width_lead=stats.mean(lead, ["samples", "lr_factor"]))
    depths = one_width.pivot_table(target, "depth", "samples")
    cost = depths.iloc[0] - depths.iloc[-1]
    book.quote(".1f", depth_cost=cost.iloc[0], depth_cost_large=cost.iloc[-1])
    psi = kendall["Ψ"]
    book.quote(
        psi_best=psi[metrics].max(),
        psi_norm=psi["larger_norm"],
        psi_val_bleu=psi["val_bleu"],
    )
    book.check(
        1.7 < psi["larger_norm"] / psi[metrics].max() < 2.3,
        "The norm is twice as good.",
    )
    book.quote(".0f", repeats, pairs=len(errors))
    book.check(
        list(errors.columns[errors.max() < 1]) == ["val_bleu"],
        "Only validation BLEU escapes.",
    )
    lost = costs["lr_factor"]["value"]
    book.quote(".1f", regret_best=lost[metrics].min(), regret_val_bleu=lost["val_bleu"])

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/hyperparameter_slices.ipynb out.ipynb -p study results -p output figures
# ```
#
# For a table of results that did not come from a study, use [](your_table.ipynb).
