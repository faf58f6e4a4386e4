"""SQLAlchemy engines for connection URLs that are held in environment variables.

No error raised here contains a URL, or is chained to an exception that might.
"""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from etlrelay.installed import install_hint
from etlrelay.security.redaction import is_variable_name

if TYPE_CHECKING:
    from sqlalchemy import Engine

logger = logging.getLogger("etlrelay.config.sql_engine_factory")

EnvironmentLookup = Callable[[str], str | None]
EngineCreator = Callable[[str], "Engine"]


class SqlEngineFactoryError(ValueError):
    """A variable is unset, or an engine could not be made or released."""


@runtime_checkable
class SqlEngineProvider(Protocol):
    """What a SQL component needs in order to connect."""

    def create(self, variable_name: str) -> Engine:
        """The engine for a variable that has passed preflight."""


class SqlEngineFactory:
    """Owns one engine for each variable: `preflight`, then `create`, then `close`."""

    def __init__(
        self, getenv: EnvironmentLookup | None = None, engine_creator: EngineCreator | None = None
    ) -> None:
        self._getenv = os.environ.get if getenv is None else getenv
        self._engine_creator = _create_engine if engine_creator is None else engine_creator
        self._urls: dict[str, str] = {}
        self._engines: dict[str, Engine] = {}

    def preflight(self, references: Mapping[str, str]) -> None:
        """Read each variable once, and report all that are unset or empty together.

        `references` maps configuration paths to variable names. The URLs of an earlier call are
        forgotten whether this one succeeds or not.
        """
        if self._engines:
            message = "preflight is refused while engines are active; close first"
            raise SqlEngineFactoryError(message)
        self._urls = {}
        for path, name in references.items():
            if not isinstance(path, str) or not path.strip():
                raise SqlEngineFactoryError("a connection reference has no configuration path")
            if not isinstance(name, str) or not is_variable_name(name):
                raise SqlEngineFactoryError(f"{path}: must name an environment variable")
        urls = {name: self._lookup(name) for name in dict.fromkeys(references.values())}
        if unset := [
            f"{path}: the environment variable {name} is missing or empty; "
            "set it to a connection URL, such as sqlite:///data.db"
            for path, name in references.items()
            if not urls[name]
        ]:
            raise SqlEngineFactoryError("\n".join(unset))
        self._urls = urls

    def create(self, variable_name: str) -> Engine:
        """The variable's engine, made on the first request. Making one opens no connection."""
        if variable_name in self._engines:
            return self._engines[variable_name]
        if variable_name not in self._urls:
            raise SqlEngineFactoryError("no successful preflight has covered this variable")
        try:
            engine = self._engine_creator(self._urls[variable_name])
        except Exception as error:
            reason = _reason(error)
        else:
            self._engines[variable_name] = engine
            logger.debug("SQL engine created")
            return engine
        raise SqlEngineFactoryError(f"cannot make an engine from {variable_name}: {reason}")

    def close(self) -> None:
        """Forget the URLs and dispose of every engine, newest first. It may be called again."""
        engines, self._engines, self._urls = self._engines, {}, {}
        failures = []
        for name, engine in reversed(engines.items()):
            try:
                engine.dispose()
            except Exception as error:
                failures.append(f"{name} ({type(error).__name__})")
        if failures:
            raise SqlEngineFactoryError(f"failed to dispose of the engine of {', '.join(failures)}")

    def _lookup(self, name: str) -> str:
        with suppress(Exception):
            value = self._getenv(name)
            if value and value.strip():
                return value
        return ""


def _create_engine(url: str) -> Engine:
    from etlrelay.sql_engines.urls import create_engine

    return create_engine(url)


_DRIVER_ADVICE = {
    "sqlalchemy": f"SQL {install_hint('etlrelay-sql')}",
    "psycopg": 'in the ETLRelay checkout, run: pip install "./etlrelay-sql[postgres]"',
    "duckdb": 'in the ETLRelay checkout, run: pip install "./etlrelay-sql[duckdb]"',
    "psycopg2": "install psycopg2, or start the URL with postgresql+psycopg://",
    "pymysql": 'in the ETLRelay checkout, run: pip install "./etlrelay-sql[mysql]"',
    "MySQLdb": "install mysqlclient, or start the URL with mysql+pymysql://",
}


def _reason(error: Exception) -> str:
    """Explain `error` without using its message, which may quote the URL."""
    if isinstance(error, ImportError):
        advice = _DRIVER_ADVICE.get(error.name or "", "install the database's driver")
        return f"{error.name or 'its driver'} is not installed; {advice}"
    if missing := re.fullmatch(r"Can't load plugin: sqlalchemy.dialects:([\w.]+)", str(error)):
        return (
            f"no driver is installed for URLs that start with {missing[1].replace('.', '+')}://; "
            "check that spelling, or install the database's SQLAlchemy dialect"
        )
    return (
        f"{type(error).__name__}; "
        "it should hold a URL such as sqlite:///data.db or postgresql://HOST/DATABASE"
    )
