import logging
import threading
from unittest.mock import Mock

import pyarrow as pa
import pytest
from etlrelay.processors import FilterRows, RenameColumns, SelectColumns
from hypothesis import given
from hypothesis import strategies as st

from etlrelay.core import Batch
from etlrelay.pipeline import Pipeline
from tests.support.doubles import ListSink, ListSource, batch, cut, joined, then_fail


class Closeable:
    def __init__(self, batches, close_error=None):
        self.batches, self.close_error, self.closes = iter(batches), close_error, 0

    def __iter__(self):
        return self

    def __next__(self):
        return next(self.batches)

    def close(self):
        self.closes += 1
        if self.close_error:
            raise self.close_error


def test_a_batch_holds_its_table_and_cannot_be_given_another():
    table = pa.table({"a": [1]})
    assert Batch(table=table).table is table
    with pytest.raises(AttributeError):
        Batch(table).table = table


def test_arguments_are_attributes():
    source, step, sink = ListSource([]), Mock(), ListSink()
    pipeline = Pipeline(source=source, processors=[step], sink=sink)
    assert (pipeline.source, pipeline.processors, pipeline.sink) == (source, [step], sink)


def test_each_batch_goes_all_the_way_before_the_next_is_read_on_the_callers_thread():
    events, threads = [], set()

    def note(what, one):
        events.append(f"{what} {one.table['n'][0]}")
        threads.add(threading.current_thread())
        return one

    source = ListSource(note("read", batch(n=[n])) for n in (1, 2))
    steps = [Mock(process=lambda one, name=name: note(name, one)) for name in "ab"]
    Pipeline(source, steps, Mock(write=lambda batches: [note("write", b) for b in batches])).run()
    assert events == ["read 1", "a 1", "b 1", "write 1", "read 2", "a 2", "b 2", "write 2"]
    assert threads == {threading.current_thread()}


def test_no_batch_means_no_call():
    step, sink = Mock(), Mock()
    Pipeline(ListSource([]), [step], sink).run()
    assert step.mock_calls == sink.mock_calls == []


def test_a_batch_of_no_rows_is_delivered_and_sets_the_schema():
    empty, sink = batch(a=pa.array([], pa.int64())), ListSink()
    with pytest.raises(ValueError, match='column "a" is string, not int64'):
        Pipeline(ListSource([empty, batch(a=["x"])]), [], sink).run()
    assert sink.batches == [empty]


@pytest.mark.parametrize(
    "fields",
    [
        [("a", pa.int64()), ("c", pa.int64())],
        [("b", pa.int64()), ("a", pa.int64())],
        [("a", pa.int64()), ("b", pa.int32())],
        [("a", pa.int64()), pa.field("b", pa.int64(), nullable=False)],
        [("a", pa.int64())],
    ],
    ids=["name", "order", "type", "nullability", "count"],
)
def test_a_changed_schema_is_refused_before_the_sink_sees_it(fields):
    first, sink = batch(a=[1], b=[2]), ListSink()
    with pytest.raises(ValueError, match="batch 2 has a schema"):
        Pipeline(ListSource([first, Batch(pa.schema(fields).empty_table())]), [], sink).run()
    assert sink.batches == [first]


def test_metadata_may_differ():
    schema = pa.schema([pa.field("a", pa.int64(), metadata={"x": "y"})], {"k": "v"})
    sink = ListSink()
    Pipeline(ListSource([batch(a=[1]), Batch(pa.table({"a": [2]}, schema))]), [], sink).run()
    assert len(sink.batches) == 2


def test_schemas_are_compared_after_processing():
    sink = ListSink()
    Pipeline(ListSource([batch(a=[1], b=[0]), batch(a=[2])]), [SelectColumns(["a"])], sink).run()
    assert joined(sink.batches).to_pydict() == {"a": [1, 2]}


@pytest.mark.parametrize(
    ("batches", "sink"),
    [([], ListSink()), ([batch(a=[1])] * 2, ListSink()), ([batch(a=[1])] * 2, Mock())],
    ids=["empty", "consumed", "sink stops early"],
)
def test_the_source_iterator_is_closed_once_after_success(batches, sink):
    iterator = Closeable(batches)
    Pipeline(ListSource(iterator), [], sink).run()
    assert iterator.closes == 1


@pytest.mark.parametrize("error", [OSError("boom"), KeyboardInterrupt()])
@pytest.mark.parametrize("culprit", ["source", "processor", "sink"])
def test_a_failure_comes_through_unchanged_even_if_closing_fails_too(culprit, error, caplog):
    rows = [batch(a=[1])]
    iterator = Closeable(
        then_fail(rows, error) if culprit == "source" else rows, KeyError("s3cr3t")
    )
    steps = [Mock(process=Mock(side_effect=error))] if culprit == "processor" else []
    sink = Mock(write=Mock(side_effect=error)) if culprit == "sink" else ListSink()
    with pytest.raises(type(error)) as raised:
        Pipeline(ListSource(iterator), steps, sink).run()
    assert raised.value is error
    assert iterator.closes == 1
    assert [(r.name, r.levelname) for r in caplog.records] == [
        ("etlrelay.pipeline.pipeline", "WARNING")
    ]
    assert "s3cr3t" not in caplog.text


def test_a_schema_failure_closes_the_source():
    iterator = Closeable([batch(a=[1]), batch(b=[1])])
    with pytest.raises(ValueError, match="schema"):
        Pipeline(ListSource(iterator), [], ListSink()).run()
    assert iterator.closes == 1


def test_a_failure_to_close_fails_an_otherwise_good_run(caplog):
    caplog.set_level(logging.INFO, "etlrelay")
    with pytest.raises(OSError, match="stuck"):
        Pipeline(ListSource(Closeable([batch(a=[1])], OSError("stuck"))), [], ListSink()).run()
    assert "started" in caplog.text
    assert "completed" not in caplog.text


def test_the_sinks_iterator_is_closed_before_the_source():
    seen = {}

    class Source(Closeable):
        def close(self):
            seen["left"] = list(seen["batches"])

    def write(batches):
        next(batches)
        seen["batches"] = batches

    Pipeline(ListSource(Source([batch(a=[1])] * 3)), [], Mock(write=write)).run()
    assert seen["left"] == []


def test_components_are_not_closed():
    source, step, sink = Mock(), Mock(process=lambda one: one), Mock()
    source.read.return_value = [batch(a=[1])]
    Pipeline(source, [step], sink).run()
    assert [call[0] for call in source.mock_calls + sink.mock_calls] == ["read", "write"]


@given(
    values=st.lists(st.none() | st.integers(-5, 5), max_size=30),
    points=st.lists(st.integers(0, 30), max_size=6),
)
def test_results_do_not_depend_on_where_batches_are_cut(values, points):
    table = pa.table(
        {"n": pa.array(values, pa.int64()), "i": pa.array(range(len(values)), "int64")}
    )
    steps = [FilterRows("n", ">", 0), RenameColumns({"i": "at"}), SelectColumns(["at"])]
    sink = ListSink()
    Pipeline(ListSource(cut(table, points)), steps, sink).run()
    expected = [index for index, value in enumerate(values) if value is not None and value > 0]
    assert joined(sink.batches).to_pydict() == {"at": expected}
