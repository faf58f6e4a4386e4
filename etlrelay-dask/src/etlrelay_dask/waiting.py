"""Waiting on a cluster, which Dask itself would do for ever once the workers are gone."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_GLANCE = 0.5
"""The time between two polls of the scheduler, in seconds."""
_BUSY = 60
"""The shortest timeout for the scheduler, in seconds. It cannot answer while unpacking a graph."""


class Watch:
    """Fails a wait once the cluster has had no worker for `limit` seconds."""

    def __init__(self, client: Any, limit: float) -> None:
        self._client, self._limit = client, limit
        self._asked = time.monotonic()
        self._empty_since: float | None = None

    def threads(self) -> dict[str, int]:
        """Each worker's number of threads. Waits until there is a worker."""
        while not (threads := self._ask()):
            time.sleep(_GLANCE / 5)
        return threads

    def check(self) -> None:
        """Raise OSError if the time is up. This is cheap enough to call in a loop."""
        if time.monotonic() - self._asked >= _GLANCE:
            self._ask()

    def call(self, function: Callable[[], T]) -> T:
        """Wait for a blocking call in a thread. After a timeout, closing the client ends it."""
        outcome = Future[T]()

        def run() -> None:
            try:
                outcome.set_result(function())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([outcome], _GLANCE).done:
            self.check()
        return outcome.result()

    def _ask(self) -> dict[str, int]:
        if self._client.status != "running":
            raise OSError("the connection to its scheduler was lost; run again once that is back")
        started, threads, patience = time.monotonic(), None, max(self._limit, _BUSY)
        with suppress(OSError):  # That includes a timeout.
            threads = self._client.nthreads(callback_timeout=patience)
        self._asked = time.monotonic()
        if threads:
            self._empty_since = None
            return dict(threads)
        self._empty_since = self._empty_since or started
        limit = patience if threads is None else self._limit
        if self._asked - self._empty_since >= limit:
            fault = "its scheduler has not answered" if threads is None else "it has had no worker"
            raise OSError(f"{fault} for {limit:g}s; check the cluster, or raise worker_timeout")
        return {}
