"""`run_study`: check everything, then hand the unfinished runs to workers."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future
from concurrent.futures import wait as wait_for
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from genmetrics.errors import InputError, check_device, require
from genmetrics.runs.loading import load_study
from genmetrics.runs.pool import Pool
from genmetrics.system.locations import results_folder
from genmetrics.system.memory import available_memory
from genmetrics.system.terminal import printable
from genmetrics.translation.studies.design import Study, read_study
from genmetrics.translation.studies.manifests import may_list, write_manifest
from genmetrics.translation.studies.plan import Job, corpus_folders, plan, read_corpus_record, run_bytes
from genmetrics.translation.studies.workers import Workers, cluster_workers, local_workers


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


def _sayer(progress: bool) -> Callable[[str], None]:
    return lambda text: tqdm.write(printable(text), file=sys.stderr) if progress else None


def _prepare(
    study: Study, pool: Pool, wanted: Callable[[Job], bool], say: Callable[[str], None]
) -> tuple[list[Job], list[Job]]:
    """All jobs, and the wanted ones. A corpus is read only if one of those needs it, or it is yet to be checked."""
    from genmetrics.translation.studies.encoded import OVERLAP, prepare

    folders = corpus_folders(study, pool)
    needed = {job.corpus for job in plan(study, pool, folders) if not job.key or wanted(job)}
    for (name, vocabulary), folder in folders.items():
        if folder in needed or (name in study.file.corpora and OVERLAP not in (read_corpus_record(pool, folder) or {})):
            prepare(pool, folder, study.recipes[name], vocabulary)
            record = read_corpus_record(pool, folder) or {}
            dropped = {
                "blank": record["dropped_blank_pairs"],
                "also in a validation, test or shifted set": record.get(OVERLAP),
            }
            counts = [f"; dropped {count:,} {why}" for why, count in dropped.items() if count]
            say(f"{name}: {record['pairs']['train']:,} training pairs{''.join(counts)}")
    jobs = plan(study, pool, folders)
    return jobs, [job for job in jobs if wanted(job)]


def _list(
    study: Study, pool: Pool, target: Pool, wanted: Callable[[Job], bool], say: Callable[[str], None]
) -> list[Job]:
    """Write the study's list of runs in `target`, and return the wanted jobs. A clash is found before any work."""
    from filelock import FileLock

    with FileLock(pool.work(f"{study.name}.json.lock")):
        write = may_list(target, study, [job.key for job in plan(study, pool, corpus_folders(study, pool))])
        planned, todo = _prepare(study, pool, wanted, say)
        if target != pool and not todo:
            raise InputError(f"{pool.folder} holds no kept weights of a finished run of {study.name}.")
        if write:
            write_manifest(target, study, [job.key for job in planned])
    return todo


def _local(todo: list[Job], jobs: int | None, device: str) -> AbstractContextManager[Workers]:
    """By default a process for each core, as far as memory allows."""
    import loky

    largest = max((job.settings for job in todo), key=run_bytes)
    needed, available = run_bytes(largest), available_memory()
    if needed > available:
        raise InputError(
            f"A run of width {largest.width} and depth {largest.depth} needs at least {needed / 1e9:.1f} GB, "
            f"over the limit of {available / 1e9:.1f} GB of free memory."
        )
    fitting = max(1, available // (2 * needed))  # activations and measurements come on top
    return local_workers(min(len(todo), jobs or (min(loky.cpu_count(), fitting) if device == "cpu" else 1)))


def _train(workers: Workers, todo: list[Job], pool: Pool, device: str, bar: tqdm) -> None:
    """A run that another call holds goes to the back of the queue, where it is waited for."""
    from genmetrics.translation.studies.run import execute

    executor = workers.executor
    pending: dict[Future[bool], Job] = {executor.submit(execute, job, pool, device, False): job for job in todo}
    while pending:
        workers.check()
        for future in wait_for(pending, timeout=1, return_when=FIRST_COMPLETED).done:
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
    wait: float = 10,
    device: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Train and measure the runs of a study that `out` does not hold yet, and return the study's rows.

    `study` is a name or a study file. `jobs` local processes do the work (by default one per core), or else the
    workers of the Dask `scheduler`, which must see `out` at the same path. The call ends if the scheduler has no worker
    for `wait` minutes. An interrupted call resumes.
    """
    design, device = _read(study, jobs, scheduler, device)
    if not wait >= 0:
        raise InputError(f"wait must be a number of minutes, not {wait}.")
    pool, say = Pool(results_folder(out)), _sayer(progress)
    with _writing(pool.folder):
        if todo := _list(design, pool, pool, lambda job: pool.finished(job.key, job.all_spectra) is None, say):
            epochs = sum(job.settings.epochs for job in todo)
            with (
                _local(todo, jobs, device) if scheduler is None else cluster_workers(scheduler, wait, say) as workers,
                tqdm(
                    desc=printable(design.name), total=epochs, unit="epoch", smoothing=0.05, disable=not progress
                ) as bar,
            ):
                _train(workers, todo, pool, device, bar)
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
    from genmetrics.translation.studies.run import measure_again

    pool, target = Pool(results_folder(out)), Pool(results_folder(to))
    if (target.folder / "corpora").exists() or target == pool:
        raise InputError(f"{target.folder} holds trained runs, which this would overwrite; choose a new folder.")
    if not any(pool.folder.glob("weights/*/epoch-*")):
        raise InputError(f"{pool.folder} holds no kept weights; a study keeps them if it sets keep_weights.")
    with _writing(target.folder):
        todo = _list(
            design,
            pool,
            target,
            lambda job: pool.weights(job.key).exists() and pool.rows(job.key).exists(),
            _sayer(progress),
        )
        with _local(todo, jobs, device) as workers:
            futures = [workers.executor.submit(measure_again, job, pool, device, target) for job in todo]
            for future in tqdm(futures, printable(design.name), unit="run", disable=not progress):
                future.result()
    return load_study(target.manifest(design.name))
