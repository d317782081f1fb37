"""`score_text`: which language model predicts a user's text best."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from genmetrics.errors import InputError, require
from genmetrics.system.files import read_text

MOST_PASSAGES, FEWEST_FOR_INTERVAL = 100, 5
# Up to 500 characters, which fit the context of any usual model: to the end of a sentence, or else of a word.
PASSAGE = re.compile(r"\S(?:.{0,499}\Z|.{250,499}(?<=[.!?])(?=\s)|.{250,499}(?=\s)|.{499})", re.DOTALL)


def cut_passages(text: str) -> list[str]:
    """Taken evenly from the whole text. A masked model needs two words: one to see and one to guess."""
    found = [passage for passage in PASSAGE.findall(text.strip()) if re.search(r"\w\W+\w", passage)]
    return [found[i] for i in np.linspace(0, len(found) - 1, min(len(found), MOST_PASSAGES)).round().astype(int)]


def _against(first: np.ndarray, other: np.ndarray) -> dict[str, float]:
    """The ratio of the total losses, less 1, with the interval of a ratio estimator over the passages."""
    ratio, count = other.sum() / first.sum(), len(first)
    margin = math.nan
    if count >= FEWEST_FOR_INTERVAL:
        margin = stats.t.ppf(0.975, count - 1) * stats.sem(other - ratio * first) / first.mean()
    return {"difference": ratio - 1, "low": ratio - 1 - margin, "high": ratio - 1 + margin}


def score_text(models: Mapping[str, Any], text: str | Path) -> pd.DataFrame:
    """Score language models, given as `{name: folder or Hub id}`, on up to 100 passages of the UTF-8 file `text`.

    There is a row per model: its `objective`, the number of `passages`, and its `loss` in nats per scored token.
    `difference` is its total loss relative to the first model's (-0.1 is a tenth lower), with a 95% interval from `low`
    to `high`. Causal models can be compared under any tokenizers that lose none of the text.
    The `note` says why a value is missing.
    """
    if not (passages := cut_passages(read_text(Path(text).expanduser()))):
        raise InputError(f"{text} holds no text to score.")
    require("survey", "Scoring a text", "transformers", "torch")
    from genmetrics.pretrained.heldout import UnscorableError, score_passages

    rows: dict[str, dict[str, Any]] = {}
    first = None
    for number, (name, source) in enumerate(models.items()):
        row = rows[name] = {"objective": "", "passages": len(passages), "note": ""}
        try:
            if not isinstance(source, str | os.PathLike):
                raise UnscorableError("it is not a folder or a Hub id")
            found = score_passages(os.fspath(source), passages)
        except UnscorableError as error:
            row["note"] = f"it cannot be scored as a language model ({error})"
            continue
        row |= {"objective": found["objective"], "loss": found["loss"]}
        if number == 0:
            first = found
        elif first and (first["targets"] == found["targets"] or "bits_per_byte" in first.keys() & found.keys()):
            row |= _against(np.array(first["passage_nats"]), np.array(found["passage_nats"]))
        elif first and first["objective"] == found["objective"] == "causal":
            row["note"] = "its tokenizer or the first model's loses some of the text, so the losses cannot be compared"
        elif first:
            row["note"] = "its loss and the first model's are over different tokens, and cannot be compared"
    columns = ["objective", "passages", "loss", "difference", "low", "high", "note"]
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="model"), columns)
