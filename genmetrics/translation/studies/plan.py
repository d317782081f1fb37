"""From a study to its jobs, each with the key of its run, and what is left to do of them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from genmetrics.errors import InputError
from genmetrics.runs.format_1 import OPTIONAL_SETTINGS
from genmetrics.runs.pool import FINAL_EPOCHS, PROTOCOL_VERSION, Pool, read_rows
from genmetrics.system.files import digest
from genmetrics.system.locations import data_folders, results_folder
from genmetrics.translation.studies.design import Settings, Study, read_study

MEASURING = 12_000  # measuring an epoch costs about as much as running this many sentence pairs forwards


@dataclass(frozen=True)
class Job:
    key: str
    settings: Settings  # `samples` is a number
    corpus: str  # its folder in the pool
    all_spectra: bool
    keep_weights: str

    def is_final(self, epoch: int) -> bool:
        return epoch > self.settings.epochs - FINAL_EPOCHS

    def keeps(self, epoch: int) -> bool:
        return self.keep_weights == "all" or (self.keep_weights == "final" and (epoch == 0 or self.is_final(epoch)))


def run_key(settings: Mapping[str, Any], corpus: Mapping[str, Any]) -> str:
    named = {name: value for name, value in settings.items() if (name, value) not in OPTIONAL_SETTINGS.items()}
    return f"{settings['corpus']}-{digest([named, corpus['data_hash'], corpus['tokenizer_hash'], PROTOCOL_VERSION])}"


def corpus_folders(study: Study, pool: Pool) -> dict[tuple[str, int], str]:
    """A folder name for each corpus and size of vocabulary. It changes whenever the text does."""
    identities, folders = {name: recipe.identities() for name, recipe in study.recipes.items()}, {}
    for name, size in dict.fromkeys((run.corpus, run.vocabulary) for run in study.runs):
        names = [f"{name}-{digest([identity, size])}" for identity in identities[name]]
        folders[name, size] = next((one for one in names if pool.corpus(one).exists()), names[0])
    return folders


def read_corpus_record(pool: Pool, folder: str) -> dict[str, Any] | None:
    path = pool.corpus(folder) / "corpus.json"
    try:
        return json.loads(path.read_bytes()) if path.exists() else None
    except ValueError as error:
        raise InputError(
            f"{path} is damaged; restore it, or delete its folder to train the tokenizers again."
        ) from error


def plan(study: Study, pool: Pool, folders: dict[tuple[str, int], str]) -> list[Job]:
    """A run whose corpus has no tokenizers in the pool yet has no key either."""
    records = {folder: read_corpus_record(pool, folder) for folder in folders.values()}
    jobs: dict[Settings, Job] = {}
    for settings, all_spectra in study.runs.items():
        folder, key = folders[settings.corpus, settings.vocabulary], ""
        if record := records[folder]:
            available = record["pairs"]["train"]
            if settings.samples == "all":
                settings = settings.model_copy(update={"samples": available})
            if int(settings.samples) > available:
                raise InputError(
                    f"samples is {settings.samples}, but {settings.corpus} has {available} training pairs."
                )
            key = run_key(settings.model_dump(), record)
        all_spectra |= settings in jobs and jobs[settings].all_spectra
        jobs[settings] = Job(key, settings, folder, all_spectra, study.file.keep_weights)
    return list(jobs.values())


def run_bytes(settings: Settings) -> int:
    """The least that a worker takes: torch, and five float32 copies of the blocks while it saves a checkpoint."""
    return 250_000_000 + 4 * 5 * 28 * settings.depth * settings.width**2


def _cost(runs: pd.DataFrame) -> pd.Series:
    """Of one epoch, in arbitrary units: operations per token (products, then the rest) times the sentences."""
    per_token = runs["width"] * (runs["depth"] * (28 * runs["width"] + 900) + 1.4 * runs["vocabulary"])
    return per_token * (3 * pd.to_numeric(runs["samples"], errors="coerce") + MEASURING)


def _seconds_per_cost(own: list[Path], folders: list[Path]) -> float:
    """From the study's latest runs, or else from those of the first folder that has any."""
    for files in (own, *(folder.glob("runs/*.csv.gz") for folder in folders)):
        if paths := sorted(files, key=lambda path: path.stat().st_mtime)[-20:]:
            rows = pd.concat(map(read_rows, paths)).query("epoch > 0")
            return float((rows["train_seconds"] + rows["measure_seconds"]).sum() / _cost(rows).sum())
    return float("nan")


def study_status(name: str | Path, out: str | Path | None = None) -> pd.DataFrame:
    """A row per run: its settings, its state, the epochs done and an estimate of the core-seconds left."""
    study, pool = read_study(name), Pool(results_folder(out))
    if out is None and not pool.manifest(study.name).exists():
        pool = next((Pool(folder) for folder in data_folders() if Pool(folder).manifest(study.name).exists()), pool)
    # With no tokenizer in the pool nothing has run, and that can be said without downloading a corpus to hash it.
    started = any(any(pool.folder.glob(f"corpora/{corpus}-*")) for corpus in study.recipes)
    folders = corpus_folders(study, pool) if started else {(run.corpus, run.vocabulary): "" for run in study.runs}
    table = []
    for job in plan(study, pool, folders):
        state, done = "waiting", 0
        if job.key and (rows := pool.finished(job.key, job.all_spectra)) is not None:
            state, done = rows["status"].iloc[-1], int(rows["epoch"].max())
        elif job.key and (checkpoint := pool.last_checkpoint(job.key)) is not None:
            state, done = "started", checkpoint
        table.append({"run": job.key, **job.settings.model_dump(), "status": state, "epochs_done": done})
    runs = pd.DataFrame(table)
    own = [pool.rows(key) for key in runs["run"][runs["status"] == "complete"]]
    pace = _seconds_per_cost(list(filter(Path.exists, own)), [pool.folder, *data_folders()])
    seconds = (runs["epochs"] - runs["epochs_done"]) * _cost(runs) * pace
    return runs.assign(seconds_left=seconds.where(runs["status"].isin(["waiting", "started"]), 0).round())


def describe_status(runs: pd.DataFrame) -> str:
    states = runs["status"].value_counts()
    finished = states.get("complete", 0) + states.get("diverged", 0)
    text = (
        f"{finished} of {len(runs)} runs finished ({', '.join(f'{count} {state}' for state, count in states.items())})."
    )
    if finished == len(runs):
        return text
    if runs["seconds_left"].isna().any():
        return f"{text} The time left can be estimated once the study has started."
    cores = min(psutil.cpu_count() or 1, len(runs) - finished)
    minutes = max(runs["seconds_left"].sum() / cores, runs["seconds_left"].max()) / 60
    left = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(minutes, 1):.0f} min"
    return f"{text} About {left} left on {cores} CPU {'cores' if cores > 1 else 'core'}."
