# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric follow training?

# %% [markdown] tags=["finding"]
# **Yes, but a clock does it better.** In our runs the paper's best metric, `exp_lambda`, ranks the epochs of a run with
# a correlation of {glue:text}`exp_lambda`, and the papers' main pattern comes out again. Yet "a later step is better",
# which never looks at the weights, scores {glue:text}`step`. In the few runs that overfit, the metric gave no warning.

# %% [markdown]
# If a number from the weights rose and fell with test quality, you could watch it in place of a validation set, and
# stop when it turned. That is the central experiment of {cite:t}`yang2022`. It is also the easiest to pass by accident:
# quality mostly improves with time, so anything that drifts one way will seem to track it.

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

study = book.start("time_wise", output, study)
runs = genmetrics.load_study(study or "main", extra)  # a row per run and epoch
thesis = genmetrics.load_study(study or "thesis", extra)
catalogue = genmetrics.catalogue()
metrics = book.metrics(metrics, catalogue.query("origin == 'paper'").index, runs)
target = book.target(target, runs)
book.evidence(runs, thesis)

# %% [markdown]
# ## One metric, a few runs
#
# The paper's showcase is `e_tpl_lambda`, or λ, which says how fast the {term}`tail` of a {term}`spectrum` dies away. It
# should fall while {term}`BLEU` rises, and rise again if a model without dropout begins to overfit.

# %%
shown = stats.trained(thesis)
for setting in ["corpus", "lr_factor", "width", "depth"]:
    shown = shown[shown[setting] == shown[setting].mode()[0]]
groups = {
    f"{m:,} pairs, dropout {p:g}": rows
    for (m, p), rows in shown.groupby(["samples", "dropout"])
}

for ax, rows in zip(plots.panels(groups, height=1.25, sharex=True), groups.values()):
    plots.tracks(rows, "e_tpl_lambda", target, ax=ax)
book.figure(
    "tracks", shown[["run", "samples", "dropout", "epoch", target, "e_tpl_lambda"]]
)

# %% [markdown] tags=["caption"]
# **λ falls as BLEU rises, and does not turn when BLEU does.** Quality and `e_tpl_lambda` through training. A line is
# the mean over the seeds, and a band spans them. Compare the paper's Fig. 3.

# %% [markdown] tags=["finding"]
# At first sight {numref}`time_wise-tracks` is the paper's picture: the two curves mirror each other. Now look at the
# left column, where there is no dropout. On the larger samples BLEU peaks early and then sags, and λ does not turn with
# it. That is no surprise: as [](controls.ipynb) shows, it is mostly the size of the weights read backwards, and nothing
# in this training makes the weights shrink.

# %%
book.verdicts(claims.judge("lambda_tracks_training", study))

# %% [markdown]
# ## Every metric, every run
#
# For each run we rank its epochs twice, by a metric and by quality, and ask how well the two orders agree. The
# {term}`correlation <signed correlation>` is signed so that +1 means that the metric always points the way that its
# authors intend. We do the same for the {term}`generalization gap`, which the older metrics were designed to predict.
#
# Four {term}`baselines <baseline>` compete too: a later step, a larger norm, and a lower training or validation loss.

# %%
competitors = [*metrics, "step", "larger_norm", "train_loss", "val_loss"]
rho = stats.in_time(runs, competitors, target)  # a row per run, a column per metric
rho_gap = stats.in_time(runs, competitors, "gap")

clusters = ["samples", "lr_factor"]  # an interval resamples these
scores = stats.summary(rho, clusters)
book.table("leaders", scores.head(7).drop(columns="n"), ".2f")

# %%
left, right = plots.panels([target, "gap"], sharey=True)
plots.boxes(rho, ax=left)
plots.boxes(rho_gap, ax=right)
book.figure("ranking", {target: rho, "gap": rho_gap})

# %% [markdown] tags=["caption"]
# **Shape beats scale, and every baseline beats shape.** The correlation in time with quality and with the gap. A dot is
# the mean over the runs, a bar holds half of them and a line 90%. Compare the paper's Fig. 4.

# %% [markdown] tags=["finding"]
# Leave out the grey rows and {numref}`time_wise-ranking` says what the paper says. The
# {term}`shape metrics <shape metric>` are on the right side of zero, led by `exp_lambda` at {glue:text}`exp_lambda_ci`,
# and all the {term}`scale metrics <scale metric>` are on the wrong side.
#
# But look at how wrong they are. `log_norm` scores {glue:text}`log_norm`. A forecaster who is wrong every day is as
# good as one who is always right, once you know. Read backwards, as `larger_norm`, it beats every shape metric, and it
# ties with the step count: the norm simply grows in every epoch of every run. The right panel is the left one in a
# mirror for the same reason, since the gap grows with time as well.
#
# {cite:t}`kunani2022` notices this too, and prefers the shape metrics because their correlations vary less from run to
# run. In our runs it is the norms that vary less. So here "shape beats scale" is a statement about a sign, and we judge
# it twice: with the direction that the paper gives each metric, and with the direction that works best on the other
# runs.

# %%
book.verdicts(claims.judge(["shape_leads_in_time", "scale_follows_gap_in_time"], study))

# %% [markdown]
# ## Is this the paper's result?
#
# Our models are tiny, so it is fair to ask whether we are looking at the same thing. The paper reports a median for
# each metric. Here are its medians against ours.

# %%
medians = pd.DataFrame(
    {
        "paper's median": book.published("time_wise")["test_bleu"],
        "our median": rho.median(),
    }
)
medians = medians.dropna().join(catalogue["family"])

ax = plots.scatter(medians, "paper's median", "our median", by="family")
ax.axline((0, 0), slope=1, color="lightgrey", zorder=0)
for name, row in medians.query(
    "family == 'shape' or index == 'inverse_margin'"
).iterrows():
    ax.annotate(f"{name} ", row.iloc[:2], ha="right", va="center", fontsize=9)
book.figure("paper", medians)

# %% [markdown] tags=["caption"]
# **The signs reproduce; the order among the shape metrics does not.** Each point is a metric's median correlation in
# time. The paper prints no numbers, so its values were read off its Fig. 4a by a language model, to about ±0.02.

# %% [markdown] tags=["finding"]
# In {numref}`time_wise-paper`, {glue:text}`same_sign` of the 28 metrics have the paper's sign, and the two orders
# correlate at {glue:text}`agreement`. Nearly all of that is the split between the families. Among the eight shape
# metrics the orders correlate at only {glue:text}`shape_agreement`, and by the median our leader is `mp_softrank`. The
# largest disagreement is `inverse_margin`, which [behaves differently](margins.ipynb) in models that can memorise their
# data.

# %% [markdown]
# ## How much depends on the fit?
#
# A tail can be fitted in more than one defensible way ([](spectra.ipynb)). The papers start it at the spectrum's
# `peak`. One can also start at the `median`, or follow the paper's equations to the letter (`textbook`).

# %%
fitted = [
    "exp_lambda",
    "e_tpl_lambda",
    "exp_lambda_scaled",
    "pl_alpha",
    "e_tpl_beta",
    "e_tpl_ks_distance",
]
rules = ["peak", "median", "textbook"]
by_rule = pd.DataFrame(
    {
        rule: stats.in_time(stats.under_rule(runs, rule), fitted, target).mean()
        for rule in rules
    }
)
book.table("rules", by_rule.rename_axis("metric"), ".2f")

# %% [markdown] tags=["finding"]
# In these runs both λ metrics point the right way however they are fitted, and the median rule makes them almost
# perfect clocks. The metrics that measure shape alone are another matter. Under `textbook`, `pl_alpha` goes from
# {glue:text}`alpha_peak` to {glue:text}`alpha_textbook`, and `exp_lambda_scaled` from {glue:text}`scaled_peak` to
# {glue:text}`scaled_textbook`. On matrices this small, whether the tail "gets heavier" depends on a choice that few
# papers state.

# %% [markdown]
# ## The thesis's version
#
# {cite:t}`kunani2022` repeats the experiment with 36 metrics, ten of them new, on runs that also vary the dropout, the
# corpus and the seed.

# %%
everything = catalogue.query("origin != 'control'").index
rho_thesis = stats.in_time(thesis, [*everything, "step"], target)
plots.boxes(rho_thesis)
book.figure("thesis-ranking", rho_thesis)

# %% [markdown] tags=["caption"]
# **On these runs two unitless metrics pass `exp_lambda`, and the clock still leads.** The correlation in time of both
# papers' 38 metrics, on the runs that follow the thesis's design. Compare its Fig. 4.2.

# %% [markdown] tags=["finding"]
# The thesis finds that the power law's exponent α follows training better than the truncated law's β, where the paper
# has the reverse. Under the papers' convention we side with the thesis. But that convention does not let β go below 1,
# and {glue:text}`at_limit` of our fits sit at exactly that limit, so β can hardly follow anything. Set it free, as
# `textbook` does, and the difference vanishes.

# %%
book.verdicts(claims.judge("alpha_beats_beta_in_time", study))

# %% [markdown]
# ## Stopping early by a metric
#
# A correlation does not say what it costs to act on a metric. So let each one keep the epoch at which it looks best,
# and count what is lost against the run's true best epoch: its {term}`regret`. Runs without dropout overfit sooner, so
# they get a panel of their own.

# %%
suites = {"main runs": runs, "no dropout": thesis[thesis["dropout"] == 0]}
lost = {
    name: stats.regret(stats.trained(rows), competitors, target, among="epoch")
    for name, rows in suites.items()
}
costs = {
    name: stats.summary(table, clusters, limits=(0, float("inf")))[::-1]
    for name, table in lost.items()
}

cheapest = costs["main runs"].index[:10]
for ax, table in zip(plots.panels(costs, sharey=True), costs.values()):
    plots.intervals(
        table.loc[table.index.isin(cheapest)], "quality lost", limits=None, ax=ax
    )
book.figure("early-stopping", costs)

# %% [markdown] tags=["caption"]
# **No metric clearly beats keeping the last epoch.** The mean quality lost by keeping the epoch that a metric prefers,
# with 95% intervals, for the ten cheapest. The row `step` always keeps the last.

# %% [markdown] tags=["finding"]
# In the main runs, which have dropout, there is little to gain ({numref}`time_wise-early-stopping`): keeping the last
# epoch loses only {glue:text}`last_lost` BLEU. Without dropout it loses {glue:text}`bare_last_lost`, and that is where
# a metric could earn its keep. The best of the 28 saves {glue:text}`gain_ci` BLEU, once the interval allows for our
# having picked it afterwards. The validation loss is no cure either: it turns upwards long before BLEU does, and loses
# {glue:text}`bare_val_lost`.
#
# **What to do.** A falling λ tells you that training is going on, which you knew, and [under weight
# decay](interventions.ipynb) it can rise instead. If you must stop early, score held-out examples with the measure that
# you care about. We stored validation BLEU only for the last three epochs, so that advice is untested here; of the
# rules that we did test, none clearly beat keeping the last epoch.

# %% tags=["remove-cell"]
if book.findings():
    book.quote(
        **{name: scores.loc[name] for name in ("exp_lambda", "step", "log_norm")}
    )
    book.check(
        scores["value"][metrics].idxmax() == "exp_lambda",
        "exp_lambda leads the metrics.",
    )
    book.check(
        set(scores.index[:4]) == set(competitors[-4:]), "Every baseline beats shape."
    )
    book.check(
        stats.trained(runs).groupby("run")["log_norm"].diff().min() > 0,
        "The norm grows in every epoch.",
    )
    book.quote(agreement=medians.corr("spearman", numeric_only=True).iloc[0, 1])
    shape = medians.query("family == 'shape'")
    book.quote(shape_agreement=shape.corr("spearman", numeric_only=True).iloc[0, 1])
    book.check(shape["our median"].idxmax() == "mp_softrank", "It leads by the median.")
    book.quote(
        ".0f", same_sign=(medians["paper's median"] * medians["our median"] > 0).sum()
    )
    for key, name in (("alpha", "pl_alpha"), ("scaled", "exp_lambda_scaled")):
        book.quote(
            "+.2f",
            **{f"{key}_{rule}": by_rule[rule][name] for rule in ("peak", "textbook")},
        )
        book.check(
            by_rule["textbook"][name] < 0 < by_rule["peak"][name],
            f"{name} changes sign under textbook.",
        )
    leaders = list(rho_thesis.mean().nlargest(4).index)
    book.check(
        leaders == ["step", "mp_softrank", "rand_distance", "exp_lambda"], "Two pass λ."
    )
    book.quote(
        ".0%", thesis, at_limit=stats.trained(thesis)["e_tpl_beta_at_limit"].mean()
    )
    bare, cost = lost["no dropout"], costs["no dropout"]
    gain = stats.mean(
        bare["step"] - bare[bare[metrics].mean().idxmin()],
        clusters,
        candidates=len(metrics),
    )
    book.quote(last_lost=costs["main runs"].loc["step"])
    book.quote(
        source=thesis,
        bare_last_lost=cost.loc["step"],
        bare_val_lost=cost.loc["val_loss"],
        gain=gain,
    )
    book.check(
        (medians["paper's median"] - medians["our median"]).idxmax()
        == "inverse_margin",
        "It is the outlier.",
    )
    epochs = suites["no dropout"].set_index("epoch").groupby("run")
    book.check(
        (epochs[target].idxmax() - epochs["val_loss"].idxmin()).mean() > 3,
        "The loss turns long before BLEU.",
    )
    book.check(gain.low < 0, "No metric clearly beats keeping the last epoch.")

# %% [markdown]
# ## Rerun it
#
# On [your own runs](../book/manual/studies.md), or with [a metric of your
# own](../book/manual/rerun.md#rank-a-new-metric):
#
# ```bash
# papermill notebooks/time_wise.ipynb out.ipynb -p study results -p extra mine.py -p output figures
# ```
