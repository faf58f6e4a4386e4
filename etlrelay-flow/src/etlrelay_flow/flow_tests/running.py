"""Running the flows on the rows that a test gives. No source or sink is ever built."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.diagnostics import CommandError, ExitStatus, no_such
from etlrelay.plugins import (
    Chunk,
    Context,
    OptionsError,
    Setting,
    Violation,
    WriteRequest,
)
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.columns import read_schema
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.flow_tests.spec import TestSpec, as_text, with_inferred_types
from etlrelay_flow.loading.given import AS_TYPED, given
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.project import load_project
from etlrelay_flow.plan import READ, WRITE, Dataset, Node, Plan
from etlrelay_flow.running.connecting import connect_sources
from etlrelay_flow.running.runner import Runner, Wiring
from etlrelay_flow.running.writing import Write


@dataclass(frozen=True)
class _TestLoader(Loader):
    """A loader for which datasets need neither their plugins nor their files."""

    def dataset(self, name: str, kinds: set[str]) -> Dataset:
        own = Findings()
        dataset = Loader.dataset(replace(self, findings=own), name, kinds)
        declared = self.project.datasets[name].value
        kind = declared.get("type") if isinstance(declared, Mapping) else None
        plugins = self.context.plugins
        installed = (name for side in ("source", "sink") for name in plugins.names(side))
        absent = isinstance(kind, str) and kind not in installed
        for diagnostic in own.diagnostics:
            about_the_type = absent and str(kind) in diagnostic.message
            if diagnostic.code != "missing-plugin" and not about_the_type:
                self.findings.diagnostics.append(diagnostic)
        # A test uses the flows' column names, not the system's, and has too few rows for min_rows.
        return replace(dataset.without_demands(), fields={})


def prepare(
    test: TestSpec, place: Place, request: Request, context: Context, session: Session
) -> tuple[Checker, Context]:
    """The checked plan of the steps that the test feeds; CommandError for a mistake."""
    declared = load_project(request.document, request.profile, Findings()).params
    path = (*place.path, "params")
    values = {key: request.document.written((*path, key)) or "" for key in test.params}
    variables = {}
    for name, param in declared.items():
        if isinstance(param.value, Mapping) and isinstance(param.value.get("env"), str):
            if name not in values:
                message = f'tests read no variable; give the secret "{name}" a value under params'
                placed = place.diagnostic(message, "missing-env")
                raise CommandError(ExitStatus.CONFIGURATION, placed)
            variables[param.value["env"]] = values.pop(name)
    context = replace(context, getenv=variables.get)
    loader = _TestLoader.open(replace(request, parameters=values), context, to_run=True)
    plan, findings = loader.plan(), loader.findings
    findings.raise_if_errors(session)
    sources = {dataset.id: dataset for dataset in plan.datasets(READ)}
    written = [dataset.id for dataset in plan.datasets(WRITE)]
    for section, known, verb in (("given", sources, "read"), ("expect", written, "written")):
        for name in getattr(test, section).keys() - set(known):
            message = no_such("dataset", name, known, f"among those that are {verb} is no")
            findings.add(place.at(section, name), message, "unknown-name", in_key=True)
    for name in test.expect:
        for source in sorted(plan.sources_of(name) - test.given.keys()):
            message = f'"{name}" depends on "{source}"; give its rows, or [] for none'
            findings.add(place.at("expect", name), message, in_key=True)
    fed = {}
    for name in test.given.keys() & sources.keys():
        try:
            fed[name] = _with_given_rows(sources[name], test, place.at("given", name))
        except OptionsError as error:
            for problem in error.problems:
                findings.problem(place.at("given", name), problem)
    findings.raise_if_errors(session)
    checker = Checker(_runnable_part(plan, fed), Setting(plan.memory_limit), findings)
    checker.check()
    findings.raise_if_errors(session)
    return checker, loader.context


def _with_given_rows(dataset: Dataset, test: TestSpec, place: Place) -> Dataset:
    rows = test.given[dataset.id]
    if dataset.contract is None:
        return given(dataset, [Chunk(with_inferred_types(rows))])
    table = as_text(rows, read_schema(given(dataset, [])), place)
    return given(dataset, [Chunk(table, spelling=AS_TYPED)])


def _runnable_part(plan: Plan, fed: Mapping[str, Dataset]) -> Plan:
    """The plan with only the steps that need no source other than those in `fed`."""
    kept: dict[str, Node] = {}
    for node in plan.nodes:
        if node.kind == READ and node.dataset and node.dataset.id in fed:
            kept[node.id] = replace(node, dataset=fed[node.dataset.id])
        elif node.kind != READ and all(edge and edge.node in kept for edge in node.inputs.values()):
            kept[node.id] = node
    return replace(plan, nodes=tuple(kept.values()))


def run(checker: Checker, context: Context, session: Session) -> dict[str, pa.Table]:
    """By dataset, the rows that would be written; CommandError if the run would fail."""
    written: dict[str, list[pa.Table]] = {}

    def open_output(dataset: Dataset, request: WriteRequest) -> Write:
        tables = written[dataset.id] = [empty_table(request.schema)]

        def keep(table: pa.Table) -> list[Violation]:
            tables.append(table)
            return []

        return keep

    with ExitStack() as stack:
        feeds = connect_sources(checker, context, session, stack, {})
        checker.findings.raise_if_errors(session)
        runner = Runner(checker, context, session, Wiring(open_output))
        stack.enter_context(closing(runner)).run(feeds)
    return {name: pa.concat_tables(tables) for name, tables in written.items()}
