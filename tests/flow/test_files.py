"""Globs, folders, partitions, compression, incremental reading, and `copy`."""

import gzip
import itertools
import json
import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlrelay_localfs import folders
from tests.support.commands import file_block, listing, write_pipeline
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl, parquet, through, write_parquet


def moving(source, sink="out.parquet"):
    return through(source=source).replace("path: out.parquet", f"path: {sink}")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def rows_of(cli, source):
    assert cli("copy", source, "back.parquet").status == 0
    rows = parquet("back.parquet")
    Path("back.parquet").unlink()
    return rows


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_glob_matches_columns_by_name_and_keeps_every_value(flow, names):
    write_parquet(
        f"{names[0]}1.parquet", n=pa.array([Decimal("12.5")], pa.decimal128(3, 1)), s=["x"]
    )
    write_parquet(
        f"{names[1]}1.parquet", s=["y"], n=pa.array([Decimal("1234.125")], pa.decimal128(7, 3))
    )
    assert flow(moving("'?1.parquet'")).status == 0
    assert {row["s"]: row["n"] for row in parquet("out.parquet")} == {"x": 12.5, "y": 1234.125}


def test_text_files_get_types_that_hold_for_all_of_them(flow):
    write({"in/1.csv": "a,b,c\n1.50,,1\n", "in/2.csv": "b;a\n7;007\n", "in/3.csv": "a,b\n"})
    result = flow(moving("'in/*.csv', metadata: {f: file}"))
    assert parquet("out.parquet") == [
        {"a": "1.50", "b": None, "c": 1, "f": "in/1.csv"},
        {"a": "007", "b": 7, "c": None, "f": "in/2.csv"},
    ]
    assert '"c" is null in in/2.csv' in result.err


def test_a_fault_in_one_of_many_files_names_it(flow):
    write({"in/1.csv": "A\n1\n", "in/2.csv": "a\nx\n", "in/3.csv": "b\n1\n"})
    assert "in/2.csv:2: a is not" in flow(through(source="'in/[12].csv'", contract="{a: int}")).err
    assert (
        'in/3.csv has no column "a"'
        in flow(through(source="'in/[13].csv'", contract="{a: int}")).err
    )
    write_parquet("1.pq", a=[1])
    write_parquet("2.pq", a=["x"])
    assert "is text in 2.pq, but int" in flow(moving("'*.pq'")).err
    result = flow(moving("'none/*.csv'"))
    assert (result.status, "no file matches" in result.err) == (4, True)


def test_another_programs_folder(flow):
    write(
        {
            "in/day=2026-01-01/k=007/a.csv": "n\n1\n",
            "in/_SUCCESS": "",
            "in/.a.crc": "",
            "in/notes.txt": "",
        }
    )
    result = flow(moving("in, format: csv"))
    assert parquet("out.parquet") == [{"n": 1, "day": date(2026, 1, 1), "k": "007"}]
    assert "notes.txt" in result.err


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_partitions_stay_inside_and_read_back_the_same_here_and_in_duckdb(flow, cli, folder, kind):
    keys = [
        "../x",
        "a/b",
        "",
        None,
        "NULL",
        "..",
        "é =%",
        "007",
        "__HIVE_DEFAULT_PARTITION__",
        "a/b",
    ]
    write_parquet("in.parquet", k=keys, n=range(10), day=[date(2026, 1, 1)] * 10)
    assert (
        flow(
            moving("in.parquet", f"out, format: {kind}, partition_by: [k, day], mode: replace")
        ).status
        == 0
    )
    assert {name.split("/")[0] for name in listing(folder)} == {
        ".etlrelay",
        "in.parquet",
        "out",
        "p.yaml",
    }
    back = sorted(rows_of(cli, "out"), key=lambda row: row["n"])
    assert [list(row.items()) for row in back] == [
        list(row.items()) for row in parquet("in.parquet")
    ]
    with duckdb.connect() as db:
        assert [
            k for (k,) in db.sql(f"select k from 'out/*/*/*.{kind}' order by n").fetchall()
        ] == keys


DAYS = moving("in.parquet", "out, format: parquet, partition_by: day, mode: replace")
ONE_DAY = DAYS.replace("mode: replace", "mode: replace, replace_where: {day: 2}")
MORE_DAYS = DAYS.replace("mode: replace", "mode: append")


def days(cli):
    return [(row["day"], row["n"]) for row in rows_of(cli, "out")]


@pytest.mark.parametrize("swaps", [True, False])
def test_replace_leaves_nothing_stale_and_replace_where_touches_no_other_day(
    flow, cli, monkeypatch, swaps
):
    if not swaps:
        monkeypatch.setattr(folders, "_exchange", lambda *_: False)
    for text, day, n in ((DAYS, [1, 9], [0, 0]), (DAYS, [1, 2], [1, 2])):
        write_parquet("in.parquet", day=day, n=n)
        assert flow(text).status == 0
    [other] = Path("out/day=1").iterdir()
    before = other.stat()
    result = flow(ONE_DAY)
    assert (result.status, "outside the slice" in result.err) == (4, True)
    write_parquet("in.parquet", day=[2], n=[22])
    assert flow(ONE_DAY).status == 0
    assert days(cli) == [(1, 1), (2, 22)]
    assert (other.stat().st_ino, other.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    write_parquet("in.parquet", day=pa.array([], "int64"), n=pa.array([], "int64"))
    assert (flow(ONE_DAY).status, days(cli)) == (0, [(1, 1)])
    assert (flow(DAYS).status, days(cli), list(Path("out").glob("day=*"))) == (0, [], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "new"),
    [(DAYS, [(2, 9)]), (ONE_DAY, [(1, 1), (2, 9)]), (MORE_DAYS, [(1, 1), (2, 2), (2, 9)])],
    ids=["replace", "replace_where", "append"],
)
def test_a_killed_run_leaves_a_folder_wholly_old_or_wholly_new(
    flow, cli, folder, tmp_path, text, new
):
    write_parquet("in.parquet", day=[1, 2], n=[1, 2])
    flow(DAYS)
    write_parquet("in.parquet", day=[2], n=[9])
    flow(text, "check")
    shutil.copytree(".", tmp_path / "saved")
    seen = []
    for point in itertools.count(1):
        for name in ("out", ".etlrelay"):
            shutil.rmtree(name)
            shutil.copytree(tmp_path / "saved" / name, name)
        if run_with_fault("kill", point, "run", "p.yaml") == NO_FAULT_LEFT:
            break
        seen.append(days(cli) == new)
        assert seen[-1] or days(cli) == [(1, 1), (2, 2)]
        if list(Path(".etlrelay").rglob("journal.json")) or list(
            Path(".etlrelay").rglob("clearing.json")
        ):
            assert (cli("run", "p.yaml").status, days(cli)) == (0, new), point
            hidden = [
                name
                for name in listing(folder)
                if "/." in f"/{name}" and not name.startswith(".etlrelay/")
            ]
            assert hidden == [], point
    assert set(seen) == {True, False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DAYS, 'would delete "mine.txt"'),
        (DAYS.replace(", mode: replace", ""), "needs an explicit mode"),
        (DAYS.replace("partition_by: day", "partition_by: dya"), 'did you mean "day"'),
        (DAYS.replace("partition_by: day", "partition_by: [day, n]"), "at least one column"),
        (ONE_DAY.replace("{day: 2}", "{n: 2}"), "in partition_by too"),
        (ONE_DAY.replace("{day: 2}", "{day: x}"), "not a valid int"),
        (
            DAYS.replace("write: out", "write: out\n    - write: side").replace(
                "side.parquet", "out/x.csv"
            ),
            "goes where",
        ),
    ],
)
def test_what_a_folder_refuses(flow, text, message):
    write_parquet("in.parquet", day=[1], n=[1])
    write({"out/mine.txt": "keep"})
    result = flow(text)
    assert (result.status, message in result.err, listing(Path("out"))) == (3, True, ["mine.txt"])


def test_a_backup_of_a_part_is_not_deleted_as_ours(flow):
    write_parquet("in.parquet", day=[1], n=[1])
    assert flow(DAYS).status == 0
    [part] = Path("out").rglob("part-*")
    (backup := Path(f"{part}.bak")).write_bytes(part.read_bytes())
    result = flow(DAYS)
    assert (result.status, "would delete" in result.err, backup.exists()) == (3, True, True)


def test_appending_parquet_makes_part_files(flow, cli):
    for n in (1, 2):
        write_parquet("in.parquet", n=[n])
        assert flow(moving("in.parquet", "parts.parquet/, mode: append")).status == 0
    assert (
        rows_of(cli, "parts.parquet")
        == pq.read_table("parts.parquet").to_pylist()
        == [{"n": 1}, {"n": 2}]
    )


def test_incremental_reads_each_file_once(flow):
    text = moving("'in/*.csv', incremental: true", "out.jsonl, mode: append")

    def run(options=""):
        status = flow(text.replace("incremental: true", f"incremental: true, {options}")).status
        return status, [row["n"] for row in jsonl("out.jsonl")]

    assert (flow(text).status, Path("out.jsonl").exists()) == (0, False)
    write({"in/b.csv": "n\n1\n"})
    assert run() == run() == (0, [1])
    write({"in/a.csv": "n\n2\n", "in/b.csv": "n\n1\n"})
    assert run() == (0, [1, 2])
    write({"in/b.csv": "n\n33\n", "in/c.csv": "n\n4\n"})
    assert run() == (4, [1, 2])
    assert run("on_change: skip") == run() == (0, [1, 2, 4])
    write({"in/b.csv": "n\n555\n"})
    assert run("on_change: reload") == (0, [1, 2, 4, 555])
    assert "error[unbounded]" in flow(text.replace(", mode: append", ""), "check").err


@pytest.mark.slow
def test_compression_by_extension_in_version_1_and_in_copy(cli):
    text = b"n\n" + b"1\n" * 2_500_000 + b"x\n"
    Path("in.csv.gz").write_bytes(gzip.compress(text[:100]) + gzip.compress(text[100:]))
    ends = (file_block(name, format="csv") for name in ("in.csv.gz", "out.csv.gz"))
    assert cli("run", write_pipeline(*ends)).status == 0
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).replace(b'"', b"") == text
    assert cli("copy", "out.csv.gz", "out.jsonl.zst").status == 0
    with duckdb.connect() as db:
        assert db.sql("select count(*), max(n) from 'out.jsonl.zst'").fetchall() == [
            (2_500_001, "x")
        ]
    Path("cut.csv.gz").write_bytes(Path("in.csv.gz").read_bytes()[:-20])
    result = cli("copy", "cut.csv.gz", "x.csv")
    assert (result.status, "cut short" in result.err) == (4, True)


def test_copy_takes_options_for_the_reader_and_is_atomic(cli, folder):
    write({"../in.txt": "x\na|b\n007|\n", "out.jsonl": "old"})
    options = ["--option=format=csv", "--option=header_line=2", "--option=delimiter=|"]
    assert cli("copy", "../in.txt", "out.jsonl").status == 3
    assert (
        'did you mean "delimiter"'
        in cli("copy", "../in.txt", "out.jsonl", options[0], "--option=delimeter=,").err
    )
    assert cli("copy", "../in.txt", "out.jsonl", *options, "--option=types={a: date}").status == 4
    assert (Path("out.jsonl").read_text(), listing(folder)) == ("old", ["out.jsonl"])
    assert cli("copy", "../in.txt", "out.jsonl", *options) == (0, "", "1 row copied to out.jsonl\n")
    assert (jsonl("out.jsonl"), listing(folder)) == ([{"a": "007", "b": None}], ["out.jsonl"])


def test_the_array_inside_a_json_document(cli):
    write(
        {
            "in.json": json.dumps(
                {"meta": [1], "data": {"items": [{"a": {"b": [1]}}], "next": None}}, indent=1
            )
        }
    )
    assert cli("copy", "in.json", "out.jsonl", "--option=path=data.items").status == 0
    assert jsonl("out.jsonl") == [{"a": {"b": [1]}}]
    assert (
        'did you mean "items"' in cli("copy", "in.json", "out.jsonl", "--option=path=data.item").err
    )


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"contract": "{a: int}"}, 0),
        (
            {
                "steps": [
                    "where: A > 0",
                    "derive: {c: a + 1}",
                    "rename_columns: {c: d}",
                    "select_columns: [d]",
                ]
            },
            0,
        ),
        ({"steps": ["aggregate: {n: count(*)}"]}, 0),
        ({"steps": ["where: a > 0"]}, 4),
    ],
)
def test_only_the_needed_parquet_columns_are_read(flow, options, status):
    table = pa.table({"a": [1], "damaged": ["needle"]})
    pq.write_table(
        table, "in.parquet", compression="none", write_page_checksum=True, write_statistics=False
    )
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes().replace(b"needle", b"noodle"))
    result = flow(through(*options.get("steps", ()), contract=options.get("contract")))
    assert (result.status, "(in.parquet): could not verify" in result.err) == (status, bool(status))


def test_a_rerun_with_no_new_file_does_not_empty_its_slice(flow, cli):
    write({"in/a.csv": "day,n\n2,1\n"})
    text = ONE_DAY.replace("path: in.parquet", "path: 'in/*.csv', incremental: true")
    assert [flow(one).status for one in (text, text.replace("'in/", "'./in/"))] == [0, 0]
    assert days(cli) == [(2, 1)]


def test_new_files_cannot_change_what_the_old_ones_mean(flow, cli):
    write_parquet("in.parquet", day=["02", "2"], n=[1, 2])
    assert flow(DAYS).status == 0
    write_parquet("in.parquet", day=[2], n=[3])
    assert (flow(ONE_DAY).status, days(cli)) == (0, [("02", 1), ("2", 3)])
    write_parquet("in.parquet", day=[2], n=["x"])
    assert '"n" is text, but int in the folder' in flow(MORE_DAYS).err


def test_a_glob_rounds_no_number_and_does_not_take_in_its_own_output(flow):
    write({"a.csv": "v\n9007199254740995\n", "b.csv": "v\n1.5\n", "~$a.csv": ""})
    assert "a.csv:2: v is not a valid float" in flow(moving("'*.csv'")).err
    assert "the next run would read" in flow(moving("'*.csv'", "all.csv"), "check").err


def test_appended_numbers_follow_the_files_decimal_mark(flow, cli):
    write({"log.csv": "k;v\na;2,5\n", "in.csv": "k,v\nb,1.234\n"})
    assert flow(moving("in.csv", "log.csv, mode: append")).status == 0
    assert [row["v"] for row in rows_of(cli, "log.csv")] == [2.5, 1.234]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_sparks_timestamps_reach_text_formats(cli, public_data, kind):
    assert (
        cli("copy", public_data / "parquet-testing/int96_from_spark.parquet", f"o.{kind}").status
        == 0
    )
    text = Path(f"o.{kind}").read_text()
    assert ("9999-12-31" in text, "290000-12-30" in text) == (True, True)
