"""The limit on the depth of an ODCS file, just below and just above."""

import json
from pathlib import Path

import pytest

from tests.support.commands import run_capped
from tests.support.flows import through

PIPELINE = through(contract="deep.yaml")


def write_contract(levels):
    column = {"logicalType": "integer"}
    for _ in range(levels):
        column = {"logicalType": "array", "items": column}
    table = {"name": "deep", "properties": [{"name": "a", **column}]}
    contract = {"apiVersion": "v3.1.0", "kind": "DataContract", "schema": [table]}
    Path("deep.yaml").write_text(json.dumps(contract))


def test_properties_may_nest_32_levels(flow):
    write_contract(32)
    result = flow(PIPELINE, "check")
    assert result.status == 0, result.err


@pytest.mark.slow
def test_one_more_level_is_refused(folder):
    write_contract(33)
    Path("p.yaml").write_text("version: 2\n" + PIPELINE)
    result = run_capped("check", "p.yaml")
    assert (result.status, "more than 32 levels; flatten it" in result.err) == (3, True)
