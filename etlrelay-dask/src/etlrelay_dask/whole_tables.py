"""Spreading a dataset's tables over the workers. Each loads and publishes a whole table.

If a worker dies, Dask runs its table again elsewhere, which recovers as after any other kill.
"""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import cloudpickle
import distributed

from etlrelay.diagnostics import Diagnostic
from etlrelay.plugins import Setting
from etlrelay.session import Session
from etlrelay_dask.shipping import Shipment, WorkerError
from etlrelay_dask.waiting import Watch
from etlrelay_flow.backends import Checker, Loader
from etlrelay_flow.plans import Place, blame

T = TypeVar("T")


class WholeTables:
    """A `Spread`."""

    def __init__(
        self, client: Any, worker_timeout: float, loader: Loader, session: Session
    ) -> None:
        self._client, self._session, self._watch = client, session, Watch(client, worker_timeout)
        self._shipment = Shipment.of(loader, Checker(loader.plan(), Setting(), loader.findings))
        self._asking = threading.Lock()
        self.capacity = sum(self._watch.threads().values())

    def call(self, job: Callable[[Loader, Session], T]) -> T:
        with blame(self._session, Place(), "the Dask cluster"):
            future = self._client.submit(_do, self._shipment, cloudpickle.dumps(job), pure=False)
            try:
                while not future.done():
                    if self._session.stopping.is_set():
                        raise KeyboardInterrupt
                    time.sleep(0.005)
                    with self._asking:
                        self._watch.check()
                result: T
                result, warnings = future.result()
            except WorkerError as error:
                raise error.as_command_error() from None
            except distributed.KilledWorker:
                raise OSError(
                    "a table has killed each worker that took it; see their logs"
                ) from None
            finally:
                future.release()
        for warning in warnings:
            self._session.notify(warning)
        return result


class _Warnings(logging.Handler):
    """Collects what one thread logs, which would otherwise stay on the worker."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._thread, self.messages = threading.get_ident(), list[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())


def _do(shipment: Shipment, job: bytes) -> tuple[Any, list[Diagnostic]]:
    handler, logger = _Warnings(), logging.getLogger("etlrelay")
    with shipment.opened() as (loader, _, session):
        logger.addHandler(handler)
        try:
            result = cloudpickle.loads(job)(loader, session)
        finally:
            logger.removeHandler(handler)
        said = (Diagnostic(message, severity="warning") for message in handler.messages)
        return result, list(map(session.redacted, said))
