"""Losses and output margins of a model on batches of (inputs, targets)."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from genmetrics.errors import InputError

Logits = Callable[[Any, Any], Any]  # (model, inputs) -> [..., classes]
IGNORED = -100  # the target at padding, as in torch's cross-entropy
CACHED_LOGITS = 250_000  # this many at a time stay in a core's cache
PERCENTILES = (1, 5, 10, 25, 50, 75, 90, 95, 99)


def call_model(model: nn.Module, inputs: Any) -> Tensor:
    return model(inputs)


class Deferred(NamedTuple):
    """Logits that are yet to be made, as `head(hidden)`. Made a few rows at a time, they never leave the cache."""

    hidden: Tensor
    head: nn.Linear


def _predictions(model: nn.Module, batches: Sequence[Any], logits: Logits) -> Iterator[tuple[Tensor, Tensor]]:
    """Log-probabilities [tokens, classes] and targets [tokens, 1], in pieces and without padding."""
    for inputs, targets in batches:
        result = logits(model, inputs)
        scores, head = result if isinstance(result, Deferred) else (result, None)
        if not torch.is_tensor(scores) or scores.shape[:-1] != targets.shape:
            found = tuple(scores.shape) if torch.is_tensor(scores) else f"a {type(scores).__name__}"
            raise InputError(
                f"For targets of shape {tuple(targets.shape)} the logits need one more axis, but are {found}."
            )
        classes = scores.shape[-1] if head is None else head.out_features
        scores, targets = scores.reshape(-1, scores.shape[-1]), targets.to(scores.device, torch.long).reshape(-1, 1)
        if not (real := targets[:, 0] != IGNORED).all():
            scores, targets = scores[real], targets[real]
        if ((targets < 0) | (targets >= classes)).any():
            raise InputError(f"A target is outside the {classes} classes; mark padding with {IGNORED}.")
        pieces = len(targets) * classes // max(CACHED_LOGITS, 64 * classes) + 1 if scores.is_cpu else 1
        for piece, wanted in zip(scores.tensor_split(pieces), targets.tensor_split(pieces), strict=True):
            piece = piece if head is None else head(piece)
            yield piece.log_softmax(1, dtype=torch.promote_types(piece.dtype, torch.float32)), wanted


@torch.no_grad()
def mean_loss(model: nn.Module, batches: Sequence[Any], logits: Logits = call_model) -> float:
    """Cross-entropy per real token, in nats."""
    correct = [log_p.gather(1, targets) for log_p, targets in _predictions(model, batches, logits)]
    return -float(torch.cat(correct).double().mean())


@torch.no_grad()
def margins(model: nn.Module, batches: Sequence[Any], logits: Logits = call_model) -> tuple[np.ndarray, float]:
    """The correct logit less the largest other one at each real token, and the mean loss from the same pass."""
    correct, rival = [], []
    for log_p, targets in _predictions(model, batches, logits):
        correct.append(log_p.gather(1, targets)[:, 0].double())
        rival.append(log_p.scatter_(1, targets, -math.inf).amax(1))
    if not any(map(len, correct)):
        raise InputError("The batches hold no target that is not padding.")
    return (torch.cat(correct) - torch.cat(rival)).cpu().numpy(), -float(torch.cat(correct).mean())
