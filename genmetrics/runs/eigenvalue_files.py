"""Eigenvalues on disk: float32 in a compressed .npz, which may also hold a row of a table as JSON.

The four bytes of the values are stored as four planes, which loses nothing and compresses a sixth better.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError
from genmetrics.system.files import atomic


def write_spectra(path: Path, layers: pd.DataFrame, eigenvalues: Mapping[int, np.ndarray], row: str = "{}") -> None:
    """`eigenvalues` holds, for each epoch or step, those of all the matrices in `layers`, one after the other."""
    values = np.array(list(eigenvalues.values()), dtype="<f4", ndmin=2)
    with atomic(path) as file:
        np.savez_compressed(
            file,
            layers=layers["layer"].to_numpy(dtype=str),
            shapes=layers[["rows", "columns"]].to_numpy(dtype=np.int32),
            epochs=np.array(list(eigenvalues), dtype=np.int64),
            planes=np.moveaxis(values[..., None].view(np.uint8), -1, 0).copy(),
            row=np.frombuffer(row.encode(), np.uint8),
        )


def _read(path: Path, *names: str) -> list[np.ndarray]:
    try:
        with np.load(path) as stored:
            return [stored[name] for name in names]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is missing or damaged; restore it, or delete it and its table to measure again."
        ) from error


def read_row(path: Path) -> dict[str, Any]:
    return json.loads(_read(path, "row")[0].tobytes())


def read_spectra(path: Path) -> pd.DataFrame:
    """A row per epoch and matrix."""
    layers, shapes, epochs, planes = _read(path, "layers", "shapes", "epochs", "planes")
    values = np.moveaxis(planes, 0, -1).copy().view("<f4")[: len(epochs), :, 0]
    ends = shapes.min(1).cumsum()[:-1]
    rows = [
        (int(epoch), str(layer), *map(int, shape), eigenvalues)
        for epoch, joined in zip(epochs, values.astype(np.float64), strict=True)
        for layer, shape, eigenvalues in zip(layers, shapes, np.split(joined, ends), strict=True)
    ]
    return pd.DataFrame(rows, columns=["epoch", "layer", "rows", "columns", "eigenvalues"])
