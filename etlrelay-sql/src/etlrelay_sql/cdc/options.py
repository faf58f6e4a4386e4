"""The option `cdc`, and the metadata that comes with it. Nothing here needs the driver."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator

from etlrelay.plugins import Options, Text
from etlrelay_arrow.values import UTC

METADATA = {
    "operation": pa.string(),
    "lsn": pa.int64(),
    "sequence": pa.int64(),
    "committed_at": UTC,
    "unchanged": pa.string(),
}
_LONGEST_NAME = 63


def _slot_name(name: str) -> str:
    if not re.fullmatch(rf"[a-z0-9_]{{1,{_LONGEST_NAME}}}", name):
        raise ValueError(f"must be up to {_LONGEST_NAME} lower-case letters, digits and _")
    return name


def _short(name: str) -> str:
    if len(name.encode()) > _LONGEST_NAME:
        raise ValueError(f"must be no longer than {_LONGEST_NAME} bytes")
    return name


class CdcOptions(Options):
    """The names of what the source server keeps for a reader of its log."""

    slot: Annotated[Text, AfterValidator(_slot_name)] | None = None
    """The replication slot. It is created if it is missing."""
    publication: Annotated[Text, AfterValidator(_short)] | None = None
    """The publication. One that ETLRelay has not created is never changed."""


def describe_position(position: Mapping[str, Any]) -> str:
    """As `Component.describe_position`."""
    return f"LSN {spelt_lsn(position['lsn'])}" if "lsn" in position else "not followed"


def spelt_lsn(lsn: int) -> str:
    """A position in the log, in the form `16/B374D848`."""
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"
