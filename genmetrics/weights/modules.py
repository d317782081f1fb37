"""The tensors of a live torch module. What only the module can work out, it is asked for, and it is left as it was."""

import copy
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.weights.tensors import Checkpoint, Stored, describe, is_norm, leaves, to_numpy

LAST_NUMBER = re.compile(r"(?<=\.)\d+(?=(\.\D[^.]*)+$)")


def _unwrap(module: Any) -> Any:
    """The model inside torch's wrappers for parallel and compiled runs, and inside peft's."""
    import torch

    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return _unwrap(module.module)
    if "_orig_mod" in module._modules:
        return _unwrap(module._orig_mod)
    return _unwrap(module.get_base_model()) if hasattr(type(module), "get_base_model") else module


def _kind(layer: Any) -> str:
    if is_norm(layer):
        return "norm"
    return "conv" if hasattr(layer, "kernel_size") else "embedding" if hasattr(layer, "num_embeddings") else ""


def _listed(module: Any) -> dict[str, Stored]:
    kinds = {name: "buffer" for name, _ in module.named_buffers(remove_duplicate=False)}
    for prefix, child in module.named_modules(remove_duplicate=False):
        kinds |= {name: _kind(child) for name, _ in child.named_parameters(prefix, recurse=False)}
    state = leaves(module.state_dict())
    return {name: describe(name, tensor, kind=kinds.get(name, ""), parameters=(name,)) for name, tensor in state}


def _take(tensors: dict[str, Stored], prefix: str) -> dict[str, Stored]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}


def copy_of(module: Any) -> Any:
    """torch will not copy a tensor that was computed from a parameter, such as a pruned weight or a tied factor."""
    held = (tensor for one in module.modules() for _, tensor in leaves(vars(one)))
    return copy.deepcopy(module, {id(value): value.detach() for value in held if not getattr(value, "is_leaf", True)})


def _evaluate(parametrisations: Any) -> np.ndarray:
    """On a copy, without training: spectral normalisation would otherwise take a step."""
    import torch

    with torch.no_grad():
        return to_numpy(copy.deepcopy(parametrisations).eval().requires_grad_(False).cpu()())


def _resolve_parametrisations(tensors: dict[str, Stored], prefix: str, layer: Any) -> None:
    for name, chain in layer.parametrizations.items():
        originals = [t for t in _take(tensors, f"{prefix}parametrizations.{name}.").values() if t.kind != "buffer"]
        if originals:
            originals.sort(key=lambda tensor: -tensor.size)
            tensors[prefix + name] = originals[0].computed(
                partial(_evaluate, chain),
                name=prefix + name,
                shape=_evaluate(chain).shape,
                kind=_kind(layer),
                parameters=tuple(tensor.name for tensor in originals),
            )


def _is_tuner(layer: Any) -> bool:
    return hasattr(layer, "get_base_layer") and hasattr(layer, "merge")


def _merged(layer: Any, path: str, label: str) -> np.ndarray:
    """peft merges a copy of the layer, in float32, since half precision would round a small update away."""
    import torch

    try:
        with torch.no_grad():
            twin = copy_of(layer).eval()
            twin = twin if any(p.dtype == torch.float64 for p in twin.parameters()) else twin.float()
            for tuner in filter(_is_tuner, list(twin.modules())):
                if tuner.disable_adapters and tuner.merged:
                    tuner.unmerge()
                elif not tuner.disable_adapters and not tuner.merged:
                    tuner.merge()
            return to_numpy(attrgetter(path)(twin))
    except (RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"peft cannot merge the adapter of {label} into one matrix ({error}).") from error


def _resolve_tuner(tensors: dict[str, Stored], prefix: str, layer: Any) -> None:
    own = {*layer.adapter_layer_names, *layer.other_param_names}
    for key, tensor in _take(tensors, prefix).items():
        if key.startswith("base_layer.") and not own & set(key.split(".")):
            name = prefix + key.replace("base_layer.", "")
            if tensor.is_float and len(tensor.shape) > 1 and key.rpartition(".")[2] in ("weight", *_targets(layer)):
                if tensor.dtype.startswith("float8"):
                    raise InputError(f"{name} is float8 under an adapter; merge the adapter into a dequantised model.")
                tensor = tensor.computed(partial(_merged, layer, key, name))
            tensors[name] = replace(tensor, name=name)


def _targets(layer: Any) -> list[str]:
    """The parameters, other than `weight`, that an adapter can change: those of attention, and stacked experts."""
    return ["in_proj_weight", *(tuner.parameter_name for tuner in layer.modules() if hasattr(tuner, "parameter_name"))]


def _resolve_replacement(tensors: dict[str, Stored], prefix: str, layer: Any) -> None:
    """peft keeps a layer that it trains in full beside the original one, and runs one of the two."""
    used = "original_module."
    if hasattr(layer, "token_adapter"):
        used = "token_adapter."
    elif not layer.disable_adapters:
        used = next((f"modules_to_save.{a}." for a in layer.active_adapters if a in layer.modules_to_save), used)
    for key, tensor in _take(tensors, prefix).items():
        if key.startswith(used):
            tensors[prefix + key.removeprefix(used)] = replace(tensor, name=prefix + key.removeprefix(used))


def _converted(revert: Callable[..., Any], group: list[Stored], name: str, member: int | None) -> np.ndarray:
    import torch

    values = {t.name: t.read(None) if member is None else t.read(member)[None] for t in group}
    return to_numpy(revert({key: torch.tensor(value) for key, value in values.items()})[name])


def _as_saved(model: Any, tensors: list[Stored]) -> list[Stored]:
    """The tensors as `save_pretrained` would write them. Names are found on torch's meta device, values when read."""
    import torch

    blanks = {tensor.name: torch.empty(tensor.shape, device="meta") for tensor in tensors}
    try:
        from transformers.core_model_loading import revert_weight_conversion

        revert = partial(revert_weight_conversion, model)
        saved = revert(dict(blanks))
    except Exception:  # such a model cannot be saved under other names either
        return tensors
    renamed = {id(blank): name for name, blank in saved.items()}
    result = [replace(t, name=renamed[id(blanks[t.name])]) for t in tensors if id(blanks[t.name]) in renamed]

    # The others are cut up or joined. Each is converted alone where it can be, or else with the rest of its block.
    def outputs(group: list[Stored], members: slice = slice(None)) -> dict[str, tuple[int, ...]]:
        try:
            return {
                name: tuple(v.shape) for name, v in revert({t.name: blanks[t.name][members] for t in group}).items()
            }
        except Exception:  # it needs the others
            return {}

    groups: dict[str, list[Stored]] = {}
    for tensor in (t for t in tensors if id(blanks[t.name]) not in renamed):
        alone = outputs([tensor])
        whole = alone and all(name in saved and saved[name].shape == shape for name, shape in alone.items())
        groups.setdefault(tensor.name if whole else re.sub(r"(?<=\d\.)\D*$", "", tensor.name), []).append(tensor)
    for group in groups.values():
        first = outputs(group, slice(1)) if all(len(tensor.shape) == 3 for tensor in group) else {}
        for name, shape in outputs(group).items():
            values, number = partial(_converted, revert, group, name, None), LAST_NUMBER.search(name)
            if number and len(shape) == 2 and first.get(LAST_NUMBER.sub("0", name)) == shape:  # one expert at a time
                values = partial(_converted, revert, group, LAST_NUMBER.sub("0", name), int(number[0]))
            sources = tuple(key for tensor in group if len(tensor.shape) > 1 for key in tensor.parameters)
            result.append(group[0].computed(values, name=name, shape=shape, parameters=sources))
    return result if {tensor.name for tensor in result} == set(saved) else tensors


def naming(config: dict[str, Any]) -> Callable[[list[Stored]], list[Stored]] | None:
    """What turns a module's names into a file's, from the settings alone, where transformers is there to ask.

    The model is not built: some fetch code from the Hub when they are.
    """
    if not isinstance(kind := config.get("model_type"), str) or not find_spec("torch"):
        return None
    try:
        from transformers.conversion_mapping import get_checkpoint_conversion_mapping as conversions_of
        from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES
    except ImportError:
        return None
    head = next((conversions_of(str(name)) for name in config.get("architectures") or ()), None)
    found = head or conversions_of(kind) or conversions_of(str(MODEL_MAPPING_NAMES.get(kind)))
    return partial(_as_saved, SimpleNamespace(_weight_conversions=found, config=None)) if found else None


def from_module(module: Any) -> Checkpoint:
    import torch

    tensors, model, scales = _listed(module), _unwrap(module), {}
    layers = {f"{name}." if name else "": layer for name, layer in module.named_modules(remove_duplicate=False)}
    tuners = [prefix for prefix, layer in layers.items() if _is_tuner(layer)]
    root = next(prefix for prefix, layer in layers.items() if layer is model)
    for prefix, layer in reversed(layers.items()):  # the innermost first
        if torch.nn.utils.parametrize.is_parametrized(layer):
            _resolve_parametrisations(tensors, prefix, layer)
        if _is_tuner(layer):
            if not any(prefix.startswith(outer) and prefix != outer for outer in tuners):
                _resolve_tuner(tensors, prefix, layer)
        elif "original_module" in layer._modules and hasattr(layer, "active_adapters"):
            _resolve_replacement(tensors, prefix, layer)
        elif hasattr(layer, "lora_A") and isinstance(getattr(layer, "scaling", None), int | float):
            scales[prefix.removeprefix(root).rstrip(".")] = 0 if getattr(layer, "merged", False) else layer.scaling

    listed = [replace(tensor, name=name.removeprefix(root)) for name, tensor in tensors.items()]
    unsaved = getattr(model, "_keys_to_ignore_on_save", None) or ()
    aliases = getattr(model, "all_tied_weights_keys", None) or ()
    listed = [replace(t, kind="buffer" if t.name in unsaved else t.kind, alias=t.name in aliases) for t in listed]
    config = getattr(model, "config", None)
    # A quantiser's conversions, run backwards, would quantise the weights again.
    converts = hasattr(type(model), "is_custom_code") and getattr(model, "hf_quantizer", None) is None
    return Checkpoint(
        listed,
        config.to_dict() if config is not None and hasattr(config, "to_dict") else {"module": type(model).__name__},
        scales=scales,
        as_saved=partial(_as_saved, model) if converts else None,
    )
