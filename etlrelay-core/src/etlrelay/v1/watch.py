"""Counting a pipeline's rows, and telling which of its components failed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from etlrelay.core import Batch, Describes
from etlrelay.pipeline import Pipeline
from etlrelay.session import Session


@dataclass
class Counter:
    """The rows and batches that have passed one point of a run."""

    rows: int = 0
    batches: int = 0


class Watch:
    """Runs a pipeline with wrappers around its components. Exceptions pass through unchanged."""

    def __init__(self, session: Session) -> None:
        self.read, self.written = Counter(), Counter()
        self._session = session
        self._raised: list[tuple[BaseException, str]] = []

    def run(self, pipeline: Pipeline) -> None:
        """Run `pipeline`, counting from zero."""
        for counter in (self.read, self.written):
            counter.rows = counter.batches = 0
        self._raised.clear()
        source = self._wrap("source", pipeline.source)
        numbered = enumerate(pipeline.processors)
        processors = [self._wrap(f"processors[{n}]", processor) for n, processor in numbered]
        Pipeline(source, processors, self._wrap("sink", pipeline.sink)).run()

    def counts(self) -> list[tuple[str, int]]:
        return [("read", self.read.rows), ("written", self.written.rows)]

    def _wrap(self, path: str, component: Any) -> "_Watched":
        self._session.consult(component)
        place = f"{path}: {component.describe()}" if isinstance(component, Describes) else path
        return _Watched(self, place, component)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Remember that an exception from the block came through `place`."""
        try:
            yield
        except Exception as error:
            self._raised.append((error, place))
            raise

    def blame(self, error: BaseException) -> str:
        """Explain `error` under the name of the first component that it passed through."""
        places = [place for raised, place in self._raised if raised is error]
        return ": ".join([*places[:1], self._session.explain(error)])


class _Watched:
    def __init__(self, watch: Watch, place: str, component: Any) -> None:
        self._watch, self._place, self._component = watch, place, component

    def read(self) -> Self:
        with self._watch.at(self._place):
            self._batches: Iterator[Batch] = iter(self._component.read())
        return self

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        with self._watch.at(self._place):
            return _counted(next(self._batches), self._watch.read)

    def close(self) -> None:
        with self._watch.at(self._place):
            if callable(close := getattr(self._batches, "close", None)):
                close()

    def process(self, batch: Batch) -> Batch:
        with self._watch.at(self._place):
            result = self._component.process(batch)
            if not isinstance(result, Batch):
                raise TypeError(f"process() returned {type(result).__name__}, not a Batch")
            return result

    def write(self, batches: Iterable[Batch]) -> None:
        with self._watch.at(self._place):
            self._component.write(_counted(batch, self._watch.written) for batch in batches)


def _counted(batch: Batch, counter: Counter) -> Batch:
    counter.rows += batch.table.num_rows
    counter.batches += 1
    return batch
