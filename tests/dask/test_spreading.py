"""Inputs with several parts, on both back ends."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from etlrelay_flow.publishing.publisher import Publisher
from tests.flow.test_model import KINDS, NUMBERS, make
from tests.support.commands import ETLRELAY, ROOT, listing, wait_for
from tests.support.flows import errors, jsonl, parquet, through, write_jsonl, write_parquet


def contents(folder):
    """By output, its rows in some fixed order."""
    found = {}
    for path in sorted(Path(folder).iterdir()):
        rows = jsonl(path) if path.suffix == ".jsonl" else parquet(path)
        found[path.name] = sorted(rows, key=lambda row: json.dumps(row, default=str))
    return found


@pytest.fixture
def both(flow, on_dask):
    """Run on each back end, and give the outputs once they and the reports are seen to agree."""

    def run(text):
        results = []
        for flags in ((), on_dask):
            for folder in ("out", ".etlrelay"):
                shutil.rmtree(folder, ignore_errors=True)
            result = flow(text, "run", "--json", *flags)
            assert result.status == 0, result.err
            results.append((json.loads(result.out) | {"id": "", "seconds": 0}, contents("out")))
        assert results[0] == results[1]
        return results[0][1]

    return run


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 6, phases=[Phase.generate])
@given(
    st.lists(st.lists(st.tuples(NUMBERS, NUMBERS), max_size=5), min_size=2, max_size=3),
    st.lists(
        st.tuples(st.sampled_from(KINDS), st.integers(0, 9), st.integers(0, 9)),
        min_size=1,
        max_size=4,
    ),
)
def test_random_graphs(both, parts, choices):
    shutil.rmtree("in", ignore_errors=True)
    Path("in").mkdir()
    for number, rows in enumerate(parts):
        write_jsonl(f"in/{number}.jsonl", [{"k": k, "v": v} for k, v in rows])
    flows = {"f": [{"read": "in"}]}
    for index, (kind, first, second) in enumerate(choices):
        source, other = (list(flows)[n % len(flows)] for n in (first, second))
        made = make(kind, f"s{index}", source, [], other, [])
        for output in made.outputs:
            side = [{"from": f"s{index}.{output}"}, {"select_columns": ["k", "v"]}]
            flows[f"f{index}{output}"] = side if output else made.steps
    datasets = {
        name: {"type": "file", "path": f"out/{name}/", "format": "parquet"} for name in flows
    }
    datasets["in"] = {"type": "file", "path": "in/*.jsonl", "contract": "In"}
    sections = {
        "contracts": {"In": dict.fromkeys("kv", "optional int")},
        "datasets": datasets,
        "flows": {name: [*steps, {"write": name}] for name, steps in flows.items()},
    }
    both("\n".join(f"{key}: {json.dumps(value)}" for key, value in sections.items()))


ORDERS = """
contracts: {Order: {n: int, k: int32, at: timestamp}}
datasets:
  orders: {type: file, path: in/*.csv, contract: Order, metadata: {line: line}}
  names: {type: file, path: names.parquet}
  named: {type: file, path: out/named/, format: parquet, partition_by: name, mode: replace}
  bad: {type: file, path: out/bad.jsonl}
  metrics: {type: file, path: out/metrics.jsonl}
  daily: {type: file, path: out/daily.parquet}
  best: {type: file, path: out/best/, format: parquet}
flows:
  lookup: [read: names]
  good:
    - {id: r, read: orders, max_rejected: 10%}
    - {id: v, validate: {rules: [{code: X, require: n % 7 > 0}]}}
  a: [from: good, join: {with: lookup, by: k}, write: named]
  b: [from: r.rejected, write: bad]
  c: [from: v.metrics, write: metrics]
  days: [from: v.rejected, window: {column: at, size: 1d}]
  d: [from: days, aggregate: {columns: {s: sum(n)}}, write: daily]
  e: [from: good, partition: k, sql: select max(n) as n from input, write: best]
"""


@pytest.fixture
def orders(folder):
    Path("in").mkdir()
    for part in range(4):
        rows = (
            f"{n},{n % 5},2026-01-0{n % 3 + 1}T00:00\n" for n in range(part * 50, part * 50 + 50)
        )
        Path(f"in/{part}.csv").write_text("n,k,at\n" + "".join(rows) + "x,1,2026-01-01T00:00\n")
    names = pa.table({"k": pa.array(range(4), pa.decimal128(9, 2)), "name": list("abcd")})
    pq.write_table(names, "names.parquet", row_group_size=1)


@pytest.mark.usefixtures("orders")
def test_rows_rejects_and_metrics_agree(both, flow):
    found = both(ORDERS)
    assert found["metrics.jsonl"] == [
        {"input_count": 200, "valid_count": 171, "rejected_count": 29}
    ]
    assert [row["position"] for row in found["bad.jsonl"]] == [f"in/{n}.csv:52" for n in range(4)]
    assert {row["k"]: row["n"] for row in found["best"]} == {0: 195, 1: 191, 2: 197, 3: 198, 4: 199}
    assert len(list(Path("out/best").glob("part-*"))) > 1
    assert [name for name in listing(Path("out")) if ".etlrelay-" in name[:10]] == []
    plan = json.loads(flow(ORDERS, "plan", "--format", "json", "--backend", "dask").out)
    places = {step["id"]: step["runs"] for step in plan["steps"]}
    assert places["a[1]"] == places["e[2]"] == "on all workers, shuffled by k"
    assert places["d[2]"] == "on one worker, as it is one file"


@pytest.mark.slow
@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("10%", "1%", "4 of 204 rows rejected"),
        ("10%", "3", "4 rows rejected"),
        ("contract: Order,", "contract: Order, min_rows: 201,", "gave 200 rows"),
        ("b: [from: r.rejected, write: bad]", "", "csv:52: n is not a valid int"),
        ("k: int32", "k: {type: int32, unique: true}", "past max_rejected"),
    ],
)
def test_limits_hold_over_all_the_parts(flow, on_dask, old, new, words):
    result = flow(ORDERS.replace(old, new), "run", *on_dask)
    assert (result.status, words in result.err) == (4, True), result.err
    assert not Path("out").exists() or listing(Path("out")) == []


@pytest.mark.slow
def test_from_s3_to_s3_with_only_the_new_files(flow, on_dask, bucket, cli):
    text = f"""
        datasets:
          in: {{type: file, path: "{bucket.url}/in/*.csv", incremental: true}}
          parts: {{type: file, path: "{bucket.url}/parts/", format: csv, mode: append}}
        flows: {{a: [read: in, write: parts]}}
        """
    for numbers in ((0, 1), (2, 3), ()):
        for number in numbers:
            bucket.put(f"in/{number}.csv", f"n\n{number}\n")
        result = flow(text, "run", *on_dask)
        assert result.status == 0, result.err
    assert cli("copy", f"{bucket.url}/parts/*.csv", "all.jsonl").status == 0
    assert jsonl("all.jsonl") == [{"n": n} for n in range(4)]
    keys = bucket.keys()
    assert (len(keys), sum(".note." in key for key in keys)) == (10, 1)
    single = text.replace('parts/", format: csv, mode: append', 'one.csv"').replace(
        ", incremental: true", ""
    )
    assert flow(single, "run", *on_dask).status == 0
    assert bucket.get("one.csv").split()[1:] == [b"0", b"1", b"2", b"3"]


def test_a_retry_appends_nothing_again_and_needs_the_same_back_end(flow, on_dask, monkeypatch):
    pq.write_table(pa.table({"n": [1, 2]}), "in.parquet", row_group_size=1)
    text = """
        datasets:
          in: {type: file, path: in.parquet}
          out: {type: file, path: out.jsonl, mode: append}
        flows: {a: [read: in, write: out]}
        """
    with monkeypatch.context() as patch:  # As if it were killed just before it reported success.
        patch.setattr(Publisher, "acknowledge", lambda _: None)
        assert flow(text, "run", *on_dask).status == 0
    assert "run once with --backend dask" in errors(flow(text))[0]
    assert "not written again" in flow(text, "run", *on_dask).err
    assert (flow(text).status, [row["n"] for row in jsonl("out.jsonl")]) == (0, [1, 2, 1, 2])


def test_a_plugin_that_workers_lack_is_reported_first(flow, on_dask, install_plugin):
    code = "from etlrelay.plugins import *\nclass P(Component):\n    def process(self, batch): ..."
    install_plugin("mine", "[etlrelay.processors]\nmine = mine:P", code)
    text = "datasets: {in: {type: file, path: absent.csv}}\nflows: {a: [read: in, mine: {}]}"
    result = flow(text, "run", *on_dask)
    [error] = errors(result)
    assert (result.status, "on tcp://" in error, 'no step "mine"' in error) == (3, True, True)


def test_workers_use_this_projects_modules_as_they_are_now(both, folder, monkeypatch):
    text = """
        contracts: {N: {n: int}}
        datasets: {in: {type: file, path: "*.parquet"}, out: {type: file, path: out/n.jsonl}}
        flows: {a: [read: in, python: {call: "mine:f", contract: N, per_batch: true}, write: out]}
        """
    for project, copies in (("one", 1), ("one", 10), ("other", 100)):
        (folder / project).mkdir(exist_ok=True)
        monkeypatch.chdir(folder / project)
        for name, values in (("some", [7]), ("none", [])):
            write_parquet(f"{name}.parquet", n=pa.array(values, pa.int64()))
        Path("mine.py").write_text("def f(rows):\n    import late\n    return rows.take(late.AT)")
        Path("late.py").write_text(f"AT = [0] * {copies}")
        monkeypatch.delitem(sys.modules, "late", raising=False)
        assert len(both(text)["n.jsonl"]) == copies


@pytest.mark.parametrize(
    "types", [(pa.float32(), pa.float64()), (pa.int64(), pa.decimal256(20, 2))], ids=str
)
def test_keys_of_different_types_meet(both, types):
    for name, dtype in zip("ab", types, strict=True):
        keys = pa.table({"k": pa.array(range(20), pa.int32()).cast(dtype), name: range(20)})
        pq.write_table(keys, f"{name}.parquet", row_group_size=10)
    text = """
        datasets:
          a: {type: file, path: a.parquet}
          b: {type: file, path: b.parquet}
          out: {type: file, path: out/joined.parquet}
        flows: {b: [read: b], a: [read: a, join: {with: b, by: k}, write: out]}
        """
    assert len(both(text)["joined.parquet"]) == 20


@pytest.mark.parametrize(
    ("step", "shuffles"),
    [
        ("sql: from input order by n limit 3", True),
        ("aggregate: {columns: {s: sum(length(k::text))}}", True),
        ("sql: from input limit 3", False),
        ("sql: select row_number() over () from input", False),
        ("aggregate: {columns: {s: FIRST(k)}}", False),
    ],
)
def test_there_is_no_shuffle_before_a_step_that_depends_on_order(flow, step, shuffles):
    text = through("deduplicate: k", step, contract="{n: int, k: int}")
    result = flow(text, "plan", "--backend", "dask")
    assert (result.status, "shuffled by k" in result.out) == (0, shuffles)


def test_check_refuses_a_stream(cli):
    shutil.copytree(ROOT / "docs/examples/station", ".", dirs_exist_ok=True)
    [error] = errors(cli("check", "nightly.yaml", "--backend", "dask"))
    assert "cannot be spread; use --backend local" in error
    assert 'did you mean "dask"' in cli("check", "nightly.yaml", "--backend", "dsak").err


KILLING = """
import os, signal, time
from pathlib import Path

def once(table):
    mark = Path(__file__).with_name("struck")
    if table["n"][0].as_py() == 3 and not mark.exists():
        mark.write_text(str(os.getpid()))
        if not mark.with_name("wait").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        while mark.with_name("wait").exists():
            time.sleep(0.01)
    return table
"""
FRAGILE = """
version: 2
profiles: {spread: {backend: {type: dask, workers: 2}}}
contracts: {N: {n: int}}
datasets:
  in: {type: file, path: in/*.parquet, contract: N}
  rows: {type: file, path: out/rows/, format: parquet, mode: append}
  counts: {type: file, path: out/counts.jsonl}
flows:
  a:
    - read: in
    - write: rows
    - python: {call: "killing:once", contract: N, per_batch: true}
    - aggregate: {by: n, columns: {rows: count(*)}}
    - write: counts
"""


@pytest.fixture
def fragile(folder):
    Path("in").mkdir()
    for number in range(6):
        write_parquet(f"in/{number}.parquet", n=[number] * 10)
    Path("killing.py").write_text(KILLING)
    Path("p.yaml").write_text(FRAGILE)
    Path("out").mkdir()
    write_jsonl("out/counts.jsonl", [{"old": True}])


@pytest.mark.slow
@pytest.mark.usefixtures("fragile")
def test_a_killed_coordinator_leaves_the_old_outputs_and_its_tasks_stop(cli, cluster, on_dask):
    Path("wait").touch()
    with subprocess.Popen([*ETLRELAY, "run", "p.yaml", *on_dask]) as coordinator:
        wait_for(Path("struck").exists)
        coordinator.kill()
    assert (jsonl("out/counts.jsonl"), Path("out/rows").exists()) == ([{"old": True}], False)

    wait_for(lambda: not cluster.scheduler.tasks)
    assert cli("run", "p.yaml").status == 0
    Path("wait").unlink()
    with Client(cluster, set_as_default=False) as client:
        busy = partial(client.run, lambda dask_worker: len(dask_worker.state.executing))
        wait_for(lambda: not any(busy().values()))
    assert (sorted(os.listdir("out")), len(parquet("out/rows"))) == (["counts.jsonl", "rows"], 60)  # noqa: PTH208


@pytest.mark.slow
@pytest.mark.usefixtures("fragile")
def test_a_killed_worker_loses_and_doubles_nothing():
    command = [*ETLRELAY, "run", "p.yaml", "--profile", "spread"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "error" in done.stderr) == (0, False), done.stderr
    assert Path("struck").exists()
    assert contents("out") == {
        "counts.jsonl": [{"n": n, "rows": 10} for n in range(6)],
        "rows": [{"n": n} for n in range(6) for _ in range(10)],
    }
