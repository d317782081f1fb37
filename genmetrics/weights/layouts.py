"""The known ways in which matrices lie in a tensor.

Three tables each answer one question, and in each the first row that fits decides. To teach genmetrics a model, add
a row, and a case to tests/weights/test_layouts.py.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from genmetrics.weights.tensors import Stored

Answer = TypeVar("Answer")
Split = tuple[int, dict[str, int]]  # the outputs are so many equal groups, each shared out in these proportions


@dataclass(frozen=True)
class Model:
    """What the rest of a model tells about one of its tensors."""

    config: Mapping[str, Any]
    shapes: Mapping[str, tuple[int, ...]]

    @cached_property
    def sections(self) -> list[Mapping[str, Any]]:
        inner = (self.config.get(key) for key in ("text_config", "attn_config", "ffn_config"))
        return [*(section for section in inner if isinstance(section, Mapping)), self.config]

    @cached_property
    def types(self) -> set[str]:
        return {str(section["model_type"]) for section in self.sections if section.get("model_type")}

    @cached_property
    def is_gpt2(self) -> bool:
        """GPT-2 stores its layers as inputs × outputs, which shows in the shape of c_attn."""
        return any(
            re.search(r"c_attn\.(base_layer\.)?weight$", name) and len(shape) == 2 and shape[1] == 3 * shape[0]
            for name, shape in self.shapes.items()
        )

    def number(self, *keys: str) -> int:
        """The first of these settings that is a whole number, or 0."""
        values = (section.get(key) for section in self.sections for key in keys)
        return next((value for value in values if type(value) is int and value > 0), 0)

    @property
    def heads(self) -> int:
        return self.number("num_attention_heads", "n_head", "n_heads")

    @property
    def key_heads(self) -> int:
        return self.number("num_key_value_heads", "num_kv_heads", "kv_n_heads") or self.heads

    @property
    def experts(self) -> int:
        return self.number("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")

    def beside(self, tensor: Stored, old: str, new: str) -> tuple[int, ...]:
        """The shape of the tensor whose name has `new` for the pattern `old`, or () if there is none."""
        return self.shapes.get(re.sub(old, new, tensor.name), ())


@dataclass(frozen=True)
class Where:
    name: str  # a pattern that is looked for in the tensor's name
    models: str = ""  # the `model_type`s to which it applies; all if empty
    test: Callable[[Stored, Model], object] = lambda tensor, model: True

    def fits(self, tensor: Stored, model: Model) -> bool:
        known = not self.models or not model.types.isdisjoint(self.models.split())
        return bool(known and re.search(self.name, tensor.name) and self.test(tensor, model))


def _look_up(table: list[tuple[Where, Answer]], tensor: Stored, model: Model, default: Answer) -> Answer:
    return next((answer for where, answer in table if where.fits(tensor, model)), default)


# Keras and Flax, and Haiku's `w`. A torch module's parameter that is called `kernel` is one only in a Keras path.
KERNEL = r"(^|[./_])kernel(:\d+)?$|/[^/]*[./]w$"
QKV_KERNEL = r"(^|[./])_?(query|key|value|q|k|v)(_proj|_dense)?[./]kernel(:\d+)?$"


def _kernel(axes: int | None = None) -> Callable[[Stored, Model], object]:
    return lambda tensor, model: ("/" in tensor.name or not tensor.parameters) and axes in (None, len(tensor.shape))


def _bias(tensor: Stored, model: Model) -> tuple[int, ...]:
    return model.beside(tensor, r"(kernel|weight)(?=(:\d+)?$)", "bias")


def _has_bias_per_member(tensor: Stored, model: Model) -> bool:
    bias = _bias(tensor, model)
    return len(bias) == 2 and bias != tensor.shape[1:] and bias[0] == tensor.shape[0]


def _has_router(tensor: Stored, model: Model) -> bool:
    """Whether a layer beside this one chooses among as many experts as its first axis is long."""
    names = [r"[^.]+(\.weight)?$", r"[^.]+\.[^.]+\.weight$"]
    shapes = (model.beside(tensor, old, f"{new}.weight") for old in names for new in ("router", "gate"))
    return any(len(shape) == 2 and shape[0] == tensor.shape[0] and shape[1] in tensor.shape[1:] for shape in shapes)


def _experts_take_inputs_first(tensor: Stored, model: Model) -> bool:
    """Gate and up are twice as wide as down, which shows on which side the outputs are."""
    both, down = (model.beside(tensor, r"(gate_up|down)_proj", f"{name}_proj") for name in ("gate_up", "down"))
    return len(both) == len(down) == 3 and both[1:] == (down[2], 2 * down[1])


# Is a tensor with three axes a stack of matrices, one for each index of the first, or one matrix? No row, no answer.
STACKS: list[tuple[Where, bool | None]] = [
    (Where("", test=lambda t, m: t.kind == "conv"), False),
    (Where(r"(?i)conv|filter"), False),
    (Where("", test=_has_bias_per_member), True),  # also the layers that Flax scans over
    (Where("", test=lambda t, m: _bias(t, m) in (t.shape[:1], t.shape[1:], t.shape[2:])), False),
    (Where(r"(?i)expert|_exps|(^|[._])moe[._]|\.attn_[kv]_b\.weight$"), True),
    (Where(r"(?i)(attn|attention).*(kernel(:\d+)?|\._?W_[QKVO])$|rel_attn\.[qkvor]$"), False),  # an axis for heads
    (Where("", test=lambda t, m: t.shape[0] == m.experts or _has_router(t, m)), True),
    (Where(KERNEL, test=_kernel()), None),
    (Where("", test=lambda t, m: min(t.shape[1:]) < 10), False),  # too thin for a stack, as a convolution's window is
]
# Matrices with two axes that lie one below the other, as many as the model has experts.
ROW_STACKS = Where(r"experts\.mlp\.(w1|v1|w2)$", "dbrx", lambda t, m: m.experts and t.shape[0] % m.experts == 0)

# Which axes are the outputs? The first, unless a row says otherwise. The axis of a stack is not counted.
OUTPUTS: list[tuple[Where, tuple[int, ...]]] = [
    (Where(r"(^|\.)(c_attn|c_proj|c_fc|q_attn)\.weight$", test=lambda t, m: m.is_gpt2 and len(t.shape) == 2), (1,)),
    (Where(r"(gate_up|down)_proj$", test=_experts_take_inputs_first), (1,)),
    (Where(r"experts\.fc[12]\.weight$", "aria aria_text"), (1,)),
    (Where(r"experts\.mlp\.w2$", "dbrx"), (1,)),
    (Where(r"(rel_attn\.[qkvr]|\.r_kernel)$", test=lambda t, m: len(t.shape) == 3), (1, 2)),  # XLNet, Funnel
    (Where(r"attn\._?W_[QKV]$", test=lambda t, m: len(t.shape) == 3), (0, 2)),  # TransformerLens
    (Where(r"attn\.W_O$|mlp\.W_(in|gate|out)$|\.W_U$"), (-1,)),
    (Where(r"depthwise[^./]*[./_]kernel(:\d+)?$", test=_kernel(4)), (2, 3)),
    # torch stores a transposed convolution inputs first, and is read as it is stored; these give its eigenvalues.
    (Where(r"ConvTranspose_?\d*[./]kernel$"), (-2,)),
    (Where(QKV_KERNEL, test=lambda t, m: _kernel(3)(t, m) and len(_bias(t, m)) != 1), (1, 2)),
    (Where(KERNEL, test=lambda t, m: _kernel(3)(t, m) and _bias(t, m) == t.shape[1:]), (1, 2)),
    (Where(KERNEL, test=_kernel()), (-1,)),
]

QKV = r"(?i)(^|\.)(in_proj_weight|(c_attn|\w*qkv\w*|query_key_value|W_pack)(\.weight)?)$"
GATE_UP = r"(^|\.)gate_up_proj(\.weight)?$"
THIRDS: Split = 1, {"query": 1, "key": 1, "value": 1}
KEY_THEN_VALUE: Split = 1, {"key": 1, "value": 1}
GATE_THEN_UP: Split = 1, {"gate": 1, "up": 1}
UNKNOWN: Split = 0, {}


def _qkv(groups: int, queries: int, keys: int) -> Split:
    return groups, {"query": queries, "key": keys, "value": keys}


def _grouped(tensor: Stored, model: Model) -> Split:
    return _qkv(1, model.heads, model.key_heads)


def _per_head(tensor: Stored, model: Model) -> Split:
    return _qkv(model.heads, 1, 1)


def _per_group(tensor: Stored, model: Model) -> Split:
    return _qkv(model.key_heads, model.heads // max(model.key_heads, 1), 1)


def _sides(ratio: int) -> Callable[[Stored, Model], object]:
    return lambda tensor, model: len(tensor.shape) == 2 and max(tensor.shape) == ratio * min(tensor.shape)


def _twice_as_wide(both: str, down: str, models: str = "") -> Where:
    """The layer `both`, if it has twice as many outputs as the layer `down` beside it has inputs."""
    name = rf"\b{both}(?=([._]weight)?$)"
    return Where(name, models, lambda t, m: m.beside(t, name, down)[-2:] == (t.shape[-1], t.shape[-2] / 2))


def _gguf(architectures: str) -> str:
    return " ".join(f"gguf/{name}" for name in architectures.split())


# Do the outputs belong to several matrices, and how are they shared out?
FUSED: list[tuple[Where, Split | Callable[[Stored, Model], Split]]] = [
    (Where(r"(^|\.)in_proj_weight$", test=_sides(3)), THIRDS),
    (Where(r"crossattention\.c_attn\.weight$", test=lambda t, m: m.is_gpt2), KEY_THEN_VALUE),
    (Where(r"visual\..*\.qkv\.weight$", "qwen2_vl qwen2_5_vl qwen3_vl qwen3_vl_moe", _sides(3)), THIRDS),
    (Where(QKV, "mpt modernbert baichuan nomic_bert gte jina_embeddings_v3", _sides(3)), THIRDS),
    (Where(QKV, "phi3 phi4_multimodal dbrx"), _grouped),
    (
        Where(QKV, _gguf("gpt2 gptneox bloom falcon phi2 phi3 mpt starcoder dbrx qwen chatglm nomic-bert modern-bert")),
        _grouped,
    ),
    (Where(QKV, "gpt_neox gpt_neox_japanese bloom persimmon"), _per_head),
    (Where(r"self\.in_proj\.weight$", "deberta"), _per_head),
    (Where(QKV, "internlm2"), _per_group),
    (Where(QKV, "falcon", lambda t, m: m.config.get("new_decoder_architecture")), _per_group),
    (Where(r"crossattention", "gpt_bigcode"), UNKNOWN),
    (Where(QKV, "falcon gpt_bigcode", lambda t, m: not m.config.get("multi_query", True)), _per_head),
    (Where(QKV, "falcon gpt_bigcode"), lambda t, m: _qkv(1, m.heads, 1)),
    (Where(QKV, "codegen"), (4, {"query": 1, "value": 1, "key": 1})),
    (Where(QKV, "qwen nanogpt", _sides(3)), THIRDS),
    # Without settings, nanoGPT's has the name and the shape of a GPTBigCode's, which is interleaved.
    (Where(r"\bc_attn\.weight$", test=lambda t, m: _sides(3)(t, m) and (m.is_gpt2 or "module" in m.config)), THIRDS),
    (Where(r"self_attention\.kv_proj\.weight$", "jetmoe"), KEY_THEN_VALUE),
    (Where(GATE_UP, "gpt_oss"), lambda t, m: (t.shape[-1] // 2, {"gate": 1, "up": 1})),
    (Where(GATE_UP, "openai_privacy_filter"), GATE_THEN_UP),
    (Where(GATE_UP, test=lambda t, m: f"{t.name}_bias" in m.shapes), UNKNOWN),  # it could be either of those two
    (Where(rf"feed_forward_(in|out){GATE_UP}", "phi4_multimodal"), (1, {"up": 1, "gate": 1})),
    (Where(GATE_UP), GATE_THEN_UP),
    (_twice_as_wide("input_linear", "output_linear"), GATE_THEN_UP),  # Granite, JetMoE
    (_twice_as_wide("Wi", "Wo"), GATE_THEN_UP),  # ModernBERT
    (_twice_as_wide("weights_in", "weights_out"), GATE_THEN_UP),  # DINOv2
    (_twice_as_wide("dense_h_to_4h", "dense_4h_to_h", "chatglm"), GATE_THEN_UP),
    (_twice_as_wide("w12", "w3"), GATE_THEN_UP),  # xFormers
    (_twice_as_wide("w13", "w2"), GATE_THEN_UP),  # vLLM
    (Where(r"experts\.fc1\.weight$", "aria aria_text"), GATE_THEN_UP),
    (Where(r"ffn_up\.weight$", _gguf("phi3 chatglm glm4 modern-bert")), GATE_THEN_UP),
    (Where(r"ffn_gate_up_exps\.weight$"), GATE_THEN_UP),
]


@dataclass(frozen=True)
class Matrix:
    name: str
    shape: tuple[int, int]  # outputs × inputs
    read: Callable[[], np.ndarray]
    tensor: str  # the weight that it is, or is cut from
    note: str = ""
    parameters: tuple[str, ...] = ()  # for a module, the keys of its state dict that make it up


def whole(tensor: Stored) -> Matrix:
    """The tensor as one matrix, outputs first."""
    shape = tensor.shape[0], math.prod(tensor.shape[1:])
    return Matrix(tensor.name, shape, lambda: tensor.read(None).reshape(shape), tensor.name)


def is_settled(tensor: Stored, model: Model) -> bool:
    """Whether it is known how the axes make up matrices. Flax can stack its layers along any axis of a kernel."""
    if len(tensor.shape) == 4 and re.search(r"(query|key|value|out)[./]kernel$", tensor.name):
        return len(_bias(tensor, model)) == 1
    return len(tensor.shape) != 3 or _look_up(STACKS, tensor, model, None) is not None


def knows(tensor: Stored, model: Model) -> bool:
    """Whether a row says that this tensor holds matrices, whatever its name."""
    stacked = len(tensor.shape) == 3 and _look_up(STACKS, tensor, model, None)
    rows = [ROW_STACKS, Where(r"rel_attn\.o$"), *(where for where, _ in (*OUTPUTS, *FUSED))]
    return bool(stacked) or any(where.fits(tensor, model) for where in rows)


def is_transposed(tensor: Stored, model: Model) -> bool:
    return len(tensor.shape) == 2 and _look_up(OUTPUTS, tensor, model, (0,)) != (0,)


def _shares(tensor: Stored, model: Model, outputs: int) -> tuple[dict[str, Any], str]:
    """The rows of each matrix, by its suffix, and a note if they could not be told apart."""
    split = _look_up(FUSED, tensor, model, UNKNOWN)
    groups, shares = split(tensor, model) if callable(split) else split
    if not groups or not all(shares.values()) or outputs % (groups * sum(shares.values())):
        fused = shares or re.search(QKV, tensor.name) or re.search(GATE_UP, tensor.name)
        return {"": slice(None)}, "several matrices in an unknown layout, kept whole" if fused else ""
    rows = np.arange(outputs).reshape(groups, sum(shares.values()), -1)
    parts = np.split(rows, np.cumsum(list(shares.values()))[:-1], axis=1)
    return {f".{role}": part.ravel() for role, part in zip(shares, parts, strict=True)}, ""


def cut(tensor: Stored, model: Model) -> list[Matrix]:
    """The matrices in a tensor that has at least two axes."""
    stacked = len(tensor.shape) == 3 and _look_up(STACKS, tensor, model, False)
    members: list[int | None] = [None]
    shape = tensor.shape
    if stacked:
        members, shape = list(range(shape[0])), shape[1:]
    elif ROW_STACKS.fits(tensor, model):
        members, shape = list(range(model.experts)), (shape[0] // model.experts, *shape[1:])
    outputs = [axis % len(shape) for axis in _look_up(OUTPUTS, tensor, model, (0,))]
    inputs = [axis for axis in range(len(shape)) if axis not in outputs]
    if stacked and len(outputs) > 1:
        outputs, inputs = [1], [0]
    if outputs == [len(shape) - 1] and re.search("(?i)conv", tensor.name):
        inputs = inputs[-1:] + inputs[:-1]  # channels before the window, as in torch
    flat = math.prod(shape[axis] for axis in outputs), math.prod(shape[axis] for axis in inputs)
    shares, note = _shares(tensor, model, flat[0])

    def piece(member: int | None, suffix: str, rows: Any) -> Matrix:
        def read() -> np.ndarray:
            values = tensor.read(member if stacked else None)
            if member is not None and not stacked:
                values = values[member * shape[0] : (member + 1) * shape[0]]
            return values.transpose(outputs + inputs).reshape(flat)[rows]

        size = flat[0] if isinstance(rows, slice) else len(rows)
        name = tensor.name if member is None else f"{tensor.name}.{member}"
        return Matrix(name + suffix, (size, flat[1]), read, tensor.name, note, tensor.parameters)

    return [piece(member, suffix, rows) for member in members for suffix, rows in shares.items()]
