"""The list of pretrained series, and their stored measurements as tables.

pretrained/series.csv           a row per series and model, in the order of assumed quality
pretrained/models/ID.json       the model's revision, metrics and losses; written last
pretrained/models/ID.csv.gz     a row per matrix
pretrained/models/ID.npz        eigenvalues
"""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.errors import InputError, choose, unknown
from genmetrics.locations import data_file
from genmetrics.studies.eigenvalue_files import read_spectra
from genmetrics.studies.loading import Extra, apply_extra
from genmetrics.tables.reading import read_cells, to_numbers

SURVEY_VERSION = 1  # raise it when a change alters what is measured from the same files
OBJECTIVES = ("masked", "causal", "span")
SERIES_COLUMNS = (
    "series", "model", "hub_id", "family", "objective", "size", "score", "score_name", "higher_is_better", "source_url",
)  # fmt: skip


def read_series(path: Path) -> pd.DataFrame:
    """Only `series` and `hub_id` are required."""
    cells = read_cells(path, "hub_id")
    cells.columns = [choose(f"column of {path.name}", name, SERIES_COLUMNS) for name in cells]
    series = cells.reindex(columns=SERIES_COLUMNS, fill_value="")
    for column in ("series", "hub_id"):
        if (blank := series[column] == "").any():
            raise InputError(f"Line {blank.idxmax()} of {path} has no {column}.")
    if (repeated := series.duplicated(["series", "hub_id"])).any():
        raise InputError(f"Line {repeated.idxmax()} of {path} repeats a model of its series.")
    numbers = to_numbers(series[["size", "score"]], path)
    if text := [name for name in numbers if not pd.api.types.is_numeric_dtype(numbers[name])]:
        raise InputError(f"The column {text[0]} of {path} must hold numbers.")
    higher = series["higher_is_better"].map(lambda text: choose("higher_is_better", text or "true", ["true", "false"]))
    return series.assign(
        model=series["model"].where(series["model"] != "", series["hub_id"]),
        family=series["family"].where(series["family"] != "", series["series"]),
        objective=series["objective"].map(lambda text: text and choose("objective", text, OBJECTIVES)),
        higher_is_better=higher == "true",
        **numbers,
    ).reset_index(drop=True)


def model_file(folder: Path, hub_id: str, suffix: str) -> Path:
    return folder / "models" / ("--".join(Path(hub_id).parts).replace("/", "") + suffix)


def read_record(folder: Path, hub_id: str) -> dict[str, Any] | None:
    path = model_file(folder, hub_id, ".json")
    return json.loads(path.read_bytes()) if path.exists() else None


def _folder(folder: str | Path | None) -> Path:
    found = data_file("pretrained") if folder is None else Path(folder).expanduser() / "pretrained"
    if not (found / "series.csv").exists():
        raise InputError(f"{folder} holds no survey; give the folder that `genmetrics survey` had as --out.")
    return found


def load_pretrained_layers(folder: str | Path | None = None) -> pd.DataFrame:
    """A row per measured model and matrix, with its metrics and its `eigenvalues`."""
    found = _folder(folder)
    tables = {
        hub_id: pd.read_csv(model_file(found, hub_id, ".csv.gz")).assign(
            eigenvalues=read_spectra(model_file(found, hub_id, ".npz"))["eigenvalues"]
        )
        for hub_id in read_series(found / "series.csv")["hub_id"].unique()
        if model_file(found, hub_id, ".json").exists()
    }
    return pd.concat(tables, names=["hub_id"]).reset_index(level=0).reset_index(drop=True)


def load_pretrained(folder: str | Path | None = None, extra: Extra | None = None) -> pd.DataFrame:
    """A row per series and model, from the book's survey or from one in `folder`.

    `order` is a model's place in its series. A model that was not measured has `measured` False and no metrics.
    `extra` is as for `load_study`.
    """
    found = _folder(folder)
    series = read_series(found / "series.csv")
    records = [read_record(found, hub_id) or {} for hub_id in series["hub_id"]]
    if len({record["survey_version"] for record in records if record}) > 1:
        raise InputError(
            f"{found} mixes versions of the survey; run `genmetrics survey` again to redo the older models."
        )
    series["order"] = series.groupby("series").cumcount()
    series["measured"] = [bool(record) for record in records]
    measured = pd.DataFrame([record | record.get("metrics", {}) for record in records])
    table = series.join(measured.drop(columns=["hub_id", "metrics"], errors="ignore").infer_objects())
    return apply_extra(table, load_pretrained_layers(folder), ["hub_id"], extra) if extra else table


def select_series(series: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Names match whatever their case, blanks and hyphens: GPT2 is GPT-2."""
    plain = series["series"].str.replace(r"\W", "", regex=True).str.lower()
    wanted = pd.Series(names, dtype=str).str.replace(r"\W", "", regex=True).str.lower()
    if not (known := wanted.isin(plain)).all():
        raise unknown("series", names[known.idxmin()], series["series"].unique())
    return series[plain.isin(wanted)] if names else series
