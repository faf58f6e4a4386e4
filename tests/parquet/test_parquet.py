import io
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from etlrelay.readers import ParquetReader
from etlrelay.writers import ParquetWriter
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.core import Batch, WriterError
from tests.support.doubles import BrokenStream, batch, cut, encoded, joined, then_fail

COLUMNS = {
    "int": (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    "unsigned": (pa.uint64(), st.integers(0, 2**64 - 1)),
    "float": (pa.float64(), st.floats(allow_nan=False)),
    "text.with.dots": (pa.string(), st.text(max_size=5)),
    "bytes": (pa.binary(), st.binary(max_size=5)),
    "decimal": (pa.decimal128(20, 6), st.decimals(-(10**13), 10**13, places=6)),
    "date": (pa.date32(), st.dates()),
    "moment": (pa.timestamp("us", "UTC"), st.datetimes()),
    "list": (pa.list_(pa.int8()), st.lists(st.none() | st.integers(0, 9), max_size=3)),
    "record": (pa.struct({"x": pa.bool_()}), st.fixed_dictionaries({"x": st.booleans()})),
}
SCHEMA = pa.schema({name: dtype for name, (dtype, _) in COLUMNS.items()})
ROWS = st.fixed_dictionaries({name: st.none() | values for name, (_, values) in COLUMNS.items()})


def read(data, **options):
    stream = io.BytesIO(data)
    try:
        return list(ParquetReader(**options).read(stream))
    finally:
        assert not stream.closed


@given(
    rows=st.lists(ROWS, max_size=8),
    points=st.lists(st.integers(0, 8), max_size=3),
    size=st.integers(1, 9),
)
def test_a_round_trip_keeps_values_and_types_wherever_batches_are_cut(rows, points, size):
    table = pa.Table.from_pylist(rows, SCHEMA)
    assert joined(read(encoded(ParquetWriter(), cut(table, points)), batch_size=size)) == table


def test_a_file_of_no_rows_gives_one_batch_with_its_schema():
    [only] = read(encoded(ParquetWriter(), [Batch(SCHEMA.empty_table())]))
    assert (only.table.num_rows, only.table.schema) == (0, SCHEMA)


def test_small_batches_share_a_snappy_row_group_with_dictionaries_where_they_pay():
    batches = [batch(id=[n], kind=["same"]) for n in range(2500)]
    metadata = pq.read_metadata(pa.BufferReader(encoded(ParquetWriter(), batches)))
    columns = [metadata.row_group(0).column(index) for index in range(2)]
    assert (metadata.num_row_groups, metadata.num_rows) == (1, 2500)
    assert [(c.compression, c.has_dictionary_page) for c in columns] == [
        ("SNAPPY", False),
        ("SNAPPY", True),
    ]


def test_many_row_groups_keep_their_order():
    table = pa.table({"n": pa.array(range(5_000_000), pa.int64())})
    data = encoded(ParquetWriter(compression="zstd"), cut(table, range(0, 5_000_000, 500_000)))
    assert pq.read_metadata(pa.BufferReader(data)).num_row_groups > 1
    assert joined(read(data)) == table


@pytest.mark.parametrize("batches", [[], [batch(a=[1]), batch(a=["x"])]], ids=["none", "changed"])
def test_no_batches_or_a_changed_schema_is_a_writer_error(batches):
    stream = io.BytesIO()
    with pytest.raises(WriterError):
        ParquetWriter().write(batches, stream)
    assert not stream.closed


def test_after_a_failure_the_file_is_finished_with_the_earlier_rows():
    stream = io.BytesIO()
    with pytest.raises(KeyError):
        ParquetWriter().write(then_fail([batch(a=[1])], KeyError()), stream)
    assert joined(read(stream.getvalue())).to_pydict() == {"a": [1]}


class NoFooter(io.BytesIO):
    def write(self, data):
        if self.tell() and bytes(data) == b"PAR1":
            raise OSError("s3cr3t")
        return super().write(data)


def test_a_failure_to_finish_is_raised_only_if_nothing_failed_before(caplog):
    with pytest.raises(OSError, match="s3cr3t"):
        ParquetWriter().write([batch(a=[1])], NoFooter())
    with pytest.raises(KeyError):
        ParquetWriter().write(then_fail([batch(a=[1])], KeyError()), NoFooter())
    assert {record.name for record in caplog.records} == {"etlrelay.writers.parquet"}
    assert "s3cr3t" not in caplog.text


def test_bad_data_and_bad_streams():
    for data in (b"", b"a,b\n1,2\n3,4\n"):
        with pytest.raises(pa.ArrowInvalid):
            read(data)
    with pytest.raises(OSError, match="disk is gone"):
        list(ParquetReader().read(BrokenStream(b"x" * 100)))
    with pytest.raises(OSError, match="disk is gone"):
        ParquetWriter().write([batch(a=[1])], BrokenStream())


@pytest.mark.parametrize(("year", "unit"), [(2026, "ns"), (9999, "us")])
def test_spark_timestamps_do_not_wrap_around(year, unit):
    table = pa.table({"at": [[{"t": datetime(year, 12, 31)}]]})
    pq.write_table(
        table, out := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False
    )
    result = joined(read(out.getvalue()))
    assert result.to_pylist() == table.to_pylist()
    assert result["at"].type.value_type[0].type == pa.timestamp(unit)


def test_apaches_test_files(public_data):
    files = {
        file.stem: file.read_bytes() for file in (public_data / "parquet-testing").glob("*.parquet")
    }
    with pytest.raises(OSError, match="checksum"):
        read(files.pop("datapage_v1-corrupt-checksum"))
    assert joined(read(files.pop("int96_from_spark")))[0][2].as_py().year == 9999
    for data in files.values():
        assert joined(read(data)) == pq.read_table(pa.BufferReader(data))
