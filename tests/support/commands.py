"""Running the command line, and writing version 1 files for it."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import yaml

ETLRELAY = [sys.executable, "-m", "etlrelay"]
ROOT = Path(__file__).parents[2]


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_process(*arguments, **options):
    done = subprocess.run([*ETLRELAY, *arguments], capture_output=True, text=True, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def run_capped(*arguments):
    """As `run_process`, in 4 GB of address space. The libraries alone reserve over 1 GB."""
    command = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh", *ETLRELAY, *arguments]
    # Each thread reserves more, so the cap would be tighter on a machine with more cores.
    environment = os.environ | {"OMP_NUM_THREADS": "2", "MALLOC_ARENA_MAX": "2"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr)


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def run_pytest(code, *arguments):
    """Run these tests in a session of their own, whose root is the working directory."""
    Path("pytest.ini").touch()
    Path("test_inner.py").write_text(textwrap.dedent(code))
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def file_block(path, /, **more):
    kind = path.rpartition(".")[2]
    return {"type": "file", "path": path, "format": kind, "storage": {"type": "local"}, **more}


def sql_block(**more):
    return {"type": "sql", "connection_url_env": "DB_URL", **more}


def filter_block(column, operator, value):
    return {"type": "filter_rows", "column": column, "operator": operator, "value": value}


def config(source="in.csv", sink="out.csv", processors=()):
    source, sink = (file_block(end) if isinstance(end, str) else end for end in (source, sink))
    return {"version": 1, "source": source, "processors": list(processors), "sink": sink}


def write_pipeline(*arguments, **options):
    Path("p.yaml").write_text(yaml.safe_dump(config(*arguments, **options), sort_keys=False))
    return "p.yaml"


def listing(folder):
    """Every file under `folder`, hidden ones too."""
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
