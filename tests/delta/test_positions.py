"""Exactly once, with no disk that lasts."""

import itertools
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import deltalake
import pyarrow as pa
import pytest

from etlrelay_delta.committing import Commit
from tests.support.faults import NO_FAULT_LEFT, run_with_fault, start
from tests.support.lakes import lake, rows_in
from tests.support.nights import FILES, OUTPUTS, deliver, held, write_flow

LAKE = {"type": "delta", "path": "lake"}


def numbers(path="lake"):
    return sorted(row[0] for row in rows_in(path))


@pytest.fixture
def run(cli):
    def on_a_new_machine(*arguments, status=0):
        shutil.rmtree(".etlrelay", ignore_errors=True)
        result = cli("run", *(arguments or ["p.yaml"]))
        assert result.status == status, result.err
        return result

    return on_a_new_machine


@pytest.fixture
def overtaken(monkeypatch):
    """Have something happen just before the next commit."""

    def arrange(action):
        attempt = Commit.attempt

        def late(*arguments):
            monkeypatch.setattr(Commit, "attempt", attempt)
            action()
            return attempt(*arguments)

        monkeypatch.setattr(Commit, "attempt", late)

    return arrange


def elsewhere(file="p.yaml"):
    child = start("run", file, "--state-dir=elsewhere")
    child.join()
    assert child.exitcode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "loses_state", "more"),
    [(True, True, {}), (False, True, {}), (False, False, {"mode": "upsert", "key": "n"})],
)
def test_a_kill_at_any_point(cli, tmp_path, first, loses_state, more):
    deliver(1)
    write_flow("p.yaml", FILES, {"lake": LAKE | more, "log": OUTPUTS["log"]})
    assert first or cli("run", "p.yaml").status == 0
    deliver(2)
    shutil.copytree(".", saved := tmp_path / "saved")
    for point in itertools.count(1):
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, ".", dirs_exist_ok=True)
        if run_with_fault("kill", point, "run", "p.yaml") == NO_FAULT_LEFT:
            break
        assert first or numbers() in ([1], [1, 2])
        if loses_state:
            shutil.rmtree(".etlrelay", ignore_errors=True)
        deliver(3)
        result = cli("run", "p.yaml")
        assert (result.status, numbers(), held("log")) == (0, [1, 2, 3], [1, 2, 3]), result.err
    assert point > 10


@pytest.mark.parametrize("where", ["local", "s3"])
@pytest.mark.parametrize("first", [True, False])
def test_of_two_runs_that_race_one_loads_the_rows(run, overtaken, request, first, where):
    path = f"{request.getfixturevalue('bucket').url}/lake" if where == "s3" else "lake"
    write_flow("p.yaml", FILES, {"lake": LAKE | {"path": path}})
    deliver(1)
    if not first:
        run()
    deliver(2)
    overtaken(elsewhere)
    assert "another run has loaded these rows" in run(status=4).err
    run()
    assert numbers(path) == [1, 2]


@pytest.mark.parametrize("first", [True, False])
def test_two_pipelines_that_race_keep_both_their_rows_and_positions(run, overtaken, first):
    write_flow("p.yaml", FILES, {"lake": LAKE})
    write_flow("q.yaml", FILES | {"path": "other/*.csv"}, {"lake": LAKE})
    deliver(1)
    if not first:
        run()
    deliver(2)
    deliver(10, to="other")
    overtaken(lambda: elsewhere("q.yaml"))
    for file in ("p.yaml", "q.yaml", "p.yaml"):
        run(file)
        assert numbers() == [1, 2, 10]


def test_an_upsert_that_is_overtaken_merges_again(load, overtaken):
    load(id=[1], s=["old"])
    theirs = pa.table({"id": [2, 3], "s": ["theirs"] * 2})
    overtaken(lambda: deltalake.write_deltalake("lake", theirs, mode="append"))
    load("mode: upsert, key: id", id=[1, 2], s=["ours"] * 2)
    assert rows_in() == [(1, "ours"), (2, "ours"), (3, "theirs")]
    assert lake().vacuum(0, enforce_retention_duration=False, full=True, keep_versions=[0, 1]) == []


def test_a_change_of_columns_meanwhile_stops_the_run(load, overtaken):
    load(v=[1])
    text = pa.table({"v": ["x"]})
    overtaken(
        lambda: deltalake.write_deltalake("lake", text, mode="overwrite", schema_mode="overwrite")
    )
    assert "changed the table's columns" in load(status=4, v=[2]).err
    assert rows_in() == [("x",)]


def test_a_commit_whose_answer_was_lost_is_not_repeated(load, monkeypatch):
    attempt = Commit.attempt
    monkeypatch.setattr(Commit, "attempt", lambda *given: attempt(*given) and False)
    load(n=[1])
    assert numbers() == [1]


@pytest.mark.parametrize("has_copy", [True, False])
def test_positions_outlast_the_log(run, has_copy):
    write_flow("p.yaml", FILES, {"lake": LAKE})
    for n in (1, 2):
        deliver(n)
        run()
    lake().alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    lake().optimize.compact()
    lake().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    lake().create_checkpoint()
    lake().cleanup_metadata()
    assert not any("etlrelay" in commit for commit in lake().history())
    deliver(3)
    if has_copy:
        run()
        assert numbers() == [1, 2, 3]
    else:
        shutil.rmtree("lake/_etlrelay")
        assert "have expired from the log" in run().err


@pytest.mark.parametrize("by_time", [False, True])
def test_positions_go_back_with_a_restore(cli, by_time):
    write_flow("p.yaml", FILES, {"lake": LAKE})
    times = []
    for n in (1, 2):
        deliver(n)
        cli("run", "p.yaml")
        times.append(datetime.now(UTC))
    lake().restore(times[0] if by_time else 0)
    result = cli("run", "p.yaml")
    assert (result.status, numbers()) == (0, [1, 2]), result.err


def test_state_can_be_shown_adopted_and_reset(run, cli):
    deliver(1)
    run(write_flow("p.yaml", FILES, {"lake": LAKE}))
    assert "1 file" in cli("state", "show", "p.yaml").out
    run(Path("p.yaml").rename("q.yaml"), status=4)
    assert cli("state", "adopt", "q.yaml").status == 0
    run("q.yaml")
    assert numbers() == [1]
    run("q.yaml", "--full-refresh", "--replace")
    assert numbers() == [1]
    assert cli("state", "reset", "q.yaml").status == 0
    run("q.yaml")
    assert numbers() == [1, 1]


def test_state_of_a_later_release_is_refused(run):
    deliver(1)
    run(write_flow("p.yaml", FILES, {"lake": LAKE}))
    later = deltalake.CommitProperties({"etlrelay": json.dumps({"format_version": 99})})
    deltalake.write_deltalake("lake", pa.table({"n": [2]}), mode="append", commit_properties=later)
    assert "from a later ETLRelay" in run(status=4).err
