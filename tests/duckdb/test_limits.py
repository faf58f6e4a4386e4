"""The limit on the depth of SQL, whose exact place depends on Python's stack."""

from pathlib import Path

import pytest

from tests.support.commands import run_capped
from tests.support.flows import parquet, through, write_parquet

pytestmark = pytest.mark.slow


def run_sum(terms):
    write_parquet("in.parquet", n=[1])
    Path("p.yaml").write_text("version: 2\n" + through(f"derive: {{n: {'+'.join('n' * terms)}}}"))
    return run_capped("run", "p.yaml")


def test_sql_may_be_300_levels_deep(folder):
    assert (run_sum(301).status, parquet("out.parquet")) == (0, [{"n": 301}])


@pytest.mark.parametrize("terms", [340, 10_000], ids=["for Python", "for DuckDB"])
def test_deeper_sql_is_refused(folder, terms):
    result = run_sum(terms)
    assert (result.status, "limit of about 300 levels" in result.err) == (3, True), result.err
