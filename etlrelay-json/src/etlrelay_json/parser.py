"""Parsing a block of records: with Arrow if every record is valid, otherwise one by one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from etlrelay.contracts import Contract
from etlrelay.plugins import Violation
from etlrelay_arrow import jsontext
from etlrelay_json.records import Block

_SAMPLE_BYTES = 8192


def parse_quickly(
    block: Block, schema: pa.Schema, *, infer_others: bool = False
) -> pa.Table | None:
    """Parse the block with Arrow. None if that fails or its result cannot be trusted."""
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
    parsing = pyarrow.json.ParseOptions(
        explicit_schema=schema, unexpected_field_behavior="infer" if infer_others else "ignore"
    )
    with suppress(pa.ArrowException):
        table = pyarrow.json.read_json(pa.BufferReader(block.data), reading, parsing)
        # Arrow silently accepts two objects on one line, or one object over two lines.
        if table.num_rows == block.count():
            table.validate(full=True)  # It does not check the precision of decimals.
            if all(map(_finite, table.columns)):
                return table
    return None


def _finite(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_floating(column.type):
        return True
    return pc.all(pc.is_finite(column)).as_py() is not False


def parse_record(text: bytes) -> dict[str, Any]:
    """One record; ValueError if it is not a JSON object."""
    record = jsontext.loads(text.decode())
    if not isinstance(record, dict):
        raise ValueError("it is not an object")
    return record


def first_values(block: Block) -> dict[str, Any]:
    """The keys of the block's first records, each with a value. Only a sample is parsed."""
    values: dict[str, Any] = {}
    for text in block.data[: block.data.find(b"\n", _SAMPLE_BYTES) + 1 or None].split(b"\n"):
        with suppress(ValueError):
            values |= parse_record(text)
    return values


def parse(block: Block, contract: Contract) -> tuple[pa.Table, list[Violation]]:
    """The contract's fields, each typed or as text to decode, and violations for bad records."""
    with suppress(_HasJsonField):
        schema = pa.schema((field.name, _as_parsed(field.type)) for field in contract.fields)
        if (table := parse_quickly(block, schema)) is not None:
            return table, []

    records = [text for _, text in block.records()]
    columns: dict[str, list[str | None]] = {name: [] for name in contract.names}
    faults: dict[tuple[str | None, str], set[int]] = {}
    for row, text in enumerate(records):
        try:
            record = parse_record(text)
        except ValueError as error:
            record = {}
            faults.setdefault((None, f"the record is malformed: {_cause(error)}"), set()).add(row)
        for field in contract.fields:
            try:
                value = jsontext.as_text(record.get(field.name), field.type)
            except ValueError:
                value = None
                message = f"{field.name} must be a single value, not a list or an object"
                faults.setdefault((field.name, message), set()).add(row)
            columns[field.name].append(value)
    table = pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})
    return table, list(_violations(faults, contract, len(records)))


def _violations(
    faults: dict[tuple[str | None, str], set[int]], contract: Contract, count: int
) -> Iterator[Violation]:
    order = [None, *contract.names]
    for (name, message), rows in sorted(faults.items(), key=lambda item: order.index(item[0][0])):
        mask = pa.array([row in rows for row in range(count)], pa.bool_())
        yield Violation(mask, "type" if name else "malformed", message, name)


def _cause(error: ValueError) -> str:
    if isinstance(error, UnicodeError):
        return "it is not valid UTF-8"
    return "it is not valid JSON" if hasattr(error, "pos") else str(error)


class _HasJsonField(Exception):  # noqa: N818
    """Arrow has no way to hand over a `json` field as it was written."""


def _as_parsed(dtype: pa.DataType) -> pa.DataType:
    """What to ask Arrow for. Times and bytes are decoded by the rules that all formats share."""
    if dtype == pa.json_():
        raise _HasJsonField
    if pa.types.is_struct(dtype):
        return pa.struct((field.name, _as_parsed(field.type)) for field in dtype)
    if pa.types.is_list(dtype):
        return pa.list_(_as_parsed(dtype.value_type))
    return pa.string() if pa.types.is_temporal(dtype) or pa.types.is_binary(dtype) else dtype
