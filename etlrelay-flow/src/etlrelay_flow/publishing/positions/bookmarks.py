"""What a run starts from, and what each of its publications stores."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

from etlrelay.diagnostics import CommandError, ExitStatus
from etlrelay.plugins import Identity
from etlrelay_flow.plan import WRITE, Dataset
from etlrelay_flow.publishing.journal import ABOUT, State
from etlrelay_flow.publishing.outlet import Entry
from etlrelay_flow.publishing.positions.adopting import take_over_own
from etlrelay_flow.publishing.positions.doubts import DoubtError, stop
from etlrelay_flow.publishing.positions.identity import Delivery, SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.mirrored import Mirrored
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.streaming.fitting import LAYOUT, states_of_steps, step_keys

Identify = Callable[[Dataset], Identity | None]


class Bookmarks:
    """The positions of one run. Raises CommandError on creation if any is in doubt."""

    def __init__(
        self, ledger: Ledger, identify: Identify, mirrored: Mirrored, *, from_start: bool
    ) -> None:
        self._mirrored = mirrored
        sources = ((ledger.sources[name], outputs) for name, outputs in ledger.outputs_of.items())
        self._identities = {
            source.id: SourceIdentity.of(ledger.plan, source, outputs, identify(source))
            for source, outputs in sources
        }
        self._ledger = ledger if from_start else take_over_own(ledger, self._identities)
        self._step_keys = step_keys(ledger.plan)
        self.resuming = frozenset(self._identities)
        self.start: dict[str, Any] = {} if from_start else self._start()
        """The position of each source, and the state of each step, when the run starts."""
        self._filled = {
            name
            for name, saved in self._ledger.kept.items()
            if saved.is_filled and ledger.plan.sources_of(name) & self.resuming & self.start.keys()
        }

    @property
    def state(self) -> State:
        """The state that the run starts from."""
        return replace(self._ledger.state, positions=self.start)

    def for_state(
        self, positions: Mapping[str, Any], publication: tuple[str, int]
    ) -> dict[str, Any]:
        """The positions as the state folder stores them."""
        local = self._ledger.local
        if self._ledger.plan.is_part:  # The steps of the other flows keep their state.
            steps = {key: at for key, at in local.positions.items() if "=" in key and key != ABOUT}
            positions = {**steps, **positions}
        if not (self._identities or local.about):
            return dict(positions)
        return {**positions, ABOUT: self._about(local, self._identities, publication, positions)}

    def for_output(self, entry: Entry, publication: tuple[str, int], rows: int) -> Entry:
        """`entry`, with its share of the positions: its sources, and the steps after them."""
        ledger = self._ledger
        if (kept := ledger.kept.get(entry.dataset)) is None:
            return replace(entry, keeps=[])
        output = {dataset.id: dataset for dataset in ledger.plan.datasets(WRITE)}[entry.dataset]
        sources, delivery = ledger.plan.sources_of(output.id), Delivery.of(ledger.plan, output)
        own = {
            name: replace(identity, deliveries=[delivery])
            for name, identity in self._identities.items()
            if name in sources
        }
        steps = [key for key, feeding in self._step_keys.items() if feeding & own.keys()]
        self._filled |= {output.id} if rows else set()
        about = self._about(kept, own, publication, own) | {"filled": output.id in self._filled}
        return replace(entry, keeps=[*own, *steps, LAYOUT], also_keeps={ABOUT: about})

    def require_declared(self, positions: Mapping[str, Any]) -> None:
        """CommandError if a source resumes without saying so, and an output would lose rows."""
        ledger = self._ledger
        for name in (ledger.sources.keys() - self.resuming) & positions.keys():
            source = ledger.sources[name]
            assert source.source is not None
            if positions[name] == self.start.get(name):
                continue
            kind = source.source.config["type"]
            installed = (offer for offer in ledger.session.offers if offer.kind == "source")
            offers = (offer for offer in installed if offer.name == kind)
            fault = (
                f'{source.title}: the source "{kind}" of {next(offers).distribution} gives a '
                "position to resume from, but its traits do not say Extent.PARTIAL"
            )
            if output := self._needing_all(name):
                message = f"{fault}; from its second run on, {output.title} would lose rows"
                placed = source.place.diagnostic(message, "unbounded")
                raise CommandError(ExitStatus.CONFIGURATION, placed)
            message = (
                f"{fault}, so that position is kept only in the state folder, and never checked"
            )
            ledger.session.notify(source.place.diagnostic(message, "unbounded", "warning"))

    def _start(self) -> dict[str, Any]:
        ledger, local = self._ledger, self._ledger.local
        start, doubts = {}, []
        for name, identity in self._identities.items():
            try:
                start[name] = self._mirrored.position(ledger, name, identity)
            except DoubtError as doubt:
                doubts.append(doubt)
        if doubts:
            raise stop(doubts, ledger)
        stored = [saved.positions for saved in (local, *ledger.kept.values())]
        undeclared = {
            name: local.positions.get(name)
            for name in ledger.sources.keys() - self.resuming
            if local.identity(name) is None and not self._needing_all(name)
        }
        sources = {name: at for name, at in (undeclared | start).items() if at is not None}
        return sources | states_of_steps(ledger.plan, start, stored)

    def _needing_all(self, source: str) -> Dataset | None:
        """An output that would lose rows if `source` gave only its new ones."""
        plan = self._ledger.plan
        for output in plan.datasets(WRITE):
            if (output.replaces_all or not output.critical) and source in plan.sources_of(
                output.id
            ):
                return output
        return None

    def _about(
        self,
        before: Saved,
        identities: Mapping[str, SourceIdentity],
        publication: tuple[str, int],
        current: Mapping[str, Any],
    ) -> dict[str, Any]:
        # In format version 1 each table had the positions of all the others' sources too.
        unread = [
            name
            for name in before.sources
            if name not in {*current, *identities}
            and (before.identity(name) or name not in self._ledger.sources)
        ]
        return {
            "owner": asdict(self._ledger.store.owner),
            "publication": publication,
            "sources": {name: identity.dump() for name, identity in identities.items()},
            "retired": before.retiring(unread),
        }
