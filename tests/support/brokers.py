"""Throw-away brokers on free ports of 127.0.0.1: Apache Kafka, and noida-db."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.apis import make_certificate
from tests.support.commands import wait_for
from tests.support.servers import _listens, free_port, running

USER, PASSWORD = "tester", "not-a-real-password"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "etlrelay" / "kafka"
_JARS = Path(os.environ.get("ETLRELAY_TEST_KAFKA_JARS") or _CACHE).absolute()
_JAVA = ["java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT,TLS:SSL"
    ),
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.sasl.plain.sasl.jaas.config": (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        f'user_{USER}="{PASSWORD}";'
    ),
    "ssl.keystore.type": "PEM",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    # Only a topic that asks for it loses messages, and that one soon.
    "log.retention.ms": -1,
    "log.retention.check.interval.ms": 200,
    "log.initial.task.delay.ms": 0,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 2**21,
    "log.index.size.max.bytes": 2**16,
    "broker.heartbeat.interval.ms": 300,
    "controller.quorum.election.timeout.ms": 100,
}


def _has_apache_kafka():
    if shutil.which("java") and any(_JARS.glob("kafka_*.jar")):
        return True
    if os.environ.get("ETLRELAY_TEST_REQUIRE_SERVERS"):
        pytest.fail("Apache Kafka is missing; see docs/development.md")
    return False


@contextmanager
def kafka(apache=None):
    """The address of a broker: the one that is named, the node that `apache` gives, or noida-db."""
    if address := os.environ.get("ETLRELAY_TEST_KAFKA"):
        yield address
    elif apache and _has_apache_kafka():
        yield apache().address
    else:
        with noida() as address:
            yield address


@contextmanager
def apache_kafka():
    if not _has_apache_kafka():
        pytest.skip("Apache Kafka is missing; see docs/development.md")
    with tempfile.TemporaryDirectory(prefix="etlrelay-") as home:
        node = _Node(Path(home))
        try:
            node.start()
            yield node
        finally:
            node.kill()


class _Node:
    """Broker and controller in one. `sasl_address` demands a password, and `tls_address` TLS."""

    def __init__(self, home):
        self._home, self._process = home, None
        self.certificate = home / "certificate.pem"
        make_certificate(self._home / "key.pem", self.certificate)
        ports = set()
        while len(ports) < 4:
            ports.add(free_port())
        addresses = [f"127.0.0.1:{port}" for port in ports]
        self.address, self.sasl_address, self.tls_address, controller = addresses
        listeners = "PLAINTEXT://{},SASL://{},TLS://{},CONTROLLER://{}".format(*addresses)
        settings = _SETTINGS | {
            "listeners": listeners,
            "advertised.listeners": listeners,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": home / "data",
            "ssl.keystore.location": home / "key.pem",
        }
        (home / "settings").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        self._java("kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:21] + "A", "-c")
        assert self._process.wait(120) == 0, self._log()

    def start(self):
        self._java("kafka.Kafka")
        wait_for(self._serves, 120)

    def stop(self):
        self._process.terminate()
        self._process.wait(120)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _java(self, *arguments):
        command = [*_JAVA, "-cp", _JARS / "*", *arguments, self._home / "settings"]
        with (self._home / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._home)

    def _log(self):
        return (self._home / "log").read_text()

    def _serves(self):
        assert self._process.poll() is None, self._log()
        if not _listens(int(self.address.rpartition(":")[2])):
            return False
        try:
            admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return bool(admin.list_topics(timeout=2).brokers)
        except KafkaException:
            return False


@contextmanager
def noida():
    """The address of a new noida-db, a reimplementation that needs no Java."""
    # The program itself: the script of that name would not pass a signal on to it.
    server = Path(importlib.util.find_spec("noida_db").origin).with_name("noida-db")
    with tempfile.TemporaryDirectory(prefix="etlrelay-") as home:
        port = free_port()
        command = [server, "start", "--only", "kafka", "--host", "127.0.0.1"]
        command += ["--kafka-port", str(port), "--data-dir", home]
        with running(command, port):
            yield f"127.0.0.1:{port}"
