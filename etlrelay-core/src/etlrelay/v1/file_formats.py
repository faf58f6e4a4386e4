"""The registry of readers and writers by format name."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from etlrelay.core import TabularReader, TabularWriter

ReaderT = TypeVar("ReaderT", bound=TabularReader)
WriterT = TypeVar("WriterT", bound=TabularWriter)


class TabularFileFormatRegistry(Generic[ReaderT, WriterT]):
    """Factories of readers and of writers. A format may have either without the other."""

    def __init__(
        self,
        readers: Mapping[str, Callable[[], ReaderT]],
        writers: Mapping[str, Callable[[], WriterT]],
    ) -> None:
        self._readers = dict(readers)
        self._writers = dict(writers)

    def supports_reading(self, name: str) -> bool:
        return name in self._readers

    def supports_writing(self, name: str) -> bool:
        return name in self._writers

    def readable_formats(self) -> tuple[str, ...]:
        """The formats with a reader, in the order given."""
        return tuple(filter(self.supports_reading, self._readers))

    def writable_formats(self) -> tuple[str, ...]:
        """The formats with a writer, in the order given."""
        return tuple(filter(self.supports_writing, self._writers))

    def create_reader(self, name: str) -> ReaderT:
        """A new reader; KeyError if the format has none."""
        return self._readers[name]()

    def create_writer(self, name: str) -> WriterT:
        """A new writer; KeyError if the format has none."""
        return self._writers[name]()
