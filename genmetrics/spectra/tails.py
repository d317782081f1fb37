"""Candidate tails of a spectrum, and the one that a family of laws fits best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

FLAT = 1e-4  # a tail whose largest value is within this factor of xmin has no shape to fit
PROBES = 16
TABLE = 1 << 16  # candidates times values that are held at a time

Cdf = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (candidates, a row of value indices for each) -> fitted CDF


@dataclass(frozen=True)
class Tails:
    """Tail i is `values[first[i]:]`, the values at or above `xmin[i]`."""

    values: np.ndarray
    xmin: np.ndarray
    first: np.ndarray

    @classmethod
    def above(cls, values: np.ndarray, xmin: np.ndarray) -> Self:
        return cls(values, xmin, np.searchsorted(values, xmin))

    @property
    def size(self) -> np.ndarray:
        return len(self.values) - self.first

    def mean_excess(self, values: np.ndarray, xmin: np.ndarray) -> np.ndarray:
        """Each tail's mean of `values - xmin`, on any increasing scale. Summing gaps avoids cancellation."""
        gaps = np.diff(values, append=values[-1]) * np.arange(len(values) - 1, -1, -1)
        return gaps[::-1].cumsum()[::-1][self.first] / self.size + (values[self.first] - xmin)


def peak_candidates(values: np.ndarray) -> np.ndarray:
    """The "fix-finger" rule: the values within 5% of the left edge of the fullest of 100 logarithmic bins."""
    logs = np.log10(values)
    counts, edges = np.histogram(logs, bins=100)
    edge = edges[counts.argmax()]
    window = np.unique(values[(values >= 0.95 * 10**edge) & (values <= 1.05 * 10**edge)])[:-1]
    return window if len(window) else values[[np.abs(logs - edge).argmin()]]


def least_distance(tails: Tails, cdf: Cdf, both_steps: bool) -> tuple[int, float]:
    """The candidate with the least KS distance (the first, on a tie), and that distance.

    The distance at a few probe values is a lower bound. Candidates are measured in full in the order of their bounds,
    until no bound is below the best distance so far. The result is exact, and most candidates are never measured.
    """
    values, last = tails.values, len(tails.values) - 1
    below, through = np.searchsorted(values, values, "left"), np.searchsorted(values, values, "right")
    sizes = tails.size

    def distance(which: np.ndarray, index: np.ndarray) -> np.ndarray:
        fitted, first, size = cdf(which, index), tails.first[which, None], sizes[which, None]
        gap = np.abs(fitted - (below[index] - first) / size)
        if both_steps:
            np.maximum(gap, np.abs(fitted - (through[index] - first) / size), out=gap)
        return gap.max(1)

    def exact(which: np.ndarray) -> np.ndarray:
        return distance(which, np.minimum(tails.first[which, None] + np.arange(sizes[which].max()), last))

    def bound(which: np.ndarray) -> np.ndarray:
        offsets = sizes[which, None] * np.arange(1, PROBES + 1) // (PROBES + 1)
        return distance(which, tails.first[which, None] + offsets)

    everyone = np.arange(len(sizes))
    if sizes.sum() <= 128 * PROBES:
        distances = exact(everyone)
    else:
        bounds = np.concatenate([bound(part) for part in np.array_split(everyone, len(sizes) * PROBES // TABLE + 1)])
        distances, waiting, count = np.full(len(sizes), np.inf), np.argsort(bounds), 2
        while len(waiting):
            distances[waiting[:count]] = exact(waiting[:count])
            waiting = waiting[count:][bounds[waiting[count:]] <= distances.min() + 1e-12]
            count = max(1, min(2 * count, TABLE // len(values)))
    best = int(distances.argmin())
    return best, float(distances[best])
