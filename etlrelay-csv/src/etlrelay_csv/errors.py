"""The error for a file that cannot be read as CSV."""

import pyarrow as pa


class CsvError(pa.ArrowInvalid):  # type: ignore[misc]
    """Says on which line the trouble is, and what to do about it."""
