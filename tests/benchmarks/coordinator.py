"""The peak memory of the coordinator alone: `python -m tests.benchmarks.coordinator`."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.jobs import HERE
from tests.benchmarks.make_orders import make_orders
from tests.benchmarks.measure import measure
from tests.support import servers


def main():
    etlrelay = Path(sys.executable).with_name("etlrelay")
    with tempfile.TemporaryDirectory() as scratch, servers.dask() as cluster:
        on_dask = "--backend", "dask", "--scheduler", cluster.scheduler_address
        for rows in (3_000_000, 30_000_000):
            (folder := Path(scratch, str(rows))).mkdir()
            make_orders(rows, folder, ["parts"])
            for name in ("spread", "shuffle"):
                command = [etlrelay, "run", HERE / "pipelines" / f"{name}.yaml", *on_dask]
                sample = measure(command, folder, folder / name)
                print(f"{name}, {rows:,} rows: {sample.megabytes:.0f} MB, {sample.seconds:.1f} s")


if __name__ == "__main__":
    main()
