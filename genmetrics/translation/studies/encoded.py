"""A corpus as the runs need it: tokenized once, kept as compact arrays on disk, and mapped by every worker."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from genmetrics.errors import InputError
from genmetrics.runs.pool import Pool
from genmetrics.system.files import atomic, checksum, digest, write_bytes, write_json
from genmetrics.translation.corpora import Recipe
from genmetrics.translation.studies.plan import read_corpus_record
from genmetrics.translation.tokens import Bitext, Sentences, Tokenizer, train_tokenizer

SIDES = ("source", "target")
OVERLAP = "dropped_held_out_pairs"


@dataclass(frozen=True)
class Split:
    pairs: Bitext
    text: Sentences  # the target sentences in UTF-8

    def references(self, indices: np.ndarray) -> list[str]:
        return [self.text.tokens[self.text.offsets[i] : self.text.offsets[i + 1]].tobytes().decode() for i in indices]


@dataclass(frozen=True)
class Encoded:
    splits: dict[str, Split]
    tokenizers: list[Tokenizer]
    record: dict[str, Any]


def load_tokenizers(folder: Path) -> list[Tokenizer]:
    return [Tokenizer(model_proto=(folder / f"{side}.model").read_bytes()) for side in SIDES]


def _save(folder: Path, name: str, sentences: Sentences) -> None:
    for part in ("tokens", "offsets"):
        with atomic(folder / f"{name}.{part}.npy") as file:
            np.save(file, getattr(sentences, part))


def _as_bytes(sentences: list[str]) -> Sentences:
    text, offsets = bytearray(), np.zeros(len(sentences) + 1, dtype=np.int64)
    for number, sentence in enumerate(sentences, 1):
        text += sentence.encode()
        offsets[number] = len(text)
    return Sentences(np.frombuffer(text, dtype=np.uint8), offsets)


def _tokenizer_hash(tokenizers: list[Tokenizer]) -> str:
    return digest([one.id_to_piece(list(range(one.vocab_size()))) for one in tokenizers])


def _checked_tokenizers(folder: Path, record: dict[str, Any]) -> list[Tokenizer]:
    """Other tokenizers would give the corpus's runs other keys."""
    with suppress(FileNotFoundError, RuntimeError, UnicodeDecodeError):
        if _tokenizer_hash(tokenizers := load_tokenizers(folder)) == record["tokenizer_hash"]:
            return tokenizers
    raise InputError(
        f"A tokenizer in {folder} is missing or damaged; restore it, or delete the folder to train new ones."
    )


def _seal(arrays: Path, record: dict[str, Any]) -> bytes:
    """Changes if any array is lost or altered."""
    return digest([record, {path.name: checksum(path) for path in arrays.glob("*.npy")}]).encode()


def prepare(pool: Pool, name: str, recipe: Recipe, vocabulary: int) -> None:
    """Train the tokenizers unless the pool has them, and encode every split, unless that is done and intact."""
    folder, arrays = pool.corpus(name), pool.work(name)
    with FileLock(pool.work(f"{name}.lock")):
        if record := read_corpus_record(pool, name):
            _checked_tokenizers(folder, record)
            if (arrays / "seal").exists() and (arrays / "seal").read_bytes() == _seal(arrays, record):
                return
        corpus = recipe.read()
        splits = {"train": corpus.train, "val": corpus.val, "test": corpus.test} | corpus.shifted
        if record is None:
            for side in SIDES:
                write_bytes(folder / f"{side}.model", train_tokenizer(getattr(corpus.train, side), vocabulary))
        tokenizers, content = load_tokenizers(folder), hashlib.sha256()
        for split, pairs in splits.items():
            for side, tokenizer in zip(SIDES, tokenizers, strict=True):
                _save(arrays, f"{split}.{side}", Sentences.encode(tokenizer, getattr(pairs, side)))
            _save(arrays, f"{split}.text", _as_bytes(pairs.target))
            content.update(f"{split}\n".encode())
            for source, target in zip(pairs.source, pairs.target, strict=True):
                content.update(f"{source}\t{target}\n".encode())
        record = {
            "data_hash": content.hexdigest()[:12],
            "tokenizer_hash": _tokenizer_hash(tokenizers),
            "pairs": {split: len(pairs) for split, pairs in splits.items()},
            "dropped_blank_pairs": corpus.train.dropped,
            "shifted_set": recipe.shifted_set,
            "other_set": recipe.other_set,
        }
        if corpus.overlap is not None:
            record[OVERLAP] = corpus.overlap
        write_json(folder / "corpus.json", record)
        write_bytes(arrays / "seal", _seal(arrays, record))


def open_encoded(pool: Pool, name: str) -> Encoded:
    def sentences(stem: str) -> Sentences:
        arrays = (np.load(pool.work(name) / f"{stem}.{part}.npy", mmap_mode="r") for part in ("tokens", "offsets"))
        return Sentences(*map(np.asarray, arrays))

    record = json.loads((pool.corpus(name) / "corpus.json").read_bytes())
    splits = {
        split: Split(Bitext(sentences(f"{split}.source"), sentences(f"{split}.target")), sentences(f"{split}.text"))
        for split in record["pairs"]
    }
    return Encoded(splits, load_tokenizers(pool.corpus(name)), record)
