import csv
import io
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pytest
from etlrelay.readers import CsvReader
from etlrelay.writers import CsvWriter
from hypothesis import given
from hypothesis import strategies as st

from tests.support.doubles import cut, encoded, joined

TEXT = st.text('ab ,;"\n\r\té\ufeff\0', max_size=6) | st.text(max_size=4)
SIZES = st.integers(1, 60)
NUMBERS = ["0", "1", "2", "-0", "007", "1.5", " 3", "1e5", "9007199254740993"]
MOMENTS = ["10:00", "9999-12-31", *(f"2026-01-01{t}" for t in ("", " 10:00:00.5", " 10:00Z"))]
CELLS = st.sampled_from(["", "NA", "true", "x", *NUMBERS, *MOMENTS])


def read(data, **options):
    return joined(CsvReader(**options).read(io.BytesIO(data)))


@pytest.mark.slow
@given(
    rows=st.lists(
        st.tuples(
            st.none() | st.integers(-(2**63), 2**63 - 1),
            st.none() | st.floats(allow_nan=False),
            st.none() | st.booleans(),
            st.none() | st.dates(),
            st.none() | st.datetimes(),
            TEXT,
        ),
        max_size=12,
    ),
    points=st.lists(st.integers(0, 12), max_size=4),
    size=SIZES,
)
def test_a_round_trip_keeps_every_value(rows, points, size):
    anchor = pa.table([[1], [0.5], [True], ["2026-01-01"], ["9999-01-01"], ["x"]], list("abcdef"))
    types = [pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us"), pa.string()]
    schema = pa.schema(zip("abcdef", types, strict=True))
    drawn = pa.Table.from_pylist([dict(zip("abcdef", row, strict=True)) for row in rows], schema)
    table = pa.concat_tables([drawn, anchor.cast(schema)])
    assert read(encoded(CsvWriter(), cut(table, points)), block_size=size) == table


@given(
    rows=st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    size=SIZES,
)
def test_what_pythons_csv_module_writes_is_read_back(rows, delimiter, end, size):
    rows, lines = [*rows, ("the", "end")], []  # Empty rows at the very end are skipped.
    for row in [("a", "b"), *rows]:
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerow(row)
        lines.append(text.getvalue().removesuffix("\r\n"))
    table = read(end.join(lines).encode(), types={"a": "text", "b": "text"}, block_size=size)
    assert [tuple(row.values()) for row in table.to_pylist()] == rows


@given(text=st.text('a,"\n', max_size=25), size=SIZES)
def test_stray_quotes_give_the_same_outcome_wherever_blocks_are_cut(text, size):
    def outcome(**options):
        try:
            return read(f"a,b\nx,y\n{text}".encode(), **options).to_pylist()
        except pa.ArrowInvalid:
            return "refused"

    assert outcome(block_size=size) == outcome()


@pytest.mark.slow
@given(cells=st.lists(CELLS, min_size=1, max_size=4), size=st.integers(1, 20))
def test_types_do_not_depend_on_where_blocks_are_cut_nor_on_guessing(cells, size):
    data = ("k,v\n" + "".join(f"k,{cell}\n" for cell in cells)).encode()
    whole = read(data)
    assert read(data, block_size=size) == whole
    announced, guessed = [], None
    with suppress(pa.ArrowInvalid):
        reader = CsvReader(block_size=size).guessing(lambda: announced.append(True))
        guessed = joined(reader.read(io.BytesIO(data)))
    assert guessed == whole or (guessed is None and announced)


@given(
    st.lists(
        st.from_regex(r"[-+]?[0-9]{1,20}(\.[0-9]{1,3})?", fullmatch=True), min_size=1, max_size=3
    )
)
def test_a_number_is_either_kept_to_its_last_digit_or_left_as_text(cells):
    values = read("\n".join(["v", *cells]).encode())["v"].to_pylist()
    for cell, value in zip(cells, values, strict=True):
        if value != cell:
            written = Decimal(cell)
            assert written in (Decimal(repr(value)), Decimal(value).quantize(written))
            assert not cell.lstrip("+-").startswith(tuple(f"0{digit}" for digit in range(10)))
