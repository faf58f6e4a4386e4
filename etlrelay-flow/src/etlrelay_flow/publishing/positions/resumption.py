"""Where a source resumes.

A position is stored in the state folder, and also with the rows by each sink that can do so. The
sink's position wins, since it cannot be ahead of the rows or behind them. Where it is not certain
that a position is of this source and this destination, the run stops and asks.
"""

from collections.abc import Mapping
from itertools import filterfalse
from typing import Any

from etlrelay.diagnostics import CommandError, ExitStatus
from etlrelay_flow.plan import Dataset
from etlrelay_flow.publishing.positions.claims import Claim, find_claims
from etlrelay_flow.publishing.positions.doubts import RELOAD, Doubts
from etlrelay_flow.publishing.positions.identity import Delivery, SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.saved import Saved

Votes = Mapping[str, Saved | None]
"""By output, the saved positions that say how far it has got. None means the source's start."""


class Resumption:
    """Works out the position of one source."""

    def __init__(self, ledger: Ledger, source: str, identity: SourceIdentity) -> None:
        self._ledger, self._source, self._identity = ledger, source, identity
        self._doubts = Doubts(ledger, ledger.sources[source], identity)
        self._outputs = {output.id: output for output in ledger.outputs_of[source]}
        self._local = self._if_has_position(ledger.local)
        self._kept = {name: self._if_has_position(ledger.kept.get(name)) for name in self._outputs}
        self._emptied = [] if self._local else self._emptied_files()

    def position(self) -> Any:
        """Where to resume, or None for the start. Raises if an output might skip or repeat rows."""
        claims = list(
            filter(self._is_relevant, find_claims(self._ledger, self._source, self._identity))
        )
        for claim in (claim for claim in claims if claim.may_be_ours):
            raise self._doubts.claimed(claim)
        held = {name: self._held(output) for name, output in self._outputs.items()}
        votes = {name: saved for name, saved in held.items() if self._has_vote(name, saved)}
        if not votes:
            known = filter(None, (self._local, *held.values()))
            votes = {"": max(known, key=_recency, default=None)}
        for saved in filter(None, votes.values()):
            self._doubts.check(saved)
        if (position := self._agreed_position(votes)) is None:
            self._start_over()
        else:
            self._warn_of_new_outputs(held)
        for claim in claims:
            self._doubts.say(
                f'{claim.output.title} gets the rows of "{claim.source}" from '
                f"{claim.saved.pipeline} too; this pipeline has a position of its own, and reads "
                "them again"
            )
        return position

    def _if_has_position(self, saved: Saved | None) -> Saved | None:
        return saved if saved and saved.position(self._source) is not None else None

    def _is_relevant(self, claim: Claim) -> bool:
        """Whether the claim's output may have rows that our own positions do not account for."""
        ledger, output = self._ledger, claim.output
        if claim.kind in ("merged", "overlap"):
            return True
        if claim.kind == "same" or self._kept[output.id]:
            return False
        if claim.saved.output is not None:
            return bool(ledger.is_table(output) or self._local or not ledger.is_empty(output))
        # A table has a record of its own, unless it has been renamed.
        accounted = ledger.is_table(output) and (ledger.others(output) or ledger.is_empty(output))
        return not (self._local or accounted)

    def _emptied_files(self) -> list[Dataset]:
        """The files and folders whose rows are gone, unless any output still has its own."""
        ledger = self._ledger
        names = (name for name, kept in self._kept.items() if kept and kept.is_filled)
        filled = [self._outputs[name] for name in names]
        has_rows = any(ledger.is_table(output) or not ledger.is_empty(output) for output in filled)
        return [] if has_rows else filled

    def _held(self, output: Dataset) -> Saved | None:
        ledger, kept, local = self._ledger, self._kept[output.id], self._local
        if not ledger.is_table(output):
            if kept:  # Unless the rows and the state folder are both gone, as in a fresh start.
                return None if self._emptied else kept
            return local if local and self._has_delivered(local, output) else None
        if self._source in ledger.state.decided and not ledger.stores_state(output):
            return local  # Its sink could not be told of the decision.
        if local and not kept and output.appends and ledger.is_empty(output) is False:
            problem = (
                f'{output.title} has rows, but no record of getting them from "{self._source}"'
            )
            raise self._doubts.unknown_output(output, problem)
        return kept

    def _has_delivered(self, local: Saved, output: Dataset) -> bool:
        """False for an output that was added; DoubtError for one that took another's place."""
        destination = Delivery.of(self._ledger.plan, output).destination
        was = local.identity(self._source)
        if was is None or was.delivery_to(destination, may_have_moved=True):
            return True
        for old in (delivery.destination for delivery in was.deliveries):
            if not self._identity.delivery_to(old, may_have_moved=True):
                problem = f'the rows of "{self._source}" have gone to {old.relative} so far'
                raise self._doubts.unknown_output(output, f"{problem}, and not to {output.title}")
        return False

    def _has_vote(self, name: str, held: Saved | None) -> bool:
        output = self._outputs[name]
        if output.sink and output.sink.traits.replaces_slice:
            return False  # It is not written, and so falls behind, whenever there is nothing new.
        return self._ledger.is_table(output) or bool(held and (held.output or output.appends))

    def _agreed_position(self, votes: Votes) -> Any:
        positions = {name: vote and vote.position(self._source) for name, vote in votes.items()}
        ahead, *others = sorted(votes, key=lambda name: _recency(votes[name]), reverse=True)
        behind = [self._outputs[name] for name in others if positions[name] != positions[ahead]]
        if not behind:
            return positions[ahead]
        if all(positions[name] is None for name in votes if self._outputs[name].appends):
            return None  # The others can be given their rows again.
        message = (
            f'{behind[0].title} is behind dataset "{ahead}": they have been given the rows of '
            f'"{self._source}" up to different points, so one would skip or repeat some; to '
            f"reload both, {RELOAD}"
        )
        raise CommandError(ExitStatus.RUN, behind[0].place.diagnostic(message, "position-conflict"))

    def _start_over(self) -> None:
        ledger, start = self._ledger, f'"{self._source}" is read from its start'
        if self._emptied:
            empty = self._emptied[0].title
            self._doubts.say(f"{start}, since {empty} is empty, and its state folder gone")
        elif self._local or any(self._kept.values()):
            self._doubts.say(f"{start}, since an output has no record of it", "notice")
        elif self._source not in ledger.state.decided:
            for output in filter(self._has_unexplained_rows, self._outputs.values()):
                self._doubts.say(
                    f"{start}, and {output.title} has rows already; if they came from there, they "
                    f"will be doubled, and the way back is to {RELOAD}"
                )
        # Or else other pipelines would take an emptied file's next rows for their own.
        for output in filterfalse(ledger.is_table, self._outputs.values()):
            filled = [saved for saved in ledger.others(output) if saved.is_filled]
            for saved in filled if filled and ledger.is_empty(output) else ():
                ledger.write(Saved(saved.pipeline, {}, output.id))

    def _has_unexplained_rows(self, output: Dataset) -> bool:
        ledger = self._ledger
        kept = ledger.kept.get(output.id)
        explained = (kept and kept.positions) or ledger.others(output)
        return output.appends and not explained and ledger.is_empty(output) is False

    def _warn_of_new_outputs(self, held: Votes) -> None:
        for name, output in self._outputs.items():
            if output.appends and not (held[name] or self._kept[name]):
                self._doubts.say(
                    f'{output.title} has no record of "{self._source}", and gets only the rows '
                    f"that are new; for the earlier ones too, {RELOAD}"
                )


def _recency(saved: Saved | None) -> tuple[bool, str, bool]:
    """Sorts the newest last. With no publication id stored, an output's counts as the newer."""
    return saved is not None, saved.publication if saved else "", bool(saved and saved.output)
