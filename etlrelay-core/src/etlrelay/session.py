"""One invocation of the command: its plugins, its secrets, and all that it prints to stderr."""

import logging
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self

from etlrelay.diagnostics import CommandError, Diagnostic, printable
from etlrelay.hooks import Hooks
from etlrelay.installed import Offer, find_offers
from etlrelay.json_log import JsonLog
from etlrelay.security import Secrets

_logger = logging.getLogger("etlrelay.flow")
_DEBUG = {"level": "debug"}


class Session:
    """What every command shares. While it is entered, logs go to standard error, redacted."""

    def __init__(self) -> None:
        self.secrets = Secrets()
        """The secrets that have been read, which are masked in all that is printed."""
        self._explainers: list[Callable[[BaseException], str | None]] = []
        self.diagnostics: list[Diagnostic] = []
        """The warnings and notices so far."""
        self.stopping = threading.Event()
        """Set it, from any thread, to stop a flow at its next batch."""
        self._logger = logging.getLogger("etlrelay")
        self._handler = _Handler(self)
        self._json: JsonLog | None = None

    def __enter__(self) -> Self:
        self._level_before = self._logger.level
        # On the root logger, so that libraries' warnings are redacted too.
        logging.getLogger().addHandler(self._handler)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger().removeHandler(self._handler)
        self._logger.setLevel(self._level_before)
        if self._json is not None:
            self._json.write("\n")
            sys.stderr, self._json = self._json.stream, None

    @cached_property
    def offers(self) -> list[Offer]:
        """The entry points of the installed plugins."""
        return find_offers()

    @cached_property
    def hooks(self) -> Hooks:
        """The installed hooks."""
        return Hooks(self.offers)

    @property
    def debugging(self) -> bool:
        """Whether `--log-level debug` was given."""
        return self._handler.level == logging.DEBUG

    def set_log_level(self, name: str) -> None:
        """Apply `--log-level` to our own loggers only, since SQLAlchemy's would print queries."""
        self._logger.setLevel(name)
        self._handler.setLevel(name)

    def log_as_json(self) -> None:
        """Apply `--log-format json`, until the session ends."""
        if self._json is None:
            sys.stderr = self._json = JsonLog(sys.stderr, self.secrets.redact)

    def say(self, text: object, fields: Mapping[str, object] | None = None) -> None:
        """Print a line to standard error, without secrets. In a JSON log it has `fields` too."""
        if self._json is None:
            print(printable(self.secrets.redact(str(text))), file=sys.stderr)
        elif isinstance(text, Diagnostic):
            entry = self.record(text)
            self._json.record(str(entry.pop("severity")), text.message, entry)
        else:
            self._json.record("info", str(text), fields or {})

    def notify(self, diagnostic: Diagnostic) -> None:
        """Record and print a warning or a notice. A repeat of an earlier one is ignored."""
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)
            if self._handler.level <= logging.WARNING:
                self.say(diagnostic)

    def redacted(self, diagnostic: Diagnostic) -> Diagnostic:
        """A copy of `diagnostic` with the secrets in its message masked."""
        return replace(diagnostic, message=self.secrets.redact(diagnostic.message))

    def record(self, diagnostic: Diagnostic) -> dict[str, object]:
        """`diagnostic` as it appears in JSON."""
        place = {key: getattr(diagnostic, key) for key in ("file", "line", "column", "output")}
        return {
            "severity": diagnostic.severity,
            "code": diagnostic.code or diagnostic.severity,
            "message": self.secrets.redact(diagnostic.message),
            **{key: value for key, value in place.items() if value is not None},
        }

    def report(self, error: BaseException, *diagnostics: Diagnostic) -> None:
        """Print why a command failed."""
        cause = error.__cause__ if isinstance(error, CommandError) else error
        if self.debugging and cause is not None:
            self.say(self.traceback(cause), _DEBUG)
        for diagnostic in diagnostics:
            self.say(diagnostic)

    def consult(self, component: object) -> None:
        """Use `component` to word exceptions from now on, if it implements `ExplainsErrors`."""
        if callable(explain := getattr(component, "explain", None)):
            self._explainers.append(explain)

    def knows(self, error: BaseException) -> bool:
        """Whether a component passed to `consult` can explain `error`."""
        return any(explain(error) for explain in self._explainers)

    def explain(self, error: BaseException) -> str:
        """A printable message for `error`, with secrets masked."""
        text = next(filter(None, (explain(error) for explain in self._explainers)), None)
        if text is None and isinstance(error, OSError) and error.strerror:
            text = error.strerror + (f": {error.filename}" if error.filename else "")
        if text is None and (len(str(error).split()) < 2 or isinstance(error, LookupError)):
            text = f"{type(error).__name__}: {error}".removesuffix(": ")
        return self.secrets.redact(text or str(error))

    def traceback(self, error: BaseException) -> str:
        """The traceback of `error` and its causes. Only `error`'s own message is included."""
        import traceback

        lines = [f"{type(error).__name__}: {self.explain(error)}"]
        link: BaseException | None = error
        seen: list[BaseException] = []
        while link is not None and link not in seen:
            seen.append(link)
            frames = traceback.format_tb(link.__traceback__)
            ending = [] if link is error else [f"{type(link).__name__}, which led to:\n"]
            lines[:0] = ["Traceback (most recent call last):\n", *frames, *ending]
            link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        return "".join(lines)


class QuietSession(Session):
    """The session of a Python program or a worker. It logs what the command line would print."""

    def say(self, text: object, fields: Mapping[str, object] | None = None) -> None:
        """Log `text` at the level INFO, with secrets masked."""
        _logger.info("%s", self.secrets.redact(str(text)))

    def notify(self, diagnostic: Diagnostic) -> None:
        """Record and log a warning or a notice. A repeat of an earlier one is ignored."""
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)
            level = logging.WARNING if diagnostic.severity == "warning" else logging.INFO
            _logger.log(level, "%s", self.redacted(diagnostic))


class _Handler(logging.Handler):
    def __init__(self, session: Session) -> None:
        super().__init__(logging.WARNING)
        self._session = session

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            self._session.notify(Diagnostic(record.getMessage(), severity="warning"))
        else:
            level, message = record.levelname.lower(), record.getMessage()
            fields = {"level": level, "logger": record.name, **getattr(record, "fields", {})}
            is_json = self._session._json is not None
            self._session.say(message if is_json else f"{level}: {record.name}: {message}", fields)
        if self._session.debugging and record.exc_info and record.exc_info[1]:
            self._session.say(self._session.traceback(record.exc_info[1]), _DEBUG)
