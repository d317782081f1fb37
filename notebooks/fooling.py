# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric be fooled?

# %% tags=["parameters"]
survey = None  # a folder that `genmetrics fool` had as --out; None takes the book's measurements
metrics = None  # names from the catalogue, or "all"; None takes the paper's metrics that need only the weights
output = None  # a folder for the figures and tables

# %% tags=["hide-input"]
import copy

import numpy as np
import pandas as pd
import sacrebleu
import torch

import genmetrics
from genmetrics import book, plots, stats

book.start("fooling", output)
edits, _ = genmetrics.load_fooling(survey)  # a row per model, edit and strength
if edits.empty:
    raise genmetrics.InputError("That folder has no edits; leave out --products-only.")
edits["model"] = edits["hub_id"].str.split("/").str[-1]
kept = edits[edits["keeps"].isin(["both", "function"])].groupby("model")
listed = genmetrics.load_pretrained()
surveyed = listed.query("measured").drop_duplicates("hub_id")  # our yardstick
usual = genmetrics.catalogue().query("origin == 'paper'").index
metrics = [name for name in book.metrics(metrics, usual, surveyed) if name in edits]
book.evidence(edits)

# %% [markdown] tags=["finding"]
# **Yes, and in both directions.** Without changing what Pythia-70M computes, we can set its [power
# law](../book/manual/glossary.md#Power-law)'s exponent α (`pl_alpha`) to 2.5 or to 6.1. Without changing one
# eigenvalue, we can take its loss from 4.1 to 30.5. And pruning or rounding can do grave harm before α stirs.

# %% jupyter={"source_hidden": true} tags=["check"]
low, high = kept["pl_alpha"].min(), kept["pl_alpha"].max()
wrecked, name = edits.query("keeps == 'spectra'").groupby("model"), "pythia-70m"
intact, worst = edits.query("edit == 'none'").set_index("model"), wrecked["loss"].max()
book.check("to 2.5 or to 6.1", alpha_low=low[name], alpha_high=high[name])
book.check("from 4.1 to 30.5", loss=intact["loss"][name], wrecked=worst[name])

# %% [markdown]
# A metric that measures quality must pass two tests. Two models that compute the same function must get the same score,
# and a ruined model must get a worse one. We try both live on the *reference model*, a small German-English translator
# that comes with the book, and then on stored measurements of pretrained models.
#
# ## Same model, other spectra
#
# `edited` applies an edit to a copy of the reference model. `trial` translates 16 example captions, takes their
# [BLEU](../book/manual/glossary.md#BLEU) and loss, and measures the weights.

# %%
reference = genmetrics.load_reference()
source, wanted = reference.examples.source, reference.examples.target
shown = ["pl_alpha", "stable_rank", "log_norm"]


@torch.no_grad()
def edited(edit, *strength):
    twin = copy.deepcopy(reference)
    torch.manual_seed(0)
    edit(twin.model, *strength)
    return twin


def trial(twin):
    bleu = sacrebleu.corpus_bleu(twin.translate(source), [wanted]).score
    summary = genmetrics.analyze(twin.model, metrics=shown).summary
    return {"BLEU": bleu, "loss": twin.loss(), **summary}


# %% [markdown]
# A Transformer can write one function in many ways. A ReLU lets a positive factor through, so we may multiply what goes
# into a hidden unit by any factor, if we divide what comes out. And in an attention head nothing but an average stands
# between the value matrix $V$ and the output matrix $O$. So for any invertible $A$, the pair $AV$ and $OA^{-1}$ does
# the same job.


# %%
def spread_units(model):
    for layer in [*model.encoder, *model.decoder]:
        up, down = layer.feed_forward.up, layer.feed_forward.down
        factors = torch.randn(up.out_features).exp()
        up.weight *= factors[:, None]
        up.bias *= factors
        down.weight /= factors


def mix_heads(model):
    for one in (module for module in model.modules() if hasattr(module, "value")):
        shape = model.heads, one.head_size
        rotations = torch.linalg.qr(torch.randn(*shape, one.head_size)).Q
        A = torch.block_diag(*rotations * torch.randn(*shape, 1).exp())
        one.value.weight[:] = A @ one.value.weight
        one.value.bias[:] = A @ one.value.bias
        one.out.weight[:] = one.out.weight @ A.inverse()


twins = {edit.__name__: edited(edit) for edit in (spread_units, mix_heads)}
twins = {"original": reference} | twins
same_model = pd.DataFrame({name: trial(twin) for name, twin in twins.items()}).T
book.table("same-model", same_model.rename_axis("edit"), ".2f")

# %% [markdown] tags=["finding"]
# All three models give the same translations, word for word. Yet α has fallen from 4.5 to 3.0, which the theory of
# heavy [tails](../book/manual/glossary.md#Tail) reads as a much better-trained model. The rescaling in [the
# controls](controls.ipynb) moves only the size of a [spectrum](../book/manual/glossary.md#Spectrum). Unequal factors
# change its shape, and so move the very metrics that were designed to ignore size.

# %% jupyter={"source_hidden": true} tags=["check"]
said = reference.translate(source)
book.check("word for word", all(t.translate(source) == said for t in twins.values()))
before, after = same_model["pl_alpha"][["original", "mix_heads"]]
own = genmetrics.load_study("reference")
book.check("from 4.5 to 3.0", own_alpha=before, mixed_alpha=after, source=own)

# %% [markdown]
# ## Same spectra, other model
#
# Now the reverse. Shuffling the rows of a matrix changes none of its eigenvalues, but sends each result to the wrong
# place.


# %%
def permute_one(model):
    weight = model.decoder[-1].cross_attention.out.weight
    weight[:] = weight[torch.randperm(len(weight))]


ruin = edited(permute_one)
same_spectra = pd.DataFrame({"original": trial(reference), "permute_one": trial(ruin)})
book.table("same-spectra", same_spectra.T.rename_axis("edit"), ".2f")

# %% [markdown] tags=["finding"]
# One shuffled matrix takes BLEU from 57 to 8, and the three metrics do not move. Nor can any other function of each
# matrix's eigenvalues, including those not yet invented. What a model knows lies in how the directions of one matrix
# line up with those of the next, and the eigenvalues leave exactly that out.

# %% jupyter={"source_hidden": true} tags=["check"]
before, after = same_spectra.loc["BLEU"]
book.check("from 57 to 8", own_bleu=before, permuted_bleu=after, source=own)
book.check("do not move", np.allclose(*same_spectra.loc[shown].values.T, atol=0.005))

# %% [markdown]
# The path norm, the [margin and the PAC-Bayes metrics](margins.ipynb) run the model, so they may see what the
# eigenvalues cannot. Here they are as multiples of the original's value, where smaller is meant to be better. We mix
# the heads twice, which makes large weights that cancel.

# %%
names = ["path_norm", "inverse_margin", "pacbayes_flatness", "pacbayes_mag_flatness"]
twice = edited(lambda model: [mix_heads(model) for _ in range(2)])
tried = {"original": reference, "spread_units": twins["spread_units"]}
tried |= {"mix_heads twice": twice, "permute_one": ruin}
found = {name: genmetrics.measure(t.model, t.batches()) for name, t in tried.items()}
ratios = pd.DataFrame(found).loc[names].div(found["original"][names], axis=0)
book.table("with-data", ratios.drop(columns="original").rename_axis("metric"), ",.2f")

# %% [markdown] tags=["finding"]
# The first two columns are the same model as the original, and the last is the ruin. The path norm ignores a factor per
# unit, as it was designed to, but it ignores the ruin too. The PAC-Bayes metrics do notice the ruin, yet like the path
# norm they rate an intact model far worse. The margin is negative even for the original, and more so for the ruin.
# `inverse_margin` squares it, and so rates the ruin best.

# %% jupyter={"source_hidden": true} tags=["check"]
_, spread, mixed, ruined = (ratios[name] for name in tried)
book.check("the same model as the original", twice.translate(source) == said)
book.check("ignores a factor per unit", abs(spread["path_norm"] - 1) < 0.05)
book.check("ignores the ruin too", abs(ruined["path_norm"] - 1) < 0.05)
book.check("do notice the ruin", ruined.filter(like="pacbayes").min() > 1.1)
book.check("far worse", (mixed / ruined).min() > 2)
book.check("more so", found["permute_one"]["margin"] < found["original"]["margin"] < 0)
book.check("rates the ruin best", ruined["inverse_margin"] < 0.1)

# %% [markdown]
# ## On real models
#
# `genmetrics fool` makes [these and similar edits](../book/manual/survey.md#Try-to-fool-the-metrics) in pretrained
# models, and after each one measures the loss on 20 passages of news. If α measured quality, all the edits of a model
# would fall on one rising curve.

# %%
kinds = {"function": "same function", "spectra": "same spectra", "neither": "damaged"}
points = edits.assign(kind=edits["keeps"].map(kinds).fillna("original"))
models = dict(list(points.groupby("model")))
for ax, rows in zip(plots.panels(models, height=2.6, sharey=True), models.values()):
    copies, stars = rows.query("kind != 'original'"), rows.query("kind == 'original'")
    plots.scatter(copies, "pl_alpha", "loss", by="kind", stars=stars, ax=ax)
book.figure("cross", points[["model", "kind", "edit", "strength", "pl_alpha", "loss"]])

# %% [markdown] tags=["caption"]
# <a id="fooling-cross"></a>
# **One loss goes with many an α, and one α with many a loss.** Each point is an edited copy of a model, and the star is
# the original. The loss is in nats per token. A smaller α is meant to be better.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("One loss goes with many an α", kept["loss"].agg(np.ptp).max() < 1e-4)
book.check("one α with many a loss", wrecked["pl_alpha"].agg(np.ptp).max() < 0.005)

# %% [markdown]
# The damaged copies in [this figure](#fooling-cross) roughly do, but the others form a flat arm and an upright one. The
# flat arm gives each metric a range of values for one and the same function. Any other model whose value lies in that
# range can be made to look better than ours or worse, as we please.

# %%
passed = {}
for name, rows in kept:
    others = surveyed.loc[~surveyed["hub_id"].isin(rows["hub_id"]), metrics]
    within = (others > rows[metrics].min()) & (others < rows[metrics].max())
    passed[name] = 100 * within.mean()
passed = pd.DataFrame(passed).rename_axis("metric")
plots.heat_map(passed, "% of other models within reach", None, 0)
book.figure("passed", passed.add_prefix("% within reach of "))

# %% [markdown] tags=["caption"]
# <a id="fooling-passed"></a>
# **None of these metrics holds a model in its place.** The share of the other surveyed models whose value lies between
# the lowest and the highest that our edits give one function.

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("None of these metrics", passed.min(axis=None) > 0)

# %% [markdown] tags=["finding"]
# DistilGPT-2's α runs from 2.3 to 4.8, while our four real GPT-2 models lie within 0.15 of each other. In the median of
# [this figure](#fooling-passed), one function can change places with 56 per cent of the other models, though we tried
# only ten edits and aimed at no metric. So these metrics cannot certify a model from someone who wants it to look good.
# The edits also happen innocently. Multiplying each LayerNorm's gain into the next matrix is a common step in preparing
# a model for inference, and it alone moves DistilGPT-2's `log_norm` by −0.63.

# %% jupyter={"source_hidden": true} tags=["check"]
name, gpt2 = "distilgpt2", surveyed.query("series == 'GPT-2'")["pl_alpha"]
book.check("from 2.3 to 4.8", distil_low=low[name], distil_high=high[name])
book.check("within 0.15", len(gpt2) == 4, gpt2_span=np.ptp(gpt2), source=surveyed)
book.check("with 56 per cent", passed=np.median(passed))
book.check("only ten edits", (kept.size() - 1 == 10).all())
folded = edits.query("edit == 'fold gains'").set_index("model")["log_norm"]
book.check("by −0.63", folded=(folded - intact["log_norm"])[name])

# %% [markdown]
# ## Honest damage
#
# Nobody shuffles a matrix by accident, but people do prune and round them, and a metric that is easy to fool could
# still be a useful alarm. So `genmetrics fool` also adds noise, prunes the smallest weights, and rounds to fewer bits,
# each at five strengths. We give the metrics their best chance, and compare each damaged copy with its own original.

# %%
damage = edits.query("keeps == 'neither'").set_index("model")
original = edits.query("edit == 'none'").set_index("model").loc[damage.index]
watched = ["pl_alpha", "e_tpl_beta", "exp_lambda", "stable_rank"]
moved = 100 * (damage[watched] / original[watched] - 1).add_suffix(" (%)")
moved["rise in loss"] = damage["loss"] - original["loss"]
moved = moved.assign(damage=damage["edit"], strength=damage["strength"]).reset_index()

for ax, name in zip(plots.panels(4, sharex=True), watched):
    ax.set_xscale("symlog", linthresh=0.1)
    plots.scatter(moved, "rise in loss", f"{name} (%)", by="damage", ax=ax)
    ax.set_xticks([0, 0.1, 1, 10], ["0", "0.1", "1", "10"])
    ax.axhline(0, color="lightgrey", zorder=0)
book.figure("alarm", moved)

# %% [markdown] tags=["caption"]
# <a id="fooling-alarm"></a>
# **The loss notices first.** The change in four metrics, in per cent of the undamaged model's value, against the rise
# in the loss, in nats. Each point is a damaged copy of one of the models. A metric that sees the damage goes up.

# %% jupyter={"source_hidden": true} tags=["check"]
mild = moved[moved["rise in loss"] < 1]
book.check("The loss notices first", mild.filter(like="%").max(axis=None) < 10)

# %% [markdown] tags=["finding"]
# One nat is a disaster: more than separates DistilGPT-2 from GPT-2 large. Yet in the two pretrained models of [this
# figure](#fooling-alarm), α and the stable rank move by under 3% up to there. Pruning 30% of Pythia-70M costs 0.90 nats
# and moves α by 0.002. Beyond that α does rise, and it orders the strengths of each kind of damage well. `e_tpl_beta`
# falls even under 8-bit rounding, which does no harm. `exp_lambda` follows the norm, which noise adds to and pruning
# takes from.

# %% jupyter={"source_hidden": true} tags=["check"]
span = np.ptp(surveyed.query("series == 'GPT-2'")["loss"])
book.check("more than separates", span < 1)
steady = mild[["pl_alpha (%)", "stable_rank (%)"]].abs()
book.check("under 3%", steady.max(axis=None) < 3)
rises = damage[["loss", "pl_alpha"]] - original[["loss", "pl_alpha"]]
rises = rises.assign(share=damage["strength"])[damage["edit"] == "prune"]
nats, alpha, share = rises.loc["pythia-70m"].iloc[1]
book.check("Pruning 30%", pruned_share=share)
book.check("0.90 nats and moves α by 0.002", pruned_loss=nats, pruned_alpha=alpha)
seen = stats.correlations(damage, [*watched, "log_norm"], "loss", ["hub_id", "edit"])
seen, fine = seen.groupby("edit").mean(), moved.query("strength == 8").max()
book.check("each kind of damage well", seen["pl_alpha"].min() > 0.7)
book.check("falls even under 8-bit rounding", fine["e_tpl_beta (%)"] < -3)
book.check("does no harm", fine["rise in loss"] < 0.01)
book.check(
    "follows the norm", (seen.exp_lambda * seen.log_norm).drop("round").max() < 0
)

# %% [markdown]
# The reference model's matrices are far smaller, and their fits less steady. Here is noise of a growing share of each
# matrix's size.


# %%
def add_noise(model, share):
    for weight in [*model.encoder.parameters(), *model.decoder.parameters()]:
        if weight.ndim == 2:
            weight += share * weight.std() * torch.randn_like(weight)


noisy = {share: trial(edited(add_noise, share)) for share in (0, 0.1, 0.2, 0.4, 0.8)}
noisy = pd.DataFrame(noisy).T.drop(columns="BLEU").rename_axis("noise")
book.table("noise", noisy, ".2f")

# %% [markdown] tags=["finding"]
# Here α does move early, by +7% when the loss has risen by 0.33. But it is no better an alarm: at the two weaker
# strengths, which do almost no harm, it moves by +6% and −2%.

# %% jupyter={"source_hidden": true} tags=["check"]
_, weakest, weak, strong, _ = noisy["pl_alpha"] / noisy["pl_alpha"][0] - 1
harm = noisy["loss"] - noisy["loss"][0]
book.check("+7% when", noisy_alpha=strong, source=own)
book.check("risen by 0.33", noisy_loss=harm[0.4], source=own)
book.check("almost no harm", harm[[0.1, 0.2]].max() < 0.1)
book.check("+6% and −2%", weakest_alpha=weakest, weak_alpha=weak, source=own)

# %% [markdown]
# ## What survives
#
# The edits work because the function does not fix $V$, $O$ or a LayerNorm's gain $g$. It does fix their product
# $O\,V\operatorname{diag}(g)$ for each head, once the means of its rows and columns are taken out. Does the spectrum of
# that rank the [pretrained series](huggingface_series.ipynb)? It depends on the model's width even when the weights are
# noise, so as a control we also rank random products of the same shapes.

# %%
shapes = ["pl_alpha", "pl_ks_distance", "hill_alpha", "e_tpl_beta"]
shapes += ["e_tpl_ks_distance", "e_tpl_lambda_scaled", "stable_rank", "entropy"]
products = genmetrics.load_fooling()[1][["hub_id", "draw", *shapes]]  # draw 0: trained
products = listed.drop(columns=shapes).merge(products)
draws = products.groupby("draw").apply(
    lambda t: stats.in_series(t, shapes, "loss").mean()
)
ranked = stats.in_series(listed, shapes, "loss").mean().to_frame("matrices")
ranked = ranked.assign(products=draws.loc[0], random=draws.drop(0).mean())
plots.heat_map(ranked, "agreement with quality (+1: picks the lower loss)")
book.figure("ranking", ranked.rename_axis("metric"))

# %% [markdown] tags=["caption"]
# <a id="fooling-ranking"></a>
# **The products rank models no better than the matrices do.** The mean correlation with the loss over the book's series
# of three or more models, when a metric is taken of the matrices as stored, of the heads' products, or of random
# products (the mean of ten draws).

# %% jupyter={"source_hidden": true} tags=["check"]
book.check("no better", ranked["products"].max() < ranked["matrices"].max())

# %% [markdown] tags=["finding"]
# The products pass our first test: no edit that keeps the function moves their α or stable rank by 0.01%. But they fail
# the second, since they miss a shuffled feed-forward matrix, and they rank poorly. In [this figure](#fooling-ranking)
# their α scores 0.13. The best is `e_tpl_ks_distance`, at 0.77 on three short series, and over all the causal models
# together it falls to −0.12. A high score proves little here: random products give `pl_ks_distance` 0.84, from their
# dimensions alone.
#
# **What to do.** Compare spectra only between models that were trained and exported in the same way. After pruning,
# quantising or converting a model, run it on some text: unchanged metrics do not show that it survived.

# %% jupyter={"source_hidden": true} tags=["check"]
fixed = kept[["product_pl_alpha", "product_stable_rank"]]
book.check("by 0.01%", (fixed.max() / fixed.min()).max(axis=None) < 1.0001)
blind = edits.query("edit == 'permute one'").set_index("model")["product_pl_alpha"]
book.check(
    "miss a shuffled", np.allclose(blind, intact["product_pl_alpha"][blind.index])
)
trained, best = ranked["products"], ranked["products"].idxmax()
book.check("scores 0.13", product_alpha=trained["pl_alpha"], source=listed)
book.check("The best is `e_tpl_ks_distance`", best == "e_tpl_ks_distance")
book.check("at 0.77", product_ks=trained[best], source=listed)
together = products.query("draw == 0").assign(series="all")
across = stats.in_series(together, [best], "bits_per_byte").iloc[0, 0]
book.check("falls to −0.12", product_across=across, source=listed)
book.check("0.84", random_ks=ranked["random"]["pl_ks_distance"], source=listed)

# %% [markdown]
# ## Rerun it
#
# `genmetrics fool` measures the book's models again. For a GPT-2, GPT-NeoX or Llama of your own:
#
# ```bash
# genmetrics fool my-model/ --out results
# papermill notebooks/fooling.ipynb out.ipynb -p survey results -p output figures
# ```
