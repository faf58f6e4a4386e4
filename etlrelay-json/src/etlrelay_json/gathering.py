"""For sources with no declared columns: typing all of a run's records as one JSON file would be."""

import copy
import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, BinaryIO, cast

from etlrelay.plugins import Chunk, ReadRequest
from etlrelay_json.reader import BLOCK_SIZE, JsonReader
from etlrelay_json.records import utf8_chunks, values_at

__all__ = ["Gathering", "records_in"]


def records_in(document: bytes, path: Sequence[str], *, single: bool = False) -> list[bytes]:
    """The items of the array that the keys `path` lead to, or if `single` the value there.

    Each is as the document spells it, on one line. Raises ReaderError if it is not there.
    """
    return values_at(utf8_chunks(io.BytesIO(document), BLOCK_SIZE), list(path), single=single)


class Gathering:
    """Keeps records on disk until all have come. `known` is the `types` of an earlier run."""

    def __init__(self, known: Mapping[str, Any] | None = None) -> None:
        self.count = 0
        """How many records it has."""
        self.types: dict[str, Any] = copy.deepcopy(dict(known or {}))
        """JSON to store with a position, so that a column keeps its type when it has no values."""

    @cached_property
    def _file(self) -> BinaryIO:
        return cast(BinaryIO, tempfile.SpooledTemporaryFile(BLOCK_SIZE))

    def add(self, records: Iterable[bytes]) -> None:
        """Take some records, each as one line of JSON in UTF-8."""
        lines = [record + b"\n" for record in records]
        self._file.write(b"".join(lines))
        self.count += len(lines)

    def chunks(self, request: ReadRequest) -> Iterator[Chunk]:
        """The rows. Their origin `line` is the number of each record, from 1."""
        self._file.seek(0)
        if request.contract is not None:
            return JsonReader().records(self._file, request)
        return JsonReader().inferred(self._file, request, self.types)

    def close(self) -> None:
        """Discard the records."""
        self._file.close()
