"""What a position belongs to: which source, in which system, delivered to which destinations."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from etlrelay.plugins import Identity, Step
from etlrelay_flow.plan import Binding, Dataset, Plan
from etlrelay_flow.publishing.retrying.hashes import hashed, parameters_in, recipe

_WILDCARD = re.compile(r"[*?]+|\[.*?\]|\$\{.*?\}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Location:
    """Where a dataset is. A local one may move along with its pipeline, or stay behind."""

    absolute: str = ""
    relative: str = ""
    """The location relative to the pipeline's folder."""

    @classmethod
    def of(cls, dataset: Dataset, place: str) -> "Location":
        """The location of `place`: a path, a URL, or the words that name a table."""
        local = PurePath(place).is_absolute()
        return cls(place, os.path.relpath(place, dataset.folder.resolve()) if local else place)

    @property
    def is_gone(self) -> bool:
        """Whether it is local, and nothing is there any more."""
        folder = self._ends[0].rpartition("/")[0]
        return PurePath(self.absolute).is_absolute() and not os.path.lexists(folder)

    def overlaps(self, other: "Location") -> bool:
        """Whether the two could have a file in common, going by their literal starts and ends."""
        starts, ends = (sorted(pair, key=len) for pair in zip(self._ends, other._ends, strict=True))
        return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])

    @property
    def _ends(self) -> tuple[str, str]:
        start, *rest = _WILDCARD.split(self.absolute)
        return (start, rest[-1]) if rest else (f"{start}/", "")


@dataclass(frozen=True)
class Delivery:
    """One output of a source: its destination, and a hash of the steps that lead to it."""

    destination: Location
    recipe: str

    @classmethod
    def of(cls, plan: Plan, output: Dataset) -> "Delivery":
        assert output.sink is not None
        place = _pattern(output.sink) or str(output.sink.config["type"])
        return cls(Location.of(output, place), recipe(plan, output.id)[:16])


@dataclass(frozen=True)
class SourceIdentity:
    """The identity of a source that resumes, as it is stored beside its position."""

    type: str
    label: str
    system: str = ""
    name: str = ""
    selection: str = ""
    location: Location = Location()
    aliases: Sequence[str] = ()
    succeeds: Sequence[str] = ()
    verified: bool = True
    """Whether the source gave its own identity. If not, `selection` hashes all its options."""
    deliveries: Sequence[Delivery] = ()
    filters: Mapping[str, str] = field(default_factory=dict)
    """The parameters, other than dates, by which steps drop its rows."""

    @classmethod
    def of(
        cls, plan: Plan, source: Dataset, outputs: Sequence[Dataset], own: Identity | None
    ) -> "SourceIdentity":
        """Build it from the identity that the source gives, or else from its options."""
        assert source.source is not None
        binding, pattern = source.source, Location.of(source, _pattern(source.source))
        if own is None:
            told = Identity(name=pattern.relative, selection=hashed(sorted(binding.config.items())))
        else:
            told = (
                own if own.system else Identity(path=pattern.absolute, selection=pattern.relative)
            )
        steps = (node for output in outputs for node in plan.upstream(output.id))
        known = ((node, node.component) for node in steps if isinstance(node.component, Step))
        dropping = (node for node, step in known if step.rows == "filtered")
        filters = {k: v for k, v in parameters_in(plan, dropping).items() if not _DATE.match(v)}
        return cls(
            str(binding.config["type"]),
            binding.traits.label,
            told.system,
            told.name,
            told.selection,
            Location.of(source, told.path),
            list(told.aliases),
            list(told.succeeds),
            own is not None,
            [Delivery.of(plan, output) for output in outputs],
            filters,
        )

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> "SourceIdentity":
        """The inverse of `dump`."""
        pairs = ((entry["destination"], entry["recipe"]) for entry in stored["deliveries"])
        deliveries = [Delivery(Location(**place), hashed_steps) for place, hashed_steps in pairs]
        location = Location(**stored["location"])
        return cls(**{**stored, "location": location, "deliveries": deliveries})

    def dump(self) -> dict[str, Any]:
        return asdict(self)

    def compare(self, saved: "SourceIdentity") -> Literal["same", "successor", "system", "name"]:
        """Whether a position saved for `saved` is valid for this source; if not, what differs."""
        if self.type != saved.type:
            return "name"
        if self.verified != saved.verified:  # Its plugin has been upgraded, or downgraded.
            return "same"
        if self.name != saved.name:
            return "name"
        if self.system == saved.system:
            return "same"
        moved_along = saved.location.is_gone and saved.location.relative == self.location.relative
        return "successor" if moved_along or set(self.succeeds) & set(saved.aliases) else "system"

    def may_be(self, saved: "SourceIdentity") -> bool:
        """Whether the two could have rows in common."""
        if (found := self.compare(saved)) == "name":
            return False
        if self.location.absolute:
            return saved.location.is_gone or self.location.overlaps(saved.location)
        return found != "system"

    def reads_same_rows(self, saved: "SourceIdentity") -> bool:
        """Whether the two would give the same rows."""
        by_path = not self.system and self.location.absolute
        same_path = bool(by_path) and self.location.absolute == saved.location.absolute
        return (self.selection == saved.selection or same_path) and self.may_be(saved)

    def newly_covers(self, other: "SourceIdentity", was: "SourceIdentity") -> bool:
        """Whether it now covers files of `other` that its earlier identity, `was`, did not."""
        if self.system or other.system or not (self.location.absolute and other.location.absolute):
            return False
        return self.location.overlaps(other.location) and not was.location.overlaps(other.location)

    def delivery_to(self, destination: Location, *, may_have_moved: bool) -> Delivery | None:
        """The source's delivery to `destination`, if it has one."""
        for delivery in self.deliveries:
            old = delivery.destination
            if destination.absolute in (old.absolute, os.path.realpath(old.absolute)):
                return delivery
            if may_have_moved and old.relative == destination.relative:
                return delivery
        return None


def _pattern(binding: Binding) -> str:
    return binding.pattern or binding.traits.destination or ""
