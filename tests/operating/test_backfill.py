"""The command `backfill`."""

import itertools
import shutil
from pathlib import Path

import pytest

from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl, parquet
from tests.support.nights import sqlite

RANGE = "--from", "2026-03-01", "--to", "2026-03-03"
SLICE = "path: out/, format: parquet, partition_by: [day], mode: replace, "
SLICE += 'replace_where: {day: "${day}"}'
APPENDED = "path: out.jsonl, mode: append"


def pipeline(out=SLICE, source='{type: file, path: "in/${day}.csv", contract: Row}', step=""):
    return f"""
        params: {{day: {{type: date, default: yesterday}}}}
        contracts: {{Row: {{day: date, n: int}}}}
        datasets:
          in: {source}
          out: {{type: file, {out}}}
        flows: {{a: [read: in, {step} write: out]}}
    """


@pytest.fixture
def days(folder):
    def write(day, n):
        Path(f"in/2026-03-0{day}.csv").write_text(f"day,n\n2026-03-0{day},{n}\n")

    Path("in").mkdir()
    for day in (1, 2, 3, 4):
        write(day, day)
    return write


def numbers():
    return sorted(
        row["n"] for row in (jsonl("out.jsonl") if Path("out.jsonl").exists() else parquet("out"))
    )


def test_it_stops_at_a_failure_and_goes_on_from_there(flow, ok, cli, days):
    days(2, "two")
    result = flow(pipeline(), "backfill", *RANGE)
    assert (result.status, "stopped at 2026-03-02" in result.err, numbers()) == (4, True, [1])
    days(1, 10), days(2, 2)
    assert "left out 1 day" in ok(pipeline(), "backfill", *RANGE).err
    assert numbers() == [1, 2, 3]
    assert "left out" not in ok(pipeline(), "backfill", *RANGE).err
    assert numbers() == [2, 3, 10]
    assert cli("runs").out.count("p.yaml (backfill)") == 7


def test_days_that_were_appended_stay_done(ok, days):
    assert "will be there twice" in ok(pipeline(APPENDED), "backfill", *RANGE).err
    ok(pipeline(APPENDED), "backfill", "--from", "2026-03-03", "--to", "2026-03-04")
    assert numbers() == [1, 2, 3, 4]
    ok(pipeline(APPENDED), "backfill", "--from", "2026-03-04", "--to", "2026-03-04", "--restart")
    assert numbers() == [1, 2, 3, 4, 4]


def test_a_day_with_no_rows_stays_open(ok, days):
    Path("in/2026-03-02.csv").unlink()
    text = pipeline(APPENDED, '{type: file, path: "in/${day}*.csv", incremental: true}')
    assert "2026-03-02 has no rows" in ok(text, "backfill", *RANGE).err
    days(2, 2)
    ok(text, "backfill", *RANGE)
    assert numbers() == [1, 2, 3]


def test_days_are_done_for_one_destination(ok, days, monkeypatch):
    text = pipeline("X").replace("file, X", "sql, connection_url_env: DB_URL, table_name: t")
    sqlite("live.db", "CREATE TABLE t (day DATE, n INTEGER)", "INSERT INTO t VALUES (null, 0)")
    for file in ("staging.db", "live.db", "live.db"):
        monkeypatch.setenv("DB_URL", f"sqlite:///{file}")
        ok(text, "backfill", *RANGE)
    assert sqlite("live.db", "SELECT n FROM t", "SELECT count(*) FROM t") == [(4,)]
    sqlite("live.db", "DROP TABLE t")
    ok(text, "backfill", *RANGE)
    assert sqlite("live.db", "SELECT count(*) FROM t") == [(3,)]


@pytest.mark.parametrize("lost_state", [False, True])
def test_the_nightly_position_is_neither_used_nor_moved(ok, monkeypatch, lost_state):
    monkeypatch.setenv("DB_URL", "sqlite:///s.db")
    rows = "INSERT INTO t VALUES ('2026-03-01', 1), ('2026-03-02', 2), ('2026-03-09', 3)"
    sqlite("s.db", "CREATE TABLE t (day DATE, n INTEGER)", rows)
    source = "{type: sql, connection_url_env: DB_URL, table_name: t, cursor: n}"
    text = pipeline(APPENDED, source, 'where: "day = ${day}",')
    ok(text, "run", "--param", "day=2026-03-09")
    sqlite("s.db", "INSERT INTO t VALUES ('2026-03-09', 4)")
    ok(text, "backfill", *RANGE)
    assert numbers() == [1, 2, 3]
    if lost_state:
        shutil.rmtree(".etlrelay")
    assert "warning" not in ok(text, "run", "--param", "day=2026-03-09").err
    assert numbers() == [1, 2, 3, 4]


def test_other_dates_are_those_of_that_night(flow, ok, days):
    text = pipeline(APPENDED, step='derive: {until: "${until}"},').replace(
        "params: {", "params: {until: {type: date, default: today}, "
    )
    assert "say with --by" in flow(text, "backfill", *RANGE).err
    ok(text, "backfill", *RANGE, "--by", "day")
    assert [row["until"][-1] for row in jsonl("out.jsonl")] == ["2", "3", "4"]


FIXED = "{type: file, path: in/2026-03-01.csv}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (pipeline("path: out.jsonl"), "each day would replace the one before"),
        (pipeline("path: out.parquet, mode: mirror"), "is a mirror"),
        (pipeline(APPENDED, FIXED, 'derive: {d: "${day}"},'), "append the same rows"),
        (pipeline(APPENDED, FIXED), "every day would be the same"),
        (
            pipeline().replace("{type: date, default: yesterday}", "text"),
            "a parameter of type date",
        ),
    ],
)
def test_what_would_lose_or_repeat_rows_is_refused(flow, days, text, words):
    result = flow(text, "backfill", *RANGE)
    assert (result.status, words in result.err, list(Path().glob("out*"))) == (3, True, [])


def test_a_range_that_runs_backwards_is_wrong_usage(flow):
    assert flow(pipeline(), "backfill", "--from", "2026-03-02", "--to", "2026-03-01").status == 2


@pytest.mark.slow
def test_killed_at_any_point_it_appends_each_day_once(ok, cli, days):
    ok(pipeline(APPENDED), "check")
    command = "backfill", "p.yaml", "--from", "2026-03-01", "--to", "2026-03-02"
    for point in itertools.count(1, 2):
        shutil.rmtree(".etlrelay", ignore_errors=True)
        for path in (*Path().glob(".etlrelay-*"), *Path().glob("out.jsonl")):
            path.unlink()
        status = run_with_fault("kill", point, *command)
        assert (cli(*command).status, numbers()) == (0, [1, 2]), point
        if status == NO_FAULT_LEFT:
            break
    assert point > 40
