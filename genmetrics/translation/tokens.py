"""Sentences as token ids: SentencePiece, compact arrays, and batches of similar length."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import sentencepiece
import torch

from genmetrics.errors import InputError

PAD, UNKNOWN, START, END = 0, 1, 2, 3
Tokenizer = sentencepiece.SentencePieceProcessor


def train_tokenizer(sentences: Sequence[str], vocabulary: int) -> bytes:
    """A BPE model with at most `vocabulary` pieces. Text is not normalised, so decoding gives it back."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences), model_writer=model, model_type="bpe", vocab_size=vocabulary,
            hard_vocab_limit=False, character_coverage=1.0, normalization_rule_name="identity",
            pad_id=PAD, unk_id=UNKNOWN, bos_id=START, eos_id=END, num_threads=1, minloglevel=2,
        )  # fmt: skip
    except (RuntimeError, ValueError) as error:
        characters = len(set(chain.from_iterable(sentences)))
        raise InputError(
            f"SentencePiece cannot make a vocabulary of {vocabulary} for text with {characters} different characters."
        ) from error
    return model.getvalue()


@dataclass(frozen=True)
class Sentences:
    """Sentence i is `tokens[offsets[i]:offsets[i + 1]]`, and ends with END."""

    tokens: np.ndarray
    offsets: np.ndarray

    @classmethod
    def encode(cls, tokenizer: Tokenizer, sentences: Sequence[str]) -> Self:
        dtype = np.min_scalar_type(tokenizer.vocab_size())
        tokens, lengths = [], [np.zeros(1, dtype=np.int64)]
        for start in range(0, len(sentences), 20_000):
            encoded = tokenizer.encode(list(sentences[start : start + 20_000]), add_eos=True)
            tokens.append(np.fromiter(chain.from_iterable(encoded), dtype=dtype))
            lengths.append(np.array([len(ids) for ids in encoded]))
        return cls(np.concatenate(tokens), np.concatenate(lengths).cumsum())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self, indices: np.ndarray) -> np.ndarray:
        return self.offsets[indices + 1] - self.offsets[indices]

    def padded(self, indices: np.ndarray) -> torch.Tensor:
        """[position, sentence]"""
        lengths = self.lengths(indices)
        position = np.arange(lengths.max())[:, None]
        tokens = self.tokens[self.offsets[indices] + np.minimum(position, lengths - 1)]
        return torch.from_numpy(np.where(position < lengths, tokens, PAD).astype(np.int64))


class Inputs(NamedTuple):
    source: torch.Tensor  # [source position, sentence]
    prefix: torch.Tensor  # [target position, sentence]: START, then the target without its END


Batch = tuple[Inputs, torch.Tensor]  # the inputs, and the real target tokens in the order of `prefix != PAD`


def group_by_length(lengths: np.ndarray, budget: int) -> list[np.ndarray]:
    """Positions in `lengths`, shortest first, in groups of at most `budget` tokens once padded."""
    order = np.argsort(lengths, kind="stable")
    ascending = lengths[order]
    groups, start = [], 0
    while start < len(order):
        window = ascending[start : start + budget // ascending[start]]
        size = max(1, int(np.count_nonzero(window * np.arange(1, len(window) + 1) <= budget)))
        groups.append(order[start : start + size])
        start += size
    return groups


@dataclass(frozen=True)
class Bitext:
    source: Sentences
    target: Sentences

    def __len__(self) -> int:
        return len(self.source)

    def batches(
        self, indices: np.ndarray, budget: int, device: str = "cpu", rng: np.random.Generator | None = None
    ) -> Iterator[Batch]:
        """The pairs at `indices`. With `rng`, both the members of a batch and the order of batches are drawn."""
        if rng is not None:
            indices = rng.permutation(indices)
        groups = group_by_length(np.maximum(self.source.lengths(indices), self.target.lengths(indices)), budget)
        for number in range(len(groups)) if rng is None else rng.permutation(len(groups)):
            members = indices[groups[number]]
            target = self.target.padded(members)
            real = target != PAD
            prefix = torch.cat([torch.full_like(target[:1], START), target[:-1]]).masked_fill_(~real, PAD)
            yield Inputs(self.source.padded(members).to(device), prefix.to(device)), target[real].to(device)
