# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Spectra and their tails
#
# **Training leaves a mark on a weight matrix that you can see without any data.** A random matrix amplifies all
# directions about equally. A trained one amplifies a few of them far more than the rest, and the histogram of those
# amplifications grows a long tail. This page shows that tail, and how the papers turn it into a number.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
output = None  # a folder for the figures and tables

# %%
import warnings

import numpy as np
import pandas as pd
import powerlaw
from scipy.stats import chi2

import genmetrics
from genmetrics import book, claims, plots, stats

study = book.start("spectra", output, study)
runs = genmetrics.load_study(study or "main")
book.evidence(runs, genmetrics.load_pretrained())

# %% [markdown]
# ## Noise, and what training adds
#
# Take a weight matrix $W$ and find the eigenvalues $x_1 \le \dots \le x_M$ of $W^\top W$, which are its squared
# singular values. Each says how strongly the layer amplifies one direction of its input. Together they are the matrix's
# {term}`spectrum`. Let us compare random numbers with a layer of GPT-2, whose eigenvalues come with the book.

# %%
W = np.random.default_rng(0).normal(0, 0.02, (3072, 768))
noise = np.linalg.eigvalsh(W.T @ W)

pretrained = genmetrics.load_pretrained_layers()  # a row per model and matrix
gpt2 = pretrained.query("hub_id == 'openai-community/gpt2'").set_index("layer")
x = gpt2["eigenvalues"]["h.5.mlp.c_fc.weight"]

pair = {"noise": noise / np.median(noise), "GPT-2": x / np.median(x)}
for ax, values in zip(plots.panels(pair, sharex=True, sharey=True), pair.values()):
    plots.spectrum(values, ax=ax)
book.figure("noise-and-trained", pd.DataFrame(pair))

# %% [markdown] tags=["caption"]
# **Noise stops at a cliff; a trained layer trails off.** The spectra of two 3,072 × 768 matrices, each divided by its
# median, on logarithmic axes.

# %% [markdown]
# The cliff in the left panel of {numref}`spectra-noise-and-trained` is the edge of the {term}`Marchenko-Pastur law`,
# which any large matrix of independent numbers obeys. Training makes the entries depend on one another, and some
# directions grow far beyond that edge. The theory of heavy-tailed self-regularization {cite:p}`martin2021implicit`
# holds that the more a layer has learned, the heavier this {term}`tail`.
#
# We stored the eigenvalues of [our own models](training.ipynb) at every epoch, so we can watch a tail grow.

# %%
stored = genmetrics.load_spectra(study or "main")
stored_epochs = stored.groupby("run")["epoch"].nunique()
final = stats.final_values(runs).set_index("run")
best = final["val_bleu"].reindex(stored_epochs.nlargest(1, "all").index).idxmax()

history = stored.query("run == @best and layer == 'decoder.0.feed_forward.up.weight'")
picks = history.iloc[
    np.unique((np.array([0, 0.1, 0.3, 1]) * (len(history) - 1)).astype(int))
]
stages = {f"epoch {row.epoch}": row.eigenvalues for row in picks.itertuples()}
for ax, values in zip(plots.panels(stages, sharex=True, sharey=True), stages.values()):
    plots.spectrum(values, ax=ax)
book.figure("through-training", pd.DataFrame(stages))

# %% [markdown] tags=["caption"]
# **In training a spectrum both stretches and moves to the right.** One feed-forward matrix of our best run with all its
# epochs stored, on common axes.

# %% [markdown] tags=["finding"]
# Two things happen in {numref}`spectra-through-training`. The spectrum changes *shape*: it grows a tail. And it changes
# *size*: all of it moves to the right, as the weights grow. Much of this book is about telling the two apart.

# %% [markdown]
# ## Three laws for a tail
#
# To turn a tail into a number, choose where it starts, $x_\min$, and fit a law to the eigenvalues from there on by
# maximum likelihood. {cite:t}`yang2022` use three:
#
# $$
# \begin{aligned}
# \text{power law:}\quad & p(x) \propto x^{-\alpha} \\
# \text{truncated (E-TPL):}\quad & p(x) \propto x^{-\beta} e^{-\lambda x} \\
# \text{exponential:}\quad & p(x) \propto e^{-\lambda x}
# \end{aligned}
# $$ (eq-laws)
#
# A smaller $\alpha$, $\beta$ or $\lambda$ is a heavier tail, and is meant to be a better model. The power law's
# estimate from the $n$ eigenvalues of the tail is one line:
#
# $$ \alpha = 1 + n \Big/ \sum_{x_j \ge x_\min} \ln \frac{x_j}{x_\min} . $$ (eq-alpha)


# %%
def alpha(x, xmin):
    tail = x[x >= xmin]
    return 1 + len(tail) / np.log(tail / xmin).sum()


starts = pd.Series(np.quantile(x, [0.25, 0.5, 0.75, 0.9]), name="xmin")
book.table("alphas", starts.to_frame().assign(α=[alpha(x, xmin) for xmin in starts]))

# %% [markdown]
# The answer depends on where the tail starts, so that choice needs a rule. The power law tries every eigenvalue, and
# keeps the one that fits best by the {term}`KS distance` {cite:p}`clauset2009`. The other two laws start at the peak of
# the histogram of $\log x$. `genmetrics.fit` does all three. A model's metric is then the mean over its matrices.

# %%
fits = genmetrics.fit(x)
assert np.isclose(fits["exponent"]["pl"], alpha(x, fits["xmin"]["pl"]))
book.table(
    "fits", fits[["exponent", "rate", "ks_distance", "xmin", "tail"]].astype(float)
)


# %%
def draw_fits(spectra):
    fits = {name: genmetrics.fit(values) for name, values in spectra.items()}
    titles = [f"{name}: α = {fit['exponent']['pl']:.2f}" for name, fit in fits.items()]
    for ax, name in zip(plots.panels(titles), fits):
        plots.spectrum(spectra[name], fits[name], ax=ax)
    return fits


ordered = gpt2.query("rows < 10_000").sort_values("pl_ks_distance")["eigenvalues"]
places = {"best": 0, "typical": len(ordered) // 2, "poor": -7, "worst": -1}
examples = {name: ordered.iloc[place] for name, place in places.items()}
book.figure("examples", draw_fits(examples))

# %% [markdown] tags=["caption"]
# **A straight line fits some layers, and only the last stretch of others.** Four matrices of GPT-2, from its best
# power-law fit to its worst, with all three laws. A dot marks where a fit starts.

# %% [markdown]
# The paper shows three spectra of its own translation models. In those, unlike GPT-2's, the poorer fits have the larger
# α. They are not ours to ship, so they are drawn only where [they are at hand](../book/manual/install.md).

# %%
theirs = book.published("spectra")["eigenvalues"]
book.figure("paper", draw_fits(theirs), "The paper's spectra are not at hand.")

# %% [markdown] tags=["caption"]
# **Where α is large, the power law has retreated to the last few eigenvalues.** The three spectra of the paper's Fig.
# 1, from its authors' repository, with our fits.

# %% [markdown]
# ## The choices behind a number
#
# The same spectrum gives different numbers, for two reasons. One is the rule for $x_\min$: the papers' `peak`, the
# `median` eigenvalue, or a full `search`, which the paper calls too costly for E-TPL. The other is the
# [convention](../book/manual/methods.md#fits). `published` does what the papers' code does. `textbook` follows their
# equations to the letter: the law ends at the largest eigenvalue, and β may fall below 1.

# %%
choices = [("published", xmin) for xmin in ("peak", "median", "search")]
choices += [("textbook", "peak"), ("weightwatcher", "peak")]
rows = []
for convention, xmin in choices:
    fit = genmetrics.fit(x, convention=convention, xmin=xmin)
    (α, β), λ = fit["exponent"][["pl", "e_tpl"]], fit["rate"]["e_tpl"]
    rows.append({"convention": convention, "xmin": xmin, "α": α, "β": β, "λ": λ})
book.table("conventions", pd.DataFrame(rows))

# %% [markdown] tags=["finding"]
# Quote the convention and the rule with any value. On small matrices it matters more still, since a few dozen
# eigenvalues have no clear peak. In the second half of our runs `e_tpl_lambda` typically jumps by
# {glue:text}`jump_peak` from one epoch to the next, against {glue:text}`jump_median` when the tail starts at the
# median. So this book judges every claim about a fit three ways: as the papers do (`peak`), with the `median` rule, and
# under the `textbook` convention.

# %% [markdown]
# ## Which law fits?
#
# The paper argues from KS distances that E-TPL fits better where $\alpha > 4$. But the two fits there cover different
# tails, and E-TPL has one more parameter. The fair comparison is a likelihood-ratio test on the *same* tail. The
# `powerlaw` package gives an independent value for the gain in log-likelihood.

# %%
warnings.filterwarnings("ignore", module="powerlaw")  # that β or λ is at a limit
tests = {}
for name, values in examples.items():
    xmin = genmetrics.fit(values)["xmin"]["e_tpl"]
    likelihood = genmetrics.fit(values, xmin=xmin)["log_likelihood"]
    gain = likelihood["e_tpl"] - likelihood["pl"]
    peer = powerlaw.Fit(
        values, xmin=xmin, parameter_ranges={"alpha": [1, None]}, verbose=0
    )
    theirs, _ = peer.distribution_compare("truncated_power_law", "power_law")
    p = chi2.sf(2 * gain, 1) / 2  # halved, since λ = 0 is a boundary
    tests[name] = {"gain": gain, "by powerlaw": theirs, "p": p}

book.table("likelihood-ratios", pd.DataFrame(tests).T.rename_axis("matrix"))

# %% [markdown]
# The two agree. Where the power law fits well the extra parameter gains nothing, and where it fits poorly the test
# rejects it out of hand. We run the same test on our own models' matrices.

# %%
judged = claims.judge("truncation_fits_better", study)
book.verdicts(judged)

# %% [markdown] tags=["finding"]
# Under the papers' own convention the truncated law wins in {glue:text}`truncated` of our matrices with $\alpha > 4$.
# That is less of a discovery than it seems, for it wins in {glue:text}`truncated_untrained` of the *untrained* ones:
# noise ends at a cliff, and any law that can bend will fit a cliff better. And under the `textbook` convention almost
# none of our matrices has $\alpha > 4$ to begin with, which leaves the claim open.

# %% [markdown]
# ## How far our models are from real ones
#
# Most of the book's evidence comes from models small enough to train by the hundred. Here are their final matrices
# beside those of the pretrained models.

# %%
last = stored[stored["epoch"] == stored.groupby("run")["epoch"].transform("max")]
regime = {}
for name, matrices in {"our runs": last, "pretrained": pretrained}.items():
    sample = matrices.sample(min(600, len(matrices)), random_state=0)
    described = genmetrics.describe(sample)
    regime[name] = {
        "eigenvalues, median": sample["eigenvalues"].map(len).median(),
        "in the power law's tail, median": described["pl_tail"].median(),
        "close to random, %": 100 * described["close_to_random"].mean(),
    }
regime = pd.DataFrame(regime).rename_axis("in 600 matrices")
book.table("regime", regime)

# %% [markdown] tags=["finding"]
# The gap is wide. Our typical power law rests on {glue:text}`our_tail` numbers, against {glue:text}`their_tail`, and
# {glue:text}`our_random`% of our matrices are still {term}`close to random` when training ends, against
# {glue:text}`their_random`%. So when a shape metric does poorly in our runs, it may only be short of eigenvalues. What
# does not depend on scale is the algebra: which metrics have units, and [which can be fooled](fooling.ipynb).

# %% tags=["remove-cell"]
if book.findings():
    shares = judged["truncation_fits_better"].findings.set_index("reading")
    book.quote(
        ".0%",
        truncated=shares.loc["peak"],
        truncated_untrained=shares.loc["peak, untrained"],
    )
    book.check(shares["n"]["textbook"] < 3, "Almost none has α > 4 under textbook.")
    late = runs[runs["epoch"] > runs["epochs"] / 2].groupby("run")
    jumps = late[["e_tpl_lambda", "e_tpl_lambda_median"]].pct_change().abs().median()
    book.quote(".1%", jump_peak=jumps.iloc[0], jump_median=jumps.iloc[1])
    book.quote(".0f", our_tail=regime.iloc[1, 0], our_random=regime.iloc[2, 0])
    book.quote(
        ".3g",
        genmetrics.load_pretrained(),
        their_tail=regime.iloc[1, 1],
        their_random=round(regime.iloc[2, 1], 1),
    )

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/spectra.ipynb out.ipynb -p study results -p output figures
# ```
#
# `genmetrics fit FILE` fits any list of eigenvalues, and [](your_model.ipynb) draws the spectra of your own model.
