"""Avro files. Apache's own library and fastavro are the other clients."""

import io
import json
import math
import uuid
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from avro.datafile import DataFileReader
from avro.io import DatumReader
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.plugins import Batch, ReaderError, WriterError
from etlrelay_avro import container
from etlrelay_avro.format import AvroFormat
from tests.support.flows import jsonl, parquet, through

MOMENT = datetime(2026, 1, 2, 3, 4, 5, 678_000)
ID = uuid.UUID(int=7)


def record(name="R", **types):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in types.items()],
    }


def logical(base, kind, **more):
    return {"type": base, "logicalType": kind, **more}


def file_of(schema, records, **options):
    fastavro.writer(stream := io.BytesIO(), schema, records, **options)
    return stream.getvalue()


def read(data):
    return pa.concat_tables(batch.table for batch in AvroFormat().reader().read(io.BytesIO(data)))


def written(table, **options):
    AvroFormat(**options).writer().write([Batch(table)], stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("float", 1.5, pa.array([1.5], "float32")),
        ("null", None, pa.nulls(1)),
        (["string", "null"], "é", pa.array(["é"])),
        (["null", "int", "long"], 2**40, pa.array([2**40])),
        (
            ["long", "string"],
            "7",
            pa.array([{"string": "7"}], pa.struct({"long": "i8", "string": "str"})),
        ),
        (
            [record("A"), record("x.B", n="long")],
            ("x.B", {"n": 1}),
            pa.array([{"B": {"n": 1}}], pa.struct({"A": "bool", "B": pa.struct({"n": "i8"})})),
        ),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", pa.array(["B"])),
        ({"type": "fixed", "name": "F", "size": 2}, b"\xff\0", pa.array([b"\xff\0"])),
        (
            {"type": "map", "values": logical("int", "date")},
            {"k": 1},
            pa.array([[("k", 1)]], pa.map_(pa.string(), pa.date32())),
        ),
        ({"type": "array", "items": ["null", "string"]}, [None, "a"], pa.array([[None, "a"]])),
        (logical("int", "date"), 2**31 - 2, pa.array([2**31 - 2], pa.date32())),
        (logical("int", "time-millis"), 1, pa.array([1], pa.time32("ms"))),
        (logical("long", "timestamp-millis"), -1, pa.array([-1], pa.timestamp("ms", "UTC"))),
        (logical("long", "timestamp-nanos"), 1, pa.array([1], pa.timestamp("ns", "UTC"))),
        (logical("long", "local-timestamp-micros"), 1, pa.array([1], pa.timestamp("us"))),
        (logical("long", "unheard-of"), 1, pa.array([1])),
        (logical("string", "uuid"), ID, pa.array([str(ID)])),
        (logical("fixed", "uuid", name="U", size=16), ID.bytes, pa.array([str(ID)])),
        (
            logical("bytes", "decimal", precision=50, scale=2),
            Decimal("-1.29"),
            pa.array([Decimal("-1.29")], pa.decimal256(50, 2)),
        ),
        (
            logical("fixed", "decimal", name="D", size=3, precision=5),
            Decimal(-129),
            pa.array([-129], pa.decimal128(5)),
        ),
        (
            logical("fixed", "duration", name="D", size=12),
            b"\1\0\0\0" * 3,
            pa.array(
                [(1, 1, 1)], pa.struct(dict.fromkeys(("months", "days", "milliseconds"), "u4"))
            ),
        ),
    ],
)
def test_each_type_is_read_and_can_be_written_back_in_its_schema(kind, value, expected):
    schema = record(v=kind)
    table = read(file_of(schema, [{"v": value}]))
    assert table == pa.table({"v": expected})
    fastavro.schemaless_writer(theirs := io.BytesIO(), schema, {"v": value})
    ours, violations = AvroFormat().message_schema(json.dumps(schema), ()).encode(table)
    assert (ours.to_pylist(), violations) == ([theirs.getvalue()], [])


@pytest.mark.parametrize("compression", ["none", "deflate", "bzip2", "xz", "snappy", "zstd"])
def test_each_codec_in_both_directions(compression):
    rows = [{"n": n} for n in range(40_000)]
    theirs = fastavro.reader(
        io.BytesIO(written(pa.Table.from_pylist(rows), compression=compression))
    )
    assert list(theirs) == rows
    assert read(file_of(record(n="long"), rows, codec=theirs.codec)).to_pylist() == rows


def test_apache_reads_what_is_written():
    row = {
        "at": MOMENT.replace(tzinfo=UTC),
        "day": date(1, 1, 1),
        "clock": time(1, 2, 3, 4),
        "price": Decimal("-0.50"),
        "f": math.inf,
        "items": [{"a": {"b": b"\xff"}}, None],
        "other": {"a": {"b": "x"}},
        "nothing": None,
    }
    table = pa.Table.from_pylist([row, {}]).append_column("u", [pa.array([2**64 - 1, 0], "u8")])
    table = table.append_column("m", [pa.array([{"k": 1}, {}], pa.map_(pa.string(), pa.int8()))])
    found = list(DataFileReader(io.BytesIO(written(table, compression="deflate")), DatumReader()))
    assert found == [row | {"u": 2**64 - 1, "m": {"k": 1}}, dict.fromkeys(row) | {"u": 0, "m": {}}]


VALUES = st.fixed_dictionaries(
    {
        "n": st.none() | st.integers(-(2**63), 2**63 - 1),
        "d": st.none() | st.decimals(-999, 999, places=2),
        "l": st.none() | st.lists(st.none() | st.fixed_dictionaries({"s": st.none() | st.text()})),
        "m": st.none() | st.lists(st.tuples(st.text(), st.none() | st.datetimes())),
    }
)
TYPES = {
    "n": pa.int64(),
    "d": pa.decimal128(5, 2),
    "l": pa.list_(pa.struct({"s": pa.string()})),
    "m": pa.map_(pa.string(), pa.timestamp("us")),
}


@given(st.lists(VALUES, max_size=5), st.integers(0, 2))
def test_any_rows_come_back(rows, skipped):
    table = pa.Table.from_pylist(rows, pa.schema(TYPES)).slice(min(skipped, len(rows)))
    assert read(written(table)) == table


def test_a_file_that_is_cut_or_changed_never_gives_other_rows():
    rows = [{"s": f"row {n}"} for n in range(70)]
    data = file_of(record(s="string"), rows, codec="snappy", sync_marker=b"m" * 16)
    start = data.index(b"m" * 16) + 16
    for size in (*range(start), *range(start + 1, len(data))):
        with pytest.raises(ReaderError):
            read(data[:size])
    for place in range(start, len(data)):
        with suppress(ReaderError):
            changed = data[:place] + bytes([data[place] ^ 0x41]) + data[place + 1 :]
            assert read(changed).to_pylist() == rows


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy", "zstandard"])
def test_a_block_has_a_limit(monkeypatch, codec):
    monkeypatch.setattr(container, "_LARGEST_BLOCK", 1000)
    with pytest.raises(ReaderError, match="larger than the limit"):
        read(file_of(record(s="string"), [{"s": "a" * 2000}], codec=codec))


def test_a_value_that_its_type_rules_out_is_a_bad_row(flow):
    plain = record(s="bytes", d="bytes", t="int")
    rows = [(b"ok", b"\1", 1), (b"\xff", b"\1", 1), (b"ok", b"\x7f", 1), (b"ok", b"\1", 2**40)]
    data = file_of(
        plain, [dict(zip("sdt", row, strict=True)) for row in rows], sync_marker=b"m" * 16
    )
    typed = record(
        s="string", d=logical("bytes", "decimal", precision=2), t=logical("int", "time-millis")
    )
    header = file_of(typed, [], sync_marker=b"m" * 16)
    Path("in.avro").write_bytes(header + data.partition(b"m" * 16)[2])
    assert flow(through(source="in.avro", side="source.rejected")).status == 0
    assert parquet("out.parquet") == [{"s": "ok", "d": 1, "t": time(0, 0, 0, 1000)}]
    assert [row["position"][-1] for row in parquet("side.parquet")] == ["2", "3", "4"]
    assert str(2**40) in parquet("side.parquet")[-1]["input"]


@pytest.mark.parametrize(
    ("kind", "values"),
    [("float", [0.5, 1e300]), ("float", [0.1, 16_777_217.0]), ("int", [1, 2**31])],
)
def test_a_value_that_a_schema_would_change_is_not_encoded(kind, values):
    schema = AvroFormat().message_schema(json.dumps(record(v=kind)), ())
    encoded, [violation] = schema.encode(pa.table({"v": values}))
    assert encoded.is_null().to_pylist() == violation.rows.to_pylist() == [False, True]


def test_a_record_that_contains_itself_is_refused():
    with pytest.raises(ReaderError, match='"R" contains itself'):
        read(file_of(record(next=["null", "R"]), []))


def test_a_file_of_values_that_are_no_records():
    assert read(file_of("long", [1, 2])).to_pydict() == {"value": [1, 2]}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a b": [1]}, 'rename "a b"'),
        ({"v": [timedelta(1)]}, "no type for duration"),
        ({"v": pa.array([1], pa.time64("ns"))}, "v does not fit"),
    ],
)
def test_what_avro_cannot_hold_is_refused(columns, message):
    with pytest.raises(WriterError, match=message):
        written(pa.table(columns))


def test_files_of_several_versions_are_read_through_a_contract(flow, cli):
    Path("in1.avro").write_bytes(file_of(record(id="int"), [{"id": 1}]))
    Path("in2.avro").write_bytes(file_of(record(s="string", id="long"), [{"id": 2, "s": "x"}]))
    assert flow(through(source="in*.avro", contract="{id: int}")).status == 0
    assert cli("copy", "out.parquet", "out.avro.gz").status == 0
    assert cli("copy", "out.avro.gz", "out.jsonl").status == 0
    assert jsonl("out.jsonl") == pq.read_table("out.parquet").to_pylist()
    assert jsonl("out.jsonl") == [{"id": 1}, {"id": 2}]
