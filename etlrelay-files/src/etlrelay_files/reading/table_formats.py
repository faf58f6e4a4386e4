"""Refusing Delta, Hudi and Iceberg tables, which cannot be read as plain Parquet files."""

import re
from collections.abc import Iterable
from contextlib import suppress

from etlrelay.security import PathValidationError
from etlrelay.storage import ListingFileSystem

_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi"}
_PARTITIONS_AND_NAME = re.compile(r"(?:(?<=/)|^)(?:[^/=]+=[^/]*/)*[^/]+$")


def refuse_tables(paths: Iterable[str], storage: ListingFileSystem) -> None:
    """ValueError if any file is part of such a table, whose log says which files still count."""
    roots = {_PARTITIONS_AND_NAME.sub("", path) for path in paths if path.endswith(".parquet")}
    for root in sorted(roots):
        if kind := _kind(root, storage):
            export = "export its current rows with a tool that reads its log"
            raise ValueError(
                f"{root or './'} holds {kind} table, whose files include deleted and superseded "
                f"rows; {'read it with type: delta' if kind == 'a Delta' else export}"
            )


def _kind(root: str, storage: ListingFileSystem) -> str | None:
    # Paths above the storage's base, or without permission, cannot be checked.
    with suppress(PathValidationError, OSError):
        if found := [kind for log, kind in _LOGS.items() if storage.is_folder(root + log)]:
            return found[0]
        table, data = root.removesuffix("data/"), f"/{root}".endswith("/data/")
        if data and storage.list_files(f"{table}metadata/*.metadata.json"):
            return "an Iceberg"
    return None
