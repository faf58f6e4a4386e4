"""Values go in and come out exactly, or are rejected."""

import json
import math
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import servers
from tests.support.databases import MYSQLS, SERVERS, loading, on, other_driver, read_back, reading
from tests.support.flows import jsonl, parquet, write_jsonl, write_parquet
from tests.support.servers import EMBEDDED, execute

PARQUET = loading(source="in.parquet")
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8) | st.sampled_from(
    ["\\.", "\\N", "NULL", "\ufeff", "a\r\nb", "'", '"', "\\", "%s", ":x", "{,}", " ", "007"]
)


def decimals(precision, scale):
    digits = st.integers(1 - 10**precision, 10**precision - 1)
    return digits.map(lambda n: Decimal(f"{n}E-{scale}"))


VALUES = {
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.int32(): st.integers(-(2**31), 2**31 - 1),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32, allow_nan=False, allow_infinity=False).map(
        lambda x: x or 0.0
    ),
    pa.float64(): st.floats(allow_nan=False, allow_infinity=False),
    pa.decimal128(12, 6): decimals(12, 6),
    pa.decimal128(18, 0): decimals(18, 0),
    pa.decimal128(38, 20): decimals(38, 20),
    pa.string(): TEXT,
    pa.binary(): st.binary(max_size=8),
    pa.date32(): st.dates(),
    pa.time64("us"): st.times(),
    pa.timestamp("us"): st.datetimes(),
    pa.timestamp("us", "UTC"): st.datetimes().map(lambda one: one.replace(tzinfo=UTC)),
    pa.list_(pa.string()): st.lists(st.none() | TEXT, max_size=3),
    pa.list_(pa.int64()): st.lists(st.none() | st.integers(-9, 9), max_size=3),
    pa.struct({"a": pa.string()}): st.fixed_dictionaries({"a": st.none() | TEXT}),
}
VALUES = [
    *VALUES.items(),
    (pa.uuid(), st.uuids()),
    (pa.json_(), st.sampled_from(["1", '{"a": [1]}', '"x"'])),
]


@st.composite
def tables(draw):
    rows = draw(st.integers(0, 6))
    columns = {"id": pa.array(range(rows), pa.int64())}
    for index, (dtype, values) in enumerate(draw(st.lists(st.sampled_from(VALUES), max_size=9))):
        cells = draw(st.lists(st.none() | values, min_size=rows, max_size=rows))
        columns[f"c{index}"] = pa.array(cells, dtype)
    return pa.table(columns)


def meaning(cell, dtype):
    """What a cell stands for, in whichever way a database or its client writes that type."""
    if cell is None:
        return None
    if pa.types.is_nested(dtype) or dtype == pa.json_():
        return json.loads(cell) if isinstance(cell, str) else cell
    if pa.types.is_decimal(dtype) or dtype == pa.uint64():
        return Decimal(str(cell))
    if dtype == pa.float32():
        return pa.scalar(float(cell), pa.float32()).as_py()
    if dtype == pa.uuid():
        return uuid.UUID(str(cell))
    if isinstance(cell, timedelta):
        return (datetime.min + cell).time()
    if isinstance(cell, str) and pa.types.is_temporal(dtype):
        kind = {"date32[day]": date, "time64[us]": time}.get(str(dtype), datetime)
        cell = kind.fromisoformat(cell)
    if isinstance(cell, datetime) and dtype.tz:
        return cell if cell.tzinfo else cell.replace(tzinfo=UTC)
    return bytes(cell) if dtype == pa.binary() else cell


def meanings(rows, schema):
    return [
        [meaning(cell, dtype) for cell, dtype in zip(row, schema.types, strict=True)]
        for row in rows
    ]


def rows_of(table):
    return sorted(
        zip(*(column.to_pylist() for column in table.columns), strict=True), key=lambda r: r[0]
    )


@pytest.mark.slow
@settings(max_examples=40)
@given(tables())
def test_any_table_survives_a_round_trip(ok, engine, database_url, table):
    execute(engine, "DROP TABLE IF EXISTS t")
    pq.write_table(table, "in.parquet")
    ok(loading(source="in.parquet", routed=False))
    expected = meanings(rows_of(table), table.schema)
    as_text = engine.name == "postgresql"  # Its second client would parse a JSON string too.
    names = (f.name + "::text" * (as_text and f.type == pa.json_()) for f in table.schema)
    stored = read_back(database_url, f"SELECT {', '.join(names)} FROM t ORDER BY id")
    assert meanings(stored, table.schema) == expected
    ok(reading())
    assert meanings(rows_of(pq.read_table("out.parquet")), table.schema) == expected


@pytest.mark.parametrize("how", ["table_name: t", "query: SELECT * FROM t; -- all\n"])
@pytest.mark.parametrize("rows", [0, 3])
def test_columns_with_no_values_have_their_declared_types(ok, engine, how, rows):
    declared = "a BIGINT, b DECIMAL(12,6), c TEXT, d DATE, e DOUBLE PRECISION, f TIME"
    execute(engine, f"CREATE TABLE t ({declared})", *["INSERT INTO t (a) VALUES (NULL)"] * rows)
    ok(reading(how.replace("SELECT * FROM t; -- all\n", '"SELECT * FROM t; -- all"')))
    assert pq.read_schema("out.parquet").types == [
        *(pa.int64(), pa.decimal128(12, 6), pa.string()),
        *(pa.date32(), pa.float64(), pa.time64("us")),
    ]


def test_a_column_that_is_null_for_100_000_rows(ok):
    write_parquet(
        "in.parquet", n=pa.array([None] * 100_000 + [Decimal("1.5")], pa.decimal128(3, 1))
    )
    ok(PARQUET)
    ok(reading())
    assert pq.read_table("out.parquet") == pq.read_table("in.parquet")


def test_a_decimal_is_exact_as_text(ok, database_url):
    Path("in.csv").write_text("n\n81.654329\n5000000000.000001\n")
    ok(loading(source="in.csv", contract='{n: "decimal(16,6)"}'))
    text = "CHAR" if database_url.startswith("mysql") else "TEXT"
    found = read_back(database_url, f"SELECT CAST(n AS {text}) FROM t")
    assert found == [("81.654329",), ("5000000000.000001",)]
    ok(reading(out="out.csv"))
    assert Path("out.csv").read_text() == '"n"\n81.654329\n5000000000.000001\n'


def test_moments_do_not_depend_on_the_zone_of_the_server(ok, engine, database_url, monkeypatch):
    if engine.name == "postgresql":
        settings = ["timezone = 'America/Denver'", "datestyle = 'German'", "bytea_output = escape"]
        execute(engine, *(f"ALTER DATABASE {engine.url.database} SET {one}" for one in settings))
    elif engine.name == "mysql":
        monkeypatch.setenv("DB_URL", f"{database_url}?init_command=SET time_zone='-07:00'")
        execute(engine, "CREATE TABLE t (ts TIMESTAMP(6) NULL)")
    moments = ["2031-03-04T09:00:00+05:30"]
    moments += [] if engine.name == "mysql" else ["1800-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
    write_jsonl("in.jsonl", [{"ts": one} for one in moments])
    ok(loading(contract="{ts: timestamptz}", routed=False))
    seconds = {"sqlite": "unixepoch(ts)", "mysql": "UNIX_TIMESTAMP(ts)"}
    query = f"SELECT {seconds.get(engine.name, 'extract(epoch FROM ts)')} FROM t"
    assert read_back(database_url, query)[0] == (
        datetime(2031, 3, 4, 3, 30, tzinfo=UTC).timestamp(),
    )
    ok(reading())
    assert [row["ts"] for row in parquet("out.parquet")] == list(
        map(datetime.fromisoformat, moments)
    )


@pytest.mark.parametrize("other", [*EMBEDDED, *SERVERS])
def test_empty_text_null_and_their_lookalikes_stay_apart(ok, engine, other, request, monkeypatch):
    rows = [(1, ""), (2, None), (3, "\\."), (4, "NULL"), (5, "\\N"), (6, "😀")]
    execute(engine, "CREATE TABLE t (id INTEGER, s TEXT)")
    with engine.begin() as connection:
        connection.execute(
            sa.text("INSERT INTO t VALUES (:i, :s)"), [{"i": i, "s": s} for i, s in rows]
        )
    url = f"{other}:///other.db"
    if other not in EMBEDDED:
        scratch = servers.scratch_database(request.getfixturevalue(f"{other}_server"))
        url = scratch.__enter__()
        request.addfinalizer(lambda: scratch.__exit__(None, None, None))
    monkeypatch.setenv("OTHER_URL", url)
    ok("""
        datasets:
          in: {type: sql, connection_url_env: DB_URL, table_name: t}
          lone: {type: sql, connection_url_env: DB_URL, query: SELECT s FROM t ORDER BY id}
          out: {type: sql, connection_url_env: OTHER_URL, table_name: t}
          column: {type: file, path: out.jsonl}
        flows: {a: [read: in, write: out], b: [read: lone, write: column]}
    """)
    assert read_back(url, "SELECT * FROM t ORDER BY id") == rows
    assert [row["s"] for row in jsonl("out.jsonl")] == [s for _, s in rows]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["append", "upsert", "scd2"])
def test_odd_names_and_600_columns(ok, mode):
    names = ["order", 'a"b', "50%", "x:y", "%(z)s", "a`b", "a b", "a_b", "A.b", "?", "c1"]
    row = {name: index for index, name in enumerate(names)}
    row |= {f"text{index}": "x" for index in range(600 - len(names))}
    for value in ("x", "y")[: 1 + (mode != "append")]:
        write_jsonl("in.jsonl", [row | {"text0": value}])
        ok(loading(f'mode: {mode}, key: ["50%", "x:y"]', routed=False))
    ok(
        reading(
            'table_name: t, cursor: "50%"'.replace("t, cursor", "t, key: [order], cursor"),
            out="out.jsonl, mode: append",
        )
    )
    last = max(jsonl("out.jsonl"), key=lambda one: one["text0"])
    assert {name: last[name] for name in list(last)[:600]} == row | {"text0": value}


MAP = pa.map_(pa.string(), pa.float64())
NARROWING = [
    ("SMALLINT", [1, 70_000], ["duckdb", *SERVERS]),
    ("INTEGER", [2.0, 2.5], None),
    ("DECIMAL(5,2)", [Decimal("1.230"), Decimal("1.234")], None),
    ("DECIMAL(5,2)", [1.25, 1000.0], None),
    ("DECIMAL(30,2)", [Decimal("1.25"), Decimal("12345678901234567.89")], ["sqlite"]),
    ("DOUBLE PRECISION", [1, 2**53 + 1], None),
    ("DOUBLE PRECISION", [1.0, math.nan], ["sqlite", *MYSQLS]),
    ("FLOAT(24)", [1.1, 1.23456789012], ["duckdb", *SERVERS]),
    ("DOUBLE(6,2)", [1.25, 1.255], MYSQLS),
    ("VARCHAR(3)", ["abc", "abc "], SERVERS),
    ("CHAR(3)", ["ab", "ab "], MYSQLS),
    ("BINARY(2)", [b"ab", b"a"], MYSQLS),
    ("YEAR", [2024, 24], MYSQLS),
    ("VARCHAR(9) CHARACTER SET latin1", ["é", "😀"], MYSQLS),
    ("BOOLEAN", [1, 2], [*EMBEDDED, "postgres"]),
    ("DATE", [datetime(2026, 1, 2), datetime(2026, 1, 2, 3)], None),
    ("DATE", ["2026-01-02", "01/02/2026"], None),
    ("TIME(2)", [time(1, 2, 3, 450_000), time(1, 2, 3, 456_000)], SERVERS),
    ("DATETIME", [datetime(2026, 1, 2, 3), datetime(2026, 1, 2, 3, 0, 0, 1)], MYSQLS),
    ("TIMESTAMP", pa.array([1000, 1001], pa.timestamp("ns")), [*EMBEDDED, "postgres"]),
    ("NUMERIC(3,1)[]", [[1.5], [1.5, 1.55]], ["duckdb", "postgres"]),
    ("UUID", [str(uuid.UUID(int=7)), "seven"], ["duckdb", "postgres", "mariadb"]),
    ("UUID", ["abc", "007"], ["sqlite"]),
    ("JSON", ["{}", "{"], None),
    ("NUMERIC(5,-2)", [1200, 1234], ["postgres"]),
    ("money", ["1.230", "1.239"], ["postgres"]),
    ("name", ["x" * 63, "x" * 64], ["postgres"]),
    ("interval(0)", ["1 s", "1.6 s"], ["postgres"]),
    ("information_schema.yes_or_no[]", [["NO"], ["YES "]], ["postgres"]),
    ("ENUM('a', 'b ''c')", ["b 'c", "2"], ["duckdb", *MYSQLS]),
    ("SET('x', 'y')", ["x,y", "3"], MYSQLS),
    ("TIMESTAMP_S", [datetime(2026, 1, 2), datetime(2026, 1, 2, 0, 0, 0, 9)], ["duckdb"]),
    ("UTINYINT", [255, -1], ["duckdb"]),
    ("UHUGEINT", [1, -1], ["duckdb"]),
    ("BIGNUM", ["12", "1.5"], ["duckdb"]),
    ("INTERVAL", ["1 day", "0.0000001 seconds"], ["duckdb"]),
    ("INTEGER[2]", [[1, 2], [1]], ["duckdb"]),
    ("STRUCT(a INTEGER, b INTEGER[])", [{"b": [2.0]}, {"b": [1.7]}], ["duckdb"]),
    ("MAP(TEXT, INTEGER)", pa.array([[("a", 1.0)], [("a", 1.7)]], MAP), ["duckdb"]),
    ("TINYTEXT", ["x" * 255, "x" * 255 + " "], MYSQLS),
    ("TIMESTAMP NOT NULL DEFAULT now()", [datetime(2026, 1, 2, tzinfo=UTC), None], MYSQLS),
]


@pytest.mark.parametrize(
    ("database_url", "declared", "values"),
    [(kind, *case) for *case, kinds in NARROWING for kind in kinds or [*EMBEDDED, *SERVERS]],
    indirect=["database_url"],
)
def test_a_value_that_the_column_would_change_is_rejected(ok, engine, declared, values):
    execute(engine, f"CREATE TABLE t (id INTEGER, v {declared})")
    write_parquet("in.parquet", id=[1, 2], v=values)
    ok(PARQUET.replace("bad.jsonl", "bad.parquet"))
    assert execute(engine, "SELECT id FROM t") == [(1,)]
    assert pq.read_table("bad.parquet")["id"].to_pylist() == [2]


@on("postgres")
@pytest.mark.parametrize(
    ("declared", "value", "advice"),
    [
        ("timestamptz", datetime(2026, 1, 1), "which zone"),
        ("timestamp", datetime(2026, 1, 1, tzinfo=UTC), "which zone"),
        ("money", 1.234, "cast it"),
        ("text", b"\xff", "cast it"),
    ],
)
def test_a_column_that_would_need_a_guess_is_refused(flow, engine, declared, value, advice):
    execute(engine, f"CREATE TABLE t (v {declared})")
    write_parquet("in.parquet", v=[value])
    result = flow(PARQUET)
    assert (result.status, advice in result.err) == (3, True)


@on("postgres")
def test_a_name_that_would_be_cut_is_refused(flow):
    write_parquet("in.parquet", **{"é" * 32: [1]})
    assert "limit of 63 bytes" in flow(PARQUET).err


POSTGRES = """
    CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN cents AS numeric(6,2);
    CREATE TABLE t AS SELECT
        '0e37df36-f698-11e6-8dd4-cb9ced3df976'::uuid AS u, '{"a": 1.10}'::jsonb AS j,
        '{1,NULL}'::int[] AS ints, ARRAY['a,"b', 'NULL', NULL] AS texts,
        ARRAY['\\x00ff'::bytea] AS bs,
        ARRAY['2026-01-01 00:00Z'::timestamptz] AS ats, '\\x00ff'::bytea AS b, 'ok'::mood AS m,
        1.5::cents AS c, 12.345::numeric AS n, 1.5::numeric(50,10) AS wide,
        '1 mon 2 sec'::interval AS i, '10.0.0.1'::inet AS ip, 'NaN'::float8 AS f, 1.1::real AS r,
        ARRAY[gen_random_uuid()] AS us, ARRAY['{}'::jsonb] AS js
"""


@on("postgres")
def test_the_types_of_postgresql(ok, engine, database_url):
    with engine.begin() as connection:
        connection.exec_driver_sql(POSTGRES + "; CREATE TABLE same (LIKE t)")
    ok(reading())
    table = pq.read_table("out.parquet")
    assert table.schema.types == [
        *(
            pa.uuid(),
            pa.json_(),
            pa.list_(pa.int32()),
            pa.list_(pa.string()),
            pa.list_(pa.binary()),
        ),
        *(pa.list_(pa.timestamp("us", "UTC")), pa.binary(), pa.string(), pa.decimal128(6, 2)),
        *(pa.decimal128(38, 3), pa.decimal256(50, 10), pa.string(), pa.string()),
        *(pa.float64(), pa.float32(), pa.list_(pa.string()), pa.list_(pa.string())),
    ]
    assert table["texts"].to_pylist() == [['a,"b', "NULL", None]]
    ok(loading(source="out.parquet", routed=False).replace("table_name: t", "table_name: same"))
    assert read_back(database_url, "SELECT same::text FROM same") == read_back(
        database_url, "SELECT t::text FROM t"
    )


@on("postgres")
def test_uuids_go_through_steps_contracts_and_files(ok, engine):
    one = "0e37df36-f698-11e6-8dd4-cb9ced3df976"
    execute(engine, f"CREATE TABLE t AS SELECT '{one}'::uuid AS u FROM generate_series(1, 2)")
    steps = f"""deduplicate: {{by: u}}, where: "u = '{one}'", """
    steps += "aggregate: {by: u, columns: {n: count(*)}}"
    for contract in (None, "{u: text}"):
        ok(reading(out="out.csv", contract=contract).replace("write: out", f"{steps}, write: out"))
        assert Path("out.csv").read_text() == f'"u","n"\n"{one}",1\n'
    ok(
        reading(out="parts/, format: csv, mode: replace, partition_by: u").replace(
            "write: out", "derive: {n: '1'}, write: out"
        )
    )
    assert Path(f"parts/u={one}").is_dir()
    ok(
        reading().replace(
            "write: out", f"filter_rows: {{column: u, operator: '==', value: {one}}}, write: out"
        )
    )
    assert len(parquet("out.parquet")) == 2


UNREADABLE = [
    ("sqlite", "INTEGER", "1", "'n/a'"),
    ("sqlite", "INTEGER", "1", "1.5"),
    ("sqlite", "DATE", "'2026-01-02'", "20260102"),
    ("sqlite", "DATETIME", "'2026-01-02T03:04:05+05:30'", "'soon'"),
    ("sqlite", "DECIMAL(5,2)", "1.25", "1.255"),
    ("sqlite", "TEXT", "'a'", "x'ff'"),
    ("postgres", "numeric(5,2)", "1", "'NaN'"),
    ("postgres", "numeric", "1", "'Infinity'"),
    ("postgres", "timestamptz", "now()", "'infinity'"),
    ("postgres", "date", "now()", "'0044-03-15 BC'"),
    ("postgres", "time", "'23:00'", "'24:00'"),
    ("postgres", "int[]", "'{1}'", "'{{1},{2}}'"),
    *((kind, "DATE", "'2026-01-02'", "'0000-00-00'") for kind in MYSQLS),
    *((kind, "TIME", "'23:00'", "'-01:00'") for kind in MYSQLS),
]


@pytest.mark.parametrize(
    ("database_url", "declared", "good", "bad"), UNREADABLE, indirect=["database_url"]
)
def test_a_stored_value_that_its_type_cannot_hold_is_rejected(ok, engine, declared, good, bad):
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE t (id INTEGER, v {declared})")
        if engine.name == "mysql":  # So that it takes a zero date.
            connection.exec_driver_sql("SET sql_mode = ''")
        connection.exec_driver_sql(f"INSERT INTO t VALUES (1, {good}), (2, {bad}), (3, NULL)")
    ok(reading())
    assert [row["id"] for row in parquet("out.parquet")] == [1, 3]
    [rejected] = jsonl("bad.jsonl")
    assert (rejected["position"], rejected["violations"][0]["field"]) == ("row 2", "v")
    assert json.loads(rejected["input"])["v"] is not None


@on("sqlite")
def test_with_no_route_the_value_is_named(flow, engine):
    execute(engine, "CREATE TABLE t (n INTEGER)", "INSERT INTO t VALUES (1), ('n/a')")
    result = flow(reading().replace("b: [from: r.rejected, write: bad]", ""))
    assert (result.status, 'row 2: n is not a valid int (n = "n/a")' in result.err) == (4, True)


@on("sqlite")
def test_sqlite_columns_with_no_type_go_by_their_values(ok, engine):
    execute(engine, "CREATE TABLE t (a, b)", "INSERT INTO t VALUES (1, 1), (2.5, 'x')")
    result = ok(
        reading("query: 'SELECT a, b, a * :n AS c FROM t', parameters: {n: 2}, batch_size: 1")
    )
    assert parquet("out.parquet") == [{"a": 1, "b": "1", "c": 2}, {"a": 2.5, "b": "x", "c": 5}]
    assert 'every value of "b"' in result.err


@on(*MYSQLS)
@pytest.mark.parametrize("how", ["table_name: t", "query: SELECT * FROM t"])
def test_the_types_of_mariadb(ok, engine, how):
    declared = "(a TINYINT(1), b BIGINT UNSIGNED, c VARCHAR(4), d BIT(9), e INT AUTO_INCREMENT KEY)"
    rows = [(0, 2**64 - 1, "😀", 257, 0), (4, 0, "", 0, 1), (-3, 1, None, None, 2)]
    execute(engine, f"CREATE TABLE t {declared}", f"CREATE TABLE same {declared}")
    with engine.begin() as connection:
        connection.exec_driver_sql("SET sql_mode = NO_AUTO_VALUE_ON_ZERO")
        connection.exec_driver_sql("INSERT INTO t VALUES (%s, %s, %s, %s, %s)", rows)
    ok(reading(how))
    assert [tuple(row.values()) for row in parquet("out.parquet")] == rows
    ok(loading(source="out.parquet", routed=False).replace("table_name: t", "table_name: same"))
    assert execute(engine, "SELECT * FROM same") == execute(engine, "SELECT * FROM t")


@on(*MYSQLS)
def test_a_float_of_mariadb_keeps_its_digits_or_says_so(ok, engine):
    execute(engine, "CREATE TABLE t (f FLOAT)", "INSERT INTO t VALUES (16777216)")
    ok(reading())
    assert parquet("out.parquet") == [{"f": 16777216}]
    assert "six digits" in ok(reading("query: SELECT f FROM t")).err


@on(*MYSQLS)
@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES,EMPTY_STRING_IS_NULL"])
def test_text_stays_text_in_any_sql_mode(ok, engine, database_url, monkeypatch, mode):
    if "MariaDB" not in execute(engine, "SELECT version()")[0][0]:
        mode = mode.removesuffix(",EMPTY_STRING_IS_NULL")
    monkeypatch.setenv(
        "DB_URL", f"{database_url}?sql_mode={mode}&init_command=SET sql_mode='{mode}'"
    )
    execute(engine, "CREATE TABLE t (s TEXT, n TINYINT)")
    texts = ["\\", "'); DROP TABLE t; --", "\\'", "", "a\0b", "x"]
    write_parquet("in.parquet", s=texts)
    ok(PARQUET)
    assert [s for (s,) in execute(engine, "SELECT s FROM t")] == texts


@on(*SERVERS)
@pytest.mark.parametrize("mode", ["replace", "upsert", "scd2"])
def test_other_drivers_work_too(ok, database_url, monkeypatch, mode):
    monkeypatch.setenv("DB_URL", other_driver(database_url))
    row = {
        "id": 1,
        "n": Decimal("1.50"),
        "at": datetime(2026, 1, 2, 3, tzinfo=UTC),
        "b": b"\xff",
        "s": "%",
    }
    pq.write_table(pa.Table.from_pylist([row]), "in.parquet")
    for _ in range(2):
        ok(loading(f"mode: {mode}, key: id", source="in.parquet", routed=False))
    ok(reading())
    assert pq.read_table("out.parquet", columns=list(row)).to_pylist() == [row]


@on("postgres")
def test_a_database_that_only_sqlalchemy_knows(ok, database_url, engine, monkeypatch):
    monkeypatch.setattr("sqlalchemy.dialects.postgresql.psycopg.PGDialect_psycopg.name", "other")
    rows = [
        {"id": 1, "n": Decimal("1.50"), "day": date(2026, 1, 2), "s": None},
        {"id": 1, "n": None, "day": None, "s": "x"},
    ]
    pq.write_table(pa.Table.from_pylist(rows), "in.parquet")
    ok(loading("key: id", source="in.parquet"))
    assert [row["s"] for row in jsonl("bad.jsonl")] == ["x"]
    for options, expected in (
        ("mode: replace, key: id", rows[0]),
        ("mode: upsert, key: id", rows[1]),
    ):
        ok(loading(options, source="in.parquet"))
        ok(
            reading("table_name: t, cursor: id", out="parts/, format: parquet, mode: append"),
            "run",
            "--full-refresh",
            "--replace",
        )
        assert parquet("parts") == [expected]
