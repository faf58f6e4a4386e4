"""`steps` and `use`."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.flows import errors, jsonl, write_jsonl

DATASETS = """\
contracts: {Row: {email: text, n: int}}
datasets:
  a: {type: file, path: a.jsonl, contract: Row}
  x: {type: file, path: x.jsonl}
  y: {type: file, path: y.jsonl}
  bad: {type: file, path: bad.jsonl}
"""
STEPS = """\
steps:
  tidy: [derive: {email: lower(trim(email))}, use: judge]
  judge: [{id: check, validate: {rules: [{code: n, require: n < 2}]}}]
"""
GOOD = [{"email": "a@x", "n": 1}]


@pytest.fixture(autouse=True)
def _rows(folder):
    write_jsonl("a.jsonl", [{"email": " A@x", "n": 1}, {"email": "b", "n": 2}])


def test_a_list_serves_several_flows_each_with_its_own_bad_rows(ok):
    ok(f"""{DATASETS}{STEPS}flows:
  one: [read: a, use: tidy, write: x]
  two: [read: a, {{id: t, use: tidy}}, write: y]
  rest: [from: [one-check.rejected, t.rejected], write: bad]
""")
    assert (jsonl("x.jsonl"), jsonl("y.jsonl")) == (GOOD, GOOD)
    assert [row["n"] for row in jsonl("bad.jsonl")] == [2, 2]


def test_plan_and_lineage_are_those_of_the_steps_written_out(ok):
    def plan(steps, style):
        text = f"{DATASETS}{STEPS}flows:\n  one: [read: a, {steps}, write: x]\n"
        return ok(text, "plan", "--format", style).out

    inline = "derive: {email: lower(trim(email))}, "
    inline += "{id: one-check, validate: {rules: [{code: n, require: n < 2}]}}"
    assert plan("use: tidy", "text") == plan(inline, "text")
    assert "lower(trim(email))" in plan("use: tidy", "html")


def test_a_list_in_the_project_file_serves_its_pipelines_and_finds_its_modules(cli):
    steps = STEPS.replace("use: judge", "python: 'helping:same', use: judge")
    Path("etlrelay.yaml").write_text(f"version: 2\n{DATASETS}{steps}")
    Path("helping.py").write_text("def same(table): return table")
    Path("jobs").mkdir()
    for name in "xy":
        flows = f"one: [read: a, use: tidy, write: {name}], two: [from: check.rejected, write: bad]"
        Path(f"jobs/{name}.yaml").write_text(f"version: 2\nflows: {{{flows}}}")
        result = cli("run", f"jobs/{name}.yaml")
        assert result.status == 0, result.err
        assert jsonl(f"{name}.jsonl") == GOOD


def test_an_error_has_the_places_of_the_definition_and_of_the_use(flow):
    flows = """flows:
  one: [read: a, use: tidy]
  two: [read: a, select_columns: [email], use: tidy]
"""
    [error] = errors(flow(DATASETS + STEPS + flows, "check"))
    assert error.startswith("p.yaml:10:")
    assert error.endswith('(in "judge", used at p.yaml:9:52, from p.yaml:13:48)')


def test_a_failing_run_has_both_too(flow):
    result = flow(
        f"{DATASETS}{STEPS}flows: {{one: [read: a, use: judge, write: x]}}", "run", "--json"
    )
    [found] = json.loads(result.out)["diagnostics"]
    assert (found["line"], "used at p.yaml:11:" in found["message"]) == (10, True)


DOUBLING = "".join(f"  s{n}: [use: s{n + 1}, use: s{n + 1}]\n" for n in range(18))


@pytest.mark.parametrize(
    ("more", "steps", "message"),
    [
        ("", "use: tidi", 'did you mean "tidy"'),
        ("", "use: [tidy]", "the name of a list"),
        ("", "{use: tidy, max_rejected: 1}", "use takes only an id"),
        ("", "use: tidy, use: tidy", "give each use an id"),
        ("", "{id: p, use: tidy}, {id: q, use: tidy}], b: [from: check", "any of p-check, q-check"),
        ("  p: [use: q]\n  q: [use: p]\n", "use: p", "use each other: p -> q -> p"),
        ("  p: []\n", "use: p", "must be a list of steps"),
        ("  p: {limit: 1}\n", "use: p", "must be a list of steps"),
        (f"{DOUBLING}  s18: [limit: 1]\n", "use: s0", "limit of 250 steps"),
    ],
)
def test_mistakes(flow, more, steps, message):
    result = flow(f"{DATASETS}{STEPS}{more}flows: {{one: [read: a, {steps}]}}", "check")
    assert (result.status, message in result.err) == (3, True), result.err


def test_a_list_may_read_many_tables(ok, monkeypatch):
    with closing(sqlite3.connect("t.db")) as connection:
        connection.executescript("CREATE TABLE t (n integer); INSERT INTO t VALUES (1)")
    monkeypatch.setenv("DB", "sqlite:///t.db")
    ok("""
        datasets:
          db: {type: sql, connection_url_env: DB, tables: "*"}
          out: {type: file, path: "${table}.jsonl"}
        steps: {all: [read: db]}
        flows: {one: [use: all, write: out]}
    """)
    assert jsonl("t.jsonl") == [{"n": 1}]
