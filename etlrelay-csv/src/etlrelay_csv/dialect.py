"""Telling which separator a file uses."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from etlrelay.diagnostics import quoted
from etlrelay_csv.syntax import Syntax

SAMPLE_BYTES = 256 * 1024
_SAMPLE_RECORDS = 200
_CANDIDATES = ",;\t|"


@dataclass(frozen=True)
class _Reading:
    delimiter: str
    columns: int
    agreement: float
    """The share of the sampled records that have as many fields as the header."""


def detect_delimiter(sample: bytes, notify: Callable[[str], None]) -> str:
    """The separator that splits the header, and the most records to the same width."""
    readings = [one for each in _CANDIDATES if (one := _read(sample, each)).columns > 1]
    # Ties go to the earlier candidate. Pipes often separate the items of a list within one cell,
    # so they never win on the number of columns alone.
    ranked = sorted(
        readings, key=lambda one: (one.agreement, one.delimiter != "|", one.columns), reverse=True
    )
    if not ranked:
        return ","
    best = ranked[0]
    if best.agreement == 0 and _read(sample, ",") == _Reading(",", 1, 1):
        return ","  # One column, whose name happens to hold a separator.
    if len(ranked) > 1 and ranked[1].agreement == best.agreement:
        notify(
            f"both {quoted(best.delimiter)} and {quoted(ranked[1].delimiter)} fit as the "
            f"separator, and {quoted(best.delimiter)} was used; the option delimiter settles it"
        )
    return best.delimiter


def _read(sample: bytes, delimiter: str) -> _Reading:
    syntax = Syntax(delimiter)
    if len(sample) >= SAMPLE_BYTES:
        sample = sample[:SAMPLE_BYTES]
        sample = sample[: syntax.last_boundary(sample) or None]
    records = islice(syntax.records(sample), _SAMPLE_RECORDS)
    header, *rows = [syntax.count_fields(record[0]) for record in records] or [0]
    return _Reading(delimiter, header, rows.count(header) / len(rows) if rows else 1)
