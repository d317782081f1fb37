"""A folder of results. Its studies share one pool of runs, each stored under a key that says what it is.

studies/NAME.json     the keys of a study's runs, and the file that they came from
runs/KEY.csv.gz       a row per epoch; written last, so it marks a finished run
runs/KEY.npz          eigenvalues
corpora/NAME-HASH/    tokenizers and counts
weights/KEY/          weights, if the study keeps them
earlier/              lists of runs that were replaced without knowing their file
work/                 checkpoints, locks and encoded corpora; safe to delete while nothing runs
"""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError
from genmetrics.runs.eigenvalue_files import read_spectra
from genmetrics.system.files import digest

FORMAT = 1  # of the files in this folder
PROTOCOL_VERSION = 1  # raise it when a change alters the weights that a run reaches
MEASURE_VERSION = 1  # raise it when a change alters what is measured from the same weights
FINAL_EPOCHS = 3
TEXT_COLUMNS = ("run", "corpus", "status", "note", "shifted_set", "other_set", "data_hash", "tokenizer_hash")
# A run's key covers these only where they differ from these values, and a stored run may lack their columns.
OPTIONAL_SETTINGS = {"weight_decay": 0.0, "init_scale": 1.0, "optimizer": "adam"}


def run_key(settings: Mapping[str, Any], corpus: Mapping[str, Any]) -> str:
    named = {name: value for name, value in settings.items() if (name, value) not in OPTIONAL_SETTINGS.items()}
    return f"{settings['corpus']}-{digest([named, corpus['data_hash'], corpus['tokenizer_hash'], PROTOCOL_VERSION])}"


def blown_up(loss: Any, vocabulary: Any) -> Any:
    """Whether a mean loss is not a number, or is ten times that of a uniform guess."""
    return ~np.less(loss, 10 * np.log(vocabulary))


def read_rows(path: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=[""])
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged; restore it, or delete it to measure again.") from error


@dataclass(frozen=True)
class Pool:
    folder: Path

    def rows(self, key: str) -> Path:
        return self.folder / "runs" / f"{key}.csv.gz"

    def spectra(self, key: str) -> Path:
        return self.folder / "runs" / f"{key}.npz"

    def weights(self, key: str) -> Path:
        return self.folder / "weights" / key

    def corpus(self, name: str) -> Path:
        return self.folder / "corpora" / name

    def work(self, name: str) -> Path:
        return self.folder / "work" / name

    def manifest(self, study: str) -> Path:
        return self.folder / "studies" / f"{study}.json"

    def checkpoints(self, key: str) -> Path:
        return self.work(f"{key}-v{MEASURE_VERSION}")

    def last_checkpoint(self, key: str) -> int | None:
        return max(
            (int(path.stem) for path in self.checkpoints(key).glob("*.pt") if path.stem.isdecimal()), default=None
        )

    def finished(self, key: str, all_spectra: bool = False) -> pd.DataFrame | None:
        """A run's rows, if it is stored, measured as this version measures, and has the eigenvalues that are wanted."""
        if not self.rows(key).exists():
            return None
        rows = read_rows(self.rows(key))
        if (rows["measure_version"] != MEASURE_VERSION).any():
            return None
        if all_spectra and read_spectra(self.spectra(key))["epoch"].nunique() < rows["param_norm"].count():
            return None
        return rows


def read_manifest(path: Path) -> list[str]:
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] <= FORMAT:
            return list(manifest["runs"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not the list of a study's runs; restore it, or delete it and run the study again."
        ) from error
    raise InputError(f"{path} is in format {manifest['format']}, which needs a newer genmetrics.")
