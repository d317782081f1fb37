"""`genmetrics survey`: measure pretrained models, one at a time."""

import glob
import math
import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import genmetrics
from genmetrics.analysis.analyze import analyze
from genmetrics.analysis.variants import fit_variants
from genmetrics.errors import InputError, joined, require, some
from genmetrics.metrics.values import join_notes
from genmetrics.pretrained.folders import fetched, local_revision
from genmetrics.pretrained.series import (
    SURVEY_VERSION,
    load_pretrained,
    read_record,
    read_series,
    record_files,
    select_series,
    table_files,
)
from genmetrics.runs.eigenvalue_files import write_spectra
from genmetrics.system.files import digest, write_bytes, write_json, write_table
from genmetrics.system.locations import data_file, results_folder
from genmetrics.translation.corpora import newstest2014
from genmetrics.weights import hub
from genmetrics.weights.matrices import load_weights

# Whether a file carries these depends on how it was exported, so they would make a series' means unlike.
TASK_HEAD = re.compile(
    r"(^|\.)(cls|pooler|\w*predictions|\w*classifier|(\w*lm_)?head|pred_layer|qa_outputs|score|embed_out"
    r"|vocab_transform|vocab_projector)\."
)


def task_heads(source: Any) -> list[str]:
    """Exclude patterns for the matrices that the survey leaves out."""
    return [glob.escape(matrix.name) for matrix in load_weights(source).matrices if TASK_HEAD.search(matrix.name)]


def _run_model(folder: Path, objective: str, text: list[str]) -> tuple[dict[str, Any], float, dict[str, str]]:
    """What needs the model to run: its losses and its path norm, and the reasons for those that it lacks."""
    if not objective:
        return {}, math.nan, dict.fromkeys(["loss", "path_norm"], "the series lists no language-model objective")
    import torch

    from genmetrics.analysis.running.path_norm import path_norm_or_reason
    from genmetrics.pretrained import heldout

    try:
        model = heldout.load_language_model(folder, objective)
    except heldout.UnscorableError as error:
        return {}, math.nan, dict.fromkeys(["loss", "path_norm"], str(error))
    inputs = dict.fromkeys(
        ["input_ids", "decoder_input_ids"] if objective == "span" else ["input_ids"], torch.tensor([[1]])
    )
    norm, trouble = path_norm_or_reason(model, inputs, heldout.model_logits)
    notes, texts = {"path_norm": trouble} if trouble else {}, heldout.passages(text)
    try:
        examples = heldout.load_examples(folder, objective, model, texts)
        return heldout.scores(model, examples, texts), norm, notes
    except heldout.UnscorableError as error:
        return {}, norm, notes | {"loss": str(error)}


def _measure(hub_id: str, revision: str, objective: str, text: list[str], file: Path, scratch: Path | None) -> None:
    with fetched(hub_id, bool(objective), scratch) as folder:
        heads = task_heads(folder)
        losses, norm, notes = _run_model(folder, objective, text)
        analysis = analyze(folder, metrics="all", exclude=heads, progress=True)
    variants, variant_notes = fit_variants(analysis)
    metrics = analysis.summary.to_dict() | {"path_norm": norm} | variants
    libraries = ["numpy", "torch", "transformers"] if objective else ["numpy"]
    record = {
        "hub_id": hub_id,
        "revision": revision or folder.name,
        # A cache can hold the weights alone, so the next survey asks the Hub for the tokenizer again.
        "objective": "" if not revision and "no tokenizer" in notes.get("loss", "") else objective,
        "survey_version": SURVEY_VERSION,
        "software": ", ".join(
            [f"genmetrics {genmetrics.__version__}", *(f"{name} {version(name)}" for name in libraries)]
        ),
        "parameters": int((analysis.layers["rows"] * analysis.layers["columns"]).sum()),
        "matrices": len(analysis.layers),
        "heads_left_out": heads,
        "note": joined(analysis.note, join_notes(notes | variant_notes)),
        "metrics": {name: float(value) if math.isfinite(value) else None for name, value in metrics.items()},
    }
    # The tables get new names, so that the record alone switches from the old result to the new.
    record["tables"] = f"{file.stem}.{digest([record, losses])}"
    old, (table, spectra) = table_files(file, read_record(file)), table_files(file, record)
    write_table(table, analysis.layers)
    write_spectra(spectra, analysis.layers, {0: np.concatenate(list(analysis.spectra.values()))})
    write_json(file, record | losses)
    for path in set(old) - {table, spectra}:
        path.unlink(missing_ok=True)


def _is_current(record: dict[str, Any], revision: str, objective: str) -> bool:
    """A folder that is gone keeps its result, and so does a Hub id whose branch has moved."""
    return (
        record.get("survey_version") == SURVEY_VERSION
        and revision in ("", record["revision"])
        and objective in ("", record["objective"])
    )


def _keep_listing(store: Path, series: pd.DataFrame, report: Callable[[str], None]) -> None:
    """Add these series to those that the folder already lists."""
    listing = store / "series.csv"
    if listing.exists():
        known = read_series(listing)
        same = known["series"].isin(series["series"])
        if known[same].reset_index(drop=True).equals(series.reset_index(drop=True)):
            return
        for name, gone in known[same & ~known["hub_id"].isin(series["hub_id"])].groupby("series")["hub_id"]:
            report(f"The series {name} no longer lists {some(gone)}; list them again to get their stored results back.")
        series = pd.concat([known[~same], series])
    write_bytes(listing, series.to_csv(index=False, float_format="%.15g", lineterminator="\n").encode())


def survey(
    names: Sequence[str], series_file: Path | None, out: Path | None, free_disk: bool, report: Callable[[str], None]
) -> pd.DataFrame:
    """A family's models go smallest first, and once the Hub refuses one its larger relatives are not asked for."""
    series = select_series(read_series(series_file or data_file("pretrained/series.csv")), list(names))
    folder = results_folder(out)
    store = folder / "pretrained"
    models = series.assign(objective=series.groupby("hub_id")["objective"].transform("max")).drop_duplicates("hub_id")
    models = models.assign(revision=models["hub_id"].map(local_revision))
    files = record_files(store, models["hub_id"])
    todo = models[[not _is_current(read_record(files[m.hub_id]), m.revision, m.objective) for m in models.itertuples()]]
    text: list[str] = []
    if (todo["objective"] != "").any():
        require("survey", "Scoring pretrained models", "torch", "transformers")
        text = newstest2014().target
    _keep_listing(store, series, report)
    if scratch := folder / "work" if free_disk else None:
        scratch.mkdir(exist_ok=True)
    left = set(todo["hub_id"])
    for family, members in todo.groupby("family", sort=False):
        for model in members.sort_values("size", kind="stable").itertuples():
            report(f"Measuring {model.hub_id}")
            try:
                _measure(model.hub_id, model.revision, model.objective, text, files[model.hub_id], scratch)
                left.remove(model.hub_id)
            except hub.UnavailableError as error:
                report(f"{error} The rest of {family} is left for another time.")
                break
            except InputError as error:
                report(str(error))
    table = load_pretrained(folder)
    table = table[table["series"].isin(series["series"])]
    outdated = table["hub_id"].isin(left) & table["measured"]
    for hub_id in table.loc[outdated, "hub_id"].unique():
        report(f"The stored result of {hub_id} is out of date; it stays until the model is measured again.")
    return table.assign(measured=table["measured"] & ~outdated)
