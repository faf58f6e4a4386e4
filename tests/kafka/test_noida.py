"""Some tests again on noida-db, which the others meet only where Apache Kafka is missing."""

import pytest

from tests.kafka.test_topics import (  # noqa: F401
    test_a_bad_message_is_rejected_with_its_place_and_later_ones_arrive,
    test_offsets_move_only_with_the_rows,
    test_only_committed_transactions_are_read,
    test_the_sink_sends_tombstones_and_rejects_what_cannot_be_sent,
)
from tests.support import brokers


@pytest.fixture(scope="module")
def kafka_server():
    with brokers.noida() as address:
        yield address
