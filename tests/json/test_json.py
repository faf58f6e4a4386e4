import io
import json
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.contracts import Contract, Field
from etlrelay.core import Batch, ReaderError, WriterError
from etlrelay.core.scanning import ReadRequest
from etlrelay_json import JsonReader, JsonWriter
from tests.support.doubles import Pipe, batch, cut, encoded, joined

SCHEMA = pa.schema(
    {
        "n": pa.int64(),
        "x": pa.float64(),
        "s": pa.string(),
        "l": pa.list_(pa.struct({"b": pa.bool_()})),
    }
)
ROWS = st.fixed_dictionaries(
    {
        "n": st.none() | st.integers(-(2**63), 2**63 - 1),
        "x": st.none() | st.floats(allow_nan=False, allow_infinity=False),
        "s": st.none() | st.text(max_size=5) | st.just("2026-01-01"),
        "l": st.none()
        | st.lists(st.none() | st.fixed_dictionaries({"b": st.booleans()}), max_size=2),
    }
)


def read(data, **options):
    return joined(
        JsonReader(**options).read(io.BytesIO(data.encode() if isinstance(data, str) else data))
    )


@given(
    rows=st.lists(ROWS, max_size=6),
    points=st.lists(st.integers(0, 6), max_size=2),
    lines=st.booleans(),
    size=st.integers(1, 200),
)
def test_a_round_trip_keeps_every_value_wherever_batches_are_cut(rows, points, lines, size):
    rows = [*rows, {"n": 1, "x": 1.0, "s": "", "l": [{"b": True}]}]
    table = pa.Table.from_pylist(rows, SCHEMA)
    data = encoded(JsonWriter(lines=lines), cut(table, points))
    assert (list(map(json.loads, data.splitlines())) if lines else json.loads(data)) == rows
    assert read(data, lines=lines, block_size=size) == table


def test_how_other_types_are_written():
    rows = batch(
        at=[datetime(2026, 1, 1, 10, 0, 0, 500000, UTC)],
        naive=[datetime(2026, 1, 10)],
        day=[date(2026, 1, 1)],
        time=[time(10)],
        money=[Decimal("1.10")],
        blob=[b"\xff"],
        raw=pa.array(['{"a":\n1}'], pa.json_()),
        map=pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
    )
    assert encoded(JsonWriter(), [rows]) == (
        b'{"at":"2026-01-01T10:00:00.5Z","naive":"2026-01-10T00:00:00","day":"2026-01-01",'
        b'"time":"10:00:00","money":1.10,"blob":"/w==","raw":{"a": 1},"map":{"k":1}}\n'
    )


def test_no_rows():
    empty = [Batch(SCHEMA.empty_table())]
    assert (encoded(JsonWriter(), empty), encoded(JsonWriter(lines=False), empty)) == (b"", b"[]\n")
    assert (
        list(JsonReader().read(io.BytesIO()))
        == list(JsonReader(lines=False).read(io.BytesIO(b"[ ]")))
        == []
    )


@pytest.mark.parametrize("value", [float("nan"), [float("inf")]])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(WriterError, match='column "x" holds NaN'):
        encoded(JsonWriter(), [batch(x=[value])])


def test_a_field_that_first_appears_late_is_a_column():
    data = b'{"id":1}\n' * 50_000 + b'{"id":2,"tip":5}\n'
    table = joined(JsonReader(block_size=9999).read(Pipe(data)))
    assert table.slice(49_999).to_pylist() == [{"id": 1, "tip": None}, {"id": 2, "tip": 5}]


@pytest.mark.parametrize("size", [1, 999])
@pytest.mark.parametrize(
    "values",
    [
        ["1", "18446744073709551617"],
        ["9007199254740993", "1.5"],
        ["0.1234567890123456789", "1.5"],
        ["1e-999"],
        ["1", '"1"', "[1]", "{}"],
        ['"2026-01-01T10:00:00+02:00"'],
    ],
    ids=str,
)
def test_values_that_arrow_would_change_come_back_as_written(values, size):
    data = "".join(f'{{"v":{value}}}\n' for value in values).encode()
    assert encoded(JsonWriter(), [Batch(read(data, block_size=size))]) == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"a":"é"}\r\n\r\n{"a":"x"}', True),
        ('[\r\n {\r\n  "a": "é"\r\n },\r\n {"a": "x"}\r\n]\r\n', False),
        ('{"a":"é"}\n{"a":"x"}\n', False),
    ],
)
def test_layouts_and_encodings(text, lines, encoding):
    assert read(text.encode(encoding), lines=lines, block_size=5).to_pydict() == {"a": ["é", "x"]}


@pytest.mark.parametrize(
    "line",
    [
        b'{"a":.5}',
        b'{"a":1}{"a":2}',
        b'{"a":NaN}',
        b'{"a":1,"a":2}',
        b"[1]",
        b'{"a":"\xff"}',
        b'{"a":"\\ud800"}',
        b"[" * 100_000,
    ],
    ids=lambda line: str(line[:20]),
)
def test_a_malformed_line_is_named(line):
    with pytest.raises(ReaderError, match="line 3: the record is malformed"):
        read(b'{"a":1}\n\n' + line + b'\n{"a":2}\n')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('[{"a":1},\n{"a":', "line 2: invalid JSON"),
        ('[{"a":1}\n', "cut short"),
        ('[{"a":1}]\nx', "line 2: there is more"),
        ("[1, 2]", "no record is a JSON object"),
    ],
)
def test_a_broken_document_is_refused(text, message):
    with pytest.raises(ReaderError, match=message):
        read(text, lines=False)


def test_with_a_contract_a_decimal_is_exact_and_an_array_is_not_loaded_whole():
    contract = Contract("", (Field.of("v", pa.decimal128(38, 19)),))
    stream = io.BytesIO(b"[" + b'{"v": 0.1234567890123456789},' * 100_000 + b"{}]")
    reader = JsonReader(lines=False, block_size=10_000)
    with closing(reader.records(stream, ReadRequest(contract))) as chunks:
        assert next(chunks).table["v"][0].as_py() == Decimal("0.1234567890123456789")
    assert stream.tell() < len(stream.getvalue()) / 10


def test_too_many_keys_are_refused_and_deep_values_kept():
    with pytest.raises(ReaderError, match="limit of 20,000"):
        read("".join(f'{{"k{n}":1}}\n' for n in range(30_000)))
    deep = b'{"v":' + b"[" * 100 + b"]" * 100 + b"}\n"
    assert encoded(JsonWriter(), [Batch(read(deep))]) == deep
