"""The options of `json` and `jsonl`."""

import os
from typing import BinaryIO

from etlrelay.plugins import Format, Text
from etlrelay_json.reader import JsonReader
from etlrelay_json.writer import JsonWriter


class JsonFormat(Format):
    """A JSON array of objects."""

    extensions = (".json",)
    reading_only = frozenset({"path"})

    path: Text | None = None
    """The keys that lead to the array inside the document, with dots between: `data.items`."""

    def reader(self) -> JsonReader:
        return JsonReader(lines=False, path=self.path)

    def writer(self) -> JsonWriter:
        return JsonWriter(lines=False)


class JsonLinesFormat(Format):
    """JSON Lines: one object on each line."""

    extensions = (".jsonl", ".ndjson")
    appendable = True

    def reader(self) -> JsonReader:
        return JsonReader(lines=True)

    def writer(self) -> JsonWriter:
        return JsonWriter(lines=True)

    def flow_writer(self, existing: BinaryIO | None) -> JsonWriter:
        """A writer that first adds a line break if `existing` does not end with one."""
        if existing is None or not existing.seek(0, os.SEEK_END):
            return self.writer()
        existing.seek(-1, os.SEEK_END)
        return JsonWriter(lines=True, start=b"" if existing.read(1) == b"\n" else b"\n")
