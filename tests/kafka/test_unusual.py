"""Settings and values that are allowed, but rare."""

import pyarrow as pa
import pytest
from confluent_kafka import Producer

from tests.kafka.test_topics import CATCH_UP, archiving, numbers, sending
from tests.support.flows import jsonl, write_jsonl, write_parquet

NAN, INFINITY = float("nan"), float("inf")


@pytest.mark.parametrize(
    "more",
    [
        "timeout: 6m",
        "timeout: 2h",
        "timeout: 30d",
        "config: {group.protocol: consumer}",
        "config: {max.poll.interval.ms: 10000}",
        "config: {session.timeout.ms: 400000}",
        "config: {isolation.level: read_uncommitted}",
        "config: {ssl.ca.location: probe}",
    ],
)
def test_settings_that_work_for_both_ends(flow, new_topic, more):
    topic = new_topic()
    write_jsonl("in.jsonl", [{"n": 1}])
    for text in (sending(topic, more), archiving(topic, f"group: watchers, {more}")):
        result = flow(text, *CATCH_UP)
        assert result.status == 0, result.err
    assert (numbers(), topic.committed("watchers")) == ([1], [1])


@pytest.mark.parametrize("more", ["config: {topic.acks: 0}", "config_env: {acks: ACKS}"])
def test_a_sink_always_waits_for_confirmation(flow, mock, monkeypatch, more):
    monkeypatch.setenv("ACKS", "0")
    write_jsonl("in.jsonl", [{"n": 1}])
    result = flow(sending(topic := mock.topic(), more))
    assert (result.status != 0, "could be lost" in result.err, topic.rows()) == (True, True, [])


@pytest.mark.parametrize("wanted", [True, False])
def test_a_time_that_no_timestamp_holds_is_a_bad_row_if_it_is_wanted(flow, mock, wanted):
    topic, most = mock.topic(), (2**63 - 1) // 1000
    for n, ms in enumerate([1000, 2**62, most + 1, -(2**62), most, -1]):
        producer = Producer(topic.config)
        producer.produce(topic.name, f'{{"n": {n}}}', timestamp=ms)
        assert producer.flush(60) == 0
    more = "contract: N, metadata: {at: timestamp}" if wanted else "contract: N"
    result = flow(archiving(topic, more), *CATCH_UP)
    assert result.status == 0, result.err
    if not wanted:
        assert numbers() == list(range(6))
        return
    times = [(row["n"], row["at"]) for row in jsonl("out/rows.jsonl")]
    assert times == [(0, "1970-01-01T00:00:01Z"), (4, "294247-01-10T04:00:54.775Z"), (5, None)]
    bad = [(row["position"], "timestamp" in row["reason"]) for row in jsonl("out/bad.jsonl")]
    assert bad == [(f"partition 0, offset {n}", True) for n in (1, 2, 3)]


NESTED = {
    "list": ([[1.5], [], None, [None, NAN], [2.5]], None),
    "lists": ([[[1.5], None], [], None, [[], [0.5, INFINITY]], [[2.5]]], None),
    "fixed": ([[1.5], [0.5], [0.5], [NAN], [2.5]], pa.list_(pa.float32(), 1)),
    "record": ([{"x": 1.5}, {"x": None}, None, {"x": -INFINITY}, {"x": 2.5}], None),
    "records": ([[{"x": [1.5]}], [None], None, [{"x": [NAN]}], [{"x": []}]], None),
    "map": ([[("a", 1.5)], [], None, [("a", NAN)], []], pa.map_(pa.string(), pa.float64())),
}


@pytest.mark.parametrize("kind", NESTED)
def test_a_sink_rejects_nan_at_any_depth(flow, new_topic, kind):
    write_parquet("in.parquet", n=list(range(5)), x=pa.array(*NESTED[kind]))
    text = sending(topic := new_topic(), source="in.parquet")
    result = flow(text.replace("send.rejected,", "send.rejected, select_columns: [reason],"))
    assert result.status == 0, result.err
    assert [row["n"] for row in topic.rows()] == [0, 1, 2, 4]
    [bad] = jsonl("bad.jsonl")
    assert "x holds NaN or infinity" in bad["reason"]


def test_a_source_rejects_nan_inside_a_list(flow, new_topic):
    (topic := new_topic()).send(b'{"n": [1.5]}', b'{"n": [NaN]}', b'{"n": [1e999]}')
    assert flow(archiving(topic).replace("n: int", "n: list<float>"), *CATCH_UP).status == 0
    assert (numbers(), len(jsonl("out/bad.jsonl"))) == ([[1.5]], 2)
