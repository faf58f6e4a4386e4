"""An exception in a user's function."""

import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any


class CallError(RuntimeError):
    """Says what the function raised, and where. That exception is its cause."""

    def __init__(
        self, function: Callable[..., Any] | None, error: BaseException, *, sensitive: bool = False
    ) -> None:
        said = " ".join(str(error).partition("\n\n")[0].split())
        said = "(its message could show a sensitive value)" if sensitive else said
        super().__init__(
            f"{type(error).__name__}{_where(function, error)}: {said}".removesuffix(": ")
        )
        self.sensitive = sensitive

    def __reduce__(self) -> tuple[type[RuntimeError], tuple[str]]:
        return RuntimeError, (str(self),)


def _where(function: Callable[..., Any] | None, error: BaseException) -> str:
    """The last line of the function's own file that `error` passed through, if any."""
    code = getattr(function and inspect.unwrap(function), "__code__", None)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if code and frame.filename == code.co_filename]
    return f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
