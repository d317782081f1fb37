"""Views that the papers' grids call for. They need a study file's runs, or the metrics that those store."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from genmetrics.errors import choose
from genmetrics.metrics.catalogue import METRICS, VARIANTS
from genmetrics.runs.columns import STORED, clock_of
from genmetrics.stats.columns import columns_of, one_row_each
from genmetrics.stats.slices import final_values, last_epochs, others, with_baseline
from genmetrics.stats.weighted import FEWEST_ROWS


def untrained(runs: pd.DataFrame) -> pd.DataFrame:
    """Final values, with each metric replaced by that of the run's initial weights."""
    final, initial = final_values(runs), runs[runs[clock_of(runs)] == 0].drop_duplicates("run").set_index("run")
    variants = (f"{name}_{variant}" for variant in VARIANTS for name in VARIANTS[variant])
    names = [name for name in (*METRICS, *variants, *runs.attrs.get("extra", []), STORED) if name in runs]
    return with_baseline(final.assign(**final[["run"]].join(initial[names], on="run")))


def at_commonest(table: pd.DataFrame, setting: str) -> pd.DataFrame:
    return table[table[setting].isin(table[setting].mode()[:1])]


def at_equal_steps(runs: pd.DataFrame, setting: str = "samples") -> pd.DataFrame:
    """A row per run, in sets of three or more sample sizes that agree in their last step, to a tenth, and in all
    settings but the epochs. Where a study has several such sets for those settings, the largest counts.

    The row is the last epoch's, since a mean of three would reach further back in a large sample. The setting `epochs`
    is 0, so that `in_slices` takes each set as a slice.
    """
    columns_of(runs, "step")
    last, chosen = last_epochs(runs, 1), []
    for _, group in last.groupby([name for name in others(setting, last) if name != "epochs"]):
        near = (group[(group["step"] / step).between(1, 1.1)].drop_duplicates(setting) for step in group["step"])
        if len(largest := max(near, key=len)) >= FEWEST_ROWS:
            chosen += list(largest["run"])
    return last[last["run"].isin(chosen)].assign(epochs=0)


def around_peak(
    final: pd.DataFrame, setting: str = "lr_factor", score: str = "val_bleu"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The runs of each slice of a setting up to, and from, its best value.

    That is the one of its values with the highest score in the other slices, each taken from its own mean. A slice cut
    at its own highest point would rise and then fall even if it were noise; only a study with a single slice is cut
    there.
    """
    final = one_row_each(final)
    slices, level = final.groupby(others(setting, final) or np.zeros(len(final)))[score], final[setting]
    gain = (final[score] - slices.transform("mean")).where(slices.transform("size") > 2)
    count = (gain.groupby(level).transform("count") - 1).replace(0, np.nan)
    elsewhere = ((gain.groupby(level).transform("sum") - gain) / count).fillna(gain).fillna(0)
    peak = level[elsewhere.groupby(slices.ngroup()).transform("idxmax")].to_numpy()
    return final[level <= peak], final[level >= peak]


def normalised(final: pd.DataFrame, size: str = "samples") -> pd.DataFrame:
    """The same table with the scale metrics as they enter a bound: divided by the root of the sample size."""
    m = final[columns_of(final, size)[0]]
    return final.assign(**{
        name: (final[name] - np.log(m)) / 2 if metric.normalised == "log" else (final[name] / m) ** 0.5
        for name, metric in METRICS.items()
        if metric.normalised and name in final
    })  # fmt: skip


def under_rule(table: pd.DataFrame, rule: str) -> pd.DataFrame:
    """The same table with the fit metrics taken under "median" or "textbook". "peak" leaves it as it is."""
    rule = choose("rule", rule, ["peak", *VARIANTS])
    return table.assign(**{name: table.get(f"{name}_{rule}", np.nan) for name in VARIANTS.get(rule, [])})


def family(name: str, without: Iterable[str] = ()) -> list[str]:
    """The paper's "shape", "scale" or "hybrid" metrics, counting those that nearly repeat each other once."""
    name = choose("family", name, ["shape", "scale", "hybrid"])
    return [
        metric.name
        for metric in METRICS.values()
        if metric.family == name and metric.origin == "paper" and not metric.twin and metric.name not in without
    ]
