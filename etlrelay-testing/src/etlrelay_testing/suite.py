"""What all the suites share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
import pytest

from etlrelay.plugins import Batch, Component, Context, OptionsError, Plugins
from etlrelay.plugins.discovery import reserved_options
from etlrelay.plugins.reference import descriptions
from etlrelay.sql_engines.per_run import Engines
from etlrelay_testing.rows import SAMPLE_TYPES, sample_rows

FEW, MANY = range(12), range(12, 3012)


class Suite:
    """The base of the suites. The component is found by `name`, so its plugin must be installed."""

    kind: ClassVar[str]
    """What it tests, such as `source`."""
    name: ClassVar[str]
    """The name of the entry point."""
    types: ClassVar[Sequence[str]] = SAMPLE_TYPES
    """The types from `SAMPLE_TYPES` that the component has to support."""
    ordered: ClassVar[bool] = True
    """Whether rows have to come back in their order."""
    version: ClassVar[int] = 2
    """The YAML version that the component is built for."""
    folder: Path
    """A folder that is empty at the start of each test. Relative paths in options start here."""
    context: Context
    """What the component is built with."""

    @pytest.fixture(autouse=True)
    def _set_up(self, tmp_path: Path) -> Iterator[None]:
        self.folder = tmp_path / "system"
        self.folder.mkdir()
        with closing(Engines()) as self._engines:
            self.context = Context(Plugins(), self._engines, self.version, self.folder)
            yield

    def options(self) -> Mapping[str, Any]:
        """The component's options, as in YAML but without `type`."""
        return {}

    def rows(self, ids: range) -> pa.Table:
        """A different row for each of `ids`. Override it if the component's columns are fixed."""
        return sample_rows(ids, self.types)

    def component(self) -> Component:
        """Validate the options, and return the component."""
        return self.context.parse(self.kind, {"type": self.name, **self.options()})

    def build(self) -> Any:
        """Build a new instance of the source, sink, processor or storage."""
        return self.component().build(self.context)

    def test_it_is_installed_and_describes_itself(self) -> None:
        """The component and each of its options have a docstring for `plugins show`."""
        model = self.context.plugins.model(self.kind, self.name)
        if not model.__doc__:
            raise AssertionError(f"{model.__name__} needs a docstring")
        if silent := [key for key in model.keys() if key not in descriptions(model)]:  # noqa: SIM118
            raise AssertionError(f"these options need a docstring beneath them: {silent}")

    def test_no_option_has_a_name_that_flows_reserve(self) -> None:
        """A dataset's own keys, such as `fields`, would be read as those."""
        if taken := reserved_options(self.kind, self.context.plugins.model(self.kind, self.name)):
            raise AssertionError(f"a flow takes these options for itself; rename them: {taken}")

    def test_an_unknown_option_is_refused(self) -> None:
        """A misspelt option is an error, and is not silently ignored."""
        model = self.context.plugins.model(self.kind, self.name)
        with pytest.raises(OptionsError, match="no_such_option"):
            model.parse({**self.options(), "no_such_option": 1}, self.context)


def require(claimed: object, ability: str) -> None:
    """Skip the test unless the component claims the ability."""
    if not claimed:
        pytest.skip(f"the component does not claim to {ability}")


def in_batches(table: pa.Table, size: int) -> list[Batch]:
    """The rows, `size` at a time."""
    return [Batch(table.slice(start, size)) for start in range(0, table.num_rows, size)]


class UpstreamError(Exception):
    """A simulated failure in whatever supplies the rows."""


def failing(batches: Sequence[Batch]) -> Iterator[Batch]:
    """`batches`, and then an UpstreamError."""
    yield from batches
    raise UpstreamError
