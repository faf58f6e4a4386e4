"""Keeping secrets out of anything that is printed or stored."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

MASK = "***"

# Greedy up to the last "@", because people paste passwords without escaping them.
_URL_PASSWORD = re.compile(r"(://[^\s:/]*:)(\S*)(?=@)")
_KEYED_PASSWORD = re.compile(
    r"((?:password|passwd|pwd|secret|token|api_?key)=)([^\s&;\"']+)", re.IGNORECASE
)
_SHORTEST_PIECE = 3


def mask_credentials(text: str) -> str:
    """Hide whatever is written like the password of a connection string."""
    for pattern in (_URL_PASSWORD, _KEYED_PASSWORD):
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def is_variable_name(text: str) -> bool:
    """False for text that is empty, or looks like the secret that a variable should hold."""
    return re.fullmatch(r"[^\s:/=@$]+", text) is not None


class Secrets:
    """Reads secrets from environment variables, and masks their values in any text."""

    def __init__(self) -> None:
        self._values: set[str] = set()

    def getenv(self, name: str) -> str | None:
        """The variable's value, which counts as a secret from now on."""
        value = os.environ.get(name)
        if value and value.strip():
            self._values |= {value, *_passwords(value)}
        return value

    def redact(self, text: str) -> str:
        """`text` without the secrets read so far, or anything shaped like a password."""
        for value in sorted(self._values, key=len, reverse=True):
            # Masking a very short secret inside ordinary words would spell it out.
            whole_word = len(value) <= _SHORTEST_PIECE
            pattern = rf"(?<!\w){re.escape(value)}(?!\w)" if whole_word else re.escape(value)
            text = re.sub(pattern, MASK, text)
        return mask_credentials(text)


def _passwords(value: str) -> Iterator[str]:
    """The passwords in a connection string, in each form that a driver might repeat them."""
    found = [match[2] for match in _KEYED_PASSWORD.finditer(value)]
    if match := re.search(r"://[^:/]*:(.+)@", value, re.DOTALL):
        found.append(match[1])
    for password in found:
        yield from (password, unquote(password))
        # An unescaped "@" makes the rest of the password look like a host or a database.
        if "@" in password:
            pieces = re.split(r"[@/:?]", password)
            yield from (piece for piece in pieces if len(piece) >= _SHORTEST_PIECE)
