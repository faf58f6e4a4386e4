import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter

from etlrelay.core import ReaderError, WriterError
from etlrelay_excel import ExcelReader, ExcelWriter
from tests.support.doubles import batch, encoded, joined
from tests.support.flows import parquet, through


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def read(data, **options):
    return joined(ExcelReader(**options).read(io.BytesIO(data))).to_pydict()


def test_types_come_from_the_cells():
    columns = {
        "int": [1, None],
        "float": [1.5, 2],
        "bool": [True, False],
        "text": ["007", "NA"],
        "date": [date(2026, 1, 31), None],
        "moment": [datetime(2026, 1, 31, 10, 30), datetime(2026, 2, 1)],
        "time": [time(9, 30), None],
    }
    assert read(workbook(s=[list(columns), *zip(*columns.values(), strict=True)])) == columns


def test_the_1904_date_system():
    with xlsxwriter.Workbook(data := io.BytesIO(), {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "day")
        sheet.write(1, 0, 44000, book.add_format({"num_format": "yyyy-mm-dd"}))
    assert read(data.getvalue()) == {"day": [date(2024, 6, 19)]}


def test_no_value_is_nulled():
    cells = [1, "two", 3.5, "#N/A", "=1+1", date(2026, 1, 1), "#DIV/0!", timedelta(hours=30)]
    expected = ["1", "two", "3.5", "#N/A", "=1+1", "2026-01-01", "#DIV/0!", "30:00:00"]
    assert read(workbook(s=[["v"], *([cell] for cell in cells)])) == {"v": expected}


def test_sheets_titles_and_margins(caplog):
    data = workbook(
        first=[["a"], [1]],
        second=[[], [None, "Report"], [], [None, "x", "y"], [None, 1, 2], [], [None, 3, 4]],
    )
    assert read(data) == {"a": [1]}
    assert read(data, sheet="second") == read(data, sheet=2) == {"x": [1, 3], "y": [2, 4]}
    assert read(data, sheet=2, header_row=5) == {"1": [3], "2": [4]}
    for notice in (
        'the sheet "first", of 2',
        "above the header in row 4",
        "empty rows in the table: 1",
    ):
        assert notice in caplog.text
    with pytest.raises(ReaderError, match='did you mean "second"'):
        read(data, sheet="secnd")


def test_with_a_contract_a_bad_cell_rejects_its_row(flow):
    rows = [["Title"], ["Unit Price", "Day"], [0.1 + 0.2, date(2026, 1, 1)], ["#N/A", "2026-01-02"]]
    Path("in.xlsx").write_bytes(workbook(s=rows))
    contract = "{unit_price: 'optional decimal(5,2)', day: date}"
    assert flow(through(source="in.xlsx", contract=contract, side="source.rejected")).status == 0
    assert parquet("out.parquet") == [{"unit_price": Decimal("0.3"), "day": date(2026, 1, 1)}]
    [bad] = parquet("side.parquet")
    assert (bad["position"], bad["input"]) == ("in.xlsx:4", '["#N/A", "2026-01-02"]')


def test_what_is_not_a_workbook_or_is_too_vast_is_refused():
    with pytest.raises(ReaderError, match=r"not an \.xlsx workbook"):
        read(b"a,b\n1,2\n")
    with pytest.raises(ReaderError, match="empty"):
        read(workbook(s=[]))
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(ReaderError, match="past the limit"):
        read(data.getvalue())


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "=1+1"),
        ("<r>&</r>", "<r>&</r>"),
        ("x" * 32_767, "x" * 32_767),
        (0.1 + 0.2, 0.1 + 0.2),
        (float("inf"), "inf"),
        (2**62, str(2**62)),
        (Decimal("1.10"), 1.1),
        (Decimal("0.1234567890123456789"), "0.1234567890123456789"),
        (datetime(2026, 1, 1, 10), datetime(2026, 1, 1, 10)),
        (datetime(2026, 1, 1, tzinfo=UTC), "2026-01-01T00:00:00+00:00"),
        (date(1899, 1, 1), "1899-01-01"),
        ([1, 2], "[1,2]"),
        (b"a", "YQ=="),
        (True, True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_another_program_reads_back_what_was_written(value, cell):
    data = encoded(ExcelWriter(sheet="Mine"), [batch(v=[value])])
    written = openpyxl.load_workbook(io.BytesIO(data))["Mine"]["A2"]
    assert (written.value, written.data_type == "f") == (cell, False)


@pytest.mark.parametrize("values", [["x" * 32_768], pa.nulls(1_048_576)], ids=["long", "many"])
def test_past_excels_limits_nothing_is_cut_or_written(values):
    stream = io.BytesIO()
    with pytest.raises(WriterError, match="holds"):
        ExcelWriter().write([batch(v=values)], stream)
    assert stream.getvalue() == b""
