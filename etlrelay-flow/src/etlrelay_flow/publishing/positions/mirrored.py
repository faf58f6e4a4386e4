"""The positions of the sources that feed mirrors.

Reading everything again always makes a mirror right. So where another run would stop and ask,
a mirror's source starts over.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from etlrelay.diagnostics import CommandError
from etlrelay_flow.publishing.positions.doubts import DoubtError
from etlrelay_flow.publishing.positions.identity import Delivery, SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.resumption import Resumption

_EDITED = "its steps, their parameters or a contract have changed"


@dataclass
class Mirrored:
    """Decides where each source resumes, with `sources` being those of mirrors."""

    sources: Collection[str] = ()
    restarted: dict[str, str] = field(default_factory=dict)
    """For each of them that is read from its start in this run, why."""
    asks: bool = False
    """Whether a doubt stops the run all the same. A log's slot would otherwise be left behind."""

    def position(self, ledger: Ledger, source: str, identity: SourceIdentity) -> Any:
        """As `Resumption.position`."""
        if source not in self.sources:
            return Resumption(ledger, source, identity).position()
        if source in self.restarted:
            return None
        if self.asks:
            with suppress(CommandError):
                Resumption(ledger, source, identity).position()
        mirrors = [output for output in ledger.outputs_of[source] if output.mirrors]
        saved = [ledger.kept.get(mirror.id) for mirror in mirrors]
        known = [kept.identity(source) if kept else None for kept in saved]
        # A mirror that keeps deleted rows would mix those of two sources, so its user is asked.
        may_start_over = all(mirror.replaces_all for mirror in mirrors)
        if may_start_over and not all(known):
            return self._restart(source, "the mirror has no saved position")
        edited = any(
            was
            and Delivery.of(ledger.plan, mirror).recipe not in (d.recipe for d in was.deliveries)
            for mirror, was in zip(mirrors, known, strict=True)
        )
        if edited and may_start_over:
            return self._restart(source, _EDITED)
        try:
            position = Resumption(ledger, source, identity).position()
        except (DoubtError, CommandError) as error:
            in_doubt = (
                isinstance(error, DoubtError) or error.diagnostics[0].code == "position-conflict"
            )
            if not (may_start_over and in_doubt):
                raise
            return self._restart(source, "the saved position may be that of another source")
        if edited or position is None or not all(known):
            return self._restart(source, _EDITED if edited else "it has no saved position")
        return position

    def _restart(self, source: str, why: str) -> None:
        self.restarted[source] = why
