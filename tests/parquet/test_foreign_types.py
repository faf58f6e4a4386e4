"""Types that other programs write, and that a copy cannot simply pass on."""

import io
import json
import struct
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from etlrelay.readers import ParquetReader

from etlrelay.core.scanning import ReadRequest
from tests.support.commands import write_pipeline

POINT = struct.pack("<BIdd", 1, 1, 4.9, 52.4)
NOTICE = 'column "shape" holds geometry'


class Wkb(pa.ExtensionType):
    """Arrow writes it as Parquet's GEOMETRY, or with spherical edges as GEOGRAPHY."""

    def __init__(self, edges):
        self.edges = edges
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps({"crs": "EPSG:4269", "edges": self.edges}).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, _, serialized):
        return cls(json.loads(serialized)["edges"])


def write_int96(table, path="in.parquet", *, store_schema=False):
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=store_schema)


def write_shapes(marked_by):
    table = pa.table({"id": [1], "shape": [POINT]})
    if marked_by == "geo":
        geo = {"primary_column": "shape", "columns": {"shape": {"encoding": "WKB"}}}
        table = table.replace_schema_metadata({"geo": json.dumps(geo)})
    elif marked_by == "field":
        field = table.field(1).with_metadata({"ARROW:extension:name": "geoarrow.wkb"})
        table = table.set_column(1, field, table[1])
    else:
        table = table.set_column(1, "shape", Wkb(marked_by).wrap_array(table[1]))
    pq.write_table(table, "in.parquet", store_schema=marked_by in ("geo", "field"))


@pytest.mark.parametrize("store_schema", [False, True])
@pytest.mark.parametrize(("last", "unit"), [([], "us"), ([-1000], "us"), ([1001], "ns")])
def test_a_copy_of_int96_is_in_microseconds_if_nothing_is_lost(cli, last, unit, store_schema):
    values = pa.array([None, *[1_700_000_000_123_456_000] * 70_000, *last], pa.timestamp("ns"))
    table = pa.table({"at": values, "record": pa.StructArray.from_arrays([values], ["at"])})
    write_int96(table, store_schema=store_schema)
    assert cli("copy", "in.parquet", "out.parquet").status == 0
    copy = pq.read_table("out.parquet")
    assert copy["at"].type == copy["record"].type[0].type == pa.timestamp(unit)
    assert copy.cast(table.schema) == table


def test_a_copy_of_int96_without_rows_is_in_microseconds(cli):
    write_int96(pa.schema({"at": pa.timestamp("ns")}).empty_table())
    cli("copy", "in.parquet", "out.parquet")
    assert pq.read_schema("out.parquet").types == [pa.timestamp("us")]


def test_distant_int96_values_are_exact_even_if_they_wrap_to_whole_microseconds():
    distant = [125 * 2**64 // 1000, 253_402_214_400 * 10**6]  # The second is 9999-12-31.
    for value in distant:
        table = pa.table({"at": pa.array([1, 2, 3, value, 4], pa.timestamp("us"))})
        write_int96(table, stream := io.BytesIO())
        chunks = ParquetReader(batch_size=2).records(stream, ReadRequest())
        assert pa.concat_tables(chunk.table for chunk in chunks).equals(table)


@pytest.mark.parametrize("marked_by", ["planar", "spherical", "geo", "field"])
def test_a_notice_says_that_geometry_becomes_plain_values(cli, marked_by):
    write_shapes(marked_by)
    result = cli("copy", "in.parquet", "out.parquet")
    assert (result.status, result.err.count(NOTICE)) == (0, 1)
    assert pq.read_table("out.parquet")["shape"].to_pylist() == [POINT]
    notices, stream = [], io.BytesIO(Path("in.parquet").read_bytes())
    request = ReadRequest(columns=frozenset({"id"}), notify=notices.append)
    list(ParquetReader().records(stream, request))
    assert not notices


@pytest.mark.parametrize("marked_by", ["planar", "geo"])
def test_version_1_keeps_geo_metadata_and_warns_of_the_type(cli, marked_by):
    write_shapes(marked_by)
    result = cli("run", write_pipeline("in.parquet", "out.parquet"))
    kept = b"geo" in pq.read_metadata("out.parquet").metadata
    assert (kept, NOTICE in result.err) == (marked_by == "geo", marked_by != "geo")
