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
# **Do these metrics work on your experiments?** Give this notebook a table with a row per model, or the log that your
# tracker wrote. It ranks the metrics over all rows, then one setting at a time, and warns you where the two disagree.
#
# ```bash
# papermill notebooks/your_table.ipynb out.ipynb -p table results.csv -p quality accuracy -p output report
# ```
#
# That writes `report/your_table-report.html`, one page to send to a colleague, with each figure and table beside it.
# [The manual](../book/manual/tables.md) lists the formats, and shows how to log the metrics while you train. As it
# stands, the notebook reads a table of the book's own runs.

# %% tags=["parameters"]
table = None  # CSV, a workbook, JSON lines, Parquet, or a tracker's export
quality = "test_bleu"  # the column that the metrics should predict
lower_is_better = None  # True or False; None takes a loss, an error or a perplexity as better when lower
metrics = None  # columns, as a list or with commas; None takes all the other numbers
settings = None  # the columns that you varied; None takes names like lr, width or seed
run = None  # the column that names each row's run; None looks for run, run_id and the like
method = "spearman"  # or "kendall"
output = None  # a folder for the report, the figures and the tables

# %%
import pandas as pd

import genmetrics
from genmetrics import book, plots, stats

options = {"metrics": metrics, "by": settings, "run": run}
changed = any(options.values()) or (quality, method) != ("test_bleu", "spearman")
own = table is not None or lower_is_better or changed
book.start("your_table", output, own=own)
if table is None:
    runs = genmetrics.load_study("main")
    columns = ["samples", "lr_factor", "width", "depth", quality]
    columns += [*stats.family("shape"), "log_norm", "val_loss"]
    table = stats.final_values(runs)[list(dict.fromkeys(columns))]
    book.evidence(runs)

# %%
results = stats.read_results(
    table, quality, lower_is_better=lower_is_better, **options, find_settings=True
)
quality, settings = results.quality, list(results.groups)  # as the table spells them
report = book.Report(f"Which metrics predict {quality}?")
book.table("first-rows", results.table.iloc[:3, :7])

# %% [markdown]
# ## All models together
#
# We order the rows by a metric and by quality, and ask how well the two orders agree. The {term}`correlation <signed
# correlation>` is signed so that +1 means that the metric always points the way that its authors intend. The intervals
# count runs, since the epochs of one run are not independent evidence. This is the table that `genmetrics correlate`
# prints.

# %%
ranking = stats.rank_metrics(results, method=method)
scores = ranking.set_index("metric").dropna(subset="correlation").head(40)
views = {"all rows": scores.rename(columns={"correlation": "value"})}
if scores["within_runs"].notna().any():
    views["inside a run"] = scores["within_runs"].to_frame("value")

for ax, view in zip(plots.panels(views, sharey=True), views.values(), strict=True):
    plots.intervals(view, ax=ax)
report.section("All models together")
report.figure("ranking", scores, "With 95% intervals, if there are five runs.")

# %% [markdown] tags=["caption"]
# **The validation loss leaves every metric far behind.** The correlation of each column with the quality over all rows,
# with 95% intervals, for up to 40 columns. For a log of several epochs, a second panel has the mean correlation inside
# a run.

# %%
shown = ranking.drop(columns=["runs", "kind", "quality_direction"])
shown = shown.replace("", None).dropna(axis=1, how="all")
report.table("summary", shown, ".2f", folded="The ranking as a table")

# %% [markdown]
# A correlation can rest on one cluster of models, or hide a curve, so look at the points too.

# %%
leading, colour = list(scores.index[:4]), next(iter(settings), None)
points = results.table.sample(frac=1, random_state=0).head(5000)
for ax, name in zip(plots.panels(len(leading), sharey=True), leading, strict=True):
    plots.scatter(points, name, quality, by=colour, fit="line", ax=ax)
report.figure("points", points if leading else {}, "The leaders, on up to 5,000 rows.")

# %% [markdown] tags=["caption"]
# **Most of the spread in quality is the sample size.** The quality against the four leading columns, with a
# least-squares line for each value of the first setting. At most 5,000 rows are drawn.

# %% [markdown]
# ## One setting at a time
#
# You rarely choose among all models at once. More often you choose a learning rate, with everything else fixed. A
# {term}`slice` is three or more models that differ in one setting and share the others. From a log, each run enters
# with its last row, unless the step or the epoch is itself one of your settings.

# %%
in_time = results.clock is not None and results.clock.name in settings
models, slices = results if in_time else results.last(), {}
for setting in settings:
    others = [other for other in settings if other != setting]
    if len(found := stats.in_groups(models, others, method, varied=setting)):
        slices[setting] = found[scores.index]

for ax, found in zip(plots.panels(slices, sharey=True), slices.values(), strict=True):
    plots.boxes(found, ax=ax)
    ax.figure.set_figheight((1 + 0.165 * len(scores)) * ((len(slices) + 1) // 2))
report.section("One setting at a time", "A slice's models differ in one setting alone.")
caption = "A dot is the mean over the slices, a bar holds half of them, a line 90%."
report.figure("slices", slices, caption, "No three models differ in just one setting.")

# %% [markdown] tags=["caption"]
# **A metric's score depends on what was varied.** The correlation within slices, for each setting. A dot is the mean
# over the slices, a bar holds half of them and a line 90%.

# %% [markdown] tags=["finding"]
# In the book's runs, `exp_lambda` scores {glue:text}`pooled` over all models. {numref}`your_table-slices` shows that
# this is a blend: it scores {glue:text}`samples` across sample sizes and {glue:text}`depth` across depths. Trust the
# panel for the choice that you have to make, and not the first figure.

# %% [markdown]
# ## Simpson's paradox
#
# A trend over all models can [run the other way](simpsons_paradox.ipynb) once a setting is held fixed. We call that a
# reversal if the two correlations have opposite signs and neither 95% interval holds zero. The interval at a fixed
# setting comes from how its values disagree, so the setting needs three of them.

# %%
pooled = stats.rank_metrics(models, method=method).set_index("metric")
sides, tests = pooled["correlation"].to_frame("(nothing)"), []
for setting in settings:
    within = stats.summary(stats.in_groups(models, [setting], method), ["group"])
    falls = pooled["low"].gt(0) & within["high"].lt(0)
    rises = pooled["high"].lt(0) & within["low"].gt(0)
    sides[setting] = within["value"]
    test = {"pooled": pooled["correlation"], "within": within["value"]}
    tests.append(
        pd.DataFrame({"grouped_by": setting, **test, "paradox": falls | rises})
    )
simpson = pd.concat(tests).reset_index() if tests else pd.DataFrame()

# %%
sides = sides.reindex(scores.index).dropna(how="all").dropna(axis=1, how="all")
plots.heat_map(sides.rename_axis(columns="held fixed"), "signed rank correlation")
report.section("Simpson's paradox", "A trend can turn round at a fixed setting.")
caption = "The correlation over all models, and its mean at each value of a setting."
report.figure(
    "fixed", sides if sides.shape[1] > 1 else {}, caption, "No groups to test."
)

# %% [markdown] tags=["caption"]
# **Fixing one setting can double a score, or change its sign.** The correlation over all models, and its mean at a
# fixed value of each setting.

# %% [markdown] tags=["finding"]
# `pl_alpha` changes sign at a fixed sample size in {numref}`your_table-fixed`. A reversal is listed below only if both
# intervals are clear of zero, and in this table none is.

# %% [markdown]
# ## What the table shows

# %%
for finding in book.table_findings(ranking, quality, pooled, simpson):
    report.finding(*finding)
report.write(ranking=ranking, simpson=simpson)

# %% tags=["remove-cell"]
if book.findings():
    best, across = (
        scores["correlation"],
        {name: slices[name]["exp_lambda"].mean() for name in ("samples", "depth")},
    )
    book.quote("+.2f", pooled=best["exp_lambda"], **across)
    book.check(
        best["val_loss"] > 2 * best.drop("val_loss").max(),
        "The validation loss leaves every metric behind.",
    )
    book.check(
        across["depth"] < 0 < best["exp_lambda"] < across["samples"],
        "The pooled score is a blend.",
    )
    book.check(
        points[quality].corr(points["samples"], "spearman") ** 2 > 0.5,
        "Most of the spread is the sample size.",
    )
    book.check(not simpson["paradox"].any(), "No reversal is clear.")
    ratios = sides.div(sides["(nothing)"], axis=0)
    book.check(
        ratios["lr_factor"]["exp_lambda"] > 2 and ratios["samples"]["pl_alpha"] < 0,
        "It doubles, or flips.",
    )
