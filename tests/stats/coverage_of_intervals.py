"""How often the intervals of `correlate` hold the truth. Run this file to print the table in the manual."""

import numpy as np
import pandas as pd
from scipy import stats

from genmetrics.stats.jackknife import correlation_interval

PEERS = {"spearman": stats.spearmanr, "kendall": stats.kendalltau}


def normal(rng, size, rho):
    x, noise = rng.normal(size=(2, size))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def models(rho, change=lambda rng, x, y: (x, y)):
    return lambda rng, count: (*change(rng, *normal(rng, count, rho)), np.arange(count))


def logs(between, within, spread, trend=0.0, slopes=0.0, lengths=(10,)):
    """Runs whose levels correlate at `between`, with epochs that scatter by `spread` and correlate at `within`."""

    def draw(rng, count):
        sizes = rng.choice(lengths, count)
        runs = np.arange(count).repeat(sizes)
        time = (np.arange(len(runs)) - (sizes.cumsum() - sizes)[runs] + 0.5) / sizes[runs] - 0.5
        (a, b), (u, v) = normal(rng, count, between), normal(rng, len(runs), within)
        slope = trend + slopes * rng.normal(size=count)
        return a[runs] + spread * u + slope[runs] * time, b[runs] + spread * v + trend * time, runs

    return draw


def diverged(rng, x, y):
    """One model in ten has the best metric and the worst quality."""
    lost = rng.random(len(x)) < 0.1
    return x + 10 * lost, y - 10 * lost


KINDS = {
    "unrelated": models(0),
    "moderate": models(0.5),
    "strong": models(0.9),
    "nearly perfect": models(0.99),
    "ties": models(0.8, lambda rng, x, y: (x.round(), (y > 0) * 1.0)),
    "fan": models(0.3, lambda rng, x, y: (x, y * x**2)),
    "diverged": models(0.9, diverged),
    "runs that differ": logs(0.5, 0, 0.1),
    "runs against their epochs": logs(-0.7, 0.8, 0.7),
    "runs with a trend": logs(0, 0, 0.3, trend=10),
    "runs with their own trends": logs(0, 0, 0.3, trend=10, slopes=15),
    "runs of unequal length": logs(0.7, 0, 0.3, lengths=(2, 5, 30)),
}


def coverage(kind, method, counts, trials, population=200_000):
    """For each number of runs: the share of the intervals given that cover, the share given, and their mean width."""
    rng = np.random.default_rng(0)
    truth = PEERS[method](*KINDS[kind](rng, population)[:2]).statistic
    rows = []
    for count in counts:
        found = np.array([correlation_interval(*KINDS[kind](rng, count), method) for _ in range(trials)])
        _, low, high = found[~np.isnan(found[:, 1])].T
        covered = pd.Series((low <= truth) & (truth <= high)).mean()
        rows.append((covered, len(low) / trials, pd.Series(high - low).mean()))
    return pd.DataFrame(rows, counts, ["covered", "given", "width"])


if __name__ == "__main__":
    for method in PEERS:
        for kind in KINDS:
            counts = [5, 6, 8, 12, 20, 50] + [400] * (not kind.startswith("runs"))
            found = coverage(kind, method, counts, trials=400, population=50_000)
            print(method, kind, found.T.round(3).to_string(), sep="\n", flush=True)
