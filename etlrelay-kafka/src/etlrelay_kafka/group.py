"""Committing offsets to a consumer group, for lag monitors."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

from etlrelay_kafka.admin import Admin
from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.faults import retrying

logger = logging.getLogger("etlrelay.kafka")


class Group:
    """Keeps its client from one commit to the next, until it is closed."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self._name = cluster, name
        self._admin: Admin | None = None
        self._open = ExitStack()

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Nothing depends on the group's offsets, so a failure is only a warning."""
        try:
            retrying(partial(self._try_commit, offsets), self._cluster.timeout)
        except OSError as error:
            logger.warning('The group "%s" was not given the offsets: %s', self._name, error)

    def close(self) -> None:
        """Close the client. The next commit connects again."""
        self._admin = None
        self._open.close()

    def _try_commit(self, offsets: Mapping[int, int]) -> None:
        if self._admin is None:
            self._admin = Admin(self._cluster, self._open.enter_context(self._cluster.admin()))
        try:
            self._admin.commit(self._name, offsets)
        except OSError:
            self.close()  # A client that has lost the group's broker may never find it again.
            raise
