"""Held-out loss of a pretrained language model on passages of English news.

Masks are drawn over the words of the text, not over tokens, so every model is asked about the same words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from genmetrics.metrics.margins import IGNORED

PASSAGES, PASSAGE_WORDS = 100, 100
MASKED_SHARE, SPAN_WORDS = 0.15, 3
BATCH = 8


@dataclass(frozen=True)
class Example:
    inputs: list[int]
    targets: list[int]  # IGNORED where nothing is scored
    more_inputs: dict[str, list[int]] = field(default_factory=dict)


def passages(sentences: Sequence[str]) -> list[str]:
    """Runs of consecutive sentences of about PASSAGE_WORDS words, taken evenly from the whole text."""
    joined = [""]
    for sentence in sentences:
        if len(joined[-1].split()) + len(sentence.split()) / 2 > PASSAGE_WORDS:
            joined.append("")
        joined[-1] = f"{joined[-1]} {sentence}".strip()
    return [joined[i] for i in np.unique(np.linspace(0, len(joined) - 1, PASSAGES).astype(int))]


def hidden_characters(text: str, span: int, seed: int) -> np.ndarray:
    """True in 15% of the words, in runs of `span` words."""
    words = [match.span() for match in re.finditer(r"\w+", text)]
    count = max(1, round(MASKED_SHARE * len(words) / span))
    hidden = np.zeros(len(text), dtype=bool)
    for block in np.random.RandomState(seed).permutation(max(1, len(words) // span))[:count]:
        chosen = words[block * span : (block + 1) * span]
        hidden[chosen[0][0] : chosen[-1][1]] = True
    return hidden


def _masked(text: str, characters: np.ndarray, tokenizer: Any, typed: bool) -> Example:
    """In two segments, as BERT and ALBERT were trained. On one long segment albert-base-v2 can predict only noise."""
    breaks = [match.end() for match in re.finditer(r"[.!?]\W? ", text)] or [text.find(" ", len(text) // 2) + 1]
    cut = min(breaks, key=lambda position: abs(position - len(text) / 2))
    encoded = tokenizer(text[:cut].rstrip(), text[cut:], return_offsets_mapping=True, return_token_type_ids=typed)
    inputs, targets = [], []
    for token, segment, (a, b) in zip(
        encoded["input_ids"], encoded.sequence_ids(), encoded["offset_mapping"], strict=True
    ):
        hidden = segment is not None and characters[segment * cut :][a:b].any()
        inputs.append(tokenizer.mask_token_id if hidden else token)
        targets.append(token if hidden else IGNORED)
    return Example(inputs, targets, {"token_type_ids": encoded["token_type_ids"]} if typed else {})


def make_example(text: str, seed: int, objective: str, tokenizer: Any, config: Any) -> Example:
    if objective == "causal":
        ids = tokenizer(text, add_special_tokens=False)["input_ids"]
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        return Example([start, *ids[:-1]], ids)
    characters = hidden_characters(text, SPAN_WORDS if objective == "span" else 1, seed)
    if objective == "masked":
        return _masked(text, characters, tokenizer, typed=getattr(config, "type_vocab_size", 0) > 1)
    encoded = tokenizer(text, return_offsets_mapping=True)
    offsets = encoded["offset_mapping"]
    tokens = [(token, characters[a:b].any()) for token, (a, b) in zip(encoded["input_ids"], offsets, strict=True)]
    inputs: list[int] = []
    output: list[int] = []
    targets: list[int] = []
    spans = 0
    for position, (token, hidden) in enumerate(tokens):
        if hidden and not (position and tokens[position - 1][1]):
            sentinel = tokenizer.convert_tokens_to_ids(f"<extra_id_{spans}>")
            inputs, output, targets, spans = [*inputs, sentinel], [*output, sentinel], [*targets, IGNORED], spans + 1
        (output if hidden else inputs).append(token)
        targets += [token] * int(hidden)
    return Example(inputs, targets, {"decoder_input_ids": [config.decoder_start_token_id, *output[:-1]]})


def model_logits(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    return model(**inputs).logits


def collate(examples: Sequence[Example]) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
    def pad(rows: Sequence[Any], value: int = 0) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, value)

    inputs = {
        "input_ids": pad([e.inputs for e in examples]),
        "attention_mask": pad([[1] * len(e.inputs) for e in examples]),
    }
    inputs |= {name: pad([example.more_inputs[name] for example in examples]) for name in examples[0].more_inputs}
    return inputs, pad([example.targets for example in examples], IGNORED)


@torch.no_grad()
def passage_losses(model: Any, examples: Sequence[Example]) -> tuple[list[float], list[int]]:
    """Nats and scored tokens of each passage."""
    nats, counts = np.zeros(len(examples)), np.zeros(len(examples), dtype=int)
    order = np.argsort([len(example.inputs) for example in examples], kind="stable")
    for group in np.split(order, range(BATCH, len(order), BATCH)):
        inputs, targets = collate([examples[i] for i in group])
        for i, logits, wanted in zip(group, model_logits(model, inputs), targets, strict=True):
            scored = wanted != IGNORED
            nats[i] = torch.nn.functional.cross_entropy(logits[scored], wanted[scored], reduction="sum")
            counts[i] = scored.sum()
    return nats.round(4).tolist(), counts.tolist()


def load_language_model(folder: Path, objective: str) -> tuple[Any, Any, list[str]]:
    """The model, its tokenizer, and the weights that the file lacks. Code that comes with a model is never run."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = {"masked": "AutoModelForMaskedLM", "causal": "AutoModelForCausalLM", "span": "AutoModelForSeq2SeqLM"}
    options = {"local_files_only": True, "trust_remote_code": False}
    model, report = getattr(transformers, kind[objective]).from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, **options
    )
    # ALBERT's files hold zeros under the tied name of the output bias, and transformers then leaves the two untied.
    for tied, owner in model.get_expanded_tied_weights_keys(all_submodels=True).items():
        model.get_parameter(tied).data = model.get_parameter(owner).data
    return model.eval(), transformers.AutoTokenizer.from_pretrained(folder, **options), sorted(report["missing_keys"])
