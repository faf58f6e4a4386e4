"""The command `replay`."""

import gzip
import itertools
import json
import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

from tests.support.databases import read_back
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl, parquet, write_jsonl, write_parquet
from tests.support.nights import sqlite
from tests.support.servers import execute

CHECK = "{id: v, validate: {rules: [{code: SMALL, require: n < 10, reason: too large}]}}"
TABLE = "{type: sql, connection_url_env: DB_URL, table_name: %s}"


def pipeline(
    *steps,
    source="path: in/*, incremental: true, format: csv, contract: Row",
    out="{type: file, path: out.jsonl, mode: append}",
    bad="{type: file, path: bad.jsonl, mode: append}",
    contract="{id: int, n: int}",
    rejects="from: r.rejected",
    more="",
):
    return f"""
        contracts: {{Row: {contract}}}
        datasets:
          in: {{type: file, {source}}}
          out: {out}
          bad: {bad}
          other: {{type: file, path: other.jsonl}}
        flows:
          main: [{{id: r, read: in}}, {"".join(f"{step}, " for step in steps)}{{id: w, write: out}}]
          aside: [{rejects}, write: bad]
          {more}
    """


def arrive(name, text):
    Path("in", name).parent.mkdir(parents=True, exist_ok=True)
    Path("in", name).write_bytes(text if isinstance(text, bytes) else text.encode())


def mend(old, new, file="bad.jsonl"):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def ids(file="out.jsonl"):
    return [row["id"] for row in jsonl(file)]


def test_each_mended_row_is_delivered_once_and_the_rest_stay(ok, cli):
    arrive("a.csv", "id,n\n1,1\n2,two\n3,three\n")
    arrive("b.csv", "n;id\nfour;4\n")
    ok(text := pipeline())
    mend("two", "2"), mend("four", "4"), mend("3,three", "3,")
    assert ok(text, "replay", "bad").out == "Replayed bad: 2 of 3 passed, 1 left\n"
    assert jsonl("out.jsonl") == [{"id": n, "n": n} for n in (1, 2, 4)]
    [left] = jsonl("bad.jsonl")
    assert (left["position"], left["input"], left["reason_code"]) == (
        "in/a.csv:4",
        "3,",
        "required",
    )
    assert "warning" not in ok(text, "replay", "bad").err
    arrive("c.csv", "id,n\n5,5\n6,x\n")
    assert "warning" not in ok(text).err
    shutil.rmtree(".etlrelay")  # The outputs still have the position.
    ok(text)
    assert (ids(), len(jsonl("bad.jsonl"))) == ([1, 2, 4, 5], 2)
    ok(text, "replay", "bad")
    assert "p.yaml (replay)" in cli("runs").out.splitlines()[1]


def test_after_the_contract_is_mended_a_row_is_read_by_the_conventions_of_its_file(ok):
    arrive(
        "region=north/a.csv.gz", gzip.compress(b"id;n;day\n1;2,5;31.01.2026\n2;1.234;01.02.2026\n")
    )
    source = "path: in/**/*.csv.gz, incremental: true, contract: Row, metadata: {f: file, l: line}"
    contract = "{id: int, n: {type: float, le: 5}, day: date, region: text}"
    ok(pipeline(source=source, contract=contract))
    ok(pipeline(source=source, contract=contract.replace("5", "5000")), "replay", "bad")
    row = {"id": 2, "n": 1234, "day": "2026-02-01", "region": "north"}
    assert jsonl("out.jsonl")[1:] == [row | {"f": "in/region=north/a.csv.gz", "l": 3}]


def workbook(path):
    book = openpyxl.Workbook()
    for row in (["id", "n"], [1, "1,5"], [2, 7.125], [3, "x"]):
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.xlsx", workbook),
        ("a.jsonl", lambda p: write_jsonl(p, [{"ID": k, "n": n} for k, n in ROWS])),
        ("a.csv", lambda p: Path(p).write_text("id,n\n" + "".join(f"{k},{n}\n" for k, n in ROWS))),
        ("a.parquet", lambda p: write_parquet(p, id=[1, 2, 3], n=["1.5", "7.125", "x"])),
    ],
)
def test_records_of_every_format(ok, name, make):
    make(name)
    contract = '{id: int, n: {type: "decimal(5,3)", le: 5}}'
    ok(pipeline(source=f"path: {name}, contract: Row", contract=contract))
    write_jsonl(
        "bad.jsonl", [r | {"input": r["input"].replace("x", "3")} for r in jsonl("bad.jsonl")]
    )
    text = pipeline(
        source=f"path: {name}, contract: Row", contract=contract.replace("le: 5", "le: 9")
    )
    assert "warning" not in ok(text, "replay", "bad").err
    assert ([row["n"] for row in jsonl("out.jsonl")], jsonl("bad.jsonl")) == ([1.5, 7.125, 3], [])


ROWS = [(1, 1.5), (2, 7.125), (3, "x")]


def test_a_file_that_is_gone_or_replaced(flow, ok):
    arrive("a.csv", "id,n\n1,one\n2,two\n")
    ok(text := pipeline())
    Path("in/a.csv").unlink()
    before = Path("bad.jsonl").read_text()
    assert "put the file back" in flow(text, "replay", "bad").err
    assert Path("bad.jsonl").read_text() == before
    first, second = jsonl("bad.jsonl")
    write_jsonl("bad.jsonl", [first | {"input": '{"n": 1, "id": 1}'}])
    ok(text, "replay", "bad")
    assert ids() == [1]
    write_jsonl("bad.jsonl", [second])
    arrive("a.csv", "n,id\n77,88\n55,66\n")
    assert "in/a.csv: it seems to have changed" in flow(text, "replay", "bad").err
    arrive("a.csv", "id,n\n77,88\n55,66\n")
    mend("two", "2")
    assert (ids(), ok(text, "replay", "bad", "--trust-headers").status, ids()) == ([1], 0, [1, 2])


def test_a_file_whose_columns_have_changed_places_is_noticed(flow, ok):
    arrive("a.csv", "a,b,c,id,n\nx,y,z,20,two\n")
    ok(text := pipeline())
    mend("two", "2")
    arrive("a.csv", "a,b,c,n,id\nx,y,z,2,20\n")
    assert (flow(text, "replay", "bad").status, ids()) == (4, [])


def test_the_day_of_the_rejects_has_to_be_known(flow, ok):
    arrive("a.csv", "id,n\n1,one\n")
    text = pipeline('derive: {day: "${day}"}') + "    params: {day: {type: date, default: today}}"
    ok(text, "run", "--param", "day=2026-03-03")
    mend("one", "1")
    assert "with --param day=" in flow(text, "replay", "bad").err
    assert "every replayed row" in ok(text, "replay", "bad", "--param", "day=2026-03-03").err
    assert jsonl("out.jsonl") == [{"id": 1, "n": 1, "day": "2026-03-03"}]


@pytest.mark.parametrize("now", ["id,n,zip\n2,2,51234\n", "id,n\n2,2\n"])
def test_with_no_contract_rows_are_not_fitted_to_a_later_file(flow, ok, now):
    arrive("a.csv", "id,n,zip\n1,50,01235\n")
    text = pipeline(CHECK, source="path: in/*.csv, incremental: true", rejects="from: v.rejected")
    ok(text)
    Path("in/a.csv").unlink()
    arrive("b.csv", now)
    assert 'column "zip" does not fit' in flow(text.replace("< 10", "< 99"), "replay", "bad").err


def test_columns_that_are_missing_or_left_over_are_warned_of(ok):
    write_parquet("a.parquet", id=[1, None], n=[50, 1], more=["a", "b"])
    for step in ("v", "r"):
        Path("bad.jsonl").unlink(missing_ok=True)
        other = {"v": "r", "r": "v"}[step]
        rest = {"rejects": f"from: {step}.rejected", "more": f"o: [from: {other}.rejected]"}
        ok(text := pipeline(CHECK, source="path: a.parquet, contract: Row", **rest))
        mend('"reason":', '"note":1,"reason":')
        said = ok(text.replace("n: int}", "n: int, more: optional text}"), "replay", "bad").err
        assert ('"more", so that is null' in said, '"note" there, so that is dropped' in said) == (
            True,
            True,
        )


@pytest.mark.parametrize("mended", ['1,"1', "1,1\n2,2", ""])
def test_an_input_that_is_no_single_record_changes_nothing(flow, ok, mended):
    arrive("a.csv", "id,n\n1,one\n")
    ok(text := pipeline())
    write_jsonl("bad.jsonl", rows := [jsonl("bad.jsonl")[0] | {"input": mended}])
    assert "the input for line 2 is not one record" in flow(text, "replay", "bad").err
    assert (ids(), jsonl("bad.jsonl")) == ([], rows)


@pytest.mark.parametrize("contract", [", contract: Row", ""])
@pytest.mark.parametrize("file", ["bad.jsonl", "bad.csv", "bad/, format: parquet"])
def test_rows_enter_at_their_step_in_their_types(ok, file, contract):
    arrive("a.csv", "id,n,day,zip\n1,1,2026-01-02,007\n2,6,2026-01-03,008\n3,50,2026-01-04,\n")
    write_jsonl("other.jsonl", [{"id": n, "name": f"n{n}"} for n in (1, 2, 3)])
    steps = "derive: {n: n * 2}", CHECK, "join: {with: names, by: [id]}"
    text = pipeline(
        *steps,
        source=f"path: in/*.csv, incremental: true{contract}",
        contract="{id: int, n: int, day: date, zip: optional text}",
        out="{type: file, path: out/, format: parquet, mode: append}",
        bad=f"{{type: file, path: {file}, mode: append}}",
        rejects="from: v.rejected, derive: {seen: now()}",
        more="names: [read: other]",
    )
    ok(text)
    assert "1 of 2 passed" in ok(text.replace("n < 10", "n < 20"), "replay", "bad").out
    assert "1 of 1 passed" in ok(text.replace("n < 10", "n < 200"), "replay", "bad").out
    assert "0 of 0 passed" in ok(text, "replay", "bad").out
    assert sorted(tuple(row.values()) for row in parquet("out")) == [
        (1, 2, date(2026, 1, 2), "007", "n1"),
        (2, 12, date(2026, 1, 3), "008", "n2"),
        (3, 100, date(2026, 1, 4), None, "n3"),
    ]


def test_metrics_are_left_alone_and_a_wrong_mend_is_named(flow, ok):
    arrive("a.csv", "id,n\n1,1\n2,20\n")
    text = pipeline(
        CHECK, source=WHOLE, rejects="from: v.rejected", more="m: [from: v.metrics, write: other]"
    )
    ok(text)
    metrics = jsonl("other.jsonl")
    mend(":20", ':"two"')
    result = flow(text, "replay", "bad")
    assert ("bad.jsonl:1: n is not a valid int" in result.err, "route" in result.err) == (
        True,
        False,
    )
    mend('"two"', "2")
    ok(text, "replay", "bad")
    assert (ids(), jsonl("other.jsonl")) == ([1, 2], metrics)


def test_rows_that_a_table_refused_from_a_table_of_rejects(ok, engine, database_url, monkeypatch):
    monkeypatch.setenv("DB_URL", database_url)
    execute(engine, "CREATE TABLE t (id INTEGER, n DECIMAL(3,1))")
    engine.dispose()
    arrive("a.csv", "id,n\n1,1\n2,500\n3,600\n")
    text = pipeline(out=TABLE % "t", bad=TABLE % "bad", rejects="from: w.rejected")
    ok(text)
    execute(engine, "UPDATE bad SET n = 5 WHERE id = 2")
    engine.dispose()
    for _ in range(2):
        ok(text, "replay", "bad")
        shutil.rmtree(".etlrelay")
        ok(text)
    assert read_back(database_url, "SELECT id, n FROM t ORDER BY id") == [(1, 1), (2, Decimal(5))]
    assert read_back(database_url, "SELECT id FROM bad") == [(3,)]


def test_messages_of_a_topic(ok, new_topic):
    (topic := new_topic()).send({"id": 1, "n": 1}, {"id": 2, "n": "two"}, None)
    text = pipeline().replace(
        "{type: file, path: in/*, incremental: true, format: csv, contract: Row}",
        topic.dataset("contract: Row"),
    )
    ok(text, "run", "--until-caught-up")
    mend('\\"two\\"', "2")
    assert "1 of 2 passed" in ok(text, "replay", "bad").out
    topic.send({"id": 3, "n": 3})
    ok(text, "run", "--until-caught-up")
    assert ids() == [1, 2, 3]


def test_a_duplicate_does_not_get_through_unmended(flow, ok):
    arrive("a.csv", "id,n\n1,1\n1,two\n")
    ok(text := pipeline(contract="{id: {type: int, unique: true}, n: int}"))
    assert "rejected as duplicates" in flow(text, "replay", "bad").err
    write_jsonl("bad.jsonl", [jsonl("bad.jsonl")[0] | {"input": "2,2", "reason_code": None}])
    ok(text, "replay", "bad", "--trust-headers")
    assert ids() == [1, 2]


WHOLE = "path: in/a.csv, contract: Row"
SLICE = "path: o/, format: csv, partition_by: [id], mode: replace, replace_by: [id]"


@pytest.mark.parametrize(
    ("text", "dataset", "words"),
    [
        (pipeline(source=WHOLE, out="{type: file, path: out.jsonl}"), "bad", "would be replaced"),
        (pipeline(source=WHOLE, out=f"{{type: file, {SLICE}}}"), "bad", "would be replaced"),
        (pipeline("aggregate: {by: [id], columns: {n: sum(n)}}"), "bad", "only the replayed rows"),
        (pipeline("limit: 5", source=WHOLE), "bad", "only the replayed rows"),
        (pipeline(rejects="from: r.rejected, derive: {input: upper(input)}"), "bad", "changes or"),
        (pipeline(), "out", "does not get just the rejected rows"),
        (pipeline(), "bda", 'did you mean "bad"'),
    ],
)
def test_what_would_lose_or_change_rows_is_refused(flow, ok, text, dataset, words):
    arrive("a.csv", "id,n\n1,1\n2,two\n")
    ok(text)
    before = Path("bad.jsonl").read_text()
    result = flow(text, "replay", dataset, "--json")
    assert (result.status, words in result.err) == (3, True), result.err
    assert (json.loads(result.out)["status"], Path("bad.jsonl").read_text()) == ("failed", before)


def test_the_rejects_of_another_pipeline_are_not_taken(cli, ok):
    arrive("a.csv", "id,n\n2,two\n")
    ok(pipeline())
    arrive("b/a.csv", "id,n\n3,three\n")
    Path("q.yaml").write_text(
        Path("p.yaml").read_text().replace("in/*", "in/b/*").replace("out.j", "o.j")
    )
    assert cli("run", "q.yaml").status == 0
    assert "also has the rejects of q.yaml" in cli("replay", "p.yaml", "bad").err


@pytest.mark.slow
def test_a_replay_that_is_killed_at_any_point_delivers_each_row_once(
    ok, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("DB_URL", "sqlite:///t.db")
    arrive("a.csv", "id,n\n1,1\n2,two\n3,three\n")
    ok(pipeline(out=TABLE % "t"))
    mend("two", "2")
    shutil.copytree(".", before := tmp_path / "before")
    for point in itertools.count(1):
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(before, ".", dirs_exist_ok=True)
        status = run_with_fault("kill", point, "replay", "p.yaml", "bad")
        then = ("run", "p.yaml") if point % 2 else ("replay", "p.yaml", "bad")
        assert (cli(*then).status, cli("replay", "p.yaml", "bad").status) == (0, 0), point
        assert sqlite("t.db", "SELECT id FROM t ORDER BY id") == [(1,), (2,)], point
        assert [row["input"] for row in jsonl("bad.jsonl")] == ["3,three"], point
        if status == NO_FAULT_LEFT:
            break
    assert point > 20
