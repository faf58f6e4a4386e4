"""ODCS properties that the data knows by another name."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

from tests.lineage.test_contract_files import assert_valid
from tests.support.flows import errors, jsonl, write_jsonl

CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
schema:
  - name: people
    properties:
      - {name: id, physicalName: PERSON_NO, logicalType: integer, primaryKey: true}
      - {name: born, physicalName: dob, logicalType: date}
      - name: homes
        logicalType: array
        items:
          logicalType: object
          properties:
            - {name: zip, physicalName: city, logicalType: string, required: true}
            - {name: city, physicalName: zip, logicalType: string}
      - name: job
        physicalName: work
        logicalType: object
        properties: [{name: title, physicalName: ttl, logicalType: string}]
"""
STORED = [
    {"PERSON_NO": 1, "dob": "2000-01-02", "homes": [{"city": "Z", "zip": "C"}], "work": None},
    {"PERSON_NO": 2, "dob": None, "homes": None, "work": {"ttl": "cook"}},
]
LOGICAL = [
    {"id": 1, "born": "2000-01-02", "homes": [{"zip": "Z", "city": "C"}], "job": None},
    {"id": 2, "born": None, "homes": None, "job": {"title": "cook"}},
]


@pytest.fixture(autouse=True)
def contract(folder):
    Path("c.yaml").write_text(CONTRACT)


def copying(source, sink):
    return (
        f"datasets:\n  in: {{type: file, path: {source}}}\n  out: {{type: file, path: {sink}}}\n"
        "flows: {a: [read: in, write: out]}\n"
    )


@pytest.mark.parametrize("path", ["s.jsonl", "s.parquet", "s/, format: parquet"])
def test_they_are_written_and_read_under_it(flow, path):
    write_jsonl("in.jsonl", STORED)
    for ends in [
        ("in.jsonl, contract: c.yaml", f"{path}, contract: c.yaml"),
        (path, "stored.jsonl"),
        (f"{path}, contract: c.yaml", "logical.jsonl"),
    ]:
        assert (result := flow(copying(*ends))).status == 0, result.err
    assert (jsonl("stored.jsonl"), jsonl("logical.jsonl")) == (STORED, LOGICAL)


def test_nested_ones_are_found_in_the_text_of_a_cell(flow):
    Path("in.csv").write_text('PERSON_NO,dob,homes,work\n2,,,"{""ttl"":""cook""}"\n')
    assert flow(copying("in.csv, contract: c.yaml", "out.jsonl")).status == 0
    assert jsonl("out.jsonl") == LOGICAL[1:]


def test_their_rules_hold(flow):
    write_jsonl("in.jsonl", [STORED[0] | {"homes": [{"zip": "C"}]}])
    [error] = errors(flow(copying("in.jsonl, contract: c.yaml", "out.jsonl")))
    assert "homes[].city is required" in error


def test_a_dataset_may_give_another_name_or_just_a_format(flow):
    write_jsonl("in.jsonl", [{"id": 7, "dob": "02.01.2000"}])
    fields = "fields: {id: id, born: {format: '%d.%m.%Y'}}"
    assert flow(copying(f"in.jsonl, contract: c.yaml, {fields}", "out.parquet")).status == 0
    [row] = pq.read_table("out.parquet").to_pylist()
    assert (row["id"], str(row["born"])) == (7, "2000-01-02")


def test_the_rows_of_a_flow_test_have_the_contracts_names(flow):
    case = {"tests": {"same": {"given": {"in": LOGICAL}, "expect": {"out": LOGICAL}}}}
    text = copying("in.jsonl, contract: c.yaml", "out.jsonl, contract: c.yaml")
    assert (result := flow(text + yaml.safe_dump(case), "test")).status == 0, result


@pytest.mark.parametrize("name", ["homes", "[a]"])
def test_each_needs_one_of_its_own(flow, name):
    Path("c.yaml").write_text(CONTRACT.replace("dob", name))
    [error] = errors(flow(copying("in.jsonl, contract: c.yaml", "out.jsonl"), "check"))
    assert "a physicalName of its own" in error


def test_an_export_keeps_them_and_a_change_is_breaking(flow, cli):
    write_jsonl("in.jsonl", STORED)
    flow(copying("in.jsonl, contract: c.yaml", "out.jsonl"), "check")
    assert cli("contracts", "export", "p.yaml", "old").status == 0
    assert_valid("old")
    Path("c.yaml").write_text(CONTRACT.replace("ttl", "role"))
    cli("contracts", "export", "p.yaml", "new")
    changes = cli("contracts", "diff", "old", "new")
    assert (changes.status, '"job.title" is now stored as "role"' in changes.out) == (3, True)
    flow(copying("in.jsonl, contract: old/data/people.odcs.yaml", "out.jsonl"))
    assert jsonl("out.jsonl") == LOGICAL
