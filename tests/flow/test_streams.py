"""Windows, joins and checkpoints over a scripted stream, whose chunks the tests cut."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.flows import errors, jsonl, write_jsonl

CODE = """
    import json, time
    from pathlib import Path
    import pyarrow as pa
    from etlrelay.plugins import *

    class Script(Component):
        "Each line of `path` is a chunk: a partition, its rows' hours, and how long it takes."
        path: str

        def traits(self, context):
            return Traits(extent=Extent.ENDLESS)

        def scan(self, request):
            lines = list(map(json.loads, Path(self.path).read_text().splitlines()))
            for index in range(request.position or 0, len(lines)):
                line, later = lines[index], lines[index + 1 :]
                time.sleep(line.get("after", 0))
                backlog = frozenset(one["p"] for one in later if not one.get("unforeseen"))
                hours = pa.array(line["hours"], pa.int64())
                at = pa.compute.multiply(hours, 3_600_000_000).cast(pa.timestamp("us"))
                mark = Mark(index + 1, line["p"], backlog)
                yield Chunk(pa.table({"at": at, "n": hours}), mark=mark)
"""
TOP = """
checkpoint_every: 0
contracts: {Row: {at: timestamp, n: int}}
datasets:
  a: {type: script, path: a.jsonl, contract: Row}
  b: {type: script, path: b.jsonl, contract: Row}
  names: {type: file, path: names.jsonl}
  out: {type: file, path: out.jsonl, mode: append}
  late: {type: file, path: late.jsonl, mode: append}
  whole: {type: file, path: whole.jsonl}
flows:
"""
WINDOW = "{id: w, window: {column: at, size: 10h, lateness: 1h, idle_after: 200ms}}"
COUNTS = f"""{TOP}
  main: [read: a, {WINDOW}, aggregate: {{columns: {{ns: list(n)}}}}, write: out]
  too_late: [from: w.late, write: late]
"""


@pytest.fixture(autouse=True)
def _plugin(install_plugin):
    install_plugin("scripted", "[etlrelay.sources]\nscript = scripted:Script", CODE)


def add(*chunks, to="a", **more):
    with Path(f"{to}.jsonl").open("a") as file:
        file.writelines(json.dumps({"p": p, "hours": hours, **more}) + "\n" for p, hours in chunks)


def windows():
    return [sorted(row["ns"]) for row in jsonl("out.jsonl")]


def late():
    return [row["n"] for row in jsonl("late.jsonl")]


@pytest.mark.slow
@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(st.lists(st.integers(0, 45), min_size=1, max_size=4), st.booleans()),
        min_size=1,
        max_size=5,
    )
)
def test_neither_chunks_nor_restarts_change_the_result(flow, chunks):
    shutil.rmtree(".etlrelay", ignore_errors=True)
    for name in ("a", "out", "late"):
        Path(f"{name}.jsonl").write_text("")
    for hours, restarts in [*chunks, ([100], True)]:
        add(("0", hours))
        assert not restarts or flow(COUNTS).status == 0
    expected, tardy, latest = {}, [], 0
    for hour in (hour for hours, _ in chunks for hour in hours):
        closed = hour // 10 * 10 + 10 <= latest - 1
        (tardy if closed else expected.setdefault(hour // 10, [])).append(hour)
        latest = max(latest, hour)
    assert (sorted(windows()), late()) == (sorted(map(sorted, expected.values())), tardy)


def test_a_backlog_read_unevenly_makes_no_row_late(flow):
    add(("0", [1, 15, 35]))
    add(("0", [36]), ("1", [2, 16]), ("1", [22]), after=0.25)
    assert flow(COUNTS.replace("200ms", "1h")).status == 0
    assert (windows(), late()) == ([[1, 2], [15, 16]], [])


def test_an_idle_partition_is_waited_for_only_so_long(flow):
    add(("1", [2]), ("0", [1, 25]))
    assert (flow(COUNTS).status, windows()) == (0, [])
    add(("0", [26]), after=0.3)
    add(("1", [3]), unforeseen=True)
    assert (flow(COUNTS).status, windows(), late()) == (0, [[1, 2]], [3])


def test_when_all_are_idle_time_stands_still(flow):
    add(("1", [2]), ("0", [25]))
    add(("0", []), after=1.2)
    assert (flow(COUNTS.replace("200ms", "1s")).status, windows()) == (0, [])


def test_a_late_row_that_no_flow_takes_stops_the_run(flow):
    add(("0", [1, 25]), ("0", [2]))
    result = flow(COUNTS.replace("too_late", "#"))
    assert (result.status, windows()) == (4, [[1]])
    assert "a row is late" in result.err
    assert "from: w.late" in result.err


def test_two_streams_are_joined_window_by_window(flow):
    text = f"""{TOP}
  other:
    - read: b
    - window: {{column: at, size: 10h}}
    - aggregate: {{by: n, columns: {{m: count(*)}}}}
  main:
    - read: a
    - window: {{column: at, size: 10h}}
    - join: {{with: other, by: n, how: left}}
    - select_columns: [n, m]
    - write: out
"""
    add(("0", [1, 2, 15, 35]))
    add(("0", [1]), to="b")
    assert (flow(text).status, jsonl("out.jsonl")) == (0, [])
    add(("0", [1, 15, 21]), to="b")
    assert flow(text).status == 0
    assert jsonl("out.jsonl") == [{"n": 1, "m": 2}, {"n": 2, "m": None}, {"n": 15, "m": 1}]


def test_an_idle_stream_does_not_stall_a_join_for_ever(flow):
    text = f"""{TOP}
  other: [read: b, {WINDOW}, rename_columns: {{at: then}}]
  joined: [read: a, window: {{column: at, size: 10h}}, join: {{with: other, by: n, how: left}}]
  main: [from: joined, select_columns: [n], write: out]
  too_late: [from: w.late, write: late]
"""
    add(("0", [1]), to="b")
    add(("0", [2]))
    add(("0", [35]), after=0.3)
    assert (flow(text).status, jsonl("out.jsonl")) == (0, [{"n": 2}])
    add(("0", [3]), to="b")
    assert (flow(text).status, late()) == (0, [3])


def test_a_lookup_holds_no_row_back_and_its_own_output_is_written_once(flow):
    write_jsonl("names.jsonl", [{"n": n, "name": f"#{n}"} for n in range(50)])
    text = f"""{TOP}
  lookup: [read: names, write: whole]
  joined: [read: a, join: {{with: lookup, by: n}}, {WINDOW}]
  main: [from: joined, sql: select list(n) as ns from input, write: out]
"""
    for chunks in ([("0", [1]), ("0", [2])], [("0", [3]), ("0", [12])]):
        add(*chunks)
        report = json.loads(flow(text, "run", "--json").out)
    assert (windows(), len(jsonl("whole.jsonl"))) == ([[1, 2, 3]], 50)
    assert report["datasets"]["whole"] == {"rows_written": 50, "status": "published"}


def test_merged_streams_and_metrics(flow):
    add(("0", [1]), ("0", [12]))
    add(("0", [2, -1]), ("0", [13]), to="b")
    text = f"""{TOP}
  one: [read: a]
  two: [read: b]
  main:
    - from: [one, two]
    - {{id: v, validate: {{rules: [{{code: X, require: n > 0}}]}}}}
    - {WINDOW}
    - aggregate: {{columns: {{ns: list(n)}}}}
    - write: out
  bad: [from: v.rejected]
  ignored: [from: bad, where: "false"]
  counts: [from: v.metrics, write: late]
"""
    result = flow(text)
    assert result.status == 0, result.err
    assert windows() == [[1, 2]]
    assert [row["input_count"] for row in jsonl("late.jsonl")] == [1, 2, 1, 1]


def test_a_snapshot_keeps_no_position(flow):
    add(("0", [1, 2]), ("0", [15]), ("0", [25]))
    text = COUNTS.replace("write: out", "limit: 1, write: whole").replace("too_late", "#")
    for _ in range(2):
        assert (flow(text).status, [row["ns"] for row in jsonl("whole.jsonl")]) == (0, [[1, 2]])


def test_a_checkpoint_adds_only_the_new_rows(flow):
    def held():
        [file] = Path(".etlrelay").rglob("*.rows")
        return (
            file.stat().st_ino,
            file.read_bytes(),
            next(Path(".etlrelay").rglob("state.json")).stat().st_size,
        )

    add(("0", [1] * 20_000))
    assert flow(COUNTS).status == 0
    inode, before, size = held()
    add(*[("0", [2])] * 10)
    assert flow(COUNTS).status == 0
    same, after, later_size = held()
    assert (same, after.startswith(before)) == (inode, True)
    assert len(after) - len(before) < len(before) / 10
    assert later_size < size + 20
    add(("0", [15]))
    assert flow(COUNTS).status == 0
    assert (len(windows()[0]), len(held()[1]) < len(before) / 10) == (20_010, True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("size: 10h", "size: 5h", "windows of 36000 s in UTC"),
        ("read: a,", "read: a, derive: {m: n},", "other columns"),
        ("main:", "renamed:", 'has a window in the flow "main"'),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(flow, old, new, words):
    add(("0", [1, 15]))
    assert flow(COUNTS).status == 0
    result = flow(COUNTS.replace(old, new))
    assert (result.status, words in result.err, "--full-refresh" in result.err) == (4, True, True)
    add(("0", [25]))
    assert flow(COUNTS.replace("read: a,", "read: a, where: n > 0,")).status == 0
    assert windows() == [[1], [15]]
    assert flow(COUNTS.replace(old, new), "run", "--full-refresh", "--replace").status == 0
    assert windows() == [[1], [15]]
    assert len(list(Path(".etlrelay").rglob("*.rows"))) == 1


def test_open_windows_that_the_disk_has_lost_are_not_passed_over(flow, monkeypatch):
    monkeypatch.setenv("DB", "sqlite:///x.db")
    text = f"{TOP}  main: [read: a, {WINDOW}, write: out]".replace(
        "file, path: out.jsonl, mode: append", "sql, connection_url_env: DB, table_name: t"
    )
    add(("0", [1]))
    assert flow(text).status == 0
    shutil.rmtree(".etlrelay")
    assert "has lost the rows of the open windows" in flow(text).err


HOURLY, DAILY = (f"window: {{column: at, size: {size}}}" for size in ("1h", "1d"))


@pytest.mark.parametrize(
    ("flows", "words"),
    [
        ("m: [read: a, deduplicate: n, write: out]", "put a window or a limit before it"),
        ("m: [read: a, write: whole]", "set mode: append"),
        ("o: [read: b, select_columns: [n]]\n  m: [read: a, join: {with: o, by: n}]", "same size"),
        (
            f"o: [read: b, {DAILY}]\n  m: [read: a, {HOURLY}, join: {{with: o, by: [n, at]}}]",
            "same size",
        ),
        ("o: [read: b]\n  m: [read: names, join: {with: o, by: n}]", "this step's own flow"),
        (
            f"m: [read: a, {HOURLY}, deduplicate: n, select_columns: [n], deduplicate: n]",
            "keep window_start",
        ),
        (f"m: [read: a, {HOURLY}, select_columns: [at], {DAILY}]", "been through a window"),
        ("m: [read: a, write: out, limit: 1, write: whole]", "pipeline of its own"),
        ("o: [read: names]\n  p: [read: a]\n  m: [from: [o, p], write: out]", "finite rows again"),
    ],
)
def test_what_cannot_work_on_a_stream_says_how_to_mend_it(flow, flows, words):
    [error] = errors(flow(f"{TOP}  {flows}", "check"))
    assert ("error[unbounded]" in error, words in error) == (True, True), error


def windowed(output, steps="", top=TOP):
    datasets = top.replace("flows:", f"  files: {{type: file, {output}}}\nflows:")
    return f"{datasets}  main: [read: a, {WINDOW}, {steps}write: files]\n"


@pytest.mark.parametrize("mode", ["append", "replace, replace_by: window_start"])
def test_a_file_for_each_window(ok, mode):
    text = windowed(f"path: w/, format: jsonl, partition_by: window_start, mode: {mode}")
    for chunks in ([[1], [2], [12]], [[13], [25, 45]]):
        add(*(("0", hours) for hours in chunks))
        ok(text)
    files = sorted(Path("w").glob("*/*.jsonl"))
    assert [[row["n"] for row in jsonl(file)] for file in files] == [[1, 2], [12, 13], [25]]


@pytest.mark.parametrize("every", ["0", "1h"])
def test_one_file_holds_the_latest_closed_window(ok, every):
    top = TOP.replace("checkpoint_every: 0", f"checkpoint_every: {every}")
    text, held = windowed("path: last.jsonl, latest_window: true", top=top), []
    for chunks in ([[1]], [[2], [12]], [[13]], [[25], [26, 45], [46]], []):
        add(*(("0", hours) for hours in chunks))
        ok(text)
        held.append(Path("last.jsonl").exists() and [row["n"] for row in jsonl("last.jsonl")])
    assert held == [False, [1, 2], [1, 2], [25, 26], [25, 26]]


def test_over_finite_rows_it_holds_the_last_window(ok):
    write_jsonl("names.jsonl", [{"at": f"2026-01-0{day}T01:00", "n": day} for day in (2, 3, 1, 3)])
    text = windowed("path: last.jsonl, latest_window: true").replace("read: a", "read: names")
    ok(text.replace("path: names.jsonl", "path: names.jsonl, contract: Row"))
    assert [row["n"] for row in jsonl("last.jsonl")] == [3, 3]


@pytest.mark.parametrize(
    ("output", "steps", "message"),
    [
        ("path: x.csv", "", "latest_window: true"),
        ("path: x.csv, latest_window: true, mode: append", "", "with mode: replace"),
        ("path: x.csv, latest_window: true", "select_columns: [n], ", "its window_start"),
        (
            "path: x/, format: csv, mode: replace, partition_by: n, replace_by: n",
            "",
            "window_start",
        ),
        (
            "path: x/, format: csv, mode: replace, partition_by: e, replace_by: e",
            "derive: {window_end: window_end::date}, rename_columns: {window_end: e}, ",
            "window_",
        ),
    ],
)
def test_what_would_lose_a_window_is_refused(flow, output, steps, message):
    result = flow(windowed(output, steps), "check")
    assert (result.status, message in result.err) == (3, True), result.err


def test_a_checkpoint_comes_after_so_many_rows(flow, ok):
    add(*(("0", [hour]) for hour in range(7)))
    top = TOP.replace("checkpoint_every: 0", "checkpoint_every: 1h\ncheckpoint_rows: 3")
    text = windowed("path: w/, format: jsonl, mode: append", top=top).replace(f"{WINDOW}, ", "")
    ok(text)
    assert sorted(len(jsonl(file)) for file in Path("w").glob("*.jsonl")) == [1, 3, 3]
    assert "above 0" in flow(text.replace("rows: 3", "rows: 0")).err


@pytest.mark.parametrize(
    "steps", ["aggregate: {columns: {n: sum(n)}}", "sql: SELECT sum(n) AS n FROM input"]
)
def test_the_latest_window_may_be_summed_up(ok, steps):
    add(("0", [1, 2]), ("0", [12, 13]), ("0", [25]))
    ok(windowed("path: last.jsonl, latest_window: true", f"{steps}, "))
    assert [row["n"] for row in jsonl("last.jsonl")] == [25]
