"""`genmetrics survey`: measure pretrained models, one at a time."""

import glob
import math
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import genmetrics
from genmetrics.errors import InputError, require
from genmetrics.files import write_bytes, write_json, write_table
from genmetrics.locations import data_file, results_folder
from genmetrics.metrics.layers import join_notes
from genmetrics.metrics.variants import fit_variants
from genmetrics.metrics.weights_only import analyze
from genmetrics.pretrained.series import (
    SURVEY_VERSION,
    load_pretrained,
    model_file,
    read_record,
    read_series,
    select_series,
)
from genmetrics.studies.eigenvalue_files import write_spectra
from genmetrics.translation.corpora import newstest2014
from genmetrics.weights import hub
from genmetrics.weights.matrices import load_weights

# Whether a file carries these depends on how it was exported, so they would make a series' means unlike.
TASK_HEAD = re.compile(
    r"(^|\.)(cls|pooler|\w*predictions|\w*classifier|(\w*lm_)?head|pred_layer|qa_outputs|score|embed_out"
    r"|vocab_transform|vocab_projector)\."
)
TOKENIZER_FILE = re.compile(
    r"tokenizer(_config)?\.json|special_tokens_map\.json|vocab\.(txt|json)|merges\.txt|\w+\.model"
)


def task_heads(source: Any) -> list[str]:
    """Exclude patterns for the matrices that the survey leaves out."""
    return [glob.escape(matrix.name) for matrix in load_weights(source).matrices if TASK_HEAD.search(matrix.name)]


@contextmanager
def _downloaded(hub_id: str, with_tokenizer: bool, scratch: Path | None) -> Iterator[tuple[Path, str]]:
    """The model's folder and revision. With `scratch`, files go there and not to the user's cache, and are deleted."""
    if Path(hub_id).is_dir():
        yield Path(hub_id), ""
        return
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        cache = Path(temporary) if scratch else None
        folder, repo = hub.download_model(hub_id, True, cache).parent, hub_id.partition("@")[0]
        for name in hub.list_files(repo, folder.name) if with_tokenizer else []:
            if TOKENIZER_FILE.fullmatch(name):
                hub.download(repo, name, revision=folder.name, cache_dir=cache)
        yield folder, folder.name


def _run_model(folder: Path, objective: str, text: list[str]) -> tuple[dict[str, Any], float, dict[str, str]]:
    """What needs the model to run: its losses, and its path norm."""
    if not objective:
        return {}, math.nan, dict.fromkeys(["loss", "path_norm"], "the series lists no language-model objective")
    from genmetrics.metrics.path_norm import path_norm
    from genmetrics.pretrained import heldout

    try:
        model, tokenizer, missing = heldout.load_language_model(folder, objective)
    except (ValueError, OSError) as error:
        raise InputError(
            f"transformers cannot load {folder} as a {objective} model: {str(error).splitlines()[0]}"
        ) from error
    if missing:
        return {}, math.nan, dict.fromkeys(["loss", "path_norm"], f"the file lacks {missing[0]}")
    examples = [
        heldout.make_example(passage, seed, objective, tokenizer, model.config)
        for seed, passage in enumerate(heldout.passages(text))
    ]
    nats, tokens = heldout.passage_losses(model, examples)
    norm = path_norm(model, heldout.collate(examples[:1])[0], heldout.model_logits)
    notes = {} if math.isfinite(norm) else {"path_norm": "the squared network overflows"}
    return {"loss": sum(nats) / sum(tokens), "passage_nats": nats, "passage_tokens": tokens}, norm, notes


def _measure(hub_id: str, objective: str, text: list[str], store: Path, scratch: Path | None) -> None:
    with _downloaded(hub_id, bool(objective), scratch) as (folder, revision):
        heads = task_heads(folder)
        analysis = analyze(folder, metrics="all", exclude=heads, progress=True)
        losses, norm, notes = _run_model(folder, objective, text)
    variants, variant_notes = fit_variants(analysis)
    metrics = analysis.summary.to_dict() | {"path_norm": norm} | variants
    write_table(model_file(store, hub_id, ".csv.gz"), analysis.layers)
    write_spectra(
        model_file(store, hub_id, ".npz"), analysis.layers, {0: np.concatenate(list(analysis.spectra.values()))}
    )
    libraries = ["numpy"] + ["torch", "transformers"] * bool(objective)
    record = {
        "hub_id": hub_id,
        "revision": revision,
        "survey_version": SURVEY_VERSION,
        "software": ", ".join(
            [f"genmetrics {genmetrics.__version__}", *(f"{name} {version(name)}" for name in libraries)]
        ),
        "parameters": int((analysis.layers["rows"] * analysis.layers["columns"]).sum()),
        "matrices": len(analysis.layers),
        "heads_left_out": heads,
        "note": "; ".join(filter(None, [analysis.note, join_notes(notes | variant_notes)])),
        "metrics": {name: float(value) if math.isfinite(value) else None for name, value in metrics.items()},
    }
    write_json(model_file(store, hub_id, ".json"), record | losses)


def _keep_listing(store: Path, series: pd.DataFrame) -> None:
    """Add these series to those that the folder already lists."""
    listing = store / "series.csv"
    if listing.exists():
        known = read_series(listing)
        same = known["series"].isin(series["series"])
        if known[same].reset_index(drop=True).equals(series.reset_index(drop=True)):
            return
        series = pd.concat([known[~same], series])
    write_bytes(listing, series.to_csv(index=False, float_format="%.15g", lineterminator="\n").encode())


def survey(
    names: Sequence[str], series_file: Path | None, out: Path | None, free_disk: bool, report: Callable[[str], None]
) -> pd.DataFrame:
    """A family's models go smallest first, and once the Hub refuses one its larger relatives are not asked for."""
    series = select_series(read_series(series_file or data_file("pretrained/series.csv")), list(names))
    folder = results_folder(out)
    store = folder / "pretrained"
    models = series.drop_duplicates("hub_id")
    todo = models[[(read_record(store, one) or {}).get("survey_version") != SURVEY_VERSION for one in models["hub_id"]]]
    text: list[str] = []
    if (todo["objective"] != "").any():
        require("survey", "Scoring pretrained models", "torch", "transformers")
        text = newstest2014().target
    _keep_listing(store, series)
    if free_disk:
        (folder / "work").mkdir(exist_ok=True)
    for family, members in todo.groupby("family", sort=False):
        for hub_id, objective in members.sort_values("size", kind="stable")[["hub_id", "objective"]].to_numpy():
            report(f"Measuring {hub_id}")
            try:
                _measure(hub_id, objective, text, store, folder / "work" if free_disk else None)
            except hub.UnavailableError as error:
                report(f"{error} The rest of {family} is left for another time.")
                break
            except InputError as error:
                report(str(error))
    table = load_pretrained(folder)
    return table[table["series"].isin(series["series"])]
