"""The limits on names, keys, numbers and years, just below and just above."""

from decimal import Decimal

import pyarrow as pa
import pytest
import sqlalchemy as sa

from tests.support.databases import MYSQLS, loading, on, reading
from tests.support.flows import jsonl, parquet, write_parquet

PARQUET = loading(source="in.parquet")


@on("postgres")
@pytest.mark.parametrize("of_the_table", [False, True])
def test_the_longest_name(flow, engine, of_the_table):
    def load(name):
        write_parquet("in.parquet", **{"v" if of_the_table else name: [1]})
        return flow(PARQUET.replace("name: t,", f"name: {name if of_the_table else 't'},"))

    assert "limit of 63 bytes" in load("é" * 32).err
    longest = "é" * 31 + "x"
    assert load(longest).status == 0
    table, column = (longest, "v") if of_the_table else ("t", longest)
    assert [one["name"] for one in sa.inspect(engine).get_columns(table)] == [column]


@on(*MYSQLS)
@pytest.mark.parametrize(("key", "most"), [("[a]", 750), ("[a, b]", 375)])
def test_the_longest_text_in_a_key(ok, key, most):
    write_parquet("in.parquet", a=["😀" * most, "x" * (most + 1)], b=["x", "x"])
    ok(loading(f"key: {key}", source="in.parquet"))
    ok(reading())
    assert parquet("out.parquet") == [{"a": "😀" * most, "b": "x"}]
    assert [row["reason_code"] for row in jsonl("bad.jsonl")] == ["type"]


@on("sqlite")
@pytest.mark.parametrize(
    ("precision", "scale", "declared"),
    [(15, 2, "DECIMAL"), (16, 2, "DECIMAL_TEXT"), (18, 0, "DECIMAL"), (19, 0, "DECIMAL_TEXT")],
)
def test_the_most_digits_that_sqlite_keeps_as_a_number(ok, engine, precision, scale, declared):
    largest = Decimal("9" * precision).scaleb(-scale)
    write_parquet("in.parquet", v=pa.array([largest], pa.decimal128(precision, scale)))
    ok(PARQUET)
    ok(reading())
    assert parquet("out.parquet") == [{"v": largest}]
    with engine.connect() as connection:
        found = connection.scalar(sa.text("SELECT type FROM pragma_table_info('t')"))
    assert found == f"{declared}({precision},{scale})"


def test_the_first_and_the_last_year(ok):
    first, last = -62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1
    moments = pa.array([first - 1, first, last, last + 1], pa.timestamp("us"))
    write_parquet("in.parquet", v=moments)
    ok(PARQUET.replace("w.rejected,", "w.rejected, select_columns: [reason_code],"))
    ok(reading())
    assert sorted(row["v"] for row in parquet("out.parquet")) == moments[1:3].to_pylist()
    assert jsonl("bad.jsonl") == [{"reason_code": "type"}] * 2


@on("sqlite")
def test_the_most_retries(flow):
    assert flow(loading("retries: 20"), "check").status == 0
    result = flow(loading("retries: 21"), "check")
    assert (result.status, "20" in result.err) == (3, True)
