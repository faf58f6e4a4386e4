"""Errors and warnings with their locations, and helpers for wording messages."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from etlrelay.security.redaction import mask_credentials

KeyPath = tuple[str | int, ...]
"""The keys and list indexes that lead from a document's root to one value."""

_LONGEST_QUOTE = 80
_MOST_CHOICES = 20
MOST_ERRORS = 200
"""The most errors reported for one file, since finding each one's line takes time."""


class ExitStatus(IntEnum):
    """The command's exit status."""

    OK = 0
    """The command succeeded."""
    UNEXPECTED = 1
    """A bug in ETLRelay or a plugin."""
    USAGE = 2
    """The command line is wrong."""
    CONFIGURATION = 3
    """The pipeline has a mistake."""
    RUN = 4
    """The run failed."""
    INTERRUPTED = 130
    """It was stopped by a signal."""


@dataclass(frozen=True)
class Problem:
    """A mistake at one path of a configuration. `in_key` blames the key, not its value."""

    path: KeyPath
    """The keys that lead to the option."""
    message: str
    """What is wrong, and how to fix it."""
    code: str = "invalid-option"
    """The diagnostic code."""
    in_key: bool = False
    """Whether the mistake is in the key, rather than in its value."""
    column: str | None = None
    """The column that was not found, if that is the mistake."""

    def under(self, *parents: str | int) -> "Problem":
        """The same problem, with `parents` put in front of its path."""
        return replace(self, path=(*parents, *self.path))

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message


@dataclass(frozen=True)
class Diagnostic:
    """A message for the user, with its location as far as that is known."""

    message: str
    """What has happened, and what to do."""
    code: str | None = None
    """Its kind, such as `unknown-name`."""
    severity: Literal["error", "warning", "notice"] = "error"
    """Only an error fails the command."""
    file: str | None = None
    """The file that it is about."""
    line: int | None = None
    """Counted from 1."""
    column: int | None = None
    """Counted from 1."""
    excerpt: str | None = None
    """The line of the file, to print underneath."""
    path: KeyPath = field(default=(), compare=False)
    """The path of the value in the file that the message is about."""
    output: str | None = None
    """The output that the message is about, as `name@version#output`."""

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        label = f"{self.severity}[{self.code}]" if self.code else self.severity
        text = f"{place}: {label}: {self.message}" if place else f"{label}: {self.message}"
        if self.excerpt and self.column:
            return f"{text}\n    {self.excerpt}\n    {'^':>{self.column}}"
        return text


class CommandError(Exception):
    """Ends a command: the diagnostics are printed and the process exits with `status`."""

    def __init__(self, status: ExitStatus, *diagnostics: Diagnostic) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.status = status
        """The exit status."""
        self.diagnostics = diagnostics
        """What is printed."""


def dotted(path: KeyPath) -> str:
    """Write a path as `processors[0].columns`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return mask_credentials("".join(parts).removeprefix("."))


def quoted(text: object) -> str:
    """Quote a user's text for a message: on one line, truncated, with passwords masked."""
    shown = mask_credentials(str(text))
    if len(shown) > _LONGEST_QUOTE:
        shown = shown[:_LONGEST_QUOTE] + "..."
    return json.dumps(shown, ensure_ascii=False)


def printable(text: str) -> str:
    """Escape the control characters in `text`, except line breaks and tabs."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def suggestion(name: object, choices: Iterable[str]) -> str:
    """`; did you mean "x"?` for the choice nearest to `name`, or nothing if none is near."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(name)[:_LONGEST_QUOTE].casefold(), by_folded, n=1)
    return f"; did you mean {quoted(by_folded[near[0]])}?" if near else ""


def no_such(what: str, name: object, choices: Iterable[str], word: str = "unknown") -> str:
    """Say that `name` is unknown, and offer the nearest choice or else a list of them."""
    choices = list(choices)
    message = f"{word} {what} {quoted(name)}"
    if hint := suggestion(name, choices):
        return message + hint
    if not choices:
        return message
    more = ", ..." if len(choices) > _MOST_CHOICES else ""
    return f"{message}; choose from {', '.join(map(quoted, choices[:_MOST_CHOICES]))}{more}"


def plural(count: int, noun: str) -> str:
    """A count with its noun, such as `1 row` or `2,000 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
