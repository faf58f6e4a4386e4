"""`module:FlowClass` on the command line."""

from dataclasses import replace

from etlrelay_flow.typed.document import FlowDocument, import_named, unknown_name
from etlrelay_flow.typed.flow import Flow, document_of


def open_flow(reference: str) -> FlowDocument:
    """The class, looked up in the working directory first."""
    found = import_named(reference)
    if not (isinstance(found, type) and issubclass(found, Flow) and found is not Flow):
        raise unknown_name("this is not a subclass of etlrelay_flow.Flow", reference)
    return replace(document_of(found, None), module=reference.partition(":")[0])
