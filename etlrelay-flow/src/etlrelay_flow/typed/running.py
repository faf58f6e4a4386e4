"""Running a file or a class from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, no_such
from etlrelay.documents import read_document
from etlrelay.report import Report, Request
from etlrelay.session import QuietSession, Session
from etlrelay_flow.api.running import run_flow
from etlrelay_flow.api.stand_ins import StandIns
from etlrelay_flow.api.unstarted import record
from etlrelay_flow.calling.errors import CallError
from etlrelay_flow.plan import FROM, Edge
from etlrelay_flow.running.run import Run
from etlrelay_flow.typed.profile import as_texts
from etlrelay_flow.typed.results import FlowError, OutputResult, RunResult, ValidationReport


class RunOptions(TypedDict, total=False):
    """The keywords of `run`, `Flow.run` and `Flow.arun`. Each is optional."""

    params: Mapping[str, Any]
    """The values of parameters, as `--param` gives them. None stands for the default."""
    full_refresh: bool
    """As `--full-refresh`."""
    replace: bool
    """As `--replace`."""
    accept_row_change: bool
    """As `--accept-row-change`."""
    only: str | Iterable[str]
    """The tables or flows to run, or for a class the names of steps."""
    state_dir: str | os.PathLike[str]
    """As `--state-dir`."""
    inputs: Mapping[str, Any]
    """By dataset, the rows to read in its place: a table, or an iterable of dicts or tables."""
    capture: str | Iterable[str]
    """The datasets whose rows are kept for `RunResult.table`, in place of being written."""


def run(
    file: str | os.PathLike[str],
    profile: str | None = None,
    *,
    raise_on_failure: bool = True,
    until_caught_up: bool = False,
    **options: Unpack[RunOptions],
) -> RunResult:
    """Run a version 2 file as `etlrelay run` does; FlowError unless `raise_on_failure` is false."""
    if not isinstance(profile, str | None):
        raise TypeError("for a file, profile is the name of one of its profiles")
    try:
        request = Request(read_document(os.fspath(file)), profile, until_caught_up=until_caught_up)
    except CommandError as error:
        report, folder = Report(), options.get("state_dir")
        if not (options.get("inputs") or options.get("capture")):
            where = os.fspath(folder) if folder else None
            record(os.fspath(file), profile, where, report, error, QuietSession())
        result = RunResult(error.diagnostics, {}, {}, {}, id=report.id)
    else:
        result = Call.of(request, options).result(QuietSession())
    if raise_on_failure:
        result.raise_for_errors()
    return result


@dataclass(frozen=True)
class Call:
    """A run that has been asked for."""

    request: Request
    stand_ins: StandIns

    @classmethod
    def of(cls, request: Request, options: RunOptions) -> "Call":
        """TypeError for a keyword that there is not."""
        for key in options.keys() - RunOptions.__annotations__.keys():
            raise TypeError(no_such("keyword", key, RunOptions.__annotations__, "run has no"))
        if options.get("replace") and not options.get("full_refresh"):
            raise TypeError("replace goes with full_refresh")
        if options.get("replace") and (options.get("inputs") or options.get("capture")):
            raise TypeError("replace cannot go with inputs or capture, which move no position")
        only = names_of(options.get("only"))
        if options.get("only") is not None and not only:
            raise ValueError("only is empty; to run everything, leave it out")
        if not isinstance(inputs := options.get("inputs", {}), Mapping | None):
            raise TypeError("inputs is a dict that has the rows under each dataset's name")
        state_dir = options.get("state_dir")
        request = replace(
            request,
            parameters=as_texts(options.get("params")),
            state_dir=os.fspath(state_dir) if state_dir else None,
            full_refresh=options.get("full_refresh", False),
            replace=options.get("replace", False),
            accept_row_change=options.get("accept_row_change", False),
            only=only,
        )
        captured = {name: list[pa.Table]() for name in names_of(options.get("capture"))}
        return cls(request, StandIns(inputs or {}, captured))

    def result(self, session: QuietSession) -> RunResult:
        outcome = run_flow(self.request, session, self.stand_ins)
        return RunResult(
            redacted(session, outcome.error),
            **vars(self.request.report),
            _outputs=dict(_outputs(outcome.run)) if outcome.run else {},
            _captured=self.stand_ins.captured,
            _cause=_cause(outcome.error, outcome.run, session),
        )


def names_of(given: str | Iterable[str] | None) -> list[str]:
    """One name is not a list of letters."""
    return [given] if isinstance(given, str) else list(given or ())


def redacted(session: Session, error: CommandError | None = None) -> tuple[Diagnostic, ...]:
    """All that the session has said, and then `error`, with no secrets."""
    errors = error.diagnostics if error else ()
    return tuple(map(session.redacted, (*session.diagnostics, *errors)))


@contextmanager
def raising() -> Iterator[Session]:
    """A session in which a command's failure is a FlowError."""
    session = QuietSession()
    try:
        yield session
    except CommandError as error:
        raise FlowError(ValidationReport(redacted(session, error))) from None


def _cause(error: BaseException | None, run: Run | None, session: Session) -> BaseException | None:
    """The exception behind `error`, unless its traceback could show what messages hide."""
    while isinstance(error, CommandError):
        error = error.__cause__
    if isinstance(error, CallError):
        error = None if error.sensitive else error.__cause__
    elif error and (session.knows(error) or (run and run.plan.plan.sensitive)):
        return None
    link, texts = error, dict[int, str]()
    while link is not None and id(link) not in texts:
        texts[id(link)], link = str(link), link.__cause__ or link.__context__
    return error if all(session.secrets.redact(text) == text for text in texts.values()) else None


def _outputs(run: Run) -> Iterator[tuple[str, OutputResult]]:
    for task in (task for task in run.tasks.values() if task.node.kind != FROM):
        for name, rows in task.rows_out.items():
            edge = Edge(task.node.id, name)
            identity = run.plan.plan.identity(edge)
            if identity or edge == task.node.edge:
                yield str(edge), OutputResult(identity or str(edge), rows, task.sole_rows.get(name))
