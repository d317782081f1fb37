"""Choosing a model by a metric: the best of a group, what a wrong choice costs, and how often two are misordered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genmetrics.stats.bootstrap import DRAWS, Resamples, resample
from genmetrics.stats.correlation import correlations, goodness, oriented, target_sign
from genmetrics.stats.runs import in_slices, others, seed_noise

GRID = np.linspace(0, 1, 201)


def cubic_curves(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of weights, a least-squares cubic on a grid across the range of the points that it holds."""
    centre, spread = x.mean(), x.std() or 1.0
    design = np.vander((x - centre) / spread, 4)
    normal = (weights[:, None, :] * design.T) @ design
    coefficients = np.linalg.pinv(normal, hermitian=True) @ ((weights * y) @ design)[..., None]
    low, high = np.where(weights > 0, x, np.inf).min(1), np.where(weights > 0, x, -np.inf).max(1)
    grid = low[:, None] + (high - low)[:, None] * GRID
    return grid, np.polyval(coefficients.transpose(1, 0, 2), (grid - centre) / spread)


def optimum_draws(final: pd.DataFrame, metric: str, target: str) -> dict[int, tuple[Resamples, np.ndarray, np.ndarray]]:
    """The top of the cubic for each sample size with five runs or more: the metric and the target in each resample."""
    found = {}
    for samples, group in final.dropna(subset=[metric, target]).groupby("samples"):
        if len(group) > 4:
            resamples = resample(group, seed=samples)
            grid, curve = cubic_curves(group[metric].to_numpy(), group[target].to_numpy(), resamples.weights)
            best = np.arange(1 + DRAWS), (target_sign(target) * curve).argmax(1)
            found[samples] = resamples, grid[best], curve[best]
    return found


def optima(final: pd.DataFrame, metrics: Sequence[str], target: str) -> pd.DataFrame:
    """A row per metric and sample size: the metric `at` the optimum and the `best` target, with intervals."""
    rows = []
    for metric in metrics:
        for samples, (resamples, x, y) in optimum_draws(final, metric, target).items():
            at, best = resamples.estimate(x), resamples.estimate(y)
            rows.append((metric, samples, at.value, at.low, at.high, best.value, best.low, best.high))
    return pd.DataFrame(rows, columns=["metric", "samples", "at", "at_low", "at_high", "best", "best_low", "best_high"])


def best_runs(final: pd.DataFrame) -> pd.DataFrame:
    """The best actual run of each sample size, chosen on validation BLEU so that its test BLEU is not flattered."""
    return final.loc[final.groupby("samples")["val_bleu"].idxmax()]


def regret(table: pd.DataFrame, metrics: Sequence[str], target: str, by: Sequence[str]) -> pd.DataFrame:
    """The target lost in each group by taking the row that a metric ranks first (the mean of them, on a tie)."""
    groups, quality = [table[name] for name in by], goodness(table, target)
    lost, scores = quality.groupby(groups).transform("max") - quality, oriented(table, metrics)
    chosen = scores == scores.groupby(groups).transform("max")
    regrets = chosen.where(chosen).astype(float).mul(lost, axis=0).groupby(groups).mean()
    return regrets[quality.groupby(groups).count() > 1]


def granulated_kendall(
    final: pd.DataFrame, metrics: Sequence[str], target: str, settings: Sequence[str]
) -> pd.DataFrame:
    """Jiang et al. (2020): the mean τ over the slices of each setting, and Ψ, the mean of those."""
    table = pd.DataFrame({name: in_slices(final, metrics, target, name, "kendall").mean() for name in settings})
    table = table.dropna(axis=1, how="all")
    return table.assign(Ψ=table.mean(axis=1))


def sign_errors(final: pd.DataFrame, metrics: Sequence[str], target: str, settings: Sequence[str]) -> pd.DataFrame:
    """Dziugaite et al. (2020): a row for each two settings that differ in one thing, and in it the share of their
    seed-by-seed pairs that a metric orders wrongly. Pairs closer than two deviations of seed noise are left out."""
    noise, tables = seed_noise(final, target), {}
    scored = oriented(final, metrics).assign(_quality=goodness(final, target))
    for setting in settings:
        fixed = [name for name in others(setting) if name != "seed"]
        keys = final[[*fixed, setting]].reset_index()
        pairs = keys.merge(keys, on=fixed).query(f"{setting}_x < {setting}_y").reset_index(drop=True)
        change = pd.DataFrame(
            scored.loc[pairs["index_y"]].to_numpy() - scored.loc[pairs["index_x"]].to_numpy(), columns=scored.columns
        )
        wrong = (1 - np.sign(change[list(metrics)]).mul(np.sign(change["_quality"]), axis=0)) / 2
        clear = change["_quality"].abs() > 2 * np.sqrt(2) * noise
        groups = wrong[clear].groupby([pairs[name][clear] for name in (*fixed, f"{setting}_x", f"{setting}_y")])
        tables[setting] = groups.mean()[groups.size() > 1].reset_index(drop=True)
    return pd.concat(tables, names=["setting"])


def seed_agreement(final: pd.DataFrame, target: str, setting: str) -> pd.Series:
    """How well one seed's target ranks another seed's within a slice. A metric cannot be expected to do much better."""
    keys = others("seed")
    pairs = final[[*keys, "seed", target]].merge(final[[*keys, "seed", target]], on=keys, suffixes=("", "_other"))
    pairs = pairs[pairs["seed"] < pairs["seed_other"]]
    pairs["rival"] = -target_sign(target) * pairs[f"{target}_other"]  # an undeclared metric is better when smaller
    return correlations(pairs, ["rival"], target, [*others(setting), "seed_other"])["rival"]
