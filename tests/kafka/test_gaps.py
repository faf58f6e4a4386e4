"""Messages that are removed before they are read, and offsets that only look so."""

import json
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, Producer

from tests.kafka.mock_cluster import Request
from tests.kafka.streaming import streaming
from tests.kafka.test_topics import CATCH_UP, archiving, numbers
from tests.support.commands import wait_for
from tests.support.flows import errors, jsonl

SKIP = "contract: N, on_gap: skip"


def send(topic, *values, **where):
    topic.send(*({"n": n} for n in values), **where)


def warnings(text):
    return [line for line in text.splitlines() if "warning" in line]


def test_a_gap_stops_the_run_until_it_is_skipped(flow, apache_topic):
    topic = apache_topic(3)
    for partition in range(3):
        send(topic, partition * 10, partition=partition)
    assert flow(archiving(topic), *CATCH_UP).status == 0
    for partition in range(3):
        send(topic, *(partition * 10 + n for n in (1, 2, 3)), partition=partition)
    topic.remove_before(1, partition=0)  # Only what has been read.
    topic.remove_before(3, partition=1)
    result = flow(archiving(topic), *CATCH_UP)
    [error] = errors(result)
    assert (result.status, len(numbers())) == (4, 3)
    assert ("offsets 1 to 2 of partition 1," in error, "on_gap: skip" in error) == (True, True)

    result = flow(archiving(topic, SKIP), *CATCH_UP)
    [warning] = warnings(result.err)
    assert (result.status, "offsets 1 to 2 of partition 1," in warning) == (0, True)
    send(topic, 14, partition=1)
    result = flow(archiving(topic), *CATCH_UP)
    assert (result.status, warnings(result.err)) == (0, [])
    assert sorted(numbers()) == [0, 1, 2, 3, 10, 13, 14, 20, 21, 22, 23]


def test_a_gap_that_retention_leaves_at_the_end_is_skipped_once(flow, apache_topic):
    topic = apache_topic(settings={"retention.ms": "86400000"})
    assert flow(archiving(topic, "contract: N, start: latest"), *CATCH_UP).status == 0
    producer = Producer(topic.config)
    producer.produce(topic.name, '{"n": 1}', timestamp=1000)
    assert producer.flush(60) == 0
    wait_for(lambda: topic.first_offset() == 1)
    assert flow(archiving(topic), *CATCH_UP).status == 4
    assert "offsets 0 to 0 of partition 0" in flow(archiving(topic, SKIP), *CATCH_UP).err
    result = flow(archiving(topic), *CATCH_UP)
    assert (result.status, warnings(result.err)) == (0, [])


def test_what_was_removed_before_the_first_run_is_no_gap(flow, apache_topic):
    send(topic := apache_topic(), 0, 1)
    topic.remove_before(1)
    result = flow(archiving(topic), *CATCH_UP)
    assert (result.status, warnings(result.err), numbers()) == (0, [], [1])


def test_a_partition_that_is_added_later_may_have_a_gap_at_its_start(flow, apache_topic):
    send(topic := apache_topic(), 0)
    assert flow(archiving(topic), *CATCH_UP).status == 0
    topic.add_partition()
    send(topic, 1, 2, partition=1)
    topic.remove_before(1, partition=1)
    assert "offsets 0 to 0 of partition 1" in errors(flow(archiving(topic), *CATCH_UP))[0]
    assert (flow(archiving(topic, SKIP), *CATCH_UP).status, numbers()) == (0, [0, 2])


def test_the_option_is_no_part_of_what_is_stored(flow, new_topic):
    send(topic := new_topic(), 1)
    stored = []
    for more in ("contract: N", SKIP):
        assert flow(archiving(topic, more), *CATCH_UP, "--full-refresh", "--replace").status == 0
        state = json.loads(Path(".etlrelay/p.yaml/default/state.json").read_text())
        del state["positions"]["saved=about"]["publication"]  # Each run has its own.
        stored.append(state["positions"])
    assert stored[0] == stored[1]


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["stop", "skip"])
def test_a_gap_that_opens_during_a_run(mock, choice):
    send(topic := mock.topic(2), 0)
    with streaming(archiving(topic, f"contract: N, on_gap: {choice}")) as stream:
        stream.until_rows(1)
        mock.fail(Request.FETCH, KafkaError.NOT_LEADER_FOR_PARTITION, times=100_000)
        send(topic, 1, 2, 3)
        send(topic, 10, partition=1)
        assert mock.call("partition_delete_records", topic.name, 0, 3) == 0
        mock.fail(Request.LIST_OFFSETS, KafkaError.NOT_LEADER_FOR_PARTITION)
        mock.call("clear_request_errors", Request.FETCH)
        if choice == "skip":
            stream.until_rows(3)
            assert (stream.stop(), sorted(numbers())) == (0, [0, 3, 10])
        else:
            assert (stream.status(), "on_gap: skip" in stream.err) == (4, True)
            assert 3 not in numbers()
    assert stream.err.count("offsets 1 to 2 of partition 0") == 1


@pytest.mark.slow
def test_a_gap_that_opens_during_a_run_on_apache_kafka(apache_topic):
    send(topic := apache_topic(), 0)
    with streaming(archiving(topic, SKIP)) as stream:
        stream.until_rows(1)
        with stream.frozen():
            send(topic, 1)  # It may be the answer to a fetch that was already waiting.
            send(topic, 2, 3)
            topic.remove_before(3)
        stream.until(lambda: '"n":3' in Path("out/rows.jsonl").read_text())
        assert stream.stop() == 0
    assert numbers() in ([0, 3], [0, 1, 3], [0, 1, 2, 3])
    if len(numbers()) < 4:
        assert f"offsets {len(numbers()) - 1} to 2 of partition 0" in stream.err


def test_an_offset_that_is_refused_though_nothing_was_removed_is_no_gap(flow, mock):
    send(topic := mock.topic(), 0)
    mock.fail(Request.FETCH, KafkaError.OFFSET_OUT_OF_RANGE)
    result = flow(archiving(topic, SKIP), *CATCH_UP)
    assert (result.status, "no longer goes on from offset 0" in result.err) == (4, True)


@pytest.mark.parametrize(("count", "words"), [(1, "now ends at 1"), (5, "is not the message")])
def test_a_topic_that_is_made_anew_is_no_gap(flow, apache_topic, count, words):
    send(topic := apache_topic(), 0, 1, 2)
    assert flow(archiving(topic, SKIP), *CATCH_UP).status == 0
    topic.delete()
    topic.create()
    send(topic, *range(10, 10 + count))
    result = flow(archiving(topic, SKIP), *CATCH_UP)
    assert (result.status, words in result.err, numbers()) == (4, True, [0, 1, 2])


@pytest.mark.slow
def test_what_compaction_removes_is_no_gap(flow, apache_topic):
    settings = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = apache_topic(settings=settings)
    send(topic, 0, key="a")
    assert flow(archiving(topic), *CATCH_UP).status == 0
    send(topic, 1, 2, 3, key="a")
    send(topic, 4, key="b")

    def compacted():
        send(topic, -1, key="filler")  # The last segment is never compacted.
        return [row["n"] for row in topic.rows()][:2] == [3, 4]

    wait_for(compacted)
    result = flow(archiving(topic), *CATCH_UP)
    assert (result.status, warnings(result.err)) == (0, [])
    assert [n for n in numbers() if n >= 0] == [0, 3, 4]


@pytest.mark.slow
def test_markers_and_aborted_messages_are_no_gap(flow, apache_topic):
    def transaction(number, end):
        producer.begin_transaction()
        producer.produce(topic.name, json.dumps({"n": number}))
        assert producer.flush(60) == 0
        end(60)

    def catches_up_to(offset):
        # The broker writes the marker after it has answered.
        def caught_up():
            result = flow(archiving(topic, "contract: N, group: watchers"), *CATCH_UP)
            assert (result.status, warnings(result.err)) == (0, [])
            return topic.committed("watchers") == [offset]

        wait_for(caught_up)

    topic = apache_topic()
    producer = Producer(topic.config | {"transactional.id": topic.name})
    producer.init_transactions(60)
    transaction(0, producer.commit_transaction)
    catches_up_to(2)
    transaction(1, producer.abort_transaction)
    catches_up_to(4)
    topic.remove_before(4)
    transaction(2, producer.abort_transaction)
    transaction(3, producer.commit_transaction)
    catches_up_to(8)
    assert (numbers(), jsonl("out/bad.jsonl")) == ([0, 3], [])
