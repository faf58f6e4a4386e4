"""Accounts that have only the grants which the docs list, or fewer."""

import os
import re
from pathlib import Path

import pytest

from tests.support.databases import MYSQLS, SERVERS, counts, loading, on, reading, table
from tests.support.flows import jsonl, parquet, write_jsonl
from tests.support.servers import execute

DOCS = (Path(__file__).parents[2] / "docs" / "databases.md").read_text()
STATE = re.search(r"CREATE TABLE _etlrelay_state \(.*?\n\)", DOCS, re.DOTALL)[0]
ALL = "SELECT, INSERT, UPDATE, DELETE"
MISSING = "mode: upsert, key: id, delete_missing: true"
RIGHTS = {
    "mode: append": "INSERT",
    "mode: replace": "SELECT, INSERT, DELETE",
    "mode: upsert, key: id": "SELECT, INSERT, UPDATE",
    MISSING: ALL,
    "mode: scd2, key: id": ALL,
}


def temporary(engine):
    if engine.name == "postgresql":
        return f"TEMPORARY ON DATABASE {engine.url.database}"
    return f"CREATE TEMPORARY TABLES ON {engine.url.database}.*"


@pytest.fixture
def loader(engine, account):
    """An account that may create no table, and has these rights on t."""

    def make(rights, *more, merges=True):
        execute(engine, STATE)
        if engine.name == "postgresql":
            execute(engine, f"REVOKE TEMPORARY ON DATABASE {engine.url.database} FROM PUBLIC")
        grants = [f"{rights} ON t", f"{ALL} ON _etlrelay_state", *more]
        return account(*grants, *[temporary(engine)] * merges)

    return make


@on(*SERVERS)
def test_reading_takes_only_select(ok, engine, account):
    execute(engine, "CREATE TABLE t (id INTEGER)", "INSERT INTO t VALUES (1)")
    account("SELECT ON t")
    text = reading("table_name: t, cursor: id", out="out/, format: parquet, mode: append")
    ok(text)
    execute(engine, "INSERT INTO t VALUES (2)")
    ok(text)
    assert sorted(row["id"] for row in parquet("out")) == [1, 2]


@on(*SERVERS)
@pytest.mark.parametrize("mode", RIGHTS)
def test_each_mode_takes_only_its_rights(ok, engine, loader, mode):
    moment = "timestamptz" if engine.name == "postgresql" else "datetime(6)"
    history = f", valid_from {moment}, valid_to {moment}" * ("scd2" in mode)
    execute(engine, f"CREATE TABLE t (id INTEGER, n INTEGER{history})")
    loader(RIGHTS[mode], merges="key" in mode)
    for n in (1, 2):
        write_jsonl("in.jsonl", [{"id": 1, "n": n}])
        ok(loading(mode))
    kept = [(1, 1)] * ("append" in mode or "scd2" in mode)
    assert table(engine, "SELECT id, n FROM t") == [*kept, (1, 2)]


@on(*SERVERS)
def test_an_account_that_may_create_tables_needs_nothing_made_for_it(ok, engine, account):
    whole = f"{ALL}, CREATE, ALTER, DROP, CREATE TEMPORARY TABLES ON {engine.url.database}.*"
    account("CREATE ON SCHEMA public" if engine.name == "postgresql" else whole)
    for row in ({"id": 1}, {"id": 2, "n": 5}):
        write_jsonl("in.jsonl", [row])
        assert "warning" not in ok(loading(f"{MISSING}, new_columns: add")).err
    assert table(engine) == [(2, 5)]


@on("postgres")
@pytest.mark.parametrize("grant", ["CREATE ON SCHEMA public", "INSERT ON u"])
def test_two_roles_load_one_schema(ok, engine, account, monkeypatch, grant):
    if "INSERT" in grant:
        execute(engine, "CREATE TABLE u (id bigint)")
    write_jsonl("in.jsonl", [{"id": 1}])
    account(grant)
    second = os.environ["DB_URL"]
    account("CREATE ON SCHEMA public")
    ok(loading())
    monkeypatch.setenv("DB_URL", second)
    ok(loading().replace("table_name: t", "table_name: u"))
    assert table(engine) == table(engine, "SELECT * FROM u") == [(1,)]


@on("postgres")
def test_a_later_role_is_told_what_to_be_granted(flow, ok, account):
    write_jsonl("in.jsonl", [{"id": 1}])
    ok(loading())
    account("CREATE ON SCHEMA public")
    result = flow(loading().replace("table_name: t", "table_name: u"))
    assert (result.status, f"GRANT {ALL} ON _etlrelay_state" in result.err) == (4, True)


@pytest.fixture
def family(engine, folder):
    execute(
        engine,
        "CREATE TABLE t (id INTEGER PRIMARY KEY)",
        "CREATE TABLE child (id INTEGER, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
        "INSERT INTO t VALUES (1), (2)",
        "INSERT INTO child VALUES (1), (2)",
    )
    write_jsonl("in.jsonl", [{"id": 1}])


@on(*SERVERS)
@pytest.mark.usefixtures("family")
@pytest.mark.parametrize("mode", ["mode: replace", MISSING])
def test_a_cascade_stops_the_run_unless_it_is_wanted(flow, ok, engine, mode):
    result = flow(loading(mode))
    assert (result.status, 'rows of table "child"' in result.err) == (4, True)
    assert table(engine) == table(engine, "SELECT * FROM child") == [(1,), (2,)]
    ok(loading(f"{mode}, cascade: true"))
    assert table(engine, "SELECT * FROM child") == [(1,)] * (mode == MISSING)


@on("postgres")
@pytest.mark.usefixtures("family")
@pytest.mark.parametrize("mode", ["mode: replace", MISSING])
@pytest.mark.parametrize("hidden_by", ["grants", "row security", "a view"])
def test_postgres_stops_a_cascade_that_the_account_cannot_see(
    flow, engine, loader, mode, hidden_by
):
    execute(
        engine, "CREATE VIEW v AS SELECT * FROM t", "ALTER TABLE child ENABLE ROW LEVEL SECURITY"
    )
    loader(ALL, f"{ALL} ON v", *["SELECT ON child"] * (hidden_by == "row security"))
    result = flow(
        loading(mode).replace(
            "table_name: t", "table_name: v" if hidden_by == "a view" else "table_name: t"
        )
    )
    assert (result.status, 'rows of table "child"' in result.err) == (4, True)
    assert table(engine, "SELECT * FROM child") == [(1,), (2,)]


@on(*MYSQLS)
@pytest.mark.usefixtures("family")
@pytest.mark.parametrize("mode", ["mode: replace", MISSING])
@pytest.mark.parametrize("on_child", [[], ["SELECT ON child"], ["INSERT ON child"]], ids=str)
def test_mariadb_and_mysql_stop_or_warn_of_a_hidden_cascade(flow, engine, loader, mode, on_child):
    loader(ALL, *on_child)
    result = flow(loading(mode))
    if result.status:
        assert 'rows of table "child"' in result.err
        assert table(engine, "SELECT * FROM child") == [(1,), (2,)]
    else:
        assert re.search("warning: table t: this account cannot see .* ON DELETE", result.err)


@on(*SERVERS)
def test_a_row_that_stays_is_not_deleted_with_the_one_that_it_refers_to(flow, engine):
    link = "FOREIGN KEY (boss) REFERENCES t (id) ON DELETE CASCADE"
    execute(engine, f"CREATE TABLE t (id INTEGER PRIMARY KEY, boss INTEGER, {link})")
    execute(engine, "INSERT INTO t VALUES (1, NULL), (2, 1)")
    write_jsonl("in.jsonl", [{"id": 2, "boss": 1}])
    result = flow(loading(MISSING))
    assert (result.status, "foreign key to itself" in result.err) == (4, True)
    assert len(table(engine)) == 2


@on("postgres")
@pytest.mark.parametrize(
    "declared",
    ["serial", "int GENERATED BY DEFAULT AS IDENTITY", "int GENERATED ALWAYS AS IDENTITY"],
)
@pytest.mark.parametrize("mode", ["mode: append", "mode: upsert, key: id"])
def test_a_sequence_goes_on_after_the_ids_that_were_loaded(ok, engine, declared, mode):
    execute(engine, f"CREATE TABLE t (id {declared} PRIMARY KEY)")
    for loaded, following in [([1, 7], 8), ([3], 9)]:
        write_jsonl("in.jsonl", [{"id": one} for one in loaded])
        ok(loading(mode))
        assert execute(engine, "INSERT INTO t DEFAULT VALUES RETURNING id") == [(following,)]


@on("postgres")
def test_a_sequence_is_never_set_back(ok, engine):
    execute(engine, "CREATE TABLE t (id serial)", "ALTER SEQUENCE t_id_seq RESTART 1000")
    write_jsonl("in.jsonl", [{"id": 7}])
    ok(loading())
    assert execute(engine, "INSERT INTO t DEFAULT VALUES RETURNING id")[0][0] >= 1000


@on("postgres")
def test_a_sequence_that_the_account_may_not_advance_is_named(ok, engine, loader):
    execute(engine, "CREATE TABLE t (id serial PRIMARY KEY)")
    loader("INSERT")
    write_jsonl("in.jsonl", [{"id": 7}])
    execute(engine, re.search("or run: (SELECT setval.*)", ok(loading()).err)[1])
    assert execute(engine, "INSERT INTO t DEFAULT VALUES RETURNING id") == [(8,)]


@on("postgres")
def test_row_security_refuses_a_new_row_and_skips_an_update(ok, engine, loader):
    execute(
        engine,
        "CREATE TABLE t (id int PRIMARY KEY, n int)",
        "INSERT INTO t VALUES (1, 0), (2, 0)",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY s ON t FOR SELECT USING (true)",
        "CREATE POLICY u ON t FOR UPDATE USING (id = 1)",
        "CREATE POLICY i ON t FOR INSERT WITH CHECK (id < 4)",
    )
    loader(ALL)
    write_jsonl("in.jsonl", [{"id": one, "n": 1} for one in (1, 2, 3, 4)])
    result = ok(loading("mode: upsert, key: id"), "run", "--json")
    assert counts(result) == {"written": 2, "inserted": 1, "updated": 1, "skipped": 1}
    assert (table(engine), [row["id"] for row in jsonl("bad.jsonl")]) == (
        [(1, 1), (2, 0), (3, 1)],
        [4],
    )


@on(*MYSQLS)
def test_a_view_whose_tables_are_hidden_is_loaded_with_a_warning(ok, engine, loader):
    execute(engine, "CREATE TABLE under (id INTEGER)", "CREATE VIEW t AS SELECT * FROM under")
    loader("INSERT")
    write_jsonl("in.jsonl", [{"id": 1}])
    assert "whether they can roll back" in ok(loading()).err
