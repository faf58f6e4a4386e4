"""The limits on a CSV file, just below and just above."""

from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from etlrelay_csv import CsvWriter
from tests.support.commands import run_capped
from tests.support.doubles import batch, encoded
from tests.support.flows import through

pytestmark = pytest.mark.slow

RECORD, BLOCK = 64 * 2**20, 2 * 2**20
FIRST_READ = 256 * 1024
TOO_LONG = "line 2: this record is longer than the limit of 67,108,864 bytes; is the file"


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_the_longest_record_is_read(flow, end):
    # The record is placed so that a read stops one byte after it, which may split a CRLF.
    above = b"v" + end + (b"x" * 98 + end) * 100
    before = b"x" * (FIRST_READ - 1 - len(above) - len(end))
    Path("in.csv").write_bytes(above + before + end + b"x" * RECORD + end + b"x" + end)
    result = flow(through(source="in.csv", contract="{v: text}"))
    assert result.status == 0, result.err
    lengths = pc.binary_length(pq.read_table("out.parquet")["v"]).to_pylist()
    assert lengths[-3:] == [len(before), RECORD, 1]


@pytest.mark.parametrize(
    ("start", "length", "end", "words"),
    [
        (b"", RECORD + 1, b"", TOO_LONG),
        (b"", RECORD + BLOCK + 1, b"\nx\n", TOO_LONG),
        (b'"', RECORD, b"", "line 2: a quote opens here and is not closed within the limit"),
    ],
    ids=["at the end", "before another", "in an open quote"],
)
def test_a_longer_record_is_refused(folder, start, length, end, words):
    Path("in.csv").write_bytes(b"v\n" + start + b"x" * length + end)
    result = run_capped("copy", "in.csv", "out.parquet")
    assert (result.status, words in result.err) == (4, True), result.err


def test_a_batch_too_large_to_encode_at_once_is_written_whole():
    texts = [f"{n:x>16384}" for n in range(2500)]
    assert encoded(CsvWriter(), [batch(v=texts)]).decode().replace('"', "").split() == ["v", *texts]


def write_columns(count):
    Path("in.csv").write_text(",".join(f"c{n}" for n in range(count)) + "\n" + "1," * (count - 1))


def test_the_most_columns_are_read(cli):
    write_columns(20_000)
    assert cli("copy", "in.csv", "out.parquet").status == 0
    metadata = pq.read_metadata("out.parquet")
    assert (metadata.num_columns, metadata.num_rows) == (20_000, 1)


def test_one_more_column_is_refused(folder):
    write_columns(20_001)
    result = run_capped("copy", "in.csv", "out.parquet")
    assert (result.status, "20,001 columns, past the limit of 20,000" in result.err) == (4, True)
