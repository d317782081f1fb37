# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does it hold on other text?
#
# A metric from the weights cannot know which test set you will use. {cite:t}`kunani2022` asks whether it still tracks
# quality on text from another source, and suggests trying a whole range of shifts. We have such a range: for a model of
# image captions it runs from later captions, through everyday sentences, to news.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # names from the catalogue, or "all"; None takes the paper's 28
target = "test_bleu"  # the quality in distribution; the shifted set is scored in the same way
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import pandas as pd

from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import count, listing, plain
from genmetrics.chapters.passages import families
from genmetrics.errors import choose
from genmetrics.metrics.catalogue import PAPER
from genmetrics.plots.rankings import boxes, heat_map
from genmetrics.plots.scatter import scatter
from genmetrics.plots.style import label
from genmetrics.stats import runs
from genmetrics.stats.correlation import correlations

chapter = Chapter("out_of_distribution", study, output)
metrics, target = chapter.metrics(metrics, PAPER), choose("target", target, ["test_bleu", "test_chrf", "test_loss"])
shifted = target.replace("test", "shifted")
chapter.scale("thesis", "large_rates")

# %% [markdown]
# ## In time
#
# One shifted set is scored at every epoch. Ranks of a BLEU near zero are noise, so a run counts for BLEU only if its
# median on that set reaches 2.

# %%
rows = chapter.rows("thesis")
if shifted == "shifted_bleu":
    rows = rows[rows.groupby("run")[shifted].transform("median") >= 2]
inside, outside = (runs.in_time(rows, list(dict.fromkeys([*metrics, "step"])), column) for column in (target, shifted))

# %% tags=["hide-input"]
if len(outside):
    chapter.figure(
        "in-time",
        boxes({"in distribution": inside, "shifted": outside}),
        f"""The correlation in time with {label(target)} and with the same score on
        {listing(map(plain, rows["shifted_set"].dropna().unique()))}, over {len(outside)} of
        {count(chapter.rows("thesis")["run"].nunique(), "run")}. Compare the thesis's Fig. 4.3.""",
    )
    chapter.say(f"""
        In distribution the mean is {families(chapter, "inside", inside, "thesis")}. On the shifted set it is
        {families(chapter, "shifted", outside, "thesis")}.
    """)
else:
    chapter.note("No run has a usable score on a shifted set, so there is no correlation in time.")
chapter.claims(14)

# %% [markdown]
# ## Across settings, as the shift grows
#
# Every shifted set is scored at the last epoch. We measure the size of a shift by how much it raises the loss.
#
# A metric gives one order of the models, whatever the text. So it can be right on two sets only as far as they agree
# about which model is better.

# %%
last = runs.trained(chapter.rows("large_rates")).query("epoch == epochs and status == 'complete'")
last = runs.at_commonest(last, "corpus", "width").dropna(axis=1, how="all")
sets = [name.removesuffix("_chrf") for name in last.filter(regex="_chrf$") if name != "shifted_chrf"]
rise = pd.Series({name: (last[f"{name}_loss"] - last["test_loss"]).median() for name in sets}).sort_values()

# %% tags=["hide-input"]
medians = {score: [last[f"{name}_{score}"].median() for name in rise.index] for score in ("bleu", "chrf")}
chapter.table(
    "shifts",
    pd.DataFrame(
        {"set": rise.index, "rise in loss (nats)": rise, "median BLEU": medians["bleu"], "median chrF": medians["chrf"]}
    ),
)
if len(sets) < 2 or len(last) < 3:
    chapter.note("The rest of this page needs three runs with a shifted set, which these runs do not include.")
else:
    for score, name in (("chrf", "chrF"), ("loss", "loss")):
        found = {one: correlations(last, metrics, f"{one}_{score}", ["corpus"]).mean() for one in rise.index}
        found = pd.DataFrame(found).sort_values("test", ascending=False)
        chapter.figure(
            f"by-shift-{score}",
            heat_map(found, f"signed Spearman correlation with {name}"),
            f"The correlation of each metric with {name} over {count(len(last), 'run')}, on each set from near to far.",
        )
        far = rise.index[-1]
        kept = chapter.quote(f"same_sign.{score}", (found["test"] * found[far] > 0).sum(), ".0f", "large_rates")
        weak = chapter.quote(f"near_zero.{score}", found["test"].abs().lt(0.1).sum(), ".0f", "large_rates")
        agreement = last[f"test_{score}"].corr(last[f"{far}_{score}"], method="spearman")
        chapter.say(f"""
            For {name}, {kept} of the {len(found)} metrics have the same sign on {plain(far)} as on the test set.
            A sign says little near zero, and on the test set {weak} of the {len(found)} are within 0.1 of it. The
            two sets themselves order the runs with a rank correlation of
            {chapter.quote(f"agreement.{score}", agreement, source="large_rates")}.
        """)
    for column in (target, shifted):
        chapter.figure(
            f"trend-{column}",
            scatter(
                last,
                metrics[:1] if "e_tpl_lambda" not in metrics else ["e_tpl_lambda", "log_norm"],
                column,
                "lr_factor",
                fit="line",
            ),
            f"""Last-epoch {label(column)} against the metrics, with a line for each rate. Compare the
            thesis's Fig. 4.8.""",
        )

# %% [markdown]
# ## On your own runs
#
# A study on your own corpus can [name shifted sets](../book/manual/studies.md#a-study-on-your-own-corpus).

# %% tags=["remove-input"]
chapter.finish()
