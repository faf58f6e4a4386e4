"""Time whole processes, ours and each peer's in turn, and check that they give the same rows."""

import argparse
import os
import platform
import statistics
import tempfile
from pathlib import Path

from tests.benchmarks.environments import Environments
from tests.benchmarks.jobs import JOBS
from tests.benchmarks.make_orders import make_orders
from tests.benchmarks.measure import fingerprint, measure


def main():
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peers", choices=["all", "baseline", "none"], default="all")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")

    print(f"{os.cpu_count()} cores, {platform.machine()}, {options.rows:,} rows")
    with tempfile.TemporaryDirectory() as scratch:
        folder, environments = Path(scratch), Environments(Path(scratch) / "environments")
        for name in options.jobs or JOBS:
            job = JOBS[name]
            make_orders(options.rows, folder, job.inputs)
            count = {"all": None, "baseline": 2, "none": 1}[options.peers]
            run_job(job, job.contenders[:count], environments, folder, options.rounds)


def run_job(job, contenders, environments, folder, rounds):
    print(f"\n## {job.title}\n")
    commands = {one: command for one in contenders if (command := one.command(environments))}
    samples = {one: [] for one in commands}
    for _ in range(1 + rounds * job.repeats):
        for one, command in commands.items():
            samples[one].append(measure(command, folder, folder / "out" / one.tool))
    for one in samples:
        del samples[one][0]  # The first round only warms the caches.

    ours = contenders[0]
    for output in job.outputs:
        found = {one.name: fingerprint(folder / "out" / one.tool, output) for one in commands}
        if len(set(found.values())) != 1:
            raise SystemExit(f"the tools disagree about {output}: {found}")

    print("| Tool | Median | Range | Peak memory | ETLRelay takes |\n|---|---|---|---|---|")
    for one, runs in samples.items():
        seconds = [run.seconds for run in runs]
        ratios = [a.seconds / b.seconds for a, b in zip(samples[ours], runs, strict=True)]
        ratio = "" if one is ours else f"{statistics.median(ratios):.2f} ×"
        target = f" (target {job.target})" if one is job.contenders[1] else ""
        print(
            f"| {one.name} {environments.version(one.tool)} | {statistics.median(seconds):.2f} s "
            f"| {min(seconds):.2f} to {max(seconds):.2f} s "
            f"| {max(run.megabytes for run in runs):.0f} MB | {ratio}{target} |"
        )


if __name__ == "__main__":
    main()
