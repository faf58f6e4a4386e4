"""Folders as Hive and Firehose write them."""

import gzip
from pathlib import Path

from tests.support.flows import jsonl, parquet, through, write_parquet


def test_they_are_read_once_the_format_is_given(flow):
    Path("in.csv/v1.2").mkdir(parents=True)
    for number, name in enumerate(["a.csv", "v1.2/000000_0", "notes.txt", "_SUCCESS", ".hidden"]):
        Path("in.csv", name).write_text(f"n\n{number}\n")
    Path("in.csv/z.gz").write_bytes(gzip.compress(b"n\n9\n"))
    assert "left out 1 file with another" in flow(through(source="in.csv, format: csv")).err
    assert parquet("out.parquet") == [{"n": 0}, {"n": 1}, {"n": 9}]
    assert "left out 3 files with another" in flow(through(source="in.csv")).err


def test_an_empty_one_is_skipped_with_a_notice_and_each_is_loaded_once(flow):
    Path("in").mkdir()
    Path("in/ready").touch()
    text = """
        datasets:
          in: {type: file, path: in, format: parquet, incremental: true}
          out: {type: file, path: out.jsonl, mode: append}
        flows: {a: [read: in, write: out]}
    """
    for number in range(2):
        write_parquet(f"in/part-{number}", n=[number])
        assert "skipped 1 empty file, such as in/ready" in flow(text).err
    assert jsonl("out.jsonl") == [{"n": 0}, {"n": 1}]
