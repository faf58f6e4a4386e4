"""A pipeline that is run night after night, in a project that changes in between."""

import re
import shlex
import signal
import sqlite3
from bisect import bisect_left
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import yaml

from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import jsonl

FILES = {"type": "file", "path": "in/*.csv", "incremental": True}
CURSOR = {"type": "sql", "connection_url_env": "SOURCE_URL", "table_name": "src", "cursor": "n"}
OUTPUTS = {
    "table": {"type": "sql", "connection_url_env": "TARGET_URL", "table_name": "t"},
    "log": {"type": "file", "path": "log.jsonl", "mode": "append"},
    "folder": {"type": "file", "path": "parts/", "format": "parquet", "mode": "append"},
}


def write_flow(file, source=FILES, outputs=("table",), *, name="in", steps=(), **top):
    """`outputs` are names in OUTPUTS, or datasets by id."""
    if not isinstance(outputs, dict):
        outputs = {one: OUTPUTS[one] for one in outputs}
    flow = [{"read": name}, *steps, *({"write": one} for one in outputs)]
    document = {"version": 2, "datasets": {name: source, **outputs}, "flows": {"a": flow}, **top}
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(yaml.safe_dump(document, sort_keys=False))
    return str(file)


def deliver(*numbers, to="in"):
    """A file for each."""
    Path(to).mkdir(parents=True, exist_ok=True)
    for n in numbers:
        Path(to, f"{n}.csv").write_text(f"n\n{n}\n")


def sqlite(file, *statements):
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        return [db.execute(statement).fetchall() for statement in statements][-1]


def insert(file, *numbers):
    rows = (f"INSERT INTO src VALUES ({n})" for n in numbers)
    sqlite(file, "CREATE TABLE IF NOT EXISTS src (n INTEGER)", *rows)


def held(output, home=".", database="target.db"):
    """The numbers in one of OUTPUTS, sorted."""
    if output == "table":
        exists = Path(database).exists() and sqlite(database, "PRAGMA table_info(t)")
        return sorted(n for (n,) in sqlite(database, "SELECT n FROM t")) if exists else []
    if output == "log":
        file = Path(home, "log.jsonl")
        return sorted(row["n"] for row in jsonl(file)) if file.exists() else []
    parts = Path(home, "parts").glob("part-*")
    return sorted(n for part in parts for n in pq.read_table(part)["n"].to_pylist())


def advice(result, verb):
    """The arguments of the `state` command that an error names."""
    [command] = re.findall(rf"etlrelay (state {verb} .*)", result.err)
    return shlex.split(command)


def kill_when(reached, prepare, *arguments):
    """Kill a run at the first point by which it has `reached` some state, after `prepare`."""

    def attempt(point):
        prepare()
        status = run_with_fault("kill", point, *arguments)
        assert status in (-signal.SIGKILL, NO_FAULT_LEFT)
        return status, bool(reached())

    point = bisect_left(range(256), True, lo=1, key=lambda point: attempt(point)[1])
    assert attempt(point) == (-signal.SIGKILL, True)
