"""The journal of a publication, and the recovery of one that was cut short.

Outputs are committed in the journal's order. If none got that far, all are discarded. If any did,
the rest are finished. Either way can itself be cut short, and is then simply done again.
"""

import shutil
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import Context, Publication
from etlrelay.session import Session
from etlrelay.storage import rename
from etlrelay_arrow.tables import NeedsAllRows, SourceTable
from etlrelay_flow.findings import Place, blame
from etlrelay_flow.publishing.outlet import Entry, Outlet
from etlrelay_flow.publishing.store import FORMAT_VERSION, Store, load, save

ABOUT = "saved=about"
"""A key among a pipeline's positions.

It holds their `owner`, the `publication` that saved them as a run and a checkpoint, and the
identities of the `sources`. Those that are no longer read are `retired`, each with its `position`
and `identity`, in case they are put back. An output is `filled` once it has got a row. Format
version 1 has none of this.
"""


@dataclass(frozen=True)
class Journal:
    """A run's outputs. Only while `publishing` may any of them have been committed."""

    run: str
    entries: Sequence[Entry]
    publishing: bool = False
    fingerprint: str | None = None
    """Identifies the run's input, so that a retry is recognised: a hash, and then any back end."""
    positions: dict[str, Any] = field(default_factory=dict)
    hashes: int = 1
    """The format version of the fingerprint and the recipes."""
    copied: bool = False
    """Whether the outputs keep what it takes to finish without this journal."""

    @classmethod
    def load(cls, store: Store) -> "Journal | None":
        """The journal of an interrupted run, if there is one."""
        stored = load(store.journal, FORMAT_VERSION) or load(store.clearing, FORMAT_VERSION)
        if not stored:
            return None
        stored["publishing"] &= store.journal.exists()
        stored["entries"] = [Entry(**entry) for entry in stored["entries"]]
        return cls(**stored)

    def save(self, store: Store) -> None:
        save(store.journal, asdict(self), FORMAT_VERSION)

    def fill(self, outlet: Outlet, store: Store) -> None:
        """Give an output's publication its share of the positions, and of this journal."""
        [entry] = (entry for entry in self.entries if entry.dataset == outlet.entry.dataset)
        outlet.publication.positions.update(entry.share_of(self.positions))
        if self.copied and entry.critical:
            outlet.publication.journal.update(
                run=self.run,
                owner=asdict(store.owner),
                fingerprint=self.fingerprint,
                hashes=self.hashes,
                dataset=entry.dataset,
                load=entry.load,
                appended=[
                    other.dataset for other in self.entries if other.critical and other.appends
                ],
            )


@dataclass(frozen=True)
class State:
    """What one run leaves for the next."""

    positions: dict[str, Any] = field(default_factory=dict)
    delivered: dict[str, Any] = field(default_factory=dict)
    """The sinks that a run appended to, by dataset, if that run did not get to report success.
    With them are the other sinks of that run, some of which hold the rows that those refused."""
    fingerprint: str | None = None
    hashes: int = 1
    """The format version of the fingerprint and the recipes, as in the journal."""
    decided: dict[str, str] = field(default_factory=dict)
    """By source, when `state adopt` or `state reset` last set its position, as a run id."""

    @classmethod
    def load(cls, store: Store) -> "State":
        """The stored state, or that of a first run."""
        return cls(**load(store.state, FORMAT_VERSION))

    def save(self, store: Store) -> None:
        save(store.state, asdict(self), FORMAT_VERSION)

    def after(self, journal: Journal, published: Sequence[Outlet]) -> "State":
        """The state once the outputs of `journal` are published."""
        loads = {outlet.entry.dataset: outlet.entry.load for outlet in published}
        earlier = {} if ABOUT in journal.positions else self.positions
        state = self.delivering(loads, journal.fingerprint, journal.hashes)
        decided = {name: at for name, at in self.decided.items() if name not in journal.positions}
        return replace(state, positions=earlier | journal.positions, decided=decided)

    def delivering(self, loads: dict[str, Any], fingerprint: str | None, hashes: int) -> "State":
        """The state once `loads` are published for the input with this fingerprint."""
        same_input = self.delivered if self.fingerprint == fingerprint else {}
        delivered = same_input | loads if fingerprint else {}
        return replace(self, delivered=delivered, fingerprint=fingerprint, hashes=hashes)

    def with_nothing_to_retry(self) -> "State":
        """The state in which any input is a new load."""
        return replace(self, delivered={}, fingerprint=None)


def outlet_for(
    entry: Entry,
    sink: Any,
    shared: dict[str, dict[Hashable, Any]],
    store: Store,
    session: Session,
    place: Place,
) -> Outlet:
    """An outlet that may share a transaction with the others of its publication."""
    meeting = shared.setdefault(entry.publication, {})
    publication = Publication(entry.publication, store.name, shared=meeting)
    copy = store.work / f"{entry.dataset.encode().hex()[:200]}.rows"
    return Outlet(entry, sink, publication, copy, session, place)


@contextmanager
def tolerating(outlet: Outlet, session: Session, failed: Callable[[], None]) -> Iterator[None]:
    """Let the failure of an output that is not critical be a warning."""
    try:
        with outlet.blaming():
            yield
    except CommandError as error:
        failed()
        if outlet.entry.critical:
            raise
        for diagnostic in error.diagnostics:
            message = f"{diagnostic.message}; it is not critical, so the run goes on without it"
            session.notify(replace(diagnostic, message=message, severity="warning", excerpt=None))


def any_published(outlets: Sequence[Outlet]) -> bool:
    """Whether any critical output is committed. True also if none is critical."""
    critical = [outlet for outlet in outlets if outlet.entry.critical]
    return not critical or any(outlet.published() for outlet in critical)


def clear(outlets: Sequence[Outlet], store: Store, session: Session) -> None:
    """Remove everything that was staged, and then the journal."""
    if store.journal.exists():
        # First, or what is about to be removed would later be taken for published. A rename
        # works even on a full disk.
        rename(store.journal, store.clearing)
    for outlet in outlets:
        try:
            outlet.sink.forget(outlet.publication)
        except Exception as error:
            if outlet.entry.durable:
                message = f"{outlet.entry.title}: staged rows remain: {session.explain(error)}"
                session.notify(Diagnostic(message, "io-failure", "warning"))
    shutil.rmtree(store.work, ignore_errors=True)
    store.clearing.unlink(missing_ok=True)


def recover(store: Store, context: Context, session: Session) -> tuple[str, bool] | None:
    """Finish or undo an interrupted run, if any. Gives its id, and whether it was finished."""
    if (journal := Journal.load(store)) is None:
        return None
    try:
        with ExitStack() as stack:
            found = _outlets(journal, store, context, session)
            outlets = [stack.enter_context(closing(outlet)) for outlet in found]
            if finishing := journal.publishing and any_published(outlets):
                State.load(store).after(journal, _finish(outlets, session)).save(store)
    except CommandError as error:
        if isinstance(error.__cause__, FileExistsError):
            raise  # What is in the way would be so without the journal too.
        way_out = (
            f"run {journal.run} was interrupted while publishing, and has to be finished first. "
            f"Fix this and run again; or to give up its unpublished outputs, remove {store.journal}"
        )
        advice = Diagnostic(way_out, "io-failure")
        raise CommandError(ExitStatus.RUN, *error.diagnostics, advice) from error
    clear(outlets, store, session)
    return journal.run, finishing


def _outlets(
    journal: Journal, store: Store, context: Context, session: Session
) -> Iterator[Outlet]:
    shared: dict[str, dict[Hashable, Any]] = {}
    for entry in journal.entries:
        try:
            with blame(session, Place(), entry.title):
                here = replace(context, folder=store.project / entry.folder)
                sink = here.parse("sink", entry.config).build(here)
        except CommandError:
            if journal.publishing and entry.critical:
                raise
            continue  # Its plugin or variable is gone, and nothing depends on it.
        if entry.followed is not None:
            sink.follow(SourceTable(**entry.followed))
        outlet = outlet_for(entry, sink, shared, store, session, Place())
        journal.fill(outlet, store)
        yield outlet


def _finish(outlets: Sequence[Outlet], session: Session) -> list[Outlet]:
    """Commit what is left, and give the outputs that are now published."""
    published = _finish_together([outlet for outlet in outlets if outlet.entry.critical])
    for outlet in outlets:
        if not outlet.entry.critical:
            with tolerating(outlet, session, outlet.close):
                published += _finish_together([outlet])
    return published


def _finish_together(outlets: Sequence[Outlet]) -> list[Outlet]:
    # They may share a transaction, so all are asked, then all are staged, then all commit.
    lost = [outlet for outlet in outlets if not outlet.entry.durable and not outlet.published()]
    for outlet in lost:
        with outlet.blaming():
            try:
                outlet.prepare()
            except NeedsAllRows as reason:
                raise ValueError(f"it needs all of its source, since {reason}") from None
    for outlet in outlets:
        with outlet.blaming():
            if outlet in lost:
                outlet.commit()
            elif outlet.entry.durable:
                outlet.sink.complete(outlet.publication)
    return [outlet for outlet in outlets if outlet.published()]
