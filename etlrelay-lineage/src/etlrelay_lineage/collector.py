"""Sending events to an OpenLineage collector, which can delay a run a little and never fail it."""

import logging
import threading
from queue import SimpleQueue

from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import RunEvent
from openlineage.client.transport.http import HttpTransport

from etlrelay.hooks import Event
from etlrelay_lineage.run_events import run_event

logger = logging.getLogger("etlrelay.lineage")

PATIENCE = 5
"""How many seconds a run waits at its end for its events to be sent."""

_senders: dict[object, "_Sender"] = {}


def report(event: Event) -> None:
    """Send a run's start event in the background. Wait for its end event to be sent."""
    run = event.details["run"]
    if event.kind == "run_started":
        _senders[run] = _Sender()
        _senders[run].send(event)
    elif sender := _senders.pop(run, None):
        sender.send(event)
        sender.finish()


class _Sender(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="etlrelay-openlineage", daemon=True)
        self._events = SimpleQueue[RunEvent | None]()
        self._fault: str | None = None
        self.start()

    def send(self, event: Event) -> None:
        try:
            self._events.put(run_event(event))
        except Exception as error:
            self._failed(error)

    def finish(self) -> None:
        self._events.put(None)
        self.join(PATIENCE)
        if fault := f"no answer in {PATIENCE} s" if self.is_alive() else self._fault:
            logger.warning("OpenLineage events were not all delivered (%s)", fault)

    def run(self) -> None:
        try:
            client = OpenLineageClient()
            if isinstance(client.transport, HttpTransport):
                # Its retries would outlast the timeout, and log the collector's address.
                client.transport.config.retry = {"total": 0}
        except Exception as error:
            self._failed(error)
            return
        for event in iter(self._events.get, None):
            try:
                client.emit(event)
            except Exception as error:
                self._failed(error)
        try:
            client.close(PATIENCE)
        except Exception as error:
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        """Record the error without its message, which may hold an API key."""
        status = getattr(getattr(error, "response", None), "status_code", None)
        self._fault = f"HTTP {status}" if status else type(error).__name__
