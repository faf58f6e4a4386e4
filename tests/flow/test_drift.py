"""Plugins whose batches differ from each other, and plugins with bugs."""

import json
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from tests.support.flows import parquet, through

CODE = """
    import pyarrow as pa
    from etlrelay.plugins import Batch, Component

    pages, reads = [], []

    class Pages(Component):
        drains: bool = False

        def read(self):
            reads.append(1)
            for page in list(pages):
                if self.drains:
                    pages.pop(0)
                if isinstance(page, Exception):
                    raise page
                yield Batch(pa.table(page))
"""


@pytest.fixture
def run(flow, install_plugin):
    install_plugin("paged", "[etlrelay.sources]\npages = paged:Pages", CODE)

    def run(pages, *steps, source="type: pages", out="type: file, path: out.parquet", flags=()):
        __import__("paged").pages[:] = pages
        text = through(*steps).replace("type: file, path: in.parquet", source)
        return flow(text.replace("type: file, path: out.parquet", out), *(flags or ["run"]))

    return run


def reads():
    return len(sys.modules["paged"].reads)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (None, 5, [None, 5]),
        (None, "a", [None, "a"]),
        (None, {"b": [1]}, [None, {"b": [1]}]),
        (1, 2.5, [1, 2.5]),
        (2**53 + 1, 2.5, [str(2**53 + 1), "2.5"]),
        (1, "a", ["1", "a"]),
        (Decimal(100), Decimal("0.25"), [100, Decimal("0.25")]),
        ([], [1], [[], [1]]),
        ({"a": 1}, {"b": 2}, [{"a": 1, "b": None}, {"a": None, "b": 2}]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("order", [1, -1], ids=["narrow first", "wide first"])
def test_a_column_takes_a_type_that_holds_every_batch(run, first, second, expected, order):
    result = run([{"id": [1], "x": [first]}, {"id": [2], "x": [second]}][::order], "where: id > 0")
    assert result.status == 0, result.err
    assert [row["x"] for row in parquet("out.parquet")] == expected[::order]


def test_a_new_column_is_null_in_the_batches_that_lack_it(run):
    result = run([{"id": [1]}, {"id": [2], "extra": ["e"]}, {"id": [3]}])
    assert 'batch 2 has a new column "extra", so it is read again' in result.err
    assert [row["extra"] for row in parquet("out.parquet")] == [None, "e", None]


def test_columns_go_by_name_and_batches_that_fit_are_read_once(run):
    assert run([{"a": [1], "b": [2]}, {"b": [4], "a": [3]}, {"a": [None]}]).status == 0
    assert parquet("out.parquet") == [{"a": 1, "b": 2}, {"a": 3, "b": 4}, {"a": None, "b": None}]
    assert reads() == 1


def test_a_new_column_in_every_batch_takes_few_readings(run):
    assert run([{f"c{n}": [n]} for n in range(40)]).status == 0
    assert (len(parquet("out.parquet")), len(parquet("out.parquet")[0])) == (40, 40)
    assert reads() <= 6


def test_a_table_gets_each_row_once_and_the_final_types(run, engine, database_url, monkeypatch):
    monkeypatch.setenv("URL", database_url)
    out = "type: sql, connection_url_env: URL, table_name: t, mode: append"
    assert run([{"id": [1], "n": [None]}, {"id": [2], "n": [7], "m": ["x"]}], out=out).status == 0
    with engine.begin() as connection:
        rows = connection.exec_driver_sql("select id, n, m from t order by id").all()
    assert rows == [(1, None, None), (2, 7, "x")]


def test_a_source_that_cannot_be_read_twice_publishes_nothing(run):
    result = run([{"id": [1]}, {"id": [2], "extra": ["e"]}], source="type: pages, drains: true")
    assert (result.status, Path("out.parquet").exists()) == (4, False)
    assert "give it a contract" in result.err


def test_types_that_nothing_holds_are_named(run):
    result = run([{"x": [1]}, {"x": [[1]]}])
    assert (result.status, Path("out.parquet").exists()) == (4, False)
    assert 'column "x" is int in one batch and list<int> in another' in result.err


def test_a_preview_says_what_changed(run):
    result = run([{"id": [1]}, {"id": [2], "extra": ["e"]}], flags=["preview"])
    assert 'batch 2 has a new column "extra"; declare it in a contract' in result.err


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (ConnectionError("the API is down"), "io-failure", ": the API is down"),
        (ValueError("extension"), "io-failure", ": ValueError: extension"),
        (KeyError("next"), "unexpected-error", ": KeyError: 'next'. That is a bug"),
        (AssertionError(), "unexpected-error", ": AssertionError. That is a bug"),
        (TypeError("no len() here"), "unexpected-error", ": TypeError: no len() here. That is"),
        (pa.ArrowNotImplementedError("extension"), "unexpected-error", "Error: extension. That"),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("before", [[], [{"id": [1]}]], ids=["at once", "later"])
def test_a_bug_is_told_from_a_failure_of_the_system(run, before, error, code, words):
    result = run([*before, error], flags=["run", "--json"])
    [diagnostic] = json.loads(result.out)["diagnostics"]
    assert (result.status, diagnostic["code"]) == (4, code)
    assert words in diagnostic["message"]


def test_a_step_may_use_a_column_that_comes_later(run):
    result = run([{"id": [1]}, {"id": [2], "n": [4]}], "derive: {twice: n * 2}")
    assert result.status == 0, result.err
    assert [row["twice"] for row in parquet("out.parquet")] == [None, 8]
    result = run([{"id": [1]}, {"id": [2], "n": [4]}], "derive: {twice: nothing * 2}")
    assert (result.status, 'no column "nothing"' in result.err) == (3, True)


def test_the_same_batches_can_be_appended_twice(run):
    for _ in range(2):
        out = "type: file, path: out/, format: parquet, mode: append"
        result = run([{"n": [1]}, {"n": ["a"]}], out=out)
        assert result.status == 0, result.err
    assert sorted(row["n"] for row in parquet("out")) == ["1", "1", "a", "a"]


@pytest.mark.parametrize(
    ("pages", "status", "words"),
    [
        ([{"id": [1]}, {"id": [2], "note": ["a"]}, {"id": [3]}], 0, ""),
        ([{"id": [1]}], 0, 'no batch had the column "note"'),
        ([{"id": [1], "notes": ["a"]}], 3, 'did you mean "notes"'),
        ([{"id": [1], "note": ["a"]}, {"note": ["b"]}], 4, "id is required"),
    ],
)
def test_under_a_contract_a_batch_may_lack_an_optional_column(flow, run, pages, status, words):
    __import__("paged").pages[:] = pages
    text = through(contract="{id: int, note: optional text}")
    result = flow(text.replace("type: file, path: in.parquet", "type: pages"))
    assert (result.status, words in result.err) == (status, True), result.err
    if not words:
        assert "warning" not in result.err
        assert [row["note"] for row in parquet("out.parquet")] == [None, "a", None]
