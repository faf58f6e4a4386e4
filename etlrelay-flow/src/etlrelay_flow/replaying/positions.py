"""A replay shares the lock and the journal of its pipeline, but moves none of its positions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay_flow.plan import WRITE
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.outlet import Entry
from etlrelay_flow.publishing.positions.bookmarks import Bookmarks, Identify
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.mirrored import Mirrored


class Untouched(Bookmarks):
    """Stores the positions again just as they are."""

    def __init__(
        self, ledger: Ledger, identify: Identify, mirrored: Mirrored, *, from_start: bool
    ) -> None:
        super().__init__(ledger, identify, mirrored, from_start=True)
        # Rows that pass leave the rejects in the same publication, so there is no retry to detect.
        self.resuming = frozenset(ledger.sources)
        if ledger.state.delivered:
            message = "the last run was cut short after it had appended rows; run it again first"
            raise CommandError(ExitStatus.RUN, Diagnostic(message, "io-failure"))
        for output in (out for out in ledger.plan.datasets(WRITE) if out.id in ledger.sources):
            for other in ledger.other_pipelines(output.id):
                message = f"{output.title} also has the rejects of {other}; give each its own"
                raise CommandError(ExitStatus.RUN, output.place.diagnostic(message, "io-failure"))

    @property
    def state(self) -> State:
        return self._ledger.state

    def for_state(
        self, positions: Mapping[str, Any], publication: tuple[str, int]
    ) -> dict[str, Any]:
        return {}

    def for_output(self, entry: Entry, publication: tuple[str, int], rows: int) -> Entry:
        return replace(entry, keeps=[], also_keeps=self._ledger.stored_in(entry.dataset))
