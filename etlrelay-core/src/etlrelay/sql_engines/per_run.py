"""SQLAlchemy engines for a run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from etlrelay.sql_engines.factory import SqlEngineFactory, SqlEngineFactoryError

if TYPE_CHECKING:
    from sqlalchemy import Engine


class Engines:
    """One engine per variable, made on demand: a journal may name a variable that no flow does."""

    def __init__(self, getenv: Callable[[str], str | None] | None = None) -> None:
        self._getenv = getenv
        self._factories: dict[str, SqlEngineFactory] = {}

    def create(self, variable_name: str) -> Engine:
        """The engine for the URL in the variable."""
        if variable_name not in self._factories:
            factory = SqlEngineFactory(self._getenv)
            factory.preflight({"connection_url_env": variable_name})
            self._factories[variable_name] = factory
        return self._factories[variable_name].create(variable_name)

    def close(self) -> None:
        """Dispose of the engines, ignoring errors, since the run's outcome is already decided."""
        factories, self._factories = self._factories, {}
        for factory in factories.values():
            with suppress(SqlEngineFactoryError):
                factory.close()
