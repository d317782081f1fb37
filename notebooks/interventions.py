# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What if we train differently?

# %% [markdown] tags=["finding"]
# **Add weight decay, and the paper's best metric runs backwards.** In these runs `exp_lambda` follows training at
# {glue:text}`plain` without decay. With decays of 0.1, 0.3 and 1 it scores {glue:text}`weak`, {glue:text}`medium` and
# {glue:text}`strong`, although the models are better: it was following the norm all along. The metrics of pure shape
# see more than that. Decay does not reverse them, and of two models that took the same steps they pick the one that had
# more data. But the best of them runs backwards on models that began with small weights, and it prefers Adam to the
# optimiser Muon, which reaches a higher BLEU.

# %% [markdown]
# In every run so far the weights grow, and mostly the model improves. So a metric of growth looks like a metric of
# quality, and [](controls.ipynb) made us suspect that λ is one. To be sure, we must break the link: train models that
# improve while their weights *shrink*, and see which of the two each metric follows. Weight decay can do that. Neither
# paper trained with it, and most real language models are.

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
longer = genmetrics.load_study("equal-steps", extra) if study is None else stored
book.evidence(*([stored] if study else [stored, longer]))

# %% [markdown]
# ## One picture
#
# {term}`Weight decay` pulls every matrix a little towards zero at each step. We apply it as AdamW does, at four
# strengths. A strength of 0.1 is common in practice. Our runs have under 2,000 steps, so they need a larger one to feel
# the pull that a long run does. For now, all start from the usual initial weights.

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
# is their mirror image. It has to be: λ is a rate per unit of eigenvalue, so halving the weights multiplies it by four.
# Under the strongest decay it ends {glue:text}`ratio` times as high as without any, for a model that is
# {glue:text}`gain` BLEU better. Someone who watched it in place of a validation set would have stopped that run in its
# first epochs.
#
# `hill_alpha` is an exponent, which rescaling the weights leaves alone. Decay does not reverse it. On the contrary, it
# makes the {term}`tail` heavier.

# %% [markdown]
# ## Every metric, with decay and without
#
# As in [](time_wise.ipynb), we take each metric's {term}`signed correlation` with quality over the epochs of a run, now
# at three gentle {term}`rate factors <rate factor>`: 0.25, 0.5 and 1. The row `step` is the clock: a later step is
# better. We also train every run a second time with {term}`Muon` in place of Adam, of which more below.

# %%
rho = stats.in_time(runs, [*metrics, "larger_norm", "step", "val_loss"], target)
by_decay = rho.groupby(["optimizer", "weight_decay"]).mean().T
by_decay.columns = [f"{name}\n{decay:g}" for name, decay in by_decay.columns]
by_decay = by_decay.loc[by_decay.min(axis=1).sort_values(ascending=False).index]

by_decay = by_decay.rename_axis(index="metric", columns="optimiser and weight decay")
plots.heat_map(by_decay, "signed correlation with quality, in time", digits=1)
book.figure("in-time", rho)

# %% [markdown] tags=["caption"]
# **Decay turns λ and the plain norms round.** The mean correlation in time for each optimiser and strength of decay.
# Purple is the right way and orange is backwards. The rows are in the order of their worst score.

# %% [markdown] tags=["finding"]
# The first column of {numref}`interventions-in-time` is the paper's result: λ is right and the norms are wrong. Three
# columns on, those two have changed places. Over both optimisers, `log_norm` goes from {glue:text}`norm_plain` without
# decay to {glue:text}`norm_decayed` with the most. So the rule that a larger norm is better, which does so well in the
# earlier chapters, is no law either. To read λ or a norm you must already know which way the weights are going.
#
# The top of the figure is the good news for the papers. `mp_softrank`, which measures how far the largest eigenvalue
# stands out of the noise, points the right way in every column, at {glue:text}`softrank_worst` or more. Something in
# the shape does follow training, whatever the norm does. But it mostly sees the early gains of slow training. At the
# highest of the three rates it scores {glue:text}`softrank_fast`, over the last ten epochs {glue:text}`softrank_late`,
# and stopping at its lowest value loses {glue:text}`softrank_lost` BLEU against running on. The clock beats every shape
# metric in every column.

# %% [markdown]
# ## Is a heavier tail a better model?
#
# So far we compared the epochs of one run. Now take the finished models, each as a point. For a tail to serve as a
# score, the points should fall from left to right, however the models were trained.

# %%
final = stats.final_values(runs)
sides = dict(list(final.groupby("optimizer")))
axes = plots.panels(sides, height=2.5, sharex=True, sharey=True)
for ax, rows in zip(axes, sides.values(), strict=True):
    plots.scatter(rows, "hill_alpha", target, by="weight_decay", ax=ax)
settings = ["run", "optimizer", "weight_decay", "lr_factor", "seed"]
book.figure("final", final[[*settings, "hill_alpha", target]])

# %% [markdown] tags=["caption"]
# **Under Adam the heavier tail goes with the better model, down to about 2. Muon does not follow that curve.** The
# final quality against the tail's exponent, where smaller is heavier. Each point is a run; those of one colour differ
# in learning rate and seed.

# %%
across = stats.in_slices(
    final, [*metrics, "weight_decay", "val_bleu"], target, "weight_decay"
)
scores = stats.summary(across.rename(columns={"weight_decay": "guess"}), ["seed"])
plots.intervals(scores, "signed correlation with quality, across decays")
book.figure("across", scores)

# %% [markdown] tags=["caption"]
# **Across decays no metric beats "more decay is better".** The mean correlation among runs that
# differ in their decay alone, with 95% intervals over the seeds. The guess is that more decay is better.

# %% [markdown] tags=["finding"]
# Under Adam, the first doses of decay make the tail heavier and the model better, as the theory of heavy tails would
# have it ({numref}`interventions-final`). The last step, from 0.3 to 1, makes the tail much heavier still and changes
# BLEU by {glue:text}`last_dose_ci`. The theory has an answer, since it expects another regime below an exponent of 2,
# though by the paper's own `pl_alpha` these runs are still above that. Under Muon too, the strongest decay gives the
# heaviest tails and the best models. But at each weaker decay the points slope *upwards*: a higher rate gives a lighter
# tail and a better model.
#
# In {numref}`interventions-across` many metrics merely count the decay, and so tie with the guess at
# {glue:text}`guess`. The paper's fits to the tail do worse, and both λ metrics rank the models backwards.

# %% [markdown]
# ## Another optimiser
#
# Muon sets all the singular values of each update to about one size, so no direction gets far ahead of the others. If a
# model learns *by* growing a heavy tail, that should hurt. As is usual, we give it the matrices inside the blocks, and
# leave the embeddings and the output to Adam. Here are the spectra of the attention matrices, each divided by its mean.

# %%
extremes = runs[runs["weight_decay"].isin(runs["weight_decay"].agg(["min", "max"]))]
ends = extremes.query("epoch == 0 or epoch == epochs")
spectra = genmetrics.load_spectra(study or "interventions")
spectra = spectra.merge(ends[["run", "epoch", "optimizer", "weight_decay"]])
profiles = pd.DataFrame(
    (f"decay {row.weight_decay:g}", row.optimizer if row.epoch else "untrained", *point)
    for row in spectra[spectra["layer"].str.contains("attention")].itertuples()
    for point in enumerate(row.eigenvalues[::-1][:32] / row.eigenvalues.mean(), 1)
).set_axis(["decay", "weights", "rank", "eigenvalue"], axis=1)

parts = dict(list(profiles.groupby("decay")))
for ax, part in zip(plots.panels(parts, height=2.4, sharey=True), parts.values()):
    plots.lines(part, "rank", "eigenvalue", by="weights", log="xy", ax=ax)
book.figure("spectra", profiles.groupby(["decay", "weights", "rank"]).mean())

# %% [markdown] tags=["caption"]
# **Under strong decay Adam grows a long tail, and Muon hardly any.** The 32 largest eigenvalues of a matrix over the
# mean of all its eigenvalues. A line is the mean over the matrices and runs. Without decay, both optimisers leave these
# matrices close to the noise that they began as.

# %% [markdown]
# Each run with Muon has a twin with Adam: the same initial weights, batches, rate and decay. So we can subtract.
# Neither optimiser was tuned beyond those three rates.

# %%
shape = ["hill_alpha", "pl_alpha", "pl_alpha_textbook", "stable_rank", "mp_softrank"]
columns = list(dict.fromkeys([target, "val_bleu", "val_loss", *shape, "log_norm"]))
twins = final.set_index(stats.others("optimizer"))
muon, adam = (
    twins.loc[twins["optimizer"] == name, columns] for name in ("muon", "adam")
)
gained = (muon - adam).dropna()
change = stats.summary(gained, ["seed"], (-np.inf, np.inf))
change = change.loc[columns, ["value", "low", "high"]]
book.table("muon", change.rename(columns={"value": "Muon − Adam"}), "+.2f")

# %% [markdown] tags=["finding"]
# Muon gains {glue:text}`muon_bleu_ci` BLEU, and wins {glue:text}`muon_wins` of the pairs. It is no better by the
# validation loss, so the gain is a modest one. But the shape metrics do not call it a draw. `hill_alpha`, `pl_alpha`,
# the stable rank and `mp_softrank` are all larger, which is meant to be worse, and `mp_softrank` prefers Adam in
# every pair. A model can learn to translate while its attention matrices keep almost the spectrum of noise
# ({numref}`interventions-spectra`).
#
# The exception is α under the [`textbook` fit](spectra.ipynb#the-choices-behind-a-number), which is smaller for Muon.
# That is little comfort: it is smaller still, at {glue:text}`textbook_noise`, for untrained weights.

# %% [markdown]
# ## Another start
#
# Is it the decay that turns λ round, or the shrinking? We train every Adam run twice more, from initial matrices 0.3
# times and twice as large. From the small start the weights grow in spite of the decay, and from the large one even a
# weak decay shrinks them. From here on, all the runs count.

# %%
both, growth = ["exp_lambda", "mp_softrank"], "change in log_norm"
norm = stats.trained(stored).groupby("run")["log_norm"]
followed = stats.in_time(stored, both, target).reset_index()
followed[growth] = followed["run"].map(norm.last() - norm.first())

for ax, name in zip(plots.panels(both, height=2.2, sharey=True), both, strict=True):
    plots.scatter(followed, growth, name, by="weight_decay", ax=ax)
    ax.axvline(0, color="lightgrey", zorder=0)
    ax.set_ylabel("correlation in time" * (name == both[0]))
book.figure("growth", followed[[*settings, "init_scale", growth, *both]])

# %% [markdown] tags=["caption"]
# **λ is wrong wherever the weights shrink, and right where they grow a lot.** Each point is a run: how well a
# metric follows its quality, against the change in its `log_norm` from the first epoch to the last.

# %% [markdown] tags=["finding"]
# It is the shrinking ({numref}`interventions-growth`). Over all the runs with decay, `exp_lambda` scores
# {glue:text}`decayed`. That is a mixture of {glue:text}`shrunk` in those whose norm falls and {glue:text}`grown` in
# those whose norm rises. With slight growth it can go either way.
#
# The right panel holds a warning for `mp_softrank`. From the small start and at the highest rate it too runs backwards,
# at {glue:text}`softrank_small`: it is lowest early on, and then rises while the model improves.
#
# The start also gives us what the study has lacked so far, some bad models. Can the weights pick them out?

# %%
models = stats.final_values(stored)
models["recipe"] = models["optimizer"] + models["init_scale"].map(" × {:g}".format)
four = ["mp_softrank", "hill_alpha", "exp_lambda", "log_norm"]
for ax, name in zip(plots.panels(4, sharey=True), four, strict=True):
    plots.scatter(models, name, target, by="recipe", ax=ax)
book.figure("recipes", models[[*settings, "init_scale", *four, target]])

# %% [markdown] tags=["caption"]
# **Under Adam a spectrum close to noise marks a bad model, but each recipe has its own curve.** Final quality against
# four metrics, for each recipe, which is an optimiser and an initial scale. Each point is a run. For all four, smaller
# is meant to be better.

# %% [markdown]
# Here is the signed correlation with quality within each recipe, where only the rate, the decay and the seed differ,
# and over all the runs. The row `init_scale` is the guess that a larger start is better.

# %%
rivals = [*four, "pl_alpha", "init_scale", "val_bleu"]
within = stats.correlations(models, rivals, target, by="recipe").T
within["all"] = stats.pooled(models, rivals, target, clusters=[])["value"]
book.table("recipes-ranked", within.rename_axis(index="metric", columns=None), ".2f")

# %% [markdown] tags=["finding"]
# Here heavy tails earn their keep. The bad models of {numref}`interventions-recipes` all began with
# large weights, and end with spectra close to noise. `mp_softrank` ranks the runs from that start at
# {glue:text}`rank_large`, with no data at all. It ranks Muon's at {glue:text}`rank_muon`, and Adam's usual ones at
# {glue:text}`rank_usual`.
#
# But each recipe has a curve of its own. From the small start the tails are heavy enough already, and the heaviest
# belong to the worse models: the metric scores {glue:text}`rank_small`. Muon's spectra are as close to noise as those
# of Adam's worst runs, and it translates well. (We did not run it from the large start.) So over all the runs
# `mp_softrank` scores only {glue:text}`rank_all`. The plain norm does better, but no better than guessing that the
# smaller start wins. And `exp_lambda` likes the bad models best.

# %% [markdown]
# ## More data, in the same number of steps
#
# One more thing travels with the clock. In the paper's runs, and in [our main
# ones](hyperparameter_slices.ipynb#amount-of-data), every model gets 20 epochs, so more data also means more steps.
# Which of the two do the metrics see? Here all five sample sizes get about 2,500 steps, from 64 epochs of the smallest
# down to 10 of the largest. We are back with Adam, the usual start and no decay.

# %%
equal = stats.trained(stats.at_equal_steps(longer))
fast = equal[equal["lr_factor"] == equal["lr_factor"].max()]
curves = [target, "val_loss", "exp_lambda", "hill_alpha"]
means = fast.filter(["samples", "epoch", "step", *dict.fromkeys(curves)])
means = means.groupby(["samples", "epoch"], as_index=False).mean()

for ax, name in zip(plots.panels(curves, height=1.7, sharex=True), curves, strict=True):
    plots.lines(means, "step", name, by="samples", ax=ax).set_ylabel("")
no_runs = "No three sample sizes of this study end at the same step."
book.figure("steps", means, no_runs)

# %% [markdown] tags=["caption"]
# **λ sees only the step, and `hill_alpha` sees the data.** Two scores on held-out data and two metrics against the
# step, at the higher of two learning rates. A line is the mean over the seeds.

# %% [markdown] tags=["finding"]
# The models of {numref}`interventions-steps` end {glue:text}`data_gain` BLEU apart, and λ draws one curve for all five.
# But look at `hill_alpha`. With no data at all, it draws nearly the picture of the validation loss. The more data, the
# heavier the tail, and once a model starts to memorise a small sample its tail grows lighter again.
#
# So has it found overfitting? Partly. On the two smallest samples, where the loss does turn upwards, it follows that
# loss through training at {glue:text}`hill_small`, and the clock scores {glue:text}`clock_small`. But it also turns on
# the two largest samples, while their loss is still falling, and there it scores {glue:text}`hill_large`. And BLEU
# rises on all five long after the turn: stopping at the lowest `hill_alpha` loses {glue:text}`hill_lost` BLEU against
# running on.

# %% [markdown]
# Now rank the five finished models of each rate and seed. For comparison we take runs of 20 epochs each, at the same
# two rates.

# %%
twenty = stats.final_values(genmetrics.load_study(study or "seeds", extra))
designs = {
    "equal epochs": twenty[twenty["lr_factor"].isin(equal["lr_factor"])],
    "equal steps": stats.final_values(equal).assign(epochs=0),  # slices may mix epochs
}
by_size = {
    name: stats.summary(
        stats.in_slices(rows, [*metrics, "samples"], target, "samples"), ["seed"]
    )
    for name, rows in designs.items()
}
for ax, table in zip(plots.panels(by_size, sharey=True), by_size.values(), strict=True):
    plots.intervals(
        table, "signed correlation with quality, across sample sizes", ax=ax
    )
book.figure(
    "sizes",
    {name: table.dropna(subset="value") for name, table in by_size.items()},
    no_runs,
)

# %% [markdown] tags=["caption"]
# **At equal steps λ loses its lead, pure shape keeps it, and the norm changes sides.** The mean correlation among runs
# that differ in their amount of data, with 95% intervals over the seeds. The row `samples` is the guess that more data
# is better.

# %% [markdown] tags=["finding"]
# In {numref}`interventions-sizes`, `exp_lambda` drops from {glue:text}`lambda_epochs` to {glue:text}`lambda_steps_ci`.
# Do not trust the minus sign. A final value is the mean of three epochs, which reach further back in a large sample,
# and read off at exactly the same steps λ scores {glue:text}`lambda_exact`. Its success with data was the clock's. The
# same goes for `e_tpl_lambda`, unless its tail is [started at the median](spectra.ipynb#the-choices-behind-a-number),
# which leaves it {glue:text}`lambda_median`.
#
# We expected that of the other shape metrics too, and we were wrong. `mp_softrank`, the stable rank and `hill_alpha`
# all score {glue:text}`shape_steps`, so they do see something that training time does not explain. So does `log_norm`,
# which goes from {glue:text}`norm_epochs` to {glue:text}`norm_steps`: at equal steps, the model with more data has
# slightly *smaller* weights, as classical theory says that it should.
#
# The catch is the size of the signal. Doubling the learning rate changes BLEU by {glue:text}`rate_bleu` here, yet moves
# `mp_softrank` about as far as all the extra data does, and `log_norm` {glue:text}`rate_norm` times as far. With both
# rates together, they score {glue:text}`softrank_both` and {glue:text}`norm_both`. Only `hill_alpha` holds up, at
# {glue:text}`hill_both`.

# %% [markdown]
# ## A metric of our own
#
# It is easy to find a good metric after the fact. We searched many statistics of the main runs for one that could
# choose a learning rate, and found this: the exponent of the top quarter of the eigenvalues in the value and
# attention-output matrices, with a *lighter* tail counting as better. These runs are new to it, so here it can be
# tested against the guess that a higher rate is better.


# %%
def candidate(eigenvalues, role):
    if role not in ("value", "attention_output"):
        return np.nan
    tail = eigenvalues[-(len(eigenvalues) // 4) :]
    return -1 - len(tail) / np.log(tail / tail[0]).sum()


tried = genmetrics.load_study(study or "interventions", {"candidate": candidate})
tried = stats.final_values(tried)
slices = stats.in_slices(tried, ["candidate", "lr_factor"], target, "lr_factor")
by_rate = slices.groupby(["optimizer", "weight_decay"]).mean()
book.table("candidate", by_rate.rename(columns={"lr_factor": "guess"}), ".2f")

# %% [markdown] tags=["finding"]
# It fails. Each of these correlations is over three rates. Under Muon, or with little decay, the candidate only ties
# with the guess. Under Adam with the two stronger decays, which the main runs never had, it scores
# {glue:text}`candidate`. A metric that was picked for its score tells you little until it has met new runs.

# %% [markdown]
# ## Our seven predictions
#
# Before the first of these runs started, we wrote down seven predictions and [a rule to judge
# each](../book/manual/methods.md#when-the-rules-were-written). A pilot of ten runs, with another seed, suggested them
# and chose the strengths of decay, so we were not guessing blind. As with [the papers' claims](verdicts.ipynb), a
# prediction holds only if its whole interval is on the right side under every way of fitting a tail.

# %%
judged = claims.judge(claims.names("prediction"), study)
book.verdicts(judged)

# %% [markdown] tags=["finding"]
# So far the first three predictions hold. The seventh, our candidate, does not: it beats only the reverse of the guess.
# Prediction 3 matters most for practice: where decay cost a run half a point of BLEU or more, its tail still grew
# heavier. That happened in only {glue:text}`harmed` runs, all from the small start. Prediction 4 is split by the
# `textbook` fit. Prediction 5 holds under the papers' own fit, where λ drags the family down, and is open under the
# other two.
#
# The runs with wider models (prediction 6) are not complete. Most of this page rests on one small model on 5,000
# sentence pairs, which probably gains more from decay than a large one would. The intervals speak for other seeds, and
# not for other settings.
#
# **What to do.** Under weight decay, never read λ or a norm as progress. A metric without units, such as `mp_softrank`,
# shows that training has begun to work, but not when to stop. Compare it only between models with the same optimiser,
# initial scale and learning rate, and do not call a model undertrained for its light tails until you know its
# optimiser.

# %% tags=["remove-cell"]
if book.findings():
    mean = rho.groupby("weight_decay").mean()
    book.quote(
        **dict(zip(["plain", "weak", "medium", "strong"], mean["exp_lambda"])),
        norm_plain=mean["log_norm"][0],
        norm_decayed=mean["log_norm"][1],
        softrank_worst=np.floor(100 * by_decay.loc["mp_softrank"].min()) / 100,
        guess=scores.loc["guess"],
    )
    book.check(runs["step"].max() < 2000, "Our runs have under 2,000 steps.")
    flips = by_decay.loc[["exp_lambda", "e_tpl_lambda", "log_norm"]]
    book.check((flips["adam\n0"] * flips["adam\n1"] < -0.3).all(), "They turn round.")
    steady = by_decay.index.drop(["step", "val_loss"])[0]
    book.check(steady == "mp_softrank", "mp_softrank is right in every column.")
    best_shape = by_decay.loc[stats.family("shape")].max()
    book.check((by_decay.loc["step"] > best_shape).all(), "The clock does better.")
    late = stats.in_time(runs.query("epoch > 10"), ["mp_softrank"], target)
    lost = stats.regret(
        stats.trained(runs), ["mp_softrank", "step"], target, among="epoch"
    )
    book.quote(softrank_late=late["mp_softrank"].mean())
    book.quote(softrank_fast=rho["mp_softrank"].xs(1, level="lr_factor").mean())
    book.quote(".1f", softrank_lost=(lost["mp_softrank"] - lost["step"]).mean())

    end = stats.final_values(shown).groupby("weight_decay")[views].mean()
    book.quote(".0f", ratio=end["exp_lambda"][1] / end["exp_lambda"][0])
    book.quote(".1f", gain=end[target][1] - end[target][0])
    book.check(end[target].idxmin() == 0, "With decay the models are better.")
    curve = shown.query("weight_decay == 1").groupby("epoch")["exp_lambda"].mean()
    book.check(curve.idxmin() <= 2, "It would have been stopped in its first epochs.")

    doses = sides["adam"].set_index(stats.others("weight_decay"))
    doses = doses[["weight_decay", target, "hill_alpha", "pl_alpha"]].pivot(
        columns="weight_decay"
    )
    last_dose = stats.mean(doses[target][1] - doses[target][0.3], ["seed"])
    book.quote("+.1f", last_dose=last_dose)
    dose = doses.mean()
    book.check(
        dose["hill_alpha"].is_monotonic_decreasing
        and dose[target].iloc[:3].is_monotonic_increasing
        and last_dose.value < 0,
        "The first doses make the tail heavier and the model better.",
    )
    book.check(dose["hill_alpha"][1] < 2 < dose["pl_alpha"][1], "α is still above 2.")
    slope = stats.correlations(sides["muon"], "hill_alpha", target, "weight_decay")
    book.check(slope["hill_alpha"].drop(1).max() < -0.5, "Muon's points slope upwards.")
    lead = scores["value"][metrics] - scores["value"]["guess"]
    book.check(
        lead.max() < 0.03 and (lead > -0.03).sum() > 5, "Many tie with the guess."
    )
    fits = lead.filter(regex="^(pl|e_tpl|exp)_")
    book.check(
        fits.max() < -0.05
        and fits["exp_lambda"] < -1.5
        and fits["e_tpl_lambda"] < -1.5,
        "The fits do worse.",
    )

    book.quote(".1f", muon_bleu=stats.mean(gained[target], ["seed"]))
    book.quote(".0%", muon_wins=(gained[target] > 0).mean())
    book.check(abs(gained["val_loss"].mean()) < 0.03, "The loss is no better.")
    larger = gained[["hill_alpha", "pl_alpha", "stable_rank", "mp_softrank"]] > 0
    book.check(
        larger.mean().min() > 0.9 and larger["mp_softrank"].all(), "They prefer Adam."
    )
    noise = runs.query("epoch == 0")["pl_alpha_textbook"].mean()
    book.quote(".1f", textbook_noise=noise)
    book.check(
        noise < muon["pl_alpha_textbook"].mean() < adam["pl_alpha_textbook"].mean(),
        "It is smaller for Muon, and smaller still for noise.",
    )
    with_decay = followed.query("weight_decay > 0")
    shrunk, grown = with_decay.groupby(with_decay[growth] > 0)["exp_lambda"].mean()
    book.quote(decayed=with_decay["exp_lambda"].mean(), shrunk=shrunk, grown=grown)
    book.check(shrunk < -0.7 and grown > 0.3, "It is the shrinking.")
    small = followed.query("init_scale == 0.3 and lr_factor == 1")["mp_softrank"]
    book.quote(softrank_small=small.mean())
    book.check(small.max() < 0, "It too runs backwards.")
    keys = ["rank_small", "rank_usual", "rank_large", "rank_muon", "rank_all"]
    book.quote(**dict(zip(keys, within.loc["mp_softrank"], strict=True)))
    signs = np.sign(within.loc["mp_softrank"]).tolist()
    book.check(signs == [-1, 1, 1, 1, 1], "Only the small start is backwards.")
    bad = models[models[target] < 22]
    book.check(bad["init_scale"].eq(2).all(), "The bad models began large.")
    norm, guess, shape = within["all"][["log_norm", "init_scale", "mp_softrank"]]
    book.check(shape < norm < 0.03 - guess, "The norm is no better than the guess.")

    ends = (
        designs["equal steps"].groupby(["lr_factor", "samples"]).mean(numeric_only=True)
    )
    last_steps = equal.groupby("run")["step"].max()
    book.check(last_steps.between(2400, 2600).all(), "All get about 2,500 steps.")
    book.quote(".0f", longer, data_gain=np.ptp(ends[target][1]))
    with_loss = stats.in_time(equal, ["hill_alpha", "step"], "val_loss")
    with_loss = with_loss.groupby("samples").mean()
    smallest, largest = with_loss.iloc[:2].mean(), with_loss.iloc[3:].mean()
    book.check(largest["step"] > 0.95, "Their loss is still falling.")
    stopped = stats.regret(equal, ["hill_alpha", "step"], target, among="epoch")
    stopped = stopped["hill_alpha"] - stopped["step"]
    book.check(stopped.groupby("samples").mean().min() > 2, "BLEU rises on all five.")
    book.quote(".1f", longer, hill_lost=stopped.mean())
    exact = equal.groupby(["lr_factor", "seed", "samples"]).apply(
        lambda run: run[["exp_lambda", "log_norm", target]].apply(
            lambda values: np.interp(range(2000, 2441), run["step"], values).mean()
        )
    )
    exact = stats.correlations(
        exact.reset_index(), ["exp_lambda", "log_norm"], target, ["lr_factor", "seed"]
    ).mean()
    book.check(abs(exact["exp_lambda"]) < 0.3, "Its success was the clock's.")
    book.check(exact["log_norm"] > 0.9, "More data gives smaller weights.")
    at_epochs, at_steps = by_size.values()
    book.check(abs(at_steps["value"]["e_tpl_lambda"]) < 0.3, "The same goes for it.")
    steadier = stats.in_slices(
        designs["equal steps"], ["e_tpl_lambda_median"], target, "samples"
    )
    pure = at_steps["value"][["mp_softrank", "stable_rank", "hill_alpha"]]
    book.check(np.ptp(pure) < 0.005 and pure.min() > 0.9, "All three score the same.")
    by_doubling = (ends.loc[1] - ends.loc[0.5]).mean()
    by_data = (ends.xs(12800, level="samples") - ends.xs(2000, level="samples")).mean()
    reach = by_doubling / by_data
    book.check(
        0.9 < reach["mp_softrank"] < 1.1, "It moves as far as with all the data."
    )
    mixed = stats.pooled(designs["equal steps"], metrics, target, [])["value"]
    book.check(
        mixed.drop("hill_alpha").max() < 0.8 < mixed["hill_alpha"], "Only it holds up."
    )
    book.quote(".0f", longer, rate_norm=abs(reach["log_norm"]))
    book.quote("+.1f", longer, rate_bleu=by_doubling[target])
    book.quote(
        source=longer,
        hill_small=smallest["hill_alpha"],
        clock_small=smallest["step"],
        hill_large=largest["hill_alpha"],
        lambda_epochs=at_epochs.loc["exp_lambda"],
        lambda_steps=at_steps.loc["exp_lambda"],
        lambda_exact=exact["exp_lambda"],
        lambda_median=steadier.mean().iloc[0],
        shape_steps=pure.min(),
        norm_epochs=at_epochs.loc["log_norm"],
        norm_steps=at_steps.loc["log_norm"],
        softrank_both=mixed["mp_softrank"],
        norm_both=mixed["log_norm"],
        hill_both=mixed["hill_alpha"],
    )
    fifth = judged["steps_explain_sample_size"].findings.set_index("reading")["verdict"]
    book.check(
        list(fifth.index[fifth == "holds"]) == ["peak"], "It holds under one fit."
    )

    strong = slices.query("optimizer == 'adam' and weight_decay >= 0.3")
    book.quote(candidate=strong["candidate"].mean())
    tie = slices.drop(strong.index).mean().diff().iloc[-1]
    book.check(abs(tie) < 0.1 and strong["candidate"].mean() < 0, "It ties, or fails.")
    by_dose = models.pivot(
        index=stats.others("weight_decay"), columns="weight_decay", values=target
    )
    harmed = by_dose.sub(by_dose[0], axis=0).lt(-0.5).sum(axis=1)
    book.quote(".0f", harmed=harmed.sum())
    book.check(harmed.drop(0.3, level="init_scale").sum() == 0, "All started small.")
    seventh = judged["value_tails_rank_rates"].findings["value"].iloc[0]
    book.check(
        np.isclose(seventh, slices["candidate"].sub(slices["lr_factor"]).mean()),
        "The rule tests this candidate.",
    )
    words = {one.number: one.verdict for one in judged.values()}
    settled = {number: word for number, word in words.items() if word != "inconclusive"}
    expected = {1: "holds", 2: "holds", 3: "holds", 7: "does not hold"}
    book.check(settled == expected, "Three hold, and one does not.")

# %% [markdown]
# ## Rerun it
#
# On [a study of your own](../book/manual/studies.md) that varies `weight_decay`, `optimizer` or `init_scale`, or trades
# `samples` against `epochs`:
#
# ```bash
# papermill notebooks/interventions.ipynb out.ipynb -p study results -p extra mine.py -p output figures
# ```
