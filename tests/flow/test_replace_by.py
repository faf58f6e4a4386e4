"""`replace_by`, for tables, folders and Delta."""

import itertools
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from tests.support.databases import on, table
from tests.support.faults import NO_FAULT_LEFT, run_with_fault
from tests.support.flows import write_jsonl, write_parquet
from tests.support.lakes import rows_in

BY = "mode: replace, replace_by: order_id"
SINKS = {
    "table": f"{{type: sql, connection_url_env: DB_URL, table_name: t, {BY}}}",
    "delta": f"{{type: delta, path: lake, {BY}}}",
    "folder": f"{{type: file, path: parts/, format: parquet, partition_by: order_id, {BY}}}",
}
STEPS = "explode: items, flatten: true, rename_columns: {id: order_id}"


def children(sink, steps=STEPS):
    return f"""
        contracts: {{Item: {{n: int}}, Order: {{id: int, items: optional list<Item>}}}}
        datasets:
          in: {{type: file, path: in/*.jsonl, incremental: true, contract: Order}}
          t: {SINKS[sink]}
        flows: {{a: [read: in, {steps}, write: t]}}
    """


def deliver(name, orders):
    Path("in").mkdir(exist_ok=True)
    rows = ({"id": key, "items": ns and [{"n": n} for n in ns]} for key, ns in orders.items())
    write_jsonl(f"in/{name}.jsonl", rows)


def in_folder():
    rows = ds.dataset("parts", partitioning="hive").to_table().to_pylist()
    return sorted((row["order_id"], row["items__n"]) for row in rows)


def check_children(ok, sink, held):
    deliver("a", {1: [1, 2], 2: [1], 3: [1], 4: [1], 5: [], 6: [1]})
    assert "warning" not in ok(children(sink)).err
    deliver("b", {1: [2], 2: [], 3: None})
    deliver("c", {1: [3], 5: [1], 6: [9]})
    ok(children(sink, f"{STEPS}, where: items__n < 9"))
    assert held() == [(1, 2), (1, 3), (4, 1), (5, 1)]
    ok(children(sink))
    assert len(held()) == 4
    deliver("d", {1: [], 4: [], 5: []})
    ok(children(sink))
    assert held() == []


def test_a_parent_loses_its_children_in_a_table(ok, engine, database_url, monkeypatch):
    monkeypatch.setenv("DB_URL", database_url)
    check_children(ok, "table", lambda: table(engine))


@pytest.mark.parametrize(("sink", "held"), [("delta", rows_in), ("folder", in_folder)])
def test_a_parent_loses_its_children_in_files(ok, sink, held):
    check_children(ok, sink, held)


@on("sqlite")
def test_a_slice_is_emptied_once_however_many_batches_it_has(ok, engine, database_url, monkeypatch):
    monkeypatch.setenv("DB_URL", database_url)
    text = f"""
        datasets: {{in: {{type: file, path: in.parquet}}, t: {SINKS["table"]}}}
        flows: {{a: [read: in, write: t]}}
    """
    write_parquet("in.parquet", order_id=[1, 2], n=[0, 0])
    ok(text)
    write_parquet("in.parquet", order_id=pa.repeat(2, 150_000), n=pa.arange(0, 150_000))
    ok(text)
    assert table(engine, "SELECT order_id, count(*) FROM t GROUP BY 1") == [(1, 1), (2, 150_000)]


@pytest.mark.slow
def test_a_kill_at_any_point_in_a_folder(ok, cli, tmp_path):
    deliver("a", {1: [1], 2: [1], 3: [1]})
    ok(children("folder"))
    deliver("b", {1: [2], 2: []})
    shutil.copytree(".", saved := tmp_path / "saved")
    for point in itertools.count(1):
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, ".", dirs_exist_ok=True)
        if run_with_fault("kill", point, "run", "p.yaml") == NO_FAULT_LEFT:
            break
        assert in_folder() in ([(1, 1), (2, 1), (3, 1)], [(1, 2), (3, 1)])
        assert (cli("run", "p.yaml").status, in_folder()) == (0, [(1, 2), (3, 1)])
    assert point > 10


def test_parents_that_cannot_be_known_give_a_warning(ok):
    deliver("a", {1: [1]})
    steps = "explode: items, flatten: true, derive: {order_id: id + 0}"
    assert "keeps its old rows" in ok(children("delta", steps)).err


@pytest.mark.parametrize(
    ("text", "flags", "status", "message"),
    [
        (children("delta", "rename_columns: {id: order_id}"), [], 0, "erases the rows"),
        (children("delta", "explode: items"), [], 3, 'no column "order_id"'),
        (children("delta").replace("mode: replace, ", ""), [], 3, "needs mode: replace"),
        (children("folder").replace("partition_by: order_id, ", ""), [], 3, "in partition_by too"),
        (children("delta"), ["--backend", "dask"], 3, "only on one machine"),
        (
            children("delta", f"{STEPS}, write: u").replace(
                "t: {", "u: {type: file, path: u.jsonl, mode: append}\n          t: {"
            ),
            [],
            3,
            "set keep_empty",
        ),
    ],
)
def test_what_check_says(flow, text, flags, status, message):
    result = flow(text, "check", *flags)
    assert (result.status, message in result.err) == (status, True), result.err
