"""Positions that were saved under another name, and that may be this pipeline's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from etlrelay_flow.plan import Dataset
from etlrelay_flow.publishing.owner import Standing
from etlrelay_flow.publishing.positions.identity import Delivery, SourceIdentity
from etlrelay_flow.publishing.positions.ledger import Ledger
from etlrelay_flow.publishing.positions.saved import Saved

Kind = Literal["same", "source", "profile", "gone", "copy", "neighbour", "merged", "overlap"]
"""
- `same`: this very pipeline saved it, under another project file. A run takes it over.
- `source`: this pipeline saved it, for a source of another id.
- `profile`: this pipeline saved it under another profile.
- `gone`: a pipeline saved it that is no longer there.
- `copy`: another pipeline saved it, which takes the same rows through the same steps.
- `neighbour`: another pipeline saved it, which is there and differs. It is not ours.
- `merged`: our path now covers files of a source that is no longer read. It adds to our own.
- `overlap`: our path now covers files of a source that is still read. It is not ours.
"""


@dataclass(frozen=True)
class Claim:
    """The position of `source` in `saved`, which may account for rows in `output`."""

    kind: Kind
    saved: Saved
    source: str
    output: Dataset

    @property
    def may_be_ours(self) -> bool:
        """Whether the user has to be asked."""
        return self.kind not in ("neighbour", "overlap")


def find_claims(ledger: Ledger, source: str, identity: SourceIdentity) -> list[Claim]:
    """The claims on `source`, newest first. Usually none if every place has our own position."""
    own = [ledger.local, *(ledger.kept.get(output.id) for output in ledger.outputs_of[source])]
    lacking = any(saved.position(source) is None for saved in own if saved)
    claims: list[Claim] = []
    for output in ledger.outputs_of[source]:
        claims += _claims(ledger, source, identity, output) if lacking else ()
        claims += _newly_covered(ledger, source, identity, output)
    decided = ledger.state.decided.get(source)
    claims = [claim for claim in claims if decided is None or claim.saved.publication > decided]
    return sorted(claims, key=lambda claim: claim.saved.publication, reverse=True)


def _newly_covered(
    ledger: Ledger, source: str, identity: SourceIdentity, output: Dataset
) -> Iterator[Claim]:
    own = ledger.kept.get(output.id, ledger.local)
    if (was := own.identity(source)) is None or was.selection == identity.selection:
        return
    for saved in (own, *ledger.others(output)):
        for old in saved.sources:
            if (other := saved.identity(old)) and identity.newly_covers(other, was):
                still_read = (
                    old in ledger.sources if saved is own else _standing(ledger, saved) != "gone"
                )
                yield Claim("overlap" if still_read else "merged", saved, old, output)


def _claims(
    ledger: Ledger, source: str, identity: SourceIdentity, output: Dataset
) -> Iterator[Claim]:
    delivery = Delivery.of(ledger.plan, output)
    for saved in filter(None, (ledger.kept.get(output.id), ledger.local)):
        if saved.position(source) is None and saved.identity(source) is None:
            for old in set(saved.sources) - ledger.plan.sources_of(output.id):
                if _may_be_renamed(ledger, identity, delivery, saved, old):
                    yield Claim("source", saved, old, output)
    for saved in (*ledger.others(output), *ledger.nearby):
        standing = _standing(ledger, saved)
        for old in saved.sources:
            if (was := saved.identity(old)) is None:
                kind = _without_identity(ledger, saved, standing, old, source, output)
            elif standing == "same" and old == source:
                kind = "same"
            else:
                # An output that has rows may have been renamed along with its pipeline.
                renamed = standing == "gone" and ledger.is_empty(output) is False
                anywhere = bool(saved.output) or (renamed and not ledger.others(output))
                kind = _with_identity(identity, delivery, was, standing, anywhere=anywhere)
            if kind is not None:
                yield Claim(kind, saved, old, output)


def _may_be_renamed(
    ledger: Ledger, identity: SourceIdentity, delivery: Delivery, saved: Saved, old: str
) -> bool:
    was, retired, unused = saved.identity(old), saved.is_retired(old), old not in ledger.sources
    if was is None:
        return unused and not retired
    if not (unused or was.delivery_to(delivery.destination, may_have_moved=True)):
        return False
    return identity.reads_same_rows(was) if retired else identity.may_be(was)


def _standing(ledger: Ledger, saved: Saved) -> Standing:
    """How the owner of `saved` relates to us. With none stored, go by its name's state folder."""
    namesakes = (near for near in ledger.nearby if near.pipeline == saved.pipeline and near.sources)
    owner = saved.owner if "owner" in saved.about or saved.store else next(namesakes, saved).owner
    return ledger.store.owner.standing(owner)


def _with_identity(
    identity: SourceIdentity,
    delivery: Delivery,
    was: SourceIdentity,
    standing: Standing,
    *,
    anywhere: bool,
) -> Kind | None:
    earlier = was.delivery_to(delivery.destination, may_have_moved=standing != "present")
    if not identity.may_be(was) or not (anywhere or earlier):
        return None
    if standing in ("same", "gone"):
        return "source" if standing == "same" else "gone"
    alike = identity.reads_same_rows(was) or was.location.is_gone
    if standing == "profile" and (alike or not identity.system):
        return "profile"
    deliveries = [earlier] if earlier else was.deliveries
    same_steps = any(old.recipe == delivery.recipe for old in deliveries)
    return "copy" if alike and same_steps else "neighbour"


def _without_identity(
    ledger: Ledger, saved: Saved, standing: Standing, old: str, source: str, output: Dataset
) -> Kind | None:
    """Classify a position of format version 1: it has a source id, but no identity.

    One in a state folder does not say its destination either.
    """
    if old != source:
        renamed = saved.position(source) is None and old not in ledger.sources
        telling = standing == "same" or (standing == "gone" and saved.output)
        return ("source" if standing == "same" else "gone") if renamed and telling else None
    if standing == "same":
        return "same"
    if saved.output is None and (standing == "present" or ledger.is_empty(output)):
        return None
    return "neighbour" if standing == "present" else standing
