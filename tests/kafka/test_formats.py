"""Avro, framed JSON and raw bytes. Confluent's serializers are the second client."""

import io
import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import SerializationContext

from etlrelay_kafka.resolving import RegisteredValues
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl, parquet, write_parquet
from tests.support.registries import PASSWORD
from tests.support.servers import free_port
from tests.support.topics import Topic

CATCH_UP = ("run", "--until-caught-up")
REGISTRY = "schema_registry_env: REGISTRY_URL"
AVRO = f"format: avro, {REGISTRY}"
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def record(*fields, **types):
    named = [{"name": name, "type": kind} for name, kind in types.items()]
    return {"type": "record", "name": "shop.Order", "fields": [*named, *fields]}


FIRST = record(id="int", note="string", buyer={"type": "record", "name": "B", "fields": []})
FIRST["fields"][2]["type"]["fields"] = [{"name": "n", "type": "int"}]
SECOND = record(
    {"name": "remark", "type": "string", "aliases": ["note"]},
    {"name": "country", "type": "string", "default": "NZ"},
    id="long",
    buyer=record(n="long", vip="boolean") | {"name": "B"},
)
ONE = {"id": 1, "note": "a", "buyer": {"n": 7}}
TWO = {"id": 2**40, "remark": "b", "country": "FR", "buyer": {"n": 8, "vip": True}}


@pytest.fixture
def topic(new_topic):
    return new_topic()


@pytest.fixture
def client(registry):
    settings = {"url": registry.address, "basic.auth.user.info": f"tester:{PASSWORD}"}
    with SchemaRegistryClient(settings) as made:
        yield made


@pytest.fixture
def serialized(client, topic):
    def serialize(schema, value):
        serializer = AvroSerializer(client, json.dumps(schema), conf=BY_TOPIC)
        return serializer(value, SerializationContext(topic.name, "value"))

    return serialize


@pytest.fixture
def received(client, topic):
    def read():
        deserializer = AvroDeserializer(client, conf=BY_TOPIC)
        context = SerializationContext(topic.name, "value")
        return [deserializer(message.value(), context) for message in topic.messages()]

    return read


def framed(number, schema, value):
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, value)
    return b"\0" + number.to_bytes(4) + stream.getvalue()


def reading(topic, options=AVRO, contract=None):
    return f"""
        contracts: {{Row: {contract or "{id: int}"}}}
        datasets:
          in: {topic.dataset(options + ", contract: Row" * bool(contract))}
          out: {{type: file, path: out.jsonl, mode: append}}
          bad: {{type: file, path: bad.jsonl, mode: append}}
        flows:
          main: [{{id: tap, read: in}}, write: out]
          bad: [from: tap.rejected, write: bad]
    """


def sending(topic, options=AVRO, source="in.parquet"):
    return f"""
        datasets:
          in: {{type: file, path: {source}}}
          out: {topic.dataset(options)}
          bad: {{type: file, path: bad.parquet}}
        flows:
          main: [read: in, {{id: w, write: out}}]
          bad: [from: w.rejected, write: bad]
    """


def test_without_a_contract_every_version_is_read_as_the_latest(ok, topic, serialized):
    topic.send(serialized(FIRST, ONE), serialized(SECOND, TWO), serialized(FIRST, ONE))
    ok(reading(topic), *CATCH_UP)
    old = {"id": 1, "buyer": {"n": 7, "vip": None}, "remark": "a", "country": "NZ"}
    assert jsonl("out.jsonl") == [old, TWO, old]


def test_a_contract_takes_its_fields_from_any_version(ok, topic, serialized):
    other = record(id="string", buyer="null")
    topic.send(serialized(FIRST, ONE), serialized(other, {"id": "x"}), serialized(SECOND, TWO))
    ok(reading(topic, contract="{id: int, country: optional text}"), *CATCH_UP)
    assert jsonl("out.jsonl") == [{"id": 1, "country": None}, {"id": 2**40, "country": "FR"}]
    assert ["id is not a valid int" in row["reason"] for row in jsonl("bad.jsonl")] == [True]


def test_a_version_that_is_registered_during_a_run_is_read_by_the_next(
    flow, ok, topic, serialized, monkeypatch
):
    topic.send(serialized(FIRST, ONE))
    declared = RegisteredValues.declared
    with monkeypatch.context() as meanwhile:
        change = lambda self: (declared(self), topic.send(serialized(SECOND, TWO)))[0]  # noqa: E731
        meanwhile.setattr(RegisteredValues, "declared", change)
        result = flow(reading(topic), *CATCH_UP)
    assert (result.status, "has a new version" in result.err) == (4, True)
    ok(reading(topic), *CATCH_UP)
    assert [row["country"] for row in jsonl("out.jsonl")] == ["NZ", "FR"]


def test_schemas_of_other_subjects_and_their_references(ok, topic, registry):
    buyer = FIRST["fields"][2]["type"] | {"name": "shop.B"}
    registry.register("buyers", buyer)
    reference = {"name": "shop.B", "subject": "buyers", "version": 1}
    schema = record(id="int", note="string", buyer="shop.B")
    topic.send(framed(registry.register("orders", schema, references=[reference]), FIRST, ONE))
    ok(reading(topic), *CATCH_UP)
    assert jsonl("out.jsonl") == [ONE]


def test_a_message_that_does_not_decode_is_a_bad_row(ok, topic, registry, serialized):
    good = serialized(FIRST, ONE)
    foreign = registry.register("other", "message M {}", schemaType="PROTOBUF")
    stranger = registry.register("other", record(id="int", extra="int"))
    bad = {
        good[:-1]: "does not follow",
        good + b"x": "does not follow",
        good.replace(b"\x02a", b"\x02\xff"): "note is not a valid text",
        b'{"id": 1}': "does not start with",
        b"": "does not start with",
        None: "tombstone",
        framed(99, FIRST, ONE): "no schema 99",
        framed(foreign, FIRST, ONE): "PROTOBUF",
        framed(stranger, record(id="int", extra="int"), {"id": 1, "extra": 2}): '"extra" is unlike',
    }
    topic.send(good, *bad, good)
    ok(reading(topic), *CATCH_UP)
    assert jsonl("out.jsonl") == [ONE, ONE]
    reasons = [row["reason"] for row in jsonl("bad.jsonl")]
    assert [part in said for part, said in zip(bad.values(), reasons, strict=True)] == [True] * 9


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((503, "busy"), "status 503"),
        ((404, "<html>"), "status 404"),
        ((200, "<html>"), "not answer in JSON"),
        ((401, "no"), "check the account"),
        (None, "does not answer"),
    ],
)
def test_a_registry_that_is_down_rejects_no_row(
    flow, ok, topic, registry, serialized, monkeypatch, fault, message
):
    topic.send(serialized(FIRST, ONE))
    text = reading(topic, f"{AVRO}, timeout: 1s", "{id: int}")
    with monkeypatch.context() as outage:
        outage.setattr(registry, "faults", [fault] * 99)
        if fault is None:
            outage.setenv("REGISTRY_URL", f"{registry.url.rpartition(':')[0]}:{free_port()}")
        result = flow(text, *CATCH_UP)
    assert (result.status, message in result.err, "of-tests" in result.err) == (4, True, False)
    registry.faults = [(500, "once")]
    ok(text, *CATCH_UP)
    assert (jsonl("out.jsonl"), jsonl("bad.jsonl")) == ([{"id": 1}], [])


@pytest.mark.slow
def test_a_kill_anywhere_loses_and_doubles_no_record(ok, topic, serialized):
    ok(reading(topic, contract="{id: int}"), "check")
    for point in range(3, 999, 4):
        topic.send(serialized(FIRST, ONE | {"id": point}), serialized(SECOND, TWO | {"id": -point}))
        if run_with_fault("kill", point, "run", "p.yaml", "--until-caught-up") == NO_FAULT_LEFT:
            break
    expected = [n for sent in range(3, point + 1, 4) for n in (sent, -sent)]
    assert ([row["id"] for row in jsonl("out.jsonl")], point > 10) == (expected, True)


def test_a_new_subject_gets_the_columns_and_later_ones_are_added(ok, topic, registry, received):
    row = {"id": 1, "at": NOON, "price": Decimal("1.50"), "tags": ["a", None], "who": {"n": 1}}
    for more in ({}, {}, {"extra": "x"}):
        write_parquet("in.parquet", **{name: [value] for name, value in (row | more).items()})
        ok(sending(topic, f"{AVRO}, key: id"))
    assert received() == [row, row, row | {"extra": "x"}]
    assert registry.subjects == {f"{topic.name}-value": [1, 2]}


def test_rows_are_written_in_the_schema_that_the_subject_has(ok, topic, registry, received):
    state = {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}
    country = {"name": "country", "type": "string", "default": "NZ"}
    schema = record(country, id="int", state=state, paid="boolean", code=["long", "string"])
    registry.register(f"{topic.name}-value", schema)
    rows = [
        (1.0, "NEW", True, "7", False),
        (1.7, "NEW", True, "7", False),
        (3.0, "LOST", True, "7", False),
        (4.0, "NEW", None, "7", False),
        (5.0, None, None, None, True),
    ]
    names = "id", "state", "paid", "code", "gone"
    write_parquet("in.parquet", **dict(zip(names, zip(*rows, strict=True), strict=True)))
    ok(sending(topic, f"{AVRO}, key: id, delete_when: gone"))
    assert received() == [
        {"id": 1, "state": "NEW", "paid": True, "code": "7", "country": "NZ"},
        None,
    ]
    assert ([row["id"] for row in parquet("bad.parquet")], len(registry.schemas)) == (
        [1.7, 3, 4],
        1,
    )


@pytest.mark.parametrize(
    ("columns", "status", "message"),
    [
        ({"id": ["1"]}, 3, '"id" is text, but int32 in the schema'),
        ({"other": [1]}, 3, 'requires "id"'),
        ({"id": [1], "a b": [1]}, 3, 'rename "a b"'),
        ({"id": [1], "new": [1]}, 4, "incompatible with the subject"),
    ],
)
def test_columns_that_the_subject_cannot_take_send_nothing(
    flow, topic, registry, columns, status, message
):
    registry.register("orders", record(id="int"))
    registry.refuses_changes = True
    write_parquet("in.parquet", **columns)
    result = flow(sending(topic, f"{AVRO}, subject: orders"))
    assert (result.status, message in result.err, topic.messages()) == (status, True, []), (
        result.err
    )


def test_framed_json_in_both_directions(ok, topic, client):
    rows = [{"id": 1, "price": 1.5, "tags": ["a"], "who": {"s": "x"}}]
    rows.append(dict.fromkeys(rows[0]))
    write_parquet("in.parquet", **pa.Table.from_pylist(rows).to_pydict())
    ok(sending(topic, REGISTRY))
    validating = JSONDeserializer(None, schema_registry_client=client, conf=BY_TOPIC)
    context = SerializationContext(topic.name, "value")
    assert [validating(message.value(), context) for message in topic.messages()] == rows
    ok(reading(topic, REGISTRY), *CATCH_UP)
    assert jsonl("out.jsonl") == rows
    ok(reading(topic, "format: json", "{id: int}"), *CATCH_UP, "--full-refresh", "--replace")
    assert "set schema_registry_env" in jsonl("bad.jsonl")[0]["reason"]


def test_an_archive_is_replayed_exactly(ok, apache_topic):
    old, new = apache_topic(2), apache_topic(2)
    headers = [("trace", b"\xff"), ("trace", b""), ("none", None)]
    old.send(b"\0\xff", b"", partition=1, key=b"\xfe", headers=headers, timestamp=1234)
    old.send(None, key=b"gone")
    old.send(b"no key")
    about = "key: key_bytes, headers: headers, timestamp: timestamp, partition: partition"
    archive = f"""
        datasets:
          in: {old.dataset(f"format: raw, metadata: {{{about}}}")}
          out: {{type: file, path: archive/, format: parquet, mode: append}}
        flows: {{a: [read: in, write: out]}}
    """
    ok(archive, *CATCH_UP)
    Path("p.yaml").rename("archive.yaml")
    options = f"format: raw, {about.replace('key_bytes', 'key')}"
    ok(sending(new, options, "archive/*.parquet"), "run", "--state-dir=other")

    def content(topic):
        facts = "partition", "offset", "key", "value", "headers", "timestamp"
        return sorted([getattr(one, fact)() for fact in facts] for one in topic.messages())

    assert (content(new), len(content(old))) == (content(old), 4)


def test_an_envelope_that_cannot_be_sent_is_a_bad_row(ok, topic):
    write_parquet(
        "in.parquet",
        id=[1, 2, 3, 4],
        h=[{"a": "x", "n": 1, "z": None}, None, None, {"a": "x" * 10**6}],
        at=[NOON, datetime(1970, 1, 1, tzinfo=UTC), None, NOON],
        p=[None, 0, 1, 0],
    )
    ok(sending(topic, "headers: h, timestamp: at, partition: p"))
    [sent] = topic.messages()
    assert (sent.headers(), sent.timestamp()[1]) == ([("a", b"x"), ("n", b"1")], 1767355200000)
    assert list(json.loads(sent.value())) == ["id", "at", "p"]
    assert [row["id"] for row in parquet("bad.parquet")] == [2, 3, 4]


def test_the_first_run_can_start_at_a_time(ok, apache_topic):
    topic, noon = apache_topic(2), int(NOON.timestamp() * 1000)
    for n, partition in ((-1, 0), (0, 0), (1, 0), (-2, 1)):
        topic.send({"id": n}, partition=partition, timestamp=noon + n)
    text = reading(topic, "start: 2026-01-02T13:00:00+01:00")
    ok(text, *CATCH_UP)
    topic.send({"id": 9}, partition=1, timestamp=1)
    ok(text, *CATCH_UP)
    assert [row["id"] for row in jsonl("out.jsonl")] == [0, 1, 9]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("format: avro", "needs schema_registry_env"),
        (f"format: raw, {REGISTRY}", "no use"),
        ("start: 2026-01-02 03:00", "with its zone"),
    ],
)
def test_options_that_cannot_work(flow, options, message):
    result = flow(reading(Topic("", create=False), options), "check")
    assert (result.status, message in result.err) == (3, True)
