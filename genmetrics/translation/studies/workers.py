"""Where runs are executed: in processes on this machine, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager
from dataclasses import dataclass

from genmetrics.errors import InputError, require


@dataclass(frozen=True)
class Workers:
    executor: Executor
    check: Callable[[], None] = lambda: None  # raises once it is no use waiting for them


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would go on training unseen, and keep its run locked."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    import loky  # unlike multiprocessing, it does not run the caller's script again in each worker

    executor = loky.ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield Workers(executor)
    except BrokenExecutor as error:
        raise InputError(
            "A worker was killed, perhaps for lack of memory; run again to resume, with fewer jobs."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def cluster_workers(address: str, wait: float, say: Callable[[str], None]) -> Iterator[Workers]:
    """A job that waits in a queue and one that has died look the same from here, so the wait has a limit in minutes."""
    require("cluster", "A Dask scheduler", "distributed")
    import distributed

    try:
        client = distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    lost = InputError(f"The Dask scheduler at {address} has gone; start it and run again to resume.")
    empty_since = None

    def check() -> None:
        nonlocal empty_since
        if client.status != "running":
            raise lost
        try:
            present = client.nthreads()
        except (OSError, RuntimeError) as error:
            raise lost from error
        if present:
            empty_since = None
        elif empty_since is None:
            empty_since = time.monotonic()
            say(f"The scheduler has no worker; waiting up to {wait:g} min for one.")
        elif time.monotonic() - empty_since > 60 * wait:
            raise InputError(
                f"The Dask scheduler at {address} has had no worker for {wait:g} min; see their logs, "
                "or allow a longer wait if they are queued, and run again to resume."
            )

    with client:
        try:
            yield Workers(client.get_executor(pure=False), check)
        except distributed.KilledWorker as error:
            raise InputError(
                "One run lost its worker several times, perhaps for lack of memory; run again to resume."
            ) from error
        except CancelledError as error:
            raise lost from error
