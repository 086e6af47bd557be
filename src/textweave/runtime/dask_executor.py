"""`Executor` on Dask. Every task is pure, so the results of a lost worker are recomputed."""

import copy
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, cast, override

from textweave.runtime.errors import TextweaveError, require_extra
from textweave.runtime.executor import Executor, Future
from textweave.runtime.threads import limit_pool_threads

if TYPE_CHECKING:
    import distributed

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 120


@contextmanager
def open_executor(cluster: distributed.Client | str | None) -> Iterator[Executor]:
    """`cluster` is a Dask client, a scheduler's address, or None for this process."""
    if cluster is None:
        yield Executor()
        return
    require_extra("cluster", "A cluster", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = (
            Client(cluster, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
            if isinstance(cluster, str)
            else cluster
        )
    except OSError, ValueError:
        raise TextweaveError(
            f"No Dask scheduler responds at {cluster}. Check the address in `cluster`."
        ) from None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield DaskExecutor(client)
    except KilledWorker:
        raise TextweaveError(
            "Several workers died while running one task. Give them more memory, or split the "
            "files."
        ) from None
    finally:
        if client is not cluster:
            client.close()


class DaskExecutor(Executor):
    """Schedules each task on the worker that stores its shard.

    Consecutive shards share a worker, so weights that are updated on each shard in order are
    transferred once per worker.
    """

    def __init__(self, client: distributed.Client) -> None:
        try:
            client.wait_for_workers(1, _WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise TextweaveError(
                f"The Dask scheduler has no worker after {_WORKER_TIMEOUT_SECONDS} s. Start one."
            ) from None
        self._client = client
        self._thread_counts: dict[str, int] = client.nthreads()
        self._workers_by_key: dict[object, str | None] = {}

    @override
    def get_concurrency(self) -> int:
        return sum(self._thread_counts.values())

    @override
    def broadcast[T](self, value: T) -> Future[T]:
        # Unlike scattered data, a task's result can be recomputed after its worker is lost.
        return self._submit_task(lambda value: value, [value], worker=None)

    @override
    def map_groups[Result](
        self, function: Callable[..., Result], groups: Sequence[Sequence[object]]
    ) -> list[Future[Result]]:
        return [
            self._submit_task(function, group, worker)
            for group, worker in zip(groups, self._assign_workers(len(groups)), strict=True)
        ]

    @override
    def submit[Result](
        self,
        function: Callable[..., Result],
        shard: object,
        *arguments: object,
        mutated_count: int = 0,
    ) -> Future[Result]:
        return self._submit_task(
            function, (shard, *arguments), self._get_worker(shard), mutated_count
        )

    @override
    def gather[T](self, future: Future[T]) -> T:
        return cast("distributed.Future[T]", future).result()

    @override
    def _run_tasks[Result](
        self, function: Callable[..., Result], task_arguments: Sequence[Sequence[object]]
    ) -> list[Future[Result]]:
        default_workers = self._assign_workers(len(task_arguments))
        return [
            self._submit_task(function, arguments, self._get_worker(arguments[0]) or worker)
            for arguments, worker in zip(task_arguments, default_workers, strict=True)
        ]

    def _get_worker(self, shard: object) -> str | None:
        from distributed import Future as DaskFuture

        return self._workers_by_key.get(shard.key) if isinstance(shard, DaskFuture) else None

    def _assign_workers(self, task_count: int) -> list[str]:
        addresses = sorted(self._thread_counts)
        return [addresses[index * len(addresses) // task_count] for index in range(task_count)]

    def _submit_task[Result](
        self,
        function: Callable[..., Result],
        arguments: Sequence[object],
        worker: str | None,
        mutated_count: int = 0,
    ) -> Future[Result]:
        from dask.utils import funcname
        from distributed import Future as DaskFuture

        # Dask would search literal arguments for task keys, so they are bound to the callable.
        dependencies = [value for value in arguments if isinstance(value, DaskFuture)]
        literals = {
            index: value
            for index, value in enumerate(arguments)
            if not isinstance(value, DaskFuture)
        }
        future = self._client.submit(
            partial(_run_task, function, literals, mutated_count),
            *dependencies,
            key=f"{funcname(function).strip('_<>')}-{uuid.uuid4()}",
            workers=[worker] if worker else None,
            allow_other_workers=worker is not None,
        )
        self._workers_by_key[future.key] = worker
        return future


def _run_task[Result](
    function: Callable[..., Result],
    literals: dict[int, object],
    mutated_count: int,
    *dependencies: object,
) -> Result:
    """Mutated arguments are copied first, since Dask may run the task again on the same inputs."""
    remaining = iter(dependencies)
    arguments = [
        literals[index] if index in literals else next(remaining)
        for index in range(len(dependencies) + len(literals))
    ]
    arguments[1 : 1 + mutated_count] = copy.deepcopy(arguments[1 : 1 + mutated_count])
    with limit_pool_threads(1):
        return function(*arguments)
