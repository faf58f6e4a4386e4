"""CSV as people and spreadsheets save it, read as flows do."""

import csv
import io
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.contracts import conform
from etlrelay.core.scanning import ReadRequest
from etlrelay.core.violations import bad_rows
from etlrelay_arrow.contracts.spec import parse_contracts
from etlrelay_csv import CsvError, CsvReader, CsvWriter
from tests.support.doubles import batch, encoded
from tests.support.flows import parquet, through

CLEAN = [{"id": 1, "name": "a, b", "price": 1234.5}, {"id": 2, "name": "c", "price": 7.0}]
BODY = 'id,name,price\n1,"a, b",1234.5\n2,c,7\n'


def read(text, fields=None, **options):
    """The rows, with "bad" for each that is rejected; and the notices."""
    contract = fields and parse_contracts({"It": fields})[0]["It"]
    rows, notices = [], []
    for chunk in CsvReader(**options).records(
        io.BytesIO(text.encode()), ReadRequest(contract, notices.append)
    ):
        table, violations = chunk.table, chunk.violations
        if contract:
            table, violations = conform(table, contract, chunk.spelling, violations)
        bad = bad_rows(violations)
        rows += [
            "bad" if bad and bad[n].as_py() else row for n, row in enumerate(table.to_pylist())
        ]
    return rows, notices


def column(cells, dtype, delimiter=";", **options):
    text = f"k{delimiter}v\n" + "".join(f'k{delimiter}"{cell}"\n' for cell in cells)
    rows, _ = read(text, dtype and {"v": dtype}, **options)
    return [row if row == "bad" else row["v"] for row in rows]


@pytest.mark.parametrize("size", [1, 999])
@pytest.mark.parametrize("fields", [None, {"id": "int", "name": "text", "price": "float"}])
@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("id;name;price\n1;a, b;1.234,50\n2;c;7\n", "decimal comma"),
        ("sep=;\r\nid;name;price\r\n1;a, b;1234,5\r\n2;c;7\r\n", "decimal comma"),
        ("sep=,\n" + BODY, ""),
        ("Sales report\n" + BODY, "above the header on line 2"),
        ("Sales, March 2026\n\n" + BODY, "above the header on line 3"),
        ("Report,,\nAccount:,1234,\n,,\n" + BODY, "above the header on line 4"),
        ("Account,DE123\nFrom,01.01.2026\n" + BODY, "above the header on line 3"),
        (BODY.replace("\n", ",\n").replace(",\n", "\n", 1), ""),
        (BODY + "\x1a", ""),
        ("Item,,Money\n" + BODY, "above the header on line 2"),
        ('id, name, price\n1,"a, b", 1234.5\n2, c, 7\n', "space after each separator"),
        ("\n,,\n" + BODY, ""),
        (BODY + ",,\n,,\n\n", "only separators, from line 4"),
        (BODY.replace("\n2", "\n   \n2"), ""),
        (BODY.replace("\n", ",\n"), ""),
        ('id, name, price\n1, "a, b", 1234.5\n2, c, 7\n', "space after each separator"),
        ('id, name, price,\n1, "a, b", 1234.5,\n2, c, 7,\n', "space after each separator"),
        (BODY.replace("id,name,price", "id , name,price "), ""),
    ],
)
def test_an_ordinary_file_gives_the_same_table_as_a_clean_one(text, notice, fields, size):
    rows, notices = read(text, fields, block_size=size)
    assert rows == CLEAN
    assert [notice in one for one in notices] == ([True] if notice else [])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("name,age\nAda,30,extra\n", ["bad"]),
        ("name,city\nAda,Oslo,extra\nBo,Rome,extra\n", ["bad", "bad"]),
        ("name\nSmith, John\nDoe, Jane\n", ["bad", "bad"]),
        (",v\nx,y\nz,w\n", [{"": "x", "v": "y"}, {"": "z", "v": "w"}]),
        ('"a","b"\n1,2\n,\n', [{"a": 1, "b": 2}, {"a": None, "b": None}]),
        (",v\nx,y\nz,3\n", [{"": "x", "v": "y"}, {"": "z", "v": "3"}]),
        ("Report,,\n,,\nk,2024,2025\nN,1,2\n", [{"k": "N", "2024": 1, "2025": 2}]),
        ("Report\nk,v\na,b\nc,d\n", [{"k": "a", "v": "b"}, {"k": "c", "v": "d"}]),
        ("k;v, EUR\nA;1,5\n", [{"k": "A", "v, EUR": 1.5}]),
        ("a,\n1,x\n", [{"a": 1, "": "x"}]),
    ],
)
def test_layout_is_told_from_data(text, rows):
    assert read(text)[0] == rows


def test_options_override_the_header_and_the_line_end():
    assert read("a,b\nx,y\n1,2\n", header_line=2)[0] == [{"x": 1, "y": 2}]
    assert read("t,\nx,y\n1,2\n", header_line=1)[0][0] == {"t": "x", "": "y"}
    assert read("a,b\r\n1,x\ny\r\n2,z\r\n", line_end="crlf", block_size=3)[0][0] == {
        "a": 1,
        "b": "x\ny",
    }
    assert read("v\n1,50\n", decimal=",")[0] == [{"v": 1.5}]
    with pytest.raises(CsvError, match="ends before line 9"):
        read("a\n", header_line=9)


@pytest.mark.parametrize(
    ("cells", "dtype", "options", "expected"),
    [
        (["1.234", "2,5"], None, {}, [1234, 2.5]),
        (["1.234", "2.5"], None, {}, [1.234, 2.5]),
        (["1.234", "5"], None, {}, ["1.234", "5"]),
        (["1.234", "5"], None, {"decimal": ","}, [1234, 5]),
        (["1.234"] * 40_000 + ["2,5"], None, {"block_size": 50_000}, [1234] * 40_000 + [2.5]),
        (["1,5", "1.5"], None, {}, ["1,5", "1.5"]),
        (["1,5", "2,5"], None, {"delimiter": ","}, ["1,5", "2,5"]),
        (["192.168.100.200", "007"], None, {"decimal": ","}, ["192.168.100.200", "007"]),
        (["1.250", "2,5"], "float", {"delimiter": ","}, ["bad", 2.5]),
        (["1.234", "5"], "float", {}, ["bad", 5]),
        (["1,234", "5"], "int", {"delimiter": "\t"}, ["bad", 5]),
        (
            ["1,234", "1 234 567", "1'234", "−5", "12,34,567"],
            "int",
            {"delimiter": ","},
            [1234, 1234567, 1234, -5, 1234567],
        ),
        (["1,234.50", "1,23"], "decimal(9,2)", {"decimal": "."}, [Decimal("1234.5"), "bad"]),
        (["1\u202f234,5", "1.5", "NA"], "optional float", {"decimal": ","}, [1234.5, "bad", None]),
        (["Yes", " n ", "TRUE", "maybe"], "bool", {}, [True, False, True, "bad"]),
        (
            ["03/04/2026", "25/12/2026", "31/02/2026"],
            "date",
            {},
            [date(2026, 4, 3), date(2026, 12, 25), "bad"],
        ),
        (["3/4/2026 0:00", "12/25/2026"], "date", {}, [date(2026, 3, 4), date(2026, 12, 25)]),
        (
            ["03/04/2026"] * 30_000 + ["25/12/2026"],
            "date",
            {"block_size": 50_000},
            [date(2026, 4, 3)] * 30_000 + [date(2026, 12, 25)],
        ),
        (
            ["2026/1/5", "5 Jan 2026", "January 5th, 2026", "05.01.2026"],
            "date",
            {},
            [date(2026, 1, 5)] * 4,
        ),
        (["5/1/26", "46027", "2026-01-05 10:00"], "date", {}, ["bad"] * 3),
        (["12/25/2026 1:05 PM"], "timestamp", {}, [datetime(2026, 12, 25, 13, 5)]),
        (["12:05 am", "9:30"], "time", {}, [time(0, 5), time(9, 30)]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_numbers_and_dates(cells, dtype, options, expected):
    assert column(cells, dtype, **options) == expected


@pytest.mark.parametrize("cells", [["03/04/2026"], ["25/12/2026", "12/25/2026"]])
def test_an_order_of_day_and_month_that_nothing_settles_asks_for_a_format(cells):
    with pytest.raises(CsvError, match="give its format"):
        column(cells, "date")
    assert column(cells, None) == cells


def test_a_header_matches_its_field_apart_from_case_and_spaces(flow):
    Path("in.csv").write_text(" Customer ID ,x\n7,y\n")
    assert flow(through(source="in.csv", contract="{customer_id: int}")).status == 0
    assert parquet("out.parquet") == [{"customer_id": 7}]


def test_too_many_columns_are_refused():
    assert (
        len(read(",".join(f"c{n}" for n in range(2000)) + "\n" + "1," * 1999 + "1")[0][0]) == 2000
    )
    with pytest.raises(CsvError, match="limit of 20,000"):
        read("a," * 500_000)


def test_formulas_are_escaped_only_on_request():
    rows = [batch(**{"=h": ["=1+1", "a=b"], "n": [-1, 2]})]
    assert encoded(CsvWriter(), rows) == b'"=h","n"\n"=1+1",-1\n"a=b",2\n'
    escaping = CsvWriter(escape_formulas=True, line_end="crlf")
    assert encoded(escaping, rows) == b'"\'=h","n"\r\n"\'=1+1",-1\r\n"a=b",2\r\n'


@given(
    rows=st.lists(
        st.tuples(st.decimals(-(10**7), 10**7, places=3), st.dates(date(1000, 1, 1))),
        min_size=1,
        max_size=4,
    ),
    marks=st.sampled_from(
        [
            (",", ".", ""),
            (",", ".", ","),
            (";", ",", "."),
            (";", ",", " "),
            (";", ".", ""),
            ("\t", ",", ""),
        ]
    ),
    pattern=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
    title=st.sampled_from(["", "Report\n", "Report\n\n"]),
)
def test_whatever_the_locale_a_value_is_read_right_or_refused(rows, marks, pattern, title):
    delimiter, decimal, thousands = marks
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
    writer.writerow(["n", "day"])
    for number, day in rows:
        written = f"{number:,}".translate({ord(","): thousands, ord("."): decimal})
        writer.writerow([written, day.strftime(pattern)])
    try:
        found, _ = read(title + text.getvalue(), {"n": "decimal(12,3)", "day": "date"})
    except CsvError:
        assert "/" in pattern
        assert all(day.day <= 12 for _, day in rows)
        return
    assert len(found) == len(rows)
    for row, (number, day) in zip(found, rows, strict=True):
        assert row == {"n": number, "day": day} or (
            row == "bad" and all(1 <= abs(n) < 1000 for n, _ in rows)
        )


@pytest.mark.parametrize("end", ["", "\n"])
def test_an_empty_last_cell_after_a_quoted_one_is_null(end):
    rows, _ = read('name,note\n"Ann",x\n"Bob",' + end, None)
    assert rows == [{"name": "Ann", "note": "x"}, {"name": "Bob", "note": None}]
