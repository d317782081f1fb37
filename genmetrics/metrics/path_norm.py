"""The path norm: square every parameter, feed ones, and sum the logits."""

import copy
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from genmetrics.metrics.margins import Deferred, Logits
from genmetrics.weights.tensors import is_norm

POSITION_SIGNAL = re.compile(r"pos|wpe|token_type|relative", re.IGNORECASE)


def _ones(inputs: Any) -> Any:
    """One example of the same structure: ones for features, and a single position for token ids."""
    if isinstance(inputs, Tensor):
        if inputs.is_floating_point():
            return inputs.new_ones((1, *inputs.shape[1:]), dtype=torch.float64)
        return inputs.new_full((1,) * inputs.ndim, inputs.dtype != torch.bool)  # a real token; no position masked
    if isinstance(inputs, Mapping):
        return {key: _ones(value) for key, value in inputs.items()}
    if isinstance(inputs, tuple | list):
        return getattr(inputs, "_make", type(inputs))([_ones(value) for value in inputs])
    return inputs


def _affine_only(module: Any, inputs: tuple[Tensor, ...], _: Tensor) -> Tensor:
    """Normalising would erase the scale that is being measured, so a norm keeps only its gain and bias."""
    x = inputs[0]
    by_channel = isinstance(module, nn.GroupNorm) or hasattr(module, "num_features")
    gain, bias = (getattr(module, name, None) for name in ("weight", "bias"))
    if gain is not None:
        x = x * (gain.view(-1, *[1] * (x.ndim - 2)) if by_channel else gain)
    if bias is not None:
        x = x + (bias.view(-1, *[1] * (x.ndim - 2)) if by_channel else bias)
    return x


@torch.no_grad()
def path_norm(model: nn.Module, inputs: Any, logits: Logits) -> float:
    """Works on a float64 copy. Token embeddings give ones, and embeddings of positions give zeros."""
    squared = copy.deepcopy(model, {id(p): nn.Parameter(p.double() ** 2, False) for p in model.parameters()})
    squared.double().eval()
    for name, module in squared.named_modules():
        if isinstance(module, nn.Embedding):
            value = 0 if POSITION_SIGNAL.search(name.rpartition(".")[2]) else 1
            module.register_forward_hook(lambda _, __, output, value=value: torch.full_like(output, value))
        elif is_norm(module):
            module.register_forward_hook(_affine_only)
    result = logits(squared, _ones(inputs))
    return float((result.head(result.hidden) if isinstance(result, Deferred) else result).sum())
