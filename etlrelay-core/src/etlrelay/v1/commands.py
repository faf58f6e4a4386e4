"""Running and validating YAML version 1 from the command line."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from etlrelay.core import Guesses, Repeatable
from etlrelay.diagnostics import MOST_ERRORS, CommandError, ExitStatus, plural
from etlrelay.hooks import Event
from etlrelay.pipeline import Pipeline
from etlrelay.progress import show_progress
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay.sql_engines.factory import SqlEngineFactory
from etlrelay.v1.catalog import ComponentCatalog, create_default_component_catalog
from etlrelay.v1.errors import ConfigurationError
from etlrelay.v1.pipeline_builder import PipelineBuilder, PipelineBuildError
from etlrelay.v1.watch import Watch

logger = logging.getLogger("etlrelay.cli.version1")


def validate(request: Request, session: Session) -> None:
    """Report every mistake in the file."""
    _validated_catalog(request, session)


def run(request: Request, session: Session) -> None:
    """Validate, build and run, then print the row counts."""
    document = request.document
    catalog = _validated_catalog(request, session)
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

    watch = Watch(session)
    started = time.monotonic()
    session.hooks.emit(Event("run_started", document.file))
    try:
        with _releasing(builder), show_progress(watch.counts):
            _run_with_guessing(pipeline, watch)
    except BaseException as error:
        message = watch.blame(error)
        session.hooks.emit(Event("run_failed", document.file, {"message": message}))
        if not isinstance(error, Exception):
            raise
        raise CommandError(ExitStatus.RUN, document.error(message)) from error
    finally:
        request.report.datasets["source"] = {"rows_read": watch.read.rows}
        request.report.datasets["sink"] = {"rows_written": watch.written.rows}

    read, written = watch.read.rows, watch.written.rows
    counts = {"rows_read": read, "rows_written": written}
    session.hooks.emit(Event("run_succeeded", document.file, counts))
    if not watch.read.batches:
        message = "the source has no rows, so nothing was written: any old output is unchanged"
        logger.warning(message)
    elapsed = time.monotonic() - started
    session.say(f"{plural(read, 'row')} read, {plural(written, 'row')} written in {elapsed:.1f} s")


def _run_with_guessing(pipeline: Pipeline, watch: Watch) -> None:
    """Let the source guess types if the other components are repeatable; restart on failure."""
    source, rest = pipeline.source, [*pipeline.processors, pipeline.sink]
    repeatable = (isinstance(part, Repeatable) and part.repeatable for part in rest)
    if isinstance(source, Guesses) and all(repeatable):
        guessed = threading.Event()
        try:
            watch.run(Pipeline(source.guessing(guessed.set), pipeline.processors, pipeline.sink))
            return
        except Exception:
            # Whichever component failed, a wrongly guessed type may be why.
            if not guessed.is_set():
                raise
            logger.info("Starting over, with types taken from the whole input")
    watch.run(pipeline)


def _validated_catalog(request: Request, session: Session) -> ComponentCatalog:
    document = request.document
    if request.profile or request.parameters or request.full_refresh or request.backend:
        message = "version: --profile, --param, --full-refresh and --backend need a version 2 file"
        raise CommandError(ExitStatus.CONFIGURATION, document.error(message))
    if request.only or request.jobs:
        message = "version: --only and --jobs need a version 2 file"
        raise CommandError(ExitStatus.CONFIGURATION, document.error(message))
    getenv = session.secrets.getenv
    engines = SqlEngineFactory(getenv)
    catalog = create_default_component_catalog(sql_engine_factory=engines, getenv=getenv)
    try:
        catalog.config_validator.validate(document.data)
    except ConfigurationError as error:
        messages = error.args[0][:MOST_ERRORS]
        if more := len(error.args[0]) - len(messages):
            messages.append(f"and {plural(more, 'more mistake')}")
        raise CommandError(ExitStatus.CONFIGURATION, *map(document.error, messages)) from None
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
