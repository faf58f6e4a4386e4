"""What a release has stored opens whole. record.py made the recordings, in a folder for each."""

import json
import shutil
import sys
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.commands import wait_for
from tests.support.flows import jsonl
from tests.support.nights import advice
from tests.upgrades.record import HERE, scheduler
from tests.upgrades.scenarios import SCENARIOS
from tests.upgrades.sites import numbers, site_on

RECORDINGS = sorted(path for path in HERE.glob("*/*.yaml") if path.parent.name != "projects")


def opening(*kinds, where=lambda scenario: True):
    """Run a test on every release's recordings of these kinds, or of these names."""
    chosen = {
        f"{path.parent.name}/{path.stem}": path
        for path in RECORDINGS
        if {path.stem, SCENARIOS[path.stem].kind} & {*kinds} and where(SCENARIOS[path.stem])
    }
    assert chosen
    return pytest.mark.parametrize("project", chosen.values(), ids=list(chosen), indirect=True)


class Project:
    def __init__(self, scenario, site, cli):
        self.scenario, self.site, self._cli = scenario, site, cli

    def command(self, *words, flags=()):
        result = self._cli(*words, *self.scenario.arguments, *flags)
        assert result.status == 0, result.err
        return result.out

    def deliver(self, delivery):
        self.scenario.deliver(self.site, delivery)

    def run(self):
        self.command("run", flags=["--until-caught-up"])

    def runs_to(self, *deliveries):
        """Run, after which every output has to hold just these."""
        self.run()
        held = {output: self.site.read(output) for output in self.scenario.outputs}
        assert held == dict.fromkeys(held, sorted(self.scenario.expected(numbers(*deliveries))))


@pytest.fixture
def project(request, cli, folder, monkeypatch):
    """As the release left it, after the deliveries 0 and 1."""
    scenario = SCENARIOS[request.param.stem]
    address = scenario.server and request.getfixturevalue(f"{scenario.server}_server")
    with site_on(scenario.server, address) as site:
        site.restore(request.param)
        for name, value in site.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.syspath_prepend(folder / "plugins")
        if site.brokers:
            scenario.deliver(site, 0)
            scenario.deliver(site, 1)
        yield Project(scenario, site, cli)
    for module in ("chunked", "copying", "shop"):
        sys.modules.pop(module, None)


def edit(file, old, new):
    text = Path(file).read_text()
    assert text.count(old) == 1
    Path(file).write_text(text.replace(old, new))


def test_every_scenario_has_been_recorded():
    assert {path.stem for path in RECORDINGS} == set(SCENARIOS)


@opening("resuming")
def test_each_run_adds_just_the_new_rows(project):
    project.deliver(2)
    project.runs_to(0, 1, 2)
    project.runs_to(0, 1, 2)
    project.deliver(3)
    project.runs_to(0, 1, 2, 3)


@opening("resuming")
def test_a_first_run_with_nothing_new_keeps_the_position(project):
    for file in Path().glob("**/in/*.csv"):
        file.touch()  # As when the project has been copied.
    project.runs_to(0, 1)
    project.deliver(2)
    project.runs_to(0, 1, 2)


@opening("resuming", where=lambda one: [*one.outputs] == ["table"] and not one.has_windows)
def test_a_table_needs_no_state_folder(project):
    shutil.rmtree(".etlrelay")
    project.deliver(2)
    project.runs_to(0, 1, 2)
    project.runs_to(0, 1, 2)
    shutil.rmtree(".etlrelay")
    project.deliver(3)
    project.runs_to(0, 1, 2, 3)


PLAIN = [f"{source}-to-{output}" for source in ("files", "cursor") for output in ("file", "table")]


@opening(*PLAIN, "windows-to-file", "files-killed-between-databases")
@pytest.mark.parametrize("renamed", ["file", "source"])
def test_a_rename_along_with_the_upgrade_is_asked_about(project, cli, renamed):
    project.deliver(2)
    if renamed == "file":
        project.scenario = replace(project.scenario, arguments=[Path("p.yaml").rename("q.yaml")])
    else:
        edit("p.yaml", "  source:", "  orders:")
        edit("p.yaml", "read: source", "read: orders")
    result = cli("run", *project.scenario.arguments, "--until-caught-up")
    assert (result.status, cli(*advice(result, "adopt")).status) == (4, 0)
    project.runs_to(0, 1, 2)


@opening(*PLAIN, "windows-to-table", "files-killed-between-databases")
def test_a_project_file_may_be_added_along_with_the_upgrade(project):
    Path("../etlrelay.yaml").write_text("version: 2")
    project.deliver(2)
    project.runs_to(0, 1, 2)


@opening("cursor-to-file", "cursor-to-table")
def test_a_position_gains_its_identity_in_the_first_run(project, cli, monkeypatch):
    project.runs_to(0, 1)
    database = Path(project.site.variables["DB_URL"].removeprefix("sqlite:///"))
    Path("us").mkdir()
    monkeypatch.setenv("DB_URL", f"sqlite:///{shutil.copy(database, 'us')}")
    result = cli("run", "p.yaml")
    assert (result.status, "is in another system" in result.err) == (4, True)


@opening("finite")
def test_a_retry_appends_nothing_twice(project):
    project.runs_to(0, 1)
    project.runs_to(0, 1, 1)  # Any run after one that succeeded is a new load.


@opening("finite", where=lambda one: not one.server)
@pytest.mark.parametrize("changed", ["input", "flow"])
def test_a_run_that_differs_from_the_interrupted_one_is_a_new_load(project, changed):
    if changed == "input":
        project.deliver(2)
    else:
        edit("p.yaml", "read: source,", "read: source, derive: {n: n + 10},")
    project.runs_to(0, *([1] if project.scenario.killed.published else []), 2)


def appended():
    return {file.stem: jsonl(file) for file in Path("out").glob("[!.]*")}


@opening("steps")
def test_a_retry_is_recognised_through_every_step(project):
    two_loads = appended()
    assert two_loads
    assert all(two_loads.values())
    project.run()
    assert [name for name, rows in appended().items() if rows != two_loads[name]] == []
    project.run()
    assert appended() == {name: rows + rows[len(rows) // 2 :] for name, rows in two_loads.items()}


STEP_EDITS = {
    "select": ("[n, shop], write", "[shop, n], write"),
    "rename": ("{n: m}", "{n: k}"),
    "filter": ("value: 1.5", "value: 1.25"),
    "derive": ("n * 2", "n * 3"),
    "where": ("n < 3", "n < 4"),
    "validate": ("validate: {contract: Number}", "validate: {contract: Typed}"),
    "validate_rules": ("too dear", "too much"),
    "join_list": ("how: inner", "how: left"),
    "aggregate_by": ("max(n)", "min(n)"),
    "deduplicate_last": ("price desc", "price"),
    "sql": ("SELECT n", "SELECT shop"),
    "limit": ("limit: 2", "limit: 3"),
    "window_zoned": ("Europe/Berlin", "Europe/London"),
    "partition_list": ("partition: [shop, n]", "partition: [n]"),
    "function_set": ("{count: 2}", "{count: 3}"),
}


@opening("every-step")
@pytest.mark.parametrize(
    "edits",
    [
        pytest.param(STEP_EDITS, id="steps"),
        pytest.param({"read": ("{type: int16, ge: 1}", "{type: int16, ge: 0}")}, id="nested"),
        pytest.param({"read": ("40, sensitive: true", "40")}, id="sensitive"),
        pytest.param({"renamed": ("{n: number}", "{n: numeral}")}, id="fields"),
        pytest.param({"read": ("{origin: file}", "{origin: raw}")}, id="metadata"),
    ],
)
def test_an_edited_setting_makes_a_new_load(project, edits):
    before = appended()
    for old, new in edits.values():
        edit("steps.yaml", old, new)
    project.run()
    after = appended()
    assert [name for name in edits if len(after[name]) == len(before[name])] == []


@opening("every-step")
def test_another_parameter_makes_a_new_load(project, cli):
    assert cli("run", "steps.yaml", "--param=least=3").status == 0
    assert sorted(row["n"] for row in appended()["sql"]) == [2, 2, 3, 3, 3]


@opening("every-step-in-class")
def test_an_edited_class_makes_a_new_load(project):
    edit("shop.py", "Field(gt=0)", "Field(gt=-1)")
    project.run()
    assert [row["n"] for row in appended()["unknown"]] == [3, 3, 3]


@opening(
    "files-to-file", "files-in-class-to-file", "files-under-profile-to-file", "cursor-to-table"
)
def test_runs_are_listed_with_later_ones(project, cli):
    def listed(*arguments):
        runs = json.loads(cli("runs", "--json", *arguments).out)
        assert all(one["id"] in cli("runs", *arguments).out for one in runs)
        return [(one["status"], one["datasets"]["source"]["rows_read"]) for one in runs]

    assert listed() == listed(project.scenario.arguments[0]) == [("succeeded", 4)] * 2
    assert "source" in project.command("plan")
    last = json.loads(cli("runs", "--json").out)[0]
    assert last["started"] in project.command("plan", flags=["--format=html"])
    project.runs_to(0, 1)
    assert listed() == [("succeeded", 0), ("succeeded", 4), ("succeeded", 4)]


@opening("files-killed-before-commits", "files-killed-between-databases")
def test_the_record_of_a_killed_run_is_settled(project, cli):
    project.runs_to(0, 1)
    fate = "recovered" if project.scenario.killed.published else "interrupted"
    statuses = [one["status"] for one in json.loads(cli("runs", "--json").out)]
    assert statuses == ["succeeded", fate, "succeeded"]


@opening("failed")
def test_a_failed_run_keeps_its_error_and_has_moved_no_position(project, cli):
    last = json.loads(cli("runs", "--json").out)[0]
    assert (last["status"], last["diagnostics"][0]["code"]) == ("failed", "contract-violation")
    edit("p.yaml", "n < 13", "n < 99")
    project.runs_to(0, 1)


@opening("resuming", where=lambda one: not one.killed)
def test_positions_are_shown(project):
    shown = json.loads(project.command("state", "show", flags=["--json"]))
    assert shown
    assert len(shown) == len({one["dataset"] for one in shown})
    for one in shown:
        assert "the state folder" in one["stored_in"]
        assert ('dataset "' in "".join(one["stored_in"])) == ("table" in project.scenario.outputs)
        assert one["position"] in project.command("state", "show")


@opening("cursor-to-file", "cursor-to-table")
def test_a_cursor_is_shown_at_its_last_value(project):
    assert "changed = 2026-03-15 00:04:00" in project.command("state", "show")


@opening("trigger")
def test_a_trigger_knows_what_it_has_had(project):
    # By the time that a new job has run on the same file, the old one has looked at it too.
    Path("new.yaml").write_text(Path("p.yaml").read_text().replace("out.csv", "new.csv"))
    edit("etlrelay.yaml", "jobs:\n", "jobs:\n  new: {run: new.yaml, trigger: source}\n")
    with scheduler(sys.executable) as log:
        wait_for(lambda: "job new: succeeded" in log())
        assert "job load: started" not in log()
        Path("in.csv").write_text("n\n21\n")
        wait_for(lambda: "job load: succeeded" in log())
    assert project.site.read("file") == [*numbers(0, 1), 21]


@opening("partitioned")
@pytest.mark.parametrize(
    ("mode", "deliveries"),
    [
        (None, [0, 1]),
        ("append", [0, 1, 2]),
        ("replace, replace_where: {day: 2026-03-01}", [1, 2]),
        ("replace", [2]),
    ],
    ids=["as it is", "append", "replace_where", "replace"],
)
def test_a_partitioned_folder_keeps_its_types(project, cli, mode, deliveries):
    if mode:
        edit("p.yaml", "mode: append", f"mode: {mode}")
        project.deliver(2)
        project.run()
    format_ = next(Path("sales").rglob("part-*")).suffix[1:]
    Path("back.yaml").write_text(
        "version: 2\nflows: {main: [read: sales, write: back]}\ndatasets:\n"
        f"  sales: {{type: file, path: sales/, format: {format_}}}\n"
        "  back: {type: file, path: back.parquet}"
    )
    assert cli("run", "back.yaml").status == 0
    table = pq.read_table("back.parquet").sort_by("n")
    assert table.schema.field("day").type == pa.date32()
    assert Path("sales/.etlrelay-folder").exists() == (mode is None)
    assert table.to_pylist() == [
        {
            "n": n,
            "day": date(2026, 3, 1 + n // 10 % 2),
            "shop": "007" if n % 2 else None,
            "price": Decimal(n) / 4,
        }
        for n in numbers(*deliveries)
    ]
