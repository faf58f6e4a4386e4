"""A worker's state between tasks. A worker may outlive many runs, of many projects."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import distributed

from etlrelay_flow.backends import forget_modules


class TaskCancelled(threading.Event):
    """Counts as set once Dask has cancelled this task, as it does when the coordinator dies."""

    def __init__(self) -> None:
        super().__init__()
        worker = distributed.get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        """Dask does not stop the thread of a cancelled task, so the task has to poll."""
        return bool(self._task.state == "cancelled")


class _Runs:
    def __init__(self) -> None:
        self.tasks = Counter[str]()
        self.lock = threading.Lock()
        self.latest: tuple[str, Path] | None = None
        self.own_path = set(sys.path)


_RUNS = _Runs()


def running(run: str) -> int:
    """How many tasks of `run` have not ended."""
    return _RUNS.tasks[run]


@contextmanager
def counted(run: str) -> Iterator[None]:
    """Count the block as a task of `run`."""
    with _RUNS.lock:
        _RUNS.tasks[run] += 1
    try:
        yield
    finally:
        with _RUNS.lock:
            _RUNS.tasks -= Counter([run])


@contextmanager
def importing(run: str, folder: Path) -> Iterator[None]:
    """Let the block import the modules in `folder` as they are now, and not another project's."""
    with _RUNS.lock:
        if _RUNS.latest != (run, folder):
            earlier = _RUNS.latest[1] if _RUNS.latest else folder
            for path in {earlier, folder}:
                forget_modules(path)
            if str(earlier) not in _RUNS.own_path:
                sys.path[:] = [entry for entry in sys.path if entry != str(earlier)]
            _RUNS.latest = run, folder
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        yield
