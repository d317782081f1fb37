"""The path norm: square every parameter, feed ones, and sum the logits."""

import copy
import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from genmetrics.analysis.running.margins import Deferred, Logits, map_tensors

POSITION_SIGNAL = re.compile(r"pos|wpe|token_type|relative", re.IGNORECASE)
NORM_CLASS = re.compile(r"Norm(\dd|Gated|1P)?$")


class _StayInFloat64(TorchFunctionMode):
    """Models cast to float32 for precision, in routers and softmaxes. Here that would overflow."""

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        def widen(value: Any) -> Any:
            return torch.float64 if value is torch.float32 else value

        function = Tensor.double if function is Tensor.float else function
        return function(*map(widen, args), **{name: widen(value) for name, value in (kwargs or {}).items()})


def _ones(tensor: Tensor) -> Tensor:
    """One example: ones for features, and a single position for token ids."""
    if tensor.is_floating_point():
        return tensor.new_ones((1, *tensor.shape[1:]), dtype=torch.float64)
    return tensor.new_full((1,) * tensor.ndim, tensor.dtype != torch.bool)  # a real token; no position masked


def _gain_and_bias(norm: nn.Module, x: Tensor, *gate: Tensor) -> tuple[Any, Any]:
    """What a norm multiplies by and adds, in shapes that broadcast against `x`.

    Outside torch's own classes the parameters do not say: Gemma multiplies by 1 + weight, and others have names and
    axes of their own. So we try the norm. The normalised input is odd in the input, so the bias is the even part of the
    output, and the gain is the odd part over that of the same norm with unit gain.
    """
    by_channel = isinstance(norm, nn.GroupNorm) or hasattr(norm, "running_mean")
    if by_channel or type(norm) in (nn.LayerNorm, nn.RMSNorm):
        parts = (getattr(norm, name, None) for name in ("weight", "bias"))
        gain, bias = (p.view(-1, *[1] * (x.ndim - 2)) if by_channel and p is not None else p for p in parts)
        return 1 if gain is None else gain, 0 if bias is None else bias
    probe = torch.randn(x.shape, dtype=x.dtype, generator=torch.Generator().manual_seed(0)).to(x.device)

    def respond(fill: int | None) -> tuple[Tensor, Tensor]:
        values = {} if fill is None else {name: torch.full_like(p, fill) for name, p in norm.named_parameters()}
        up, down = (torch.func.functional_call(norm, values, (s * probe, *map(torch.ones_like, gate))) for s in (1, -1))
        return (up - down) / 2, (up + down) / 2

    (odd, even), unit = respond(None), respond(0)[0]
    return odd / (unit if unit.any() else respond(1)[0]), even


def _affine_only(norm: nn.Module, x: Tensor, gate: Any = None, *_: Any, **__: Any) -> Tensor:
    """Normalising would erase the scale that is being measured, so a norm keeps only its squared gain and bias."""
    gated = gate is not None and type(norm).__name__.endswith("Gated")
    gain, bias = _gain_and_bias(norm, x, gate) if gated else _gain_and_bias(norm, x)
    x = x * gain**2 + bias**2
    return x * nn.functional.silu(gate) if gated else x


def _refuse(*_: Any) -> None:
    raise ValueError("logits must call the model that it is given, which here is a squared copy")


@torch.no_grad()
def path_norm(model: nn.Module, inputs: Any, logits: Logits) -> float:
    """Works on a float64 copy. Token embeddings give ones, and embeddings of positions give zeros."""
    squared = copy.deepcopy(model, {id(p): nn.Parameter(p.double() ** 2, False) for p in model.parameters()})
    squared.double().eval()
    for (name, module), original in zip(squared.named_modules(), model.modules(), strict=True):
        if isinstance(module, nn.Embedding):
            value = 0 if POSITION_SIGNAL.search(name.rpartition(".")[2]) else 1
            module.register_forward_hook(lambda _, __, output, value=value: torch.full_like(output, value))
        elif NORM_CLASS.search(type(module).__name__) and not any(module.children()):
            module.forward = partial(_affine_only, copy.deepcopy(original).double().eval())
        if hasattr(module, "set_experts_implementation"):  # transformers' grouped kernels have no float64
            module.set_experts_implementation("eager")
        if getattr(getattr(module, "config", None), "final_logit_softcapping", None):  # it would erase the scale too
            module.config.final_logit_softcapping = None
    with _StayInFloat64(), model.register_forward_pre_hook(_refuse):
        result = logits(squared, map_tensors(_ones, inputs))
    return float((result.head(result.hidden) if isinstance(result, Deferred) else result).sum())


def path_norm_or_reason(model: nn.Module, inputs: Any, logits: Logits) -> tuple[float, str]:
    """The model is anyone's code, and may fail in any way on an input that it was not made for."""
    try:
        value = path_norm(model, inputs, logits)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        return math.nan, f"the model does not run in float64 on a single all-ones input ({cause})"
    return (value, "") if math.isfinite(value) else (math.nan, "the squared network overflows float64")
