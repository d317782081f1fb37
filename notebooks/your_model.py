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
# **The weights can tell you what changed, and often what is damaged or untrained. They usually cannot tell you which of
# two models is better.** Give this notebook your checkpoints, and it compares each with the first. Give it a text file
# too, and it settles the second question by running the models:
#
# ```bash
# papermill notebooks/your_model.ipynb out.ipynb -p models base/,tuned/ -p text mine.txt -p output report
# ```
#
# That writes `report/your_model-report.html`, one page to send to a colleague. This is how it begins for a real
# fine-tune:
#
# ![The report on SmolLM2-135M-Instruct: its findings, and a map of the change](../book/static/report.png)
#
# The rest of this page runs offline, so it compares the book's own reference model before and after training.

# %% tags=["parameters"]
# Files, folders, Hub ids, or adapters of the first: a list, or one string with commas
models = None
text = None  # a UTF-8 text file to score language models on
convention = "published"  # or "textbook" or "weightwatcher"
xmin = "peak"  # or "median" or "search"
spectra = 6  # how many spectra of each model to draw, or "all"
output = None  # a folder for the report, the figures and the tables

# %% tags=["hide-input"]
import itertools
import warnings

import pandas as pd

import genmetrics
from genmetrics import book, plots

warnings.filterwarnings("ignore", "IProgress not found")  # from the Hub's client
fits = {"convention": convention, "xmin": xmin}
book.start("your_model", output)
if str(spectra).lower() != "all" and not str(spectra).isdecimal():
    raise genmetrics.InputError(f'spectra must be a count or "all", not {spectra!r}.')
sources = book.named_models(models)
first, *later = sources
report = book.Report(f"{', '.join(later)} against {first}" if later else first)

# %% [markdown]
# ## What the weights show
#
# `compare` pairs the matrices of two models and measures how far each moved. Models with no matrix in common are
# analysed one by one. [The manual](../book/manual/compare.md) has the rules by which a matrix stands apart. A small
# matrix can look untrained though it has learned, as two in our reference model do.

# %%
losses = genmetrics.score_text(sources, text) if text else pd.DataFrame()
comparisons, refusals = {}, []
for name in later:
    try:
        comparisons[name] = genmetrics.compare(sources[first], sources[name], **fits)
    except genmetrics.InputError as error:
        refusals.append(("Not compared:", str(error)))
results = {
    name: comparisons[name].after
    if name in comparisons
    else genmetrics.analyze(source, **fits)
    for name, source in sources.items()
}
for finding in [*refusals, *book.model_findings(results, comparisons, losses)]:
    report.finding(*finding)

# %% tags=["hide-input"]
sizes = {one.parameters for name, one in results.items() if name not in comparisons}
if len(sizes) > 1:
    report.finding(
        "These models differ in size,",
        "and most metrics move with size, even in pure noise.",
    )
if later:
    report.finding(
        "Unless one is broken, the weights do not say which model is better.",
        "Metrics that pick the better model in one kind of comparison pick the worse "
        "in another, as shown below."
        + (
            ""
            if text and losses["difference"].notna().any()
            else " Loss on held-out data can settle it."
        ),
    )

# %% [markdown]
# ## Where the models differ
#
# A matrix's change is the norm of its difference over the norm that it had, so 1 is 100%. A fine-tune moves most
# matrices by a few percent. An unrelated matrix of the same norm is 141% away. Where no models are compared, the map
# shows the stable rank.

# %%
value = "change" if comparisons else "stable_rank"
maps = {name: found.layers for name, found in (comparisons or results).items()}
values = pd.concat(layers[value] for layers in maps.values())
most = values[values < float("inf")].max()  # so that all share one colour scale
for ax, layers in zip(plots.panels(maps, columns=1, height=2.0), maps.values()):
    plots.block_map(layers, value, most=most if most > 0 else None, ax=ax)

report.section("Where the models differ" if comparisons else "Layer by layer")
meaning = {
    "change": f"Change from {first}: the difference's norm over the matrix's.",
    "stable_rank": "Stable rank: about how many directions carry a matrix.",
}
caption = f"{meaning[value]} A cell shows the largest of its matrices."
report.figure(
    "map",
    {name: layers[["layer", "role", "block", value]] for name, layers in maps.items()},
    caption,
)

# %% [markdown] tags=["caption"]
# <a id="your_model-map"></a>
# Change by block and role. A cell shows the largest of its matrices, and those outside any block come first.

# %% [markdown]
# Two more numbers say how a matrix moved. `update_rank` is the stable rank of the difference: near 1 if the change has
# one direction. `overlap` is 1 if the ten leading directions stayed where they were, and near 0 if they are new.

# %%
moved = {
    name: found.layers[found.layers["change"] != 0].sort_values(
        "change", ascending=False, na_position="first"
    )
    for name, found in comparisons.items()
}
for number, (name, layers) in enumerate(moved.items(), 1):
    report.section(
        f"What moved most in {name}",
        "An update_rank near 1 means a change in one direction. An overlap of 1 "
        "means that the matrix's ten leading directions stayed where they were.",
    )
    top = layers.head()[["layer", "change", "update_rank", "overlap", "note"]]
    top = top if top["note"].any() else top.drop(columns="note")
    report.table(f"moved-{number}", top, lacking="No matrix changed.")

# %% [markdown]
# ## Which is better?
#
# A metric's preference is worth only as much as its record. This is the record of four well-known ones on the book's
# own models, beside the validation loss and a `guess` that never looks at a model: more epochs, more data or more of
# any other setting is better.

# %% tags=["hide-input"]
rule = {
    ("published", "peak"): "",
    ("published", "median"): "_median",
    ("textbook", "peak"): "_textbook",
}
suffix = rule.get((convention.lower(), xmin.lower()), "")
known = [
    f"pl_alpha{suffix}".removesuffix("_median"),
    f"e_tpl_lambda{suffix}",
    "stable_rank",
    "log_norm",
]
card = genmetrics.scorecard(metrics=known).query("ranked == 'models'")
record = card.pivot(index="situation", columns="metric", values="correlation")
record = record.loc[
    card["situation"].unique(), [*known, "guess", "val_loss"]
].rename_axis(columns=None)
plots.heat_map(record, "rank correlation with quality", digits=1)

caption = (
    "Each row is a way in which models can differ. +1 means that a metric always "
    "ranks them rightly, and −1 wrongly."
)
if (convention.lower(), xmin.lower()) not in rule:
    remark = "The book's models were not fitted in your way; this is for the defaults."
    book.note(remark)
    caption += f" {remark}"
report.section(
    "What the weights cannot tell",
    "This is the record of four well-known metrics on the models of the genmetrics "
    "book: small translation models, and in one row public language models. The "
    "guess is that more of a setting is better; val_loss is the loss on held-out "
    "data.",
)
report.figure("record", record, caption)

# %% [markdown] tags=["caption"]
# <a id="your_model-record"></a>
# The metrics' record on the book's models, not on yours: the mean rank correlation with quality among models that
# differ in one way.

# %% [markdown]
# No metric is right in every row, so this notebook takes no vote among them. A model can be wrecked without moving
# them at all: shuffle the rows of a matrix, and its spectrum stays as it was. To choose between language models, set
# `text` to a file of the kind of text that you care about, and that none of them was trained on. Each model that comes
# with a tokenizer and a language-model head is then scored on the same passages.

# %%
report.section(
    "Loss on your text",
    "The loss is in nats per token, and lower is better. The difference is in the "
    "total loss, relative to the first model's, with its 95% interval from low to "
    "high. It speaks for prediction of this text, and for no other task.",
)
scored = losses.filter(["loss", "difference", "low", "high"]).dropna(axis=1, how="all")
report.table(
    "losses",
    scored,
    ".3f",
    lacking="No model could be scored." if text else "No text was given.",
)

# %% [markdown]
# ## The spectra
#
# First come the matrices that moved most and those that stand apart, then others from all through the model. Each is
# drawn for every model that has it.

# %% tags=["hide-input"]
last = results[later[-1] if later else first]
usable = [layer for layer, x in last.spectra.items() if x[-1] > 0]
count = len(usable) if str(spectra).lower() == "all" else int(spectra)
top = [layers["layer"].head(max(1, count // 2)) for layers in moved.values()]
apart = last.outliers["layer"] if len(last.outliers) < len(usable) else []
spread = pd.Series(usable).sample(frac=1, random_state=0)
wanted = list(dict.fromkeys(itertools.chain(*top, apart, spread)))
partners = {
    row.layer: row.layer_before
    for found in comparisons.values()
    for row in found.layers.itertuples()
}

chosen = {}
for name, result in results.items():
    names = [partners.get(one, one) for one in wanted] if name == first else wanted
    drawable = {layer: None for layer, x in result.spectra.items() if x[-1] > 0}
    ordered = [one for one in dict.fromkeys([*names, *drawable]) if one in drawable]
    most = None if str(spectra).lower() == "all" else count
    chosen[name] = [(name, layer) for layer in ordered[:most]]
shown = [
    pair for row in itertools.zip_longest(*chosen.values()) for pair in row if pair
]

# %% tags=["hide-input"]
report.section(
    "The spectra",
    "The squared singular values of some matrices: first those that moved most or "
    "stand apart.",
)
for page, start in enumerate(range(0, len(shown), 12), 1):
    part = {
        (name, layer): results[name].spectra[layer]
        for name, layer in shown[start : start + 12]
    }
    for ax, ((name, layer), values) in zip(
        plots.panels(len(part), height=1.6), part.items(), strict=True
    ):
        plots.spectrum(values, genmetrics.fit(values, **fits), ax=ax)
        lines = (name, layer.replace(".weight", ""))
        title = "\n".join(one if len(one) < 29 else f"…{one[-27:]}" for one in lines)
        ax.set_title(title, fontsize=9, parse_math=False)
    data = {
        " ".join(key): pd.Series(values, name="eigenvalue")
        for key, values in part.items()
    }
    report.figure(
        f"spectra-{page}",
        data,
        "Three laws are fitted to each tail. A dot marks where a fit starts.",
    )

# %% [markdown] tags=["caption"]
# <a id="your_model-spectra-1"></a>
# Spectra with their three fits, each on axes of its own. A dot marks where a fit starts.

# %% [markdown]
# ## The metrics
#
# Each model is measured over all its matrices, and an adapter over those that it changes. Two models with different
# heads are thus not measured over the same matrices; `compare(...).metrics` is over the pairs alone.

# %%
summary = pd.DataFrame(
    {name: result.summary for name, result in results.items()}
).rename_axis("metric")
summary.loc["matrices"] = [len(result.layers) for result in results.values()]
report.section(
    "The metrics",
    f"They describe the weights, and rank nothing. Fits: {convention}, {xmin}.",
)
report.table(
    "summary", summary, ".4g", folded="Every metric, over each model's own matrices"
)

# %% [markdown]
# A mean over the matrices hides the fits that mean little. This table counts them. Expect many in a small model,
# where a matrix has [too few eigenvalues](spectra.ipynb) for a good fit.

# %%
layers = pd.concat(
    {name: result.layers for name, result in results.items()}, names=["model"]
).reset_index(level=0)
doubts = {
    "a fit failed": layers[["pl_alpha", "e_tpl_lambda", "exp_lambda"]]
    .isna()
    .any(axis=1),
    "the spectrum is close to random": layers["note"].str.contains("close to random"),
    "the power law has under 20 eigenvalues": layers["pl_tail"] < 20,
    "α is over 4, where the paper distrusts it": layers["pl_alpha"] > 4,
    "the power law's KS distance is over 0.1": layers["pl_ks_distance"] > 0.1,
    "E-TPL has under 20 eigenvalues": layers["e_tpl_tail"] < 20,
    "β is at its limit": layers["e_tpl_beta_at_limit"] == 1,
}
counts = pd.DataFrame(
    {
        doubt: found.groupby(layers["model"], sort=False).sum()
        for doubt, found in doubts.items()
    }
).T
report.table(
    "doubts", counts.rename_axis("matrices where"), folded="Fits that mean little"
)

# %% [markdown]
# For a sense of scale, here are the metrics that need no fit, averaged inside the blocks, beside their range among the
# book's pretrained models. This says where a model stands, not how good it is: they move with the size of the matrices.

# %%
plain = ["stable_rank", "mp_softrank", "entropy", "hill_alpha"]
surveyed = (
    genmetrics.load_pretrained_layers()
    .dropna(subset="block")
    .groupby("hub_id")[plain]
    .mean()
)
yours = layers.dropna(subset="block").groupby("model", sort=False)[plain].mean()
standing = pd.concat(
    [yours, surveyed.agg(["min", "max"]).add_prefix("pretrained, ", axis=0)]
).rename_axis("model")
report.table("standing", standing, folded="Beside the book's pretrained models")

# %% [markdown]
# ## The report
#
# It holds its own figures and tables, and no code.

# %%
changes = pd.concat(
    [found.layers.assign(model=name) for name, found in comparisons.items()]
    or [pd.DataFrame()]
)
outliers = pd.concat(
    {name: result.outliers for name, result in results.items()}, names=["model"]
).reset_index(level=0)
report.write(changes=changes, layers=layers, outliers=outliers, losses=losses)
