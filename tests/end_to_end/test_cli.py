import os
import pty
import re
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from etlrelay.installed import KNOWN_COMMANDS, find_offers
from tests.support.commands import (
    ETLRELAY,
    file_block,
    filter_block,
    run_process,
    sql_block,
    write_pipeline,
)


def test_version_and_help(cli):
    assert re.fullmatch(r"etlrelay \d+\.\d+\.\d+\n", cli("version").out)
    assert cli("--version") == cli("version") == run_process("version")
    assert cli() == cli("help") == cli("-h") == cli("--help")
    assert cli().status == 0
    for command in (
        "run",
        "validate",
        "version",
        "help",
        "plugins",
        "plugins list",
        "plugins show",
    ):
        result = cli("help", *command.split())
        assert result == cli(*command.split(), "-h") == cli(*command.split(), "--help")
        assert (result.status, result.out.startswith(f"Usage: etlrelay {command} ")) == (0, True)


def test_shell_completion():
    asked = {"_ETLRELAY_COMPLETE": "complete_bash", "COMP_WORDS": "etlrelay val", "COMP_CWORD": "1"}
    assert run_process(env=os.environ | asked).out.split() == ["validate"]


@pytest.mark.parametrize(
    "line", ["rnu", "run", "validate a b", "help rnu", "--log-level loud version"]
)
def test_wrong_usage(cli, line):
    result = cli(*line.split())
    assert (result.status, result.out, "Usage:" in result.err) == (2, "", True)


def test_a_run_prints_its_line_and_its_counts(cli):
    Path("in.csv").write_text("day,n\n2025-12-31,1\n2026-01-01,2\n")
    result = cli("run", write_pipeline(processors=[filter_block("day", ">=", "2026-01-01")]))
    assert (result.status, result.out) == (0, "Pipeline completed: p.yaml\n")
    assert re.fullmatch(r"2 rows read, 1 row written in [\d.]+ s\n", result.err)
    assert Path("out.csv").read_text() == '"day","n"\n2026-01-01,2\n'


def test_progress_shows_on_a_terminal(folder):
    Path("in.csv").write_text("a\n1\n")
    ours, theirs = pty.openpty()
    command, env = [*ETLRELAY, "run", write_pipeline()], os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, stderr=theirs, stdout=subprocess.PIPE, env=env)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert done.stdout == b"Pipeline completed: p.yaml\n"
    assert re.search(rb"1 row read, 1 row written \(\d+ s\)", shown)


def test_validate_touches_neither_data_nor_environment(cli, folder):
    result = cli("validate", write_pipeline("missing.csv", sql_block(table_name="t")))
    assert result == (0, "Pipeline configuration is valid: p.yaml\n", "")
    assert [path.name for path in folder.iterdir()] == ["p.yaml"]


def test_paths_start_from_the_working_directory_wherever_the_file_is(cli, folder):
    Path("data").mkdir()
    Path("data/in.csv").write_text("a\n1\n")
    source = file_block("in.csv", storage={"type": "local", "base_path": "data"})
    elsewhere = Path(write_pipeline(source)).rename(folder.parent / "p.yaml")
    assert cli("run", elsewhere).status == 0
    assert Path("out.csv").read_text() == '"a"\n1\n'


def test_a_source_with_no_rows_leaves_the_old_output_and_says_so(cli):
    Path("in.csv").write_text("a\n")
    Path("out.csv").write_text("old")
    result = cli("run", write_pipeline())
    assert (result.status, Path("out.csv").read_text()) == (0, "old")
    assert "warning: the source has no rows" in result.err
    assert "warning" not in cli("--log-level", "error", "run", "p.yaml").err


def test_info_logs_go_to_standard_error_under_the_documented_names(cli):
    Path("in.csv").write_text("a\nprivate\n")
    result = cli("--log-level", "debug", "run", write_pipeline())
    assert "info: etlrelay.pipeline.pipeline: Pipeline completed" in result.err
    assert "private" not in result.err


@pytest.mark.slow
@pytest.mark.parametrize("atomic", [True, False])
@pytest.mark.parametrize(("late", "value", "kept"), [("1.5", 1, 1.5), ("A7", "1", "A7")])
def test_a_column_that_changes_type_late_loads(cli, late, value, kept, atomic):
    Path("in.csv").write_bytes(
        ("n,s\n1,é\n" + "1,x\n" * 1_500_000 + f"{late},y\n").encode("cp1252")
    )
    sink = file_block("out.parquet", atomic=atomic)
    result = cli("run", write_pipeline(sink=sink, processors=[filter_block("n", "!=", value)]))
    assert pq.read_table("out.parquet").to_pylist() == [{"n": kept, "s": "y"}]
    assert "1,500,002 rows read, 1 row written" in result.err
    assert result.err.count("cp1252") == 1


def test_a_file_can_be_its_own_source(cli):
    Path("in.csv").write_text("n\n" + "1\n2\n" * 1_500_000)
    assert cli("run", write_pipeline("in.csv", "in.csv", [filter_block("n", "==", 2)])).status == 0
    assert Path("in.csv").read_text() == '"n"\n' + "2\n" * 1_500_000


def test_penguins_through_parquet_and_sqlite_and_back(cli, public_data, monkeypatch):
    monkeypatch.setenv("DB_URL", "sqlite:///birds.db")
    with closing(sqlite3.connect("birds.db")) as db:
        db.execute("CREATE TABLE heavy (species TEXT, grams INTEGER)")
    storage = {"type": "local", "base_path": str(public_data)}
    steps = [
        filter_block("Body Mass (g)", ">=", 4000),
        {"type": "select_columns", "columns": ["Species", "Body Mass (g)"]},
        {"type": "rename_columns", "mapping": {"Species": "species", "Body Mass (g)": "grams"}},
    ]
    for leg in (
        (file_block("penguins_raw.csv", storage=storage), "heavy.parquet", steps),
        ("heavy.parquet", sql_block(table_name="heavy")),
        (sql_block(query="SELECT * FROM heavy"), "heavy.csv"),
    ):
        assert cli("run", write_pipeline(*leg)).status == 0
    grams = [
        int(line.rpartition(",")[2]) for line in Path("heavy.csv").read_text().splitlines()[1:]
    ]
    assert (len(grams), sum(grams)) == (177, 856500)


def test_a_command_whose_plugin_is_missing_says_what_to_install(cli, monkeypatch):
    offers = [one for one in find_offers() if one.distribution == "etlrelay-core"]
    missing = set(cli("--help").out.partition("Commands:")[2].split()) & KNOWN_COMMANDS.keys()
    monkeypatch.setattr("etlrelay.session.find_offers", lambda: offers)
    assert missing == KNOWN_COMMANDS.keys()
    for name, distribution in KNOWN_COMMANDS.items():
        result = cli(name, "p.yaml", "--json")
        assert (result.status, f"pip install ./{distribution}" in result.err) == (2, True)
    assert "preview" not in cli("--help").out
