"""The parts of a transformers model that the edits touch, as views that write through to its weights.

Matrices are outputs × inputs. W is the width, H the number of heads, G that of key-value heads, and D a head's size.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from genmetrics.errors import InputError


class Heads(NamedTuple):
    norm: Any  # the one whose output the values are made from
    value: Tensor  # [G, D, W]
    value_bias: Tensor | None  # [G, D]
    output: Tensor  # [G, H/G, W, D]


class Block(NamedTuple):
    heads: Heads
    readers: list[tuple[Any, list[Tensor]]]  # each norm, with the matrices that read its output
    matrices: list[Tensor]  # query, key, value, attention output, ..., down
    linear_up: Tensor | None  # the half of a gated unit that passes through no nonlinearity


def _heads(norm: Any, value: Tensor, bias: Tensor | None, output: Tensor) -> Heads:
    groups, size, _ = value.shape
    return Heads(norm, value, bias, output.unflatten(1, (groups, -1, size)).permute(1, 2, 0, 3))


def _gpt2(model: Any) -> Iterator[Block]:
    for block in model.transformer.h:
        attention, shape = block.attn, (3, model.config.n_head, -1)
        fused, out, up, down = (
            p.weight.T for p in (attention.c_attn, attention.c_proj, block.mlp.c_fc, block.mlp.c_proj)
        )
        heads = _heads(block.ln_1, fused.unflatten(0, shape)[2], attention.c_attn.bias.view(shape)[2], out)
        yield Block(heads, [(block.ln_1, [fused]), (block.ln_2, [up])], [*fused.chunk(3), out, up, down], None)


def _neox(model: Any) -> Iterator[Block]:
    for block in model.gpt_neox.layers:
        fused, out = block.attention.query_key_value, block.attention.dense.weight
        up, down, shape = (
            block.mlp.dense_h_to_4h.weight,
            block.mlp.dense_4h_to_h.weight,
            (-1, 3, block.attention.head_size),
        )
        parts = fused.weight.unflatten(0, shape).unbind(1)  # interleaved by head, so each part stays [H, D, W]
        heads = _heads(
            block.input_layernorm, parts[2], None if fused.bias is None else fused.bias.view(shape)[:, 2], out
        )
        readers = [(block.input_layernorm, [fused.weight]), (block.post_attention_layernorm, [up])]
        yield Block(heads, readers, [*parts, out, up, down], None)


def _llama(model: Any) -> Iterator[Block]:
    for block in model.model.layers:
        attention, mlp, shape = block.self_attn, block.mlp, (-1, block.self_attn.head_dim)
        inner = [p.weight for p in (attention.q_proj, attention.k_proj, attention.v_proj)]
        out, gate, up, down = (p.weight for p in (attention.o_proj, mlp.gate_proj, mlp.up_proj, mlp.down_proj))
        bias = None if attention.v_proj.bias is None else attention.v_proj.bias.view(shape)
        heads = _heads(block.input_layernorm, inner[2].unflatten(0, shape), bias, out)
        readers = [(block.input_layernorm, inner), (block.post_attention_layernorm, [gate, up])]
        yield Block(heads, readers, [*inner, out, gate, up, down], up if mlp.up_proj.bias is None else None)


def _t5_heads(model: Any) -> Iterator[Heads]:
    layers = [(b.layer[0].layer_norm, b.layer[0].SelfAttention) for b in (*model.encoder.block, *model.decoder.block)]
    layers += [(model.encoder.final_layer_norm, b.layer[1].EncDecAttention) for b in model.decoder.block]
    for norm, attention in layers:
        yield _heads(norm, attention.v.weight.unflatten(0, (-1, model.config.d_kv)), None, attention.o.weight)


BLOCKS: dict[str, Callable[[Any], Iterator[Block]]] = {"gpt2": _gpt2, "gpt_neox": _neox, "llama": _llama}
OBJECTIVE = dict.fromkeys(BLOCKS, "causal") | {"t5": "span"}


def blocks(model: Any) -> list[Block]:
    if (kind := model.config.model_type) not in BLOCKS:
        raise InputError(f"The edits know the architectures {', '.join(BLOCKS)}, but not {kind}.")
    return list(BLOCKS[kind](model))


def all_heads(model: Any) -> list[Heads]:
    return list(_t5_heads(model)) if model.config.model_type == "t5" else [block.heads for block in blocks(model)]


def product_eigenvalues(heads: Heads) -> Tensor:
    """[H, D], ascending: the squared singular values of each head's output × value × the gain before it.

    A LayerNorm subtracts the mean, so the function fixes the product only on vectors that sum to zero, on either side.
    """
    value, output = (heads.value.double() * heads.norm.weight).mT[:, None], heads.output.double()
    if isinstance(heads.norm, torch.nn.LayerNorm):
        value, output = (side - side.mean(-2, keepdim=True) for side in (value, output))
    left, right = (torch.linalg.qr(side, mode="r").R for side in (output, value))  # the same spectrum, but D × D
    return torch.linalg.svdvals(left @ right.mT).flatten(0, 1).flip(1) ** 2
