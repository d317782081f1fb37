"""Sentences and tables that several chapters write from their results."""

from collections.abc import Sequence

import pandas as pd

from genmetrics.chapters.chapter import Chapter
from genmetrics.chapters.markup import code, listing
from genmetrics.metrics.catalogue import METRICS, VARIANTS, needing_only
from genmetrics.plots.style import family_of
from genmetrics.stats.advice import NOT_ITS_REVERSE, advice
from genmetrics.stats.bootstrap import mean_estimate
from genmetrics.stats.runs import around_peak, family, final_values, in_slices

WEIGHTS_ONLY = needing_only("vectors", "shuffle")
MEDIAN_RULE = [f"{name}_median" for name in VARIANTS["median"]]
CANDIDATES = [*WEIGHTS_ONLY, *MEDIAN_RULE]
GUESSES = {"step": "later", "lr_factor": "higher rate", "samples": "more data", "parameters": "more parameters"}


def leaders(chapter: Chapter, key: str, found: pd.DataFrame, source: str = "main", top: int = 3) -> str:
    """The metrics with the highest mean coefficient, each with its interval, and any that tie with the last."""
    means = found[[name for name in found if family_of(name) != "baseline"]].mean().dropna()
    names = means.round(9).nlargest(top, keep="all").index  # rounded, since equal means can differ in the last bit
    said = listing(
        f"{code(name)} ({chapter.quote(f'{key}.{name}', mean_estimate(found[name]), source=source)})"
        for name in names[:top]
    )
    return f"{said}, which ties with {listing(map(code, names[top:]))}" if len(names) > top else said


def costs(chapter: Chapter, key: str, lost: pd.DataFrame, source: str = "main") -> str:
    """What is lost by following the metric that loses least, and by following the validation loss."""
    means = lost[[name for name in lost if family_of(name) != "baseline"]].mean().dropna()
    names = {name: f"the cheapest metric, {code(name)}," for name in means.nsmallest(1).index}
    return listing(
        f"{words} loses {chapter.quote(f'{key}.{name}', mean_estimate(lost[name]), source=source)}"
        for name, words in {**names, "val_loss": "the validation loss"}.items()
    )


def families(chapter: Chapter, key: str, found: pd.DataFrame, source: str = "main") -> str:
    """The mean coefficient of the paper's shape and scale metrics, as far as `found` has them."""
    members = {name: [metric for metric in family(name) if metric in found] for name in ("shape", "scale")}
    return listing(
        (
            f"{chapter.quote(f'{key}.{name}', mean_estimate(found[names].mean(axis=1)), source=source)} "
            f"for the {name} metrics"
            for name, names in members.items()
            if names
        ),
        empty="unknown for the paper's families, since none of their metrics was chosen",
    )


def advised(chapter: Chapter, metrics: Sequence[str], target: str) -> pd.DataFrame:
    pretrained = chapter.evidence.pretrained
    usable = [name for name in metrics if name not in METRICS or name in WEIGHTS_ONLY]
    return advice(
        chapter.rows(), pretrained.reindex(columns=pretrained.columns.union(usable)), usable or CANDIDATES, target
    )


def show_advice(chapter: Chapter, table: pd.DataFrame) -> None:
    shown = []
    for situation, row in table.iterrows():
        source = "main" if row["validation"] else "pretrained"
        score, guess = (
            chapter.quote(f"advice.{situation}.{name}", row[name], source=source) for name in ("score", "guess_score")
        )
        shown.append(
            {
                "comparing": situation,
                "best metric": f"{row['metric']} {score}",
                "guess": f"{GUESSES[row['guess']]} {guess}",
                "beats it": row["beats_guess"],
                "validation loss": chapter.quote(f"advice.{situation}.val_loss", row["validation"])
                if row["validation"]
                else "",
            }
        )
    chapter.table("advice", pd.DataFrame(shown))
    if any(row["metric"] in MEDIAN_RULE for _, row in table.iterrows()):
        chapter.say("""
            A name that ends in `_median` starts its fit at the median eigenvalue, where the papers start it at the
            spectrum's peak. `genmetrics analyze --xmin median` gives it, under the plain name.
        """)


def past_the_best_rate(chapter: Chapter, table: pd.DataFrame, target: str) -> str:
    """A warning, if the metric advised for learning rates clearly favours rates that are too high."""
    if "learning rates" not in table.index:
        return ""
    metric = table.loc["learning rates", "metric"]
    slices = in_slices(around_peak(final_values(chapter.rows()))[1], [metric], target, "lr_factor")
    found = mean_estimate(slices[metric])
    if not found.high < 0:
        return ""
    return (
        f"Do not tune a learning rate with {code(metric)}: from the best rate on, its correlation with quality is "
        f"{chapter.quote('advice.past_the_best_rate', found)}, so it favours rates that are too high."
    )


def short_answer(table: pd.DataFrame) -> str:
    """What the advice comes to, in three sentences at most."""
    if table.empty:
        return "These runs allow no comparison."
    ranked, winners = list(table.index[table["ranks"]]), table["metric"][table["beats_guess"] == "yes"]
    useful = [f"{situation} ({code(metric)})" for situation, metric in winners.items()]
    if not ranked:
        return "On this evidence, no metric from the weights clearly ranks the models."
    opening = f"Some metric from the weights clearly ranks {listing(ranked)} the right way."
    if useful:
        sentences = [opening, f"The best one beats the plain guess that more is better for {listing(useful)}."]
    else:
        sentences = [opening, "But none is shown to tell more than the setting that differs between the models."]
    if backwards := list(table.index[table["beats_guess"] == NOT_ITS_REVERSE]):
        sentences.append(f"For {listing(backwards)} more is worse here, and no metric clearly beats that rule.")
    return " ".join(sentences)
