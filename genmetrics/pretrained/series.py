"""The list of pretrained series, and their stored measurements as tables.

pretrained/series.csv           a row per series and model, in the order of assumed quality
pretrained/models/ID.json       the model's revision, metrics and losses, and the NAME of its tables; written last
pretrained/models/NAME.csv.gz   a row per matrix
pretrained/models/NAME.npz      eigenvalues
pretrained/edits.csv            from `genmetrics fool`: a row per model, edit and strength
pretrained/products.csv         and two rows per model, for its heads' products
"""

import difflib
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from genmetrics.errors import InputError, choose, unknown
from genmetrics.metrics.own import Extra
from genmetrics.runs.eigenvalue_files import read_spectra
from genmetrics.runs.filling import fill
from genmetrics.system.files import digest
from genmetrics.system.locations import data_file
from genmetrics.tables.names import column_key
from genmetrics.tables.numbers import to_numbers
from genmetrics.tables.reading import read_cells
from genmetrics.weights.roles import block_of, roles_of

SURVEY_VERSION = 2  # raise it when a change alters what is measured from the same files
OBJECTIVES = ("masked", "causal", "span")
SERIES_COLUMNS = (
    "series", "model", "hub_id", "family", "objective", "size", "score", "score_name", "higher_is_better", "source_url",
    "beyond_paper",
)  # fmt: skip
FLAGS = {"higher_is_better": "true", "beyond_paper": "false"}  # and what a blank means


def _known_columns(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Other columns are the user's own business, unless one looks like a slip for a column that is absent."""
    known = {column_key(name): name for name in SERIES_COLUMNS}
    keys = [column_key(name) for name in cells]
    absent = [key for key in known if key not in keys]
    for name, key in zip(cells, keys, strict=True):
        if key in known and keys.count(key) > 1:
            raise InputError(f"{path} has the column {known[key]} twice.")
        if key not in known and len(key) > 4 and difflib.get_close_matches(key, absent, cutoff=0.8):
            raise unknown(f"column of {path.name}", name, SERIES_COLUMNS)
    cells = cells.set_axis(keys, axis=1).loc[:, [key in known for key in keys]]
    return cells.rename(columns=known).reindex(columns=SERIES_COLUMNS, fill_value="")


def read_series(path: Path) -> pd.DataFrame:
    """Only `series` and `hub_id` are required."""
    series = _known_columns(read_cells(path, "hub_id"), path)
    for column in ("series", "hub_id"):
        if (blank := series[column] == "").any():
            raise InputError(f"Line {blank.idxmax()} of {path} has no {column}.")
    if (repeated := series.duplicated(["series", "hub_id"])).any():
        raise InputError(f"Line {repeated.idxmax()} of {path} repeats a model of its series.")
    numbers = to_numbers(series[["size", "score"]], path)
    if text := [name for name in numbers if not pd.api.types.is_numeric_dtype(numbers[name])]:
        raise InputError(f"The column {text[0]} of {path} must hold numbers.")
    for flag, default in FLAGS.items():
        series[flag] = [choose(flag, text or default, ["true", "false"]) == "true" for text in series[flag]]
    series["objective"] = series["objective"].map(lambda text: text and choose("objective", text, OBJECTIVES))
    objectives = series[series["objective"] != ""].drop_duplicates(["hub_id", "objective"])
    if (second := objectives.duplicated("hub_id")).any():
        raise InputError(f"Line {second.idxmax()} of {path} gives a model a second objective.")
    return series.assign(
        model=series["model"].where(series["model"] != "", series["hub_id"]),
        family=series["family"].where(series["family"] != "", series["series"]),
        **numbers,
    ).reset_index(drop=True)


def record_files(folder: Path, hub_ids: Iterable[str]) -> dict[str, Path]:
    """The .json of each model, stored or not. A stored one is known by the id inside it, on any operating system."""
    stored = {Path(read_record(path)["hub_id"]).as_posix(): path for path in (folder / "models").glob("*.json")}
    taken, files = {path.stem.lower() for path in stored.values()}, {}
    for hub_id in hub_ids:
        if (key := Path(hub_id).as_posix()) not in stored:
            name = re.sub(r"[^\w.@-]+", "--", hub_id, flags=re.ASCII)[-100:].strip(".-")
            if name != hub_id.replace("/", "--") or name.lower() in taken:
                name = f"{name}-{digest(key)}"
            taken.add(name.lower())
            stored[key] = folder / "models" / f"{name}.json"
        files[hub_id] = stored[key]
    return files


def read_record(path: Path) -> dict[str, Any]:
    """Empty for a model that is not stored."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is damaged; restore it, or delete it to measure that model again.") from error


def per_byte(nats: list[float], sizes: list[int]) -> dict[str, Any]:
    """A causal model codes the whole text, so its bits per byte can be compared across tokenizers."""
    return {"bits_per_byte": sum(nats) / math.log(2) / sum(sizes), "passage_bytes": sizes}


def _folder(folder: str | Path | None) -> Path:
    found = data_file("pretrained") if folder is None else Path(folder).expanduser() / "pretrained"
    if not (found / "series.csv").exists():
        raise InputError(f"{folder} holds no survey; give the folder that `genmetrics survey` had as --out.")
    return found


def table_files(file: Path, record: dict[str, Any]) -> list[Path]:
    return [file.with_name(record.get("tables", file.stem) + suffix) for suffix in (".csv.gz", ".npz")]


def _read_layers(file: Path) -> pd.DataFrame:
    table, spectra = table_files(file, read_record(file))
    layers = pd.read_csv(table, converters={"layer": str})
    return layers.assign(
        role=layers["layer"].map(roles_of(layers["layer"])),
        block=layers["layer"].map(block_of).astype("Int64"),
        eigenvalues=read_spectra(spectra)["eigenvalues"],
    )


def load_pretrained_layers(folder: str | Path | None = None) -> pd.DataFrame:
    """A row per measured model and matrix, with its metrics and its `eigenvalues`."""
    found = _folder(folder)
    tables = {
        hub_id: _read_layers(file)
        for hub_id, file in record_files(found, read_series(found / "series.csv")["hub_id"]).items()
        if file.exists()
    }
    return pd.concat(tables, names=["hub_id"]).reset_index(level=0).reset_index(drop=True)


def load_pretrained(folder: str | Path | None = None, extra: Extra | None = None) -> pd.DataFrame:
    """A row per series and model, from the book's survey or from one in `folder`.

    `order` is a model's place in its series. A model that was not measured has `measured` False and no metrics.
    `extra` is as for `load_study`.
    """
    found = _folder(folder)
    series = read_series(found / "series.csv")
    files = record_files(found, series["hub_id"])
    records = [read_record(files[hub_id]) for hub_id in series["hub_id"]]
    sizes = next((record["passage_bytes"] for record in records if "passage_bytes" in record), None)
    for record, objective in zip(records, series["objective"], strict=True):
        if (
            sizes
            and objective == "causal"
            and "passage_nats" in record
            and record["survey_version"] == 1
            and "passage_bytes" not in record
        ):
            record |= per_byte(record["passage_nats"], sizes)  # format 1 lacks the sizes, which are the text's
    series["order"] = series.groupby("series").cumcount()
    series["measured"] = [bool(record) for record in records]
    measured = pd.DataFrame([record | record.get("metrics", {}) for record in records])
    table = series.join(
        measured.drop(columns=["hub_id", "objective", "metrics", "tables"], errors="ignore").infer_objects()
    )
    table = table.reindex(columns=table.columns.union(["loss", "bits_per_byte"], sort=False))
    identities = [[record[key] for key in ("hub_id", "revision", "survey_version")] for record in records if record]
    table.attrs |= {"study": "pretrained", "data_hash": digest(identities)}
    if not any(records):
        return table
    revisions = table[["hub_id", "revision"]].drop_duplicates()
    return fill(table, list(revisions), lambda _: revisions.merge(load_pretrained_layers(folder)), extra, [found])


def load_fooling(folder: str | Path | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The edits and the products that `genmetrics fool` stored, for the book or in `folder`.

    The first table has a row per model, edit and strength. The second has one for each model's heads, and one for
    each draw of random ones.
    """
    found = data_file("pretrained") if folder is None else Path(folder).expanduser() / "pretrained"
    if not (found / "products.csv").exists():
        raise InputError(f"{folder} holds no edits or products; give the folder that `genmetrics fool` had as --out.")
    edits, products = (
        pd.read_csv(path, converters={"hub_id": str, "revision": str}) if path.exists() else pd.DataFrame()
        for path in (found / "edits.csv", found / "products.csv")
    )
    for name, table in (("edits", edits), ("products", products)):
        table.attrs |= {"study": name, "data_hash": digest(table.to_csv())}
    return edits, products


def select_series(series: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Names match whatever their case, blanks and hyphens: GPT2 is GPT-2."""
    plain = series["series"].str.replace(r"\W", "", regex=True).str.lower()
    wanted = pd.Series(names, dtype=str).str.replace(r"\W", "", regex=True).str.lower()
    if not (known := wanted.isin(plain)).all():
        raise unknown("series", names[known.idxmin()], series["series"].unique())
    return series[plain.isin(wanted)] if names else series
