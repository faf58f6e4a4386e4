"""What makes a run doubt a position, and how it asks the user."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from etlrelay.diagnostics import CommandError, ExitStatus, plural
from etlrelay.plugins import Extent
from etlrelay_flow.findings import Severity
from etlrelay_flow.plan import Dataset
from etlrelay_flow.publishing.owner import class_in
from etlrelay_flow.publishing.positions.claims import Claim
from etlrelay_flow.publishing.positions.identity import SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.saved import Saved

RELOAD = "use --full-refresh --replace"

_SAVED_BY = {
    "profile": "under another profile",
    "gone": "which is no longer there",
    "copy": "which has the same steps",
}


@dataclass
class DoubtError(Exception):
    """A question for the user, with the case in which each answer is the right one."""

    source: Dataset
    problem: str
    adopt: str
    reset: str
    both: str
    """How to keep the two apart, if both may be wanted."""
    reloading: bool
    """Whether a reset would give other outputs their rows twice."""


@dataclass(frozen=True)
class Doubts:
    """Finds reasons to doubt one source's position, and words the errors that ask the user."""

    ledger: Ledger
    source: Dataset
    identity: SourceIdentity

    def check(self, saved: Saved) -> None:
        """DoubtError if the position in `saved` is of another source, or another pipeline."""
        if (was := saved.identity(self.source.id)) is None:
            return
        file = saved.about.get("owner", {}).get("file", "")
        namesake = file if file != self.ledger.store.owner.file and Path(file).is_file() else ""
        if (found := self.identity.compare(was)) in ("system", "name"):
            rename = f"rename this pipeline's file, since {namesake} has the same name"
            raise self._ask(
                f"{self.source.title} {self._difference(found, was)}",
                adopt="it is the same data, moved or restored",
                reset="it is other data",
                both=rename if namesake else "give each a profile of its own",
            )
        for change in self._changes(was):
            self.say(f"{self.source.title} goes on from its position, though {change}")
        recipes = {delivery.recipe for delivery in was.deliveries}
        edited = recipes.isdisjoint(delivery.recipe for delivery in self.identity.deliveries)
        if edited and not (file and self.ledger.store.owner.file):
            raise self._ask(
                f"a flow called {class_in(self.ledger.store.key)}, with other steps, has saved a "
                f'position for "{self.source.id}"',
                adopt="that was this one, before an edit",
                reset="this one replaces it",
                both="give their classes different names",
            )
        if namesake and (edited or was.location.absolute != self.identity.location.absolute):
            self.say(
                f"this pipeline goes on from the position of {namesake}, which has the same name "
                "and other steps or files; if both are in use, rename one"
            )

    def claimed(self, claim: Claim) -> DoubtError:
        """The error for a position under another name."""
        if claim.kind == "merged":
            return self._ask(
                f"{self.source.title} now covers files that {claim.output.title} has had from "
                f'"{claim.source}" of {claim.saved.pipeline}',
                adopt="they are to count as read",
                reset="they are to be read again",
                reloading=True,
            )
        if claim.kind == "source":
            what = "stream" if self._is_stream else "source"
            return self._ask(
                f'the saved position is of the {what} "{claim.source}", which is not read any more',
                adopt="this is the same one, renamed",
                reset="it is another",
            )
        return self._ask(
            f'{claim.output.title} has been getting the rows of "{claim.source}" from '
            f"{claim.saved.pipeline}, {_SAVED_BY[claim.kind]}",
            adopt="this pipeline takes its place",
            reset="this is another load",
        )

    def unknown_output(self, output: Dataset, problem: str) -> DoubtError:
        """The error for an output that may or may not have had the rows so far."""
        outputs = self.ledger.outputs_of[self.source.id]
        others = (other for other in outputs if other.id != output.id)
        return self._ask(
            problem,
            adopt="it was moved, or is to get only the new rows",
            reset="it is to get them all",
            reloading=any(other.appends and not self.ledger.is_empty(other) for other in others),
        )

    def say(self, message: str, severity: Severity = "warning") -> None:
        """Give a warning or a notice, at the source's place in the file."""
        self.ledger.session.notify(self.source.place.diagnostic(message, None, severity))

    @property
    def _is_stream(self) -> bool:
        return bool(self.source.source and self.source.source.traits.extent is Extent.ENDLESS)

    def _difference(self, found: str, was: SourceIdentity) -> str:
        if found == "system":
            return "is in another system than the one that its position was saved for"
        before = was.label or was.type
        if self._is_stream:
            return f"is another stream: the checkpoint has the offsets of the {before}"
        return (
            f"has a position that was saved for another table, path or parameter value ({before})"
        )

    def _changes(self, was: SourceIdentity) -> Iterator[str]:
        now, otherwise = self.identity, f"if it is other data, {RELOAD}"
        if now.compare(was) == "successor":
            yield f"it seems to have been moved, or to have failed over; {otherwise}"
        if not (was.verified or now.verified) and was.selection != now.selection:
            yield f"its options have changed; {otherwise}"
        for name in sorted(was.filters.keys() & now.filters.keys()):
            if was.filters[name] != now.filters[name]:
                yield (
                    f'its earlier rows were filtered by another value of "{name}"; '
                    "to load them for each value, give each a profile of its own"
                )

    def _ask(
        self, problem: str, *, adopt: str, reset: str, both: str = "", reloading: bool = False
    ) -> DoubtError:
        return DoubtError(self.source, problem, adopt, reset, both, reloading)


def stop(doubts: Sequence[DoubtError], ledger: Ledger) -> CommandError:
    """The error for the first doubt. Its advice covers every source with the same one."""
    first, store = doubts[0], ledger.store
    names = [doubt.source.id for doubt in doubts if doubt.adopt == first.adopt]
    only = names if len(names) < len(ledger.outputs_of) else []
    more = f" The same goes for {plural(len(names) - 1, 'other source')}." * (len(names) > 1)
    restart = f"read from the start: {store.command('reset', only)}"
    lines = [
        f"{first.problem}.{more} Nothing was written.",
        f"If {first.adopt}, go on where it was: {store.command('adopt', only)}",
        f"If {first.reset}, {f'reload every output: {RELOAD}' if first.reloading else restart}",
        *["Without --only, that is done for every table"] * (store.table is not None),
        *([f"To use both, {first.both}"] if first.both else []),
    ]
    placed = first.source.place.diagnostic("\n  ".join(lines), "position-conflict")
    return CommandError(ExitStatus.RUN, replace(placed, excerpt=None))
