"""The positions of one pipeline, as one place stores them.

They are a mapping from each source's id to its position. The other keys have an "=", which no id
has: the state of steps, a stream's layout, and `ABOUT`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from etlrelay_flow.publishing.journal import ABOUT
from etlrelay_flow.publishing.owner import Owner
from etlrelay_flow.publishing.positions.identity import SourceIdentity
from etlrelay_flow.publishing.store import Store, publication_id


@dataclass(frozen=True)
class Saved:
    """A pipeline's positions, as stored in the sink of the dataset `output`, or else in `store`."""

    pipeline: str
    positions: Mapping[str, Any]
    output: str | None = None
    store: Store | None = None

    @property
    def about(self) -> Mapping[str, Any]:
        return dict(self.positions.get(ABOUT, {}))

    @property
    def publication(self) -> str:
        """The id of the publication that saved them. Ids sort by time."""
        return publication_id(*self.about.get("publication", ("", 0)))

    @property
    def owner(self) -> Owner:
        """The pipeline that saved them. For a state folder that has moved, where it is now."""
        stored = Owner(**self.about.get("owner", {"name": self.pipeline}))
        moved = self.store and self.store.owner.state != stored.state
        return self.store.owner if self.store and moved else stored

    @property
    def sources(self) -> list[str]:
        """The ids of the sources that have a position, the retired ones last."""
        return [*(key for key in self.positions if "=" not in key), *self._retired]

    @property
    def is_filled(self) -> bool:
        """Whether the output has been given any row."""
        return bool(self.about.get("filled", True))

    def is_retired(self, source: str) -> bool:
        """Whether the last run did not read `source`."""
        return source in self._retired

    def position(self, source: str) -> Any:
        """The position of `source`, or None if it has none."""
        return self.positions.get(source, self._retired.get(source, {}).get("position"))

    def identity(self, source: str) -> SourceIdentity | None:
        retired = self._retired.get(source, {}).get("identity")
        stored = self.about.get("sources", {}).get(source, retired)
        return SourceIdentity.load(stored) if stored else None

    def retiring(self, sources: Collection[str]) -> dict[str, Any]:
        """The `retired` entry for the next publication, which no longer reads `sources`."""
        identities = {name: self.identity(name) for name in self.sources if name in sources}
        return {
            name: {"position": self.position(name), "identity": identity and identity.dump()}
            for name, identity in identities.items()
        }

    def without(self, keys: Collection[str]) -> "Saved":
        """A copy without these sources or steps."""

        def rest(mapping: Mapping[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in mapping.items() if key not in keys}

        lists = {key: rest(self.about.get(key, {})) for key in ("sources", "retired")}
        return replace(self, positions=rest(self.positions) | {ABOUT: {**self.about, **lists}})

    def with_source(self, source: str, position: Any, identity: SourceIdentity | None) -> "Saved":
        """A copy with this position and identity for `source`."""
        rest = self.without([source])
        sources = {**rest.about["sources"], **({source: identity.dump()} if identity else {})}
        about = {**rest.about, "sources": sources}
        return replace(self, positions={**rest.positions, source: position, ABOUT: about})

    @property
    def _retired(self) -> Mapping[str, Any]:
        return dict(self.about.get("retired", {}))
