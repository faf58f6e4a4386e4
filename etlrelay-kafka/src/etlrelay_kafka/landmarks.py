"""Detecting a recreated topic by its landmarks: the last message read from each partition.

Offsets cannot tell, since those of a recreated topic start again and soon pass the saved ones.
Topic ids cannot either, since not every broker has them.
"""

import hashlib
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from confluent_kafka import KafkaError, Message, TopicPartition

from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.faults import TRANSIENT
from etlrelay_kafka.stalls import stalled

Landmark = list[Any]
"""A message's offset, and a hash of it."""


def landmark_of(message: Message) -> Landmark:
    """The hash includes the timestamp, so a message that is sent again has another landmark."""
    digest = hashlib.blake2b(str(message.timestamp()[1]).encode(), digest_size=8)
    for part in (message.key(), message.value()):
        digest.update(hashlib.blake2b(part or b"").digest())
    return [message.offset(), digest.hexdigest()]


def fetch_landmarks(cluster: Cluster, offsets: Mapping[int, int]) -> dict[int, Landmark]:
    """By partition, the landmark of the message at the given offset, unless it was removed."""
    if not offsets:
        return {}
    found, waiting = {}, set(offsets)
    deadline = time.monotonic() + cluster.outage
    with closing(cluster.consumer(None)) as consumer:
        consumer.assign([TopicPartition(cluster.topic, *place) for place in offsets.items()])
        while waiting:
            if time.monotonic() > deadline:
                raise stalled(cluster, min(waiting), offsets[min(waiting)])
            message = consumer.poll(0.1)
            if message is None or (partition := message.partition()) not in waiting:
                continue
            assert partition is not None
            if (error := message.error()) is None:
                if message.offset() == offsets[partition]:
                    found[partition] = landmark_of(message)
            elif error.code() in TRANSIENT:
                cluster.note(error)  # The client tries again.
                continue
            elif error.code() not in (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET):
                raise cluster.failure(error)
            waiting.remove(partition)
            consumer.pause([TopicPartition(cluster.topic, partition)])
    return found
