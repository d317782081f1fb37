"""The Transformer's gradient on a CPU in float32, written out by hand.

Autograd gives the same gradient, and is used on CUDA and in bfloat16. At the sizes that a CPU can train, this is
faster: it computes nothing for padding, works in place, and never holds the whole table of logits.
Each block returns its output and a function that turns the output's gradient into the input's, setting the
gradients of its parameters on the way. Activations are [real tokens, width].
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from genmetrics.metrics.margins import CACHED_LOGITS
from genmetrics.translation.model import Attention, Dropout, Embedding, FeedForward, Transformer, sinusoids
from genmetrics.translation.tokens import PAD, Batch

aten = torch.ops.aten
Backward = Callable[[Tensor], Tensor]


class Layout:
    """Moves one side of a batch between [real tokens, width] and [sentences·heads, positions, head size]."""

    def __init__(self, padded: Tensor, heads: int) -> None:
        real = padded.numpy() != PAD
        self.length, self.heads = len(real), heads
        position, sentence = np.nonzero(real)
        slots = ((sentence[:, None] * heads + np.arange(heads)) * self.length + position[:, None]).ravel()
        rows = np.full(real.size * heads, -1)
        rows[slots] = np.arange(len(slots))
        self.tokens, self.positions = torch.from_numpy(padded.numpy()[real]), torch.from_numpy(position)
        self.slots, self.rows = torch.from_numpy(slots), torch.from_numpy(np.maximum(rows, 0))
        self.empty = torch.from_numpy(np.flatnonzero(rows < 0))
        self.padding = torch.from_numpy(np.where(rows < 0, -np.inf, 0).astype(np.float32)).view(-1, 1, self.length)

    def spread(self, x: Tensor) -> Tensor:
        """Padding is filled with copies of a real row."""
        size = x.shape[1] // self.heads
        return x.view(-1, size).index_select(0, self.rows).view(-1, self.length, size)

    def gather(self, x: Tensor) -> Tensor:
        return x.view(-1, x.shape[2]).index_select(0, self.slots).view(len(self.tokens), -1)


def _linear(layer: nn.Linear, x: Tensor) -> Tensor:
    y = torch.mm(x, layer.weight.T)
    return y if layer.bias is None else y.add_(layer.bias)


def _linear_backward(layer: nn.Linear, x: Tensor, gradient: Tensor, total: Tensor | None = None) -> Tensor:
    torch.mm(gradient.T, x, out=layer.weight.grad)
    if layer.bias is not None:
        torch.sum(gradient, 0, out=layer.bias.grad)
    return torch.mm(gradient, layer.weight) if total is None else total.addmm_(gradient, layer.weight)


def _set_gradient(parameter: Tensor, value: Tensor) -> None:
    assert parameter.grad is not None
    parameter.grad.copy_(value)


def _norm(norm: nn.LayerNorm, x: Tensor) -> tuple[Tensor, Backward]:
    y, mean, scale = torch.native_layer_norm(x, norm.normalized_shape, norm.weight, norm.bias, norm.eps)

    def backward(gradient: Tensor) -> Tensor:
        gradient, weight, bias = aten.native_layer_norm_backward.default(
            gradient, x, norm.normalized_shape, mean, scale, norm.weight, norm.bias, [True] * 3
        )
        _set_gradient(norm.weight, weight)
        _set_gradient(norm.bias, bias)
        return gradient

    return y, backward


def _embed(table: Embedding, side: Layout, dropout: Dropout | None) -> tuple[Tensor, Backward]:
    width = table.embedding_dim
    x = sinusoids(side.length, width, table.weight.device)[:, 0].index_select(0, side.positions)
    x.add_(table.weight.index_select(0, side.tokens), alpha=math.sqrt(width))
    mask = 1.0 if dropout is None else dropout(x)

    def backward(gradient: Tensor) -> Tensor:
        assert table.weight.grad is not None
        gradient.mul_(mask).mul_(math.sqrt(width))
        return table.weight.grad.zero_().scatter_add_(0, side.tokens[:, None].expand(-1, width), gradient)

    return x.mul_(mask), backward


def _feed_forward(block: FeedForward, x: Tensor) -> tuple[Tensor, Backward]:
    inner = _linear(block.up, x).relu_()

    def backward(gradient: Tensor) -> Tensor:
        gradient = _linear_backward(block.down, inner, gradient)
        return _linear_backward(block.up, x, gradient.mul_(inner.sign_()))

    return _linear(block.down, inner), backward


def _attention(
    block: Attention, x: Tensor, side: Layout, mask: Tensor, memory: tuple[Tensor, Tensor, Layout] | None = None
) -> tuple[Tensor, Backward]:
    """`memory` is the encoder's output, the tensor that collects its gradient, and its layout."""
    context, context_gradient, other = memory or (x, None, side)
    scale = block.head_size**-0.5
    query = side.spread(_linear(block.query, x))
    key, value = other.spread(_linear(block.key, context)), other.spread(_linear(block.value, context))
    weights = torch.baddbmm(mask, query, key.mT, alpha=scale).softmax(2)
    mixed = side.gather(torch.bmm(weights, value))

    def backward(gradient: Tensor) -> Tensor:
        gradient = side.spread(_linear_backward(block.out, mixed, gradient))
        gradient.view(-1, block.head_size).index_fill_(0, side.empty, 0)
        scores = torch.bmm(gradient, value.mT).mul_(weights)
        scores.addcmul_(weights, scores.sum(2, keepdim=True), value=-1).mul_(scale)
        total = _linear_backward(block.query, x, side.gather(torch.bmm(scores, key)))
        into = total if context_gradient is None else context_gradient
        _linear_backward(block.key, context, other.gather(torch.bmm(scores.mT, query)), into)
        _linear_backward(block.value, context, other.gather(torch.bmm(weights.mT, gradient)), into)
        return total

    return _linear(block.out, mixed), backward


def _output(layer: nn.Linear, hidden: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The summed unsmoothed loss, and the gradient in `hidden` of the mean smoothed loss.

    The gradient in the logits is softmax - (1 - smoothing)·one-hot - smoothing/vocabulary. The last term is the same
    for every token and is added at the end. A column of ones carries the bias through the matrix products.
    """
    inputs = nn.functional.pad(hidden, (0, 1), value=1)
    weight = torch.cat([layer.weight.T, layer.bias[None]])
    weight_gradient, upstream, correct = torch.zeros_like(weight), [], []
    rows = max(64, CACHED_LOGITS // layer.out_features)
    buffer = hidden.new_empty(rows, layer.out_features)
    for x, y in zip(inputs.split(rows), labels[:, None].split(rows), strict=True):
        error = torch.mm(x, weight, out=buffer[: len(x)])
        torch.softmax(error, 1, out=error)
        correct.append(error.gather(1, y))
        error.scatter_(1, y, correct[-1] - (1 - smoothing))
        upstream.append(torch.mm(error, layer.weight))
        weight_gradient.addmm_(x.T, error)
    uniform = smoothing / layer.out_features
    weight_gradient.sub_(inputs.sum(0)[:, None], alpha=uniform).div_(len(labels))
    _set_gradient(layer.weight, weight_gradient[:-1].T)
    _set_gradient(layer.bias, weight_gradient[-1])
    loss = -torch.cat(correct).clamp_min(torch.finfo().tiny).log().sum()
    return loss, torch.cat(upstream).sub_(weight[:-1].sum(1), alpha=uniform).div_(len(labels))


def _stacks(model: Transformer, batch: Batch, dropout: Dropout | None) -> tuple[Tensor, list[Backward]]:
    """The decoder's output, and the backward steps in the order of the forward pass."""
    source, target = (Layout(tokens, model.heads) for tokens in batch[0])
    tape: list[Backward] = []

    def record(output: Tensor, backward: Backward) -> Tensor:
        tape.append(backward)
        return output

    def residual(x: Tensor, function: Callable, block: Any, *arguments: object) -> Tensor:
        normed, norm_backward = _norm(block.norm, x)
        branch, backward = function(block, normed, *arguments)
        if dropout is None:
            return record(branch.add_(x), lambda gradient: norm_backward(backward(gradient)).add_(gradient))
        mask = dropout(x)
        torch.addcmul(x, branch, mask, out=branch)
        return record(branch, lambda gradient: norm_backward(backward(mask.mul_(gradient))).add_(gradient))

    x = record(*_embed(model.source_embedding, source, dropout))
    for layer in model.encoder:
        x = residual(x, _attention, layer.attention, source, source.padding)
        x = residual(x, _feed_forward, layer.feed_forward)
    memory = record(*_norm(model.encoder_norm, x))
    memory_gradient = torch.zeros_like(memory)
    tape.append(lambda _: memory_gradient)

    x = record(*_embed(model.target_embedding, target, dropout))
    future = x.new_full((target.length, target.length), -math.inf).triu_(1)
    for layer in model.decoder:
        x = residual(x, _attention, layer.attention, target, future)
        x = residual(x, _attention, layer.cross_attention, target, source.padding, (memory, memory_gradient, source))
        x = residual(x, _feed_forward, layer.feed_forward)
    return record(*_norm(model.decoder_norm, x)), tape


@torch.inference_mode()
def backpropagate(model: Transformer, batch: Batch, dropout: Dropout | None, smoothing: float) -> Tensor:
    """Overwrite every parameter's `grad`, which must exist. Returns the summed unsmoothed loss."""
    hidden, tape = _stacks(model, batch, dropout)
    loss, gradient = _output(model.output, hidden, batch[1], smoothing)
    while tape:
        gradient = tape.pop()(gradient)
    return loss
