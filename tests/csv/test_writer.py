import io

import pyarrow as pa
import pytest
from etlrelay.readers import CsvReader
from etlrelay.writers import CsvWriter

from etlrelay.core import WriterError
from tests.support.doubles import BrokenStream, batch, encoded, joined, then_fail


def test_one_header_quoted_text_and_bare_nulls():
    batches = [batch(n=[1, None], s=['é "x"', None]), batch(n=[3], s=[""])]
    assert encoded(CsvWriter(), batches) == '"n","s"\n1,"é ""x"""\n,\n3,""\n'.encode()


def test_no_batch_gives_nothing_and_no_rows_a_header():
    assert encoded(CsvWriter(), []) == b""
    assert encoded(CsvWriter(), [batch(a=pa.array([], pa.int64()))] * 2) == b'"a"\n'


def test_a_null_in_the_only_column_is_not_a_blank_line():
    data = encoded(CsvWriter(), [batch(a=[1, None, 2])])
    assert data == b'"a"\n1\n""\n2\n'
    assert joined(CsvReader().read(io.BytesIO(data)))["a"].to_pylist() == [1, None, 2]


def test_a_separator_that_occurs_in_numbers_does_not_split_them():
    assert encoded(CsvWriter(delimiter="."), [batch(a=[1.5], b=[2])]) == b'"a"."b"\n"1.5"."2"\n'


def test_changed_columns_are_refused():
    with pytest.raises(WriterError, match="columns"):
        encoded(CsvWriter(), [batch(a=[1], b=[2]), batch(b=[2], a=[1])])


def test_failures_come_through_with_the_stream_open_and_the_earlier_rows_written():
    stream = io.BytesIO()
    with pytest.raises(KeyError):
        CsvWriter().write(then_fail([batch(a=[1])], KeyError()), stream)
    assert stream.getvalue() == b'"a"\n1\n'
    with pytest.raises(OSError, match="disk is gone"):
        CsvWriter().write([batch(a=[1])], BrokenStream())


def test_nested_values_are_json_text_and_bytes_that_are_not_text_are_named():
    rows = batch(tags=[["a"], None], view=pa.array(["x", "y"], pa.string_view()))
    assert encoded(CsvWriter(), [rows]) == b'"tags","view"\n"[""a""]","x"\n,"y"\n'
    with pytest.raises(WriterError, match='column "blob" holds bytes'):
        encoded(CsvWriter(), [batch(n=[1], blob=[b"\xff"])])
