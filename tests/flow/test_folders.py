"""Folders of parts: what other programs make of them, night after night, and on a volume."""

import itertools
import json
import re
import shutil
import subprocess
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.commands import listing
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl, parquet, through, write_parquet
from tests.support.readers import read_by_each

APPEND = "mode: append"
BY_DAY = "partition_by: day, mode: "


def to_folder(options, kind="parquet", source="in.parquet"):
    return through(source=source).replace("out.parquet", f"out/, format: {kind}, {options}")


def load(flow, options, kind="parquet", **columns):
    write_parquet("in.parquet", **columns)
    return flow(to_folder(options, kind))


def read_back(cli, kind="parquet"):
    result = cli("copy", "out", "back.parquet", f"--option=format={kind}")
    assert result.status == 0, result.err
    return pq.read_table("back.parquet")


def decimals(text, precision, scale):
    return pa.array([Decimal(text)], pa.decimal128(precision, scale))


@pytest.mark.parametrize(
    ("first", "second", "rewrites"),
    [
        (decimals("10", 38, 0), decimals("19.99", 38, 2), True),
        (decimals("19.99", 38, 2), decimals("10", 38, 0), False),
        (pa.array([1], "int32"), pa.array([2**40]), True),
        (pa.array([2**40]), pa.array([1], "int32"), False),
        (pa.array([1]), pa.array([1.5]), True),
        (pa.nulls(1), pa.array(["a"]), True),
        (pa.array(["a"]), pa.array(["b"], "large_string"), False),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"]).dictionary_encode(), False),
        (pa.array([1], pa.timestamp("s")), pa.array([2], pa.timestamp("s")), False),
        (pa.array([1], pa.timestamp("ms")), pa.array([2], pa.timestamp("us")), True),
        (pa.array([[1]], pa.list_(pa.int8())), pa.array([[300]]), True),
    ],
    ids=str,
)
def test_the_parts_of_a_folder_have_one_type(flow, first, second, rewrites):
    results = [load(flow, APPEND, n=[n], v=v) for n, v in enumerate((first, second, first))]
    assert [(one.status, "rewritten" in one.err) for one in results] == [
        (0, False),
        (0, rewrites),
        (0, False),
    ]
    expected = [{"n": n, "v": v[0].as_py()} for n, v in enumerate((first, second, first))]
    assert read_by_each("out", "parquet") == dict.fromkeys(read_by_each.names, expected)


@pytest.mark.parametrize("mode", ["append", "replace, replace_where: {day: 2}"])
def test_columns_come_and_go_and_change_places(flow, cli, mode):
    assert load(flow, BY_DAY + "append", n=[1], day=[1], a=["x"], r=[{"p": 1}]).status == 0
    result = load(flow, BY_DAY + mode, r=[{"q": "y"}], b=["z"], day=[2], n=[2])
    assert (result.status, "1 earlier part will be rewritten" in result.err) == (0, True)
    expected = [
        {"n": 1, "day": 1, "a": "x", "r": {"p": 1, "q": None}, "b": None},
        {"n": 2, "day": 2, "a": None, "r": {"p": None, "q": "y"}, "b": "z"},
    ]
    assert read_by_each("out", "parquet") == dict.fromkeys(read_by_each.names, expected)
    assert read_back(cli).column_names == list(expected[0])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (decimals("9" * 38, 38, 0), decimals("1.5", 38, 1), "cannot take the new columns"),
        (decimals("1.5", 38, 1), decimals("9" * 38, 38, 0), "v is not a valid decimal(38,1)"),
        ([2**53 + 1], [1.5], "cannot take the new columns"),
    ],
)
def test_no_value_is_changed_to_make_the_parts_alike(flow, first, second, message):
    assert load(flow, APPEND, v=first).status == 0
    before = parquet("out")
    result = load(flow, APPEND, v=second)
    assert (result.status, message in result.err, parquet("out")) == (4, True, before)


def test_a_slice_can_mend_the_type_that_only_it_had(flow):
    assert load(flow, BY_DAY + "append", day=[2], v=["oops"]).status == 0
    assert load(flow, BY_DAY + "replace, replace_where: {day: 2}", day=[2], v=[1]).status == 0
    assert parquet("out") == [{"v": 1, "day": 2}]


def test_the_files_of_other_programs_are_not_rewritten(flow):
    Path("out").mkdir()
    write_parquet("out/theirs.parquet", v=pa.array([1], "int32"))
    before = Path("out/theirs.parquet").read_bytes()
    assert "warning" not in load(flow, APPEND, v=pa.array([2], "int8")).err
    assert '"theirs.parquet" is not ours to rewrite' in load(flow, APPEND, v=[2**40]).err
    assert Path("out/theirs.parquet").read_bytes() == before


def test_csv_parts_with_other_columns_are_announced(flow):
    kind = "csv"
    assert "warning" not in load(flow, APPEND, kind, a=[1], b=[2]).err
    assert "warning" not in load(flow, APPEND, kind, b=[1.5], a=[2]).err
    assert 'not every part has the column "c"' in load(flow, APPEND, kind, a=[1], b=[2], c=[3]).err


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize(
    "key",
    [
        pa.array(["7"]),
        pa.array([7], "int8"),
        pa.array([True]),
        pa.array([1.5]),
        decimals("1.50", 5, 2),
        pa.array([date(2026, 1, 2)]),
        pa.array([time(1, 2, 3)]),
        pa.array([datetime(2026, 1, 2, 3)]),
        pa.array([datetime(2026, 1, 2, tzinfo=UTC)], pa.timestamp("ms", "America/New_York")),
        pa.array([uuid.UUID(int=7).bytes], pa.uuid()),
    ],
    ids=lambda key: str(key.type),
)
def test_a_partition_column_keeps_its_type_and_place_in_a_copied_folder(flow, cli, kind, key):
    assert load(flow, BY_DAY + "append", kind, a=[1], day=key, b=[2]).status == 0
    shutil.move("out", "elsewhere")
    shutil.copytree("elsewhere", "out")
    assert read_back(cli, kind) == pq.read_table("in.parquet")


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("options", [APPEND, BY_DAY + "append"])
def test_a_folder_with_no_rows_has_columns_which_bind_no_later_run(flow, cli, kind, options):
    nothing = pa.array([], "string")
    for _ in range(2):
        assert load(flow, options, kind, day=nothing, n=nothing).status == 0
        assert (read_back(cli, kind).column_names, len(listing(Path("out")))) == (["day", "n"], 1)
    for numbers in ([1], pa.array([], "int64")):
        assert load(flow, options, kind, day=numbers, n=numbers).status == 0
        assert read_back(cli, kind).to_pylist() == [{"day": 1, "n": 1}]
        assert len(listing(Path("out"))) == 1


def test_a_later_format_is_refused(flow, cli):
    assert load(flow, BY_DAY + "append", day=[1], n=[1]).status == 0
    [part] = Path("out/day=1").iterdir()
    part.rename(str(part).replace(".v2-", ".v3-"))
    assert "a later ETLRelay" in flow(to_folder(BY_DAY + "append")).err
    assert "a later ETLRelay" in cli("copy", "out", "o.csv", "--option=format=parquet").err


@pytest.fixture
def mount(folder):
    """Mount something for the length of the test."""
    mounted = []

    def mount(*arguments):
        if subprocess.run(["mount", *arguments], capture_output=True).returncode:
            pytest.skip("this account cannot mount")
        mounted.append(Path(arguments[-1]).absolute())

    yield mount
    for point in mounted:
        subprocess.run(["umount", "-l", point], check=True)


@pytest.fixture(params=["another disk", "the same disk"])
def volume(request, mount, tmp_path):
    Path("out").mkdir()
    (tmp_path / "volume").mkdir()
    on_its_own = request.param == "another disk"
    mount(*(["-t", "tmpfs", "none"] if on_its_own else ["--bind", tmp_path / "volume"]), "out")


def test_a_mount_point_takes_every_mode(flow, volume, folder):
    for mode, day, expected in [
        ("replace", [1, 9], [1, 9]),
        ("replace", [1, 2], [1, 2]),
        ("append", [3], [1, 2, 3]),
        ("replace, replace_where: {day: 2}", [2, 2], [1, 2, 2, 3]),
    ]:
        result = load(flow, BY_DAY + mode, day=day, n=day)
        assert result.status == 0, result.err
        rows = [{"day": n, "n": n} for n in expected]
        assert read_by_each("out", "parquet") == dict.fromkeys(read_by_each.names, rows)
        assert "a mount point" in flow(to_folder(BY_DAY + mode), "plan").out
    assert sorted(path.name for path in Path("out").iterdir()) == ["day=1", "day=2", "day=3"]
    assert not list(folder.glob(".etlrelay-*"))


def test_a_volume_keeps_the_position_when_its_container_is_gone(flow, volume, folder):
    Path("in").mkdir()
    for n in (1, 2):
        Path(f"in/{n}.csv").write_text(f"n\n{n}\n")
        assert flow(to_folder(APPEND, source="'in/*.csv', incremental: true")).status == 0
        shutil.rmtree(".etlrelay")
        assert not list(folder.glob(".etlrelay-*"))
    assert parquet("out") == [{"n": 1}, {"n": 2}]


def test_a_mounted_file_is_appended_to_but_not_replaced(flow, mount):
    for name in ("out.jsonl", "mounted"):
        Path(name).write_text('{"n":0}\n')
    mount("--bind", "mounted", "out.jsonl")
    write_parquet("in.parquet", n=[1])
    text = through().replace("out.parquet", "out.jsonl, mode: replace")
    assert "mount its folder instead" in flow(text).err
    assert flow(text.replace("replace", "append")).status == 0
    assert jsonl("mounted") == [{"n": 0}, {"n": 1}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mounted", "mode", "new"),
    [
        (True, "replace", [(2, 0.5)]),
        (True, "replace, replace_where: {day: 2}", [(1, 1), (2, 0.5)]),
        (True, "append", [(1, 1), (2, 0.5), (2, 2)]),
        (False, "append", [(1, 1), (2, 0.5), (2, 2)]),
    ],
)
def test_a_kill_among_files_that_move_one_by_one(flow, cli, mount, mounted, mode, new):
    def rows():
        return sorted((row["day"], row["n"]) for row in read_back(cli).to_pylist())

    Path("out").mkdir()
    if mounted:
        mount("-t", "tmpfs", "none", "out")
    old = [(1, 1), (2, 2)]
    for point in itertools.count(1):
        shutil.rmtree(".etlrelay", ignore_errors=True)
        assert load(flow, BY_DAY + "replace", day=[1, 2], n=[1, 2]).status == 0
        write_parquet("in.parquet", day=[2], n=[0.5])
        flow(to_folder(BY_DAY + mode), "check")
        if run_with_fault("kill", point, "run", "p.yaml") == NO_FAULT_LEFT:
            break
        found = set(rows())
        assert found >= set(old) or found >= set(new), point
        if any(Path(".etlrelay").rglob("journal.json")):
            assert (cli("run", "p.yaml").status, rows()) == (0, new), point
            assert not list(Path("out").rglob(".*")), point
    assert (rows(), point > 20) == (new, True)


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl", "json", "xlsx"])
def test_the_rows_that_a_slice_loses_are_counted(flow, kind):
    for days in ([1, 2, 2], [2]):
        assert load(flow, BY_DAY + "append", kind, day=days, n=days).status == 0
    write_parquet("in.parquet", day=[2], n=[7])
    text = to_folder(BY_DAY + "replace, replace_where: {day: 2}", kind)
    outcome = json.loads(flow(text, "run", "--json").out)["datasets"]["out"]
    assert outcome == {"rows_written": 1, "rows_deleted": 3, "status": "published"}
    assert re.search(r"WRITTEN +DELETED +STATUS.*out +1 +1 +published", flow(text).err, re.DOTALL)


def test_a_damaged_part_can_be_replaced(flow):
    assert load(flow, BY_DAY + "append", day=[2], n=[1]).status == 0
    next(Path("out").rglob("*.parquet")).write_text("damaged")
    assert load(flow, BY_DAY + "replace, replace_where: {day: 2}", day=[2], n=[7]).status == 0
    assert parquet("out") == [{"n": 7, "day": 2}]
