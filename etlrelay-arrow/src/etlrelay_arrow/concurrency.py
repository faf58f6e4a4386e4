"""Running Arrow's work beside the caller's thread, in bounded memory.

Arrow releases the GIL, so plain threads are enough. These helpers join their threads before they
return. Arrow's own pools do not: one that still holds a Python object when the interpreter exits
aborts the process.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import pyarrow as pa

T = TypeVar("T")
"""The type of an item."""
R = TypeVar("R")
"""The type of a result."""

# Each thread holds a block or two, so this is what keeps memory flat on a large machine.
_MOST_THREADS = 4


def ordered_map(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Like `map`, with a few calls running ahead on threads.

    `items` is advanced on the caller's thread. Results and errors come in the order that `map`
    would give them.
    """
    threads = min(pa.cpu_count(), _MOST_THREADS)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="etlrelay")
    pending: deque[Future[R]] = deque()
    remaining = iter(items)
    failure: Exception | None = None
    try:
        while True:
            try:
                item = next(remaining)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        if failure is not None:
            raise failure
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Yield `items`, computing the next one on a thread meanwhile. No item may be None."""
    with ThreadPoolExecutor(1, thread_name_prefix="etlrelay") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class Background:
    """Runs calls in order on one other thread, while the caller prepares the next."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="etlrelay")
        self._running: Future[object] | None = None

    def submit(self, call: Callable[[], object]) -> None:
        """Wait for the previous call and raise its error, if any; then start `call`."""
        self._wait()
        self._running = self._pool.submit(call)

    def close(self) -> None:
        """Wait for the last call, raising its error if it had one."""
        self._pool.shutdown()
        self._wait()

    def _wait(self) -> None:
        running, self._running = self._running, None
        if running is not None:
            running.result()


class Pump(Generic[T]):
    """Feeds a function that pulls from an iterable, such as a writer, by pushing to it."""

    _DEPTH = 2

    def __init__(self, consume: Callable[[Iterable[T]], object]) -> None:
        self._consume = consume
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="etlrelay")
        self._running: Future[object] | None = None
        self._items: deque[T] = deque()
        self._ended = self._cancelled = False
        self._changed = threading.Condition()

    def put(self, item: T) -> None:
        """Queue `item` once there is room. If the function has failed, raise its error."""
        if self._running is None:
            self._running = self._pool.submit(self._consume, self._pull())
            self._running.add_done_callback(lambda _: self._end())
        with self._changed:
            self._changed.wait_for(lambda: self._ended or len(self._items) < self._DEPTH)
            self._items.append(item)
            self._changed.notify_all()
        if self._ended:
            self.finish()

    def finish(self) -> None:
        """End the iterable, and wait for the function to return."""
        self._end()
        self._pool.shutdown()
        if self._running is not None:
            self._running.result()
        if self._items:
            raise RuntimeError("the writer returned before it had taken every row")

    def cancel(self) -> None:
        """Make the iterable raise, and wait for the function to end, ignoring its outcome."""
        self._cancelled = True
        self._end()
        self._pool.shutdown()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _pull(self) -> Generator[T, None, None]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._ended or self._items)
                if self._cancelled:
                    raise CancelledError
                if not self._items:
                    return
                item = self._items.popleft()
                self._changed.notify_all()
            yield item
