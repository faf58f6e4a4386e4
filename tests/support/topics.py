"""Topics, through a client of the tests' own."""

import json
import uuid
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.support.commands import wait_for


class Topic:
    def __init__(self, brokers, partitions=1, *, create=True, settings=None):
        self.name, self.partitions = f"t{uuid.uuid4().hex[:12]}", partitions
        self.config = {"bootstrap.servers": brokers, "log_level": 0}
        if create:
            self.create(settings)

    def create(self, settings=None):
        self._ask("create_topics", [NewTopic(self.name, self.partitions, 1, config=settings or {})])
        self._wait_for(self.partitions)

    def delete(self):
        self._ask("delete_topics", [self.name])
        self._wait_for(0)

    def add_partition(self):
        self.partitions += 1
        self._ask("create_partitions", [NewPartitions(self.name, self.partitions)])
        self._wait_for(self.partitions)

    def remove_before(self, offset, partition=0):
        """As retention does."""
        self._ask("delete_records", [TopicPartition(self.name, partition, offset)])

    def first_offset(self, partition=0):
        place = TopicPartition(self.name, partition)
        return self._ask("list_offsets", {place: OffsetSpec.earliest()}).offset

    def _ask(self, request, about):
        with AdminClient(self.config) as admin:
            [answer] = getattr(admin, request)(about).values()
            return answer.result(60)

    def _wait_for(self, partitions):
        """Apache Kafka answers before its broker has acted."""

        def ready():
            with suppress(KafkaException):
                found = admin.list_topics(timeout=30).topics.get(self.name)
                places = {
                    TopicPartition(self.name, n): OffsetSpec.latest() for n in range(partitions)
                }
                return len(found.partitions if found else ()) == partitions and (
                    not places or all(one.result(60) for one in admin.list_offsets(places).values())
                )

        with AdminClient(self.config) as admin:
            wait_for(ready)

    def dataset(self, more=""):
        return f"{{type: kafka, brokers_env: KAFKA_BROKERS, topic: {self.name}, {more}}}"

    def send(self, *values, partition=0, key=None, **more):
        producer = Producer(self.config | {"queue.buffering.max.messages": 0})
        for value in values:
            data = json.dumps(value) if isinstance(value, dict) else value
            producer.produce(self.name, data, key, partition=partition, **more)
        assert producer.flush(60) == 0

    def messages(self):
        settings = {"group.id": "tests", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        found, left = [], self.partitions
        with closing(Consumer(self.config | settings | {"enable.auto.commit": False})) as consumer:
            consumer.assign([TopicPartition(self.name, n, 0) for n in range(self.partitions)])
            while left:
                message = consumer.poll(30)
                left -= bool(message.error())
                found += [] if message.error() else [message]
        return found

    def rows(self):
        return [json.loads(one.value()) for one in self.messages()]

    def committed(self, group):
        with closing(Consumer(self.config | {"group.id": group})) as consumer:
            asked = [TopicPartition(self.name, n) for n in range(self.partitions)]
            return [one.offset for one in consumer.committed(asked, 30)]
