# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Verdicts

# %% [markdown] tags=["finding"]
# **Of sixteen claims, {glue:text}`holds` holds, {glue:text}`fails` does not, and {glue:text}`open` are inconclusive.**
# Claims 4 and 6 hold, wholly or in part, with the paper's signs, and not when a metric's direction is learned from
# data. Claims 1 and 16 hold under the papers' way of fitting a tail, and are open under another. Claim 5 misses by a
# hair. For most of the rest our evidence is too thin. All are judged on runs trained as in the papers, with Adam and no
# weight decay.

# %% [markdown]
# Each claim has a rule in code, which gives an estimate with a 95% {term}`interval`. A part of a claim **holds** if the
# whole interval is where the claim needs it, and **does not hold** if none of it is. Anything else is **inconclusive**,
# as is an interval that clears its limit so narrowly that it is *too close to call*. Where a part can be read in
# several ways, the readings must agree. A claim holds if all its parts do, and does not hold if any part does not. A
# *provisional* verdict rests on only some of the planned runs or models.
# [Methods](../book/manual/methods.md#when-the-rules-were-written) says when the rules were written, and what changed
# afterwards.

# %% tags=["parameters"]
study = None  # a study or a folder of results, or a list; None takes the book's runs
metrics = None  # the candidates for the advice; None takes all that need only weights
target = "test_bleu"  # what the advice is about; the claims have their own targets
output = None  # a folder for the figures and tables

# %%
import genmetrics
from genmetrics import book, claims

study = book.start("verdicts", output, study, metrics=metrics)
suite = ["main", "large-rates", "seeds", "thesis"]  # for the claims
suite += ["interventions", "equal-steps"]  # for the advice
runs = genmetrics.load_study(study or suite)
target = book.target(target, runs)
book.evidence(runs, genmetrics.load_pretrained())

judged = claims.judge(claims.names(), study)
book.verdicts(judged, brief=True)

# %% [markdown]
# ## Which metric, when
#
# For each kind of comparison, here is the metric from the weights with the highest mean {term}`signed correlation` with
# quality, beside the guess that more is better or, of two optimisers, that the winner of our pilot wins again. The
# metric was picked on the models that score it, so expect less from it on yours. [](scorecard.ipynb) has all of them.

# %%
scores = genmetrics.scorecard(metrics=metrics, study=study, target=target)
score = scores.set_index(["situation", "metric"])["correlation"].unstack(sort=False)
rivals = score[scores["metric"][scores["baseline"]].unique()]
own = score.drop(columns=rivals.columns).dropna(how="all")

advice = own.idxmax(axis=1).to_frame("best metric").assign(score=own.max(axis=1))
book.table("advice", advice.join(rivals.filter(["guess", "val_bleu"])), ".2f")

# %% [markdown] tags=["finding"]
# Read the two middle columns together. The best metric keeps changing, and its score is near the guess's, or the
# guess's with the sign reversed. Where several tie, the table names one. To pick the right row you must already know
# what differs between your models and whether more of it helps, and then you do not need the metric. The [first
# page](overview.ipynb#what-to-use-when) says what to use in its place.

# %% [markdown]
# ## The claims, one by one
#
# Open a card for its rule and estimates. `peak`, `median` and `textbook` are
# [three ways to fit a tail](spectra.ipynb#the-choices-behind-a-number).


# %%
def card(rule):
    book.verdicts({rule: judged[rule]})


# %% [markdown]
# (claim-1)=
# ### 1. The truncated law fits better
#
# Evidence: [](spectra.ipynb#which-law-fits), and {numref}`spectra-examples`.

# %% tags=["remove-input"]
card("truncation_fits_better")

# %% [markdown] tags=["finding"]
# True under the papers' convention, but just as true of untrained weights. Under `textbook`, too few of our matrices
# have α > 4 to judge.

# %% [markdown]
# (claim-2)=
# ### 2. Better optima have heavier tails
#
# Evidence: [](optimal_models.ipynb#the-optimum-of-each-group), and {numref}`optimal_models-optima`.

# %% tags=["remove-input"]
card("best_models_have_heavy_tails")

# %% [markdown] tags=["finding"]
# The estimates lean the paper's way under every reading, but five optima cannot settle it.

# %% [markdown]
# (claim-3)=
# ### 3. λ tracks training, and sees overfitting
#
# Evidence: [](time_wise.ipynb#one-metric-a-few-runs), and {numref}`time_wise-tracks`.

# %% tags=["remove-input"]
card("lambda_tracks_training")

# %% [markdown] tags=["finding"]
# λ does track BLEU while BLEU rises, unless [weight decay](interventions.ipynb) shrinks the weights. In the runs that
# overfit it seldom turns, but they are too few for a firm no.

# %% [markdown]
# (claim-4)=
# ### 4. Shape beats scale in time
#
# Evidence: [](time_wise.ipynb#every-metric-every-run), and {numref}`time_wise-ranking`.

# %% tags=["remove-input"]
card("shape_leads_in_time")

# %% [markdown] tags=["finding"]
# It holds with the paper's signs, and turns round once the norm may be read backwards. The sign is the whole of the
# result.

# %% [markdown]
# (claim-5)=
# ### 5. Scale follows the gap in time
#
# Evidence: [](time_wise.ipynb#every-metric-every-run), and {numref}`time_wise-ranking`.

# %% tags=["remove-input"]
card("scale_follows_gap_in_time")

# %% [markdown] tags=["finding"]
# It holds under five readings of six, because the norm and the gap both grow with time. Under the sixth the interval
# ends so near zero that the bootstrap's own randomness decides.

# %% [markdown]
# (claim-6)=
# ### 6. Shape beats scale across settings
#
# Evidence: [](hyperparameter_slices.ipynb#learning-rate), and {numref}`hyperparameter_slices-rate`.

# %% tags=["remove-input"]
card("shape_leads_across_settings")

# %% [markdown] tags=["finding"]
# With the paper's signs it holds for width and sample size, though for width untrained weights do as well. With learned
# signs no lead is clear.

# %% [markdown]
# (claim-7)=
# ### 7. Normalising helps the scale metrics
#
# Evidence: [](hyperparameter_slices.ipynb#amount-of-data), and {numref}`hyperparameter_slices-samples-normalised`.

# %% tags=["remove-input"]
card("normalising_helps")

# %% [markdown] tags=["finding"]
# It holds, since dividing by the sample size tells the metric the answer.

# %% [markdown]
# (claim-8)=
# ### 8. Scale follows the gap across settings
#
# Evidence: [](hyperparameter_slices.ipynb#width), and {numref}`hyperparameter_slices-width`.

# %% tags=["remove-input"]
card("scale_follows_gap_across_settings")

# %% [markdown] tags=["finding"]
# It holds for rate and width. For sample size the estimate has the other sign, and its interval only just reaches zero.

# %% [markdown]
# (claim-9)=
# ### 9. Too-large rates bring Simpson's paradox
#
# Evidence: [](simpsons_paradox.ipynb#when-the-groups-disagree), and {numref}`simpsons_paradox-each-rate`.

# %% tags=["remove-input"]
card("large_rates_reverse_trends")

# %% [markdown] tags=["finding"]
# Trends do reverse at large rates, but the count of strict paradoxes is too noisy to tell.

# %% [markdown]
# (claim-10)=
# ### 10. Depth moves only the products
#
# Evidence: [](hyperparameter_slices.ipynb#depth), and {numref}`hyperparameter_slices-depth`.

# %% tags=["remove-input"]
card("depth_moves_only_products")

# %% [markdown] tags=["finding"]
# The products do grow with depth. But on our small samples, and at depths from 1 to 5 against the papers' 4 to 8, depth
# costs BLEU. The cost shrinks as the sample grows.

# %% [markdown]
# (claim-11)=
# ### 11. Shape beats scale on pretrained models
#
# Evidence: [](#pretrained-claims).

# %% tags=["remove-input"]
card("shape_leads_on_pretrained")

# %% [markdown] tags=["finding"]
# We could measure only two of the paper's eight series, and an interval needs three. On those two scale leads shape,
# against the paper, and the power law leads E-TPL, with it.

# %% [markdown]
# (claim-12)=
# ### 12. The smaller BERTs
#
# Evidence: [](#pretrained-claims).

# %% tags=["remove-input"]
card("smaller_berts")

# %% [markdown] tags=["finding"]
# We could obtain too few of these 24 models to say anything.

# %% [markdown]
# (claim-13)=
# ### 13. The margin stays negative
#
# Evidence: [](margins.ipynb#the-margin), and {numref}`margins-margin`.

# %% tags=["remove-input"]
card("margin_stays_negative")

# %% [markdown] tags=["finding"]
# It does in most of our runs, but not clearly in nine out of ten: small models can memorise their data.

# %% [markdown]
# (claim-14)=
# ### 14. Trends survive a shift
#
# Evidence: [](out_of_distribution.ipynb#in-time), and {numref}`out_of_distribution-in-time`.

# %% tags=["remove-input"]
card("trends_survive_shift")

# %% [markdown] tags=["finding"]
# They carry over, and are hardly weaker. But the shift here is mostly from captions to other captions.

# %% [markdown]
# (claim-15)=
# ### 15. β ranks the best models
#
# Evidence: [](optimal_models.ipynb#the-best-actual-run), and {numref}`optimal_models-best-runs`.

# %% tags=["remove-input"]
card("beta_ranks_the_best")

# %% [markdown] tags=["finding"]
# Five best models leave an interval that covers nearly everything, and we see no opposite trends.

# %% [markdown]
# (claim-16)=
# ### 16. α beats β in time
#
# Evidence: [](time_wise.ipynb#the-thesiss-version), and {numref}`time_wise-thesis-ranking`.

# %% tags=["remove-input"]
card("alpha_beats_beta_in_time")

# %% [markdown] tags=["finding"]
# It holds only under the papers' convention, which pins β at its limit in most fits. Under `textbook` the difference
# vanishes.

# %% [markdown]
# Those are the papers' claims. [Our own seven predictions](interventions.ipynb#our-seven-predictions) are judged in the
# same way.

# %% tags=["remove-cell"]
if book.findings():
    words = [one.verdict for one in judged.values()]
    counts = map(words.count, ["holds", "does not hold", "inconclusive"])
    book.quote(".0f", **dict(zip(["holds", "fails", "open"], counts)))
    settled = {
        one.number: one.verdict
        for one in judged.values()
        if one.verdict != "inconclusive"
    }
    book.check(
        settled == {7: "holds", 10: "does not hold"},
        "7 holds, and 10 does not.",
    )
    split = [
        one.number for one in judged.values() if "depends on the reading" in one.remarks
    ]
    book.check(split == [1, 3, 4, 6, 16], "These depend on the reading.")
    words = judged["scale_follows_gap_in_time"].findings["verdict"]
    book.check(
        sorted(words) == ["holds"] * 5 + ["too close to call"],
        "Claim 5 misses by a hair.",
    )
    series = judged["shape_leads_on_pretrained"].findings.iloc[0]
    book.check(series["n"] == 2 and series["value"] < 0, "On two series, scale leads.")

# %% [markdown]
# ## Rerun it
#
# On a study of yours, the highest quarter of its learning rates stand for the too-large rates of claim 9.
#
# ```bash
# papermill notebooks/verdicts.ipynb out.ipynb -p study results -p output figures
# ```
