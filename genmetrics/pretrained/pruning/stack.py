"""A causal model run one block at a time, so that no block before a damaged one runs again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from genmetrics.pretrained.blocks import blocks

PARTS = {
    "gpt2": ("transformer.h", "transformer.ln_f"),
    "gpt_neox": ("gpt_neox.layers", "gpt_neox.final_layer_norm"),
    "llama": ("model.layers", "model.norm"),
}
BATCH = 8  # passages; every call has so many, and of one length, so all share their masks and positions


class _ReachedError(Exception):
    """Stops a forward pass at the first block, with what that was given."""


def wanda(matrix: Tensor, input_norms: Tensor, sparsity: float) -> Tensor:
    """Without the weights in each row that have the least |w| times the norm of their input (Sun et al., 2023)."""
    least = (matrix.abs() * input_norms).topk(round(sparsity * matrix.shape[-1]), largest=False, sorted=False)
    return matrix.scatter(-1, least.indices, 0)


@contextmanager
def changed(matrices: Sequence[Tensor], values: Sequence[Tensor]) -> Iterator[None]:
    originals = [matrix.clone() for matrix in matrices]
    try:
        for matrix, value in zip(matrices, values, strict=True):
            matrix.copy_(value)
        yield
    finally:
        for matrix, original in zip(matrices, originals, strict=True):
            matrix.copy_(original)


class Stack:
    """Hidden states are [passages, tokens, width]."""

    def __init__(self, model: Any) -> None:
        self.model, self.blocks = model, blocks(model)
        self.layers, self.norm = attrgetter(*PARTS[model.config.model_type])(model)
        self.arguments: Any = None

    def embed(self, tokens: Tensor) -> Tensor:
        def stop(_: Any, arguments: Any, options: Any) -> None:
            raise _ReachedError(arguments, options)

        parts = []
        with self.layers[0].register_forward_pre_hook(stop, with_kwargs=True):
            for batch in tokens.split(BATCH):
                try:
                    self.model(input_ids=batch, use_cache=False)
                except _ReachedError as reached:
                    (hidden, *rest), options = reached.args
                    parts.append(hidden)
                    self.arguments = rest, options
        return torch.cat(parts)

    def run(self, hidden: Tensor, first: int, last: int | None = None) -> Tensor:
        """Through the blocks from `first` up to, and not through, `last`."""
        rest, options = self.arguments
        for layer in self.layers[first:last]:
            hidden = torch.cat([layer(batch, *rest, **options) for batch in hidden.split(BATCH)])
        return hidden

    def predict(self, hidden: Tensor) -> Iterator[Tensor]:
        """The log-probabilities of one passage at a time, from the last block's output."""
        return (self.model.get_output_embeddings()(self.norm(one)).log_softmax(-1) for one in hidden)

    def input_norms(self, hidden: Tensor, block: int) -> tuple[list[Tensor], Tensor]:
        """For each matrix of a block, the norm of each of its inputs over all tokens; and the block's output."""
        squares: dict[int, Tensor] = {}

        def add(layer: Any, inputs: tuple[Tensor]) -> None:
            squares[id(layer.weight)] = inputs[0].square().sum((0, 1)) + squares.get(id(layer.weight), 0)

        weights = [matrix if matrix._base is None else matrix._base for matrix in self.blocks[block].matrices]
        readers = (
            one for one in self.layers[block].modules() if any(getattr(one, "weight", None) is w for w in weights)
        )
        hooks = [layer.register_forward_pre_hook(add) for layer in readers]
        output = self.run(hidden, block, block + 1)
        for hook in hooks:
            hook.remove()
        return [squares[id(weight)].sqrt() for weight in weights], output
