# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Change the norm, keep the quality

# %% [markdown] tags=["finding"]
# **Add weight decay, and the paper's best metric runs backwards.** Without decay, `exp_lambda` follows training at
# {glue:text}`plain`. With it the models are better, and the same metric scores {glue:text}`decayed`: it was following
# the norm all along. Some metrics of pure shape survive that test. They fail the next one, for the optimiser Muon makes
# better models than Adam does, with tails that most metrics call worse.

# %% [markdown]
# In every run so far the weights grow while the model improves, so nothing could tell a metric of quality from a metric
# of growth. [](controls.ipynb) made us suspect the second. To be sure, we must break the link: train models that
# improve while their weights *shrink*, and see which of the two each metric follows. Weight decay can do that. Neither
# paper used it, and most real language models do.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes a representative set
target = "test_bleu"  # what the metrics should predict
extra = None  # your own metrics: {name: function}, or a Python file of functions
output = None  # a folder for the figures and tables

# %%
import numpy as np
import pandas as pd

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("interventions", output, study)
stored = genmetrics.load_study(study or "interventions", extra)
runs = stored[stored["init_scale"] == stored["init_scale"].mode()[0]]
usual = [*stats.family("shape"), "hill_alpha", "exp_lambda_scaled"]
usual += [*stats.family("hybrid"), *stats.family("scale")]
metrics, target = book.metrics(metrics, usual, runs), book.target(target, runs)
book.evidence(stored)

# %% [markdown]
# ## One picture
#
# {term}`Weight decay` pulls every matrix a little towards zero at each step. We train the same model on the same data
# with four strengths of it, from none to a great deal, and watch four numbers.

# %%
rates = sorted(runs["lr_factor"].unique())
shown = stats.trained(runs[runs["lr_factor"] == rates[len(rates) // 2]])
shown = shown[shown["optimizer"] == shown["optimizer"].min()]  # Adam
views = [target, "log_norm", "exp_lambda", "hill_alpha"]

for ax, name in zip(plots.panels(views, height=1.7, sharex=True), views, strict=True):
    log = "y" * (name == "exp_lambda")
    plots.lines(shown, "epoch", name, by="weight_decay", log=log, ax=ax).set_ylabel("")
book.figure("picture", shown[["run", "weight_decay", "epoch", *views]])

# %% [markdown] tags=["caption"]
# **The models improve alike, and λ goes wherever the norm sends it.** Quality, the size of the weights and two metrics
# through training with Adam at the middle learning rate. A line is the mean over the seeds. Both metrics are meant to
# fall as a model improves.

# %% [markdown] tags=["finding"]
# The four curves of BLEU in {numref}`interventions-picture` are hard to tell apart. The norms fan out, and `exp_lambda`
# is their mirror image. Under the strongest decay it ends {glue:text}`ratio` times as high as without, for a model that
# is {glue:text}`gain` BLEU better. Someone who watched it in place of a validation set would have stopped that run
# in its first epochs.
#
# `hill_alpha` has no units, so it cannot see the norm. It does not turn round: decay makes the {term}`tail` heavier.

# %% [markdown]
# ## Every metric, with decay and without
#
# As in [](time_wise.ipynb), we take each metric's {term}`signed correlation` with quality over the epochs of a run.

# %%
rho = stats.in_time(runs, [*metrics, "larger_norm", "step", "val_loss"], target)
by_decay = rho.groupby(["optimizer", "weight_decay"]).mean().T
by_decay.columns = [f"{name}\n{decay:g}" for name, decay in by_decay.columns]
by_decay = by_decay.loc[by_decay.min(axis=1).sort_values(ascending=False).index]

by_decay = by_decay.rename_axis(index="metric", columns="optimiser and weight decay")
plots.heat_map(by_decay, "signed correlation with quality, in time", digits=1)
book.figure("in-time", rho)

# %% [markdown] tags=["caption"]
# **Decay swaps the paper's winners and losers.** The mean correlation in time for each optimiser and strength of decay.
# Purple is the right way and orange is backwards. The rows are in the order of their worst score.

# %% [markdown] tags=["finding"]
# The first column of {numref}`interventions-in-time` is the paper's result: λ is right and the norms are wrong. Three
# columns on, it is the other way round. `log_norm` goes from {glue:text}`norm_plain` without decay to
# {glue:text}`norm_decayed` with the most. So the rule that a larger norm is better, which does so well in the earlier
# chapters, is no law either. To read λ or a norm you must already know which way the weights are going.
#
# The top of the figure is the good news for the papers. `mp_softrank`, which measures how far the largest eigenvalue
# stands out of the noise, points the right way in every column, at {glue:text}`softrank_worst` or more. Something in
# the shape does follow training, whatever the norm does. But it fades to {glue:text}`softrank_fast` at the highest
# learning rate, and the clock beats every shape metric in every column.

# %%
judged = claims.judge(claims.names("prediction"), study)


def cards(*numbers):
    book.verdicts({rule: one for rule, one in judged.items() if one.number in numbers})


cards(1, 2)

# %% [markdown]
# ## Is a heavier tail a better model?
#
# So far we compared the epochs of one run. Now take the finished models, each as a point. If heavy tails marked
# quality, the points would fall from left to right on one curve, however they had been trained.

# %%
final = stats.final_values(runs)
sides = dict(list(final.groupby("optimizer")))
axes = plots.panels(sides, height=2.5, sharex=True, sharey=True)
for ax, rows in zip(axes, sides.values(), strict=True):
    plots.scatter(rows, "hill_alpha", target, by="weight_decay", ax=ax)
settings = ["run", "optimizer", "weight_decay", "lr_factor", "seed"]
book.figure("final", final[[*settings, "hill_alpha", target]])

# %% [markdown] tags=["caption"]
# **A heavier tail helps only up to a point, and only within one optimiser.** The final quality against the tail's
# exponent, where smaller is heavier. Each point is a run; those of one colour differ in learning rate and seed.

# %%
across = stats.in_slices(
    final, [*metrics, "weight_decay", "val_bleu"], target, "weight_decay"
)
scores = stats.summary(across.rename(columns={"weight_decay": "guess"}), ["seed"])
plots.intervals(scores, "signed correlation with quality, across decays")
book.figure("across", scores)

# %% [markdown] tags=["caption"]
# **Across decays the tails are right, about as often as "more decay is better".** The mean correlation among runs that
# differ in their decay alone, with 95% intervals over the seeds. The guess is that more decay is better.

# %% [markdown] tags=["finding"]
# Under Adam, the first doses of decay make the tail heavier and the model better, as the theory of heavy tails would
# have it ({numref}`interventions-final`). The strongest dose makes the tail much heavier still, and the model no
# better: its BLEU changes by {glue:text}`last_dose_ci`. And most metrics in {numref}`interventions-across` merely
# count the decay, so they score what the guess does, {glue:text}`guess`. The exceptions include both λ metrics, which
# pick the worst model as surely as the others pick the best.
#
# We had expected the strongest decay to do harm, and so to show a heavy tail on a bad model. It never fell clearly
# below no decay at all, so the second half of our prediction has nothing to be tested on.

# %%
cards(3)

# %% [markdown]
# ## Another optimiser
#
# {term}`Muon` sets all the singular values of each update to about one size, so no direction gets far ahead of the
# others. If a model learns *by* growing a heavy tail, that should hurt. Here are the spectra that it leaves, each
# divided by its mean.

# %%
strongest = runs[runs["weight_decay"] == runs["weight_decay"].max()]
ends = strongest.query("epoch == 0 or epoch == epochs")[["run", "epoch", "optimizer"]]
spectra = genmetrics.load_spectra(study or "interventions").merge(ends)
profiles = pd.DataFrame(
    (row.optimizer if row.epoch else "untrained", rank, value / row.eigenvalues.mean())
    for row in spectra[spectra["layer"].str.contains("attention")].itertuples()
    for rank, value in enumerate(row.eigenvalues[::-1][:32], 1)
).set_axis(["weights", "rank", "eigenvalue"], axis=1)

plots.lines(profiles, "rank", "eigenvalue", by="weights", log="xy")
book.figure("spectra", profiles.groupby(["weights", "rank"]).mean())

# %% [markdown] tags=["caption"]
# **Muon's best models have nearly the spectra of untrained ones.** The 32 largest eigenvalues of an attention matrix
# over the mean of all its eigenvalues, after training with the strongest decay. A line is the mean over the matrices
# and runs.

# %% [markdown]
# Each run with Muon has a twin with Adam: the same initial weights, batches, rate and decay. So we can subtract.

# %%
columns = [
    target,
    "val_bleu",
    "val_loss",
    "hill_alpha",
    "pl_alpha",
    "pl_alpha_textbook",
]
columns = list(dict.fromkeys([*columns, "stable_rank", "mp_softrank", "log_norm"]))
twins = final.set_index(stats.others("optimizer"))
muon, adam = (
    twins.loc[twins["optimizer"] == name, columns] for name in ("muon", "adam")
)
change = stats.summary((muon - adam).dropna(), ["seed"], (-np.inf, np.inf))
change = change.loc[columns, ["value", "low", "high"]]
book.table("muon", change.rename(columns={"value": "Muon − Adam"}), "+.2f")

# %% [markdown] tags=["finding"]
# Muon gains {glue:text}`muon_bleu_ci` BLEU, though its validation loss is about the same. Its matrices are far closer
# to noise than Adam's ({numref}`interventions-spectra`), and that is not because they have stayed where they began:
# this decay all but erases the initial weights. `hill_alpha`, `pl_alpha`, the stable rank and `mp_softrank` are all
# larger, so all four prefer Adam. The metric that survived decay is wrong about {glue:text}`softrank_wrong` of the
# pairs.
#
# One reading disagrees: under the `textbook` fit Muon's α is the smaller. But by that fit untrained noise has the
# heaviest tail of all, at α = {glue:text}`textbook_noise`, so it too finds Muon the nearer to noise. Still, our rule
# needs every reading to agree, and so it leaves the prediction open.

# %%
cards(4)

# %% [markdown]
# ## A metric of our own
#
# It is easy to find a good metric after the fact. We searched many statistics of the main runs for one that could
# choose a learning rate, and found one: the exponent of the top quarter of the eigenvalues in the value and
# attention-output matrices, with a *lighter* tail counting as better. These runs are new to it, so here it can be
# tested.

# %%
cards(7)

# %% [markdown] tags=["finding"]
# Our candidate ranks the rates at {glue:text}`candidate`, which sounds respectable until you see that "a higher rate is
# better" scores {glue:text}`higher_rate`. In fairness, these three rates hardly pass the best one, so the guess is hard
# to beat. But that is the test we set, and a metric that was picked for its score on old runs did not pass it.

# %% [markdown]
# ## Our seven predictions
#
# A pilot of ten runs suggested these predictions and chose the strengths of decay, so we were not guessing blind. But
# the [rule for each](../book/manual/methods.md#when-the-rules-were-written) was fixed before the first of these runs
# started, and the runs have other seeds than the pilot.

# %%
book.verdicts(judged, brief=True)

# %% [markdown] tags=["finding"]
# Not all the evidence is in. These verdicts rest on the {glue:text}`count` runs that start from the usual initial
# weights. The runs from larger and smaller ones are not complete, and those with equal steps (prediction 5) and wider
# models (prediction 6) are still to come. All of this is one small model on 5,000 sentence pairs, where decay helps
# because the model would otherwise overfit. The intervals speak for other seeds, and not for other settings.
#
# **What to do.** Compare spectra only between models that had the same optimiser and the same decay. If you want to
# watch a spectrum during training, watch a metric without units, such as `mp_softrank`, and not λ or a norm.

# %% tags=["remove-cell"]
if book.findings():
    decay = rho.index.get_level_values("weight_decay")
    book.quote(
        plain=stats.mean(rho["exp_lambda"][decay == 0], ["seed"]),
        decayed=stats.mean(rho["exp_lambda"][decay > 0], ["seed"]),
        norm_plain=rho["log_norm"][decay == 0].mean(),
        norm_decayed=rho["log_norm"][decay == 1].mean(),
        softrank_worst=np.floor(100 * by_decay.loc["mp_softrank"].min()) / 100,
        guess=scores.loc["guess"],
    )
    flips = by_decay.loc[["exp_lambda", "e_tpl_lambda", "log_norm"]]
    book.check(
        ((flips["adam\n0"] * flips["adam\n1"]) < -0.3).all(),
        "It is the other way round.",
    )
    book.check(
        by_decay.index.drop(["step", "val_loss"])[0] == "mp_softrank",
        "mp_softrank is right in every column.",
    )
    book.check(
        (by_decay.loc["step"] > by_decay.loc[stats.family("shape")].max()).all(),
        "The clock still does better.",
    )
    late = (
        stats.final_values(shown).groupby("weight_decay")[[target, "exp_lambda"]].mean()
    )
    book.quote(".0f", ratio=late["exp_lambda"][1] / late["exp_lambda"][0])
    book.quote(".1f", gain=late[target][1] - late[target][0])
    book.check(late[target].idxmin() == 0, "With decay the models are better.")
    curve = shown.query("weight_decay == 1").groupby("epoch")["exp_lambda"].mean()
    book.check(curve.idxmin() <= 2, "It would have been stopped in its first epochs.")
    doses = (
        sides["adam"]
        .set_index(stats.others("weight_decay"))
        .pivot(columns="weight_decay")
    )
    last_dose = stats.mean(doses[target][1] - doses[target][0.3], ["seed"])
    book.quote("+.1f", last_dose=last_dose)
    book.check(last_dose.value < 0.1, "The strongest dose makes the model no better.")
    book.check(
        doses["hill_alpha"].mean().is_monotonic_decreasing
        and doses[target].mean()[:3].is_monotonic_increasing,
        "The first doses make the tail heavier and the model better.",
    )
    like_guess = (scores["value"][metrics] - scores["value"]["guess"]).abs() < 0.15
    book.check(like_guess.mean() > 0.5, "Most metrics merely count the decay.")
    book.check(
        scores["value"][["exp_lambda", "e_tpl_lambda"]].max()
        < 0.1 - scores["value"]["guess"],
        "Both λ metrics pick the worst.",
    )
    gained = muon - adam
    book.quote(".1f", muon_bleu=stats.mean(gained[target], ["seed"]))
    wrong = gained["mp_softrank"] * gained[target] > 0
    book.quote(".0%", softrank_wrong=wrong.mean())
    book.check(abs(gained["val_loss"].mean()) < 0.03, "The loss is about the same.")
    larger = gained[["hill_alpha", "pl_alpha", "stable_rank", "mp_softrank"]].mean() > 0
    book.check(larger.all() and gained[target].mean() > 0.5, "All four prefer Adam.")
    book.check(gained["pl_alpha_textbook"].mean() < 0, "One reading disagrees.")
    noise = runs.query("epoch == 0")["pl_alpha_textbook"].mean()
    book.quote(".1f", textbook_noise=noise)
    book.check(noise < muon["pl_alpha_textbook"].mean(), "Noise is heaviest of all.")
    by_rate = rho["mp_softrank"].groupby("lr_factor").mean()
    book.quote(softrank_fast=by_rate.iloc[-1])
    book.check(by_rate.is_monotonic_decreasing, "It fades as the rate rises.")
    over_rate, over_reverse = judged["value_tails_rank_rates"].findings["value"]
    book.quote(
        candidate=(over_reverse + over_rate) / 2,
        higher_rate=(over_reverse - over_rate) / 2,
    )
    book.check(over_rate < 0, "Our candidate did not pass.")
    tested = judged["decay_makes_tails_heavy"].findings.groupby("part")["n"].max()
    book.check(tested["also where BLEU falls"] == 0, "It has nothing to be tested on.")
    book.quote(".0f", count=len(final))

# %% [markdown]
# ## Rerun it
#
# On [a study of your own](../book/manual/studies.md) that varies `weight_decay` or `optimizer`:
#
# ```bash
# papermill notebooks/interventions.ipynb out.ipynb -p study results -p extra mine.py -p output figures
# ```
