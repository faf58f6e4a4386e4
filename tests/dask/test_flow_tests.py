"""The tests of steps and bad rows. Each `run` in them is first made on Dask, and has to agree."""

import json
import os
import shutil
from contextlib import chdir
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlrelay.types import is_text
from tests.duckdb.test_steps import *  # noqa: F403
from tests.duckdb.test_wide_decimals import *  # noqa: F403
from tests.flow.test_bad_rows import *  # noqa: F403
from tests.flow.test_steps import *  # noqa: F403

del test_the_clock_stands_still_and_is_in_utc  # noqa: F821  Each run has its own time.

pytestmark = pytest.mark.slow


def sorted_rows(table):
    """Arrow sorts and compares whole numbers and text. Other rows, as with NaN, are rendered."""
    if all(pa.types.is_integer(dtype) or is_text(dtype) for dtype in table.schema.types):
        return table.sort_by([(name, "ascending") for name in table.column_names])
    return sorted(table.slice(row, 1).to_string(preview_cols=99) for row in range(len(table)))


def outcome(result):
    """The status; and after a success, the counts and the rows of each file, in any order."""
    if result.status:
        return result.status
    record = json.loads(max(Path(".etlrelay").rglob("record.json")).read_text())
    found = {"steps": record["steps"], "datasets": record["datasets"]}
    for file in Path().glob("*.parquet"):
        table = pq.read_table(file)
        found[file.name] = table.schema, sorted_rows(table)
    for file in Path().glob("*.jsonl"):
        found[file.name] = sorted(file.read_bytes().splitlines())
    return found


@pytest.fixture
def cli(cli, on_dask, tell_workers, tmp_path):
    def run(*words):
        if words[0] != "run" or "version: 2" not in Path(words[1]).read_text():
            return cli(*words)
        if "SALT" in os.environ:
            tell_workers(SALT=os.environ["SALT"])
        shutil.rmtree(tmp_path / "spread", ignore_errors=True)
        with chdir(shutil.copytree(".", tmp_path / "spread")):
            for file in Path().glob("*.parquet"):  # So that they have parts.
                table = pq.read_table(file)
                pq.write_table(table, file, row_group_size=max(1, len(table) // 2))
            spread = outcome(cli(*words, *on_dask))
        result = cli(*words)
        assert spread == outcome(result)
        return result

    return run
