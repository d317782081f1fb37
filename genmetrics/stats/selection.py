"""Choosing a model by a metric: what a wrong choice costs, and how often two models are misordered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genmetrics.runs.columns import clock_of, settings_of
from genmetrics.stats.columns import listed, one_row_each, target_sign
from genmetrics.stats.signed import correlations, goodness, grouping, lost_by_choosing, oriented
from genmetrics.stats.slices import Settings, held_fixed, in_slices, others, same_epochs


def regret(
    table: pd.DataFrame, metrics: Sequence[str], target: str, among: str, *, settings: Settings = None
) -> pd.DataFrame:
    """A row per group and a column per metric: the target lost by taking the row that the metric ranks first.

    The choice is `among` the values of a setting, all else equal; of "epoch" or "step", within each run; of "run",
    among all the rows; or of "model", within each series. On a tie the losses are averaged.
    """
    if among in ("epoch", "step"):
        table, by = one_row_each(table, ["run", clock_of(table)]), ["run", *settings_of(table, settings)]
    else:
        table = one_row_each(table)
        by = ["series"] if among == "model" else [] if among == "run" else held_fixed(table, among, settings)
    table = same_epochs(table.assign(slice=0), metrics)
    codes, groups = grouping(table, by or ["slice"])
    lost = lost_by_choosing(oriented(table, metrics), goodness(table, target), codes)
    return lost.set_axis(groups[lost.index])


def granulated_kendall(
    final: pd.DataFrame, metrics: Sequence[str], target: str, settings: Sequence[str]
) -> pd.DataFrame:
    """Jiang et al. (2020): a row per metric, with its mean τ over the slices of each setting, and Ψ, their mean."""
    table = pd.DataFrame({name: in_slices(final, metrics, target, name, "kendall").mean() for name in listed(settings)})
    table = table.dropna(axis=1, how="all").rename_axis("metric")
    return table.assign(Ψ=table.mean(axis=1)).dropna(how="all").sort_values("Ψ", ascending=False, kind="stable")


def seed_noise(final: pd.DataFrame, target: str) -> float:
    """The standard deviation of the target between runs that differ only in their seed; NaN if there are none."""
    return float(final.groupby(others("seed", final))[target].var().mean() ** 0.5)


def sign_errors(final: pd.DataFrame, metrics: Sequence[str], target: str, settings: Sequence[str]) -> pd.DataFrame:
    """Dziugaite et al. (2020): a row for each two settings that differ in one thing, and in it the share of their
    seed-by-seed pairs that a metric orders wrongly. Pairs closer than two deviations of seed noise are left out."""
    final = same_epochs(one_row_each(final), metrics)
    noise, tables = seed_noise(final, target), {}
    scored = oriented(final, metrics).assign(_quality=goodness(final, target))
    for setting in listed(settings):
        fixed = [name for name in others(setting, final) if name != "seed"]
        keys = final[[*fixed, setting]].reset_index()
        pairs = keys.merge(keys, on=fixed).query(f"{setting}_x < {setting}_y").reset_index(drop=True)
        change = scored.loc[pairs["index_y"]].reset_index(drop=True) - scored.loc[pairs["index_x"]].to_numpy()
        quality = change.pop("_quality")
        wrong = (1 - np.sign(change).mul(np.sign(quality), axis=0)) / 2
        clear = quality.abs() > 2 * np.sqrt(2) * noise
        groups = wrong[clear].groupby([pairs[name][clear] for name in (*fixed, f"{setting}_x", f"{setting}_y")])
        tables[setting] = groups.mean()[groups.size() > 1].reset_index(drop=True)
    return pd.concat(tables, names=["setting"])


def seed_agreement(final: pd.DataFrame, target: str, setting: str) -> pd.Series:
    """How well one seed's target ranks another seed's, in each slice. No metric can be expected to do much better."""
    final, keys = one_row_each(final), others("seed", final)
    pairs = final[[*keys, "seed", target]].merge(final[[*keys, "seed", target]], on=keys, suffixes=("", "_other"))
    pairs = pairs[pairs["seed"] < pairs["seed_other"]]
    pairs = pairs.assign(rival=-target_sign(target) * pairs[f"{target}_other"])  # undeclared, so better when smaller
    return correlations(pairs, ["rival"], target, [*others(setting, final), "seed_other"])["rival"]
