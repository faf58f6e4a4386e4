"""Comparing each mirror with what its flow makes of its source now. Nothing is written."""

from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural, quoted
from etlrelay.plugins import MAIN, Context, WriteRequest
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.each_table import Board, attempt
from etlrelay_flow.api.listing import selecting
from etlrelay_flow.api.preparing import ready_to_connect
from etlrelay_flow.findings import blame
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import WRITE, Dataset, Plan
from etlrelay_flow.running.comparing import Comparison
from etlrelay_flow.running.connecting import connect_sources
from etlrelay_flow.running.following import Follower, Following
from etlrelay_flow.running.rejected_keys import RejectedKeys
from etlrelay_flow.running.replicas import read_back, stored_columns
from etlrelay_flow.running.runner import Runner, Wiring
from etlrelay_flow.running.writing import Write

_JOBS = 2
"""The comparing is done in Python, so more would only take more memory."""
_KINDS = ("missing", "extra", "changed")


def verify(request: Request, session: Session) -> None:
    """Fill in the report's tables; CommandError unless every mirror is equal to its source."""
    report = request.report
    with flow_context(session) as context:
        loader = Loader.open(request, context, to_run=True)
        ready_to_connect(loader, plan := loader.plan(), session)
        with selecting(loader, plan, session) as selection:
            if selection.rest is not None:
                report.tables.update(_compared(loader, selection.rest, session))
            board = Board(selection.tables, report, session)
            for label, error in selection.missing.items():
                board.fail(label, error)
            board.work_through(lambda t: attempt(_table, t, loader, session), request.jobs or _JOBS)
    for name in [name for name, entry in report.tables.items() if entry["status"] == "no mirror"]:
        del report.tables[name]
    if not report.tables:
        message = "there is nothing to verify: no output has mode: mirror"
        raise CommandError(ExitStatus.CONFIGURATION, Diagnostic(message, file=plan.file))
    differing = ((name, one) for name, one in report.tables.items() if one["status"] == "different")
    board.raise_if_failed(*(_in_words(name, entry) for name, entry in differing))


def _table(loader: Loader, session: Session) -> dict[str, Any]:
    """Of a table's mirrors, the first that differs stands for all."""
    entries = _compared(loader, loader.plan(), session).values()
    return min(entries, key=lambda one: one["status"] == "equal", default={"status": "no mirror"})


def _compared(loader: Loader, plan: Plan, session: Session) -> dict[str, dict[str, Any]]:
    """By mirror, its entry in the report."""
    writes = (node for node in plan.nodes if node.kind == WRITE)
    if not (mirrors := [node.id for node in writes if node.dataset and node.dataset.mirrors]):
        return {}
    checker, context = ready_to_connect(loader, plan, session), loader.context
    following = Following(plan.only(mirrors), context, session, whole=True)
    checker, sides = checker.anew(following.plan), dict[str, _Mirror]()
    with ExitStack() as stack:

        def open_output(output: Dataset, request: WriteRequest) -> Write:
            if not output.mirrors:
                return lambda _: ()
            follower = following.followers[output.id]
            if (route := follower.route) and route.source.follows_log:  # It differs for each read.
                unstable = route.from_metadata(checker.shapes)
                stable = (field for field in request.schema if field.name not in unstable)
                request = replace(request, schema=pa.schema(stable))
            side = _Mirror(follower, request, context, session)
            sides[output.id] = stack.enter_context(closing(side))
            return side.expect

        def excuse(output: str, keys: pa.Table | None) -> None:
            if output in sides and keys is not None and keys.num_rows:
                sides[output].comparison.excuse(keys)

        feeds = connect_sources(checker, context, session, stack, {})
        checker.findings.raise_if_errors(session)
        following.connect(checker, {}, {})
        rejected = RejectedKeys(checker, excuse, following.keys)
        runner = Runner(checker, context, session, Wiring(open_output, on_rejected=rejected.take))
        stack.enter_context(closing(runner)).run(feeds)
        rejected.finish(runner.tasks)
        return {name: side.entry() for name, side in sides.items()}


class _Mirror:
    """Reads a mirror at once, and then takes the rows that it should have."""

    def __init__(
        self, follower: Follower, request: WriteRequest, context: Context, session: Session
    ) -> None:
        output, sink, told = follower.output, follower.sink, follower.told
        self._output, self._sensitive, schema = output, request.sensitive, request.schema
        self.comparison = Comparison(schema, schema, follower.key)
        self._fault = None
        feed = read_back(output, context, verbatim=told.verbatim)
        with blame(session, output.place, output.title, feed.source), closing(feed):
            if (stored := stored_columns(feed, sink)) is None:
                self._fault = "the mirror does not exist"
                return
            if lacking := [name for name in schema.names if name not in stored.names]:
                self._fault = f"the mirror has no column {quoted(lacking[0])}"
                return
            self.comparison.close()
            self.comparison = Comparison(schema, stored, follower.key)
            for rows in (one for outputs, _ in feed.read() for one in outputs):
                if session.stopping.is_set():
                    raise KeyboardInterrupt
                if rows.name != MAIN:
                    raise ValueError(f"it cannot be read: {rows.fault}")
                self.comparison.add(rows.table, -1)

    def expect(self, table: pa.Table) -> tuple[()]:
        self.comparison.add(table, 1)
        return ()

    def entry(self) -> dict[str, Any]:
        found = self.comparison.differences(may_have_extra=not self._output.replaces_all)
        for one in found.first if self._sensitive else ():
            one["key"] = dict.fromkeys(one["key"], "***")
        rows, differs = self.comparison.rows, bool(found.first or self._fault)
        entry = {"status": "different" if differs else "equal", "dataset": self._output.id}
        entry |= {"reason": self._fault} if self._fault else {}
        return {**entry, "rows_source": rows[1], "rows_mirror": rows[-1], **asdict(found)}

    def close(self) -> None:
        self.comparison.close()


def _in_words(name: str, entry: dict[str, Any]) -> Diagnostic:
    counts = (f"{plural(entry[kind], 'row')} {kind}" for kind in _KINDS if entry[kind])
    lines = [f"table {quoted(name)}: {entry.get('reason') or ', '.join(counts)}"]
    for one in () if "reason" in entry else entry["first"]:
        key = ", ".join(f"{n}={'null' if v is None else quoted(v)}" for n, v in one["key"].items())
        columns = f" in {', '.join(one['columns'])}" if one["columns"] else ""
        lines.append(f"    {one['kind']}{columns}: {key}")
    return Diagnostic("\n".join(lines), "mirror-differs")
