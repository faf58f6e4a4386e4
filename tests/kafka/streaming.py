"""A stream that runs in a process of its own, while the test does things to its brokers."""

import signal
import subprocess
import textwrap
from contextlib import contextmanager
from pathlib import Path

from tests.support.commands import ETLRELAY, wait_for


class Stream:
    def __init__(self, process):
        self.process = process

    @property
    def err(self):
        return Path("stream.log").read_text()

    def until(self, condition):
        wait_for(lambda: self.process.poll() is not None or condition(), 120)
        assert self.process.poll() is None, self.err

    def until_rows(self, count):
        rows = Path("out/rows.jsonl")
        self.until(lambda: rows.exists() and rows.read_bytes().count(b"\n") >= count)

    @contextmanager
    def frozen(self):
        """So that it sees only the result of what is done meanwhile."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        return self.status()

    def status(self):
        return self.process.wait(120)


@contextmanager
def streaming(text):
    Path("p.yaml").write_text("version: 2\ncheckpoint_every: 100ms\n" + textwrap.dedent(text))
    with (
        Path("stream.log").open("wb") as log,
        subprocess.Popen([*ETLRELAY, "run", "p.yaml"], stdout=log, stderr=log) as process,
    ):
        try:
            yield Stream(process)
        finally:
            process.kill()
