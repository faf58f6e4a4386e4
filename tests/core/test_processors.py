from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from etlrelay.processors import FilterRows, RenameColumns, SelectColumns

from etlrelay.core import Batch
from tests.support.doubles import batch

SCHEMA = pa.schema([pa.field("id", pa.int32(), nullable=False), ("name", pa.string())])
PEOPLE = Batch(pa.table({"id": [1, 2, 3], "name": ["a", None, "c"]}, SCHEMA))
TWINS = Batch(pa.table([[1], [2]], names=["id", "id"]))


def test_select_keeps_values_types_and_nullability_in_the_new_order():
    table = SelectColumns(columns=["name", "id"]).process(PEOPLE).table
    assert table.schema == pa.schema([SCHEMA[1], SCHEMA[0]])
    assert table.to_pydict() == {"name": ["a", None, "c"], "id": [1, 2, 3]}


def test_select_refuses_a_repeat_when_it_is_made():
    with pytest.raises(ValueError, match="duplicate"):
        SelectColumns(["id", "id"])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: SelectColumns([n]),
        lambda n: RenameColumns({n: "x"}),
        lambda n: FilterRows(n, "<", 1),
    ],
)
def test_a_missing_or_ambiguous_column_is_a_value_error(make):
    with pytest.raises(ValueError, match='unknown column "nme"; did you mean "name"'):
        make("nme").process(PEOPLE)
    with pytest.raises(ValueError, match="ambiguous: columns 1 and 2"):
        make("id").process(TWINS)


def test_rename_can_swap_and_keeps_everything_else():
    table = RenameColumns(mapping={"id": "name", "name": "id"}).process(PEOPLE).table
    assert table.schema == pa.schema([SCHEMA[0].with_name("name"), SCHEMA[1].with_name("id")])
    assert table.columns == PEOPLE.table.columns


@pytest.mark.parametrize("mapping", [{"id": "name"}, {"id": "x", "name": "x"}])
def test_rename_refuses_a_clash_only_when_it_processes(mapping):
    processor = RenameColumns(mapping)
    with pytest.raises(ValueError, match="duplicate column names"):
        processor.process(PEOPLE)


@pytest.mark.parametrize(
    ("operator", "kept"),
    [("==", [2]), ("!=", [1, 3]), ("<", [1]), ("<=", [1, 2]), (">", [3]), (">=", [2, 3])],
)
def test_filter_keeps_true_and_drops_false_and_null(operator, kept):
    processor = FilterRows(column="n", operator=operator, value=2)
    for _ in range(2):
        assert processor.process(batch(n=[1, 2, None, 3])).table["n"].to_pylist() == kept


def test_filter_keeps_the_schema_when_nothing_matches():
    table = FilterRows("id", ">", 9).process(PEOPLE).table
    assert (table.num_rows, table.schema) == (0, SCHEMA)


def test_filter_refuses_an_unknown_operator_when_it_is_made():
    with pytest.raises(ValueError, match="operator"):
        FilterRows("id", "=", 1)


@pytest.mark.parametrize(
    ("values", "value"),
    [
        ([1], "1"),
        (["1"], 1),
        ([True], "yes"),
        ([date(2026, 1, 1)], "soon"),
        ([datetime(2026, 1, 1, tzinfo=UTC)], "2026-01-01 00:00:00"),
        ([datetime(2026, 1, 1)], "2026-01-01T00:00:00Z"),
        ([1], object()),
    ],
)
def test_filter_refuses_a_value_of_another_type(values, value):
    with pytest.raises(TypeError, match='cannot compare column "c"'):
        FilterRows("c", "==", value).process(batch(c=values))


@pytest.mark.parametrize(
    ("low", "high", "value"),
    [
        (date(2025, 12, 31), date(2026, 1, 1), "2026-01-01"),
        (datetime(2025, 1, 1), datetime(9999, 12, 31), "2026-01-01"),
        (datetime(2026, 1, 1), datetime(2026, 1, 1, 0, 0, 1), "2026-01-01 00:00:00.5"),
        (
            datetime(2026, 1, 1, 7, tzinfo=UTC),
            datetime(2026, 1, 1, 8, tzinfo=UTC),
            "2026-01-01T10:00+02",
        ),
        (time(8, 59), time(9), "09:00"),
        (Decimal("0.099999999999999999"), Decimal("0.100000000000000000"), 0.1),
    ],
)
def test_filter_reads_dates_and_decimals_as_yaml_gives_them(low, high, value):
    assert FilterRows("c", ">=", value).process(batch(c=[low, high])).table["c"].to_pylist() == [
        high
    ]


def test_filter_keeps_nothing_of_a_column_of_nulls():
    assert FilterRows("c", "!=", "x").process(batch(c=[None, None])).table.num_rows == 0


@pytest.mark.parametrize(
    ("values", "value"),
    [
        (pa.array([0, 2**63 + 1], pa.uint64()), 0),
        (pa.array([1, 2**53 + 1]), 1.5),
        (pa.array([1, 2], pa.decimal128(38, 20)), 1),
        (pa.array([-(2**62), 0], pa.timestamp("ns")), "1900-01-01"),
        (pa.array(["a", "b"], pa.string_view()), "a"),
    ],
)
def test_filter_compares_exactly_where_arrow_has_no_common_type(values, value):
    assert FilterRows("c", ">", value).process(batch(c=values)).table == pa.table({"c": values[1:]})


def test_filter_takes_a_date_past_the_reach_of_nanoseconds():
    rows = batch(c=pa.array([1], pa.timestamp("ns")))
    assert FilterRows("c", "<", "9999-12-31").process(rows).table == rows.table
