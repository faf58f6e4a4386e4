"""A position is of one source, in one system, delivered to one destination."""

import json
import os
import shutil
import textwrap
from pathlib import Path

import pytest

from etlrelay.storage import LocalFileSystem
from tests.support.commands import listing, run_process
from tests.support.flows import jsonl
from tests.support.nights import (
    CURSOR,
    FILES,
    OUTPUTS,
    advice,
    deliver,
    held,
    insert,
    sqlite,
    write_flow,
)

each_output = pytest.mark.parametrize("output", OUTPUTS)


@each_output
@pytest.mark.parametrize("flags", [(), ("--state-dir", "state")], ids=["beside", "elsewhere"])
def test_a_project_file_may_come_and_go(run, cli, output, flags):
    write_flow("jobs/p.yaml", outputs=[output])
    for n in (1, 2, 3):
        deliver(n, to="jobs/in")
        run("jobs/p.yaml", *flags)
        assert held(output, "jobs") == list(range(1, n + 1))
        project = Path("etlrelay.yaml")
        project.unlink() if project.exists() else project.write_text("version: 2")
    run("jobs/p.yaml", *flags)
    assert len(json.loads(cli("runs", "jobs/p.yaml", "--json", *flags).out)) == 4


@pytest.mark.parametrize(
    "spelling",
    [
        {"path": "./in/*.csv"},
        {"path": "in/../in/*.csv"},
        {"path": "in", "format": "csv"},
        {"path": "**/[0-9].csv"},
        {"path": "link/*.csv"},
        {"path": "*.csv", "storage": {"type": "local", "base_path": "in"}},
        {"path": "work/in/*.csv", "storage": {"type": "local", "base_path": ".."}},
    ],
    ids=str,
)
def test_a_file_is_the_same_however_it_is_reached(run, spelling):
    deliver(1)
    run(write_flow("p.yaml"))
    Path("link").symlink_to("in")
    deliver(1, 2)
    assert "warning" not in run(write_flow("p.yaml", FILES | spelling)).err
    assert held("table") == [1, 2]


def test_a_renamed_file_is_not_read_again_and_its_name_may_be_used_anew(run):
    deliver(1)
    run(write_flow("p.yaml"))
    Path("in/1.csv").rename("in/old.csv")
    Path("in/1.csv").write_text("n\n2\n")
    assert "left out 1 renamed file, such as in/old.csv, which was in/1.csv" in run().err
    Path("in").rename("inbox")
    run(write_flow("p.yaml", FILES | {"path": "inbox/*.csv"}))
    assert held("table") == [1, 2]


def test_files_copied_to_another_folder_are_asked_about(run, stops, cli):
    deliver(1)
    run(write_flow("p.yaml"))
    deliver(1, 2, to="inbox")
    write_flow("p.yaml", FILES | {"path": "inbox/*.csv"})
    stops(saying="inbox/1.csv has the name and the content of in/1.csv")
    assert cli("state", "adopt", "p.yaml").status == 0
    run()
    assert held("table") == [1, 2]


def test_a_new_file_with_the_content_of_a_removed_one_is_read_with_a_warning(run):
    deliver(1)
    run(write_flow("p.yaml"))
    Path("in/1.csv").unlink()
    Path("in/again.csv").write_text("n\n1\n")
    assert "warning" in run().err
    assert held("table") == [1, 1]


def test_a_changed_file_is_noticed_under_another_base_path(run, stops):
    deliver(1)
    run(write_flow("p.yaml"))
    Path("v2/in").mkdir(parents=True)
    Path("v2/in/1.csv").write_text("n\n1\n2\n")
    write_flow("p.yaml", FILES | {"storage": {"type": "local", "base_path": "v2"}})
    stops(saying="has changed since it was read")


def test_paths_with_a_parameter_are_the_same_datasets_each_night(run):
    log = OUTPUTS["log"] | {"path": "out/${day}.jsonl"}
    source = FILES | {"path": "in/${day}/*.csv"}
    write_flow("p.yaml", source, {"log": log}, params={"day": "date"})
    for day, numbers in [("2026-01-01", [1]), ("2026-01-02", [1, 2]), ("2026-01-01", [3])]:
        deliver(*numbers, to=f"in/{day}")
        assert "warning" not in run("p.yaml", "--param", f"day={day}").err
    found = {name: [row["n"] for row in jsonl(f"out/{name}")] for name in listing(Path("out"))}
    assert found == {"2026-01-01.jsonl": [1, 3], "2026-01-02.jsonl": [1, 2]}


PROFILES = {"profiles": {"night": {}}}
RENAMES = {
    "file": lambda **how: [Path("p.yaml").rename("q.yaml")],
    "source": lambda **how: [write_flow("p.yaml", name="orders", **how)],
    "profile": lambda **how: ["p.yaml", "--profile", "night"],
    "copy": lambda **how: [shutil.copy("p.yaml", "q.yaml")],
    "all": lambda **how: [
        Path("p.yaml").unlink() or write_flow("q.yaml", name="orders", **how, **PROFILES),
        "--profile=night",
    ],
}


@each_output
@pytest.mark.parametrize("renamed", RENAMES)
@pytest.mark.parametrize("state", ["kept", "lost"])
def test_a_rename_stops_the_run_until_the_positions_are_adopted(run, stops, output, renamed, state):
    deliver(1)
    run(write_flow("p.yaml", outputs=[output], **PROFILES))
    deliver(2)
    arguments = RENAMES[renamed](outputs=[output])
    if state == "lost":
        shutil.rmtree(".etlrelay")
    stops(*arguments, saying="error[position-conflict]", follow="adopt")
    if state == "lost":
        shutil.rmtree(".etlrelay")
    run(*arguments)
    assert held(output) == [1, 2]


@each_output
def test_the_old_name_does_not_go_on_beside_the_new(run, stops, output):
    deliver(1)
    run(write_flow("p.yaml", outputs=[output], **PROFILES))
    deliver(2)
    stops("p.yaml", "--profile=night", saying="under another profile", follow="adopt")
    run("p.yaml", "--profile=night")
    stops(saying="from p.yaml --profile night", follow="adopt")
    run()
    assert held(output) == [1, 2]


def test_a_rename_is_noticed_for_an_output_that_keeps_no_position(run, stops):
    log = {"log": OUTPUTS["log"] | {"path": "${name}.jsonl"}}
    deliver(1)
    run(write_flow("p.yaml", outputs=log, params={"name": {"default": "log"}}))
    deliver(2)
    stops(Path("p.yaml").rename("q.yaml"), saying="no longer there", follow="adopt")
    run("q.yaml")
    assert (held("log"), Path(".etlrelay/p.yaml").exists()) == ([1, 2], False)


@each_output
def test_a_pipeline_that_is_another_load_says_so_with_a_reset(run, stops, output):
    deliver(1)
    run(write_flow("p.yaml", outputs=[output]))
    stops(Path("p.yaml").rename("q.yaml"), saying="no longer there", follow="reset")
    run("q.yaml")
    run("q.yaml")
    assert held(output) == [1, 1]


@each_output
def test_two_pipelines_feed_one_output_from_one_source(run, output):
    for name, remainder in (("odd", 1), ("even", 0)):
        write_flow(f"{name}.yaml", outputs=[output], steps=[{"where": f"n % 2 = {remainder}"}])
    said = []
    for numbers in ([1, 2], [3, 4]):
        deliver(*numbers)
        said += ["warning" in run(f"{name}.yaml").err for name in ("odd", "even")]
    assert (held(output), said) == ([1, 2, 3, 4], [False, True, False, False])


@pytest.mark.parametrize("source", [FILES | {"path": "us/*.csv"}, CURSOR], ids=["files", "table"])
def test_a_pipeline_with_another_source_is_asked_nothing(run, source):
    deliver(1)
    run(write_flow("eu.yaml"))
    Path("eu.yaml").unlink()
    deliver(2, to="us")
    insert("source.db", 2)
    assert "warning" not in run(write_flow("us.yaml", source)).err
    assert held("table") == [1, 2]


@each_output
def test_a_project_may_be_moved_whole(run, folder, output):
    deliver(1, to="a/in")
    run(write_flow("a/p.yaml", outputs=[output]))
    shutil.copytree("a", "b", copy_function=shutil.copy)
    shutil.rmtree("a")
    deliver(2, to="b/in")
    assert "warning" not in run("b/p.yaml").err
    assert held(output, "b") == [1, 2]


@pytest.mark.parametrize(("verb", "expected"), [("adopt", [1, 2, 3]), ("reset", [1, 1, 2, 2, 3])])
def test_another_database_of_the_same_name(run, stops, monkeypatch, verb, expected):
    for region, numbers in (("eu", [1, 2]), ("us", [1, 2, 3])):
        Path(region).mkdir()
        insert(f"{region}/shop.db", *numbers)
    monkeypatch.setenv("SOURCE_URL", "sqlite:///eu/shop.db")
    run(write_flow("p.yaml", CURSOR))
    monkeypatch.setenv("SOURCE_URL", "sqlite:///./us/../eu/shop.db?timeout=3")
    run()
    monkeypatch.setenv("SOURCE_URL", "sqlite:///us/shop.db")
    stops(saying="is in another system", follow=verb)
    run()
    run()
    assert held("table") == expected


def test_a_database_that_moves_with_its_project_goes_on(run, monkeypatch):
    write_flow("a/p.yaml", CURSOR)
    insert("a/shop.db", 1)
    monkeypatch.setenv("SOURCE_URL", "sqlite:///a/shop.db")
    run("a/p.yaml")
    insert(Path("a").rename("b") / "shop.db", 2)
    monkeypatch.setenv("SOURCE_URL", "sqlite:///b/shop.db")
    assert ["seems to have been moved" in run("b/p.yaml").err for _ in range(2)] == [True, False]
    assert held("table") == [1, 2]


def two_sources(first="a", second="b", flows=("a", "b")):
    """The tables src and more, into t and the log."""
    more = json.dumps(CURSOR | {"table_name": "more", "connection_url_env": "MORE_URL"})
    steps = {"a": f"[read: {first}, write: table]", "b": f"[read: {second}, write: log]"}
    Path("p.yaml").write_text(
        textwrap.dedent(f"""
            version: 2
            datasets:
              {first}: {json.dumps(CURSOR)}
              {second}: {more}
              table: {json.dumps(OUTPUTS["table"])}
              log: {json.dumps(OUTPUTS["log"])}
            flows: {{{", ".join(f"{name}: {steps[name]}" for name in flows)}}}
        """)
    )


@pytest.fixture
def both_loaded(run, monkeypatch):
    monkeypatch.setenv("MORE_URL", "sqlite:///source.db")
    insert("source.db", 1, 2)
    sqlite("source.db", "CREATE TABLE more AS SELECT 10 AS n")
    two_sources()
    run()


def test_resetting_one_source_leaves_the_others(both_loaded, run, stops, monkeypatch):
    sqlite("other.db", "CREATE TABLE more AS SELECT 5 AS n")
    monkeypatch.setenv("MORE_URL", "sqlite:///other.db")
    stops(saying="state reset p.yaml --source=b", follow="reset")
    run()
    assert (held("table"), held("log")) == ([1, 2], [5, 10])


def test_sources_whose_ids_are_swapped_keep_their_own_positions(both_loaded, run, stops, cli):
    insert("source.db", 3)
    two_sources("b", "a")
    for _ in range(2):
        if (result := cli("run", "p.yaml")).status:
            assert cli(*advice(result, "adopt")).status == 0
    run()
    assert (held("table"), held("log")) == ([1, 2, 3], [10])


def test_one_answer_does_for_all_the_sources_of_a_renamed_pipeline(both_loaded, run, stops):
    stops(Path("p.yaml").rename("q.yaml"), saying="goes for 1 other source", follow="adopt")
    run("q.yaml")
    assert (held("table"), held("log")) == ([1, 2], [10])


def test_a_flow_that_is_taken_out_goes_on_when_it_is_put_back(both_loaded, run):
    two_sources(flows="a")
    run()
    sqlite("source.db", "INSERT INTO more VALUES (11)")
    two_sources()
    run()
    assert (held("table"), held("log")) == ([1, 2], [10, 11])


def test_each_table_stores_only_the_positions_of_its_own_sources(flow, cli):
    names = [f"source{n:02}" for n in range(16)]
    sqlite("source.db", *(f"CREATE TABLE {name} AS SELECT 1 AS n" for name in names))
    datasets = {name: CURSOR | {"table_name": name} for name in names}
    datasets |= {f"t{n}": OUTPUTS["table"] | {"table_name": f"t{n}"} for n in range(16)}
    flows = {f"f{n}": [{"read": name}, {"write": f"t{n}"}] for n, name in enumerate(names)}
    assert flow(f"datasets: {json.dumps(datasets)}\nflows: {json.dumps(flows)}").status == 0
    values = [value for (value,) in sqlite("target.db", "SELECT value FROM _etlrelay_state")]
    assert sorted([name for name in names if name in value] for value in values) == [
        [name] for name in names
    ]
    shutil.rmtree(".etlrelay")
    report = json.loads(cli("run", "p.yaml", "--json").out)
    assert {report["datasets"][name]["rows_read"] for name in names} == {0}


def test_a_source_that_ends_before_its_position_is_a_warning(run):
    insert("source.db", 1, 2, 3)
    run(write_flow("p.yaml", CURSOR))
    assert "warning" not in run().err
    sqlite("source.db", "DELETE FROM src")
    insert("source.db", 1, 2)
    assert (
        'warning: dataset "in" (table src): it ends before the saved position, n = 3' in run().err
    )
    insert("source.db", 3, 4)  # As on a replica that has caught up.
    assert "warning" not in run().err
    assert held("table") == [1, 2, 3, 4]


@pytest.mark.parametrize(("verb", "expected"), [("adopt", [2]), ("reset", [1, 2])])
def test_another_destination_is_asked_about(run, stops, verb, expected):
    deliver(1)
    run(write_flow("p.yaml", outputs={"log": OUTPUTS["log"] | {"path": "first.jsonl"}}))
    deliver(2)
    stops(write_flow("p.yaml", outputs=["log"]), saying="gone to first.jsonl so far", follow=verb)
    run()
    assert held("log") == expected


def test_a_renamed_table_is_not_loaded_again(run, stops):
    deliver(1)
    run(write_flow("p.yaml", outputs={"table": OUTPUTS["table"] | {"table_name": "old"}}))
    sqlite("target.db", "ALTER TABLE old RENAME TO t")
    deliver(2)
    stops(write_flow("p.yaml"), saying="has rows, but no record", follow="adopt")
    run()
    assert held("table") == [1, 2]


def test_adopting_gives_a_dropped_table_no_position(run, stops, cli):
    deliver(1)
    run(write_flow("p.yaml"))
    sqlite("target.db", "DROP TABLE t")
    assert cli("state", "adopt", Path("p.yaml").rename("q.yaml")).status == 0
    run("q.yaml")
    assert held("table") == [1]


def test_an_added_file_gets_only_the_new_rows_with_a_warning(run):
    deliver(1)
    run(write_flow("p.yaml"))
    deliver(2)
    write_flow("p.yaml", outputs=["table", "log"])
    assert ["gets only the rows that are new" in run().err for _ in range(2)] == [True, False]
    assert (held("table"), held("log")) == ([1, 2], [2])


def test_a_rotated_file_goes_on_and_a_clean_slate_starts_over(run):
    for name in ("odd", "even"):
        write_flow(f"{name}.yaml", outputs=["log"], steps=[{"where": f"n % 2 = {len(name) % 2}"}])

    def both():
        run("odd.yaml")
        run("even.yaml")
        return held("log")

    deliver(1, 2)
    both()
    Path("log.jsonl").unlink()
    deliver(3, 4)
    assert both() == [3, 4]
    Path("log.jsonl").unlink()
    shutil.rmtree(".etlrelay")
    assert both() == [1, 2, 3, 4]


def test_a_full_refresh_makes_the_other_pipelines_of_a_table_start_over(run, stops):
    for name in ("odd", "even"):
        write_flow(f"{name}.yaml", steps=[{"where": f"n % 2 = {len(name) % 2}"}])
    deliver(1, 2)
    run("odd.yaml")
    run("even.yaml")
    run("odd.yaml", "--full-refresh", "--replace")
    stops("even.yaml", saying="no record", follow="reset")
    run("even.yaml")
    assert held("table") == [1, 2]


def test_a_filter_by_a_parameter_that_changes_is_a_warning(run):
    write_flow("p.yaml", steps=[{"where": "n % 2 = ${r}"}], params={"r": "int"})
    deliver(1, 2)
    said = [run("p.yaml", f"--param=r={r}").err for r in (0, 0, 1)]
    assert ['filtered by another value of "r"' in text for text in said] == [False, False, True]


def test_two_projects_with_one_name_are_pointed_out(run):
    insert("source.db", 1, 2)
    for name in ("odd", "even"):
        write_flow(f"{name}/p.yaml", CURSOR, steps=[{"where": f"n % 2 = {len(name) % 2}"}])
    run("odd/p.yaml")
    assert "if both are in use, rename one" in run("even/p.yaml").err


NOTEBOOK = """
from etlrelay_flow import Extract, Flow, Load, Profile
class F(Flow):
    rows = Extract(asset="in")
    saved = Load(input=rows, asset="out")
profile = Profile("local", assets={{"in": {source}, "out": {output}}})
"""


def notebook(output, *, contract=False):
    """The class F and its profile, as a cell would leave them."""
    text = NOTEBOOK.format(source=FILES, output=output)
    if contract:
        text = "from etlrelay_flow import DataContract\nclass Row(DataContract):\n    n: int" + text
        text = text.replace("rows = Extract", "rows: Extract[Row] = Extract")
    names = {"__name__": "__main__"}
    exec(compile(text, "<cell>", "exec"), names)
    return names["F"], names["profile"]


def test_two_notebooks_with_a_flow_of_one_name_do_not_share_a_position():
    deliver(1)
    (one, its), (other, others) = notebook(OUTPUTS["log"]), notebook(OUTPUTS["folder"])
    one.run(its)
    [error] = other.run(others, raise_on_failure=False).errors
    assert error.message.endswith("read from the start: F.reset_state(profile)")
    other.reset_state(others)
    for n in (2, 3):
        deliver(n)
        other.run(others)
        one.run(its)
    assert held("log") == held("folder") == [1, 2, 3]


def test_a_notebook_with_other_steps_is_asked_about():
    deliver(1)
    flow, profile = notebook(OUTPUTS["table"])
    flow.run(profile)
    deliver(2)
    flow, profile = notebook(OUTPUTS["table"], contract=True)
    [error] = flow.run(profile, raise_on_failure=False).errors
    assert "F.adopt_state(profile)" in error.message
    flow.adopt_state(profile)
    flow.run(profile)
    assert held("table") == [1, 2]


def test_adopting_nothing_is_an_error(cli):
    result = cli("state", "adopt", write_flow("p.yaml"))
    assert (result.status, "no position was found" in result.err) == (4, True)
    result = cli("state", "reset", "p.yaml", "--source=inn")
    assert (result.status, 'did you mean "in"' in result.err) == (3, True)


@pytest.mark.parametrize(
    ("content", "words"), [("", "is damaged"), ('{"format_version": 9}', "format version 9")]
)
def test_a_note_that_cannot_be_read_stops_the_run(run, stops, content, words):
    deliver(1)
    run(write_flow("p.yaml", outputs=["log"]))
    [note] = Path().glob(".etlrelay-*")
    note.write_text(content)
    stops(saying=words)
    note.unlink()
    run()
    assert held("log") == [1]


@each_output
@pytest.mark.parametrize("other", ["pipeline", "dataset"])
def test_a_path_that_takes_in_the_files_of_another_source(run, stops, output, other):
    deliver(1)
    deliver(2, to="inbox")
    inbox = FILES | {"path": "inbox/*.csv"}
    if other == "pipeline":
        run(write_flow("p.yaml", outputs=[output]))
        run(write_flow("q.yaml", inbox, [output]))
        Path("q.yaml").unlink()
    else:
        datasets = {"in": FILES, "inbox": inbox, output: OUTPUTS[output]}
        flows = {"a": [{"read": "in"}], "b": [{"read": "inbox"}]}
        flows["c"] = [{"from": ["a", "b"]}, {"write": output}]
        run(write_flow("p.yaml", datasets=datasets, flows=flows))
    deliver(3, to="inbox")
    write_flow("p.yaml", FILES | {"path": "in*/*.csv"}, [output])
    stops(saying="now covers files", follow="adopt")
    run()
    assert held(output) == [1, 2, 3]


def test_taking_in_the_files_of_a_pipeline_that_goes_on_is_a_warning(run):
    deliver(1)
    deliver(2, to="inbox")
    run(write_flow("p.yaml"))
    run(write_flow("q.yaml", FILES | {"path": "inbox/*.csv"}))
    assert "from q.yaml too" in run(write_flow("p.yaml", FILES | {"path": "in*/*.csv"})).err


@pytest.mark.parametrize("output", ["table", "log"])
@pytest.mark.parametrize("state", ["kept", "lost"])
def test_a_pipeline_that_is_renamed_along_with_its_output(run, stops, output, state):
    old = {"table": {"table_name": "old"}, "log": {"path": "old.jsonl"}}[output]
    deliver(1)
    run(write_flow("q.yaml", outputs={output: OUTPUTS[output] | old}))
    Path("q.yaml").unlink()
    if output == "table":
        sqlite("target.db", "ALTER TABLE old RENAME TO t")
    else:
        Path("old.jsonl").rename("log.jsonl")
    deliver(2)
    write_flow("p.yaml", outputs=[output])
    if state == "lost":  # Then nothing is left to tell by.
        shutil.rmtree(".etlrelay")
        assert "has rows already" in run().err
    else:
        stops(saying="no longer there", follow="adopt")
        run()
        assert held(output) == [1, 2]


@pytest.mark.parametrize("rotated", ["log.jsonl.1", "log.jsonl-20260101.gz", "log-2026.jsonl"])
def test_a_rotated_file_keeps_its_position_with_no_state_folder(run, rotated):
    deliver(1)
    run(write_flow("p.yaml", outputs=["log"]))
    Path("log.jsonl").rename(rotated)
    shutil.rmtree(".etlrelay")
    deliver(2)
    run()
    assert held("log") == [2]


def test_an_output_may_be_moved_and_a_link_left_in_its_place(run):
    deliver(1)
    run(write_flow("p.yaml", outputs=["log"]))
    Path("disk").mkdir()
    Path("log.jsonl").symlink_to(Path("log.jsonl").rename("disk/log.jsonl"))
    deliver(2)
    run()
    assert held("log") == [1, 2]


def test_a_project_with_the_name_of_another_is_told_to_rename_its_file(run, stops, monkeypatch):
    for region in ("eu", "us"):
        write_flow(f"{region}/p.yaml", CURSOR)
        insert(f"{region}/shop.db", 1)
    monkeypatch.setenv("SOURCE_URL", "sqlite:///eu/shop.db")
    run("eu/p.yaml")
    monkeypatch.setenv("SOURCE_URL", "sqlite:///us/shop.db")
    stops("us/p.yaml", saying="To use both, rename this pipeline's file")
    run(Path("us/p.yaml").rename("us/us.yaml"))
    assert held("table") == [1, 1]


def test_of_two_runs_at_once_onto_a_file_only_one_loads(run, cli, monkeypatch):
    deliver(1)
    run(write_flow("p.yaml", outputs=["log"]))
    deliver(2)
    stage = LocalFileSystem.stage

    def overtaken(*arguments, **options):
        assert run_process("run", "p.yaml", "--state-dir=elsewhere").status == 0
        return stage(*arguments, **options)

    monkeypatch.setattr(LocalFileSystem, "stage", overtaken)
    assert "another run has loaded these rows" in cli("run", "p.yaml").err
    assert held("log") == [1, 2]


def test_a_full_refresh_of_a_file_drops_the_positions_of_its_other_pipelines(run):
    for name in ("odd", "even"):
        write_flow(f"{name}.yaml", outputs=["log"], steps=[{"where": f"n % 2 = {len(name) % 2}"}])
    deliver(1, 2)
    run("odd.yaml")
    run("even.yaml")
    run("odd.yaml", "--full-refresh", "--replace")
    shutil.rmtree(".etlrelay")
    run("even.yaml")
    assert held("log") == [1, 2]


def test_a_reset_does_not_answer_for_what_happens_after_it(run, stops, cli):
    deliver(1)
    assert cli("state", "reset", write_flow("p.yaml")).status == 0
    run(Path("p.yaml").rename("q.yaml"))
    stops(Path("q.yaml").rename("p.yaml"), saying="from q.yaml")


def test_a_slice_that_was_left_alone_is_not_taken_to_be_behind(run):
    day = {"table_name": "days", "mode": "replace", "replace_where": {"d": 1}}
    outputs = {"log": OUTPUTS["log"], "days": OUTPUTS["table"] | day}
    write_flow("p.yaml", outputs=outputs, steps=[{"derive": {"d": "1"}}])
    deliver(1)
    run()
    os.utime("in/1.csv", (1, 1))  # That changes the position, and gives no row.
    run()
    deliver(2)
    run()
    assert (held("log"), sqlite("target.db", "SELECT n FROM days")) == ([1, 2], [(2,)])
