"""A run is killed, and something changes before the next."""

import itertools
import json
import shutil
from functools import partial
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.plugins import Chunk, Output
from etlrelay.security import PathValidator
from etlrelay.storage import LocalFileSystem
from etlrelay_duckdb.where import Where
from etlrelay_flow.publishing.retrying.digest import RowDigest
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl
from tests.support.nights import (
    CURSOR,
    FILES,
    OUTPUTS,
    deliver,
    held,
    insert,
    kill_when,
    sqlite,
    write_flow,
)

WHOLE = {"type": "file", "path": "in/*.csv"}
RUN = "run", "p.yaml"


@pytest.fixture
def restore(tmp_path):
    """The first call saves the working directory, and each later one brings it back."""

    def back():
        if not (saved := tmp_path / "saved").exists():
            shutil.copytree(".", saved)
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, ".", dirs_exist_ok=True)

    return back


@pytest.fixture
def committed(restore):
    """Kill a run just after its commit to the table."""

    def kill():
        before = held("table")
        kill_when(lambda: held("table") != before, restore, *RUN)

    return kill


def test_a_retry_does_not_depend_on_the_names_of_our_classes(run, committed, monkeypatch):
    deliver(1, 2)
    write_flow("p.yaml", WHOLE, steps=[{"where": "n > 0"}])
    committed()
    monkeypatch.setattr("etlrelay_duckdb.where.Where", type("Filter", (Where,), {}))
    assert "not written again" in run().err
    assert held("table") == [1, 2]


def test_a_retry_does_not_depend_on_the_size_of_batches(run, committed):
    insert("source.db", 1, 2, 3)
    whole = {key: value for key, value in CURSOR.items() if key != "cursor"}
    write_flow("p.yaml", whole)
    committed()
    run(write_flow("p.yaml", whole | {"batch_size": 2}))
    assert held("table") == [1, 2, 3]


def test_an_edit_of_a_steps_contract_makes_a_new_load(run, committed):
    def flow(limit):
        checked = {"id": "v", "validate": {"contract": "C"}}
        flows = {"a": [{"read": "in"}, checked, {"write": "table"}], "b": [{"from": "v.rejected"}]}
        write_flow(
            "p.yaml", WHOLE, flows=flows, contracts={"C": {"n": {"type": "int", "lt": limit}}}
        )

    deliver(1, 2)
    flow(2)
    committed()
    flow(9)
    run()
    assert held("table") == [1, 1, 2]


@pytest.mark.parametrize("new", [[], [3]])
def test_a_source_that_has_moved_on_does_not_hide_the_retry_of_another(run, committed, new):
    datasets = {"new": CURSOR, "all": WHOLE, **OUTPUTS}
    flows = {"a": [{"read": "new"}, {"write": "table"}], "b": [{"read": "all"}, {"write": "log"}]}
    Path("p.yaml").write_text(json.dumps({"version": 2, "datasets": datasets, "flows": flows}))
    deliver(10)
    insert("source.db", 1, 2)
    committed()
    insert("source.db", *new)
    run()
    assert (held("table"), held("log")) == ([1, 2, *new], [10])


CHANGES = {
    "state lost": lambda: shutil.rmtree(".etlrelay", ignore_errors=True) or ["p.yaml"],
    "renamed": lambda: [Path("p.yaml").rename("q.yaml")],
    "another state folder": lambda: ["p.yaml", "--state-dir=other"],
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_retry_of_a_whole_source_is_recognised(run, committed, change):
    deliver(1, 2)
    write_flow("p.yaml", WHOLE, OUTPUTS.keys())
    committed()
    assert "its publication is now finished" in run(*CHANGES[change]()).err
    assert list(map(held, OUTPUTS)) == [[1, 2]] * 3


@pytest.mark.slow
@pytest.mark.parametrize("outputs", [["table", "log", "folder"], ["log", "folder"]], ids=" ".join)
@pytest.mark.parametrize("first", [True, False], ids=["first run", "second run"])
def test_a_kill_at_any_point_and_the_loss_of_the_state_folder(run, restore, outputs, first):
    deliver(1)
    write_flow("p.yaml", FILES, outputs)
    if not first:
        run()
    deliver(2)
    finished = 0
    for point in itertools.count(1):
        restore()
        if run_with_fault("kill", point, *RUN) == NO_FAULT_LEFT:
            break
        shutil.rmtree(".etlrelay", ignore_errors=True)
        deliver(3)
        finished += "its publication is now finished" in run().err
        assert [held(output) for output in outputs] == [[1, 2, 3]] * len(outputs), point
    assert finished


def test_an_old_journal_does_not_undo_what_another_machine_has_settled(run, restore):
    deliver(1)
    write_flow("p.yaml", FILES, OUTPUTS.keys())
    kill_when(lambda: len(list(Path().glob(".etlrelay-*.note.*"))) >= 2, restore, *RUN)
    away = Path(".etlrelay").rename("../away")
    run()
    shutil.rmtree(".etlrelay")
    away.rename(".etlrelay")
    deliver(2)
    run()
    assert list(map(held, OUTPUTS)) == [[1, 2]] * 3


@pytest.fixture
def two_databases(committed, monkeypatch):
    """Kill a run between their commits, and lose the state folder."""
    monkeypatch.setenv("SECOND_URL", "sqlite:///second.db")

    def kill(source):
        second = OUTPUTS["table"] | {"connection_url_env": "SECOND_URL"}
        write_flow("p.yaml", source, {"table": OUTPUTS["table"], "second": second})
        deliver(1)
        committed()
        shutil.rmtree(".etlrelay")

    return kill


def test_a_database_that_is_behind_is_named(two_databases, run, cli):
    two_databases(FILES)
    result = cli(*RUN)
    assert result.status == 4
    assert 'dataset "second" (table t) is behind dataset "table"' in result.err
    run("p.yaml", "--full-refresh", "--replace")
    assert held("table") == held("table", database="second.db") == [1]


def test_a_retry_fills_only_the_database_that_is_behind(two_databases, run):
    two_databases(WHOLE)
    assert 'dataset "second" (table t) may be behind' in run().err
    assert held("table") == held("table", database="second.db") == [1]


def test_removing_the_journal_gives_the_rest_up(run, committed):
    deliver(1)
    write_flow("p.yaml", WHOLE, ["table", "log"])
    committed()
    next(Path(".etlrelay").rglob("journal.json")).unlink()
    Path("in/1.csv").unlink()
    deliver(2)
    run()
    assert (held("table"), held("log"), list(Path().glob(".etlrelay-*"))) == ([1, 2], [2], [])


@pytest.fixture
def torn(run, restore):
    """Kill a run in the middle of appending the row 2."""
    deliver(1)
    run(write_flow("p.yaml", FILES, ["log"]))
    deliver(2)
    kill_when(lambda: list(Path().glob("*.adding")) or 2 in held("log"), restore, *RUN)
    with Path("log.jsonl").open("a") as log:
        log.write('{"n"')
    deliver(3)


@pytest.mark.parametrize("recreated", [False, True])
def test_an_append_is_finished_in_the_file_that_was_rotated_away(torn, run, recreated):
    Path("log.jsonl").rename("log.jsonl.1")
    if recreated:
        Path("log.jsonl").touch()
    run()
    assert (jsonl("log.jsonl.1"), held("log")) == ([{"n": 1}, {"n": 2}], [3])


@pytest.mark.parametrize("adds", [False, True])
def test_if_that_file_is_out_of_reach_the_advice_works(torn, run, cli, adds):
    Path("log.jsonl").rename("../archived.jsonl")
    [adding] = Path().glob("*.adding")
    for _ in range(2):
        result = cli(*RUN)
        assert (result.status, f"remove that file: {adding.resolve()}" in result.err) == (4, True)
        assert "journal.json" not in result.err
    if adds:
        Path("log.jsonl").write_bytes(adding.read_bytes())
    adding.unlink()
    run()
    assert held("log") == ([2, 3] if adds else [3])


@pytest.mark.slow
def test_a_kill_at_any_point_and_a_rotation_of_a_file_with_a_header(run, restore):
    deliver(1)
    run(
        write_flow(
            "p.yaml",
            FILES,
            {"table": OUTPUTS["table"], "log": OUTPUTS["log"] | {"path": "log.csv"}},
        )
    )
    deliver(2)
    for point in itertools.count(1):
        restore()
        if run_with_fault("kill", point, *RUN) == NO_FAULT_LEFT:
            break
        Path("log.csv").rename("log.csv.1")
        deliver(3)
        run()
        old, new = (Path(name).read_text().split() for name in ("log.csv.1", "log.csv"))
        assert (old[0], new[0], old[1:] + new[1:]) == ('"n"', '"n"', ["1", "2", "3"]), point


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format_version": 1}', '{"format_version": 9}', "\0\0", None], ids=repr
)
def test_a_damaged_record_of_a_run_is_only_a_warning(run, cli, content):
    deliver(1)
    run(write_flow("p.yaml"))
    [record] = Path(".etlrelay").rglob("record.json")
    record.unlink()
    record.mkdir() if content is None else record.write_text(content)
    deliver(2)
    for result in (cli("plan", "p.yaml"), run(), listed := cli("runs", "--json")):
        assert (result.status, f"{record}: warning" in result.err) == (0, True)
    assert (held("table"), len(json.loads(listed.out))) == ([1, 2], 1)


def test_a_record_that_cannot_be_saved_is_only_a_warning(run):
    deliver(1)
    run(write_flow("p.yaml"))
    [runs] = Path(".etlrelay").rglob("runs")
    shutil.rmtree(runs)
    runs.touch()
    deliver(2)
    assert "record was not saved" in run().err
    assert held("table") == [1, 2]


TEXT = st.sampled_from(["", "a", "ab", None])
ROW = st.fixed_dictionaries(
    {
        "n": st.none() | st.integers(0, 2),
        "ok": st.none() | st.booleans(),
        "s": TEXT,
        "tags": st.none() | st.lists(st.none() | st.fixed_dictionaries({"s": TEXT}), max_size=2),
        "map": st.none() | st.lists(st.tuples(st.just("k"), TEXT), max_size=1),
    }
)
SCHEMA = pa.schema(
    {
        "n": pa.decimal128(9, 2),
        "ok": pa.bool_(),
        "s": pa.dictionary(pa.int8(), pa.string()),
        "tags": pa.list_(pa.struct({"s": pa.string()})),
        "map": pa.map_(pa.string(), pa.string()),
    }
)


@given(st.lists(ROW, min_size=1, max_size=5), st.integers(0, 5), st.data())
def test_the_hash_of_an_input_follows_its_values_and_not_its_batches(rows, cut, data):
    def digest(*tables):
        found = RowDigest()
        for table in tables:
            found.add(Chunk(table), [Output(table)])
        return found.value()

    table = pa.Table.from_pylist(rows, SCHEMA)
    assert digest(table) == digest(table.slice(0, cut), table.slice(cut))
    index, name = data.draw(st.integers(0, len(rows) - 1)), data.draw(st.sampled_from(SCHEMA.names))
    edited = [*rows[:index], rows[index] | {name: data.draw(ROW)[name]}, *rows[index + 1 :]]
    assert (digest(table) == digest(pa.Table.from_pylist(edited, SCHEMA))) == (edited == rows)


def test_a_retry_fills_a_table_that_was_emptied_after_the_crash(run, committed):
    deliver(1)
    write_flow("p.yaml", WHOLE, ["table", "log"])
    committed()
    sqlite("target.db", "DELETE FROM t")
    run()
    assert (held("table"), held("log")) == ([1], [1])


@pytest.mark.parametrize("other", ["pipeline", "profile", "machine"])
def test_another_load_of_the_table_leaves_an_interrupted_one_to_its_retry(run, committed, other):
    us, profiles = WHOLE | {"path": "us/*.csv"}, {"us": {"datasets": {"in": {"path": "us/*.csv"}}}}
    deliver(1)
    deliver(2, to="us")
    write_flow("p.yaml", WHOLE, ["table", "log"], profiles=profiles)
    committed()
    away = ["p.yaml", ".etlrelay"] * (other == "machine")
    for name in away:
        Path(name).rename(f"../{name}")
    run(*(["p.yaml", "--profile=us"] if other == "profile" else [write_flow("us.yaml", us)]))
    for name in away:
        shutil.rmtree(name, ignore_errors=True)
        Path(f"../{name}").rename(name)
    run()
    assert (held("table"), held("log")) == ([1, 2], [1, 2] if other == "profile" else [1])


@pytest.fixture
def unreported(die_at):
    """Run in a process that dies once all is published, before it can report that."""
    return partial(die_at, "run_published")


def test_another_value_of_a_parameter_makes_a_new_load(run, unreported):
    deliver(1)
    write_flow("p.yaml", WHOLE, params={"day": "date"})
    unreported("--param=day=2026-01-01")
    run("p.yaml", "--param=day=2026-01-02")
    assert held("table") == [1, 1]


def test_other_bad_rows_make_a_new_load(run, unreported):
    flows = {"a": [{"id": "r", "read": "in"}], "b": [{"from": "r.rejected"}, {"write": "log"}]}
    source = {"type": "file", "path": "in.csv", "contract": "Row"}
    write_flow("p.yaml", source, ["log"], flows=flows, contracts={"Row": {"n": "int"}})
    Path("in.csv").write_text("n\n1\nx\n")
    unreported()
    Path("in.csv").write_text("n\n1\ny\n")
    run()
    assert [row["input"] for row in jsonl("log.jsonl")] == ["x", "y"]


def test_new_rows_are_not_held_back_because_their_lookup_is_the_same(run, unreported):
    flows = {"known": [{"read": "all"}]}
    flows["a"] = [{"read": "new"}, {"join": {"with": "known", "by": "n"}}, {"write": "table"}]
    write_flow("p.yaml", datasets={"new": CURSOR, "all": WHOLE, **OUTPUTS}, flows=flows)
    deliver(1, 2)
    insert("source.db", 1)
    unreported()
    insert("source.db", 2)
    run()
    assert held("table") == [1, 2]


def test_a_retry_that_is_cut_short_too_leaves_another(run, unreported):
    deliver(1)
    write_flow("p.yaml", WHOLE)
    unreported()
    unreported()
    run()
    assert held("table") == [1]


def test_what_was_delivered_of_one_input_says_nothing_of_the_next(run, unreported):
    deliver(1)
    write_flow("p.yaml", WHOLE, ["table", "log"])
    unreported()
    Path("in/1.csv").write_text("n\n2\n")
    write_flow("p.yaml", WHOLE, ["table"])
    unreported()
    run(write_flow("p.yaml", WHOLE, ["table", "log"]))
    assert held("table") == held("log") == [1, 2]


def test_a_second_database_is_finished_with_its_position(run, committed, monkeypatch):
    monkeypatch.setenv("SECOND_URL", "sqlite:///second.db")
    second = OUTPUTS["table"] | {"connection_url_env": "SECOND_URL"}
    write_flow("p.yaml", FILES, {"table": OUTPUTS["table"], "second": second})
    deliver(1)
    committed()
    deliver(2)
    run()
    assert held("table") == held("table", database="second.db") == [1, 2]


def test_a_run_in_progress_elsewhere_is_not_taken_for_interrupted(run, cli, restore, folder):
    deliver(1)
    write_flow("p.yaml", FILES, ["log"])
    kill_when(lambda: list(Path().glob(".etlrelay-*.note.*")), restore, *RUN)
    shutil.rmtree(".etlrelay")
    with LocalFileSystem(PathValidator(folder)).open_atomic("log.jsonl"):
        result = cli(*RUN)
    assert (result.status, len(list(Path().glob("*.ready")))) == (4, 1)
