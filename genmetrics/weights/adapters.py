"""LoRA: the update that a pair of factors stands for, alone or added to its base."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genmetrics.errors import InputError
from genmetrics.weights.layouts import Model, is_transposed
from genmetrics.weights.modules import naming
from genmetrics.weights.roles import TOKEN_TABLE, roles_of
from genmetrics.weights.tensors import Checkpoint, Stored

# As peft, loralib, kohya's trainers and llama.cpp name them. A live peft model's keys also name the adapter.
FACTOR = re.compile(
    r"(?P<layer>.*?)(\.weight)?(^|\.)lora[_.](embedding_)?(?P<part>[ABab]|down|up|magnitude_vector)"
    r"(\.(?!weight$)(?P<adapter>[^.]+))??(\.weight)?"
)
PARTS = {"a": "A", "down": "A", "b": "B", "up": "B", "magnitude_vector": "gain"}
BASES = ("base_layer.weight", "weight", "base.weight", "linear.weight")
# An adapted layer's other tensors
BESIDE = re.compile(r"(base_layer|base)\..*|(linear\.)?(weight|bias)|lora_B\..*bias")
UNSETTLED = re.compile(r"(^|\.)(base_layer|modules_to_save)\.|\.(hada|lokr|ia3|b?oft|vera|lora|dora)_\w+|\.diff$")
PEFT_PREFIX = "base_model.model."
# Settings under which B times A is not the whole change from the base model.
OTHER_KINDS = (
    "alora_invocation_tokens",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "target_parameters",
    "trainable_token_indices",
    "use_bdlora",
    "use_qalora",
)
MERGE = "load it with peft and pass the module, or merge it into its base"


@dataclass(frozen=True)
class Update:
    name: str  # of the weight that it changes
    a: Stored
    b: Stored
    scale: float
    table: bool  # of an embedding, which is stored as inputs × outputs
    gain: Stored | None  # DoRA's length for each output

    @property
    def shape(self) -> tuple[int, ...]:
        shape = (self.b.shape[0], *self.a.shape[1:])
        return shape[::-1] if self.table else shape

    def values(self) -> np.ndarray:
        a, b = (factor.read(None).astype(np.float64).reshape(factor.shape[0], -1) for factor in (self.a, self.b))
        with np.errstate(all="ignore"):
            product = (self.scale * b) @ a
        return product.T if self.table else product.reshape(self.shape)

    def added_to(self, base: Stored, model: Model) -> Stored:
        transposed = is_transposed(base, model)
        if not base.is_float:
            return base
        if base.shape != (self.shape[::-1] if transposed else self.shape):
            raise InputError(f"The adapter's update of {self.name} is {self.shape}, but that weight is {base.shape}.")

        def values() -> np.ndarray:
            total = self.values() + (base.read(None).T if transposed else base.read(None))
            if self.gain is not None:
                rows = total.T if self.table else total.reshape(len(total), -1)
                with np.errstate(all="ignore"):
                    rows = rows * (self.gain.read(None).ravel() / np.linalg.norm(rows, axis=1))[:, None]
                total = rows.T if self.table else rows.reshape(total.shape)
            return total.T if transposed else total

        return base.computed(values)


def _scale(layer: str, rank: int, checkpoint: Checkpoint, alpha: Stored | None) -> float:
    settings = checkpoint.adapter
    if layer in checkpoint.scales:
        return checkpoint.scales[layer]
    if alpha is not None:
        return alpha.read(None).item() / rank
    try:
        patterns = (settings.get("alpha_pattern") or {}).items()
        value = next((v for key, v in patterns if re.fullmatch(rf"(.*\.)?({key})", layer)), settings["lora_alpha"])
        return value / (math.sqrt(rank) if settings.get("use_rslora") else rank)
    except (KeyError, TypeError, AttributeError, re.error) as error:
        raise InputError(
            f"{layer or 'The model'} has LoRA factors, but nothing gives their scale; pass the live module, merge the "
            "adapter before saving, or keep its adapter_config.json, with lora_alpha, beside the file."
        ) from error


def find_updates(checkpoint: Checkpoint) -> tuple[list[Update], dict[str, Stored]]:
    """The LoRA updates of a checkpoint, and its other tensors, both without peft's prefix."""
    layers: dict[str, dict[str, Stored]] = {}
    adapters, rest = set(), {}
    for tensor in checkpoint.tensors:
        match = FACTOR.fullmatch(tensor.name) if tensor.kind not in ("optimiser", "extra") else None
        if match and not tensor.name.endswith(".bias"):
            layer = match["layer"].removeprefix(PEFT_PREFIX)
            layers.setdefault(layer, {})[PARTS.get(match["part"], match["part"])] = tensor
            adapters.add(match["adapter"])
        else:
            rest[tensor.name] = tensor
    if (kind := checkpoint.adapter.get("peft_type", "LORA")) != "LORA":
        raise InputError(f"This adapter is of the kind {kind}, and only LoRA can be read; {MERGE}.")
    other = [key for key in OTHER_KINDS if checkpoint.adapter.get(key)]
    if other and (layers or any(name.startswith(PEFT_PREFIX) for name in rest)):
        raise InputError(f"This adapter uses {other[0]}, so its factors do not settle its update; {MERGE}.")
    if not layers:
        return [], rest
    if len(adapters) > 1:
        names = ", ".join(sorted(map(str, adapters)))
        raise InputError(f"The weights hold several adapters ({names}) and do not say which are in use; {MERGE}.")
    rest = {name.removeprefix(PEFT_PREFIX): replace(t, name=name.removeprefix(PEFT_PREFIX)) for name, t in rest.items()}
    updates = []
    for layer, parts in layers.items():
        a, b = parts.get("A"), parts.get("B")
        if a is None or b is None or not a.size or len(a.shape) < 2 or math.prod(b.shape[1:]) != a.shape[0]:
            raise InputError(f"The LoRA factors of {layer} are empty, or not a pair that can be multiplied; {MERGE}.")
        scale = _scale(layer, a.shape[0], checkpoint, rest.pop(f"{layer}.alpha", None))
        beside = [name for name in rest if name.startswith(f"{layer}.")]
        if strangers := [name for name in beside if not BESIDE.fullmatch(name, len(layer) + 1)]:
            raise InputError(f"The adapter holds {strangers[0]}, whose part in the update is not known; {MERGE}.")
        name = f"{layer}.weight".lstrip(".")
        updates.append(Update(name, a, b, scale, "lora_embedding_" in a.name, parts.get("gain")))
    return updates, rest


def _base_key(update: Update, rest: dict[str, Stored]) -> str | None:
    return next((key for base in BASES if (key := update.name.removesuffix("weight") + base) in rest), None)


def stands_alone(checkpoint: Checkpoint) -> bool:
    """Whether this is an adapter without its base. peft saves adapted embeddings with it, and no adapter's name."""
    updates, rest = find_updates(checkpoint)
    nameless = any(re.search(r"lora_(embedding_A|A\.weight)$", update.a.name) for update in updates)
    return (nameless and "peft_type" in checkpoint.adapter) or any(not _base_key(one, rest) for one in updates)


def _check_base_is_unchanged(settings: dict[str, Any]) -> None:
    start = str(settings.get("init_lora_weights")).lower()
    if re.match("pissa|olora|corda|loftq|lora_ga|astra", start):
        raise InputError(f"This adapter began with {start}, which also changes the base's weights; {MERGE}.")


def resolve(checkpoint: Checkpoint, model: Model) -> tuple[list[Stored], bool]:
    """The tensors with each pair of factors put to use, and whether they are now updates and not weights."""
    updates, rest = find_updates(checkpoint)
    if stands_alone(checkpoint):
        _check_base_is_unchanged(checkpoint.adapter)
        if any(update.gain for update in updates):
            raise InputError("A DoRA adapter's update depends on its base model; give both to compare.")
        alone = [update.a.computed(update.values, name=update.name, shape=update.shape) for update in updates]
        return alone + [replace(tensor, kind=tensor.kind or "whole") for tensor in rest.values()], True
    for update in updates:
        base = rest.pop(str(_base_key(update, rest)))
        if base.shape[::-1] == update.shape != base.shape and "emb" in update.name:  # loralib's embeddings
            update = replace(update, table=True)
        rest[update.name] = update.added_to(replace(base, name=update.name), model)
    for name, tensor in rest.items():
        if UNSETTLED.search(name) and tensor.is_float and len(tensor.shape) > 1:
            raise InputError(f"{name} is part of an adapter that the stored weights do not settle; {MERGE}.")
    return list(rest.values()), False


def _in_base(name: str, base: dict[str, Stored]) -> str | None:
    """A model's body is saved with or without a prefix, depending on whether it had a head."""
    layer = name.replace("base_layer.", "").removesuffix("weight")
    for wanted in (name.replace("base_layer.", ""), f"{layer}in_proj_weight", f"{layer}qweight"):
        found = [key for key in base if key.partition(".")[2] == wanted or wanted.partition(".")[2] == key]
        if wanted in base or len(found) == 1:
            return wanted if wanted in base else found[0]
    return None


def apply(
    adapter: Checkpoint, base: Checkpoint, model: Model, called: str
) -> tuple[list[Stored], list[Stored], set[str]]:
    """A base model's tensors without and with an adapter, and the names of those that it changes."""
    _check_base_is_unchanged(adapter.adapter)
    updates, rest = find_updates(adapter)
    before = {tensor.name: tensor for tensor in base.tensors}
    shapes = {update.name: update.shape for update in updates} | {name: tensor.shape for name, tensor in rest.items()}
    keys = {name: _in_base(name, before) for name in shapes}
    # An adapter has a module's names, which transformers may change when it saves the base.
    if None in keys.values() and (rename := naming(base.config)):
        blanks = [
            Stored(name, shapes[name], "", lambda index: np.empty(0), name) for name, key in keys.items() if not key
        ]
        keys |= {str(t.storage): _in_base(t.name, before) for t in rename(blanks) if t.storage}
    tables = [tensor for tensor in base.tensors if TOKEN_TABLE.search(tensor.name)]
    for name, role in roles_of(shapes).items():
        if tables and role == "head" and not keys[name] and shapes[name] == tables[0].shape:
            keys[name] = head = name.replace("base_layer.", "")  # a tied head is not in the file
            before[head] = replace(tables[0], name=head)

    after, changed = dict(before), set()
    for name, tensor in rest.items():  # layers that were trained whole, or saved whole because they were resized
        key = keys[name] or name  # a new head has nothing to be compared with
        if tensor.is_float and (key not in before or not np.array_equal(tensor.read(None), before[key].read(None))):
            after[key] = replace(tensor, name=key, kind=before.get(key, tensor).kind)
            changed.add(key)
    for update in updates:
        if not (key := keys[update.name] or ""):
            raise InputError(f"The adapter changes {update.name}, which {called} lacks.")
        after[key] = update.added_to(after[key], model)
        changed.add(key)
    return list(before.values()), list(after.values()), changed
