import json
import re

import pytest
from jsonschema import Draft202012Validator

from etlrelay.documents import parse
from tests.core.test_plugins import SHOUT, offer
from tests.support.commands import ROOT

FILES = [*(ROOT / "docs").rglob("*.yaml"), *(ROOT / "tests/benchmarks").rglob("*.yaml")]
BLOCKS = [
    block
    for page in (ROOT / "docs").glob("*.md")
    if page.name != "plugins.md"  # Its plugin is not installed.
    for block in re.findall(
        r"^```yaml[^\n]*\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )
    if block.startswith(("version: 2", "profiles", "params", "contracts"))
]
FLOW = """
version: 2
params: {n: int, salt: {env: SALT}}
contracts: {Row: {id: {type: int, unique: true}, s: optional text}}
datasets:
  a: {type: file, path: a.CSV.gz, options: {delimiter: ";"}, storage: {type: local, base_path: x}}
  b: {type: sql, connection_url_env: URL, table_name: t, mode: upsert, key: id, cursor: id}
  c: {type: file, path: c, format: parquet, options: {compression: zstd}, fields: {id: ID}}
profiles: {test: {datasets: {b: {table_name: u}}}}
flows:
  main:
    - read: a
    - derive: {one: 1, flag: true}
    - {limit: "${n}", id: few}
    - join: {with: other, by: [id], how: left}
    - window: {column: at, size: 1d, lateness: 0}
    - validate: {rules: [{code: A, require: id > 0, reason: b}]}
    - write: b
tests: {one: {given: {a: []}, expect: {b: []}}}
"""


@pytest.fixture
def accepts(cli):
    def check(text):
        schema = json.loads(cli("schema").out)
        return [
            error.message for error in Draft202012Validator(schema).iter_errors(parse(text)[0])
        ] == []

    return check


def test_it_is_a_valid_schema_that_accepts_every_example(cli):
    schema = json.loads(cli("schema").out)
    Draft202012Validator.check_schema(schema)
    assert len(FILES) + len(BLOCKS) > 15
    for text in (FLOW, *BLOCKS, *(file.read_text() for file in FILES)):
        Draft202012Validator(schema).validate(parse(text)[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "word",
    [
        *("flows", "env", "unique", "delimiter", "base_path", "table_name: u", "cursor"),
        *("upsert", "compression", "limit", "how", "reason", "given"),
    ],
)
def test_a_misspelling_is_refused_wherever_it_is(accepts, word):
    assert not accepts(FLOW.replace(word, f"x{word}", 1))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("column", "colum"),
        ("csv, storage", "csv, mode: append, storage"),
        ("type: local", "type: lokal"),
    ],
)
def test_version_1_is_checked_too(accepts, old, new):
    assert not accepts(
        (ROOT / "tests/benchmarks/pipelines/filter.yaml").read_text().replace(old, new)
    )


@pytest.mark.slow
def test_it_follows_the_installed_plugins_past_a_broken_one(accepts, install_plugin):
    step = "version: 2\nflows: {a: [shout: {column: a}]}"
    assert not accepts(step)
    install_plugin("loud", offer("loud"), SHOUT)
    install_plugin("broken", "[etlrelay.sinks]\nbroken = broken:Gone")
    assert (accepts(step), accepts(step.replace("column", "colum"))) == (True, False)
