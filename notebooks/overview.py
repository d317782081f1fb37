# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can you tell how good a language model is from its weights alone?

# %% jupyter={"source_hidden": true} tags=["parameters", "remove-cell"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
output = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true} tags=["remove-input"]
import os

import numpy as np
from IPython.display import HTML, display

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("overview", output, study)
card = genmetrics.scorecard(study=study).query("ranked == 'models'")
score = card.pivot(index="situation", columns="metric", values="correlation")
judged = claims.judge(claims.names(), study)

# %% [markdown] tags=["finding"]
# **Mostly, no.** The weights show how long, on how much and in what way a model was trained, and that often goes with
# quality: enough for seven of sixteen published claims to reproduce here. But on hundreds of small translation models,
# the published metrics did little or no better than guessing that more training, data or width is better. When a higher
# learning rate began to do harm, they did not notice. Where weight decay shrank the weights the best of them ran
# backwards, and between two optimisers most measures of a spectrum's shape preferred the one with the lower BLEU. **To
# choose between models, score them on held-out data.**

# %% jupyter={"source_hidden": true} tags=["check"]
stated = [one.as_stated for one in judged.values()]
book.check("seven of sixteen", stated.count("holds") == 7, len(stated) == 16)
papers = genmetrics.catalogue().query("origin != 'control'").index
published = score.loc[:, score.columns.str.removesuffix("_median").isin(papers)]
best, shape = published.max(axis=1), score[stats.family("shape")]
lead = (best - score["guess"].abs())[["epochs", "rate", "data", "width", "depth"]]
book.check("little or no better", lead.max() < 0.1)
book.check("they did not notice", shape.loc["rate, above the best"].median() < -0.5)
changed = genmetrics.load_study("interventions")
decayed = changed.query("weight_decay > 0")
followed = stats.in_time(decayed, "exp_lambda", "test_bleu").reset_index("run")
norm = stats.trained(decayed).groupby("run")["log_norm"]
shrunk = followed["run"].map(norm.last() < norm.first())
book.check("the best of them ran backwards", followed["exp_lambda"][shrunk].max() < 0)
book.check("shape preferred the one", (shape.loc["optimiser"] < 0).mean() > 0.7)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
situations = {
    "epochs": "epochs of one run",
    "epochs, with decay": "epochs, with weight decay",
    "data": "amounts of data",
    "width": "widths",
    "depth": "depths",
    "rate, below the best": "learning rates, up to the best",
    "rate, above the best": "learning rates, past the best",
    "optimiser": "optimisers",
}
shown = score.reindex(list(situations)).dropna(how="all")
shown = shown.reindex(columns=["guess", "exp_lambda", "val_bleu", "val_loss"])
shown["held_out"] = shown["val_bleu"].fillna(shown.pop("val_loss"))
shown["held_out_is"] = np.where(shown.pop("val_bleu").isna(), "val_loss", "val_bleu")
rivals = {
    "guess": ("the free guess", "|", "#222222"),
    "exp_lambda": ("the paper's best metric", "o", "#0072B2"),
    "held_out": ("a held-out score", "D", "#009E73"),
}

(ax,) = plots.panels(1, height=2.6)
for name, (label, marker, colour) in rivals.items():
    style = {"ms": 17, "mew": 2.5} if marker == "|" else {"ms": 7}
    ax.plot(
        shown[name], np.arange(len(shown)), marker, color=colour, label=label, **style
    )
ax.set_yticks(range(len(shown)), shown.index.map(situations))
ax.set_xticks([-1, 0, 1], ["−1\nbackwards", "0\nchance", "+1\nperfect"])
ax.set(xlim=(-1.15, 1.15), ylim=(max(len(shown), 1) - 0.5, -0.5))
ax.grid(color="#e4e4e4")
ax.figure.legend(
    loc="outside upper center",
    ncols=3,
    frameon=False,
    fontsize=9,
    handletextpad=0,
    columnspacing=1.2,
)
book.figure("summary", shown)

# %% [markdown] tags=["caption"]
# <a id="overview-summary"></a>
# **The metric is right only where the guess is, and not always there.** How well three predictors rank German-English
# translation models that differ in one thing. The score is a mean rank correlation with test
# [BLEU](../book/manual/glossary.md#BLEU), signed so that +1 is the right order. The guess is that more is better or, of
# two optimisers, that [Muon](../book/manual/glossary.md#Muon) is, since it won in a few trial runs. The metric is
# `exp_lambda`, the best in Yang et al. The held-out score is validation BLEU, or for epochs the validation loss, which
# in a small model starts to rise before BLEU falls. The guess fails on depth because deeper models are worse on so
# little data. The optimisers differ by under a point of BLEU, which is too little for the validation set to tell
# reliably.

# %% jupyter={"source_hidden": true} tags=["check"]
right = shown[["exp_lambda", "guess"]] > 0
book.check("right only where the guess is", right.query("exp_lambda")["guess"].all())
book.check("not always there", not right.query("guess")["exp_lambda"].all())
book.check("deeper models are worse", shown["guess"]["depth"] < 0)
muon = stats.between_twins(stats.final_values(changed), ["test_bleu"], "optimizer")
book.check("under a point of BLEU", 0 < muon["test_bleu"].mean() < 1)
book.check("to tell reliably", shown["held_out"]["optimiser"] < 0.7)

# %% [markdown] tags=["finding"]
# ## What to use when
#
# - **To choose the best of several models**, use held-out data, scored by the measure that you care about. Across
#   learning rates its rank correlation with quality is 0.89; no published metric from the weights alone passes 0.32.
# - **To tune a learning rate**, use held-out data again. With Adam and no decay, most [shape
#   metrics](../book/manual/glossary.md#Shape-metric) [ask for a higher rate](hyperparameter_slices.ipynb#Learning-rate)
#   and the norms for a lower one, whether or not it helps.
# - **To stop a run early**, use held-out data here too. In our translation runs no metric clearly [beat keeping the
#   last epoch](time_wise.ipynb#Stopping-early-by-a-metric), even where they overfit. In
#   [fine-tunes](fine_tuning.ipynb#Let-a-metric-choose) some did, but a few dozen held-out sentences did far better.
# - **To choose with no data at all**, use what you know: more data, a later checkpoint, a much wider model. A larger
#   norm was [a good rule](hyperparameter_slices.ipynb#Stricter-standards) across our epochs, data and sizes, but not
#   across rates, and it was at chance on pretrained models. Weight decay can reverse it, and so can more data in the
#   same number of steps.
# - **To describe a spectrum's shape**, use `mp_softrank` or `hill_alpha`, between models with the same dimensions and
#   training settings. Multiplying a matrix by one number leaves them alone. They are no score of quality, and they can
#   [turn round](long_runs.ipynb) while the model improves.
# - **To see which matrices a fine-tune or a conversion changed**, use [`genmetrics compare`](your_model.ipynb) against
#   the original. This is what the weights do show. To learn whether the model still works, run it.

# %% jupyter={"source_hidden": true} tags=["check"]
rows = card.rename(columns={"correlation": "value"}).set_index(["situation", "metric"])
book.check("quality is 0.89", rate_held_out=rows.loc["rate", "val_bleu"], source=card)
book.check("passes 0.32", rate_best=best["rate"], source=card)
sides = score.loc[["rate, below the best", "rate, above the best"]]
higher = sides.mul(sides["guess"], axis=0) > 0
book.check("ask for a higher rate", higher[shape.columns].all().mean() > 0.5)
book.check("the norms for a lower one", not higher["log_norm"].any())
larger = score["larger_norm"]
book.check("a good rule", larger[["epochs", "data", "width", "depth"]].min() > 0.6)
book.check("not across rates", larger["rate"] < 0.3)
book.check("at chance on pretrained models", abs(larger["pretrained size"]) < 0.1)
book.check("Weight decay can reverse it", larger["epochs, with decay"] < -0.3)
book.check("so can more data", larger["data, equal steps"] < -0.3)

# %% [markdown]
# ## The idea, and what this book does with it
#
# Training leaves a mark on a weight matrix. A few directions come to matter far more than the rest, and the matrix's
# [spectrum](../book/manual/glossary.md#Spectrum) grows a [heavy tail](../book/manual/glossary.md#Tail). A paper by
# [Yang et al. (2022)](https://arxiv.org/abs/2202.02842) and a thesis by [Kunani
# (2022)](http://www2.eecs.berkeley.edu/Pubs/TechRpts/2022/EECS-2022-71.html) fit a curve to that tail, and report that
# the heavier tails belong to the better model. If so, you could rank models with no test set at all.
#
# We test the paper's preprint, whose abstract says that shape metrics do "uniformly better" than scale metrics. The
# abstract of the published version, [Yang et al. (2023)](https://doi.org/10.1145/3580305.3599518), says only that
# metrics of the tail correlate more strongly than the popular ones.
#
# A few metrics come up again and again. Each is a mean over the matrices, and for each, smaller is meant to be better.
#
# | Metric | What it measures |
# |---|---|
# | `exp_lambda` | how fast the tail dies away, as the rate λ of an exponential. `e_tpl_lambda` is a close relative |
# | `pl_alpha` | the same, as the exponent α of a power law. `hill_alpha` fits more of the tail: steadier, and lower |
# | `pl_ks_distance` | how badly that power law fits |
# | `mp_softrank` | the largest eigenvalue that noise would give, over the largest that there is |
# | `log_norm` | how large the weights are. This is a *scale* metric, and those above are *shape* metrics |
#
# This book rebuilds their experiments, with [38 metrics](metrics.ipynb), and adds the controls that they lack. Every
# figure is computed from stored runs when the book is built, by a notebook that you can download, edit and point at
# your own models.

# %% [markdown] tags=["finding"]
# ## What we found
#
# - **The paper's main pattern [reproduces](time_wise.ipynb#Is-this-the-paper's-result?).** Over the epochs of a run,
#   the shape metrics fall as they should, and the norms rise, which they should not. Its best metric, `exp_lambda`, has
#   a rank correlation of 0.74 with quality.
# - **But a clock does better.** "A later step is better" scores 0.97, and so does "a larger norm is better". In these
#   runs the norm is just another clock, which the paper reads backwards.
# - **The best metric is the norm in disguise.** Double the weights and `exp_lambda` falls to a quarter. With the norm
#   [divided out](controls.ipynb), it scores 0.23. Over our runs with [weight decay](interventions.ipynb), plain
#   `exp_lambda` scores −0.40, because it runs backwards wherever the weights shrink. Where they start small they
#   outgrow a mild decay, and the metric keeps +0.90. In [longer runs](long_runs.ipynb), the common decay of `0.1` is
#   enough to shrink them, and to turn it.

# %% jupyter={"source_hidden": true} tags=["check"]
epochs, with_decay = rows.loc["epochs"], rows.loc["epochs, with decay"]
book.check("the shape metrics fall", shape.loc["epochs"].min() > 0)
book.check("the norms rise", score.filter(regex="^log_.*norm").loc["epochs"].max() < 0)
book.check("of 0.74", exp_lambda=epochs.loc["exp_lambda"], source=card)
book.check("a clock does better", score["guess"]["epochs"] > best["epochs"])
book.check("scores 0.97", step=epochs.loc["guess"], source=card)
book.check("0.97, and so does", larger_norm=epochs.loc["larger_norm"], source=card)
book.check("scores 0.23", scaled=epochs.loc["exp_lambda_scaled"], source=card)
book.check("scores −0.40", decayed=with_decay.loc["exp_lambda"], source=card)
small = followed.assign(shrunk=shrunk).query("init_scale < 1 and weight_decay < 1")
book.check("they outgrow a mild decay", not small["shrunk"].any())
book.check("keeps +0.90", small_start=small["exp_lambda"].mean(), source=changed)
longer = genmetrics.load_study("scale").query("weight_decay == 0.1")
turned = stats.in_time(longer, "exp_lambda", "test_bleu")["exp_lambda"]
norm = stats.trained(longer).groupby("run")["log_norm"]
book.check("enough to shrink them", (norm.last() < norm.first()).all())
book.check("and to turn it", turned.max() < 0)

# %% [markdown] tags=["finding"]
# - **Pure shape says something, but only among models trained alike.** `mp_softrank` follows training even under decay,
#   at 0.71 on average, though poorly at the highest learning rate. It [ranks finished
#   runs](heavy_tails.ipynb#Can-the-weights-spot-a-bad-model?) the right way under three of our four pairings of
#   optimiser and initial scale, and backwards under the fourth. At [equal steps](equal_steps.ipynb), where `exp_lambda`
#   is erratic, it picks the model that had more data (0.98), if the rate is the same. The settings would tell you as
#   much. And though by most measures Muon's tails are lighter than Adam's, it has the higher BLEU in 92% of the pairs.
#   That is a slight gain: it has the lower test loss in only 44%.
# - **The tail does not see when more becomes too much.** [Past the best learning
#   rate](hyperparameter_slices.ipynb#Learning-rate), `exp_lambda` scores −0.84. The paper warns of this too: its theory
#   is for models that are already well tuned.
# - **The weights hold more than the metrics see.** In [a random search](search.ipynb) over seven settings, no metric of
#   the weights alone passes 0.36, and a regression that was trained on the eigenvalues of other runs reaches 0.76. But
#   counting the training pairs gives 0.80, and a regression on the settings 0.90.
# - **On real models, counting parameters already orders each series.** `e_tpl_lambda` orders the sizes of GPT-2 and of
#   T5 [exactly backwards](huggingface_series.ipynb), and those of Pythia perfectly. `alpha_weighted`, the usual choice
#   across models, is right on GPT-2 and backwards on Pythia. `pl_ks_distance` mostly orders the sizes within a series,
#   but is weak across families.
# - **In a fine-tune, the weights rank how much was forgotten.** In [our first runs](fine_tuning.ipynb), all of one
#   small model, the α of the weights misses overfitting, and is smallest where a high rate has done harm. But a
#   checkpoint's distance from the base model ranks its loss on other text.
# - **The metrics can be fooled.** You can wreck a model and keep every eigenvalue, or [move the metrics at
#   will](fooling.ipynb) and keep every output.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("at 0.71", softrank=with_decay.loc["mp_softrank"], source=card)
by_rate = stats.in_time(decayed, "mp_softrank", "test_bleu").groupby("lr_factor").mean()
book.check("poorly at the highest learning rate", by_rate["mp_softrank"].iloc[-1] < 0.5)
steps, past = rows.loc["data, equal steps"], rows.loc["rate, above the best"]
book.check("`exp_lambda` is erratic", abs(steps["value"]["exp_lambda"]) < 0.2)
book.check("more data (0.98)", softrank_steps=steps.loc["mp_softrank"], source=card)
final = stats.final_values(changed)
recipes = ["optimizer", "init_scale"]
alike = stats.correlations(final, "mp_softrank", "test_bleu", recipes)["mp_softrank"]
book.check("three of our four", len(alike) == 4, (alike > 0.5).sum() == 3)
book.check("backwards under the fourth", alike.min() < 0)
muon = stats.between_twins(final, ["test_bleu", "test_loss"], "optimizer")
book.check("Muon's tails are lighter", shape.loc["optimiser"].median() < -0.5)
book.check("in 92%", muon_wins=muon["test_bleu"].gt(0).mean(), source=changed)
book.check("only 44%", muon_loss_wins=muon["test_loss"].lt(0).mean(), source=changed)
book.check("scores −0.84", past_best=past.loc["exp_lambda"], source=card)
searched = rows.loc["random search"]
book.check(
    "passes 0.36",
    search_best=searched.query("not baseline")["value"].max(),
    source=card,
)
book.check("reaches 0.76", searched["value"]["from_spectra"], source=card)
book.check("gives 0.80", searched["value"]["guess"], source=card)
book.check("settings 0.90", searched["value"]["from_settings"], source=card)
real, models = score.loc["pretrained size"], genmetrics.load_pretrained()
book.check("already orders each series", np.isclose(real["guess"], 1))
series = stats.in_series(models, ["e_tpl_lambda", "alpha_weighted"], "loss")
rate, weighted = series.loc[["GPT-2", "T5", "Pythia"]].T.to_numpy()
book.check("exactly backwards", np.allclose(rate, [-1, -1, 1]))
book.check("right on GPT-2 and backwards", np.allclose(weighted[::2], [1, -1]))
book.check("mostly orders the sizes", real["pl_ks_distance"] > 0.8)
across = models["pl_ks_distance"].corr(models["bits_per_byte"], "spearman")
book.check("weak across families", across < 0.5)
tuned = genmetrics.load_study("fine-tuning").query("step > 0")
book.check("all of one small model", tuned["model"].nunique() == 1)
full = tuned.query("method == 'all'")["pl_alpha"]
book.check("misses overfitting", full.max() / full.min() < 1.03)
book.check(
    "smallest where a high rate", tuned["lr"][tuned["pl_alpha"].idxmin()] == 0.01
)
forgets = tuned["fro_dist"].corr(tuned["news_loss"], "spearman")
book.check("ranks its loss on other text", forgets > 0.9)

# %% [markdown]
# ## How far this reaches
#
# **Most of our translation models are far smaller than the paper's**, so that two CPU cores can train them. A typical
# matrix has 64 eigenvalues, where a pretrained model's has over ten times as many, and [many are still close to
# random](spectra.ipynb#How-far-our-models-are-from-real-ones) when training ends. So a claim that fails here may yet be
# true at a larger scale, and one that holds here has been seen at two scales and no more. We have tried [weight
# decay](../book/manual/glossary.md#Weight-decay) on widths up to 256, the paper's smallest, and Muon on one width. We
# have a dozen short runs of [the paper's own model](long_runs.ipynb#At-the-paper's-own-size), with one seed and far
# less data than it had, and there its best metric does no better than the guess either. The pretrained models are full
# size, but we could obtain few of the paper's. Each page names the studies that it rests on, and [the
# manual](../book/manual/studies.md#The-book's-studies) says what varies in each.
#
# Our answer is about scores of a whole model. α is also used to compare the layers of one model, and to decide how hard
# to prune each. That has [a chapter of its own](pruning.ipynb).

# %% jupyter={"source_hidden": true} tags=["remove-input"]
suite = ["main", "large-rates", "seeds", "thesis", "reference"]
suite += ["interventions", "equal-steps", "scale", "full-size", "search"]
book.evidence(
    genmetrics.load_study(study or suite), tuned, genmetrics.load_pretrained()
)

# %% [markdown] tags=["finding"]
# "Little or no better than guessing" describes our estimates, and does not prove that no metric could do better. [The
# scorecard](scorecard.ipynb) has a strict test of beating the guess, but it is mostly too weak for a failure to count.
# Even validation BLEU passes it only twice: across learning rates, where one metric also does, narrowly, and in the
# random search, where none does.

# %% jupyter={"source_hidden": true} tags=["check"]
control = card.query("metric == 'val_bleu' and beats_guess")
book.check("only twice", list(control["situation"]) == ["rate", "random search"])
book.check("where none does", not searched.query("beats_guess and not baseline").size)
passing = card.query("situation == 'rate' and beats_guess and not baseline")
book.check("one metric also does, narrowly", list(passing["lead"] < 0.15) == [True])

# %% [markdown]
# ## The verdicts
#
# The answer above rests on a comparison that the papers do not make, of each metric with the free guess. Their own
# claims mostly compare one metric with another. We took sixteen of those, and a rule in code judges each one twice. *As
# stated* uses the papers' own fit of the tail, their sign for each metric and their range of learning rates. *Under
# controls* adds other fits, higher rates, and [signs learned from data](../book/manual/glossary.md#Learned-sign). We
# added the first verdict after the results were known, since the second alone hid what reproduces.

# %% [markdown] tags=["finding"]
# **As stated, seven claims hold and none fails, though claim 10 escapes by a hair.** Under controls that one fails, and
# one of the seven still holds. The other six become inconclusive, mostly because they depend on the *reading*: the fit,
# the sign or the rates. That does not refute them. Most of the rest stay open both ways, and for two we lack the
# models. Each number in the table links to its evidence.

# %% jupyter={"source_hidden": true} tags=["check"]
strict = [one.verdict for one in judged.values()]
book.check("seven claims hold", stated.count("holds") == 7)
book.check("none fails", "does not hold" not in stated)
tenth = judged["depth_moves_only_products"]
book.check("escapes by a hair", "too close to call" in set(tenth.findings["verdict"]))
book.check("that one fails", tenth.verdict == "does not hold")
both = list(zip(stated, strict))
book.check("one of the seven still holds", both.count(("holds", "holds")) == 1)
book.check("The other six", both.count(("holds", "inconclusive")) == 6)

book.check("Most of the rest stay open", both.count(("inconclusive",) * 2) > 9 / 2)
book.check("for two we lack the models", strict.count("not tested") == 2)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
book.verdicts(judged, brief=True)

# %% [markdown]
# ## Where to go next
#
# - New to this? Start with [spectra and their tails](spectra.ipynb). The [glossary](../book/manual/glossary.md) has the
#   terms.
# - With half an hour, read three chapters: what the papers found, in [following a run](time_wise.ipynb); whether that
#   survives when [the training changes](interventions.ipynb); and what happens when [a real model is
#   fine-tuned](fine_tuning.ipynb).
# - With training runs of your own, point [`genmetrics track`](../book/manual/runs.md) at their checkpoints, after
#   [installing](../book/manual/install.md), and see whether any metric follows *your* loss.
# - There are also notebooks for [a model](your_model.ipynb), [a table of results](your_table.ipynb) or [a
#   metric](scorecard.ipynb) of your own.
#
# To redraw this page for [a study of your own](../book/manual/studies.md):
#
# ```bash
# papermill notebooks/overview.ipynb out.ipynb -p study results -p output figures
# ```

# %% jupyter={"source_hidden": true} tags=["remove-input"]
downloads = """<p>Every chapter ends with its notebook, or take
<a href="../notebooks.zip">all of them</a>. Every number that the text quotes is in
<a href="../results.csv">results.csv</a>.</p>"""
if os.environ.get("GENMETRICS_BUILD"):  # only the built book has these two files
    display(HTML(downloads))
