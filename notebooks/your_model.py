# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your model
#
# Which of these checkpoints should you take, and can you trust the answer? Give this notebook one or more models. As it
# stands, it compares the book's reference model before and after training.

# %% tags=["parameters"]
models = None  # files, folders or Hugging Face ids: a list, or one string with commas
convention = "published"  # or "textbook" or "weightwatcher"
xmin = "peak"  # or "median" or "search"
spectra = 6  # how many spectra of each model to draw here, or "all"; the output folder always gets them all
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import numpy as np
import pandas as pd

import genmetrics
from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code, listing, plain
from genmetrics.chapters.model_report import doubts, named_sources, situations, standing, stored_rule
from genmetrics.plots.curves import lines
from genmetrics.plots.spectra import densities
from genmetrics.stats.advice import by_situation
from genmetrics.stats.bootstrap import mean_table
from genmetrics.stats.correlation import oriented
from genmetrics.stats.runs import under_rule

chapter = Chapter("your_model", output=output)
sources, most = named_sources(models), None if spectra == "all" else int(spectra)

# %% [markdown]
# ## Side by side

# %%
results = {name: genmetrics.analyze(source, convention=convention, xmin=xmin) for name, source in sources.items()}
summary = pd.DataFrame({name: result.summary for name, result in results.items()})

# %% tags=["hide-input"]
scores = oriented(summary.T, summary.index)
preferred = pd.Series(
    {name: column.idxmax() if (column == column.max()).sum() == 1 else "" for name, column in scores.items()}
)
chapter.table(
    "summary", (summary.assign(prefers=preferred) if len(results) > 1 else summary).reset_index(names="metric")
)
for name, result in results.items():
    chapter.say(f"""
        {plain(name)} has {len(result.layers)} matrices, which hold {result.coverage:.1%} of its {result.parameters:,}
        parameters. {plain(result.note)}
    """)

# %% [markdown]
# ## Can you trust the comparison?
#
# A metric's preference is worth only as much as its record in comparisons like yours. This is its mean correlation with
# BLEU among the book's own models.

# %% tags=["hide-input"]
rule, (relevant, warnings) = stored_rule(convention, xmin), situations(results)
tested = by_situation(under_rule(chapter.rows(), rule or "peak"), list(summary.index), "test_bleu")
if not rule:
    warnings.append("the book's runs were not fitted with this convention and xmin, so the record is the defaults'.")
record = {situation: mean_table(tested[situation]) for situation in relevant if situation in tested}
if untested := [situation for situation in relevant if situation not in tested]:
    warnings.append(
        f"the book has no runs yet that compare {listing(untested)}, so it cannot vouch for any metric there."
    )
if record:
    table = pd.DataFrame({situation: found["value"] for situation, found in record.items()}).loc[summary.index]
    safe = [name for name in summary.index if not untested and all(found["low"][name] > 0 for found in record.values())]
    chapter.table("record", table.assign(prefers=preferred).reset_index(names="metric"), form=".2f")
    if safe:
        votes = preferred[safe][preferred[safe] != ""].value_counts()
        chapter.say(f"""
            The metrics that were clearly right in every one of these comparisons are {listing(map(code, safe))}.
            Their votes are {listing(f"{number} for {plain(name)}" for name, number in votes.items())}.
        """)
    else:
        warnings.append(
            "no metric was clearly right in all these comparisons. Choose on held-out data if you have any."
        )
for warning in warnings:
    chapter.note(f"<strong>Unsafe comparison:</strong> {warning}")
chapter.scale("main")

# %% [markdown]
# ## Layer by layer

# %% tags=["hide-input"]
layers = pd.concat({name: result.layers for name, result in results.items()}, names=["model", "matrix"]).reset_index()
chapter.store("layers", layers)
chapter.figure(
    "layers",
    lines(layers, "matrix", ["pl_alpha", "e_tpl_lambda", "log_norm", "stable_rank"], "model"),
    "Four metrics of each matrix, numbered in the order of their names.",
)

# %% [markdown]
# ## Which fits are unreliable
#
# A mean over the matrices hides the fits that mean little. The table counts them, and the output folder names them.

# %% tags=["hide-input"]
flags = doubts(layers)
chapter.table("doubts", flags.groupby(layers["model"], sort=False).sum().T.reset_index(names="matrices where"))
chapter.store("doubts-by-matrix", layers[["model", "layer"]].join(flags))

# %% [markdown]
# ## The spectra

# %% tags=["hide-input"]
for number, (name, result) in enumerate(results.items(), 1):
    usable = [layer for layer, values in result.spectra.items() if values[-1] > 0]
    shown = [
        usable[i] for i in np.unique(np.linspace(0, len(usable) - 1, min(most or len(usable), len(usable))).astype(int))
    ]
    for kind, chosen in (("spectra", shown), ("all-spectra", usable if output and shown != usable else [])):
        for page, start in enumerate(range(0, len(chosen), 12), 1):
            part = {layer: result.spectra[layer] for layer in chosen[start : start + 12]}
            figure = densities(
                part, {layer: genmetrics.fit(x, convention=convention, xmin=xmin) for layer, x in part.items()}
            )
            caption = f"""{len(part)} of the {len(usable)} spectra of {plain(name)}, with their fits. A dot marks where
            a fit starts."""
            chapter.figure(f"{kind}-{number}-{page}", figure, caption, show=kind == "spectra")

# %% [markdown]
# ## Among the pretrained models
#
# For this table your models are measured as the book's survey is: under the published convention, and without task
# heads. It says where they stand, not how good they are, since most metrics move with the size of the matrices.

# %% tags=["hide-input"]
chapter.table("standing", standing(sources, chapter.evidence.pretrained))

# %% [markdown]
# ## Run it

# %% tags=["remove-input"]
chapter.finish("-p models first.safetensors,second.safetensors")
