"""The reference model, whose initial and final weights come with the book."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.torch

from genmetrics.analysis.running.margins import mean_loss
from genmetrics.runs.loading import load_study
from genmetrics.system.locations import data_file
from genmetrics.translation.decoding import translate
from genmetrics.translation.model import Transformer
from genmetrics.translation.studies.encoded import load_tokenizers
from genmetrics.translation.text import Pairs, read_lines, split_tabs
from genmetrics.translation.tokens import Batch, Bitext, Sentences, Tokenizer


@dataclass(frozen=True)
class Reference:
    model: Transformer
    tokenizers: list[Tokenizer]
    examples: Pairs  # captions written for the book; in no training set

    def translate(self, sentences: Sequence[str]) -> list[str]:
        encoded = Sentences.encode(self.tokenizers[0], sentences)
        return [self.tokenizers[1].decode(ids) for ids in translate(self.model, encoded, np.arange(len(sentences)))]

    def loss(self) -> float:
        """The cross-entropy per token on the examples."""
        return mean_loss(self.model, self.batches())

    def batches(self) -> list[Batch]:
        pairs = Bitext(*map(Sentences.encode, self.tokenizers, (self.examples.source, self.examples.target)))
        return list(pairs.batches(np.arange(len(pairs)), 1000))


def load_reference() -> Reference:
    """The translation model that comes with the book: its torch `model`, `translate(sentences)` from German into
    English, the `examples` (`source` and `target`), and `loss()` on those."""
    folder, run = data_file("reference"), load_study("reference").iloc[-1]
    source, target = tokenizers = load_tokenizers(folder)
    width, heads = int(run["width"]), int(run["width"] // run["head_size"])
    model = Transformer((source.vocab_size(), target.vocab_size()), width, int(run["depth"]), heads)
    model.load_state_dict(safetensors.torch.load_file(folder / "final.safetensors"))
    return Reference(model, tokenizers, split_tabs(read_lines(folder / "examples.tsv"), (1, 2), "examples.tsv"))
