"""Greedy decoding: the model's own layers, one position at a time, with their keys and values cached."""

import numpy as np
import torch
from torch import Tensor

from genmetrics.translation.model import Cache, Transformer
from genmetrics.translation.tokens import END, START, Sentences, group_by_length

SOURCE_TOKENS = 4000  # per batch


def _best(logits: Tensor) -> Tensor:
    """NumPy's argmax uses vector instructions and torch's does not."""
    return torch.from_numpy(logits.numpy().argmax(1)) if logits.is_cpu else logits.argmax(1)


def _decode(model: Transformer, source: Tensor, limits: Tensor) -> Tensor:
    """[T, B], filled with END after each sentence."""
    memory, padding = model.encode(source)
    result = source.new_full((int(limits.max()), source.shape[1]), END)
    token, columns = torch.full_like(limits, START), torch.arange(len(limits), device=source.device)
    going = columns  # the sentences that have not ended, among those still in the cache
    cache: Cache = {}

    for step in range(len(result)):
        hidden = model.decode(token[None], memory, padding, cache=cache, start=step)[0]
        token[going] = _best(model.output(hidden[going]))
        result[step, columns] = token
        going = (token.masked_fill_(limits == step + 1, END) != END).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) <= 0.75 * len(token):  # copying the cache pays only once many sentences have ended
            padding = padding.unflatten(0, (len(token), -1))[going].flatten(0, 1)
            columns, token, limits, memory = columns[going], token[going], limits[going], memory[:, going]
            cache = {layer: (key[:, going], value[:, going]) for layer, (key, value) in cache.items()}
            going = torch.arange(len(going), device=going.device)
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
