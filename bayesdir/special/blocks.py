"""Share fixed blocks of work among threads, so that the answer never depends on their number."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import numba

BLOCK_CELLS = 1 << 18
processes = ContextVar("processes", default=1)  # how many share the cores, this one included


def available_cores() -> int:
    """Return how many cores this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def map_blocks[T](work: Callable[[slice], T], length: int, block: int) -> list[T]:
    """Call `work` on successive slices of `block` items. NUMBA_NUM_THREADS caps the threads."""
    if length <= block:
        return [work(slice(0, length))]
    slices = [slice(start, start + block) for start in range(0, length, block)]
    threads = min(max(available_cores() // processes.get(), 1), len(slices))
    threads = min(threads, numba.config.NUMBA_NUM_THREADS)
    if threads == 1:
        return [work(piece) for piece in slices]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, slices))
