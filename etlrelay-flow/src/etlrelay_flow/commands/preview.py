"""The command `preview`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace

import pyarrow as pa
import typer

from etlrelay.cli.tables import table
from etlrelay.columns import as_array, empty_table
from etlrelay.plugins import MAIN, Context, Operator, Output, Setting, Shape, Step
from etlrelay.session import Session
from etlrelay.types import is_sensitive, type_name
from etlrelay_arrow.jsontext import encode
from etlrelay_flow.api.checking import checked
from etlrelay_flow.api.listing import for_one_table
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.commands import sampling
from etlrelay_flow.findings import Place
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, Dataset, Edge, Node, Plan
from etlrelay_flow.running.connecting import connect_sources
from etlrelay_flow.running.runner import Runner, Wiring

_WIDEST_CELL = 40


def preview(
    file: str,
    name: str | None,
    profile: str | None,
    parameters: Mapping[str, str],
    rows: int,
    session: Session,
    table_name: str | None = None,
) -> None:
    """Print the first rows of a data file, a pipeline's flow or dataset, or all of its flows."""
    with flow_context(session) as context:
        if not sampling.is_pipeline(file):
            sampling.refuse_name(file, name)
            dataset = sampling.file_dataset(file, "source", context, session)
            typer.echo(_render(_head(dataset, rows, context, session)))
            return
        loader = sampling.open_loader(file, profile, parameters, context, session)
        flows = loader.request.document.data.get("flows")
        if name in loader.project.datasets and not (isinstance(flows, Mapping) and name in flows):
            dataset = sampling.declared_dataset(loader, str(name), session, table_name)
            typer.echo(_render(_head(dataset, rows, loader.context, session)))
            return
        plan = loader.plan()
        checked(loader, plan)
        edge = _edges(plan).get(name or "")
        shown_steps = plan.feeding([edge.node]) if edge else plan.nodes
        if many := [
            n.dataset for n in shown_steps if n.kind == READ and n.dataset and n.dataset.tables
        ]:
            loader.require_variables(many)
            loader.findings.raise_if_errors(session)
            plan = (loader := for_one_table(loader, many[-1], table_name, session)).plan()
        edges = _edges(plan)
        if name is not None and name not in edges:
            loader.findings.unknown(Place(), "flow", name, [*edges, *loader.project.datasets])
        loader.findings.raise_if_errors(session)
        chosen = {flow: edges[flow] for flow in (plan.flows if name is None else [name])}
        shown = _first_rows(loader, plan, chosen, rows, session)
    heading = "" if name else "Flow {}\n"
    typer.echo("\n\n".join(heading.format(flow) + _render(shown[flow]) for flow in chosen))


def _head(dataset: Dataset, rows: int, context: Context, session: Session) -> pa.Table:
    with sampling.reading(dataset, context, session, sample=True) as (schema, tables):
        kept = [empty_table(schema)]
        for batch in tables:
            kept.append(pa.table(batch.columns, schema=schema))
            if sum(map(len, kept)) >= rows:
                break
    return pa.concat_tables(kept).slice(0, rows)


def _edges(plan: Plan) -> dict[str, Edge]:
    named = [node for node in plan.nodes if "[" not in node.id]
    edges = (Edge(node.id, output) for node in named for output in node.outputs or ())
    return {**plan.flows, **{node.id: node.edge for node in named}, **{str(e): e for e in edges}}


class _Sample(Step):
    """Keeps the first rows that it is given."""

    rows = "filtered"

    count: int

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        return _Sampling(inputs, self.count)


class _Sampling(Operator):
    def __init__(self, shapes: Mapping[str, Shape], count: int) -> None:
        super().__init__(shapes)
        self.kept, self._count = empty_table(shapes[MAIN].schema), count

    def push(self, table: pa.Table, port: str) -> Iterable[Output]:
        self.kept = pa.concat_tables([self.kept, table]).slice(0, self._count)
        self.done = self.kept.num_rows == self._count
        return ()


def _first_rows(
    loader: Loader, plan: Plan, edges: Mapping[str, Edge], rows: int, session: Session
) -> dict[str, pa.Table]:
    """Run just the steps that lead to `edges`, with no sink behind any `write`."""
    needed, nodes = {edge.node for edge in edges.values()}, list[Node]()
    for node in reversed(plan.nodes):
        if node.id in needed:
            needed.update(edge.node for edge in node.inputs.values() if edge)
            viewed = {edge.output for edge in edges.values() if edge.node == node.id}
            nodes.insert(0, replace(node, consumed=node.consumed | viewed, max_rejected=None))
    for name, edge in edges.items():
        sample = _Sample(count=rows)
        nodes.append(Node(f"[{name}]", "preview", name, Place(), {MAIN: edge}, component=sample))
    partial_plan = replace(plan, nodes=tuple(nodes))
    checker = Checker(partial_plan, Setting(plan.memory_limit), loader.findings, streaming=False)
    checker.check()
    loader.require_variables([*checker.plan.datasets(READ), *checker.plan.lookups])
    loader.findings.raise_if_errors(session)
    every = [dataset.id for dataset in checker.plan.datasets(READ)]
    with ExitStack() as stack:
        feeds = connect_sources(checker, loader.context, session, stack, {}, samples=every)
        loader.findings.raise_if_errors(session)
        runner = Runner(checker, loader.context, session, Wiring())
        stack.enter_context(closing(runner)).run(feeds)
    samples = {name: checker.operators[f"[{name}]"] for name in edges}
    return {name: op.kept for name, op in samples.items() if isinstance(op, _Sampling)}


def _render(rows: pa.Table) -> str:
    columns = [
        [_fit(field.name), _fit(type_name(field.type)), *_cells(field, as_array(values))]
        for field, values in zip(rows.schema, rows.columns, strict=True)
    ]
    return table(list(zip(*columns, strict=True))) if columns else "no columns"


def _cells(field: pa.Field, values: pa.Array) -> Iterator[str]:
    """Each value as JSON, in which null, empty text, 7 and "7" all look different."""
    for text in encode(values, strict=False).to_pylist():
        shown = (text or "null").strip('"') if pa.types.is_temporal(field.type) else text or "null"
        yield "***" if is_sensitive(field) else _fit(shown)


def _fit(text: str) -> str:
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."
