"""Each mode, as one commit."""

import shutil
from datetime import date
from pathlib import Path

import deltalake
import polars
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlrelay_delta import parts
from tests.support.databases import counts
from tests.support.flows import jsonl, parquet, write_parquet
from tests.support.lakes import into_lake, lake, out_of_lake, rows_in

UPSERT = "mode: upsert, key: id"


def files():
    return {Path(uri).name for uri in lake().file_uris()}


@pytest.mark.parametrize("where", ["local", "s3"])
def test_every_mode_is_one_commit(load, flow, request, where):
    path = f"{request.getfixturevalue('bucket').url}/a b/lake" if where == "s3" else "a b#é/lake"
    steps = [
        ("partition_by: s", [1, 2], ["a/%", "b"], [(1, "a/%"), (2, "b")]),
        ("", [3], ["b"], [(1, "a/%"), (2, "b"), (3, "b")]),
        (UPSERT, [1, 4], ["b", "c"], [(1, "b"), (2, "b"), (3, "b"), (4, "c")]),
        ("mode: replace, replace_where: {s: b}", [5], ["b"], [(4, "c"), (5, "b")]),
        ("mode: replace", [6], ["d"], [(6, "d")]),
    ]
    for options, ids, texts, _ in steps:
        load(options, path=path, id=ids, s=texts)
    for version, (*_, expected) in enumerate(steps):
        assert flow(out_of_lake(f"version: {version}", path)).status == 0
        assert sorted(tuple(row.values()) for row in parquet("out.parquet")) == expected
        assert (
            rows_in(path if where == "s3" else Path(path).absolute().as_uri(), version) == expected
        )
    assert "its latest is 4" in flow(out_of_lake("version: 5", path)).err


def test_an_upsert_counts_its_changes_and_leaves_other_files_alone(load):
    load(id=[1, 2], s=["a", "b"])
    first = files()
    load(id=[10, 11], s=["c", "d"])
    options = f"{UPSERT}, delete_when: gone"
    result = load(options, id=[10, 11, 12, 12], s=[*"wxyz"], gone=[False, True, False, None])
    assert counts(result) == {"written": 4, "inserted": 1, "updated": 1, "deleted": 1}
    assert (rows_in(), first < files()) == ([(1, "a"), (10, "w"), (12, "z"), (2, "b")], True)


def test_an_upsert_of_some_columns_keeps_the_others(load):
    load(id=[1, 2], s=["a", "b"], n=[[7], [8]])
    load(UPSERT, id=[3, 2], s=["c", "x"])
    assert rows_in() == [(1, "a", [7]), (2, "x", [8]), (3, "c", None)]


ROWS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), st.booleans()), max_size=6)


@settings(max_examples=15)
@given(st.lists(ROWS, min_size=1, max_size=3), st.booleans(), st.booleans(), st.booleans())
def test_any_upserts_give_what_taking_the_rows_one_by_one_would(load, runs, newer, missing, split):
    shutil.rmtree("lake", ignore_errors=True)
    options = [UPSERT, "delete_when: gone", *["newer_by: v"] * newer, *["partition_by: v"] * split]
    expected = {}
    for number, rows in enumerate(runs):
        deleted = {}
        for key, version, gone in rows:
            if not newer or version >= max(expected.get(key, (0, 0))[1], deleted.get(key, 0)):
                expected[key] = key, version, number
                deleted |= {key: expected.pop(key)[1]} if gone else {}
        if missing:
            expected = {key: row for key, row in expected.items() if key in {r[0] for r in rows}}
        types = pa.int64(), pa.int64(), pa.bool_()
        ids, versions, flags = (pa.array([r[n] for r in rows], t) for n, t in enumerate(types))
        more = f"{', '.join(options)}, delete_missing: {missing}"
        load(more, id=ids, v=versions, run=pa.repeat(number, len(rows)), gone=flags)
        assert rows_in() == sorted(expected.values(), key=repr)


def test_a_rejected_row_is_not_missing(load):
    load(id=[1, 2, 3], n=[1, 2, 3])
    load(f"{UPSERT}, delete_missing: true", routed=True, id=[1, 2], n=[5.0, 5.5])
    assert rows_in() == [(1, 5), (2, 2)]
    result = load(f"{UPSERT}, delete_missing: true", routed=True, id=[1, None], n=[6, 6])
    assert (rows_in(), "deleted nothing" in result.err) == ([(1, 6), (2, 2)], True)


@pytest.mark.parametrize("partitions", ["[]", "day", "[day, n]"])
def test_a_slice_is_replaced_and_a_row_outside_it_is_refused(load, partitions):
    one, two = date(2026, 1, 1), date(2026, 1, 2)
    load(f"partition_by: {partitions}", id=[1, 2, 3], day=[one, two, None], n=[1, 1, 1])
    options = "mode: replace, replace_where: {day: 2026-01-02, n: 1}"
    result = load(options, routed=True, id=[4, 5], day=[two, one], n=[1, 1])
    assert rows_in() == [(1, one, 1), (3, None, 1), (4, two, 1)]
    assert (counts(result)["deleted"], [row["id"] for row in jsonl("bad.jsonl")]) == (1, [5])
    load("mode: replace, replace_where: {day: null}", id=[6], day=[None], n=[2])
    assert [row[0] for row in rows_in()] == [1, 4, 6]


def test_any_text_names_a_partition_but_empty_text(load, flow):
    texts = ["a/b", "..", "%20", "é ?#+=", "NULL", "__HIVE_DEFAULT_PARTITION__", None, ""]
    load("partition_by: s", routed=True, id=list(range(8)), s=texts)
    load(UPSERT, id=list(range(7)), s=texts[:7])
    expected = list(enumerate(texts[:7]))
    assert rows_in() == sorted(polars.read_delta("lake").rows()) == expected
    assert flow(out_of_lake()).status == 0
    assert sorted(tuple(row.values()) for row in parquet("out.parquet")) == expected
    assert [row["id"] for row in jsonl("bad.jsonl")] == [7]


def test_a_large_load_takes_several_files_and_is_read_in_order(load, flow, monkeypatch):
    monkeypatch.setattr(parts, "_FILE_BYTES", 1)
    load(id=pa.arange(0, 200_000))
    load(id=[-1])
    assert (flow(out_of_lake()).status, len(files()) > 2) == (0, True)
    assert [row["id"] for row in parquet("out.parquet")] == [*range(200_000), -1]


def test_a_failed_load_leaves_no_file(load):
    load(n=[1])
    before = sorted(Path("lake").rglob("*"))
    load("mode: replace", status=4, n=[*[1.0] * 100_000, 1.5])
    assert (sorted(Path("lake").rglob("*")), rows_in()) == (before, [(1,)])


def test_compacting_and_vacuuming_change_no_row(load, flow):
    for n in range(3):
        load(UPSERT, id=[n, 9], n=[n, n])
    lake().optimize.compact()
    lake().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    load(UPSERT, id=[0], n=[7])
    assert rows_in() == [(0, 7), (1, 1), (2, 2), (9, 2)]
    assert "vacuum" in flow(out_of_lake("version: 0")).err


def test_a_folder_of_other_files_is_not_made_a_table(load, flow):
    Path("lake").mkdir()
    write_parquet("lake/old.parquet", n=[1])
    assert "other files such as old.parquet" in load(status=3, n=[2]).err
    assert "no Delta table" in flow(out_of_lake()).err


def test_reading_or_checking_creates_nothing(flow):
    write_parquet("in.parquet", n=[1])
    assert "no Delta table" in flow(out_of_lake()).err
    assert (flow(into_lake(), "check", "--connect").status, Path("lake").exists()) == (0, False)


@pytest.mark.parametrize("path", ["a%20b", "a[1]"])
def test_a_path_that_deltalake_would_misread_is_refused(load, path):
    assert "cannot open a folder" in load(path=path, status=3, n=[1]).err


def test_partitions_cannot_change(load):
    load("partition_by: s", id=[1], s=["a"])
    assert "partitioned by s" in load("partition_by: id", status=3, id=[1], s=["a"]).err


@pytest.mark.parametrize(
    ("setting", "options", "reason"),
    [
        ({"delta.appendOnly": "true"}, "mode: replace", "append-only"),
        ({"delta.enableDeletionVectors": "true"}, UPSERT, "deletion vectors"),
        ({"delta.enableChangeDataFeed": "true"}, UPSERT, "change data feed"),
        ({"delta.columnMapping.mode": "name"}, "", "mapped"),
        ({}, "", "CHECK"),
    ],
)
def test_a_table_with_rules_that_we_cannot_keep_is_only_read(load, flow, setting, options, reason):
    deltalake.write_deltalake("lake", pa.table({"id": [1]}), configuration=setting)
    if not setting:
        lake().alter.add_constraint({"positive": "id > 0"})
    assert reason in load(options, status=3, id=[-1]).err
    assert (flow(out_of_lake()).status, parquet("out.parquet")) == (0, [{"id": 1}])


def test_what_another_client_has_deleted_or_changed_is_not_read(flow):
    rows = pa.table({"id": [1, 2, 3], "day": [date(2026, 1, 1)] * 3})
    deltalake.write_deltalake("lake", rows, partition_by="day")
    lake().delete("id = 2")
    more = rows[:1].append_column("s", [["new"]])
    deltalake.write_deltalake("lake", more, mode="append", schema_mode="merge")
    assert flow(out_of_lake()).status == 0
    assert [(row["id"], row["s"]) for row in parquet("out.parquet")] == [
        (1, None),
        (3, None),
        (1, "new"),
    ]


@pytest.mark.parametrize(
    ("variable", "message"),
    [("AWS_SECRET_ACCESS_KEY", "secret key is wrong"), (None, "no such bucket")],
)
def test_a_fault_of_s3_is_one_line(load, bucket, monkeypatch, variable, message):
    if variable:
        monkeypatch.setenv(variable, "wrong-s3cr3t")
    result = load(path=f"{bucket.url}{'' if variable else 'x'}/lake", status=4, n=[1])
    assert (message in result.err, "s3cr3t" in result.err) == (True, False), result.err


def test_a_storage_brings_its_own_keys(load, bucket, monkeypatch):
    monkeypatch.setenv("KEY", "tester")
    monkeypatch.setenv("SECRET", "not-a-real-secret")
    keys = "access_key_env: KEY, secret_key_env: SECRET"
    with monkeypatch.context() as others:
        others.setenv("AWS_ACCESS_KEY_ID", "nobody")
        others.setenv("AWS_SESSION_TOKEN", "of-nobody")
        load(f"storage: {{type: s3, bucket: {bucket.name}, {keys}}}", n=[1])
    assert rows_in(f"{bucket.url}/lake") == [(1,)]
