"""The command `schedule`."""

import subprocess
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest

from etlrelay_flow.scheduling.jobs import Job
from tests.support.commands import ETLRELAY, wait_for
from tests.support.flows import errors, jsonl, write_jsonl


def project(jobs, datasets=""):
    Path("etlrelay.yaml").write_text(
        "contracts: {N: {n: int}}\ndatasets:\n"
        "  inbox: {type: file, path: inbox/*.jsonl, incremental: true, contract: N}\n"
        f"{datasets}\njobs:\n{jobs}"
    )


def pipeline(name, source):
    Path(f"{name}.yaml").write_text(
        f"version: 2\nparams: {{v: text}}\nflows: {{a: [read: {source}, write: out]}}\n"
        f'datasets: {{out: {{type: file, path: "{name}${{v}}.jsonl", mode: append}}}}'
    )


@contextmanager
def scheduler():
    """Gives a function for the events of a job so far."""

    def events(job):
        lines = Path("log").read_text().splitlines()
        return [line.partition(f" job {job}: ")[2] for line in lines if f" job {job}: " in line]

    command = [*ETLRELAY, "schedule", "--poll", "0.2"]
    with Path("log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield events
        finally:
            process.terminate()
    assert process.returncode == 0, Path("log").read_text()


@pytest.mark.slow
def test_jobs_run_when_due_and_one_that_fails_stops_no_other(cli, new_topic):
    topic = new_topic()
    project(
        "  files: {run: files.yaml, trigger: inbox, params: {v: 01}}\n"
        "  messages: {run: messages.yaml, trigger: topic, params: {v: ''}}\n"
        "  failing: {run: failing.yaml, trigger: topic, params: {v: x}, retries: 1}",
        f"  topic: {topic.dataset('contract: N')}\n  absent: {{type: file, path: absent.csv}}",
    )
    for name, source in [("files", "inbox"), ("messages", "topic"), ("failing", "absent")]:
        pipeline(name, source)
    Path("inbox").mkdir()
    write_jsonl("inbox/1.jsonl", [{"n": 1}])
    with scheduler() as events:
        wait_for(lambda: "succeeded" in events("files"))
        assert events("messages") == []
        assert "another scheduler" in cli("schedule").err
        topic.send({"n": 5})
        wait_for(lambda: len(events("failing")) == 4 and "succeeded" in events("messages"))
        write_jsonl("inbox/2.jsonl", [{"n": 2}])
        wait_for(lambda: events("files").count("succeeded") == 2)
    assert events("failing")[2:] == ["started, retry 1 of 1", "failed with exit status 4"]
    assert (jsonl("files01.jsonl"), jsonl("messages.jsonl")) == ([{"n": 1}, {"n": 2}], [{"n": 5}])
    with scheduler() as events:
        wait_for(lambda: len(events("failing")) > 1)
    assert events("files") == events("messages") == []


@pytest.mark.slow
def test_runs_of_a_cron_job_never_overlap(folder):
    project("  often: {run: slow.yaml, cron: '* * * * * *'}")
    Path("nap.py").write_text("import time\ndef nap(table):\n    time.sleep(1)\n    return table")
    Path("slow.yaml").write_text("version: 2\nflows: {a: [read: inbox, python: 'nap:nap']}")
    with scheduler() as events:
        wait_for(lambda: events("often").count("started") == 2)
    assert [one.split()[0] for one in events("often")[:4]] == [
        "started",
        "succeeded",
        "skipped",
        "started",
    ]


@pytest.mark.slow
def test_a_job_follows_the_success_of_others_and_a_timeout_is_a_failure(folder):
    project(
        "  load: {run: load.yaml, trigger: inbox, params: {v: ''}}\n"
        "  mart: {run: mart.yaml, after: load, params: {v: ''}}\n"
        "  slow: {run: slow.yaml, after: [load, mart], timeout: 200ms}\n"
        "  never: {run: mart.yaml, after: slow}",
        "  loaded: {type: file, path: load.jsonl}",
    )
    pipeline("load", "inbox"), pipeline("mart", "loaded")
    Path("nap.py").write_text("import time\ndef nap(table):\n    time.sleep(600)")
    Path("slow.yaml").write_text("version: 2\nflows: {a: [read: loaded, python: 'nap:nap']}")
    Path("inbox").mkdir()
    write_jsonl("inbox/1.jsonl", [{"n": 1}])
    with scheduler() as events:
        wait_for(lambda: events("never"))
    assert jsonl("mart.jsonl") == [{"n": 1}]
    assert events("slow") == ["started", "failed, since it took longer than its timeout"]
    assert events("never") == ["waits, since slow did not succeed"]


def test_daily_is_midnight_in_the_zone_of_the_job():
    job = Job.parse({"run": "p.yaml", "cron": "@daily", "timezone": "Europe/Berlin"})
    due = job.next_after(datetime.fromisoformat("2026-03-01T12:00Z"))
    assert due.isoformat() == "2026-03-02T00:00:00+01:00"


def test_a_fixed_time_comes_once_a_day_when_the_clocks_change():
    job = Job.parse({"run": "p.yaml", "cron": "30 2 * * *", "timezone": "Europe/Berlin"})
    for start in ("2026-03-28", "2026-10-24"):
        times = [job.next_after(datetime.fromisoformat(f"{start}T00:00Z"))]
        for _ in range(2):
            times.append(job.next_after(times[-1]))
        assert [(b.date() - a.date()).days for a, b in pairwise(times)] == [1, 1]


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("cron: '61 * * * *'", "bad minute"),
        ("cron: '0 0 * * *', timezone: Europe/Berln", 'did you mean "Europe/Berlin"'),
        ("cron: '0 0 * * *', trigger: inbox", "one of cron and trigger"),
        ("trigger: inbx, params: {v: x}", 'did you mean "inbox"'),
        ("trigger: inbox, retries: 100", "retries"),
        ("cron: '@dayly'", 'did you mean "@daily"'),
        ("cron: @daily", "quote"),
        ("after: jj", 'did you mean "j"'),
        ("after: j", "wait for each other"),
        ("trigger: inbox, timeout: 0", "timeout"),
    ],
)
def test_a_mistake_in_a_job_is_placed(cli, job, words):
    project(f"  j: {{run: p.yaml, {job}}}")
    pipeline("p", "inbox")
    result = cli("schedule")
    [error] = errors(result)
    assert (result.status, error.startswith("etlrelay.yaml:6:"), words in error) == (3, True, True)
