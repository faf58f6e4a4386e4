"""Sending a pipeline to a worker, which reloads it with its own plugins and variables."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import cloudpickle
import distributed
import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import Setting
from etlrelay.report import Report
from etlrelay.session import QuietSession
from etlrelay_dask.worker import TaskCancelled, counted, importing
from etlrelay_flow.backends import (
    Checker,
    CompiledFlow,
    Declaration,
    Loader,
    flow_context,
    refreshing,
)
from etlrelay_flow.plans import READ, Findings, Node, Place, describe_failure


class WorkerError(Exception):
    """A picklable CommandError. Its arguments are the status and the diagnostics."""

    def as_command_error(self) -> CommandError:
        return CommandError(self.args[0], *self.args[1])


@dataclass(frozen=True)
class Shipment:
    """A pipeline's pickled declarations. They name secrets, but hold no secret values."""

    folder: Path
    declarations: bytes
    started: datetime
    columns: Mapping[str, pa.Schema] = field(default_factory=dict)
    """By dataset, the columns that each source turned out to have."""
    id: str = field(default_factory=secrets.token_hex)

    @classmethod
    def of(cls, loader: Loader, checker: Checker) -> "Shipment":
        """Parameters such as `today`, and contracts from files, are resolved here."""
        document, project = loader.request.document, loader.project
        if isinstance(document, CompiledFlow):
            document = document.without_callbacks()
        parameters = loader.parameters.texts
        request = replace(loader.request, document=document, parameters=parameters, report=Report())
        contracts = {n: Declaration(c, Place()) for n, c in loader.context.contracts.items()}
        packed = cloudpickle.dumps((request, replace(project, contracts=contracts)))
        return cls(document.folder, packed, checker.setting.started)

    @contextmanager
    def opened(self) -> Iterator[tuple[Loader, Checker, QuietSession]]:
        """Load the pipeline on a worker. Errors in the block become redacted WorkerErrors."""
        session = QuietSession()
        session.stopping = TaskCancelled()
        try:
            with counted(self.id), flow_context(session) as context:
                with importing(self.id, self.folder):
                    request, project = cloudpickle.loads(self.declarations)
                    loader = Loader.of(request, project, context, Findings(), to_run=True)
                    checker = self._checked(loader)
                yield loader, checker, session
        except KeyboardInterrupt:  # If Dask wants the task again by now, it starts anew.
            raise distributed.Reschedule from None
        except CommandError as error:
            diagnostics = list(map(session.redacted, error.diagnostics))
            raise WorkerError(error.status, diagnostics) from None
        except Exception as error:
            code, message = describe_failure(error, session)
            raise WorkerError(ExitStatus.RUN, [Diagnostic(message, code)]) from None

    def _checked(self, loader: Loader) -> Checker:
        plan = loader.plan()
        if loader.request.full_refresh:
            plan = refreshing(plan, loader.context, loader.findings, may_empty=True)
        plan = replace(plan, nodes=tuple(map(_without_totals, plan.nodes)))
        checker = Checker(plan, Setting(plan.memory_limit, None, self.started), loader.findings)
        checker.check()
        for node in plan.nodes:
            if node.kind == READ and node.dataset and node.dataset.id in self.columns:
                checker.learn(node, self.columns[node.dataset.id])
        if loader.findings.errors():
            raise loader.findings.failure()
        return checker


def _without_totals(node: Node) -> Node:
    """Drop the limits on totals. The coordinator checks them, since a task sees only its part."""
    dataset: Any = node.dataset and node.dataset.without_demands()
    return replace(node, dataset=dataset, max_rejected=None)
