"""Files and folders as they are really found."""

import grp
import json
import os
import stat
import tempfile
from functools import partialmethod
from pathlib import Path

import pytest

from etlrelay.security import PathValidator
from etlrelay.storage import LocalFileSystem
from etlrelay_csv.reader import CsvReader
from tests.support.commands import write_pipeline
from tests.support.flows import jsonl, parquet, through, write_parquet


def test_a_parquet_footer_that_counts_no_rows(cli, public_data):
    file = public_data / "parquet-testing/more/repeated_no_annotation.parquet"
    assert cli("copy", file, "out.jsonl").status == 0
    assert [row["id"] for row in jsonl("out.jsonl")] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("310045 32E134 12E3", ["310045", "32E134", "12E3"]),
        ("NA 32e134", ["NA", "32e134"]),
        ("1.5 12E3", [1.5, 12000.0]),
        ("1e5 2e6", [1e5, 2e6]),
        ("1.5e-3 2E+05 1.2E3 .5e1 4e-2", [0.0015, 200000.0, 1200.0, 5.0, 0.04]),
    ],
)
def test_codes_are_not_taken_for_exponents(cli, written, expected):
    Path("in.csv").write_text("\n".join(["v", *written.split()]))
    assert cli("copy", "in.csv", "out.jsonl").status == 0
    assert [row["v"] for row in jsonl("out.jsonl")] == expected


@pytest.fixture
def midway(monkeypatch):
    """Have something happen once the CSV reader has given its first rows."""

    def interrupted(reader, original, happen, *arguments):
        first, *rest = original(reader, *arguments)
        yield first
        happen()
        yield from rest

    def arrange(happen):
        for name in ("read", "records"):
            method = partialmethod(interrupted, getattr(CsvReader, name), happen)
            monkeypatch.setattr(CsvReader, name, method)

    return arrange


@pytest.mark.parametrize(
    "new", ["n\n2\n", "n\n", "n\n2\n3\n"], ids=["as long", "shorter", "longer"]
)
@pytest.mark.parametrize("version", [1, 2])
def test_a_file_that_is_overwritten_while_it_is_read(cli, midway, new, version):
    Path("in.csv").write_text("n\n1\n")
    os.utime("in.csv", (1, 1))
    midway(lambda: Path("in.csv").write_text(new))
    result = cli(*(["run", write_pipeline()] if version == 1 else ["copy", "in.csv", "out.csv"]))
    assert (result.status, "changed while it was read" in result.err) == (4, True)
    assert not Path("out.csv").exists()


def test_a_file_may_grow_while_it_is_read(cli, midway):
    def grow():
        with Path("in.csv").open("a") as file:
            file.write("2\n")

    Path("in.csv").write_text("n\n1\n")
    midway(grow)
    assert (cli("copy", "in.csv", "out.jsonl").status, jsonl("out.jsonl")) == (0, [{"n": 1}])


@pytest.fixture
def ordinary_user():
    """A folder of theirs, for the block of the test. Root could read anything."""
    with tempfile.TemporaryDirectory() as name:
        user = os.geteuid()
        if user == 0:
            os.chown(name, 65534, -1)
            os.seteuid(65534)
        yield Path(name)
        os.seteuid(user)


@pytest.mark.parametrize("mode", [0o000, 0o100, 0o400], ids=oct)
@pytest.mark.parametrize("pattern", ["in", "in/**/*.csv", "in/*/*.csv", "*/b/*.csv", "in/b/*.csv"])
def test_a_folder_that_cannot_be_read_is_not_passed_over(ordinary_user, pattern, mode):
    for name in "ab":
        (ordinary_user / "in" / name).mkdir(parents=True)
        (ordinary_user / "in" / name / "x.csv").write_text("n\n1\n")
    (ordinary_user / "in/b").chmod(mode)
    storage = LocalFileSystem(PathValidator(ordinary_user))
    assert [file.path for file in storage.list_files("in/a/*.csv")] == ["in/a/x.csv"]
    assert storage.list_files("in/*.csv") == []
    with pytest.raises(PermissionError, match="in/b"):
        storage.list_files(pattern)


@pytest.mark.parametrize(
    ("log", "files", "kind"),
    [
        ("t/_delta_log/0.json", "t", "a Delta"),
        ("t/_delta_log/0.json", "t/day=1", "a Delta"),
        ("t/.hoodie/hoodie.properties", "t/day=1", "a Hudi"),
        ("t/metadata/v1.metadata.json", "t/data/day=1", "an Iceberg"),
    ],
)
@pytest.mark.parametrize("path", ["t", "t/**/*.parquet", "{files}/*.parquet"])
def test_a_table_with_a_log_is_not_read_as_plain_files(cli, log, files, kind, path):
    for folder in (Path(log).parent, Path(files)):
        folder.mkdir(parents=True, exist_ok=True)
    Path(log).write_text("{}")
    write_parquet(f"{files}/part-0.parquet", n=[1])
    result = cli("copy", path.format(files=files), "out.jsonl", "--option=format=parquet")
    assert (result.status, f"holds {kind} table" in result.err) == (4, True)
    assert cli("copy", f"{files}/part-0.parquet", "out.jsonl").status == 0


def test_replacing_a_folder_keeps_its_group_and_mode(flow):
    groups = [group.gr_gid for group in grp.getgrall()] if os.geteuid() == 0 else os.getgroups()
    if not (other := next((gid for gid in groups if gid != os.getegid()), None)):
        pytest.skip("this account is in only one group")
    text = through().replace("out.parquet", "out, format: parquet, partition_by: d, mode: replace")
    write_parquet("in.parquet", d=[1, 2], n=[1, 2])
    assert flow(text).status == 0
    folders = [Path("out"), Path("out/d=1"), Path("out/d=2")]
    for folder in folders:
        os.chown(folder, -1, other)
        folder.chmod(0o2750)
    write_parquet("in.parquet", d=[2], n=[3])
    assert flow(text.replace("replace", "replace, replace_where: {d: 2}")).status == 0
    found = {(status.st_gid, stat.S_IMODE(status.st_mode)) for status in map(Path.stat, folders)}
    assert (found, next(folders[2].iterdir()).stat().st_gid) == ({(other, 0o2750)}, other)


@pytest.mark.parametrize(
    ("ending", "content"), [("csv", "n\n1\n"), ("jsonl", '{"n":1}'), ("json", '[{"n":1}]')]
)
def test_a_file_of_no_bytes_is_skipped_until_it_has_some(flow, ending, content):
    text = through(source=f"'in/*.{ending}', incremental: true")
    text = text.replace("out.parquet", "out.jsonl, mode: append")
    Path("in").mkdir()
    Path(f"in/a.{ending}").write_text(content)
    Path(f"in/b.{ending}").touch()
    assert f"skipped 1 empty file, such as in/b.{ending}" in flow(text).err
    Path(f"in/b.{ending}").write_text(content.replace("1", "2"))
    assert (flow(text).status, jsonl("out.jsonl")) == (0, [{"n": 1}, {"n": 2}])


def test_a_parquet_file_of_no_bytes_was_cut_short(cli):
    write_parquet("a.parquet", n=[1])
    Path("b.parquet").touch()
    assert cli("copy", "*.parquet", "out.jsonl").status == 4


def test_a_files_name_cannot_steer_the_terminal(cli):
    Path("a\x1b[2J\x9b\r.csv").write_text('n\n"1')
    result = cli("copy", "*.csv", "out.jsonl")
    assert (result.status, r"a\x1b[2J\x9b\x0d.csv" in result.err) == (4, True)


def test_a_flow_may_have_as_many_steps_as_the_limit(flow):
    write_parquet("in.parquet", n=[0])
    assert flow(through(*["derive: {n: n + 1}"] * 248)).status == 0
    assert parquet("out.parquet") == [{"n": 248}]
    assert "main[9] and 240 more" in flow(through(*["limit: 1"] * 248), "check").err
    assert "limit of 250 steps" in flow(through(*["derive: {n: n + 1}"] * 249)).err


@pytest.mark.parametrize(
    ("flows", "warns"),
    [
        ("{a: [read: in, write: t], b: [read: t, write: out]}", True),
        ("{a: [read: in, write: t], b: [read: again, write: out]}", True),
        ("{a: [read: in, write: out], b: [read: out, write: t]}", True),
        ("{a: [read: in, write: t], b: [from: a, write: out]}", False),
        ("{a: [read: again, write: t]}", False),
    ],
)
def test_reading_what_another_flow_writes_is_a_warning(flow, flows, warns):
    table = {"type": "sql", "connection_url_env": "DB", "table_name": "t"}
    files = {name: {"type": "file", "path": f"{name}.csv"} for name in ("in", "out")}
    datasets = json.dumps({"t": table, "again": table, **files})
    result = flow(f"datasets: {datasets}\nflows: {flows}", "check")
    assert (result.status, "warning[stale-read]" in result.err) == (0, warns)


@pytest.mark.parametrize("bracket", "[{")
def test_a_pipeline_file_of_only_brackets(cli, bracket):
    Path("p.yaml").write_text(bracket * 1_000_000)
    result = cli("check", "p.yaml")
    assert (result.status, "nested deeper than the limit" in result.err) == (3, True)


@pytest.mark.parametrize("incremental", [True, False])
def test_check_warns_that_new_files_would_erase_the_rest_of_their_slice(flow, incremental):
    write_parquet("in.parquet", d=[1], n=[1])
    sliced = "out, format: parquet, partition_by: d, mode: replace, replace_where: {d: 1}"
    text = through(source=f"'in*.parquet', incremental: {incremental}")
    result = flow(text.replace("out.parquet", sliced), "check")
    assert (result.status, "erases the rows of the first" in result.err) == (0, incremental)


def test_a_copy_names_the_file_of_a_bad_row_once(cli):
    Path("in.csv").write_text("a,b\n1,2\n3,4\n5,6,7\n")
    assert "error[contract-violation]: in.csv:4: 3 fields" in cli("copy", "in.csv", "o.jsonl").err


BEFORE_A_LIMIT = {
    "read": ("{id: int}", ["limit: {}"]),
    "derive": ("{id: text}", ["derive: {{id: id::int}}", "limit: {}"]),
    "where": ("{id: text}", ["where: id::int > 0", "limit: {}"]),
    "validate": (
        "{id: text}",
        ["validate: {{rules: [{{code: c, require: id <> 'x'}}]}}", "limit: {}"],
    ),
    "read, then a step": ("{id: int}", ["where: id > 0", "limit: {}"]),
}


@pytest.mark.parametrize("step", BEFORE_A_LIMIT)
@pytest.mark.parametrize(("limit", "status"), [(2, 0), (4, 0), (5, 4)])
def test_a_bad_row_stops_the_run_only_if_a_limit_would_have_taken_it(flow, step, limit, status):
    Path("in.csv").write_text("id\n1\n2\n3\n4\nx\n6\n")
    contract, steps = BEFORE_A_LIMIT[step]
    result = flow(
        through(*(one.format(limit) for one in steps), source="in.csv", contract=contract)
    )
    assert result.status == status, result.err
    if status == 0:
        assert [int(row["id"]) for row in parquet("out.parquet")] == [1, 2, 3, 4][:limit]
    else:
        assert "contract-violation" in result.err


def test_a_bad_row_past_a_limit_stops_the_run_if_another_flow_wants_it(flow):
    Path("in.csv").write_text("id\n1\n2\nx\n")
    result = flow(through("limit: 1", source="in.csv", contract="{id: int}", side="source"))
    assert (result.status, "in.csv:4" in result.err) == (4, True)
