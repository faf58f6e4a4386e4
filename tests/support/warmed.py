"""What every child of `faults` would otherwise do for itself, done once before they are forked."""

import gc
from importlib import import_module

import pandas  # noqa: F401  Arrow imports it on first use, wherever it is installed.
import pytest  # noqa: F401

from etlrelay.installed import KNOWN
from etlrelay.plugins import Plugins

for module in (
    *("etlrelay.cli.builtin", "etlrelay.sql_engines.urls", "etlrelay_flow.hooks"),
    *("etlrelay_flow.api.running", "etlrelay_sql.dialects.mariadb", "pymysql"),
    *("etlrelay_flow.api.many_tables", "etlrelay_flow.api.listing", "etlrelay.cli.run_command"),
    *("etlrelay_flow.api.replaying", "etlrelay_flow.api.backfilling"),
    "etlrelay_flow.reporting.summary",
    *("pyarrow.parquet", "etlrelay_flow.commands.version2", "etlrelay_scaffold"),
    *("pyarrow.acero", "pyarrow.dataset", "etlrelay_arrow.processors", "pydantic.type_adapter"),
    *("etlrelay_dask.hooks", "etlrelay_duckdb.hooks", "etlrelay_lineage.hooks"),
    *("etlrelay_delta.sink", "etlrelay_sql.dialects.duckdb.dialect"),
    *("etlrelay_sql.dialects.postgres", "sqlalchemy.dialects.mysql"),
    *("etlrelay_sql.dialects.psycopg_copy", "etlrelay_sql.dialects.sqlite"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "etlrelay_sql.cdc.log"),
):
    import_module(module)
plugins = Plugins()
for kind, name in KNOWN:
    if kind != "processor":  # DuckDB starts threads, which a fork would lose.
        plugins.model(kind, name)
gc.freeze()
