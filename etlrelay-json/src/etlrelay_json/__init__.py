"""The formats `json` and `jsonl`."""

from etlrelay_json.format import JsonFormat, JsonLinesFormat
from etlrelay_json.reader import JsonReader
from etlrelay_json.writer import JsonWriter

__all__ = ["JsonFormat", "JsonLinesFormat", "JsonReader", "JsonWriter"]
