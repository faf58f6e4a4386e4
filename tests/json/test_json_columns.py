"""Values that fit no other type than `json`, and the limits of JSON files."""

import csv
import io
import itertools
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.core import ReaderError
from etlrelay.core.scanning import ReadRequest
from etlrelay_arrow import jsontext
from etlrelay_files.reading.columns import common_columns
from etlrelay_json import JsonReader, records
from etlrelay_json.keys import has_few_keys
from tests.support.flows import jsonl, parquet, through, write_jsonl

MIXED = ["Alien", 1917, 'a "b"\\\né', True, None, ["x", 1]]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=8,
)


def read(text, **options):
    notices = []
    request = ReadRequest(notify=notices.append)
    chunks = list(JsonReader(**options).records(io.BytesIO(text.encode()), request))
    assert not any(chunk.violations for chunk in chunks)
    return pa.concat_tables(chunk.table for chunk in chunks), notices


def lines_of(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def nested(depth, shape):
    opening, closing = {"lists": ("[", "]"), "objects": ('{"a":', "}")}[shape]
    return opening * depth + "1" + closing * depth


@pytest.fixture
def mixed(cli):
    write_jsonl("in.jsonl", [{"id": n, "t": value} for n, value in enumerate(MIXED)])


@given(VALUES, st.booleans())
def test_dumps_is_the_inverse_of_loads(value, ascii_only):
    text = json.dumps(value, ensure_ascii=ascii_only)
    assert json.loads(jsontext.dumps(jsontext.loads(text))) == value


@pytest.mark.usefixtures("mixed")
def test_mixed_values_are_announced_and_stay_exact(cli):
    assert 'column "t" holds values of several kinds' in cli("copy", "in.jsonl", "o.parquet").err
    cli("copy", "o.parquet", "o.jsonl")
    assert jsonl("o.jsonl") == jsonl("in.jsonl")


def test_a_text_field_takes_mixed_values_as_plain_text(flow):
    write_jsonl("in.jsonl", [{"t": "Alien"}, {"t": 1917}])
    assert flow(through(source="in.jsonl", contract="{t: text}")).status == 0
    assert [row["t"] for row in parquet("out.parquet")] == ["Alien", "1917"]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_json_strings_are_still_strings_after_a_text_format(cli, flow, kind):
    values = ['"10"', "10", '"dark"']
    pq.write_table(pa.table({"t": pa.array(values, pa.json_())}), "in.parquet")
    assert cli("copy", "in.parquet", f"o.{kind}").status == 0
    assert flow(through(source=f"o.{kind}", contract="{t: json}")).status == 0
    assert [row["t"] for row in parquet("out.parquet")] == values


@pytest.mark.parametrize("plain", ["Alien", {"k": 1}], ids=["text", "record"])
def test_what_is_json_in_one_file_is_json_in_all(cli, plain):
    rows = [{"t": value} for value in (plain, "Heat", 1917)]
    write_jsonl("in1.jsonl", rows[:1])
    write_jsonl("in2.jsonl", rows[1:])
    assert cli("copy", "in*.jsonl", "o.jsonl").status == 0
    assert jsonl("o.jsonl") == rows


def test_a_part_that_is_json_in_one_file_is_json_in_all():
    plain, kept = (
        pa.schema({"t": pa.struct({"in": pa.list_(one)})}) for one in (pa.int64(), pa.json_())
    )
    assert common_columns({"a": plain, "b": kept}, print, textual=True) == {"t": kept.types[0]}


def test_the_notice_names_parts_of_columns_but_not_long_numbers():
    _, [notice] = read('{"a":{"b":[1,"x"]},"c":1,"n":1.5}\n{"c":{},"n":9007199254740993}\n')
    assert notice.startswith('columns "a.b[]", "c" hold values of several kinds')


@pytest.mark.parametrize("block_size", [3000, 10**6])
@pytest.mark.parametrize("together", [False, True])
def test_an_object_is_a_map_past_a_thousand_keys(block_size, together):
    def rows(count):
        maps = [{f"k{n}": 1} for n in range(count)]
        return [{"m": one} for one in ([{k: 1 for [k] in maps}] if together else maps)]

    table, notices = read(lines_of(rows(1000)), block_size=block_size)
    assert (table["m"].type.num_fields, notices) == (1000, [])
    table, [notice] = read(lines_of(rows(1001)), block_size=block_size)
    assert [{"m": json.loads(one)} for one in table["m"].to_pylist()] == rows(1001)
    assert notice.startswith('column "m" holds objects with too many different keys')


@pytest.mark.parametrize(("count", "is_map"), [(5000, False), (5001, True)])
def test_the_fields_of_maps_inside_maps_count_together(count, is_map):
    maps = {}
    for n in range(count):
        maps.setdefault(f"a{n % 100}", {})[f"b{n // 100}"] = 1
    table, notices = read(lines_of([{"m": maps}]))
    assert (table["m"].type == pa.json_(), bool(notices)) == (is_map, is_map)


def test_a_map_of_more_keys_than_a_table_has_columns_is_read():
    table, _ = read(lines_of({"m": [{f"k{n}": 1}]} for n in range(21_000)))
    assert table["m"].type == pa.list_(pa.json_())


@pytest.mark.parametrize(("start", "padding"), [(0, 0), (15_000, 0), (0, 100)])
def test_arrow_is_not_asked_for_a_column_for_each_key_of_a_map(start, padding):
    rows = ({"p": "x" * padding, "m": {f"k{max(n, start)}": 1}} for n in range(20_000))
    assert not has_few_keys(records.Block(lines_of(rows).encode(), range(20_000)))


def test_the_limit_of_columns():
    assert read(lines_of([{f"k{n}": 1 for n in range(20_000)}]))[0].num_columns == 20_000
    with pytest.raises(ReaderError, match="limit of 20,000"):
        read(lines_of([{f"k{n}": 1 for n in range(20_001)}]))


@pytest.mark.parametrize(
    ("layout", "lines"), [("{}", True), ("{}\n", True), ("{}\r\n", True), ("[{}]", False)]
)
@pytest.mark.parametrize("block_size", [1, 7, 16])
def test_the_limit_of_a_record(monkeypatch, layout, lines, block_size):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 100)
    fits, too_long = (layout.format('{"a":"é' + "x" * count + '"}') for count in (90, 91))
    assert read(fits, lines=lines, block_size=block_size)[0].num_rows == 1
    with pytest.raises(ReaderError, match=r"line 1.* longer than the limit"):
        read(too_long, lines=lines, block_size=block_size)


@pytest.mark.parametrize(("shape", "limit"), [("lists", 49), ("objects", 62)])
@pytest.mark.parametrize("beside", ["1", "1e999"], ids=["by Arrow", "one by one"])
def test_the_limit_of_nested_types(shape, limit, beside):
    table, notices = read(f'{{"v":{nested(limit, shape)},"n":{beside}}}')
    assert (pa.types.is_nested(table["v"].type), notices) == (True, [])
    table, [notice] = read(f'{{"v":{nested(limit + 1, shape)},"n":{beside}}}')
    assert table["v"].to_pylist() == [nested(limit + 1, shape)]
    assert notice.startswith('column "v" holds values nested too deeply')


@pytest.mark.parametrize("source", ["json", "jsonl"])
@pytest.mark.parametrize("shape", ["lists", "objects"])
@pytest.mark.parametrize("depth", [49, 50, 62, 63, 65, 400, 900])
def test_deep_values_reach_every_format(cli, source, shape, depth):
    value = nested(depth, shape)
    record = f'{{"v":{value}}}'
    Path(f"in.{source}").write_text(f"[{record}]" if source == "json" else record)
    for kind in ("json", "jsonl", "csv", "xlsx", "parquet"):
        assert cli("copy", f"in.{source}", f"o.{kind}").status == 0
    assert Path("o.json").read_text().split() == ["[", record, "]"]
    assert Path("o.jsonl").read_text().split() == [record]
    assert list(csv.reader(Path("o.csv").read_text().splitlines())) == [["v"], [value]]
    assert jsontext.encode(pq.read_table("o.parquet")["v"].chunk(0)).to_pylist() == [value]
    cli("copy", "o.xlsx", "back.jsonl")
    assert jsonl("back.jsonl") == [{"v": value}]


PLAIN = ["Alien", "1917", 'a "b"\\\né', "true", "", '["x",1]']


def csv_column(path, name):
    with Path(path).open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


@pytest.mark.usefixtures("mixed")
@pytest.mark.parametrize("route", [[], ["o.parquet"]], ids=["direct", "through parquet"])
def test_mixed_values_are_plain_text_in_csv(cli, route):
    files = ["in.jsonl", *route, "o.csv"]
    for source, destination in itertools.pairwise(files):
        assert cli("copy", source, destination).status == 0
    assert csv_column("o.csv", "t") == PLAIN


@pytest.mark.usefixtures("mixed")
def test_mixed_values_are_plain_text_in_a_workbook(cli):
    assert cli("copy", "in.jsonl", "o.xlsx").status == 0
    cells = [row[1] for row in openpyxl.load_workbook("o.xlsx").active.iter_rows(values_only=True)]
    assert cells[1:3] == PLAIN[:2]


@pytest.mark.usefixtures("mixed")
@pytest.mark.parametrize(
    "step",
    [
        "rename_columns: {id: n}",
        "derive: {t: t}",
        "where: id >= 0",
        "deduplicate: id",
        "sql: select * from input",
        "aggregate: {by: id, columns: {t: first(t)}}",
    ],
)
def test_mixed_values_are_plain_text_after_a_step(flow, step):
    assert flow(through(step, source="in*.jsonl").replace("out.parquet", "o.csv")).status == 0
    assert csv_column("o.csv", "t") == PLAIN


def test_mixed_items_are_plain_text_once_exploded(flow):
    write_jsonl("in.jsonl", [{"t": ["Alien", 1917]}])
    assert (
        flow(through("explode: t", source="in.jsonl").replace("out.parquet", "o.csv")).status == 0
    )
    assert csv_column("o.csv", "t") == PLAIN[:2]


def test_a_column_that_is_mixed_in_a_later_file_is_plain_text_in_all(cli):
    write_jsonl("in1.jsonl", [{"t": "Heat"}])
    write_jsonl("in2.jsonl", [{"t": "Alien"}, {"t": 1917}])
    assert cli("copy", "in*.jsonl", "o.csv").status == 0
    assert csv_column("o.csv", "t") == ["Heat", *PLAIN[:2]]


@pytest.mark.usefixtures("mixed")
def test_mixed_values_are_plain_text_under_the_contract_of_an_output(flow):
    text = through(source="in.jsonl", top="contracts: {Out: {id: int, t: optional text}}")
    assert flow(text.replace("out.parquet", "out.parquet, contract: Out")).status == 0
    assert [row["t"] for row in parquet("out.parquet")] == [one or None for one in PLAIN]


@pytest.mark.usefixtures("mixed")
def test_mixed_values_are_plain_text_in_a_text_column(flow, engine, database_url, monkeypatch):
    monkeypatch.setenv("URL", database_url)
    with engine.begin() as connection:
        connection.exec_driver_sql("create table films (id int, t text)")
    table = "type: sql, connection_url_env: URL, table_name: films, mode: append"
    text = through(source="in.jsonl").replace("type: file, path: out.parquet", table)
    assert flow(text).status == 0
    with engine.begin() as connection:
        stored = connection.exec_driver_sql("select t from films order by id").scalars().all()
    assert stored == [one or None for one in PLAIN]
