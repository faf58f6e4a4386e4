"""The source `python`."""

import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlrelay_arrow.objects import chunks_of
from etlrelay_flow import DataContract, Extract, Flow, Load, Profile
from tests.support.flows import jsonl, parquet


@pytest.fixture
def mine(monkeypatch):
    module = ModuleType("mine")
    module.data, module.asked = [], []

    def rows(since=None, **more):
        module.asked.append((since, more))
        yield from module.data

    module.rows = rows
    monkeypatch.setitem(sys.modules, "mine", module)
    return module


def pipeline(options="", out="out.jsonl, mode: append", contract="{id: int}"):
    return f"""
        contracts: {{Row: {contract}}}
        datasets:
          in: {{type: python, call: "mine:rows", {options}}}
          out: {{type: file, path: {out}}}
          bad: {{type: file, path: bad.jsonl, mode: append}}
        flows:
          a: [{{id: r, read: in}}, write: out]
          b: [from: r.rejected, write: bad]
    """


def test_a_generator_beside_the_file_needs_no_packaging(flow, ok, monkeypatch):
    Path("shop.py").write_text("def rows(n, token):\n    yield {'id': 6 // n, 't': len(token)}\n")
    monkeypatch.setenv("TOKEN", "abcdefgh")
    text = pipeline("arguments: {n: 2}, arguments_env: {token: TOKEN}").replace("mine", "shop")
    ok(text)
    assert jsonl("out.jsonl") == [{"id": 3, "t": 8}]
    assert "ZeroDivisionError at shop.py:2" in flow(text.replace("n: 2", "n: 0")).err
    assert "required argument: 'n'" in flow(text.replace("n: 2", "m: 2"), "check").err


def test_dicts_and_tables_may_differ_in_their_columns(ok, mine):
    mine.data = [
        {"id": 1},
        {"id": 2, "a": "x"},
        pd.DataFrame({"id": [3.5]}),
        pa.table({"b": [True]}),
    ]
    ok(pipeline(out="out.parquet"))
    assert [list(row.values()) for row in parquet("out.parquet")] == [
        [1, None, None],
        [2, "x", None],
        [3.5, None, None],
        [None, None, True],
    ]


def test_under_a_contract_a_wrong_value_makes_just_its_row_bad(ok, mine):
    good = {"id": 1, "at": datetime(2026, 1, 2, 3), "tags": [date(2026, 1, 2)], "b": b"\xff"}
    wrong = [{"id": 1.5}, {"id": True}, {"at": datetime.now(UTC)}, {"tags": ["x"]}, {"id": None}]
    mine.data = [good, *(good | change for change in wrong)]
    contract = "{id: int, at: timestamp, tags: list<date>, b: bytes}"
    ok(pipeline("contract: Row", "out.parquet", contract))
    assert parquet("out.parquet") == [good]
    assert [row["position"] for row in jsonl("bad.jsonl")] == [f"row {n}" for n in range(2, 7)]


NOON = datetime(2026, 1, 2, 12)


@pytest.mark.parametrize("key", ["", "key: id"])
@pytest.mark.parametrize(
    "at",
    [lambda n: n, lambda n: NOON + timedelta(n), lambda n: f"2026-01-1{n}T00:00:00Z", "v{}".format],
    ids=["number", "datetime", "time as text", "text"],
)
def test_a_cursor_gives_each_row_once_though_the_columns_vary(ok, mine, at, key):
    every = []
    mine.rows = lambda since: (row for row in every if since is None or row["at"] > since)
    for more in ([(1, 1, {}), (2, 2, {"x": 1})], [], [(3, 2, {"y": "a"}), (4, 3, {"x": 0.5})], []):
        every += [{"id": n, "at": at(day), **rest} for n, day, rest in more]
        assert "warning" not in ok(pipeline(f"cursor: at, {key}")).err
    assert [row["id"] for row in jsonl("out.jsonl")] == [1, 2, 3, 4]


def test_a_failure_or_other_arguments_leave_the_position(flow, ok, mine):
    mine.data = [{"id": 5}]
    ok(pipeline("cursor: id, arguments: {repo: a}"))
    mine.data = [{"id": 6}, {"id": object()}]
    assert "no column can hold" in flow(pipeline("cursor: id, arguments: {repo: a}")).err
    assert "state adopt" in flow(pipeline("cursor: id, arguments: {repo: b}")).err
    mine.data = [{"id": 6}]
    ok(pipeline("cursor: id, arguments: {repo: a}"))
    assert (mine.asked[-1], jsonl("out.jsonl")) == ((4, {"repo": "a"}), [{"id": 5}, {"id": 6}])


def test_a_generator_may_reuse_its_dict_and_its_list(ok, mine):
    def rows():
        row = {"seen": []}
        for row["id"] in (1, 2):
            row["seen"].append(row["id"])
            yield row

    mine.rows = rows
    ok(pipeline())
    assert jsonl("out.jsonl") == [{"seen": [1], "id": 1}, {"seen": [1, 2], "id": 2}]


def rows_of(*_, **__):
    return [{"id": 1}]


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "calls",
    [
        [partial(rows_of, repo, session=object()) for repo in "aab"],
        [lambda: rows_of("a"), lambda: rows_of("a"), lambda: rows_of("b")],
    ],
    ids=["partial", "lambda"],
)
def test_a_call_with_other_arguments_is_another_source(calls):
    class Row(DataContract):
        id: int

    class Copy(Flow):
        rows: Extract[Row] = Extract(asset="in")
        out = Load(asset="out", input=rows)

    def run(call):
        source = {"type": "python", "call": call, "cursor": "id"}
        sink = {"type": "file", "path": "out.jsonl", "mode": "append"}
        return Copy.run(Profile("p", assets={"in": source, "out": sink}), raise_on_failure=False)

    assert [run(one).has_diagnostic("position-conflict") for one in calls] == [False, False, True]
    assert jsonl("out.jsonl") == [{"id": 1}]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (pl.DataFrame({"id": [object()]}), "", "holds Python objects"),
        (pd.DataFrame({"id": [1, "a"]}), "", "give the column one type"),
        ({"id": {1: "a", "1": "b"}}, "", "two keys that are the same"),
        ({"id": 1, "at": 2}, "contract: Row, cursor: at", 'the contract has no field "at"'),
    ],
)
def test_what_cannot_be_kept_stops_the_run(flow, mine, data, options, words):
    mine.data = [data]
    assert words in flow(pipeline(options)).err


def column(values, said=None):
    [chunk] = chunks_of([{"v": v} for v in values], None, (said if said is not None else []).append)
    return chunk.table["v"].to_pylist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([date(2026, 1, 2), NOON], [datetime(2026, 1, 2), NOON]),
        ([2**70, 1], [Decimal(2**70), 1]),
        ([np.int8(1), np.int64(2), pd.NA], [1, 2, None]),
        ([pd.Timestamp(1), pd.NaT], [pd.Timestamp(1), None]),
        ([NOON.replace(tzinfo=timezone(timedelta(hours=1)))], [NOON.replace(hour=11, tzinfo=UTC)]),
        ([{"a": 1}, None, {"b": (2,)}], [{"a": 1, "b": None}, None, {"a": None, "b": [2]}]),
        ([{"a": 1}, [1], "x"], ['{"a":1}', "[1]", '"x"']),
    ],
)
def test_values_that_arrow_would_change_or_refuse(values, expected):
    assert column(values) == expected


@pytest.mark.parametrize(
    "values", [[1.5, True], [2**60 + 1, 0.5], [NOON, NOON.replace(tzinfo=UTC)], ["a", 1]]
)
def test_values_that_no_type_holds_are_text_with_a_warning(values):
    texts = column(values, said := [])
    assert (len(set(texts)), {*map(type, texts)}, len(said)) == (2, {str}, 1)


SINGLE = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.datetimes()


@given(st.lists(SINGLE | st.decimals(allow_nan=False), min_size=1, max_size=4))
def test_a_value_is_kept_or_else_warned_of(values):
    found = column(values, said := [])
    assert said or [(v, type(v) is bool) for v in found] == [(v, type(v) is bool) for v in values]
