"""Retrying after a transient error of the connection."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

import sqlalchemy as sa
import tenacity

from etlrelay_sql.errors import first_line

logger = logging.getLogger("etlrelay.sql")

T = TypeVar("T")

DEFAULT_RETRIES = 3
LOCK_SECONDS = 60
"""How long a load waits for another's lock."""

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30
_TRANSIENT = (
    "connection refused",
    "connection reset",
    "server closed the connection",
    "lost connection",
    "timed out",
    "timeout expired",
    "the database system is",  # Starting up, shutting down, in recovery.
    "too many c",  # Clients, connections.
    "remaining connection slots",
)


def is_transient(error: BaseException) -> bool:
    """Whether `error` is a connection failure that a retry may fix, unlike a wrong password."""
    if not isinstance(error, sa.exc.DBAPIError):
        return False
    unreached = error.statement is None and isinstance(error, sa.exc.OperationalError)
    return error.connection_invalidated or (
        unreached and any(sign in first_line(error).lower() for sign in _TRANSIENT)
    )


def retrying(work: Callable[[], T], retries: int, safe: Callable[[], bool] = lambda: True) -> T:
    """Call `work`, retrying transient errors for as long as `safe()` is true."""
    return _policy(retries, safe)(work)


def resumed(
    start: Callable[[], Generator[T, None, None]], retries: int, binding: Callable[[T], bool]
) -> Generator[T, None, None]:
    """Yield from `start()`, restarting on a transient error until an item is `binding`."""
    bound = False
    attempts = _policy(retries, lambda: not bound)
    for attempt in attempts:
        with attempt, closing(start()) as items:
            for item in items:
                bound = bound or binding(item)
                yield item


def _policy(retries: int, safe: Callable[[], bool]) -> tenacity.Retrying:
    def announce(state: tenacity.RetryCallState) -> None:
        logger.info("The connection failed; retry %d of %d", state.attempt_number, retries)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: is_transient(error) and safe()),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=tenacity.wait_exponential(_FIRST_WAIT, max=_LONGEST_WAIT),
        before_sleep=announce,
        reraise=True,
    )
