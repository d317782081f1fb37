# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your table
#
# Do these metrics work on your experiments? Give this notebook a CSV or Parquet file with a row per model: a column for
# its quality, columns for metrics, and columns for the settings that you varied. As it stands, it reads a table of the
# book's own runs. [The manual](../book/manual/tables.md) shows how to write such a table while you train.

# %% tags=["parameters"]
table = None  # a CSV or Parquet file
quality = "test_bleu"  # the column that the metrics should predict
lower_is_better = False  # True for a loss or an error
metrics = None  # columns, as a list or with commas; None takes every other column of numbers
settings = None  # the columns that you varied; None takes those named as in the book's studies
method = "spearman"  # or "kendall"
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import pandas as pd

import genmetrics
from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, count, listing, plain
from genmetrics.plots.rankings import boxes, intervals, pooled_beside_within
from genmetrics.plots.scatter import scatter
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import mean_table
from genmetrics.stats.correlation import within_groups
from genmetrics.stats.ranking import read_results
from genmetrics.stats.trends import simpson_test
from genmetrics.tables.reading import read_table

chapter = Chapter("your_table", output=output)
if table is None:
    columns = ["samples", "lr_factor", "width", "depth", "test_bleu", *runs.family("shape"), "log_norm", "val_loss"]
    table = runs.final_values(chapter.rows())[columns].loc[:, lambda final: final.nunique() > 1]
table = read_table(table, quality)
if settings is None:
    settings = [name for name in table if name.lower() in runs.SETTINGS and table[name].nunique() > 1]
results = read_results(table, quality, lower_is_better, metrics, settings)
table, settings, names = results.table, results.by, list(results.predictors)
chapter.note(f"""The table has {count(len(table), "row")} and {count(len(names), "metric")}. Its settings are
    {listing(map(code, settings))}.""")

# %% [markdown]
# ## All models together
#
# Positive means that a metric points the right way. Smaller counts as better, except for `rand_distance` and for
# baselines such as `step` and `parameters`.

# %%
ranking = genmetrics.correlate(table, quality, lower_is_better=lower_is_better, metrics=names, method=method)

# %% tags=["hide-input"]
xlabel = f"signed {method.capitalize()} correlation"
chapter.figure(
    "ranking",
    intervals({results.quality_name: ranking.set_index("metric").rename(columns={"correlation": "value"})}, xlabel),
    f"The correlation of each metric with {code(results.quality_name)} over all rows, with 95% intervals.",
)
chapter.table("ranking", ranking, form=".2f")

# %% tags=["hide-input"]
chapter.figure(
    "points",
    scatter(table, list(ranking["metric"][:4]), results.quality_name, settings[0] if settings else None, fit="line"),
    f"{code(results.quality_name)} against the leading metrics, with least-squares lines.",
)

# %% [markdown]
# ## One setting at a time
#
# A slice is a set of rows that differ in one setting and share the others. It needs three rows.

# %% tags=["hide-input"]
if not settings:
    chapter.note("Slices and the test for Simpson's paradox need the parameter <code>settings</code>.")
for number, setting in enumerate(settings, 1):
    fixed = [table[name] for name in settings if name != setting] or [pd.Series(0, table.index)]
    varied = table[setting].groupby(fixed).transform("nunique") >= 3
    found = within_groups(results.predictors.where(varied), results.quality, fixed, method.lower()).dropna(how="all")
    if found.empty:
        chapter.note(f"No three rows differ only in {code(setting)}.")
        continue
    chapter.figure(
        f"slices-{number}",
        boxes({setting: found}, xlabel),
        f"""Correlations within {count(len(found), "slice")} that vary {code(setting)}. A dot is the median, a bar the
        middle half and a line 90% of the slices.""",
    )
    chapter.store(f"slices-{number}", mean_table(found.reset_index(drop=True)).reset_index(names="metric"))

# %% [markdown]
# ## Simpson's paradox
#
# [The test](simpsons_paradox.ipynb) flags a metric whose Spearman correlation over all rows is opposite to that within
# groups, with neither 95% interval holding zero.

# %% tags=["hide-input"]
tests = simpson_test(results.predictors, results.quality, table, settings, clusters=["run"])
chapter.store("simpson", tests)
for number, (setting, found) in enumerate(tests.groupby("grouped_by", sort=False), 1):
    hits = found["metric"][found["paradox"].astype(bool)]
    if found["within"].isna().all():
        chapter.note(f"No value of {code(setting)} has three rows.")
        continue
    chapter.say(f"At a fixed {plain(setting)}, the trend reverses for {listing(map(code, hits), 'no metric')}.")
    if len(hits):
        chapter.figure(
            f"simpson-{number}",
            pooled_beside_within(found, setting),
            f"The correlations over all rows and at a fixed {code(setting)}.",
        )

# %% [markdown]
# ## Run it
#
# `genmetrics correlate` prints the same ranking in a terminal.

# %% tags=["remove-input"]
chapter.finish("-p table results.csv -p quality accuracy -p settings rate,width")
