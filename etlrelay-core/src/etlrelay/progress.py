"""The live display of row counts."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from etlrelay.diagnostics import plural


@contextmanager
def show_progress(
    counts: Callable[[], Sequence[tuple[str, int]]], note: Callable[[], str] = str
) -> Iterator[None]:
    """Keep labelled row counts on screen while the block runs, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return

    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    started, spinner = time.monotonic(), Spinner("dots")

    def render() -> Spinner:
        text = ", ".join(f"{plural(rows, 'row')} {label}" for label, rows in counts())
        spinner.update(text=Text(f"{text} ({time.monotonic() - started:.0f} s){note()}"))
        return spinner

    with Live(
        console=Console(stderr=True),
        get_renderable=render,
        refresh_per_second=8,
        transient=True,
        redirect_stdout=False,
    ):
        yield
