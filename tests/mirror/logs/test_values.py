"""Values: every type, and those that the log leaves out."""

import json
import random
from pathlib import Path

import pytest
from pyarrow import parquet

from tests.mirror.test_postgres import VALUES
from tests.support.logs import AS_CHANGES, EVERY_TARGET, TO_POSTGRES, changes, large, write_log

TYPED = [
    *(("bigint", "-9223372036854775808"), ("numeric", "1.50"), ("numeric(40,3)", "-0.001")),
    *(("real", "0.1"), ("real", "NaN"), ("float8", "-Infinity"), ("float8", "1e-320")),
    *(("float8", "0.30000000000000004"), ("money", "12.34"), ("char(4)", "a"), ("text", "")),
    *(("text", "\ufeffé\n\\N\""), ("bytea", "\\x00ff"), ("boolean", "f"), ("date", "0001-01-01")),
    *(("time(3)", "23:59:59.5"), ("timetz", "12:00+03"), ("int[]", "{1,NULL}")),
    *(("timestamp", "9999-12-31 23:59:59.999999"), ("year[]", "{2000}")),
    *(("timestamptz", "1800-01-01 00:00+05"), ("interval", "1 year -2 days 03:00")),
    *(("uuid", "0" * 32), ("json", '{"b": 1,  "a": 1e2}'), ("jsonb", "null")),
    *(("text[]", '{"a,b","NULL"}'), ("timestamptz[]", '{"2024-01-01 00:00+05"}'), ("inet", "::1")),
    *(("tstzrange", "[2024-01-01,2024-06-01)"), ("mood", "ok"), ("year", "2000")),
    *(("pair", "(1,)"), ("bytea[]", '{"\\\\x01"}'), ("xml", "<a/>"), ("numeric[]", "{1.10}")),
]  # fmt: skip
ODD_SETTINGS = (
    *("TimeZone = 'Asia/Kathmandu'", "DateStyle = 'German'", "IntervalStyle = sql_standard"),
    *("bytea_output = escape", "extra_float_digits = -3", "default_transaction_read_only = on"),
)


def with_odd_settings(shop):
    name = shop.one("SELECT current_database()")
    shop.run(*(f"ALTER DATABASE {name} SET {setting}" for setting in ODD_SETTINGS))


def test_every_type_arrives_as_it_does_by_the_snapshot(shop, flow):
    columns = ", ".join(f"c{n} {kind}" for n, (kind, _) in enumerate(TYPED))
    shop.run(
        "CREATE TYPE mood AS ENUM ('ok')",
        "CREATE DOMAIN year AS int",
        "CREATE TYPE pair AS (a int, b int)",
        f"CREATE TABLE t (id int PRIMARY KEY, {columns})",
        f"INSERT INTO t VALUES (1, {', '.join(f'$${value}$$' for _, value in TYPED)}); "
        "INSERT INTO t VALUES (2)",
    )
    with_odd_settings(shop)
    text = """
        datasets:
          shop: {type: sql, connection_url_env: SHOP_URL, table_name: t, cdc: true}
          out: {type: file, path: out/, format: parquet, mode: append}
        flows: {f: [read: shop, write: out]}
    """
    for _ in range(2):
        result = flow(text, "run", "--until-caught-up")
        assert result.status == 0, result.err
        shop.run("SET TRANSACTION READ WRITE", "UPDATE t SET id = id")
    first, second = (parquet.read_table(file) for file in sorted(Path("out").glob("*.parquet")))
    assert first.schema == second.schema
    assert repr(first.sort_by("id").to_pylist()) == repr(second.sort_by("id").to_pylist())


@TO_POSTGRES
def test_between_two_servers_values_stay_as_they_are_spelt(shop, warehouse, catch_up, verify):
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(VALUES))
    shop.run(f"CREATE TABLE t (id timestamptz PRIMARY KEY, {columns})")
    with_odd_settings(shop)
    write_log()
    catch_up()
    values = ", ".join(f"'{value}'" for value in VALUES.values())
    rows = f"INSERT INTO t VALUES ('infinity', {values}), ('2024-01-01', {values})"
    shop.run("SET TRANSACTION READ WRITE", rows)
    catch_up()
    shop.run("SET TRANSACTION READ WRITE", "UPDATE t SET id = '-infinity' WHERE id = 'infinity'")
    assert (catch_up().loads(), verify().tables["t"]["rows_mirror"]) == ({"t": "log"}, 2)


def test_a_value_that_has_no_place_in_its_type_is_a_bad_row(shop, catch_up):
    shop.run("CREATE TABLE t (id int PRIMARY KEY, day date)")
    write_log()
    catch_up()
    shop.run("INSERT INTO t VALUES (1, 'infinity')")
    said = catch_up(status=4).err
    assert "the commit at 0/" in said
    assert "day is not a valid date" in said


DOCS = (
    "CREATE TABLE docs (id int PRIMARY KEY, n int, body text NOT NULL)",
    f"INSERT INTO docs SELECT id, 0, {large('id')} FROM generate_series(1, 3) id",
)


@EVERY_TARGET
@pytest.mark.parametrize("steps", ["", "derive: {size: length(body)}"])
def test_a_large_value_that_was_not_touched_stays(shop, warehouse, catch_up, verify, steps):
    shop.run(*DOCS)
    write_log(steps=steps)
    catch_up()
    shop.run("UPDATE docs SET n = 1", "UPDATE docs SET id = 4 WHERE id = 1")
    shop.run("UPDATE docs SET id = 1 WHERE id = 2", f"INSERT INTO docs VALUES (2, 0, {large(9)})")
    shop.run("UPDATE docs SET n = 2")
    after = catch_up()
    assert (after.loads(), after.err.count("warning")) == ({"docs": "log"}, 0)
    assert warehouse.rows("docs", "id, n, body") == shop.rows("docs")
    verify()


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_a_change_never_gets_a_later_large_value(shop, warehouse, catch_up, identity):
    shop.run(*DOCS, f"ALTER TABLE docs REPLICA IDENTITY {identity}")
    [(one,), (two,), _] = (row[1:] for row in shop.rows("docs", "id, body"))
    write_log(AS_CHANGES, mode="append")
    catch_up()
    shop.run("UPDATE docs SET n = 1 WHERE id < 3")
    shop.run("UPDATE docs SET body = 'new' WHERE id = 2")
    is_known = identity == "FULL"
    assert ("has replaced it" in catch_up().err) != is_known
    assert changes(warehouse, "docs", "id, body")[3:] == [
        ("update", 1, one),
        ("update", 2, two if is_known else None),
        ("update", 2, "new"),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_each_large_value_is_the_true_one_or_is_marked(shop, flow, seed):
    """A trigger keeps what the log would say if it left nothing out."""
    shop.run(
        "CREATE TABLE t (a int, b text, n int, x text, y text, PRIMARY KEY (a, b))",
        "CREATE TABLE truth (number serial, a int, x text, y text)",
        """CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               INSERT INTO truth (a, x, y) VALUES (NEW.a, NEW.x, NEW.y); RETURN NULL; END $$""",
        f"INSERT INTO t SELECT a, 'b', 0, {large('a')}, {large('-a')} FROM generate_series(1, 6) a",
        "CREATE TRIGGER note AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note()",
    )
    text = """
        datasets:
          shop: {type: sql, connection_url_env: SHOP_URL, table_name: t, cdc: true,
                 metadata: {op: operation, unchanged: unchanged}}
          out: {type: file, path: out.jsonl, mode: append}
        flows: {f: [read: shop, write: out]}
    """
    chance = random.Random(seed)
    for number in range(90):
        if not number % 30:
            assert flow(text, "run", "--until-caught-up").status == 0
        a, other, value = chance.randrange(1, 9), chance.randrange(1, 9), large(number + 10)
        free = f"NOT EXISTS (SELECT FROM t WHERE a = {other})"
        choices = [f"UPDATE t SET n = {number} WHERE a = {a}"] * 5
        choices += [f"UPDATE t SET a = {other} WHERE a = {a} AND {free}"] * 4
        choices += [f"UPDATE t SET {chance.choice('xy')} = {value} WHERE a = {a}"]
        choices += [f"INSERT INTO t SELECT {other}, 'b', 0, {value}, NULL WHERE {free}"]
        shop.run(chance.choice([*choices, f"DELETE FROM t WHERE a = {a}"]))
    assert "warning" not in flow(text, "run", "--until-caught-up").err
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    logged = [row for row in rows if row["op"] in ("insert", "update")]
    for row, (_, a, x, y) in zip(logged, sorted(shop.rows("truth")), strict=True):
        unknown = row["unchanged"] or ""
        expected = [a, None if "x" in unknown else x, None if "y" in unknown else y]
        assert [row["a"], row["x"], row["y"]] == expected
    assert 0 < sum(bool(row["unchanged"]) for row in logged) < len(logged)
    last = {row["a"]: (row["a"], row["x"], row["y"]) for row in logged}
    assert all(last.get(row[0], row) == row for row in shop.rows("t", "a, x, y"))


def test_a_large_key_is_found_though_it_was_not_touched(shop, warehouse, catch_up, verify):
    shop.run(
        "CREATE TABLE t (id text PRIMARY KEY, n int)",
        "ALTER TABLE t ALTER id SET STORAGE EXTERNAL",
        "INSERT INTO t VALUES (repeat('k', 2500), 0)",
    )
    write_log()
    catch_up()
    shop.run("UPDATE t SET n = 1")
    assert catch_up().loads() == {"t": "log"}
    verify()


def test_generated_columns_have_the_values_of_their_time(shop, warehouse, catch_up):
    shop.run(
        *DOCS,
        "ALTER TABLE docs ADD size text "
        "GENERATED ALWAYS AS ((n + length(body))::text || '%') STORED",
        "ALTER TABLE docs ADD one bool GENERATED ALWAYS AS (true) STORED",
    )
    write_log(AS_CHANGES + ", exclude_columns: [body]", mode="append")
    catch_up()
    shop.run("UPDATE docs SET n = 1 WHERE id = 1", "UPDATE docs SET n = 2 WHERE id = 1")
    shop.run("DELETE FROM docs WHERE id = 2", "UPDATE docs SET n = NULL WHERE id = 3")
    catch_up()
    found = warehouse.ask("SELECT id, size, one FROM docs WHERE op <> 'snapshot'")
    assert found == [(1, "4801%", 1), (1, "4802%", 1), (2, None, None), (3, None, 1)]


@TO_POSTGRES
def test_generated_columns_reach_a_mirror(shop, warehouse, catch_up, verify):
    shop.run(*DOCS, "ALTER TABLE docs ADD twice int GENERATED ALWAYS AS (n * 2) STORED")
    write_log()
    catch_up()
    shop.run("UPDATE docs SET n = id")
    assert catch_up().loads() == {"docs": "log"}
    verify()


def test_a_key_whose_digits_grow_still_finds_its_row(shop, catch_up, verify):
    shop.run(
        "CREATE TABLE t (id numeric PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 5), (2, 5)"
    )
    write_log()
    catch_up()
    shop.run("UPDATE t SET v = 6 WHERE id = 1", "UPDATE t SET id = 1e-32 WHERE id = 2")
    catch_up()
    verify()


def test_a_value_from_after_a_rewrite_is_not_given_to_an_earlier_change(shop, warehouse, catch_up):
    shop.run(*DOCS)
    write_log(AS_CHANGES, mode="append")
    catch_up()
    shop.run("UPDATE docs SET n = 1 WHERE id = 1")
    shop.run("ALTER TABLE docs ALTER body TYPE text USING 'rewritten'")
    assert "has replaced it" in catch_up().err
    assert changes(warehouse, "docs", "id, body")[3:] == [("update", 1, None)]


def test_a_generated_column_that_needs_its_table_is_read_from_it(shop, catch_up, verify):
    shop.run(*DOCS, "ALTER TABLE docs ADD home oid GENERATED ALWAYS AS (tableoid) STORED")
    write_log()
    catch_up()
    shop.run("UPDATE docs SET n = 1")
    assert catch_up().loads() == {"docs": "whole"}
    verify()
