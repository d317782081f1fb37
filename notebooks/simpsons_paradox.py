# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When does the trend reverse?
#
# A metric can point one way inside every group of models and the other way when the groups are pooled. That is
# Simpson's paradox, and it matters because you rarely know which kind of comparison you are making. Both papers see it
# by eye once badly trained models join the pool. Here a test looks for it in every metric.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
metrics = None  # names from the catalogue, or "all"; None takes the paper's 28
target = "test_bleu"  # what the metrics should predict
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, listing
from genmetrics.metrics.catalogue import PAPER
from genmetrics.plots.rankings import heat_map, pooled_beside_within
from genmetrics.plots.scatter import scatter
from genmetrics.plots.style import label, level
from genmetrics.stats import runs
from genmetrics.stats.correlation import correlations, goodness, oriented
from genmetrics.stats.trends import simpson_test

chapter = Chapter("simpsons_paradox", study, output)
metrics, target = chapter.metrics(metrics, PAPER), chapter.target(target)
chapter.scale("large_rates", one_width=True)

# %%
final = runs.at_commonest(runs.final_values(chapter.rows("large_rates")), "width")

# %% tags=["hide-input"]
names = [name for name in runs.SHAPE_PANELS if name in metrics] or metrics[:6]
for group in ("lr_factor", "samples"):
    chapter.figure(
        f"by-{group}",
        scatter(final, names, target, group, fit="line", pooled=True),
        f"""Final {label(target)} against each metric, with a line for each {label(group)} and a dashed line
        for all runs. Rate factors go up to {final["lr_factor"].max():g}. Compare the paper's Figs. 7, 8a
        and 8b.""",
    )

# %% [markdown]
# ## A test
#
# For each metric we take two signed rank correlations with quality: one over all runs, and the mean of those within the
# groups. It is a paradox when they have opposite signs and neither 95% interval holds zero. The test is repeated for
# many metrics with no allowance for that, so a lone hit is weak evidence.

# %%
tests = simpson_test(oriented(final, metrics), goodness(final, target), final, by=["lr_factor", "samples"])

# %% tags=["hide-input"]
chapter.store("tests", tests)
for group, found in tests.groupby("grouped_by", sort=False):
    if found["within"].isna().all():
        chapter.note(f"No value of {label(group)} has three runs, so there is no trend within its groups.")
        continue
    chapter.figure(
        f"test-{group}",
        pooled_beside_within(found, label(group)),
        f"The correlation with {label(target)} over all runs and at a fixed {label(group)}, with 95% intervals.",
    )
    hits = found["metric"][found["paradox"]]
    chapter.say(f"""
        At a fixed {label(group)}, {chapter.quote(f"paradoxes.{group}", len(hits), ".0f", "large_rates")} of the
        {len(found)} metrics meet the test{": " + listing(map(code, hits)) if len(hits) else ""}.
    """)

# %% tags=["hide-input"]
strongest = tests[tests["paradox"]].assign(size=lambda t: -t["pooled"] * t["within"]).nlargest(1, "size")
for row in strongest.itertuples():
    chapter.figure(
        "strongest",
        scatter(final, [row.metric], target, row.grouped_by, fit="line", pooled=True),
        f"""The strongest reversal, in {code(row.metric)}:
        {chapter.quote("strongest.pooled", row.pooled, source="large_rates")} over all runs and
        {chapter.quote("strongest.within", row.within, source="large_rates")} within the groups.""",
    )
chapter.claims(9)

# %% [markdown]
# ## When the groups disagree
#
# The test averages over the groups, so it misses a metric that is right in some and wrong in others. That is what
# {cite:t}`kunani2022` describes: well-trained models follow one trend, and badly trained ones another. Here is each
# learning rate on its own.

# %%
by_rate = correlations(final, metrics, target, by=["lr_factor"]).dropna(axis=1)

# %% tags=["hide-input"]
if len(by_rate) > 1 and not by_rate.empty:
    lowest, highest = by_rate.iloc[0], by_rate.iloc[-1]
    order = (lowest - highest).sort_values(ascending=False, kind="stable").index
    table = by_rate[order].rename(index=level).rename_axis(label("lr_factor")).T
    chapter.store("by-rate", table.reset_index(names="metric"))
    chapter.figure(
        "by-rate",
        heat_map(table, "signed Spearman correlation", digits=1),
        f"""The correlation with {label(target)} among the runs of each rate factor. The metrics at the top lose most
        from the lowest rate to the highest.""",
    )
    turned = order[(lowest[order] > 0.3) & (highest[order] < -0.3)]
    chapter.say(f"""
        From above 0.3 at the lowest rate, the correlation falls below −0.3 at the highest for
        {listing(map(code, turned), "no metric")}. We drew this after seeing the runs, and it is not a test.
    """)
    for setting in ("samples", "depth") if len(turned) else ():
        slices = runs.in_slices(final, list(turned), target, setting)
        means = slices.mean(axis=1).groupby("lr_factor").mean().dropna() if len(slices) else []
        if len(means) > 1:
            first, last = (
                f"{chapter.quote(f'turned.{setting}.{level(rate)}', means[rate], source='large_rates')} at a rate "
                f"factor of {level(rate)}"
                for rate in means.index[[0, -1]]
            )
            chapter.say(f"Where only the {label(setting)} differs, their mean goes from {first} to {last}.")
    chapter.figure(
        "disagreeing",
        scatter(final, list(order[[0, -1]].unique()), target, "lr_factor", fit="line", pooled=True),
        f"""Final {label(target)} against the top and the bottom metric of the last figure, with a line for each rate
        factor. Compare the thesis's Fig. 4.7.""",
    )
else:
    chapter.note("Comparing the rates needs two of them with three runs each, which these runs do not include.")

# %% [markdown]
# ## On your own runs

# %% tags=["remove-input"]
chapter.finish()
