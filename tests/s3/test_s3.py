"""The storage `s3` in pipelines."""

import io
import itertools
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from etlrelay.config.sql_engine_factory import SqlEngineFactory

from etlrelay.plugins import Context, Plugins
from etlrelay_s3.service import Service
from tests.support.commands import file_block, write_pipeline
from tests.support.flows import errors, jsonl, write_jsonl
from tests.support.servers import free_port

ROWS = [{"n": 1, "day": "a b"}, {"n": 2, "day": "é/ö"}]


def copying(source, sink, *steps):
    listed = ", ".join(["read: in", *steps, "write: out"])
    datasets = f"datasets:\n  in: {{type: file, {source}}}\n  out: {{type: file, {sink}}}"
    return f"{datasets}\nflows:\n  a: [{listed}]\n"


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "parquet", "json", "jsonl.zst", "xlsx"])
def test_every_format(cli, bucket, ending):
    write_jsonl("in.jsonl", ROWS)
    assert cli("copy", "in.jsonl", f"{bucket.url}/x y/rows.{ending}").status == 0
    assert bucket.keys() == [f"x y/rows.{ending}"]
    assert cli("copy", f"{bucket.url}/x y/rows.{ending}", "out.jsonl").status == 0
    assert jsonl("out.jsonl") == ROWS


def test_version_1(cli, bucket):
    bucket.put("in.csv", b"n\n1\n")
    storage = {"type": "s3", "bucket": bucket.name}
    file = write_pipeline(
        *(file_block(name, storage=storage) for name in ("in.csv", "out.parquet"))
    )
    assert cli("run", file).status == 0
    assert pq.read_table(io.BytesIO(bucket.get("out.parquet"))).to_pylist() == [{"n": 1}]


def test_partitions_are_replaced_appended_to_and_read_back(flow, bucket):
    folder = f'path: "{bucket.url}/t/", format: parquet'
    for rows, mode in [
        ([{"n": 9, "day": "gone"}], "replace"),
        (ROWS, "replace"),
        ([{"n": 3, "day": "a b"}], "replace, replace_where: {day: a b}"),
        ([{"n": 4, "day": None}], "append"),
    ]:
        write_jsonl("in.jsonl", rows)
        result = flow(copying("path: in.jsonl", f"{folder}, partition_by: day, mode: {mode}"))
        assert result.status == 0, result.err
    assert flow(copying(folder, "path: out.jsonl")).status == 0
    assert sorted(jsonl("out.jsonl"), key=str) == [
        ROWS[1],
        {"n": 3, "day": "a b"},
        {"n": 4, "day": None},
    ]
    assert len(bucket.keys()) == 3
    bucket.put("t/theirs.parquet", b"")
    assert "did not write" in flow(copying("path: in.jsonl", folder)).err


@pytest.mark.slow
def test_a_glob_goes_past_a_page_of_keys(flow, bucket):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket.put(f"in/a{n:04}.txt", b""), range(1001)))
    for number, key in enumerate(["in/z.csv", "in/deep/z.csv", "in/.hidden.csv", "inner/z.csv"]):
        bucket.put(key, f"n\n{number}\n")
    for glob, expected in [("in/*.csv", [0]), ("in/**/*.csv", [1, 0])]:
        assert flow(copying(f'path: "{bucket.url}/{glob}"', "path: out.jsonl")).status == 0
        assert [row["n"] for row in jsonl("out.jsonl")] == expected


def test_only_new_objects_are_read(flow, bucket):
    text = copying(
        f'path: "{bucket.url}/*.csv", incremental: true', "path: out.jsonl, mode: append"
    )
    for number in range(2):
        bucket.put(f"{number}.csv", f"n\n{number}\n")
        assert flow(text).status == 0
    assert jsonl("out.jsonl") == [{"n": 0}, {"n": 1}]


def test_an_upload_and_a_download_take_bounded_memory(bucket):
    context = Context(Plugins(), SqlEngineFactory())
    storage, block = context.parse("storage", {"type": "s3"}).build(context), os.urandom(2**20)
    storage.is_folder(bucket.url)
    tracemalloc.start()
    with storage.open_atomic(f"{bucket.url}/big") as stream:
        for _ in range(100):
            stream.write(block)
    with storage.open_read(f"{bucket.url}/big") as stream:
        same = [piece == block for piece in iter(lambda: stream.read(2**20), b"")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (same, peak < 50 * 2**20) == ([True] * 100, True)


def test_a_failed_run_leaves_nothing(flow, bucket):
    bucket.put("out.csv", b"old")
    write_jsonl("in.jsonl", ROWS)
    assert flow(copying("path: in.jsonl", f'path: "{bucket.url}/out.csv", min_rows: 3')).status == 4
    assert (bucket.keys(), bucket.get("out.csv"), bucket.uploads("out.csv")) == (
        ["out.csv"],
        b"old",
        [],
    )


@pytest.mark.slow
def test_a_server_that_goes_away_at_any_point_doubles_nothing(flow, bucket, monkeypatch):
    write_jsonl("in.jsonl", ROWS)
    real, left = Service.call, [0]

    def call(self, operation, key, **arguments):
        if not operation.startswith(("get", "head")):
            left[0] -= 1
        if left[0] <= 0:
            raise OSError("gone")
        return real(self, operation, key, **arguments)

    for point in itertools.count(1):
        sink = f'path: "{bucket.url}/{point}/", format: jsonl, partition_by: day, mode: append'
        left[0] = point
        with monkeypatch.context() as patch:
            patch.setattr(Service, "call", call)
            failed = flow(copying("path: in.jsonl", sink)).status
        assert not failed or flow(copying("path: in.jsonl", sink)).status == 0
        parts = [key for key in bucket.keys() if key.startswith(f"{point}/day")]  # noqa: SIM118
        assert sorted(map(bucket.get, parts)) == [b'{"n":1}\n', b'{"n":2}\n'], point
        if left[0] > 0:
            break
    assert point > 10


def test_check_connects_to_nothing_and_plan_says_what_is_atomic(flow, bucket, monkeypatch):
    monkeypatch.setattr(Service, "_connected", None)
    one, many = (f'path: "s3://b/{name}", format: csv' for name in ("out.csv", "out/"))
    assert "wholly old or wholly new" in flow(copying(many, one), "plan").out
    assert "one by one" in flow(copying(one, many), "plan").out
    assert "cannot be appended to" in flow(copying(many, f"{one}, mode: append"), "check").err
    assert "s3://BUCKET/KEY" in flow(copying("path: a.csv, storage: {type: s3}", one), "check").err


@pytest.mark.parametrize(
    "fault", ["no such bucket", "does not exist", "secret key is wrong", "Could not connect"]
)
def test_faults_are_named_with_no_secret(flow, bucket, monkeypatch, fault):
    path = "s3://nowhere/in.csv" if "bucket" in fault else f"{bucket.url}/in.csv"
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    if "secret" in fault:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    if "connect" in fault:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    result = flow(copying(f'path: "{path}"', "path: out.csv"))
    [error] = errors(result)
    assert (fault in error, "hunter2" in result.err, Path("out.csv").exists()) == (
        True,
        False,
        False,
    )


def test_a_destination_that_cannot_work_is_found_before_any_upload(flow, bucket):
    Path("in.csv").write_text("n\n1\n")
    bucket.put("out.csv/part.csv", "n\n")
    faults = {"s3://nowhere": "no such bucket", bucket.url: "is a folder", "S3://b": 'mean "s3"'}
    for start, words in faults.items():
        result = flow(copying("path: in.csv", f'path: "{start}/out.csv"'), "check", "--connect")
        assert words in errors(result)[0]


def test_a_doubled_slash_in_a_path_counts_as_one(flow, bucket):
    write_jsonl("in.jsonl", ROWS)
    for ends in [("in.jsonl", f"{bucket.url}/a//b.jsonl"), (f"{bucket.url}/a//b.jsonl", "0.jsonl")]:
        assert flow(copying(*(f'path: "{end}"' for end in ends))).status == 0
    assert flow(copying(f'path: "{bucket.url}//a//*.jsonl"', "path: 1.jsonl")).status == 0
    assert (bucket.keys(), jsonl("0.jsonl"), jsonl("1.jsonl")) == (["a/b.jsonl"], ROWS, ROWS)
