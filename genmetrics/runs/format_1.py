"""The rows that a study file's runs store, as a table of runs. Their files do not say which column is which."""

from typing import Any

import numpy as np
import pandas as pd

from genmetrics.errors import InputError
from genmetrics.metrics.catalogue import METRICS

SETTINGS = (
    "corpus", "samples", "lr_factor", "width", "depth", "dropout", "seed", "weight_decay", "init_scale", "optimizer",
    "epochs", "head_size", "batch_tokens", "warmup", "label_smoothing", "vocabulary", "precision",
)  # fmt: skip
# A run's key covers these only where they differ from these values, and a stored run may lack their columns.
OPTIONAL_SETTINGS = {"weight_decay": 0.0, "init_scale": 1.0, "optimizer": "adam"}
TEXT_COLUMNS = ("run", "corpus", "status", "note", "shifted_set", "other_set", "data_hash", "tokenizer_hash")
LABELS = {
    "test_bleu": "test BLEU", "train_bleu": "training BLEU", "val_bleu": "validation BLEU", "test_chrf": "test chrF",
    "shifted_bleu": "shifted BLEU", "shifted_chrf": "shifted chrF", "shifted_loss": "shifted loss",
    "test_loss": "test loss", "val_loss": "validation loss", "gap": "generalization gap", "samples": "sample size",
    "lr_factor": "rate factor", "weight_decay": "weight decay", "init_scale": "initial scale", "margin": "margin γ",
    "sigma": "σ", "sigma_mag": "σ′",
}  # fmt: skip


def blown_up(loss: Any, vocabulary: Any) -> Any:
    """Whether a mean loss is not a number, or is ten times that of a uniform guess."""
    return ~np.less(loss, 10 * np.log(vocabulary))


def _derived(rows: pd.DataFrame) -> pd.DataFrame:
    """The gap, the shifted sets under names that are the same for every corpus, and the metrics that no run has."""
    derived = {"gap": rows["train_bleu"] - rows["test_bleu"]}
    for column in ("other_loss", "shifted_loss", "shifted_bleu", "shifted_chrf"):
        role, score = column.split("_")
        derived[column] = pd.Series(np.nan, index=rows.index)
        for name in rows[f"{role}_set"].dropna().unique():
            derived[column] = derived[column].mask(rows[f"{role}_set"] == name, rows[f"{name}_{score}"])
    return pd.DataFrame(derived | {name: np.nan for name in METRICS if name not in rows})


def as_table(rows: pd.DataFrame) -> pd.DataFrame:
    for column in ("measure_version", "protocol_version"):
        if len(versions := sorted(rows[column].unique())) > 1:
            raise InputError(
                f"These runs mix {column} {' and '.join(map(str, versions))}, whose numbers cannot be compared; "
                "run each study again to redo the older ones."
            )
    rows = rows.assign(**{name: rows.get(name, default) for name, default in OPTIONAL_SETTINGS.items()})
    rows = pd.concat([rows.fillna({"note": "", **OPTIONAL_SETTINGS}), _derived(rows)], axis=1)
    wrecked = (rows["epoch"] > 0) & blown_up(rows[["batch_loss", "train_loss"]].max(axis=1), rows["vocabulary"])
    rows["status"] = rows["status"].mask(rows["run"].isin(rows["run"][wrecked]), "diverged")
    scores = list(rows.filter(regex=r"^gap$|_(bleu|chrf|loss)$"))
    rows.attrs = {"clock": "epoch", "settings": list(SETTINGS), "scores": scores}
    return rows
