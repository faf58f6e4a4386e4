"""Running a pipeline for each day of a range.

A backfill has a state folder of its own, and reads each source from its start without saving a
position. So the nightly runs go on from where they were.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pyarrow as pa

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, no_such, plural
from etlrelay.parameters import REFERENCE
from etlrelay.plugins import Context, Extent
from etlrelay.report import Report, Request
from etlrelay.session import Session
from etlrelay_flow.api.preparing import only_flows
from etlrelay_flow.api.running import Outcome, run_once
from etlrelay_flow.checking.tables import takes_rejects
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.parameters import DAYS
from etlrelay_flow.loading.parts import has_tables
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, WRITE, Node, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.retrying.hashes import hashed
from etlrelay_flow.publishing.store import Store, load, save
from etlrelay_flow.running.records import Record
from etlrelay_flow.running.run import RunOptions

COMMAND = "backfill"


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
                pipeline.run(day, store)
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
        appended = [output for output in plan.datasets(WRITE) if output.appends]
        for output in (one for one in appended if not takes_rejects(plan.upstream(one.id))):
            message = f"{output.title} appends, so rows that a run also loads will be there twice"
            self._session.notify(output.place.diagnostic(message, None, "warning"))
        fixed = sorted((name, text) for name, text in plan.parameters.items() if name not in daily)
        is_doubled = any(not takes_rejects(plan.upstream(output.id)) for output in appended)
        return hashed([self._name, fixed, sorted(plan.flows)])[:16], is_doubled

    def run(self, day: date, store: Store) -> None:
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
        elif output.appends and not (rows_vary or takes_rejects(plan.upstream(output.id))):
            fix = f"choose its rows by ${{{name}}}, or other flows with --only"
            yield output.place, f"each day would append the same rows to {output.title}; {fix}"


def _unpositioned(plan: Plan) -> Plan:
    """An old day is not fresh, and its rows are not to be compared with last night's."""
    used = (node.dataset for node in plan.nodes if node.dataset)
    changed = {
        one.id: replace(one, peeks=one.resumes, freshness=None, max_row_change=None) for one in used
    }
    return plan.with_datasets(changed)
