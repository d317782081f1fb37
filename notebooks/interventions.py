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
# **Add weight decay, and the paper's best metric runs backwards.** Over the epochs of a run, `exp_lambda`'s
# {term}`signed correlation` with BLEU goes from {glue:text}`plain` without decay to {glue:text}`strong` with the
# strongest, although the models are better: it was following the norm all along. A few metrics of *pure shape*, which
# ignore the size of the weights, see more. Decay does not reverse them, and they can tell which of two models had more
# data. But the settings tell you as much, and a higher learning rate, more width or another optimiser can each mislead
# them. In a hurry, read the first section and [the advice](#what-to-do).

# %% [markdown]
# In every run so far the weights grow, and mostly the model improves. So a metric of growth looks like a metric of
# quality, and [](controls.ipynb) made us suspect that λ is one. To be sure, we must break the link: train models that
# improve while their weights *shrink*, and see which of the two each metric follows. Weight decay can do that. Most
# real language models use it, and neither paper did.
#
# The chapter has two halves. The first follows a run through its epochs, under decay, from [other initial
# weights](#another-start) and for [much longer](#longer-runs-on-more-data), and asks whether a metric can say [when to
# stop](#can-a-metric-say-when-to-stop). The second compares finished models that differ in their
# [decay](#is-a-heavier-tail-a-better-model), [optimiser](#another-optimiser),
# [data](#more-data-in-the-same-number-of-steps) or [width](#can-the-weights-choose-a-width). A correlation of +1 always
# means that the metric has the order right.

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

later = ["equal-steps", "seeds", "thesis", "scale", "main"]  # for the later sections
later = {one: stored if study else genmetrics.load_study(one, extra) for one in later}
book.evidence(stored, *([] if study else later.values()))

# %% [markdown]
# ## One picture
#
# {term}`Weight decay` pulls every matrix a little towards zero at each step. We apply it as AdamW does, at four
# strengths. A strength of 0.1 is common in practice. These runs have under 2,000 steps, so they need a larger one to
# feel the pull that a long run does. Each setting has three seeds. For now, all start from the usual initial weights.


# %%
def follow(rows, x, names, by, log=""):
    """A panel of curves for each name."""
    for ax, name in zip(plots.panels(names, height=1.7, sharex=True), names):
        axes = log + "y" * (name == "exp_lambda")
        plots.lines(rows, x, name, by=by, log=axes, ax=ax).set_ylabel("")


rates = sorted(runs["lr_factor"].unique())
shown = stats.trained(runs[runs["lr_factor"] == rates[len(rates) // 2]])
shown = shown[shown["optimizer"] == shown["optimizer"].min()]  # Adam
views = [target, "log_norm", "exp_lambda", "hill_alpha"]
follow(shown, "epoch", views, by="weight_decay")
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
# ## The other metrics, with decay and without
#
# As in [](time_wise.ipynb), we take each metric's {term}`signed correlation` with quality over the epochs of a run, now
# at three {term}`rate factors <rate factor>`: 0.25, 0.5 and 1. The row `step` is the clock: a later step is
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
# columns on, those two have changed places. Over both optimisers, `exp_lambda` is at {glue:text}`weak` with a decay of
# 0.1 and {glue:text}`medium` with 0.3, and `log_norm` goes from {glue:text}`norm_plain` without decay to
# {glue:text}`norm_decayed` with the most. So the rule that a larger norm is better, which does so well in the earlier
# chapters, is no law either. To read λ or a norm you must already know which way the weights are going.
#
# The top of the figure is the good news for the papers. `mp_softrank`, which measures how far the largest eigenvalue
# stands out of the noise, points the right way in every column, at {glue:text}`softrank_worst` or more. Something in
# the shape does follow training, whatever the norm does. But it mostly sees the early gains of slow training. At the
# highest of the three rates it scores {glue:text}`softrank_fast`, over the last ten epochs {glue:text}`softrank_late`,
# and stopping at its lowest value loses {glue:text}`softrank_lost` BLEU against running on. `hill_alpha` is at chance
# under Muon with little decay, and the clock beats every shape metric in every column.

# %% [markdown]
# ## Another start
#
# Is it the decay that turns λ round, or the shrinking? We train every Adam run twice more, from initial matrices 0.3
# times and twice as large. From the small start the weights grow in spite of the decay, and from the large one even a
# weak decay shrinks them.

# %%
both, growth = ["exp_lambda", "mp_softrank"], "change in log_norm"
norm = stats.trained(stored).groupby("run")["log_norm"]
followed = stats.in_time(stored, both, target).reset_index()
followed[growth] = followed["run"].map(norm.last() - norm.first())

for ax, name in zip(plots.panels(both, height=2.2, sharey=True), both, strict=True):
    plots.scatter(followed, growth, name, "weight_decay", size="lr_factor", ax=ax)
    ax.axvline(0, color="lightgrey", zorder=0)
    ax.set_ylabel("correlation in time" * (name == both[0]))
settings = ["run", "optimizer", "weight_decay", "lr_factor", "seed"]
book.figure("growth", followed[[*settings, "init_scale", growth, *both]])

# %% [markdown] tags=["caption"]
# **λ is wrong wherever the weights shrink, and right where they grow a lot.** Each point is a run: how well a metric
# follows its quality, against the change in its `log_norm` from the first epoch to the last.

# %% [markdown] tags=["finding"]
# It is the shrinking ({numref}`interventions-growth`). Over all three starts with decay, `exp_lambda` scores
# {glue:text}`decayed`. That is a mixture of {glue:text}`shrunk` in the runs whose norm falls and {glue:text}`grown` in
# those whose norm rises. With slight growth it can go either way.
#
# The right panel holds a warning for `mp_softrank`. Its lowest points are from the small start at the highest rate,
# where it too runs backwards, at {glue:text}`softrank_small`: it is lowest early on, and then rises while the model
# improves.

# %% [markdown]
# ## Longer runs, on more data
#
# All of this could be a quirk of short runs on a few thousand sentences. So we train for ten epochs on the whole of
# Tatoeba. Its 167,000 pairs are as many as the paper's smallest sample, though its sentences are shorter. A single
# epoch is now longer than any run above. At widths 64, 128 and 256 we try two rates, without decay and with the 0.1
# that is common in practice. One more run has the paper's usual width of 512, a rate between the two, and no decay.
# These runs are costly, so they have one seed and no intervals.

# %%
large = stats.trained(later["scale"])
label = "rate {:g}, decay {:g}".format
large["settings"] = list(map(label, large["lr_factor"], large["weight_decay"]))
curves = [target, "val_loss", "exp_lambda", "hill_alpha"]
narrow = large[large["width"] == large["width"].min()]
follow(narrow, "epoch", curves, by="settings")
book.figure("long", narrow.filter(["run", "settings", "epoch", *dict.fromkeys(curves)]))

# %% [markdown] tags=["caption"]
# **All four models keep improving, while decay reverses λ and a higher rate reverses `hill_alpha`.** Two scores on
# held-out data and two metrics through training, at the smallest width. Each line is a run.

# %%
few = ["exp_lambda", "exp_lambda_scaled", "pl_alpha", "hill_alpha", "mp_softrank"]
yours = large.attrs.get("extra", [])
few += ["tail_mean_vec_entropy", *yours, "step"]
ladder = stats.in_time(large, [*metrics, *few], target)
ladder = ladder.groupby(["lr_factor", "weight_decay", "width"]).mean()

names = [f"{label(rate, decay)}, width {width}" for rate, decay, width in ladder.index]
drawn = ladder[few].set_axis(names)
plots.heat_map(drawn, "signed correlation with quality, in time", digits=1)
book.figure("ladder", ladder)

# %% [markdown] tags=["caption"]
# **In these runs decay turns λ round, and the highest rate turns `hill_alpha` and `mp_softrank`.** Correlations in
# time, with a row for each run. `exp_lambda_scaled` is λ with the size of the weights divided out. The CSV has more
# metrics.

# %% [markdown] tags=["finding"]
# The main result survives ({numref}`interventions-ladder`). Without decay `exp_lambda` scores {glue:text}`long_plain`,
# as in the paper, and with an everyday decay of 0.1 it scores {glue:text}`long_decayed`. The reversal is there at every
# width up to 256, where the paper's widths start, but it grows smaller. From the first epoch to the last, λ rises
# {glue:text}`narrow_rise` under decay at width 64, and {glue:text}`wide_rise` at 256. We have not tried decay on a
# wider model.
#
# At the paper's width of 512, though with only two layers a side, λ scores {glue:text}`widest_lambda`. There too it
# follows the growth of the weights. It falls {glue:text}`widest_fall` from the first epoch to the last, but with their
# size divided out it ends where it began.
#
# The good news for pure shape survives only in part. At the lowest rate `hill_alpha` and `mp_softrank` follow training
# well. At the middle one `hill_alpha` stalls from the fourth epoch, while BLEU goes on rising. At the highest the tail
# is at its heaviest within three epochs, and then grows lighter while the validation loss falls in every epoch. So a
# tail that turns does not prove overfitting, and both metrics run backwards.

# %% [markdown]
# Is any metric right every time? Here is the clock, with the five of the whole catalogue that point the right way most
# often, in these runs and in the short ones.

# %%
every = [*stored.columns.intersection(genmetrics.catalogue().index), *yours]
right_in = {
    name: stats.in_time(rows, [*every, "step"], target).gt(0).mean()
    for name, rows in {"long runs": large, "short runs": stored}.items()
}
right_in = pd.DataFrame(right_in).rename_axis("right in")
right_in = right_in.loc[right_in.mean(axis=1).nlargest(6).index]
book.table("steadiest", right_in, ".0%")

# %% [markdown] tags=["finding"]
# One is right in every long run. `tail_mean_vec_entropy`, from the thesis, looks at the tail's *eigenvectors* and not
# at its eigenvalues. It falls as a few of their entries come to stand out. We picked it after the fact, so it is a lead
# to follow up and no more. At {glue:text}`vectors_long` it is also well short of the clock's {glue:text}`clock_long`.
# And `pl_ks_distance` owes its place to the fit: under the `textbook` one, it is backwards in every long run.

# %% [markdown]
# ## Can a metric say when to stop?
#
# If a metric turns round, perhaps the model has begun to overfit. Here is the quality that the long runs lose, against
# running on, if we stop them where a metric is lowest. Each column is a mean over its widths.


# %%
def lost_by_stopping(rows, names):
    """For each run, the quality at its last epoch less that where a metric is best."""
    lost = stats.regret(rows, [*names, "step"], target, among="epoch")
    return lost.sub(lost.pop("step"), axis=0)


rules = ["exp_lambda", "hill_alpha", "mp_softrank", "pl_ks_distance"]
early = lost_by_stopping(large, [*rules, *yours])
early = early.groupby(["lr_factor", "weight_decay"]).mean()
by_rule = early.set_axis([label(*pair) for pair in early.index]).T
by_rule.columns = by_rule.columns.str.replace(
    "decay ", "decay\xa0"
)  # do not wrap there
book.table("stopping-long", by_rule.rename_axis("lost by"), ".1f")

# %% [markdown] tags=["finding"]
# These mistakes are not small. On average λ throws away {glue:text}`lambda_lost` points of BLEU under decay, and
# `hill_alpha` {glue:text}`hill_lost` at the highest rate.

# %% [markdown]
# But those runs have too much data to overfit. For some that do, we train on five amounts of data for about 2,500 steps
# each, from 64 epochs on the least down to 10 on the most. They have Adam, the usual start, no decay and two rates.

# %%
longer = later["equal-steps"]
even = stats.at_equal_steps(longer)  # the last row of each run
equal = stats.trained(longer[longer["run"].isin(even["run"])])
no_runs = "No three sample sizes of this study end at the same step."

stopped = lost_by_stopping(equal, ["hill_alpha", "val_loss"]).groupby("samples").mean()
book.table("stopping", stopped.add_prefix("lost by "), ".1f", no_runs)

# %% [markdown] tags=["finding"]
# BLEU goes on rising long after `hill_alpha` turns, on every amount of data. On the two smallest, the turn does come
# near the lowest validation loss. But it comes on the largest too, whose loss is still falling, so a turn cannot tell
# you which case you are in.

# %% [markdown]
# ## Is a heavier tail a better model?
#
# So far we compared the epochs of one run. Now we compare finished models, and begin with the short runs from the usual
# start, each as a point. For a tail to serve as a score, the points should fall from left to right, however the models
# were trained.

# %%
final = stats.final_values(runs)
sides = dict(list(final.groupby("optimizer")))
axes = plots.panels(sides, height=2.5, sharex=True, sharey=True)
for ax, rows in zip(axes, sides.values(), strict=True):
    plots.scatter(rows, "hill_alpha", target, "weight_decay", size="lr_factor", ax=ax)
book.figure("final", final[[*settings, "hill_alpha", target]])

# %% [markdown] tags=["caption"]
# **Under Adam the heavier tail goes with the better model, down to about 2. Muon does not follow that curve.** The
# final quality against the tail's exponent, where smaller is heavier. Each point is a run.

# %%
doses = final.groupby(["optimizer", "weight_decay"])
doses = doses[[target, "hill_alpha", "pl_alpha"]].mean()
book.table("doses", doses, ".2f")

# %% [markdown] tags=["finding"]
# Under Adam, the first doses of decay make the tail heavier and the model better, as the theory of heavy tails would
# have it ({numref}`interventions-final`). The last step, from 0.3 to 1, makes the tail much heavier still and changes
# BLEU by {glue:text}`last_dose_ci`. The theory can allow for that, since it takes an exponent below 2 for a sign of
# overtraining, though by the paper's own `pl_alpha` these runs are still above 2. Under Muon too, the strongest decay
# gives the heaviest tails and the best models. But at each weaker decay the points slope *upwards*: a higher rate gives
# a lighter tail and a better model.
#
# Between runs that differ in decay alone, no metric beats the guess that more decay is better, and both λ metrics are
# backwards. [](scorecard.ipynb) has that comparison.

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
gained = stats.between_twins(final, columns, "optimizer")
change = stats.summary(gained, ["seed"], (-np.inf, np.inf))
change = change.loc[columns, ["value", "low", "high"]]
book.table("muon", change.rename(columns={"value": "Muon − Adam"}), "+.2f")

# %% [markdown] tags=["finding"]
# Muon gains {glue:text}`muon_bleu_ci` BLEU, and wins {glue:text}`muon_wins` of the pairs. It is no better by the
# validation loss, so the gain is a modest one. But the shape metrics do not call it a draw. `hill_alpha`, `pl_alpha`,
# the stable rank and `mp_softrank` are all larger, which is meant to be worse, and `mp_softrank` prefers Adam in every
# pair. Under either optimiser, a model can learn to translate while its attention matrices keep almost the spectrum of
# noise ({numref}`interventions-spectra`).
#
# The exception is α under the [`textbook` fit](spectra.ipynb#the-choices-behind-a-number), which is smaller for Muon.
# That is little comfort: it is smaller still, at {glue:text}`textbook_noise`, for untrained weights.

# %% [markdown]
# ## Can the weights spot a bad model?
#
# The large start gives us what the study has lacked so far, some bad models. Call an optimiser with an initial scale a
# *recipe*. Here are all the finished models of our four, which the scorecard also counts.

# %%
models = stats.final_values(stored)
models["recipe"] = models["optimizer"] + models["init_scale"].map(" × {:g}".format)
four = ["mp_softrank", "hill_alpha", "exp_lambda", "log_norm"]
for ax, name in zip(plots.panels(4, sharey=True), four, strict=True):
    plots.scatter(models, name, target, by="recipe", ax=ax)
book.figure("recipes", models[[*settings, "init_scale", *four, target]])

# %% [markdown] tags=["caption"]
# **Under Adam the worst models have the lightest tails, but Muon's good ones have them too.** Final quality against
# four metrics, for each recipe. Each point is a run. For all four, smaller is meant to be better.

# %% [markdown]
# Here is the signed correlation with quality within each recipe, where only the rate, the decay and the seed differ,
# and over all the runs. The `guess` is that more decay and a higher rate are better, and `small start` is the guess
# that smaller initial weights are.

# %%
models["guess"] = -models[["weight_decay", "lr_factor"]].rank().sum(axis=1)
models["small start"] = models["init_scale"]  # as for a metric, smaller is better
rivals = [*four, "pl_alpha", "guess", "small start", "val_bleu"]
within = stats.correlations(models, rivals, target, by="recipe").T
within["all"] = stats.pooled(models, rivals, target, clusters=[])["value"]
book.table("recipes-ranked", within.rename_axis(index="metric", columns=None), ".2f")

# %% [markdown] tags=["finding"]
# Sometimes. The bad models of {numref}`interventions-recipes` all began with large weights, and end with the lightest
# tails of Adam's runs. `mp_softrank` ranks the runs from that start at {glue:text}`rank_large`, from the weights alone.
# That is worth having if you were not told the settings. If you were, the guess does as well, in every recipe.
#
# And the success does not travel. From the small start the tails are heavy enough already, and the heaviest belong to
# the worse models. Muon's spectra are as close to noise as those of Adam's worst runs, and it translates well. (We did
# not run it from the large start.) So over all the runs `mp_softrank` scores only {glue:text}`rank_all`. The plain norm
# does better, but no better than guessing that the smaller start wins. And `exp_lambda` likes the bad models best.

# %% [markdown]
# ## More data, in the same number of steps
#
# In the paper's runs, and in [our main ones](hyperparameter_slices.ipynb#amount-of-data), every model gets 20 epochs,
# so more data also means more steps. Which of the two do the metrics see? The runs of 2,500 steps can tell us, since
# they differ in their data and not in their length.

# %%
fast = equal[equal["lr_factor"] == equal["lr_factor"].max()]
means = fast.filter(["samples", "epoch", "step", *dict.fromkeys(curves)])
means = means.groupby(["samples", "epoch"], as_index=False).mean()

follow(means, "step", curves, by="samples")
book.figure("steps", means, no_runs)

# %% [markdown] tags=["caption"]
# **λ follows the step, and `hill_alpha` tells the five amounts of data apart.** Two scores on held-out data and two
# metrics against the step, at the higher of two learning rates. A line is the mean over the seeds.

# %% [markdown] tags=["finding"]
# The models of {numref}`interventions-steps` end {glue:text}`data_gain` BLEU apart. Their norms grow almost alike, so λ
# draws one curve for all five. But look at `hill_alpha`. From the weights alone, it puts the five in the order of their
# validation loss. The more data, the heavier the tail, and the later it turns and grows lighter again.

# %% [markdown]
# Now rank the five models of each rate and seed, beside runs of 20 epochs at the same two rates. We take the last epoch
# alone, since our usual mean of the last three would span more steps where there is more data.

# %%
twenty = stats.trained(later["seeds"]).query("epoch == epochs and status == 'complete'")
twenty = twenty[twenty["lr_factor"].isin(even["lr_factor"])]
designs = {"equal epochs": twenty, "equal steps": even}
by_size = {}
for ax, (name, rows) in zip(plots.panels(designs, sharey=True), designs.items()):
    found = stats.in_slices(rows, [*metrics, "samples"], target, "samples")
    by_size[name] = stats.summary(found, ["seed"]).dropna(subset="value")
    plots.intervals(by_size[name], "signed correlation, across sample sizes", ax=ax)
book.figure("sizes", by_size, no_runs)

# %% [markdown] tags=["caption"]
# **At equal steps λ becomes erratic, three shape metrics stay near perfect, and `log_norm` changes sides.** The mean
# correlation with quality among runs that differ in their amount of data, with 95% intervals over the seeds. The row
# `samples` is the guess that more data is better.

# %% [markdown] tags=["finding"]
# In {numref}`interventions-sizes`, `exp_lambda` drops from {glue:text}`lambda_epochs` to {glue:text}`lambda_steps`, and
# varies wildly between seeds. Its success with data was mostly the clock's. What is left even changes sign with [the
# way that the tail is fitted](spectra.ipynb#the-choices-behind-a-number). We expected the same of all the shape
# metrics. But `mp_softrank`, the stable rank and `hill_alpha` all score {glue:text}`shape_steps`, so they see something
# that training time does not explain. The papers' own exponents are too noisy to tell. The model with more data also
# has slightly *smaller* weights, so the plain `log_norm` does as well as those three, though the largest eigenvalues
# are larger.

# %%
corners = even[even["samples"].isin([even["samples"].min(), even["samples"].max()])]
corners = corners.groupby(["lr_factor", "samples"])
corners = corners[[target, "mp_softrank", "hill_alpha"]].mean()
book.table("corners", corners, ".2f", no_runs)

# %% [markdown] tags=["finding"]
# The catch is in this table. Doubling the learning rate hardly changes BLEU here, yet it moves `mp_softrank` about as
# far as all the extra data does. So let us rank the runs of both rates together. We also take `hill_alpha` apart, since
# more data brings more rare words, which could show in the three matrices that have a row for each token.


# %%
def hill(eigenvalues, share):
    """The exponent of a power law through that share of the eigenvalues."""
    tail = eigenvalues[-int(share * len(eigenvalues)) :]
    return 1 + len(tail) / np.log(tail / tail[0]).sum()


def in_blocks(eigenvalues, role):
    return np.nan if role in ("embedding", "head") else hill(eigenvalues, 1 / 2)


apart = genmetrics.load_study(study or "equal-steps", {"hill, blocks alone": in_blocks})
apart = stats.at_equal_steps(apart)
three = ["mp_softrank", "hill_alpha", "hill, blocks alone"]
mixed = stats.in_slices(apart, three, target, "samples").mean().to_frame("at one rate")
mixed["at both"] = stats.pooled(apart, three, target, clusters=[])["value"]
book.table("both-rates", mixed.rename_axis("metric"), ".2f", no_runs)

# %% [markdown] tags=["finding"]
# So pure shape does see the amount of data, inside the blocks too, but count on it only between runs at one rate. With
# the rates mixed, only the whole `hill_alpha` holds up. It owes that to the embeddings and the output matrix, and we
# noticed it after the fact.


# %% [markdown]
# ## Can the weights choose a width?
#
# Back to the long runs. On so much data a wider model is better, and a good metric should say so. But a wider matrix
# has another spectrum before it has learned anything, so we draw the initial weights too.

# %%
finished, initial = stats.final_values(large), stats.untrained(later["scale"])
six = [target, "pl_alpha", *rules]
blank = initial.assign(settings="untrained", **{target: np.nan})
sized = pd.concat([finished, blank]).filter(["run", "settings", "width", *six])
order = sized.sort_values(["width", "settings"])["settings"].unique()
sized["settings"] = pd.Categorical(sized["settings"], order)  # the same colours
sized = sized if large["width"].nunique() > 1 else sized[:0]

follow(sized, "width", six, by="settings", log="x")
one_width = "This study has no runs that differ in width."
book.figure("widths", sized, one_width)

# %% [markdown] tags=["caption"]
# **Width gains more BLEU than any other setting, and the metrics disagree about it.** Final values against the width.
# For every metric, smaller is meant to be better. Each point is a run, or its initial weights. The run at width 512
# stands alone, because no narrower one has its rate factor.

# %% [markdown]
# Now rank all these models together, once by their trained weights and once by the noise that they began as. Runs of
# one width share that noise, so the second column ranks only a few different models, and ±0.5 there is no more than
# chance.

# %%
asked = [*rules, "e_tpl_ks_distance", "pl_alpha", "stable_rank", *yours, "parameters"]
ranked = {
    name: stats.pooled(rows, asked, target, clusters=[])["value"]
    for name, rows in {"trained": finished, "untrained": initial}.items()
}
ranked = pd.DataFrame(ranked if len(sized) else {}).rename_axis("metric")
book.table("widths-ranked", ranked, ".2f", one_width)

# %% [markdown] tags=["finding"]
# No metric does clearly better than counting parameters. Four times the width gains {glue:text}`width_gain` points of
# BLEU ({numref}`interventions-widths`), and λ and `hill_alpha` can miss all of it: at the lowest rate without decay,
# their lines are flat. `pl_alpha` and the stable rank prefer the narrower models. The two KS distances look like
# winners, until you see that they rank these models as well *before they are trained*.
#
# That leaves `mp_softrank`, which is 1 for noise of any width. After training it prefers the wider model at every
# doubling, so long as the rate stays the same. Across rates it prefers both runs of width 256 at the highest rate to
# the one of width 512, which scores a little better. Does it see quality, or only the settings? The next section has
# wider models that are no better.

# %% [markdown]
# ## Do heavy tails see memorising?
#
# In equal steps, a model with little data sees each pair more often. So perhaps a light tail is a sign of memorising.
# We have two ways to test that with the data and the steps held fixed. The first is dropout, which hinders memorising.
# Our runs of [the thesis's design](time_wise.ipynb#the-thesiss-version) come in twins with it and without.

# %%
thesis = stats.final_values(later["thesis"])
watched = ["train_bleu", target, "hill_alpha", "mp_softrank", "log_norm", "exp_lambda"]
effect = stats.between_twins(thesis, watched, "dropout")
effects = {"change with dropout": effect.mean(), "share that fall": effect.lt(0).mean()}
book.table("dropout", pd.DataFrame(effects).rename_axis("measure"), ".2f")

# %% [markdown] tags=["finding"]
# In all {glue:text}`twins` pairs, dropout lowers BLEU on the training pairs, raises it on the test pairs, and lowers
# `hill_alpha` and `mp_softrank`, just as more data does. That is the best case for heavy tails in this book: they pick
# the twin that generalises, where λ mostly picks the one that memorised. But the plain norm picks as well as they do.

# %% [markdown]
# The second is width, which *helps* a model to memorise. Our main runs have so little data that the wider of two
# neighbours is sometimes the worse. We call it better, or worse, if the target and the validation loss agree, and leave
# out the other pairs. Here is how often each metric prefers it.

# %%
main = stats.final_values(later["main"]).set_index([*stats.others("width"), "width"])
judges = [*rules, "dist_spec_init"]
scores = list(dict.fromkeys([target, "val_loss", "train_bleu", *judges]))
twins = stats.oriented(main.sort_index(), scores).groupby(stats.others("width"))
gains = twins.diff().dropna(subset=target)  # positive where the wider is preferred
prefers = gains.gt(0)

outcome = prefers[[target, "val_loss"]].mean(axis=1).map({1: "better", 0: "worse"})
wider = prefers[judges].groupby(outcome).mean().T
wider.columns = [f"{word} ({outcome.eq(word).sum()} pairs)" for word in wider]
book.table("wider", wider.rename_axis("prefers the wider model"), ".0%", one_width)

# %% [markdown] tags=["finding"]
# `mp_softrank` sees the width. It prefers the wider model in {glue:text}`wider_share` of all the pairs, whichever is
# better, and `hill_alpha` mostly agrees. The "worse" models lose only {glue:text}`wider_lost` BLEU on the test pairs,
# which is within the noise between seeds. But they gain {glue:text}`wider_memorised` on the pairs that they were
# trained on, so they have memorised much more, and their tails are *heavier*. Only `dist_spec_init`, which needs the
# initial weights, hesitates over them.
#
# So a heavier tail can go with less memorising or with more. It is no measure of it.

# %% [markdown]
# ## A metric of our own
#
# It is easy to find a good metric after the fact. We searched many statistics of the main runs for one that could
# choose a learning rate, and found this: the exponent of the top quarter of the eigenvalues in the value and
# attention-output matrices, with a *lighter* tail counting as better. The 144 runs of our four recipes are new to it,
# so there it can be tested against the guess that a higher rate is better.


# %%
def candidate(eigenvalues, role):
    counts = role in ("value", "attention_output")
    return -hill(eigenvalues, 1 / 4) if counts else np.nan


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
# prediction holds only if its whole interval is on the right side under every way of fitting a tail. The sixth has one
# seed, so its value alone decides.

# %%
judged = claims.judge(claims.names("prediction"), study)
book.verdicts(judged)

# %% [markdown] tags=["finding"]
# Three predictions hold, and two of those need a caution. `hill_alpha` follows training at every decay (2), but only on
# average: it fails at the highest rate from the small start, and in the long runs at that rate. Decay makes the tail
# heavier even where it does harm (3), but that rests on the {glue:text}`harmed` runs that lost half a point of BLEU to
# their twin without decay, all from the small start. Our candidate (7) does not beat the guess that a higher rate is
# better.
#
# The other three stay open, since they depend on how the tail is fitted: those about Muon (4), equal steps (5) and
# width (6). Here is the lead that the sixth is about, of λ over its rescaled version, by rate instead of by width.

# %%
undecayed = large[large["weight_decay"] == large["weight_decay"].min()]
pair, leads = ["exp_lambda", "exp_lambda_scaled"], {}
for fit in ["peak", "median", "textbook"]:
    found = stats.in_time(stats.under_rule(undecayed, fit), pair, target)
    leads[fit] = found["exp_lambda"] - found["exp_lambda_scaled"]
leads = pd.DataFrame(leads)
book.table("lead", leads.groupby("lr_factor").mean(), ".2f")

# %% [markdown] tags=["finding"]
# The rule averages over the rates at each width, and so λ leads everywhere but at width 512 under the `median` fit.
# That is a tie, and no effect of width: this fit gives λ a lead only at the highest rate, which width 512 lacks.

# %% [markdown] tags=["finding"]
# ## What to do
#
# - Under weight decay, never read λ or a norm as progress.
# - Do not stop a run because its tail has stopped growing heavier. `mp_softrank` and `hill_alpha` show that training
#   has begun to work, and can then turn round while the model goes on improving.
# - Between models of one size, optimiser and start, a heavier tail mostly means more data, dropout or decay. That is
#   often the better model, but the settings tell you as much, and the learning rate moves the tail either way.
# - Do not choose a width by these metrics. They can miss a large gain, or favour a model that only memorised more.
# - Do not call a model undertrained for its light tails until you know its optimiser.
#
# Most of this rests on a small model and little data, which probably gain more from decay than large ones would. The
# intervals speak for other seeds, and not for other settings.

# %% tags=["remove-cell"]
if book.findings():
    mean = rho.groupby("weight_decay").mean()
    book.quote(
        **dict(zip(["plain", "weak", "medium", "strong"], mean["exp_lambda"])),
        norm_plain=mean["log_norm"][0],
        norm_decayed=mean["log_norm"][1],
        softrank_worst=np.floor(100 * by_decay.loc["mp_softrank"].min()) / 100,
    )
    book.check(runs["step"].max() < 2000, "These runs have under 2,000 steps.")
    flips = by_decay.loc[["exp_lambda", "e_tpl_lambda", "log_norm"]]
    book.check((flips["adam\n0"] * flips["adam\n1"] < -0.3).all(), "They turn round.")
    steady = by_decay.index.drop(["step", "val_loss"])[0]
    book.check(steady == "mp_softrank", "mp_softrank is right in every column.")
    best_shape = by_decay.loc[stats.family("shape")].max()
    book.check((by_decay.loc["step"] > best_shape).all(), "The clock does better.")
    under_muon = by_decay.loc["hill_alpha", ["muon\n0", "muon\n0.1"]]
    book.check(under_muon.abs().max() < 0.2, "It is at chance under Muon.")
    late = stats.in_time(runs.query("epoch > 10"), ["mp_softrank"], target)
    lost = lost_by_stopping(stats.trained(runs), ["mp_softrank"])
    book.quote(softrank_late=late["mp_softrank"].mean())
    book.quote(softrank_fast=rho["mp_softrank"].xs(1, level="lr_factor").mean())
    book.quote(".1f", softrank_lost=lost["mp_softrank"].mean())

    end = stats.final_values(shown).groupby("weight_decay")[views].mean()
    book.quote(".0f", ratio=end["exp_lambda"][1] / end["exp_lambda"][0])
    book.quote(".1f", gain=end[target][1] - end[target][0])
    book.check(end[target].idxmin() == 0, "With decay the models are better.")
    curve = shown.query("weight_decay == 1").groupby("epoch")["exp_lambda"].mean()
    book.check(curve.idxmin() <= 2, "It would have been stopped in its first epochs.")

    top = sides["adam"].query("weight_decay >= 0.3")
    last_dose = stats.between_twins(top, [target], "weight_decay")[target]
    book.quote("+.1f", last_dose=stats.mean(last_dose, ["seed"]))
    dose = doses.loc["adam"]
    book.check(dose["hill_alpha"].is_monotonic_decreasing, "The tail grows heavier.")
    book.check(dose[target].idxmax() == 0.3, "The first doses make the model better.")
    book.check(dose["hill_alpha"][1] < 2 < dose["pl_alpha"][1], "α is still above 2.")
    slope = stats.correlations(sides["muon"], "hill_alpha", target, "weight_decay")
    book.check(slope["hill_alpha"].drop(1).max() < -0.5, "Muon's points slope upwards.")
    across = stats.in_slices(
        final, [*metrics, "weight_decay"], target, "weight_decay"
    ).mean()
    book.check(across.max() < across["weight_decay"] + 0.03, "None beats the guess.")
    book.check(across[["exp_lambda", "e_tpl_lambda"]].max() < -0.5, "λ is backwards.")

    book.quote(".1f", muon_bleu=stats.mean(gained[target], ["seed"]))
    book.quote(".0%", muon_wins=(gained[target] > 0).mean())
    book.check(abs(gained["val_loss"].mean()) < 0.03, "The loss is no better.")
    larger = gained[["hill_alpha", "pl_alpha", "stable_rank", "mp_softrank"]] > 0
    book.check(larger.mean().min() > 0.9, "They prefer Adam.")
    book.check(larger["mp_softrank"].all(), "It does so in every pair.")
    noise = runs.query("epoch == 0")["pl_alpha_textbook"].mean()
    book.quote(".1f", textbook_noise=noise)
    book.check(
        noise < sides["muon"]["pl_alpha_textbook"].mean()
        and gained["pl_alpha_textbook"].mean() < 0,
        "It is smaller for Muon, and smaller still for noise.",
    )
    with_decay = followed.query("weight_decay > 0")
    shrunk, grown = with_decay.groupby(with_decay[growth] > 0)["exp_lambda"].mean()
    book.quote(decayed=with_decay["exp_lambda"].mean(), shrunk=shrunk, grown=grown)
    book.check(shrunk < -0.7 and grown > 0.3, "It is the shrinking.")
    small = followed.query("init_scale == 0.3 and lr_factor == 1")["mp_softrank"]
    book.quote(softrank_small=small.mean())
    book.check(small.max() < 0, "It too runs backwards.")
    softrank = within.loc["mp_softrank"]
    book.quote(rank_large=softrank["adam × 2"], rank_all=softrank["all"])
    lead = within.loc[["mp_softrank", "hill_alpha", "pl_alpha"]] - within.loc["guess"]
    book.check(lead.drop(columns="all").max(axis=None) < 0.02, "So does the guess.")
    signs = np.sign(softrank).tolist()
    book.check(signs == [-1, 1, 1, 1, 1], "Only the small start is backwards.")
    bad = models[models[target] < 22]
    book.check(bad["init_scale"].eq(2).all(), "The bad models began large.")
    pooled = within["all"]
    book.check(
        softrank["all"] < pooled["log_norm"] < 0.03 + pooled["small start"],
        "The norm is no better than the guess.",
    )

    book.check(even["step"].between(2400, 2600).all(), "All get about 2,500 steps.")
    book.quote(".0f", longer, data_gain=np.ptp(corners[target][1]))
    book.check(stopped["val_loss"][12800] < 0.1, "Its loss is still falling.")
    book.check(stopped["hill_alpha"].min() > 2, "It is no rule for stopping.")
    at_epochs, at_steps = by_size.values()
    pure = at_steps["value"][["mp_softrank", "stable_rank", "hill_alpha"]]
    book.check(np.ptp(pure) < 0.005 and pure.min() > 0.9, "All three score the same.")
    unclear = at_steps["low"][["exp_lambda", "e_tpl_lambda", "pl_alpha", "e_tpl_beta"]]
    book.check(unclear.max() < 0, "λ and the exponents are not clear of chance.")
    book.check(
        at_steps["high"]["log_spectral_norm"] < 0 < at_steps["value"]["log_norm"] - 0.9,
        "Smaller, but for the largest eigenvalues.",
    )
    fits = ["exp_lambda_median", "exp_lambda_textbook"]
    refitted = stats.in_slices(even, fits, target, "samples").mean()
    book.check(refitted.prod() < 0, "What is left depends on the fit.")
    by_data = corners.xs(12800, level=1) - corners.xs(2000, level=1)
    reach = (corners.loc[1] - corners.loc[0.5]).mean() / by_data.mean()
    book.check(abs(reach[target]) < 0.05, "Doubling the rate hardly changes BLEU.")
    book.check(0.9 < reach["mp_softrank"] < 1.15, "It moves as far as with the data.")
    kept = (mixed > 0.75).sum(axis=1)
    book.check(list(kept) == [1, 2, 1], "Only the whole hill_alpha holds up.")
    book.quote(
        source=longer,
        lambda_epochs=at_epochs.loc["exp_lambda"],
        lambda_steps=at_steps.loc["exp_lambda"],
        shape_steps=pure.min(),
    )
    book.quote(".0f", later["thesis"], twins=len(effect))
    lowered = effect.drop(columns=[target, "exp_lambda"]).max(axis=None) < 0
    book.check(lowered and effect[target].min() > 0, "That is so in all the pairs.")
    book.check(effect["exp_lambda"].gt(0).mean() > 0.6, "λ prefers the other twin.")

    book.check(large["samples"].round(-3).eq(167_000).all(), "It has 167,000 pairs.")
    book.check(large["step"].min() > stored["step"].max(), "An epoch is longer.")
    plain, decayed = ladder.groupby("weight_decay")["exp_lambda"].mean()
    book.quote(source=large, long_plain=plain, long_decayed=decayed)
    book.check(decayed < -0.7 < 0.7 < plain, "The main result survives.")
    right = ladder.gt(0).reset_index()
    book.check(right["exp_lambda"].eq(right["weight_decay"] == 0).all(), "Decay rules.")
    tails = ["hill_alpha", "mp_softrank"]
    book.check(ladder.loc[0.25, tails].mean().min() > 0.8, "They follow it well.")
    by_shape = right[tails].eq(right["lr_factor"] < 1, axis=0)
    book.check(by_shape.all(axis=None), "The highest rate turns them round.")
    widest = large.query("width == 512").set_index("epoch")
    fall = 1 - widest.loc[10, pair] / widest.loc[1, pair]
    book.quote(source=large, widest_lambda=ladder["exp_lambda"][0.5, 0, 512])
    book.quote(".0%", large, widest_fall=fall["exp_lambda"])
    book.check(abs(fall["exp_lambda_scaled"]) < 0.01, "It ends where it began.")
    book.check(np.ptp(widest.loc[4:, "hill_alpha"]) < 0.005, "It stalls.")
    under_decay = large.query("weight_decay > 0").groupby(["width", "run"])[
        "exp_lambda"
    ]
    rise = (under_decay.last() / under_decay.first() - 1).groupby("width").mean()
    book.quote(".0%", large, narrow_rise=rise[64], wide_rise=rise[256])
    book.check(rise.is_monotonic_decreasing, "It may not reach much further.")
    turning = large.query("lr_factor == 1").set_index("epoch").groupby("run")
    book.check(turning["hill_alpha"].idxmin().max() <= 3, "It is heaviest early.")
    book.check(turning["val_loss"].diff().max() < 0, "The loss falls in every epoch.")
    refit = stats.in_time(large, ["pl_ks_distance_textbook"], target)
    book.check(refit.max(axis=None) < 0, "It is backwards in every long run.")
    always = list(right_in.index[right_in["long runs"] == 1])
    book.check(always == ["step", "tail_mean_vec_entropy"], "One is right every time.")
    book.quote(
        source=large, **dict(zip(["clock_long", "vectors_long"], ladder[always].mean()))
    )
    book.quote(".0f", large, lambda_lost=early["exp_lambda"][:, 0.1].mean())
    book.quote(".0f", large, hill_lost=early["hill_alpha"][1].mean())

    by_width = finished.query("width < 512").pivot(index="settings", columns="width")
    book.quote(".0f", large, width_gain=by_width[target].diff(2, axis=1)[256].mean())
    by_setting = by_width[target].agg(np.ptp).max()
    book.check(
        by_width[target][256].sub(by_width[target][64]).min() > by_setting,
        "Width gains most.",
    )
    flat = by_width.loc["rate 0.25, decay 0"][["exp_lambda", "hill_alpha"]].unstack()
    book.check((flat.max(axis=1) < 1.03 * flat.min(axis=1)).all(), "They are flat.")
    after, before = ranked["trained"], ranked["untrained"]
    best = stats.pooled(finished, every, target, clusters=[])["value"].max()
    book.check(best < after["parameters"] + 0.03, "None does clearly better.")
    book.check(after[["pl_alpha", "stable_rank"]].max() < -0.3, "They prefer narrow.")
    ks = after.filter(like="ks_distance")
    book.check(ks.between(0.8, before[ks.index] + 0.02).all(), "They do so untrained.")
    book.check(by_width["mp_softrank"].diff(axis=1).max(axis=None) < 0, "Every time.")
    first = finished.nsmallest(2, "mp_softrank").eval("width == 256 and lr_factor == 1")
    best = finished["width"][finished[target].idxmax()]
    book.check(first.all() and best == 512, "It prefers two that score less.")
    worse, main = gains[outcome == "worse"], later["main"]
    book.quote(".0%", main, wider_share=prefers["mp_softrank"].mean())
    book.quote(".1f", main, wider_lost=-worse[target].mean())
    book.quote(".0f", main, wider_memorised=worse["train_bleu"].mean())
    seeds = stats.final_values(later["seeds"]).groupby(stats.others("seed"))[target]
    book.check(-worse[target].mean() < 2 * seeds.std().mean(), "It is within noise.")
    sure = worse[judges].gt(0).mean() > 0.8
    book.check(list(sure.index[~sure]) == ["dist_spec_init"], "Only one hesitates.")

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
    expected = dict.fromkeys([1, 2, 3], "holds") | {7: "does not hold"}
    book.check(settled == expected, "Three hold, and one does not.")
    ahead = np.sign(leads.round(9))  # 0 is a tie
    book.check(ahead.pop("median").eq(leads.eval("lr_factor == 1")).all(), "It ties.")
    book.check(ahead.eq(1).all(axis=None), "Under the other fits λ always leads.")
    hasty = stats.in_time(stored.query("init_scale < 1 == lr_factor"), tails, target)
    book.check(hasty["hill_alpha"].mean() < 0, "It fails from the small start.")

# %% [markdown]
# ## Rerun it
#
# On [a study of your own](../book/manual/studies.md) that varies `weight_decay`, `optimizer` or `init_scale`, or trades
# `samples` against `epochs`:
#
# ```bash
# papermill notebooks/interventions.ipynb out.ipynb -p study results -p extra mine.py -p output figures
# ```
