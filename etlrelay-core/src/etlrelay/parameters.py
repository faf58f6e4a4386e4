"""`${name}`, which stands for a run parameter."""

import re
from collections.abc import Callable, Collection

from etlrelay.diagnostics import Problem, no_such
from etlrelay.plugins.options import OptionsError

REFERENCE = re.compile(r"\$\{([^{}]*)\}")
"""Matches `${name}`, with the name as its group."""
_SQL_TOKEN = re.compile(rf"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|{REFERENCE.pattern}""", re.DOTALL)


def require_declared(name: str, declared: Collection[str]) -> None:
    """Raise OptionsError if there is no parameter `name`."""
    if name not in declared:
        hint = "" if declared else "; declare it under params"
        message = no_such("parameter", name, declared, "no") + hint
        raise OptionsError([Problem((), message, "unknown-name")])


def bind_in_sql(sql: str, declared: Collection[str], placeholder: Callable[[str], str]) -> str:
    """Replace each `${name}` in `sql` with a placeholder. Values never become SQL text."""

    def replace(token: re.Match[str]) -> str:
        if token[1] is not None:
            require_declared(token[1], declared)
            return placeholder(token[1])
        inside = REFERENCE.search(token[0])
        if inside and inside[1] in declared and token[0][0] in "'\"":
            message = f"{inside[0]} is bound as a value, so it cannot stand inside quotes; use ||"
            raise OptionsError([Problem((), message)])
        return token[0]

    return _SQL_TOKEN.sub(replace, sql)
