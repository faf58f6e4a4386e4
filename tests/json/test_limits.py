"""The limits that guard memory, at their real sizes. test_json_columns.py has the others."""

import json
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support.commands import run_capped
from tests.support.flows import through

pytestmark = pytest.mark.slow

RECORD = 64 * 2**20


def write_record(kind, size):
    record = b'{"v":"' + b"x" * (size - 8) + b'"}'
    Path(f"in.{kind}").write_bytes(b"[%b]" % record if kind == "json" else record + b"\n")


@pytest.mark.parametrize("kind", ["json", "jsonl"])
def test_the_longest_record_is_read(flow, kind):
    write_record(kind, RECORD)
    assert flow(through(source=f"in.{kind}", contract="{v: text}")).status == 0
    assert pc.binary_length(pq.read_table("out.parquet")["v"]).to_pylist() == [RECORD - 8]


@pytest.mark.parametrize("kind", ["json", "jsonl"])
def test_a_longer_record_is_refused(folder, kind):
    write_record(kind, RECORD + 1)
    result = run_capped("copy", f"in.{kind}", "out.parquet")
    assert (result.status, "longer than the limit of 67,108,864 bytes; " in result.err) == (4, True)


def test_one_key_too_many_is_refused(folder):
    # With a key in each record, a table of them would have 400 million cells.
    Path("in.jsonl").write_text("".join(json.dumps({f"k{n}": 1}) + "\n" for n in range(20_001)))
    result = run_capped("copy", "in.jsonl", "out.parquet")
    assert (result.status, "limit of 20,000 different keys; " in result.err) == (4, True)


def test_a_record_nested_without_end_is_refused(folder):
    Path("in.json").write_text('[{"v":' + "[" * 10**6)
    result = run_capped("copy", "in.json", "out.parquet")
    assert (result.status, "nested too deeply" in result.err) == (4, True)
