"""Filling in `${parameter}` and `{column}`, so that a value stays one part of a path."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from etlrelay.parameters import REFERENCE, require_declared
from etlrelay.plugins import Context
from etlrelay_arrow.values import text_of

COLUMN = re.compile(r"(?<!\$)\{([^{}\"]+)\}")


class UnusableValueError(ValueError):
    """No request can be made with a row's value in `column`."""

    def __init__(self, column: str, reason: str) -> None:
        super().__init__(f"{column} {reason}")
        self.column = column


def with_parameters(path: str, context: Context) -> str:
    """`path` with the run's parameters."""

    def value(found: re.Match[str]) -> str:
        require_declared(name := found[1], context.parameters)
        if name in context.secret_parameters:
            raise ValueError(f"{found[0]} is secret; give it under auth, or in base_url_env")
        text = text_of(pa.array([context.parameters[name]]))[0].as_py()
        return found[0] if text in (None, found[0]) else _escaped(found[0], text)

    return REFERENCE.sub(value, path) if context.version > 1 else path


def with_row(template: str, row: Mapping[str, str | int | None], *, in_path: bool) -> str:
    """`template` with a row's values, as text."""
    escape: Callable[[str, str], str] = _escaped if in_path else lambda _, text: text

    def value(found: re.Match[str]) -> str:
        if (text := row[found[1]]) is None:
            raise UnusableValueError(found[1], "is null, and the request needs it")
        return escape(found[1], str(text))

    return COLUMN.sub(value, template)


def with_values(body: Any, value_of: Callable[[str], object]) -> Any:
    """Only a value that is just `{column}` counts, since a GraphQL query has braces of its own."""
    if isinstance(body, Mapping):
        return {key: with_values(item, value_of) for key, item in body.items()}
    if isinstance(body, list):
        return [with_values(item, value_of) for item in body]
    found = re.fullmatch(r"\{(\w+)\}", body) if isinstance(body, str) else None
    return value_of(found[1]) if found else body


def _escaped(name: str, text: str) -> str:
    if text in ("", ".", ".."):  # Servers resolve dots even if they are escaped.
        raise UnusableValueError(name, "is empty or only dots, which in a path means another page")
    return quote(text, safe="")
