"""Asking the real systems for their columns, before any row moves."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import CommandError, ExitStatus
from etlrelay.plugins import (
    Acknowledges,
    ChecksSchema,
    Context,
    Identifies,
    Identity,
    Obstructs,
    OptionsError,
    ReadRequest,
)
from etlrelay.session import Session
from etlrelay_arrow.tables import ReadsTable
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.columns import written_schema
from etlrelay_flow.findings import Severity, blame
from etlrelay_flow.loading.projection import Names, needed_columns
from etlrelay_flow.plan import READ, Binding, Dataset, Edge
from etlrelay_flow.protocols import check_sink, check_source
from etlrelay_flow.running.drift import Seen
from etlrelay_flow.running.reading import Feed, NoColumnsError
from etlrelay_flow.running.shortcuts import Shortcuts

_logger = logging.getLogger("etlrelay.run")


def build(dataset: Dataset, binding: Binding | None, context: Context, session: Session) -> Any:
    """Build the dataset's source or sink. A failure here is a configuration error."""
    assert binding is not None
    try:
        built = binding.component.build(replace(context, folder=dataset.folder))
        (check_source if binding is dataset.source else check_sink)(built)
    except Exception as error:
        message = f"{dataset.title}: {session.explain(error)}"
        placed = dataset.place.diagnostic(message, "invalid-option")
        raise CommandError(ExitStatus.CONFIGURATION, placed) from error
    return built


def open_source(dataset: Dataset, context: Context, session: Session) -> Any:
    """Build the dataset's source, and tell it how to read."""
    source = build(dataset, dataset.source, context, session)
    return source.reading(dataset.reading) if isinstance(source, ReadsTable) else source


def identify(dataset: Dataset, context: Context, session: Session) -> Identity | None:
    """The identity that the dataset's source reports, if it can report one."""
    source = open_source(dataset, context, session)
    with blame(session, dataset.place, dataset.title, source):
        return source.identity() if isinstance(source, Identifies) else None


def acknowledge(dataset: Dataset, source: Any, position: Any, session: Session) -> None:
    """Tell a source which position is published. A failure undoes nothing, so it only warns."""
    try:
        if isinstance(source, Acknowledges) and not dataset.peeks:
            source.acknowledge(position)
    except Exception as error:
        session.consult(source)
        reason = session.explain(error)
        message = f"{dataset.title} was not told that its rows are published: {reason}"
        session.notify(dataset.place.diagnostic(message, "io-failure", "warning"))


def open_feed(
    dataset: Dataset,
    context: Context,
    session: Session,
    position: Any = None,
    columns: Names = None,
    sinks: Sequence[Any] = (),
    until_caught_up: bool = True,
    *,
    sample: bool = False,
    most_rows: int | None = None,
    plain: bool = False,
) -> Feed:
    """A feed that has not connected yet, in a run that writes to `sinks`."""

    def notify(message: str, severity: Severity = "notice") -> None:
        session.notify(dataset.place.diagnostic(f"{dataset.title}: {message}", None, severity))

    source = open_source(dataset, context, session)
    at_once = any(isinstance(sink, Obstructs) and sink.obstructs(source) for sink in sinks)
    facts, stopping = frozenset(dataset.metadata.values()), session.stopping.is_set
    request = ReadRequest(
        None, notify, columns, position, at_once, facts, until_caught_up, stopping
    )
    warn = partial(notify, severity="warning")
    request = replace(request, warn=warn, sample=sample, most_rows=most_rows, plain=plain)
    return Feed(dataset, source, replace(request, **dataset.stable_files or {}))


def connect_sources(
    checker: Checker,
    context: Context,
    session: Session,
    resources: ExitStack,
    positions: Mapping[str, Any],
    sinks: Sequence[Any] = (),
    until_caught_up: bool = True,
    seen: Mapping[str, Seen] | None = None,
    samples: Collection[str] = (),
    shortcuts: Shortcuts | None = None,
) -> dict[str, Feed]:
    """Open every source, and check the plan against the columns that it really has.

    A caller that starts again on ColumnsGrew gives what has been `seen` so far. Of the
    `samples`, the first rows are enough.
    """
    feeds, failures = {}, list[CommandError]()
    needed = needed_columns(checker.plan)
    for dataset in checker.plan.datasets(READ):
        start = None if dataset.id in checker.extents.snapshots else positions.get(dataset.id)
        start = dataset.peeks_from if dataset.peeks else start
        wanted = start, needed.get(dataset.id), sinks, until_caught_up or dataset.peeks
        feed = open_feed(
            dataset,
            context,
            session,
            *wanted,
            sample=dataset.id in samples,
            most_rows=checker.plan.checkpoint_rows,
            plain=bool(shortcuts and shortcuts.plain),
        )
        feed.source = shortcuts.taken_by(feed.source) if shortcuts else feed.source
        if seen is not None and not checker.extents.endless:
            feed.drift.can_restart, feed.drift.seen = True, seen.get(dataset.id)
        feeds[dataset.id] = resources.enter_context(closing(feed))
        _logger.info("%s: connecting to %s", checker.plan.name, dataset.title)
        try:
            with blame(session, dataset.place, dataset.title, feed.source):
                connect_feed(feed, checker)
        except CommandError as error:
            failures.append(error)
    if failures:
        unreachable = [diagnostic for error in failures for diagnostic in error.diagnostics]
        errors = (*unreachable, *checker.findings.errors())
        raise CommandError(ExitStatus.RUN, *errors) from failures[0].__cause__
    return feeds


def connect_feed(feed: Feed, checker: Checker) -> pa.Schema | None:
    """Connect, and give `checker` the columns. None if the feed is idle, or after a mistake."""
    dataset = feed.dataset
    try:
        schema = feed.connect()
    except OptionsError as error:
        is_alone = len(checker.plan.datasets(READ)) == 1
        if isinstance(error, NoColumnsError) and dataset.resumes and is_alone:
            feed.idle = True
            return None
        for problem in error.problems:
            checker.findings.add(dataset.place, f"{dataset.title}: {problem.message}", problem.code)
        return None
    for node in checker.plan.nodes:
        reads = node.kind == READ and node.dataset and node.dataset.id == dataset.id
        if reads and Edge(node.id) not in checker.shapes:
            checker.learn(node, schema)
    return schema


def check_sinks(checker: Checker, sinks: Mapping[str, Any], session: Session) -> None:
    """Ask each of `sinks` whether it would take the columns that it is to get."""
    for node in checker.plan.nodes:
        dataset, shape = node.dataset, checker.input_of(node)
        if dataset and shape and isinstance(sink := sinks.get(dataset.id), ChecksSchema):
            with blame(session, dataset.place, node.title, sink):
                refusals = sink.refusals(written_schema(dataset, shape))
            if refusals and not (dataset.contract or shape.schema):
                refusals = [
                    "it gets no columns, as from a file with no records; give that a contract"
                ]
            for refusal in refusals:
                checker.findings.add(node.place, f"{node.title}: {refusal}", "contract-violation")
