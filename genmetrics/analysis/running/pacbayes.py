"""The noise level σ at which the training loss rises by a half, and the PAC-Bayes terms built on it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from genmetrics.metrics.formulas import EPSILON
from genmetrics.weights.matrices import Matrix

RISE = 0.5
LOWEST, HIGHEST = 1e-8, 1e4
# Not a seed that anyone initialises with, or the noise would be a multiple of the initial weights.
SEED = 0x5EED_9AC7


def solve(rise: Callable[[float], float], start: float) -> float:
    """The σ at which `rise` is RISE, or NaN if it cannot be bracketed.

    The rise is nearly a power of σ, so secant steps on log-log axes need two or three evaluations from a good start.
    They stay inside the bracket found so far. The last step is not evaluated: it starts within 2% of the target.
    """
    x, low, high = math.log(start), -math.inf, math.inf
    slope, previous = 2.0, None
    for _ in range(60):
        value = rise(math.exp(x))
        error = -math.inf if value <= 0 else math.log(value / RISE) if math.isfinite(value) else math.inf
        low, high = (x, high) if error < 0 else (low, x)
        local = False
        if math.isfinite(error):
            if previous is not None and x != previous[0]:
                slope, local = max((error - previous[1]) / (x - previous[0]), 0.05), abs(x - previous[0]) < 0.25
            previous = x, error
        target = x - min(max(error / slope, -1.5), 1.5)
        if not low <= target <= high or (not math.isfinite(error) and math.isfinite(high - low)):
            target = (low + high) / 2
        elif abs(error) < (0.02 if local else 0.001):
            return math.exp(target)
        if high - low < 1e-4:
            return math.exp(target)
        if not LOWEST <= math.exp(target) <= HIGHEST:
            break
        x = target
    return math.nan


@torch.no_grad()
def noisy_loss(
    weights: Sequence[Tensor], loss: Callable[[], float], sigma: float, magnitude: bool, draws: int
) -> float:
    """The mean loss with noise added to `weights`, which are put back exactly. The draws are the same at every σ."""
    originals = [weight.clone() for weight in weights]
    generator, total = torch.Generator().manual_seed(SEED), 0.0
    try:
        for _ in range(draws):
            for weight, original in zip(weights, originals, strict=True):
                noise = torch.randn(weight.shape, generator=generator).to(weight.device)
                noise *= ((sigma * original.float()) ** 2 + EPSILON**2).sqrt() if magnitude else sigma
                weight.copy_(original + noise)
            total += loss()
    finally:
        for weight, original in zip(weights, originals, strict=True):
            weight.copy_(original)
    return total / draws


def find_sigma(
    weights: Sequence[Tensor], loss: Callable[[], float], clean: float, magnitude: bool, start: float, draws: int
) -> float:
    return solve(lambda sigma: noisy_loss(weights, loss, sigma, magnitude, draws) - clean, start)


def log_posterior_variance(matrices: Sequence[Matrix], initial: Sequence[Matrix], sigma: float) -> float:
    """Σ ln(ε² + σ′²(w - w⁰)²), the denominator of Eqs. 28 and 29."""
    moved = (np.subtract(m.read(), start.read(), dtype=np.float64) for m, start in zip(matrices, initial, strict=True))
    return math.fsum(float(np.log(EPSILON**2 + (sigma * difference) ** 2).sum()) for difference in moved)
