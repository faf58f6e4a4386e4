"""Random small graphs against a model in plain Python."""

import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlrelay.types import type_name

SOURCE = """
    import pyarrow as pa
    from etlrelay.core import Batch
    from etlrelay.plugins import Component

    class Rows(Component):
        rows: list
        size: int

        def read(self):
            schema = pa.schema(dict.fromkeys("kv", pa.int64()))
            for start in range(0, len(self.rows), self.size):
                yield Batch(pa.Table.from_pylist(self.rows[start : start + self.size], schema))
"""
NUMBERS = st.none() | st.integers(0, 3)
KINDS = [
    "where",
    "derive",
    "validate",
    "limit",
    "rename",
    "aggregate",
    "deduplicate",
    "join",
    "merge",
    "explode",
    "sql",
]


@dataclass
class Made:
    """Steps that give the columns k and v again, with the rows of each output."""

    steps: list
    outputs: dict


def make(kind, name, source, rows, other, other_rows):
    """Rows are pairs. The step with side outputs has the id `name`."""
    start = {"from": source}
    if kind == "where":
        return Made(
            [start, {"where": "k < v"}],
            {"": [(k, v) for k, v in rows if None not in (k, v) and k < v]},
        )
    if kind == "derive":
        good = [(k, None if None in (k, v) else v // k) for k, v in rows if k != 0 or v is None]
        bad = [(k, v) for k, v in rows if k == 0 and v is not None]
        return Made([start, {"id": name, "derive": {"v": "v // k"}}], {"": good, "rejected": bad})
    if kind == "validate":
        step = {"id": name, "validate": {"rules": [{"code": "ODD", "require": "v % 2 = 0"}]}}
        good = [row for row in rows if row[1] is not None and row[1] % 2 == 0]
        return Made([start, step], {"": good, "rejected": [row for row in rows if row not in good]})
    if kind == "limit":
        return Made([start, {"limit": 3}], {"": rows[:3]})
    if kind == "rename":
        return Made(
            [start, {"rename_columns": {"k": "v", "v": "k"}}], {"": [(v, k) for k, v in rows]}
        )
    if kind == "aggregate":
        counts = [(key, sum(k == key and v is not None for k, v in rows)) for key in dict(rows)]
        return Made(
            [start, {"aggregate": {"by": ["k"], "columns": {"v": "count(v)"}}}], {"": counts}
        )
    if kind == "deduplicate":
        last = {k: index for index, (k, _) in enumerate(rows)}.values()
        outputs = {
            "": [rows[i] for i in sorted(last)],
            "duplicates": [r for i, r in enumerate(rows) if i not in last],
        }
        return Made([start, {"id": name, "deduplicate": {"by": "k", "keep": "last"}}], outputs)
    if kind == "join":
        steps = [
            start,
            {"rename_columns": {"v": "w"}},
            {"id": name, "join": {"with": other, "by": ["k"]}},
        ]
        pairs = [(k, v) for k, _ in rows for key, v in other_rows if k == key and k is not None]
        return Made([*steps, {"select_columns": ["k", "v"]}], {"": pairs})
    if kind == "merge":
        return Made([{"from": [source, other]}], {"": rows + other_rows})
    if kind == "explode":
        items = [(k, item) for k, v in rows for item in range(min(v or 0, 2)) or [None]]
        return Made(
            [start, {"derive": {"v": "range(least(coalesce(v, 0), 2))"}}, {"explode": "v"}],
            {"": items},
        )
    ordered = sorted(set(rows), key=lambda row: [(one is None, one) for one in row])
    return Made([start, {"sql": "select distinct k, v from input order by k, v"}], {"": ordered})


@pytest.mark.slow
def test_rows_and_schemas_match_the_model_whatever_the_batch_size(cli, install_plugin):
    install_plugin("rows", "[etlrelay.sources]\nrows = rows:Rows", SOURCE)

    @settings(max_examples=settings.default.max_examples // 2)
    @given(
        rows=st.lists(st.tuples(NUMBERS, NUMBERS), max_size=8),
        size=st.integers(1, 8),
        choices=st.lists(
            st.tuples(st.sampled_from(KINDS), st.integers(0, 9), st.integers(0, 9)),
            min_size=1,
            max_size=5,
        ),
    )
    def check(rows, size, choices):
        flows, expected = {"f": [{"read": "in"}]}, {"f": rows}
        for index, (kind, first, second) in enumerate(choices):
            source, other = (list(expected)[n % len(expected)] for n in (first, second))
            made = make(kind, f"s{index}", source, expected[source], other, expected[other])
            for output, result in made.outputs.items():
                side = [{"from": f"s{index}.{output}"}, {"select_columns": ["k", "v"]}]
                flows[f"f{index}{output}"] = side if output else made.steps
                expected[f"f{index}{output}"] = result
        datasets = {name: {"type": "file", "path": f"{name}.parquet"} for name in flows}
        records = [{"k": k, "v": v} for k, v in rows]
        datasets["in"] = {"type": "rows", "rows": records, "size": size, "contract": "In"}
        document = {
            "version": 2,
            "contracts": {"In": dict.fromkeys("kv", "optional int")},
            "datasets": datasets,
            "flows": {name: [*steps, {"write": name}] for name, steps in flows.items()},
        }
        Path("p.yaml").write_text(json.dumps(document))
        result = cli("run", "p.yaml")
        assert result.status == 0, result.err
        plan = json.loads(cli("plan", "p.yaml", "--format", "json").out)
        for step in (step for step in plan["steps"] if step["type"] == "write"):
            table = pq.read_table(f"{step['dataset']}.parquet")
            assert [(row["k"], row["v"]) for row in table.to_pylist()] == expected[step["dataset"]]
            real = [{"name": one.name, "type": type_name(one.type)} for one in table.schema]
            assert step["outputs"]["main"]["columns"] == real

    check()
