"""Record what a release stores, for the tests of every later one to open.

    python -m tests.upgrades.record PYTHON_OF_THE_RELEASE NAME [SCENARIO...]

This writes tests/upgrades/NAME/SCENARIO.yaml for each scenario that has no such file yet, or else
for those named. It needs pg_dump and mariadb-dump, beside the servers of the tests.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from functools import cache
from pathlib import Path

from tests.support import brokers, servers
from tests.support.commands import wait_for
from tests.upgrades.scenarios import SCENARIOS
from tests.upgrades.sites import numbers, site_on, write

HERE = Path(__file__).parent


def start(server):
    return brokers.kafka() if server == "kafka" else getattr(servers, server)()


@contextmanager
def scheduler(python):
    """Run the project's jobs. Gives a function for the log so far."""
    command = [python, "-m", "etlrelay", "schedule", "--poll", "0.1"]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            yield Path(log.name).read_text
        finally:
            process.terminate()


def run(python, scenario, site, *, last):
    if scenario.kind == "trigger":
        with scheduler(python) as log:
            wait_for(lambda: "succeeded" in log())
        return
    moment = scenario.killed if last else None
    status = 4 if last and scenario.kind == "failed" else 0
    program = [HERE / "dying.py", moment.changes] if moment else ["-m", "etlrelay"]
    done = subprocess.run(
        [python, "-B", *program, "run", *scenario.arguments, "--until-caught-up"],
        env=os.environ | site.variables | {"PYTHONPATH": "plugins"},
        capture_output=True,
        text=True,
    )
    assert done.returncode < 0 if moment else done.returncode == status, (
        done.returncode,
        done.stderr,
    )


def record(python, scenario, site):
    """Two deliveries and a run after each, the second of which may fail or be killed."""
    for path, text in scenario.files.items():
        write(path, text)
    for delivery in (0, 1):
        scenario.deliver(site, delivery)
        run(python, scenario, site, last=delivery == 1)
    if scenario.killed:
        whole = scenario.expected(numbers(0, 1))
        shown = {output for output in scenario.outputs if site.read(output) == whole}
        assert shown == set(scenario.killed.published) & set(scenario.outputs), shown


def main(python, release, *names):
    python, folder = Path(python).absolute(), HERE / release
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        address = cache(lambda server: server and stack.enter_context(start(server)))
        for name in names or [one for one in SCENARIOS if not (folder / f"{one}.yaml").exists()]:
            print(name, flush=True)
            scenario = SCENARIOS[name]
            with (
                site_on(scenario.server, address(scenario.server)) as site,
                tempfile.TemporaryDirectory() as project,
                chdir(project),
            ):
                record(python, scenario, site)
                site.save(folder / f"{name}.yaml")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[2:] else __doc__)
