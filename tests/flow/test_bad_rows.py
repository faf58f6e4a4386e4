import json
import re
from datetime import date
from pathlib import Path

import pytest

from tests.support.flows import jsonl, parquet, through, write_parquet

ROW = "{id: int, name: optional text}"


def test_a_bad_row_stops_the_run_and_says_how_to_route_it(flow):
    Path("in.csv").write_text("id,name\n1,a\nx7,b\n")
    result = flow(through(source="in.csv", contract=ROW))
    assert (result.status, Path("out.parquet").exists()) == (4, False)
    assert (
        'error[contract-violation]: dataset "in": in.csv:3: id is not a valid int '
        '(id = "x7"). To route such rows, add a flow with from: source.rejected'
    ) in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "good", "bad", "code"),
    [
        ("in.csv", "1,a", "x,a", "type"),
        ("in.csv", "1,a", "1,a,extra", "malformed"),
        ("in.csv", "1,a", '1,"5" pipe"', "malformed"),
        ("in.jsonl", '{"id":1}', '{"id":"x"}', "type"),
        ("in.jsonl", '{"id":1}', '{"id":[1]}', "type"),
        ("in.jsonl", '{"id":1}', '{"id":.5}', "malformed"),
    ],
)
def test_one_bad_line_in_a_million_rejects_one_row(flow, file, good, bad, code):
    top = "id,name\n" if file == "in.csv" else "\n"
    Path(file).write_text(top + f"{good}\n" * 700_000 + f"{bad}\n" + f"{good}\n" * 299_999)
    result = flow(through(source=file, contract=ROW, side="source.rejected"), "run", "--json")
    counts = json.loads(result.out)["steps"]["source"]
    assert (counts["rows_in"], counts["rows_out"]) == (1_000_000, {"main": 999_999, "rejected": 1})
    [row] = parquet("side.parquet")
    assert (row["position"], row["input"], row["reason_code"]) == (f"{file}:700002", bad, code)
    assert len(row["violations"]) == 1


def test_without_a_contract_malformed_lines_are_routed_and_do_not_sway_the_types(flow):
    Path("in.csv").write_text('id,name\n1,"two\nlines"\n\nx\n3,\n4,""\n')
    assert flow(through(source="in.csv", side="source.rejected")).status == 0
    assert [tuple(row.values()) for row in parquet("out.parquet")] == [
        (1, "two\nlines"),
        (3, None),
        (4, ""),
    ]
    assert parquet("side.parquet")[0]["position"] == "in.csv:5"


def test_a_row_of_a_typed_file_is_known_by_its_number(flow):
    write_parquet("in.parquet", id=[1.0, float("nan")], name=["a", "b"])
    assert flow(through(contract=ROW, side="source.rejected")).status == 0
    [row] = parquet("side.parquet")
    assert (row["position"], row["input"]) == ("in.parquet row 2", '{"id":"nan","name":"b"}')


@pytest.mark.parametrize(("most", "status"), [("2", 0), ("1", 4), ("20%", 0), ("19.9%", 4)])
def test_max_rejected(flow, most, status):
    write_parquet("in.parquet", n=range(10))
    step = f"id: v\nmax_rejected: {most}\nvalidate: {{rules: [{{code: LOW, require: n > 1}}]}}"
    result = flow(through(step, side="v.rejected"))
    assert (result.status, Path("side.parquet").exists()) == (status, not status)
    kept = [str(file) for file in Path(".etlrelay").rglob("*.jsonl")]
    assert kept == re.findall(r"they are in (\S+)", result.err)
    assert [row["n"] for file in kept for row in jsonl(file)] == ([0, 1] if status else [])


@pytest.mark.parametrize(
    "steps",
    [
        ["rename_columns: {pin: p}", "derive: {q: p || 'x'}", "derive: {n: q::int}"],
        ["validate: {rules: [{code: X, require: pin = ''}]}"],
        ["aggregate: {n: sum(pin::int)}"],
        ["sql: select error(pin) from input"],
        ["validate: {contract: In}", "derive: {pin: pin || pin}", "validate: {contract: In}"],
    ],
)
def test_sensitive_values_stay_out_of_messages_and_records(flow, cli, steps):
    Path("in.csv").write_text("pin\ns3cr3t\n")
    contract = "{pin: {type: text, max_length: 6, sensitive: true}}"
    assert flow(through(*steps, source="in.csv", contract=contract)).status == 4
    said = cli("--log-level", "debug", "run", "p.yaml", "--json")
    assert (
        "s3cr3t"
        not in said.out + said.err + cli("runs", "--json").out + cli("preview", "p.yaml", "in").out
    )


def test_fields_metadata_and_the_notice_of_other_columns(flow):
    Path("in.csv").write_text("Born, Full Name ,shoe,hat\n31.01.2026,Ada,1,2\n30.02.2026,Bo,1,2\n")
    result = flow(
        """
        contracts: {Person: {full_name: text, born: date, at: int32}}
        datasets:
          in:
            type: file
            path: in.csv
            contract: Person
            fields: {born: {name: Born, format: "%d.%m.%Y"}}
            metadata: {at: line, origin: file, text: raw}
          out: {type: file, path: out.parquet}
          us:
            type: file
            path: us.csv
            contract: Person
            fields: {born: {name: DOB, format: "%m/%d/%y"}}
          bad: {type: file, path: bad.jsonl}
        flows:
          a: [{id: r, read: in}, write: out, select_columns: [at, born, full_name], write: us]
          b: [from: r.rejected, write: bad]
        """
    )
    assert parquet("out.parquet") == [
        {
            "full_name": "Ada",
            "born": date(2026, 1, 31),
            "at": 2,
            "origin": "in.csv",
            "text": "31.01.2026,Ada,1,2",
        }
    ]
    assert Path("us.csv").read_text() == '"full_name","DOB","at"\n"Ada","01/31/26",2\n'
    assert [len(row["violations"]) for row in jsonl("bad.jsonl")] == [1]
    assert result.err.count('the contract leaves out "shoe", "hat"') == 1


def test_write_passes_on_only_the_rows_that_it_accepted(flow):
    write_parquet("in.parquet", n=[1, 300, 2])
    text = """
        contracts: {Small: {n: int8}}
        datasets:
          in: {type: file, path: in.parquet}
          small: {type: file, path: small.jsonl, contract: Small}
          after: {type: file, path: after.jsonl}
          bad: {type: file, path: bad.csv}
        flows:
          a: [read: in, {id: w, write: small}, write: after]
          b: [from: w.rejected, select_columns: [n, violations], write: bad]
    """
    assert flow(text).status == 0
    assert jsonl("small.jsonl") == jsonl("after.jsonl") == [{"n": 1}, {"n": 2}]
    assert Path("bad.csv").read_text().splitlines()[1].startswith('300,"[{""field"":""n""')


@pytest.mark.parametrize("dataset", ["in", "out"])
def test_min_rows(flow, dataset):
    write_parquet("in.parquet", n=[1, 2])
    text = through().replace(f"path: {dataset}.parquet", f"path: {dataset}.parquet, min_rows: 3")
    result = flow(text)
    assert (result.status, "2 rows, below its min_rows of 3" in result.err) == (4, True)
    assert not Path("out.parquet").exists()


def test_a_contract_that_only_validate_uses_hides_its_fields_too(flow):
    Path("in.csv").write_text("pin\ns3cr3t\n")
    top = "contracts: {Pin: {pin: {type: text, max_length: 3, sensitive: true}}}"
    assert "(pin = ***)" in flow(through("validate: {contract: Pin}", source="in.csv", top=top)).err


@pytest.mark.parametrize("end", ["", "\n", "\n\n"])
def test_a_file_of_one_column(flow, end):
    Path("in.csv").write_text(f"id\nx\n\n1{end}")
    assert flow(through(source="in.csv", contract="{id: int}", side="source.rejected")).status == 0
    assert [(row["position"], row["reason_code"]) for row in parquet("side.parquet")] == [
        ("in.csv:2", "type"),
        ("in.csv:3", "required"),
    ]
