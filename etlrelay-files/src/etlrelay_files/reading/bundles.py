"""Reading many small files together, with a reader that can."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol, runtime_checkable

import pyarrow as pa

from etlrelay.contracts import Contract
from etlrelay.core import TabularReader
from etlrelay.plugins import Chunk
from etlrelay_files.compression import split_codec

_SMALL_BYTES = 64 * 1024
_MOST_FILES = 100


class Together(Protocol):
    """Each file is given as its content. None stands for files that have to be read apart."""

    def schemas(self, contents: Sequence[bytes]) -> Iterator[pa.Schema | None]:
        """The columns that each file would give with no contract."""

    def chunks(
        self, contents: Sequence[bytes], contract: Contract
    ) -> Iterator[tuple[Sequence[int], Chunk | None]]:
        """For each run of files, how many rows each has, and one chunk of them all."""


@runtime_checkable
class ReadsTogether(Protocol):
    """A reader whose results for several files are those that it gives for each."""

    def together(self) -> Together | None: ...


@dataclass(frozen=True)
class Bundle:
    """Some files that follow each other. With no way to read them `together`, there is one."""

    paths: Sequence[str]
    together: Together | None = None


def bundles(
    paths: Sequence[str],
    size_of: Callable[[str], int | None],
    reader_for: Callable[[str], TabularReader],
    alike: Callable[[str], object] = lambda _: None,
) -> Iterator[Bundle]:
    """All of `paths`, in order. The files of a bundle are small, and `alike` is equal for them."""

    def kind(path: str) -> object:
        size = size_of(path)
        is_small = size is not None and size <= _SMALL_BYTES and split_codec(path)[1] is None
        return alike(path) if is_small else object()

    for _, run in groupby(paths, kind):
        files = list(run)
        reader = reader_for(files[0]) if len(files) > 1 else None
        if isinstance(reader, ReadsTogether) and (together := reader.together()):
            starts = range(0, len(files), _MOST_FILES)
            yield from (Bundle(files[at : at + _MOST_FILES], together) for at in starts)
        else:
            yield from (Bundle([path]) for path in files)
