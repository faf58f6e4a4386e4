"""Hive's layout, in which a file's folders are named `column=value`."""

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts.conversion import Spelling, convert, each_distinct
from etlrelay.storage import FileSystem, FileSystemError
from etlrelay.storage.folders import MANIFEST

FORMAT_VERSION = 1
_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Manifest:
    """What the names of folders cannot tell: the columns' types and their order."""

    schema: pa.Schema
    partition_by: Sequence[str]

    def encode(self) -> bytes:
        """The content of the file."""
        schema = base64.b64encode(self.schema.serialize()).decode()
        content = {"format_version": FORMAT_VERSION, "partition_by": self.partition_by}
        return json.dumps(content | {"schema": schema}).encode()

    @classmethod
    def of(cls, storage: FileSystem, folder: str) -> Self | None:
        """That of `folder`, if it has one."""
        try:
            with storage.open_read(f"{folder.rstrip('/')}/{MANIFEST}") as stream:
                content = json.load(stream)
        except FileSystemError:
            return None
        if content["format_version"] != FORMAT_VERSION:
            raise ValueError("a later ETLRelay wrote this folder; upgrade")
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(content["schema"])))
        return cls(schema, content["partition_by"])


def segments(name: str, values: pa.Array) -> pa.Array:
    """The folder for each value. Whatever the value is, that is one folder, and no other's."""

    def escape(text: str) -> str:
        # Readers take these words for null, unless a letter is escaped.
        word = text.upper() in ("NULL", _NULL)
        return f"%{ord(text[0]):02X}{text[1:]}" if word else quote(text, safe="")

    visible = re.sub(r"^\.", "%2E", quote(name, safe=""))  # Readers pass hidden folders by.
    start, null, joint = pa.array([f"{visible}=", _NULL, ""], pa.string())
    escaped = each_distinct(convert(values, pa.string(), Spelling()), pa.string(), escape)
    return pc.binary_join_element_wise(start, escaped.fill_null(null), joint)


def partition_of(path: str) -> dict[str, str | None]:
    """The columns that the folders of `path` give."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value == _NULL else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def plain_type(values: Sequence[str | None]) -> pa.DataType:
    """For a folder with no manifest: the type in which `values` would be written just so."""
    text = pa.array(values, pa.string())
    for dtype in (pa.int64(), pa.date32()):
        if (
            text.null_count < len(text)
            and convert(text, dtype, Spelling()).cast(pa.string()) == text
        ):
            return dtype
    return pa.string()
