"""Noticing files, sockets and threads that are left open."""

import gc
import os
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress

_MOST_DESCRIPTORS = 1024


def assert_releases(work: Callable[[], object]) -> None:
    """Fail if `work` leaves something open, or leaves its closing to the garbage collector.

    It is called twice, since libraries may open things permanently on first use. What it returns is
    kept until the check is over.
    """
    __tracebackhide__ = True
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        kept = [work()]
        descriptors, threads = _descriptors(), set(threading.enumerate())
        kept.append(work())
        left = len(_descriptors() - descriptors)
        running = [thread.name for thread in set(threading.enumerate()) - threads]
        kept.clear()
        gc.collect(1)
    unclosed = [str(message.message) for message in caught if message.category is ResourceWarning]
    if unclosed:
        raise AssertionError(f"a stream was never closed: {unclosed[0]}")
    if left:
        raise AssertionError(f"{left} more stream(s) are open than before")
    if running:
        raise AssertionError(f"threads are still running: {running}")


def _descriptors() -> set[int]:
    found = set()
    for number in range(_MOST_DESCRIPTORS):
        with suppress(OSError):
            os.fstat(number)
            found.add(number)
    return found
