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
# Each point is one trained model, at its final values. Choose a metric, a target and a grouping; hover over a point for
# its settings.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = "all"  # names from the catalogue
target = "test_bleu"  # the target that is shown first
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import pandas as pd

from genmetrics.chapters import Chapter
from genmetrics.metrics.catalogue import METRICS
from genmetrics.plots.explorer import explorer_page
from genmetrics.stats import runs
from genmetrics.stats.correlation import correlations

chapter = Chapter("explorer", study, output)
metrics, target = chapter.metrics(metrics, METRICS), chapter.target(target)
final = runs.final_values(chapter.rows("everything")).assign(all=0)
targets = [
    name
    for name in dict.fromkeys([target, "test_bleu", "gap", "test_chrf", "test_loss", "shifted_bleu"])
    if final[name].notna().any()
]
pooled = pd.DataFrame({name: correlations(final, metrics, name, ["all"]).mean() for name in targets})
groups = [name for name in runs.SETTINGS if final[name].nunique() > 1] or ["corpus"]
chapter.page(
    "runs",
    explorer_page(final, pooled, sorted(groups, key=lambda name: name != "samples")),
    "Scatter plot of all runs, with menus",
)
chapter.scale("everything")

# %% [markdown]
# ## On your own runs

# %% tags=["remove-input"]
chapter.finish()
