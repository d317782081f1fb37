# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is a heavier tail a better model?

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue, or "all"; None takes five
target = None  # what the metrics should predict; None takes test BLEU
extra = None  # your own metrics: {name: function}, or a Python file of functions
output = None  # a folder for the figures and tables

# %% tags=["hide-input"]
import numpy as np

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("heavy_tails", output, study)
runs = genmetrics.load_study(study or "interventions", extra)
four = ["mp_softrank", "hill_alpha", "exp_lambda", "log_norm"]
metrics = book.metrics(metrics, [*four, "pl_alpha"], runs)
target, models = book.target(target, runs), stats.final_values(runs)
final = models[models["init_scale"] == models["init_scale"].mode()[0]]  # usual start
book.evidence(runs)

# %% [markdown] tags=["finding"]
# **Sometimes, among models that were trained alike.** Under Adam, a little weight decay gives both a heavier
# [tail](../book/manual/glossary.md#Tail) and a better model. But more decay makes the tail heavier whether it helps or
# harms, and another optimiser, Muon, gains 0.8 BLEU with tails that are lighter by `hill_alpha` and `pl_alpha`.

# %% jupyter={"source_hidden": true} tags=["check"]
muon = stats.between_twins(final, [target, "hill_alpha", "pl_alpha"], "optimizer")
book.check("gains 0.8 BLEU", muon_bleu=stats.mean(muon[target], ["seed"]))
dose = final.query("optimizer == 'adam'").groupby("weight_decay")[
    [target, "hill_alpha"]
]
change = dose.mean().diff().dropna()
book.check("makes the tail heavier", change["hill_alpha"].max() < 0)
book.check(
    "whether it helps or harms", change[target].iloc[0] > 0 > change[target].min()
)
book.check("tails that are lighter", muon[["hill_alpha", "pl_alpha"]].mean().min() > 0)

# %% [markdown]
# ## More decay
#
# [The last chapter](interventions.ipynb) compared the epochs of a run. Here we compare its finished models, first those
# from the usual initial weights. A smaller exponent is a heavier tail, so for it to serve as a score, the points should
# fall from left to right however the models were trained.

# %%
book.needs("runs that differ in weight decay", final["weight_decay"].nunique() > 1)

# %%
sides = dict(list(final.groupby("optimizer")))
for ax, name in zip(plots.panels(sides, height=2.5, sharex=True, sharey=True), sides):
    plots.scatter(
        sides[name], "hill_alpha", target, "weight_decay", size="lr_factor", ax=ax
    )
book.figure("final", final[["run", *runs.attrs["settings"], "hill_alpha", target]])

# %% [markdown] tags=["caption"]
# <a id="heavy_tails-final"></a>
# **Under Adam the heavier tail goes with the better model, up to a point. Muon does not follow that curve.** The final
# quality against the tail's exponent. Each point is a run.

# %% jupyter={"source_hidden": true} tags=["check"]
slope = stats.correlations(final, "hill_alpha", target, ["optimizer", "weight_decay"])
book.check("goes with the better model", slope["hill_alpha"]["adam"].min() > 0)
book.check("Muon does not follow", slope["hill_alpha"]["muon"].max() < 0)

# %% [markdown] tags=["finding"]
# Under Adam, every dose of decay makes the tail heavier ([this figure](#heavy_tails-final)), and the first two make the
# model better, as the theory of heavy tails would have it. The last changes BLEU by −0.7 [−0.9, −0.5]. The theory takes
# an exponent below two for a sign of overtraining, but by the paper's own `pl_alpha` these runs are still at 3.2. Muon
# has no such turn: its strongest decay gives its heaviest tails and its best models. But at each weaker decay its
# points slope *upwards*.
#
# So decay makes the tail heavier even where it does harm, as we predicted. The rule's test of that rests on the 8 runs
# that lost over half a point of BLEU to their twin without decay, all from small initial weights. There the theory
# scores a point: the three that lost most are the only runs of this study whose `pl_alpha` is below two.

# %% jupyter={"source_hidden": true} tags=["check"]
doses = final.groupby(["optimizer", "weight_decay"]).mean(numeric_only=True)
adam, top = doses.loc["adam"], sides["adam"].query("weight_decay >= 0.3")
book.check("every dose", adam["hill_alpha"].is_monotonic_decreasing)
book.check("the first two", adam[target].loc[:0.3].is_monotonic_increasing)
last = stats.between_twins(top, [target], "weight_decay")[target]
book.check("−0.7 [−0.9, −0.5]", last_dose=stats.mean(last, ["seed"]))
book.check("still at 3.2", alpha_strong=adam["pl_alpha"][1])
muon = doses.loc["muon"]
book.check("no such turn", muon[target].idxmax() == muon["hill_alpha"].idxmin() == 1)
book.check("slope *upwards*", slope["hill_alpha"]["muon"].drop(1).max() < -0.5)
bleu = models.set_index([*stats.others("weight_decay"), "weight_decay"])[
    target
].unstack()
harmed = bleu.sub(bleu[0], axis=0).lt(-0.5).sum(axis=1).groupby("init_scale").sum()
book.check("the 8 runs", harmed=harmed.sum())
book.check("all from small initial weights", harmed[0.3] == harmed.sum())
alpha = models.set_index([*bleu.index.names, "weight_decay"])["pl_alpha"]
most = bleu.sub(bleu[0], axis=0).stack().nsmallest(3).index
book.check("the three that lost most", set(most) == set(alpha.index[alpha < 2]))

# %%
book.verdicts(claims.judge("decay_makes_tails_heavy", study))

# %% [markdown]
# ## Another optimiser
#
# [Muon](../book/manual/glossary.md#Muon) sets all the singular values of each update to about one size, so no direction
# gets far ahead of the others. If a model learns *by* growing a heavy tail, that should hurt. Each run with Muon has a
# twin with Adam: the same initial weights, batches, rate and decay. So we can subtract. Neither optimiser was tuned
# beyond three rates.

# %%
book.needs("runs with Adam and with Muon", final["optimizer"].nunique() > 1)

# %%
shape = ["hill_alpha", "pl_alpha", "stable_rank", "mp_softrank", "pl_alpha_textbook"]
columns = list(final.filter([target, "val_loss", *shape]))
gained = stats.between_twins(final, columns, "optimizer")
change = stats.summary(gained, ["seed"], (-np.inf, np.inf)).drop(columns="n")
book.table("muon", change.loc[columns].rename(columns={"value": "Muon − Adam"}), "+.2f")

# %% [markdown] tags=["finding"]
# Muon gains 0.8 [0.2, 1.4] BLEU, and wins 92% of the pairs. By the validation loss it wins only 50%, and by the test
# loss 44%, so the gain is a modest one. But the shape metrics do not call it a draw. The first four are all larger,
# which is meant to be worse, and `mp_softrank` prefers Adam in every pair.
#
# The exception is α under [the `textbook` fit](spectra.ipynb), which is smaller for Muon, and that leaves our
# prediction open. It is little comfort: this α is smaller still, at 1.1, for untrained weights.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("0.8 [0.2, 1.4]", muon_bleu=stats.mean(gained[target], ["seed"]))
book.check("wins 92%", muon_wins=gained[target].gt(0).mean())
book.check("only 50%", muon_wins_by_loss=gained["val_loss"].lt(0).mean())
by_test = stats.between_twins(final, ["test_loss"], "optimizer")["test_loss"]
book.check("test loss 44%", muon_wins_by_test_loss=by_test.lt(0).mean())
book.check("The first four are all larger", change["low"][shape[:4]].min() > 0)
book.check("in every pair", gained["mp_softrank"].min() > 0)
book.check("smaller for Muon", change["high"]["pl_alpha_textbook"] < 0)
noise = runs.query("epoch == 0 and init_scale == 1")["pl_alpha_textbook"].mean()
book.check(
    "still, at 1.1", noise < muon["pl_alpha_textbook"].min(), textbook_noise=noise
)

# %%
book.verdicts(claims.judge("muon_needs_no_heavy_tails", study))

# %% [markdown]
# ## Can the weights spot a bad model?
#
# The runs from large initial weights give us some bad models. Call an optimiser with an initial scale a *recipe*: `adam
# × 2` is Adam from weights of twice the usual size.

# %%
book.needs("runs that differ in initial scale", models["init_scale"].nunique() > 1)

# %% tags=["hide-input"]
models["recipe"] = models["optimizer"] + models["init_scale"].map(" × {:g}".format)
for ax, name in zip(plots.panels(4, sharey=True), four):
    plots.scatter(models, name, target, by="recipe", ax=ax)
book.figure("recipes", models[["run", "recipe", *four, target]])

# %% [markdown] tags=["caption"]
# <a id="heavy_tails-recipes"></a>
# **Under Adam the worst models have the lightest tails, but Muon's good ones have them too.** Final quality against
# four metrics, for all of which smaller is meant to be better. Each point is a run.

# %% jupyter={"source_hidden": true} tags=["check"]
bad = models[models[target] < 22]
tails = models.drop(bad.index).groupby("optimizer")["hill_alpha"].mean()
book.check("have them too", tails["adam"] < bad["hill_alpha"].mean() < tails["muon"])

# %% [markdown]
# Here is the [signed correlation](../book/manual/glossary.md#Signed-correlation) with quality within each recipe, and
# over all the runs. The row `guess` prefers more decay and a higher rate, and the row `small start` prefers smaller
# initial weights.

# %%
models["guess"] = -models[["weight_decay", "lr_factor"]].rank().sum(axis=1)
models["small start"] = models["init_scale"]  # as for a metric, smaller is better
rivals = [*metrics, "guess", "small start", "val_bleu"]
within = stats.correlations(models, rivals, target, by="recipe").T
within["all"] = stats.pooled(models, rivals, target, clusters=[])["value"]
book.table("recipes-ranked", within.rename_axis(index="metric", columns=None), ".2f")

# %% [markdown] tags=["finding"]
# The bad models of [this figure](#heavy_tails-recipes) all began with large weights, and `mp_softrank` ranks the runs
# from that start at 0.95. That is worth having if you were not told the settings. If you were, the guess does as well.
#
# And the success does not travel. From the small start the heaviest tails belong to the worse models, so with those and
# Muon's, `mp_softrank` scores only 0.21 over all the runs. The plain norm does better, but no better than guessing
# that the smaller start wins. `exp_lambda` likes the bad models best.

# %% jupyter={"source_hidden": true} tags=["check"]
softrank, pooled = within.loc["mp_softrank"], within["all"]
book.check("all began with large weights", bad["init_scale"].eq(2).all())
book.check("at 0.95", rank_large=softrank["adam × 2"])
book.check("the guess does as well", (within.loc["guess"] > softrank).all())
book.check("belong to the worse models", softrank["adam × 0.3"] < 0)
book.check("only 0.21", rank_all=pooled["mp_softrank"])
book.check("no better", softrank["all"] < pooled["log_norm"] <= pooled["small start"])
book.check("likes the bad models best", models["exp_lambda"].idxmin() in bad.index)

# %% [markdown]
# ## A metric of our own
#
# It is easy to find a good metric after the fact. We searched many statistics of the main runs for one that could
# choose a learning rate, and found this: the exponent of the top quarter of the eigenvalues in the value and
# attention-output matrices, with a *lighter* tail counting as better. The runs of this chapter are new to it.

# %%
book.needs("three learning rates", models["lr_factor"].nunique() > 2)

# %%
judged = claims.judge("value_tails_rank_rates", study)
book.verdicts(judged)

# %% [markdown] tags=["finding"]
# It fails: its correlation with BLEU across rates is 0.36 below that of the guess that a higher rate is better. A
# metric that was picked for its score tells you little until it has met new runs.
#
# **What to do.** Compare tails only between models of one optimiser and one start, and expect the settings to tell you
# as much. Do not call a model undertrained for its light tails until you know its optimiser.

# %% jupyter={"source_hidden": true} tags=["check"]
seventh = judged["value_tails_rank_rates"]
book.check("It fails", seventh.verdict == "does not hold")
book.check("0.36 below", candidate_behind=-seventh.findings["value"].iloc[0])

# %%
book.needs()

# %% [markdown]
# ## Rerun it
#
# On [a study of your own](../book/manual/studies.md) that varies `weight_decay`, `optimizer` or `init_scale`:
#
# ```bash
# papermill notebooks/heavy_tails.ipynb out.ipynb -p study results -p extra mine.py -p output figures
# ```
