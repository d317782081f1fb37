"""One matrix as the metrics see it. Each attribute is worked out when a metric first asks for it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from genmetrics.errors import choose
from genmetrics.metrics.declaration import AbsentError
from genmetrics.spectra import randomness
from genmetrics.spectra.eigenvalues import decompose
from genmetrics.spectra.fits import CONVENTIONS, XMIN_RULES, Fit, fit_tail

NOT_FINITE = "the matrix holds NaN or infinity"
INIT_NOT_FINITE = "the initial matrix holds NaN or infinity"
LAWS = {"pl": "PL", "e_tpl": "E-TPL", "exp": "EXP"}
# The columns that show each fit, and their fields in it
DETAILS = {
    "pl": {"alpha_se": "exponent_se", "xmin": "xmin", "tail": "tail"},
    "e_tpl": {
        "beta_se": "exponent_se",
        "lambda_se": "rate_se",
        "xmin": "xmin",
        "tail": "tail",
        "beta_at_limit": "at_limit",
    },
    "exp": {"lambda_se": "rate_se", "ks_distance": "ks_distance", "xmin": "xmin", "tail": "tail"},
}


@dataclass(frozen=True)
class Rules:
    """How tails are fitted. The power law always searches for its xmin."""

    convention: str = "published"
    xmin: str = "peak"

    @staticmethod
    def checked(convention: str, xmin: str) -> "Rules":
        return Rules(choose("convention", convention, CONVENTIONS), choose("xmin rule", xmin, XMIN_RULES))


@dataclass
class Layer:
    x: np.ndarray  # the ascending eigenvalues; NaN if the matrix is not finite
    shape: tuple[int, int]  # outputs × inputs
    rules: Rules = Rules()
    name: str = ""
    role: str = "other"
    block: int | None = None
    matrix: Any = None
    start: Any = None  # the initial matrix
    vectors: Any = None
    device: str = "cpu"
    fits: dict[str, Fit] = field(default_factory=dict)

    @classmethod
    def of(cls, matrix: np.ndarray, with_vectors: bool = False, device: str = "cpu", **known: Any) -> "Layer":
        x, vectors = np.full(min(matrix.shape), np.nan), None
        if np.isfinite(matrix).all():
            x, vectors = decompose(matrix, with_vectors, device)
        return cls(x, (matrix.shape[0], matrix.shape[1]), matrix=matrix, vectors=vectors, device=device, **known)

    def _fit(self, law: str) -> Fit:
        if law not in self.fits:
            self.fits[law] = fit_tail(self.x, law, "search" if law == "pl" else self.rules.xmin, self.rules.convention)
        if math.isnan(self.fits[law].xmin):
            raise AbsentError(self.fits[law].note, LAWS[law])
        return self.fits[law]

    @property
    def pl(self) -> Fit:
        return self._fit("pl")

    @property
    def e_tpl(self) -> Fit:
        return self._fit("e_tpl")

    @property
    def exp(self) -> Fit:
        return self._fit("exp")

    @cached_property
    def vector_entropies(self) -> np.ndarray:
        return randomness.vector_entropies(self.vectors)

    @cached_property
    def shuffled(self) -> np.ndarray:
        return randomness.shuffled_eigenvalues(self.matrix, self.device)

    @cached_property
    def initial(self) -> np.ndarray:
        if self.start is None:
            raise AbsentError("the base has no matrix of its name and shape", "init")
        if not np.isfinite(self.start).all():
            raise AbsentError(INIT_NOT_FINITE, "init")
        return self.start

    @cached_property
    def update(self) -> "Layer":
        """The matrix less its initial value."""
        moved = Layer.of(np.subtract(self.matrix, self.initial, dtype=np.float64), device=self.device, rules=self.rules)
        return replace(moved, matrix=None)
