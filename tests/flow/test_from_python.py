"""Running files and classes from Python, with stand-ins for their datasets."""

import asyncio
import traceback
from datetime import date
from importlib import metadata
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import etlrelay
import etlrelay_flow
from etlrelay.plugins import OutputError
from etlrelay_duckdb.derive import Derive
from etlrelay_flow import (
    DataContract,
    Extract,
    Flow,
    FlowError,
    Input,
    Load,
    Merge,
    Output,
    Profile,
    Step,
    Transformation,
    run,
)
from tests.support.flows import jsonl, write_jsonl

pytestmark = pytest.mark.usefixtures("folder")

FILE = """
version: 2
params: {least: {type: int, default: 0}}
contracts: {Row: {id: int, note: optional text}}
datasets:
  orders: {type: file, path: in/*.jsonl, incremental: true, contract: Row}
  other: {type: file, path: other.jsonl}
  out: {type: file, path: out.jsonl, mode: append}
  copy: {type: file, path: copy.jsonl}
flows:
  main: [read: orders, where: "id >= ${least}", select_columns: [id], write: out]
  side: [read: other, write: copy]
profiles:
  far:
    datasets: {out: {type: sql, connection_url_env: UNSET, table_name: t}, orders: {type: nowhere}}
"""
ROWS = [{"id": 1, "note": None}, {"id": 2, "note": "b"}]


@pytest.fixture
def file():
    Path("in").mkdir()
    write_jsonl("in/1.jsonl", ROWS)
    write_jsonl("other.jsonl", [{"n": 1}])
    Path("p.yaml").write_text(FILE)
    return "p.yaml"


def ids(rows):
    return [row["id"] for row in (rows.to_pylist() if isinstance(rows, pa.Table) else jsonl(rows))]


def test_a_file_runs_as_on_the_command_line_and_shares_its_state(cli, file):
    result = run(Path(file), params={"least": 2}, only="main")
    assert (ids("out.jsonl"), Path("copy.jsonl").exists()) == ([2], False)
    assert repr(result) == "<RunResult succeeded, 2 rows read, 1 written>"
    assert (cli("run", file, "--param", "least=2").status, ids("out.jsonl")) == (0, [2])
    run(file, full_refresh=True, replace=True)
    assert ids("out.jsonl") == [1, 2]


@pytest.mark.parametrize(
    "make",
    [list, iter, pa.Table.from_pylist, pd.DataFrame, pl.DataFrame, pl.LazyFrame],
    ids=lambda make: make.__qualname__,
)
def test_stand_ins_need_no_system_and_leave_no_file(file, make):
    before = set(Path().rglob("*"))
    result = run(file, "far", inputs={"orders": make(ROWS)}, capture="out", only=["main"])
    assert ids(result.table("out")) == [1, 2]
    assert result.datasets["out"] == {"rows_written": 2, "status": "captured"}
    assert set(Path().rglob("*")) == before


def test_neither_moves_a_position(file):
    run(file)
    write_jsonl("in/2.jsonl", [{"id": 3}])
    assert [ids(run(file, capture=["out"]).table("out")) for _ in range(2)] == [[3], [3]]
    assert sorted(ids(run(file, capture=["out"], full_refresh=True).table("out"))) == [1, 2, 3]
    run(file, inputs={"orders": [{"id": 9}]})
    assert "warning" not in repr(run(file))
    assert ids("out.jsonl") == [1, 2, 9, 3]
    assert ids(run(file, capture=["out"]).table("out")) == []


def test_positions_in_a_database_stay_too(file, monkeypatch):
    monkeypatch.setenv("DB", "sqlite:///t.db")
    table = "sql, connection_url_env: DB, table_name: t"
    Path(file).write_text(FILE.replace("file, path: out.jsonl", table))
    run(file)
    assert run(file, inputs={"orders": [{"id": 9}]}).datasets["out"]["rows_written"] == 1
    assert run(file, state_dir="elsewhere").datasets["orders"]["rows_read"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capture": ["copy"]}, 'the rows of "orders" again; capture it too'),
        ({"capture": ["ot"]}, 'did you mean "out"'),
        ({"inputs": {"order": []}}, 'did you mean "orders"'),
        ({"inputs": {"orders": [{"idd": 1}]}}, 'no column "id"; did you mean "idd"'),
        ({"inputs": {"orders": [{"id": 1}, {"id": 1.5}]}}, "row 2: id is not a valid int"),
        ({"inputs": {"orders": "orders.csv"}}, "where rows or a table belong"),
        ({"params": {"lest": 1}}, 'did you mean "least"'),
        ({"only": "mian", "capture": "out"}, 'did you mean "main"'),
    ],
)
def test_mistakes_write_nothing(file, options, message):
    with pytest.raises(FlowError) as caught:
        run(file, **options)
    assert (message in str(caught.value), Path("out.jsonl").exists()) == (True, False), caught.value


def test_other_mistakes(file):
    assert "no such file" in run("absent.yaml", raise_on_failure=False).errors[0].message
    with pytest.raises(TypeError, match='did you mean "capture"'):
        run(file, captures=["out"])
    with pytest.raises(KeyError, match="was not captured"):
        run(file).table("out")


class Row(DataContract):
    id: int
    note: str | None


class Scale(Transformation):
    rows: Input[Row]
    scaled: Output[Row]


@Scale.implementation("polars")
def scale(rows, by=1):
    return rows.with_columns(pl.col("id") * int(str(by)))


class Every(Flow, params={"least": {"type": "int", "default": 1}}):
    raw: Extract[Row] = Extract(asset="raw")
    names = Extract(asset="names")
    checked = Step("validate", input=raw, rules=[{"code": "large", "require": "id < 5"}])
    large = Step("select_columns", ["id", "note"], input=checked.rejected)
    scaled = Scale.step(rows=checked, arguments={"by": 10})
    kept = Step("where", "id > ${least}", input=Merge(scaled.scaled, large))
    named = Step("join", input=kept, with_=names, by="id", how="left")
    out = Load(input=named, asset="out")
    metrics = Load(input=checked.output("metrics"), asset="metrics")


GIVEN = {"raw": [*ROWS, {"id": 7}], "names": [{"id": 20, "name": "x"}]}


def test_a_class_has_every_step_and_needs_no_profile_for_stand_ins():
    options = {"inputs": GIVEN, "capture": ["out", "metrics"]}
    rows = Every.run(**options).table("out").sort_by("id")
    assert (ids(rows), rows["name"].to_pylist()) == ([7, 10, 20], [None, None, "x"])
    assert ids(asyncio.run(Every.arun(params={"least": 10}, **options)).table("out")) == [20]


def test_a_mistake_in_a_step_is_placed_in_the_class():
    class Wrong(Flow):
        raw: Extract[Row] = Extract(asset="raw")
        kept = Step("where", "idd > 0", input=raw)

    [error] = Wrong.validate().errors
    assert ('Step("where"' in error.excerpt, '"id"' in error.message) == (True, True)


def test_a_class_takes_undeclared_parameters_that_it_uses_and_only_some_steps():
    class Two(Flow):
        one = Load(input=Extract(asset="a"), asset="x")
        two = Load(input=Extract(asset="b"), asset="y")

    write_jsonl("a.jsonl", ROWS)
    paths = {"a": "a.jsonl", "b": "absent.jsonl", "x": "${day}.jsonl", "y": "y.jsonl"}
    profile = Profile("p", assets={n: {"type": "file", "path": path} for n, path in paths.items()})
    Two.run(profile, params={"day": date(2026, 1, 2)}, only="one")
    assert ids("2026-01-02.jsonl") == [1, 2]
    assert Two.validate(profile, params={"day": 1, "dya": 2}).has_diagnostic("unknown-name")


@pytest.mark.parametrize("value", [Derive(columns={"a": "1"}), Scale, [[Extract(asset="a")]]])
def test_an_attribute_that_would_be_ignored_is_an_error(value):
    with pytest.raises(TypeError, match=r"Lost\.step: "):
        type("Lost", (Flow,), {"raw": Extract(asset="raw"), "step": value})


def test_the_cause_is_the_exception_of_the_user():
    class Fails(Flow):
        out = Load(
            input=Scale.step(rows=Extract(asset="a"), arguments={"by": "x"}).scaled, asset="b"
        )

    def rows():
        yield ROWS[0]
        raise KeyError("mine")

    for given, kind in ((ROWS, ValueError), (rows(), KeyError)):
        with pytest.raises(FlowError) as caught:
            Fails.run(inputs={"a": given}, capture="b")
        assert type(caught.value.__cause__) is kind


def test_a_cause_that_would_show_a_secret_is_left_out(monkeypatch):
    def leak(token):
        raise ValueError(f"{token} was refused")

    class Leaks(Flow):
        out = Load(input=Extract(asset="a"), asset="b")

    monkeypatch.setenv("TOKEN", secret := "hunter2" * 2)
    source = {"type": "python", "call": leak, "arguments_env": {"token": "TOKEN"}}
    with pytest.raises(FlowError, match="was refused") as caught:
        Leaks.run(Profile("p", assets={"a": source}), capture="b")
    assert secret not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("make", [list, iter, pd.DataFrame, pl.LazyFrame])
def test_apply_takes_the_same_and_names_a_missing_column(make):
    assert ids(Scale.apply({"rows": make(ROWS)}, arguments={"by": 2})["scaled"]) == [2, 4]
    with pytest.raises(OutputError, match='input "rows": no column "id"'):
        Scale.apply({"rows": make([{"note": "a"}])})


def test_plans_and_results_show_themselves():
    plan = Every.plan()
    assert repr(plan) == "<CheckedPlan every: 12 steps, 2 inputs, 2 outputs>"
    assert "&lt;svg" in plan._repr_html_()
    assert repr(Every.validate()) == "<ValidationReport valid>"
    failed = Every.run(inputs={"<b>": []}, capture="out", raise_on_failure=False)
    assert (len(repr(failed)) < 80, "<pre>" in failed._repr_html_()) == (True, True)
    page = Every.run(inputs=GIVEN, capture=["out", "metrics"])._repr_html_()
    assert "<td>out</td><td></td><td>3</td><td>captured</td>" in page


def test_the_version():
    assert etlrelay.__version__ == metadata.version("etlrelay-core")
    assert etlrelay_flow.run is run


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"only": []}, "only is empty"),
        ({"params": [("least", 1)]}, "params is a dict"),
        ({"params": {"least": b"1"}}, "single value"),
        ({"full_refresh": True, "replace": True, "capture": "out"}, "replace cannot go"),
    ],
)
def test_keywords_that_would_be_misread_are_refused(file, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        run(file, **options)
    assert not Path("out.jsonl").exists()
