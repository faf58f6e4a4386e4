"""Workbooks as other programs write them."""

import io
import zipfile
from datetime import date
from pathlib import Path

import pytest
import xlsxwriter

from etlrelay.core import ReaderError
from tests.excel.test_excel import read, workbook
from tests.support.flows import parquet, through


def by_xlsxwriter(*rows, mode="auto"):
    """A tuple is a formula and its result."""
    with xlsxwriter.Workbook(data := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        book.set_calc_mode(mode)
        sheet = book.add_worksheet()
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, tuple):
                    sheet.write_formula(row, column, cell[0], None, cell[1])
                else:
                    sheet.write(row, column, cell)
    return data.getvalue()


def rewritten(data, old, new):
    """With `old` replaced in the names of the parts and in their XML."""
    with (
        zipfile.ZipFile(io.BytesIO(data)) as given,
        zipfile.ZipFile(out := io.BytesIO(), "w") as to,
    ):
        for name in given.namelist():
            to.writestr(name.replace(old, new), given.read(name).decode().replace(old, new))
    return out.getvalue()


@pytest.mark.parametrize("mode", ["auto", "manual"])
def test_a_formula_that_was_never_calculated_is_its_text(mode, caplog):
    data = by_xlsxwriter(["n", "f"], [0, "=A2+1"], [2, "=A3+1"], mode=mode)
    assert read(data) == {"n": [0, 2], "f": ["=A2+1", "=A3+1"]}
    assert "never calculated were read as text: 2" in caplog.text


def test_so_is_each_cell_of_an_array_formula():
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write_array_formula("A2:B3", "{=X1:Y2}")
        sheet.write_row(3, 0, [0, 0])
    assert read(data.getvalue()) == {name: ["=X1:Y2", "=X1:Y2", "0"] for name in "ab"}


def test_a_calculated_zero_is_a_number():
    data = by_xlsxwriter(["given", "not"], [("=1-1", 0), "=1+1"], [("=1+2", 3), "=2+2"])
    assert read(data) == {"given": [0, 3], "not": ["=1+1", "=2+2"]}
    saved = rewritten(by_xlsxwriter(["f"], ["=1-1"]), ' fullCalcOnLoad="1"', "")
    assert read(saved) == {"f": [0]}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("xl/", "book/"),
        ("xl/", ""),
        ("workbook.xml", "workbook2.xml"),
        ("sharedStrings.xml", "text.xml"),
        ("styles.xml", "looks.xml"),
        ("worksheets/", "tabs/"),
        ('Target="xl/', 'Target="/XL/'),
        ('Target="worksheets', 'Target="../xl/./worksheets'),
    ],
)
def test_parts_are_found_wherever_they_are(old, new):
    data = by_xlsxwriter(["s", "day", "f"], ["x", date(2026, 1, 2), "=1+1"])
    assert read(rewritten(data, old, new)) == {"s": ["x"], "day": [date(2026, 1, 2)], "f": ["=1+1"]}


def test_any_sheet_of_a_moved_workbook_can_be_chosen():
    data = rewritten(workbook(one=[["a"], [1]], two=[["b"], [2]]), "xl/", "book/")
    assert (read(data), read(data, sheet="two")) == ({"a": [1]}, {"b": [2]})


def test_empty_sheets_are_not_worth_a_notice(caplog):
    assert read(workbook(Sheet1=[["a"], [1]], Sheet2=[], Sheet3=[])) == {"a": [1]}
    assert not caplog.text


def test_an_empty_sheet_points_to_one_that_is_not():
    with pytest.raises(ReaderError, match='"cover" is empty, but "data" is not'):
        read(workbook(cover=[], blank=[], data=[["a"], [1]]))


@pytest.mark.parametrize("source", ["in.xlsx", "'in*.xlsx'"])
@pytest.mark.parametrize("first", [[], [["Read me"]], [["id"], [1]]])
def test_the_error_names_the_sheet_with_the_contracts_columns(flow, first, source):
    data = workbook(cover=first, notes=[["x"], [1]], orders=[["ID", "Total"], [1, 2]])
    Path("in.xlsx").write_bytes(data)
    result = flow(through(source=source, contract="{id: int, total: int}"))
    assert result.status != 0
    assert '"orders"' in result.err
    assert "choose it with the option sheet" in result.err


def test_without_a_contract_files_may_differ_whatever_their_other_sheets_hold(flow):
    Path("in1.xlsx").write_bytes(workbook(s=[["a"], [1]], t=[["a", "b"], [8, 9]]))
    Path("in2.xlsx").write_bytes(workbook(s=[["a", "b"], [2, 3]]))
    assert flow(through(source="'in*.xlsx'")).status == 0
    assert parquet("out.parquet") == [{"a": 1, "b": None}, {"a": 2, "b": 3}]


def test_a_sheet_without_a_header_loses_no_row(flow):
    data = workbook(S=[[1, date(2026, 1, 5), None, 19.5], [2, date(2026, 1, 6), None, 7]])
    with pytest.raises(ReaderError, match="set header: false"):
        read(data)
    assert read(data, header=False)["column_4"] == [19.5, 7]
    assert read(data, header=True)["1"] == read(data, header_row=1)["1"] == [2]
    assert read(workbook(S=[["region", 2024, 2025], ["north", 5, 7]]))["2025"] == [7]
    Path("in.xlsx").write_bytes(data)
    source = "in.xlsx, options: {header: false}"
    assert flow(through(source=source, contract="{id: int, day: date}")).status == 0
    assert parquet("out.parquet") == [{"id": n, "day": date(2026, 1, 4 + n)} for n in (1, 2)]
