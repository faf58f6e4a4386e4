"""Running a pipeline for each day of a range.

A backfill has a state folder of its own, and reads each source from its start without saving a
position. So the nightly runs go on from where they were.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, no_such, plural
from etlrelay.parameters import REFERENCE
from etlrelay.plugins import Context, Extent, StoresState
from etlrelay.report import Report, Request
from etlrelay.session import Session
from etlrelay_flow.api.once import Outcome, run_once
from etlrelay_flow.api.preparing import only_flows
from etlrelay_flow.checking.tables import takes_rejects
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.parameters import DAYS
from etlrelay_flow.loading.parts import has_tables
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import FROM, READ, WRITE, Dataset, Node, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.retrying.hashes import hashed
from etlrelay_flow.publishing.store import Store, load, save
from etlrelay_flow.running.connecting import build
from etlrelay_flow.running.records import Record
from etlrelay_flow.running.run import RunOptions

COMMAND = "backfill"
_ACCOUNT = re.compile(r"^.*@|\?.*")
"""The parts of a URL before its host and after its path."""


@dataclass(frozen=True)
class Days:
    """From `first` to `last`, both included."""

    first: date
    last: date
    parameter: str | None = None
    """The one that gets each day; by default the only date."""

    def __iter__(self) -> Iterator[date]:
        return map(date.fromordinal, range(self.first.toordinal(), self.last.toordinal() + 1))


def backfill(request: Request, days: Days, session: Session, *, restart: bool) -> None:
    """Run the days that are not done yet, in order; CommandError at the first that fails."""
    request = with_profile(request)
    store = Store.of(request).apart(COMMAND)
    early = Record(None, store, session, request.report, COMMAND)
    with flow_context(session) as context, blame(session, Place(), "the backfill"):
        with early.if_none_is_kept():
            pipeline = _Daily(request, context, days.parameter, session)
            key, appends = pipeline.check(days.first)
            restart = restart or (appends and pipeline.has_lost_its_rows(days.first))
        with store.locked("backfill of this pipeline", "backfill.lock"):
            # Days that were appended stay done for good. Others only until their range is.
            progress = _Progress(store, key if appends else f"{key} {days.first} {days.last}")
            if restart:
                progress.forget(days)
            due = [day for day in days if day not in progress]
            if skipped := len(list(days)) - len(due):
                message = f"left out {plural(skipped, 'day')} that an earlier backfill has done"
                session.notify(Diagnostic(f"{message}; see --restart", severity="notice"))
            for day in due:
                if pipeline.run(day, store):
                    progress.add(day)
                # Only now is another run of this day no longer a retry.
                State.load(store).with_nothing_to_retry().save(store)
            if not appends:
                progress.forget(days)


class _Progress:
    """The days that are done, under one `key` of `backfill.json`."""

    def __init__(self, store: Store, key: str) -> None:
        self._file, self._key = store.folder / "backfill.json", key
        self._all = load(self._file).get("done", {})
        self._done = set(self._all.get(key, ()))

    def __contains__(self, day: date) -> bool:
        return str(day) in self._done

    def add(self, day: date) -> None:
        self._save(self._done | {str(day)})

    def forget(self, days: Days) -> None:
        self._save(self._done - set(map(str, days)))

    def _save(self, done: set[str]) -> None:
        self._done, self._all[self._key] = done, sorted(done)
        save(self._file, {"done": {key: days for key, days in self._all.items() if days}})


class _Daily:
    """The pipeline as it would have run on any one night."""

    def __init__(
        self, request: Request, context: Context, parameter: str | None, session: Session
    ) -> None:
        self._request, self._context, self._session = request, context, session
        loader = Loader.open(request, context, to_run=False)
        loader.findings.raise_if_errors(session)
        self._name = name = _date_parameter(loader, parameter)
        declared = loader.project.params[name].value
        default = declared.get("default") if isinstance(declared, dict) else None
        self._offset = timedelta(DAYS.get(str(default), 0))

    def check(self, day: date) -> tuple[str, bool]:
        """A hash of the other settings, and whether any rows are appended; or CommandError."""
        (loader, plan), (_, later) = self._load(day), self._load(day + timedelta(1))
        daily = {name for name, text in plan.parameters.items() if later.parameters[name] != text}
        faults = list(_faults(plan, loader, daily, self._name))
        for place, message in faults:
            loader.findings.add(place, f"backfill: {message}")
        if faults:
            raise loader.findings.failure()
        for output in plan.datasets(WRITE):
            if doubt := _doubt(output, plan, self._name):
                said = output.place.diagnostic(f"{output.title} {doubt}", None, "warning")
                self._session.notify(said)
        loader.require_variables(appended := _appended(plan))
        if loader.findings.errors():
            raise loader.findings.failure()
        fixed = sorted((name, text) for name, text in plan.parameters.items() if name not in daily)
        places = [_place_of(output, loader.context) for output in appended]
        return hashed([self._name, fixed, sorted(plan.flows), places])[:16], bool(appended)

    def has_lost_its_rows(self, day: date) -> bool:
        """Whether the outputs that append are all empty or gone, so that no day can be done."""
        loader, plan = self._load(day)
        for output in _appended(plan):
            sink = build(output, output.sink, loader.context, self._session)
            with blame(self._session, output.place, output.title, sink):
                varies = output.sink and output.sink.pattern
                if varies or not (isinstance(sink, StoresState) and sink.is_empty()):
                    return False
        return True

    def run(self, day: date, store: Store) -> bool:
        """Whether the day is done. One that has written nothing is not, as its rows may be late."""
        report, session = Report(), self._session
        try:
            if session.stopping.is_set():
                raise KeyboardInterrupt
            with Record(None, store, session, report, COMMAND).if_none_is_kept():
                loader, plan = self._load(day, report)
                options = RunOptions(among_others=True, command=COMMAND)
                run_once(loader, _unpositioned(plan), store, session, Outcome(), options)
        except (CommandError, KeyboardInterrupt) as error:
            stopped = Diagnostic(f"the backfill stopped at {day}; the same command goes on there")
            if isinstance(error, KeyboardInterrupt):
                raise CommandError(ExitStatus.INTERRUPTED, stopped) from error
            raise CommandError(error.status, *error.diagnostics, stopped) from error.__cause__
        read, written = (
            sum(entry.get(key, 0) for entry in report.datasets.values())
            for key in ("rows_read", "rows_written")
        )
        counts = f"{plural(read, 'row')} read, {written:,} written"
        session.say(f"{day}: {counts}", {"day": str(day), **vars(report)})
        if not written:
            session.notify(Diagnostic(f"{day} has no rows, and is left open", severity="warning"))
        return bool(written)

    def _load(self, day: date, report: Report | None = None) -> tuple[Loader, Plan]:
        given = {**self._request.parameters, self._name: str(day)}
        night = {"today": str(day - self._offset)}
        request = replace(self._request, parameters=given, job=night, report=report or Report())
        loader = Loader.open(request, self._context, to_run=True)
        plan = only_flows(loader, loader.plan())
        if loader.findings.errors():
            raise loader.findings.failure()
        return loader, plan


def _date_parameter(loader: Loader, chosen: str | None) -> str:
    values, secret = loader.parameters.values, loader.parameters.secret
    dates = [name for name in values if pa.types.is_date(values[name].type) and name not in secret]
    dates = [name for name in dates if name not in loader.request.parameters]
    if chosen in dates or (chosen is None and len(dates) == 1):
        return chosen or dates[0]
    if not dates:
        message = "a backfill needs a parameter of type date, which --param does not set"
    elif chosen is None:
        message = f"say with --by which parameter gets each day: {', '.join(dates)}"
    else:
        message = f"--by: {no_such('date parameter', chosen, dates, 'no')}"
    raise CommandError(ExitStatus.CONFIGURATION, loader.request.document.error(message))


def _faults(plan: Plan, loader: Loader, daily: set[str], name: str) -> Iterator[tuple[Place, str]]:
    """What would go wrong with a run for each day. `daily` parameters change with the day."""

    def varies(declared: object) -> bool:
        return bool(daily.intersection(REFERENCE.findall(str(declared))))

    def follows_day(node: Node) -> bool:
        used = [*node.lookups, *([node.dataset.id] if node.dataset else [])]
        return varies([node.options, *(loader.project.datasets[one].value for one in used)])

    def is_chosen_by_day(nodes: list[Node]) -> bool:
        """Stamping the rows with the day does not choose among them."""
        choosing = (node for node in nodes if node.kind == READ or not _keeps_rows(node))
        return any(map(follows_day, plan.feeding([node.id for node in choosing])))

    for source in plan.datasets(READ):
        if source.tables or (source.source and source.source.traits.extent is Extent.ENDLESS):
            kind = "stands for many tables" if has_tables(plan) else "is a stream"
            yield source.place, f"{source.title} {kind}; choose other flows with --only"
            return
    if not any(map(follows_day, plan.nodes)):
        yield Place(), f"nothing uses ${{{name}}}, so every day would be the same"
        return
    for output in plan.datasets(WRITE):
        assert output.sink is not None
        rows_vary = any(map(follows_day, plan.upstream(output.id)[1:]))
        place_varies = follows_day(plan.upstream(output.id)[0])
        if output.mirrors:
            yield output.place, f"{output.title} is a mirror; choose other flows with --only"
        elif output.sink.traits.keeps_history:
            yield output.place, f"{output.title} would take old rows for the newest versions"
        elif place_varies:
            continue
        elif rows_vary and (output.replaces_all or output.sink.traits.replaces_slice):
            fix = f"put ${{{name}}} in its path or its replace_where, or set mode: append"
            yield output.place, f"each day would replace the one before in {output.title}; {fix}"
        elif output in _appended(plan) and not is_chosen_by_day(plan.upstream(output.id)):
            fix = f"choose its rows by ${{{name}}}, or other flows with --only"
            yield output.place, f"each day would append the same rows to {output.title}; {fix}"


def _keeps_rows(node: Node) -> bool:
    return node.kind in (WRITE, FROM) or getattr(node.component, "rows", None) == "kept"


def _appended(plan: Plan) -> list[Dataset]:
    """The outputs that append good rows."""
    appending = (output for output in plan.datasets(WRITE) if output.appends)
    return [output for output in appending if not takes_rejects(plan.upstream(output.id))]


def _doubt(output: Dataset, plan: Plan, parameter: str) -> str | None:
    if output.appends:
        return "appends, so the rows of a day that is loaded twice will be there twice"
    if (
        output.replaces_by
        and parameter not in output.replaces_by
        and not plan.parents_of(output.id)
    ):
        columns = ", ".join(output.replaces_by)
        return f"is replaced by {columns}, so of two days that share a value only the later stays"
    return None


def _place_of(output: Dataset, context: Context) -> object:
    """Where it is, whatever the day and the account."""
    assert output.sink is not None
    values = (context.getenv(name) or "" for name in output.variables)
    systems = [_ACCOUNT.sub("", value) for value in values if "://" in value]
    return output.sink.pattern or output.sink.traits.label, systems


def _unpositioned(plan: Plan) -> Plan:
    """An old day is not fresh, and its rows are not to be compared with last night's."""
    used = (node.dataset for node in plan.nodes if node.dataset)
    changed = {
        one.id: replace(one, peeks=one.resumes, freshness=None, max_row_change=None) for one in used
    }
    return plan.with_datasets(changed)
