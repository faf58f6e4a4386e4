"""A throw-away broker with the orders in a topic."""

import os
from contextlib import contextmanager

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support import servers


@contextmanager
def open_topic(folder):
    with servers.kafka() as brokers:
        os.environ["KAFKA_BROKERS"] = brokers
        config = {"bootstrap.servers": brokers, "log_level": 0}
        admin, producer = AdminClient(config), Producer(config)
        admin.create_topics([NewTopic("orders", 3, 1)])["orders"].result(30)
        with (folder / "orders.jsonl").open("rb") as lines:
            for number, line in enumerate(lines):
                producer.produce("orders", line.rstrip(), partition=number % 3)
                if not number % 50_000:
                    producer.flush()
        producer.flush()
        yield brokers
