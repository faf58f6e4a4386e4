"""Whatever happens between runs, each row arrives once, or a run stops with advice that works."""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.faults import run_with_fault
from tests.support.nights import CURSOR, FILES, advice, deliver, held, insert, write_flow

SPELLINGS = ["{}/*.csv", "./{}/*.csv", "{}/../{}/?*.csv"]


class Project:
    """A pipeline in a folder, with a user who knows what has really happened to it."""

    def __init__(self, cli, kind, outputs):
        self.cli, self.kind, self.outputs = cli, kind, outputs
        self.home, self.file, self.source_id, self.profile = Path("home0"), "p.yaml", "in", "a"
        self.data, self.spelling = "data0", 0
        self.due, self.numbers = [], iter(range(1, 1000))
        self.is_other_data = False
        (self.home / self.data).mkdir(parents=True)
        self.deliver()

    def deliver(self):
        self.due.append(n := next(self.numbers))
        deliver(n, to=self.home / self.data)
        insert(self.home / self.data / "shop.db", n)

    def rename_file(self):
        (self.home / self.file).unlink(missing_ok=True)
        self.file = "q.yaml" if self.file == "p.yaml" else "p.yaml"

    def rename_source(self):
        self.source_id = "orders" if self.source_id == "in" else "in"

    def change_profile(self):
        self.profile = "b" if self.profile == "a" else "a"

    def respell(self):
        self.spelling = (self.spelling + 1) % len(SPELLINGS)

    def move_project(self):
        self.home = self.home.rename(f"home{next(self.numbers)}")

    def move_source(self):
        self.data = (self.home / self.data).rename(self.home / f"data{next(self.numbers)}").name

    def change_source(self):
        """To other data, whose numbers lie below the cursor."""
        self.run()
        self.data, self.is_other_data = f"data{next(self.numbers)}", True
        deliver(n := -next(self.numbers), to=self.home / self.data)
        insert(self.home / self.data / "shop.db", n)
        self.due.append(n)
        self.run()

    def toggle_project_file(self):
        file = Path("etlrelay.yaml")
        file.unlink() if file.exists() else file.write_text("version: 2")

    def lose_state(self):
        for folder in list(Path().rglob(".etlrelay")):
            shutil.rmtree(folder)

    def kill(self, point):
        self.deliver()
        run_with_fault("kill", point, *self._arguments())

    def run(self):
        for _ in range(3):
            if not (result := self.cli(*self._arguments())).status:
                break
            assert "position-conflict" in result.err
            assert all(len(rows) == len(set(rows)) for rows in self._held())
            followed = self.cli(*advice(result, "reset" if self.is_other_data else "adopt"))
            assert followed.status == 0, followed.err
        assert (result.status, self._held()) == (0, [sorted(self.due)] * len(self.outputs)), (
            result.err
        )
        self.is_other_data = False

    def _held(self):
        return [held(one, self.home, self.home / "target.db") for one in self.outputs]

    def _arguments(self):
        os.environ["SOURCE_URL"] = f"sqlite:///{self.home / self.data}/shop.db"
        os.environ["TARGET_URL"] = f"sqlite:///{self.home}/target.db"
        path = SPELLINGS[self.spelling].format(self.data, self.data)
        source = CURSOR if self.kind == "cursor" else FILES | {"path": path}
        profiles = {"a": {}, "b": {}}
        file = write_flow(
            self.home / self.file, source, self.outputs, name=self.source_id, profiles=profiles
        )
        return "run", file, f"--profile={self.profile}"


CHANGES = st.sampled_from(
    [
        *("deliver", "respell", "rename_file", "rename_source", "change_profile"),
        *("move_project", "move_source", "change_source", "toggle_project_file", "lose_state"),
    ]
)
NIGHT = st.tuples(st.lists(CHANGES, max_size=3), st.none() | st.integers(15, 85))
"""What changes by day; and then a run, or the point at which that is killed."""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["files", "cursor"])
@given(
    st.sampled_from([["table"], ["log"], ["folder", "log"], ["table", "folder", "log"]]),
    st.lists(NIGHT, min_size=2, max_size=4),
)
@example(["table"], [([], None), (["change_profile", "move_source"], None)])
@example(["table"], [([], None), (["change_profile", "respell"], None)])
def test_every_row_arrives_once_or_the_advice_works(cli, kind, outputs, nights):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        project = Project(cli, kind, outputs)
        for changes, point in nights:
            for change in changes:
                getattr(project, change)()
            project.run() if point is None else project.kill(point)
        project.deliver()
        project.run()
