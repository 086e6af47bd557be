"""Thread limits, and thread pools for kernels that release the GIL.

A pool exists for one call, so concurrent callers and forked processes never share one.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from textweave.runtime.errors import TextweaveError

if TYPE_CHECKING:
    from threadpoolctl import LibController

_ROW_OVERHEAD_CHARACTERS = 50  # The fixed cost of a text, in characters of equal cost
_MIN_PARALLEL_CHARACTERS = 200_000  # Below this, starting threads costs more than it saves.
_MAX_BATCH_CHARACTERS = 6_000_000  # Bounds the memory of one thread.

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)

_blas_lock = threading.Lock()  # Guards the two collections below.
_active_blas_limits: list[int] = []
_original_blas_thread_counts: dict[str, int] = {}  # By library path


def get_thread_count() -> int:
    """Return the current limit, or the CPU count that affinity and container quotas allow."""
    return _thread_limit.get() or _count_usable_cpus(os.process_cpu_count())


@cache
def _count_usable_cpus(affinity_count: int | None) -> int:
    """`affinity_count` is the cache key: the quota files are read again when it changes."""
    import joblib

    return int(joblib.cpu_count())


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Limit textweave's thread pools, torch and BLAS to `n_jobs` threads in this block.

    None and -1 keep the current limit. As in scikit-learn, -2 is one thread fewer, and so on.
    """
    if n_jobs is not None:
        if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral | int) or n_jobs == 0:
            raise TextweaveError(f"n_jobs must be a nonzero integer or None, not {n_jobs!r}.")
    if n_jobs is None or n_jobs == -1:
        yield
        return
    thread_count = int(n_jobs if n_jobs > 0 else max(1, get_thread_count() + 1 + n_jobs))
    with limit_pool_threads(thread_count), _limit_blas_threads(thread_count):
        yield


@contextmanager
def limit_pool_threads(thread_count: int | None) -> Iterator[None]:
    """Set the result of `get_thread_count` in this block, for nested work. BLAS is unaffected."""
    token = _thread_limit.set(thread_count or _thread_limit.get())
    try:
        yield
    finally:
        _thread_limit.reset(token)


@contextmanager
def _limit_blas_threads(thread_count: int) -> Iterator[None]:
    """BLAS has one pool for the process, and concurrent blocks can exit in any order.

    The lowest active limit therefore applies, and the last block to exit restores the original.
    """
    try:
        with _blas_lock:
            _active_blas_limits.append(thread_count)
            _apply_blas_limits()
        yield
    finally:
        with _blas_lock:
            _active_blas_limits.remove(thread_count)
            _apply_blas_limits()
            if not _active_blas_limits:
                _original_blas_thread_counts.clear()


def _apply_blas_limits() -> None:
    from threadpoolctl import OpenBLASController

    for library in _find_blas_libraries(len(sys.modules)):
        current_count = library.num_threads
        original_count = _original_blas_thread_counts.setdefault(library.filepath, current_count)
        if (thread_count := min([original_count, *_active_blas_limits])) != current_count:
            library.set_num_threads(thread_count)
            # threadpoolctl otherwise ignores later calls from any other thread.
            OpenBLASController.clear_controlling_thread()


@lru_cache(maxsize=1)
def _find_blas_libraries(module_count: int) -> list[LibController]:
    """The scan takes milliseconds. `module_count` repeats it only after a new import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], max_workers: int | None = None
) -> list[Result]:
    """Apply `function` to each item in parallel. The workers divide the current thread limit."""
    items = list(items)
    worker_count = min(max_workers or get_thread_count(), len(items)) if len(items) > 1 else 1
    if worker_count == 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(worker_count)
    try:
        with limit_pool_threads(max(1, get_thread_count() // worker_count)):
            futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def split_work(cumulative_cost: np.ndarray, task_cost: int) -> list[tuple[int, int]]:
    """Split rows into ranges that cost about `task_cost`. `cumulative_cost` starts at zero."""
    row_count, total_cost = len(cumulative_cost) - 1, int(cumulative_cost[-1])
    task_count = total_cost // task_cost + 1
    if task_count == 1:
        return [(0, row_count)]
    bounds = np.searchsorted(cumulative_cost, np.linspace(0, total_cost, task_count + 1)[1:-1])
    return list(pairwise(sorted({0, *bounds.tolist(), row_count})))


def map_text_batches[Result](
    function: Callable[[list[str]], Result], texts: list[str]
) -> list[Result]:
    """Apply `function` to consecutive batches of bounded size, in parallel for large inputs."""
    total_cost = sum(map(len, texts)) + _ROW_OVERHEAD_CHARACTERS * len(texts)
    if total_cost < _MIN_PARALLEL_CHARACTERS:
        return [function(texts)]
    thread_count = get_thread_count()
    batches_per_thread = total_cost // (_MAX_BATCH_CHARACTERS * thread_count) + 1
    batch_cost = max(
        _MIN_PARALLEL_CHARACTERS // 2, total_cost // (batches_per_thread * thread_count)
    )
    costs = np.fromiter(map(len, texts), np.int64) + _ROW_OVERHEAD_CHARACTERS
    # The margin keeps the remainder of the division from adding a batch.
    spans = split_work(np.append(0, costs.cumsum()), batch_cost + 1 + batches_per_thread)
    return thread_map(lambda span: function(texts[span[0] : span[1]]), spans)
