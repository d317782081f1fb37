"""Losses and output margins of a model on batches of (inputs, targets)."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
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


def map_tensors(change: Callable[[Tensor], Any], inputs: Any) -> Any:
    """Inputs of the same structure, with each tensor changed."""
    if isinstance(inputs, Tensor):
        return change(inputs)
    if isinstance(inputs, Mapping):
        return {key: map_tensors(change, value) for key, value in inputs.items()}
    if isinstance(inputs, tuple | list):
        return getattr(inputs, "_make", type(inputs))([map_tensors(change, value) for value in inputs])
    return inputs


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


def _token_inputs(inputs: Any, targets: Tensor) -> list[Tensor]:
    """The inputs that could be the targets. An encoder-decoder is handed its `labels`, and shifts them itself."""
    found: list[Tensor] = []
    map_tensors(
        found.append, {k: v for k, v in inputs.items() if k != "labels"} if isinstance(inputs, Mapping) else inputs
    )
    return [tensor for tensor in found if tensor.shape == targets.shape and not tensor.is_floating_point()]


def _same(tokens: Tensor, targets: Tensor) -> bool:
    return bool(((tokens.to(targets.device) == targets) | (targets == IGNORED)).all())


@torch.no_grad()
def check_shifted(model: nn.Module, batches: Sequence[Any], logits: Logits) -> None:
    """Refuse targets that the model is shown at the very position at which it predicts them.

    transformers takes `labels = input_ids` and shifts them inside its loss, but not its logits. Equal inputs and
    targets are in order where the decoder is fed the targets shifted (a copying task), or where `logits` shifts.
    """
    trial = None
    for inputs, targets in batches:
        tokens = _token_inputs(inputs, targets)
        copies = [tensor for tensor in tokens if _same(tensor, targets)]
        if not copies or (
            targets.ndim and any(_same(t[..., 1:], targets[..., :-1]) for t in tokens if t is not copies[0])
        ):
            return
        if trial is None and len(targets[targets != IGNORED].unique()) > 1:
            trial = inputs, targets, copies
    if trial is None:
        return
    inputs, targets, copies = trial
    real = targets != IGNORED
    last, seen = tuple(real.nonzero()[-1].tolist()), targets[real]
    changed = {id(tensor): tensor.clone() for tensor in copies}
    for tensor in changed.values():
        tensor[last] = seen[seen != seen[-1]][0]
    before, after = (
        torch.cat([log_p[-1:] for log_p, _ in _predictions(model, [(one, targets)], logits)])[-1]
        for one in (inputs, map_tensors(lambda tensor: changed.get(id(tensor), tensor), inputs))
    )
    if not torch.allclose(before, after, atol=1e-5, equal_nan=True):
        raise InputError(
            "The targets are the inputs, so the model sees each token that it is to predict; shift them: "
            "give tokens[:, :-1] as the inputs and tokens[:, 1:] as the targets."
        )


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
