"""Share fixed blocks of work among threads, so that the answer never depends on their number."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba

BLOCK_CELLS = 1 << 18


def map_blocks[T](work: Callable[[slice], T], length: int, block: int) -> list[T]:
    """Call `work` on successive slices of `block` items. NUMBA_NUM_THREADS caps the threads."""
    if length <= block:
        return [work(slice(0, length))]
    slices = [slice(start, start + block) for start in range(0, length, block)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, numba.config.NUMBA_NUM_THREADS, len(slices))
    if threads == 1:
        return [work(piece) for piece in slices]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, slices))
