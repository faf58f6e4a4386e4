"""Syncing a large file while it is written, so that little is left to wait for at its end."""

import io
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_EVERY_BYTES = 8 * 1024 * 1024


class SyncingFile(io.BufferedWriter):
    """`flush` waits for any sync under way, and raises its error, which no later one would."""

    def __init__(self, raw: Any) -> None:
        super().__init__(raw)
        self._pool, self._unsynced = ThreadPoolExecutor(1, "etlrelay"), 0
        self._syncing: Future[None] | None = None

    def write(self, data: Any, /) -> int:
        self._unsynced += (count := super().write(data))
        if self._unsynced >= _EVERY_BYTES and (self._syncing is None or self._syncing.done()):
            self.flush()
            self._syncing, self._unsynced = self._pool.submit(os.fsync, self.fileno()), 0
        return count

    def flush(self) -> None:
        super().flush()
        if self._syncing is not None:
            self._syncing.result()

    def close(self) -> None:
        self._pool.shutdown()
        super().close()
