"""The source `kafka`."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from etlrelay.plugins import Batch, Chunk, Identity, ReadRequest, strict_batches
from etlrelay_arrow.concurrency import ahead
from etlrelay_kafka.admin import Admin
from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.decoding import Decoder
from etlrelay_kafka.faults import retrying
from etlrelay_kafka.fetching import Fetching
from etlrelay_kafka.group import Group
from etlrelay_kafka.offsets import Offsets, Start

logger = logging.getLogger("etlrelay.kafka")


class TopicScan:
    """Reads every partition itself, from the offsets of the checkpoint."""

    def __init__(
        self,
        cluster: Cluster,
        group: str | None,
        decoder: Decoder,
        *,
        start: Start,
        skip_gaps: bool,
    ) -> None:
        self._cluster, self._group, self._decoder = cluster, group, decoder
        self._start, self._skip_gaps = start, skip_gaps
        self._commits = None if group is None else Group(cluster, group)
        self._scanning = False

    def scan(self, request: ReadRequest) -> Generator[Chunk, None, None]:
        """A chunk has the messages of one partition, or none."""
        offsets = Offsets(
            self._cluster.topic,
            request.position,
            start=self._start,
            bounded=request.until_caught_up,
            skip_gaps=self._skip_gaps,
        )
        decode = self._decoder.for_request(request)
        if self._start == "latest" and request.position is None and not decode.knows_columns:
            raise ValueError("with start: latest no message tells its columns; give it a contract")
        with self._admin() as admin, closing(self._cluster.consumer(self._group)) as consumer:
            self._scanning = True
            try:
                fetching = Fetching(admin, consumer, offsets, request.most_rows)
                with closing(ahead(iter(fetching))) as batches:
                    for fetched, mark in batches:
                        while offsets.warnings:
                            request.warn(offsets.warnings.popleft())
                        yield from decode.chunks(fetched, mark)
                        if not decode.knows_columns and request.stopping():
                            return
            finally:
                self._scanning = False
                if self._commits is not None:
                    self._commits.close()

    def read(self) -> Iterator[Batch]:
        """For version 1: what the topic holds now. A bad message is a ReaderError."""
        request = ReadRequest(until_caught_up=True, warn=logger.warning)
        with closing(self.scan(request)) as chunks:
            yield from strict_batches(chunks, "position")

    def identity(self) -> Identity:
        """The cluster and the topic. A recreated topic is detected by the position's landmarks."""
        with self._cluster.admin() as client:
            found = retrying(partial(self._cluster.metadata, client), self._cluster.timeout)
        return Identity(found.cluster_id or "unnamed", self._cluster.topic)

    def adopt(self, positions: Sequence[Any]) -> Any:
        """Keep the offsets, but tie them to this topic."""
        return {**positions[0], "topic": self._cluster.topic, "landmarks": {}}

    def acknowledge(self, position: Any) -> None:
        """Commit the offsets to the consumer group, if there is one."""
        if self._commits is None:
            return
        try:
            self._commits.commit({int(n): at for n, at in position["offsets"].items()})
        finally:
            if not self._scanning:
                self._commits.close()

    def content(self) -> dict[str, str]:
        """The end offset of each partition that has messages."""
        with self._admin() as admin:
            bounds = retrying(admin.bounds, self._cluster.timeout)
        return {str(n): str(end) for n, (first, end) in bounds.items() if end > first}

    @contextmanager
    def _admin(self) -> Iterator[Admin]:
        with self._cluster.admin() as client:
            yield Admin(self._cluster, client)
