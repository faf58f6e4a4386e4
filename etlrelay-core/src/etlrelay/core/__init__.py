"""`Batch`, and the basic protocols that components implement."""

from etlrelay.core.batch import Batch
from etlrelay.core.guessing import Guesses, Repeatable
from etlrelay.core.processor import Processor
from etlrelay.core.reader import KeyValueReader, ReaderError, TabularReader
from etlrelay.core.reporting import Describes, ExplainsErrors
from etlrelay.core.sink import Sink
from etlrelay.core.source import Source
from etlrelay.core.writer import TabularWriter, WriterError

__all__ = [
    "Batch",
    "Describes",
    "ExplainsErrors",
    "Guesses",
    "KeyValueReader",
    "Processor",
    "ReaderError",
    "Repeatable",
    "Sink",
    "Source",
    "TabularReader",
    "TabularWriter",
    "WriterError",
]
