"""The hooks of this plugin."""

from etlrelay.hooks import hookimpl


@hookimpl
def etlrelay_engines() -> dict[str, str]:
    """The engine `sql`."""
    return {"sql": "etlrelay_duckdb.engine:SqlEngine"}
