# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the best models have the heaviest tails?
#
# The theory behind the shape metrics is about models that were trained well. So the first test of
# {cite:t}`yang2022` is the kindest one: tune a model for each amount of training data, keep only the winners, and ask
# whether the better winners have the smaller metrics.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # names from the catalogue; None takes the paper's six shape metrics
target = "test_bleu"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import pandas as pd

from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, count, listing, number
from genmetrics.locations import data_file
from genmetrics.plots.curves import lines
from genmetrics.plots.scatter import scatter
from genmetrics.plots.style import label
from genmetrics.stats import runs
from genmetrics.stats.correlation import correlations
from genmetrics.stats.selection import best_runs, optima

chapter = Chapter("optimal_models", study, output)
metrics, target = chapter.metrics(metrics, runs.SHAPE_PANELS), chapter.target(target)
chapter.scale("large_rates", one_width=True)

# %% [markdown]
# ## What there is to tune
#
# BLEU jumps about between epochs, so a run's final value is the mean of its last three. As in the paper, this page
# keeps one width.

# %%
final = runs.at_commonest(runs.final_values(chapter.rows("main")), "width")

# %% tags=["hide-input"]
chapter.figure(
    "tuning",
    lines(final, "lr_factor", [target], "samples", logs=["lr_factor"]),
    f"Final {label(target)} against the learning rate, for each sample size. Runs that share both are averaged.",
)

# %% tags=["remove-input"]
best = best_runs(final).set_index("samples")
small, large = best.index.min(), best.index.max()
chapter.say(f"""
    Chosen on validation BLEU, the best run on {small:,} pairs has a {label(target)} of
    {chapter.quote("best.fewest_pairs", best.loc[small, target], ".1f")}, and the best on {large:,} pairs has
    {chapter.quote("best.most_pairs", best.loc[large, target], ".1f")}. The winning rate factors are
    {listing(f"{rate:g}" for rate in sorted(set(best["lr_factor"])))}.
""")

# %% [markdown]
# ## The optimum of each group
#
# The paper does not take the best run. For each sample size it fits a cubic to BLEU as a function of the metric, and
# marks the top of that curve. We look for the top only where there are runs, and give it an interval by drawing the
# learning rates again with replacement.

# %%
tops = optima(final, metrics, target)

# %% tags=["hide-input"]
chapter.figure(
    "optima",
    scatter(final, metrics, target, "samples", fit="cubic", stars=tops),
    f"""Final {label(target)} against each metric, with a cubic and its optimum (star) for each sample size. The line
    through a star is the 95% interval of its position. The paper's Fig. 2 has the stars rising to the left.""",
)
chapter.store("optima", tops)

# %% tags=["remove-input"]
if tops["samples"].nunique() < 3:
    chapter.note("Comparing the optima needs three sample sizes with five runs each, which these runs do not include.")
else:
    wide = tops.pivot(index="samples", columns="metric", values="at")
    heights = tops.pivot(index="samples", columns="metric", values="best")
    agreement = {
        name: correlations(wide.assign(**{target: heights[name]}, all=0), [name], target, ["all"])[name].mean()
        for name in wide
    }
    right = [f"{code(name)} ({chapter.quote(f'optima.{name}', rho)})" for name, rho in agreement.items() if rho > 0]
    wrong = [f"{code(name)} ({chapter.quote(f'optima.{name}', rho)})" for name, rho in agreement.items() if not rho > 0]
    chapter.say(
        f"""
        Across the {len(wide)} optima, the signed rank correlation is positive, as the paper found, for
        {listing(right, "no metric")}. It is not for {listing(wrong, "any other")}. With so few points, only a perfect
        order could not easily be chance.
    """.replace("It is not for any other. ", "")
    )
published = pd.read_csv(data_file("published/optima.csv"))
chapter.say(f"""
    In the paper, {code("e_tpl_lambda")} at the optimum falls from {number(published["e_tpl_lambda"].iloc[0])} to
    {number(published["e_tpl_lambda"].iloc[-1])} while BLEU rises from {number(published["test_bleu"].iloc[0], ".1f")}
    to {number(published["test_bleu"].iloc[-1], ".1f")}. A model read these values off its Fig. 2.
""")
chapter.claims(2)

# %% [markdown]
# ## The best actual run
#
# The top of a cubic is not a model that anyone can use. {cite:t}`kunani2022` takes the best run of each group, and
# compares the two exponents: $\beta$ of the truncated power law and $\alpha$ of the pure one. We choose the run on the
# validation set and report it on the test set, and include the rates that are too large, as the thesis does.

# %%
everything = runs.at_commonest(runs.final_values(chapter.rows("large_rates")), "width")
winners = best_runs(everything)

# %% tags=["hide-input"]
exponents = ["e_tpl_beta", "pl_alpha"]
stars = winners.rename(columns={target: "best"}).melt("best", exponents, var_name="metric", value_name="at")
chapter.figure(
    "best-runs",
    scatter(everything, exponents, target, "samples", pooled=True, stars=stars),
    f"""Final {label(target)} against the two exponents, with the best run of each sample size as a star. The dashed
    line is a least-squares fit to all {count(len(everything), "run")}. Compare the thesis's Figs. 4.4 to 4.6.""",
)
chapter.table("best-runs", winners[["samples", "lr_factor", "depth", "val_bleu", "test_bleu", *exponents]])

# %% tags=["remove-input"]
chapter.claims(15)

# %% [markdown]
# ## On your own runs
#
# The cubics need five runs for each sample size.

# %% tags=["remove-input"]
chapter.finish()
