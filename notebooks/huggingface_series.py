# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can a metric rank pretrained models?

# %% [markdown] tags=["finding"]
# **No better than counting its parameters.** In every series that we measured the larger model is the better one. Two
# measures of how well a tail fits come close to that record, and most metrics change sign from one series to the next.
# Across three families, the advertised size correlates with quality at {glue:text}`across_advertised`, the best metric
# at {glue:text}`across_best`, and the power law's well-known exponent α at {glue:text}`across_alpha`. But that is nine
# models, and so few can embarrass a metric and cannot vindicate one.

# %% [markdown]
# A downloaded model is the case that these metrics were made for: you have its weights and none of its training data.
# {cite:t}`yang2022` take series of models that differ in size, assume that the larger is the better, and ask whether a
# metric agrees. We also measure which is better, add newer series, and compare across them. The metrics are those of
# the paper that need only a spectrum; its path norm overflows for several of these models.

# %% tags=["parameters"]
survey = None  # the --out of `genmetrics survey`; None takes the book's survey
metrics = None  # names from the catalogue, or "all"; None takes the paper's metrics that need only the weights
extra = None  # your own metrics: {name: function of the eigenvalues}, or a Python file of such functions
output = None  # a folder for the figures and tables

# %%
import numpy as np
import pandas as pd

import genmetrics
from genmetrics import book, claims, plots, stats

book.start("huggingface_series", output, survey=survey)
listed = genmetrics.load_pretrained(survey, extra)  # a row per series and model
models = listed.query("measured and series != 'Smaller BERT'")  # those come last
models = models.assign(millions=[float(f"{n / 1e6:.3g}") for n in models["parameters"]])
catalogue = genmetrics.catalogue()
usual = [
    name
    for name in catalogue.query("origin == 'paper'").index
    if name in listed and name != "path_norm"
]
metrics = book.metrics(metrics, usual, listed)
book.evidence(listed)

# %% [markdown]
# ## The models
#
# The loss is in nats per scored token on 100 passages of English news. It can be compared only within a series, since
# tokenizers and tasks differ. Models that predict the next token also get their bits per byte of text, which can be
# compared between any two. Task heads are left out of the metrics and of the size, as only some files carry them. That
# includes an output matrix which is not tied to the embedding, so Pythia-70M counts as 45 million.

# %%
brief = models.assign(millions=models["millions"].round().astype(int))
book.table(
    "models", brief[["model", "millions", "loss", "bits_per_byte", "pl_alpha"]], ".2f"
)

# %% [markdown]
# This is how much of each series was measured. `genmetrics survey "NAME"` tries for the rest of one.

# %%
counts = listed.groupby("series", sort=False).agg(
    listed=("model", "size"),
    measured=("measured", "sum"),
    beyond_paper=("beyond_paper", "sum"),
)
book.table("coverage", counts)

# %% [markdown] tags=["finding"]
# We could download only {glue:text}`papers` of the paper's 51 models, which leaves two of its series long enough to
# rank: GPT-2 and T5. We add eight newer models, and keep them out of the verdicts on its claims. Flan-T5 was tuned to
# follow instructions and no longer to fill in gaps, so its loss is high and says little about how useful it is.

# %% [markdown]
# ## Is the larger model the better one?
#
# Every model of a series saw the same passages, so we can compare each with the one before it, passage by passage.

# %%
scored = models.dropna(subset="loss")
changes = {}
for _, members in scored.groupby("series", sort=False):
    nats = pd.DataFrame(list(members["passage_nats"]), members["model"]).T
    tokens = members["passage_tokens"].map(np.mean).to_numpy()
    changes |= (nats / tokens).diff(axis=1).iloc[:, 1:].to_dict("series")

changes = pd.DataFrame(changes).rename_axis("passage")
steps = stats.summary(changes, ["passage"], limits=(-np.inf, np.inf))
steps = steps.loc[changes.columns].drop(columns="n").rename_axis("step up to")
book.table("loss-steps", steps.rename(columns={"value": "change in loss"}), ".2f")

# %% [markdown] tags=["finding"]
# Every step up lowers the loss, and no 95% interval comes near zero. So the paper's assumption is sound here. It also
# means that the test is a weak one: anything that follows the size of a model will score +1 or −1, whatever it knows
# about quality, and the size itself cannot lose.

# %% [markdown]
# ## Within a series
#
# In each series of three or more models we take each metric's {term}`signed correlation` with the loss. The
# {term}`baseline` to beat is the number of parameters, which needs no eigenvalues.

# %%
competitors = [*metrics, "parameters"]
rho = stats.in_series(listed, competitors, "loss")  # a row per series
by_series = rho.T.assign(mean=rho.mean()).sort_values(
    "mean", ascending=False, kind="stable"
)

plots.heat_map(
    by_series.rename_axis(columns=None), "signed rank correlation with the loss"
)
book.figure(
    "by-series",
    by_series.rename_axis("metric"),
    "No series has three models with a loss.",
)

# %% [markdown] tags=["caption"]
# **Under the papers' fit no metric matches the parameter count, and most change sign between series.** The correlation
# of each metric with the held-out loss, series by series.

# %% [markdown] tags=["finding"]
# Look at the rows for λ in {numref}`huggingface_series-by-series`. `e_tpl_lambda` is the paper's showcase for following
# training. It ranks GPT-2 and T5 exactly backwards, and then ranks Pythia perfectly. `pl_alpha`, the number that
# WeightWatcher made popular, averages {glue:text}`alpha`. A metric whose sign depends on the family cannot be used on a
# family that you have not already tested.
#
# The two {term}`KS distances <KS distance>`, which say how well a law fits the {term}`tail`, do best, at
# {glue:text}`pl_ks` and {glue:text}`e_tpl_ks`. Each is perfect under one of the [other ways to
# fit](spectra.ipynb#the-choices-behind-a-number) a tail. Bear in mind that chance puts three models in perfect order
# one time in six.

# %%
shown = ["pl_alpha", "pl_ks_distance", "e_tpl_lambda", "log_norm"]
sized = models[
    models.duplicated("series", keep=False) | models["bits_per_byte"].notna()
]
for ax, name in zip(plots.panels(len(shown), sharex=True), shown, strict=True):
    plots.lines(
        sized,
        "millions",
        name,
        by="series",
        log="xy" if "lambda" in name else "x",
        ax=ax,
    )
book.figure(
    "by-size",
    sized[["series", "model", "millions", *shown]],
    "No series has two measured models.",
)

# %% [markdown] tags=["caption"]
# **The KS distance falls with size, and the others mostly tell the families apart.** Four metrics against the number of
# parameters, in millions. For each, smaller is meant to be better.

# %% [markdown] tags=["finding"]
# {numref}`huggingface_series-by-size` suggests why the KS distance does well. A wider matrix has more eigenvalues, and
# a larger sample lies closer to the curve that is fitted to it; this ranks widths [even in pure noise](controls.ipynb).
# Two pairs of equal width leave the matter open. DistilGPT-2 is GPT-2 at half the depth and clearly
# worse, yet its KS distance is the same, {glue:text}`distil_ks` against {glue:text}`gpt2_ks`. ALBERT's second version
# is better than its first at the same size, and there {glue:text}`albert` of the thirteen metrics are right, α among
# them.
#
# The other panels are ruled by who trained the model. Pythia's λ is {glue:text}`lambda_ratio` times GPT-2's at the same
# size, because its weights are smaller. SmolLM2 has by far the highest α, above {glue:text}`smol_alpha`, which is meant
# to mark a poorly trained model. No model of its size here is better.

# %% [markdown]
# (pretrained-claims)=
# ## The paper's comparison
#
# The paper takes the listed order for the truth. It averages the correlation over its series, and counts how often the
# model that a metric ranks first is the best. We do the same on its models alone, and add the scores that their
# publishers report, where they do.

# %%
papers = listed.query("not beyond_paper")
by_order = stats.in_series(papers, competitors, "order")
ordered = papers[papers["measured"] & papers["series"].isin(by_order.index)]
picked = stats.regret(ordered, competitors, "order", among="model")
found = {
    "listed order": by_order.mean().sort_values(ascending=False, kind="stable"),
    "best picked": (picked == 0).mask(picked.isna()).astype(float).mean(),
    "published": stats.in_series(papers, competitors, "published").mean(),
}
for ax, values in zip(
    plots.panels(found, columns=3, sharey=True), found.values(), strict=True
):
    plots.intervals(
        values.to_frame("value"), "mean correlation, or share of the series", ax=ax
    )
book.figure(
    "paper",
    pd.DataFrame(found).rename_axis("metric"),
    "None of the paper's series has three measured models.",
)

# %% [markdown] tags=["caption"]
# **On the paper’s own models one metric ties with the parameter count.** The mean correlation with the listed order,
# the share of series in which a metric picks the last model, and the mean correlation with the published score. Compare
# the paper's Fig. 11a.

# %% [markdown] tags=["finding"]
# These are the paper's models alone, so GPT-2's series is without DistilGPT-2. Both λ metrics score −1 in
# {numref}`huggingface_series-paper`, and `pl_ks_distance` scores +1. The paper finds that shape beats scale on
# pretrained models, and here scale beats shape. It also finds that the power law beats the truncated one, and we agree,
# though mostly because λ counts against the latter. But each point is the mean of two series, or of one for the
# published scores, so we give no interval and the claim stays open.

# %% [markdown]
# The paper's 24 smaller BERTs form a grid of four widths and six depths, which can show which of the two a metric
# responds to. It finds the {term}`E-TPL` fit's {term}`KS distance` right about both, and λ wrong about depth.

# %% tags=["hide-input"]
grid = listed.query("measured and series == 'Smaller BERT'")
grid = grid.join(
    grid["model"].str.extract(r"L-(?P<depth>\d+)_H-(?P<width>\d+)").astype(float)
)
drawn = ["e_tpl_ks_distance", "e_tpl_lambda", "loss"]
for ax, name in zip(plots.panels(len(drawn)), drawn, strict=True):
    plots.lines(grid, "depth", name, by="width", ax=ax)
lacking = f"The paper's Fig. 11b-c needs that grid, of which this survey has {len(grid)} of 24 models."
book.figure(
    "grid",
    grid[["model", "depth", "width", *drawn]] if len(grid) > 2 else grid[:0],
    lacking,
)

# %% [markdown] tags=["caption"]
# Two metrics and the loss of the smaller BERTs, by depth and width. Compare the paper's Fig. 11b-c.

# %%
judged = claims.judge(["shape_leads_on_pretrained", "smaller_berts"], survey=survey)
book.verdicts(judged)

# %% [markdown]
# ## Across families
#
# Within a series you need no metric: you take the largest model that you can afford. The real question is which of two
# models from different makers is better. For the models that predict the next token, bits per byte give the answer.

# %%
causal = models.dropna(subset="bits_per_byte").drop_duplicates("hub_id")
views = ["millions", "pl_alpha", "pl_ks_distance", "e_tpl_lambda"]
for ax, name in zip(plots.panels(len(views), sharey=True), views, strict=True):
    plots.scatter(sized, name, "bits_per_byte", by="series", ax=ax)
book.figure(
    "across", causal[["model", "bits_per_byte", *views]], "No model has bits per byte."
)

# %% [markdown] tags=["caption"]
# **Size lines the families up, and the metrics scatter them.** Bits per byte, where lower is better, against the
# parameters in millions and three metrics. More parameters should give a falling line, and a metric that works a rising
# one.

# %%
across = (
    stats.correlations(causal.assign(all=1), competitors, "bits_per_byte", ["all"])
    .mean()
    .sort_values(ascending=False)
)
plots.intervals(across.to_frame("value"), "signed rank correlation with bits per byte")
book.figure(
    "across-ranking",
    across.rename_axis("metric").rename("correlation"),
    "This needs three models with bits per byte.",
)

# %% [markdown] tags=["caption"]
# **No metric beats the parameter count across families.** The correlation with bits per byte, over all the causal
# models together.

# %% [markdown] tags=["finding"]
# In {numref}`huggingface_series-across` the three families lie close to one curve against their size, and apart against
# each metric. Our count scores {glue:text}`across_parameters`, but it is lucky. It leaves out Pythia's separate output
# matrix, which makes two near-ties with GPT-2 and wins them both. The sizes in the models' names score
# {glue:text}`across_advertised`: Pythia-160M and Pythia-410M each lose to two smaller models.
#
# The best metric in {numref}`huggingface_series-across-ranking` is `e_tpl_beta`, which ranks T5 backwards. Under the
# `textbook` fit it is the E-TPL KS distance, at {glue:text}`across_textbook`, level with the advertised size. At the
# other end, `stable_rank` scores {glue:text}`across_stable`, because it grows with the width.
#
# Nine models show little. Chance alone takes a correlation past ±0.7 about one time in twenty, we tried thirteen
# metrics under three fits, and the models are three families, not nine independent draws. All of them are small, and
# scored on one kind of text, which they may have seen.
#
# **What to do.** To choose between downloaded models, run them on a few pages of your own text, as [](your_model.ipynb)
# does. If you cannot run them, take one that is much larger. Between models of similar size, we found nothing to rely
# on.

# %% tags=["remove-cell"]
if book.findings():
    book.quote(
        ".0f",
        papers=papers.drop_duplicates("hub_id")["measured"].sum(),
    )
    book.check(
        set(by_order.index) == {"GPT-2", "T5"},
        "Two of the paper's series are long enough.",
    )
    book.check(models["beyond_paper"].sum() == 8, "We add eight newer models.")
    book.check((steps["high"] < -0.05).all(), "Every step up lowers the loss.")
    mean = rho.mean()
    book.check(
        mean[metrics].max() < mean["parameters"] == 1,
        "No metric matches the parameter count.",
    )
    book.check(
        (rho[metrics].min() * rho[metrics].max() < 0).mean() > 0.5,
        "Most change sign between series.",
    )
    book.check(
        rho["e_tpl_lambda"].to_dict() == {"GPT-2": -1, "Pythia": 1, "T5": -1},
        "λ ranks two series backwards.",
    )
    book.check(
        list(by_series.index[1:3]) == ["pl_ks_distance", "e_tpl_ks_distance"],
        "The KS distances do best.",
    )
    book.quote(
        alpha=mean["pl_alpha"],
        pl_ks=mean["pl_ks_distance"],
        e_tpl_ks=mean["e_tpl_ks_distance"],
    )
    one = models.set_index("model")
    ks, rate, size, bits = (
        one[name]
        for name in ("pl_ks_distance", "e_tpl_lambda", "parameters", "bits_per_byte")
    )
    book.quote(".4f", distil_ks=ks["DistilGPT-2"], gpt2_ks=ks["GPT2"])
    book.quote(".0f", lambda_ratio=rate["Pythia-160M"] / rate["GPT2"])
    better = (
        stats.oriented(one, metrics)
        .loc[["ALBERT-base-v1", "ALBERT-base-v2"]]
        .diff()
        .iloc[1]
        > 0
    )
    book.quote(".0f", albert=better.sum())
    book.check(better["pl_alpha"], "α is right about ALBERT.")
    for name, rule in (("pl_ks_distance", "textbook"), ("e_tpl_ks_distance", "median")):
        scores = stats.in_series(stats.under_rule(listed, rule), [name], "loss")
        book.check((scores == 1).all(axis=None), "Each is perfect under another fit.")
    smol = one["series"] == "SmolLM2"
    book.quote(".0f", smol_alpha=one["pl_alpha"][smol].min() // 1)
    book.check(
        one["pl_alpha"][smol].min() > one["pl_alpha"][~smol].max(),
        "SmolLM2 has the highest α.",
    )
    book.check(
        all(bits[size < 1.2 * size[name]].idxmin() == name for name in one.index[smol]),
        "It is the best of its size.",
    )
    order = found["listed order"]
    book.check(
        (order[["e_tpl_lambda", "exp_lambda"]] == -1).all(), "Both λ metrics score −1."
    )
    book.check(
        list(order.index[order == 1]) == ["pl_ks_distance", "parameters"],
        "One metric ties with the count.",
    )
    against, agreeing = (
        judged["shape_leads_on_pretrained"]
        .findings.groupby("part", sort=False)["value"]
        .first()
    )
    book.check(against < 0 < agreeing, "Scale beats shape, and PL beats E-TPL.")
    refitted = stats.under_rule(causal, "textbook").assign(all=1)
    textbook = stats.correlations(refitted, metrics, "bits_per_byte", ["all"]).mean()
    advertised = -causal["size"].corr(causal["bits_per_byte"], "spearman")
    book.check(
        textbook.idxmax() == "e_tpl_ks_distance"
        and np.isclose(textbook.max(), advertised),
        "It is level with the advertised size.",
    )
    for name in ("Pythia-160M", "Pythia-410M"):
        smaller = bits[one["size"] < one["size"][name]]
        book.check((smaller < bits[name]).sum() == 2, "It loses to two smaller models.")
    book.quote(
        across_advertised=advertised,
        across_textbook=textbook.max(),
        across_parameters=across["parameters"],
        across_best=across[metrics].max(),
        across_alpha=across["pl_alpha"],
        across_stable=across["stable_rank"],
    )
    book.check(
        list(across.index[:2]) == ["parameters", "e_tpl_beta"]
        and rho["e_tpl_beta"]["T5"] == -1,
        "The count leads, and then β.",
    )
    book.check(
        across[metrics].abs().idxmax() == across.idxmin() == "stable_rank",
        "stable_rank is the strongest.",
    )
    book.check(
        (len(causal), len(metrics)) == (9, 13), "Nine models and thirteen metrics."
    )
    ties = (
        size[["GPT2", "GPT2-medium"]].to_numpy() / size[["Pythia-160M", "Pythia-410M"]]
    )
    book.check(ties.between(1, 1.01).all(), "It wins two near-ties.")

# %% [markdown]
# ## Rerun it
#
# List your models in a [series file](../book/manual/survey.md), survey them into a folder, and pass that folder:
#
# ```bash
# genmetrics survey --series-file mine.csv --out results
# papermill notebooks/huggingface_series.ipynb out.ipynb -p survey results -p output figures
# ```
