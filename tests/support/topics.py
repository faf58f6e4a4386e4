"""Topics, through a client of the tests' own."""

import json
import uuid
from contextlib import closing

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic


class Topic:
    def __init__(self, brokers, partitions=1, *, create=True):
        self.name, self.partitions = f"t{uuid.uuid4().hex[:12]}", partitions
        self.config = {"bootstrap.servers": brokers, "log_level": 0}
        if create:
            admin = AdminClient(self.config)
            admin.create_topics([NewTopic(self.name, partitions, 1)])[self.name].result(30)

    def dataset(self, more=""):
        return f"{{type: kafka, brokers_env: KAFKA_BROKERS, topic: {self.name}, {more}}}"

    def send(self, *values, partition=0, key=None):
        producer = Producer(self.config | {"queue.buffering.max.messages": 0})
        for value in values:
            data = json.dumps(value) if isinstance(value, dict) else value
            producer.produce(self.name, data, key, partition=partition)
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
