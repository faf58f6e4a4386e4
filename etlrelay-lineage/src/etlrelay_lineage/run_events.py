"""A run's events in OpenLineage's terms."""

import os
import uuid
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from openlineage.client import event_v2 as spec
from openlineage.client.facet_v2 import (
    column_lineage_dataset,
    documentation_dataset,
    error_message_run,
    output_statistics_output_dataset,
    schema_dataset,
)

from etlrelay.hooks import Event
from etlrelay.types import type_name
from etlrelay_flow.plans import READ, WRITE, CheckedPlan, Dataset, External, Node
from etlrelay_lineage.tracing import Trace, trace

_PRODUCER = "urn:etlrelay:lineage"
_STATES = {"run_started": "START", "run_succeeded": "COMPLETE", "run_failed": "FAIL"}


def run_event(event: Event) -> spec.RunEvent:
    """The OpenLineage event. It holds names, types and counts, but no rows."""
    checked: CheckedPlan = event.plan
    details: Mapping[str, Any] = event.details
    namespace, plan = os.environ.get("OPENLINEAGE_NAMESPACE") or "etlrelay", checked.plan
    facets: dict[str, Any] = {}
    if event.kind == "run_failed":
        messages = (diagnostic["message"] for diagnostic in details["diagnostics"])
        message = "\n".join(messages) or "interrupted"
        error = error_message_run.ErrorMessageRunFacet(message, "python", producer=_PRODUCER)
        facets["errorMessage"] = error
    read = {node.dataset.id: node for node in plan.nodes if node.kind == READ and node.dataset}
    names = {name: _name(node, checked, namespace) for name, node in read.items()}
    traces, outputs = trace(checked), []
    for node in (node for node in plan.nodes if node.kind == WRITE):
        assert node.dataset is not None
        about = _about(node, checked)
        columns = {
            _external_name(node.dataset, column): _lineage(traced, read, names)
            for column, traced in traces.get(node.edge, {}).items()
            if traced.sources and not traced.unknown
        }
        if columns:
            lineage = column_lineage_dataset.ColumnLineageDatasetFacet(columns, producer=_PRODUCER)
            about["columnLineage"] = lineage
        counted: dict[str, Any] = {}
        rows = details.get("datasets", {}).get(node.dataset.id, {}).get("rows_written")
        if rows is not None:
            statistics = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet
            counted["outputStatistics"] = statistics(rows, producer=_PRODUCER)
        identity = _name(node, checked, namespace)
        outputs.append(spec.OutputDataset(*identity, facets=about, outputFacets=counted))
    return spec.RunEvent(
        eventType=spec.RunState[_STATES[event.kind]],
        eventTime=datetime.now(UTC).isoformat(),
        run=spec.Run(str(uuid.uuid5(uuid.NAMESPACE_OID, details["run"])), facets),
        job=spec.Job(namespace, plan.name),
        inputs=[
            spec.InputDataset(*names[name], facets=_about(read[name], checked)) for name in read
        ],
        outputs=outputs,
        producer=_PRODUCER,
    )


def _name(node: Node, checked: CheckedPlan, namespace: str) -> tuple[str, str]:
    assert node.dataset is not None
    binding = node.dataset.source if node.kind == READ else node.dataset.sink
    assert binding is not None
    own = binding.component.lineage_name(replace(checked.context, folder=node.dataset.folder))
    return own or (namespace, f"{checked.plan.name}.{node.dataset.id}")


def _external_name(dataset: Dataset | None, column: str) -> str:
    return dataset.fields.get(column, External(column)).name if dataset else column


def _about(node: Node, checked: CheckedPlan) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if node.dataset and (known := node.dataset.contract or checked.shapes.get(node.edge)):
        fields = [
            schema_dataset.SchemaDatasetFacetFields(
                _external_name(node.dataset, field.name), type_name(field.type)
            )
            for field in known.schema
        ]
        facets["schema"] = schema_dataset.SchemaDatasetFacet(fields, producer=_PRODUCER)
    if edge := checked.plan.made_by(node):
        text = f"From {checked.plan.identity(edge)}"
        documentation = documentation_dataset.DocumentationDatasetFacet(text, producer=_PRODUCER)
        facets["documentation"] = documentation
    return facets


def _lineage(
    found: Trace, read: Mapping[str, Node], names: Mapping[str, tuple[str, str]]
) -> column_lineage_dataset.Fields:
    how = column_lineage_dataset.Transformation(
        "DIRECT", "IDENTITY" if found.copied else "TRANSFORMATION", "; ".join(found.logic) or None
    )
    inputs = [
        column_lineage_dataset.InputField(
            *names[source], _external_name(read[source].dataset, column), [how]
        )
        for source, column in found.sources
    ]
    return column_lineage_dataset.Fields(inputs)
