import json
import shutil
from pathlib import Path

import pytest

from tests.support.commands import ROOT, listing, write_pipeline
from tests.support.flows import jsonl, parquet, through

CUSTOMERS = "customers/pipeline.yaml"


@pytest.fixture(autouse=True)
def _examples(folder):
    ignored = shutil.ignore_patterns("out", "replay", ".etlrelay")
    shutil.copytree(ROOT / "docs" / "examples", folder, dirs_exist_ok=True, ignore=ignored)


def test_the_customers_example(cli):
    assert cli("run", CUSTOMERS).out == f"Pipeline completed: {CUSTOMERS}\n"
    assert parquet("customers/out/customers.parquet") == jsonl("customers/expected/customers.jsonl")
    assert jsonl("customers/out/metrics.jsonl") == jsonl("customers/expected/metrics.jsonl")
    Path("p.yaml").write_text("version: 2\n" + through(source="customers/out/quarantine.csv"))
    assert cli("run", "p.yaml").status == 0
    assert parquet("out.parquet") == jsonl("customers/expected/quarantine.jsonl")


def test_the_station_example_over_its_recording(cli):
    report = json.loads(cli("run", "station/nightly.yaml", "--profile", "replay", "--json").out)
    assert jsonl("station/replay/alerts.jsonl") == jsonl("station/expected/alerts.jsonl")
    counts = [
        row | {"day": str(row["day"])} for row in parquet("station/replay/daily_counts.parquet")
    ]
    assert sorted(counts, key=str) == jsonl("station/expected/daily_counts.jsonl")
    dead = jsonl("station/replay/dead_letters.jsonl")
    assert [(row["position"][-1], len(row["violations"])) for row in dead] == [("4", 2), ("7", 1)]
    assert (
        len(jsonl("station/replay/archive.jsonl")),
        jsonl("station/replay/latecomers.jsonl"),
    ) == (6, [])
    assert report["steps"]["enriched[2]"]["rows_out"] == {"main": 5, "unmatched": 1}
    assert report["steps"]["owls[1]"] == {
        "type": "where",
        "rows_in": 5,
        "rows_out": {"main": 2},
        "rows_filtered": 3,
    }


@pytest.mark.parametrize("damage", ["flows: [", "flows: {a: [read: x]}", None])
def test_run_prints_one_object_on_failure_too(cli, damage):
    if damage:
        Path(CUSTOMERS).write_text(f"version: 2\n{damage}")
    Path("customers/signups.csv").unlink()
    result = cli("run", CUSTOMERS, "--json")
    report = json.loads(result.out)
    assert (result.status, list(report)) == (
        3 if damage else 4,
        ["status", "datasets", "steps", "id", "seconds", "diagnostics"],
    )
    [error] = report["diagnostics"]
    assert (report["status"], error["severity"], error["file"], error["line"] > 0) == (
        "failed",
        "error",
        CUSTOMERS,
        True,
    )


def test_version_1_has_json_and_check_too(cli):
    Path("in.csv").write_text("a\n1\n")
    report = json.loads(cli("run", write_pipeline(), "--json").out)
    assert report["datasets"] == {"source": {"rows_read": 1}, "sink": {"rows_written": 1}}
    assert [cli(command, "p.yaml").status for command in ("check", "plan")] == [0, 3]


def test_plan_gives_types_and_guarantees(cli):
    text = cli("plan", CUSTOMERS).out
    for part in (
        "customer_id int, full_name text, email text",
        "wholly old or wholly new",
        "Not critical",
    ):
        assert part in text
    assert cli("plan", CUSTOMERS, "--format", "json", "--output", "plan.json").out == ""
    plan = json.loads(Path("plan.json").read_text())
    assert [one["id"] for one in plan["outputs"]] == ["customers", "quarantine", "metrics"]
    assert next(s for s in plan["steps"] if s["id"] == "rejects[0]")["inputs"] == {
        "main": "checked.rejected"
    }


def test_preview_and_infer_write_nothing(cli, folder):
    before = listing(folder)
    assert cli("preview", CUSTOMERS, "clean", "--rows", "1").out.splitlines() == [
        "customer_id  full_name     email",
        "int          text          text",
        '1            "Mara Okoye"  "mara@example.com"',
    ]
    assert "MISSING_EMAIL" in cli("preview", CUSTOMERS, "checked.rejected").out
    assert cli("preview", CUSTOMERS).out.count("Flow ") == 3
    assert cli("preview", CUSTOMERS, "signups") == cli("preview", "customers/signups.csv")
    assert 'did you mean "clean"' in cli("preview", CUSTOMERS, "claen").err
    assert (
        cli("infer", CUSTOMERS)
        == cli("infer", CUSTOMERS, "signups")
        == cli("infer", "customers/signups.csv")
    )
    assert [cli(command, "none.csv").status for command in ("preview", "infer")] == [4, 4]
    assert listing(folder) == before


def test_an_inferred_contract_can_be_pasted(cli, flow):
    Path("in.jsonl").write_text(
        '{"no": 1, "a: b": "007", "at": "2026-01-01T10:00:00Z", "items": [{"sku": "x"}]}\n'
        '{"no": 2.5}\n'
    )
    contracts = cli("infer", "in.jsonl").out
    assert "at: optional timestamptz\n    items: optional list<InItems>" in contracts
    text = through(source="in.jsonl, contract: In", top=contracts)
    assert flow(text).status == 0
    assert parquet("out.parquet")[0]["a: b"] == "007"


def test_runs_lists_successes_and_failures_newest_first(cli):
    assert "No runs" in cli("runs").err
    cli("run", CUSTOMERS)
    Path("customers/signups.csv").unlink()
    cli("run", CUSTOMERS)
    cli("run", CUSTOMERS, "--state-dir", "elsewhere")
    rows = [line.split() for line in cli("runs", CUSTOMERS).out.splitlines()[1:]]
    assert [(row[3], row[6:8]) for row in rows] == [
        ("failed", ["0", "0"]),
        ("succeeded", ["5", "6"]),
    ]
    assert len(json.loads(cli("runs", "--state-dir", "elsewhere", "--json").out)) == 1


def test_events_go_out_through_hooks(cli, install_plugin):
    code = """
        from etlrelay.hooks import hookimpl

        @hookimpl
        def etlrelay_event(event):
            if event.details.get("step", "checked") == "checked":
                if event.details.get("dataset", "customers") == "customers":
                    print(event.kind)
    """
    install_plugin("listener", "[etlrelay.hooks]\nlistener = listener", code)
    assert cli("run", CUSTOMERS).out.split()[:9] == [
        "run_started",
        "output_started",
        "step_started",
        "step_finished",
        "output_validated",
        "run_validated",
        "output_published",
        "run_published",
        "run_succeeded",
    ]
    Path(CUSTOMERS).write_text(
        Path(CUSTOMERS)
        .read_text()
        .replace("from: checked.rejected", "from: checked.metrics")
        .replace("len(violations)", "1")
        .replace("customer_id, email, reason_code, reason, ", "")
    )
    assert cli("run", CUSTOMERS).out.split()[-2:] == ["step_failed", "run_failed"]
