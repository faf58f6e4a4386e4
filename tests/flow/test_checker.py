import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import listing
from tests.support.flows import errors, through, write_parquet

ROW = "{id: int, name: text, day: date, tags: list<text>}"


def only_error(result):
    [error] = errors(result)
    assert result.status == 3
    return error


def test_an_error_has_its_place_a_suggestion_and_its_line(flow):
    result = flow(
        "datasets:\n  sightings: {type: file, path: s.csv}\nflows:\n  a:\n    - read: sightngs",
        "check",
    )
    assert result == (
        3,
        "",
        'p.yaml:6:13: error[unknown-name]: no dataset "sightngs"; did you mean "sightings"?\n'
        "        - read: sightngs\n"
        "                ^\n",
    )


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["select_columns: [id, nmae]"], '[unknown-name]: no column "nmae"; did you mean "name"?'),
        (["where: nmae = 'x'"], '[unknown-name]: no column "nmae"; did you mean "name"?'),
        (
            ["select_columns: [id]", "derive: {x: upper(name)}"],
            'no column "name"; select_columns on line 11 dropped it',
        ),
        (
            ["rename_columns: {name: who}", "deduplicate: name"],
            'rename_columns on line 11 renamed it to "who"',
        ),
        (["rename_columns: {name: id}"], 'two columns would be named "id"'),
        (["where: name = 5"], '[type-mismatch]: cannot compare "name" (text) with "5" (a number)'),
        (["where: id = '5'"], "[type-mismatch]: cannot compare"),
        (["where: lower(name) in (1, 2)"], "[type-mismatch]: cannot compare"),
        (["where: day = name"], "[type-mismatch]: cannot compare"),
        (["where: day > 'soon'"], "[type-mismatch]: cannot compare"),
        (["derive:\n  x: case name when 1 then 2 end"], "[type-mismatch]: cannot compare"),
        (["sql: with t as (from input where name = 1) from t"], "[type-mismatch]: cannot compare"),
        (["sql: with t as (select name as x from input) from t where x = 1"], "cannot compare"),
        (["aggregate: {x: max(name) = 1}"], "[type-mismatch]: cannot compare"),
        (
            ["filter_rows: {column: name, operator: '>', value: 1}"],
            "[type-mismatch]: cannot compare",
        ),
        (["where: id"], "[type-mismatch]: this gives int, not true or false"),
        (["where: id >"], "[invalid-option]: where: invalid SQL"),
        (
            ["where: lowr(name) = 'x'"],
            '[unknown-name]: Scalar Function with name lowr does not exist! Did you mean "lower"',
        ),
        (["derive: {x: sum(id)}"], "one row at a time"),
        (["aggregate: {by: id, columns: {x: name}}"], "GROUP BY"),
        (
            ["aggregate: {by: id, colums: {}, columns: {}}"],
            'unknown key "colums"; did you mean "columns"?',
        ),
        (["explode: name"], '[type-mismatch]: column "name" is text, not a list'),
        (["window: {column: id, size: 1d}"], "[type-mismatch]"),
        (["window: {column: day, size: daily}"], "window.size: must be a whole number and a unit"),
        (
            ["window: {column: day, size: 1d}", "select_columns: id", "deduplicate: id"],
            "must be a list",
        ),
        (
            ["window: {column: day, size: 1d}", "select_columns: [id]", "deduplicate: id"],
            "once per window",
        ),
        (["validate: {contract: Inn}"], 'no contract "Inn"; did you mean "In"?'),
        (["limit: -1"], "limit: must be greater than or equal to 0"),
        (["wher: id > 1"], '[unknown-name]: no step "wher"; did you mean "where"?'),
        (["limit: 1\nwhere: id > 1"], 'this step is "limit" already'),
        (["limit: 1\nmax_rejected: 1"], "limit rejects no rows"),
        (["limit: 1\nid: main"], '"main" already names a flow or a step'),
        (["read: in"], "read can only start a flow"),
        (["write: out"], "goes where"),
        (["join: {with: mian, by: id}"], 'no flow "mian"; did you mean "main"?'),
        (
            ["join: {with: source.rejectd, by: id}"],
            'step "source" has no output "rejectd"; did you mean "rejected"?',
        ),
        (["join: {with: source, by: id}"], 'both sides have "name", "day", "tags"'),
        (
            ["select_columns: [id]", "join: {with: source.rejected, by: {id: input}}"],
            'key "id" is int here, but "input" is text',
        ),
        (["join: {with: main, by: id}"], "[cycle]"),
        (["where: id = ${nope}"], 'no parameter "nope"'),
        (["derive: {x: coalesce(id, 1)}"], "quote the value"),
    ],
    ids=lambda value: " ".join(value)[:50] if isinstance(value, list) else "",
)
def test_one_mistake_gives_one_error_and_touches_nothing(flow, folder, steps, message):
    assert message in only_error(flow(through(*steps, contract=ROW), "check"))
    assert listing(folder) == ["p.yaml"]


@pytest.mark.parametrize(
    "sql",
    [
        "day > '2026-01-01' and name = 'x' and id between 1 and 2.5",
        "name::int = 5 and name is not null and NAME in ('a', 'b')",
        "len(list_filter(tags, lambda name: name = 'x')) = id",
        "null",
    ],
)
def test_sound_comparisons_pass(flow, sql):
    assert flow(through(f"where: {json.dumps(sql)}", contract=ROW), "check").status == 0


def test_all_errors_come_at_once_in_the_order_of_the_file(flow):
    text = """
        contracts:
          In: {id: int, name: txet}
          Out: {id: text, total: int}
        datasets:
          in: {type: file, path: in.csv, contract: In}
          out: {type: file, path: ../out.csv, contract: Out, critcal: false}
        flows:
          a:
            - read: in
            - derive: {extra: idd + 1}
            - where: id = 'x'
            - write: out
          b: [from: c]
          c: [from: b]
    """
    report = json.loads(flow(text, "check", "--json").out)
    assert report["status"] == "failed"
    assert [(one["line"], one["code"]) for one in report["diagnostics"]] == [
        (3, "unknown-name"),
        (7, "invalid-option"),
        (7, "invalid-option"),
        (11, "unknown-name"),
        (12, "type-mismatch"),
        (13, "type-mismatch"),
        (13, "contract-violation"),
        (13, "contract-violation"),
        (15, "cycle"),
    ]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ("{type: file, path: x.dat}", "format: is needed"),
        ("{type: file, path: ../x.csv}", "give the storage a base_path"),
        ("{type: file, path: x.parquet, mode: append}", "cannot be appended to"),
        ("{type: file, path: x.csv, atomic: false}", "version 1 only"),
        ("{type: file, path: out/${day}.csv}", "quote the value"),
        ("{type: file, path: ./sub/../in.csv, fields: {nope: x}}", 'no column "nope"'),
        ("{type: fiel, path: x.csv}", 'did you mean "file"?'),
        ("{type: sql, connection_url_env: DB}", "table_name: is required"),
    ],
)
def test_mistakes_in_a_dataset(flow, dataset, message):
    text = f"""
        contracts: {{In: {{id: int}}}}
        datasets:
          in: {{type: file, path: in.csv, contract: In}}
          out: {dataset}
        flows: {{a: [read: in, write: out]}}
    """
    assert message in only_error(flow(text, "check"))


@pytest.mark.parametrize(
    "text",
    [
        "flows:\n  a:\n    - read: postgresql://ada:hunter2@private.example/db",
        "datasets:\n  d:\n    type: sql\n    table_name: t\n"
        "    connection_url_env: host=private.example\n"
        "flows: {a: [read: d]}",
    ],
)
def test_a_connection_string_is_never_repeated(flow, text):
    result = flow(text, "check", "--json")
    assert result.status == 3
    assert not any(word in result.out + result.err for word in ("hunter2", "private.example"))


def test_merged_flows_need_equal_columns(flow):
    text = through("derive: {id: id::text}", "select_columns: [id, name, day]", contract=ROW)
    assert [
        line.partition("]: ")[2][:20]
        for line in errors(flow(text + "  b: [from: [main, source]]", "check"))
    ] == [
        "merged flows need eq",
        'column "id" is text ',
    ]


def test_reasons_that_clash_need_a_prefix(flow):
    step = "id: d\nderive: {x: 1}"
    assert "set a prefix" in only_error(
        flow(through(step, contract="{reason: text}", side="d.rejected"), "check")
    )
    text = through(f"prefix: etl_\n{step}", contract="{reason: text}", side="d.rejected")
    assert ".rejected: reason text, etl_reason_code text" in flow(text, "plan").out


def test_edges_that_no_contract_reaches_are_listed_and_checked_on_connecting(flow, folder):
    write_parquet("in.parquet", name=["x"])
    text = through("where: nmae = 'x'")
    result = flow(text, "check")
    assert (result.status, "unchecked: source, main[1], main[2]" in result.err) == (0, True)
    for command in (["check", "--connect"], ["run"]):
        assert 'did you mean "name"' in only_error(flow(text, *command))
    assert not Path("out.parquet").exists()


def test_connecting_compares_contracts_with_sources_and_sinks(flow, monkeypatch):
    write_parquet("in.parquet", id=["x"], nmae=["y"])
    with closing(sqlite3.connect("x.db")) as db:
        db.execute("CREATE TABLE t (id INTEGER, must TEXT NOT NULL)")
    text = """
        params: {key: {env: KEY}}
        contracts: {In: {id: int, name: text}}
        datasets:
          in: {type: file, path: in.parquet, contract: In}
          out: {type: sql, connection_url_env: DB_URL, table_name: t}
        flows: {a: [read: in, write: out]}
    """
    assert flow(text, "check") == (0, "Pipeline configuration is valid: p.yaml\n", "")
    assert flow(text, "run").err.count("error[missing-env]") == 2
    monkeypatch.setenv("KEY", "k3y")
    monkeypatch.setenv("DB_URL", "sqlite:///x.db")
    result = flow(text, "check", "--connect")
    assert (result.status, len(errors(result))) == (3, 4)
    for part in (
        'did you mean "nmae"',
        '"id" is text there',
        'unknown column "name"',
        'column "must"',
    ):
        assert part in result.err
