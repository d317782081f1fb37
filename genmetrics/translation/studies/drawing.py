"""Settings drawn at random, for a study that is a search."""

import math
import random
from typing import Any

from genmetrics.errors import InputError, choose

LAWS = ["uniform", "log_uniform"]
SEEDS = {"uniform": [0, 2**31 - 1]}


def _in_range(name: str, law: dict[str, Any], whole: bool, share: float) -> float:
    try:
        ((kind, ends),) = law.items()
        low, high = map(float, ends if isinstance(ends, list) else [])
    except (TypeError, ValueError):
        raise InputError(f"A range for {name} is written {{uniform: [LOW, HIGH]}}, or with log_uniform.") from None
    logarithmic = choose("kind of range", kind, LAWS) == "log_uniform"
    if not (0 if logarithmic else -math.inf) < low < high < math.inf:
        raise InputError(f"The range of {name} must rise from its first end, which is above 0 for log_uniform.")
    if whole:
        high += 1  # so that the upper end is as likely as its neighbour
    value = low * (high / low) ** share if logarithmic else low + (high - low) * share
    return math.floor(value) if whole else float(f"{value:.3g}")


def draw(name: str, choices: list[Any], whole: bool, seed: int, run: int) -> Any:
    """One of the choices, each as likely as another; from a range, a whole number or one of three digits.

    Each run and setting has a stream of its own, so adding runs or settings to a search changes no other draw.
    """
    stream = random.Random(f"{seed} {run} {name}")  # Python keeps `random()` the same in every version
    which, share = stream.random(), stream.random()
    values = [_in_range(name, one, whole, share) if isinstance(one, dict) else one for one in choices]
    return values[int(which * len(values))]
