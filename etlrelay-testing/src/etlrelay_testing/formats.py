"""The suite for file formats."""

import io
from collections.abc import Iterable
from typing import Any, ClassVar

import pyarrow as pa
import pytest

from etlrelay.core.scanning import records_of
from etlrelay.plugins import Batch, ReadRequest
from etlrelay_testing.leaks import assert_releases
from etlrelay_testing.reading import chunks_of, rows_of
from etlrelay_testing.rows import assert_same_rows, contract_of
from etlrelay_testing.suite import FEW, MANY, Suite, UpstreamError, failing, in_batches, require


class FormatSuite(Suite):
    """Tests a format. Define `name`, and `encode` if it is read-only or `decode` if write-only."""

    kind = "format"
    notices_truncation: ClassVar[bool] = True
    """Set it to False if most of a file's beginnings are valid files, as with lines of text."""

    def build(self) -> Any:
        """Build the format from its options."""
        return self.context.plugins.format(self.name).parse(self.options(), self.context)

    def encode(self, rows: pa.Table) -> bytes:
        """Return a file that holds `rows`. By default the format's own writer makes it."""
        return self._written([Batch(rows)])

    def decode(self, data: bytes, schema: pa.Schema) -> pa.Table:
        """Return the rows of a file. By default the format's own reader decodes it."""
        with chunks_of(self._records(io.BytesIO(data), schema)) as chunks:
            return rows_of(chunks, schema)

    @pytest.mark.parametrize("ids", [FEW, MANY, range(0)], ids=["types", "many", "none"])
    def test_rows_come_back_unchanged(self, ids: range) -> None:
        """Values and nulls of every type in `types` survive a write and a read."""
        rows = self.rows(ids)
        self._expect(self.encode(rows), rows)

    def test_where_batches_are_cut_makes_no_difference(self) -> None:
        """Batch boundaries do not matter, even with an empty first batch or an all-null column."""
        self._require("writer")
        rows = self.rows(FEW)
        self._expect(self._written([Batch(rows[:0]), *in_batches(rows, 1)]), rows)

    @pytest.mark.parametrize("fails", [False, True], ids=["ends", "fails"])
    def test_the_writer_leaves_the_stream_to_its_owner(self, fails: bool) -> None:
        """The writer never closes the stream, and passes on an error from its input."""
        self._require("writer")
        batches = [Batch(self.rows(FEW))]

        def write() -> None:
            stream, writer = io.BytesIO(), self.build().flow_writer(None)
            if fails:
                with pytest.raises(UpstreamError):
                    writer.write(failing(batches), stream)
            else:
                writer.write(iter(batches), stream)
            del writer
            assert not stream.closed, "the writer closed a stream that is not its own"

        assert_releases(write)

    @pytest.mark.parametrize("early", [False, True], ids=["ends", "closed early"])
    def test_the_reader_leaves_the_stream_to_its_owner(self, early: bool) -> None:
        """The reader never closes the stream, whether or not all the rows are read."""
        self._require("reader")
        rows = self.rows(MANY)
        data = self.encode(rows)

        def read() -> None:
            stream = io.BytesIO(data)
            with chunks_of(self._records(stream, rows.schema)) as chunks:
                next(chunks) if early else list(chunks)
            assert not stream.closed, "the reader closed a stream that is not its own"

        assert_releases(read)

    def test_a_file_that_is_cut_short_is_not_taken_for_whole(self) -> None:
        """The reader raises, or reports a bad row. A cut between two records may pass."""
        self._require("reader")
        require(self.notices_truncation, "notice a cut")
        data = self.encode(rows := self.rows(MANY))
        cuts = [len(data) * eighth // 8 + eighth for eighth in range(1, 8)]
        silent = [cut for cut in cuts if self._passes(data[:cut], rows.schema)]
        assert len(silent) <= len(cuts) // 2, "a truncated file was read with no error"

    def test_appended_rows_follow_the_old_ones(self) -> None:
        """Appending to a file adds rows, and no second header."""
        require(self.build().appendable, "append")
        old, new = self.rows(FEW), self.rows(MANY)
        data = self.encode(old)
        data += self._written([Batch(new)], io.BytesIO(data))
        self._expect(data, pa.concat_tables([old, new]))

    def _passes(self, data: bytes, schema: pa.Schema) -> bool:
        try:
            with chunks_of(self._records(io.BytesIO(data), schema)) as chunks:
                rows_of(chunks, schema)
        except Exception:
            return False
        return True

    def _require(self, part: str) -> None:
        require(hasattr(self.build(), part), f"have a {part}")

    def _expect(self, data: bytes, rows: pa.Table) -> None:
        __tracebackhide__ = True
        assert_same_rows(self.decode(data, rows.schema), rows, ordered=self.ordered)

    def _written(self, batches: Iterable[Batch], existing: io.BytesIO | None = None) -> bytes:
        self.build().flow_writer(existing).write(iter(batches), stream := io.BytesIO())
        return stream.getvalue()

    def _records(self, stream: io.BytesIO, schema: pa.Schema) -> Any:
        return records_of(self.build().reader(), stream, ReadRequest(contract_of(schema)))
