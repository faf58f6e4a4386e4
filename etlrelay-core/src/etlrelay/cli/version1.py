"""Running and validating YAML version 1 from the command line."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from etlrelay.cli.progress import Counter, show_progress
from etlrelay.cli.session import Session
from etlrelay.config.errors import ConfigurationError
from etlrelay.config.pipeline_builder import PipelineBuilder, PipelineBuildError
from etlrelay.config.sql_engine_factory import SqlEngineFactory
from etlrelay.core import Batch, Describes, ExplainsErrors
from etlrelay.default_components import ComponentCatalog, create_default_component_catalog
from etlrelay.diagnostics import CommandError, ExitStatus, plural
from etlrelay.documents import Document
from etlrelay.hooks import Event
from etlrelay.pipeline import Pipeline

logger = logging.getLogger(__name__)


def validate(document: Document, session: Session) -> None:
    """Report every mistake in the file."""
    _validated_catalog(document, session)


def run(document: Document, session: Session) -> None:
    """Validate, build and run, then print the row counts."""
    catalog = _validated_catalog(document, session)
    builder = PipelineBuilder(
        catalog.source_registry,
        catalog.sink_registry,
        catalog.processor_registry,
        sql_engine_factory=catalog.sql_engine_factory,
    )
    try:
        pipeline = builder.build(document.data)
    except Exception as error:
        messages = map(document.error, session.explain(error).splitlines())
        raise CommandError(ExitStatus.CONFIGURATION, *messages) from error

    watch = _Watch(pipeline, session)
    started = time.monotonic()
    session.hooks.emit(Event("run_started", document.file))
    try:
        with _releasing(builder), show_progress([watch.read, watch.written]):
            watch.pipeline.run()
    except BaseException as error:
        message = watch.blame(error)
        session.hooks.emit(Event("run_failed", document.file, {"message": message}))
        if not isinstance(error, Exception):
            raise
        raise CommandError(ExitStatus.RUN, document.error(message)) from error

    read, written = watch.read.rows, watch.written.rows
    counts = {"rows_read": read, "rows_written": written}
    session.hooks.emit(Event("run_succeeded", document.file, counts))
    if not watch.read.batches:
        logger.warning(
            "the source has no rows, so nothing was written: any old output is unchanged"
        )
    elapsed = time.monotonic() - started
    session.say(f"{plural(read, 'row')} read, {plural(written, 'row')} written in {elapsed:.1f} s")


def _validated_catalog(document: Document, session: Session) -> ComponentCatalog:
    engines = SqlEngineFactory(session.secrets.getenv)
    catalog = create_default_component_catalog(sql_engine_factory=engines)
    try:
        catalog.config_validator.validate(document.data)
    except ConfigurationError as error:
        raise CommandError(ExitStatus.CONFIGURATION, *map(document.error, error.args[0])) from error
    return catalog


@contextmanager
def _releasing(builder: PipelineBuilder) -> Iterator[None]:
    try:
        yield
    finally:
        try:
            builder.close()
        except PipelineBuildError as error:
            # The rows are committed by now. Reporting failure would invite a second load.
            logger.warning("%s", error)


class _Watch:
    """A copy of a pipeline that counts rows and remembers which component raised what."""

    def __init__(self, pipeline: Pipeline, session: Session) -> None:
        self.read, self.written = Counter("read"), Counter("written")
        self._session = session
        self._raised: list[tuple[BaseException, str]] = []
        self.pipeline = Pipeline(
            self._wrap("source", pipeline.source),
            [self._wrap(f"processors[{n}]", one) for n, one in enumerate(pipeline.processors)],
            self._wrap("sink", pipeline.sink),
        )

    def _wrap(self, path: str, component: Any) -> "_Watched":
        if isinstance(component, ExplainsErrors):
            self._session.explainers.append(component.explain)
        place = f"{path}: {component.describe()}" if isinstance(component, Describes) else path
        return _Watched(self, place, component)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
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

    def __init__(self, watch: _Watch, place: str, component: Any) -> None:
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
