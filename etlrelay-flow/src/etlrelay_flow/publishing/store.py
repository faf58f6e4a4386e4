"""What is kept on disk between runs: state, the journal, and run records.

.etlrelay/PIPELINE/PROFILE/
    lock            held while the pipeline runs
    state.json      the sources' positions, and what an interrupted run delivered
    journal.json    the publication in progress
    clearing.json   the same, once only its leftovers remain to be removed
    work/           its copies of rows, and of the keys of rejected ones
    scratch/        what the steps spill
    windows/        the rows of a stream's open windows
    runs/ID/        record.json, and any rejected rows that an error points to
    backfill.json   the days that a backfill has done, in the folder of PROFILE+backfill
    tables.lock     held while the tables run, if a dataset has `tables`
    tables.json     the tables that the last run found
    logs.json       what to warn of if the pipeline no longer follows its logs
    tables/NAME/    all of the above, for each of those tables
    tables/NAME+changes/   the same, for the outputs that append the changes of a log
"""

import json
import os
import re
import secrets
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.report import Report, Request
from etlrelay.storage import rename, sync_file, try_lock
from etlrelay_flow.arguments import STATE_FOLDER, project_folder
from etlrelay_flow.loading.compiled import CompiledFlow
from etlrelay_flow.publishing.owner import CHANGES, Owner, class_in, pipeline_name

FORMAT_VERSION = 2
"""Of the state and the journal. In version 1 positions have no identity, and the hashes of a retry
are those of `hashes_v1`. Run records and a scheduler's files are at version 1."""
KEPT_RUNS, _KEPT_FOR_A_TABLE = 200, 5
_TABLES = "tables"
_UNSAFE = re.compile(r"[%/\\\x00-\x1f]|^\.")

_RECORD = {
    **dict.fromkeys(("id", "pipeline", "status", "started"), str),
    **dict.fromkeys(("datasets", "steps"), dict),
    "profile": str | None,
    "seconds": int | float,
}


def new_run_id() -> str:
    """A unique id. Ids sort by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(3)}"


def publication_id(run: str, checkpoint: int) -> str:
    """The id of a run's publication at `checkpoint`. A finite run's only one has the run's id."""
    return f"{run}-c{checkpoint:09}" if checkpoint else run


class Store:
    """The folder of one pipeline under one profile."""

    def __init__(
        self,
        project: Path,
        key: str,
        profile: str | None,
        state_dir: str | None,
        file: Path | None = None,
        request: Request | None = None,
        table: str | None = None,
    ) -> None:
        self.project, self.key, self.name = project, key, pipeline_name(key, profile, table)
        self.profile, self.table = profile, table
        self.chosen_profile = profile
        """What the user gave, even if this is a store `apart`."""
        self.root = Path(state_dir) if state_dir else _shown(self.project / STATE_FOLDER)
        self.pipeline_folder = self.root / quote(self.key, safe="")
        own = "default" if profile is None else f"profile-{quote(profile, safe='')}"
        self.folder = self.pipeline_folder / own
        if table is not None:
            self.folder /= f"{_TABLES}/{_UNSAFE.sub(lambda found: f'%{ord(found[0]):02X}', table)}"
        self.state, self.journal = self.folder / "state.json", self.folder / "journal.json"
        self.clearing = self.folder / "clearing.json"
        self.work, self.scratch = self.folder / "work", self.folder / "scratch"
        self.windows = self.folder / "windows"
        self.owner = Owner(self.name, str(file or ""), str(project), str(self.folder.resolve()))
        self._request, self._is_default = request, not state_dir

    @classmethod
    def of_file(
        cls, file: str, profile: str | None, state_dir: str | None, request: Request | None = None
    ) -> "Store":
        """The store of a YAML file, whose key is its path in its project."""
        pipeline = Path(file).absolute()
        pipeline = pipeline.parent.resolve() / pipeline.name
        project = project_folder(pipeline.parent)
        key = pipeline.relative_to(project).as_posix()
        return cls(project, key, profile, state_dir, pipeline, request)

    @classmethod
    def of(cls, request: Request) -> "Store":
        """The store of the request's YAML file or Flow class."""
        document, rest = request.document, (request.profile, request.state_dir)
        if not isinstance(document, CompiledFlow):
            return cls.of_file(document.file, *rest, request)
        project, key, file = document.home()
        return cls(project, key, *rest, file, request)

    def for_table(self, table: str, *, absolute: bool = False) -> "Store":
        """The store of one of the pipeline's tables. `absolute`, it serves in any process."""
        root, file = str(self.root.resolve() if absolute else self.root), Path(self.owner.file)
        request = self._request and replace(self._request, report=Report())
        return Store(
            self.project,
            self.key,
            self.profile,
            root,
            file if self.owner.file else None,
            request,
            table,
        )

    def apart(self, purpose: str, state_dir: str | None = None) -> "Store":
        """A store for runs that leave our positions alone, by default in the same state folder."""
        profile = f"{self.profile or 'default'}+{purpose}"
        file = Path(self.owner.file) if self.owner.file else None
        root = state_dir or (None if self._is_default else str(self.root))
        store = Store(self.project, self.key, profile, root, file, self._request)
        store.chosen_profile = self.profile
        return store

    def other(self, folder: Path, project: Path | None = None) -> "Store":
        """The store in `folder`. Under --state-dir, only `project` tells where its pipeline is."""
        table = None
        if folder.parent.name == _TABLES and re.match("default$|profile-", folder.parents[1].name):
            folder, table = folder.parents[1], unquote(folder.name)
        root, key = folder.parents[1].resolve(), unquote(folder.parent.name)
        profile = None if folder.name == "default" else unquote(folder.name.partition("-")[2])
        project = project or (root.parent if self._is_default else None)
        file = project / key if project and not class_in(key) else None
        return Store(project or self.project, key, profile, str(root), file, table=table)

    def nearby(self, holding: str) -> list["Store"]:
        """Other stores with a file like `holding`, wherever another project file could put ours."""
        if self.table is not None:  # With many tables that would be slow. Their outputs tell.
            return []
        start = Path(self.owner.file).parent if not class_in(self.key) else Path.cwd()
        above = (start, *start.parents, self.project) if self._is_default else ()
        roots = {self.root.resolve(), *(folder / STATE_FOLDER for folder in above)}
        found = set[Path]()
        for root in roots:
            with suppress(OSError):  # It may be another user's.
                found |= {file.parent.resolve() for file in root.glob(f"*/*/{holding}")}
        return [self.other(folder) for folder in sorted(found - {Path(self.owner.state)})]

    def command(self, verb: str, sources: Sequence[str]) -> str:
        """The command or call that does `state adopt` or `state reset`, to show in a message."""
        request, flow = self._request, class_in(self.key)
        assert request is not None
        words = [self.key if flow else request.document.file]
        words += [f"--profile={request.profile}"] * (request.profile is not None)
        words += [f"--state-dir={request.state_dir}"] * bool(request.state_dir)
        words += [] if self.table is None else [f"--only={self.table.removesuffix(CHANGES)}"]
        words += [f"--source={source}" for source in sources]
        words += [f"--param={name}={value}" for name, value in request.parameters.items()]
        command = f"etlrelay state {verb} {shlex.join(words)}"
        if flow is None:
            return command
        call = f"{flow}.{verb}_state(profile{f', sources={list(sources)}' * bool(sources)})"
        return f"{call}, or {command}" if self.owner.file else call

    def create(self) -> None:
        """Make the folder, if it is not there."""
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / ".gitignore").write_text("*\n")
        # Rejected and spilled rows are as private as the data.
        self.folder.mkdir(0o700, parents=True, exist_ok=True)

    @contextmanager
    def locked(self, holder: str = "run of this pipeline", name: str = "lock") -> Iterator[None]:
        """Hold the pipeline's lock during the block; BlockingIOError if another run has it."""
        self.create()
        with (self.folder / name).open("ab") as lock:
            if not try_lock(lock):
                raise BlockingIOError(f"another {holder} is in progress; wait for it")
            yield

    @contextmanager
    def empty_scratch(self) -> Iterator[None]:
        """Provide an empty `scratch` folder during the block, and remove it afterwards."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        try:
            yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)

    def run_folder(self, run: str) -> Path:
        return self.folder / "runs" / run

    def run_folders(self) -> list[Path]:
        """The folders of the recorded runs, oldest first."""
        return sorted((self.folder / "runs").glob("*"))

    def records(self, notify: Callable[[Diagnostic], None]) -> Iterator[dict[str, Any]]:
        """The records of the runs, newest first."""
        files = (folder / "record.json" for folder in reversed(self.run_folders()))
        return read_records(files, notify)

    def prune(self) -> None:
        """Drop the oldest records."""
        for folder in self.run_folders()[
            : -(KEPT_RUNS if self.table is None else _KEPT_FOR_A_TABLE)
        ]:
            shutil.rmtree(folder, ignore_errors=True)


def save(file: Path, content: dict[str, Any], version: int = 1) -> None:
    """Replace `file` atomically and durably."""
    file.parent.mkdir(parents=True, exist_ok=True)
    new = file.with_suffix(".new")
    try:
        with new.open("wb") as stream:
            stream.write(json.dumps({"format_version": version, **content}).encode())
            sync_file(stream)
        rename(new, file)
    finally:
        new.unlink(missing_ok=True)


def load(file: Path, latest: int = 1) -> dict[str, Any]:
    """What `save` wrote in any version up to `latest`, or nothing if the file is not there."""
    try:
        content: dict[str, Any] = json.loads(file.read_bytes())
        version = content.pop("format_version")
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError):
        message = "this file is damaged; restore it, or remove it to go on without what it held"
    else:
        if version in range(1, latest + 1):
            return content
        message = f"this file has format version {version}, from a later ETLRelay; upgrade"
    raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure", file=str(file)))


def read_records(
    files: Iterable[Path], notify: Callable[[Diagnostic], None]
) -> Iterator[dict[str, Any]]:
    """The records that can be read. Any other is a warning, since history never stops a command."""
    for file in files:
        record = None
        with suppress(CommandError, OSError, RecursionError):
            record = load(file)
        if record and all(isinstance(record.get(k, ...), kind) for k, kind in _RECORD.items()):
            yield record
        elif os.path.lexists(file) or not os.access(file.parent, os.X_OK):
            message = "this record of a run cannot be read, and is left out; it may be removed"
            notify(Diagnostic(message, "io-failure", "warning", str(file)))


def _shown(path: Path) -> Path:
    return Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path
