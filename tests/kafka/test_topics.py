"""The source and the sink `kafka`."""

import json
import os
import shutil
from datetime import datetime
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.support.flows import errors, jsonl, write_jsonl, write_parquet
from tests.support.servers import free_port
from tests.support.topics import Topic

CATCH_UP = ("run", "--until-caught-up")


def archiving(topic, more="contract: N", *, rejects=True):
    return f"""
        contracts: {{N: {{n: int}}}}
        datasets:
          in: {topic.dataset(more)}
          out: {{type: file, path: out/rows.jsonl, mode: append}}
          bad: {{type: file, path: out/bad.jsonl, mode: append}}
        flows:
          main: [{{id: tap, read: in}}, write: out]
          {"bad: [from: tap.rejected, write: bad]" if rejects else ""}
        """


def numbers():
    return [row["n"] for row in jsonl("out/rows.jsonl")]


def test_offsets_move_only_with_the_rows(flow, cli, new_topic):
    topic = new_topic(2)
    text = archiving(topic, "contract: N, group: watchers")
    topic.send({"n": 1}, {"n": 2})
    assert flow(text, *CATCH_UP).status == 0
    topic.send({"n": 3}, partition=1)
    Path("out/bad.jsonl").unlink()
    Path("out/bad.jsonl").symlink_to("rows.jsonl/impossible")
    assert flow(text, *CATCH_UP).status != 0
    assert (numbers(), topic.committed("watchers")) == ([1, 2], [2, 0])
    Path("out/bad.jsonl").unlink()
    for _ in range(2):
        assert flow(text, *CATCH_UP).status == 0
    assert (numbers(), topic.committed("watchers")) == ([1, 2, 3], [2, 1])
    assert "partition 0 at 2, partition 1 at 1" in cli("state", "show", "p.yaml").out
    assert flow(text, *CATCH_UP, "--full-refresh", "--replace").status == 0
    assert sorted(numbers()) == [1, 2, 3]


BAD = {
    None: "tombstone",
    b'{"n": 1, "s": "\xff"}': "not valid UTF-8",
    b'{"n": 1}{"n": 2}': "not valid JSON",
    b'{"n": 1}\n{"n": 2}': "not valid JSON",
    b'{"n": 1, "s": "a\nb"}': "not valid JSON",
    b'{"n": 1, "more":': "not one JSON object",
    b'{"n": 2}}': "not valid JSON",
    b"": "not one JSON object",
    b"[1]": "not one JSON object",
    b"\0\0\0\0\1avro": "a registry's frame",
    b'{"n": "x"}': "not a valid int",
}


def test_a_bad_message_is_rejected_with_its_place_and_later_ones_arrive(flow, new_topic):
    topic = new_topic(2)
    topic.send(*BAD, b'\xef\xbb\xbf {\r\n  "n": 7\n}\n', partition=1)
    result = flow(archiving(topic, rejects=False), *CATCH_UP)
    assert (result.status, "partition 1, offset 0: the message is a tombstone" in result.err) == (
        4,
        True,
    )
    assert flow(archiving(topic), *CATCH_UP).status == 0
    assert numbers() == [7]
    for offset, (row, (value, words)) in enumerate(
        zip(jsonl("out/bad.jsonl"), BAD.items(), strict=True)
    ):
        assert row["position"] == f"partition 1, offset {offset}"
        assert row["input"] == (None if value is None else value.decode(errors="backslashreplace"))
        assert words in row["reason"]


def test_an_archive_holds_each_message_as_it_arrived(flow, new_topic):
    topic = new_topic()
    topic.send(b'{ "n" : 1.0 }', b"\xff", None, key=b"k")
    facts = ["key", "partition", "offset", "timestamp", "raw", "raw_bytes", "tombstone"]
    metadata = ", ".join(f"{fact}: {fact}" for fact in facts)
    assert (
        flow(archiving(topic, f"tombstones: keep, metadata: {{{metadata}}}"), *CATCH_UP).status == 0
    )
    rows = jsonl("out/rows.jsonl")
    assert all(datetime.fromisoformat(row.pop("timestamp")).year > 2020 for row in rows)
    assert [list(row.values()) for row in rows] == [
        ["k", 0, 0, '{ "n" : 1.0 }', "eyAibiIgOiAxLjAgfQ==", False],
        ["k", 0, 1, "\\xff", "/w==", False],
        ["k", 0, 2, None, None, True],
    ]


@pytest.mark.parametrize(("choice", "expected"), [("skip", [1]), ("keep", [None, 1, None])])
def test_tombstones(flow, new_topic, choice, expected):
    (topic := new_topic()).send(None, {"n": 1}, None)
    assert flow(archiving(topic, f"contract: N, tombstones: {choice}"), *CATCH_UP).status == 0
    assert (numbers(), jsonl("out/bad.jsonl")) == (expected, [])


def test_with_no_contract_the_first_messages_set_the_columns(flow, cli, new_topic):
    topic = new_topic(2)
    assert "nothing to read yet" in flow(archiving(topic, ""), *CATCH_UP).err
    topic.send({"n": 1}, {"n": 2})
    topic.send({"n": 3, "extra": 1}, partition=1)
    assert flow(archiving(topic, ""), *CATCH_UP).status == 0
    rows, bad = jsonl("out/rows.jsonl"), jsonl("out/bad.jsonl")
    assert (len(rows) + len(bad), "extra" in str(rows + bad)) == (3, True)
    assert "n: int" in cli("infer", "p.yaml", "in").out
    assert cli("preview", "p.yaml", "main").status == 0


def test_inferred_columns_outlast_bad_messages_and_restarts(flow, new_topic):
    topic = new_topic()
    for messages in ([b"garbage"], [{"n": 1, "s": "x"}], [None], [{"n": 2}]):
        topic.send(*messages)
        assert flow(archiving(topic, "tombstones: skip"), *CATCH_UP).status == 0
    assert jsonl("out/rows.jsonl") == [{"n": 1, "s": "x"}, {"n": 2, "s": None}]
    assert [row["input"] for row in jsonl("out/bad.jsonl")] == ["garbage"]
    result = flow(archiving(topic, "start: latest"), *CATCH_UP, "--full-refresh", "--replace")
    assert "give it a contract" in result.err


def test_start_latest_is_settled_by_the_first_run(flow, new_topic):
    (topic := new_topic()).send({"n": 1})
    for more in ([], [{"n": 2}]):
        topic.send(*more)
        assert flow(archiving(topic, "contract: N, start: latest"), *CATCH_UP).status == 0
    assert numbers() == [2]


def test_only_committed_transactions_are_read(flow, new_topic):
    topic = new_topic()
    # A producer for each, since noida-db goes on reporting an abort after its marker.
    for number, end in enumerate([Producer.commit_transaction, Producer.abort_transaction, None]):
        producer = Producer(topic.config | {"transactional.id": f"{topic.name}-{number}"})
        producer.init_transactions(30)
        producer.begin_transaction()
        producer.produce(topic.name, json.dumps({"n": number}))
        producer.flush(30)
        end and end(producer, 30)
    assert (flow(archiving(topic), *CATCH_UP).status, numbers()) == (0, [0])
    producer.commit_transaction(30)
    assert (flow(archiving(topic), *CATCH_UP).status, numbers()) == (0, [0, 2])


def test_an_offset_that_retention_has_removed_is_an_error(flow, monkeypatch):
    # librdkafka's own mock cluster, which keeps only the last 5 MB of a partition.
    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = cluster.list_topics(timeout=30).brokers.values()
    monkeypatch.setenv("KAFKA_BROKERS", f"{broker.host}:{broker.port}")
    (topic := Topic(os.environ["KAFKA_BROKERS"], create=False)).send({"n": 1})
    assert flow(archiving(topic), *CATCH_UP).status == 0
    topic.send(*[{"n": 2, "padding": "x" * 900_000}] * 8)
    result = flow(archiving(topic), *CATCH_UP)
    assert (result.status, numbers()) == (4, [1])
    assert "retention has removed offsets 1 to" in result.err
    assert "state reset" in result.err


def test_offsets_of_another_topic_or_dataset_are_refused(flow, new_topic):
    (topic := new_topic()).send({"n": 1})
    assert flow(archiving(topic), *CATCH_UP).status == 0
    assert "has the offsets of the topic" in flow(archiving(new_topic()), *CATCH_UP).err
    renamed = archiving(topic).replace("in:", "new:").replace("read: in", "read: new")
    assert 'the stream "in", which is not read any more' in flow(renamed, *CATCH_UP).err


def sending(topic, more="", source="in.jsonl"):
    return f"""
        datasets:
          in: {{type: file, path: {source}}}
          out: {topic.dataset(more)}
          bad: {{type: file, path: bad.jsonl}}
        flows:
          main: [read: in, {{id: send, write: out}}]
          bad: [from: send.rejected, write: bad]
        """


def test_keys_go_where_java_would_put_them(flow, new_topic):
    # Their murmur2 hashes, as Kafka's own tests have them.
    hashes = {"21": -973932308, "foobar": -790332482, "abc": 479470107}
    hashes["a-little-bit-long-string"] = -985981536
    write_jsonl("in.jsonl", [{"k": key} for key in hashes])
    topic = new_topic(7)
    assert flow(sending(topic, "key: k")).status == 0
    found = {one.key().decode(): one.partition() for one in topic.messages()}
    assert found == {key: (number & 0x7FFFFFFF) % 7 for key, number in hashes.items()}


def test_the_sink_sends_tombstones_and_rejects_what_cannot_be_sent(flow, new_topic):
    rows = {"k": [1, 2, 3, 4, None], "gone": [False, True, None, False, True]}
    write_parquet(
        "in.parquet", **rows, x=[0.5, 0, float("nan"), 0, 0], s=["é", "", "", "x" * 10**6, ""]
    )
    text = sending(topic := new_topic(), "key: k, delete_when: gone", "in.parquet")
    result = flow(text.replace("send.rejected,", "send.rejected, select_columns: [reason_code],"))
    assert result.status == 0, result.err
    sent = [(one.key(), one.value() and json.loads(one.value())) for one in topic.messages()]
    assert sent == [(b"1", {"k": 1, "x": 0.5, "s": "é"}), (b"2", None)]
    assert [row["reason_code"] for row in jsonl("bad.jsonl")] == ["type", "max_length", "required"]


def test_nothing_is_sent_by_a_run_that_fails(flow, new_topic):
    topic = new_topic()
    write_jsonl("in.jsonl", [{"n": 1}])
    assert flow(sending(topic).replace("bad.jsonl", "bad.jsonl, min_rows: 1")).status == 4
    assert topic.messages() == []


@pytest.mark.parametrize("text", [archiving, sending])
@pytest.mark.parametrize("fault", ["no such topic", "no broker"])
def test_what_cannot_be_reached_is_named(flow, new_topic, monkeypatch, text, fault):
    write_jsonl("in.jsonl", [{"n": 1}])
    if fault == "no broker":
        monkeypatch.setenv("KAFKA_BROKERS", f"127.0.0.1:{free_port()}")
    result = flow(text(new_topic(create=False), "timeout: 500ms"))
    [error] = errors(result)
    assert (result.status, fault in error, "KAFKA_BROKERS" in error) == (4, True, True)
    assert 'dataset "in"' in error or 'dataset "out"' in error
    assert os.environ["KAFKA_BROKERS"] not in result.err


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("config: {sasl.password: hunter2}", "name it under config_env"),
        ("config: {sasl.mechanisms: PLAIN, security.protocl: SSL}", "No such configuration"),
        ("config: {security.protocol: TLS}", "Invalid value"),
        ("config_env: {sasl.pasword: KEY}", "No such configuration"),
        ("config: {enable.auto.commit: true}", "is set by ETLRelay"),
        ("contract: N, min_rows: 1", "never ends"),
    ],
)
def test_mistakes_in_the_options_need_no_broker(flow, more, words):
    result = flow(archiving(Topic("", create=False), more), "check")
    [error] = errors(result)
    assert (words in error, "hunter2" in result.err) == (True, False)


def test_a_topic_to_table_flow_resumes_with_no_disk(
    flow, new_topic, database_url, engine, monkeypatch
):
    monkeypatch.setenv("DB", database_url)
    topic = new_topic()
    table = "{type: sql, connection_url_env: DB, table_name: t}"
    text = archiving(topic, rejects=False).replace(
        "{type: file, path: out/rows.jsonl, mode: append}", table
    )
    for number in range(3):
        topic.send({"n": number})
        assert flow(text, *CATCH_UP).status == 0
        shutil.rmtree(".etlrelay")
    with engine.connect() as connection:
        assert connection.exec_driver_sql("select n from t order by n").all() == [(0,), (1,), (2,)]


@pytest.mark.parametrize("contract", ["contract: N", ""])
def test_a_bad_message_past_a_limit_does_not_count(flow, new_topic, contract):
    topic = new_topic()
    topic.send(*({"n": n} for n in range(4)), b"{oops")
    text = archiving(topic, contract, rejects=False).replace("write: out", "limit: 2, write: out")
    assert flow(text).status == 0
    assert numbers() == [0, 1]
