"""What an unfinished publication has left in the outputs, seen without its journal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from etlrelay.plugins import Publication, StoresState
from etlrelay.session import Session
from etlrelay_flow.findings import blame
from etlrelay_flow.plan import WRITE, Dataset, Plan
from etlrelay_flow.publishing.owner import Owner
from etlrelay_flow.publishing.positions.saved import Saved


@dataclass(frozen=True)
class Leftovers:
    """What one unfinished publication has left in the outputs."""

    by_output: Mapping[str, Publication]
    """The publication as each output with leftovers reports it."""
    outputs: list[Dataset]
    """All the outputs that could have leftovers."""
    sinks: Mapping[str, Any]
    session: Session

    @classmethod
    def find(cls, plan: Plan, sinks: Mapping[str, Any], session: Session) -> list["Leftovers"]:
        """The leftovers of every pipeline in the plan's outputs, oldest first."""
        critical = (output for output in plan.datasets(WRITE) if output.critical)
        outputs = [output for output in critical if isinstance(sinks[output.id], StoresState)]
        found = defaultdict[str, dict[str, Publication]](dict)
        for output in outputs:
            with blame(session, output.place, output.title, sinks[output.id]):
                for publication in sinks[output.id].unfinished():
                    found[publication.id][output.id] = publication
        return [cls(found[name], outputs, sinks, session) for name in sorted(found)]

    @property
    def journal(self) -> Mapping[str, Any]:
        """What `Journal.fill` gave one of the outputs. Format version 1 gave nothing."""
        return next(iter(self.by_output.values())).journal

    @property
    def run(self) -> str:
        """The id of the run that left them."""
        return str(self.journal.get("run", self._bare.id))

    @property
    def owner(self) -> Owner:
        """The pipeline that left them."""
        return Owner(**self.journal.get("owner", {"name": self._bare.pipeline}))

    @property
    def has_positions(self) -> bool:
        """Whether any output is waiting to store positions."""
        return any(publication.positions for publication in self.by_output.values())

    def shown(self) -> list[Dataset]:
        """The outputs whose commit got as far as the destination."""
        return list(filter(self._is_committed, self.outputs))

    def complete(self, outputs: Iterable[Dataset]) -> None:
        """Finish the commits of `outputs`."""
        for output in outputs:
            with self._sink(output) as sink:
                sink.complete(self.by_output.get(output.id, self._bare))

    def forget(self) -> None:
        """Remove the leftovers from every output."""
        for output in self.outputs:
            with self._sink(output) as sink:
                sink.forget(self._bare)

    @property
    def _bare(self) -> Publication:
        publication = next(iter(self.by_output.values()))
        return Publication(publication.id, publication.pipeline)

    def _is_committed(self, output: Dataset) -> bool:
        bare = self._bare
        with self._sink(output) as sink:
            if output.id in self.by_output:
                return bool(sink.published(self.by_output[output.id]))
            # Asking a database waits for a commit that it is still carrying out.
            if output.sink and output.sink.traits.transactional and sink.published(bare):
                return True
            return Saved(bare.pipeline, sink.positions(bare.pipeline)).publication == bare.id

    @contextmanager
    def _sink(self, output: Dataset) -> Iterator[Any]:
        with blame(self.session, output.place, output.title, self.sinks[output.id]):
            yield self.sinks[output.id]
