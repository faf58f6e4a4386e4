"""What is kept on disk between runs: state, the journal, and run records.

.etlrelay/PIPELINE/PROFILE/
    lock            held while the pipeline runs
    state.json      the sources' positions, and what an interrupted run delivered
    journal.json    the publication in progress
    clearing.json   the same, once only its leftovers remain to be removed
    work/           its copies of rows
    scratch/        what the steps spill
    windows/        the rows of a stream's open windows
    runs/ID/        record.json, and any rejected rows that an error points to
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.report import Request
from etlrelay.storage import rename, sync_file, try_lock
from etlrelay_flow.loading.project import project_folder
from etlrelay_flow.typed.document import FlowDocument

FORMAT_VERSION = 1
STATE_FOLDER = ".etlrelay"
KEPT_RUNS = 200


def new_run_id() -> str:
    """Unique, and in the order of time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(3)}"


class Store:
    """The folder of one pipeline under one profile."""

    def __init__(self, project: Path, key: str, profile: str | None, state_dir: str | None) -> None:
        self.project, self.key = project, key
        self.name = self.key if profile is None else f"{self.key} --profile {profile}"
        self.root = Path(state_dir) if state_dir else _shown(self.project / STATE_FOLDER)
        self.pipeline_folder = self.root / quote(self.key, safe="")
        own = "default" if profile is None else f"profile-{quote(profile, safe='')}"
        self.folder = self.pipeline_folder / own
        self.state, self.journal = self.folder / "state.json", self.folder / "journal.json"
        self.clearing = self.folder / "clearing.json"
        self.work, self.scratch = self.folder / "work", self.folder / "scratch"
        self.windows = self.folder / "windows"

    @classmethod
    def of_file(cls, file: str, profile: str | None, state_dir: str | None) -> "Store":
        """That of a YAML file, which goes by its path in its project."""
        pipeline = Path(file).absolute()
        project = project_folder(pipeline.parent)
        key = (pipeline.parent.resolve() / pipeline.name).relative_to(project).as_posix()
        return cls(project, key, profile, state_dir)

    @classmethod
    def of(cls, request: Request) -> "Store":
        """That of a file or a class."""
        document, rest = request.document, (request.profile, request.state_dir)
        if not isinstance(document, FlowDocument):
            return cls.of_file(document.file, *rest)
        project = document.base if document.profile else project_folder(document.base)
        return cls(project, document.key, *rest)

    @contextmanager
    def locked(self, holder: str = "run of this pipeline") -> Iterator[None]:
        """Be the only run of this pipeline; BlockingIOError if there is another."""
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / ".gitignore").write_text("*\n")
        # Rejected and spilled rows are as private as the data.
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with (self.folder / "lock").open("ab") as lock:
            if not try_lock(lock):
                raise BlockingIOError(f"another {holder} is in progress; wait for it")
            yield

    @contextmanager
    def scratching(self) -> Iterator[None]:
        """Have an empty `scratch` during the block."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        try:
            yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)

    def run_folder(self, run: str) -> Path:
        """Where the record of `run` is."""
        return self.folder / "runs" / run

    def run_folders(self) -> list[Path]:
        """Those of all the recorded runs, oldest first."""
        return sorted((self.folder / "runs").glob("*"))

    def records(self) -> Iterator[dict[str, Any]]:
        """Those of the recorded runs, newest first."""
        return filter(None, (load(one / "record.json") for one in reversed(self.run_folders())))

    def prune(self) -> None:
        """Drop the oldest records."""
        for folder in self.run_folders()[:-KEPT_RUNS]:
            shutil.rmtree(folder, ignore_errors=True)


def save(file: Path, content: dict[str, Any]) -> None:
    """Replace `file` in one step."""
    file.parent.mkdir(parents=True, exist_ok=True)
    new = file.with_suffix(".new")
    try:
        with new.open("wb") as stream:
            stream.write(
                json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1).encode()
            )
            sync_file(stream)
        rename(new, file)
    finally:
        new.unlink(missing_ok=True)


def load(file: Path) -> dict[str, Any]:
    """What `save` wrote, or nothing if the file is not there."""
    try:
        content: dict[str, Any] = json.loads(file.read_bytes())
        version = content.pop("format_version")
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError):
        message = "this file is damaged; restore it, or remove it to go on without what it held"
    else:
        if version == FORMAT_VERSION:
            return content
        message = f"this file has format version {version}, from a later ETLRelay; upgrade"
    raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure", file=str(file)))


def _shown(path: Path) -> Path:
    return Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path
