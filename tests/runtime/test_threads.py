import os
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl
from support import run_python

from textweave import TextClassifier, TextweaveError, watch_progress
from textweave.runtime import threads
from textweave.runtime.threads import get_thread_count, limit_threads, thread_map

ORIGINAL_BLAS_THREADS = 4


def get_blas_thread_counts():
    libraries = threadpoolctl.ThreadpoolController().select(user_api="blas")
    return {library["num_threads"] for library in libraries.info()}


@pytest.fixture
def multithreaded_blas():
    if not get_blas_thread_counts():
        pytest.skip("threadpoolctl does not support this BLAS")
    with threadpoolctl.threadpool_limits(ORIGINAL_BLAS_THREADS, "blas"):
        threadpoolctl.OpenBLASController.clear_controlling_thread()
        yield


@pytest.fixture
def cpu_quota(monkeypatch):
    """Eight usable CPUs, as joblib reports them from affinity and the container's quota."""
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    threads._count_usable_cpus.cache_clear()
    yield
    threads._count_usable_cpus.cache_clear()


@pytest.mark.parametrize(
    ("n_jobs", "expected"), [(None, 8), (-1, 8), (-2, 7), (-20, 1), (3, 3), (np.int64(2), 2)]
)
def test_limit_threads_follows_scikit_learn_convention(cpu_quota, n_jobs, expected):
    with limit_threads(n_jobs):
        assert get_thread_count() == expected
    assert get_thread_count() == 8


@pytest.mark.parametrize("n_jobs", [0, 1.5, -1.0, "2", True])
def test_limit_threads_raises_on_invalid_value(n_jobs):
    with pytest.raises(TextweaveError, match=f"n_jobs.*{n_jobs!r}"), limit_threads(n_jobs):
        pass


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Needs CPU affinity")
def test_default_thread_count_follows_affinity_changes():
    code = """
import os
from textweave.runtime.threads import get_thread_count
get_thread_count()
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(get_thread_count())
"""
    assert run_python(code).strip() == "1"


def test_small_work_imports_neither_joblib_nor_threadpoolctl():
    code = """
import sys
from textweave.runtime import threads
with threads.limit_threads(None), threads.limit_threads(-1):
    threads.map_text_batches(len, ["text"])
    threads.thread_map(abs, [1])
    with threads.limit_pool_threads(2):
        threads.thread_map(abs, [1, 2])
print({"joblib", "threadpoolctl"} & set(sys.modules))
"""
    assert run_python(code).strip() == "set()"


def test_blas_limit_is_restored_after_exception(multithreaded_blas):
    with pytest.raises(KeyError), limit_threads(2):
        with limit_threads(1):
            assert get_blas_thread_counts() == {1}
        assert get_blas_thread_counts() == {2}
        raise KeyError
    assert get_blas_thread_counts() == {ORIGINAL_BLAS_THREADS}


def test_blas_limit_is_restored_after_overlapping_callers(multithreaded_blas):
    second_entered, first_exited = threading.Event(), threading.Event()

    def run_second_caller():
        with limit_threads(2):
            second_entered.set()
            assert first_exited.wait(60)
            return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as pool:
        with limit_threads(1):
            future = pool.submit(run_second_caller)
            assert second_entered.wait(60)
            counts_during_overlap = get_blas_thread_counts()
        first_exited.set()
        assert (counts_during_overlap, future.result()) == ({1}, {2})
        assert get_blas_thread_counts() == {ORIGINAL_BLAS_THREADS}


def test_thread_map_divides_limit_without_changing_blas(cpu_quota, multithreaded_blas):
    results = thread_map(lambda _: (get_thread_count(), get_blas_thread_counts()), range(2))
    assert results == [(4, {ORIGINAL_BLAS_THREADS})] * 2


def test_estimator_n_jobs_limits_blas(corpus, multithreaded_blas):
    counts = set()
    with watch_progress(lambda _: counts.update(get_blas_thread_counts())):
        TextClassifier(n_jobs=1).fit(corpus.texts, corpus.labels)
    assert counts == {1}
