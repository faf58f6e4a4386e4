"""Under a contract, text is read the same in every format."""

import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from etlrelay.contracts import Contract, Field, conform
from etlrelay.plugins import ReadRequest
from etlrelay_excel import ExcelReader
from etlrelay_json import JsonReader
from tests.excel.test_excel import workbook
from tests.support.doubles import Pipe
from tests.support.flows import parquet, through, write_jsonl

every_format = pytest.mark.parametrize("suffix", ["tsv", "xlsx", "jsonl", "json"])


def run(flow, suffix, dtype, values, **settings):
    path, rows = Path(f"in.{suffix}"), [{"id": 1, "v": value} for value in values]
    if suffix == "tsv":
        path.write_text("id\tv\n" + "".join(f"1\t{value}\n" for value in values))
    elif suffix == "xlsx":
        path.write_bytes(workbook(s=[["id", "v"], *([1, value] for value in values)]))
    elif suffix == "json":
        path.write_text(json.dumps(rows))
    else:
        write_jsonl(path, rows)
    return flow(through(source=path.name, contract=f"{{id: int, v: '{dtype}'}}", **settings))


def written():
    return [row["v"] for row in parquet("out.parquet")]


@every_format
@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("date", ["25.01.2026", "25 Jan 2026", "2026-01-25"], [date(2026, 1, 25)] * 3),
        ("date", ["03.04.2026"], [date(2026, 4, 3)]),
        ("date", ["03/04/2026", "12/25/2026"], [date(2026, 3, 4), date(2026, 12, 25)]),
        ("timestamptz", ["2026-03-04 09:00:00 UTC"], [datetime(2026, 3, 4, 9, tzinfo=UTC)]),
        ("time", ["1:05 PM"], [time(13, 5)]),
        ("decimal(8,2)", ["1,234.50", "7"], [Decimal("1234.5"), 7]),
        ("int", ["1,234,567", "1 000"], [1_234_567, 1000]),
        ("text", ["1,234.50", "03/04/2026"], ["1,234.50", "03/04/2026"]),
    ],
)
def test_spellings(flow, suffix, dtype, values, expected):
    assert run(flow, suffix, dtype, values).status == 0
    assert written() == expected


@every_format
@pytest.mark.parametrize(
    ("dtype", "values", "message"),
    [
        ("date", ["03/04/2026"], "tells the day from the month"),
        ("date", ["25/04/2026", "04/25/2026"], "both day first and month first"),
        ("float", ["1,234"], '"1,234"'),
    ],
)
def test_nothing_is_guessed(flow, suffix, dtype, values, message):
    result = run(flow, suffix, dtype, values)
    assert result.status != 0
    assert message in result.err


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
def test_a_stray_among_plain_dates_is_a_bad_row(flow, suffix):
    values = ["2026-01-02", "03/04/2026"]
    assert run(flow, suffix, "date", values, side="source.rejected").status == 0
    assert (written(), len(parquet("side.parquet"))) == ([date(2026, 1, 2)], 1)


def test_the_decimal_mark_of_text_cells_leaves_number_cells_alone(flow):
    assert run(flow, "xlsx", "float", [1.234, "1.234", "1,5"]).status == 0
    assert written() == [1.234, 1234, 1.5]


def test_an_unproven_point_in_a_text_cell_is_a_decimal_point_and_the_run_says_so(flow):
    assert "read with a decimal point" in run(flow, "xlsx", "float", [1.5, "1.234"]).err
    assert written() == [1.5, 1.234]


def test_an_unproven_comma_in_a_text_cell_asks_for_the_option(flow):
    assert "set the option decimal" in run(flow, "xlsx", "float", [1.5, "1,234"]).err
    request = ReadRequest(Contract("c", (Field.of("v", pa.float64()),)))
    for mark, plain in ((",", "1.234"), (".", "1234")):
        with Path("in.xlsx").open("rb") as stream:
            [chunk] = ExcelReader(decimal=mark).records(stream, request)
        assert (chunk.table["v"].to_pylist(), chunk.violations) == (["1.5", plain], [])


def test_in_json_the_decimal_mark_is_a_point(flow):
    values = [1.234, "1.234", "1,5"]
    assert run(flow, "jsonl", "float", values, side="source.rejected").status == 0
    assert written() == [1.234, 1.234]


@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
def test_json_dates_take_their_order_from_far_down(stream):
    contract = Contract("c", (Field.of("a", pa.date32()), Field.of("b", pa.date32())))
    rows = [
        *[{"a": "03/04/2026"}] * 50,
        *[{"a": "12/25/2026"}] * 10,
        *[{"b": "03.04.2026"}] * 20,
    ]
    data = "".join(json.dumps(row) + "\n" for row in rows).encode()
    chunks = JsonReader(block_size=64).records(stream(data), ReadRequest(contract))
    table = pa.concat_tables(conform(chunk.table, contract)[0] for chunk in chunks)
    assert table.to_pydict() == {
        "a": [date(2026, 3, 4)] * 50 + [date(2026, 12, 25)] * 10 + [None] * 20,
        "b": [None] * 60 + [date(2026, 4, 3)] * 20,
    }


def test_a_message_is_read_without_regard_to_its_neighbours():
    contract = Contract("c", (Field.of("v", pa.date32()),))
    days = ["25 Jan 2026", "25/01/2026", "03/04/2026"]
    values = pa.array([json.dumps({"v": day}).encode() for day in days])
    table, _ = conform(JsonReader().messages(values, contract).table, contract)
    assert table["v"].to_pylist() == [date(2026, 1, 25), None, None]
