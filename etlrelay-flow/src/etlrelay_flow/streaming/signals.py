"""Ctrl-C and SIGTERM, where stopping at once would be worse than waiting."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from etlrelay.session import Session


@contextmanager
def stopping_gently(session: Session, words: str = "Finishing the checkpoint.") -> Iterator[None]:
    """During the block, let a first signal only set `session.stopping`."""
    is_nested = getattr(signal.getsignal(signal.SIGTERM), "__module__", None) == __name__
    if is_nested or threading.current_thread() is not threading.main_thread():
        yield
        return

    def note(number: int, _: object) -> None:
        if not session.stopping.is_set():
            session.stopping.set()
            session.say(f"{words} Interrupt again to stop at once.")
        elif number == signal.SIGINT:  # Supervisors send SIGTERM to a process and to its group.
            raise KeyboardInterrupt

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
