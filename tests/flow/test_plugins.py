"""Other people's components in flows, with the optional abilities and without."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import ETLRELAY
from tests.support.flows import errors, jsonl

CODE = """
    import itertools, json, pathlib, time
    import pyarrow as pa
    from etlrelay.core import Batch
    from etlrelay.core.scanning import Chunk, Mark
    from etlrelay.core.steps import Extent, Operator, Output
    from etlrelay.plugins import Component, Step, Traits

    class Numbers(Component):
        batches: int = 2
        size: int = 1

        def read(self):
            for start in range(0, self.batches * self.size, self.size):
                yield Batch(pa.table({"n": pa.arange(start, start + self.size)}))

    class Log(Component):
        path: str

        def write(self, batches):
            rows = [row for batch in batches for row in batch.table.to_pylist()]
            pathlib.Path(self.path).write_text("".join(json.dumps(row) + "\\n" for row in rows))

    class Slow(Component):
        transaction: None = None

        def stage(self, publication): return self
        def published(self, publication): return True
        def complete(self, publication): ...
        def forget(self, publication): ...
        def begin(self, schema): ...
        def prepare(self): ...
        def commit(self): ...
        def close(self): ...

        def write(self, table):
            time.sleep(0.005)
            return ()

    class Twice(Component):
        def process(self, batch):
            return Batch(batch.table.append_column("m", pa.compute.multiply(batch.table["n"], 2)))

    class Lossy(Step):
        def prepare(self, inputs, setting):
            operator = Operator(inputs)
            operator.push = lambda table, port: [Output(table.slice(1))]
            return operator

    class Feed(Component):
        endless: bool = False

        def traits(self, context):
            return Traits(extent=Extent.ENDLESS if self.endless else Extent.PARTIAL)

        def scan(self, request):
            start = request.position or 0
            for n in itertools.count(start) if self.endless else (start, start + 1):
                yield Chunk(pa.table({"n": [n]}), mark=Mark(n + 1))

    class Marks(Operator):
        seen = 0
        def push(self, table, port): return ()
        def snapshot(self): return self.seen
        def restore(self, state): self.seen = state

        def advance(self, mark):
            self.seen += 1
            yield Output(pa.table({"n": [self.seen]}))

    class CountMarks(Step):
        rows = "reshaped"
        def prepare(self, inputs, setting): return Marks(inputs)
"""
POINTS = """
    [etlrelay.sources]
    numbers = theirs:Numbers
    feed = theirs:Feed
    [etlrelay.sinks]
    log = theirs:Log
    slow = theirs:Slow
    [etlrelay.processors]
    twice = theirs:Twice
    lossy = theirs:Lossy
    count_marks = theirs:CountMarks
"""


@pytest.fixture(autouse=True)
def _plugin(install_plugin):
    install_plugin("theirs", POINTS, CODE)


def pipeline(source, *steps, sink="{type: file, path: out.jsonl}"):
    listed = ", ".join(["read: in", *steps, "write: out"])
    return f"datasets:\n  in: {source}\n  out: {sink}\nflows:\n  a: [{listed}]\n"


def test_components_with_only_read_process_and_write(flow):
    text = pipeline("{type: numbers}", "twice: {}", "where: m > 0", sink="{type: log, path: log}")
    assert "not staged" in flow(text, "plan").out
    assert flow(text).status == 0
    assert jsonl("log") == [{"n": 1, "m": 2}]
    result = flow(text.replace("m > 0", "mm > 0"))
    assert (result.status, 'did you mean "m"' in result.err, len(jsonl("log"))) == (3, True, 1)


def test_a_step_that_loses_rows_fails_the_run(flow):
    result = flow(pipeline("{type: numbers, size: 2}", "lossy: {}"))
    assert (result.status, "4 rows went in, and 2 came out" in result.err) == (4, True)


def test_a_source_resumes_only_from_what_was_published(flow):
    text = pipeline("{type: feed}", sink="{type: file, path: out.jsonl, mode: append}")
    statuses = [
        flow(one).status for one in (text, text.replace("append", "append, min_rows: 9"), text)
    ]
    assert (statuses, [row["n"] for row in jsonl("out.jsonl")]) == ([0, 4, 0], [0, 1, 2, 3])


def test_marks_pass_a_filter_and_state_carries_over(flow):
    text = pipeline(
        "{type: feed}",
        "where: n < 0",
        "count_marks: {}",
        sink="{type: file, path: out.jsonl, mode: append}",
    )
    assert [flow(text).status for _ in range(2)] == [0, 0]
    assert [row["n"] for row in jsonl("out.jsonl")] == [1, 2, 3, 4]


def test_a_limit_ends_an_endless_source(flow):
    assert (
        flow(pipeline("{type: feed, endless: true}", "limit: 3", "aggregate: {n: max(n)}")).status
        == 0
    )
    assert jsonl("out.jsonl") == [{"n": 2}]


@pytest.mark.parametrize(
    ("source", "steps", "sink", "message"),
    [
        (
            "endless: true",
            ["deduplicate: n", "limit: 1"],
            "",
            "needs all of an input that never ends",
        ),
        ("endless: true", [], "", "never ends"),
        ("", [], "", "replacing would lose the rest"),
        ("", ["window: {column: n, size: 1d}"], "mode: append", "would be incomplete"),
        ("", [], "mode: append, critical: false", "never be read again"),
    ],
)
def test_what_cannot_work_on_part_of_the_data_is_unbounded(flow, source, steps, sink, message):
    text = pipeline(
        f"{{type: feed, {source}}}", *steps, sink=f"{{type: file, path: o.csv, {sink}}}"
    )
    [error] = errors(flow(text, "check"))
    assert "error[unbounded]" in error
    assert message in error


PEAK = """
import os, subprocess, sys
print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "flows",
    [
        "a: [read: in, write: slow], b: [from: a, write: fast]",
        "a: [read: in], top: [from: a, where: n < 9], "
        "b: [from: a, join: {with: top, by: n}, write: fast]",
    ],
    ids=["one slow sink and one fast", "a join back onto a branch"],
)
def test_no_shape_of_graph_deadlocks_or_grows_in_memory(folder, flows):
    def megabytes(batches):
        Path("p.yaml").write_text(
            f"version: 2\nflows: {{{flows}}}\ndatasets:\n  slow: {{type: slow}}\n"
            f"  in: {{type: numbers, size: 100000, batches: {batches}}}\n"
            "  fast: {type: file, path: fast.parquet}\n"
        )
        command = [sys.executable, "-S", "-c", PEAK, *ETLRELAY, "run", "p.yaml", "--json"]
        report, _, peak = (
            subprocess.check_output(command, text=True, timeout=300).strip().rpartition("\n")
        )
        assert json.loads(report)["datasets"]["in"]["rows_read"] == batches * 100_000
        return int(peak) / 1024

    assert megabytes(500) < megabytes(100) + 80  # The further rows alone are 320 MB.
