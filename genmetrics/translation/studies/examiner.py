"""Everything that a study stores about one set of weights. Nothing here depends on how they were trained."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from sacrebleu.metrics import BLEU, CHRF

from genmetrics.analysis.analyze import Analysis, analyze
from genmetrics.analysis.measure import measure_with
from genmetrics.analysis.running.margins import Deferred, mean_loss
from genmetrics.analysis.variants import fit_variants
from genmetrics.errors import joined
from genmetrics.metrics.catalogue import METRICS
from genmetrics.metrics.values import join_notes
from genmetrics.translation.decoding import translate
from genmetrics.translation.model import Transformer
from genmetrics.translation.studies.encoded import Encoded, Split
from genmetrics.translation.text import is_unspaced
from genmetrics.translation.tokens import Batch, Inputs, Tokenizer

# The fixed samples are the first so many of a run's training pairs.
MARGIN_PAIRS, BLEU_PAIRS, NOISE_PAIRS, DRAWS = 1000, 500, 200, 3
BATCH_TOKENS = 700


def _logits(model: Transformer, inputs: Inputs) -> Deferred:
    return Deferred(model.hidden(inputs), model.output)


class Sample:
    """Some pairs of a split, with the work that is the same at every epoch done once."""

    def __init__(self, split: Split, device: str, words: str, indices: np.ndarray | None = None) -> None:
        self.split, self.device, self.words = split, device, words
        self.indices = np.arange(len(split.pairs)) if indices is None else indices

    @cached_property
    def batches(self) -> list[Batch]:
        return list(self.split.pairs.batches(self.indices, BATCH_TOKENS, self.device))

    @cached_property
    def bleu(self) -> BLEU:
        return BLEU(force=True, tokenize=self.words, references=[self.split.references(self.indices)])

    @cached_property
    def chrf(self) -> CHRF:
        return CHRF(references=[self.split.references(self.indices)])

    def scores(self, model: Transformer, tokenizer: Tokenizer, wanted: list[str]) -> dict[str, float]:
        scores = {"loss": mean_loss(model, self.batches, _logits)} if "loss" in wanted else {}
        if of_text := [name for name in wanted if name != "loss"]:
            translations = [tokenizer.decode(ids) for ids in translate(model, self.split.pairs.source, self.indices)]
            scores |= {name: getattr(self, name).corpus_score(translations, None).score for name in of_text}
        return scores


class Examiner:
    def __init__(self, corpus: Encoded, training: np.ndarray, init: Mapping[str, torch.Tensor], device: str) -> None:
        self.corpus, self.samples, self.init, self.device = corpus, len(training), init, device
        test = corpus.splits["test"]
        words = "char" if is_unspaced(test.references(np.arange(len(test.pairs)))) else "13a"  # sacreBLEU's tokenizers
        self.sets = {name: Sample(split, device, words) for name, split in corpus.splits.items() if name != "train"}
        self.margin_sample, self.sets["train"], self.noise_sample = (
            Sample(corpus.splits["train"], device, words, training[:size])
            for size in (MARGIN_PAIRS, BLEU_PAIRS, NOISE_PAIRS)
        )

    def _wanted(self, final: bool, last: bool) -> dict[str, list[str]]:
        everything, record = ["loss", "bleu", "chrf"], self.corpus.record
        wanted = {"train": ["bleu"], "val": ["loss", "bleu"] if final else ["loss"], "test": everything}
        for name in self.sets:
            if name not in wanted and (last or name in (record["shifted_set"], record["other_set"])):
                wanted[name] = everything if last or name == record["shifted_set"] else ["loss"]
        return wanted

    @torch.inference_mode()
    def examine(
        self, model: Transformer, final: bool, last: bool, guess: Mapping[str, Any]
    ) -> tuple[dict[str, Any], Analysis]:
        """The final epochs add validation BLEU, and the last adds every shifted set. `guess` is the previous row."""
        row: dict[str, Any] = {}
        for name, wanted in self._wanted(final, last).items():
            scores = self.sets[name].scores(model, self.corpus.tokenizers[1], wanted)
            row |= {f"{name}_{score}": value for score, value in scores.items()}
        analysis = analyze(model, init=self.init, metrics="all", device=self.device)
        batches = self.margin_sample.batches, self.noise_sample.batches
        values, notes = measure_with(model, analysis, *batches, _logits, self.init, self.samples, DRAWS, guess)
        variants, variant_notes = fit_variants(analysis)
        values |= {str(name): value for name, value in analysis.summary.items()}
        row |= {"train_loss": values["train_loss"]} | {name: values[name] for name in METRICS} | values | variants
        row = {name: float(value) for name, value in row.items()}
        row["note"] = joined(analysis.note, join_notes(notes | variant_notes))
        row["bleu_signature"] = self.sets["test"].bleu.get_signature().format()
        row["chrf_signature"] = self.sets["test"].chrf.get_signature().format()
        return row, analysis
