"""Taking positions over from another name, or for a source that has moved; and forgetting them."""

import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from etlrelay.diagnostics import Diagnostic
from etlrelay_flow.publishing.journal import ABOUT, State
from etlrelay_flow.publishing.positions.claims import Claim, find_claims
from etlrelay_flow.publishing.positions.identity import SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.saved import Saved
from etlrelay_flow.publishing.store import Store, new_run_id
from etlrelay_flow.streaming.fitting import LAYOUT, step_keys


@dataclass(frozen=True)
class Found:
    """A saved position: where it is stored, and the id that its source has there."""

    saved: Saved
    source: str

    @property
    def position(self) -> Any:
        return self.saved.position(self.source)

    @property
    def identity(self) -> SourceIdentity | None:
        return self.saved.identity(self.source)


Place = str | None
"""An output that keeps positions, by its id; or None for the state folder."""


def take_over_own(ledger: Ledger, identities: Mapping[str, SourceIdentity]) -> Ledger:
    """Bring along what this very pipeline saved before a project file was added, or removed."""
    takeover, found = Takeover(ledger), False
    for source, identity in identities.items():
        found_claims = find_claims(ledger, source, identity)
        if claims := [claim for claim in found_claims if claim.kind == "same"]:
            takeover.take(source, claims)
            found = True
    if not found:
        return ledger
    takeover.save()
    message = f"the project's folder has changed; the positions are now in {ledger.store.folder}"
    ledger.session.notify(Diagnostic(message, severity="notice"))
    return ledger.anew()


class Takeover:
    """Moves positions to this pipeline: `take` or `adopt` each source, and then `save`.

    The new name gets everything before the old one loses anything, so if this is cut short it can
    be done again.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._own = {saved.output: saved for saved in (ledger.local, *ledger.kept.values())}
        self._taken: list[Found] = []
        self._given: dict[tuple[Place, str], tuple[Found, Any, SourceIdentity | None]] = {}

    def take(self, source: str, claims: Sequence[Claim]) -> None:
        """Move the positions as they are, each within the place that has it."""
        for place in self._places(source):
            if found := self._newest(place, source, claims):
                self._given[place, source] = found, found.position, found.identity
        self._taken += [Found(claim.saved, claim.source) for claim in claims]

    def adopt(
        self,
        source: str,
        identity: SourceIdentity,
        claims: Sequence[Claim],
        accept: Callable[[Sequence[Any]], Any],
    ) -> Found | None:
        """Assign the positions to `identity`, and give one to each place that has none.

        Outputs that are at different positions stay so. Gives the newest position.
        """
        merged = [Found(claim.saved, claim.source) for claim in claims if claim.kind == "merged"]
        claims = [claim for claim in claims if claim.kind != "merged"]
        held = {
            place: self._swap(place, source, identity) or self._newest(place, source, claims)
            for place in self._places(source)
        }
        if (newest := _latest(filter(None, held.values()))) is None:
            return None
        for place, found in held.items():
            if found or not self._is_empty_table(place, source):
                given = found or newest
                position = accept([part.position for part in (given, *merged)])
                self._given[place, source] = given, position, identity
        self._taken += [*filter(None, held.values()), *merged]
        self._taken += [
            Found(claim.saved, claim.source) for claim in claims if claim.kind == "same"
        ]
        return newest

    def save(self) -> None:
        ledger, ours = self._ledger, list(self._own.values())
        own = {place: self._without_taken(saved) for place, saved in self._own.items()}
        for (place, source), (found, position, identity) in self._given.items():
            with_steps = self._with_steps(own[place], source, found)
            own[place] = with_steps.with_source(source, position, identity)
        taken_from = (found.saved for found in self._taken)
        others = {id(saved): saved for saved in taken_from if saved not in ours}
        theirs = list(map(self._without_taken, others.values()))
        with ExitStack() as stack:
            for store in (saved.store for saved in theirs if saved.store):
                stack.enter_context(store.locked(f"run of {store.name}"))
                if store.windows.exists():
                    shutil.copytree(store.windows, ledger.store.windows, dirs_exist_ok=True)
            changed = [*(own[place] for place in {place for place, _ in self._given}), *theirs]
            # Outputs first: while the state folder lacks them, a run looks for what is left to do.
            for saved in sorted(changed, key=lambda saved: saved.store is not None):
                ledger.write(saved)
            for store in (saved.store for saved in theirs if saved.store and not saved.sources):
                if ledger.store.owner.standing(store.owner) in ("same", "gone"):
                    _absorb(store, ledger.store)

    def _places(self, source: str) -> list[Place]:
        outputs = (output.id for output in self._ledger.outputs_of[source])
        return [None, *(name for name in outputs if name in self._own)]

    def _is_empty_table(self, place: Place, source: str) -> bool:
        """Whether `place` is an empty table, which gets no position so that it gets every row."""
        ledger = self._ledger
        outputs = (output for output in ledger.outputs_of[source] if output.id == place)
        return any(ledger.is_table(output) and ledger.is_empty(output) for output in outputs)

    def _newest(self, place: Place, source: str, claims: Sequence[Claim]) -> Found | None:
        """The newest position for `place`. An output's own yields only to a `same` claim."""
        own = [found for found in [Found(self._own[place], source)] if found.position is not None]
        rivals = (
            Found(claim.saved, claim.source)
            for claim in claims
            if claim.saved.output == place and (claim.kind == "same" or not (own and place))
        )
        return _latest([*own, *rivals])

    def _swap(self, place: Place, source: str, identity: SourceIdentity) -> Found | None:
        """Where this source has traded ids with another, trade their positions too."""
        mine = Found(own := self._own[place], source)

        def is_this(found: Found) -> bool:
            was = found.identity
            return bool(was and identity.compare(was) == "same" and identity.reads_same_rows(was))

        if mine.position is None or is_this(mine):
            return None
        found = next(filter(is_this, (Found(own, name) for name in own.sources)), None)
        if found and found.source in self._ledger.outputs_of:
            self._given.setdefault((place, found.source), (mine, mine.position, mine.identity))
        return found

    def _without_taken(self, saved: Saved) -> Saved:
        return saved.without([found.source for found in self._taken if found.saved is saved])

    def _with_steps(self, own: Saved, source: str, found: Found) -> Saved:
        """Copy in the state of the steps, which belongs to the position that it was saved with."""
        saved, keys = found.saved, step_keys(self._ledger.plan)
        states = {k: v for k, v in saved.positions.items() if source in keys.get(k, ())}
        if layout := own.positions.get(LAYOUT) or saved.positions.get(LAYOUT):
            renamed = {} if found.source in self._ledger.sources else {found.source: source}
            streams = sorted(renamed.get(name, name) for name in layout["sources"])
            states[LAYOUT] = {**layout, "sources": streams}
        later = max(own, saved, key=lambda side: side.publication).about.get("publication", ("", 0))
        about = {**own.about, "publication": later, "owner": asdict(self._ledger.store.owner)}
        return replace(own, positions={**own.positions, **states, ABOUT: about})


def _latest(found: Iterable[Found]) -> Found | None:
    return max(found, key=lambda candidate: candidate.saved.publication, default=None)


def _absorb(old: Store, new: Store) -> None:
    """Move the run records of `old` to `new`, and remove its folder."""
    (new.folder / "runs").mkdir(exist_ok=True)
    for folder in old.run_folders():
        with suppress(OSError):
            shutil.move(folder, new.run_folder(folder.name))
    shutil.rmtree(old.folder)
    with suppress(OSError):
        old.pipeline_folder.rmdir()


def forget(ledger: Ledger, sources: Collection[str]) -> None:
    """Forget the positions of these sources, and the state of the steps after them."""
    steps = [key for key, feeding in step_keys(ledger.plan).items() if feeding & set(sources)]
    for saved in (*ledger.kept.values(), ledger.local):
        if set(sources) & set(saved.sources):
            ledger.write(saved.without([*sources, *steps]))


def note_decision(store: Store, sources: Collection[str]) -> None:
    """Record that the user has set these positions, so that the next run does not ask again."""
    state = State.load(store)
    replace(state, decided=state.decided | dict.fromkeys(sources, new_run_id())).save(store)
