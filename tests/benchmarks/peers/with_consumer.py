"""A loop that only parses each message: it checks nothing and writes nothing."""

import json
import os

from confluent_kafka import Consumer, TopicPartition

consumer = Consumer(
    {
        "bootstrap.servers": os.environ["KAFKA_BROKERS"],
        "group.id": "loop",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.queue.backoff.ms": 10,
        "receive.message.max.bytes": 300_000_000,
    }
)
consumer.assign([TopicPartition("orders", partition, 0) for partition in range(3)])
left = 3
while left:
    for message in consumer.consume(10_000, 0.1):
        if message.error():
            left -= 1
        else:
            json.loads(message.value())
consumer.close()
