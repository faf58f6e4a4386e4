"""The options of the back end `dask`, and connecting to its cluster."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from pydantic import Field, model_validator

from etlrelay.diagnostics import Problem
from etlrelay.plugins import OptionsError, Text
from etlrelay.session import Session
from etlrelay_dask.stages import Layout
from etlrelay_flow.backends import Backend, Checker, Duration, Extents, Loader, Mover, Spread
from etlrelay_flow.plans import READ, Findings, Place, Plan, blame


class Dask(Backend):
    """Runs the steps on the workers of a Dask cluster."""

    scheduler: Text | None = None
    """The scheduler's address. Default: DASK_SCHEDULER_ADDRESS, or else start a local cluster."""
    workers: int | None = Field(default=None, ge=1)
    """How many single-threaded workers a local cluster has; by default one for each usable core."""
    worker_timeout: Duration = Field(default="60s", validate_default=True)
    """How long the cluster may be without any worker before the run fails."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.scheduler and self.workers:
            raise OptionsError([Problem(("workers",), "a scheduler has its own workers; omit one")])
        return self

    def check(self, plan: Plan, findings: Findings) -> None:
        """Refuse endless sources, which cannot be split into parts."""
        endless = Extents(plan).endless
        for node in plan.nodes:
            if node.kind == READ and node.dataset and node.dataset.id in endless:
                message = f"{node.title} never ends, so it cannot be spread; use --backend local"
                findings.add(node.place, message, "unbounded")

    def places(self, checker: Checker) -> Mapping[str, str]:
        """Where each step runs, as far as is known before the sources are split into parts."""
        return Layout(checker).places

    @contextmanager
    def start(self, loader: Loader, checker: Checker, session: Session) -> Iterator[Mover]:
        """Connect, and have every worker check the plan for itself."""
        from etlrelay_dask.coordinator import Coordinator

        with ExitStack() as stack:
            with blame(session, Place(), "the Dask cluster"):
                client = self._client(stack)
                timeout = self.worker_timeout / 1e6
                coordinator = Coordinator(client, timeout, loader, checker, session)
                coordinator.inspect_workers()
            yield coordinator

    @contextmanager
    def spread(self, loader: Loader, session: Session) -> Iterator[Spread]:
        from etlrelay_dask.whole_tables import WholeTables

        with ExitStack() as stack:
            with blame(session, Place(), "the Dask cluster"):
                client = self._client(stack)
                workers = WholeTables(client, self.worker_timeout / 1e6, loader, session)
            yield workers

    def _client(self, stack: ExitStack) -> Any:
        import dask
        import distributed

        from etlrelay_dask import local_cluster

        address = self.scheduler or dask.config.get("scheduler-address", None)
        logging.getLogger("distributed").setLevel(logging.ERROR)
        if address is None:
            address = stack.enter_context(local_cluster.start(self.workers))
        return stack.enter_context(distributed.Client(address, timeout=10, set_as_default=False))
