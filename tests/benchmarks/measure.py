"""The time and memory of one process, and what its output holds."""

import json
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import duckdb

# A child's peak memory starts from its parent's, so a bare interpreter does the launching.
LAUNCHER = """
import json, os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
unit = 1 if sys.platform == "darwin" else 1024
print(json.dumps([status, time.perf_counter() - started, usage.ru_maxrss * unit / 1e6]))
"""


class Sample(NamedTuple):
    seconds: float
    megabytes: float


def measure(command, inputs, workspace, *, linked=True):
    """Run `command` in an emptied `workspace`, to which the inputs are `linked`."""
    shutil.rmtree(workspace, ignore_errors=True)
    workspace.mkdir(parents=True)
    for file in inputs.glob("orders.*") if linked else ():
        (workspace / file.name).hardlink_to(file)
    # Pipelines whose paths follow their own file have to stand beside the data.
    arguments = [
        shutil.copy(part, workspace) if str(part).endswith(".yaml") else part for part in command
    ]
    for part in command:
        if str(part).endswith(".yaml") and part.with_suffix(".py").exists():
            shutil.copy(part.with_suffix(".py"), workspace)
    os.sync()
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *arguments],
        cwd=workspace,
        env=os.environ | {"RUNTIME__DLTHUB_TELEMETRY": "false"},
        capture_output=True,
        text=True,
        check=True,
    )
    status, *sample = json.loads(done.stdout)
    if status:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return Sample(*sample)


def fingerprint(workspace, pattern):
    """A row count and a hash that ignores row order, time zones, and null against empty text."""
    files = [str(file) for file in workspace.rglob(pattern) if "_dlt" not in str(file)]
    reader = {"parquet": "read_parquet", "csv": "read_csv", "jsonl": "read_json"}
    with duckdb.connect() as db:
        db.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        rows = db.sql(f"from {reader[pattern.rpartition('.')[2]]}($files)", params={"files": files})
        # A sum of floats depends on the order of its terms.
        casts = {"TIMESTAMP": "::timestamp", "DOUBLE": "::decimal(18, 4)"}
        cells = [
            f"coalesce(\"{name}\"{casts.get(re.split('[_ ]', str(dtype))[0], '')}::text, '')"
            for name, dtype in sorted(zip(rows.columns, rows.types, strict=True))
            if name not in ("reason_code", "reason", "violations")
        ]
        return rows.aggregate(f"count(*), sum(hash({', '.join(cells)}))").fetchall()[0]
