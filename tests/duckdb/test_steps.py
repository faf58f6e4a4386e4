import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlrelay.pipeline import Pipeline
from etlrelay.plugins.step import StepProcessor
from etlrelay_duckdb.aggregate import Aggregate
from etlrelay_duckdb.derive import Derive
from tests.support.commands import listing, write_pipeline
from tests.support.doubles import ListSink, ListSource, batch, joined
from tests.support.flows import parquet, through, write_parquet

ODD_TYPES = {
    "ns": pa.array([1, 2], pa.timestamp("ns", "Europe/Oslo")),
    "wide": pa.array([1, 2], pa.decimal256(50, 2)),
    "span": pa.array([1, 2], pa.duration("s")),
    "nothing": pa.nulls(2),
    "kind": pa.array(["a", "b"]).dictionary_encode(),
    "json": pa.array(["{}", "[]"], pa.json_()),
    "uuid": pa.array([b"0" * 16, None], pa.uuid()),
    "record": pa.array([{"tags": [1]}, None]),
}


def column(name, file="out.parquet"):
    return [row[name] for row in parquet(file)]


def test_derive_works_in_order_and_replaces_in_place(flow):
    write_parquet("in.parquet", a=[1, 2], **{"b c": [10, 20]})
    assert flow(through('derive: {a: a + 1, d: a * "b c", one: 1, A: a + 1}')).status == 0
    assert parquet("out.parquet")[1] == {"a": 3, "b c": 20, "d": 60, "one": 1, "A": 4}


@pytest.mark.parametrize(
    "step",
    ["derive: {k: k + 0}", "where: k > 0", "deduplicate: k", "join: {with: lookup, by: k}"],
)
def test_columns_that_a_step_does_not_read_keep_their_exact_types(flow, step):
    write_parquet("in.parquet", k=[1, 2], **({} if "join" in step else ODD_TYPES))
    write_parquet("other.parquet", k=[1, 2], **ODD_TYPES)
    assert flow(through(step)).status == 0
    assert pq.read_table("out.parquet") == pq.read_table("other.parquet")


@pytest.mark.parametrize(
    "sql",
    [
        "10 / n",
        "10 // n",
        "9223372036854775807 + (1 - n)",
        "s::int",
        "case when n = 0 then error('no') end",
    ],
)
def test_a_row_on_which_an_expression_fails_is_rejected_alone(flow, sql):
    write_parquet("in.parquet", n=[1, 0, None, 2], s=["1", "x", None, "2"])
    step = f"id: d\nderive:\n  v: {sql}"
    result = flow(through(step))
    assert (result.status, "row 2 of its input: cannot compute" in result.err) == (4, True)
    assert flow(through(step, side="d.rejected")).status == 0
    assert column("n") == [1, None, 2]
    [rejected] = parquet("side.parquet")
    assert (rejected["n"], rejected["reason_code"], "v" in rejected) == (0, "expression", False)


def test_a_row_on_which_where_fails_stops_the_run(flow):
    write_parquet("in.parquet", n=[1, 0])
    result = flow(through("where: 1 / n > 0"))
    assert (result.status, '(n = "0")' in result.err, "with derive" in result.err) == (
        4,
        True,
        True,
    )


def test_the_clock_stands_still_and_is_in_utc(flow):
    write_parquet("in.parquet", n=pa.arange(0, 200_000))
    assert flow(through("derive: {at: now(), zone: \"current_setting('timezone')\"}")).status == 0
    table = pq.read_table("out.parquet")
    assert (len(table["at"].unique()), table["zone"].unique().to_pylist()) == (1, ["UTC"])


def test_validate_tries_rules_then_the_contract_and_counts(flow):
    write_parquet("in.parquet", n=[1, None, 7, 1, 0], extra=list("abcde"))
    text = through(
        "id: v\nvalidate:\n  contract: N\n  rules:\n    - {code: SMALL, require: 10 / n > 2}",
        side="v.rejected",
        top="contracts: {N: {n: {type: int8, lt: 5, unique: true}}}",
    )
    report = json.loads(flow(text, "run", "--json").out)
    assert pq.read_table("out.parquet") == pa.table({"n": pa.array([1], pa.int8()), "extra": ["a"]})
    found = [[one["code"] for one in row] for row in column("violations", "side.parquet")]
    assert found == [["SMALL", "required"], ["SMALL", "lt"], ["unique"], ["SMALL"]]
    assert report["steps"]["v"]["rows_out"] == {"main": 1, "rejected": 4, "metrics": 1}


@pytest.mark.parametrize(
    ("how", "pairs"),
    [
        ("inner", [(2, "x"), (2, "z"), (1, "y")]),
        ("left", [(2, "x"), (2, "z"), (None, None), (3, None), (1, "y")]),
    ],
)
def test_join_keeps_the_order_and_lists_the_unmatched(flow, how, pairs):
    write_parquet("in.parquet", k=[2, None, 3, 1])
    write_parquet("other.parquet", id=pa.array([2, 1, 2, None], pa.int32()), v=list("xyzn"))
    step = f"id: j\njoin: {{with: lookup, by: {{k: id}}, how: {how}}}"
    assert flow(through(step, side="j.unmatched")).status == 0
    assert [tuple(row.values()) for row in parquet("out.parquet")] == pairs
    assert column("k", "side.parquet") == [None, 3]


def test_aggregate_by_first_appearance_and_over_nothing(flow):
    write_parquet("in.parquet", k=["b", None, "b", "a"], n=[2**62, 1, 2**62, 3])
    assert flow(through("aggregate: {by: k, columns: {total: sum(n), all: list(n)}}")).status == 0
    assert parquet("out.parquet")[:2] == [
        {"k": "b", "total": Decimal(2**63), "all": [2**62] * 2},
        {"k": None, "total": 1, "all": [1]},
    ]
    assert flow(through("where: n < 0", "aggregate: {rows: count(*)}")).status == 0
    assert parquet("out.parquet") == [{"rows": 0}]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("", [0, 1]),
        (", keep: last", [1, 4]),
        (", order_by: at", [1, 3]),
        (", order_by: [at], keep: last", [1, 2]),
        (", order_by: at desc", [1, 2]),
    ],
)
def test_deduplicate(flow, options, kept):
    write_parquet("in.parquet", k=[None, 1, None, None, None], at=[None, 1, 9, 5, 5], i=range(5))
    assert (
        flow(through(f"id: d\ndeduplicate: {{by: [k]{options}}}", side="d.duplicates")).status == 0
    )
    assert (column("i"), sorted(kept + column("i", "side.parquet"))) == (kept, [0, 1, 2, 3, 4])


def test_sql_may_read_its_input_twice(flow):
    write_parquet("in.parquet", n=[3, 1, 2])
    assert (
        flow(
            through("sql: select *, (select max(n) from input) as top from input order by n;")
        ).status
        == 0
    )
    assert parquet("out.parquet") == [{"n": n, "top": 3} for n in (1, 2, 3)]


@pytest.mark.parametrize(
    "step",
    [
        "sql: from 'in.parquet'",
        "sql: copy input to 'x.csv'",
        "sql: select 1; select 2",
        "where: (select count(*) from read_text('p.yaml')) > 0",
        "where: true) union select (1",
        "derive: {v: (select max(n) from input)}",
    ],
)
def test_sql_reaches_nothing_but_its_input(flow, folder, step):
    write_parquet("in.parquet", n=[1])
    assert flow(through(step, contract="{n: int}")).status == 3
    but_the_record = [name for name in listing(folder) if not name.startswith(".etlrelay/")]
    assert but_the_record == ["in.parquet", "p.yaml"]


def test_parameters_are_bound_as_typed_values(flow, monkeypatch):
    monkeypatch.setenv("SALT", "hunter2")
    write_parquet("in.parquet", day=[date(2026, 3, 13), date(2026, 3, 14)])
    top = "params: {day: date, who: {default: x}, salt: {env: SALT}}"
    text = through("where: day = ${day}", "derive:\n  who: ${who}\n  n: len(${salt})", top=top)
    assert flow(text, "run", "--param", "day=2026-03-14", "--param", "who='; --").status == 0
    assert parquet("out.parquet") == [{"day": date(2026, 3, 14), "who": "'; --", "n": 7}]
    result = flow(
        through("sql: select ${salt}::int from input", top=top), "run", "--param", "day=today"
    )
    assert result.status in (3, 4)
    stored = "".join(file.read_text() for file in Path(".etlrelay").rglob("*.json"))
    assert "hunter2" not in result.err + stored


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "aggregate: {by: s, columns: {n: max(n)}}",
        "deduplicate: s",
        "sql: from input order by s",
        "join: {with: lookup, by: s}",
    ],
)
def test_whole_input_steps_spill_under_the_memory_limit(flow, folder, step):
    numbers = pa.arange(0, 1_500_000)
    text = pa.compute.utf8_lpad(numbers.cast(pa.string()), 60, "x")
    write_parquet("in.parquet", s=text, n=numbers)
    write_parquet("other.parquet", s=text)
    assert flow(through(step), "run", "--memory-limit", "80MB").status == 0
    assert pq.read_metadata("out.parquet").num_rows == len(numbers)
    assert not any("spill" in name or "work" in name for name in listing(folder))


def test_derive_and_where_in_version_1(cli):
    Path("in.csv").write_text("n\n1\n2\n")
    steps = [{"type": "derive", "columns": {"m": "n * 2"}}, {"type": "where", "condition": "m > 2"}]
    assert cli("run", write_pipeline(processors=steps)).status == 0
    assert Path("out.csv").read_text() == '"n","m"\n2,4\n'
    result = cli("validate", write_pipeline(processors=[{"type": "sql", "query": "from input"}]))
    assert (result.status, "needs the whole input" in result.err) == (3, True)


def test_steps_in_a_pipeline():
    sink, halve = ListSink(), StepProcessor(Derive(columns={"m": "2 // n"}))
    with pytest.raises(ValueError, match=r'row 3: cannot compute "2 // n" for m \(n = "0"\)'):
        Pipeline(ListSource([batch(n=[1]), batch(n=[2, 0])]), [halve], sink).run()
    assert joined(sink.batches).to_pylist() == [{"n": 1, "m": 2}]
    with pytest.raises(ValueError, match="whole input"):
        Pipeline(ListSource([]), [StepProcessor(Aggregate(columns={"n": "count(*)"}))], sink)


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("select count(distinct input) as n from input; -- whole rows", 2),
        ("select count(v) as n from input natural join (select 2 as k, 0 as v)", 1),
        ("select count(*) as n from input a join input b using (k)", 2),
    ],
)
def test_sql_sees_the_columns_that_it_does_not_name(flow, query, count):
    write_parquet("in.parquet", k=[1, 2], v=[0, 0])
    assert flow(through(f"sql: {query}")).status == 0
    assert column("n") == [count]


def test_what_is_made_from_a_secret_is_never_shown(flow, monkeypatch):
    monkeypatch.setenv("SALT", "hunter2" * 20)
    write_parquet("in.parquet", name=["a"])
    steps, top = ["derive:\n  key: name || ${salt}"], "params: {salt: {env: SALT}}"
    shown = (
        flow(through(*steps, top=top), "preview"),
        flow(through(*steps, "derive: {n: key::int}", top=top)),
    )
    assert [("***" in one.out + one.err, "hunter2" in one.out + one.err) for one in shown] == [
        (True, False)
    ] * 2


def test_numbers_in_yaml_keep_their_digits(flow):
    exact = Decimal("123456789012345678.91")
    write_parquet("in.parquet", a=[exact])
    top = f"params: {{v: {{type: 'decimal(20,2)', default: {exact}}}, code: {{default: 007}}}}"
    steps = [
        'filter_rows: {column: a, operator: ==, value: "${v}"}',
        f"derive:\n  b: {exact}\n  c: ${{code}}",
    ]
    assert flow(through(*steps, top=top)).status == 0
    assert parquet("out.parquet") == [{"a": exact, "b": exact, "c": "007"}]


@pytest.mark.parametrize("file", ["o.csv", "o.jsonl"])
def test_an_infinite_date_is_not_written_as_text(flow, file):
    write_parquet("in.parquet", n=[1])
    result = flow(through("derive:\n  d: date 'infinity'").replace("out.parquet", file))
    assert (result.status, "infinite date" in result.err) == (4, True)


def test_messages_show_a_parameter_as_it_was_written(flow):
    write_parquet("in.parquet", n=[1], s=["x"])
    params = "params: {k: {type: int, default: 5}}\n"
    assert 'cannot compute "s::int > ${k}"' in flow(through("where: s::int > ${k}") + params).err
    step = "id: v\nvalidate:\n  rules:\n    - {code: big, require: 'n > ${k}'}"
    assert flow(through(step, side="v.rejected") + params).status == 0
    assert parquet("side.parquet")[0]["reason"] == "n > ${k} is not true"
