"""Telling a topic from another of the same name, by the last message read from each partition.

Offsets alone cannot: those of a topic that is made anew start again, and soon pass the saved ones.
Nor does every broker give its topics an id.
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
    """It takes in the message's time, so one that is sent again has another."""
    digest = hashlib.blake2b(str(message.timestamp()[1]).encode(), digest_size=8)
    for part in (message.key(), message.value()):
        digest.update(hashlib.blake2b(part or b"").digest())
    return [message.offset(), digest.hexdigest()]


def fetch_landmarks(cluster: Cluster, offsets: Mapping[int, int]) -> dict[int, Landmark]:
    """By partition, that of the message at its offset, unless that has been removed."""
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
