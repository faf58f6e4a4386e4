"""Brokers that answer with errors: a transient one loses nothing, and a lasting one is named."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from confluent_kafka import KafkaError

from etlrelay_kafka.admin import Admin
from etlrelay_kafka.faults import TransientError
from tests.kafka.mock_cluster import Request, mock_cluster
from tests.kafka.streaming import streaming
from tests.kafka.test_topics import CATCH_UP, archiving, numbers, sending
from tests.support.commands import wait_for
from tests.support.flows import errors, write_jsonl

HANG_UP = KafkaError._TRANSPORT
NOT_LEADER, TIMED_OUT = KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.REQUEST_TIMED_OUT
DISK_ERROR = KafkaError.KAFKA_STORAGE_ERROR
CONNECTING = [(Request.API_VERSIONS, HANG_UP), (Request.METADATA, HANG_UP)]
READING = [
    (Request.LIST_OFFSETS, NOT_LEADER),
    (Request.LIST_OFFSETS, TIMED_OUT),
    (Request.LIST_OFFSETS, HANG_UP),
    (Request.FETCH, NOT_LEADER),
    (Request.FETCH, TIMED_OUT),
    (Request.FETCH, HANG_UP),
    (Request.FIND_COORDINATOR, KafkaError.COORDINATOR_NOT_AVAILABLE),
    (Request.OFFSET_COMMIT, KafkaError.NOT_COORDINATOR),
    (Request.OFFSET_COMMIT, TIMED_OUT),
]
WRITING = [
    (Request.INIT_PRODUCER_ID, KafkaError.COORDINATOR_LOAD_IN_PROGRESS),
    (Request.PRODUCE, NOT_LEADER),
    (Request.PRODUCE, TIMED_OUT),
    (Request.PRODUCE, KafkaError.NOT_ENOUGH_REPLICAS),
    (Request.PRODUCE, HANG_UP),
]
# Only so that the tests wait less.
HURRIED = "config: {fetch.error.backoff.ms: 20, retry.backoff.ms: 10}"


def each(faults):
    names = [f"{request.name}-{KafkaError(code).name()}" for request, code in faults]
    return pytest.mark.parametrize(("kind", "code"), faults, ids=names)


@pytest.fixture
def short_outages(monkeypatch):
    """As long as the timeout, which then need not be so short that a busy machine passes it."""
    monkeypatch.setattr("etlrelay_kafka.cluster._OUTAGE", 1)


def send_four(topic, sent):
    for partition in (0, 1):
        sent += (more := [len(sent), len(sent) + 1])
        topic.send(*({"n": n} for n in more), partition=partition)


@pytest.mark.slow
@pytest.mark.parametrize("resuming", [False, True], ids=["starting", "resuming"])
@each(CONNECTING + READING)
def test_a_source_outlasts_an_error_in_any_request(flow, mock, tmp_path, kind, code, resuming):
    send_four(topic := mock.topic(2), sent := [])
    if resuming:
        assert flow(archiving(topic), *CATCH_UP).status == 0
        send_four(topic, sent)
    shutil.copytree(".", before := tmp_path / "before")
    for point in itertools.count():
        for name in (".etlrelay", "out"):
            shutil.rmtree(name, ignore_errors=True)
        shutil.copytree(before, ".", dirs_exist_ok=True)
        text = archiving(topic, f"contract: N, group: g{point}, {HURRIED}")
        mock.fail(kind, code, after=point)
        result = flow(text, *CATCH_UP)
        failed = mock.has_failed(kind)
        mock.heal()
        assert (result.status, sorted(numbers())) == (0, sent), (point, result.err)
        assert topic.committed(f"g{point}") == [len(sent) // 2] * 2, (point, result.err)
        if not failed:
            break
    assert point > 0


@pytest.mark.slow
def test_an_error_does_not_move_the_start_of_a_stream_that_starts_from_now(flow, mock):
    for point in itertools.count():
        for name in (".etlrelay", "out"):
            shutil.rmtree(name, ignore_errors=True)
        send_four(topic := mock.topic(2), sent := [])
        text = archiving(topic, "contract: N, start: latest")
        mock.fail(Request.LIST_OFFSETS, NOT_LEADER, after=point)
        assert flow(text, *CATCH_UP).status == 0
        failed = mock.has_failed(Request.LIST_OFFSETS)
        mock.heal()
        send_four(topic, sent)
        assert (flow(text, *CATCH_UP).status, sorted(numbers())) == (0, sent[4:])
        if not failed:
            break


@pytest.mark.slow
@each(CONNECTING + WRITING)
def test_a_sink_outlasts_an_error_in_any_request(flow, mock, kind, code):
    write_jsonl("in.jsonl", rows := [{"n": n} for n in range(20)])
    for point in itertools.count():
        topic = mock.topic(2)
        mock.fail(kind, code, after=point)
        result = flow(sending(topic, f"key: n, {HURRIED}"))
        failed = mock.has_failed(kind)
        mock.heal()
        assert result.status == 0, (point, result.err)
        assert sorted(topic.rows(), key=lambda row: row["n"]) == rows
        if not failed:
            break
    assert point > 0


@pytest.mark.parametrize("text", [archiving, sending])
@pytest.mark.parametrize(
    "code", [KafkaError.LEADER_NOT_AVAILABLE, KafkaError.UNKNOWN_TOPIC_OR_PART]
)
def test_a_topic_that_is_not_ready_is_waited_for(flow, mock, text, code):
    def recover():
        wait_for(lambda: mock.has_failed(Request.METADATA))
        mock.call("topic_set_error", topic.name, 0)

    write_jsonl("in.jsonl", [{"n": 1}])
    (topic := mock.topic()).send({"n": 1})
    mock.call("topic_set_error", topic.name, code)
    mock.fail(Request.METADATA, 0, times=10)  # Only to count them.
    with ThreadPoolExecutor() as pool:
        pool.submit(recover)
        more = "timeout: 1m" if text is sending else "timeout: 1m, contract: N"
        result = flow(text(topic, more), *CATCH_UP)
    assert result.status == 0, result.err
    assert topic.rows() == [{"n": 1}] * 2 if text is sending else numbers() == [1]


@pytest.mark.slow
def test_a_stream_outlasts_errors_in_every_request_as_it_runs_and_resumes(mock, monkeypatch):
    with mock_cluster() as other:
        monkeypatch.setenv("OTHER_BROKERS", other.address)
        topic, copy, sent = mock.topic(2), other.topic(2), []
        text = f"""
            contracts: {{N: {{n: int}}}}
            datasets:
              in: {topic.dataset(f"contract: N, group: watchers, timeout: 2s, {HURRIED}")}
              out: {{type: file, path: out/rows.jsonl, mode: append}}
              copy: {copy.dataset(HURRIED).replace("KAFKA_BROKERS", "OTHER_BROKERS")}
            flows:
              main: [{{id: tap, read: in}}, write: out]
              copying: [from: tap, write: copy]
            """
        faults = [(mock, *fault) for fault in CONNECTING + READING]
        faults += [(other, *fault) for fault in CONNECTING + WRITING]
        with streaming(text) as stream:
            send_four(topic, sent)
            stream.until_rows(len(sent))
            for cluster, kind, code in faults:
                cluster.fail(kind, code)
                if (cluster, kind) == (mock, Request.FIND_COORDINATOR):
                    mock.fail(Request.OFFSET_COMMIT, KafkaError.NOT_COORDINATOR)  # So it looks.
                elif (cluster, kind) == (mock, Request.API_VERSIONS):
                    mock.fail(Request.FETCH, HANG_UP)  # So it connects again.
                if cluster is mock and (kind, code) in CONNECTING:
                    stream.until(lambda: mock.has_failed(kind))  # noqa: B023
                send_four(topic, sent)
                stream.until_rows(len(sent))
                stream.until(lambda: cluster.has_failed(kind))  # noqa: B023
            assert stream.stop() == 0, stream.err
        send_four(topic, sent)
        for kind, code in CONNECTING + WRITING:
            other.fail(kind, code)
        with streaming(text) as stream:
            stream.until_rows(len(sent))
            assert stream.stop() == 0, stream.err
        assert sorted(numbers()) == sorted(row["n"] for row in copy.rows()) == sent


@pytest.mark.slow
def test_a_stream_follows_its_partitions_to_another_broker(folder, monkeypatch):
    with mock_cluster(2) as mock:
        monkeypatch.setenv("KAFKA_BROKERS", mock.address)
        topic, sent = mock.topic(2), []
        with streaming(archiving(topic)) as stream:
            for leader in (1, 2, 1):
                for partition in (0, 1):
                    mock.call("partition_set_leader", topic.name, partition, leader)
                send_four(topic, sent)
                stream.until_rows(len(sent))
            assert stream.stop() == 0, stream.err
    assert sorted(numbers()) == sent


def assert_fails_naming(result, code):
    [error] = errors(result)
    assert (result.status, KafkaError(code).str() in error) == (4, True), error


@pytest.mark.slow
@pytest.mark.parametrize("resuming", [False, True], ids=["starting", "resuming"])
@each([(Request.LIST_OFFSETS, NOT_LEADER), (Request.FETCH, TIMED_OUT), (Request.FETCH, DISK_ERROR)])
def test_a_lasting_error_fails_a_source(flow, mock, short_outages, kind, code, resuming):
    send_four(topic := mock.topic(2), sent := [])
    if resuming:
        assert flow(archiving(topic), *CATCH_UP).status == 0
        send_four(topic, sent)
    mock.fail(kind, code, times=100_000)
    assert_fails_naming(flow(archiving(topic, "contract: N, timeout: 2s"), *CATCH_UP), code)
    mock.heal()
    assert (flow(archiving(topic), *CATCH_UP).status, sorted(numbers())) == (0, sent)


@pytest.mark.slow
def test_a_partition_with_no_leader_at_the_start_is_not_left_out(flow, mock):
    send_four(topic := mock.topic(2), sent := [])
    mock.call("partition_set_leader", topic.name, 1, -1)
    result = flow(archiving(topic, "contract: N, timeout: 2s"), *CATCH_UP)
    assert_fails_naming(result, KafkaError.LEADER_NOT_AVAILABLE)
    mock.call("partition_set_leader", topic.name, 1, 1)
    assert (flow(archiving(topic), *CATCH_UP).status, sorted(numbers())) == (0, sent)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "words"),
    [("disk", "Disk error"), ("no leader", "Leader not available"), ("down", "no broker in")],
)
def test_a_lasting_error_fails_a_stream_that_had_caught_up(flow, mock, short_outages, fault, words):
    def later():
        wait_for(lambda: (rows := Path("out/rows.jsonl")).exists() and rows.read_text())
        if fault == "disk":
            mock.fail(Request.FETCH, DISK_ERROR, times=100_000)
            topic.send({"n": 2})
        elif fault == "no leader":
            # The mock crashes on a fetch from a partition whose leader is really taken away.
            mock.call("topic_set_error", topic.name, KafkaError.LEADER_NOT_AVAILABLE)
        else:
            mock.call("broker_set_down", 1)

    (topic := mock.topic()).send({"n": 1})
    with ThreadPoolExecutor() as pool:
        pool.submit(later)
        result = flow(archiving(topic, "contract: N, timeout: 2s") + "checkpoint_every: 100ms")
    [error] = errors(result)
    assert (result.status, words in error, numbers()) == (4, True, [1]), error


@pytest.mark.slow
@each(
    [
        (Request.PRODUCE, KafkaError.NOT_ENOUGH_REPLICAS),
        (Request.PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED),
        (Request.INIT_PRODUCER_ID, KafkaError.COORDINATOR_LOAD_IN_PROGRESS),
        (Request.INIT_PRODUCER_ID, KafkaError.CLUSTER_AUTHORIZATION_FAILED),
    ]
)
def test_a_lasting_error_fails_a_sink(flow, mock, short_outages, kind, code):
    write_jsonl("in.jsonl", [{"n": 1}])
    mock.fail(kind, code, times=100_000)
    assert_fails_naming(flow(sending(mock.topic(), "timeout: 2s")), code)


@each(
    [
        (kind, KafkaError.TOPIC_AUTHORIZATION_FAILED)
        for kind in (Request.LIST_OFFSETS, Request.FETCH)
    ]
)
def test_a_refusal_is_not_retried(flow, mock, kind, code):
    (topic := mock.topic()).send({"n": 1})
    mock.fail(kind, code)
    assert_fails_naming(flow(archiving(topic), *CATCH_UP), code)


@pytest.mark.slow
@each(
    [(Request.OFFSET_COMMIT, code) for code in (TIMED_OUT, KafkaError.GROUP_AUTHORIZATION_FAILED)]
)
def test_a_group_that_takes_no_offsets_is_a_warning(flow, mock, kind, code):
    (topic := mock.topic()).send({"n": 1})
    mock.fail(kind, code, times=100_000)
    result = flow(archiving(topic, "contract: N, group: watchers, timeout: 2s"), *CATCH_UP)
    assert (result.status, numbers()) == (0, [1])
    assert 'The group "watchers" was not given the offsets' in result.err


def test_a_client_that_has_lost_the_group_is_replaced_for_good(flow, mock, monkeypatch):
    def commit(admin, group, offsets):
        clients.append(admin.client)
        if admin.client is clients[0]:
            raise TransientError("timed out")
        really_commit(admin, group, offsets)
        topic.send({"n": len(clients)} if len(clients) < 4 else b"the end")

    clients, really_commit = [], Admin.commit
    monkeypatch.setattr(Admin, "commit", commit)
    (topic := mock.topic()).send({"n": 1})
    text = archiving(topic, "contract: N, group: watchers, timeout: 1m", rejects=False)
    assert "not one JSON object" in errors(flow(text + "checkpoint_every: 100ms"))[0]
    assert clients[0] not in clients[1:]
    assert clients[1] is clients[2] is clients[3]


def test_the_producer_is_idempotent_unless_its_settings_rule_that_out(flow, mock):
    write_jsonl("in.jsonl", [{"n": 1}])
    for setting in ("", "enable.idempotence: false", "acks: 1", "retries: 0", "max.in.flight: 9"):
        mock.fail(Request.INIT_PRODUCER_ID, 0)
        result = flow(sending(topic := mock.topic(), f"config: {{{setting}}}"))
        assert (result.status, topic.rows()) == (0, [{"n": 1}]), result.err
        assert mock.has_failed(Request.INIT_PRODUCER_ID) == (not setting)
