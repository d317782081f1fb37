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
# Every shape metric starts from one picture. Take a weight matrix $W$ and find the eigenvalues $x_1 \le \dots \le x_M$
# of $W^\top W$, which are its squared singular values. Each says how strongly the layer amplifies one direction of its
# input. Their histogram is the *empirical spectral density*, or spectrum for short.

# %% tags=["parameters"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import contextlib
import io
import warnings

import numpy as np
import pandas as pd
import powerlaw

import genmetrics
from genmetrics.chapters import Chapter
from genmetrics.chapters.evidence import likelihood_ratio
from genmetrics.chapters.markup import code, count, plain
from genmetrics.plots.spectra import densities
from genmetrics.pretrained.series import load_pretrained_layers
from genmetrics.stats import runs

chapter = Chapter("spectra", study, output)
chapter.scale("main")

# %% [markdown]
# ## Noise, and what training adds
#
# A matrix of independent random numbers has a spectrum with a sharp upper edge, given by the Marchenko-Pastur law.
# Training makes the entries depend on each other, and some directions grow far beyond that edge. The theory of
# heavy-tailed self-regularization {cite:p}`martin2021implicit` holds that the better a layer has learned, the heavier
# this tail.

# %%
rng = np.random.default_rng(0)
noise = np.linalg.svd(rng.normal(0, 0.02, (3072, 768)), compute_uv=False) ** 2
layers = load_pretrained_layers().query("hub_id == 'openai-community/gpt2'").set_index("layer")
trained = layers["eigenvalues"]["h.5.mlp.c_fc.weight"]

# %% tags=["hide-input"]
chapter.figure(
    "noise-and-trained",
    densities(
        {
            "Gaussian noise, 3072 × 768": noise / np.median(noise),
            "a GPT-2 layer of that shape": trained / np.median(trained),
        },
        shared=True,
    ),
    "The spectrum of a random matrix and of a trained one, each divided by its median, on logarithmic axes.",
)

# %% [markdown]
# The tail grows during training. This is one matrix of one of our translation models.

# %% tags=["hide-input"]
stored = chapter.evidence.spectra
most = stored[stored.groupby("run")["epoch"].transform("nunique") == stored.groupby("run")["epoch"].nunique().max()]
run = runs.final_values(chapter.rows()).query("run in @most.run").nlargest(1, "val_bleu").iloc[0]
history = most[(most["run"] == run["run"]) & (most["layer"] == "decoder.0.feed_forward.up.weight")].set_index("epoch")
epochs = history.index[np.unique((np.array([0, 0.1, 0.3, 1]) * (len(history) - 1)).astype(int))]
chapter.figure(
    "through-training",
    densities({f"epoch {epoch}": history["eigenvalues"][epoch] for epoch in epochs}, shared=True),
    f"""The spectrum of the first feed-forward matrix of the decoder at {count(len(epochs), "epoch")}, on common axes.
    The run has {run["samples"]:,} pairs of {plain(run["corpus"])} and rate factor {run["lr_factor"]:g}.""",
)

# %% [markdown]
# ## Three laws for a tail
#
# To turn a tail into a number, choose where it starts, $x_\min$, and fit a law to the eigenvalues from there on by
# maximum likelihood. {cite:t}`yang2022` use three:
#
# $$
# \begin{aligned}
# \text{power law (PL):}\quad & p(x) \propto x^{-\alpha} \\
# \text{truncated (E-TPL):}\quad & p(x) \propto x^{-\beta} e^{-\lambda x} \\
# \text{exponential (EXP):}\quad & p(x) \propto e^{-\lambda x}
# \end{aligned}
# $$ (eq-laws)
#
# A smaller $\alpha$, $\beta$ or $\lambda$ is a heavier tail. On logarithmic axes a power law is a straight line, and
# the other two bend down. How well a law fits is measured by the *Kolmogorov-Smirnov (KS) distance*: the largest gap
# between the fitted and the observed cumulative distribution.
#
# The power law tries every eigenvalue as $x_\min$ and keeps the one with the least KS distance {cite:p}`clauset2009`.
# The other two start near the peak of the histogram of $\log x$.

# %%
genmetrics.fit(trained)[["exponent", "exponent_se", "rate", "ks_distance", "xmin", "tail"]].round(4)

# %% tags=["hide-input"]
ordered = layers[layers["rows"] < 10_000].sort_values("pl_ks_distance")
picks = {
    name: ordered.iloc[int(at * (len(ordered) - 1))]
    for name, at in (("best", 0), ("typical", 0.5), ("poor", 0.9), ("worst", 1))
}
examples = {
    f"{name}: α = {row['pl_alpha']:.2f}, KS = {row['pl_ks_distance']:.3f}": row["eigenvalues"]
    for name, row in picks.items()
}
chapter.figure(
    "fits",
    densities(examples, {title: genmetrics.fit(values) for title, values in examples.items()}),
    """Four matrices of GPT-2, from its best power-law fit to its worst, with all three laws. A dot marks where a fit
    starts. Compare the paper's Fig. 1.""",
)

# %% [markdown]
# ## Which law fits?
#
# The paper argues from KS distances that E-TPL fits better where $\alpha > 4$. But the two fits there cover different
# tails, and E-TPL has one more parameter. A likelihood-ratio test on the *same* tail is the fair comparison. The
# `powerlaw` package gives an independent one, whose p-value is twice ours because it ignores that $\lambda = 0$ is a
# boundary. With $\beta \ge 1$, E-TPL does not include the exponential law, which can therefore beat it.

# %% tags=["hide-input"]
tests = []
for name, row in picks.items():
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        start = genmetrics.fit(row["eigenvalues"])["xmin"]["e_tpl"]
        peer = powerlaw.Fit(row["eigenvalues"], xmin=start, parameter_ranges={"alpha": [1, None]}, verbose=0)
        nested, exponential = (
            peer.distribution_compare("truncated_power_law", other) for other in ("power_law", "exponential")
        )
    tests.append((name, nested[0], nested[1], likelihood_ratio(row["eigenvalues"], "peak"), exponential[0]))
columns = ["matrix", "ln L: E-TPL − PL", "p (powerlaw)", "p (ours)", "ln L: E-TPL − EXP"]
chapter.table("likelihood-ratios", pd.DataFrame(tests, columns=columns))
chapter.claims(1)

# %% [markdown]
# ## The choices behind a number
#
# The same spectrum gives different numbers under different [conventions](../book/manual/methods.md#fits), and under
# different rules for $x_\min$. The paper calls the full search too costly for E-TPL; here it is one option. Quote the
# convention and the rule with any value.

# %%
choices = [
    ("published", "peak"),
    ("published", "median"),
    ("published", "search"),
    ("textbook", "peak"),
    ("weightwatcher", "peak"),
]
fits = {choice: genmetrics.fit(trained, convention=choice[0], xmin=choice[1]) for choice in choices}

# %% tags=["hide-input"]
compared = pd.DataFrame(
    [(*choice, *fit["exponent"][["pl", "e_tpl"]], *fit.loc["e_tpl", ["rate", "tail"]]) for choice, fit in fits.items()],
    columns=["convention", "xmin", "α", "β", "λ (E-TPL)", "its tail"],
)
chapter.table("conventions", compared)
rows = runs.trained(chapter.rows())
late = rows[rows["epoch"] > rows["epochs"] / 2]
jumps = {
    name: late.groupby("run")[name].pct_change().abs().median() for name in ("e_tpl_lambda", "e_tpl_lambda_median")
}
chapter.say(f"""
    On small matrices the peak rule is noisy, since a few dozen eigenvalues spread over 100 bins have no clear peak. In
    the second half of our runs {code("e_tpl_lambda")} typically moves by
    {chapter.quote("jump.peak", jumps["e_tpl_lambda"], ".1%")} from one epoch to the next, against
    {chapter.quote("jump.median", jumps["e_tpl_lambda_median"], ".1%")} when the tail starts at the median. And β sits
    at its lower limit of 1 in {chapter.quote("beta_at_limit", late["e_tpl_beta_at_limit"].mean(), ".0%")} of their
    matrices. So every claim about these fits is judged under both rules.
""")

# %% [markdown]
# ## On your own spectra
#
# `genmetrics fit FILE` fits a list of eigenvalues, and [](your_model.ipynb) draws every spectrum of a model.

# %% tags=["remove-input"]
chapter.finish()
