"""The limits on a workbook, just below and just above."""

import io
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest

from etlrelay.core import Batch, ReaderError, WriterError
from etlrelay_excel import ExcelWriter
from tests.excel.test_excel import read
from tests.excel.test_workbooks import by_xlsxwriter, rewritten
from tests.support.commands import run_capped
from tests.support.doubles import batch, encoded

SMALL = by_xlsxwriter(["a", "b"], ["éé", 1], ["éé", 2])


def with_rows(workbook, rows):
    return rewritten(workbook, "</sheetData>", rows + "</sheetData>")


def unpacking_to(size):
    """The size is only what the zip's directory says of a part that no reader opens."""
    with zipfile.ZipFile(data := io.BytesIO(SMALL), "a") as archive:
        used = sum(part.file_size for part in archive.infolist())
        archive.writestr("xl/media/image1.png", "")
        archive.getinfo("xl/media/image1.png").file_size = size - used
    return data.getvalue()


def with_text(size):
    """A header of one byte, cells of 16 KiB, and one of what is left over."""
    count, rest = divmod(size - 1, 16_384)
    top = by_xlsxwriter(["v"], ["x" * 16_384], ["y" * rest or None])
    return with_rows(top, '<row><c t="s"><v>1</v></c></row>' * (count - 1))


def with_a_stray_cell(name):
    return with_rows(SMALL, f'<row><c r="{name}"><v>1</v></c></row>')


def test_the_largest_workbook_is_read():
    assert read(unpacking_to(2 * 2**30)) == {"a": ["éé", "éé"], "b": [1, 2]}


@pytest.mark.slow
@pytest.mark.parametrize("out", ["out.csv.zst", "out.jsonl.zst"])
def test_the_most_text_is_copied_under_a_cap_on_memory(folder, out):
    Path("in.xlsx").write_bytes(with_text(512 * 2**20))
    result = run_capped("copy", "in.xlsx", out)
    assert (result.status, result.err) == (0, f"32,768 rows copied to {out}\n")


def test_a_stray_cell_that_does_not_state_its_place_is_refused():
    row = '<row r="1048576">' + "<c/>" * 16_383 + "<c><v>1</v></c></row>"
    with pytest.raises(ReaderError, match="limit of 50,000,000 cells; clear"):
        read(with_rows(SMALL, row))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "size", "words"),
    [
        (unpacking_to, 2 * 2**30 + 1, "limit of 2,147,483,648 bytes; split the workbook"),
        (with_text, 512 * 2**20 + 1, "536,870,913 bytes of text, past the limit of 536,870,912; "),
        (with_text, 5 * 10**9, "5,000,000,000 bytes of text, past the limit of 536,870,912; "),
        # 22,553 by 2,217 is 50,000,001.
        (with_a_stray_cell, "CGG22553", "2,217 columns, past the limit of 50,000,000 cells; "),
        (with_a_stray_cell, "XFD1048576", "16,384 columns, past the limit of 50,000,000 cells; "),
    ],
)
def test_a_workbook_past_a_limit_is_refused(folder, build, size, words):
    Path("in.xlsx").write_bytes(build(size))
    result = run_capped("copy", "in.xlsx", "out.csv")
    assert (result.status, words in result.err) == (4, True), result.err


@pytest.mark.parametrize(("limit", "size"), [("MAX_CELLS", 6), ("MAX_TEXT_BYTES", 10)])
def test_reading_stops_just_past_a_lowered_limit(monkeypatch, limit, size):
    monkeypatch.setattr(f"etlrelay_excel.sheet.{limit}", size)
    assert read(SMALL) == {"a": ["éé", "éé"], "b": [1, 2]}
    monkeypatch.setattr(f"etlrelay_excel.sheet.{limit}", size - 1)
    with pytest.raises(ReaderError, match=f"limit of {size - 1:,}"):
        read(SMALL)


@pytest.mark.slow
def test_writing_stops_just_past_the_most_rows():
    batches = [batch(v=pa.nulls(1_048_574, pa.int64())), batch(v=[7])]
    with zipfile.ZipFile(io.BytesIO(encoded(ExcelWriter(), batches))) as archive:
        assert b'<c r="A1048576"><v>7' in archive.read("xl/worksheets/sheet1.xml")
    with pytest.raises(WriterError, match="at most 1,048,575 rows"):
        encoded(ExcelWriter(), [batch(v=[1, 2]), batches[0]])


def test_writing_stops_just_past_the_most_columns():
    table = pa.table({f"c{n}": pa.array([n], pa.int64()) for n in range(16_385)})
    most = table.drop_columns("c0")
    assert read(encoded(ExcelWriter(), [Batch(most)])) == most.to_pydict()
    with pytest.raises(WriterError, match="16,384 columns"):
        encoded(ExcelWriter(), [Batch(table)])


def test_a_cells_length_is_counted_in_utf_16():
    most = "😀" * 16_383 + "x"
    assert read(encoded(ExcelWriter(), [batch(v=[most])])) == {"v": [most]}
    with pytest.raises(WriterError, match="32,767 characters"):
        encoded(ExcelWriter(), [batch(v=[most + "x"])])
