# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does it hold on other text?

# %% [markdown] tags=["finding"]
# **On similar text, yes. On distant text, expect another answer.** Through training, our metrics follow BLEU on a
# second set of image captions just as they do on the first. But that is a small shift. News is a large one, and all our
# models fail on it. Among finished models of all kinds, `exp_lambda` hardly follows the {term}`chrF` score on captions,
# at {glue:text}`home_lambda`. On news it runs backwards, at {glue:text}`news_lambda`.

# %% [markdown]
# A metric from the weights cannot know which test set you will use. {cite:t}`kunani2022` asks whether it still tracks
# quality on text from another source, and suggests trying a whole range of shifts. We have such a range. For a model of
# image captions it runs from later captions, through everyday sentences, to news.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes both papers' 38
target = "test_bleu"  # or test_chrf or test_loss; the shifted set is scored alike
output = None  # a folder for the figures and tables

# %%
import pandas as pd

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("out_of_distribution", output, study)
thesis = genmetrics.load_study(study or "thesis")
runs = genmetrics.load_study(study or ["main", "large-rates"])
usual = genmetrics.catalogue().query("origin != 'control'").index
metrics = book.metrics(metrics, usual, runs)
target = book.target(target, runs.filter(regex="^test_(bleu|chrf|loss)$"))
shifted = target.replace("test", "shifted")
book.evidence(thesis, runs)

# %% [markdown]
# ## In time
#
# One shifted set is scored at every epoch. Ranks of a {term}`BLEU` near zero are noise, so a run counts only if its
# median BLEU on that set reaches 2. It is worth seeing which runs that leaves.

# %%
usable = thesis.groupby("run")["shifted_bleu"].transform("median") >= 2
usable |= target != "test_bleu"
pairs = (
    thesis.assign(used=usable).drop_duplicates("run").groupby(["corpus", "shifted_set"])
)
counts = pairs["used"].agg(runs="size", used="sum")
book.table("usable", counts)

# %%
rho = {
    title: stats.in_time(thesis[usable], [*metrics, "step"], column)
    for title, column in {"at home": target, "shifted": shifted}.items()
}
for ax, table in zip(plots.panels(rho, sharey=True), rho.values()):
    plots.boxes(table, ax=ax)
book.figure("in-time", rho)

# %% [markdown] tags=["caption"]
# **The two panels are all but the same.** The correlation in time with quality on the test set and on the shifted set.
# A dot is the mean over the runs, a bar holds half of them and a line 90%. Compare the thesis's Fig. 4.3.

# %% [markdown] tags=["finding"]
# The shape metrics average {glue:text}`home` at home and {glue:text}`away` on the shifted set
# ({numref}`out_of_distribution-in-time`). Do not read much into that. In {glue:text}`captions` of the {glue:text}`used`
# usable runs, the "shift" is from captions of Flickr photographs to captions of other photographs. Our models of
# everyday sentences face a real shift, and most of them translate too badly across it to be counted.

# %%
book.verdicts(claims.judge("trends_survive_shift", study))

# %% [markdown]
# ## As the shift grows
#
# Every shifted set is scored at the last epoch. We measure the size of a shift by how much it raises the loss. A metric
# gives one order of the models, whatever the text, so it can be right on two sets only as far as they agree about which
# model is better. The last two columns show that agreement, for {term}`chrF` and for the loss.

# %%
last = stats.trained(runs).query("epoch == epochs and status == 'complete'")
for setting in ["corpus", "width"]:
    last = last[last[setting] == last[setting].mode()[0]]
scored = last.dropna(axis=1, how="all").filter(regex="_chrf$").columns
sets = [name.removesuffix("_chrf") for name in scored if name != "shifted_chrf"]

shifts = {}
for name in sets:
    shifts[name] = {
        "rise in loss": (last[f"{name}_loss"] - last["test_loss"]).median(),
        "BLEU": last[f"{name}_bleu"].median(),
        "chrF agrees": last[f"{name}_chrf"].corr(last["test_chrf"], "spearman"),
        "loss agrees": last[f"{name}_loss"].corr(last["test_loss"], "spearman"),
    }
shifts = pd.DataFrame(shifts).T.sort_values("rise in loss").rename_axis("set")
book.table("shifts", shifts, ".2f")


# %%
def by_shift(score):
    found = {
        name: stats.correlations(last, metrics, f"{name}_{score}", ["corpus"]).mean()
        for name in shifts.index
    }
    found = pd.DataFrame(found).sort_values("test", ascending=False)
    plots.heat_map(found, f"signed correlation with {score}", digits=1)
    return found.rename_axis("metric")


with_chrf = by_shift("chrf")
book.figure("by-shift-chrf", with_chrf)

# %% [markdown] tags=["caption"]
# **Weak correlations at home stay the same on other captions, and change on news.**
# Each metric's correlation with chrF over the runs at one width, on each set from near to far.

# %%
with_loss = by_shift("loss")
book.figure("by-shift-loss", with_loss)

# %% [markdown] tags=["caption"]
# **By the loss, the change comes sooner and is milder.** The same correlations with the loss on each set.

# %% [markdown] tags=["finding"]
# The four caption sets put the models in the same order, so their columns in
# {numref}`out_of_distribution-by-shift-chrf` are copies of one another. With data, rate and depth all mixed, no metric
# is strong on any of them. On news the order by chrF agrees with the one at home at only {glue:text}`agreement_chrf`,
# and there the small weights win: `log_norm` scores {glue:text}`news_norm`. That is the direction that generalization
# bounds predict. But every model is close to useless on news, with a median BLEU of {glue:text}`news_bleu`, so this is
# an order among failures. The loss ({numref}`out_of_distribution-by-shift-loss`) leans the same way, and much less.
#
# **What to do.** If you will use a model on other text than it was trained on, test it on that text. A metric from the
# weights gives one answer for all texts, and the texts disagree.

# %% [markdown]
# The thesis shows the carrying over with the models as points. Here is its figure for our near shift.

# %%
pair = [target, shifted]
for ax, column in zip(plots.panels(pair, height=2.4, sharey=True), pair):
    plots.scatter(last, "e_tpl_lambda", column, "lr_factor", fit="line", ax=ax)
book.figure("trend", last[["run", "lr_factor", "e_tpl_lambda", target, shifted]])

# %% [markdown] tags=["caption"]
# **A near shift lowers every score and keeps the pattern.** Quality at the last epoch against `e_tpl_lambda`, at home
# and on the shifted set, with a line for each rate. Compare the thesis's Fig. 4.8.

# %% tags=["remove-cell"]
if book.findings():
    home, away = (
        table[stats.family("shape")].mean(axis=None) for table in rho.values()
    )
    book.quote(home=home, away=away)
    book.check(
        (rho["at home"].mean() - rho["shifted"].mean()).abs().max() < 0.1,
        "The panels are the same.",
    )
    book.quote(
        ".0f", captions=counts["used"]["multi30k"].sum(), used=counts["used"].sum()
    )
    book.check(
        counts["used"]["tatoeba"].sum() < counts["runs"]["tatoeba"].sum() / 2,
        "Most translate too badly.",
    )
    news = shifts.loc["newstest2014"]
    far = with_chrf["newstest2014"]
    book.quote(
        source=runs,
        agreement_chrf=news["chrF agrees"],
        news_lambda=far["exp_lambda"],
        news_norm=far["log_norm"],
    )
    book.quote(source=runs, home_lambda=with_chrf["test"]["exp_lambda"])
    book.quote(".1f", runs, news_bleu=news["BLEU"])
    book.check(
        far["exp_lambda"] < -0.3 and far["log_norm"] > 0.3, "They change on news."
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/out_of_distribution.ipynb out.ipynb -p study results -p output figures
# ```
#
# A study on your own corpus can [name shifted sets](../book/manual/studies.md#a-study-on-your-own-corpus).
