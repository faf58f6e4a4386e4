"""A throw-away broker with the orders in a topic."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.brokers import kafka
from tests.support.commands import ETLRELAY, wait_for
from tests.support.topics import Topic


@contextmanager
def open_topic(folder):
    with kafka() as brokers:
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


STREAM = """
version: 2
checkpoint_every: 500ms
contracts: {Event: {id: int, at: timestamp, kind: text}}
datasets:
  events: {type: kafka, brokers_env: KAFKA_BROKERS, topic: events, group: bench, contract: Event}
  archive: {type: file, path: archive/, format: parquet, mode: append}
  counts: {type: file, path: counts.csv, mode: append}
flows:
  main:
    - read: events
    - write: archive
    - window: {column: at, size: 1h, idle_after: 1h}
    - aggregate: {by: kind, columns: {n: count(*)}}
    - write: counts
"""
BURST = 125_000


def watch_memory(total):
    """Print a live stream's peak memory after each million messages.

    They are sent a burst at a time, since noida-db answers a fetch with all that it has.
    """
    with kafka() as brokers, tempfile.TemporaryDirectory() as folder:
        topic = Topic(brokers, 3)
        Path(folder, "p.yaml").write_text(STREAM.replace("topic: events", f"topic: {topic.name}"))
        settings = {"cwd": folder, "env": os.environ | {"KAFKA_BROKERS": brokers}}
        with subprocess.Popen([*ETLRELAY, "run", "p.yaml"], **settings) as stream:
            for start in range(0, total, BURST):
                at = time.strftime("%FT%T", time.gmtime(start // 100))
                rows = [
                    f'{{"id":{n},"at":"{at}","kind":"k{n % 9}"}}'
                    for n in range(start, start + BURST)
                ]
                for partition in range(3):
                    topic.send(*rows[partition::3], partition=partition)
                wait_for(lambda sent=start: sum(topic.committed("bench")) >= sent - BURST)
                if not (start + BURST) % 1_000_000:
                    peak = re.search(
                        r"VmHWM:\s*(\d+)", Path(f"/proc/{stream.pid}/status").read_text()
                    )
                    print(f"{start + BURST:,} messages: {int(peak[1]) / 1000:.0f} MB", flush=True)
            wait_for(lambda: sum(topic.committed("bench")) >= total)
            stream.terminate()


if __name__ == "__main__":
    watch_memory(int(sys.argv[1]))
