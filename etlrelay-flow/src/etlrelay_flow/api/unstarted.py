"""Recording the run of a file that could not be read, or that has version 1."""

import re
from contextlib import suppress
from pathlib import Path

from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_flow.arguments import STATE_FOLDER, names_a_class, project_folder


def record(
    file: str,
    profile: str | None,
    state_dir: str | None,
    report: Report,
    error: BaseException | None,
    session: Session,
) -> None:
    """No state folder is made for it, unless it seems to be a flow."""
    with suppress(OSError):  # Its folder may not be ours to look into.
        has_folder = state_dir or (project_folder(Path(file).parent) / STATE_FOLDER).is_dir()
        if has_folder or (error is not None and _seems_a_flow(file)):
            # Imported late, since every run of version 1 comes by here.
            from etlrelay_flow.publishing.store import Store
            from etlrelay_flow.running.records import Record

            store = Store.of_file(file, profile, state_dir)
            Record(None, store, session, report, ago=report.seconds).end(error)


def _seems_a_flow(file: str) -> bool:
    return names_a_class(file) or bool(re.search(rb"\bversion: *2\b", Path(file).read_bytes()))
