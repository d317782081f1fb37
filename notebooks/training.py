# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The models
#
# **To test a metric you need many models whose quality you know.** [Yang et al.
# (2022)](https://arxiv.org/abs/2202.02842) trained 360 Transformers to translate German into English, on a GPU cluster.
# We keep their design, and shrink the corpus and the models until two CPU cores can train them all. This page trains
# and measures one model while it is being built.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
output = None  # a folder for the figures and tables

# %% tags=["hide-input"]
import tempfile
from pathlib import Path

import pandas as pd

import genmetrics
from genmetrics import book, plots, stats

study = book.start("training", output, study)
suite = ["main", "large-rates", "seeds", "thesis", "reference"]
runs = genmetrics.load_study(study or suite)
book.evidence(runs)

# %% [markdown]
# ## The protocol
#
# The model is the encoder-decoder of [Vaswani et al. (2017)](https://arxiv.org/abs/1706.03762), with each LayerNorm
# before its block. Its *width* $d$ is the length of a token's vector, and its *depth* is the number of layers on each
# side. The whole forward pass is one short file, `genmetrics/translation/model.py`.

# %% tags=["hide-input"]
matrices = genmetrics.load_spectra("reference").query("epoch == 0")
plots.transformer()
book.figure("architecture", matrices[["layer", "rows", "columns"]])

# %% [markdown] tags=["caption"]
# <a id="training-architecture"></a>
# **At depth 2 a model has 35 weight matrices.** The Transformer, with the number of matrices in each block. Every
# shaded block is added to its own input. Compare the thesis's Fig. 2.1.

# %% jupyter={"source_hidden": true} tags=["check"]
stored = genmetrics.load_study("reference")
last_row = stored.iloc[-1]
book.check(
    "At depth 2 a model has 35",
    depth=last_row["depth"],
    matrices=len(matrices),
    source=stored,
)

# %% [markdown]
# It is trained for 20 epochs with Adam, dropout 0.1, label smoothing 0.1 and no [weight
# decay](../book/manual/glossary.md#Weight-decay). The learning rate at step $t$ warms up for $t_w$ steps and then
# falls. The [rate factor](../book/manual/glossary.md#Rate-factor) $k$ scales the whole curve:
#
# $$ \eta_t = k \, d^{-1/2} \min\left(t^{-1/2},\ t \, t_w^{-3/2}\right). $$
#
# Quality is the [BLEU](../book/manual/glossary.md#BLEU) of greedy translations, as sacreBLEU computes it. [The
# manual](../book/manual/studies.md#The-book's-studies) sets our sizes beside the paper's.
#
# ## One run, live
#
# A study is a small file. This one trains on a toy grammar, which takes seconds and supports no finding. Change a
# setting, or make it a list to get several runs.

# %%
text = """
settings:
  corpus: toy
  samples: 800
  width: 32
  depth: 1
  epochs: 8
  batch_tokens: 200
  warmup: 100
"""
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "live.yml").write_text(text)
    live = genmetrics.run_study(Path(folder, "live.yml"), out=folder)

columns = ["epoch", "val_loss", "test_bleu", "log_norm", "exp_lambda"]
book.table("live-rows", live[columns])

# %% [markdown]
# Each epoch gives a row, with every metric and every score. Epoch 0 is the untrained model, and enters no correlation.

# %%
trained = stats.trained(live)
plots.tracks(trained, "exp_lambda", "test_bleu")
book.figure("live", trained[["run", "epoch", "test_bleu", "exp_lambda"]])

# %% [markdown] tags=["caption"]
# <a id="training-live"></a>
# **This is the pattern that the papers look for: the metric falls, by fits and starts, while quality rises.** Test BLEU
# and `exp_lambda` through the toy run. Compare the thesis's Fig. 4.1.

# %% jupyter={"source_hidden": true} tags=["check"]
trend = trained[["exp_lambda", "test_bleu"]].corrwith(trained["epoch"])
book.check("the metric falls", trend["exp_lambda"] < 0)
book.check("quality rises", trend["test_bleu"] > 0)

# %% [markdown]
# The book boils two such curves down to one number, their [signed
# correlation](../book/manual/glossary.md#Signed-correlation). It is +1 if the metric falls whenever BLEU rises.

# %%
rho = stats.in_time(live, ["exp_lambda", "pl_alpha", "log_norm"], "test_bleu")
book.table("live-correlations", rho.reset_index(drop=True), ".2f")

# %% [markdown]
# ## The suite
#
# The stored runs vary the amount of data, the rate, the width and the depth, and some also the dropout, the corpus and
# the seed. Here is their test BLEU at the last epoch.

# %%
book.needs("translation runs from a study file", runs.attrs["clock"] == "epoch")

# %%
last = runs.groupby("run").tail(1)
bleu = last.groupby(["corpus", "samples"])["test_bleu"]
spread = bleu.agg(runs="size", lowest="min", median="median", highest="max")
book.table("suite", spread, ".1f")

# %% [markdown] tags=["finding"]
# That is 596 models, from nearly useless to decent, which is the spread that a test of a metric needs. None diverged.
# Training them took 25 processor hours, and measuring every epoch took 23 more. [Later](interventions.ipynb) we add
# runs that are trained in other ways.

# %% jupyter={"source_hidden": true} tags=["check"]
hours = runs[["train_seconds", "measure_seconds"]].sum() / 3600
book.check("596 models", runs=len(last))
book.check("nearly useless", last["test_bleu"].min() < 5)
book.check("to decent", last["test_bleu"].max() > 30)
book.check("None diverged", set(last["status"]) == {"complete"})
book.check("25 processor hours", training_hours=hours["train_seconds"])
book.check("23 more", measuring_hours=hours["measure_seconds"])

# %% [markdown]
# ## What such a model can do
#
# The *reference model* had all of Multi30k, a corpus of image captions, and its weights come with the book. A language
# model wrote the German sentences below, and their intended translations, for this page. The last is no caption. Try a
# sentence of your own.

# %%
book.needs()

# %%
reference = genmetrics.load_reference()
german, intended = reference.examples.source[:4], reference.examples.target[:4]
english = reference.translate(german)
sentences = {"German": german, "the model": english, "intended": intended}
book.table("translations", pd.DataFrame(sentences))

# %% [markdown] tags=["finding"]
# With 1,100,048 parameters it scores 36.8 BLEU on captions, and 0.8 on news. It is a real translator of a very small
# world. So do not set our BLEU beside the paper's, which is on news.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("1,100,048 parameters", parameters=last_row["parameters"], source=stored)
book.check("36.8 BLEU", reference_bleu=last_row["test_bleu"], source=stored)
book.check("0.8 on news", news_bleu=last_row["newstest2014_bleu"], source=stored)

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/training.ipynb out.ipynb -p study results -p output figures
# ```
#
# [The manual](../book/manual/studies.md#A-study-on-your-own-corpus) has a complete study file for a corpus of your own.
