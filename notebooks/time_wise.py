# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric follow training?
#
# If a metric from the weights rose and fell with test quality during a run, you could watch it in place of a validation
# set, and stop when it turned. This is the central experiment of {cite:t}`yang2022`. It is also the easiest to pass by
# accident: quality mostly improves with time, and so anything that drifts one way will seem to track it.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # names from the catalogue, or "all"; None takes the paper's 28
target = "test_bleu"  # what the metrics should predict
extra = None  # your own metrics: {name: function of the eigenvalues}, or a Python file of such functions
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import pandas as pd

from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, count, plain
from genmetrics.chapters.passages import costs, families, leaders
from genmetrics.locations import data_file
from genmetrics.metrics.catalogue import METRICS, PAPER
from genmetrics.plots.curves import tracks
from genmetrics.plots.rankings import boxes, intervals
from genmetrics.plots.style import label
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import mean_estimate, mean_table, picked_estimate
from genmetrics.stats.selection import regret

chapter = Chapter("time_wise", study, output, extra)
metrics, target = chapter.metrics(metrics, PAPER), chapter.target(target)
chapter.scale("main", "thesis")

# %% [markdown]
# ## One metric, a few runs
#
# The paper's showcase is `e_tpl_lambda`, which should fall while BLEU rises, and rise again if a model without dropout
# begins to overfit.

# %% tags=["hide-input"]
shown = runs.trained(chapter.rows("thesis"))
shown = runs.at_commonest(shown, "corpus", "lr_factor", "width", "depth")
sizes = sorted(shown["samples"].unique())
shown = shown[shown["samples"].isin(sizes[:: 1 + len(sizes) // 7])].sort_values("dropout", ascending=False)
panels = {
    f"{samples:,} pairs, dropout {dropout:g}": rows
    for samples, same_size in shown.groupby("samples")
    for dropout, rows in same_size.groupby("dropout", sort=False)
}
followed = "e_tpl_lambda" if "e_tpl_lambda" in metrics else metrics[0]
chapter.figure(
    "tracks",
    tracks(panels, followed, target),
    f"""{code(followed)} and {label(target)} through training, on {plain(shown["corpus"].iloc[0])} at rate factor
    {shown["lr_factor"].iloc[0]:g}. Where there are several seeds, a band spans them. Compare the paper's Fig. 3.""",
)
if shown["dropout"].nunique() < 2:
    chapter.note("The paper also compares runs with and without dropout, which these runs do not include.")
chapter.claims(3)

# %% [markdown]
# ## Every metric, every run
#
# For each run we take Spearman's rank correlation between a metric and the target over the epochs. The sign is set so
# that positive means the metric points the way that its authors intend: smaller for a better model, or for a smaller
# generalization gap. The gap is BLEU on training pairs less BLEU on test pairs.
#
# Four baselines in grey compete with the metrics: a later step, a larger norm, a lower training loss and a lower
# validation loss.

# %%
rows = chapter.rows("main")
competitors = list(dict.fromkeys([*metrics, "step", "larger_norm", "train_loss", "val_loss"]))
quality, gap = (runs.in_time(rows, competitors, column) for column in (target, "gap"))

# %% tags=["hide-input"]
published = pd.read_csv(data_file("published/time_wise.csv"), index_col="metric")
chapter.figure(
    "ranking",
    boxes({label(target): quality, label("gap"): gap}, marks={label(name): published[name] for name in published}),
    f"""The correlation in time of each metric with {label(target)} and with the gap, over {count(len(quality), "run")}.
    A dot is the median, a bar the middle half and a line 90% of the runs. Crosses are the medians of the paper's Fig.
    4, which a model read off the plot to about ±0.02.""",
)
chapter.store(
    "ranking", pd.concat({target: mean_table(quality), "gap": mean_table(gap)}).reset_index(names=["target", "metric"])
)

# %% tags=["remove-input"]
later = mean_estimate(quality["step"])
top = quality[metrics].mean().idxmax()
ahead = mean_estimate(quality[top] - quality["step"])
standing = "ahead of" if ahead.low > 0 else "behind" if ahead.high < 0 else "not clearly apart from"
chapter.say(f"""
    The highest mean correlations with {label(target)} belong to {leaders(chapter, target, quality)}; brackets hold 95%
    intervals. The mean is {families(chapter, target, quality)}. Against the gap it is {families(chapter, "gap", gap)}.

    "Later is better" needs no weights and scores {chapter.quote(f"{target}.step", later)}. The best metric,
    {code(top)}, is {standing} that baseline: the difference is {chapter.quote("best_less_step", ahead)}.
""")
both = pd.DataFrame({"ours": quality.median(), "theirs": published["test_bleu"]}).dropna()
if target == "test_bleu" and len(both) > 3:
    differences = (both["ours"] - both["theirs"]).abs()
    furthest = differences.idxmax()
    chapter.say(f"""
        Our medians rank the {len(both)} metrics with a correlation of
        {chapter.quote("agreement_with_paper", both.corr("spearman").iloc[0, 1])} to the paper's order, and
        {chapter.quote("same_sign_as_paper", (both.prod(axis=1) > 0).sum(), ".0f")} of them have the paper's sign. The
        largest disagreement is {code(furthest)}, at {chapter.quote(f"median.{furthest}", both["ours"][furthest])} here
        and {chapter.quote(f"paper.{furthest}", both["theirs"][furthest], source="published")} there.
    """)

# %% [markdown]
# A correlation near −1 is not a failure to predict. It is a good prediction with the sign reversed. The next two claims
# are therefore judged twice: with the paper's sign, and with the sign that each metric shows in the other runs.

# %% tags=["remove-input"]
chapter.claims(4, 5)

# %% [markdown]
# ## The metrics that only the thesis has
#
# {cite:t}`kunani2022` repeats the experiment with ten more metrics, on runs that also vary the dropout, the corpus and
# the seed.

# %% tags=["hide-input"]
added = [name for name, metric in METRICS.items() if metric.origin == "thesis"]
in_thesis = runs.in_time(chapter.rows("thesis"), [*added, "pl_alpha", "e_tpl_beta", "e_tpl_lambda", "step"], target)
chapter.figure(
    "thesis-ranking",
    boxes({label(target): in_thesis}),
    f"""The correlation in time for the thesis's ten metrics and its three fitted ones, over
    {count(len(in_thesis), "run")}. Compare its Fig. 4.2.""",
)
chapter.say(f"""
    The highest means belong to {leaders(chapter, "thesis", in_thesis, "thesis")}. "Later is better" scores
    {chapter.quote("thesis.step", mean_estimate(in_thesis["step"]), source="thesis")}.
""")
kinds = in_thesis[["step", "e_tpl_lambda", "pl_alpha", "e_tpl_beta"]].groupby(["corpus", "dropout"])
if kinds.ngroups > 1:
    chapter.say("One mean over such different runs could hide a difference between them, so here are the means apart.")
    chapter.table("by-corpus", kinds.size().to_frame("runs").join(kinds.mean().round(2)).reset_index(), form=".2f")
chapter.claims(16)

# %% [markdown]
# ## Stopping early by a metric
#
# A correlation does not say what it costs to act on a metric. So let each one choose an epoch of each run, the one at
# which it looks best, and count what is lost against the run's true best epoch. A run that is still improving when it
# ends leaves nothing to gain. Runs without dropout overfit sooner, so they get a panel of their own.

# %%
lost, unregularised = (
    regret(runs.trained(table), competitors, target, ["run", *runs.SETTINGS])
    for table in (rows, chapter.rows("thesis").query("dropout == 0"))
)
apart = len(unregularised) > 0 and not unregularised.index.equals(lost.index)

# %% tags=["hide-input"]
tables = {count(len(lost), "run"): mean_table(lost)}
if apart:
    tables[f"{count(len(unregularised), 'run')}, no dropout"] = mean_table(unregularised)
chapter.figure(
    "early-stopping",
    intervals(tables, f"{label(target)} lost", limits=None, ascending=True),
    f"The mean {label(target)} lost by keeping the epoch that each metric prefers, with 95% intervals.",
)

# %% tags=["remove-input"]
chapter.say(f"""
    Keeping the last epoch loses {chapter.quote("regret.step", mean_estimate(lost["step"]))}, while
    {costs(chapter, "regret", lost)}.
""")
if apart:
    cheapest = unregularised[metrics].mean().idxmin()
    gain = picked_estimate(unregularised["step"] - unregularised[cheapest], len(metrics))
    chapter.say(f"""
        Without dropout the last epoch loses
        {chapter.quote("regret.no_dropout.step", mean_estimate(unregularised["step"]), source="thesis")}, while
        {costs(chapter, "regret.no_dropout", unregularised, "thesis")}. That metric was picked from {len(metrics)} on
        these very runs. Allowing for that, and counting each sample size and rate once, its gain over the last epoch is
        {chapter.quote("regret.no_dropout.gain", gain, source="thesis")}:
        {"a clear gain" if gain.low > 0 else "no clear gain"}.
    """)

# %% [markdown]
# ## On your own runs
#
# To add a metric of your own to the ranking, see [the manual](../book/manual/rerun.md#rank-a-new-metric).

# %% tags=["remove-input"]
chapter.finish()
