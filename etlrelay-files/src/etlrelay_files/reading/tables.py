"""Files as many tables: the sheets of a workbook, or the stems of a glob or a folder."""

import glob
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from etlrelay.core import TabularReader
from etlrelay.diagnostics import quoted
from etlrelay.plugins import ReadRequest
from etlrelay_arrow.tables import HoldsTables, ListedTable
from etlrelay_files.compression import split_codec
from etlrelay_files.reading.file_set import GLOB, FileSet


def tables_of(files: FileSet, reader_for: Callable[[str], TabularReader]) -> list[ListedTable]:
    """In a folder, each folder is a table too. Under a glob, the files of one name are."""
    if not (GLOB.search(files.path) or files.is_folder):
        if not isinstance(reader := reader_for(files.path), HoldsTables):
            raise ValueError("tables needs a glob, a folder or a workbook, and this is one table")
        with files.storage.open_read(files.path) as stream:
            inside = reader.tables_in(stream)
        return [replace(table, options={"options": table.options}) for table in inside]
    found, is_folder = defaultdict[str, dict[str, list[str]]](dict), files.is_folder
    for file in files.listed(ReadRequest()):
        name, nested, _ = files.within(file.path).lstrip("/").partition("/")
        if is_folder and nested:
            found[name][f"{files.path.rstrip('/')}/{name}/"] = []
        else:
            name = PurePosixPath(file.path).name
            found[PurePosixPath(split_codec(name)[0]).stem].setdefault(name, []).append(file.path)
    return [ListedTable(name, {"path": _path(name, found[name], files)}) for name in sorted(found)]


def _path(table: str, paths: dict[str, list[str]], files: FileSet) -> str:
    (name, same), *others = paths.items()
    if others:
        both = f"{quoted(name)} and {quoted(others[0][0])}"
        raise ValueError(f"{both} would both be table {quoted(table)}; narrow the path")
    folder = files.path.rpartition("/")[0]
    if same and (GLOB.search(folder) or "**" in files.path):
        deeper = "**/" * ("**" in files.path and "**" not in folder)
        return f"{folder}/{deeper}{glob.escape(name)}".removeprefix("/" * (not folder))
    return str(same[0]) if same else name
