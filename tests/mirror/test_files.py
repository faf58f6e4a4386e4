"""Parquet as a mirror, and files and sheets as tables."""

import gzip
import io
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

from tests.support.commands import listing

TO_PARQUET = """
    datasets:
      shop: {type: sql, connection_url_env: SHOP_URL, tables: ["*"], cursor: v}
      lake: {type: file, path: "%s", format: parquet, mode: mirror, %s}
    flows: {nightly: [read: shop, write: lake]}
"""
FROM_FILES = """
    datasets:
      in: {type: file, tables: ["*"], %s}
      out: {type: sql, connection_url_env: WAREHOUSE_URL, table_name: "${table}", mode: mirror}
    flows: {nightly: [read: in, write: out]}
"""


@pytest.fixture
def orders(shop):
    shop.run(
        "CREATE TABLE t (id INT PRIMARY KEY, note TEXT, v INT)",
        "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)",
        "CREATE TABLE unused (x INT)",
    )


@pytest.mark.parametrize("path", ["lake/${table}.parquet", "lake/${table}/"])
def test_parquet_follows_rows_and_columns(shop, orders, flow, path):
    text, file = TO_PARQUET % (path, ""), path.replace("${table}", "t")
    assert "it is created" in flow(text).err
    assert "notice" not in flow(text).err
    shop.run(
        "DELETE FROM t WHERE id = 1", "ALTER TABLE t DROP note", "ALTER TABLE t ADD n INT DEFAULT 7"
    )
    assert flow(text, "verify").status == 4
    assert "on_schema_change is fail" in flow(TO_PARQUET % (path, "on_schema_change: fail")).err
    said = flow(text).err
    assert ('gains column "n"' in said, 'keeps column "note"' in said) == (True, True)
    assert pq.read_table(file).to_pylist() == [{"id": 2, "v": 2, "n": 7, "note": None}]
    assert flow(text, "verify").status == 0


def test_parquet_on_s3(shop, orders, flow, bucket):
    text = TO_PARQUET % (f"{bucket.url}/raw/${{table}}.parquet", "")
    assert flow(text).status == 0
    shop.run("DELETE FROM t WHERE id = 1")
    assert (flow(text).status, flow(text, "verify").status) == (0, 0)
    assert pq.read_table(io.BytesIO(bucket.get("raw/t.parquet")))["id"].to_pylist() == [2]


def test_a_tables_name_cannot_choose_a_folder(shop, flow):
    shop.run('CREATE TABLE "../up" (x INT)', 'CREATE TABLE "a*" (x INT)')
    text = TO_PARQUET % ("lake/${table}.parquet", "")
    assert (flow(text).status, flow(text, "verify").status) == (0, 0)
    assert listing(Path("lake")) == ["%2E.%2Fup.parquet", "a%2A.parquet"]


def test_a_format_without_types_cannot_be_a_mirror(flow):
    text = TO_PARQUET.replace("format: parquet, ", "") % ("${table}.csv", "")
    assert "cannot be a mirror" in flow(text, "check").err


@pytest.mark.parametrize("source", ["path: in/*.csv*, format: csv", "path: in/, format: csv"])
def test_each_file_is_a_table(warehouse, flow, source):
    Path("in").mkdir()
    Path("in/a.csv").write_text("x,y\n1,one\n")
    Path("in/b [2].csv.gz").write_bytes(gzip.compress(b"z\n2\n"))
    assert flow(FROM_FILES % source).status == 0
    Path("in/a.csv").write_text("x,y\n1.5,one\n")
    assert (flow(FROM_FILES % source).status, flow(FROM_FILES % source, "verify").status) == (0, 0)
    assert (warehouse.rows("a"), warehouse.rows("b [2]")) == ([(1.5, "one")], [(2,)])
    Path("in/a.csv.gz").write_bytes(gzip.compress(b"z\n2\n"))
    assert 'would both be table "a"' in flow(FROM_FILES % source).err


@pytest.mark.parametrize(
    ("source", "tables"),
    [("path: in/*/*.csv", {"a": 2, "b": 1}), ("path: in, format: csv", {"jan": 1, "feb": 2})],
)
def test_files_in_folders(warehouse, flow, source, tables):
    for name in ("jan/a", "feb/a", "feb/b"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path(f"in/{name}.csv").write_text("x\n1\n")
    assert flow(FROM_FILES % source).status == 0
    assert {name: len(warehouse.rows(name)) for name in warehouse.tables()} == tables


def test_each_sheet_is_a_table(warehouse, flow):
    book = openpyxl.Workbook()
    for name, rows in {
        "2024": [["x"], [1]],
        "Staff": [["name", "pay"], ["Ada", 5]],
        "old": [["x"]],
    }.items():
        sheet = book.create_sheet(name)
        list(map(sheet.append, rows))
    book["old"].sheet_state = "hidden"
    book.save("book.xlsx")
    result = flow(FROM_FILES % "path: book.xlsx, per_table: {Staff: {exclude_columns: [pay]}}")
    assert result.status == 0, result.err
    assert {name: warehouse.rows(name) for name in warehouse.tables()} == {
        "2024": [(1,)],
        "Staff": [("Ada",)],
    }


def test_an_excluded_column_is_not_in_a_rejected_record(flow):
    Path("in.csv").write_text("id,secret\nx,hunter2\n1,hunter2\n")
    result = flow("""
        contracts: {Row: {id: int}}
        datasets:
          in: {type: file, path: in.csv, contract: Row, exclude_columns: [secret]}
          out: {type: file, path: out.csv}
          bad: {type: file, path: bad.csv}
        flows: {a: [{id: r, read: in}, write: out], b: [from: r.rejected, write: bad]}
    """)
    assert (result.status, "secret" in result.err) == (0, False)
    assert "hunter2" not in Path("bad.csv").read_text() + Path("out.csv").read_text()


def test_a_misspelt_exclusion_stops_the_run(flow):
    Path("in.csv").write_text("id,secret\n1,hunter2\n")
    result = flow("""
        datasets:
          in: {type: file, path: in.csv, exclude_columns: [secert]}
          out: {type: file, path: out.csv}
        flows: {a: [read: in, write: out]}
    """)
    assert (result.status, 'did you mean "secret"' in result.err) == (4, True)
