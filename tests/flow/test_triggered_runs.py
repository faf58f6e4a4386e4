"""What the scheduler tells a run: its dates, and which files are complete.

The tests look at the trigger themselves, so that no wait decides what a run sees.
"""

import json
import os
import shutil
import threading
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from etlrelay.cli.session import Session

from etlrelay.documents import read_document
from etlrelay_flow.scheduling import scheduler as scheduling
from etlrelay_flow.scheduling.jobs import Job
from etlrelay_flow.scheduling.triggers import Trigger
from tests.flow.test_schedule import pipeline, project, scheduler
from tests.support.commands import wait_for
from tests.support.flows import jsonl


def grow(name, text):
    Path("in").mkdir(exist_ok=True)
    with Path("in", name).open("a") as file:
        file.write(text)


def loaded():
    return sorted(row["n"] for row in jsonl("out.jsonl"))


class Triggered:
    def __init__(self, cli, *, incremental, path="in/*.csv", trigger="in", **more):
        mode = "append" if incremental else "replace"
        Path("etlrelay.yaml").write_text(
            f"datasets:\n  in: {{type: file, path: {path}, incremental: {incremental}}}\n"
            f"  same: {{type: file, path: {path}}}\n"
            f"  out: {{type: file, path: out.jsonl, mode: {mode}}}"
        )
        Path("p.yaml").write_text("version: 2\nflows: {a: [read: in, write: out]}")
        self.cli, self.job = cli, Job.parse({"run": "p.yaml", "trigger": trigger, **more})
        self.restart()

    def restart(self):
        declared = read_document("etlrelay.yaml", modern=True)
        self.trigger = Trigger("j", self.job, declared, Path.cwd(), 0, Session())
        self.look = self.trigger.due_run
        assert self.look() is None

    def run(self, news, *flags):
        Path("job.json").write_text(json.dumps(news))
        result = self.cli("run", "p.yaml", "--job-file=job.json", *flags)
        self.trigger.record_outcome(succeeded=not result.status)
        return result


both_kinds = pytest.mark.parametrize("incremental", [True, False])


@both_kinds
def test_complete_files_load_whatever_else_arrives(cli, incremental):
    grow("a.csv", "n\n1\n")
    grow("growing.csv", "n\n2")
    job = Triggered(cli, incremental=incremental)
    grow("growing.csv", "0")
    grow("b.csv", "n\n3\n")
    news = job.look()
    grow("after the look.csv", "n\n4")
    assert "left 3 new or growing files for a later run" in job.run(news).err
    assert loaded() == [1]
    grow("growing.csv", "0\n")
    grow("after the look.csv", "00\n")
    job.run(job.look())
    assert loaded() == [1, 3]
    job.restart()
    job.run(job.look())
    assert (loaded(), job.look()) == ([1, 3, 200, 400], None)


@both_kinds
def test_a_file_that_grows_again_before_the_run_is_left_and_not_lost(cli, incremental):
    grow("a.csv", "n\n1\n")
    grow("b.csv", "n\n2")
    job = Triggered(cli, incremental=incremental)
    news = job.look()
    grow("b.csv", "0\n")
    assert (job.run(news).status, loaded(), job.look()) == (0, [1], None)
    assert (job.run(job.look()).status, loaded()) == (0, [1, 20])


@both_kinds
def test_one_that_grows_as_it_is_read_fails_the_run_and_holds_up_no_other(
    cli, monkeypatch, incremental
):
    from etlrelay_files.reading.file_set import FileSet

    grow("a.csv", "n\n1\n")
    grow("b.csv", "n\n2")
    job, select = Triggered(cli, incremental=incremental), FileSet.select
    with monkeypatch.context() as patch:
        patch.setattr(FileSet, "select", lambda *a, **k: (select(*a, **k), grow("b.csv", "0"))[0])
        assert "has changed since the job was triggered" in job.run(job.look()).err
    assert not Path("out.jsonl").exists()
    assert (job.run(job.look()).status, loaded()) == (0, [1])
    assert (job.run(job.look()).status, loaded()) == (0, [1, 20])


def test_a_run_of_the_whole_folder_never_drops_a_loaded_file(cli):
    grow("a.csv", "n\n1\n")
    job = Triggered(cli, incremental=False)
    job.run(job.look())
    grow("b.csv", "n\n2\n")
    job.look()
    grow("a.csv", "3")
    assert (job.look(), job.trigger.waits_for) == (None, "in/a.csv")
    news = job.look()
    grow("a.csv", "0\n")
    assert (job.run(news).status, loaded(), job.look()) == (4, [1], None)
    assert (job.run(job.look()).status, loaded()) == (0, [1, 2, 30])


def test_a_single_file_is_not_loaded_half_written(cli):
    grow("a.csv", "n\n1")
    job = Triggered(cli, incremental=False, path="in/a.csv")
    news = job.look()
    grow("a.csv", "0")
    assert (job.run(news).status, Path("out.jsonl").exists()) == (4, False)


def test_a_file_that_is_touched_or_renamed_meanwhile_is_not_loaded_twice(cli):
    grow("a.csv", "n\n1\n")
    grow("b.csv", "n\n2\n")
    job = Triggered(cli, incremental=True)
    job.run(job.look())
    grow("c.csv", "n\n3\n")
    job.look()
    os.utime("in/a.csv", (1, 1))
    shutil.move("in/b.csv", "in/old.csv")
    grow("b.csv", "n\n4\n")
    for _ in range(2):
        assert job.run(job.look()).status == 0
    assert loaded() == [1, 2, 3, 4]


def test_a_pipeline_that_does_not_read_its_trigger_waits_for_every_file(cli):
    grow("a.csv", "n\n1\n")
    job = Triggered(cli, incremental=False, trigger="same")
    grow("b.csv", "n\n2")
    assert (job.look(), job.trigger.waits_for) == (None, "in/b.csv")
    assert job.look()


def test_two_looks_in_quick_succession_prove_nothing(cli):
    grow("a.csv", "n\n1")
    assert Triggered(cli, incremental=True, stable_for="1h").look() is None


def test_after_a_failure_the_same_files_start_no_run(cli):
    grow("a.csv", "n\n1\n")
    job = Triggered(cli, incremental=True)
    job.look()
    job.trigger.record_outcome(succeeded=False)
    assert job.look() is None


@pytest.mark.slow
def test_the_scheduler_loads_files_while_more_keep_coming(folder):
    project("  j: {run: p.yaml, trigger: inbox, params: {v: ''}}")
    pipeline("p", "inbox")
    Path("inbox").mkdir()
    numbers = count()

    def arrive():
        Path("new").write_text(json.dumps({"n": (number := next(numbers))}))
        Path("new").rename(f"inbox/{number}.jsonl")

    with scheduler() as events:
        wait_for(lambda: arrive() or "succeeded" in events("j"))
        total = next(numbers)
        wait_for(lambda: Path("p.jsonl").read_text().count("\n") >= total)
    assert sorted(row["n"] for row in jsonl("p.jsonl")) == list(range(total))


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_dates_of_a_triggered_job_are_in_its_zone(cli, zone):
    grow("a.csv", "n\n1\n")
    before = datetime.now(ZoneInfo(zone)).date()
    today = Triggered(cli, incremental=True, timezone=zone).look()["today"]
    assert today in (str(before), str(datetime.now(ZoneInfo(zone)).date()))


@pytest.mark.slow
def test_dates_are_those_of_the_time_due_in_the_jobs_zone_even_in_a_late_retry(folder, monkeypatch):
    Path("p.yaml").write_text(
        "version: 2\nparams: {day: {type: date, default: yesterday}, next: date}\n"
        "datasets:\n  in: {type: file, path: in.csv}\n"
        "  out: {type: file, path: '${day} ${next}.csv'}\n"
        "flows: {a: [read: in, write: out]}"
    )
    times, said, session = [datetime(2020, 7, 1, 23, 29, tzinfo=UTC)], [], Session()

    class Clock:
        @staticmethod
        def now(_zone):
            times.append(times[-1] + timedelta(hours=13))
            return times[-2]

    def say(line, _details=None):
        said.append(line.partition("job j: ")[2])
        if "failed" in line:
            Path("in.csv").write_text("n\n1\n")
        if "succeeded" in line or len(said) > 3:
            session.stopping.set()

    monkeypatch.setattr(scheduling, "datetime", Clock)
    monkeypatch.setattr(session, "say", say)
    job = {"run": "p.yaml", "cron": "30 1 * * *", "timezone": "Europe/Berlin", "retries": 1}
    job = Job.parse(job | {"retry_delay": 0, "params": {"next": "today"}})
    scheduling.Worker("j", job, None, 0, threading.Lock(), [], session).work()
    assert said[2:4] == ["started, retry 1 of 1", "succeeded"]
    assert Path("2020-07-01 2020-07-02.csv").exists()
