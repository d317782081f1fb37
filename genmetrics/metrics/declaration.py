"""What a metric is: a function that asks, by its parameters' names, for what it needs."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

# What must be at hand for each parameter. The first eight are attributes of a `Layer`; `measure` gives the others.
NEEDS = {
    "vector_entropies": ["vectors"],
    "pl": ["pl"],
    "e_tpl": ["e_tpl"],
    "exp": ["exp"],
    "shuffled": ["shuffle"],
    "matrix": ["matrix"],
    "update": ["init"],
    "initial": ["init"],
    "path_norm": ["model"],
    "margin": ["model", "data"],
    "sigma": ["model", "data"],
    "sigma_mag": ["model", "data"],
    "fro_dist": ["init"],
    "log_variance": ["init"],
}


class AbsentError(Exception):
    """Why a matrix has no value. `subject` is what could not be had, if that is more than the one metric."""

    def __init__(self, reason: str, subject: str | None = None) -> None:
        self.reason, self.subject = reason, subject


def root_of_sum(values: Sequence[float]) -> float:
    return math.sqrt(math.fsum(values))


def log_of_sum(values: Sequence[float]) -> float:
    """The papers' "sum" form of a product bound, from each matrix's logarithm."""
    return math.log(len(values)) + fmean(values)


@dataclass(frozen=True)
class Metric:
    name: str
    family: str  # shape, scale or hybrid; baseline or yours outside the catalogue
    equation: str = ""  # TeX; ⟨·⟩ is the mean over the matrices
    function: Callable[..., Any] = lambda: math.nan  # of one `Layer`, or of what `measure` finds of a whole model
    source: str = "our control"
    over: Callable[[Sequence[float]], float] = fmean  # from the matrices' values to the model's
    shares: str = ""  # the metric whose value for each matrix this one has too
    of_zero: bool = False  # whether a matrix of zeros has a value
    larger_is_better: bool = False
    twin: str = ""  # the metric that this one nearly repeats, by construction
    aliases: tuple[str, ...] = ()

    @cached_property
    def asks(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """Beyond the eigenvalues."""
        return tuple(dict.fromkeys(need for name in NEEDS if name in self.asks for need in NEEDS[name]))

    @property
    def column(self) -> str:
        """In a table of matrices."""
        return self.shares or self.name

    @property
    def origin(self) -> str:
        return {"our control": "control", "only in the thesis": "thesis"}.get(self.source, "paper")

    @property
    def normalised(self) -> str:
        """How the sample size enters a bound: by "root", by "log" or not at all."""
        if self.family != "scale" or self.name in ("log_norm", "log_spectral_norm"):
            return ""
        return "log" if self.name.startswith("log_") else "root"

    def follows_from(self, *available: str) -> bool:
        """Whether the eigenvalues, their fits and `available` are enough."""
        return set(self.needs) <= {"pl", "e_tpl", "exp", *available}
