"""Where runs are executed: in processes on this machine, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager

from genmetrics.errors import InputError, require


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would go on training unseen, and keep its run locked."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_workers(count: int) -> Iterator[Executor]:
    import loky  # unlike multiprocessing, it does not run the caller's script again in each worker

    executor = loky.ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield executor
    except BrokenExecutor as error:
        raise InputError(
            "A worker was killed, perhaps for lack of memory; run again to resume, with fewer jobs."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def cluster_workers(address: str) -> Iterator[Executor]:
    require("cluster", "A Dask scheduler", "distributed")
    import distributed

    try:
        client = distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except distributed.KilledWorker as error:
            raise InputError(
                "One run lost its worker several times, perhaps for lack of memory; run again to resume."
            ) from error
