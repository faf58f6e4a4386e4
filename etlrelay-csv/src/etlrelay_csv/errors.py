"""The error for a file that cannot be read as CSV."""

import pyarrow as pa


class CsvError(pa.ArrowInvalid):  # type: ignore[misc]
    """Bad CSV. The message gives the line and the remedy."""
