"""The step `python`, in YAML."""

import json
import textwrap
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
import pytest

from tests.support.flows import errors, parquet, through, write_parquet

MODULE = """
import pyarrow as pa, pyarrow.compute as pc
from etlrelay_flow import *

class N(DataContract):
    n: int

class Size(DataContract):
    rows: int
    others: int

class Measure(Transformation):
    numbers: Input[N]
    other: Input[N]
    size: Output[Size]
    again: Output[N]

class MeasureEach(Measure):
    per_batch = True

@Measure.implementation("arrow")
def measure(numbers, other):
    size = pa.table({"rows": [len(numbers)], "others": [len(other)]})
    return TransformationOutputs(size=size, again=numbers)

def scale(table, by=1):
    return pa.table({"n": pc.multiply(table["n"], by)})

def fail(table):
    raise KeyError("oops")
"""


@pytest.fixture(autouse=True)
def _module(folder):
    Path("steps.py").write_text(MODULE)
    write_parquet("in.parquet", n=[1, 2], extra=["a", "b"])
    write_parquet("other.parquet", n=[5])


def test_a_plain_function(flow):
    step = 'python: {call: "steps:scale", arguments: {by: 10}}'
    assert flow(through(step, "where: n > 10")).status == 0
    assert parquet("out.parquet") == [{"n": 20}]
    assert "does not declare its columns" in flow(through(step, contract="{n: int}"), "check").err
    typed = through(
        'python: {call: "steps:scale", contract: In}', "where: m > 1", contract="{n: int}"
    )
    assert 'no column "m"' in flow(typed, "check").err


@pytest.mark.parametrize(("name", "calls"), [("Measure", 1), ("MeasureEach", 3)])
def test_the_whole_input_or_each_batch(flow, name, calls):
    Path("parts").mkdir()
    for part in range(3):
        write_parquet(f"parts/{part}.parquet", n=[part] * 70_000)
    step = f'id: m\npython: {{call: "steps:{name}", inputs: {{other: lookup}}}}'
    assert flow(through(step, source='"parts/*.parquet"', side="m.again")).status == 0
    sizes = parquet("out.parquet")
    assert (len(sizes) >= calls, len(sizes) == 1) == (True, calls == 1)
    assert (sum(one["rows"] for one in sizes), {one["others"] for one in sizes}) == (210_000, {1})


def test_after_a_window_it_runs_once_for_each(flow):
    write_parquet("in.parquet", n=[1, 2, 3], at=[datetime(2026, 1, day) for day in (2, 1, 2)])
    step = 'python: {call: "steps:Measure", inputs: {other: lookup}}'
    result = flow(through("window: {column: at, size: 1d}", step))
    assert result.status == 0, result.err
    found = [(one["window_date"], one["rows"]) for one in parquet("out.parquet")]
    assert found == [(date(2026, 1, 2), 2), (date(2026, 1, 1), 1)]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("steps.py", "write it as module:Name"),
        ('"step:scale"', 'no module "step"; did you mean "steps"'),
        ('"steps:scal"', 'did you mean "scale"'),
        ('"steps:N"', "must be a Transformation, or a function"),
        ('"steps:Measure"', 'needs a flow for its input "other"'),
        ('{call: "steps:Measure", inputs: {other: nope}}', 'no flow "nope"'),
        ('{call: "steps:Measure", inputs: {other: lookup}, engine: polars}', 'for "polars"'),
        ('{call: "steps:scale", engine: polar}', 'did you mean "polars"'),
        ('{call: "steps:scale", arguments: {b: 1}}', 'has no parameter "b"'),
        ('{call: "steps:scale", lineage: {n: [m]}}', 'no column "m"'),
        ('"broken:x"', "raised ZeroDivisionError at broken.py:2"),
        ('"json:x"', "rename yours"),
    ],
)
def test_mistakes_are_found_by_check(flow, step, words):
    Path("broken.py").write_text("\n1 / 0")
    Path("json.py").touch() if "json" in step else None
    result = flow(through(f"python: {step}", contract="{n: int}"), "check")
    [error] = errors(result)
    assert (result.status, words in error) == (3, True), error


def test_an_input_is_held_to_its_contract(flow):
    step = 'python: {call: "steps:Measure", inputs: {other: lookup}}'
    write_parquet("other.parquet", n=["5"])
    assert 'column "n" is text, not int' in flow(through(step)).err
    write_parquet("other.parquet", n=pa.array([5, None]))
    assert 'input "other": row 2 breaks contract "N": n is required' in flow(through(step)).err


def test_an_exception_says_where_it_was_raised(flow):
    result = flow(through('python: "steps:fail"'))
    assert (result.status, Path("out.parquet").exists()) == (4, False)
    assert "KeyError at steps.py:30: 'oops'" in result.err


def test_a_plugin_adds_an_engine_and_hears_identities(flow, install_plugin):
    install_plugin(
        "lists",
        "[etlrelay.hooks]\nlists = lists",
        """
        import json, pyarrow as pa
        from etlrelay.hooks import hookimpl
        from etlrelay.plugins import FrameEngine

        class Lists(FrameEngine):
            returns = (list,)
            def frame(self, name, rows): return rows.to_pylist()
            def tables(self, outputs):
                return ((name, pa.Table.from_pylist(rows)) for name, rows in outputs.items())

        @hookimpl
        def etlrelay_engines(): return {"lists": "lists:Lists"}

        @hookimpl
        def etlrelay_event(event):
            if "output" in event.details:
                print(json.dumps([event.kind, event.details["output"]]))
        """,
    )
    more = """
        @Measure.implementation("lists")
        def listed(numbers, other):
            return {"size": [{"rows": numbers[-1]["n"], "others": 9}], "again": numbers}
        """
    Path("steps.py").write_text(MODULE + textwrap.dedent(more))
    step = 'python: {call: "steps:Measure", inputs: {other: lookup}}'
    result = flow(
        through(step, top="profiles: {p: {dataframe_engine: lists}}"), "run", "--profile", "p"
    )
    assert parquet("out.parquet") == [{"rows": 2, "others": 9}]
    events = [json.loads(line) for line in result.out.splitlines()[:-1]]
    assert ["output_produced", "measure@1.0.0#again"] in events
    assert ["output_published", "measure@1.0.0#size"] in events
