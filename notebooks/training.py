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
# To test a metric you need many models whose quality you know. {cite:t}`yang2022` trained 360 Transformers to translate
# German into English on a GPU cluster. We keep their design and shrink the corpus and the models until two CPU cores
# can train them all, so that anyone can repeat it. This page trains and measures one model while it is being built.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import tempfile
from pathlib import Path

import pandas as pd

import genmetrics
from genmetrics.chapters import Chapter
from genmetrics.chapters.markup import code
from genmetrics.plots.curves import tracks
from genmetrics.plots.diagram import transformer_diagram
from genmetrics.studies.reference import load_reference

chapter = Chapter("training", study, output)

# %% [markdown]
# ## The protocol
#
# The model is the encoder-decoder of {cite:t}`vaswani2017`, with each LayerNorm before its block. Its *width* $d$ is
# the length of a token's vector, and its *depth* the number of layers on each side.

# %% tags=["hide-input"]
chapter.figure(
    "architecture",
    transformer_diagram(),
    """The Transformer, with the number of weight matrices in each block. Every block is added to its own input. Compare
    the thesis's Fig. 2.1.""",
)

# %% [markdown]
# It is trained for 20 epochs with Adam, dropout 0.1 and label smoothing 0.1. The learning rate at step $t$ warms up for
# $t_w$ steps and then decays; the *rate factor* $k$ scales the whole curve:
#
# $$ \eta_t = k \, d^{-1/2} \min\left(t^{-1/2},\ t \, t_w^{-3/2}\right). $$ (eq-rate)
#
# Quality is BLEU {cite:p}`papineni2002` of greedy translations, as sacreBLEU computes it.
# [The manual](../book/manual/studies.md#the-books-studies) sets our sizes beside the paper's.
#
# ## One run, live
#
# A study is a small file. This one trains on a toy grammar, which takes seconds, and supports no finding.

# %%
with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "live.yml")
    file.write_text("""
        settings: {corpus: toy, samples: 800, width: 32, depth: 1, epochs: 8, batch_tokens: 200, warmup: 100}
    """)
    rows = genmetrics.run_study(file, out=folder)
rows[["epoch", "val_loss", "test_bleu", "log_norm", "pl_alpha", "exp_lambda", "margin"]].round(2).set_index("epoch")

# %% tags=["hide-input"]
trained = rows.query("epoch > 0")
chapter.figure(
    "live",
    tracks({"the toy run": trained}, "exp_lambda", "test_bleu"),
    f"""Test BLEU and {code("exp_lambda")} through the toy run. The rank correlation of two such curves, here
    {chapter.quote("live.correlation", trained["exp_lambda"].corr(trained["test_bleu"], "spearman"), source="toy")}, is
    what a later chapter collects for every run. Compare the thesis's Fig. 4.1.""",
)

# %% [markdown]
# ## The suite

# %% tags=["hide-input"]
chapter.scale("everything")
everything = chapter.rows("everything")
last = everything.groupby("run").tail(1)
suite = last.groupby(["corpus", "samples"]).agg(
    runs=("run", "size"),
    diverged=("status", lambda status: int((status == "diverged").sum())),
    **{
        f"{name} BLEU": ("test_bleu", how)
        for name, how in (("lowest", "min"), ("median", "median"), ("highest", "max"))
    },
)
chapter.table("suite", suite.reset_index().rename(columns={"samples": "pairs"}))
hours = everything[["train_seconds", "measure_seconds"]].sum() / 3600
chapter.say(f"""
    The table shows test BLEU at the last epoch. Training these runs took
    {chapter.quote("hours.training", hours["train_seconds"], ".1f", "everything")} processor hours, and measuring every
    epoch {chapter.quote("hours.measuring", hours["measure_seconds"], ".1f", "everything")}.
""")

# %% [markdown]
# ## What such a model can do
#
# The reference model had all of Multi30k, a corpus of image captions, and its weights come with the book. The sentences
# below were written for this page. The last is no caption.

# %%
reference = load_reference()
german = reference.examples.source[:4]
english = reference.translate(german)

# %% tags=["hide-input"]
chapter.table(
    "translations", pd.DataFrame({"German": german, "the model": english, "intended": reference.examples.target[:4]})
)
stored = genmetrics.load_study("reference").iloc[-1]
chapter.say(f"""
    With {stored["parameters"]:,} parameters it scores
    {chapter.quote("reference.bleu", stored["test_bleu"], ".1f", "reference")} BLEU on its test set and
    {chapter.quote("reference.news_bleu", stored["newstest2014_bleu"], ".1f", "reference")} on news. BLEU on captions
    cannot be compared with the paper's BLEU on news.
""")

# %% [markdown]
# ## On your own corpus
#
# [The manual](../book/manual/studies.md#a-study-on-your-own-corpus) has a complete study file.

# %% tags=["remove-input"]
chapter.finish()
