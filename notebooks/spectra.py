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

# %% tags=["hide-input"]
import warnings

import numpy as np
import pandas as pd
import powerlaw
from scipy.stats import chi2

import genmetrics
from genmetrics import book, claims, plots, stats

warnings.filterwarnings("ignore", module="powerlaw")  # that β or λ is at a limit
study = book.start("spectra", output, study)
runs, models = genmetrics.load_study(study or "main"), genmetrics.load_pretrained()
book.evidence(runs, models)


def draw_fits(figure, spectra):
    """A panel for each spectrum with its fits. The CSV has the bars and the curves."""
    fits = {name: genmetrics.fit(values) for name, values in spectra.items()}
    titles = [f"{name}: α = {fit['exponent']['pl']:.2f}" for name, fit in fits.items()]
    drawn = {}
    for ax, title, name in zip(plots.panels(titles), titles, fits):
        plots.spectrum(spectra[name], fits[name], ax=ax)
        density, edges, _ = ax.patches[0].get_data()
        bars = {"eigenvalue": edges[:-1], "up_to": edges[1:], "density": density}
        parts = {"histogram": pd.DataFrame(bars).round(20)}
        for line in ax.lines:
            points = pd.DataFrame(line.get_xydata(), columns=["eigenvalue", "density"])
            parts[line.get_label()] = points
        drawn[title] = pd.concat(parts, names=["series"]).droplevel(1)
    book.figure(figure, drawn)


# %% [markdown]
# ## Noise, and what training adds
#
# Take a weight matrix $W$ and find the eigenvalues $x_1 \le \dots \le x_M$ of $W^\top W$, which are its squared
# singular values. Each says how strongly the layer amplifies one direction of its input. Together they are the matrix's
# [spectrum](../book/manual/glossary.md#Spectrum). Let us compare random numbers with a layer of GPT-2, whose
# eigenvalues come with the book.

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
# <a id="spectra-noise-and-trained"></a>
# **Noise stops at a cliff; a trained layer trails off.** The spectra of two 3,072 × 768 matrices, each divided by its
# median, on logarithmic axes.

# %% jupyter={"source_hidden": true} tags=["check"]
reach = {name: one.max() / np.quantile(one, 0.99) for name, one in pair.items()}
book.check("Noise stops at a cliff", reach["noise"] < 1.1)
book.check("a trained layer trails off", reach["GPT-2"] > 2)

# %% [markdown]
# The cliff in the left panel of [this figure](#spectra-noise-and-trained) is the edge of the [Marchenko-Pastur
# law](../book/manual/glossary.md#Marchenko-Pastur-law), which any large matrix of independent numbers obeys. Training
# makes the entries depend on one another, and some directions grow far beyond that edge. The theory of heavy-tailed
# self-regularization ([Martin and Mahoney, 2021](https://arxiv.org/abs/1810.01075)) holds that the more a layer has
# learned, the heavier this [tail](../book/manual/glossary.md#Tail).
#
# We stored the eigenvalues of [our own models](training.ipynb) as they trained, so we can watch a tail grow.

# %% tags=["hide-input"]
stored = genmetrics.load_spectra(study or "main")
stored_epochs = stored.groupby("run")["epoch"].nunique()
final = stats.final_values(runs).set_index("run")
best = final["val_bleu"].reindex(stored_epochs.nlargest(1, "all").index).idxmax()

history = stored.query("run == @best and layer == 'decoder.0.feed_forward.up.weight'")
picks = np.unique((np.array([0, 0.1, 0.3, 1]) * (len(history) - 1)).astype(int))
stages = {
    f"epoch {row.epoch}": row.eigenvalues for row in history.iloc[picks].itertuples()
}
for ax, values in zip(plots.panels(stages, sharex=True, sharey=True), stages.values()):
    plots.spectrum(values, ax=ax)
book.figure("through-training", pd.DataFrame(stages))

# %% [markdown] tags=["caption"]
# <a id="spectra-through-training"></a>
# **In training a spectrum both stretches and moves to the right.** One feed-forward matrix of our best run with all its
# epochs stored, on common axes.

# %% jupyter={"source_hidden": true} tags=["check"]
first, *_, latest = stages.values()
stretch = (latest.max() / np.median(latest)) / (first.max() / np.median(first))
book.check("stretches", stretch > 1.5)
book.check("moves to the right", np.median(latest) > 1.5 * np.median(first))

# %% [markdown] tags=["finding"]
# Two things happen in [that figure](#spectra-through-training). The spectrum changes *shape*: it grows a tail. And it
# changes *size*: all of it moves to the right, as the weights grow. Much of this book is about telling the two apart.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("it grows a tail", stretch > 1.5)
book.check("all of it moves to the right", (latest > first).all())

# %% [markdown]
# ## Three laws for a tail
#
# To turn a tail into a number, choose where it starts, $x_\min$, and fit a law to the eigenvalues from there on by
# maximum likelihood. [Yang et al. (2022)](https://arxiv.org/abs/2202.02842) use three:
#
# $$
# \begin{aligned}
# \text{power law:}\quad & p(x) \propto x^{-\alpha} \\
# \text{truncated (E-TPL):}\quad & p(x) \propto x^{-\beta} e^{-\lambda x} \\
# \text{exponential:}\quad & p(x) \propto e^{-\lambda x}
# \end{aligned}
# $$
#
# As metrics, these parameters are `pl_alpha`, then `e_tpl_beta` and `e_tpl_lambda`, and `exp_lambda`. For each, smaller
# is a heavier tail, and is meant to be a better model. The power law's estimate from the $n$ eigenvalues of the tail is
# one line:
#
# $$ \alpha = 1 + n \Big/ \sum_{x_j \ge x_\min} \ln \frac{x_j}{x_\min} . $$


# %%
def alpha(x, xmin):
    tail = x[x >= xmin]
    return 1 + len(tail) / np.log(tail / xmin).sum()


starts = pd.Series(np.quantile(x, [0.25, 0.5, 0.75, 0.9]), name="xmin")
book.table("alphas", starts.to_frame().assign(α=[alpha(x, xmin) for xmin in starts]))

# %% [markdown]
# The answer depends on where the tail starts, so that choice needs a rule. The power law tries every eigenvalue, and
# keeps the one that fits best by the [KS distance](../book/manual/glossary.md#KS-distance) ([Clauset et al.,
# 2009](https://arxiv.org/abs/0706.1062)). The other two laws start at the peak of the histogram of $\log x$.
# `genmetrics.fit` does all three. A model's metric is then the mean over its matrices.

# %%
fits = genmetrics.fit(x)
assert np.isclose(fits["exponent"]["pl"], alpha(x, fits["xmin"]["pl"]))
columns = ["exponent", "rate", "ks_distance", "xmin", "tail"]
book.table("fits", fits[columns].astype(float))

# %% [markdown]
# How well do the laws fit? We sort GPT-2's matrices by the power law's KS distance, and draw four.

# %%
ordered = gpt2.query("rows < 10_000").sort_values("pl_ks_distance")["eigenvalues"]
places = {"best": 0, "typical": len(ordered) // 2, "poor": -7, "worst": -1}
examples = {name: ordered.iloc[place] for name, place in places.items()}
draw_fits("examples", examples)

# %% [markdown] tags=["caption"]
# <a id="spectra-examples"></a>
# **A straight line fits the tails of some layers, and others bend away from it.** Four matrices of GPT-2, from its best
# power-law fit to its worst, with all three laws. A dot marks where a fit starts.

# %% jupyter={"source_hidden": true} tags=["check"]
good, bad = (genmetrics.fit(examples[one])["ks_distance"] for one in ("best", "worst"))
book.check("fits the tails of some layers", good["pl"] < 0.03)
book.check("others bend away from it", bad["pl"] > max(0.1, bad["e_tpl"]))

# %% jupyter={"source_hidden": true} tags=["remove-input"]
papers = book.published("spectra")["eigenvalues"]
if len(papers):  # they do not come with the book
    draw_fits("paper", papers)

# %% [markdown] tags=["caption"]
# <a id="spectra-paper"></a>
# **In the paper's own spectra, unlike GPT-2's, the poorer fits have the larger α.** There the power law has retreated
# to the last few eigenvalues. The three spectra of the paper's Fig. 1 are from its authors' repository, and the fits
# are ours. To redraw this figure, [fetch those spectra](../book/manual/install.md#Outside-data) first.

# %% jupyter={"source_hidden": true} tags=["check"]
if len(papers):
    laws = pd.DataFrame(genmetrics.fit(one).loc["pl"] for one in papers)
    laws = laws.sort_values("ks_distance")
    book.check(
        "poorer fits have the larger α", laws["exponent"].is_monotonic_increasing
    )
    book.check("the last few eigenvalues", laws["tail"].iloc[1:].max() < 30)

# %% [markdown]
# ## The choices behind a number
#
# The same spectrum gives different numbers, for two reasons. One is the rule for $x_\min$: the papers' `peak`, the
# `median` eigenvalue, or a full `search`, which the paper calls too costly for E-TPL. The other is the
# [convention](../book/manual/methods.md#Fits). `published` does what the papers' code does. `textbook` follows their
# equations to the letter: the law ends at the largest eigenvalue, and β may fall below 1. `weightwatcher` gives the α
# of the tool of that name.

# %%
choices = [("published", xmin) for xmin in ("peak", "median", "search")]
choices += [("textbook", "peak"), ("weightwatcher", "peak")]
rows = []
for convention, xmin in choices:
    fit = genmetrics.fit(x, convention=convention, xmin=xmin)
    (α, β), λ = fit["exponent"][["pl", "e_tpl"]], fit["rate"]["e_tpl"]
    rows.append({"convention": convention, "xmin": xmin, "α": α, "β": β, "E-TPL λ": λ})
book.table("conventions", pd.DataFrame(rows))

# %% [markdown] tags=["finding"]
# Quote the convention and the rule with any value. On small matrices it matters more still, since a few dozen
# eigenvalues have no clear peak. In the second half of our runs `e_tpl_lambda` typically jumps by 10.1% from one epoch
# to the next, against 1.1% when the tail starts at the median. So this book judges every claim about a fit three ways:
# as the papers do (`peak`), with the `median` rule, and under the `textbook` convention.

# %% jupyter={"source_hidden": true} tags=["check"]
late = runs[runs["epoch"] > runs["epochs"] / 2].groupby("run")
jumps = late[["e_tpl_lambda", "e_tpl_lambda_median"]].pct_change().abs().median()
book.check("jumps by 10.1%", jump_peak=jumps["e_tpl_lambda"])
book.check("against 1.1%", jump_median=jumps["e_tpl_lambda_median"])

# %% [markdown]
# ## Which law fits?
#
# The paper argues from KS distances that E-TPL fits better where $\alpha > 4$. But the two fits there cover different
# tails, and E-TPL has one more parameter. The fair comparison is a likelihood-ratio test on the *same* tail. The
# `powerlaw` package gives an independent value for the gain in log-likelihood.

# %%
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

tests = pd.DataFrame(tests).T.rename_axis("matrix")
book.table("likelihood-ratios", tests)

# %% [markdown]
# The two agree. Where the power law fits well the extra parameter gains nothing, and where it fits poorly the test
# rejects it out of hand. We run the same test on our own models' matrices.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("The two agree", np.allclose(tests["gain"], tests["by powerlaw"], atol=0.01))
book.check("gains nothing", tests["p"][["best", "typical"]].min() > 0.05)
book.check("rejects it out of hand", tests["p"][["poor", "worst"]].max() < 1e-6)

# %%
judged = claims.judge("truncation_fits_better", study)
book.verdicts(judged)

# %% [markdown] tags=["finding"]
# The paper's claim reproduces. Under its own convention the truncated law wins in 71% of our matrices with
# $\alpha > 4$, over all our rates. That is less of a discovery than it seems, for it wins in 84% of the *untrained*
# ones: noise ends at a cliff, and any law that can bend will fit a cliff better. And under the `textbook` convention
# too few of our matrices have $\alpha > 4$ to judge, so under controls the claim stays open.

# %% jupyter={"source_hidden": true} tags=["check"]
(claim,) = judged.values()
shares = claim.findings.set_index("reading")
book.check("claim reproduces", claim.as_stated == "holds")
book.check("wins in 71%", truncated=shares.loc["peak"])
book.check("wins in 84%", truncated_untrained=shares.loc["peak, untrained"])
book.check("too few of our matrices", shares["n"]["textbook"] < 3)
book.check("the claim stays open", claim.verdict == "inconclusive")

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
# The gap is wide. Our typical power law rests on 16 numbers, against 75, and 43 per cent of our matrices are still
# [close to random](../book/manual/glossary.md#Close-to-random) when training ends, against 0.3 per cent. So when a
# shape metric does poorly in our runs, it may only be short of eigenvalues. What does not depend on scale is the
# algebra: which metrics have units, and [which can be fooled](fooling.ipynb).

# %% jupyter={"source_hidden": true} tags=["check"]
ours, real = regime["our runs"], regime["pretrained"].round(1)
book.check("rests on 16 numbers", our_tail=ours.iloc[1])
book.check("against 75", their_tail=real.iloc[1], source=models)
book.check("43 per cent", our_random=ours.iloc[2])
book.check("against 0.3", their_random=real.iloc[2], source=models)

# %% [markdown]
# ## Rerun it
#
# ```bash
# papermill notebooks/spectra.ipynb out.ipynb -p study results -p output figures
# ```
#
# `genmetrics fit FILE` fits any list of eigenvalues, and [another notebook](your_model.ipynb) draws the spectra of your
# own model.
