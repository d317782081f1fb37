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
# Each point is one trained model, at its final values. Choose a metric and a target, then hold settings fixed with the
# filters and watch the {term}`correlation <signed correlation>` under the plot. Drag to zoom.

# %% tags=["parameters"]
study = (
    None  # a study, a folder of results, or a list of them; None takes the book's runs
)
metrics = "all"  # names from the catalogue
target = "test_bleu"  # the target that is shown first
output = None  # a folder for the page, as one HTML file

# %%
import genmetrics
from genmetrics import book, plots, stats

study = book.start("explorer", output, study)
runs = genmetrics.load_study(study or ["main", "large-rates", "seeds", "thesis"])
final = stats.final_values(runs)  # a row per run
metrics = book.metrics(metrics, genmetrics.catalogue().index, runs)
target = book.target(target, runs)

# %%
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

# %% [markdown] tags=["finding"]
# **Something to try.** Choose `exp_lambda`. Over all runs it scores {glue:text}`everything`, which is little. Now fix
# the corpus at multi30k, the rate factor at 1, the width at 64, the depth at 2 and the dropout at 0.1, so that only the
# sample size and the seed vary: it scores {glue:text}`sizes`. Then free the rate and fix the sample size at 8,000, and
# it drops to {glue:text}`rates`. The same metric is excellent or useless, depending on what differs between the models.

# %% tags=["remove-cell"]
if book.findings():
    core = final.query(
        "corpus == 'multi30k' and width == 64 and depth == 2 and dropout == 0.1"
    )
    views = {
        "everything": final,
        "sizes": core.query("lr_factor == 1"),
        "rates": core.query("samples == 8000"),
    }
    rho = {
        name: -rows["exp_lambda"].corr(rows["test_bleu"], "spearman")
        for name, rows in views.items()
    }
    book.quote("+.2f", **rho)
    book.check(
        rho["rates"] < 0.1 < rho["everything"] < 0.4 < 0.9 < rho["sizes"],
        "It is excellent or useless.",
    )

# %% [markdown]
# ## Rerun it
#
# On [your own runs](../book/manual/studies.md). This also writes the plot to `figures/explorer-runs.html`, which opens
# in any browser with no server:
#
# ```bash
# papermill notebooks/explorer.ipynb out.ipynb -p study results -p output figures
# ```
