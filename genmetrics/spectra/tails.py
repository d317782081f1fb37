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


def parts(candidates: np.ndarray, width: int) -> list[np.ndarray]:
    """The candidates in parts that fit in `TABLE`, at `width` values each."""
    step = TABLE // width
    return [candidates[at : at + step] for at in range(0, len(candidates), step)]


def peak_edge(values: np.ndarray) -> float:
    """log₁₀ of the left edge of the fullest of 100 logarithmic bins."""
    counts, edges = np.histogram(np.log10(values), bins=100)
    return edges[counts.argmax()]


def peak_candidates(values: np.ndarray) -> np.ndarray:
    """The "fix-finger" rule: the values within 5% of the peak's edge."""
    logs, edge = np.log10(values), peak_edge(values)
    window = np.unique(values[(values >= 0.95 * 10**edge) & (values <= 1.05 * 10**edge)])[:-1]
    return window if len(window) else values[[np.abs(logs - edge).argmin()]]


def least_distance(tails: Tails, cdf: Cdf, both_steps: bool) -> tuple[int, float]:
    """The candidate with the least KS distance (the first, on a tie), and that distance.

    The distance at a few probe values is a lower bound. Candidates are measured in full in the order of their bounds,
    until no bound is below the best distance so far. Tails that start close together stray from their fits at the
    same values, so the value that decided one measurement is a sharp probe for the candidates that remain. The result
    is exact, and the number of full measurements hardly grows with the number of values.
    """
    values, last = tails.values, len(tails.values) - 1
    below, through = np.searchsorted(values, values, "left"), np.searchsorted(values, values, "right")
    sizes = tails.size

    def gaps(which: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        first, size = tails.first[which, None], sizes[which, None]
        index = np.minimum(first + offsets, last)
        fitted = cdf(which, index)
        gap = np.abs(fitted - (below[index] - first) / size)
        if both_steps:
            np.maximum(gap, np.abs(fitted - (through[index] - first) / size), out=gap)
        return gap

    def in_full(which: np.ndarray) -> np.ndarray:
        longest, step = sizes[which].max(), TABLE // len(which)
        return np.hstack([gaps(which, np.arange(at, min(at + step, longest))) for at in range(0, longest, step)])

    def spread(which: np.ndarray) -> np.ndarray:
        return gaps(which, sizes[which, None] * np.arange(1, PROBES + 1) // (PROBES + 1)).max(1)

    def like_neighbour(which: np.ndarray, measured: np.ndarray, worst: np.ndarray) -> np.ndarray:
        """The bound from where a measured tail nearby was worst: at that value, and as far through the tail."""
        near = np.searchsorted((measured[1:] + measured[:-1]) / 2, which)
        same_value = (tails.first[measured] + worst)[near] - tails.first[which]
        same_share = np.rint((worst / np.maximum(sizes[measured] - 1, 1))[near] * (sizes[which] - 1)).astype(int)
        return gaps(which, np.column_stack([same_value.clip(0), same_share])).max(1)

    everyone = np.arange(len(sizes))
    if sizes.sum() <= 128 * PROBES:
        distances = in_full(everyone).max(1)
    else:
        bounds = np.concatenate([spread(part) for part in parts(everyone, PROBES)])
        distances, waiting, count = np.full(len(sizes), np.inf), np.argsort(bounds), 2
        while len(waiting):
            measured, waiting = np.sort(waiting[:count]), waiting[count:]
            found = in_full(measured)
            distances[measured] = found.max(1)
            reach = distances.min() + 1e-12
            waiting = waiting[bounds[waiting] <= reach]
            if sizes[waiting].sum() > TABLE // 4:
                worst = found.argmax(1)
                sharper = np.concatenate([like_neighbour(part, measured, worst) for part in parts(waiting, 2)])
                bounds[waiting] = np.maximum(bounds[waiting], sharper)
                waiting = waiting[bounds[waiting] <= reach]
                waiting = waiting[np.argsort(bounds[waiting])]
            count = max(1, min(2 * count, TABLE // 4 // len(values)))
    best = int(distances.argmin())
    return best, float(distances[best])
