"""`run_study`: check everything, then hand the unfinished runs to workers."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from genmetrics.errors import InputError, check_device, require
from genmetrics.locations import results_folder
from genmetrics.studies.design import Study, read_study
from genmetrics.studies.loading import load_study
from genmetrics.studies.plan import Job, corpus_folders, plan, read_corpus_record
from genmetrics.studies.pool import Pool
from genmetrics.studies.workers import cluster_workers, local_workers


def _read(name: str | Path, jobs: int | None, scheduler: str | None, device: str | None) -> tuple[Study, str]:
    study = read_study(name)
    require("train", "Running a study", "torch", "sentencepiece", "sacrebleu", "loky")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}.")
    device = device or study.file.device
    if scheduler is None or not device.startswith("cuda"):  # a cluster's GPUs cannot be seen from here
        check_device(device)
    return study, device


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot use {error.filename or folder}: {error.strerror or error}; mend that and run again to resume."
        ) from error


def _prepare(study: Study, pool: Pool, wanted: Callable[[Job], bool], progress: bool) -> tuple[list[Job], list[Job]]:
    """All jobs, and the wanted ones. A corpus is read only if one of those needs it."""
    from genmetrics.studies.encoded import prepare

    folders = corpus_folders(study)
    needed = {job.corpus for job in plan(study, pool, folders) if not job.key or wanted(job)}
    for (name, vocabulary), folder in folders.items():
        if folder in needed:
            prepare(pool, folder, study.recipes[name], vocabulary)
            if progress and (record := read_corpus_record(pool, folder)):
                counts = (
                    f"{record['pairs']['train']:,} training pairs, {record['dropped_blank_pairs']:,} blank ones dropped"
                )
                tqdm.write(f"{name}: {counts}", file=sys.stderr)
    jobs = plan(study, pool, folders)
    return jobs, [job for job in jobs if wanted(job)]


def _workers(tasks: int, jobs: int | None, scheduler: str | None, device: str) -> AbstractContextManager[Executor]:
    import loky

    if scheduler is not None:
        return cluster_workers(scheduler)
    return local_workers(min(tasks, jobs or (loky.cpu_count() if device == "cpu" else 1)))


def _train(executor: Executor, todo: list[Job], pool: Pool, device: str, bar: tqdm) -> None:
    """A run that another call holds goes to the back of the queue, where it is waited for."""
    from genmetrics.studies.run import execute

    pending: dict[Future[bool], Job] = {executor.submit(execute, job, pool, device, False): job for job in todo}
    while pending:
        for future in wait(pending, timeout=1, return_when=FIRST_COMPLETED).done:
            job = pending.pop(future)
            if not future.result():
                pending[executor.submit(execute, job, pool, device, True)] = job
        started = {path.name for path in pool.work("").iterdir()}
        left = sum(
            job.settings.epochs - ((pool.checkpoints(job.key).name in started and pool.last_checkpoint(job.key)) or 0)
            for job in pending.values()
        )
        if (done := bar.total - left) > bar.n:
            bar.set_postfix_str(f"{len(pending)} runs left", refresh=False)
            bar.update(done - bar.n)


def run_study(
    study: str | Path,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Train and measure the runs of a study that `out` does not hold yet, and return the study's rows.

    `study` is a name or a study file. `jobs` local processes do the work (by default one per core), or else the
    workers of the Dask `scheduler`, which must see `out` at the same path. An interrupted call resumes.
    """
    design, device = _read(study, jobs, scheduler, device)
    pool = Pool(results_folder(out))
    with _writing(pool.folder):
        planned, todo = _prepare(design, pool, lambda job: pool.finished(job.key, job.all_spectra) is None, progress)
        pool.write_manifest(design.name, design.file.description, [job.key for job in planned])
        if todo:
            epochs = sum(job.settings.epochs for job in todo)
            with (
                _workers(len(todo), jobs, scheduler, device) as executor,
                tqdm(desc=design.name, total=epochs, unit="epoch", smoothing=0.05, disable=not progress) as bar,
            ):
                _train(executor, todo, pool, device, bar)
    return load_study(pool.manifest(design.name))


def measure_study(
    study: str | Path,
    to: str | Path,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    device: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Measure the weights that a study kept in `out` again, without training, and store those epochs in `to`."""
    design, device = _read(study, jobs, None, device)
    from genmetrics.studies.run import measure_again

    pool, target = Pool(results_folder(out)), Pool(results_folder(to))
    if (target.folder / "corpora").exists() or target == pool:
        raise InputError(f"{target.folder} holds trained runs, which this would overwrite; choose a new folder.")
    if not any(pool.folder.glob("weights/*/epoch-*")):
        raise InputError(f"{pool.folder} holds no kept weights; a study keeps them if it sets keep_weights.")
    with _writing(target.folder):
        planned, todo = _prepare(
            design, pool, lambda job: pool.weights(job.key).exists() and pool.rows(job.key).exists(), progress
        )
        if not todo:
            raise InputError(f"{pool.folder} holds no kept weights of a finished run of {design.name}.")
        target.write_manifest(design.name, design.file.description, [job.key for job in planned])
        with _workers(len(todo), jobs, None, device) as executor:
            futures = [executor.submit(measure_again, job, pool, device, target) for job in todo]
            for future in tqdm(futures, design.name, unit="run", disable=not progress):
                future.result()
    return load_study(target.manifest(design.name))
