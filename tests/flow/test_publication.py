import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import textwrap
from contextlib import closing
from pathlib import Path

import pytest

from etlrelay.security import PathValidator
from etlrelay.storage import LocalFileSystem
from tests.support.commands import listing, run_process
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl, through

EVERYTHING = """
    contracts: {Row: {n: {type: int, lt: 100}}}
    datasets:
      in: {type: file, path: in.csv}
      replaced: {type: file, path: replaced.jsonl}
      appended: {type: file, path: appended.jsonl, mode: append}
      a1: {type: sql, connection_url_env: A_URL, table_name: one}
      a2: {type: sql, connection_url_env: A_AGAIN, table_name: two}
      b: {type: sql, connection_url_env: B_URL, table_name: one, contract: Row}
    flows:
      all: [read: in, write: replaced, write: appended, write: a1, write: a2, write: b]
"""
FILES_ONLY = EVERYTHING.replace(", write: a1, write: a2, write: b", "")
OLD, NEW = [0], [1, 2]
VISIBLE = ["a.db", "appended.jsonl", "b.db", "in.csv", "p.yaml", "replaced.jsonl"]


@pytest.fixture(autouse=True)
def _databases(folder, monkeypatch):
    for name, file in (("A_URL", "a.db"), ("A_AGAIN", "./a.db"), ("B_URL", "b.db")):
        monkeypatch.setenv(name, f"sqlite:///{file}")
    reset(EVERYTHING)


def reset(text):
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    Path("p.yaml").write_text("version: 2" + textwrap.dedent(text))
    Path("in.csv").write_text("n\n1\n2\n")
    for name in ("replaced.jsonl", "appended.jsonl"):
        Path(name).write_text('{"n":0}\n')
    for file in ("a.db", "b.db"):
        for table in ("one", "two"):
            sql(file, f"CREATE TABLE {table} (n INTEGER); INSERT INTO {table} VALUES (0)")


def sql(file, script):
    with closing(sqlite3.connect(file)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {script}")


def contents():
    found = {
        name: [row["n"] for row in jsonl(f"{name}.jsonl")] for name in ("replaced", "appended")
    }
    for name, file, table in (("a1", "a.db", "one"), ("a2", "a.db", "two"), ("b", "b.db", "one")):
        with closing(sqlite3.connect(file)) as db:
            found[name] = [n for (n,) in db.execute(f"SELECT n FROM {table}")]
    return found


def loaded(*loads, databases=True):
    appended = [*OLD, *itertools.chain(*loads)]
    tables = dict.fromkeys(("a1", "a2", "b"), appended if databases else OLD)
    return {"replaced": loads[-1] if loads else OLD, "appended": appended, **tables}


def assert_tidy():
    files = listing(Path())
    assert [name for name in files if not name.startswith(".etlrelay/")] == VISIBLE
    assert not [
        name for name in files if "journal" in name or "clearing" in name or "/work/" in name
    ]


def test_files_and_tables_are_published_together_and_a_second_run_appends_again(cli):
    assert [cli("run", "p.yaml").status for _ in range(2)] == [0, 0]
    assert contents() == loaded(NEW, NEW)
    assert_tidy()
    with closing(sqlite3.connect("a.db")) as db:
        assert db.execute("SELECT * FROM _etlrelay_state").fetchall() == []


@pytest.mark.slow
@pytest.mark.parametrize("text", [EVERYTHING, FILES_ONLY], ids=["databases", "files"])
@pytest.mark.parametrize("fault", ["kill", "ctrl-c", "disk full"])
def test_a_fault_at_any_point_keeps_each_guarantee_and_a_rerun_doubles_nothing(cli, fault, text):
    old, new, outcomes = loaded(), loaded(NEW, databases=text is EVERYTHING), set()
    for point in itertools.count(1):
        reset(text)
        status = run_with_fault(fault, point, "run", "p.yaml")
        if status == NO_FAULT_LEFT:
            break
        assert status in {"kill": [-signal.SIGKILL], "ctrl-c": [0, 130], "disk full": [0, 4]}[fault]
        found = contents()
        assert all(found[name] in (old[name], new[name]) for name in found), point
        assert found["a1"] == found["a2"]
        outcomes.add("old" if found == old else "new" if found == new else "mixed")
        if fault != "kill" and found == old:
            assert_tidy()
        if status == 0:
            assert found == new
        elif not finished():
            assert cli("run", "p.yaml").status == 0
            assert contents() == new, point
            assert_tidy()
    assert outcomes == ({"old", "new"} if fault == "ctrl-c" else {"old", "mixed", "new"})


def finished():
    """Whether the run had done its very last write. A run after that is a new load."""
    states = [json.loads(file.read_text()) for file in Path(".etlrelay").rglob("state.json")]
    return any(not state["delivered"] for state in states)


_FIRST_POINTS = {}


def kill_once(condition, text=EVERYTHING):
    """Kill a run at the first point after which `condition` holds. The search is made once."""
    key = condition.__code__, text
    for point in itertools.count(_FIRST_POINTS.get(key, 1)):
        reset(text)
        assert run_with_fault("kill", point, "run", "p.yaml") != NO_FAULT_LEFT, "no such point"
        if condition():
            _FIRST_POINTS[key] = point
            return


def cut_short():
    """Kill a run once the first database has committed, and nothing else has."""
    kill_once(lambda: contents()["a1"] != OLD)
    assert contents()["b"] == OLD


@pytest.mark.slow
def test_a_kill_during_recovery_changes_nothing_of_that(cli, tmp_path):
    cut_short()
    shutil.copytree(".", tmp_path / "saved")
    for point in itertools.count(1):
        reset(EVERYTHING)
        shutil.copytree(tmp_path / "saved", ".", dirs_exist_ok=True)
        if run_with_fault("kill", point, "run", "p.yaml") == NO_FAULT_LEFT or finished():
            break
        assert cli("run", "p.yaml").status == 0
        assert contents() == loaded(NEW), point
        assert_tidy()
    assert point > 20


@pytest.mark.slow
def test_new_input_follows_the_finished_publication(cli):
    cut_short()
    Path("in.csv").write_text("n\n3\n")
    result = cli("run", "p.yaml")
    assert ("publication is now finished" in result.err, contents()) == (True, loaded(NEW, [3]))
    assert [one["status"] for one in json.loads(cli("runs", "--json").out)] == [
        "succeeded",
        "recovered",
    ]


def test_a_run_that_was_killed_early_does_not_stay_running(cli):
    kill_once(lambda: "running" in cli("runs").out)
    cli("run", "p.yaml")
    statuses = [one["status"] for one in json.loads(cli("runs", "--json").out)]
    assert statuses == ["succeeded", "interrupted"]


@pytest.mark.slow
def test_an_edited_flow_is_a_new_load(flow):
    cut_short()
    assert flow(EVERYTHING.replace("read: in,", "read: in, derive: {n: n + 10},")).status == 0
    assert contents() == loaded(NEW, [11, 12])


@pytest.mark.slow
def test_a_publication_that_cannot_be_finished_says_how_to_get_out(cli):
    cut_short()
    sql("b.db", "ALTER TABLE one RENAME COLUMN n TO m")
    result = cli("run", "p.yaml")
    assert (result.status, "journal.json" in result.err) == (4, True)
    sql("b.db", "ALTER TABLE one RENAME COLUMN m TO n")
    assert (cli("run", "p.yaml").status, contents()) == (0, loaded(NEW))


@pytest.mark.slow
@pytest.mark.parametrize("tail", [b'{"n":1}\n{"', b"\0\0\0"])
def test_a_torn_tail_is_mended_even_by_another_pipeline(flow, tail):
    kill_once(lambda: any(Path().glob("*.adding")), FILES_ONLY)
    Path("appended.jsonl").write_bytes(b'{"n":0}\n' + tail)
    Path("in.csv").write_text("n\n9\n")
    assert flow(FILES_ONLY, "run", "--state-dir", "other").status == 0
    assert contents()["appended"] == [0, 1, 2, 9]


def test_an_output_that_breaks_its_contract_on_its_last_row_publishes_nothing(cli):
    Path("in.csv").write_text("n\n" + "1\n" * 30_000 + "100\n")
    result = cli("run", "p.yaml")
    assert (result.status, "row 30001 of its input: n must be less than 100" in result.err) == (
        4,
        True,
    )
    assert contents() == loaded()
    assert_tidy()


@pytest.mark.parametrize("critical", [True, False])
def test_a_sink_that_fails(flow, critical):
    sql("a.db", "CREATE UNIQUE INDEX once ON two (n); INSERT INTO two VALUES (2)")
    text = EVERYTHING.replace(
        "table_name: two", f"table_name: two, critical: {str(critical).lower()}"
    )
    result = flow(text)
    assert (result.status, "UNIQUE constraint failed" in result.err) == (4 if critical else 0, True)
    assert contents() == (loaded() if critical else loaded(NEW)) | {"a2": [0, 2]}
    assert_tidy()


def test_a_commit_that_fails_is_not_taken_for_published(cli):
    with closing(sqlite3.connect("a.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM one")
        os.environ["A_URL"] += "?timeout=0.1"
        result = cli("run", "p.yaml")
    assert (result.status, "locked" in result.err, contents()) == (4, True, loaded())
    assert_tidy()


def test_a_file_that_is_not_critical_may_fail(flow):
    text = FILES_ONLY.replace("path: replaced.jsonl", "path: in.csv/x.jsonl, critical: false")
    report = json.loads(flow(text, "run", "--json").out)
    assert (report["status"], report["diagnostics"][0]["severity"]) == ("succeeded", "warning")
    assert report["datasets"]["replaced"] == {"rows_written": 0, "status": "failed"}
    assert contents()["appended"] == OLD + NEW


def test_running_out_of_space_while_appending_leaves_the_file_as_it_was():
    reset(FILES_ONLY)
    Path("appended.jsonl").write_text('{"n":0}\n' * 12_499)
    result = run_process(
        "run",
        "p.yaml",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99_999, 99_999)),
    )
    assert (result.status, "File too large" in result.err) == (4, True)
    assert contents() == loaded() | {"appended": [0] * 12_499}
    assert_tidy()


def test_a_failed_run_leaves_no_new_folder(flow):
    assert (
        flow(
            through("where: 1 / (n - 2) < 0", source="in.csv").replace(
                "out.parquet", "new/deep/o.csv"
            )
        ).status
        == 4
    )
    assert not Path("new").exists()


def test_a_second_run_of_the_pipeline_or_onto_a_destination_is_refused(cli, folder, install_plugin):
    with LocalFileSystem(PathValidator(folder)).open_atomic("replaced.jsonl"):
        result = cli("run", "p.yaml")
        assert (result.status, "another run is writing" in result.err, contents()) == (
            4,
            True,
            loaded(),
        )
    code = """
        import subprocess, sys
        from etlrelay.hooks import hookimpl

        @hookimpl
        def etlrelay_event(event):
            if event.kind == "run_validated":
                command = [sys.executable, "-m", "etlrelay", "run", "p.yaml"]
                print(subprocess.run(command, capture_output=True, text=True).stderr)
    """
    install_plugin("rival", "[etlrelay.hooks]\nrival = rival", code)
    assert "another run of this pipeline is in progress" in cli("run", "p.yaml").out
    assert contents() == loaded(NEW)


@pytest.mark.parametrize(
    ("old", "added"),
    [
        (b"", b'"a","b"\n1,"x"\n'),
        (b'"a","b"\n', b'1,"x"\n'),
        (b"\xef\xbb\xbfb;a\r\nold;0", b'\r\n"x";1\r\n'),
        (b"a,c\n", None),
        ("a,b\n".encode("utf-16"), None),
    ],
)
def test_appending_to_csv_follows_the_file(flow, old, added):
    Path("in.csv").write_text("a,b\n1,x\n")
    Path("log.csv").write_bytes(old)
    result = flow(through(source="in.csv").replace("out.parquet", "log.csv, mode: append"))
    assert (result.status, Path("log.csv").read_bytes()) == (
        0 if added else 3,
        old + (added or b""),
    )


def test_state_from_a_later_release_is_refused(cli):
    assert cli("run", "p.yaml").status == 0
    [state] = Path(".etlrelay").rglob("state.json")
    state.write_text('{"format_version": 99}')
    result = cli("run", "p.yaml")
    assert (result.status, "format version 99" in result.err, contents()) == (4, True, loaded(NEW))
