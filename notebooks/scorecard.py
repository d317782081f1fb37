# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The scorecard: is this metric any good?

# %% [markdown] tags=["finding"]
# **Every metric from the weights is backwards, on average, in some situation. No held-out score is.** We score the
# {glue:text}`count` metrics that need nothing but the final weights, wherever our models differ in one thing. Most of
# them tell you that there was more of that thing, and not whether more was good. You can put a metric of your own
# through the same test by writing one function.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue; None takes all that need only the weights
target = "test_bleu"  # what the metrics should predict
extra = None  # your own metrics: {name: function}, or a Python file of functions
output = None  # a folder for the figures and tables

# %%
import numpy as np
import pandas as pd

import genmetrics
from genmetrics import book, plots

study = book.start("scorecard", output, study, metrics=metrics, extra=extra)
runs = genmetrics.load_study(study or "main")
target = book.target(target, runs)
others = [] if study else [genmetrics.load_study(["interventions", "equal-steps"])]
book.evidence(runs, *others, genmetrics.load_pretrained())

# %% [markdown]
# ## The best-known metrics
#
# A *situation* is a set of models that differ in one thing: the epochs of one run, the learning rate, the amount of
# data, and so on. In each we take the mean {term}`signed correlation` with quality. The `guess` is the rule that more
# of that thing is better, and it never looks at a model. For optimisers it is that {term}`Muon` beats Adam, which we
# knew from a pilot. A *rate* here is a learning rate.

# %%
card = genmetrics.scorecard(extra, metrics, study=study, target=target)
book.table(
    "rows",
    card.filter(["metric", "situation", "correlation", "low", "high"]).head(3),
    ".2f",
)


# %% tags=["hide-input"]
def grid_of(card):
    """A row per metric: the guess, the other baselines, then the best on average."""
    grid = card.pivot(index="metric", columns="situation", values="correlation")
    by_metric = card.groupby("metric")[["baseline", "correlation"]].mean()
    order = by_metric.sort_values(["baseline", "correlation"], ascending=False).index
    order = order.drop("guess", errors="ignore").insert(0, "guess")
    return grid.reindex(order, columns=card["situation"].unique())


def draw(card):
    card = card[~card["metric"].isin(["larger_norm", "train_loss"])]
    grid = grid_of(card).T.rename_axis(columns=None)
    ax = plots.heat_map(grid, "signed correlation with quality", digits=1)
    ax.axvline(card["metric"][card["baseline"]].nunique() - 0.5, color="white", lw=5)


# %%
known = ["pl_alpha", "pl_ks_distance", "exp_lambda", "hill_alpha", "mp_softrank"]
few = card[card["baseline"] | card["metric"].isin([*known, "stable_rank", "log_norm"])]
draw(few)
book.figure("known", few)

# %% [markdown] tags=["caption"]
# **Every metric is backwards somewhere.** The mean correlation with quality in each situation, with the baselines on
# the left. Purple is the right way and orange is backwards. A blank was not measured. The CSV has the intervals.

# %% [markdown] tags=["finding"]
# Every metric of {numref}`scorecard-known` but `log_norm` is a shape metric. Compare those six with the guess. For
# epochs, rates and data they are faded copies of it, mistakes included: past the best rate more is worse, and they do
# not notice. Nor do they notice that on [our small training sets](hyperparameter_slices.ipynb#depth) the deeper model
# is the worse. Across widths and pretrained sizes they disagree among themselves. Across initial scales all but λ lean
# towards the smaller start, which is mostly right. And a change of recipe can turn them round: `exp_lambda` [under
# weight decay](interventions.ipynb), and all six between Adam and Muon.
#
# In the row `data` every run has 20 epochs, so more data also means more steps. The next row [takes the steps
# away](interventions.ipynb#more-data-in-the-same-number-of-steps): λ loses its grip, `log_norm` changes sides, and
# three shape metrics stay near perfect. The pretrained row rests on [three short series](huggingface_series.ipynb), in
# which quality *is* the held-out loss.

# %% [markdown]
# ## All of them
#
# Here are all the metrics that need only the weights. One that ends in `_median` starts its {term}`tail` at the median
# eigenvalue, and `larger_norm` is `log_norm` read backwards. [](metrics.ipynb) defines the rest.

# %%
grid = grid_of(card).rename_axis(columns=None)
ax = plots.heat_map(grid, "signed correlation with quality", digits=1)
ax.axhline(card["metric"][card["baseline"]].nunique() - 0.5, color="white", lw=3)
book.figure("all", card)

# %% [markdown] tags=["caption"]
# **Of all these, only the two held-out scores are right wherever they were measured.** The whole scorecard, with the
# baselines at the top and the metrics in the order of their mean.

# %% [markdown]
# ## Does anything beat the guess?
#
# Now we give the guess hindsight, and reverse it where it is wrong. That is a hard test, which even held-out data
# seldom passes, and it asks a narrow question: does a metric know anything beyond the setting itself? For each
# situation the table has the guess's score, and the lead over it of validation BLEU and of the best metric from the
# weights. The best of many metrics leads by luck, so a lead counts as `clear` only if its {term}`interval` is above
# zero after allowing for their number.

# %%
from_weights = card[~card["baseline"]]
best = from_weights.loc[from_weights.groupby("situation", sort=False)["lead"].idxmax()]
best = best.set_index("situation")
held_out = card.query("metric == 'val_bleu'").set_index("situation")
leads = {
    "guess or reverse": grid.loc["guess"].abs(),
    "lead of val_bleu": held_out["lead"],
    "lead of the best": best["lead"],
    "clear": best["beats_guess"].map({True: "yes", False: "no"}),
}
book.table("best", pd.DataFrame(leads, best.index), ".2f")

# %% [markdown] tags=["finding"]
# In most situations quality moves one way with the setting, so the guess leaves little to gain, even for validation
# BLEU. A lead of exactly zero comes from a metric that merely sorts the models by the setting. The real tests are the
# three settings that can be overdone: the rate, the decay and the initial scale. Across decays no metric gains
# anything. Across initial scales the best is no shape metric but `log_spectral_norm`, and three seeds are too few to
# make its lead clear.
#
# Across rates validation BLEU leads by {glue:text}`val_lead`, and `pl_ks_distance` by {glue:text}`ks_lead`. That one
# clear success is a trap. It gets there by being less wrong above the best rate than the guess is. It is still wrong
# there, at {glue:text}`ks_above_ci`, and would still send you to too high a rate.

# %% [markdown]
# ## Score a metric of your own
#
# The eigenvalues of every run come with the book, so a new metric needs no training. Write a function of one matrix's
# ascending eigenvalues, for which smaller means better. It may also ask for the matrix's `role` and `shape`, and return
# NaN to pass a matrix over. This one is the share of an attention matrix's energy in its top tenth of directions.


# %%
def attention_top_share(eigenvalues, role):
    if role not in ("query", "key", "value", "attention_output"):
        return np.nan
    top = eigenvalues[-max(1, len(eigenvalues) // 10) :]
    return -top.sum() / eigenvalues.sum()


mine = {"attention_top_share": attention_top_share}
rivals = ["exp_lambda", "hill_alpha", "stable_rank"]
my_card = genmetrics.scorecard(mine, rivals, study=study, target=target)
draw(my_card)
book.figure("yours", my_card)

# %% [markdown] tags=["caption"]
# **Our new metric behaves like the other shape metrics.** The same scorecard for one new metric, three from the
# catalogue and the baselines.

# %% [markdown]
# The first row differs a little from that of {numref}`scorecard-known`. Only 40 of the main runs keep their eigenvalues
# at every epoch, so a new metric can follow only those, and to be fair its rivals get the same 40.

# %% tags=["remove-cell"]
if book.findings():
    scores = card.rename(columns={"correlation": "value"}).set_index(
        ["metric", "situation"]
    )
    book.quote(".0f", count=from_weights["metric"].nunique())
    book.quote(
        val_lead=held_out["lead"]["rate"],
        ks_lead=scores["lead"]["pl_ks_distance", "rate"],
        ks_above=scores.loc["pl_ks_distance", "rate, above the best"],
    )
    winners = from_weights.query("beats_guess")[["metric", "situation"]].to_numpy()
    book.check(
        winners.tolist() == [["pl_ks_distance", "rate"]], "There is one success."
    )
    worst = grid.min(axis=1)
    book.check(
        set(worst.index[worst > 0]) == {"val_bleu", "val_loss"}, "Only they are right."
    )
    book.check(worst[from_weights["metric"]].max() < 0, "Each is backwards somewhere.")
    book.check(
        grid.loc[
            [*known, "stable_rank"], ["rate, above the best", "depth", "optimiser"]
        ].max(axis=None)
        < 0,
        "The six go wrong past the best rate, in depth and about Muon.",
    )
    book.check(
        set(held_out.query("lead > 0.2").index) == {"rate", "decay", "initial scale"},
        "Three settings leave room.",
    )
    left = grid["data, equal steps"]
    book.check(
        abs(left["exp_lambda"]) < 0.2 < -grid["data"]["log_norm"] * left["log_norm"]
        and (left[[*known, "stable_rank"]] > 0.9).sum() == 3,
        "Three stay near perfect.",
    )
    spectral = scores["lead"]["log_spectral_norm", "initial scale"]
    book.check(
        best["lead"]["decay"] < 0.02 < spectral == best["lead"]["initial scale"],
        "None gains across decays, and the spectral norm across initial scales.",
    )

# %% [markdown]
# ## Rerun it
#
# With your functions in `mine.py`, this writes the figure and its CSV to `figures`:
#
# ```bash
# papermill notebooks/scorecard.ipynb out.ipynb -p extra mine.py -p output figures
# ```
