"""Plans: the share of the weights that each block of a model loses, under one budget."""

import numpy as np
import pandas as pd

SPARSITIES = (0.5, 0.6)
EPSILON = 0.2  # AlphaPruning's for Wanda
SHUFFLES = 20


def allocate(scores: np.ndarray, sparsity: float) -> np.ndarray:
    """Scores of equally large blocks, mapped linearly to between 1 − ε and 1 + ε, and scaled to the budget."""
    factors = np.interp(scores, [scores.min(), scores.max()], [1 - EPSILON, 1 + EPSILON])
    return sparsity * factors / factors.mean()


def block_scores(matrices: pd.DataFrame, fragility: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each plan, a score per block. A block with a higher score loses more."""
    alphas = matrices.groupby("block")[["alpha_peak", "pl_alpha", "hill_alpha"]].mean()
    alpha, depth, rng = alphas["alpha_peak"].to_numpy(), np.arange(len(alphas)), np.random.default_rng(0)
    pruned = fragility[fragility["damage"] == "wanda"].merge(matrices[["layer", "block"]])
    fragile = np.log(pruned["kl"].clip(lower=1e-12)).groupby(pruned["block"]).mean().to_numpy()
    return (
        {"uniform": 0 * depth, **{name: alphas[name].to_numpy() for name in alphas}, "reversed": -alpha}
        | {"ramp up": depth, "ramp down": -depth, "fragility": -fragile}
        | {f"shuffle {number}": rng.permutation(alpha) for number in range(1, SHUFFLES + 1)}
    )
