# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the best-tuned models have heavier tails?

# %% [markdown] tags=["finding"]
# **Perhaps: five of six metrics lean that way, but by too little to prove it.** The two that the papers put first, α
# and λ, show no clear trend from our best model on little data to our best on more. For any one amount of data, though,
# quality rises as the tails get heavier, peaks, and falls again, so the heaviest tail is not the one to pick.

# %% [markdown]
# The theory behind the {term}`shape metrics <shape metric>` is about models that were trained well. So the first test
# of {cite:t}`yang2022` is the kindest one: tune a model for each amount of training data, keep only the winners, and
# ask whether the better winners have the smaller metrics.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # names from the catalogue; None takes the paper's six shape metrics
target = "test_bleu"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %%
import pandas as pd

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("optimal_models", output, study)
runs = genmetrics.load_study(study or "main")
with_large_rates = genmetrics.load_study(study or ["main", "large-rates"])
six = ["e_tpl_lambda", "pl_alpha", "e_tpl_ks_distance", "pl_ks_distance"]
six += ["stable_rank", "mp_softrank"]
metrics, target = book.metrics(metrics, six, runs), book.target(target, runs)
book.evidence(with_large_rates)

# %% [markdown]
# ## What there is to tune
#
# {term}`BLEU` jumps about between epochs, so a run's final value is the mean of its last three. As in the paper, this
# page keeps one width, and lets the {term}`rate factor` and the depth vary.


# %%
def at_one_width(rows):
    final = stats.final_values(rows)
    return final[final["width"] == final["width"].mode()[0]]


final, everything = at_one_width(runs), at_one_width(with_large_rates)
plots.lines(final, "lr_factor", target, by="samples", log="x")
book.figure("tuning", final[["run", "samples", "lr_factor", "depth", target]])

# %% [markdown] tags=["caption"]
# **Data matters more than the rate, and every amount of data has a best rate.** Final quality against the learning
# rate, averaged over the depths.

# %% [markdown]
# ## The optimum of each group
#
# The paper does not take the best run. For each sample size it fits a cubic to BLEU as a function of the metric, and
# marks the top of that curve. We look for the top only where there are runs, and give it an {term}`interval` by drawing
# the learning rates again with replacement.

# %%
tops = {
    metric: stats.optima(final, metric, target, by="samples", clusters=["lr_factor"])
    for metric in metrics
}
for ax, metric in zip(plots.panels(len(metrics), sharey=True), metrics):
    plots.scatter(
        final, metric, target, "samples", fit="cubic", stars=tops[metric], ax=ax
    )
book.figure("optima", tops, "A cubic needs five runs of one sample size.")

# %% [markdown] tags=["caption"]
# **Nearly every curve is an arch, and the tops stand almost above one another.** Final quality against each metric,
# with a cubic and its top (a star) for each sample size. A thin line is the 95% interval of a star's position, and the
# orange line runs through the stars. Compare the paper's Fig. 2.

# %% [markdown]
# How well do the stars line up? Here is the {term}`signed correlation` across them, with the paper's own optima for
# comparison. A model read those off its Fig. 2.


# %%
def lined_up(stars, metric, quality):
    return stats.pooled(stars, [metric], quality, clusters=[])["value"][metric]


agreement = pd.Series({name: lined_up(tops[name], name, target) for name in metrics})
paper = book.published("optima")
agreement["e_tpl_lambda, in the paper"] = lined_up(paper, "e_tpl_lambda", "test_bleu")
book.table("agreement", agreement.rename_axis("metric").rename("correlation"), ".1f")

# %% [markdown] tags=["finding"]
# The six metrics average {glue:text}`mean_agreement`, and three of them put the stars in perfect order. The paper's own
# favourite, `e_tpl_lambda`, is the one that fails: its stars stay between {glue:text}`lambda_low` and
# {glue:text}`lambda_high` while BLEU doubles. The slope for `pl_alpha` comes from one stray star. And in every panel of
# {numref}`optimal_models-optima` the steps between the stars are smaller than the thin lines through them, so the claim
# stays open.
#
# The arches are the more useful lesson. Each is the tuning curve of {numref}`optimal_models-tuning` run backwards,
# since in these runs a higher rate makes a heavier tail. To the right of the stars, "smaller is better" is true. To the
# left it is false. The paper says as much: its theory is meant for well-tuned models. But you cannot tell from the
# metric alone which side you are on, and once you know that a model is well tuned, you have already measured it.

# %%
book.verdicts(claims.judge("best_models_have_heavy_tails", study))

# %% [markdown]
# ## The best actual run
#
# The top of a cubic is not a model that anyone can use. {cite:t}`kunani2022` takes the best run of each group, and
# compares the two exponents: β of the {term}`truncated law <E-TPL>` and α of the pure {term}`power law`. We choose the
# run on the validation set and report it on the test set. As in the thesis, rates that are too large take part.

# %%
exponents = ["e_tpl_beta", "pl_alpha"]
winners = everything.loc[everything.groupby("samples")["val_bleu"].idxmax()]

for ax, metric in zip(plots.panels(2, height=2.5, sharey=True), exponents):
    plots.scatter(
        everything, metric, target, "samples", pooled=True, stars=winners, ax=ax
    )
book.figure("best-runs", everything[["run", "samples", target, *exponents]])

# %% [markdown] tags=["caption"]
# **Neither exponent has much of a trend over all the runs.** Final quality against the two exponents. Stars are the
# best run of each sample size, with an orange line through them, and the dashed line is fitted to all runs. Compare the
# thesis's Figs. 4.4 to 4.6.

# %%
columns = ["samples", "lr_factor", "depth", target, *exponents]
book.table("winners", winners[list(dict.fromkeys(columns))])
book.verdicts(claims.judge("beta_ranks_the_best", study))

# %% [markdown] tags=["finding"]
# The thesis finds that β ranks the winners better than α does, and so it does here
# ({numref}`optimal_models-best-runs`). But our winners' β spans only {glue:text}`beta_low` to {glue:text}`beta_high`,
# well inside the cloud of the losers, and an order among five such numbers is not one to lean on. Of the opposite
# overall trends that the thesis reports we see nothing: both dashed lines are flat.

# %% tags=["remove-cell"]
if book.findings():
    ours = agreement[metrics]
    book.quote(source=runs, mean_agreement=ours.mean())
    book.check((ours > 0.99).sum() == 3, "Three put the stars in perfect order.")
    book.check(list(ours.index[ours < 0]) == ["e_tpl_lambda"], "Only λ fails.")
    low, high = tops["e_tpl_lambda"]["e_tpl_lambda"].agg(["min", "max"])
    book.quote(source=runs, lambda_low=low, lambda_high=high)
    beta, alpha = (lined_up(winners, name, target) for name in exponents)
    book.check(beta > alpha, "β ranks the winners better.")
    book.quote(
        beta_low=winners["e_tpl_beta"].min(), beta_high=winners["e_tpl_beta"].max()
    )
    trend = stats.pooled(everything, exponents, target, ["samples", "lr_factor"])
    book.check(
        trend["value"].abs().max() < 0.3, "Neither exponent has much of a trend."
    )
    heaviest = final.loc[final.groupby("samples")["e_tpl_lambda"].idxmin(), "run"]
    book.check(
        not heaviest.isin(winners["run"]).any(),
        "The best model has not the heaviest tail.",
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/optimal_models.ipynb out.ipynb -p study results -p output figures
# ```
