"""`--metrics-file`: a run's figures in Prometheus's text format."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etlrelay.diagnostics import Diagnostic
from etlrelay.hooks import Event
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay.storage import try_lock

_GAUGES = {
    "run_in_progress": "1 while a stream runs. It stays 1 if the stream is killed.",
    "run_success": "1 if the last run or checkpoint succeeded, and 0 if the run failed.",
    "run_duration_seconds": "How long the last run took.",
    "run_warnings": "How many warnings the last run gave.",
    "last_run_timestamp_seconds": "When the last run ended, or its last checkpoint was made.",
    "last_success_timestamp_seconds": "When a run or a checkpoint last succeeded.",
    "rows_read": "The rows that the last run read from a dataset.",
    "rows_written": "The rows that the last run published to a dataset.",
    "rows_rejected": "The rows that a step rejected in the last run.",
    "lag_rows": "The messages of a topic that are still unread.",
    "lag_bytes": "The bytes of a database's log that are still unread.",
    "table_success": "1 if a table succeeded in the last run, and 0 if not.",
}
_LAST_SUCCESS = "last_success_timestamp_seconds"
_LOCK_TRIES = 500

Sample = tuple[str, dict[str, str], float]


@contextmanager
def measured(
    file: Path, pipeline: str, profile: str | None, report: Report, session: Session
) -> Iterator[None]:
    """Update `file` at each checkpoint of the run in the block, and at its end."""

    def update(*, success: bool, running: bool = False) -> None:
        warnings = sum(found.severity == "warning" for found in session.diagnostics)
        state = {"run_in_progress": running, "run_success": success, "run_warnings": warnings}
        state |= {"last_run_timestamp_seconds": int(time.time())}
        state |= {_LAST_SUCCESS: int(time.time())} if success else {}
        samples = [*((name, {}, int(value)) for name, value in state.items()), *_figures(report)]
        try:
            _update(file, {"pipeline": pipeline, "profile": profile or ""}, samples, session)
        except OSError as error:  # Monitoring never stops a load.
            message = f"the metrics were not written: {session.explain(error)}"
            session.notify(Diagnostic(message, "io-failure", "warning", str(file)))

    def listen(event: Event) -> None:
        if event.kind == "checkpoint":
            failed = any(table["status"] == "failed" for table in report.tables.values())
            update(success=not failed, running=True)

    session.hooks.listeners.append(listen)
    try:
        yield
    except BaseException:
        update(success=False)
        raise
    else:
        update(success=True)
    finally:
        session.hooks.listeners.remove(listen)


def _figures(report: Report) -> Iterator[Sample]:
    yield "run_duration_seconds", {}, report.seconds
    for name, entry in report.datasets.items():
        yield from ((key, {"dataset": name}, entry[key]) for key in _GAUGES if key in entry)
    for name, step in report.steps.items():
        if "rejected" in step["rows_out"]:
            yield "rows_rejected", {"step": name}, step["rows_out"]["rejected"]
    for name, table in report.tables.items():
        yield "table_success", {"table": name}, int(table["status"] == "succeeded")


def _update(file: Path, own: dict[str, str], samples: list[Sample], session: Session) -> None:
    """The lines of other pipelines stay, and so does the last success if there is no new one."""

    def labels(pairs: dict[str, str]) -> str:
        return ",".join(f'{key}="{_escaped(session.secrets.redact(pairs[key]))}"' for key in pairs)

    new = [f"etlrelay_{name}{{{labels(own | more)}}} {value}" for name, more, value in samples]
    stays = () if _named(new, _LAST_SUCCESS) else (f"etlrelay_{_LAST_SUCCESS}{{",)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.with_name(f".{file.name}.lock").open("ab") as lock:
        for _ in range(_LOCK_TRIES):
            if try_lock(lock):
                break
            time.sleep(0.01)
        else:
            raise BlockingIOError("another run keeps the file locked")
        old = file.read_text("utf-8", "replace").split("\n") if file.exists() else []
        if any(line and not line.startswith(("etlrelay_", "# ")) for line in old):
            raise FileExistsError("the file holds something else; name another one")
        kept = [line for line in old if f"{{{labels(own)}" not in line or line.startswith(stays)]
        text = ""
        for name, about in _GAUGES.items():
            if lines := sorted(_named([*kept, *new], name)):
                text += f"# HELP etlrelay_{name} {about}\n# TYPE etlrelay_{name} gauge\n"
                text += "".join(f"{line}\n" for line in lines)
        (staged := file.with_name(f".{file.name}.new")).write_text(text, "utf-8", "replace")
        staged.replace(file)


def _named(lines: list[str], name: str) -> list[str]:
    return [line for line in lines if line.startswith(f"etlrelay_{name}{{")]


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
