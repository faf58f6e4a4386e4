"""The suites pass a sound component, and fail one that has a fault."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

FAULTY = '''
    import contextlib, json, os, typing
    import pyarrow as pa
    from etlrelay.plugins import *

    KEPT = []

    class Base(Component):
        """A component with one fault."""

        fault: str
        """Which."""
        file: str
        """Where its rows are."""

    def load(file):
        with open(file) as stream:
            return [json.loads(line) for line in stream]

    class Source(Base):
        """A source."""

        def traits(self, context):
            return Traits(extent=Extent.FINITE if "finite" in self.fault else Extent.PARTIAL)

        def scan(self, request):
            stream = open(self.file)
            slip = {"skips": 1, "repeats": -1}.get(self.fault, 0)
            start = request.position + slip if request.position else 0
            if self.fault == "keeps its stream":
                KEPT.append(stream)
            try:
                rows = [json.loads(line) for line in stream]
                end = len(rows) - start * (self.fault == "counts only this run")
                schema = pa.schema({"id": pa.int64(), "a_text": pa.string()})
                yield Chunk(pa.Table.from_pylist(rows[start:], schema), mark=Mark(end))
                if self.fault == "leaks if closed early":
                    stream.close()
            finally:
                if "stream" not in self.fault and "leaks" not in self.fault:
                    stream.close()

    class Stream(Source):
        """An endless source that declares its columns and has parts."""

        def traits(self, context):
            return Traits(extent=Extent.ENDLESS if self.fault == "none" else Extent.FINITE)

        def declared_schema(self):
            text = pa.int8() if self.fault == "wrong" else pa.string()
            return pa.schema({"id": pa.int64(), "a_text": text})

        def parts(self, request, wanted):
            return [None] * (1 + (self.fault == "wrong"))

        def scan(self, request):
            for chunk in super().scan(request):
                yield chunk if self.fault == "none" else Chunk(chunk.table)
            while self.fault == "none":
                yield Chunk(self.declared_schema().empty_table())

    class Sink(Base):
        """A sink."""

        def write(self, batches):
            with open(self.file, "a") as stream:
                for batch in batches:
                    most = 999 if self.fault == "drops rows" else None
                    for row in batch.table.to_pylist()[:most]:
                        if self.fault == "changes nulls":
                            row["a_text"] = row["a_text"] or ""
                        print(json.dumps(row), file=stream)

    class Eager(Sink):
        """A sink that claims to stage."""

        def stage(self, publication):
            sink = self
            class Stage:
                transaction = None
                def write(self, table):
                    sink.write([Batch(table)])
                    return ()
                begin = prepare = commit = close = lambda *_: None
            return Stage()

        def published(self, publication): return True
        def complete(self, publication): pass
        def forget(self, publication): pass

    class Staging(Sink):
        """A sink that keeps its rows and its positions in one file."""

        mode: str = "append"
        """How it writes."""

        def traits(self, context):
            if self.mode not in ("append", "replace"):
                raise OptionsError([])
            replaces = self.mode == "replace"
            return Traits(appends=not replaces, replaces_all=replaces, transactional=True)

        def write(self, batches):
            rows = [row for batch in batches for row in batch.table.to_pylist()]
            self.store([] if self.fault == "write drops rows" else rows, self.stored()[1])

        def stored(self):
            rows = load(self.file) if os.path.exists(self.file) else [{}]
            return rows[1:], rows[0]

        def store(self, rows, notes):
            keeps = self.mode == "append" or self.fault == "never replaces"
            lines = [notes, *(self.stored()[0] if keeps else ()), *rows]
            with open(self.file, "w") as stream:
                stream.writelines(json.dumps(line) + "\\n" for line in lines)

        def stage(self, publication):
            sink, rows, early = self, [], dict(publication.positions)
            class Stage:
                transaction = "one"
                def write(self, table):
                    rows.extend([] if sink.fault == "stage drops rows" else table.to_pylist())
                    return ()
                def commit(self):
                    at = early if sink.fault == "early positions" else publication.positions
                    notes = {**sink.stored()[1], publication.pipeline: at, "id": publication.id}
                    sink.store(rows, notes)
                begin = prepare = close = lambda *_: None
            return Stage()

        def published(self, publication): return self.stored()[1].get("id") == publication.id
        def complete(self, publication): pass
        def forget(self, publication): pass
        def positions(self, pipeline): return self.stored()[1].get(pipeline, {})
        def forget_positions(self, pipeline): self.store([], {})

    class Half(Staging):
        """A sink that stages, and cannot complete."""

        complete: typing.ClassVar = None

    class Reserved(Sink):
        """A sink with an option that a dataset has."""

        fields: list[str] = []
        """Its columns."""

    class Swallows(Format):
        """A format that takes the start of a file for all of it."""

        def reader(self): return self
        def writer(self): return self

        def read(self, stream):
            with contextlib.suppress(OSError, pa.ArrowException):
                yield from (Batch(pa.table(batch)) for batch in pa.ipc.open_stream(stream))

        def write(self, batches, stream):
            table = pa.concat_tables([batch.table for batch in batches])
            with pa.ipc.new_stream(stream, table.schema) as writer:
                writer.write_table(table, 100)

    class Greedy(Format):
        """A format that closes its stream."""

        def writer(self): return self

        def write(self, batches, stream):
            with stream:
                list(batches)

    class First(Component):
        """A processor that depends on its batches."""

        def process(self, batch):
            return Batch(batch.table[:1])
'''
ENTRY_POINTS = """
    [etlrelay.sources]
    source = faulty:Source
    stream = faulty:Stream
    [etlrelay.sinks]
    sink = faulty:Sink
    eager = faulty:Eager
    staging = faulty:Staging
    half = faulty:Half
    reserved = faulty:Reserved
    [etlrelay.formats]
    greedy = faulty:Greedy
    swallows = faulty:Swallows
    [etlrelay.processors]
    first = faulty:First
"""
TESTS = """
    import json, faulty, pyarrow as pa
    from etlrelay.testing import *

    class Lines:
        types = ["text"]

        def options(self):
            return {"fault": self.fault, "file": str(self.folder / "rows")}

        def add(self, rows):
            with open(self.folder / "rows", "a") as stream:
                stream.writelines(json.dumps(row) + "\\n" for row in rows.to_pylist())

        def read_back(self):
            file = self.folder / "rows"
            rows = faulty.load(file) if file.exists() else []
            return pa.Table.from_pylist([row for row in rows if "a_text" in row])

    class TestSwallows(FormatSuite):
        name = "swallows"

    class TestGreedy(FormatSuite):
        name = "greedy"

    class TestFirst(ProcessorSuite):
        name, given, expected = "first", pa.table({"n": [1, 2]}), pa.table({"n": [1]})
"""
REAL = ["each_row_once", "mode_says"]
CAUGHT_BY = {
    ("source", "none"): [],
    ("source", "drops its stream"): ["closes_what_it_opens", "closed_early"],
    ("source", "keeps its stream"): ["closes_what_it_opens", "closed_early"],
    ("source", "leaks if closed early"): ["closed_early"],
    ("source", "skips"): ["resuming", "real_runs"],
    ("source", "repeats"): ["resuming", "real_runs"],
    ("source", "counts only this run"): ["resuming", "real_runs"],
    ("source", "says that it is finite"): ["says_that_it_resumes"],
    ("stream", "none"): [],
    ("stream", "wrong"): ["real_runs", "that_it_declares", "its_parts"],
    ("sink", "none"): [],
    ("sink", "drops rows"): ["every_batch", "second_load"],
    ("sink", "changes nulls"): ["values_and_nulls", "every_batch", "second_load", *REAL],
    ("eager", "none"): ["aborted_stage", "aborted_stage", "before_the_commit", "each_row_once"],
    ("staging", "none"): [],
    ("staging", "early positions"): ["positions_commit", "each_row_once"],
    ("staging", "write drops rows"): ["its_write"],
    ("staging", "never replaces"): ["mode_says"],
    ("staging", "stage drops rows"): [
        *("values_and_nulls", "every_batch", "second_load", "aborted_stage", "aborted_stage"),
        *("before_the_commit", *REAL, "mode_says", "mode_says"),
    ],
    ("half", "none"): [*REAL, "mode_says", "mode_says"],
    ("reserved", "none"): ["flows_reserve"],
}


@pytest.mark.slow
def test_each_fault_fails_the_tests_that_are_about_it_and_no_others(folder, install_plugin):
    install_plugin("faulty", ENTRY_POINTS, FAULTY)
    classes = (
        f"class Test{index}_(Lines, {'Source' if name in ('source', 'stream') else 'Sink'}Suite):\n"
        f"    name, fault = {name!r}, {fault!r}\n"
        for index, (name, fault) in enumerate(CAUGHT_BY)
    )
    Path("test_faulty.py").write_text(textwrap.dedent(TESTS) + "".join(classes))
    command = [sys.executable, "-m", "pytest", "-q", "-rf", "--tb=no", "-p", "no:cacheprovider"]
    said = subprocess.run(command, capture_output=True, text=True).stdout
    for index, (case, expected) in enumerate(CAUGHT_BY.items()):
        failed = re.findall(rf"FAILED \S+::Test{index}_::(\w+)", said)
        assert len(failed) == len(expected), (case, failed)
        assert all(part in name for part, name in zip(expected, failed, strict=True)), (
            case,
            failed,
        )
    assert re.findall(r"FAILED \S+TestSwallows::(\w+)", said) == [
        "test_a_file_that_is_cut_short_is_not_taken_for_whole"
    ]
    assert "TestGreedy::test_the_writer_leaves_the_stream" in said
    assert re.findall(r"FAILED \S+TestFirst::(\w+)", said) == [
        "test_where_batches_are_cut_makes_no_difference"
    ]


@pytest.mark.parametrize(
    ("sink", "status", "message"),
    [
        ("half", 3, "Half of the plugin faulty has no method complete(), which Stages needs"),
        ("reserved", 0, 'the sink "reserved" of faulty has an option "fields"'),
    ],
)
def test_a_run_names_the_plugin_and_its_fault(flow, install_plugin, sink, status, message):
    install_plugin("faulty", ENTRY_POINTS, FAULTY)
    Path("in.csv").write_text("n\n1\n")
    result = flow(f"""
        datasets: {{a: {{type: file, path: in.csv}}, b: {{type: {sink}, fault: none, file: out}}}}
        flows: {{main: [read: a, write: b]}}
    """)
    assert (result.status, message in result.err) == (status, True), result.err
