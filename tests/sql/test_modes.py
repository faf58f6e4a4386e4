"""append, replace, upsert and scd2, and the rows that a database refuses."""

import json
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.databases import MYSQLS, SERVERS, loading, on, write_batches
from tests.support.flows import jsonl, write_jsonl, write_parquet
from tests.support.servers import execute

ROW = "{id: optional int, s: optional text}"
CHANGE = "{id: int, s: optional text, v: optional int, gone: optional bool}"
both_ways = pytest.mark.parametrize("apart", [False, True], ids=["one batch", "a batch a row"])


@pytest.fixture
def load(ok, engine):
    """Write rows with these options, and give what the table then holds."""

    def run(options, *rows, apart=False, contract=ROW, columns="id, s"):
        write_batches(("id", "s", "v", "gone")[: contract.count(":")], rows, apart=apart)
        ok(loading(options, source="in/*.jsonl", contract=contract))
        return execute(engine, f"SELECT {columns} FROM t ORDER BY id")

    return run


def reasons():
    return [(row["id"], row["reason_code"]) for row in jsonl("bad.jsonl")]


@both_ways
def test_the_last_row_of_a_key_wins_and_a_null_key_is_rejected(load, apart):
    upsert = "mode: upsert, key: id"
    assert load(upsert, (7, "new"), (None, "x"), (7, "paid"), apart=apart) == [(7, "paid")]
    assert reasons() == [(None, "required")]
    assert load(upsert, (8, None), (7, "PAID"), apart=apart) == [(7, "PAID"), (8, None)]


def test_upsert_keeps_other_columns_and_needs_no_index(load, engine):
    execute(
        engine,
        "CREATE TABLE t (id INT, s TEXT, o INT DEFAULT 5)",
        "INSERT INTO t VALUES (1, 'a', 9)",
    )
    found = load("mode: upsert, key: id", (1, "b"), (2, "c"), columns="*")
    assert found == [(1, "b", 9), (2, "c", 5)]


def test_keys_of_text_differ_by_case_and_space_in_a_new_table(load):
    rows = [(1, "a"), (2, "A"), (3, "a "), (4, "á")]
    assert load("mode: upsert, key: s", *rows) == rows


@on(*MYSQLS)
def test_keys_that_the_collation_makes_equal_are_one_key(load, engine):
    execute(
        engine, "CREATE TABLE t (id INT, s VARCHAR(9) PRIMARY KEY)", "INSERT INTO t VALUES (0, 'a')"
    )
    assert load("mode: upsert, key: s", (1, "a"), (2, "A")) == [(2, "a")]
    assert reasons() == []


@both_ways
def test_a_clash_on_another_unique_column_overwrites_nothing(load, engine, apart):
    execute(engine, "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9) UNIQUE)")
    rows = [(1, "a"), (2, "b"), (3, "a"), (2, "a")]
    assert load("mode: upsert, key: id", *rows, apart=apart) == rows[:2]
    assert reasons() == [(3, "refused"), (2, "refused")]


CHANGES = st.tuples(
    st.integers(1, 3), st.sampled_from(["a", "A", None]), st.integers(0, 3), st.booleans()
)


def pinned(first, second=(), *, apart, newer=False):
    return example([first, second], apart, newer, False)


@pytest.mark.slow
@settings(max_examples=60)
# An older row in a later batch does not bring back a deleted key.
@pinned([(1, "a", 2, True), (1, "a", 1, False)], apart=True, newer=True)
# Within a batch the newest row wins, not the last.
@pinned([(1, "a", 2, False), (1, "A", 1, False)], apart=False, newer=True)
# A key that one run adds and then deletes leaves no version.
@pinned([(1, "a", 0, False), (1, "a", 0, True)], apart=True)
# A key that one run changes twice gets one version, and none if it is changed back.
@pinned([(1, "a", 0, False), (1, "A", 0, False)], apart=True)
@pinned([(1, "a", 0, False)], [(1, "A", 0, False), (1, "a", 0, False)], apart=True)
# Of two rows that are equally new, the later wins.
@pinned([(1, "a", 1, False)], [(1, "A", 1, False)], apart=False, newer=True)
@given(
    st.lists(st.lists(CHANGES, max_size=5), min_size=2, max_size=2),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
@pytest.mark.parametrize("mode", ["upsert", "scd2"])
def test_any_changes_give_what_taking_them_one_by_one_would(
    load, engine, mode, runs, apart, newer, missing
):
    execute(engine, "DROP TABLE IF EXISTS t")
    options = f"mode: {mode}, key: id, delete_when: gone, delete_missing: {missing}"
    options += ", newer_by: v" * newer
    current, versions = {}, []
    for rows in runs:
        before = dict(current)
        stored = versions if mode == "scd2" else current.values()
        newest = {key: v for key, _, v in sorted(stored, key=lambda row: row[2])}
        for key, s, v, gone in rows:
            if not (newer and v < newest.get(key, v)):
                newest[key] = v
                current.pop(key, None) if gone else current.update({key: (key, s, v)})
        current = {k: row for k, row in current.items() if not missing or k in {r[0] for r in rows}}
        versions += [row for key, row in current.items() if before.get(key) != row]
        found = load(options, *rows, apart=apart, contract=CHANGE, columns="id, s, v")
        if mode == "scd2":
            assert sorted(found, key=repr) == sorted(versions, key=repr)
            found = execute(engine, "SELECT id, s, v FROM t WHERE valid_to IS NULL ORDER BY id")
        assert found == sorted(current.values())


@pytest.mark.parametrize("existing", [False, True])
def test_versions_follow_one_another_without_a_gap(load, engine, existing):
    if existing:
        kind = "DATETIME" if engine.name == "mysql" else "TIMESTAMP(0)"
        execute(engine, f"CREATE TABLE t (id INT, s TEXT, valid_from {kind}, valid_to {kind})")
    for s in ("a", "a", "b"):
        found = load("mode: scd2, key: id", (1, s), columns="s, valid_from, valid_to")
    (old, start, end), (new, since, until) = sorted(found)
    assert (old, new, until) == ("a", "b", None)
    assert start < end == since


def test_a_version_that_has_ended_keeps_its_end(load):
    for s in "abc":
        found = load("mode: scd2, key: id", (1, s), columns="s, valid_from, valid_to")
    _, starts, ends = zip(*sorted(found), strict=True)
    assert ends == (*starts[1:], None)


def test_a_version_dated_after_the_clock_stops_the_run(flow, load, engine):
    load("mode: scd2, key: id", (1, "a"))
    execute(engine, "UPDATE t SET valid_from = '2999-01-01'")
    write_batches(("id", "s"), [(1, "b")], apart=False)
    result = flow(loading("mode: scd2, key: id", source="in/*.jsonl", contract=ROW))
    assert (result.status, "check the clock" in result.err) == (4, True)
    assert execute(engine, "SELECT s, valid_to FROM t") == [("a", None)]


def test_rows_that_share_only_part_of_a_key_are_all_kept(load):
    found = load("mode: upsert, key: [id, s]", (1, "a"), (1, "b"), (2, "a"), (1, "a"))
    assert sorted(found) == [(1, "a"), (1, "b"), (2, "a")]


@on("sqlite")
def test_newer_by_compares_moments_however_sqlite_has_them_spelt(ok, engine):
    execute(
        engine,
        "CREATE TABLE t (id INT, at DATETIME)",
        "INSERT INTO t VALUES (1, '2026-01-02T03:00')",
    )
    write_jsonl("in.jsonl", [{"id": 1, "at": "2026-01-02T04:00:00"}])
    ok(loading("mode: upsert, key: id, newer_by: at", contract="{id: int, at: timestamp}"))
    assert execute(engine, "SELECT at FROM t") == [("2026-01-02 04:00:00.000000",)]


def test_a_refused_row_of_a_snapshot_is_not_missing(load, engine):
    execute(engine, "CREATE TABLE t (id INT PRIMARY KEY, s TEXT NOT NULL)")
    snapshot = "mode: upsert, key: id, delete_missing: true"
    load(snapshot, (1, "a"), (2, "b"), (3, "c"))
    assert load(snapshot, (1, "x"), (2, None)) == [(1, "x"), (2, "b")]


def test_a_row_that_deletes_needs_only_its_key(load, engine):
    execute(engine, "CREATE TABLE t (id INT PRIMARY KEY, s TEXT NOT NULL, v INT)")
    rows = [(1, "a", 1, None), (2, "b", 1, False)], [(1, None, None, True)]
    found = [
        load("mode: upsert, key: id, delete_when: gone", *some, contract=CHANGE) for some in rows
    ]
    assert (found, reasons()) == ([[(1, "a"), (2, "b")], [(2, "b")]], [])


@both_ways
def test_replace_where_touches_only_its_slice(load, apart):
    load("mode: replace", (1, "eu"), (2, "EU"), (3, None))
    found = load(
        "mode: replace, replace_where: {s: eu}", (4, "eu"), (5, "us"), (6, "eu"), apart=apart
    )
    assert (found, reasons()) == (
        [(2, "EU"), (3, None), (4, "eu"), (6, "eu")],
        [(5, "replace_where")],
    )
    assert load("mode: replace, replace_where: {s: null}") == [(2, "EU"), (4, "eu"), (6, "eu")]
    assert load("mode: replace") == []


def test_replace_where_needs_every_column_to_match(load):
    load("mode: replace", (1, "eu"), (1, "us"), (2, "eu"))
    assert load("mode: replace, replace_where: {id: 1, s: eu}") == [(1, "us"), (2, "eu")]


@on("sqlite")
def test_replace_where_finds_a_moment_however_it_is_spelt(ok, engine):
    execute(engine, "CREATE TABLE t (at DATETIME)", "INSERT INTO t VALUES ('2026-01-02T03:00')")
    write_jsonl("in.jsonl", [{"at": "2026-01-02T03:00:00"}])
    options = 'mode: replace, replace_where: {at: "2026-01-02T03:00:00"}'
    ok(loading(options, contract="{at: timestamp}"))
    assert execute(engine, "SELECT at FROM t") == [("2026-01-02 03:00:00.000000",)]


def test_replace_where_with_a_value_that_the_column_cannot_hold_fails(flow, engine):
    execute(engine, "CREATE TABLE t (id DECIMAL(2,0))")
    write_jsonl("in.jsonl", [])
    result = flow(loading("mode: replace, replace_where: {id: 1000}", contract="{id: int}"))
    assert (result.status, "does not fit that column" in result.err) == (4, True)


def test_one_day_can_be_rerun(ok, engine):
    text = "\n        params: {day: date}" + loading(
        'mode: replace, replace_where: {day: "${day}"}', contract="{day: date}"
    )
    for day in ("2026-03-14", "2026-03-15", "2026-03-14"):
        write_jsonl("in.jsonl", [{"day": day}])
        ok(text, "run", "--param", f"day={day}")
    assert execute(engine, "SELECT count(*), count(DISTINCT day) FROM t") == [(2, 2)]


def test_a_replace_that_fails_keeps_the_rows_and_one_that_succeeds_keeps_the_rest(
    flow, load, engine
):
    execute(
        engine,
        "CREATE TABLE t (id INT, s VARCHAR(9) NOT NULL)",
        "CREATE INDEX by_s ON t (s)",
        "CREATE VIEW v AS SELECT s FROM t",
        "INSERT INTO t VALUES (1, 'old')",
        *["GRANT SELECT ON t TO PUBLIC"] * (engine.name == "postgresql"),
    )
    write_batches(("id", "s"), [(2, "new"), (3, None)], apart=True)
    result = flow(loading("mode: replace", source="in/*.jsonl", contract=ROW, routed=False))
    assert (result.status, "row 2 of its input: the database refused it" in result.err) == (4, True)
    assert execute(engine, "SELECT * FROM v") == [("old",)]
    load("mode: replace", (2, "new"))
    assert execute(engine, "SELECT * FROM v") == [("new",)]
    assert [index["name"] for index in sa.inspect(engine).get_indexes("t")] == ["by_s"]
    if engine.name == "postgresql":
        assert execute(engine, "SELECT has_table_privilege('public', 't', 'SELECT')") == [(True,)]


TWO_TABLES = """
    datasets:
      in: {type: file, path: in.jsonl}
      t: {type: sql, connection_url_env: DB_URL, table_name: t, mode: replace}
      new: {type: sql, connection_url_env: DB_URL, table_name: fresh, mode: upsert, key: id}
      child: {type: sql, connection_url_env: DB_URL, table_name: child, mode: replace}
    flows: {a: [read: in, write: t, write: new, write: child]}
"""


def family(engine, rule=""):
    execute(
        engine,
        "CREATE TABLE t (id INT PRIMARY KEY)",
        f"CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) {rule})",
        "INSERT INTO t VALUES (1)",
        "INSERT INTO child VALUES (1)",
    )
    write_jsonl("in.jsonl", [{"id": 2}])


@on("sqlite", *SERVERS)  # DuckDB has no reader beside a writer.
def test_readers_see_every_old_table_until_they_see_every_new_one(ok, engine, install_plugin):
    family(engine)
    code = """
        import os, sqlalchemy as sa
        from etlrelay.hooks import hookimpl

        @hookimpl
        def etlrelay_event(event):
            if event.kind in ("run_validated", "output_published"):
                with sa.create_engine(os.environ["DB_URL"], poolclass=sa.NullPool).connect() as db:
                    print(*db.exec_driver_sql("SELECT t.id, child.id FROM t, child").one())
    """
    install_plugin("reader", "[etlrelay.hooks]\nreader = reader", code)
    assert ok(TWO_TABLES).out.splitlines()[:4] == ["1 1", "2 2", "2 2", "2 2"]


@on(*SERVERS)
def test_replacing_does_not_cascade_into_a_table_that_stays(flow, ok, engine):
    family(engine, "ON DELETE CASCADE")
    result = flow(TWO_TABLES.replace(", write: child", ""))
    assert (result.status, 'rows of table "child"' in result.err) == (4, True)
    assert execute(engine, "SELECT * FROM child") == [(1,)]
    ok(TWO_TABLES)
    assert execute(engine, "SELECT * FROM child") == [(2,)]


@pytest.mark.slow
def test_new_columns_are_refused_or_added_even_to_the_table_being_read(flow, ok, engine):
    write_parquet("in.parquet", id=range(70_000), s=["x" * 60] * 70_000)
    ok(loading("key: id", source="in.parquet"))
    text = """
        datasets:
          t: {type: sql, connection_url_env: DB_URL, table_name: t, mode: upsert, key: id}
        flows: {a: [read: t, derive: {twice: id * 2}, write: t]}
    """
    result = flow(text)
    assert (result.status, "set new_columns: add" in result.err) == (3, True)
    ok(text.replace("key: id", "key: id, new_columns: add"))
    assert execute(engine, "SELECT count(*) FROM t WHERE twice = 2 * id") == [(70_000,)]


def test_refused_rows_are_routed_with_the_reason_and_the_others_load(ok, engine):
    execute(
        engine,
        "CREATE TABLE t (id INT PRIMARY KEY, s TEXT NOT NULL, CONSTRAINT small CHECK (id < 5000))",
    )
    ids, texts = list(range(5000)), ["secret"] * 5000
    ids[10], ids[4000], texts[4999] = 9, 777_777, None
    write_parquet("in.parquet", id=ids, s=texts)
    ok(loading(source="in.parquet"))
    assert execute(engine, "SELECT count(*) FROM t") == [(4997,)]
    duplicate, check, null = (row["reason"].lower() for row in jsonl("bad.jsonl"))
    assert (
        "unique" in duplicate or "duplicate" in duplicate,
        ("id < 5000" if engine.name == "duckdb" else "small") in check,  # It keeps no names.
        "null" in null,
    ) == (True,) * 3
    said = (duplicate + check + null).replace(engine.url.database, "")
    assert not any(value in said for value in ("9", "777", "secret"))


def test_the_right_row_is_routed_when_one_before_it_was_already_rejected(load, engine):
    execute(engine, "CREATE TABLE t (id INT CHECK (id <> 2), s TEXT)")
    found = load("mode: upsert, key: id", (None, "a"), (1, "b"), (2, "c"), (3, "d"))
    assert (found, reasons()) == ([(1, "b"), (3, "d")], [(None, "required"), (2, "refused")])


@on("sqlite")
def test_every_refused_row_is_routed_however_many_reasons_there_are(load, engine):
    checks = ", ".join(f"CONSTRAINT not_{n} CHECK (id <> {n})" for n in range(60))
    execute(engine, f"CREATE TABLE t (id INT, s TEXT, {checks})")
    assert load("", *((n, "a") for n in range(61))) == [(60, "a")]
    assert reasons() == [(n, "refused") for n in range(60)]


@on("sqlite")
def test_an_error_that_is_not_about_the_row_fails_the_run_and_rejects_nothing(flow, engine):
    broken = "CREATE TRIGGER broken AFTER INSERT ON t BEGIN DELETE FROM absent; END"
    execute(engine, "CREATE TABLE t (id INT)", broken)
    write_jsonl("in.jsonl", [{"id": 1}])
    result = flow(loading())
    assert (result.status, "absent" in result.err, Path("bad.jsonl").exists()) == (4, True, False)


@on("postgres")
@pytest.mark.parametrize("declared", ["int", "numeric"], ids=["binary", "text"])
@pytest.mark.parametrize("options", ["", "mode: upsert, key: s, delete_missing: true"])
def test_a_nul_character_rejects_its_row(load, engine, declared, options):
    execute(engine, f"CREATE TABLE t (id {declared}, s text)")
    assert load(options, (1, "a"), (2, "b\0c"), (3, "d")) == [(1, "a"), (3, "d")]
    assert "NUL character" in jsonl("bad.jsonl")[0]["reason"]


@on("postgres")
def test_views_triggers_schemas_and_deferred_constraints(flow, load, engine):
    with engine.begin() as connection:
        connection.exec_driver_sql("""
            CREATE SCHEMA "My schema"; SET LOCAL search_path = "My schema";
            CREATE TABLE base (id int UNIQUE DEFERRABLE INITIALLY DEFERRED, s text);
            CREATE VIEW t AS SELECT * FROM base; CREATE VIEW public.t AS SELECT * FROM base;
            CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN IF new.id = 2 THEN RAISE 'not %%', new.s; END IF; RETURN new; END $$;
            CREATE TRIGGER f BEFORE INSERT ON base FOR EACH ROW EXECUTE FUNCTION f()
        """)
    secret = ROW.replace("optional text", "{type: text, sensitive: true}")
    write_batches(("id", "s"), [(2, "hunter2")], apart=False)
    result = flow(loading("schema: My schema", source="in/*.jsonl", contract=secret, routed=False))
    assert (result.status, "hunter2" in result.err) == (4, False)
    assert load("schema: My schema", (1, "a"), (2, "b")) == [(1, "a")]
    assert jsonl("bad.jsonl")[0]["reason"] == "the database refused it: not b"
    Path("bad.jsonl").unlink()
    result = flow(loading("schema: My schema", source="in/*.jsonl", contract=ROW))
    assert (result.status, "unique" in result.err, Path("bad.jsonl").exists()) == (4, True, False)


@on(*MYSQLS)
def test_a_table_that_cannot_roll_back_is_refused(flow, engine):
    execute(engine, "CREATE TABLE t (id INT) ENGINE = MyISAM")
    write_jsonl("in.jsonl", [{"id": 1}])
    assert "ENGINE = InnoDB" in flow(loading()).err


@on(*MYSQLS)
def test_a_row_too_large_for_the_server_is_rejected(ok, engine):
    write_parquet("in.parquet", id=[1, 2, 3], s=["x" * 2_000_000, "x" * 17_000_000, ""])
    ok(loading(source="in.parquet"))
    assert (execute(engine, "SELECT id FROM t"), reasons()) == ([(1,), (3,)], [(2, "refused")])


@on("sqlite")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("mode: upsert", "upsert needs a key"),
        ("mode: upsert, key: idd", 'no column "idd"; did you mean "id"?'),
        ("newer_by: id", "needs mode: upsert or scd2"),
        ("replace_where: {id: 1}", "needs mode: replace"),
        ("mode: replace, replace_where: {id: one}", '"one" is not a valid int'),
        ("mode: scd2, key: id, delete_when: s", '"s" is text, not a bool'),
    ],
)
def test_mistakes_in_the_options_are_found_with_no_connection(flow, monkeypatch, options, message):
    monkeypatch.delenv("DB_URL")
    result = flow(loading(options, contract=ROW), "check")
    assert (result.status, message in result.err) == (3, True)


@on("sqlite")
@pytest.mark.parametrize("mode", ["upsert", "scd2"])
@pytest.mark.parametrize("key", ["id", "[id, at]"])
def test_a_moment_that_another_program_spelt_is_the_same_moment(ok, engine, mode, key):
    execute(
        engine, "CREATE TABLE t (id INT, at DATETIME, valid_from TIMESTAMP, valid_to TIMESTAMP)"
    )
    spelt = [(1, "2026-01-01 10:00:00"), (2, "2026-01-01T10:00")]
    with engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO t (id, at) VALUES (?, ?)", spelt)
    write_jsonl("in.jsonl", [{"id": key, "at": "2026-01-01T10:00:00"} for key in (1, 2)])
    ok(
        loading(
            f"mode: {mode}, key: {key}, delete_missing: true", contract="{id: int, at: timestamp}"
        )
    )
    assert execute(engine, "SELECT id, at, valid_to FROM t") == [(*row, None) for row in spelt]


def test_an_upsert_may_leave_out_a_required_column_for_keys_that_exist(load, engine):
    execute(
        engine,
        "CREATE TABLE t (id INT, s TEXT, o INT NOT NULL)",
        "INSERT INTO t VALUES (1, 'a', 9)",
    )
    assert load("mode: upsert, key: id", (1, "b"), (2, "c"), columns="*") == [(1, "b", 9)]
    assert reasons() == [(2, "refused")]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("n INT, id INT GENERATED ALWAYS AS (n + 1) STORED", "", 'computes "id"'),
        ("id INT PRIMARY KEY", "mode: scd2, key: id", "only one version"),
    ],
)
def test_a_table_that_cannot_work_is_refused_before_any_row(
    flow, engine, columns, options, message
):
    columns = columns.replace("STORED", "VIRTUAL") if engine.name == "duckdb" else columns
    execute(engine, f"CREATE TABLE t ({columns})")
    write_jsonl("in.jsonl", [{"id": 1}])
    result = flow(loading(options), "check", "--connect")
    assert (result.status, message in result.err) == (3, True)


@on("postgres")
def test_an_identity_column_takes_the_keys_given(load, engine):
    execute(engine, "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, s text)")
    assert load("mode: upsert, key: id", (7, "a")) == [(7, "a")]


@on("sqlite", "postgres")
def test_a_replace_that_cannot_delete_fails(flow, engine):
    family(engine)
    keeping = {
        "sqlite": "CREATE TRIGGER keep BEFORE DELETE ON t BEGIN SELECT RAISE(IGNORE); END",
        "postgresql": "CREATE RULE keep AS ON DELETE TO t DO INSTEAD NOTHING",
    }
    execute(engine, keeping[engine.name])
    assert "old rows were not deleted" in flow(loading("mode: replace")).err


@on(*SERVERS)
def test_missing_keys_go_from_a_child_before_its_parent(ok, engine):
    family(engine)
    ok(TWO_TABLES.replace("mode: replace", "mode: upsert, key: id, delete_missing: true"))
    assert execute(engine, "SELECT t.id, child.id FROM t, child") == [(2, 2)]


@on(*SERVERS)
def test_one_database_under_two_urls_and_one_table_under_two_names(
    flow, ok, engine, database_url, monkeypatch
):
    monkeypatch.setenv("AGAIN", f"{database_url}?connect_timeout=30")
    write_jsonl("in.jsonl", [{"id": 1}])
    ok(TWO_TABLES.replace("DB_URL, table_name: child", "AGAIN, table_name: child"))
    schema = sa.inspect(engine).default_schema_name
    assert (
        "this same table"
        in flow(TWO_TABLES.replace("name: child", f"name: t, schema: {schema}")).err
    )
    assert execute(engine, "SELECT t.id, child.id FROM t, child") == [(1, 1)]


@pytest.mark.parametrize(("options", "deleted"), [("", 3), (", replace_where: {id: 2}", 2)])
def test_the_rows_that_are_replaced_are_counted(ok, options, deleted):
    write_jsonl("in.jsonl", [{"id": 1}, {"id": 2}, {"id": 2}])
    ok(loading("mode: append"))
    write_jsonl("in.jsonl", [{"id": 2}])
    report = json.loads(ok(loading(f"mode: replace{options}"), "run", "--json").out)
    assert report["datasets"]["t"]["rows_deleted"] == deleted
