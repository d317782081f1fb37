"""What `genmetrics prune` stores, in pruning/MODEL/REVISION/.

matrices.csv.gz    a row per matrix of the blocks, as `analyze` gives it; eigenvalues.npz has its eigenvalues
fragility.csv.gz   a row per matrix and damage
plans.csv.gz       a row per plan and sparsity
model.json         written last, so it marks a model that is done
"""

import json
import re
from pathlib import Path

import pandas as pd

from genmetrics.errors import InputError
from genmetrics.runs.eigenvalue_files import read_spectra
from genmetrics.system.files import digest
from genmetrics.system.locations import data_file

PILOTED = ("EleutherAI/pythia-70m", "distilbert/distilgpt2", "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M")
UNSEEN = (
    "EleutherAI/pythia-160m",
    "openai-community/gpt2-medium",
    "HuggingFaceTB/SmolLM2-360M",
    "EleutherAI/pythia-410m",
)


def model_folder(store: Path, hub_id: str, revision: str) -> Path:
    return store / f"{re.sub(r'[^A-Za-z0-9-]+', '--', hub_id)[-60:]}-{digest(hub_id)[:6]}" / revision[:12]


def read_rows(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(path) if (path := folder / f"{name}.csv.gz").exists() else pd.DataFrame()


def measured_models(folder: str | Path | None) -> dict[str, Path]:
    store = data_file("pruning") if folder is None else Path(folder).expanduser() / "pruning"
    return {json.loads(path.read_bytes())["hub_id"]: path.parent for path in sorted(store.glob("*/*/model.json"))}


def load_pruning(folder: str | Path | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fragility and the plans that `genmetrics prune` stored, for the book or in `folder`.

    The first table has a row per model, matrix and `damage`, with the matrix's metrics and `eigenvalues`. The second
    has one per model, `plan` and `sparsity`, with the lists of its blocks' `shares` and its `passage_losses`.
    """
    if not (models := measured_models(folder)):
        raise InputError(f"{folder or 'The book'} holds no finished model of `genmetrics prune`; give its --out.")
    tables = []
    for hub_id, place in models.items():
        matrices = read_rows(place, "matrices").assign(
            eigenvalues=read_spectra(place / "eigenvalues.npz")["eigenvalues"]
        )
        plans = read_rows(place, "plans")
        plans = plans.assign(**{name: plans[name].map(json.loads) for name in ("shares", "passage_losses")})
        tables.append([one.assign(hub_id=hub_id) for one in (read_rows(place, "fragility").merge(matrices), plans)])
    fragility, plans = (pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True))
    fragility.attrs = plans.attrs = {"study": "pruning", "data_hash": digest([place.name for place in models.values()])}
    return fragility, plans
