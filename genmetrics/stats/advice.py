"""Which metric to use when: the best one from the weights in each situation, beside what is known without it."""

from collections.abc import Sequence

import pandas as pd

from genmetrics.stats.bootstrap import mean_estimate, picked_estimate
from genmetrics.stats.runs import final_values, in_slices, in_time
from genmetrics.stats.series import in_series

# The setting that differs between the models, and the guess that needs no metric at all
SITUATIONS = {
    "epochs of one run": ("epoch", "step"),
    "learning rates": ("lr_factor", "lr_factor"),
    "sample sizes": ("samples", "samples"),
    "widths": ("width", "parameters"),
    "depths": ("depth", "parameters"),
}
PRETRAINED = "pretrained sizes"
NOT_ITS_REVERSE = "yes, but not its reverse"


def by_situation(rows: pd.DataFrame, metrics: Sequence[str], target: str) -> dict[str, pd.DataFrame]:
    """The coefficients of the metrics, the guess and the validation loss, in each situation that the runs cover."""
    final, found = final_values(rows), {}
    for situation, (setting, guess) in SITUATIONS.items():
        names = list(dict.fromkeys([*metrics, guess, "val_loss"]))
        found[situation] = (
            in_time(rows, names, target) if setting == "epoch" else in_slices(final, names, target, setting)
        )
    return {situation: table for situation, table in found.items() if len(table)}


def beats(metric: pd.Series, guess: pd.Series, candidates: int) -> str:
    """Where more is worse, any metric that grows with the setting beats the guess. So it must beat the reverse too."""
    gain = picked_estimate(metric - guess, candidates)
    if gain.low > 0:
        return "yes" if guess.mean() >= 0 or picked_estimate(metric + guess, candidates).low > 0 else NOT_ITS_REVERSE
    return "no" if gain.high <= 0 else "unclear"


def advice(rows: pd.DataFrame, pretrained: pd.DataFrame, metrics: Sequence[str], target: str) -> pd.DataFrame:
    """A row per situation. The best metric is picked on the same runs that score it, so its score is optimistic.
    `ranks` and `beats_guess` allow for that."""
    tables = by_situation(rows, metrics, target)
    if len(series := in_series(pretrained, [*metrics, "parameters"], "loss")):
        tables[PRETRAINED] = series
    advised = {}
    for situation, table in tables.items():
        guess = "parameters" if situation == PRETRAINED else SITUATIONS[situation][1]
        best = table[list(metrics)].mean().idxmax()
        advised[situation] = {
            "metric": best,
            "score": mean_estimate(table[best]),
            "guess": guess,
            "guess_score": mean_estimate(table[guess]),
            "validation": mean_estimate(table["val_loss"]) if "val_loss" in table else None,
            "ranks": picked_estimate(table[best], len(metrics)).low > 0,
            "beats_guess": beats(table[best], table[guess], len(metrics)),
        }
    return pd.DataFrame.from_dict(advised, orient="index")
