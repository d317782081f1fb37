"""Edits of a model's blocks, made in place. Each takes a strength and a source of random numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor

from genmetrics.pretrained.blocks import Block, Heads

Blocks = list[Block]


def _factors(shape: Any, spread: float, random: Generator) -> Tensor:
    return torch.exp(spread * torch.randn(shape, generator=random))


def _rotations(*shape: int, random: Generator) -> Tensor:
    q, r = torch.linalg.qr(torch.randn(*shape, shape[-1], generator=random, dtype=torch.float64))
    return q * r.diagonal(0, -2, -1).sign()[..., None, :]


def _move_gains(blocks: Blocks, factor: Callable[[Tensor], Any]) -> None:
    """Multiply each norm's output, channel by channel, and divide the columns that read it."""
    for norm, readers in (pair for block in blocks for pair in block.readers):
        by = factor(norm.weight)
        for parameter in norm.parameters():
            parameter.mul_(by)
        for matrix in readers:
            matrix.div_(by)


def _mix(heads: Heads, mixing: Tensor) -> None:
    """Put an invertible matrix [G, D, D] after each head's value, and its inverse before the output."""
    heads.value.copy_(mixing @ heads.value.double())
    heads.output.copy_(heads.output.double() @ mixing.inverse()[:, None])
    if heads.value_bias is not None:
        heads.value_bias.copy_((mixing @ heads.value_bias.double()[..., None])[..., 0])


def rescale(blocks: Blocks, factor: float, _: Generator) -> None:
    _move_gains(blocks, lambda _: 1 / factor)


def spread_gains(blocks: Blocks, spread: float, random: Generator) -> None:
    _move_gains(blocks, lambda gain: _factors(gain.shape, spread, random))


def fold_gains(blocks: Blocks, _: float, __: Generator) -> None:
    _move_gains(blocks, lambda gain: torch.where(gain == 0, 1, 1 / gain))


def mix_heads(blocks: Blocks, spread: float, random: Generator) -> None:
    for block in blocks:
        shape = block.heads.value.shape[:2]
        _mix(block.heads, _factors(shape, spread, random)[..., None] * _rotations(*shape, random=random))


def whiten_heads(blocks: Blocks, _: float, __: Generator) -> None:
    """Give each head's value equal singular values, at the same norm."""
    for block in blocks:
        u, s, _ = torch.linalg.svd(block.heads.value.double(), full_matrices=False)
        _mix(block.heads, (s.square().mean(1, keepdim=True).sqrt() / s)[..., None] * u.mT)


def spread_units(blocks: Blocks, spread: float, random: Generator) -> None:
    for block in blocks:
        if block.linear_up is not None:
            by = _factors(len(block.linear_up), spread, random)
            block.linear_up.mul_(by[:, None])
            block.matrices[-1].div_(by)


def _each(change: Callable[[Tensor, float, Generator], Tensor]) -> Callable[[Blocks, float, Generator], None]:
    def edit(blocks: Blocks, strength: float, random: Generator) -> None:
        for matrix in (matrix for block in blocks for matrix in block.matrices):
            matrix.copy_(change(matrix.flatten(0, -2), strength, random).reshape(matrix.shape))

    return edit


def _permuted(matrix: Tensor, _: float, random: Generator) -> Tensor:
    return matrix[torch.randperm(len(matrix), generator=random)]


def permute_one(blocks: Blocks, depth: float, random: Generator) -> None:
    """The rows of the last matrix of one block: the first at depth 0, the last at depth 1."""
    down = blocks[round(depth * (len(blocks) - 1))].matrices[-1]
    down.copy_(_permuted(down, depth, random))


def _rotated(matrix: Tensor, _: float, random: Generator) -> Tensor:
    rotation = _rotations(min(matrix.shape), random=random)
    return rotation @ matrix.double() if len(matrix) == len(rotation) else matrix.double() @ rotation


def _noisy(matrix: Tensor, share: float, random: Generator) -> Tensor:
    return matrix + share * matrix.square().mean().sqrt() * torch.randn(matrix.shape, generator=random)


def _pruned(matrix: Tensor, share: float, _: Generator) -> Tensor:
    return matrix * (matrix.abs() > matrix.abs().flatten().kthvalue(round(share * matrix.numel())).values)


def rounded(matrix: Tensor, bits: float, _: Generator | None = None) -> Tensor:
    """To the nearest of 2^bits − 1 even steps, which span each row's largest weight of either sign."""
    step = matrix.abs().amax(-1, keepdim=True).clamp_min(1e-30) / (2 ** (bits - 1) - 1)
    return (matrix / step).round() * step


class Edit(NamedTuple):
    keeps: str  # "function", "spectra", "both" or "neither"
    apply: Callable[[Blocks, float, Generator], None]
    strengths: tuple[float, ...] = (1,)


EDITS = {
    "none": Edit("both", lambda *_: None),
    "rescale": Edit("function", rescale, (0.1, 10)),
    "fold gains": Edit("function", fold_gains),
    "spread gains": Edit("function", spread_gains, (0.5, 1, 2)),
    "mix heads": Edit("function", mix_heads, (0.5, 1, 2)),
    "whiten heads": Edit("function", whiten_heads),
    "spread units": Edit("function", spread_units, (0.5, 1, 2)),
    "permute one": Edit("spectra", permute_one, (0, 0.5, 1)),
    "permute all": Edit("spectra", _each(_permuted)),
    "rotate all": Edit("spectra", _each(_rotated)),
    "noise": Edit("neither", _each(_noisy), (0.03, 0.1, 0.2, 0.4, 0.8)),
    "prune": Edit("neither", _each(_pruned), (0.1, 0.3, 0.5, 0.7, 0.9)),
    "round": Edit("neither", _each(rounded), (8, 6, 4, 3, 2)),
}
