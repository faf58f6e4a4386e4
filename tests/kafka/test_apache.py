"""What only Apache Kafka can show: passwords, TLS, and changes under a running stream."""

import json
import shutil
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.kafka.streaming import streaming
from tests.kafka.test_gaps import send
from tests.kafka.test_topics import CATCH_UP, archiving, numbers, sending
from tests.support.brokers import PASSWORD, USER
from tests.support.commands import run_process, wait_for
from tests.support.flows import errors, jsonl, write_jsonl

SASL = (
    "config: {security.protocol: SASL_PLAINTEXT, sasl.mechanisms: PLAIN, "
    f"sasl.username: {USER}}}, config_env: {{sasl.password: KAFKA_KEY}}"
)


def assert_nowhere(secret, *texts):
    stored = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(secret.encode() in data for data in [*stored, *map(str.encode, texts)])


def test_sasl(cli, apache_topic, apache_kafka, monkeypatch):
    topic = apache_topic()
    monkeypatch.setenv("KAFKA_BROKERS", apache_kafka.sasl_address)
    monkeypatch.setenv("KAFKA_KEY", PASSWORD)
    write_jsonl("in.jsonl", [{"n": 1}])
    for text in (sending(topic, SASL), archiving(topic, f"group: watchers, {SASL}")):
        Path("p.yaml").write_text("version: 2\n" + textwrap.dedent(text))
        result = cli("--log-level", "debug", *CATCH_UP, "p.yaml", "--json")
        assert result.status == 0, result.err
        assert_nowhere(PASSWORD, result.out, result.err)
    assert (numbers(), topic.committed("watchers")) == ([1], [1])


@pytest.mark.slow
@pytest.mark.parametrize("text", [archiving, sending])
def test_a_wrong_password_is_named_and_not_shown(apache_topic, apache_kafka, monkeypatch, text):
    topic = apache_topic()
    monkeypatch.setenv("KAFKA_BROKERS", apache_kafka.sasl_address)
    monkeypatch.setenv("KAFKA_KEY", "a-wrong-guess")
    write_jsonl("in.jsonl", [{"n": 1}])
    Path("p.yaml").write_text("version: 2\n" + textwrap.dedent(text(topic, f"timeout: 3s, {SASL}")))
    result = run_process("--log-level", "debug", "run", "p.yaml")
    [error] = (line for line in errors(result) if line.startswith("p.yaml"))
    assert (result.status, "Invalid username or password" in error) == (4, True), error
    assert_nowhere("a-wrong-guess", result.out, result.err)


@pytest.mark.parametrize("folder_name", ["project", "."], ids=["pipeline's", "working"])
def test_tls_with_a_certificate_at_a_relative_path(
    cli, apache_topic, apache_kafka, monkeypatch, folder_name
):
    topic = apache_topic()
    monkeypatch.setenv("KAFKA_BROKERS", apache_kafka.tls_address)
    Path("project").mkdir()
    shutil.copy(apache_kafka.certificate, Path(folder_name, "ca.pem"))
    write_jsonl("project/in.jsonl", [{"n": 1}])
    tls = "config: {security.protocol: SSL, ssl.ca.location: ca.pem}"
    for text in (sending, archiving):
        Path("project/p.yaml").write_text("version: 2\n" + textwrap.dedent(text(topic, tls)))
        result = cli("run", "project/p.yaml", "--until-caught-up")
        assert result.status == 0, result.err
    assert jsonl("project/out/rows.jsonl") == [{"n": 1}]


@pytest.mark.slow
def test_partitions_that_are_added_later_are_read_from_their_start(flow, apache_topic):
    send(topic := apache_topic(), 0)
    text = archiving(topic, "contract: N, start: latest, timeout: 2s")
    assert flow(text, *CATCH_UP).status == 0
    topic.add_partition()
    send(topic, 1, partition=1)
    with streaming(text) as stream:
        stream.until_rows(1)
        topic.add_partition()
        send(topic, 2, 3, partition=2)
        stream.until_rows(3)
        assert stream.stop() == 0, stream.err
    assert (flow(text, *CATCH_UP).status, numbers()) == (0, [1, 2, 3])


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 5], ids=["shorter", "longer"])
def test_a_topic_that_is_made_anew_during_a_run_stops_it(flow, cli, apache_topic, count):
    send(topic := apache_topic(), 0, 1, 2)
    text = archiving(topic, "contract: N, on_gap: skip")
    with streaming(text) as stream:
        stream.until_rows(3)
        with stream.frozen():
            topic.delete()
            topic.create()
            send(topic, *(new := range(10, 10 + count)))
        assert (stream.status(), "made anew" in stream.err) == (4, True), stream.err
    assert (flow(text, *CATCH_UP).status, numbers()) == (4, [0, 1, 2])
    assert cli("state", "reset", "p.yaml").status == 0
    assert (flow(text, *CATCH_UP).status, numbers()) == (0, [0, 1, 2, *new])


@pytest.mark.slow
def test_a_stream_outlasts_a_restart_of_its_broker(apache_topic, apache_kafka):
    topic, copy = apache_topic(2), apache_topic(2)
    text = f"""
        contracts: {{N: {{n: int}}}}
        datasets:
          in: {topic.dataset("contract: N, group: watchers, timeout: 10s")}
          out: {{type: file, path: out/rows.jsonl, mode: append}}
          copy: {copy.dataset("timeout: 10s")}
        flows:
          main: [{{id: tap, read: in}}, write: out]
          copying: [from: tap, write: copy]
        """
    with streaming(text) as stream:
        send(topic, 0)
        stream.until_rows(1)
        send(topic, *range(1, 50_000), partition=1)
        apache_kafka.stop()
        apache_kafka.start()
        send(topic, *range(50_000, 60_000))
        stream.until_rows(60_000)
        assert stream.stop() == 0, stream.err
    assert sorted(numbers()) == sorted(row["n"] for row in copy.rows()) == list(range(60_000))
    assert topic.committed("watchers") == [10_001, 49_999]


@pytest.mark.slow
def test_an_open_transaction_is_waited_for_however_long(flow, apache_topic, monkeypatch):
    def abort_later():
        try:
            wait_for(lambda: (rows := Path("out/rows.jsonl")).exists() and rows.read_text())
            time.sleep(4)
        finally:
            producer.abort_transaction(60)
            topic.send({"n": 3}, b"the end")

    monkeypatch.setattr("etlrelay_kafka.cluster._OUTAGE", 1)
    send(topic := apache_topic(), 0)
    producer = Producer(topic.config | {"transactional.id": topic.name})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic.name, json.dumps({"n": 1}))
    assert producer.flush(60) == 0
    send(topic, 2)
    text = archiving(topic, "contract: N, timeout: 3s", rejects=False)
    with ThreadPoolExecutor() as pool:
        pool.submit(abort_later)
        result = flow(text + "checkpoint_every: 100ms")
    assert "not one JSON object" in errors(result)[0]
    assert (flow(archiving(topic), *CATCH_UP).status, numbers()) == (0, [0, 2, 3])
