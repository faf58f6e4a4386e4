"""Waiting on a cluster, which Dask itself would do for ever once the workers are gone."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_GLANCE = 0.5
"""The seconds between two questions to the scheduler."""
_BUSY = 60
"""The least seconds that the scheduler has to answer in. It cannot while it unpacks a graph."""


class Watch:
    """Fails a wait once the cluster has had no worker for `limit` seconds."""

    def __init__(self, client: Any, limit: float) -> None:
        self._client, self._limit = client, limit
        self._asked = time.monotonic()
        self._empty_since: float | None = None

    def threads(self) -> dict[str, int]:
        """Those of each worker, as soon as there is one."""
        while not (threads := self._ask()):
            time.sleep(_GLANCE / 5)
        return threads

    def check(self) -> None:
        """OSError if the time is up. It is cheap enough to call in a loop."""
        if time.monotonic() - self._asked >= _GLANCE:
            self._ask()

    def call(self, function: Callable[[], T]) -> T:
        """The result of a call that blocks. If we give up, closing the client ends its thread."""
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
        with suppress(OSError):  # Which a timeout is.
            threads = self._client.nthreads(callback_timeout=patience)
        self._asked = time.monotonic()
        if threads:
            self._empty_since = None
            return dict(threads)
        self._empty_since = self._empty_since or started
        limit = patience if threads is None else self._limit
        if self._asked - self._empty_since >= limit:
            fault = "its scheduler has not answered" if threads is None else "it has had no worker"
            raise OSError(f"{fault} for {limit:g}s; see to that, or raise worker_timeout")
        return {}
