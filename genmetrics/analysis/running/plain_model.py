"""A model in which each weight is one parameter, so that it can be squared, or have noise added to it."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from genmetrics.weights.modules import copy_of


def _weight_hooks(module: nn.Module) -> dict[int, BasePruningMethod | SpectralNorm | WeightNorm]:
    hooks = module._forward_pre_hooks.items()
    return {key: hook for key, hook in hooks if isinstance(hook, BasePruningMethod | SpectralNorm | WeightNorm)}


def _has_lora(module: nn.Module) -> bool:
    return hasattr(module, "lora_A") and hasattr(module, "merge") and not (module.merged or module.disable_adapters)


@torch.no_grad()
def plain_model(model: nn.Module) -> nn.Module:
    """The model itself, or a copy with its masks, weight norms, parametrisations and LoRA updates multiplied out."""
    if not any(_weight_hooks(one) or parametrize.is_parametrized(one) or _has_lora(one) for one in model.modules()):
        return model
    model = copy_of(model)
    modules: list[Any] = list(model.modules())
    for module in reversed(modules):
        for key, hook in _weight_hooks(module).items():
            hook.remove(module)
            del module._forward_pre_hooks[key]
        if parametrize.is_parametrized(module):
            # torch's remove_parametrizations would alter the class, which the copy shares with the user's model.
            weights = {name: getattr(module, name) for name in list(module.parametrizations)}
            module.__class__ = parametrize.type_before_parametrizations(module)
            del module.parametrizations
            for name, weight in weights.items():
                setattr(module, name, nn.Parameter(weight))
        if _has_lora(module):
            module.merge()
    return model
