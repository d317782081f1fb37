"""The pre-LayerNorm encoder-decoder Transformer. Training, measuring and decoding all run this one forward pass.

Tensors are [position, sentence, width]. In that order the heads of all sentences form one batch of matrices
without a copy. S and T are the source and target lengths, B the number of sentences, H the number of heads.
"""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from genmetrics.translation.tokens import PAD, Inputs

Drop = Callable[[Tensor], Tensor]  # applies dropout to activations
Dropout = Callable[[Tensor], Drop]  # gives that function for one side of a batch, from its padded tokens
Cache = dict[nn.Module, tuple[Tensor, Tensor]]  # while decoding, each attention's keys and values so far


def no_dropout(tokens: Tensor) -> Drop:
    return lambda x: x


@cache
def sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        angle = torch.arange(length)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
        return torch.stack([angle.sin(), angle.cos()], dim=-1).reshape(length, 1, width).to(device)


class Embedding(nn.Embedding):
    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__(vocabulary, width)

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        positions = sinusoids(start + len(tokens), self.embedding_dim, tokens.device)[start:]
        return torch.add(positions, super().forward(tokens), alpha=math.sqrt(self.embedding_dim))


def _softmax(scores: Tensor) -> Tensor:
    """Over the last axis. Torch's is ten times slower there when that axis is shorter than a vector register."""
    if scores.is_cpu and scores.shape[2] < 16:
        return scores.flatten(0, 1).T.softmax(0).T.contiguous().view(scores.shape)
    return scores.softmax(2)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_size = width // heads
        self.norm = nn.LayerNorm(width)
        self.query, self.value, self.out = (nn.Linear(width, width) for _ in range(3))
        self.key = nn.Linear(width, width, bias=False)  # the softmax would cancel a bias

    def split(self, x: Tensor) -> Tensor:
        return x.view(len(x), -1, self.head_size).transpose(0, 1)  # [B·H, position, head size]

    def keys_and_values(self, x: Tensor, memory: Tensor | None, cache: Cache) -> tuple[Tensor, Tensor]:
        if self not in cache:
            context = x if memory is None else memory
            cache[self] = self.key(context), self.value(context)
        elif memory is None:  # the memory's stay as they are, and a sentence's own grow by the new position
            key, value = cache[self]
            cache[self] = torch.cat([key, self.key(x)]), torch.cat([value, self.value(x)])
        return cache[self]

    def forward(self, x: Tensor, mask: Tensor, memory: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        x = self.norm(x)
        key, value = map(self.split, self.keys_and_values(x, memory, {} if cache is None else cache))
        scores = torch.baddbmm(mask, self.split(self.query(x)), key.mT, alpha=self.head_size**-0.5)
        mixed = torch.bmm(_softmax(scores), value)  # [B·H, queries, keys] @ [B·H, keys, head size]
        return self.out(mixed.transpose(0, 1).reshape(x.shape))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        # On a flat tensor the ReLU can work in place without autograd copying a view.
        return self.down(self.up(self.norm(x).flatten(0, -2)).relu_()).view(x.shape)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(width, heads), FeedForward(width)

    def forward(self, x: Tensor, padding: Tensor, drop: Drop) -> Tensor:
        x = x + drop(self.attention(x, padding))
        return x + drop(self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention, self.cross_attention = Attention(width, heads), Attention(width, heads)
        self.feed_forward = FeedForward(width)

    def forward(
        self, x: Tensor, future: Tensor, memory: Tensor, padding: Tensor, drop: Drop, cache: Cache | None
    ) -> Tensor:
        x = x + drop(self.attention(x, future, cache=cache))
        x = x + drop(self.cross_attention(x, padding, memory, cache))
        return x + drop(self.feed_forward(x))


class Transformer(nn.Module):
    """Dropout is an argument of the forward pass, so the model has no mode and uses no global random state."""

    def __init__(
        self, vocabularies: tuple[int, int], width: int, depth: int, heads: int, seed: int = 0, init_scale: float = 1
    ) -> None:
        super().__init__()
        self.heads = heads
        with torch.random.fork_rng(devices=[]):  # torch's own initialisation, replaced below, draws numbers
            self.source_embedding, self.target_embedding = (Embedding(size, width) for size in vocabularies)
            self.encoder = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))
            self.decoder = nn.ModuleList(DecoderLayer(width, heads) for _ in range(depth))
            self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
            self.output = nn.Linear(width, vocabularies[1])
        generator = torch.Generator().manual_seed(seed)
        for name, parameter in self.named_parameters():
            if parameter.ndim == 2:
                nn.init.xavier_uniform_(parameter, generator=generator).data.mul_(init_scale)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def encode(self, source: Tensor, dropout: Dropout = no_dropout) -> tuple[Tensor, Tensor]:
        """The memory [S, B, width] and the additive mask of its padding [B·H, 1, S]."""
        drop = dropout(source)
        x = drop(self.source_embedding(source))
        padding = x.new_zeros(source.shape).masked_fill_(source == PAD, -math.inf)
        padding = padding.T.repeat_interleave(self.heads, dim=0)[:, None]
        for layer in self.encoder:
            x = layer(x, padding, drop)
        return self.encoder_norm(x), padding

    def decode(
        self,
        tokens: Tensor,
        memory: Tensor,
        padding: Tensor,
        dropout: Dropout = no_dropout,
        cache: Cache | None = None,
        start: int = 0,
    ) -> Tensor:
        """What the output layer sees: [T, B, width]. `cache` holds the `start` positions that came before `tokens`."""
        drop = dropout(tokens)
        x = drop(self.target_embedding(tokens, start))
        future = x.new_full((len(x), start + len(x)), -math.inf).triu_(start + 1)  # it hides the padding too
        for layer in self.decoder:
            x = layer(x, future, memory, padding, drop, cache)
        return self.decoder_norm(x)

    def hidden(self, inputs: Inputs, dropout: Dropout = no_dropout) -> Tensor:
        """The same with teacher forcing, at the real target positions: [tokens, width]."""
        source, prefix = inputs
        x = self.decode(prefix, *self.encode(source, dropout), dropout)
        return nn.functional.embedding((prefix != PAD).flatten().nonzero()[:, 0], x.flatten(0, 1))  # picks those rows

    def forward(self, inputs: Inputs, dropout: Dropout = no_dropout) -> Tensor:
        """Teacher-forced logits: [tokens, vocabulary]."""
        return self.output(self.hidden(inputs, dropout))
