# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is the information there at all?

# %% tags=["parameters"]
study = None  # a study file's runs, or a folder of them; None takes the book's search
metrics = None  # names from the catalogue; None takes those that need no data
extra = None  # your own metrics: {name: function}, or a Python file of functions
output = None  # a folder for the figures and tables

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from scipy.special import comb
from scipy.stats import somersd
from sklearn import model_selection
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("search", output, study)
runs = genmetrics.load_study(study or "search", extra)
spectra = genmetrics.load_spectra(study or "search")
final = genmetrics.predict_bleu(stats.final_values(runs), spectra)  # a row per run
needs = genmetrics.catalogue()["needs"].drop(
    ["alpha_peak", "update_alpha", "update_rank"]
)
usual = [name for name in needs.index if "data" not in needs[name]]  # as in the rules
metrics = book.metrics(metrics, usual, runs)
predictors = ["from_spectra", "from_settings", "from_both"]
rivals = [*predictors, "samples", "val_bleu"]
scores = stats.pooled(final, [*metrics, *rivals], "test_bleu", ["run"])

# %% [markdown] tags=["finding"]
# **Yes, and the published metrics miss most of it.** In a random search of 96 runs, the best of 29 metrics ranks the
# models at 0.36, and the paper's favourite ranks them backwards. A regression that had learnt from the eigenvalues of
# other runs reaches 0.76. But it mostly reads the training settings off the weights, and a regression on the settings
# themselves reaches 0.90.

# %% jupyter={"source_hidden": true} tags=["check"]
value = scores["value"]
book.check("of 96 runs", runs=len(final), source=runs)
best = value[metrics].abs().max()
book.check(
    "of 29 metrics ranks the models at 0.36",
    metrics=len(metrics),
    best_metric=best,
    source=runs,
)
book.check("ranks them backwards", scores["high"]["exp_lambda"] < 0)
book.check("reaches 0.76", from_spectra=scores.loc["from_spectra"], source=runs)
book.check("reaches 0.90", from_settings=scores.loc["from_settings"], source=runs)

# %% [markdown]
# Elsewhere in this book, models differ in one setting at a time. Nobody chooses a model that way. People draw settings
# at random, train, and keep the best, so here we do that too. And a metric is one formula that somebody thought of.
# Its failure need not be a failure of the weights, so we also let a regression *learn* what to look for, as
# [Unterthiner et al. (2020)](https://arxiv.org/abs/2002.11448) did for small convolutional networks.

# %% tags=["remove-input"]
book.evidence(runs)

# %% [markdown]
# ## Three predictors, fixed in advance
#
# For each of the model's 19 kinds of matrix, such as the encoder's queries, we take four numbers from the
# [spectrum](../book/manual/glossary.md#Spectrum): its mean, its largest and its median eigenvalue, and `hill_alpha`.
# The predictor `from_spectra` is a ridge regression of test [BLEU](../book/manual/glossary.md#BLEU) on those. It learns
# from the Multi30k runs of the earlier chapters, and this is all of it:

# %%
suite = ["main", "large-rates", "seeds", "thesis", "reference"]
suite += ["interventions", "equal-steps"]
earlier = stats.final_values(genmetrics.load_study(suite)).query("corpus == 'multi30k'")
earlier = genmetrics.predict_bleu(earlier, genmetrics.load_spectra(suite))
features = earlier.filter(like=":").columns  # named KIND:NUMBER

penalties = np.logspace(-2, 3, 11)
ridge = model_selection.GridSearchCV(
    make_pipeline(StandardScaler(), Ridge()),
    {"ridge__alpha": penalties},
    scoring="neg_mean_squared_error",
    cv=model_selection.GroupKFold(10),
)
cells = earlier.groupby(["samples", "lr_factor"]).ngroup()  # held out whole
ridge.fit(earlier[features], earlier["test_bleu"], groups=cells)
print(f"{len(earlier)} runs, {len(features)} features")
print(f"error on held-out settings: {np.sqrt(-ridge.best_score_):.2f} BLEU")

# %% [markdown] tags=["finding"]
# A predictor needs a fair rival. `from_settings` never sees a weight: it is a polynomial in the settings, chosen on the
# same folds, so it can know that the best learning rate lies in the middle. `from_both` gets both. We stored the
# coefficients of all three, with four predictions about them, *before* the first run of the search was trained. The
# lines above give the stored `from_spectra` again, and `genmetrics.fit_predictors` refits all three.

# %% jupyter={"source_hidden": true} tags=["check"]
refitted = ridge.predict(earlier[features])
book.check(
    "give the stored `from_spectra` again",
    np.allclose(refitted, earlier["from_spectra"], atol=1e-3),
)

# %% [markdown]
# ## The search
#
# Each run [draws](../book/manual/studies.md#A-random-search) its own seed and seven settings, independently: the number
# of training pairs (`samples`), the [rate factor](../book/manual/glossary.md#Rate-factor), the width, the depth, the
# dropout, the [weight decay](../book/manual/glossary.md#Weight-decay), and Adam or
# [Muon](../book/manual/glossary.md#Muon). The earlier runs seldom changed more than three of those at once, so most of
# these recipes are new to the predictors.

# %%
settings = ["samples", "lr_factor", "width", "depth", "dropout", "weight_decay"]
drawn = final[[*settings, "test_bleu"]].agg(["min", "median", "max"])
book.table("drawn", drawn.T.rename_axis("setting"))

# %% [markdown]
# ## Which ranks the runs?
#
# One [rank correlation](../book/manual/glossary.md#Signed-correlation) with test BLEU now covers all the runs. They are
# independent, so the [intervals](../book/manual/glossary.md#Interval) need no clusters. In a search of your own the
# amount of data would be given, so we also take the correlation that is left with the number of pairs held fixed.

# %%
names = [*metrics, *rivals]
scores = stats.pooled(final, names, "test_bleu", ["run"])
alike = stats.pooled(final, names, "test_bleu", ["run"], held="samples")
found = {"all runs": scores, "pairs held fixed": alike}
for ax, table in zip(plots.panels(found, sharey=True), found.values()):
    plots.intervals(table, "signed rank correlation with test BLEU", ax=ax)
book.figure("ranking", found)

# %% [markdown] tags=["caption"]
# <a id="search-ranking"></a>
# **Every metric is far behind the predictors, and behind the number of training pairs.** The rank correlation with test
# BLEU over the search, with 95% intervals. On the right is the partial correlation, given the number of pairs
# (`samples`).

# %% jupyter={"source_hidden": true} tags=["check"]
book.check(
    "far behind the predictors",
    scores["low"][rivals].min() > scores["high"][metrics].max(),
)

# %% [markdown] tags=["finding"]
# In [this figure](#search-ranking) the best metric is `mp_softrank`, at 0.36 [0.17, 0.54], while "more data is better"
# has 0.80. The paper's best, `exp_lambda`, has −0.24 [−0.42, −0.05], since [weight decay turns it
# round](interventions.ipynb): without decay it has +0.19. The best-known metric, `pl_alpha`, has 0.01.
#
# With the data held fixed the two KS distances rise to 0.51. They are counting the width, though: on the runs'
# *untrained* weights they score 0.48. The rise of `mp_softrank`, to 0.45, does come from training. `from_spectra` keeps
# 0.62.

# %% jupyter={"source_hidden": true} tags=["check"]
value, held = scores["value"], alike["value"]
book.check("the best metric is `mp_softrank`", value[metrics].idxmax() == "mp_softrank")
book.check("0.36 [0.17, 0.54]", mp_softrank=scores.loc["mp_softrank"])
book.check("has 0.80", samples=scores.loc["samples"])
book.check("−0.24 [−0.42, −0.05]", exp_lambda=scores.loc["exp_lambda"])
plain = stats.pooled(final.query("weight_decay == 0"), names, "test_bleu", ["run"])
book.check("it has +0.19", exp_lambda_without_decay=plain.loc["exp_lambda"])
book.check("has 0.01", pl_alpha=scores.loc["pl_alpha"])
two = ["pl_ks_distance", "e_tpl_ks_distance"]
before = stats.pooled(stats.untrained(runs), metrics, "test_bleu", ["run"], "samples")
for name in two:
    book.check("rise to 0.51", **{f"{name}_held": alike.loc[name]})
    book.check("they score 0.48", **{f"{name}_untrained": before.loc[name]})
book.check("counting the width", final[two].corrwith(final["width"]).max() < -0.7)
book.check("to 0.45", mp_softrank_held=alike.loc["mp_softrank"])
book.check("does come from training", before["value"]["mp_softrank"] < 0)
book.check("keeps 0.62", from_spectra_held=alike.loc["from_spectra"])

# %% [markdown]
# ## What does it cost to pick by it?
#
# A correlation is not what you pay. You train a few runs and keep one, so we count the BLEU that is lost against the
# best of them: the [regret](../book/manual/glossary.md#Regret). The mean over *every* set of $k$ runs has a closed
# form, since a run is picked whenever the other $k - 1$ all rank below it.

# %%
book.needs("over 32 runs", len(final) > 32)


# %%
def kept(bleu, score, k):
    """The mean BLEU of the run with the highest score, over all sets of k runs."""
    chance = comb(np.arange(len(bleu)), k - 1) / comb(len(bleu), k)
    return np.take_along_axis(bleu, score.argsort(axis=0), axis=0).T @ chance


leader = scores["value"][metrics].idxmax()
pickers = [name for name in scores.index if name in [*rivals, leader, "exp_lambda"]]
pickers = stats.oriented(final, pickers)
rows = np.random.default_rng(0).integers(len(final), size=(len(final), 2000))
rows[:, 0] = range(len(final))  # the search as it was, and then resamples of it
bleu, lost = final["test_bleu"].to_numpy()[rows], {}
for k in (8, 32):
    best = kept(bleu, bleu, k)
    draws = {n: best - kept(bleu, s.to_numpy()[rows], k) for n, s in pickers.items()}
    draws = pd.DataFrame(draws | {"at random": best - bleu.mean(axis=0)})
    found = [draws.iloc[0], draws.quantile(0.025), draws.quantile(0.975)]
    found = pd.concat(found, axis=1, keys=["value", "low", "high"])
    lost[f"best of {k}"] = found.assign(n=len(final)).rename_axis("picked by")

for ax, table in zip(plots.panels(lost, sharex=True, sharey=True), lost.values()):
    plots.intervals(table.drop("at random"), "BLEU lost", limits=None, ax=ax)
    ax.axvline(table["value"]["at random"], color="grey", linestyle="--")
book.figure("regret", lost)

# %% [markdown] tags=["caption"]
# <a id="search-regret"></a>
# **The paper's best metric picks no better than chance, and the regression on spectra saves most of the loss.** The
# mean regret of keeping one run of 8 or of 32. The dashed line is a pick at random. Intervals hold 95% of 2,000
# resamples of the search.

# %% jupyter={"source_hidden": true} tags=["check"]
for table in lost.values():
    cost = table["value"] / table["value"]["at random"]
    book.check("picks no better than chance", cost["exp_lambda"] >= 1)
    book.check("saves most of the loss", cost["from_spectra"] < 0.25)

# %% [markdown] tags=["finding"]
# Of eight runs, [a pick at random](#search-regret) loses 6.8 BLEU. The best metric, which we chose with hindsight,
# loses 4.8, `from_spectra` 1.2 and `from_settings` 0.6. Validation BLEU loses 0.05. Of 32 runs the same five lose 8.6,
# 5.8, 1.8, 1.4 and 0.2, but those figures rest on the few best runs of the search.

# %% jupyter={"source_hidden": true} tags=["check"]
eight, many = lost.values()
book.check("loses 6.8 BLEU", random_of_8=eight.loc["at random"])
book.check("loses 4.8", metric_of_8=eight.loc[leader])
book.check("`from_spectra` 1.2", spectra_of_8=eight.loc["from_spectra"])
book.check("`from_settings` 0.6", settings_of_8=eight.loc["from_settings"])
book.check("loses 0.05", val_bleu_of_8=eight.loc["val_bleu"])
five = ["at random", leader, "from_spectra", "from_settings", "val_bleu"]
book.check("Of 32 runs", "best of 32" in lost)
book.check(
    "8.6, 5.8, 1.8, 1.4 and 0.2", **{f"{name} of 32": many.loc[name] for name in five}
)

# %% [markdown]
# ## What do the spectra know?
#
# The regression may be seeing quality, or it may be reading the settings off the weights, and looking up what such runs
# usually score. To find out, we ask a regression on the same features for each *setting*. It learns on seven eighths of
# the search, and we count how often it puts two held-out runs in the right order. Tossing a coin would score 50%.

# %%
book.needs("over 32 runs", len(final) > 32)

# %%
model = make_pipeline(StandardScaler(), RidgeCV(penalties))
recipe = np.log(final[["samples", "lr_factor", "width", "depth"]]).assign(
    dropout=final["dropout"],
    weight_decay=final["weight_decay"] ** 0.5,
    optimizer=(final["optimizer"] == "muon") * 1.0,
)
wanted = recipe.assign(test_bleu=final["test_bleu"])

right = {}
for name, truth in wanted.loc[:, wanted.nunique() > 1].items():
    read = model_selection.cross_val_predict(model, final[features], truth, cv=8)
    right[name] = (1 + somersd(truth, read).statistic) / 2  # among pairs that differ
right = pd.Series(right, name="pairs in the right order").sort_values(ascending=False)
book.table("read", right.rename_axis("read off the spectra"), ".0%")

# %% [markdown] tags=["finding"]
# **The spectra are a record of how the model was trained.** The optimiser can be read almost without fail, and the
# dropout, the decay and the rate in over 90% of the pairs. All four are clearer than the quality, at 84%. Least clear,
# at 77%, is the amount of data, which matters most to BLEU; and since every run has the same number of epochs, what
# shows of it may be [the number of steps](equal_steps.ipynb). So if you have a checkpoint, and other models of its kind
# whose settings you know, its weights can tell you much of its recipe.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("almost without fail", right["optimizer"] > 0.98)
clear = right[["optimizer", "dropout", "weight_decay", "lr_factor"]].min()
book.check("in over 90% of the pairs", clear > 0.9)
book.check("clearer than the quality", clear > right["test_bleu"])
book.check("at 84%", bleu_read=right["test_bleu"])
book.check("Least clear", right.idxmin() == "samples")
book.check("at 77%", samples_read=right["samples"])
matters = recipe.corrwith(final["test_bleu"], method="spearman").abs()
book.check("matters most to BLEU", matters.idxmax() == "samples")
book.check("the same number of epochs", final["epochs"].nunique() == 1)

# %% [markdown]
# ## How many scored models does it take?
#
# Our predictor had hundreds of scored models to learn from, and you would not. So we train it afresh on a few runs of
# the search, and let it rank a third that it has not seen. Its rival is a regression on the settings, with a parabola
# in the rate, that learns from the same few.

# %%
book.needs("over 32 runs", len(final) > 32)


# %%
def ranks(fitted, rows, bleu):
    return bleu.corr(pd.Series(fitted.predict(rows), bleu.index), "spearman")


inputs = {"spectra": final[features], "settings": recipe.eval("squared = lr_factor**2")}
splits = model_selection.ShuffleSplit(30, test_size=1 / 3, random_state=0)
shares, curves = [1 / 8, 1 / 4, 1 / 2, 3 / 4, 1], {}
for name, table in inputs.items():
    sizes, _, held_out = model_selection.learning_curve(
        model, table, final["test_bleu"], train_sizes=shares, cv=splits, scoring=ranks
    )
    curves[name] = pd.Series(held_out.mean(axis=1), sizes)
curves = pd.DataFrame(curves).rename_axis("scored models")
curves["samples alone"] = scores["value"]["samples"]
curves["best metric"] = scores["value"][leader]

(ax,) = plots.panels(1, height=2.2)
lines = {"style": ["o-", "s-", "--", ":"], "color": ["#0072B2", "#D55E00", "k", "k"]}
curves.plot(ax=ax, xlim=0, ylim=(0, 1), ylabel="rank correlation", **lines)
ax.legend(loc="lower right", ncols=2, frameon=False, fontsize=9)
book.figure("learning", curves)

# %% [markdown] tags=["caption"]
# <a id="search-learning"></a>
# **The spectra need dozens of scored models, and the settings are ahead all the way.** The rank correlation with test
# BLEU on held-out runs, in the mean over 30 random splits. The two level lines need no scored model.

# %% jupyter={"source_hidden": true} tags=["check"]
passed = curves.index[curves["spectra"] > curves["samples alone"]]
book.check("need dozens of scored models", passed.min() > 24)
book.check("ahead all the way", (curves["settings"] > curves["spectra"]).all())

# %% [markdown] tags=["finding"]
# [The spectra](#search-learning) pass the best metric with 16 scored models, and need about 50 to draw level with
# counting the training pairs. The settings are past both with 16. Variety counts for more than number: 64 runs of the
# search teach the regression more (0.84) than the 692 earlier ones did (0.76). And whoever can score that many models
# can score one more.

# %% jupyter={"source_hidden": true} tags=["check"]
first = curves[["spectra", "settings"]].gt(curves["best metric"], axis=0).idxmax()
book.check("best metric with 16", spectra_pass_metric=first["spectra"])
level = curves["spectra"] - curves["samples alone"]
book.check("about 50 to draw level", abs(np.interp(0, level, level.index) - 50) < 5)
ahead = (curves["settings"] > curves["samples alone"]).idxmax()
book.check("past both with 16", settings_pass_samples=ahead)
book.check("64 runs", most_scored=curves.index[-1])
book.check("more (0.84)", from_search=curves["spectra"].iloc[-1])
book.check("the 692 earlier", earlier=len(earlier))
book.check("did (0.76)", scores["value"]["from_spectra"])

# %% [markdown]
# ## Where it breaks

# %%
book.needs()

# %%
shown = ["from_spectra", "from_settings"]
for ax, name in zip(plots.panels(shown, height=3, sharex=True, sharey=True), shown):
    predicted = final.rename(columns={name: "predicted BLEU"})
    plots.scatter(predicted, "test_bleu", "predicted BLEU", by="dropout", ax=ax)
    ax.axline((20, 20), slope=1, color="lightgrey", zorder=0)
book.figure("predicted", final[["run", "dropout", "test_bleu", *shown]])

# %% [markdown] tags=["caption"]
# <a id="search-predicted"></a>
# **The regression on spectra gives two good models a negative BLEU.** Each point is a run, and on the grey line the
# prediction is right.

# %% jupyter={"source_hidden": true} tags=["check"]
absurd = final.query("from_spectra < 0")
book.check(
    "two good models a negative BLEU",
    len(absurd) == 2,
    absurd["test_bleu"].min() > final["test_bleu"].median(),
)

# %% [markdown] tags=["finding"]
# It breaks on what it has not seen. In [those two runs](#search-predicted) a high rate with weight decay starved most
# directions of the decoder's feed-forward matrices, as in no earlier run, and a linear rule went off the scale. Without
# the two it would rank the rest at 0.82. Nearly all the earlier runs had one dropout, too. With more, `from_spectra` is
# too high by a median of 3.1 BLEU, and with none it is too low by 3.1. `from_settings` errs the same way.
#
# Not every new kind of run breaks it. It ranks [the long runs](long_runs.ipynb), on another corpus and up to eight
# times as wide as our usual model, at 0.89, though their width alone does better. You cannot know beforehand which case
# is yours.

# %% jupyter={"source_hidden": true} tags=["check"]
medians = features[features.str.contains("decoder.feed_forward.*:median")]
crushed = absurd[medians].min(axis=1).max() < earlier[medians].min(axis=None) - 1
book.check(
    "a high rate with weight decay",
    absurd.eval("lr_factor > 2 and weight_decay > 0").all(),
)
book.check("as in no earlier run", crushed)
rest = stats.pooled(final.drop(absurd.index), "from_spectra", "test_bleu", ["run"])
book.check("the rest at 0.82", without_two=rest.iloc[0])
book.check("Nearly all the earlier runs", earlier["dropout"].eq(0.1).mean() > 0.9)
errors = final[shown].sub(final["test_bleu"], axis=0).groupby(final["dropout"]).median()
book.check("a median of 3.1 BLEU", more_dropout=errors["from_spectra"][0.2])
book.check("too low by 3.1", no_dropout=-errors["from_spectra"][0.0])
book.check(
    "errs the same way",
    errors["from_settings"][0.0] < -1,
    errors["from_settings"][0.2] > 1,
)
longer = stats.final_values(genmetrics.load_study("scale"))
longer = genmetrics.predict_bleu(longer, genmetrics.load_spectra("scale"))
there = stats.pooled(longer, ["from_spectra", "width"], "test_bleu", ["run"])
book.check("at 0.89", long_runs=there.loc["from_spectra"], source=longer)
book.check(
    "eight times as wide", longer["width"].max() == 8 * earlier["width"].median()
)
book.check("their width alone does better", there["value"].idxmax() == "width")

# %% [markdown]
# It can also be [fooled](fooling.ipynb) like any metric. Double the first matrix of each feed-forward layer, with its
# bias, and halve the second. No translation changes, but the eigenvalues do, by a factor of four:

# %%
up, down = (spectra["layer"].str.contains(f"forward.{end}") for end in ("up", "down"))
rescaled = spectra.assign(eigenvalues=spectra["eigenvalues"] * 4.0**up / 4.0**down)
moved = genmetrics.predict_bleu(final, rescaled)["from_spectra"] - final["from_spectra"]
print(f"The same models are now predicted {moved.mean():+.1f} BLEU")

# %% [markdown]
# ## Our predictions
#
# A regression on the main runs, made after the fact, suggested these. Their rules were fixed before the search began.

# %%
judged = claims.judge(claims.names("search"), study)
book.verdicts(judged)

# %% [markdown] tags=["finding"]
# Three predictions hold. The fourth stays open, with an estimate of 0.01 [−0.24, 0.26]: given the settings' prediction,
# that of the spectra adds nothing that we can see. Yet the spectra are not only a copy of the settings. `from_both` has
# the same polynomial as `from_settings`, so its spectral terms were free to learn what that misses. It ranks the runs
# at 0.94, and by the fourth rule's statistic it has 0.64 [0.50, 0.77]. We looked at that afterwards, so it is a lead
# and not a test.
#
# **What to do.** To pick the best run of a search, score the runs on held-out data. If you cannot score them all, fit a
# regression on the settings to those that you can. **Do not use our predictor on other models.** It knows one small
# architecture and one corpus, and a wrong prediction looks like a right one.

# %% jupyter={"source_hidden": true} tags=["check"]
words = [one.verdict for one in judged.values()]
book.check("Three predictions hold", words == ["holds"] * 3 + ["inconclusive"])
fourth = judged["spectra_add_to_settings"].findings.iloc[0]
book.check("0.01 [−0.24, 0.26]", spectra_add=fourth)
book.check("at 0.94", from_both=scores.loc["from_both"])
added = stats.pooled(final, "from_both", "test_bleu", ["run"], held="from_settings")
book.check("0.64 [0.50, 0.77]", both_add=added.iloc[0])

# %% [markdown]
# ## Rerun it
#
# On [a search of your own](../book/manual/studies.md#A-random-search), or with [a metric of your
# own](../book/manual/rerun.md#Rank-a-new-metric):
#
# ```bash
# papermill notebooks/search.ipynb out.ipynb -p study results -p extra mine.py -p output figures
# ```
