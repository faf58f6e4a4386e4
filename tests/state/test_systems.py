"""Servers that fail over, or that are others under the same names."""

import itertools
import json
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
from confluent_kafka import Producer

from tests.support import servers
from tests.support.brokers import noida
from tests.support.commands import wait_for
from tests.support.databases import SERVERS, on, other_driver
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl
from tests.support.nights import CURSOR, FILES, OUTPUTS, deliver, held, write_flow
from tests.support.proxy import proxy_to


def sql(url, *statements):
    level = None if url.startswith("duckdb") else "AUTOCOMMIT"
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level=level)
    return servers.execute(engine, *statements)


def shop(server, *numbers):
    """The URL of a new database of that name."""
    sql(server, "CREATE DATABASE shop")
    url = f"{server.rpartition('/')[0]}/shop"
    sql(url, "CREATE TABLE src (n INTEGER)", *(f"INSERT INTO src VALUES ({n})" for n in numbers))
    return url


@pytest.mark.slow
@pytest.mark.parametrize(
    "start", [servers.new_postgres, servers.new_mariadb, servers.new_mysql], ids=SERVERS
)
def test_another_server_with_a_database_of_the_same_name(run, stops, monkeypatch, start):
    with start() as eu, start() as us:
        monkeypatch.setenv("SOURCE_URL", shop(eu, 1, 2))
        run(write_flow("p.yaml", CURSOR))
        monkeypatch.setenv("SOURCE_URL", shop(us, 0, 3))
        assert "warning" not in run(shutil.copy("p.yaml", "us.yaml")).err
        stops(saying="is in another system")
    assert held("table") == [0, 1, 2, 3]


@on(*SERVERS)
def test_another_database_on_the_same_server_may_be_a_restored_one(
    run, stops, monkeypatch, database_url
):
    monkeypatch.setenv("SOURCE_URL", database_url)
    sql(database_url, "CREATE TABLE src AS SELECT 1 AS n")
    run(write_flow("p.yaml", CURSOR))
    with servers.scratch_database(database_url) as restored:
        sql(restored, "CREATE TABLE src AS SELECT 1 AS n UNION SELECT 2")
        monkeypatch.setenv("SOURCE_URL", restored)
        stops(saying="saved for", follow="adopt")
        run()
    assert held("table") == [1, 2]


@on(*SERVERS)
def test_another_account_password_driver_or_address_changes_nothing(
    run, monkeypatch, engine, database_url
):
    sql(database_url, "CREATE TABLE src AS SELECT 1 AS n")
    monkeypatch.setenv("SOURCE_URL", database_url)
    run(write_flow("p.yaml", CURSOR))
    name, postgres = f"u{engine.url.database[-12:]}", engine.name == "postgresql"
    user = name if postgres else f"{name}@localhost"
    create = f"CREATE USER {user} {'PASSWORD' if postgres else 'IDENTIFIED BY'} 'hunter2'"
    sql(database_url, create, f"GRANT SELECT ON src TO {user}", "INSERT INTO src VALUES (2)")
    # Without TLS, Connector/Python gets into MySQL only once the server has cached the password.
    sql(engine.url.set(username=name, password="hunter2").render_as_string(False), "SELECT 1")
    with proxy_to(database_url) as proxy:
        url = sa.make_url(other_driver(proxy.url)).set(username=name, password="hunter2")
        monkeypatch.setenv("SOURCE_URL", url.render_as_string(hide_password=False))
        schema = "public" if postgres else url.database
        assert "warning" not in run(write_flow("p.yaml", CURSOR | {"schema": schema})).err
    assert held("table") == [1, 2]
    stored = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert (b"hunter2" in stored, name.encode() in stored, b"127.0.0.1" in stored) == (False,) * 3


@on("postgres")
def test_a_search_path_that_leads_to_another_table(run, stops, monkeypatch, database_url):
    sql(database_url, "CREATE SCHEMA us", "CREATE TABLE src AS SELECT 2 AS n")
    monkeypatch.setenv("SOURCE_URL", database_url)
    run(write_flow("p.yaml", CURSOR))
    monkeypatch.setenv("SOURCE_URL", f"{database_url}?options=-csearch_path=us,public")
    run()
    sql(database_url, "CREATE TABLE us.src AS SELECT 1 AS n")
    stops(saying="saved for another table")


@pytest.mark.slow
@pytest.mark.parametrize("withheld", [False, True], ids=["identifier", "no identifier"])
def test_postgres_fails_over(run, stops, monkeypatch, withheld):
    def as_reader(server):
        return f"{server.rpartition('/')[0]}/shop".replace("postgres@", "reader@")

    with servers.new_postgres() as primary, ExitStack() as later:
        url = shop(primary, 1)
        sql(url, "CREATE USER reader", "GRANT SELECT, INSERT ON src TO reader")
        if withheld:
            sql(url, "REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC")
        monkeypatch.setenv("SOURCE_URL", as_reader(primary))
        run(write_flow("p.yaml", CURSOR))
        run()
        standby = as_reader(later.enter_context(servers.new_postgres(copy_of=primary)))
        sql(standby, "INSERT INTO src VALUES (2)")
        monkeypatch.setenv("SOURCE_URL", standby)
        if withheld:  # Then only the address tells.
            stops(saying="is in another system", follow="adopt")
        assert "warning" not in run().err
    assert held("table") == [1, 2]


@contextmanager
def replica_of(primary):
    with servers.new_mariadb("--server-id=2") as replica:
        address = f"MASTER_HOST='127.0.0.1', MASTER_PORT={sa.make_url(primary).port}"
        sql(replica, f"CHANGE MASTER TO {address}, MASTER_USER='root'", "START SLAVE")
        yield replica


@pytest.mark.slow
def test_mariadb_fails_over_with_a_warning(run, monkeypatch):
    with (
        servers.new_mariadb("--server-id=1", "--log-bin") as primary,
        replica_of(primary) as replica,
    ):
        monkeypatch.setenv("SOURCE_URL", shop(primary, 1))
        run(write_flow("p.yaml", CURSOR))
        [(position,)] = sql(primary, "SELECT @@gtid_binlog_pos")
        wait_for(lambda: sql(replica, "SELECT @@gtid_slave_pos") == [(position,)])
        sql(replica, "STOP SLAVE", "RESET SLAVE ALL", "INSERT INTO shop.src VALUES (2)")
        monkeypatch.setenv("SOURCE_URL", f"{replica.rpartition('/')[0]}/shop")
        assert ["failed over" in run().err for _ in range(2)] == [True, False]
    assert held("table") == [1, 2]


@pytest.mark.slow
@on("duckdb", *SERVERS)
def test_a_kill_at_any_point_and_the_loss_of_the_state_folder(run, monkeypatch, database_url):
    monkeypatch.setenv("TARGET_URL", database_url)
    write_flow("p.yaml", FILES, ["table", "folder"])
    for point in itertools.count(1):
        deliver(point)
        status = run_with_fault("kill", point, "run", "p.yaml")
        shutil.rmtree(".etlrelay", ignore_errors=True)
        run()
        in_table = [n for (n,) in sql(database_url, "SELECT n FROM t ORDER BY n")]
        assert in_table == held("folder") == list(range(1, point + 1))
        if status == NO_FAULT_LEFT:
            break


def test_on_s3_files_may_be_respelt_and_a_folder_keeps_its_position(run, stops, bucket):
    bucket.put("in/1.csv", b"n\n1\n")
    parts = {
        "out": {"type": "file", "path": f"{bucket.url}/out/", "format": "jsonl", "mode": "append"}
    }
    run(write_flow("p.yaml", FILES | {"path": f"{bucket.url}/in/*.csv"}, parts))
    bucket.put("in/2.csv", b"n\n2\n")
    shutil.rmtree(".etlrelay")
    Path("p.yaml").unlink()
    storage = {"type": "s3", "bucket": bucket.name, "base_path": "in"}
    write_flow("q.yaml", FILES | {"path": "*.csv", "storage": storage}, parts)
    stops("q.yaml", saying="no longer there", follow="adopt")
    run("q.yaml")
    rows = [bucket.get(key) for key in bucket.keys() if key.startswith("out/part-")]  # noqa: SIM118
    assert rows == [b'{"n":1}\n', b'{"n":2}\n']


def test_a_folder_on_s3_is_finished_with_no_state_folder(run, bucket, die_at):
    out = {"type": "file", "path": f"{bucket.url}/out/", "format": "jsonl", "mode": "append"}
    write_flow("p.yaml", FILES, {"table": OUTPUTS["table"], "out": out})
    deliver(1)
    die_at("output_published")
    shutil.rmtree(".etlrelay")
    assert "its publication is now finished" in run().err
    rows = [bucket.get(key) for key in bucket.keys() if key.startswith("out/part-")]  # noqa: SIM118
    assert (held("table"), rows) == ([1], [b'{"n":1}\n'])


CATCH_UP = "p.yaml", "--until-caught-up"


def archive(topic):
    source = {"type": "kafka", "brokers_env": "KAFKA_BROKERS", "topic": topic.name}
    write_flow("p.yaml", source, ["log"])


def send(topic, numbers):
    topic.send(*({"n": n} for n in numbers))


@pytest.mark.parametrize("how", ["made anew", "on another broker"])
def test_another_topic_of_the_same_name(run, stops, cli, new_topic, monkeypatch, how):
    send(topic := new_topic(), range(10))
    archive(topic)
    run(*CATCH_UP)
    with ExitStack() as stack:
        if how == "made anew":
            topic.delete()
        else:
            monkeypatch.setenv("KAFKA_BROKERS", brokers := stack.enter_context(noida()))
            topic.config["bootstrap.servers"] = brokers
        topic.create()
        send(topic, range(10, 35))
        stops(*CATCH_UP, saying="state reset")
        assert cli("state", "reset", "p.yaml").status == 0
        run(*CATCH_UP)
    assert held("log") == list(range(35))


def test_a_copy_of_a_topic_in_another_cluster_can_be_adopted(run, stops, new_topic, monkeypatch):
    send(topic := new_topic(), range(3))
    archive(topic)
    run(*CATCH_UP)
    mock = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    for n in range(5):
        mock.produce(topic.name, json.dumps({"n": n}), partition=0)
    assert mock.flush(30) == 0
    [broker] = mock.list_topics(timeout=30).brokers.values()
    monkeypatch.setenv("KAFKA_BROKERS", f"{broker.host}:{broker.port}")
    stops(*CATCH_UP, saying="is in another system", follow="adopt")
    run(*CATCH_UP)
    assert held("log") == list(range(5))


@pytest.mark.parametrize("change", ["source", "file", "project"])
def test_open_windows_go_along_with_their_position(run, stops, new_topic, change):
    def flow(name):
        source = {
            "type": "kafka",
            "brokers_env": "KAFKA_BROKERS",
            "topic": topic.name,
            "contract": "Row",
        }
        window = {"column": "at", "size": "1d", "idle_after": "1ms"}
        steps = [{"window": window}, {"aggregate": {"columns": {"n": "max(n)", "all": "list(n)"}}}]
        contracts = {"Row": {"n": "int", "at": "timestamp"}}
        return write_flow("a/p.yaml", source, ["log"], name=name, steps=steps, contracts=contracts)

    topic = new_topic()
    topic.send({"n": 1, "at": "2026-01-01T01:00:00"})
    run(file := flow("in"), "--until-caught-up")
    topic.send({"n": 2, "at": "2026-01-01T02:00:00"}, {"n": 3, "at": "2026-01-02T01:00:00"})
    if change == "project":
        Path("etlrelay.yaml").write_text("version: 2")
    else:
        file = flow("renamed") if change == "source" else Path(file).rename("a/q.yaml")
        stops(file, "--until-caught-up", saying="position-conflict", follow="adopt")
    run(file, "--until-caught-up")
    assert [row["all"] for row in jsonl("a/log.jsonl")] == [[1, 2]]


@on(*SERVERS)
def test_an_account_that_may_only_insert_can_adopt_a_table(
    run, stops, monkeypatch, engine, database_url
):
    monkeypatch.setenv("TARGET_URL", database_url)
    deliver(1)
    run(write_flow("p.yaml"))
    name = f"w{engine.url.database[-12:]}"
    user = name if engine.name == "postgresql" else f"{name}@localhost"
    grants = (
        f"GRANT INSERT ON t TO {user}",
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON _etlrelay_state TO {user}",
    )
    sql(database_url, f"CREATE USER {user}", *grants, "DELETE FROM _etlrelay_state")
    monkeypatch.setenv("TARGET_URL", engine.url.set(username=name).render_as_string())
    deliver(2)
    stops(saying="has rows, but no record", follow="adopt")
    run()
    assert sql(database_url, "SELECT n FROM t ORDER BY n") == [(1,), (2,)]


def test_a_stream_that_starts_from_now_keeps_its_place_before_it_has_any_row(run, new_topic):
    send(topic := new_topic(), [0])
    source = {"type": "kafka", "brokers_env": "KAFKA_BROKERS", "topic": topic.name}
    source |= {"start": "latest", "contract": "Row"}
    write_flow("p.yaml", source, ["log"], contracts={"Row": {"n": "int"}})
    for n in (1, 2, 3):
        run(*CATCH_UP)
        shutil.rmtree(".etlrelay")
        send(topic, [n])
    assert held("log") == [1, 2]
