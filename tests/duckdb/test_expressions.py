"""Conditions with a side that fails, and SQL that does not mean what it seems to."""

import itertools

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.flows import parquet, through, write_jsonl, write_parquet

FAILS = "fails"
# Each column holds text that casts to one of these.
VALUES = {"true": True, "false": False, None: None, "oops": FAILS}
ROWS = list(itertools.product(VALUES, repeat=3))
CONDITIONS = st.recursive(
    st.sampled_from("abc"),
    lambda sides: (
        st.tuples(st.sampled_from(["not", "case"]), sides)
        | st.tuples(st.sampled_from(["and", "or"]), sides, sides)
    ),
    max_leaves=6,
)


def sql(condition):
    match condition:
        case ("not", side):
            return f"not ({sql(side)})"
        case ("case", side):
            return f"case when {sql(side)} then true else false end"
        case (operator, left, right):
            return f"({sql(left)}) {operator} ({sql(right)})"
    return f"{condition}::boolean"


def model(condition, row):
    if isinstance(condition, str):
        return VALUES[row["abc".index(condition)]]
    operator, sides = condition[0], [model(side, row) for side in condition[1:]]
    if operator in ("and", "or") and (operator == "or") in sides:
        return operator == "or"
    if FAILS in sides:
        return FAILS
    if operator == "case":
        return sides[0] is True
    return None if None in sides else not sides[0] if operator == "not" else operator == "and"


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(CONDITIONS)
@example(("case", ("or", "a", ("and", "b", ("not", "c")))))
def test_a_side_that_decides_makes_the_failure_of_another_not_count(flow, condition):
    write_parquet(
        "in.parquet", n=range(len(ROWS)), **dict(zip("abc", zip(*ROWS, strict=True), strict=True))
    )
    step = f"{{id: d, derive: {{result: '{sql(condition)}'}}}}"
    assert flow(through(step, side="d.rejected")).status == 0
    found = {row["n"]: row["result"] for row in parquet("out.parquet")}
    found |= {row["n"]: FAILS for row in parquet("side.parquet")}
    assert found == {n: model(condition, row) for n, row in enumerate(ROWS)}


@pytest.mark.parametrize(
    ("step", "kept"),
    [
        ("where: b <> 0 and a / b > 1", [2]),
        ("validate: {rules: [{code: X, require: b = 0 or a / b > 1}]}", [0, 2]),
    ],
)
def test_a_guard_against_division_by_zero(flow, step, kept):
    write_parquet("in.parquet", a=[7, 7], b=[0, 2])
    assert flow(through(step)).status == 0
    assert [row["b"] for row in parquet("out.parquet")] == kept


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(
    ("step", "warns"),
    [
        ("derive: {d: 2026-01-01}", True),
        ("where: n > 2026-1-1", True),
        ("sql: select 2026-01-01 as d", True),
        ("derive: {d: date '2026-01-01'}", False),
        ("derive: {d: 2026 - 1 - 1}", False),
    ],
)
def test_a_date_without_quotes_is_a_warning(flow, command, step, warns):
    write_parquet("in.parquet", n=[1])
    result = flow(through(step, contract="{n: int}"), command)
    assert (result.status, "write date '2026-" in result.err) == (0, warns)


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        ("derive: {d: at::date}", 'name: "at"'),
        ("where: n > 1 and End - at > 0", 'name: "end" and "at"'),
        ("sql: select order from input where 'order' > ''", 'name: "order"'),
        ("where: n > 1 and", None),
    ],
)
def test_a_column_with_a_reserved_name_has_to_be_quoted(flow, step, advice):
    result = flow(through(step), "check")
    assert (result.status, (advice or "quote a column") in result.err) == (3, bool(advice))


@pytest.mark.parametrize(
    "name", ["__etlrelay_row", "__ETLRELAY_ROW", "__etlrelay_0", "c0", "row", "matched"]
)
@pytest.mark.parametrize(
    "step",
    [
        "sql: select * from input",
        "aggregate: {by: NAME, columns: {n: min(n)}}",
        """aggregate: {by: n, columns: {NAME: 'min("NAME")'}}""",
        "deduplicate: {by: NAME, order_by: NAME}",
        "join: {with: lookup, by: NAME}",
        """derive: {m: n + 0, n: '"NAME" // 10'}\n- select_columns: [n, NAME]""",
    ],
)
def test_no_name_of_a_column_is_taken_for_one_of_ours(flow, step, name):
    write_parquet("in.parquet", n=[7, 5], **{name: [70, 50]})
    write_parquet("other.parquet", **{name: [50, 70]})
    result = flow(through(*step.replace("NAME", name).split("\n- ")))
    assert result.status == 0, result.err
    assert parquet("out.parquet") == [{"n": 7, name: 70}, {"n": 5, name: 50}]


@pytest.mark.parametrize(
    "steps",
    [
        ["derive: {x: n, y: N}", "select_columns: [x, y]"],
        ["where: N > 9", "rename_columns: {n: x, N: y}"],
        ["deduplicate: [n, N]", "rename_columns: {n: x, N: y}"],
        ["aggregate: {x: min(n), y: min(N)}"],
        ["aggregate: {by: n, columns: {y: min(N)}}", "rename_columns: {n: x}"],
        [
            "aggregate: {by: [n, N], columns: {z: count(*)}}",
            "rename_columns: {n: x, N: y}",
            "select_columns: [x, y]",
        ],
        ["sql: select n as x, N as y from input"],
    ],
    ids=lambda steps: steps[0],
)
def test_names_that_differ_only_in_case_are_kept_apart_or_refused(flow, steps):
    write_parquet("in.parquet", n=[1], N=[10])
    if (result := flow(through(*steps))).status:
        assert (result.status, "differ only in case" in result.err) == (3, True), result.err
    else:
        assert parquet("out.parquet") == [{"x": 1, "y": 10}]


@pytest.mark.parametrize(
    ("step", "warns"),
    [
        ("where: t = '5'", True),
        ("where: t like 'A%'", True),
        ("derive: {u: t::text}", True),
        ("sql: select * from input order by t", True),
        ("aggregate: {by: id, columns: {most: max(t)}}", True),
        ("deduplicate: {by: id, order_by: t}", True),
        ("where: (t ->> '$') = 'Alien'", False),
        ("where: t is not null and json_type(t) = 'VARCHAR'", False),
        ("aggregate: {by: t, columns: {n: count(t)}}", False),
    ],
)
def test_json_that_is_taken_for_a_plain_value_gives_a_warning(flow, step, warns):
    write_jsonl("in.jsonl", [{"id": 1, "t": "Alien"}, {"id": 1, "t": 1917}])
    result = flow(through(step, source="in.jsonl"))
    assert (result.status, 'column "t" is json, so' in result.err) == (0, warns), result.err


def test_no_error_advises_a_setting_that_is_locked(flow):
    write_parquet("in.parquet", a=[1], b=[0])
    result = flow(through("sql: select a / b as c from input"))
    assert ("Division by zero" in result.err, "SET" in result.err) == (True, False)
