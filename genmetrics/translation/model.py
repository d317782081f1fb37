"""The pre-LayerNorm encoder-decoder Transformer.

Tensors are [position, sentence, width]. In that order the heads of all sentences form one batch of matrices
without a copy. S and T are the source and target lengths, B the number of sentences, H the number of heads.
"""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from genmetrics.translation.tokens import PAD, Inputs

Dropout = Callable[[Tensor], Tensor]  # gives the mask, already rescaled, for a tensor of that shape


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

    def forward(self, x: Tensor, mask: Tensor, memory: Tensor | None = None) -> Tensor:
        x = self.norm(x)
        memory = x if memory is None else memory
        query, key, value = self.split(self.query(x)), self.split(self.key(memory)), self.split(self.value(memory))
        scores = torch.baddbmm(mask, query, key.mT, alpha=self.head_size**-0.5)  # [B·H, queries, keys]
        return self.out(torch.bmm(_softmax(scores), value).transpose(0, 1).reshape(x.shape))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        # On a flat tensor the ReLU can work in place without autograd copying a view.
        return self.down(self.up(self.norm(x).flatten(0, -2)).relu_()).view(x.shape)


def add(x: Tensor, branch: Tensor, dropout: Dropout | None) -> Tensor:
    return x + branch if dropout is None else torch.addcmul(x, branch, dropout(x))


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(width, heads), FeedForward(width)

    def forward(self, x: Tensor, padding: Tensor, dropout: Dropout | None) -> Tensor:
        x = add(x, self.attention(x, padding), dropout)
        return add(x, self.feed_forward(x), dropout)


class DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention, self.cross_attention = Attention(width, heads), Attention(width, heads)
        self.feed_forward = FeedForward(width)

    def forward(self, x: Tensor, future: Tensor, memory: Tensor, padding: Tensor, dropout: Dropout | None) -> Tensor:
        x = add(x, self.attention(x, future), dropout)
        x = add(x, self.cross_attention(x, padding, memory), dropout)
        return add(x, self.feed_forward(x), dropout)


class Transformer(nn.Module):
    """Dropout is an argument of the forward pass, so the model has no mode and uses no global random state."""

    def __init__(self, vocabularies: tuple[int, int], width: int, depth: int, heads: int, seed: int = 0) -> None:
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
                nn.init.xavier_uniform_(parameter, generator=generator)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def encode(self, source: Tensor, dropout: Dropout | None = None) -> tuple[Tensor, Tensor]:
        """The memory [S, B, width] and the additive mask of its padding [B·H, 1, S]."""
        x = self.source_embedding(source)
        x = x if dropout is None else x * dropout(x)
        padding = x.new_zeros(source.shape).masked_fill_(source == PAD, -math.inf)
        padding = padding.T.repeat_interleave(self.heads, dim=0)[:, None]
        for layer in self.encoder:
            x = layer(x, padding, dropout)
        return self.encoder_norm(x), padding

    def hidden(self, inputs: Inputs, dropout: Dropout | None = None) -> Tensor:
        """What the output layer sees at the real target positions: [tokens, width]."""
        source, prefix = inputs
        memory, padding = self.encode(source, dropout)
        x = self.target_embedding(prefix)
        x = x if dropout is None else x * dropout(x)
        future = x.new_full((len(x), len(x)), -math.inf).triu_(1)  # it hides the padding too
        for layer in self.decoder:
            x = layer(x, future, memory, padding, dropout)
        real = (prefix != PAD).flatten().nonzero()[:, 0]
        return self.decoder_norm(x.flatten(0, 1).index_select(0, real))

    def forward(self, inputs: Inputs, dropout: Dropout | None = None) -> Tensor:
        """Teacher-forced logits: [tokens, vocabulary]."""
        return self.output(self.hidden(inputs, dropout))
