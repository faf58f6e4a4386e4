"""The linear pipeline."""

import logging
from collections.abc import Iterator, Sequence

import pyarrow as pa

from etlrelay.columns import schema_difference
from etlrelay.core import Batch, Processor, Sink, Source

logger = logging.getLogger(__name__)


class Pipeline:
    """Pulls batches from `source`, through `processors` in order, into `sink`.

    Everything runs on the caller's thread, a batch at a time. The caller owns the components.
    """

    def __init__(self, source: Source, processors: Sequence[Processor], sink: Sink) -> None:
        self.source = source
        self.processors = list(processors)
        self.sink = sink
        for index, processor in enumerate(self.processors):
            if getattr(processor, "needs_whole_input", False) is True:
                raise ValueError(f"processors[{index}] needs the whole input; use it in a flow")

    def run(self) -> None:
        """Move the data. If the source yields no batch, the sink is not called.

        A component's exception propagates unchanged. A processed batch whose schema differs from
        the first one's is a ValueError. The iterators are always closed; a failure to close is
        raised only if nothing failed before it.
        """
        logger.info("Pipeline started with %d processor(s)", len(self.processors))
        iterators: list[object] = []
        try:
            batches = iter(self.source.read())
            iterators.append(batches)
            processed = self._process(batches)
            iterators.append(processed)
            first = next(processed, None)
            if first is None:
                logger.info("The source gave no batch, so the sink was not called")
            else:
                self.sink.write(_prepend(first, processed))
        except BaseException as error:
            logger.info("Pipeline failed with %s", type(error).__name__)
            _close(iterators, failing=True)
            raise
        _close(iterators, failing=False)
        logger.info("Pipeline completed")

    def _process(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        expected: pa.Schema | None = None
        for number, read in enumerate(batches, start=1):
            batch = read
            for processor in self.processors:
                batch = processor.process(batch)
            if expected is None:
                expected = batch.table.schema
            elif difference := schema_difference(expected, batch.table.schema):
                message = f"batch {number} has a schema incompatible with the first batch"
                raise ValueError(f"{message}: {difference}")
            logger.debug("Batch %d has %d row(s)", number, batch.table.num_rows)
            yield batch


def _prepend(first: Batch, rest: Iterator[Batch]) -> Iterator[Batch]:
    yield first
    del first  # It may be large, and this frame lives as long as the run.
    yield from rest


def _close(iterators: list[object], *, failing: bool) -> None:
    """Close the iterators, newest first, continuing past any that fail."""
    first_error: Exception | None = None
    for iterator in reversed(iterators):
        try:
            if callable(close := getattr(iterator, "close", None)):
                close()
        except Exception as error:
            if failing or first_error is not None:
                # The message could quote data or a URL, so only the class is logged.
                logger.warning("Iterator cleanup failed with %s", type(error).__name__)
            else:
                first_error = error
    if first_error is not None:
        raise first_error
