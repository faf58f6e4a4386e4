"""Files with other quoting, with no header, or with nulls in their text."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlrelay_csv.reader import CsvReader
from tests.support.flows import jsonl, through, write_parquet


@pytest.fixture
def copy(cli):
    """The rows of a file as tuples, or else the error."""

    def read(text, *options, name="in.csv"):
        Path(name).write_bytes(text.encode())
        result = cli("copy", name, "out.jsonl", *(f"--option={one}" for one in options))
        return result.err if result.status else [tuple(row.values()) for row in jsonl("out.jsonl")]

    return read


@pytest.mark.parametrize("separator", "\t|")
def test_a_quote_that_joins_lines_which_could_be_records(copy, separator):
    text = 'id\tt\n1\t"Night\n2\tb\n3\t12"\n4\td\n'.replace("\t", separator)
    assert "line 2: a quote here joins 3 lines" in copy(text)
    assert copy(text, "quote=none") == [(1, '"Night'), (2, "b"), (3, '12"'), (4, "d")]
    assert [row[0] for row in copy(text, 'quote="')] == [1, 4]


def test_a_properly_quoted_tsv_needs_no_option(copy):
    assert copy('id\tt\n1\t"a\nb"\n2\t"c""d"\n', name="in.tsv") == [(1, "a\nb"), (2, 'c"d')]


def test_an_escape(copy):
    text = 'n,t\n1,"50\\""\n2,a\\,b\n3,C:\\data\n4,"\\\\"\n'
    assert "option quote or escape" in copy(text)
    assert copy(text, "escape=\\") == [(1, '50"'), (2, "a,b"), (3, "C:\\data"), (4, "\\")]


@given(
    st.lists(st.text("a,\"'\\\n\r", max_size=5), min_size=1, max_size=6),
    st.sampled_from([("'", None), ("'", "\\"), ('"', "\\"), ("none", "\\")]),
    st.integers(1, 30),
)
def test_whatever_python_writes_is_read_back_in_blocks_of_any_size(values, marks, size):
    (quote, escape), rows = marks, [{"n": n, "t": f"x{text}"} for n, text in enumerate(values)]
    how = (
        {"quotechar": None, "quoting": csv.QUOTE_NONE} if quote == "none" else {"quotechar": quote}
    )
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, ["n", "t"], escapechar=escape, doublequote=not escape, **how)
    writer.writeheader()
    writer.writerows(rows)
    reader = CsvReader(delimiter=",", quote=quote, escape=escape, block_size=size)
    batches = reader.read(io.BytesIO(text.getvalue().encode()))
    assert [row for batch in batches for row in batch.table.to_pylist()] == rows


@pytest.mark.parametrize(
    "text",
    [
        "1,2026-01-05,19.5\n2,2026-01-06,7\n",
        "Ada,36,London\nBob,41,Paris\n",
        "1;2\n3;4\n",
        '"Ada","1815"\n"Bob","1990"\n',
        "Ada,1985\nBob,1990\n",
        "Ada,true\nBob,false\n",
        "7,Ada\n",
    ],
)
def test_a_file_with_no_header(copy, text):
    assert "set header: false" in copy(text)
    assert len(copy(text, "header=false")) == text.count("\n")
    assert next(iter(jsonl("out.jsonl")[0])) == "column_1"
    assert len(copy(text, "header=true")) == text.count("\n") - 1


@pytest.mark.parametrize(
    "header", ["region,2024,2025", "region,2026-01-01,2026-02-01", "region,1,2", "0,1,2", ",0,1"]
)
def test_a_header_of_years_dates_or_a_numbering(copy, header):
    assert copy(f"{header}\nEU,10,20.5\nUS,30,40\n") == [("EU", 10, 20.5), ("US", 30, 40)]


@pytest.mark.parametrize("path", ["in.csv", "'i*.csv'"])
def test_a_contract_names_the_columns_in_order_and_none_is_written(flow, path):
    Path("in.csv").write_text("1,2026-01-05,19.5\n2,2026-01-06,7\n")
    options = "options: {header: false}"
    text = through(source=f"{path}, {options}", contract="{id: int, day: date}")
    text = text.replace("out.parquet", f"out.csv, mode: append, {options}")
    assert all('leaves out "column_3"' in flow(text).err for _ in range(2))
    assert Path("out.csv").read_text() == "1,2026-01-05\n2,2026-01-06\n" * 2


def test_other_quoting_is_not_written(flow):
    write_parquet("in.parquet", t=["a"])
    result = flow(through().replace("out.parquet", "out.tsv, options: {quote: none}"))
    assert (result.status, "are for reading" in result.err) == (3, True)


@pytest.mark.parametrize("more", [[], ["escape=\\"]])
def test_nulls_in_text(copy, more):
    text, option = 'n,t\n\\N,\\N\n2,"\\N"\n3,a\n', "null_values=['\\N']"
    assert copy(text, option, *more) == [(None, "\\N"), (2, "\\N"), (3, "a")]
    assert copy(text, option, "nulls_in_text=true", *more) == [(None, None), (2, "\\N"), (3, "a")]
