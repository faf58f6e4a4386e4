"""Inputs and outputs of flows."""

import json
import textwrap
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def parquet(path):
    return pq.read_table(path).to_pylist()


def write_parquet(path, **columns):
    pq.write_table(pa.table(columns), path)


def through(*steps, source="in.parquet", contract=None, side=None, top=""):
    """A pipeline from `source` to out.parquet. The output `side` goes to side.parquet."""
    lines = [
        textwrap.dedent(top),
        f"contracts: {{In: {contract}}}" if contract else "",
        "datasets:",
        f"  in: {{type: file, path: {source}{', contract: In' if contract else ''}}}",
        "  other: {type: file, path: other.parquet}",
        "  out: {type: file, path: out.parquet}",
        "  side: {type: file, path: side.parquet}",
        "flows:",
        "  main:",
        "    - {id: source, read: in}",
        *("    - " + step.replace("\n", "\n      ") for step in steps),
        "    - write: out",
        "  lookup: [read: other]" if any("lookup" in step for step in steps) else "",
        f"  aside: [from: {side}, write: side]" if side else "",
    ]
    return "\n".join(line for line in lines if line) + "\n"


def errors(result):
    """The first line of each error."""
    return [line for line in result.err.splitlines() if "error" in line and line[0] != " "]
