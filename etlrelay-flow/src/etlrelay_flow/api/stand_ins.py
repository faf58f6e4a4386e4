"""A run in which a program gives the rows of some datasets, and takes those of others.

It must move no position. So it has a state folder of its own, and a source that resumes is only
peeked at.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.diagnostics import no_such
from etlrelay.plugins import Extent
from etlrelay.session import Session
from etlrelay_arrow.objects import chunks_of
from etlrelay_flow.calling.errors import CallError
from etlrelay_flow.checking.columns import read_schema
from etlrelay_flow.findings import Findings, Place, blame
from etlrelay_flow.loading.given import given
from etlrelay_flow.loading.parts import has_tables
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.positions.identity import SourceIdentity
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import identify


@dataclass(frozen=True)
class StandIns:
    """By dataset: the rows to read, and the list that gets the rows which would be written."""

    inputs: Mapping[str, Any] = field(default_factory=dict)
    captured: Mapping[str, list[pa.Table]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.inputs or self.captured)


@dataclass(frozen=True)
class StandInLoader(Loader):
    """A dataset that has a stand-in needs neither its plugin nor its variables."""

    stand_ins: StandIns = field(default_factory=StandIns)

    def dataset(self, name: str, kinds: set[str]) -> Dataset:
        stood_in = {"source": self.stand_ins.inputs, "sink": self.stand_ins.captured}
        real = {kind for kind in kinds if name not in stood_in[kind]}
        dataset = Loader.dataset(self, name, real)
        if real == kinds:
            return dataset
        # Its traits, if they can be had, tell what the real one would do.
        declared = Loader.dataset(replace(self, findings=Findings()), name, kinds)
        fields = dataset.fields if real else {}
        return replace(declared, variables=dataset.variables, fields=fields)

    def standing_in(self, plan: Plan, store: Store, session: Session) -> Plan:
        """`plan` with the stand-ins; CommandError if that could lose or repeat rows."""
        self._check(plan)
        self.findings.raise_if_errors(session)
        changed = {}
        for source in plan.datasets(READ):
            if source.id in self.stand_ins.inputs:
                changed[source.id] = self._given(source, session)
            elif source.resumes:
                position = self._position(source, plan, store, session)
                changed[source.id] = replace(source, peeks=True, peeks_from=position)
        for output in (one for one in plan.datasets(WRITE) if one.id in self.stand_ins.captured):
            tables = self.stand_ins.captured[output.id]
            changed[output.id] = replace(changed.get(output.id, output), sink=None, captured=tables)
        return plan.with_datasets(changed)

    def _check(self, plan: Plan) -> None:
        inputs, captured = self.stand_ins.inputs, self.stand_ins.captured
        for option, names, kind in (("inputs", inputs, READ), ("capture", captured, WRITE)):
            known = [dataset.id for dataset in plan.datasets(kind)]
            for name in () if self.findings.errors() else sorted(names.keys() - set(known)):
                among = f"among those that this run {kind}s is no"
                message = f"{option}: {no_such('dataset', name, known, among)}"
                self.findings.add(Place(), message, "unknown-name")
        if has_tables(plan):
            message = "inputs and capture cannot stand in for many tables, or for a log"
            self.findings.add(Place(), f"{message}; choose other flows with only")
        for output in (one for one in plan.datasets(WRITE) if one.id not in captured):
            sources = map(plan.source, sorted(plan.sources_of(output.id)))
            for source in (source for source in sources if source.resumes):
                if source.id not in inputs:
                    harm = f'the next run would give {output.title} the rows of "{source.id}" again'
                    fix = "capture it too, or give the source's rows in inputs"
                elif output.mirrors:
                    harm, fix = f"{output.title} would not fit its position", "capture it too"
                else:
                    continue
                self.findings.add(output.place, f"this run moves no position, so {harm}; {fix}")

    def _given(self, source: Dataset, session: Session) -> Dataset:
        def warn(message: str) -> None:
            session.notify(source.place.diagnostic(f"{subject}: {message}", None, "warning"))

        subject, contract = f'input "{source.id}"', source.contract
        if contract is not None:
            further = [one for one in read_schema(given(source, [])) if one.name in source.metadata]
            own = [one for one in contract.fields if one.name not in source.metadata]
            facts = (replace(Field.of(one.name, one.type), optional=True) for one in further)
            contract = Contract(contract.name, (*own, *facts))
        rows = self.stand_ins.inputs[source.id]
        with blame(session, source.place, subject):
            chunks = list(
                chunks_of(_watched(rows) if isinstance(rows, Iterator) else rows, contract, warn)
            )
        return given(source, chunks)

    def _position(self, source: Dataset, plan: Plan, store: Store, session: Session) -> Any:
        """None where the rows after it would not be what an output holds, or all of a window."""
        assert source.source is not None
        fed = (out for out in plan.datasets(WRITE) if source.id in plan.sources_of(out.id))
        is_endless = source.source.traits.extent is Extent.ENDLESS
        if self.request.full_refresh or is_endless or any(output.mirrors for output in fed):
            return None
        saved = Saved(store.name, State.load(store).positions)
        if (was := saved.identity(source.id)) is None:
            return saved.position(source.id)
        self.require_variables([source])
        self.findings.raise_if_errors(session)
        now = SourceIdentity.of(plan, source, [], identify(source, self.context, session))
        return saved.position(source.id) if now.compare(was) == "same" else None


@contextmanager
def store_apart(store: Store, plan: Plan) -> Iterator[Store]:
    """It lasts if anything is really written, so that the next such run can recover."""
    if plan.datasets(WRITE):
        yield store.apart("stand-ins")
        return
    with tempfile.TemporaryDirectory() as folder:
        yield store.apart("stand-ins", folder)


def _watched(rows: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from rows
    except Exception as error:
        raise CallError(None, error) from error
