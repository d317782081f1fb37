# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does it hold on other text?

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes both papers' 38
target = "test_bleu"  # or test_chrf or test_loss; the shifted set is scored alike
output = None  # a folder for the figures and tables

# %% tags=["hide-input"]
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
has_shift = shifted in runs.dropna(axis=1, how="all")

last = stats.trained(runs).query("epoch == epochs and status == 'complete'")
for setting in ["corpus", "width"]:  # the finished models of the commonest kind
    last = last[last[setting] == last[setting].mode()[0]]

# %% [markdown] tags=["finding"]
# **On similar text, yes. On distant text, expect another answer.** Our models learn to translate image captions.
# Through training, the metrics follow [BLEU](../book/manual/glossary.md#BLEU) on a second set of captions just as they
# do on the first. But that is a small shift. News is a large one, and all our models fail on it. Among finished models,
# `exp_lambda` hardly follows the [chrF](../book/manual/glossary.md#chrF) score on captions, at 0.11. On news it runs
# backwards, at −0.58.

# %% jupyter={"source_hidden": true} tags=["check"]
captions = thesis.query("corpus == 'multi30k'")
home, away = (stats.in_time(captions, metrics, y).mean() for y in (target, shifted))
book.check("just as they do on the first", (home - away).abs().max() < 0.1)
book.check("all our models fail on it", runs["newstest2014_bleu"].max() < 2)
home, news = (
    stats.correlations(last, ["exp_lambda"], name, ["corpus"]).iloc[0, 0]
    for name in ("test_chrf", "newstest2014_chrf")
)
book.check("at 0.11", home_lambda=home, source=runs)
book.check("backwards, at −0.58", news_lambda=news, source=runs)

# %% [markdown]
# A metric from the weights cannot know which test set you will use. The thesis, [Kunani
# (2022)](http://www2.eecs.berkeley.edu/Pubs/TechRpts/2022/EECS-2022-71.html), asks whether it still tracks quality on
# text from another source, a *shifted set*, and suggests trying a whole range of shifts. We have such a range. For a
# model of image captions it runs from later captions, through everyday sentences (`tatoeba`), to news.

# %% tags=["remove-input"]
book.evidence(thesis, runs)

# %% [markdown]
# ## In time
#
# One shifted set is scored at every epoch. Ranks of a BLEU near zero are noise, so a run counts only if its median BLEU
# on that set reaches 2. It is worth seeing which runs that leaves.

# %%
book.needs("a shifted set", has_shift)

# %%
usable = thesis.groupby("run")["shifted_bleu"].transform("median") >= 2
usable |= target != "test_bleu"
each_run = thesis.assign(used=usable).drop_duplicates("run")
counts = each_run.groupby(["corpus", "shifted_set"])["used"].agg(
    runs="size", used="sum"
)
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
# <a id="out_of_distribution-in-time"></a>
# **The two panels are all but the same.** The [signed correlation](../book/manual/glossary.md#Signed-correlation) in
# time with quality on the test set and on the shifted set. A dot is the mean over the runs, a bar holds half of them
# and a line 90%. Compare the thesis's Fig. 4.3.

# %% jupyter={"source_hidden": true} tags=["check"]
apart = (rho["at home"].mean() - rho["shifted"].mean()).abs()
book.check("all but the same", apart.max() < 0.1)

# %%
judged = claims.judge("trends_survive_shift", study)
book.verdicts(judged)

# %% [markdown] tags=["finding"]
# The thesis's main point reproduces, under every way to fit a tail: the trends carry over. In [this
# figure](#out_of_distribution-in-time) the [shape metrics](../book/manual/glossary.md#Shape-metric) average 0.45 at
# home and 0.44 on the shifted set. The thesis also finds that correlations weaken, and that the
# [data-free](../book/manual/glossary.md#Data-free) metrics lose least. We see too little loss to tell, which leaves the
# claim as a whole inconclusive.
#
# That may only mean that our shift is small. In 78 of the 85 usable runs, it is from captions of Flickr photographs to
# captions of other photographs. Our models of everyday sentences face a real shift, and most of them translate too
# badly across it to be counted.

# %% jupyter={"source_hidden": true} tags=["check"]
claim = judged["trends_survive_shift"]
parts = claim.findings.groupby("part")["verdict"].agg(set)
book.check("the trends carry over", parts.pop("carry over") == {"holds"})
book.check("too little loss to tell", all(one == {"inconclusive"} for one in parts))
book.check(
    "as a whole inconclusive", claim.as_stated == claim.verdict == "inconclusive"
)
home, away = (table[stats.family("shape")].mean(axis=None) for table in rho.values())
book.check("0.45 at home and 0.44", home=home, away=away)
used = counts["used"]
book.check("78 of the 85", captions=used["multi30k"].sum(), used=used.sum())
book.check("most of them", (used / counts["runs"])["tatoeba"].max() < 0.5)

# %% [markdown]
# ## As the shift grows
#
# Every shifted set is scored at the last epoch, so we now compare finished models of one width, which differ in data,
# learning rate and depth. We measure the size of a shift by how much it raises the loss. A metric gives one order of
# the models, whatever the text, so it can be right on two sets only as far as they agree about which model is better.
# The last two columns show that agreement with the test set, for chrF and for the loss.

# %%
book.needs("a shifted set", has_shift)

# %%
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
    plots.heat_map(found, f"agreement with quality, by {score}", digits=1)
    return found.rename_axis("metric")


with_chrf = by_shift("chrf")
book.figure("by-shift-chrf", with_chrf)

# %% [markdown] tags=["caption"]
# <a id="out_of_distribution-by-shift-chrf"></a>
# **Weak correlations at home stay the same on other captions, and change on news.** Each metric's correlation with chrF
# over the runs at one width, on each set from near to far.

# %% jupyter={"source_hidden": true} tags=["check"]
near = ["test", "flickr2017", "flickr2018", "mscoco"]
chrf_moves = with_chrf.sub(with_chrf["test"], axis=0).abs()
book.check("Weak correlations at home", with_chrf["test"].abs().max() < 0.4)
book.check("stay the same on other captions", chrf_moves[near].max(axis=None) < 0.05)
book.check("change on news", chrf_moves["newstest2014"].median() > 0.4)

# %% [markdown] tags=["finding"]
# The four caption sets put the models in the same order, so their columns in [this
# figure](#out_of_distribution-by-shift-chrf) are copies of one another. With data, rate and depth all mixed, no metric
# is strong on any of them. On news the order by chrF agrees with the one at home at only 0.52, and there the small
# weights win: `log_norm` scores 0.60. That is the direction that generalization bounds predict. But every model is
# close to useless on news, with a median BLEU of 0.3, so this is an order among failures.

# %% jupyter={"source_hidden": true} tags=["check"]
news, far = shifts.loc["newstest2014"], with_chrf["newstest2014"]
book.check("in the same order", shifts["chrF agrees"][near].min() > 0.99)
book.check("no metric is strong", with_chrf[near].abs().max(axis=None) < 0.4)
book.check("at only 0.52", agreement_chrf=news["chrF agrees"], source=runs)
book.check("`log_norm` scores 0.60", news_norm=far["log_norm"], source=runs)
book.check("a median BLEU of 0.3", news_bleu=news["BLEU"], source=runs)

# %%
with_loss = by_shift("loss")
book.figure("by-shift-loss", with_loss)

# %% [markdown] tags=["caption"]
# <a id="out_of_distribution-by-shift-loss"></a>
# **By the loss the change comes sooner, at everyday sentences, and for most metrics it is smaller.** The same
# correlations with the loss on each set.

# %% jupyter={"source_hidden": true} tags=["check"]
loss_moves = with_loss.sub(with_loss["test"], axis=0).abs()
sooner = loss_moves["tatoeba"].median() / chrf_moves["tatoeba"].median()
book.check("comes sooner, at everyday sentences", sooner > 3)
smaller = (loss_moves - chrf_moves)["newstest2014"] < 0
book.check("for most metrics it is smaller", smaller.mean() > 0.75)

# %% [markdown] tags=["finding"]
# In [this figure](#out_of_distribution-by-shift-loss) the norms lean the same way on news, but less: `log_norm` scores
# 0.21. The great exception is `inverse_margin`, which goes from 0.38 at home to 0.81 on news. It squares a [margin that
# is usually negative](margins.ipynb), and so prefers the models that fit their training pairs least. Those tend to have
# the lowest loss on news, perhaps because they are less sure of their mistakes.
#
# **What to do.** If you will use a model on other text than it was trained on, test it on that text. A metric from the
# weights gives one answer for all texts, and the texts disagree.

# %% jupyter={"source_hidden": true} tags=["check"]
home, far = with_loss["test"], with_loss["newstest2014"]
book.check("`log_norm` scores 0.21", news_norm_loss=far["log_norm"], source=runs)
book.check(
    "The great exception", loss_moves["newstest2014"].idxmax() == "inverse_margin"
)
book.check(
    "from 0.38 at home to 0.81",
    home_margin=home["inverse_margin"],
    news_margin=far["inverse_margin"],
    source=runs,
)
with_fit = last[["inverse_margin", "newstest2014_loss", "train_loss"]].corr("spearman")
book.check("usually negative", (last["margin"] < 0).mean() > 0.9)
book.check("fit their training pairs least", with_fit["train_loss"].iloc[0] < -0.9)
book.check("the lowest loss on news", with_fit["train_loss"].iloc[1] < -0.5)

# %% [markdown]
# The thesis shows the carrying over with the models as points. Here is its figure for our near shift.

# %%
pair = [target, shifted]
for ax, column in zip(plots.panels(pair, height=2.4, sharey=True), pair):
    plots.scatter(last, "e_tpl_lambda", column, "lr_factor", fit="line", ax=ax)
    ax.set_ylabel("")  # the titles name the scores
book.figure("trend", last[["run", "lr_factor", "e_tpl_lambda", target, shifted]])

# %% [markdown] tags=["caption"]
# <a id="out_of_distribution-trend"></a>
# **A near shift lowers every score and keeps the pattern.** Quality at the last epoch against `e_tpl_lambda`, at home
# and on the shifted set, with a line for each rate. Compare the thesis's Fig. 4.8.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("lowers every score", (last["shifted_bleu"] < last["test_bleu"]).all())
book.check("keeps the pattern", last[target].corr(last[shifted]) > 0.95)

# %%
book.needs()

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/out_of_distribution.ipynb out.ipynb -p study results -p output figures
# ```
#
# A study on your own corpus can [name shifted sets](../book/manual/studies.md#A-study-on-your-own-corpus).
