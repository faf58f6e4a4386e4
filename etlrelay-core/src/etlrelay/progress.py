"""The live display of row counts."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from etlrelay.diagnostics import plural

__all__ = ["show_progress"]

_LOG_SECONDS = 10
_logger = logging.getLogger("etlrelay.run")


@contextmanager
def show_progress(
    counts: Callable[[], Sequence[tuple[str, int]]], note: Callable[[], str] = str
) -> Iterator[None]:
    """Keep labelled row counts on screen while the block runs, if standard error is a terminal.

    Otherwise they are logged now and then, at the level INFO.
    """
    started = time.monotonic()

    def describe() -> str:
        text = ", ".join(f"{plural(rows, 'row')} {label}" for label, rows in counts())
        return f"{text} ({time.monotonic() - started:.0f} s){note()}"

    if not sys.stderr.isatty():
        with _logging(describe) if _logger.isEnabledFor(logging.INFO) else nullcontext():
            yield
        return

    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def render() -> Spinner:
        spinner.update(text=Text(describe()))
        return spinner

    with Live(
        console=Console(stderr=True),
        get_renderable=render,
        refresh_per_second=8,
        transient=True,
        redirect_stdout=False,
    ):
        yield


@contextmanager
def _logging(describe: Callable[[], str]) -> Iterator[None]:
    def log() -> None:
        while not ended.wait(_LOG_SECONDS):
            _logger.info("%s", describe())

    ended, thread = threading.Event(), threading.Thread(target=log, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
