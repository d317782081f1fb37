# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can you tell how good a language model is from its weights alone?

# %% [markdown] tags=["finding"]
# **Mostly, no.** The weights show how long, on how much and in what way a model was trained, and that often goes with
# quality. But on hundreds of small translation models, the published metrics did little or no better than guessing that
# more training, data or width is better. When a higher learning rate began to do harm, they did not notice. With weight
# decay the best of them ran backwards, and between two optimisers most preferred the one that translates a little
# worse. **To choose between models, score them on held-out data.**

# %% tags=["parameters", "remove-cell"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
import numpy as np

import genmetrics
from genmetrics import book, claims, plots

study = book.start("overview", output, study)
card = genmetrics.scorecard(study=study)
score = card.pivot(index="situation", columns="metric", values="correlation")
situations = {
    "epochs": "epochs of one run",
    "epochs, with decay": "epochs, with weight decay",
    "data": "amounts of data",
    "width": "widths",
    "depth": "depths",
    "rate, below the best": "learning rates, up to the best",
    "rate, above the best": "learning rates, past the best",
    "optimiser": "optimisers",
}
rivals = {
    "guess": ("the guess: more is better", "|", "#222222"),
    "exp_lambda": ("the paper's best metric", "o", "#0072B2"),
    "val_bleu": ("a held-out score", "D", "#009E73"),
}
shown = score.reindex(index=list(situations), columns=[*rivals, "val_loss"])
shown = shown.fillna({"val_bleu": shown.pop("val_loss")}).dropna(how="all")
shown["guess"] = shown["guess"].mask(shown.index == "optimiser")

(ax,) = plots.panels(1, height=2.6)
for name, (label, marker, colour) in rivals.items():
    style = {"ms": 17, "mew": 2.5} if marker == "|" else {"ms": 7}
    ax.plot(
        shown[name], np.arange(len(shown)), marker, color=colour, label=label, **style
    )
ax.set_yticks(range(len(shown)), shown.index.map(situations))
ax.set_xticks([-1, 0, 1], ["−1\nbackwards", "0\nchance", "+1\nperfect"])
ax.set(xlim=(-1.15, 1.15), ylim=(max(len(shown), 1) - 0.5, -0.5))
ax.grid(color="#e4e4e4")
ax.figure.legend(
    loc="outside upper center",
    ncols=3,
    frameon=False,
    fontsize=9,
    handletextpad=0,
    columnspacing=0.4,
)
book.figure("summary", shown)

# %% [markdown] tags=["caption"]
# **The metric is right only where the guess is, and not always there.** How well three predictors rank German-English
# translation models that differ in one thing. The score is a mean rank correlation with test BLEU, signed so that +1 is
# the right order. The metric is `exp_lambda`, the best in Yang et al. The held-out score is validation BLEU, or for
# epochs the validation loss, which in a small model starts to rise before BLEU falls. On so little data, the deeper
# models are the worse. Optimisers have no "more", so they have no free guess.

# %% [markdown] tags=["finding"]
# ## What to use when
#
# ```{list-table}
# :header-rows: 1
#
# * - You want to
#   - Use
# * - choose the best of several models
#   - **Held-out data**, scored by the measure that you care about. Across learning rates its rank correlation with
#     quality is {glue:text}`rate_held_out`; no metric from the weights alone passes {glue:text}`rate_best`.
# * - tune a learning rate
#   - **Held-out data** again. With Adam and no decay, most shape metrics [ask for a higher
#     rate](hyperparameter_slices.ipynb#learning-rate) and the norms for a lower one, whether or not it helps.
# * - stop a run early
#   - **No metric**: none clearly [beat keeping the last epoch](time_wise.ipynb#stopping-early-by-a-metric), even in
#     runs that overfit.
# * - choose with no data at all
#   - **What you know**: more data, a later checkpoint, a much larger model. A larger norm was [a good
#     rule](hyperparameter_slices.ipynb#stricter-standards) in our main runs. Weight decay can reverse it,
#     and so can more data in the same number of steps.
# * - describe a spectrum's shape
#   - **`mp_softrank`** or **`hill_alpha`**, between models with the same dimensions and training settings.
#     Rescaling the weights leaves them alone. They are no score of quality, and they can [turn
#     round](interventions.ipynb#longer-runs-on-more-data) while the model improves.
# * - see which matrices a fine-tune or a conversion changed
#   - [**`genmetrics compare`**](your_model.ipynb), against the original. This is what the weights do show. To learn
#     whether the model still works, run it.
# ```

# %% [markdown]
# ## The idea, and what this book does with it
#
# Training leaves a mark on a weight matrix. A few directions come to matter far more than the rest, and the matrix's
# {term}`spectrum` grows a {term}`heavy tail`. A paper by {cite:t}`yang2022` and a thesis by {cite:t}`kunani2022` fit a
# curve to that tail, and report that the heavier tails belong to the better model. If so, you could rank models with no
# test set at all.
#
# A few metrics come up again and again. Each is a mean over the matrices, and for each, smaller is meant to be better.
#
# | Metric | What it measures |
# |---|---|
# | `exp_lambda` (λ) | how fast the tail dies away, as the rate of an exponential. `e_tpl_lambda` is a close relative |
# | `pl_alpha` (α) | the same, as a {term}`power law`'s exponent. `hill_alpha` fits more of it: steadier, and lower |
# | `pl_ks_distance` | how badly that power law fits |
# | `mp_softrank` | the largest eigenvalue that noise would give, over the largest that there is |
# | `log_norm` | how large the weights are. This is a *scale* metric, and those above are *shape* metrics |
#
# This book rebuilds their experiments, with 38 metrics, and adds the controls that they lack. Every figure is computed
# from stored runs when the book is built, by a notebook that you can download, edit and point at your own models.

# %% [markdown] tags=["finding"]
# ## What we found
#
# 1. **The paper's main pattern [reproduces](time_wise.ipynb#is-this-the-papers-result).** Over the epochs of a run,
#    the shape metrics fall as they should, and the norms rise, which they should not. Its best metric, `exp_lambda`,
#    has a rank correlation of {glue:text}`exp_lambda` with quality.
# 2. **But a clock does better.** "A later step is better" scores {glue:text}`step`, and so does "a larger norm is
#    better". In these runs the norm is just another clock, which the paper reads backwards.
# 3. **The best metric is the norm in disguise.** Double the weights and λ falls to a quarter. With the norm [divided
#    out](controls.ipynb), it scores {glue:text}`scaled`. Over our runs with [weight decay](interventions.ipynb) it
#    scores {glue:text}`decayed`, because it runs backwards wherever the weights shrink. In longer runs,
#    the common decay of 0.1 [is enough](interventions.ipynb#longer-runs-on-more-data).
# 4. **Pure shape says something, but only among models trained alike.** `mp_softrank` follows training even under
#    decay, at {glue:text}`softrank` on average, but only while the learning rate is low. It [spots the bad
#    runs](interventions.ipynb#can-the-weights-spot-a-bad-model) in one of our four recipes. [At equal
#    steps](interventions.ipynb#more-data-in-the-same-number-of-steps), where λ is erratic, it picks the model that had
#    more data ({glue:text}`softrank_steps`), if the rate is the same. The settings would tell you as much. And
#    {term}`Muon` gains a little BLEU on Adam, though by most measures its [tails are
#    lighter](interventions.ipynb#another-optimiser).
# 5. **The tail does not see when more becomes too much.** [Past the best learning
#    rate](hyperparameter_slices.ipynb#learning-rate), `exp_lambda` scores {glue:text}`past_best`. The paper warns of
#    this too: its theory is for models that are already well tuned.
# 6. **On real models, no metric beats counting parameters.** `e_tpl_lambda` orders the sizes of GPT-2 and of T5
#    [exactly backwards](huggingface_series.ipynb), and those of Pythia perfectly. `pl_ks_distance` mostly orders the
#    sizes within a series, but is weak across families.
# 7. **The metrics can be fooled.** You can wreck a model and keep every eigenvalue, or
#    [move the metrics at will](fooling.ipynb) and keep every output.

# %% [markdown]
# ## How far this reaches
#
# **Our translation models are far smaller than the paper's**, so that two CPU cores can train them. A typical matrix
# has 64 eigenvalues, where a pretrained model's has over ten times as many, and [many are still close to
# random](spectra.ipynb#how-far-our-models-are-from-real-ones) when training ends. So a claim that fails here may yet be
# true at a larger scale, and one that holds here has been seen at two scales and no more. We have tried
# {term}`weight decay` on widths up to 256, the paper's smallest, and Muon on one width. Only one run has the paper's
# usual width of 512. The pretrained models are full size, but we could obtain few of the paper's.

# %% tags=["remove-input"]
suite = ["main", "large-rates", "seeds", "thesis", "reference"]
suite += ["interventions", "equal-steps", "scale"]
pretrained = genmetrics.load_pretrained()
book.evidence(genmetrics.load_study(study or suite), pretrained)

# %% [markdown]
# ## The verdicts
#
# The answer above rests on a comparison that the papers do not make, of each metric with the free guess. Their own
# claims mostly compare one metric with another. We took sixteen of those and judged each by a rule in code. Most stay
# open, even where the pattern reproduces: five amounts of training data leave wide intervals, and some claims are true
# under one fair reading and not under another. Each number links to its evidence, and the
# [glossary](../book/manual/glossary.md) has the terms.

# %% tags=["remove-input"]
book.verdicts(claims.judge(claims.names(), study), brief=True)

# %% tags=["remove-cell"]
if book.findings():
    rows = card.rename(columns={"correlation": "value"}).set_index(
        ["situation", "metric"]
    )
    in_time = {
        "exp_lambda": "exp_lambda",
        "step": "guess",
        "scaled": "exp_lambda_scaled",
    }
    book.quote(
        source=card, **{key: rows.loc["epochs", name] for key, name in in_time.items()}
    )
    own = score[card["metric"][~card["baseline"]].unique()]
    best = own.max(axis=1)
    book.quote(
        source=card,
        larger_norm=rows.loc["epochs", "larger_norm"],
        decayed=rows.loc["epochs, with decay", "exp_lambda"],
        softrank=rows.loc["epochs, with decay", "mp_softrank"],
        softrank_steps=rows.loc["data, equal steps", "mp_softrank"],
        past_best=rows.loc["rate, above the best", "exp_lambda"],
        rate_held_out=rows.loc["rate", "val_bleu"],
        rate_best=best["rate"],
    )
    lead = (best - score["guess"].abs())[["epochs", "rate", "data", "width", "depth"]]
    book.check(lead.abs().max() < 0.1, "The metrics did little or no better.")
    book.check(
        np.isclose(*score.loc["epochs", ["guess", "larger_norm"]], atol=0.005),
        "So does the norm.",
    )
    reversed_by = score["larger_norm"][["epochs, with decay", "data, equal steps"]]
    book.check(reversed_by.max() < -0.3, "Equal steps or decay reverse it.")
    book.check(abs(score["exp_lambda"]["data, equal steps"]) < 0.2, "λ is erratic.")
    shape = score.loc["optimiser", genmetrics.stats.family("shape")]
    book.check(
        shape.median() < -0.5 and (own.loc["optimiser"] < 0).mean() > 0.5,
        "Most preferred the worse model.",
    )
    real = score.loc["pretrained size"]
    book.check(real["pl_ks_distance"] > 0.8, "It orders the sizes.")
    book.check(
        real.max() <= real["guess"] and abs(real["larger_norm"]) < 0.3,
        "No metric beats counting parameters.",
    )
    series = genmetrics.stats.in_series(pretrained, ["e_tpl_lambda"], "loss")
    book.check(
        np.allclose(series["e_tpl_lambda"][["GPT-2", "T5", "Pythia"]], [-1, -1, 1]),
        "Exactly backwards.",
    )

# %% [markdown]
# ## Where to go next
#
# - New to this? Start with [](spectra.ipynb).
# - Short of time? Read [](time_wise.ipynb), [](interventions.ipynb) and [](fooling.ipynb).
# - With a model or a table of results of your own, open [](your_model.ipynb) or [](your_table.ipynb), after
#   [installing](../book/manual/install.md). With a metric of your own, open [](scorecard.ipynb).
# - Every chapter ends with its notebook, or take <a href="../notebooks.zip">all of them</a>. Every number that the text
#   quotes is in <a href="../results.csv">results.csv</a>.
#
# To redraw this page for your own runs:
#
# ```bash
# papermill notebooks/overview.ipynb out.ipynb -p study results -p output figures
# ```
