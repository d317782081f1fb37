# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Explore the runs
#
# Each point is one trained model, at its final values. Choose a metric and a target, and watch the
# {term}`correlation <signed correlation>` under the plot. *Vary only* holds the other settings fixed, which you can
# also do with the filters. Drag to zoom.

# %% [markdown] tags=["finding"]
# **Something to try.** Over all runs `exp_lambda` scores {glue:text}`everything`, which is no better than chance.
# Colour them by rate factor, and you see why: the metric mostly reads off the learning rate, but for the runs far to
# the right, whose weights are small from decay or from the start. Now vary only the sample size, and it is nearly
# perfect. Then vary only the rate factor. BLEU rises and falls again while the metric goes one way throughout.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = "all"  # names from the catalogue
target = "test_bleu"  # the target that is shown first
output = None  # a folder for the page, as one HTML file

# %% tags=["hide-input"]
import genmetrics
from genmetrics import book, plots, stats

study = book.start("explorer", output, study)
suite = ["main", "large-rates", "seeds", "thesis"]
suite += ["interventions", "equal-steps", "scale"]
runs = genmetrics.load_study(study or suite)
final = stats.final_values(runs)  # a row per run
metrics = book.metrics(metrics, genmetrics.catalogue().index, runs)
target = book.target(target, runs)
metrics.sort(key=lambda name: name != "exp_lambda")  # the paper's best is shown first

fits = [name + rule for name in metrics for rule in ("", "_median", "_textbook")]
scores = dict.fromkeys(
    [target, "test_bleu", "gap", "test_chrf", "test_loss", "shifted_bleu"]
)
stored = final.dropna(axis=1, how="all")
page = plots.explorer_page(
    final, list(stored.filter(fits)), list(stored.filter(scores))
)
book.embed("runs", page, "Scatter plot of all runs, with menus and filters")
book.evidence(runs)

# %% [markdown]
# A metric that ends in `_median` starts its {term}`tail` at the median eigenvalue, and one that ends in `_textbook`
# follows the paper's equations to the letter. [](spectra.ipynb) shows what those choices do to a fit.

# %% tags=["remove-cell"]
if book.findings():
    everything = -final["exp_lambda"].corr(final["test_bleu"], "spearman")
    book.quote("+.2f", everything=everything)
    book.check(abs(everything) < 0.15, "That is chance.")
    plain = final.query("weight_decay == 0 and init_scale == 1")
    by_rate = plain["exp_lambda"].corr(plain["lr_factor"], "spearman")
    book.check(by_rate < -0.7, "The metric mostly reads off the rate.")
    core = final.query("corpus == 'multi30k' and width == 64 and depth == 2")
    sizes = stats.in_slices(core, ["exp_lambda"], "test_bleu", "samples")
    book.check(sizes["exp_lambda"].median() > 0.85, "It is nearly perfect.")

# %% [markdown]
# ## Rerun it
#
# On [your own runs](../book/manual/studies.md). This also writes the plot to `figures/explorer-runs.html`, which opens
# in any browser with no server:
#
# ```bash
# papermill notebooks/explorer.ipynb out.ipynb -p study results -p output figures
# ```
