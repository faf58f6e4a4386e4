"""Two base classes, which implement the protocols that most sources and sinks would need."""

from etlrelay_arrow.connectors.sink import TransactionalSink
from etlrelay_arrow.connectors.source import RecordSource

__all__ = ["RecordSource", "TransactionalSink"]
