# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric rank pretrained models?
#
# A downloaded model is the case that these metrics were made for: you have its weights and none of its training data.
# {cite:t}`yang2022` take series of models that differ in size, assume that the larger is the better, and ask whether a
# metric agrees. We also measure which is better.

# %% tags=["parameters"]
survey = None  # a folder that `genmetrics survey` had as --out; None takes the book's survey
metrics = None  # names from the catalogue, or "all"; None takes the paper's metrics that need only the weights
extra = None  # your own metrics: {name: function of the eigenvalues}, or a Python file of such functions
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import math

import numpy as np
import pandas as pd

from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, count, link, listing, plain
from genmetrics.chapters.passages import WEIGHTS_ONLY, families, leaders
from genmetrics.metrics.catalogue import PAPER
from genmetrics.plots.rankings import heat_map, intervals
from genmetrics.stats import series
from genmetrics.stats.bootstrap import mean_estimate, mean_table

chapter = Chapter("huggingface_series", output=output, extra=extra, survey=survey)
models = chapter.evidence.pretrained
metrics = chapter.metrics(metrics, [name for name in PAPER if name in WEIGHTS_ONLY], models)
distinct = models.drop_duplicates("hub_id")
chapter.note(f"""<strong>Evidence:</strong> {chapter.quote("measured", distinct["measured"].sum(), ".0f", "pretrained")}
    of the {len(distinct)} listed models, at their published size.""")

# %% [markdown]
# ## The models
#
# This is the paper's Table 2, as far as we could download it. Task heads and poolers are left out of every metric,
# since only some files carry them. *Loss* is in nats per scored token on passages of English news: the next token for
# GPT-2, the same hidden words for every masked model, and spans of words for T5. It can be compared only within a
# series.

# %% tags=["hide-input"]
measured = models[models["measured"] & (models["series"] != series.GRID_SERIES)]
columns = {"series": "series", "model": "model", "parameters": "parameters", "loss": "loss", "score": "published"}
chapter.table("models", measured.reindex(columns=[*columns, "pl_alpha", "e_tpl_lambda"]).rename(columns=columns))
sources = measured.dropna(subset="score").groupby(["series", "score_name"], sort=False)["source_url"].unique()
if len(sources):
    links = [
        f"{plain(name)}: {plain(score)} ({', '.join(link('source', url) for url in urls)})"
        for (name, score), urls in sources.items()
    ]
    chapter.say(f"The published scores are, for {'; '.join(links)}.")
missing = models[~models["measured"]].groupby("series", sort=False)["model"].agg(list)
if len(missing):
    sizes = models.groupby("series").size()
    absent = [
        (
            name,
            f"{len(names)} of {sizes[name]}",
            ", ".join(names) if len(names) < 6 else "",
            f'genmetrics survey "{name}"',
        )
        for name, names in missing.items()
    ]
    chapter.say("These models are **not measured**. A series with fewer than three measured models is in no average.")
    chapter.table(
        "not-measured",
        pd.DataFrame(absent, columns=["series", "not measured", "models", "to complete it"]),
        {"to complete it": code},
    )

# %% [markdown]
# ## Is the larger model the better one?
#
# Every model of a series saw the same passages, so we can compare neighbours passage by passage.

# %% tags=["hide-input"]
steps = series.loss_steps(models)
if len(steps):
    change = [chapter.quote(f"loss_change.{row.larger}", row.change, source="pretrained") for row in steps.itertuples()]
    chapter.table("loss-steps", steps[["smaller", "larger"]].assign(**{"change in loss [95%]": change}))
    worse = steps[[change.low > 0 for change in steps["change"]]]
    chapter.say(f"""
        Of {count(len(steps), "step")} up in size,
        {chapter.quote("steps_better", sum(c.high < 0 for c in steps["change"]), ".0f", "pretrained")} clearly lower the
        loss, and {chapter.quote("steps_worse", len(worse), ".0f", "pretrained")} clearly raise it
        {"(to " + listing(map(plain, worse["larger"])) + ")" if len(worse) else "on this text"}.
    """)

# %% [markdown]
# ## The metrics under each notion of quality
#
# Within each series we take the signed rank correlation of a metric with quality, and see whether the model that it
# ranks first is the best. The parameter count, in grey, is the baseline to beat: it needs no eigenvalues.

# %%
competitors = list(dict.fromkeys([*metrics, "parameters"]))
found = {quality: series.in_series(models, competitors, quality) for quality in series.QUALITIES}

# %% tags=["hide-input"]
for quality, table in found.items():
    name = series.QUALITIES[quality]
    if table.empty:
        chapter.note(f"No series has three measured models with a {name}.")
        continue
    picked = series.picks_best(models, competitors, quality).mean().to_frame("value")
    figure = intervals({"mean correlation": mean_table(table), "share of best models picked": picked}, f"by {name}")
    figure.axes[1].set(xlim=(-0.05, 1.05), xticks=[0, 0.5, 1])
    chapter.figure(
        f"ranking-{quality}",
        figure,
        f"""The metrics against the {name} of {listing(map(plain, table.index))}. Lines, where there are four series or
        more, are 95% intervals over the series. Compare the paper's Fig. 11a.""",
    )
    chapter.store(f"ranking-{quality}", table.reset_index())
    baseline = table["parameters"].mean()
    better = [metric for metric in metrics if table[metric].mean() > baseline + 1e-9]
    chapter.say(f"""
        By {name}, the leaders are {leaders(chapter, quality, table, "pretrained")}. The mean is
        {families(chapter, quality, table, "pretrained")}. The parameter count scores
        {chapter.quote(f"{quality}.parameters", mean_estimate(table["parameters"]), source="pretrained")}, which
        {listing(map(code, better), "no metric")} {"exceed" if len(better) > 1 else "exceeds"}.
    """)

# %% [markdown]
# ## How little a short series can show

# %% tags=["hide-input"]
if len(found["order"]):
    by_series = found["order"].T.loc[found["order"].mean().sort_values(ascending=False).index]
    chapter.figure(
        "by-series",
        heat_map(by_series.rename_axis(columns=None), "signed Spearman correlation"),
        "The correlation of each metric with the listed order, series by series.",
    )
    lengths = series.comparable(models, "order").groupby("series").size()
    odds = [f"once in {math.factorial(n):,} for {n} models" for n in np.unique(lengths)]
    chapter.say(f"""
        These series have {" to ".join(dict.fromkeys(map(str, (lengths.min(), lengths.max()))))} models. A metric that
        knows nothing puts a series in perfect order {listing(odds)}. And the models of a series differ in the shape of
        their matrices, which moves most metrics [even in pure noise](controls.ipynb).
    """)
chapter.claims(11)

# %% [markdown]
# ## Width and depth apart
#
# The 24 smaller BERTs form a grid of four widths and six depths, so they can show which of the two a metric responds
# to. The paper finds the E-TPL KS distance right about both, and $\lambda$ wrong about depth.

# %% tags=["hide-input"]
grid = series.bert_grid(models)
if grid["measured"].sum() >= 3:
    for column in ("e_tpl_ks_distance", "e_tpl_lambda", "loss"):
        cells = grid.astype({"depth": int, "width": int}).pivot(index="depth", columns="width", values=column)
        chapter.figure(
            f"grid-{column}",
            heat_map(cells, column, limits=None, digits=3),
            f"{code(column)} of the smaller BERTs; a dash is a model not measured. Compare the paper's Fig. 11b-c.",
        )
else:
    chapter.note(
        f"The paper's Fig. 11b-c needs the grid, of which {grid['measured'].sum()} of {len(grid)} models are measured."
    )
chapter.claims(12)

# %% [markdown]
# ## On your own series
#
# List your models in a [series file](../book/manual/survey.md), survey them into a folder, and pass that folder.

# %% tags=["remove-input"]
chapter.finish("-p survey FOLDER")
