"""Flows onto a Delta table, and a second opinion on what it holds."""

import os
from pathlib import Path

import deltalake
import pyarrow as pa

from tests.support.flows import write_parquet


def lake(path="lake", version=None):
    settings = {"AWS_ALLOW_HTTP": "true"} if "://" in str(path) else None
    return deltalake.DeltaTable(os.fspath(path), version, settings)


def rows_in(path="lake", version=None, where=None):
    """Through deltalake's own engine, which skips files by the statistics in the log."""
    table = pa.table(lake(path, version).scan(predicate=where))
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)


def into_lake(options="", *, source="in.parquet", path="lake", routed=False):
    """From a file into a table. What is refused goes to bad.jsonl."""
    return f"""
        datasets:
          in: {{type: file, path: {source}}}
          t: {{type: delta, path: "{path}", {options}}}
          bad: {{type: file, path: bad.jsonl}}
        flows:
          a: [read: in, {{id: w, write: t}}]
          {"b: [from: w.rejected, write: bad]" if routed else ""}
    """


def out_of_lake(options="", path="lake"):
    return f"""
        datasets:
          t: {{type: delta, path: "{path}", {options}}}
          out: {{type: file, path: out.parquet}}
        flows: {{a: [read: t, write: out]}}
    """


def loader(flow):
    """A function that loads some columns into the table, and checks the exit status."""

    def load(options="", *, status=0, routed=False, path="lake", **columns):
        write_parquet("in.parquet", **columns)
        result = flow(into_lake(options, routed=routed, path=path), "run", "--json")
        assert result.status == status, result.err
        return result

    return load


def write_lake_mirror(shop="", lake="", tables='["*"]'):
    """As `write_mirror`, into a Delta table for each table."""
    Path("p.yaml").write_text(f"""version: 2
datasets:
  shop: {{type: sql, connection_url_env: SHOP_URL, tables: {tables}, {shop}}}
  warehouse: {{type: delta, path: "lake/${{table}}", mode: mirror, {lake}}}
flows: {{nightly: [read: shop, write: warehouse]}}
""")
