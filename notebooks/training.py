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
# **To test a metric you need many models whose quality you know.** {cite:t}`yang2022` trained 360 Transformers to
# translate German into English, on a GPU cluster. We keep their design, and shrink the corpus and the models until two
# CPU cores can train them all. This page trains and measures one model while it is being built.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
output = None  # a folder for the figures and tables

# %%
import tempfile
from pathlib import Path

import numpy as np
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
# The model is the encoder-decoder of {cite:t}`vaswani2017`, with each LayerNorm before its block. Its *width* $d$ is
# the length of a token's vector, and its *depth* is the number of layers on each side. The whole forward pass is one
# short file, `genmetrics/translation/model.py`.

# %%
matrices = genmetrics.load_spectra("reference").query("epoch == 0")
plots.transformer()
book.figure("architecture", matrices[["layer", "rows", "columns"]])

# %% [markdown] tags=["caption"]
# **At depth 2 a model has 35 weight matrices.** The Transformer, with the number of matrices in each block. Every
# shaded block is added to its own input. Compare the thesis's Fig. 2.1.

# %% [markdown]
# It is trained for 20 epochs with Adam, dropout 0.1, label smoothing 0.1 and no {term}`weight decay`. The learning rate
# at step $t$ warms up for $t_w$ steps and then falls. The {term}`rate factor` $k$ scales the whole curve:
#
# $$ \eta_t = k \, d^{-1/2} \min\left(t^{-1/2},\ t \, t_w^{-3/2}\right). $$ (eq-rate)
#
# Quality is the {term}`BLEU` of greedy translations, as sacreBLEU computes it.
# [The manual](../book/manual/studies.md#the-books-studies) sets our sizes beside the paper's.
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

book.table(
    "live-rows", live[["epoch", "val_loss", "test_bleu", "log_norm", "exp_lambda"]]
)

# %% [markdown]
# Each epoch gives a row, with every metric and every score. Epoch 0 is the untrained model, and enters no correlation.

# %%
plots.tracks(stats.trained(live), "exp_lambda", "test_bleu")
book.figure("live", live[["epoch", "test_bleu", "exp_lambda"]])

# %% [markdown] tags=["caption"]
# **This is the pattern that the papers look for: the metric falls, by fits and starts, while quality rises.** Test BLEU
# and `exp_lambda` through the toy run. Compare the thesis's Fig. 4.1.

# %% [markdown]
# The book boils two such curves down to one number, their {term}`signed correlation`. It is +1 if the metric falls
# whenever BLEU rises.

# %%
rho = stats.in_time(live, ["exp_lambda", "pl_alpha", "log_norm"], "test_bleu")
book.table("live-correlations", rho.reset_index(drop=True), ".2f")

# %% [markdown]
# ## The suite
#
# The stored runs vary the amount of data, the rate, the width and the depth, and some also the dropout, the corpus and
# the seed. Here is their test BLEU at the last epoch.

# %%
last = runs.groupby("run").tail(1)
bleu = last.groupby(["corpus", "samples"])["test_bleu"]
book.table(
    "suite", bleu.agg(runs="size", lowest="min", median="median", highest="max"), ".1f"
)

# %% [markdown] tags=["finding"]
# That is {glue:text}`runs` models, from nearly useless to decent, which is the spread that a test of a metric needs.
# None diverged. Training them took {glue:text}`training_hours` processor hours, and measuring every epoch took
# {glue:text}`measuring_hours` more. [A later chapter](interventions.ipynb) adds runs that are trained in other ways.

# %% [markdown]
# ## What such a model can do
#
# The *reference model* had all of Multi30k, a corpus of image captions, and its weights come with the book. A model
# wrote the sentences below for this page. The last is no caption. Try a sentence of your own.

# %%
reference = genmetrics.load_reference()
german, intended = reference.examples.source[:4], reference.examples.target[:4]
english = reference.translate(german)
book.table(
    "translations",
    pd.DataFrame({"German": german, "the model": english, "intended": intended}),
)

# %% [markdown] tags=["finding"]
# With {glue:text}`parameters` parameters it scores {glue:text}`reference_bleu` BLEU on captions, and
# {glue:text}`news_bleu` on news. It is a real translator of a very small world. So do not set our BLEU beside the
# paper's, which is on news.

# %% tags=["remove-cell"]
if book.findings():
    hours = runs[["train_seconds", "measure_seconds"]].sum() / 3600
    book.quote(
        ".0f",
        runs=len(last),
        training_hours=hours.iloc[0],
        measuring_hours=hours.iloc[1],
    )
    book.check(set(last["status"]) == {"complete"}, "None diverged.")
    book.check(len(matrices) == 35, "At depth 2 a model has 35 weight matrices.")
    book.check(np.all(rho["exp_lambda"] > 0), "The metric falls while quality rises.")
    stored = genmetrics.load_study("reference")
    book.quote(",.0f", stored, parameters=stored["parameters"].iloc[-1])
    book.quote(
        ".1f",
        stored,
        reference_bleu=stored["test_bleu"].iloc[-1],
        news_bleu=stored["newstest2014_bleu"].iloc[-1],
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/training.ipynb out.ipynb -p study results -p output figures
# ```
#
# [The manual](../book/manual/studies.md#a-study-on-your-own-corpus) has a complete study file for a corpus of your own.
