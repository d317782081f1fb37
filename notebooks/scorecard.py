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
# **A metric is good if it beats what you knew without it, and in our runs hardly any does.** We score
# {glue:text}`count` metrics from the weights in every situation that our runs cover, beside a free guess. Each metric
# is right in some situations and backwards in others. You can put a metric of your own through the same test by writing
# one function.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue; None takes all that need only the weights
target = "test_bleu"  # what the metrics should predict
extra = None  # your own metrics: {name: function}, or a Python file of functions
output = None  # a folder for the figures and tables

# %%
import numpy as np

import genmetrics
from genmetrics import book, plots

study = book.start("scorecard", output, study, metrics=metrics, extra=extra)
runs = genmetrics.load_study(study or "main")
target = book.target(target, runs)
book.evidence(runs, genmetrics.load_pretrained())

# %% [markdown]
# ## Every metric in every situation
#
# A *situation* is a set of models that differ in one thing: the epochs of one run, the learning rate, the amount of
# data, and so on. In each we take the mean {term}`signed correlation` with quality. The row `guess` is the rule that
# more of that thing is better. It costs nothing, and where it is wrong its reverse costs nothing either.

# %%
card = genmetrics.scorecard(extra, metrics, study=study, target=target)


def draw(card):
    grid = card.pivot(index="metric", columns="situation", values="correlation")
    grid = grid[card["situation"].unique()].rename_axis(columns=None)
    order = grid.mean(axis=1).sort_values(ascending=False).index
    order = order.drop("guess", errors="ignore").insert(0, "guess")
    plots.heat_map(grid.reindex(order), "signed correlation with quality", digits=1)


draw(card)
book.figure("all", card)

# %% [markdown] tags=["caption"]
# **Only a held-out score is right everywhere.** The mean correlation with quality of each metric in each situation.
# Purple is the right way and orange is backwards. The CSV has the intervals.

# %% [markdown] tags=["finding"]
# Compare any row of {numref}`scorecard-all` with the top one. Most shape metrics are a faded copy of the guess, and
# most norms are its negative. They know that there was more of something, and not whether more was good. You can see
# that most plainly in the two halves of the rate: a metric that is purple below the best rate is orange above it.
#
# None of these runs has {term}`weight decay`. Columns for decay, initial scale, optimiser and equal steps appear once
# the [studies](../book/manual/studies.md#the-books-studies) `interventions` and `equal-steps` are complete. The
# pretrained column rests on a [handful of series](huggingface_series.ipynb).

# %% [markdown]
# ## Does anything beat the guess?
#
# For each situation, here is the best metric from the weights, and its lead over the guess or its reverse. The best of
# many metrics leads by luck, so `beats_guess` asks for an {term}`interval` above zero after allowing for their number.

# %%
baselines = ["guess", "larger_norm", "train_loss", "val_loss", "val_bleu"]
from_weights = card[~card["metric"].isin(baselines)]
best = from_weights.loc[from_weights.groupby("situation", sort=False)["lead"].idxmax()]
book.table("best", best[["situation", "metric", "lead", "beats_guess"]], ".2f")

# %% [markdown] tags=["finding"]
# Among the situations of the paper there is one success, and it is a trap. Over all rates `pl_ks_distance` leads the
# guess by {glue:text}`ks_lead`. It gets there by being less wrong above the best rate than the guess is. It is still
# wrong there, at {glue:text}`ks_above_ci`, and would still send you to too high a rate.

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
# **Our new metric is one more copy of the guess.** The same scorecard for one new metric, three from the catalogue and
# the baselines.

# %% [markdown]
# A new metric exists only at the epochs whose eigenvalues are stored. So in time, *all* the competitors are scored on
# the runs that have every epoch, which in `main` are the 40 at width 64 and depth 2. That is why the first column can
# differ a little between the two figures. A copy of a built-in metric gets exactly that metric's scores.

# %% tags=["remove-cell"]
if book.findings():
    scores = card.rename(columns={"correlation": "value"}).set_index(
        ["metric", "situation"]
    )
    book.quote(".0f", count=from_weights["metric"].nunique())
    book.quote(
        ks_lead=scores["lead"]["pl_ks_distance", "rate"],
        ks_above=scores.loc["pl_ks_distance", "rate, above the best"],
    )
    papers = from_weights.query(
        "situation in ['epochs', 'rate', 'data', 'width', 'depth']"
    )
    winners = papers.query("beats_guess")[["metric", "situation"]].to_numpy().tolist()
    book.check(winners == [["pl_ks_distance", "rate"]], "There is one success.")
    in_main = card.query(
        "situation.str.startswith('rate') or situation in ['data', 'width', 'depth']"
    )
    worst = in_main.groupby("metric")["correlation"].min()
    book.check(
        set(worst.index[worst > 0]) == {"val_loss", "val_bleu"},
        "Only a held-out score is right everywhere.",
    )

# %% [markdown]
# ## Rerun it
#
# With your functions in `mine.py`, this writes the figure and its CSV to `figures`:
#
# ```bash
# papermill notebooks/scorecard.ipynb out.ipynb -p extra mine.py -p output figures
# ```
