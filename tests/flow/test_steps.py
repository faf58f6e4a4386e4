import json
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pytest

from tests.support.flows import jsonl, parquet, through, write_parquet


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_explode(flow):
    write_parquet("in.parquet", tags=[["a", "b"], [], None, [None]], n=range(4))
    assert flow(through("explode: tags")).status == 0
    rows = [tuple(row.values()) for row in parquet("out.parquet")]
    assert rows == [("a", 0), ("b", 0), (None, 1), (None, 2), (None, 3)]


def test_limit_stops_the_reading_unless_something_else_needs_it(flow):
    write_parquet("in.parquet", n=pa.arange(0, 2_000_000))

    def rows_read(text):
        return json.loads(flow(text, "run", "--json").out)["datasets"]["in"]["rows_read"]

    assert rows_read(through("limit: 2")) < 2_000_000
    assert parquet("out.parquet") == [{"n": 0}, {"n": 1}]
    assert rows_read(through("write: side", "limit: 2")) == 2_000_000


@pytest.mark.parametrize(
    ("options", "moment", "window"),
    [
        ("size: 15m", utc(1969, 12, 31, 23, 59), (utc(1969, 12, 31, 23, 45), utc(1970, 1, 1))),
        ("size: 1d", utc(2026, 3, 1, 23), (utc(2026, 3, 1), utc(2026, 3, 2), date(2026, 3, 1))),
        (
            "size: 1d, timezone: Europe/Oslo",
            utc(2026, 10, 24, 22, 30),
            (utc(2026, 10, 24, 22), utc(2026, 10, 25, 23), date(2026, 10, 25)),
        ),
        (
            "size: 1h, timezone: Europe/Oslo",
            utc(2026, 10, 25, 1, 30),
            (utc(2026, 10, 25, 1), utc(2026, 10, 25, 2)),
        ),
        (
            "size: 1h, timezone: Asia/Kolkata",
            utc(2026, 1, 1, 1),
            (utc(2026, 1, 1, 0, 30), utc(2026, 1, 1, 1, 30)),
        ),
    ],
)
def test_window_bounds(flow, options, moment, window):
    write_parquet("in.parquet", at=[moment])
    assert flow(through(f"window: {{column: at, {options}}}")).status == 0
    assert tuple(parquet("out.parquet")[0].values()) == (moment, *window)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("aggregate: {n: max(n)}", [3, 2]),
        ("deduplicate: k", [1, 2]),
        ("sql: select sum(n) as n from input", [4, 2]),
    ],
)
def test_whole_input_steps_run_once_per_window(flow, step, expected):
    write_parquet("in.parquet", day=[date(2026, 1, d) for d in (1, 2, 1)], k=[0] * 3, n=[1, 2, 3])
    assert flow(through("window: {column: day, size: 1d}", step)).status == 0
    rows = parquet("out.parquet")
    assert [(row["window_date"].day, row["n"]) for row in rows] == list(
        enumerate(expected, start=1)
    )


def test_merged_flows_come_one_after_the_other(flow):
    write_parquet("in.parquet", a=[1, 2], b=[3, 4])
    text = """
        datasets: {in: {type: file, path: in.parquet}, out: {type: file, path: out.parquet}}
        flows:
          both: [from: [swapped, plain], write: out]
          plain: [read: in]
          swapped: [read: in, rename_columns: {a: b, b: a}]
    """
    report = json.loads(flow(text, "run", "--json").out)
    assert [row["a"] for row in parquet("out.parquet")] == [3, 4, 1, 2]
    assert report["datasets"]["in"] == {"rows_read": 2}


@pytest.mark.parametrize(
    ("name", "content"), [("o.csv", '"n"\n'), ("o.jsonl", ""), ("o.json", "[]\n")]
)
def test_an_output_with_no_rows_is_published_with_its_columns(flow, name, content):
    Path("in.csv").write_text("n\n")
    Path(name).write_text("old")
    assert flow(through(source="in.csv").replace("out.parquet", name)).status == 0
    assert Path(name).read_text() == content


@pytest.mark.parametrize(
    "kind", ["csv", "jsonl", "json", "parquet", "csv.gz", "jsonl.zst", "parquet.gz"]
)
@pytest.mark.parametrize("only", [None, "text", "int"])
def test_every_type_survives_every_format(flow, kind, only):
    values = {
        "text": ["", None, "NA", None],
        "int": [None, 2**63 - 1, 0, None],
        "bool": [True, None, False, None],
        "float": [0.1, None, 1e300, 1.0],
        "decimal(20,2)": [1234567890123.25, None, 0.1, 1],
        "date": ["2026-01-31", None, "0001-01-01", None],
        "time": ["10:00:00.5", None, "00:00:00", None],
        "timestamptz": ["2026-01-31T10:00:00.000001Z", None, None, None],
        "bytes": ["YQ==", None, "", None],
        "json": [{"a": [1]}, None, "text", 1.5],
        "list<P>": [[{"at": "2026-01-31"}], None, [], [None]],
    }
    values = {only: values[only]} if only else values
    rows = [{f"c{n}": one[row] for n, one in enumerate(values.values())} for row in range(4)]
    Path("0.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    contract = json.dumps({f"c{n}": f"optional {name}" for n, name in enumerate(values)})
    for source, sink in (("0.jsonl", f"1.{kind}"), (f"1.{kind}", "2.jsonl")):
        text = f"""
            contracts: {{P: {{at: date}}, All: {contract}}}
            datasets:
              in: {{type: file, path: {source}, contract: All}}
              out: {{type: file, path: {sink}, contract: All}}
            flows: {{a: [read: in, write: out]}}
        """
        assert flow(text).status == 0
    assert jsonl("2.jsonl") == rows


def test_whole_input_steps_after_a_partition_run_once_per_key(flow):
    write_parquet("in.parquet", k=["a", None, "a", None], n=[1, 2, 3, 2])
    for step, expected in [
        ("aggregate: {columns: {n: max(n)}}", [("a", 3), (None, 2)]),
        ("sql: select n from input order by n limit 1", [("a", 1), (None, 2)]),
        ("deduplicate: n", [("a", 1), (None, 2), ("a", 3)]),
    ]:
        assert flow(through("partition: k", step)).status == 0
        assert [(row["k"], row["n"]) for row in parquet("out.parquet")] == expected
    result = flow(through("partition: k", "select_columns: [n]", "deduplicate: n"))
    assert "once per partition, but k was dropped" in result.err
