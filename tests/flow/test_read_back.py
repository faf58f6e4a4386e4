"""Whatever we write, DuckDB, Polars, pandas and pyarrow read with their default settings."""

import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.flows import through
from tests.support.readers import read_by_each

# Text starts with a word, so that no program takes it for a number or a null.
TEXT = st.text("ab é€😀,;\t\"'\\{", max_size=5).map("word{}.".format)
IN_ANY_FORMAT = [
    (pa.int64(), st.integers(-(2**40), 2**40)),
    (pa.float64(), st.integers(-999, 999).map(lambda n: n / 8)),
    (pa.bool_(), st.booleans()),
    (pa.string(), TEXT),
]
MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1))
IN_PARQUET = [
    *IN_ANY_FORMAT,
    (pa.int16(), st.integers(-999, 999)),
    (pa.decimal128(38, 2), st.integers(-(10**20), 10**20).map(lambda n: Decimal(n).scaleb(-2))),
    (pa.date32(), st.dates(date(1900, 1, 1), date(2200, 1, 1))),
    (pa.time64("us"), st.times()),
    (pa.timestamp("us"), MOMENTS),
    (pa.timestamp("us", "UTC"), MOMENTS.map(lambda moment: moment.replace(tzinfo=UTC))),
    (pa.binary(), st.binary(max_size=4)),
    (pa.list_(pa.int64()), st.lists(st.integers(0, 9), max_size=2)),
    (pa.struct({"a": pa.string()}), st.fixed_dictionaries({"a": TEXT})),
]


@st.composite
def nights(draw, kind, most):
    """The tables of some runs. Only in Parquet do columns come and go, and can all rows."""
    typed = kind == "parquet"
    columns = draw(
        st.lists(st.sampled_from(IN_PARQUET if typed else IN_ANY_FORMAT), min_size=1, max_size=4)
    )
    tables = []
    for night in range(draw(st.integers(1, most))):
        count = draw(st.integers(0 if typed else 1, 3))
        table = {"n": pa.array(range(night * 10, night * 10 + count), pa.int64())}
        table["day"] = pa.array([draw(st.sampled_from(["a b", "é"])) for _ in range(count)], "str")
        for index, (dtype, values) in enumerate(columns):
            if not typed or draw(st.integers(0, 3)):
                drawn = [draw(values | st.none() if row else values) for row in range(count)]
                if not typed and dtype == pa.float64():
                    drawn[0] += 1 / 16  # So that no part looks like whole numbers.
                table[f"c{index}"] = pa.array(drawn, dtype)
        tables.append(pa.table(table))
    return tables


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "kind", "options"),
    [
        *((f"out.{kind}", kind, "mode: replace") for kind in ("parquet", "csv", "json", "jsonl")),
        *((f"out.{kind}", kind, "mode: append") for kind in ("csv", "jsonl")),
        *(("out/", kind, "mode: append") for kind in ("parquet", "csv", "jsonl")),
        ("out/", "parquet", "mode: replace"),
        ("out/", "parquet", "mode: replace, partition_by: day"),
        ("out/", "parquet", "mode: append, partition_by: day"),
    ],
)
@settings(max_examples=settings().max_examples // 7)
@given(data=st.data())
def test_other_programs_read_what_we_write(flow, folder, path, kind, options, data):
    shutil.rmtree("out", ignore_errors=True)
    (folder / f"out.{kind}").unlink(missing_ok=True)
    tables = data.draw(nights(kind, most=3))
    for table in tables:
        pq.write_table(table, "in.parquet")
        result = flow(through().replace("out.parquet", f"{path}, format: {kind}, {options}"))
        assert result.status == 0, result.err
    kept = [table for table in tables[0 if "append" in options else -1 :] if len(table)]
    expected = pa.concat_tables(kept, promote_options="default").to_pylist() if kept else []
    for program, rows in read_by_each(path.rstrip("/"), kind).items():
        if program == "pyarrow" and kind == "csv":  # It reads an empty cell of text as "".
            rows = [{k: None if v == "" else v for k, v in row.items()} for row in rows]
        assert rows == expected, program
