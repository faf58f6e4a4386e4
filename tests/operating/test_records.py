"""The record of every run, and the commands that show it."""

import json
from pathlib import Path

import pytest

import etlrelay_flow
from etlrelay_flow.publishing.store import Store
from tests.support.commands import write_pipeline

GOOD = """
    params: {day: {type: date, default: 2026-03-01}}
    datasets: {in: {type: file, path: in.csv}, out: {type: file, path: out.csv}}
    flows: {a: [read: in, write: out]}
"""
UNSET = GOOD.replace("type: file, path: in.csv", "type: sql, connection_url_env: NO, table_name: t")


@pytest.fixture(autouse=True)
def _input(folder):
    Path("in.csv").write_text("n\n1\n")


def records(cli):
    return json.loads(cli("runs", "--json").out)


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        (UNSET, (), "needs the variable NO"),
        (GOOD.replace("read: in", "read: inn"), (), 'no dataset "inn"'),
        (GOOD + "  }", (), "invalid YAML"),
        (GOOD, ("--profile", "nope"), 'no profile "nope"'),
        (GOOD, ("--param", "day=x"), "not a valid date"),
        (GOOD, ("--env-file", "gone.env"), "--env-file: No such file"),
        (GOOD.replace("in.csv", "gone.csv"), (), "file not found"),
    ],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_run_is_recorded_however_early_it_fails(flow, ok, cli, text, arguments, words, is_first):
    if not is_first:
        ok(GOOD)
    said = json.loads(flow(text, "run", "--json", *arguments).out)
    top = cli("runs").out.splitlines()[1]
    assert (top.split()[0], top.split()[3], words in top) == (said["id"], "failed", True), top
    assert (len(records(cli)), words in cli("runs", "show", said["id"]).out) == (2 - is_first, True)


def test_a_file_that_has_gone_and_a_run_from_python(ok, cli):
    ok(GOOD)
    Path("p.yaml").unlink()
    cli("run", "p.yaml")
    result = etlrelay_flow.run("p.yaml", raise_on_failure=False)
    assert [record["status"] for record in records(cli)] == ["failed", "failed", "succeeded"]
    assert records(cli)[0]["id"] == result.id


def test_version_1_is_recorded_where_there_is_a_state_folder(cli):
    assert json.loads(cli("run", write_pipeline(), "--json").out)["id"] is None
    Path(".etlrelay").mkdir()
    cli("run", "p.yaml")
    assert records(cli)[0]["datasets"]["sink"] == {"rows_written": 1}


def test_a_run_that_is_locked_out_does_not_hide_one_that_was_killed(flow, ok, cli):
    ok(GOOD)
    [file] = Path(".etlrelay").rglob("record.json")
    file.write_text(file.read_text().replace("succeeded", "running"))
    with Store.of_file("p.yaml", None, None).locked():
        assert flow(GOOD).status == 4
    assert "another run of this pipeline is in progress" in cli("runs").out
    ok(GOOD)
    assert [record["status"] for record in records(cli)] == ["succeeded", "failed", "interrupted"]


def test_show_tells_the_whole_story(ok, cli):
    said = json.loads(ok(GOOD, "run", "--json").out)
    assert said["seconds"] >= records(cli)[0]["seconds"] > 0
    shown = " ".join(cli("runs", "show", said["id"][-6:], "p.yaml").out.split())
    for part in ("status succeeded", "${day} 2026-03-01", "a[0] read 1 1", "out 1 published"):
        assert part in shown
    assert json.loads(cli("runs", "show", said["id"], "--json").out) == records(cli)[0]
    ok(GOOD)
    assert [cli("runs", "show", *run).status for run in (["2"], ["nope"], [])] == [2, 2, 2]
