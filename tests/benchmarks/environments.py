"""A virtual environment for each tool, holding only what its users would install."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
OUR_EXTRAS = "postgres,mysql,polars,kafka,delta,avro"
DLT_WITH_DRIVERS = "dlt[parquet,postgres,sql-database,sqlalchemy]"
DLT_EXTRAS = ["adbc-driver-sqlite", "connectorx", "numpy", "pymysql"]

# The distribution whose version is reported, the Python to use, and what to install.
TOOLS = {
    "ours": (
        "etlrelay-core",
        sys.executable,
        ["--reinstall", "--no-cache", f"{ROOT}[{OUR_EXTRAS}]"],
    ),
    "ours_dask": ("etlrelay-core", sys.executable, ["--reinstall", "--no-cache", f"{ROOT}[dask]"]),
    "pyarrow": ("pyarrow", sys.executable, ["pyarrow"]),
    "duckdb": ("duckdb", sys.executable, ["duckdb"]),
    "deltalake": ("deltalake", sys.executable, ["deltalake", "pyarrow"]),
    "fastavro": ("fastavro", sys.executable, ["fastavro", "pyarrow"]),
    "polars": ("polars", sys.executable, ["polars"]),
    "dlt": ("dlt", sys.executable, ["dlt[parquet]"]),
    "dlt_duckdb": ("dlt", sys.executable, ["dlt[duckdb,parquet]"]),
    "dlt_sql": ("dlt", sys.executable, [DLT_WITH_DRIVERS, "adbc-driver-postgresql", *DLT_EXTRAS]),
    "adbc": ("adbc-driver-postgresql", sys.executable, ["adbc-driver-postgresql", "pyarrow"]),
    "connectorx": ("connectorx", sys.executable, ["connectorx", "pyarrow"]),
    "consumer": ("confluent-kafka", sys.executable, ["confluent-kafka"]),
    "original": ("etlrelay", "3.12", ["etlrelay==1.0.1", "psycopg[binary]"]),
}


class Environments:
    def __init__(self, folder):
        self._folder = folder

    def scripts(self, tool):
        """The tool's bin folder, or None if the Python that it needs is not on this machine."""
        home = self._folder / tool
        _, python, requirements = TOOLS[tool]
        if not home.exists():
            uv = [shutil.which("uv"), "--quiet", "--no-config", "--no-python-downloads"]
            if subprocess.run([*uv, "venv", "--python", python, home], check=False).returncode:
                print(f"Left out {tool}: it needs Python {python} on the PATH.\n")
                return None
            install = ["pip", "install", "--compile-bytecode", "--python", home, *requirements]
            subprocess.run([*uv, *install], check=True)
        return home / "bin"

    def version(self, tool):
        if tool is None:
            return ""
        code = f"from importlib.metadata import version; print(version({TOOLS[tool][0]!r}))"
        return subprocess.check_output(
            [self.scripts(tool) / "python", "-c", code], text=True
        ).strip()
