"""Replaying rejected rows.

Those that pass are published together with the new content of the rejects dataset, which is the
rows that still fail. So each row is delivered once, whenever a replay is repeated or cut short.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.parameters import REFERENCE
from etlrelay.plugins import MAIN, Shape
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.checking import checked
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.columns import written_schema
from etlrelay_flow.findings import Findings
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, WRITE, Edge, Node
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.replaying.positions import Untouched
from etlrelay_flow.replaying.route import Route
from etlrelay_flow.replaying.source import Rejected
from etlrelay_flow.running.connecting import connect_sources
from etlrelay_flow.running.records import Record
from etlrelay_flow.running.run import Run, RunOptions

COMMAND = "replay"


def replay(request: Request, name: str, session: Session, *, trusts_headers: bool) -> None:
    """Replay the rows of the dataset `name`, in this process; CommandError if that fails."""
    request = replace(with_profile(request), backend={"type": "local"})
    store, report = Store.of(request), request.report
    early = Record(None, store, session, report, COMMAND)
    with early.if_none_is_kept(), flow_context(session) as context:
        loader = Loader.open(request, context, to_run=True)
        checker = _checker(loader, name, store, session, trusts_headers=trusts_headers)
        for output in checker.plan.datasets(WRITE):
            if output.sink and output.sink.traits.last_wins and output.id != name:
                message = f"in {output.title}, a replayed row replaces any newer one of its key"
                session.notify(output.place.diagnostic(message, None, "warning"))
        options = RunOptions(command=COMMAND, bookmarks=Untouched)
        try:
            Run(checker, loader.context, store, session, report, options).execute()
        except KeyboardInterrupt as stop:
            raise CommandError(ExitStatus.INTERRUPTED, Diagnostic("interrupted")) from stop


def _checker(
    loader: Loader, name: str, store: Store, session: Session, *, trusts_headers: bool
) -> Checker:
    """That of the replay's own plan."""
    findings, plan = loader.findings, loader.plan()
    whole = checked(loader, plan, store.scratch)
    if findings.errors():
        raise findings.failure()
    route = Route.to(name, plan, findings)
    route.check()
    stored = loader.dataset(name, {"source"})
    if findings.errors():
        raise findings.failure()
    _check_parameters(route, loader, session)
    is_inferred = (route.step.inputs.get(MAIN) or route.step.edge) not in whole.shapes
    shape, written = _shape(route, whole, loader, session), whole.input_of(route.way[-1])
    names = written_schema(route.rejects, written).names if written else None
    rejected = Rejected(
        route.step,
        stored,
        shape.schema,
        names,
        loader.context,
        session,
        is_inferred,
        trusts_headers,
    )
    route.require_unchanged(rejected.columns.names, whole.shapes)
    plan = route.replay_plan(rejected.as_dataset(), loader.context)
    loader.require_variables([stored, *plan.datasets(READ), *plan.datasets(WRITE), *plan.lookups])
    checker = Checker(plan, whole.setting, Findings())
    checker.check()
    for mistakes in (findings, checker.findings):
        if mistakes.errors():
            raise mistakes.failure()
    return checker


def _check_parameters(route: Route, loader: Loader, session: Session) -> None:
    """Rejects do not say which run they are from, unless its parameter is in their own path."""

    def used_by(nodes: Iterable[Node]) -> set[str]:
        declared = (
            loader.project.datasets[node.dataset.id].value if node.dataset else node.options
            for node in nodes
            if node.kind != READ
        )
        return set(REFERENCE.findall(str(list(declared))))

    values, given = loader.parameters.values, loader.request.parameters
    for name in sorted(used_by(route.onward()) - used_by(route.way[-1:])):
        if name in given:
            message = f"every replayed row gets this {name}, whichever run has rejected it"
            session.notify(Diagnostic(message, severity="warning"))
        elif name in values and pa.types.is_temporal(values[name].type):
            fix = f"give that of the run which rejected them, with --param {name}=VALUE"
            route.refuse(route.step.place, f"the rows would get today's ${{{name}}}; {fix}")


def _shape(route: Route, checker: Checker, loader: Loader, session: Session) -> Shape:
    """That of the rows which the step works on. With no contract, the sources have to tell."""
    step = route.step
    edge = step.inputs.get(MAIN) or Edge(step.id)
    if edge not in checker.shapes and step.kind != READ:
        part = checker.anew(route.plan.only([edge.node]))
        loader.require_variables(part.plan.datasets(READ))
        with ExitStack() as stack:
            if not loader.findings.errors():
                connect_sources(part, loader.context, session, stack, {})
        for node in (node for node in part.plan.nodes if node.kind == READ):
            if node.edge in part.shapes and node.edge not in checker.shapes:
                checker.learn(node, part.shapes[node.edge].schema)
    if edge not in checker.shapes:
        route.refuse(
            step.place, f"the columns of {step.title} are unknown; give its source a contract"
        )
    if checker.shapes[edge].groups:
        route.refuse(step.place, f"{step.title} comes after a window or a partition")
    return checker.shapes[edge]
