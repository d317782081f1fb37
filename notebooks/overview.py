# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can you tell how good a language model is from its weights alone?
#
# {cite:t}`yang2022` and {cite:t}`kunani2022` say that you can: fit a law to the tail of each weight matrix's spectrum,
# and the heavier tails belong to the better model. This book rebuilds their experiments, adds the controls that they
# lack, and judges each of their claims. Every figure and number is computed from stored runs when the book is built.

# %% tags=["parameters", "remove-cell"]
study = None  # a study, a folder of results, or a list of them; None takes the runs that the book uses
output = None  # a folder for the figures and tables

# %% tags=["remove-input"]
from genmetrics.chapters import Chapter
from genmetrics.chapters.passages import CANDIDATES, advised, past_the_best_rate, short_answer, show_advice
from genmetrics.plots.rankings import intervals
from genmetrics.stats import runs
from genmetrics.stats.advice import SITUATIONS, by_situation
from genmetrics.stats.bootstrap import mean_estimate, mean_table

chapter = Chapter("overview", study, output)
advice = advised(chapter, CANDIDATES, "test_bleu")
chapter.say(f"**What we find.** {short_answer(advice)} {past_the_best_rate(chapter, advice, 'test_bleu')}")
names = [*runs.family("shape"), "exp_lambda_median", "exp_lambda_scaled", "log_norm", "log_spectral_norm"]
found = dict(list(by_situation(chapter.rows(), [*names, "larger_norm"], "test_bleu").items())[:3])
tables = {
    situation.replace(" of one run", ""): mean_table(
        table.drop(columns="larger_norm").rename(columns={SITUATIONS[situation][1]: "guess"})
    )
    for situation, table in found.items()
}
if tables:
    chapter.figure(
        "summary",
        intervals(tables, "correlation with test BLEU; right is the right way"),
        """How well metrics from the weights rank translation models that differ in one thing, with 95% intervals. The
        grey rows are the validation loss and a guess that more is better: more epochs, a higher rate, more data.""",
    )
if "epochs of one run" in found:
    rate, unitless, norm = (
        chapter.quote(f"in_time.{name}", mean_estimate(found["epochs of one run"][name]))
        for name in ("exp_lambda", "exp_lambda_scaled", "larger_norm")
    )
    chapter.say(f"""
        **Shape, or size?** Over the epochs of a run, the paper's best metric, `exp_lambda`, scores {rate}. With the
        size of the weights divided out (`exp_lambda_scaled`) it scores {unitless}, and the bare rule that a larger
        norm is better scores {norm}.
    """)

# %% [markdown]
# ## What to use
#
# The table gives the mean rank correlation with quality. A metric earns its place only if it beats the guess
# that more is better, or its reverse where more turns out worse. The best metric is picked on the models that score
# it, so expect somewhat less from it on yours. Metrics that also need data or the initial weights do not compete here.

# %% tags=["remove-input"]
show_advice(chapter, advice)

# %% [markdown]
# ## How far this reaches
#
# **Our translation models are far smaller than the paper's**, so that two CPU cores can train them. Their matrices have
# few eigenvalues, which makes tail fits noisy, and they can memorise their data, which the paper's could not. A claim
# that holds here is not an accident of the paper's scale. One that fails here may still be true at that scale, but is
# not a general law. The [pretrained models](huggingface_series.ipynb) are full size.

# %% tags=["remove-input"]
chapter.scale("everything")

# %% [markdown]
# ## The verdicts
#
# Each number links to its rule and estimates. A provisional verdict rests on part of the planned runs or models, and
# may change.

# %% tags=["remove-input"]
chapter.verdict_table()

# %% [markdown]
# ## Where to go next
#
# - New to this? Start with [](spectra.ipynb).
# - The main objection to the papers is in [](controls.ipynb).
# - To try it on your own work, open [](your_model.ipynb) or [](your_table.ipynb), after
#   [installing](../book/manual/install.md).
# - Every number quoted in the book is in <a href="../results.csv">results.csv</a>.
#
# To redraw this page for your own runs:

# %% tags=["remove-input"]
chapter.finish()
