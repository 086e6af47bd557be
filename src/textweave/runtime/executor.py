"""Runs functions on shards in this process. `DaskExecutor` has the same interface."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import Any, Protocol, cast

from textweave.runtime.threads import get_thread_count, thread_map


class Future[T = Any](Protocol):
    """An opaque handle to a value of type `T`, which `Executor.gather` returns.

    In this process it is the value itself; on a cluster, a Dask future.
    """


class Executor:
    """Any argument of a task may be a `Future`; the task's function receives its value."""

    def get_concurrency(self) -> int:
        """Return the number of tasks that can run at the same time."""
        return get_thread_count()

    def broadcast[T](self, value: T) -> Future[T]:
        """Send `value` to the workers once, for use in several tasks."""
        return value

    def map[Result](
        self, function: Callable[..., Result], shards: Sequence[object], *arguments: object
    ) -> list[Future[Result]]:
        """Call `function(shard, *arguments)` for each shard."""
        return self._run_tasks(function, [(shard, *arguments) for shard in shards])

    def map_pairs[Result](
        self,
        function: Callable[..., Result],
        shards: Sequence[object],
        paired_values: Sequence[object],
        *arguments: object,
    ) -> list[Future[Result]]:
        """Call `function(shard, value, *arguments)` for each shard and its paired value."""
        pairs = zip(shards, paired_values, strict=True)
        return self._run_tasks(function, [(*pair, *arguments) for pair in pairs])

    def map_groups[Result](
        self, function: Callable[..., Result], groups: Sequence[Sequence[object]]
    ) -> list[Future[Result]]:
        """Call `function(*group)` for each group, distributing the results over the workers."""
        return self._run_tasks(function, groups)

    def map_gather[Result](
        self, function: Callable[..., Result], shards: Sequence[object], *arguments: object
    ) -> list[Result]:
        """Like `map`, but return the values."""
        return [self.gather(future) for future in self.map(function, shards, *arguments)]

    def map_stream[Result](
        self, function: Callable[..., Result], shards: Sequence[object], *arguments: object
    ) -> Iterator[Result]:
        """Like `map_gather`, with at most `get_concurrency()` results in memory."""
        for batch in batched(shards, self.get_concurrency(), strict=False):
            for future in self.map(function, batch, *arguments):
                yield self.gather(future)

    def submit[Result](
        self,
        function: Callable[..., Result],
        shard: object,
        *arguments: object,
        mutated_count: int = 0,
    ) -> Future[Result] | Any:
        """Call `function(shard, *arguments)` on the worker that stores `shard`.

        `function` may mutate the first `mutated_count` of `arguments`.
        """
        return function(shard, *arguments)

    def get_item(self, future: Future, index: int) -> Any:
        """Return a future for one element of a tuple, without transferring the tuple."""
        return self.submit(lambda values: values[index], future)

    def gather[T](self, future: Future[T]) -> T:
        """Wait for `future` and return its value."""
        return cast("T", future)

    def _run_tasks[Result](
        self, function: Callable[..., Result], task_arguments: Sequence[Sequence[object]]
    ) -> list[Future[Result]]:
        return thread_map(lambda arguments: function(*arguments), task_arguments)
