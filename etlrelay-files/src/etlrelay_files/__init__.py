"""The source and sink `file`, for any format and any storage."""

from etlrelay_files.compression import split_codec
from etlrelay_files.parts import is_own_file
from etlrelay_files.v1.sink import FileSink
from etlrelay_files.v1.source import FileSource
from etlrelay_files.writing.spooling import copy_when_complete

__all__ = ["FileSink", "FileSource", "copy_when_complete", "is_own_file", "split_codec"]
