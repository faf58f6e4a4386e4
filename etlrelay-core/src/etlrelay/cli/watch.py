"""Counting a pipeline's rows, and telling which of its components failed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from etlrelay.cli.progress import Counter
from etlrelay.cli.session import Session
from etlrelay.core import Batch, Describes, ExplainsErrors
from etlrelay.pipeline import Pipeline


class Watch:
    """Runs pipelines through stand-ins for their components. Exceptions pass unchanged."""

    def __init__(self, session: Session) -> None:
        self.read, self.written = Counter("read"), Counter("written")
        self._session = session
        self._raised: list[tuple[BaseException, str]] = []

    def run(self, pipeline: Pipeline) -> None:
        """Run `pipeline`, counting from zero."""
        for counter in (self.read, self.written):
            counter.rows = counter.batches = 0
        self._raised.clear()
        Pipeline(
            self._wrap("source", pipeline.source),
            [self._wrap(f"processors[{n}]", one) for n, one in enumerate(pipeline.processors)],
            self._wrap("sink", pipeline.sink),
        ).run()

    def _wrap(self, path: str, component: Any) -> "_Watched":
        if isinstance(component, ExplainsErrors):
            self._session.explainers.append(component.explain)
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
    """Stands in for a source, a processor or a sink."""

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
    counter.add(batch.table.num_rows)
    return batch
