"""The exponential law on [0, length], where the length may be infinite.

It serves two families: EXP is this law in x - xmin, and the power law is this law in ln(x / xmin), with rate α - 1.
"""

import numpy as np


def _langevin(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """coth y - 1/y and its derivative. The law of rate 2y on [0, 1] has mean (1 - L)/2 and variance L'/4."""
    small = np.abs(y) < 0.02
    safe = np.where(small, 1.0, y)
    coth = 1 / np.tanh(safe)
    value = np.where(small, y / 3 - y**3 / 45 + 2 * y**5 / 945, coth - 1 / safe)
    slope = np.where(small, 1 / 3 - y**2 / 15 + 2 * y**4 / 189, 1 / safe**2 - (coth**2 - 1))
    return value, slope


def best_rate(mean: np.ndarray, length: np.ndarray, bounded: bool) -> tuple[np.ndarray, np.ndarray]:
    """The maximum-likelihood rate, and the Fisher information about it in one value. A bounded rate can be negative."""
    if not bounded:
        return 1 / mean, mean**2
    target = 1 - 2 * mean / length
    y = target * (3 - target**2) / (1 - target**2)  # within 5% everywhere, so a few Newton steps reach rounding error
    for _ in range(5):
        value, slope = _langevin(y)
        y = y - (value - target) / slope
    return 2 * y / length, slope * length**2 / 4


def cdf(value: np.ndarray, rate: np.ndarray, length: np.ndarray | None) -> np.ndarray:
    if length is None:
        return -np.expm1(-rate * value)
    size = np.maximum(np.abs(rate), 1e-100)
    share = np.expm1(-size * value) / np.expm1(-size * length)
    if (rate < 0).any():  # the same expression, arranged so that it cannot overflow
        share *= np.exp(np.minimum(rate, 0) * (length - value))
    return share


def log_normaliser(rate: np.ndarray, length: np.ndarray | None) -> np.ndarray:
    if length is None:
        return -np.log(rate)
    size = np.maximum(np.abs(rate), 1e-100)
    return np.log(-np.expm1(-size * length) / size) - np.minimum(rate, 0) * length
