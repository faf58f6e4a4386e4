"""The rules for datasets with `tables` and for mirrors that need no connection."""

from etlrelay.plugins import REJECTED, Extent
from etlrelay_flow.checking.extents import Extents
from etlrelay_flow.loading.parts import ends_by_source, many_behind
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import PARAMETER, REFERENCE, is_pattern
from etlrelay_flow.plan import READ, WRITE, Dataset, Node, Plan


def check_tables(plan: Plan, loader: Loader) -> None:
    """Note each mistake in a plan whose datasets still stand for any table."""
    findings, ends = loader.findings, ends_by_source(plan)
    for_each = {node.id for name in ends if name for node in plan.feeding(ends[name])}
    once = {node.id for node in plan.feeding(ends.get(None, ()))}
    for source in (source for source in plan.datasets(READ) if source.tables):
        if PARAMETER in loader.project.params:
            message = f"it sets {REFERENCE} itself; give the parameter another name"
            findings.add(source.place.at("tables"), message, in_key=True)
        if Extents(plan).endless:
            message = "tables cannot share a file with a stream; give each a file of its own"
            findings.add(source.place.at("tables"), message, "unbounded", in_key=True)
    for node in plan.nodes:
        many, dataset = many_behind(plan, node), node.dataset
        declared = loader.project.datasets[dataset.id].value if dataset else node.options
        if len(many) > 1 and len(node.inputs) > 1:
            message = f'"{many[0]}" and "{many[1]}" both have tables, and a step can take only one'
            findings.add(node.place, message, in_key=True)
        elif node.id in once and loader.context.table and REFERENCE in str(declared):
            message = f"{REFERENCE} has a value only in flows that read a dataset with tables"
            findings.add(node.place, message, "unknown-name")
        elif node.kind == WRITE and node.id in for_each and not many:
            message = "this would be written once for each table; end its flow before the write"
            findings.add(node.place, message)
        elif dataset and dataset.per_table and node.id not in for_each:
            message = "per_table has an effect only in flows that read a dataset with tables"
            findings.add(dataset.place.at("per_table"), message, in_key=True)
        elif node.kind == WRITE and dataset and many and REFERENCE not in str(declared):
            _check_shared(dataset, plan.source(many[0]), loader)


def _check_shared(output: Dataset, source: Dataset, loader: Loader) -> None:
    patterns = source.tables or ()
    several = len(patterns) > 1 or any(map(is_pattern, patterns))
    if several and not output.per_table and (output.replaces_all or output.mirrors):
        message = f"each table would replace the one before; put {REFERENCE} in its name or path"
        loader.findings.add(output.place, f"{output.title}: {message}")


def check_mirrors(plan: Plan, loader: Loader) -> None:
    """A mirror may need all of its source at any time, which has to be possible, and harmless."""
    findings = loader.findings
    for mirror in (output for output in plan.datasets(WRITE) if output.mirrors):
        for source in map(plan.source, sorted(plan.sources_of(mirror.id))):
            finite = source.source is None or source.source.traits.extent is Extent.FINITE
            if finite or source.follows_log:
                continue
            if source.source and source.source.traits.whole is None:
                message = f"{source.title} gives only what is new, and a mirror needs all of it"
                findings.add(mirror.place, f"{message}; set mode: upsert or append", "unbounded")
            for output in appended_from(plan, source.id, rejects=False):
                message = (
                    f"{output.title} would get its rows again whenever the mirror "
                    f'"{mirror.id}" is loaded anew; give it a source dataset of its own'
                )
                findings.add(output.place, message, "unbounded")
    for dataset in plan.datasets(READ):
        fields = dataset.contract.names if dataset.contract else []
        for name in filter(dataset.reading.excludes, fields):
            message = f'the contract needs "{name}"; take it out of one or the other'
            findings.add(dataset.place.at("exclude_columns"), f"exclude_columns: {message}")


def appended_from(plan: Plan, source: str, *, rejects: bool) -> list[Dataset]:
    """The outputs that append the rows of `source`: its good ones, or else its `rejects`."""
    fed = (out for out in plan.datasets(WRITE) if out.appends and source in plan.sources_of(out.id))
    return [output for output in fed if takes_rejects(plan.upstream(output.id)) == rejects]


def takes_rejects(upstream: list[Node]) -> bool:
    """Whether a write, with the steps that feed it, gets bad rows or figures about the rows."""
    summaries = {
        (node.id, name) for node in upstream for name in getattr(node.component, "summaries", ())
    }
    edges = (edge for node in upstream for edge in node.inputs.values() if edge)
    return any(edge.output == REJECTED or (edge.node, edge.output) in summaries for edge in edges)
