"""Which metric to use when: the best one from the weights in each situation, beside what is known without it."""

from collections.abc import Sequence

import pandas as pd

from genmetrics.analysis.bootstrap import mean_estimate, picked_estimate
from genmetrics.analysis.runs import final_values, in_slices, in_time
from genmetrics.analysis.series import in_series

# The setting that differs between the models, and the guess that needs no metric at all
SITUATIONS = {
    "epochs of one run": ("epoch", "step"),
    "learning rates": ("lr_factor", "lr_factor"),
    "sample sizes": ("samples", "samples"),
    "widths": ("width", "parameters"),
    "depths": ("depth", "parameters"),
}
PRETRAINED = "pretrained sizes"


def by_situation(rows: pd.DataFrame, metrics: Sequence[str], target: str) -> dict[str, pd.DataFrame]:
    """The coefficients of the metrics, the guess and the validation loss, in each situation that the runs cover."""
    final, found = final_values(rows), {}
    for situation, (setting, guess) in SITUATIONS.items():
        names = list(dict.fromkeys([*metrics, guess, "val_loss"]))
        found[situation] = (
            in_time(rows, names, target) if setting == "epoch" else in_slices(final, names, target, setting)
        )
    return {situation: table for situation, table in found.items() if len(table)}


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
        gain = picked_estimate(table[best] - table[guess], len(metrics))
        advised[situation] = {
            "metric": best,
            "score": mean_estimate(table[best]),
            "guess": guess,
            "guess_score": mean_estimate(table[guess]),
            "validation": mean_estimate(table["val_loss"]) if "val_loss" in table else None,
            "ranks": picked_estimate(table[best], len(metrics)).low > 0,
            "beats_guess": "yes" if gain.low > 0 else "no" if gain.high <= 0 else "unclear",
        }
    return pd.DataFrame.from_dict(advised, orient="index")
