"""`--log-format json`."""

import io
import json
import threading
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import TextIO


class JsonLog(io.TextIOBase):
    """Takes the place of standard error, so that even what libraries print becomes JSON."""

    def __init__(self, stream: TextIO, redact: Callable[[str], str]) -> None:
        self.stream, self._redact = stream, redact
        self._unfinished, self._lock = "", threading.RLock()

    def record(self, level: str, message: str, fields: Mapping[str, object]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = {"time": now, "level": level, **fields, "message": message}
        with self._lock:
            self.stream.write(json.dumps(self._redacted(entry)) + "\n")
            self.stream.flush()

    def write(self, text: str) -> int:
        with self._lock:
            *lines, self._unfinished = (self._unfinished + text).split("\n")
            for line in filter(str.strip, lines):
                self.record("error" if line.startswith("Error") else "info", line, {})
        return len(text)

    def fileno(self) -> int:
        return self.stream.fileno()

    def _redacted(self, value: object) -> object:
        if isinstance(value, Mapping):
            return {str(key): self._redacted(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._redacted, value))
        return value if isinstance(value, int | float | None) else self._redact(str(value))
