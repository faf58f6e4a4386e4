"""The source and sink `file`, for any format and any storage."""

from etlrelay_files.compression import split_codec
from etlrelay_files.hive import partition_of
from etlrelay_files.parts import is_own_file
from etlrelay_files.v1.sink import FileSink
from etlrelay_files.v1.source import FileSource
from etlrelay_files.writing.partitioning import Partitioner
from etlrelay_files.writing.spooling import copy_when_complete

__all__ = [
    "FileSink",
    "FileSource",
    "Partitioner",
    "copy_when_complete",
    "is_own_file",
    "partition_of",
    "split_codec",
]
