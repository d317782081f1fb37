"""The folder that study files write to. Its studies share one pool of runs, each under a key that says what it is.

studies/NAME.json     the keys of a study's runs, and the file that they came from
runs/KEY.csv.gz       a row per epoch; written last, so it marks a finished run
runs/KEY.npz          eigenvalues
corpora/NAME-HASH/    tokenizers and counts
weights/KEY/          weights, if the study keeps them
work/                 checkpoints, locks and encoded corpora; safe to delete while nothing runs
"""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from genmetrics.errors import InputError
from genmetrics.runs.eigenvalue_files import read_spectra
from genmetrics.runs.format_1 import TEXT_COLUMNS

FORMAT = 1  # of the files in this folder
PROTOCOL_VERSION = 1  # raise it when a change alters the weights that a run reaches
MEASURE_VERSION = 1  # raise it when a change alters what is measured from the same weights
FINAL_EPOCHS = 3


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


def source_of(manifest: Path) -> Path | None:
    """The study file that a list came from, where that is known. The book's lie beside their lists, which name none."""
    named = json.loads(manifest.read_bytes()).get("file")
    beside = (file for suffix in (".yml", ".yaml") if (file := manifest.with_suffix(suffix)).is_file())
    return (manifest.parent.parent / str(named)).resolve() if named else next(beside, None)
