"""Reading an output as other programs do, with their default settings."""

from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from etlrelay.columns import as_array


def _duckdb(path, kind):
    function = {"jsonl": "read_json"}.get(kind, f"read_{kind}")
    with duckdb.connect() as connection:
        everything = f"{path}/**" if Path(path).is_dir() else path
        return connection.sql(f"from {function}('{everything}')").to_arrow_table()


def _polars(path, kind):
    read = {"parquet": pl.read_parquet, "csv": pl.scan_csv, "jsonl": pl.scan_ndjson}
    return read.get(kind, pl.read_json)(path).lazy().collect().to_arrow()


def _pandas(path, kind):
    if kind == "parquet":
        return pa.Table.from_pandas(pd.read_parquet(path))
    if Path(path).is_dir():
        return None
    frame = pd.read_csv(path) if kind == "csv" else pd.read_json(path, lines=kind == "jsonl")
    return pa.Table.from_pandas(frame)


def _pyarrow(path, kind):
    if kind == "parquet":
        return pq.read_table(path)
    return None if kind == "json" else ds.dataset(path, format=kind.removesuffix("l")).to_table()


_READERS = {"duckdb": _duckdb, "polars": _polars, "pandas": _pandas, "pyarrow": _pyarrow}


def read_by_each(path, kind):
    """The rows in the order of the column `n`, by each program that has a reader for them."""
    tables = {name: read(path, kind) for name, read in _READERS.items()}
    return {name: _rows(table) for name, table in tables.items() if table is not None}


read_by_each.names = tuple(_READERS)


def _rows(table):
    columns = {name: map(_plain, as_array(table[name]).to_pylist()) for name in table.column_names}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return sorted(rows, key=lambda row: row["n"])


def _plain(value):
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
