"""Whether a run repeats one that was cut short after it had appended rows.

That is known only once all of the input is read and hashed. Until then, the outputs that may have
their rows already are held back: their rows wait on disk.
"""

from collections.abc import Collection, Mapping
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import REJECTED, StoresState
from etlrelay_flow.plan import WRITE, Plan
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.outlet import Outlet
from etlrelay_flow.publishing.retrying.hashes import VERSION, Fingerprint


class RestartRun(Exception):  # noqa: N818
    """A run held its rows back as if it were a retry, and has to start over now that it is not."""


def hash_version(state: State) -> int:
    """The format version of this run's hashes: a retry uses that of the interrupted run."""
    return state.hashes if state.delivered else VERSION


def require_whole_retry(plan: Plan, state: State) -> None:
    """Raise CommandError if a run of only some flows would forget what others have delivered."""
    if state.delivered.keys() - {output.id for output in plan.datasets(WRITE)}:
        message = (
            "the last run was cut short after it had appended rows; run it once without --only"
        )
        raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure"))


class RetryCheck:
    """For one publication: `holds_back` before any row moves, and `delivered` after the last."""

    def __init__(
        self,
        plan: Plan,
        outlets: Mapping[str, Outlet],
        state: State,
        resuming: Collection[str],
        backend: str,
        *,
        live: bool,
    ) -> None:
        self._state, self._resuming = state, resuming
        self._sources = {name: plan.sources_of(name) for name in outlets}
        could_double = {
            name
            for name, outlet in outlets.items()
            if outlet.entry.appends and not self._sources[name] <= set(resuming)
        }
        self._maybe_delivered = {name for name in could_double if self._has_its_load(outlets[name])}
        self._after_those = _after_refusals(plan, self._maybe_delivered, outlets)
        self._maybe_delivered |= {n for n in self._after_those if self._has_its_load(outlets[n])}
        # A stream has no retry to recognise: its positions keep it from giving a row twice.
        self._fingerprint = None
        if could_double and not live:
            self._fingerprint = Fingerprint(plan, resuming, hash_version(state), backend)
        self.digests = self._fingerprint.digests if self._fingerprint else {}

    def holds_back(self, dataset: str) -> bool:
        """Whether an output's rows have to wait on disk."""
        return dataset in self._maybe_delivered or dataset in self._after_those

    def fingerprint(self, positions: Mapping[str, Any]) -> str | None:
        """A hash of the run's input; None unless a rerun could double rows."""
        return self._fingerprint.value(positions) if self._fingerprint else None

    def delivered(
        self, fingerprint: str | None, positions: Mapping[str, Any], pending: Collection[str]
    ) -> list[str]:
        """The `pending` outputs that have the rows of this input already; or RestartRun."""
        before = self._state.positions
        moved = {name for name in self._resuming if positions.get(name) != before.get(name)}
        repeated = {name for name, sources in self._sources.items() if not sources & moved}
        if fingerprint != self._state.fingerprint:
            if any(map(self.holds_back, pending)):
                _require_same_backend(self._state.fingerprint, fingerprint)
            repeated.clear()
        if self._after_those - repeated:
            raise RestartRun
        return [name for name in pending if name in repeated & self._maybe_delivered]

    def _has_its_load(self, outlet: Outlet) -> bool:
        """Whether the output still has the interrupted run's rows.

        A table does not if it was emptied or dropped after the crash, or is in a new database.
        """
        entry, sink = outlet.entry, outlet.sink
        if entry.load not in self._state.delivered.values():
            return False
        if entry.durable or not (entry.critical and isinstance(sink, StoresState)):
            return True
        with outlet.blaming():
            return not sink.is_empty()


def _after_refusals(plan: Plan, held: Collection[str], outputs: Collection[str]) -> set[str]:
    """The outputs after a held-back sink's rejects: it rejects no row, so their rows are wrong."""
    writes = (node for node in plan.nodes if node.kind == WRITE and REJECTED in node.consumed)
    routing = {node.id for node in writes if node.dataset and node.dataset.id in held}
    return {name for name in outputs if routing & {node.id for node in plan.upstream(name)}}


def _require_same_backend(earlier: str | None, fingerprint: str | None) -> None:
    then, now = ((text or "").partition(" ")[2] for text in (earlier, fingerprint))
    if then != now:
        message = (
            "the last run was cut short after it had appended rows, and only its own back end "
            f"can tell whether these are the same; run once with --backend {then or 'local'}"
        )
        raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure"))
