"""`contracts export`, `contracts diff`, and ODCS files as contracts."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

import dpcs
import dtcs
import jsonschema
import pytest
import yaml

from tests.support.commands import ROOT, listing, run_process
from tests.support.flows import errors, jsonl, through, write_jsonl

ODCS = json.loads((files("open_data_contract_standard") / "schema.json").read_text())

EVERYTHING = """
version: 2
name: "a/../b c"
contracts:
  Part: {a b: {type: int16, ge: 1}, tags: {type: optional list<text>, max_length: 3}}
  All:
    id: {type: int, gt: 0, unique: true}
    tiny: int8
    ratio: {type: optional float, lt: 1e-7}
    price: {type: "decimal(30,2)", le: "1234567890123456789012.34", ge: 0.1}
    code: {type: text, pattern: "^[0-9e]+$", enum: ["1e3", "007", "no"], ge: "0", sensitive: true}
    raw: {type: bytes, min_length: 1}
    day: {type: date, ge: 2026-01-01}
    at: {type: timestamptz, lt: "2030-01-01T00:00:00Z"}
    local: timestamp
    clock: time
    flag: bool
    data: json
    parts: list<Part>
datasets:
  é.x: {type: file, path: in.jsonl, contract: All, mode: append}
  loose: {type: file, path: loose.csv}
  out: {type: file, path: out.csv}
flows:
  a: [read: é.x, write: é.x]
  b: [read: loose, limit: 1, write: out]
"""


def assert_valid(folder):
    for file in Path(folder).glob("data/*"):
        jsonschema.validate(yaml.safe_load(file.read_text()), ODCS)
    for file in Path(folder).glob("transformations/*"):
        report = dtcs.parse_and_validate(file.read_text())
        assert dtcs.is_valid(report), report
    [file] = Path(folder).glob("pipelines/*")
    assert dpcs.validate_file(str(file))["diagnostics"] == []
    references = yaml.safe_load(file.read_text())["contractReferences"]
    assert all((file.parent / one["location"]).is_file() for one in references)
    assert len(references) == len(listing(Path(folder))) - 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [["customers/pipeline.yaml"], ["station/nightly.yaml", "--profile", "replay"]]
)
def test_the_examples_pass_the_validators(cli, arguments):
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    assert cli("contracts", "export", arguments[0], "c", *arguments[1:]).status == 0
    assert_valid("c")


@pytest.mark.slow
def test_so_does_a_class_and_a_new_major_version_is_breaking(folder):
    shutil.copytree(ROOT / "docs/examples/customers_in_python", ".", dirs_exist_ok=True)
    assert run_process("contracts", "export", "customers:Customers", "old").status == 0
    assert_valid("old")
    assert listing(Path("old")) == [
        *(f"data/{name}.odcs.yaml" for name in ("counts", "customer", "quarantined", "signup")),
        "pipelines/customers.dpcs.yaml",
        "transformations/sort-signups.dtcs.yaml",
    ]
    shutil.copytree("old", "new")
    file = Path("new/transformations/sort-signups.dtcs.yaml")
    file.write_text(file.read_text().replace("rejected:", "invalid:").replace('"1.0.0"', '"2.0.0"'))
    result = run_process("contracts", "diff", "old", "new", "--json")
    assert [(one["breaking"], one["message"]) for one in json.loads(result.out)] == [
        (True, 'output "rejected" was removed'),
        (True, "version 1.0.0 became 2.0.0"),
        (False, 'output "invalid" was added'),
    ]


def test_every_type_and_constraint_comes_back(cli):
    Path("p.yaml").write_text(EVERYTHING)
    assert cli("contracts", "export", "p.yaml", "one").status == 0
    assert_valid("one")
    start, end = EVERYTHING.index("  Part:"), EVERYTHING.index("datasets:")
    named = "  Part: one/data/part.odcs.yaml\n  All: one/data/all.odcs.yaml\n"
    Path("p.yaml").write_text(EVERYTHING[:start] + named + EVERYTHING[end:])
    assert cli("contracts", "export", "p.yaml", "two").err == ""
    for name in listing(Path("one")):
        assert Path("two", name).read_text() == Path("one", name).read_text()
    assert cli("contracts", "diff", "one", "two").out == "No changes.\n"
    assert "1234567890123456789012.34" in Path("two/data/all.odcs.yaml").read_text()


FOREIGN = """
apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.2.0
schema:
  - name: orders
    properties:
      - {name: id, logicalType: integer, physicalType: int8, primaryKey: true}
      - name: total
        logicalType: number
        physicalType: NUMERIC(6,2)
        logicalTypeOptions: {minimum: 0, multipleOf: 5}
      - name: state
        logicalType: string
        physicalType: varchar(10)
        quality: [{metric: invalidValues, arguments: {validValues: [new]}, mustBe: 0}]
"""


def test_an_export_replaces_no_file_of_another_tool(flow, cli):
    Path("c/data").mkdir(parents=True)
    Path("c/data/in.odcs.yaml").write_text(FOREIGN)
    flow(through(contract="{a: int}"), "check")
    assert "is not from an export" in cli("contracts", "export", "p.yaml", "c").err
    assert Path("c/data/in.odcs.yaml").read_text() == FOREIGN


def test_another_tools_file_is_enforced_or_says_what_is_not(flow):
    Path("orders.yaml").write_text(FOREIGN)
    rows = [{"id": 900}, {"id": 900}, {}, {"id": 2, "total": -1}, {"id": 3, "state": "old"}]
    write_jsonl("in.jsonl", rows)
    text = """
        datasets:
          in: {type: file, path: in.jsonl, contract: orders.yaml}
          bad: {type: file, path: bad.jsonl}
        flows: {a: [{id: r, read: in}], b: [from: r.rejected, write: bad]}
        """
    assert (
        "orders.yaml:13:54: warning[unchecked]: ETLRelay does not enforce multipleOf"
        in flow(text).err
    )
    assert [one["reason_code"] for one in jsonl("bad.jsonl")] == [
        "unique",
        "required",
        "ge",
        "enum",
    ]
    for old, new, words in [
        ("kind: DataContract", "kind: Other", "no ODCS 3 file"),
        ("logicalType: string", "logicalType: vector", "orders.yaml:14:9"),
        ("minimum: 0", "minimum: x", "must be a valid decimal"),
        ("schema:", "schema:\n  - name: other", "name one of its tables after a #"),
    ]:
        Path("orders.yaml").write_text(FOREIGN.replace(old, new))
        [error] = errors(flow(text, "check"))
        assert words in error
    assert flow(text.replace("orders.yaml", '"orders.yaml#orders"'), "check").status == 0


@pytest.mark.parametrize(
    ("old", "new", "read", "written"),
    [
        ("a: int, b: int", "a: int", True, True),
        ("a: int", "a: int, b: int", True, True),
        ("a: int", "a: int, b: optional int", False, False),
        ("a: int", "a: text", True, True),
        ("a: int32", "a: int", False, True),
        ("a: optional int", "a: int", True, True),
        ("a: int", "a: optional int", False, True),
        ("a: {type: int, gt: 0}", "a: {type: int, gt: 1}", True, True),
        ("a: {type: int, gt: 0}", "a: {type: int, ge: 0}", False, True),
        ("a: {type: int, ge: 0}", "a: {type: int, gt: 0}", True, True),
        ("a: {type: text, enum: [x]}", "a: {type: text, enum: [x, y]}", False, True),
        ("a: {type: text, enum: [x, y]}", "a: {type: text, enum: [y, x]}", False, False),
        ("a: list<int>", "a: list<text>", True, True),
        ("a: int", "a: {type: int, sensitive: true}", False, False),
    ],
)
def test_what_is_breaking(cli, old, new, read, written):
    for name, fields in (("old", old), ("new", new)):
        Path("p.yaml").write_text("version: 2\n" + through(contract=f"{{{fields}}}"))
        text = Path("p.yaml").read_text().replace("out.parquet}", "out.parquet, contract: Out}")
        Path("p.yaml").write_text(text.replace("{In:", f"{{Out: {{{fields}}}, In:"))
        assert cli("contracts", "export", "p.yaml", name).status == 0
    result = cli("contracts", "diff", "old", "new", "--json")
    broken = {one["file"] for one in json.loads(result.out) if one["breaking"]}
    assert ("data/in.odcs.yaml" in broken, "data/out.odcs.yaml" in broken) == (read, written)
    assert result.status == (3 if read or written else 0)


def test_an_output_that_goes_or_weakens_is_breaking(cli, flow):
    def export(text, name):
        flow(text, "check")
        assert cli("contracts", "export", "p.yaml", name).status == 0

    both = through(contract="{a: int}", side="source.rejected")
    export(both, "old")
    export(both, "new")
    export(
        through(contract="{a: int}").replace("out.parquet}", "out.parquet, critical: false}"), "new"
    )
    result = cli("contracts", "diff", "old", "new")
    assert "breaking    data/side.odcs.yaml: it was removed" in result.out
    assert 'breaking    pipelines/p.dpcs.yaml: output "out" is now' in result.out
    assert cli("contracts", "diff", "new", "old").status == 0
    assert cli("contracts", "diff", "old", "nowhere").status == 2
