"""A night whose file is unlike the others, and outputs that other programs would misread."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from tests.support.flows import parquet, through, write_parquet

TABLE = "type: sql, connection_url_env: DB_URL, table_name: t"
FOLDER = "type: file, path: out/, format: parquet, mode: append"


@pytest.fixture
def load(flow, monkeypatch):
    monkeypatch.setenv("DB_URL", "sqlite:///out.db")

    def run(source, out, *steps):
        return flow(through(*steps, source=source).replace("type: file, path: out.parquet", out))

    return run


def table():
    with closing(sqlite3.connect("out.db")) as connection:
        return connection.execute("SELECT * FROM t").fetchall()


@pytest.mark.parametrize("source", ["in.csv", "in*.csv"])
@pytest.mark.parametrize("out", [TABLE, FOLDER], ids=["table", "folder"])
def test_a_column_that_is_empty_for_a_night_keeps_its_type(load, source, out):
    for row in ("1,5,2026-01-05", "2,,"):
        Path("in.csv").write_text(f"id,n,day\n{row}\n")
        result = load(source, out, "where: id > 0")
        assert (result.status, "warning" in result.err) == (0, False), result.err
    rows = table() if out == TABLE else sorted(tuple(row.values()) for row in parquet("out"))
    assert [row[:2] for row in rows] == [(1, 5), (2, None)]
    assert load(source, out, "derive: {n: \"coalesce(n, 'none')\"}").status == 4


@pytest.mark.parametrize("out", [TABLE, FOLDER, "type: file, path: out.csv, mode: append"])
def test_a_file_with_no_records_is_named_as_the_cause(load, out):
    Path("in.json").write_text("[]")
    Path("out.csv").write_text("a\n1\n")
    result = load("in.json", out)
    assert (result.status > 0, "a file with no records" in result.err) == (True, True)


def test_names_that_a_table_cannot_tell_apart(load):
    Path("in.csv").write_text("a,A\n1,2\n")
    assert 'takes "a" and "A" for one column' in load("in.csv", TABLE).err


def test_a_path_that_leads_through_a_file(load):
    Path("in.csv").write_text("a\n1\n")
    assert "in.csv is a file, so" in load("in.csv", "type: file, path: in.csv/out.csv").err


def test_files_that_disagree_on_a_type_are_named(load):
    Path("a.jsonl").write_text('{"t": "Alien"}\n')
    Path("b.jsonl").write_text('{"t": 1917}\n')
    result = load("'*.jsonl'", "type: file, path: out.parquet")
    assert '"t" is int in b.jsonl, but text in the files before it' in result.err
    assert parquet("out.parquet") == [{"t": "Alien"}, {"t": "1917"}]


def test_csv_parts_keep_one_order_of_columns(load):
    for text in ("a,b\n1,2\n", "b,a\n2,1\n"):
        Path("in.csv").write_text(text)
        assert load("in.csv", FOLDER.replace("parquet", "csv")).status == 0
    assert [part.read_text() for part in Path("out").iterdir()] == ['"a","b"\n1,2\n'] * 2


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("_p", ["a", "b"], 'pass over folders named "_p"'),
        ("p", ["a", None], 'a folder in which "p" is null'),
        ("p", ["01234", "56789"], '"01234" for 1234'),
        ("p", ["01234", "other"], None),
    ],
)
def test_partitions_that_other_programs_misread_give_a_warning(load, name, values, words):
    write_parquet("in.parquet", id=[1, 2], **{name: values})
    result = load("in.parquet", f"{FOLDER}, partition_by: {name}")
    assert result.status == 0
    assert words in result.err if words else "warning" not in result.err


def test_a_decimal_that_other_programs_misread_gives_one_warning(load):
    write_parquet("in.parquet", id=[1, 2], n=pa.array([Decimal(1)] * 2, pa.decimal256(50, 2)))
    assert load("in.parquet", f"{FOLDER}, partition_by: id").err.count("over 38 digits") == 1


def test_an_interval_is_text_or_is_refused_by_name(load):
    Path("in.csv").write_text("t,s\n2026-01-02 03:00,2026-01-01 00:00\n")
    steps = "derive: {d: t - s}", "select_columns: [d]"
    for kind in ("csv", "xlsx"):
        assert load("in.csv", f"type: file, path: out.{kind}", *steps).status == 0
    assert Path("out.csv").read_text() == '"d"\n"P0M1DT10800.0S"\n'
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == "P0M1DT10800.0S"
    assert 'the interval "d"' in load("in.csv", "type: file, path: out.parquet", *steps).err
