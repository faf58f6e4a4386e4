"""Hive's layout, in which a file's folders are named `column=value`."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts import Spelling
from etlrelay_arrow.contracts import convert, each_distinct

_NULL = "__HIVE_DEFAULT_PARTITION__"


def segments(name: str, values: pa.Array) -> pa.Array:
    """The folder name for each value, escaped so that it is one path segment and is unique."""

    def escape(text: str) -> str:
        # Readers take these words for null, unless a letter is escaped.
        word = text.upper() in ("NULL", _NULL)
        return f"%{ord(text[0]):02X}{text[1:]}" if word else quote(text, safe="")

    visible = re.sub(r"^\.", "%2E", quote(name, safe=""))  # Readers skip hidden folders.
    start, null, joint = pa.array([f"{visible}=", _NULL, ""], pa.string())
    escaped = each_distinct(convert(values, pa.string(), Spelling()), pa.string(), escape)
    return pc.binary_join_element_wise(start, escaped.fill_null(null), joint)


def partition_of(path: str) -> dict[str, str | None]:
    """The partition values in the folder names of `path`, by column."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value == _NULL else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def plain_type(values: Sequence[str | None]) -> pa.DataType:
    """Infer a partition column's type: one in which every value is written back unchanged."""
    text = pa.array(values, pa.string())
    for dtype in (pa.int64(), pa.date32()):
        has_values = text.null_count < len(text)
        if has_values and convert(text, dtype, Spelling()).cast(pa.string()) == text:
            return dtype
    return pa.string()
