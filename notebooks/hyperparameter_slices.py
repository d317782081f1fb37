# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric choose between settings?
#
# In practice you have several finished models that differ in one choice, such as the learning rate, and want the best.
# A *slice* is such a set: runs that differ in one setting and share all others. Time no longer helps a metric here,
# since all the models are equally old.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # names from the catalogue, or "all"; None takes the paper's 28
target = "test_bleu"  # what the metrics should predict
extra = None  # your own metrics: {name: function of the eigenvalues}, or a Python file of such functions
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import pandas as pd

from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, count, listing
from genmetrics.chapters.passages import costs, families, leaders
from genmetrics.metrics.catalogue import PAPER
from genmetrics.plots.rankings import boxes, heat_map, intervals
from genmetrics.plots.scatter import scatter
from genmetrics.plots.style import family_of, label
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import mean_estimate, mean_table
from genmetrics.stats.selection import granulated_kendall, regret, seed_agreement, sign_errors

chapter = Chapter("hyperparameter_slices", study, output, extra)
metrics, target = chapter.metrics(metrics, PAPER), chapter.target(target)
chapter.scale("main", "seeds")

# %%
final = runs.final_values(chapter.rows("main"))
one_width = runs.at_commonest(final, "width")

# %% [markdown]
# ## The models as points
#
# If a metric works, every line in these figures slopes down: the smaller value goes with the better model. The first
# figure holds the learning rate fixed along a line, so what moves a point is its amount of data or its depth. The
# second holds the data fixed. As in the paper, these figures keep one width.

# %% tags=["hide-input"]
panels = {
    "shape": [name for name in runs.SHAPE_PANELS if name in metrics] or metrics[:6],
    "scale": [name for name in runs.SCALE_PANELS if name in metrics],
}


def draw_points(fit, line, figures):
    for (family, names), figure in zip(panels.items(), figures, strict=True):
        for group in ("lr_factor", "samples") if names else ():
            chapter.figure(
                f"{family}-by-{group}-{fit}",
                scatter(one_width, names, target, group, fit=fit),
                f"""Final {label(target)} against {listing(dict.fromkeys(map(family_of, names)))} metrics, with {line}
                for each {label(group)}. Compare the paper's Fig. {figure}.""",
            )


draw_points("line", "a least-squares line", (5, 6))

# %% [markdown]
# ## Ranking the metrics, one setting at a time
#
# Each slice gives one signed rank correlation. Any metric that merely grows or shrinks with the setting gets the same
# score as the setting itself, so that is among the grey baselines. How far two seeds agree about a slice shows how much
# of its order there is to predict.


# %%
def rank(table, setting):
    names = list(dict.fromkeys([*metrics, setting, "larger_norm", "train_loss", "val_loss"]))
    return {column: runs.in_slices(table, names, column, setting) for column in (target, "gap")}


# %% tags=["remove-input"]
seeds = runs.final_values(chapter.rows("seeds"))


def report(key, table, setting, figures, remark=""):
    if not chapter.varies(table, setting, "This ranking"):
        return
    found = rank(table, setting)
    quality = found[target]
    chapter.figure(
        key,
        boxes({label(column): one for column, one in found.items()}),
        f"""Correlations within {count(len(quality), "slice")} that vary the {label(setting)}{remark}. A dot is the
        median, a bar the middle half and a line 90% of the slices. Compare the paper's Figs. 9{figures} and
        10{figures}.""",
    )
    chapter.store(
        key, pd.concat({name: mean_table(one) for name, one in found.items()}).reset_index(names=["target", "metric"])
    )
    ceiling = mean_estimate(seed_agreement(seeds, target, setting))
    agreement = f"Two seeds agree at {chapter.quote(f'{key}.seeds', ceiling, source='seeds')}." if ceiling.n else ""
    chapter.say(f"""
        The highest mean correlations with {label(target)} belong to {leaders(chapter, key, quality)}. The mean is
        {families(chapter, key, quality)}. "More is better" for the {label(setting)} scores
        {chapter.quote(f"{key}.{setting}", mean_estimate(quality[setting]))}, and the validation loss
        {chapter.quote(f"{key}.val_loss", mean_estimate(quality["val_loss"]))}. {agreement}
    """)


# %% [markdown]
# ### Learning rate

# %% tags=["remove-input"]
report("rate", final, "lr_factor", "a")

# %% [markdown]
# Quality rises with the rate and then falls. A metric that knows quality must turn with it, and so be right on both
# sides of the peak. One that only knows the rate is right on one side and wrong on the other.

# %% tags=["hide-input"]
names = list(dict.fromkeys([*metrics, "lr_factor", "val_loss"]))
below, above = (runs.in_slices(side, names, target, "lr_factor") for side in runs.around_peak(final))
if len(below) and len(above):
    chapter.figure(
        "around-peak",
        boxes({"up to the best rate": below, "from the best rate on": above}),
        f"""Correlations with {label(target)} on either side of each slice's best rate, which is chosen on validation
        BLEU. A side needs three runs: {len(below)} slices have them below and {len(above)} above.""",
    )
    turning = [name for name in metrics if below[name].mean() > 0.5 and above[name].mean() > 0.5]
    chapter.say(f"A mean above 0.5 on both sides is reached by {listing(map(code, turning), 'no metric')}.")
else:
    chapter.note("Comparing the two sides of the best rate needs three runs on each, which these runs do not include.")

# %% [markdown]
# ### Width

# %% tags=["remove-input"]
report("width", final, "width", "b")

# %% [markdown]
# ### Sample size

# %% tags=["remove-input"]
report("samples", final, "samples", "c")

# %% [markdown]
# In a generalization bound, a scale metric $v$ appears as $\sqrt{v/m}$, where $m$ is the number of training pairs
# {cite:p}`jiang2020`. Dividing by $m$ hands the metric the very setting that the slice varies.

# %% tags=["remove-input"]
report("samples-normalised", runs.normalised(final), "samples", "d", ", with the scale metrics normalised")
chapter.claims(6, 7, 8)

# %% [markdown]
# ### Depth
#
# The paper leaves depth out of its rankings, because depth hardly moved its BLEU. The thesis adds that metrics built on
# products over the layers grow with depth all the same.

# %% tags=["hide-input"]
if chapter.varies(one_width, "depth", "The figure for depth"):
    chapter.figure(
        "depth",
        scatter(one_width, ["e_tpl_lambda", "log_prod_of_fro"], target, "depth"),
        f"Final {label(target)} against two metrics, by depth. Compare the paper's Fig. 8c and the thesis's Fig. 4.9.",
    )
chapter.claims(10)

# %% [markdown]
# ## Stricter standards
#
# A metric that you can rely on has to work whichever setting differs. The granulated Kendall coefficient $\Psi$ of
# {cite:t}`jiang2020` averages Kendall's $\tau$ over the slices of each setting, and then over the settings.

# %% tags=["hide-input"]
axes = [name for name in ("lr_factor", "samples", "width", "depth") if len(runs.in_slices(final, [name], target, name))]
competitors = list(dict.fromkeys([*metrics, "larger_norm", "train_loss", "val_loss"]))
if axes:
    kendall = granulated_kendall(final, competitors, target, axes).sort_values("Ψ", ascending=False)
    chapter.figure(
        "kendall",
        heat_map(kendall.rename(columns=label), "signed Kendall τ"),
        f"The mean Kendall correlation with {label(target)} for each setting, and their mean Ψ.",
    )
    best = kendall["Ψ"][metrics].idxmax()
    chapter.say(f"""
        The best metric is {code(best)}, with Ψ = {chapter.quote(f"kendall.{best}", kendall["Ψ"][best])}. The validation
        loss has {chapter.quote("kendall.val_loss", kendall["Ψ"]["val_loss"])}. "A larger norm is better", which is
        `log_norm` with the papers' sign reversed and needs no data, has
        {chapter.quote("kendall.larger_norm", kendall["Ψ"]["larger_norm"])}.
    """)

# %% [markdown]
# Averages can hide a case where a metric always fails. {cite:t}`dziugaite2020` take two settings that differ in one
# thing, count how often a metric orders their seeds' models wrongly, and report the worst case. We leave out pairs of
# models whose quality differs by less than two standard deviations of the difference between two seeds, where they
# weight pairs by a bound.

# %% tags=["hide-input"]
errors = sign_errors(seeds, competitors, target, axes) if axes else pd.DataFrame()
if len(errors):
    summaries = {"mean": errors.mean(), "90th percentile": errors.quantile(0.9), "worst": errors.max()}
    chapter.figure(
        "sign-error",
        intervals(
            {name: values.to_frame("value") for name, values in summaries.items()},
            "share of pairs ordered wrongly",
            limits=(-0.05, 1.05),
            ascending=True,
        ),
        f"""The sign-error of each metric over {count(len(errors), "pair")} of settings. Guessing
        gives a mean of 0.5.""",
    )
    safest = errors[metrics].mean().idxmin()
    failing = chapter.quote("sign_error.failing", (errors[metrics].max() == 1).sum(), ".0f", "seeds")
    chapter.say(f"""
        Among the metrics, {code(safest)} has the lowest mean, at
        {chapter.quote(f"sign_error.{safest}", errors[safest].mean(), source="seeds")}, and the validation loss has
        {chapter.quote("sign_error.val_loss", errors["val_loss"].mean(), source="seeds")}. For {failing} of the
        {len(metrics)} metrics there is a pair of settings whose models they always order wrongly.
        {"The validation loss fails this test too." if errors["val_loss"].max() == 1 else ""}
    """)
else:
    chapter.note("The sign-error needs several seeds of each setting, which these runs do not include.")

# %% [markdown]
# Last, the cost of acting on a metric: take the model that it ranks first in each slice, and count what is lost against
# the slice's best.

# %% tags=["hide-input"]
if axes:
    lost = {name: regret(final, competitors, target, runs.others(name)) for name in axes[:2]}
    tables = {label(name): mean_table(table) for name, table in lost.items()}
    chapter.figure(
        "regret",
        intervals(tables, f"{label(target)} lost", limits=None, ascending=True),
        f"The mean {label(target)} lost by choosing with each metric, with 95% intervals.",
    )
    for name, table in lost.items():
        chapter.say(f"In choosing the {label(name)}, {costs(chapter, f'regret.{name}', table)}.")

# %% [markdown]
# ## The same points, with other lines
#
# Least squares assumes that the metric is exact and only quality is noisy, so it flattens a steep cloud. The paper's
# appendix repeats its figures with lines of least orthogonal distance. Such a line depends on the units, so we
# standardise both axes. It always slopes the same way as the least-squares line.

# %% tags=["hide-input"]
draw_points("orthogonal", "an orthogonal-distance line", (13, 14))

# %% [markdown]
# ## On your own runs
#
# For a table of results that did not come from a study, use [](your_table.ipynb).

# %% tags=["remove-input"]
chapter.finish()
