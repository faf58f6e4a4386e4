import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from etlrelay.readers import CsvReader

from tests.support.doubles import BrokenStream, Pipe, joined
from tests.support.flows import through


@pytest.fixture(params=[2**21, 1], ids=["one block", "a block a record"])
def read(request):
    def read(data, **options):
        stream = io.BytesIO(data.encode() if isinstance(data, str) else data)
        try:
            return joined(CsvReader(block_size=request.param, **options).read(stream))
        finally:
            assert not stream.closed

    return read


def column_of(*cells):
    return "k,v\n" + "".join(f"k,{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["1", "", "NA", "-3", "0", " 4 "], pa.int64(), [1, None, None, -3, 0, 4]),
        (["9007199254740995", ""], pa.int64(), [9007199254740995, None]),
        (["", "1", "1.5", "NaN", "1e3", ".5"], pa.float64(), [None, 1, 1.5, None, 1000, 0.5]),
        (["0.30000000000000004", "0.10000000000000001"], pa.float64(), [0.1 + 0.2, 0.1]),
        (["1", "true", "False", ""], pa.bool_(), [True, True, False, None]),
        (["2026-01-31", "N/A"], pa.date32(), [date(2026, 1, 31), None]),
        (["09:30", "23:59:59"], pa.time32("s"), [time(9, 30), time(23, 59, 59)]),
        (
            ["2026-01-31", "2026-01-31 10:00"],
            pa.timestamp("s"),
            [datetime(2026, 1, 31, h) for h in (0, 10)],
        ),
        (
            ["2026-01-31T10:00:00+02:00"],
            pa.timestamp("s", "UTC"),
            [datetime(2026, 1, 31, 8, tzinfo=UTC)],
        ),
        (
            ["2026-01-31 00:00:00.5"],
            pa.timestamp("ns"),
            [datetime(2026, 1, 31, microsecond=500000)],
        ),
        (
            ["9999-12-31", "2026-01-31 00:00:00.5"],
            pa.timestamp("us"),
            [datetime(9999, 12, 31), datetime(2026, 1, 31, microsecond=500000)],
        ),
        (["", ""], pa.null(), [None, None]),
    ],
)
def test_types(read, cells, dtype, values):
    assert read(column_of(*cells))["v"].equals(pa.chunked_array([values], dtype))


@pytest.mark.parametrize(
    "cells",
    [
        ["52000", "007"],
        ["1.5", "-007.5"],
        ["1", "0x1F"],
        ["1", "+4915112345678"],
        ["1", "12345678901234567890123"],
        ["1", "10000000000000000000000"],
        ["9007199254740993", "1.5"],
        ["0.1234567890123456789"],
        ["99999999999999.99"],
        ["1e999"],
        ["1e-999"],
        ["2", "true"],
        ["1", "A7", ""],
        ["NA", "null", "SE"],
        ["NA", ""],
        ["03/04/2026"],
        ["2026-02-30"],
        ["2026-01-31 10:00", "2026-01-31 10:00Z"],
        ['pipe 3"', "nut"],
        ["1", " "],
    ],
    ids=str,
)
def test_values_that_a_type_would_change_stay_text(read, cells):
    assert read(column_of(*cells))["v"].to_pylist() == cells


@pytest.mark.slow
@pytest.mark.parametrize(("early", "late"), [("1", 1.5), ("", 1.5), ("1", "A7"), ("1", "00417")])
def test_a_late_value_decides_the_type_of_every_batch(early, late):
    batches = list(CsvReader().read(io.BytesIO(column_of(*[early] * 1_500_000, late).encode())))
    assert len(batches) > 1
    assert joined(batches)["v"][-1].as_py() == late


def test_quoted_line_breaks_in_a_large_file():
    data = "id,note\n" + "".join(f'{n},"one\n""two"",\r\n"\n' for n in range(500_000))
    table = joined(CsvReader().read(io.BytesIO(data.encode())))
    assert table["id"].to_pylist() == list(range(500_000))
    assert table["note"].unique().to_pylist() == ['one\n"two",\r\n']


def test_types_can_be_forced(read):
    types = {"a": "int", "b": "text", "c": "decimal(5,2)", "d": pa.int8()}
    table = read("a,b,c,d\n007,1,1.10,NA\n", types=types)
    assert table.to_pylist() == [{"a": 7, "b": "1", "c": Decimal("1.10"), "d": None}]


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        ("int", "x"),
        ("int", "0xFFFFFFFFFFFFFFFF"),
        ("decimal(5,2)", "1.234"),
        ("decimal(5,2)", "1234"),
    ],
)
def test_a_value_that_does_not_fit_a_forced_type_is_named(read, dtype, bad):
    with pytest.raises(pa.ArrowInvalid, match=f'line 5: v is not a valid .*: "{bad}"'):
        read(f'k,v\n"two\nlines",1\n\nk,{bad}\nk,2\n', types={"v": dtype})


def test_a_forced_type_for_no_column_is_refused(read):
    with pytest.raises(pa.ArrowInvalid, match='"zpi"; did you mean "zip"'):
        read("zip\n1\n", types={"zpi": "text"})


def test_null_values_replace_the_usual_ones(read):
    table = read("a,b\n-999,NA\n5,1\n,2\n", null_values=["-999"])
    assert table.to_pydict() == {"a": [None, 5, None], "b": ["NA", "1", "2"]}


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_separators_and_line_ends_are_detected(read, encoding, delimiter, end):
    lines = ["name~n", "plain~1", '"a,b;c"~2', "„groß“ é€~3"]
    table = read(end.join(lines).replace("~", delimiter).encode(encoding))
    assert table.to_pydict() == {"name": ["plain", "a,b;c", "„groß“ é€"], "n": [1, 2, 3]}


def test_cp1252_far_down_the_file_is_noticed_once(caplog):
    data = ("name\n" + "plain\n" * 1_000_000 + "Inés\n").encode("cp1252")
    assert joined(CsvReader().read(io.BytesIO(data)))["name"][-1].as_py() == "Inés"
    [record] = caplog.records
    assert (record.name, "line 1000002" in record.message) == ("etlrelay.readers.csv", True)


def test_options_override_detection(read):
    table = read("a;b\nПривет;2\n".encode("cp1251"), encoding="cp1251", delimiter=",")
    assert table.to_pydict() == {"a;b": ["Привет;2"]}


@pytest.mark.parametrize(
    ("data", "names"),
    [
        ("a,b|c|d\n1,x|y|z\n", ["a", "b|c|d"]),
        ("name;n;price, EUR\nx;1;2,5\n", ["name", "n", "price, EUR"]),
        ("a;b\n1,5;2,5\n", ["a", "b"]),
        ("either|or\nx\ny\n", ["either|or"]),
        ("note\na;b\nc;d\n", ["note"]),
    ],
)
def test_separators_that_only_look_like_one(read, data, names):
    assert read(data).column_names == names


def test_a_repeated_name_hides_no_column(read, caplog):
    assert read("a,a,a_2\n1,2,3\n").to_pylist() == [{"a": 1, "a_3": 2, "a_2": 3}]
    assert "columns 1 and 2" in caplog.text


@pytest.mark.parametrize("data", [b"a,b\n", b"a,b", b"\na,b\r\n\r\n"])
def test_a_header_alone_gives_no_batch(data):
    assert list(CsvReader().read(io.BytesIO(data))) == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "Empty CSV"),
        (b"\n\n", "Empty CSV"),
        (b"name,age\nAda,30,extra\n", "line 2: 3 fields where the header has 2"),
        (b'a,b\r\n"x\r\ny",1\r\n\r\n2\r\n', "line 5: 1 field where"),
        (b'a,b\n1,x\n2,"open\n3,y\n', "line 3: a quote opens here"),
        (b'a,b\n1,"open\n2,"closed"\n3,"x"\n', "line 2: a quote opens here"),
        (b'a,b\n"open,1\n"closed",2\n', "line 2: a quote opens here"),
        (b'a,b\n1,"fine" \n2,"he said "hi" ok"\n', "line 3: text follows a closing quote"),
        (b'"a,b\n1,2\n', "line 1: a quote opens here"),
        ("a\né\n".encode() + b"caf\xe9\n", "line 3: the text is not valid UTF-8, though line 2"),
        (b"a\ncaf\xe9\n" + "é\n".encode(), "line 2: the text is not valid UTF-8, though line 3"),
        (b"a\nx\n\x81\n", "line 3: the text is neither"),
        (b"\xef\xbb\xbfa\nx\n\xe9\n", "line 3: the text is not valid utf-8"),
        (b"PK\x03\x04....", "Excel workbook"),
    ],
)
def test_bad_files_name_the_line(read, data, message):
    with pytest.raises(pa.ArrowInvalid, match=message):
        read(data)


def test_an_open_quote_in_a_huge_file_is_refused_at_the_limit():
    with pytest.raises(pa.ArrowInvalid, match=r"line 2: a quote opens .* within the limit"):
        list(CsvReader().read(io.BytesIO(b'a\n"' + b"1234567\n" * 9_000_000)))


def test_a_failing_stream_is_an_os_error():
    with pytest.raises(OSError, match="disk is gone"):
        list(CsvReader().read(BrokenStream()))


def test_reading_starts_where_the_stream_stands():
    stream = io.BytesIO(b"preamble\n" + b"a\n" + b"1\n" * 300_000)
    stream.readline()
    assert joined(CsvReader(block_size=50_000).read(stream))["a"].to_pylist() == [1] * 300_000


def test_a_pipe_takes_its_types_from_the_top_and_refuses_what_would_change():
    reader, top = CsvReader(block_size=64), "a,b\n" + "1,\n" * 100
    table = joined(reader.read(Pipe(f"{top}2,x\n".encode(), 7)))
    assert table.slice(99).to_pydict() == {"a": [1, 2], "b": ["", "x"]}
    with pytest.raises(pa.ArrowInvalid, match=r'line 102: column "a" was int .* option types'):
        list(reader.read(Pipe(f"{top}007,x\n".encode())))


def test_csv_spectrum(public_data):
    files = sorted((public_data / "csv-spectrum").glob("*.csv"))
    assert files
    for file in files:
        expected = json.loads(file.with_suffix(".json").read_text())
        data = file.read_bytes()
        if file.stem.endswith("_crlf") and b"\r" not in data:
            data = data.replace(b"\n", b"\r\n")  # Some copies of the set have lost their CRs.
        reader = CsvReader(types=dict.fromkeys(expected[0], "text"))
        assert joined(reader.read(io.BytesIO(data))).to_pylist() == expected, file.name


@pytest.mark.parametrize("cell", ['"a,"x', '""x', '"a"" "x'])
@pytest.mark.parametrize("sound_rows", [0, 1000])
def test_text_after_any_closing_quote_is_a_bad_row(flow, cell, sound_rows):
    Path("in.csv").write_text("n,s\n" + '1,"b,""c"""\n' * sound_rows + f"2,{cell}\n")
    result = flow(through(source="in.csv", contract="{n: int, s: text}"))
    assert f"in.csv:{sound_rows + 2}: text follows a closing quote" in result.err
