"""Each faster way of reading or computing gives what the plain one does."""

import json
import shutil
from io import BytesIO
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlrelay.contracts import Contract, Field
from etlrelay.plugins import OptionsError, ReaderError, ReadRequest, list_violations
from etlrelay.security import PathValidator
from etlrelay_csv import CsvReader
from etlrelay_files.reading.file_set import FileSet
from etlrelay_files.reading.scan import FileScan
from etlrelay_json import JsonReader
from etlrelay_localfs import LocalFileSystem
from tests.support.flows import parquet, through, write_jsonl

KINDS = {
    pa.int64(): ["1", "0", "-12", " 7", "9007199254740993", "007", "0x1F", "+3", "1e3", "1.0"],
    pa.float64(): ["1.5", "2", "-0.25", "1.234", "1e-3", "12E3", "inf", "1e999", '"1,5"', "1 000"],
    pa.bool_(): ["true", "FALSE", "1", "0"],
    pa.date32(): ["2026-01-31", "2026-02-01", "31.01.2026", "01/02/2026", "2026-02-30"],
    pa.timestamp("us"): ["2026-01-31 10:00:00", "2026-01-31T10:00:00.250", "2026-01-31", "10:30"],
    pa.timestamp("us", "UTC"): ["2026-01-31T10:00:00Z", "2026-01-31 10:00:00.5+01:00"],
    pa.string(): ["EU", "e", "é", "nan", '"a,b"', '"a""b"', '"a\nb"', '"a"b', "a;b", "a|b", " x"],
}
ANYWHERE = ["", "", '""', "NA", "null", "x"]


@st.composite
def small_files(draw):
    """Mostly alike and sound, as they have to be to go together."""

    def mostly(usual, *others):
        return draw(st.sampled_from([usual] * 10 * len(others) + list(others)))

    types = draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=3))
    pools = [
        KINDS[t][:2] * 3 + draw(st.lists(st.sampled_from(KINDS[t] + ANYWHERE), max_size=2))
        for t in types
    ]
    separator, files = draw(st.sampled_from(",,,\t;")), []
    for _ in range(draw(st.integers(2, 5))):
        rows = [[draw(st.sampled_from(pool)) for pool in pools] for _ in range(mostly(2, 0, 1, 4))]
        header = [f"c{n}" for n in range(len(types))][:: mostly(1, -1)]
        lines = [separator.join(row) + mostly("", separator, "\n") for row in (header, *rows)]
        end = mostly("\n", "\r\n", "\r")
        text = mostly("", "\ufeff", "Report\n\n") + end.join(lines) + mostly(end, "")
        files.append(text.encode(mostly("utf-8", "utf-16")))
    return files, Contract("C", tuple(Field.of(f"c{n}", t) for n, t in enumerate(types)))


def outcome(chunks):
    """The types, and each row with its origin and its violations; or else the error."""
    rows, types = [], None
    try:
        for chunk in chunks:
            origin = [chunk.origin[fact]().to_pylist() for fact in ("file", "line", "raw")]
            count, types = chunk.table.num_rows, chunk.table.schema
            faults = (
                list_violations(chunk.violations).to_pylist() if chunk.violations else [[]] * count
            )
            rows += zip(map(repr, as_text(chunk.table)), faults, *origin, strict=True)
    except (ReaderError, OptionsError) as error:
        return str(error)
    return types, rows


def as_text(table):
    return pa.table([column.cast(pa.string()) for column in table], table.column_names).to_pylist()


@settings(max_examples=3 * settings().max_examples)
@given(small_files())
def test_small_files_together_and_apart(folder, case):
    shutil.rmtree("in", ignore_errors=True)
    Path("in").mkdir()
    for number, content in enumerate(case[0]):
        Path(f"in/{number}.csv").write_bytes(content)
    scan = FileScan(FileSet("in/*.csv", LocalFileSystem(PathValidator())), lambda _: CsvReader())
    said = {True: [], False: []}
    results = [outcome(scan.scan(ReadRequest(None, said[p].append, plain=p))) for p in said]
    assert (results[0], said[True]) == (results[1], said[False])


def loaded(flow, text):
    shutil.rmtree(".etlrelay", ignore_errors=True)
    result = flow(text)
    if result.status:
        return result.err
    table = pq.read_table("out.parquet")
    notices = [line for line in result.err.splitlines() if "notice" in line]
    return table.schema, repr(table.to_pylist()), parquet("side.parquet"), notices


@given(small_files())
def test_files_under_a_contract_by_every_way(flow, monkeypatch, case):
    files, contract = case
    shutil.rmtree("in", ignore_errors=True)
    Path("in").mkdir()
    for number, content in enumerate(files):
        Path(f"in/{number}.csv").write_bytes(content)
    names = {
        "int64": "int",
        "double": "float",
        "bool": "bool",
        "date32[day]": "date",
        "string": "text",
    }
    kinds = (
        names.get(str(f.type)) or "timestamp" + "tz" * bool(f.type.tz) for f in contract.fields
    )
    fields = json.dumps({f"c{n}": f"optional {kind}" for n, kind in enumerate(kinds)})
    text = through(source="in/*.csv", contract=fields, side="source.rejected")
    fast = loaded(flow, text)
    with monkeypatch.context() as patch:
        patch.setattr("etlrelay_flow.running.run.hash_version", lambda _: 1)  # Which reads plainly.
        assert loaded(flow, text) == fast


def test_small_files_do_go_together(folder):
    for number in range(150):
        Path(f"{number:03}.csv").write_text(f"n,price,note\n{number},1.5,a\n")
    scan = FileScan(FileSet("*.csv", LocalFileSystem(PathValidator())), lambda _: CsvReader())
    assert [chunk.table.num_rows for chunk in scan.scan(ReadRequest())] == [100, 50, 0]


NUMBERS = ["1", "-2", "0.5", "9007199254740993", "1e400", "1e-400", "0.12345678901234567891"]
VALUES = [
    *NUMBERS,
    "1" * 30,
    '"a"',
    '"2026-01-01"',
    "true",
    "null",
    "[1]",
    "[0.5]",
    '{"k":1}',
    "{}",
    "}",
]


@given(st.data())
def test_json_by_a_guess_is_the_same_or_else_fails(data):
    pool = st.sampled_from(data.draw(st.lists(st.sampled_from(VALUES), min_size=1, max_size=2)))
    record = st.builds('{{"{}": {}}}\n'.format, st.sampled_from("aaaab"), pool)
    text = "".join(data.draw(st.lists(record, min_size=4, max_size=12))).encode()

    def read(reader):
        try:
            chunks = list(reader.records(BytesIO(text), ReadRequest(notify=(said := []).append)))
        except ReaderError:
            return None
        rows = [(repr(c.table.to_pylist()), c.table.schema, len(c.violations)) for c in chunks]
        return rows, said

    reader, guessed = JsonReader(block_size=40), []
    fast = read(reader.guessing(lambda: guessed.append(True)))
    assert fast == read(reader) or (guessed and fast is None)


@pytest.mark.parametrize("number", NUMBERS[3:])
@pytest.mark.parametrize(
    "shape",
    [
        '{"p": N}',
        '{"a b" :N }',
        '{"\\u0070": N}',
        '{"é": N}',
        '{"p\\n": N}',
        '{"p": [1, N]}',
        '{"a": {"p": N}}',
    ],
)
def test_a_number_that_a_float_would_round_is_found_under_any_key(shape, number):
    text = "".join(shape.replace("N", n) + "\n" for n in ("0.5", number))
    [batch] = JsonReader().read(BytesIO(text.encode()))
    assert number in str(batch.table.to_pylist())


@pytest.mark.parametrize("file", ["in.csv", "in.jsonl"])
@pytest.mark.parametrize("step", ["derive: {m: n}", "where: n::text != 'x'", "limit: 1"])
def test_a_run_starts_again_when_a_late_value_changes_a_type(ok, file, step):
    values = [1] * 30_000 + [0.5]
    if file == "in.csv":
        Path(file).write_text("n,pad\n" + "".join(f"{n},{'x' * 99}\n" for n in values))
    else:
        write_jsonl(file, [{"n": n, "pad": "x" * 99} for n in values])
    said = ok(through(step, source=file), "run", "--log-level", "info").err
    table = pq.read_table("out.parquet")
    assert (table["n"].type, "starting over" in said) == (pa.float64(), "limit" not in step)
    assert table["n"].to_pylist() == (values[:1] if "limit" in step else values)


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.none() | st.integers(0, 3), st.none() | st.floats(-1e18, 1e18)), max_size=40
    )
)
def test_an_aggregate_of_arriving_rows_is_that_of_a_stored_table(ok, rows):
    schema = pa.schema({"k": pa.int64(), "v": pa.float64()})
    given = pa.table([[k for k, _ in rows], [v for _, v in rows]], schema=schema)
    shutil.rmtree("in", ignore_errors=True)
    Path("in").mkdir()
    for number in range(4):
        pq.write_table(given.slice(number * 10, 10), f"in/{number}.parquet")
    columns = {"n": "count(*)", "total": "sum(v)", "head": "first(v)", "each": "list(v)"}
    ok(through(f"aggregate: {{by: [k], columns: {json.dumps(columns)}}}", source="in/*.parquet"))
    with duckdb.connect(config={"threads": 1}) as db:
        db.from_arrow(given).create("t")
        selected = ", ".join(f'{sql} as "{name}"' for name, sql in columns.items())
        expected = db.sql(f"select k, {selected} from t group by k order by min(rowid)")
        assert parquet("out.parquet") == expected.to_arrow_table().to_pylist()
