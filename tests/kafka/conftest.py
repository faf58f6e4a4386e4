from functools import partial

import pytest

from tests.kafka.mock_cluster import mock_cluster
from tests.support.topics import Topic


@pytest.fixture
def mock(folder, monkeypatch):
    """librdkafka's mock cluster, in KAFKA_BROKERS."""
    with mock_cluster() as cluster:
        monkeypatch.setenv("KAFKA_BROKERS", cluster.address)
        yield cluster


@pytest.fixture
def apache_topic(apache_kafka, folder, monkeypatch):
    """As `new_topic`, for what only Apache Kafka does."""
    monkeypatch.setenv("KAFKA_BROKERS", apache_kafka.address)
    return partial(Topic, apache_kafka.address)
