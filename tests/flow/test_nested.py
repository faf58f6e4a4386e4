"""Any type, at any depth, through every step, format and sink, with rows and without."""

import json
import shutil
import uuid
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.databases import loading, reading
from tests.support.flows import jsonl, through
from tests.support.servers import execute

ID = uuid.UUID(int=7)
# Each gives a column of one value, and that value as JSON output has it.
LEAVES = {
    "json": (pa.array(['{"a":[1,"b"]}'], pa.json_()), {"a": [1, "b"]}),
    "uuid": (pa.array([ID.bytes], pa.uuid()), str(ID)),
    "int": (pa.array([1]), 1),
    "text": (pa.array(["é"]), "é"),
    "date": (pa.array([date(2026, 1, 2)]), "2026-01-02"),
    "decimal": (pa.array([Decimal("1.5")]), 1.5),
    "null": (pa.nulls(1), None),
}
TYPES = st.tuples(
    st.sampled_from(sorted(LEAVES)), st.lists(st.sampled_from(["list", "record"]), max_size=3)
)
STEPS = [
    "select_columns: [n, v]",
    "filter_rows: {column: n, operator: '>', value: 0}",
    "where: n > 0 or v is null",
    "derive: {v: v}",
    "validate: {rules: [{code: X, require: n > 0}]}",
    "join: {with: lookup, by: n, how: left}",
    "aggregate: {by: n, columns: {v: first(v)}}",
    "deduplicate: n",
    "sql: select * from input",
    "limit: 9",
    "partition: n",
]


def write_input(leaf, nesting, *, rows):
    """A row with a value and one with null, or no row. Gives them as JSON output should."""
    values, shown = LEAVES[leaf]
    for kind in nesting:
        if kind == "list":
            values, shown = pa.ListArray.from_arrays([0, 1], values), [shown]
        else:
            values, shown = pa.StructArray.from_arrays([values], ["f"]), {"f": shown}
    table = pa.table({"n": [1, 2], "v": values.take(pa.array([0, None]))})
    pq.write_table(table.slice(0, 2 * rows), "in.parquet")
    pq.write_table(pa.table({"n": [1]}), "other.parquet")
    return [{"n": 1, "v": shown}, {"n": 2, "v": None}][: 2 * rows]


def cases(test):
    for pinned in [("json", ["record", "list"]), ("uuid", ["list", "record"]), ("json", ["list"])]:
        test = example(pinned, True)(example(pinned, False)(test))
    return settings(max_examples=settings().max_examples // 10)(given(TYPES, st.booleans())(test))


@pytest.mark.slow
@pytest.mark.parametrize("step", STEPS)
@cases
def test_every_step(flow, step, dtype, rows):
    expected = write_input(*dtype, rows=rows)
    result = flow(through(step).replace("out.parquet", "out.jsonl"))
    assert result.status == 0, result.err
    assert jsonl("out.jsonl") == expected


@pytest.mark.slow
@cases
def test_explode(flow, dtype, rows):
    expected = write_input(*dtype, rows=rows)
    write_input(dtype[0], [*dtype[1], "list"], rows=rows)
    result = flow(through("explode: v").replace("out.parquet", "out.jsonl"))
    assert (result.status, jsonl("out.jsonl")) == (0, expected), result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "sink",
    [
        "o.parquet",
        "o.json",
        "o.jsonl",
        "o.csv",
        "o.xlsx",
        "o/, partition_by: n, mode: replace, format: parquet",
    ],
)
@cases
def test_every_format(flow, cli, sink, dtype, rows):
    shutil.rmtree("o", ignore_errors=True)
    expected = write_input(*dtype, rows=rows)
    result = flow(through().replace("out.parquet", sink))
    assert result.status == 0, result.err
    path, _, more = sink.partition(",")
    result = cli("copy", path, "back.jsonl", *["--option=format=parquet"] * bool(more))
    assert result.status == 0, result.err
    found = jsonl("back.jsonl")
    if path.endswith(("csv", "xlsx")):
        found = [row | {"v": decoded(row["v"], dtype)} for row in found]
    assert found == expected


@pytest.mark.slow
@cases
def test_a_table(flow, monkeypatch, engine, database_url, dtype, rows):
    execute(engine, "DROP TABLE IF EXISTS t")
    monkeypatch.setenv("DB_URL", database_url)
    expected = write_input(*dtype, rows=rows)
    for text in (loading(source="in.parquet", routed=False), reading(out="out.jsonl")):
        result = flow(text)
        assert result.status == 0, result.err
    found = sorted(jsonl("out.jsonl"), key=lambda row: row["n"])
    if engine.name == "postgresql" and dtype == (
        "json",
        ["list"],
    ):  # Such an array is read as text.
        found = [row | {"v": row["v"] and list(map(json.loads, row["v"]))} for row in found]
    assert found == expected


def decoded(value, dtype):
    """Where there is nothing nested, what is nested is JSON text."""
    return json.loads(value) if value and (dtype[1] or dtype[0] == "json") else value


@pytest.mark.parametrize(
    "line", ['{"id":1,"m":{"x":{}}}', '{"a":[1,"b"]}', '{"a":[[1],{"b":[{}]}]}']
)
def test_json_of_mixed_or_empty_parts(cli, line):
    Path("in.jsonl").write_text(line)
    assert [
        cli("copy", *ends).status for ends in (("in.jsonl", "o.parquet"), ("o.parquet", "o.jsonl"))
    ] == [0, 0]
    assert jsonl("o.jsonl") == [json.loads(line)]


@pytest.mark.parametrize("text", ['{"a":[1,"b",{}]}', ""])
def test_a_contract_with_a_list_of_json(flow, text):
    Path("in.jsonl").write_text(text)
    pipeline = through("where: len(a) > 0", source="in.jsonl", contract="{a: list<json>}")
    result = flow(pipeline.replace("out.parquet", "out.jsonl"))
    assert (result.status, Path("out.jsonl").read_text().strip()) == (0, text), result.err
