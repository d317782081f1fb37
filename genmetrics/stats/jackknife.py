"""The 95% interval of a rank correlation over the rows of any runs, by leaving each run out in turn."""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from genmetrics.stats.signed import kendall
from genmetrics.stats.weighted import weighted_correlation

FEWEST_RUNS = 5  # four fall into a perfect order, or its reverse, one time in twelve
FEWEST_FOLDS = 10
WEIGHTS = 2_000_000  # folds times rows; past this the jackknife leaves out several runs at a time


def _effective_rows(x: np.ndarray, y: np.ndarray, runs: np.ndarray) -> float:
    """Kish's effective sample size: the rows if runs do not differ, down to the runs if their rows are all alike.

    A few runs cannot show that runs do not differ, so up to ten count as a row each, and n as n/10 rows each at most.
    """
    sizes = np.bincount(runs)
    if sizes.max() == 1:
        return len(runs)
    ranks = (pd.Series(values).rank().to_numpy() - (len(runs) + 1) / 2 for values in (x, y))
    between = max((np.bincount(runs, one) ** 2 / sizes).sum() / (one @ one) for one in ranks)
    return min(len(runs) / (1 + (sizes @ sizes / len(runs) - 1) * between), len(sizes) * max(1, len(sizes) / 10))


def correlation_interval(x: np.ndarray, y: np.ndarray, runs: np.ndarray, method: str) -> tuple[float, float, float]:
    """The correlation and the ends of its interval, which are NaN where the runs are too few. `runs` counts from 0.

    On Fisher's scale the interval is the wider of two: a jackknife's over whole runs, which follows ties and any
    shape of the data but is erratic for few runs, and that of normal theory (Bonett and Wright 2000), which is the
    opposite. Neither can doubt a perfect order, so it also allows for the 4 in n unrelated runs that n may lack.
    """
    count = int(runs.max(initial=-1)) + 1
    folds = min(count, max(FEWEST_FOLDS, WEIGHTS // len(x))) if count >= FEWEST_RUNS else 0
    fold = np.random.default_rng(0).permutation(count)[runs] % max(folds, 1)
    kept = fold != np.arange(-1, folds)[:, None]
    found = weighted_correlation(x, y, kept) if method == "spearman" else np.array([kendall(x[k], y[k]) for k in kept])
    value = float(found[0])
    if not folds or np.isnan(found).any() or (n := _effective_rows(x, y, runs)) <= 4:
        return value, math.nan, math.nan
    reach = ndtri(0.975) * math.sqrt((1 + value**2 / 2) / (n - 3) if method == "spearman" else 0.437 / (n - 4))
    low = high = value
    if abs(value) < 1 - 1e-12:
        jackknife = math.sqrt((folds - 1) * found[1:].var()) / (1 - value**2)
        reach = max(reach, stdtrit(folds - 1, 0.975) * jackknife)
        low, high = math.tanh(math.atanh(value) - reach), math.tanh(math.atanh(value) + reach)
    doubted = value * (1 - 4 / count)
    return value, min(low, doubted), max(high, doubted)
