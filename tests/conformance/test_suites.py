"""The suites pass a sound component, and fail one that has a fault."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

FAULTY = '''
    import json, os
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
            return Traits(extent=Extent.PARTIAL)

        def scan(self, request):
            stream = open(self.file)
            slip = {"skips": 1, "repeats": -1}.get(self.fault, 0)
            start = request.position + slip if request.position else 0
            if self.fault == "keeps its stream":
                KEPT.append(stream)
            try:
                rows = [json.loads(line) for line in stream]
                end = len(rows) - start * (self.fault == "counts only this run")
                yield Chunk(pa.Table.from_pylist(rows[start:]), mark=Mark(end))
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
            yield from super().scan(request)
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
    [etlrelay.formats]
    greedy = faulty:Greedy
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
            return pa.Table.from_pylist(faulty.load(file)) if file.exists() else None

    class TestGreedy(FormatSuite):
        name = "greedy"

    class TestFirst(ProcessorSuite):
        name, given, expected = "first", pa.table({"n": [1, 2]}), pa.table({"n": [1]})
"""
CAUGHT_BY = {
    ("source", "none"): [],
    ("source", "drops its stream"): ["closes_what_it_opens", "closed_early"],
    ("source", "keeps its stream"): ["closes_what_it_opens", "closed_early"],
    ("source", "leaks if closed early"): ["closed_early"],
    ("source", "skips"): ["resuming"],
    ("source", "repeats"): ["resuming"],
    ("source", "counts only this run"): ["resuming"],
    ("stream", "none"): [],
    ("stream", "wrong"): ["that_it_declares", "its_parts"],
    ("sink", "none"): [],
    ("sink", "drops rows"): ["every_batch", "second_load"],
    ("sink", "changes nulls"): ["values_and_nulls", "every_batch", "second_load"],
    ("eager", "none"): ["aborted_stage", "aborted_stage", "before_the_commit"],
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
        assert len(failed) == len(expected), (case, said)
        assert all(part in name for part, name in zip(expected, failed, strict=True)), (case, said)
    assert "TestGreedy::test_the_writer_leaves_the_stream" in said
    assert re.findall(r"FAILED \S+TestFirst::(\w+)", said) == [
        "test_where_batches_are_cut_makes_no_difference"
    ]
