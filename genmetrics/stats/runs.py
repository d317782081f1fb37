"""Views of a study's table: its epochs, its final values, and the correlations in time and across one setting."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from genmetrics.metrics.catalogue import METRICS, VARIANTS
from genmetrics.stats.correlation import correlations

SETTINGS = (
    "corpus", "samples", "lr_factor", "width", "depth", "dropout", "seed", "weight_decay", "init_scale", "optimizer",
    "epochs", "head_size", "batch_tokens", "warmup", "label_smoothing", "vocabulary", "precision",
)  # fmt: skip
# The panels of Figs. 2 and 5, and of Fig. 6
SHAPE_PANELS = ["e_tpl_lambda", "pl_alpha", "e_tpl_ks_distance", "pl_ks_distance", "stable_rank", "mp_softrank"]
SCALE_PANELS = ["log_norm", "log_spectral_norm", "param_norm", "fro_dist", "dist_spec_init", "path_norm"]


def trained(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the initial models, which enter no correlation, and with the baseline "a larger norm is better"."""
    return rows[rows["epoch"] > 0].copy().assign(larger_norm=lambda table: table["log_norm"])


def final_values(rows: pd.DataFrame) -> pd.DataFrame:
    """A row per complete run: the means of its last three epochs."""
    late = trained(rows).query("status == 'complete' and epoch > epochs - 3")
    return late.groupby(["run", *SETTINGS]).mean(numeric_only=True).copy().reset_index()


def untrained(rows: pd.DataFrame) -> pd.DataFrame:
    """Final values, with each metric replaced by that of the run's initial weights."""
    final, initial = final_values(rows), rows[rows["epoch"] == 0].set_index("run")
    names = [*METRICS, *(f"{name}_{variant}" for variant in VARIANTS for name in VARIANTS[variant])]
    return final.drop(columns=names).join(initial[names], on="run")


def at_commonest(table: pd.DataFrame, *settings: str) -> pd.DataFrame:
    """The runs at the commonest value of each of these settings."""
    for setting in settings:
        if len(table):
            table = table[table[setting] == table[setting].mode().iloc[0]]
    return table


def in_time(rows: pd.DataFrame, metrics: Sequence[str], target: str) -> pd.DataFrame:
    """A coefficient per run and metric, over its epochs. A metric that half of a run's epochs lack gets none there."""
    rows, names = trained(rows), list(metrics)
    covered = rows[names].notna().groupby(rows["run"]).transform("mean") > 0.5
    return correlations(rows.assign(**rows[names].where(covered)), names, target, ["run", *SETTINGS])


def others(setting: str) -> list[str]:
    return [name for name in SETTINGS if name != setting]


def in_slices(
    final: pd.DataFrame, metrics: Sequence[str], target: str, setting: str, method: str = "spearman"
) -> pd.DataFrame:
    """A coefficient per metric for each set of runs that differ in `setting` alone."""
    sizes = final.groupby(others(setting))[setting].transform("size")
    if not (sizes >= 3).any():
        return pd.DataFrame(columns=list(metrics), dtype=float)
    return correlations(final[sizes >= 3], metrics, target, others(setting), method)


def around_peak(final: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each rate slice up to, and from, the rate with the best validation BLEU."""
    best = final.groupby(others("lr_factor"))["val_bleu"].transform("idxmax")
    peak = final["lr_factor"][best].to_numpy()
    return final[final["lr_factor"] <= peak], final[final["lr_factor"] >= peak]


def normalised(final: pd.DataFrame) -> pd.DataFrame:
    """The scale metrics as they enter a generalization bound, divided by the root of the sample size."""
    size = final["samples"]
    return final.assign(**{
        name: (final[name] - np.log(size)) / 2 if metric.normalised == "log" else (final[name] / size) ** 0.5
        for name, metric in METRICS.items()
        if metric.normalised
    })  # fmt: skip


def under_rule(table: pd.DataFrame, rule: str) -> pd.DataFrame:
    """The same table with the fit metrics taken under "median" or "textbook"; "peak" leaves it as it is."""
    return table.assign(**{name: table[f"{name}_{rule}"] for name in VARIANTS.get(rule, [])})


def family(name: str, without: Iterable[str] = ()) -> list[str]:
    """The paper's metrics of one family, counting those that nearly repeat each other once."""
    return [
        metric.name
        for metric in METRICS.values()
        if metric.family == name and metric.origin == "paper" and not metric.twin and metric.name not in without
    ]


def seed_noise(final: pd.DataFrame, target: str) -> float:
    """The standard deviation of the target between runs that differ only in their seed; NaN if there are none."""
    return float(final.groupby(others("seed"))[target].var().mean() ** 0.5)
