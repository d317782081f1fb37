"""Work through a model's matrices on all cores, as far as memory allows."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from genmetrics.errors import InputError
from genmetrics.system.memory import available_memory
from genmetrics.system.terminal import printable
from genmetrics.weights.matrices import Matrix

MOST_THREADS = 8  # each holds a matrix; further cores go to the BLAS inside them
BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

Result = TypeVar("Result")
Bytes = Callable[[tuple[int, int]], int]


def cost(shape: tuple[int, int]) -> float:
    """About the seconds that one core takes to read a matrix, form its Gram matrix, solve that and fit the tails."""
    short, long = sorted(shape)
    return 3e-9 * short * long + 2.4e-11 * short**2 * long + 3.2e-11 * short**3 + 7e-8 * short**2 + 1e-5 * short + 2e-3


def _threads(matrices: Sequence[Matrix], bytes_for: Bytes, cores: int) -> int:
    """A matrix per thread is faster than threads inside the eigensolver."""
    largest = max(matrices, key=lambda matrix: bytes_for(matrix.shape))
    needed, available = bytes_for(largest.shape), available_memory()
    if needed > available:
        raise InputError(
            f"{largest.name} is {largest.shape[0]} × {largest.shape[1]} and needs {needed / 1e9:.1f} GB, "
            f"over the limit of {available / 1e9:.1f} GB of free memory; leave it out with an exclude pattern."
        )
    return min(cores, MOST_THREADS, len(matrices), available // needed)


def _as_finished(work: Callable[[int], Result], order: list[int], threads: int) -> Iterator[tuple[int, Result]]:
    if threads == 1:
        yield from ((number, work(number)) for number in order)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        futures = {pool.submit(work, number): number for number in order}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)


def for_each_matrix(
    work: Callable[[int], Result], matrices: Sequence[Matrix], bytes_for: Bytes, title: str, progress: bool
) -> list[Result]:
    """`work(number)` for each matrix, in their order. `bytes_for(shape)` is the memory that one call needs."""
    blas = ThreadpoolController().select(user_api="blas")
    cores = min((library["num_threads"] for library in blas.info()), default=os.cpu_count() or 1)
    threads = _threads(matrices, bytes_for, cores)
    costs = [round(1e6 * cost(matrix.shape)) for matrix in matrices]
    # The costliest go first, so that no thread is left with a large one at the end.
    order = sorted(range(len(matrices)), key=lambda number: -costs[number])
    results: dict[int, Result] = {}
    with blas.limit(limits=cores // threads):
        finished = _as_finished(work, order, threads)
        if not progress:  # even a disabled bar starts a thread that outlives it
            results.update(finished)
        else:
            with tqdm(
                desc=printable(title)[-40:], total=sum(costs), bar_format=BAR, smoothing=0, miniters=1,
                leave=False, disable=None,
            ) as bar:  # fmt: skip
                for number, result in finished:
                    results[number] = result
                    bar.update(costs[number])
    return [results[number] for number in range(len(matrices))]
