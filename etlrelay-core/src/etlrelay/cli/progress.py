"""The live display of row counts."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from etlrelay.diagnostics import plural


@dataclass
class Counter:
    """Rows that have passed one point of a run."""

    label: str
    rows: int = 0
    batches: int = 0

    def add(self, rows: int) -> None:
        """Count one batch."""
        self.rows += rows
        self.batches += 1


@contextmanager
def show_progress(counters: Sequence[Counter]) -> Iterator[None]:
    """Keep the counts on screen while the block runs, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return

    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    started, spinner = time.monotonic(), Spinner("dots")

    def render() -> Spinner:
        counts = [f"{plural(counter.rows, 'row')} {counter.label}" for counter in counters]
        spinner.update(text=Text(f"{', '.join(counts)} ({time.monotonic() - started:.0f} s)"))
        return spinner

    with Live(
        console=Console(stderr=True),
        get_renderable=render,
        refresh_per_second=8,
        transient=True,
        redirect_stdout=False,
    ):
        yield
