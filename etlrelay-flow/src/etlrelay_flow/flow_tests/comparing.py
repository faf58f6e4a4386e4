"""How the rows that were written differ from those expected."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.contracts import Contract, Field
from etlrelay.diagnostics import no_such, plural
from etlrelay.types import is_sensitive, value_type
from etlrelay_arrow import jsontext
from etlrelay_arrow.contracts import conform
from etlrelay_flow.findings import Place
from etlrelay_flow.flow_tests.spec import Rows, cell_text, named_columns
from etlrelay_flow.loading.given import AS_TYPED

Row = tuple[str, ...]

_MOST_SHOWN = 20


def differences(actual: pa.Table, expected: Rows, place: Place, *, ordered: bool) -> list[str]:
    """The lines of a diff, or none if the rows agree."""
    names = named_columns(expected) or actual.column_names
    if unknown := [name for name in names if name not in actual.column_names]:
        return [no_such("column", unknown[0], actual.column_names, "it has no")]
    found = zip(*(_shown(as_array(actual[name])) for name in names), strict=True)
    wanted = zip(*(_wanted(expected, actual.schema.field(n), place) for n in names), strict=True)
    missing, extra = (_in_order if ordered else _in_any_order)(list(wanted), list(found))
    if not missing and not extra:
        return []
    hidden = [is_sensitive(actual.schema.field(name)) for name in names]
    lines = list(_paired(missing, extra, names, hidden))
    more = [f"and {len(lines) - _MOST_SHOWN} more lines"] * (len(lines) > _MOST_SHOWN)
    heading = f"expected {plural(len(expected), 'row')} (-), got {actual.num_rows:,} (+)"
    return [heading, *lines[:_MOST_SHOWN], *more]


def _shown(values: pa.Array) -> list[str]:
    """Each value as JSON, in which null, empty text, 7 and "7" all differ."""
    texts: list[str] = jsontext.encode(values, strict=False).fill_null("null").to_pylist()
    if values.type == pa.json_():
        return [json.dumps(json.loads(text), sort_keys=True, ensure_ascii=False) for text in texts]
    return texts


def _wanted(rows: Rows, column: pa.Field, place: Place) -> Iterator[str]:
    """Each expected value in the column's type; or if it is not of that type, as it stands."""
    field = Field.of(column.name, value_type(column.type))
    for index, row in enumerate(rows):
        value = row.get(field.name)
        shown = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        with suppress(ValueError, pa.ArrowException):
            cell = cell_text(value, field.type, place.at(index, field.name))
            table = pa.table({field.name: pa.array([cell], pa.string())})
            typed, violations = conform(table, Contract("", (field,)), AS_TYPED)
            shown = shown if violations else _shown(as_array(typed[0]))[0]
        yield shown


def _in_any_order(wanted: list[Row], found: list[Row]) -> tuple[list[Row], list[Row]]:
    want, have = Counter(wanted), Counter(found)
    return list((want - have).elements()), list((have - want).elements())


def _in_order(wanted: list[Row], found: list[Row]) -> tuple[list[Row], list[Row]]:
    opcodes = SequenceMatcher(None, wanted, found, False).get_opcodes()
    changes = [opcode for opcode in opcodes if opcode[0] != "equal"]
    return (
        [row for _, start, end, _, _ in changes for row in wanted[start:end]],
        [row for _, _, _, start, end in changes for row in found[start:end]],
    )


def _paired(
    missing: list[Row], extra: list[Row], names: Sequence[str], hidden: Sequence[bool]
) -> Iterator[str]:
    """Each missing row, above the unexpected one that is most like it."""

    def shown(row: Row) -> str:
        cells = ("***" if hide else cell for cell, hide in zip(row, hidden, strict=True))
        return "{" + ", ".join(map("{}: {}".format, names, cells)) + "}"

    def unlike(row: Row, other: Row) -> list[str]:
        return [name for name, a, b in zip(names, row, other, strict=True) if a != b]

    for row in missing:
        yield f"- {shown(row)}"
        nearest = min(extra, key=lambda other: len(unlike(row, other)), default=None)
        if nearest is not None and len(columns := unlike(row, nearest)) <= max(1, len(names) // 2):
            extra.remove(nearest)
            why = f"differs in {', '.join(columns)}" if columns else "is in another place"
            yield f"+ {shown(nearest)}  <- {why}"
    yield from (f"+ {shown(row)}" for row in extra)
