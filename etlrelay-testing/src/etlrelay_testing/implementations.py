"""The check that a transformation gives the same rows on every engine."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pyarrow as pa

from etlrelay_testing.rows import assert_same_rows


class _Implemented(Protocol):
    def engines(self) -> Sequence[str]: ...

    def apply(self, inputs: Mapping[str, Any], engine: str) -> Mapping[str, pa.Table]: ...


def assert_implementations_agree(
    transformation: _Implemented, /, *, ordered: bool = False, **inputs: Any
) -> Mapping[str, pa.Table]:
    """Fail unless each implementation gives the same outputs for `inputs`, and return those.

    An input is an Arrow table, or a list of rows. With fewer than two implementations it fails.
    """
    __tracebackhide__ = True
    engines = transformation.engines()
    if len(engines) < 2:
        raise AssertionError(f"there is nothing to compare; the implementations are {engines}")
    first, *others = engines
    expected = transformation.apply(inputs, first)
    for engine in others:
        for name, rows in transformation.apply(inputs, engine).items():
            try:
                assert_same_rows(rows, expected[name], ordered=ordered)
            except AssertionError as error:
                message = f'output "{name}" of {engine} differs from that of {first}: {error}'
                raise AssertionError(message) from None
    return expected
