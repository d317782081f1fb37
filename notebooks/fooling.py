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
# {glue:text}`loss` to {glue:text}`wrecked`. Under honest damage the loss gives the alarm long before the metrics do.

# %% [markdown]
# A metric that measures quality must pass two tests. Two models that compute the same function must get the same
# score, and a model that has been ruined must get a worse one. We put the metrics to both: first by hand, on the book's
# small translation model, and then on stored measurements of real pretrained models.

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
# And a LayerNorm's gain, which no metric looks at, can be traded against the columns of the matrices that follow it.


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
# ## On real models
#
# `genmetrics fool` makes [the same kinds of edit](../book/manual/survey.md#try-to-fool-the-metrics) in pretrained
# models, and after each one measures the loss on 20 passages of news. If the {term}`power law`'s exponent α measured
# quality, all the edits of a model would fall on one rising curve.

# %%
kinds = {"function": "same function", "spectra": "same spectra", "neither": "damaged"}
points = edits.assign(kind=edits["keeps"].map(kinds))

models = dict(list(points.groupby("model")))
for ax, rows in zip(
    plots.panels(models, height=2.6, sharey=True), models.values(), strict=True
):
    plots.scatter(
        rows, "pl_alpha", "loss", by="kind", stars=rows.query("edit == 'none'"), ax=ax
    )
book.figure("cross", points[["model", "kind", "edit", "strength", "pl_alpha", "loss"]])

# %% [markdown] tags=["caption"]
# **One loss goes with many an α, and one α with many a loss.** Each point is an edited copy of a model, and the star is
# the original. The loss is in nats per token. A smaller α is meant to be better.

# %% [markdown] tags=["finding"]
# The honestly damaged copies in {numref}`fooling-cross` roughly do, and the others form a cross. Along the flat arm the
# loss changes by less than 0.0001 nats, while α runs from {glue:text}`alpha_low` to {glue:text}`alpha_high` in
# Pythia-70M and from {glue:text}`distil_low` to {glue:text}`distil_high` in DistilGPT-2. For scale, our four GPT-2
# models, from the worst to the best, lie within {glue:text}`gpt2_span` of each other. On the upright arm α stays put
# while the loss passes 10.8 nats, which is what guessing tokens at random would score.
#
# Is α a special case? For each metric we count how many of the other surveyed models lie inside the range that the
# edits reach. Our edited model can be ranked above or below each of them, as we please.

# %%
twins_of = edits[edits["keeps"].isin(["both", "function"])].groupby(["hub_id", "model"])
passed = {}
for (hub_id, name), rows in twins_of:
    others = surveyed.loc[surveyed["hub_id"] != hub_id, metrics]
    passed[name] = (
        100 * ((others > rows[metrics].min()) & (others < rows[metrics].max())).mean()
    )
passed = pd.DataFrame(passed).rename_axis("metric")

plots.heat_map(passed, "% of the other models that it can pass", None, 0)
book.figure("passed", passed)

# %% [markdown] tags=["caption"]
# **No metric holds a model in its place.** The share of the other surveyed models whose value lies between the lowest
# and the highest that our edits give one function.

# %% [markdown] tags=["finding"]
# Every metric in {numref}`fooling-passed` lets the same function change places with other models, in the median with
# {glue:text}`passed`% of them. These are lower bounds: we tried ten edits with one random draw each, and aimed at no
# metric. So a metric from the weights cannot certify a model from someone who wants it to look good. The edits also
# happen innocently. Folding the gains into the next matrix is a common step in preparing a model for inference, and it
# alone moves DistilGPT-2's `log_norm` by {glue:text}`folded`.

# %% [markdown]
# ## Honest damage
#
# Nobody shuffles a matrix by accident, but people do prune and round them. A metric that is easy to fool could still
# be a useful alarm. Here is the plainest damage, noise of a growing share of each matrix's size.


# %%
def add_noise(model, share):
    for weight in inner_matrices(model):
        weight += share * weight.std() * torch.randn_like(weight)


noisy = pd.DataFrame(
    {share: trial(edited(add_noise, share)) for share in (0, 0.1, 0.2, 0.4, 0.8)}
).T
book.table("noise", noisy.rename_axis("noise"), ".2f")

# %% [markdown]
# For the pretrained models we also prune the smallest weights, and round each row to fewer bits. To put the metrics on
# one scale, we count each change in standard deviations of that metric among the surveyed models, and sign it so that
# positive is an alarm.

# %%
original = edits.query("edit == 'none'").set_index("model")
damage = edits.query("keeps == 'neither'").set_index("model")
change = stats.oriented(original, metrics).loc[damage.index] - stats.oriented(
    damage, metrics
)
damage = damage[["edit", "strength"]].assign(
    rise=damage["loss"] - original["loss"][damage.index],
    **change / surveyed[metrics].std(),
)

broken = (
    damage[damage["rise"] > 1].groupby(["model", "edit"]).first()
)  # the mildest damage that costs a nat
alarm = (
    broken.groupby("edit")[metrics].mean().T.rename_axis(index="metric", columns=None)
)
plots.heat_map(alarm, "alarm, in standard deviations between models", (-1.5, 1.5))
book.figure("alarm", broken)

# %% [markdown] tags=["caption"]
# **The loss notices first.** How far each metric has moved at the mildest noise, pruning or rounding that raises the
# loss by more than one nat, as a mean over the models. A negative number means that the damaged model looks better.

# %% [markdown] tags=["finding"]
# Sixteen captions make BLEU jumpy, so read the reference model's table by its loss. It rises at every step, while α
# wanders up and down.
#
# The real models tell the same story ({numref}`fooling-alarm`). Our strengths are coarse, so each copy there has lost
# over two nats. Even one is a disaster, more than separates DistilGPT-2 from GPT-2 large. By then the median metric has
# moved by {glue:text}`alarm` standard deviations, so nobody who saw only the damaged model could tell it from a healthy
# one. α does lean the right way, by {glue:text}`alpha_alarm` on average. The metric that moves most, `e_tpl_beta`, says
# that the model has improved.

# %% [markdown]
# ## What survives
#
# The edits work because the function does not fix $V$, $O$ or the gain $g$. It does fix their product
# $O\,V\operatorname{diag}(g)$ for each head, so that is the natural thing to take a spectrum of. Here are the products
# of the encoder's heads, for the original and its three twins.


# %%
def head_products(model):
    for layer in model.encoder:
        one = layer.attention
        values, outputs = (
            one.value.weight.chunk(model.heads),
            one.out.weight.chunk(model.heads, dim=1),
        )
        yield from (
            out @ value * one.norm.weight
            for out, value in zip(outputs, values, strict=True)
        )


fixed = {
    name: genmetrics.analyze(
        {f"product{i}": p for i, p in enumerate(head_products(twin.model))},
        metrics=shown,
    ).summary
    for name, twin in ({"original": reference} | twins).items()
}
book.table("products", pd.DataFrame(fixed).T.rename_axis("edit"), ".3f")

# %% [markdown] tags=["finding"]
# They agree to every digit shown. In the pretrained models, where we also take out the mean that a LayerNorm ignores,
# no edit that keeps the function moves the products' α or stable rank by as much as 0.01%.
#
# So here is a shape that those edits cannot fake. Does it rank models? Every head in our series has 64 dimensions, so
# each product has 64 eigenvalues, however large the model. As a control we take products of random matrices of the same
# shapes.

# %%
shapes = ["pl_alpha", "pl_ks_distance", "hill_alpha", "e_tpl_beta"]
shapes += ["e_tpl_ks_distance", "e_tpl_lambda_scaled", "stable_rank", "entropy"]
_, products = genmetrics.load_fooling()
tables = {"matrices": genmetrics.load_pretrained()}
for name, weights in [("products", "trained"), ("random", "random")]:
    found = products.loc[products["weights"] == weights, ["hub_id", *shapes]]
    tables[name] = tables["matrices"].drop(columns=shapes).merge(found)

ranked = pd.DataFrame(
    {
        name: stats.in_series(table, shapes, "loss").mean()
        for name, table in tables.items()
    }
)
together = tables["products"].assign(series="all")
ranked["across"] = stats.in_series(together, shapes, "bits_per_byte").mean()
plots.heat_map(ranked.rename_axis("metric"), "signed correlation with the loss")
book.figure("ranking", ranked.rename_axis("metric"))

# %% [markdown] tags=["caption"]
# **A shape that cannot be faked does not rank models any better.** The first three columns are means over the book's
# series of three or more models: for the matrices as stored, for the heads' products, and for products of random
# matrices. The last is for the products again, over all the causal models together and against bits per byte.

# %% [markdown] tags=["finding"]
# The products hardly rank them ({numref}`fooling-ranking`). The products' α scores {glue:text}`product_alpha`. The best
# of the eight is the {term}`E-TPL` fit's {term}`KS distance`, at {glue:text}`product_ks`, and since random products
# point the other way that is not just size. But it rests on three short series, and across families it falls to
# {glue:text}`product_across`. The control has a lesson of its own: on pure noise `pl_ks_distance` scores
# {glue:text}`random_ks`, just what it scores on the trained matrices.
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
    book.check(broken["rise"].min() > 2, "Each has lost over two nats.")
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
    book.quote(
        ".2f",
        edits,
        folded=folded["distilgpt2"],
        alarm=np.median(alarm.abs()),
        alpha_alarm=alarm.loc["pl_alpha"].mean(),
    )
    book.check(
        noisy["loss"].is_monotonic_increasing
        and not noisy["pl_alpha"].is_monotonic_increasing,
        "α wanders.",
    )
    book.check(
        np.median(alarm.abs()) < 0.3 and alarm.loc["pl_alpha"].mean() > 0,
        "The loss notices first.",
    )
    book.check(
        alarm.mean(axis=1).abs().idxmax()
        == alarm.mean(axis=1).idxmin()
        == "e_tpl_beta",
        "β says that it improved.",
    )
    book.check(
        (pd.DataFrame(fixed).agg(np.ptp, axis=1) < 5e-4).all(),
        "They agree to every digit shown.",
    )
    moved = kept[["product_pl_alpha", "product_stable_rank"]].agg(
        lambda values: np.ptp(values) / values.mean()
    )
    book.check((moved < 1e-4).all(axis=None), "No such edit moves the products.")
    best = ranked.loc["e_tpl_ks_distance"]
    book.quote(
        source=surveyed,
        product_alpha=ranked["products"]["pl_alpha"],
        product_ks=best["products"],
        product_across=best["across"],
        random_ks=ranked["random"]["pl_ks_distance"],
    )
    book.check(
        ranked["products"].idxmax() == best.name and best["random"] < 0,
        "The E-TPL KS distance is the best, and not by size.",
    )
    book.check(
        ranked["products"].max() < ranked["matrices"].max(),
        "The products rank no better.",
    )
    book.check(ranked["across"].max() < 0.1, "Across families none works.")
    book.check(
        np.isclose(*ranked.loc["pl_ks_distance", ["matrices", "random"]]),
        "Random products tie with it.",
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
