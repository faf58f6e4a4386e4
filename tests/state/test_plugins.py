"""The positions of other people's sources and sinks."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.nights import OUTPUTS, deliver, held, sqlite, write_flow

CODE = """
    import json
    from pathlib import Path
    import pyarrow as pa
    from etlrelay.plugins import *

    class Silent(Component):
        account: str = "eu"

        def scan(self, request):
            n = (request.position or 0) + 1
            yield Chunk(pa.table({"n": [n]}), mark=Mark(n))

        def acknowledge(self, position):
            with open(f"{self.account}.acknowledged", "a") as file:
                print(position, len(Path("log.jsonl").read_text().split()), file=file)

    class Declared(Silent):
        def traits(self, context):
            return Traits(extent=Extent.PARTIAL)

    class Located(Silent):
        def traits(self, context):
            return Traits(self.account, Extent.PARTIAL, destination=f"account {self.account}")

    class Counting(Operator):
        rows = 0
        def snapshot(self): return self.rows
        def restore(self, state): self.rows = state

        def push(self, table, port):
            start, self.rows = self.rows, self.rows + len(table)
            yield Output(pa.table({"n": pa.arange(start + 1, self.rows + 1)}))

    class Renumber(Step):
        def prepare(self, inputs, setting): return Counting(inputs)

    class Keeper(Component):
        def stage(self, publication): return Keeping(publication)
        def published(self, publication): return True
        def complete(self, publication): ...
        def forget(self, publication): ...
        def positions(self, pipeline): return stored()["positions"].get(pipeline, {})
        def forget_positions(self, pipeline): ...

    class Keeping:
        transaction = None
        def __init__(self, publication): self.publication, self.all = publication, stored()
        def begin(self, request): ...
        def prepare(self): ...
        def close(self): ...

        def write(self, table):
            self.all["rows"] += table["n"].to_pylist()
            return ()

        def commit(self):
            self.all["positions"][self.publication.pipeline] = self.publication.positions
            Path("kept.json").write_text(json.dumps(self.all))

    def stored():
        file = Path("kept.json")
        return json.loads(file.read_text()) if file.exists() else {"rows": [], "positions": {}}
"""
POINTS = """
    [etlrelay.sources]
    silent = counters:Silent
    declared = counters:Declared
    located = counters:Located
    [etlrelay.processors]
    renumber = counters:Renumber
    [etlrelay.sinks]
    keeper = counters:Keeper
"""


@pytest.fixture(autouse=True)
def _plugin(install_plugin):
    install_plugin("counters", POINTS, CODE)


@pytest.mark.parametrize("options", [{"mode": "replace"}, {"critical": False}], ids=str)
def test_a_source_that_resumes_without_saying_so_is_refused(cli, options):
    result = cli("run", write_flow("p.yaml", {"type": "silent"}, {"log": OUTPUTS["log"] | options}))
    assert (result.status, held("log")) == (3, [])
    assert 'the source "silent" of counters gives a position' in result.err


def test_such_a_source_may_be_appended_but_not_replaced_later(run, cli):
    write_flow("p.yaml", {"type": "silent"}, ["log"])
    assert all("do not say Extent.PARTIAL" in run().err for _ in range(2))
    write_flow("p.yaml", {"type": "silent"}, {"log": OUTPUTS["log"] | {"mode": "replace"}})
    assert (cli("run", "p.yaml").status, held("log")) == (3, [1, 2])


def test_a_source_is_told_after_each_publication_and_no_sooner(run, cli):
    write_flow("p.yaml", {"type": "declared"}, ["log"])
    run()
    run()
    write_flow("p.yaml", {"type": "declared"}, {"log": OUTPUTS["log"] | {"min_rows": 2}})
    assert cli("run", "p.yaml").status == 4
    assert Path("eu.acknowledged").read_text() == "1 1\n2 2\n"


def test_a_source_that_cannot_be_told_is_a_warning(run):
    Path("eu.acknowledged").mkdir()
    assert "was not told" in run(write_flow("p.yaml", {"type": "declared"}, ["log"])).err
    assert held("log") == [1]


def test_a_source_that_cannot_say_what_it_is_goes_by_its_options(run):
    run(write_flow("p.yaml", {"type": "declared"}, ["log"]))
    write_flow("p.yaml", {"type": "declared", "account": "us"}, ["log"])
    assert ["its options have changed" in run().err for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "source", [{"type": "located", "account": "us"}, {"type": "declared"}], ids=str
)
def test_another_kind_of_source_or_another_place_is_asked_about(run, stops, source):
    run(write_flow("p.yaml", {"type": "located"}, ["log"]))
    stops(write_flow("p.yaml", source, ["log"]), saying="for another table, path", follow="reset")
    run()
    assert held("log") == [1, 1]


def test_a_sink_that_keeps_only_its_own_positions_can_be_adopted(run, stops):
    deliver(1)
    run(write_flow("p.yaml", outputs={"out": {"type": "keeper"}}))
    stops(Path("p.yaml").rename("q.yaml"), saying="no longer there", follow="adopt")
    for n in (2, 3):
        deliver(n)
        run("q.yaml")
    assert json.loads(Path("kept.json").read_text())["rows"] == [1, 2, 3]


def test_the_state_of_a_step_goes_with_the_rows(run):
    write_flow("p.yaml", steps=[{"renumber": {}}])
    for n in (10, 20):
        shutil.rmtree(".etlrelay", ignore_errors=True)
        deliver(n)
        run()
    assert held("table") == [1, 2]
    sqlite("target.db", "DROP TABLE t")
    run()
    assert held("table") == [1, 2]
