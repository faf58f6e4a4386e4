"""What a dataset can demand of a run, and files that cannot be read."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.support.flows import jsonl, write_jsonl
from tests.support.nights import sqlite

FRESH = "freshness: {column: t, within: 6h}"


def pipeline(source="", out="", path="in.csv", contract="{t: optional timestamptz}"):
    return f"""
        contracts: {{Row: {contract}}}
        datasets:
          in: {{type: file, path: {path}, {source}}}
          out: {{type: file, path: out.jsonl, {out}}}
        flows: {{a: [read: in, write: out]}}
    """


def ago(hours, zone=UTC):
    return datetime.now(zone) - timedelta(hours=hours)


def rows(*values, file="in.csv"):
    Path(file).write_text("".join(f"{line}\n" for line in ("t", *values)))


@pytest.mark.parametrize("options", [(FRESH, ""), ("", FRESH)], ids=["read", "written"])
def test_stale_rows_fail_the_run_and_leave_the_old_ones(flow, ok, options):
    rows(ago(100), ago(5))
    ok(pipeline(*options))
    for values in ([ago(7)], [ago(7), ago(-24 * 400)], []):
        rows(*values)
        result = flow(pipeline(*options))
        assert (result.status, "fresh" in result.err, "route" in result.err) == (4, True, False)
    assert len(jsonl("out.jsonl")) == 2


@pytest.mark.parametrize("path", ["in.csv", "in.jsonl"])
def test_dates_text_and_times_without_a_zone(flow, path):
    def status(value, more=""):
        rows(value), write_jsonl("in.jsonl", [{"t": str(value)}])
        return flow(pipeline(FRESH.replace("}", more + "}"), path=path)).status

    local = ago(1, ZoneInfo("Pacific/Honolulu")).replace(tzinfo=None)
    assert (status(local), status(local, ", timezone: Pacific/Honolulu")) == (4, 0)
    assert (status(ago(0).date()), status(ago(48).date()), status(ago(1))) == (0, 4, 0)


def test_an_incremental_source_is_as_fresh_as_its_newest_row_of_any_run(flow, ok):
    text = pipeline(f"incremental: true, {FRESH}", "mode: append", "in*.csv")
    assert "may be stale" in ok(text).err
    rows(ago(5))
    for _ in range(3):
        assert "warning" not in ok(text).err
    assert "is stale" in flow(text.replace("6h", "4h")).err


@pytest.mark.parametrize("options", [("max_row_change: 20%", ""), ("", "max_row_change: 20%")])
def test_a_row_count_is_compared_with_that_of_the_last_success(flow, ok, options):
    def run(count, *arguments):
        rows(*range(count))
        return flow(pipeline(*options), "run", *arguments)

    assert "no earlier run" in run(10).err
    assert [run(count).status for count in (7, 13, 12, 14, 11)] == [4, 4, 0, 0, 4]
    assert ("had 14 in the last run" in run(3).err, "route" in run(3).err) == (True, False)
    assert len(jsonl("out.jsonl")) == 14
    assert "warning" in run(3, "--accept-row-change").err
    assert run(3).status == 0


def test_a_run_that_finds_nothing_new_is_not_compared(ok):
    rows(1)
    for _ in range(2):
        ok(pipeline("incremental: true, max_row_change: 0%", "mode: append", "in*.csv"))


@pytest.mark.parametrize(
    ("source", "contract", "words"),
    [
        (FRESH, "{tt: date}", 'did you mean "tt"'),
        (FRESH, "{t: int}", "not a date or a time"),
        (FRESH, "{t: {type: date, sensitive: true}}", "cannot be sensitive"),
        (FRESH.replace("6h", "soon"), "{t: date}", "such as 15m"),
        ("max_row_change: 20", "{t: date}", "such as 20%"),
    ],
)
def test_mistakes_are_found_by_check(flow, source, contract, words):
    result = flow(pipeline(f"contract: Row, {source}", contract=contract), "check")
    assert (result.status, words in result.err) == (3, True), result.err


def test_a_stream_cannot_be_judged(flow):
    text = pipeline(f"topic: t, {FRESH}", "mode: append")
    text = text.replace("file, path: in.csv", "kafka, brokers_env: B")
    assert "freshness cannot be judged of a stream" in flow(text, "check").err


def test_a_column_that_is_too_narrow_is_to_be_widened(flow, monkeypatch):
    monkeypatch.setenv("DB_URL", "sqlite:///t.db")
    sqlite("t.db", "CREATE TABLE t (t INTEGER)")
    rows(1.5)
    table = "sql, connection_url_env: DB_URL, table_name: t"
    result = flow(pipeline().replace("file, path: out.jsonl", table))
    assert ("Widen the column" in result.err, "route" in result.err) == (True, False)


@pytest.mark.parametrize("contract", ["contract: Row, ", ""])
def test_an_unreadable_file_is_set_aside_until_it_is_mended(flow, ok, contract):
    rows(1, file="in1.csv"), rows(4, file="in4.csv")
    Path("in2.csv").write_bytes(b"PK\x03\x04 cut short")
    rows(*[3] * 2_000_000, '"open', file="in3.csv")  # None of its good rows may be loaded.
    text = pipeline(f"{contract}incremental: true", "mode: append", "in*.csv", "{t: int}")
    assert flow(text).status == 4
    text = text.replace("incremental:", "on_unreadable: skip, incremental:")
    said = ok(text).err
    assert ("in2.csv: this is not CSV" in said, "in3.csv: line 2000002" in said) == (True, True)
    rows(3, file="in3.csv")
    assert ok(text).err.count("set aside") == 1
    assert ok(text).err.count("set aside") == 1
    assert [row["t"] for row in jsonl("out.jsonl")] == [1, 4, 3]


def test_with_no_readable_file_a_whole_load_keeps_its_old_rows(flow, ok):
    rows(1, file="in1.csv")
    Path("in2.csv").write_text("other\nx\n")
    text = pipeline("contract: Row, on_unreadable: skip", path="in*.csv", contract="{t: int}")
    assert 'in2.csv has no column "t"' in ok(text).err
    Path("in1.csv").unlink()
    assert ("no file can be read" in flow(text).err, jsonl("out.jsonl")) == (True, [{"t": 1}])
