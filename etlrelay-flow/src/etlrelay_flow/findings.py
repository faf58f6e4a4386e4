"""Places in pipeline files, and the mistakes found at them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from etlrelay.diagnostics import (
    MOST_ERRORS,
    CommandError,
    Diagnostic,
    ExitStatus,
    KeyPath,
    Problem,
    dotted,
    no_such,
)
from etlrelay.documents import Document
from etlrelay.security import mask_credentials
from etlrelay.session import Session

Severity = Literal["error", "warning", "notice"]

_SIGNS_OF_A_BUG = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError, NameError),
    *(NotImplementedError, RecursionError, StopIteration, TypeError),
)
_LONGEST_EXCERPT = 200
_MAY_HOLD_A_SECRET = re.compile(r"://|_env\b|\benv:|passw|secret|token", re.IGNORECASE)


class CodeDocument(Document):
    """A document that was made from Python, and not read from YAML."""


@dataclass(frozen=True)
class Place:
    """A value in a file; or with no document, something named on the command line."""

    document: Document | None = None
    """The file."""
    path: KeyPath = ()
    """The keys that lead to the value."""
    used_at: "Place | None" = None
    """For a value under `steps`: the `use` that has brought it into a flow."""

    def at(self, *parts: str | int) -> "Place":
        """The place of a value nested inside this one."""
        return Place(self.document, (*self.path, *parts), self.used_at)

    @property
    def line(self) -> int | None:
        """The line on which the value starts."""
        return self.document.locate(self.path)[0] if self.document else None

    @property
    def in_python(self) -> bool:
        """Whether the value is in a Python class, so that advice on YAML would not help."""
        return isinstance(self.document, CodeDocument)

    def diagnostic(
        self, message: str, code: str | None, severity: Severity = "error", *, in_key: bool = False
    ) -> Diagnostic:
        """A diagnostic at this place. An error quotes the line, unless it may hold a secret."""
        if self.document is None:
            return Diagnostic(message, code, severity)
        line, column = self.document.locate(self.path, in_key=in_key)
        text = "".join(self.document.text.split("\n")[line - 1 : line]).rstrip()
        hidden = _MAY_HOLD_A_SECRET.search(text) or mask_credentials(text) != text
        hidden = hidden or any(str(part).endswith("env") for part in self.path)
        shown = severity == "error" and not hidden and len(text) <= _LONGEST_EXCERPT
        excerpt = text if shown and text.isprintable() else None
        file, uses = self.document.file, ", from ".join(self._uses())
        message += f' (in "{self.path[1]}", used at {uses})' if uses else ""
        return Diagnostic(message, code, severity, file, line, column, excerpt, self.path)

    def _uses(self) -> Iterator[str]:
        if (use := self.used_at) and use.document:
            line, column = use.document.locate(use.path)
            yield f"{use.document.file}:{line}:{column}"
            yield from use._uses()


class Findings:
    """Collects mistakes, so that all are reported at once."""

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        """All so far, in the order found."""

    def add(
        self,
        place: Place,
        message: str,
        code: str = "invalid-option",
        severity: Severity = "error",
        *,
        in_key: bool = False,
    ) -> None:
        """Record a mistake, a warning or a notice. Too many errors end the command."""
        diagnostic = place.diagnostic(message, code, severity, in_key=in_key)
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)
        if severity == "error" and len(self.errors()) >= MOST_ERRORS:
            raise self.failure()

    def problem(self, place: Place, problem: Problem) -> None:
        """Note a problem whose path starts at `place`."""
        self.add(place.at(*problem.path), worded(problem), problem.code, in_key=problem.in_key)

    def unknown(self, place: Place, what: str, name: object, choices: Iterable[str]) -> None:
        """Report a name that is not among `choices`. A connection string is not quoted."""
        if looks_like_a_connection(name):
            message = (
                f"this is a connection string, where the id of a {what} belongs; put it in an "
                "environment variable, and name that in a dataset"
            )
        else:
            message = no_such(what, name, choices, "no")
        self.add(place, message, "unknown-name")

    def errors(self) -> list[Diagnostic]:
        """The errors, in the order of the files' lines."""
        errors = (found for found in self.diagnostics if found.severity == "error")
        return sorted(errors, key=lambda err: (err.file or "", err.line or 0, err.column or 0))

    def drop_errors(self) -> None:
        """Forget the errors, before checking again with other columns."""
        self.diagnostics[:] = [found for found in self.diagnostics if found.severity != "error"]

    def failure(self) -> CommandError:
        """The CommandError that ends the command with these errors."""
        errors = self.errors()
        if len(errors) >= MOST_ERRORS:
            message = f"checking stopped at {MOST_ERRORS} errors; there may be more"
            errors.append(Diagnostic(message, severity="notice"))
        return CommandError(ExitStatus.CONFIGURATION, *errors)

    def raise_if_errors(self, session: Session) -> None:
        """End the command if there are errors. Otherwise pass on the warnings and notices."""
        if self.errors():
            raise self.failure()
        for diagnostic in self.diagnostics:
            session.notify(diagnostic)


def worded(problem: Problem) -> str:
    """The problem's message, after the option's name where it needs one, as `must be text` does."""
    named = problem.code == "invalid-option" and not problem.message.startswith("unknown key")
    prefix = f"{dotted(problem.path)}: " if named and problem.path else ""
    return prefix + problem.message


def looks_like_a_connection(name: object) -> bool:
    """Whether `name` could be a URL or a DSN, and so a secret."""
    return bool(re.search(r"://|@|=", str(name)))


@contextmanager
def blame(session: Session, place: Place, subject: str, component: object = None) -> Iterator[None]:
    """Turn any failure in the block into the failure of the run, under the name of `subject`."""
    try:
        yield
    except CommandError:
        raise
    except Exception as error:
        session.consult(component)
        code, message = describe_failure(error, session)
        placed = place.diagnostic(titled(subject, message), code)
        raise CommandError(ExitStatus.RUN, placed) from error


def describe_failure(error: Exception, session: Session) -> tuple[str, str]:
    """The diagnostic code and the message for an exception that ends a run."""
    if not isinstance(error, _SIGNS_OF_A_BUG) or session.knows(error):
        return "io-failure", session.explain(error)
    kind = type(error).__name__
    said = f"{kind}: {session.explain(error).removeprefix(kind).lstrip(': ')}".removesuffix(": ")
    hint = "" if session.debugging else "; --log-level debug shows where"
    return "unexpected-error", f"{said}. That is a bug in ETLRelay or a plugin{hint}"


def titled(title: str, message: str) -> str:
    """Put a step's or a dataset's title before `message`, without repeating a path in both."""
    if message.startswith(f"{title}:"):  # In a copy, the title is the path.
        return message
    located = re.fullmatch(r"(.+?) \((.*[./].*)\)", title)
    if located and re.search(rf"(?<![\w.-]){re.escape(located[2])}(?![\w-]|\.\w)", message):
        title = located[1]
    return f"{title}: {message}"
