"""What only PostgreSQL has: exact types, partitions, and one snapshot for all tables."""

import uuid

import pytest
import sqlalchemy as sa

from tests.support.mirrors import between, write_mirror

pytestmark = between(("postgres", "postgres"))

VALUES = {
    "smallint": "1",
    "numeric": "1.50",
    "numeric(8,3)": "NaN",
    "real": "0.1",
    "double precision": "-Infinity",
    "money": "12.34",
    "character(4)": "a",
    "character varying(7)": "x\ty\\",
    "text": "",
    "bytea": "\\x00ff",
    "boolean": "t",
    "date": "0044-03-15 BC",
    "time(3) without time zone": "24:00",
    "time with time zone": "12:00+03",
    "timestamp(0) without time zone": "infinity",
    "timestamp with time zone": "2024-01-01 00:00+05",
    "interval": "1 year -2 days 03:00",
    "uuid": str(uuid.UUID(int=1)),
    "json": '{"b": 1,  "a": 1e2}',
    "jsonb": "null",
    "integer[]": "[0:1][1:2]={{1,2},{3,NULL}}",
    "text[]": '{"a,b","NULL"}',
    "inet": "10.0.0.0/8",
    "bit(3)": "101",
    "int4range": "[1,5)",
    "tsvector": "a:1 b:2",
    "point": "(1,2)",
}
TYPES = """
    SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = 't'::regclass AND attnum > 0
"""


def test_types_and_values_stay_as_they_are(shop, warehouse, night):
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(VALUES))
    values = ", ".join(f"'{value}'" for value in VALUES.values())
    shop.run(f"CREATE TABLE t (id int PRIMARY KEY, v timestamptz, {columns})")
    write_mirror("cursor: v")
    for number in (1, 2):
        shop.run(f"INSERT INTO t VALUES ({number}, now(), {values})")
        after = night()
        assert warehouse.ask("SELECT t::text FROM t") == shop.ask("SELECT t::text FROM t")
    assert (after.loads(), after.err.count("notice")) == ({"t": "incremental"}, 0)
    assert warehouse.ask(TYPES) == shop.ask(TYPES)
    night(command="verify")


def test_types_stay_through_steps(shop, warehouse, night):
    shop.run(
        "CREATE TABLE t (a varchar(7), b numeric, c inet, d json, e timestamp(0), f uuid[], g int)",
        "INSERT INTO t VALUES ('a', 1.5, '10.0.0.1', '{}', '2024-01-01', '{}', 1)",
    )
    write_mirror(steps="where: g > 0")
    night()
    assert warehouse.ask(TYPES) == shop.ask(TYPES)
    assert "changes column" not in night().err
    night(command="verify")


@pytest.mark.parametrize("target_has_them", [False, True])
def test_types_of_the_users_own(shop, warehouse, night, target_has_them):
    own = "CREATE TYPE mood AS ENUM ('ok')", "CREATE DOMAIN year AS int CHECK (VALUE > 1900)"
    shop.run(
        *own,
        "CREATE TABLE t (a mood, b mood[], c year)",
        "INSERT INTO t VALUES ('ok', '{ok}', 2000)",
    )
    warehouse.run(*own * target_has_them)
    write_mirror()
    night()
    plain = [("a", "text"), ("b", "text[]"), ("c", "integer")]
    assert warehouse.ask(TYPES) == (shop.ask(TYPES) if target_has_them else plain)
    assert "notice" not in night().err
    night(command="verify")


def test_a_partitioned_table_is_one_table_and_a_view_has_to_be_named(shop, warehouse, night):
    shop.run(
        "CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id)",
        "CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE p2 PARTITION OF p DEFAULT",
        "INSERT INTO p VALUES (1, 1), (11, 2)",
        "CREATE TABLE parent (id int PRIMARY KEY)",
        "CREATE TABLE heir () INHERITS (parent)",
        "INSERT INTO parent VALUES (1); INSERT INTO heir VALUES (1)",
        "CREATE VIEW named AS SELECT 1 AS x",
        "CREATE VIEW unnamed AS SELECT 1 AS x",
    )
    write_mirror("cursor: v", tables='["*", named]')
    assert "warning" not in night().err
    shop.run("DROP TABLE p1")
    night()
    assert warehouse.tables() == ["heir", "named", "p", "parent"]
    assert (warehouse.rows("p"), warehouse.rows("parent")) == ([(11, 2)], [(1,), (1,)])


def test_a_refused_row_or_a_late_failure_leaves_the_old_rows(shop, warehouse, night):
    shop.run("CREATE TABLE t AS SELECT 1 AS x")
    write_mirror()
    night()
    shop.run("INSERT INTO t SELECT generate_series(2, 400000)")
    warehouse.run("ALTER TABLE t ADD CONSTRAINT small CHECK (x < 5)")
    assert 'violates check constraint "small"' in night(status=4).tables["t"]["error"]
    warehouse.run("ALTER TABLE t DROP CONSTRAINT small")
    write_mirror("min_rows: 500000")
    assert "min_rows" in night(status=4).tables["t"]["error"]
    assert warehouse.rows("t") == [(1,)]


def test_names_that_differ_only_in_case_are_two_tables(shop, warehouse, night):
    shop.run('CREATE TABLE "T" AS SELECT 1 AS x', "CREATE TABLE t AS SELECT 2 AS x")
    write_mirror()
    night()
    assert (warehouse.rows("T"), warehouse.rows("t")) == ([(1,)], [(2,)])


MEDDLING = """
    import os
    import sqlalchemy as sa
    from etlrelay.hooks import hookimpl

    @hookimpl
    def etlrelay_event(event):
        if event.kind == "run_succeeded" and event.details["table"] == "a":
            with sa.create_engine(os.environ["SHOP_URL"], poolclass=sa.NullPool).begin() as db:
                db.exec_driver_sql(os.environ["MEANWHILE"])
"""


@pytest.mark.parametrize(
    ("meanwhile", "rows", "warns"),
    [
        ("INSERT INTO b VALUES (2)", [(1,)], False),
        ("TRUNCATE b; INSERT INTO b VALUES (2)", [(2,)], True),
        ("ALTER TABLE b ALTER x TYPE bigint", [(1,)], True),
        (
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND state = 'idle in transaction'",
            [(1,)],
            True,
        ),
    ],
)
def test_all_tables_are_read_as_of_one_moment(
    shop, warehouse, night, install_plugin, monkeypatch, meanwhile, rows, warns
):
    install_plugin("meddler", "[etlrelay.hooks]\nmeddler = meddler", MEDDLING)
    monkeypatch.setenv("MEANWHILE", meanwhile)
    shop.run("CREATE TABLE a AS SELECT 1 AS x", "CREATE TABLE b AS SELECT 1 AS x")
    write_mirror()
    assert ("a later moment" in night("--jobs", "1").err) == warns
    assert warehouse.rows("b") == rows


@pytest.fixture
def as_reader(shop, monkeypatch):
    """Have the runs read the shop through an account with these grants and few connections."""
    name = f"u{uuid.uuid4().hex[:12]}"
    shop.run(f"CREATE USER {name} PASSWORD 'pw-of-tests' CONNECTION LIMIT 3")
    url = sa.make_url(shop.url).set(username=name, password="pw-of-tests")
    monkeypatch.setenv("SHOP_URL", url.render_as_string(hide_password=False))
    yield lambda *grants: shop.run(*(f"GRANT {grant} TO {name}" for grant in grants))
    shop.run(f"DROP OWNED BY {name}", f"DROP USER {name}")


def test_connections_are_bounded_by_jobs(shop, warehouse, night, as_reader):
    shop.run(*(f"CREATE TABLE t{n} AS SELECT {n} AS x" for n in range(20)))
    as_reader("SELECT ON ALL TABLES IN SCHEMA public")
    write_mirror("retries: 0")
    night("--jobs", "2")
    assert len(warehouse.tables()) == 20


def test_an_excluded_column_is_never_selected(shop, warehouse, night, as_reader):
    shop.run(
        "CREATE TABLE users (id int PRIMARY KEY, secret text, v int)",
        "INSERT INTO users VALUES (1, 's', 1), (2, 's', 2)",
        "CREATE TABLE hidden (x int)",
    )
    as_reader("SELECT (id, v) ON users")
    write_mirror("cursor: v, per_table: {users: {exclude_columns: [secret]}}")
    for _ in range(2):
        assert "permission denied" in night(status=4).tables["hidden"]["error"]
    assert warehouse.rows("users") == [(1, 1), (2, 2)]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t ALTER n TYPE int USING n * 100",
        "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'",
        "CREATE TABLE x (LIKE t INCLUDING ALL); INSERT INTO x SELECT id, m, -n, v FROM t; "
        "DROP TABLE t; ALTER TABLE x RENAME TO t",
    ],
)
def test_values_that_ddl_has_changed_arrive(shop, warehouse, night, change):
    shop.run(
        "CREATE TYPE mood AS ENUM ('ok')",
        "CREATE TABLE t (id int PRIMARY KEY, m mood, n int, v int)",
        "INSERT INTO t VALUES (1, 'ok', 1, 1), (2, 'ok', 2, 2)",
    )
    write_mirror("cursor: v")
    night()
    shop.run(change)
    night()
    assert warehouse.rows("t") == shop.rows("t")
    shop.run("ALTER TYPE mood ADD VALUE 'new'")
    assert night().loads() == {"t": "incremental"}


def test_rows_that_row_security_hides_are_warned_of(shop, night, as_reader):
    shop.run("CREATE TABLE t AS SELECT 1 AS x", "ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    as_reader("SELECT ON t")
    write_mirror()
    assert "row security hides" in night().err
    assert "row security hides" in night(command="verify").err
