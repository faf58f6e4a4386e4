"""A pipeline file, made into a plan."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import CommandError, ExitStatus
from etlrelay.plugins import Context, Lookup, Plugins, Step, microseconds, must_be
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay.sql_engines.per_run import Engines
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading.children import without_stand_ins
from etlrelay_flow.loading.compiled import CompiledFlow, with_profile
from etlrelay_flow.loading.contracts import load_contracts
from etlrelay_flow.loading.datasets import load_dataset, unset_variables
from etlrelay_flow.loading.graph import Flows, link
from etlrelay_flow.loading.parameters import Parameters, load_parameters
from etlrelay_flow.loading.parts import ends_by_source
from etlrelay_flow.loading.project import Project, entries, load_project
from etlrelay_flow.loading.reuse import USE, Expander, Written
from etlrelay_flow.loading.steps import NAME, load_step
from etlrelay_flow.loading.tables import PARAMETER, REFERENCE, Table, reads_many
from etlrelay_flow.plan import READ, WRITE, Dataset, Node, Plan

MAX_STEPS = 250
"""The runner takes a few stack frames for each step on a path."""

_DEFAULT_MEMORY_LIMIT = "1GB"
_KINDS = {READ: "source", WRITE: "sink"}


@contextmanager
def flow_context(session: Session) -> Iterator[Context]:
    """The context for the components of one command. Its SQL engines are released afterwards."""
    with closing(Engines(session.secrets.getenv)) as engines:
        yield Context(Plugins(session.offers), engines, version=2, getenv=session.secrets.getenv)


@dataclass(frozen=True)
class Loader:
    """A pipeline's declarations, from which its datasets and its plan are made."""

    request: Request
    """The file and the flags."""
    project: Project
    """The declarations."""
    parameters: Parameters
    """The values of the parameters."""
    context: Context
    """What components are made with."""
    findings: Findings
    """Where mistakes go."""
    table: Table | None = None
    """The one that it loads the plan of. With none, a dataset with `tables` stands for any."""

    @classmethod
    def open(cls, request: Request, context: Context, *, to_run: bool) -> "Loader":
        """Read the project. Environment variables are looked up only if `to_run`."""
        request = with_profile(request)
        document, findings = request.document, Findings()
        if document.data.get("version") != 2:
            error = document.error("version: this needs version 2")
            raise CommandError(ExitStatus.CONFIGURATION, error)
        if isinstance(document, CompiledFlow):
            project = document.project(request.profile, findings, to_run=to_run)
        else:
            project = load_project(document, request.profile, findings)
        return cls.of(request, project, context, findings, to_run=to_run)

    @classmethod
    def of(
        cls,
        request: Request,
        project: Project,
        context: Context,
        findings: Findings,
        *,
        to_run: bool,
    ) -> "Loader":
        """A loader for a project that has been read already."""
        document, getenv = request.document, context.getenv if to_run else None
        today = request.job.get("today")
        parameters = load_parameters(project, request.parameters, getenv, findings, today)
        many = reads_many(document.data.get("flows"), project)
        if many and PARAMETER not in project.params:
            parameters, context = parameters.with_table(None), replace(context, table=REFERENCE)
        context = replace(
            context,
            folder=document.folder,
            dataframe_engine=project.dataframe_engine,
            contracts=load_contracts(project, context.plugins, findings),
            parameters=parameters.values,
            secret_parameters=frozenset(parameters.secret),
        )
        return cls(request, project, parameters, context, findings)

    def for_table(self, table: Table, findings: Findings | None = None) -> "Loader":
        """A loader of the plan for one table, by default with findings of its own."""
        parameters = self.parameters.with_table(table.name)
        context = replace(self.context, parameters=parameters.values, table=table.name)
        return Loader(
            self.request, self.project, parameters, context, findings or Findings(), table
        )

    def dataset(self, name: str, kinds: set[str]) -> Dataset:
        """A declared dataset, bound as a source, a sink or both."""
        declared = self.project.datasets[name]
        known = self.context, self.parameters, self.findings, self.table
        dataset = load_dataset(name, declared, kinds, *known)
        return replace(dataset, stable_files=self.request.job.get("files", {}).get(name))

    def require_variables(self, datasets: list[Dataset]) -> None:
        """Note every variable that `datasets` need and that is not set."""
        for dataset in datasets:
            for place, message in unset_variables(dataset, self.context):
                self.findings.add(place, message, "missing-env")

    def plan(self) -> Plan:
        """Build the plan. It is complete only if no error was found."""
        document = self.request.document
        nodes, ends = link(self._with_datasets(self._flows()), self.findings)
        name = document.data.get("name", Path(document.file).stem)
        if not isinstance(name, str):
            self.findings.add(Place(document, ("name",)), f"name: {must_be('text', name)}")
        contracts = list(self.context.contracts.values())
        for interface in filter(None, (node.interface for node in nodes)):
            contracts += [*interface.inputs.values(), *interface.outputs.values()]
        fields = (field for contract in contracts for field in contract.fields)
        plan = Plan(
            name=str(name),
            file=document.file,
            profile=self.request.profile,
            nodes=tuple(nodes),
            flows=ends,
            parameters=self.parameters.texts,
            memory_limit=self._memory_limit(),
            checkpoint_every=self._checkpoint_every(),
            checkpoint_rows=self._checkpoint_rows(),
            sensitive=frozenset(field.name for field in fields if field.hidden),
        )
        plan = without_stand_ins(plan, self.findings)
        if (table := self.table) is None:
            return plan
        part = plan.only(ends_by_source(plan).get(table.source, ()))
        return replace(part, name=f"{name}.{table.label}", table=table.name)

    def _flows(self) -> Flows:
        document, findings = self.request.document, self.findings
        section = Place(document, ("flows",))
        if not document.data.get("flows"):
            findings.add(section, "flows: is required, and needs at least one flow")
            return {}
        flows: dict[str, list[tuple[Node, Any]]] = {}
        is_taken = USE in self.context.plugins.names("processor")
        expander = Expander(self.project.steps, findings, is_taken)
        for name, steps in entries(document.data["flows"], section, findings).items():
            place, flows[name] = section.at(name), []
            if not NAME.fullmatch(name):
                message = "a flow's name is made of letters, digits, _ and -"
                findings.add(place, message, in_key=True)
            if not isinstance(steps, list) or not steps:
                findings.add(place, f'flow "{name}" must be a list of steps, each after a "- "')
                continue
            room = MAX_STEPS - sum(map(len, flows.values()))
            written = list(islice(expander.steps(steps, place, name), room + 1))
            if len(written) > room:
                findings.add(place, f"more than the limit of {MAX_STEPS} steps; split the file")
            else:
                flows[name] = [self._step(step, name, n) for n, step in enumerate(written)]
        return flows

    def _step(self, step: Written, flow: str, index: int) -> tuple[Node, Any]:
        if step.is_broken:
            return Node(f"{flow}[{index}]", "?", flow, step.place, aliases=step.aliases), None
        assert step.place.document is not None
        # A module is looked up beside the file that names it, which may be the project file.
        context = replace(self.context, folder=step.place.document.folder)
        known = context, self.parameters, self.findings
        node, value = load_step(step.value, flow, index, step.place, *known)
        return replace(node, aliases=step.aliases), value

    def _with_datasets(self, flows: Flows) -> Flows:
        """Bind only the datasets that are used, so that the others need no plugin."""
        uses: dict[str, set[str]] = {}
        for node, name in (step for steps in flows.values() for step in steps):
            if node.kind not in _KINDS:
                continue
            if not isinstance(name, str):
                message = f"{node.kind}: {must_be('the id of one of the datasets', name)}"
                self.findings.add(node.place, message)
            elif name in self.project.datasets:
                uses.setdefault(name, set()).add(_KINDS[node.kind])
            else:
                self.findings.unknown(node.place, "dataset", name, self.project.datasets)
        datasets: Mapping[str, Dataset] = {name: self.dataset(name, uses[name]) for name in uses}

        def bound(node: Node, value: Any) -> Node:
            if node.kind in _KINDS:
                return replace(node, dataset=datasets.get(str(value)))
            return replace(node, lookups=dict(self._lookups(node)))

        return {name: [(bound(*step), step[1]) for step in steps] for name, steps in flows.items()}

    def _lookups(self, node: Node) -> Iterator[tuple[str, tuple[Dataset, Lookup]]]:
        named = node.component.datasets() if isinstance(node.component, Step) else {}
        for option, name in named.items():
            if name not in self.project.datasets:
                self.findings.unknown(node.place.at(option), "dataset", name, self.project.datasets)
                continue
            dataset = self.dataset(name, {"source"})
            if dataset.fields or dataset.metadata or dataset.tables or dataset.reading.excluded:
                keys = "fields, metadata, tables and exclude_columns"
                self.findings.add(dataset.place, f"{keys} do not apply where {node.kind} reads it")
            elif dataset.source is not None:
                options = dataset.source.component
                build = partial(options.build, replace(self.context, folder=dataset.folder))
                yield name, (dataset, Lookup(options, build, dataset.contract))

    def _checkpoint_every(self) -> float:
        document = self.request.document
        try:
            return microseconds(document.data.get("checkpoint_every", "5s")) / 1e6
        except ValueError as error:
            self.findings.add(Place(document, ("checkpoint_every",)), f"checkpoint_every: {error}")
            return 0

    def _checkpoint_rows(self) -> int | None:
        document = self.request.document
        if (rows := document.data.get("checkpoint_rows")) is None or (
            type(rows) is int and rows > 0
        ):
            return rows
        message = "checkpoint_rows: must be a whole number above 0"
        self.findings.add(Place(document, ("checkpoint_rows",)), message)
        return None

    def _memory_limit(self) -> int:
        document, flag = self.request.document, self.request.memory_limit
        given = flag or document.data.get("memory_limit", _DEFAULT_MEMORY_LIMIT)
        if size := re.fullmatch(r"(?i)(\d{1,9}(?:\.\d+)?) ?([MGT])(i?)B", str(given)):
            base = 1024 if size[3] else 1000
            return int(float(size[1]) * base ** " KMGT".index(size[2].upper()))
        place = Place() if flag else Place(document, ("memory_limit",))
        self.findings.add(place, "the memory limit must be a size, such as 512MB or 4GB")
        return 0
