"""Clusters that have no workers, or fewer cores than the machine."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from importlib import metadata
from itertools import chain, repeat
from pathlib import Path

import distributed
import pytest
from distributed.comm import CommClosedError

from etlrelay_dask import local_cluster, waiting
from etlrelay_dask.waiting import Watch
from tests.s3.test_s3 import copying
from tests.support.commands import ETLRELAY, listing, wait_for
from tests.support.flows import errors, jsonl, write_jsonl, write_parquet
from tests.support.servers import free_port

STUCK = """
import time
from pathlib import Path

def stuck(table):
    Path(__file__).with_name("started").touch()
    while Path(__file__).with_name("wait").exists():
        time.sleep(0.01)
    return table
"""


@pytest.fixture
def dask_process(folder):
    """Start `dask scheduler` or `dask worker`, on this machine only."""
    with ExitStack() as stack:

        def start(*arguments):
            local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        yield start


def write_pipeline(address):
    Path("in").mkdir()
    for number in range(2):
        write_parquet(f"in/{number}.parquet", n=[number])
    Path("slow.py").write_text(STUCK)
    Path("p.yaml").write_text(f"""
        version: 2
        profiles: {{far: {{backend: {{type: dask, scheduler: "{address}", worker_timeout: 1s}}}}}}
        contracts: {{N: {{n: int}}}}
        datasets:
          in: {{type: file, path: in/*.parquet, contract: N}}
          out: {{type: file, path: out/rows.jsonl}}
        flows:
          a: [read: in, python: {{call: "slow:stuck", contract: N, per_batch: true}}, write: out]
    """)
    Path("out").mkdir()
    write_jsonl("out/rows.jsonl", [{"old": True}])


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["worker", "scheduler"])
def test_the_run_fails_and_the_old_rows_stay(cli, dask_process, lost):
    write_pipeline(address := f"tcp://127.0.0.1:{(port := free_port())}")
    Path("wait").touch()
    cluster = {
        "scheduler": dask_process("scheduler", f"--port={port}"),
        "worker": dask_process("worker", address, "--no-nanny", "--nthreads=1"),
    }
    with distributed.Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(1, 120)
    command = [*ETLRELAY, "run", "p.yaml", "--profile=far"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for(Path("started").exists)
            cluster[lost].send_signal(signal.SIGKILL)
            said = run.communicate(timeout=200)[1]
        finally:
            run.kill()
    assert (run.returncode, "the Dask cluster" in said) == (4, True), said
    assert (listing(Path("out")), jsonl("out/rows.jsonl")) == (["rows.jsonl"], [{"old": True}])
    if lost == "worker":
        assert "it has had no worker for 1s" in said
        assert "no worker for 1s" in errors(cli("run", "p.yaml", "--profile=far"))[0]
    Path("wait").unlink()
    assert (cli("run", "p.yaml").status, jsonl("out/rows.jsonl")) == (0, [{"n": 0}, {"n": 1}])


class Client:
    """Gives these answers in turn, and then the last for ever."""

    def __init__(self, *answers, status="running"):
        self.answers, self.status = chain(answers, repeat(answers[-1])), status

    def nthreads(self, **_):
        if isinstance(answer := next(self.answers), Exception):
            raise answer
        return answer


def test_a_worker_that_comes_back_in_time_is_waited_for():
    assert Watch(Client({}, {}, {"w": 1}), 600).threads() == {"w": 1}


def test_a_busy_scheduler_is_not_taken_for_a_cluster_without_workers():
    assert Watch(Client(TimeoutError(), {"w": 1}), 0).threads() == {"w": 1}


def test_a_scheduler_that_is_silent_or_lost_ends_the_wait(monkeypatch):
    monkeypatch.setattr(waiting, "_BUSY", 0.2)
    with pytest.raises(OSError, match=r"its scheduler has not answered for 0\.2s"):
        Watch(Client(TimeoutError()), 0).threads()
    with pytest.raises(OSError, match="the connection to its scheduler was lost"):
        Watch(Client({}, status="closed"), 600).threads()


@pytest.mark.parametrize("answer", [{}, {"w": CommClosedError()}], ids=["left", "died"])
def test_a_worker_that_goes_while_it_is_inspected_is_not_said_to_lack_a_package(
    flow, on_dask, monkeypatch, answer
):
    real_threads, real_run = distributed.Client.nthreads, distributed.Client.run

    def run(self, function, *arguments, **options):
        more = answer if function is metadata.version else {}
        return real_run(self, function, *arguments, **options) | more

    monkeypatch.setattr(distributed.Client, "run", run)
    monkeypatch.setattr(
        distributed.Client, "nthreads", lambda *a, **k: real_threads(*a, **k) | {"w": 1}
    )
    write_parquet("in.parquet", n=[1])
    result = flow(copying("path: in.parquet", "path: out.jsonl"), "run", *on_dask)
    assert (result.status, jsonl("out.jsonl")) == (0, [{"n": 1}]), result.err


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_number_of_workers_follows_cpu_affinity(monkeypatch):
    monkeypatch.setattr(distributed, "LocalCluster", lambda n_workers, **_: n_workers)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert (local_cluster.start(None), local_cluster.start(3)) == (1, 3)
    finally:
        os.sched_setaffinity(0, allowed)
