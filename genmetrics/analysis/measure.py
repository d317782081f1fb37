"""`measure`: the metrics that need a model that can run."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from genmetrics.analysis.analyze import Analysis, analyze
from genmetrics.analysis.running import pacbayes
from genmetrics.analysis.running.margins import PERCENTILES, Logits, call_model, check_shifted, margins, mean_loss
from genmetrics.analysis.running.path_norm import path_norm_or_reason
from genmetrics.analysis.running.plain_model import plain_model
from genmetrics.errors import InputError
from genmetrics.metrics.catalogue import METRICS
from genmetrics.weights.matrices import load_weights
from genmetrics.weights.pairing import match_initial

NAMES = [metric.name for metric in METRICS.values() if "model" in metric.needs]
FIRST_GUESS = {"sigma": 0.03, "sigma_mag": 0.3}


@contextmanager
def _undisturbed(model: nn.Module) -> Iterator[None]:
    """No dropout inside; afterwards each module's mode and torch's random state are as they were."""
    modes = [(module, module.training) for module in model.modules()]
    with torch.random.fork_rng(devices={p.device.index for p in model.parameters() if p.is_cuda}):
        try:
            model.eval()
            yield
        finally:
            for module, training in modes:
                module.training = training


def _combine(values: dict[str, float], norms: Analysis, samples: float, log_variance: float) -> dict[str, float]:
    """The catalogue's functions of what was found. A missing input or a zero margin comes out non-finite."""
    sizes = {
        "d": norms.counts["log_prod_of_fro"],
        "omega": norms.layers["rows"] @ norms.layers["columns"],
        "m": samples,
    }
    known = {"fro_dist": math.nan, **norms.summary, **values, **sizes, "log_variance": log_variance}
    return {name: METRICS[name].function(*(np.float64(known[one]) for one in METRICS[name].asks)) for name in NAMES}


def _why_not(name: str, values: dict[str, float], has_init: bool, path_trouble: str) -> str:
    if name.startswith("path_norm") and not math.isfinite(values["path_norm"]):
        return path_trouble
    if not math.isfinite(values["train_loss"]):
        return "the loss is not finite"
    if "margin" in name:
        return "the margin is zero" if values["margin"] == 0 else "the margin or a norm is not finite"
    if math.isnan(values["sigma_mag" if "mag" in name else "sigma"]):
        return (
            f"no noise level from {pacbayes.LOWEST:g} to {pacbayes.HIGHEST:g} raises the loss by just {pacbayes.RISE}"
        )
    return "needs init" if "init" in METRICS[name].needs and not has_init else "needs samples"


def measure_with(
    model: nn.Module,
    norms: Analysis,
    batches: list[Any],
    noise_batches: list[Any],
    logits: Logits,
    init: Any,
    samples: int | None,
    draws: int,
    guess: Mapping[str, float],
) -> tuple[dict[str, float], dict[str, str]]:
    """The values, and the reason for each NaN. The searches for σ run on `noise_batches` and start from `guess`."""
    weights = load_weights(model)
    initial = None if init is None else list(match_initial(weights, init).values())
    margin, loss = margins(model, batches, logits)
    percentiles = dict(zip(PERCENTILES, np.percentile(margin, PERCENTILES), strict=True))
    values = {"train_loss": loss, "margin": percentiles.pop(10), "margin_positive": float((margin > 0).mean())}
    values |= {f"margin_p{percent:02d}": value for percent, value in percentiles.items()}

    tensors = model.state_dict(keep_vars=True)
    noisy = [tensors[name] for name in dict.fromkeys(n for matrix in weights.matrices for n in matrix.parameters)]
    clean = loss if noise_batches is batches else mean_loss(model, noise_batches, logits)
    for name, first in FIRST_GUESS.items():
        start = guess[name] if guess.get(name, 0) > 0 else first
        values[name] = (
            pacbayes.find_sigma(
                noisy, lambda: mean_loss(model, noise_batches, logits), clean, "mag" in name, start, draws
            )
            if math.isfinite(clean)
            else math.nan
        )

    values["path_norm"], path_trouble = path_norm_or_reason(model, batches[0][0], logits)
    log_variance = math.nan
    if initial is not None:
        log_variance = pacbayes.log_posterior_variance(weights.matrices, initial, values["sigma_mag"])
    with np.errstate(all="ignore"):
        values |= _combine(values, norms, samples or math.nan, log_variance)
    missing = [name for name, value in values.items() if not math.isfinite(value)]
    notes = {name: _why_not(name, values, init is not None, path_trouble) for name in missing}
    return {name: math.nan if name in notes else float(values[name]) for name in (*NAMES, *values)}, notes


def measure(
    model: nn.Module,
    batches: Iterable[Any],
    logits: Logits | None = None,
    *,
    init: Any = None,
    samples: int | None = None,
    draws: int = 3,
) -> pd.Series:
    """The path norm, the margin metrics and the PAC-Bayes metrics of any torch module, which is left as it was.

    Each batch is a pair (inputs, targets) of training data, with -100 as the target at padding. `logits(model, inputs)`
    gives the targets' shape plus an axis of classes; the default is `model(inputs)`. A causal model's targets are the
    tokens that follow its inputs. `init` is the initial weights and `samples` the size of the training set.
    `result.attrs["notes"]` holds the reason for each NaN.
    """
    if draws < 1 or (samples is not None and samples < 1):
        raise InputError("draws and samples must be at least 1.")
    with _undisturbed(model):
        held = list(batches)
        if not held or not all(isinstance(b, tuple | list) and len(b) == 2 and torch.is_tensor(b[1]) for b in held):
            raise InputError("batches must hold at least one pair (inputs, targets), with the targets as a tensor.")
        logits = logits or call_model
        check_shifted(model, held, logits)
        names = ["param_norm", "log_prod_of_fro", "log_prod_of_spec"]
        norms = analyze(model, init=init, metrics=names if init is None else [*names, "fro_dist"])
        values, notes = measure_with(plain_model(model), norms, held, held, logits, init, samples, draws, {})
    result = pd.Series(values)
    result.attrs["notes"] = notes
    return result
