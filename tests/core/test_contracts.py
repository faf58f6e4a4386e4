from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.contracts import Spelling, Uniqueness, conform, match_names
from etlrelay.core.violations import list_violations
from etlrelay_arrow.contracts.spec import parse_contracts

POINT = {"x": {"type": "int", "ge": 0}, "label": "optional text"}


def contract_of(**fields):
    contracts, problems = parse_contracts({"It": fields, "Point": POINT})
    assert problems == []
    return contracts["It"]


def codes(violations, count):
    listed = list_violations(violations).to_pylist() if violations else [[]] * count
    return [" ".join(one["code"] for one in row) for row in listed]


def judged(spec, values):
    """Each value as converted, or else the codes of its violations."""
    table, violations = conform(pa.table({"v": values}), contract_of(v=spec), Spelling(("NA",)))
    found = codes(violations, len(table))
    return [
        f"!{code}" if code else value
        for code, value in zip(found, table["v"].to_pylist(), strict=True)
    ]


@pytest.mark.parametrize(
    ("spec", "cases"),
    [
        (
            "int",
            {"007": 7, " +5 ": 5, "5.0": 5, "5.5": "!type", "0x1F": "!type", "NA": "!required"},
        ),
        ("int8", {"127": 127, "128": "!type", "x": "!type"}),
        ("optional float", {"1e3": 1000, "1e999": "!type", "NA": None, "1,5": "!type"}),
        (
            "decimal(5,2)",
            {"1.10": Decimal("1.1"), "1.234": "!type", "1234": "!type", "1e99": "!type"},
        ),
        ("decimal(38,19)", {"0.1234567890123456789": Decimal("0.1234567890123456789")}),
        ("bool", {"TRUE": True, "no": False, "1": True, "2": "!type"}),
        ("text", {"NA": "NA", "": ""}),
        ("date", {"2026-02-28": date(2026, 2, 28), "2026-02-30": "!type"}),
        ("time", {"09:30": time(9, 30), "09:30:01.5": time(9, 30, 1, 500000), "9": "!type"}),
        ("timestamp", {"2026-01-01 10:00": datetime(2026, 1, 1, 10), "2026-01-01 10:00Z": "!type"}),
        (
            "timestamptz",
            {"2026-01-01T10:00+02:00": datetime(2026, 1, 1, 8, tzinfo=UTC), "2026-01-01": "!type"},
        ),
        ("json", {'{"a": 1}': '{"a": 1}', "{a}": "!type"}),
        ("list<int>", {"[1, null]": [1, None], '["x"]': "!type", "{}": "!type"}),
        ("Point", {'{"x": 1}': {"x": 1, "label": None}, '{"x": -1}': "!ge", "{}": "!required"}),
        ("list<Point>", {"[]": [], '[{"x": 1}, {"x": -1}]': "!ge"}),
        ({"type": "int", "gt": 0, "le": 5}, {"0": "!gt", "5": 5, "6": "!le"}),
        (
            {"type": "date", "lt": "2026-01-01"},
            {"2025-01-01": date(2025, 1, 1), "2026-01-01": "!lt"},
        ),
        (
            {"type": "optional text", "min_length": 2, "max_length": 2, "pattern": "^é"},
            {"éé": "éé", "a": "!min_length pattern", "ééé": "!max_length", None: None},
        ),
        ({"type": "optional text", "enum": ["a"]}, {"a": "a", "b": "!enum", None: None}),
    ],
    ids=str,
)
def test_text_is_decoded_the_same_together_and_alone(spec, cases):
    assert judged(spec, pa.array(cases, pa.string())) == list(cases.values())
    assert [judged(spec, pa.array([text], pa.string()))[0] for text in cases] == list(
        cases.values()
    )


@pytest.mark.parametrize(
    ("spec", "values", "expected"),
    [
        ("int", [Decimal(2**63 - 1), Decimal(2**63)], [2**63 - 1, "!type"]),
        ("int", [2.0, 2.5, float("nan")], [2, "!type", "!type"]),
        ("float", [1, 2**53 + 1], [1, "!type"]),
        ("float", [Decimal("0.1"), Decimal("0.1234567890123456789")], [0.1, "!type"]),
        ("decimal(4,2)", [0.1, 0.125, 100.0], [Decimal("0.1"), "!type", "!type"]),
        (
            "timestamp",
            pa.array([1000, 1001], pa.timestamp("ns")),
            [datetime(1970, 1, 1, microsecond=1), "!type"],
        ),
    ],
)
def test_a_number_narrows_only_while_it_fits_exactly(spec, values, expected):
    assert judged(spec, values) == expected


@given(
    rows=st.lists(st.tuples(st.none() | st.integers(-1, 6), st.integers(0, 6)), max_size=12),
    size=st.integers(1, 5),
)
def test_unique_gives_a_value_to_the_first_good_row_wherever_batches_are_cut(rows, size):
    contract = contract_of(
        a={"type": "optional int", "ge": 0, "unique": True}, b={"type": "int", "unique": True}
    )
    kept = []
    for a, b in rows:
        if a != -1 and not any(b == y or (a == x and a is not None) for x, y in kept):
            kept.append((a, b))
    uniqueness, passed = Uniqueness(contract), []
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        table, violations = conform(
            pa.table(list(zip(*some, strict=True)), names=["a", "b"]), contract
        )
        found = codes(uniqueness.check(table, violations), len(some))
        passed += [row for row, code in zip(some, found, strict=True) if not code]
    assert passed == kept


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("txet", 'It.v.type: no type or contract "txet"; did you mean "text"?'),
        ("list<Piont>", 'did you mean "Point"?'),
        ("optional It", "would contain itself"),
        ("decimal(50,2)", "precision"),
        ({"type": "int", "pattern": "a"}, "It.v.pattern: does not apply to int"),
        ({"type": "int", "gt": "x"}, "It.v.gt: must be a valid int"),
        ({"type": "text", "enum": [1]}, "put it in quotes"),
        ({"type": "text", "pattern": "("}, "It.v.pattern: Invalid regular expression"),
        ({"type": "text", "uniqe": True}, 'did you mean "unique"?'),
    ],
)
def test_mistakes_in_a_contract(spec, message):
    _, [problem] = parse_contracts({"It": {"v": spec}, "Point": POINT})
    assert message in str(problem)


def test_names_match_loosely_only_when_there_is_no_doubt():
    columns = [" Customer ID ", "a b", "A_B", "x", "X"]
    assert match_names(["customer_id", "ab", "x"], columns) == {
        "customer_id": " Customer ID ",
        "x": "x",
    }
