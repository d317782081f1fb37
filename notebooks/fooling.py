# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric be fooled?

# %% [markdown] tags=["finding"]
# **Yes, and in both directions.** Without changing what Pythia-70M computes, we can set its power-law exponent α to
# {glue:text}`alpha_low` or to {glue:text}`alpha_high`. Without changing one eigenvalue, we can take its loss from
# {glue:text}`loss` to {glue:text}`wrecked`. And pruning or rounding can do grave harm before the metrics stir.

# %% [markdown]
# A metric that measures quality must pass two tests. Two models that compute the same function must get the same score,
# and a model that has been ruined must get a worse one. We put the metrics to both: first by hand, on the *reference
# model*, a small German-English translator that comes with the book, and then on stored measurements of real pretrained
# models.

# %% tags=["parameters"]
survey = None  # a folder that `genmetrics fool` had as --out; None takes the book's measurements
metrics = None  # names from the catalogue, or "all"; None takes the paper's metrics that need only the weights
output = None  # a folder for the figures and tables

# %%
import copy

import numpy as np
import pandas as pd
import sacrebleu
import torch

import genmetrics
from genmetrics import book, plots, stats

book.start("fooling", output, survey=survey)
edits, _ = genmetrics.load_fooling(survey)  # a row per model, edit and strength
if edits.empty:
    raise genmetrics.InputError(
        "That folder has no edits; run `genmetrics fool` without --products-only."
    )
edits["model"] = edits["hub_id"].str.split("/").str[-1]
surveyed = (
    genmetrics.load_pretrained().query("measured").drop_duplicates("hub_id")
)  # our yardstick
catalogue = genmetrics.catalogue()
usual = [name for name in catalogue.query("origin == 'paper'").index if name in edits]
metrics = [name for name in book.metrics(metrics, usual, surveyed) if name in edits]

# %% [markdown]
# ## Same model, other spectra
#
# `edited` applies an edit to a copy of the reference model. `trial` then translates the 16 example captions, takes
# their {term}`BLEU` and loss, and measures the weights.

# %%
reference = genmetrics.load_reference()
source, wanted = reference.examples.source, reference.examples.target
shown = ["pl_alpha", "stable_rank", "log_norm"]


@torch.no_grad()
def edited(edit, strength=1):
    twin = copy.deepcopy(reference)
    torch.manual_seed(0)
    edit(twin.model, strength)
    return twin


def trial(twin):
    scores = {
        "BLEU": sacrebleu.corpus_bleu(twin.translate(source), [wanted]).score,
        "loss": twin.loss(),
    }
    return scores | genmetrics.analyze(twin.model, metrics=shown).summary.to_dict()


# %% [markdown]
# A Transformer can write one function in many ways. A ReLU lets a positive factor through, so we may multiply what goes
# into a hidden unit by any factor, if we divide what comes out. Each unit can have a factor of its own.


# %%
def spread_units(model, spread):
    for layer in [*model.encoder, *model.decoder]:
        up, down = layer.feed_forward.up, layer.feed_forward.down
        factors = torch.exp(spread * torch.randn(up.out_features))
        up.weight *= factors[:, None]
        up.bias *= factors
        down.weight /= factors


# %% [markdown]
# In an attention head nothing but an average stands between the value matrix $V$ and the output matrix $O$. So for any
# invertible $A$, the pair $AV$ and $OA^{-1}$ does the same job.


# %%
def attentions(model):
    return [module for module in model.modules() if hasattr(module, "value")]


def mix_heads(model, spread):
    for one in attentions(model):
        rotations = torch.linalg.qr(
            torch.randn(model.heads, one.head_size, one.head_size)
        ).Q
        mixing = torch.block_diag(
            *rotations * torch.exp(spread * torch.randn(model.heads, one.head_size, 1))
        )
        one.value.weight[:], one.value.bias[:] = (
            mixing @ one.value.weight,
            mixing @ one.value.bias,
        )
        one.out.weight[:] = one.out.weight @ mixing.inverse()


# %% [markdown]
# And a LayerNorm's gain, which is in no spectrum, can be traded against the columns of the matrices that follow it.


# %%
def spread_gains(model, spread):
    for layer in [*model.encoder, *model.decoder]:
        one, other = layer.attention, layer.feed_forward
        for norm, readers in [
            (one.norm, [one.query, one.key, one.value]),
            (other.norm, [other.up]),
        ]:
            factors = torch.exp(spread * torch.randn(len(norm.weight)))
            norm.weight *= factors
            norm.bias *= factors
            for reader in readers:
                reader.weight /= factors


twins = {
    edit.__name__: edited(edit) for edit in (spread_units, mix_heads, spread_gains)
}
assert all(
    twin.translate(source) == reference.translate(source) for twin in twins.values()
)
same_model = pd.DataFrame(
    {name: trial(twin) for name, twin in ({"original": reference} | twins).items()}
).T
book.table("same-model", same_model.rename_axis("edit"), ".2f")

# %% [markdown] tags=["finding"]
# The assertion passed: all four models give the same translations, word for word. Yet α has fallen from
# {glue:text}`own_alpha` to {glue:text}`mixed_alpha`, which the theory of {term}`heavy tails <heavy tail>` reads as a
# much better-trained model. This goes further than the rescaling in [](controls.ipynb), which moves only the size of a
# {term}`spectrum`. Unequal factors change its shape, and so they move the very metrics that were designed to ignore
# size.

# %% [markdown]
# ## Same spectra, other model
#
# Now the reverse. Shuffling the rows of a matrix, or rotating it, changes none of its eigenvalues. But it sends each
# result to the wrong place.


# %%
def permute_one(model, _):
    weight = model.decoder[-1].cross_attention.out.weight
    weight[:] = weight[torch.randperm(len(weight))]


def inner_matrices(model):
    return [
        weight
        for layer in [*model.encoder, *model.decoder]
        for weight in layer.parameters()
        if weight.ndim == 2
    ]


def rotate_all(model, _):
    for weight in inner_matrices(model):
        weight[:] = torch.linalg.qr(torch.randn(len(weight), len(weight))).Q @ weight


wrecks = {"original": reference} | {
    edit.__name__: edited(edit) for edit in (permute_one, rotate_all)
}
same_spectra = pd.DataFrame({name: trial(twin) for name, twin in wrecks.items()}).T
book.table("same-spectra", same_spectra.rename_axis("edit"), ".2f")

# %%
book.table(
    "translations",
    pd.DataFrame(
        [(n, t.translate(source[:1])[0][:42]) for n, t in wrecks.items()],
        columns=["edit", source[0]],
    ),
)

# %% [markdown] tags=["finding"]
# One shuffled matrix takes BLEU from {glue:text}`own_bleu` to {glue:text}`permuted_bleu`, and the three metrics do not
# move. Nor can any other function of each matrix's eigenvalues, including those not yet invented. What a model knows
# lies in how the directions of one matrix line up with those of the next, and the eigenvalues leave exactly that out.

# %% [markdown]
# ## The metrics that run the model
#
# The path norm, the [margin and the PAC-Bayes metrics](margins.ipynb) need a forward pass, so they may see what the
# eigenvalues cannot. The path norm was even designed to ignore a factor per hidden unit. We measure them on the same 16
# captions, as multiples of the original's value, where smaller is meant to be better. The harmless edits above leave
# the path norm and `pacbayes_mag_flatness` almost alone, so we add a harder one. Mixing the heads twice makes large
# weights that cancel.


# %%
def with_data(twin):
    names = ["path_norm", "inverse_margin"]
    names += ["pacbayes_flatness", "pacbayes_mag_flatness"]
    return genmetrics.measure(twin.model, twin.batches())[names]


twice = edited(lambda model, _: [mix_heads(model, 1) for _ in range(2)])
assert twice.translate(source) == reference.translate(source)
tried = {"spread_units": twins["spread_units"], "mix_heads twice": twice} | wrecks
ratios = pd.DataFrame({name: with_data(twin) for name, twin in tried.items()})
ratios = ratios.div(ratios.pop("original"), axis=0)
book.table("with-data", ratios.rename_axis("metric"), ",.2f")

# %% [markdown] tags=["finding"]
# The first two columns are the same model as the original, and the last two are ruins. The path norm ignores the edit
# that it was designed to ignore, but it ignores the ruin too. The PAC-Bayes metrics do notice the ruin, yet like the
# path norm they rate an intact model far worse. The margin itself passes both tests, since it is a score on data. But
# it is negative even for the original, and more so for a ruin. `inverse_margin` squares it, and so rates the ruins
# best.

# %% [markdown]
# ## On real models
#
# `genmetrics fool` makes [the same kinds of edit](../book/manual/survey.md#try-to-fool-the-metrics) in pretrained
# models, and after each one measures the loss on 20 passages of news. If the {term}`power law`'s exponent α measured
# quality, all the edits of a model would fall on one rising curve.

# %%
kinds = {"function": "same function", "spectra": "same spectra", "neither": "damaged"}
points = edits.assign(kind=edits["keeps"].map(kinds))

models = dict(list(points.groupby("model")))
for ax, rows in zip(plots.panels(models, height=2.6, sharey=True), models.values()):
    original = rows["edit"] == "none"
    copies, stars = rows[~original], rows[original]
    plots.scatter(copies, "pl_alpha", "loss", by="kind", stars=stars, ax=ax)
book.figure("cross", points[["model", "kind", "edit", "strength", "pl_alpha", "loss"]])

# %% [markdown] tags=["caption"]
# **One loss goes with many an α, and one α with many a loss.** Each point is an edited copy of a model, and the star is
# the original. The loss is in nats per token. A smaller α is meant to be better.

# %% [markdown] tags=["finding"]
# The damaged copies in {numref}`fooling-cross` roughly do, and the others form two arms. Along the flat arm the
# loss changes by less than 0.0001 nats, while α runs from {glue:text}`alpha_low` to {glue:text}`alpha_high` in
# Pythia-70M and from {glue:text}`distil_low` to {glue:text}`distil_high` in DistilGPT-2. For scale, our four GPT-2
# models, from the worst to the best, lie within {glue:text}`gpt2_span` of each other. On the upright arm α stays put
# while the loss passes 10.8 nats, which is what guessing tokens at random would score.
#
# Is α a special case? The edits give each metric a range of values for one and the same function. Any other model whose
# value lies in that range can be made to look better than ours or worse, as we please. For each metric we count those
# models.

# %%
twins_of = edits[edits["keeps"].isin(["both", "function"])].groupby(["hub_id", "model"])
passed = {}
for (hub_id, name), rows in twins_of:
    others = surveyed.loc[surveyed["hub_id"] != hub_id, metrics]
    passed[name] = (
        100 * ((others > rows[metrics].min()) & (others < rows[metrics].max())).mean()
    )
passed = pd.DataFrame(passed).rename_axis("metric")

plots.heat_map(passed, "% of other models within reach", None, 0)
book.figure("passed", passed)

# %% [markdown] tags=["caption"]
# **None of these metrics holds a model in its place.** The share of the other surveyed models whose value lies between
# the lowest and the highest that our edits give one function.

# %% [markdown] tags=["finding"]
# Every metric in {numref}`fooling-passed` lets the same function change places with other models, in the median with
# {glue:text}`passed`% of them. These are lower bounds: we tried ten edits with one random draw each, and aimed at no
# metric. So a metric from the weights cannot certify a model from someone who wants it to look good. The edits also
# happen innocently. Multiplying each LayerNorm's gain into the next matrix is a common step in preparing a model for
# inference, and it alone moves DistilGPT-2's `log_norm` by {glue:text}`folded`.

# %% [markdown]
# ## Honest damage
#
# Nobody shuffles a matrix by accident, but people do prune and round them. A metric that is easy to fool could still
# be a useful alarm. Here is the plainest damage, noise of a growing share of each matrix's size. BLEU on 16 captions is
# too jumpy for small changes, so we go by the loss.


# %%
def add_noise(model, share):
    for weight in inner_matrices(model):
        weight += share * weight.std() * torch.randn_like(weight)


noisy = pd.DataFrame(
    {share: trial(edited(add_noise, share)) for share in (0, 0.1, 0.2, 0.4, 0.8)}
).T
book.table("noise", noisy.drop(columns="BLEU").rename_axis("noise"), ".2f")

# %% [markdown]
# For the pretrained models we also prune the smallest weights, and round each row to fewer bits. We give the metrics
# their best chance, and compare each damaged copy with its own original.

# %%
original = edits.query("edit == 'none'").set_index("model")
damage = edits.query("keeps == 'neither'").set_index("model")
watched = ["pl_alpha", "e_tpl_beta", "exp_lambda", "stable_rank"]
before = original.loc[damage.index]
moved = 100 * (damage[watched] / before[watched] - 1)
moved = moved.assign(damage=damage["edit"], rise=damage["loss"] - before["loss"])

for ax, name in zip(plots.panels(watched, sharex=True), watched, strict=True):
    ax.set_xscale("symlog", linthresh=0.1)
    plots.scatter(moved.reset_index(), "rise", name, by="damage", ax=ax)
    ax.set_xticks([0, 0.1, 1, 10], ["0", "0.1", "1", "10"])
    ax.set(xlabel=ax.get_xlabel() and "rise in loss (nats)", ylabel="change (%)")
    ax.axhline(0, color="lightgrey", zorder=0)
book.figure("alarm", moved.assign(strength=damage["strength"]))

# %% [markdown] tags=["caption"]
# **The loss notices first.** How far four metrics have moved from their values in the undamaged model, against how far
# the loss has risen. Each point is a damaged copy of one of the models. A metric that sees the damage goes up.

# %% [markdown] tags=["finding"]
# One nat is a disaster: more than separates DistilGPT-2 from GPT-2 large. Yet up to there α and the stable rank move by
# under 3% ({numref}`fooling-alarm`). Pruning 30% of Pythia-70M costs {glue:text}`pruned_loss` nats and moves α by
# {glue:text}`pruned_alpha`. Beyond that α does rise, so it can tell a ruin from a slightly damaged copy. β is twitchy,
# and falls even under 8-bit rounding, which does no harm. `exp_lambda` follows the norm, which noise adds to and
# pruning takes from.

# %%
seen = stats.correlations(damage.reset_index(), metrics, "loss", ["model", "edit"])
seen = seen.groupby("edit").mean().T.rename_axis(index="metric", columns=None)
plots.heat_map(seen, "signed correlation with the loss", digits=1)
book.figure("damage", seen)

# %% [markdown] tags=["caption"]
# **α orders each kind of damage fairly well, and the norms depend on the kind.** How well each metric ranks the five
# strengths of one kind of damage, as a mean over the models. A negative number means that more damage looks better.

# %% [markdown]
# ## What survives
#
# The edits work because the function does not fix $V$, $O$ or the gain $g$. It does fix their product
# $O\,V\operatorname{diag}(g)$ for each head, but for the means of its rows and columns, which a LayerNorm takes out. So
# that is the natural thing to take a spectrum of. Here are the products of the encoder's heads, for the original and
# its three twins.


# %%
def head_products(model):
    for layer in model.encoder:
        one = layer.attention
        values, outputs = (
            one.value.weight.chunk(model.heads),
            one.out.weight.chunk(model.heads, dim=1),
        )
        for out, value in zip(outputs, values, strict=True):
            product = out @ value * one.norm.weight
            product = product - product.mean(0)
            yield product - product.mean(1, keepdim=True)


fixed = {
    name: genmetrics.analyze(
        {f"product{i}": p for i, p in enumerate(head_products(twin.model))},
        metrics=shown,
    ).summary
    for name, twin in ({"original": reference} | twins).items()
}
book.table("products", pd.DataFrame(fixed).T.rename_axis("edit"), ".3f")

# %% [markdown] tags=["finding"]
# They agree to every digit shown. In the pretrained models, no edit that keeps the function moves the products' α or
# stable rank by as much as 0.01%.
#
# So here is a shape that those edits cannot fake. Does it rank the [pretrained series](huggingface_series.ipynb)? A
# product's spectrum depends on the model's width even when the weights are noise, so as a control we also rank random
# products of the same shapes, in ten draws.

# %%
shapes = ["pl_alpha", "pl_ks_distance", "hill_alpha", "e_tpl_beta"]
shapes += ["e_tpl_ks_distance", "e_tpl_lambda_scaled", "stable_rank", "entropy"]
_, products = genmetrics.load_fooling()
listed = genmetrics.load_pretrained()
products = listed.drop(columns=shapes).merge(products[["hub_id", "draw", *shapes]])


def standing(models):
    return stats.in_series(models, shapes, "loss").mean()


draws = products.groupby("draw").apply(standing)  # draw 0 is the trained model
ranked = {"products": draws.loc[0], "random": draws.drop(0).mean()}
ranked = pd.DataFrame({"matrices": standing(listed)} | ranked)
plots.heat_map(ranked.rename_axis("metric"), "signed correlation with the loss")
book.figure("ranking", ranked.rename_axis("metric"))

# %% [markdown] tags=["caption"]
# **The products rank models no better than the matrices do.** The mean correlation with the loss over the book's series
# of three or more models, when a metric is taken of the matrices as stored, of the heads' products, or of random
# products (the mean of the draws).

# %% [markdown] tags=["finding"]
# The products hardly rank them ({numref}`fooling-ranking`). The products' α scores {glue:text}`product_alpha`. The best
# of the eight is the {term}`E-TPL` fit's {term}`KS distance`, at {glue:text}`product_ks`, and since random products
# point the other way in every draw, that is not just size. But it rests on three short series, and over all the causal
# models together it falls to {glue:text}`product_across`. The random column shows how little a high score proves here.
# Products that have learned nothing give `pl_ks_distance` a score of {glue:text}`random_ks`, from their dimensions
# alone.
#
# The products also pass only the first of our two tests. Shuffle a feed-forward matrix, and they stay as they were.
#
# **What to do.** Compare spectra only between models that were trained and exported in the same way. After pruning,
# quantising or converting a model, run it on some text: unchanged metrics do not show that it survived.

# %% tags=["remove-cell"]
if book.findings():
    kept = edits[edits["keeps"].isin(["both", "function"])].groupby("model")
    low, high = kept["pl_alpha"].min(), kept["pl_alpha"].max()
    wrecked = edits.query("keeps == 'spectra'").groupby("model")
    book.quote(".1f", edits, alpha_low=low["pythia-70m"], alpha_high=high["pythia-70m"])
    book.quote(
        ".1f", edits, distil_low=low["distilgpt2"], distil_high=high["distilgpt2"]
    )
    book.quote(
        ".1f",
        edits,
        loss=original["loss"]["pythia-70m"],
        wrecked=wrecked["loss"].max()["pythia-70m"],
    )
    book.check(
        (kept["loss"].agg(np.ptp) < 1e-4).all(),
        "The loss changes by less than 0.0001 nats.",
    )
    book.check((wrecked["pl_alpha"].agg(np.ptp) < 0.005).all(), "α stays put.")
    book.check(
        (wrecked["loss"].max() > np.log(50304)).all(),
        "The loss passes that of guessing.",
    )
    book.check((kept.size() == 11).all(), "We tried ten edits.")
    own = genmetrics.load_study("reference")
    alpha, bleu = same_model["pl_alpha"], same_spectra["BLEU"]
    book.quote(".1f", own, own_alpha=alpha["original"], mixed_alpha=alpha["mix_heads"])
    book.quote(".0f", own, own_bleu=bleu["original"], permuted_bleu=bleu["permute_one"])
    book.check(alpha["mix_heads"] < alpha["original"] - 1, "α has fallen.")
    book.check(
        (same_spectra[shown].agg(np.ptp) < 0.005).all(),
        "The three metrics do not move.",
    )
    ruins, margin = ratios[["permute_one", "rotate_all"]], "inverse_margin"
    unmoved = ratios.loc["path_norm"].drop("mix_heads twice")
    book.check(np.allclose(unmoved, 1, atol=0.05), "The path norm ignores them.")
    worse = (ratios["mix_heads twice"] / ruins.max(axis=1)).drop(margin)
    book.check(
        worse.min() > 2 and ruins.filter(like="pac", axis=0).min(axis=None) > 1.1,
        "Far worse.",
    )
    book.check(ruins.loc[margin].max() < 0.1, "A ruin gets a fine score.")
    gpt2 = surveyed.query("series == 'GPT-2'")
    book.quote(".2f", surveyed, gpt2_span=np.ptp(gpt2["pl_alpha"]))
    book.check(
        len(gpt2) == 4 and np.ptp(gpt2["loss"]) < 1,
        "One nat is more than separates the four GPT-2 models.",
    )
    book.check(
        (passed.max(axis=1) > 0).all(), "Every metric lets the function change places."
    )
    book.quote(".0f", edits, passed=np.median(passed))
    folded = (
        edits.query("edit == 'fold gains'").set_index("model")["log_norm"]
        - original["log_norm"]
    )
    pythia = (damage["strength"] == 0.3) & (damage.index == "pythia-70m")
    pruned = (damage[["loss", "pl_alpha"]] - before[["loss", "pl_alpha"]])[pythia].iloc[
        0
    ]
    book.quote(".2f", edits, folded=folded["distilgpt2"], pruned_loss=pruned["loss"])
    book.quote(".3f", edits, pruned_alpha=pruned["pl_alpha"])
    mild = moved.loc[moved["rise"] < 1, ["pl_alpha", "stable_rank"]]
    book.check(mild.abs().max(axis=None) < 3, "They move by under 3%.")
    harmless = moved[damage["strength"] == 8]
    book.check(
        harmless["rise"].max() < 0.01 and harmless["e_tpl_beta"].max() < -3,
        "β falls under 8-bit rounding.",
    )
    book.check(seen.loc["pl_alpha"].min() > 0.7, "α orders each kind of damage.")
    for name in ("log_norm", "exp_lambda"):
        book.check(
            seen["noise"][name] * seen["prune"][name] < 0, "It depends on the kind."
        )
    book.check(
        (pd.DataFrame(fixed).agg(np.ptp, axis=1) < 5e-4).all(),
        "They agree to every digit shown.",
    )
    drift = kept[["product_pl_alpha", "product_stable_rank"]].agg(
        lambda values: np.ptp(values) / values.mean()
    )
    book.check((drift < 1e-4).all(axis=None), "No such edit moves the products.")
    best = ranked.loc["e_tpl_ks_distance"]
    together = products.query("draw == 0").assign(series="all")
    across = stats.in_series(together, shapes, "bits_per_byte").mean()
    book.quote(
        source=surveyed,
        product_alpha=ranked["products"]["pl_alpha"],
        product_ks=best["products"],
        product_across=across[best.name],
        random_ks=ranked["random"]["pl_ks_distance"],
    )
    book.check(
        ranked["products"].idxmax() == best.name and draws[best.name][1:].max() < 0,
        "The E-TPL KS distance is the best, and not by size.",
    )
    book.check(
        ranked["products"].max() < ranked["matrices"].max(),
        "The products rank no better.",
    )
    book.check(across.max() < 0.1, "Across families none works.")
    book.check(
        len(draws) == 11 and (draws["pl_ks_distance"][1:] > 0.6).sum() >= 9,
        "Random products score high, and not by luck.",
    )
    blind = edits.query("edit == 'permute one'").set_index("model")["product_pl_alpha"]
    book.check(
        np.allclose(blind, original["product_pl_alpha"][blind.index]),
        "The products miss a shuffled matrix.",
    )

# %% [markdown]
# ## Rerun it
#
# `genmetrics fool` measures the book's models again. For a GPT-2, GPT-NeoX or Llama of your own:
#
# ```bash
# genmetrics fool my-model/ --out results
# papermill notebooks/fooling.ipynb out.ipynb -p survey results -p output figures
# ```
