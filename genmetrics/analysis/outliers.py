"""Matrices that stand apart. The limits lie well outside what healthy public models show."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from genmetrics.spectra import randomness
from genmetrics.weights.roles import kind_of

FINDINGS = ("damaged", "collapsed", "rescaled", "untrained", "dominates")  # the gravest first
LEAST_STABLE_RANK = 1.5
FACTOR = 10  # between a matrix and the median of its peers
FEWEST_PEERS = 3  # the matrix itself among them
CLOSE_TO_NOISE = 0.7  # a median mp_softrank
MEANS = ("pl_alpha", "e_tpl_lambda", "exp_lambda", "stable_rank")
FEWEST_IN_MEAN = 8


def is_noise(eigenvalues: np.ndarray, shape: tuple[int, int]) -> bool:
    """Whether both the edge and the spread of the spectrum are those of independent entries.

    The edge alone would also pass trained value matrices. For M × N noise, N·var(x)/mean(x)² is M + 1, give or take 2.
    """
    spread = max(shape) * float(np.var(eigenvalues / eigenvalues.mean()))
    return abs(spread - min(shape) - 1) < 10 and randomness.looks_random(eigenvalues, shape)


def _in_group(group: Mapping[str, np.ndarray], shape: tuple[int, int]) -> Iterator[tuple[str, str, str]]:
    """Each of these finite, non-zero spectra by itself and, if there are enough of them, against the others."""
    norms = {name: math.sqrt(x.sum()) for name, x in group.items()}
    ranks = {name: math.exp(randomness.entropy(x / x.sum())) for name, x in group.items()}
    noise = {name for name, x in group.items() if is_noise(x, shape)}
    bulks = [randomness.bulk_edge(x, shape) / x[-1] for name, x in group.items() if name not in noise]
    has_peers = len(group) >= FEWEST_PEERS
    usual_norm, usual_rank = np.median(list(norms.values())), np.median(list(ranks.values()))
    # Where training leaves a whole group close to noise, one of them can match it by chance.
    all_close = has_peers and len(bulks) > len(noise) and np.median(bulks) > CLOSE_TO_NOISE
    for name, x in group.items():
        stable, ratio = x.sum() / x[-1], norms[name] / usual_norm
        if stable < LEAST_STABLE_RANK:
            yield (
                name,
                "collapsed",
                f"stable rank {stable:.2f}: one direction holds {1 / stable:.0%} of its squared norm",
            )
        elif has_peers and ranks[name] * FACTOR < usual_rank:
            yield name, "collapsed", f"effective rank {ranks[name]:.1f}, against {usual_rank:.0f} among its peers"
        if has_peers and not 1 / FACTOR < ratio < FACTOR:
            yield name, "rescaled", f"its norm is {ratio:.3g} times that of its peers"
        if name in noise and not (all_close and 1 / 2 < ratio < 2):
            yield name, "untrained", "its spectrum cannot be told from that of random entries"


def _in_means(layers: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    shares: dict[str, list[str]] = {}
    for metric, column in layers.set_index("layer").filter(MEANS).items():
        if column.count() >= FEWEST_IN_MEAN and column.max() > column.sum() / 2 > 0:
            shares.setdefault(column.idxmax(), []).append(f"{column.max() / column.sum():.0%} of the mean {metric}")
    for name, parts in shares.items():
        yield name, "dominates", f"it makes up {' and '.join(parts)}"


def stand_apart(layers: pd.DataFrame, spectra: Mapping[str, np.ndarray], is_update: bool = False) -> pd.DataFrame:
    """A row per matrix and finding: `layer`, `role`, `block`, `finding` and `detail`.

    A matrix's peers have its shape, and its name but for the numbers of the block and the expert.
    """
    rows, groups = [], defaultdict[tuple[str, tuple[int, int]], dict[str, np.ndarray]](dict)
    for name, m, n in zip(layers["layer"], layers["rows"], layers["columns"], strict=True):
        if 0 < (total := spectra[name].sum()) < math.inf:
            groups[kind_of(name), (m, n)][name] = spectra[name]
        else:
            rows.append((name, "damaged", "it is all zeros" if total == 0 else "it holds NaN or infinity"))
    if not is_update:  # an adapter has a low rank by design
        rows += [row for (_, shape), group in groups.items() for row in _in_group(group, shape)]
    found = pd.DataFrame([*rows, *_in_means(layers)], columns=["layer", "finding", "detail"])
    found = layers[["layer", "role", "block"]].merge(found, on="layer")
    return found.sort_values("finding", key=lambda column: column.map(FINDINGS.index), kind="stable", ignore_index=True)
