"""Greedy decoding with cached keys and values.

A step has one query per sentence, too small for matrix products. The caches are therefore laid out as
[position, head, head size, sentence], which turns attention into element-wise work along the sentences.
"""

import numpy as np
import torch
from torch import Tensor

from genmetrics.translation.model import Attention, Transformer
from genmetrics.translation.tokens import END, START, Sentences, group_by_length

SOURCE_TOKENS = 4000  # per batch


def _by_head(x: Tensor, heads: int) -> Tensor:
    return x.mT.contiguous().unflatten(-2, (heads, -1))  # [..., B, width] to [..., H, head size, B]


def _attend(attention: Attention, x: Tensor, keys: Tensor, values: Tensor, padding: Tensor | None = None) -> Tensor:
    query = _by_head(attention.query(x), keys.shape[1]).mul_(attention.head_size**-0.5)
    scores = (keys * query).sum(2, keepdim=True)
    weights = (scores if padding is None else scores.add_(padding)).softmax(0)
    return attention.out((weights * values).sum(0).flatten(0, 1).T)


def _best(logits: Tensor) -> Tensor:
    """NumPy's argmax uses vector instructions and torch's does not."""
    return torch.from_numpy(logits.numpy().argmax(1)) if logits.is_cpu else logits.argmax(1)


def _decode(model: Transformer, source: Tensor, limits: Tensor) -> Tensor:
    """[T, B], filled with END after each sentence."""
    heads, count, steps = model.heads, source.shape[1], int(limits.max())
    memory, padding = model.encode(source)
    padding = padding[::heads, 0].T.contiguous()[:, None, None, :]
    layers: list = list(model.decoder)
    cross = [
        _by_head(project(memory), heads)
        for layer in layers
        for project in (layer.cross_attention.key, layer.cross_attention.value)
    ]
    own = [tensor.new_empty(steps, *tensor.shape[1:]) for tensor in cross]
    result = source.new_full((steps, count), END)
    columns, token = torch.arange(count, device=source.device), source.new_full((count,), START)
    keep = columns  # the sentences that have not ended, among those still in the caches

    for step in range(steps):
        x = model.target_embedding(token[None], step)[0]
        for number, layer in enumerate(layers):
            keys, values = (tensor[: step + 1] for tensor in own[2 * number : 2 * number + 2])
            normed = layer.attention.norm(x)
            keys[step] = _by_head(layer.attention.key(normed), heads)
            values[step] = _by_head(layer.attention.value(normed), heads)
            x += _attend(layer.attention, normed, keys, values)
            normed = layer.cross_attention.norm(x)
            x += _attend(layer.cross_attention, normed, cross[2 * number], cross[2 * number + 1], padding)
            x += layer.feed_forward(x)
        token[keep] = _best(model.output(model.decoder_norm(x[keep])))
        result[step, columns] = token
        keep = (token.masked_fill_(limits == step + 1, END) != END).nonzero()[:, 0]
        if len(keep) == 0:
            break
        if len(keep) <= 0.6 * len(token):  # copying the caches pays only once many sentences have ended
            columns, token, limits, padding = (tensor[..., keep] for tensor in (columns, token, limits, padding))
            cross = [tensor[..., keep] for tensor in cross]
            for number, tensor in enumerate(own):
                own[number] = tensor.new_empty(*tensor.shape[:-1], len(keep))
                own[number][: step + 1] = tensor[: step + 1, ..., keep]
            keep = torch.arange(len(keep), device=keep.device)
    return result


@torch.inference_mode()
def translate(model: Transformer, source: Sentences, indices: np.ndarray) -> list[list[int]]:
    """Token ids for the sentences at `indices`. A translation is cut at twice its source's length plus ten."""
    device = model.output.weight.device
    lengths = source.lengths(indices)
    translations: list[list[int]] = [[] for _ in indices]
    for group in group_by_length(lengths, SOURCE_TOKENS):
        limits = torch.from_numpy(2 * lengths[group] + 10).to(device)
        decoded = _decode(model, source.padded(indices[group]).to(device), limits)
        for position, tokens in zip(group, decoded.T.tolist(), strict=True):
            translations[position] = tokens[: tokens.index(END)] if END in tokens else tokens
    return translations
