"""Time whole processes, ours and each peer's in turn, and check that they give the same rows."""

import argparse
import os
import platform
import statistics
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from tests.benchmarks.apis import open_api
from tests.benchmarks.databases import open_database
from tests.benchmarks.environments import Environments
from tests.benchmarks.jobs import JOBS
from tests.benchmarks.logs import open_backlog
from tests.benchmarks.make_orders import make_orders
from tests.benchmarks.measure import fingerprint, measure
from tests.benchmarks.mirrors import open_half_loaded, open_mirror
from tests.benchmarks.topics import open_topic


def main():
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--rows", type=int, help="by default each job's own")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peers", choices=["all", "baseline", "none"], default="all")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")

    print(f"{os.cpu_count()} cores, {platform.machine()}")
    # DuckDB, which compares the outputs, spills into the working directory.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        environments = Environments(Path(scratch) / "environments")
        for name in options.jobs or JOBS:
            job = JOBS[name]
            rows = options.rows or job.rows
            folder = Path(scratch) / str(rows)
            folder.mkdir(exist_ok=True)
            make_orders(rows, folder, job.inputs)
            count = {"all": None, "baseline": 2, "none": 1}[options.peers]
            print(f"\n## {job.title}" + f", {rows:,} rows" * bool(job.inputs) + "\n")
            opener = open_topic if job.database == "kafka" else partial(open_database, job.database)
            opener = partial(open_mirror, job.tables) if job.tables else opener
            opener = partial(open_api, rows) if job.database == "api" else opener
            opener = open_half_loaded if job.database == "upsert" else opener
            if job.per_transaction:
                opener = partial(open_backlog, rows, job.per_transaction)
            with opener(folder) as database:
                run_job(job, job.contenders[:count], environments, folder, options.rounds, database)


def require_the_rows(workspace, file):
    if fingerprint(workspace, "*.parquet") != fingerprint(file.parent, file.name):
        raise SystemExit("the output does not hold the topic's messages")


def run_job(job, contenders, environments, folder, rounds, database):
    loads = database and not job.outputs and job.database != "kafka"
    if database and job.outputs:
        database.reset()
        filling = JOBS[f"to-{job.database}"].contenders[0]
        measure(filling.command(environments), folder, folder / "out" / "filling")
    workspaces = {one: folder / "out" / str(index) for index, one in enumerate(contenders)}
    commands = {one: command for one in contenders if (command := one.command(environments))}
    samples = {one: [] for one in commands}
    for turn in range(1 + min(rounds, job.most_rounds) * job.repeats):
        for one, command in commands.items():
            if loads:
                database.reset()
            if job.per_transaction:
                measure(commands[contenders[0]], folder, workspaces[contenders[0]])
                database.change()
            samples[one].append(
                measure(command, folder, workspaces[one], linked=loads or not database)
            )
            if loads and not turn:
                database.require_the_rows_of(folder / "orders.parquet", one.name)
    for one in samples:
        del samples[one][0]  # The first round only warms the caches.

    ours = contenders[0]
    if job.database == "kafka":
        require_the_rows(workspaces[ours], folder / "orders.jsonl")
    for output in job.outputs:
        found = {workspaces[one]: fingerprint(workspaces[one], output) for one in commands}
        if len(set(found.values())) != 1:
            raise SystemExit(f"the tools disagree about {output}: {found}")

    print("| Tool | Median | Range | Peak memory | ETLRelay takes |\n|---|---|---|---|---|")
    for one, runs in samples.items():
        seconds = [run.seconds for run in runs]
        ratios = [a.seconds / b.seconds for a, b in zip(samples[ours], runs, strict=True)]
        ratio = "" if one is ours else f"{statistics.median(ratios):.2f} ×"
        target = f" (target {job.target})" if job.target and one is job.contenders[1] else ""
        print(
            f"| {one.name} {environments.version(one.tool)} | {statistics.median(seconds):.2f} s "
            f"| {min(seconds):.2f} to {max(seconds):.2f} s "
            f"| {max(run.megabytes for run in runs):.0f} MB | {ratio}{target} |"
        )


if __name__ == "__main__":
    main()
