"""Logs and metrics."""

import json
import subprocess
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import ETLRELAY, run_process, wait_for, write_pipeline

FLOW = """
    contracts: {Row: {n: int}}
    datasets:
      in: {type: file, path: in.csv, contract: Row}
      out: {type: file, path: out.csv}
      'b"ad': {type: file, path: bad.csv}
    flows: {a: [{id: r, read: in}, write: out], b: [from: r.rejected, write: 'b"ad']}
"""


@pytest.fixture(autouse=True)
def _input(folder):
    Path("in.csv").write_text("n,more\n1,a\n2,b\nx,c\n")


def lines(result):
    return [json.loads(line) for line in result.err.splitlines()]


def metrics(pipeline="p.yaml"):
    families = text_string_to_metric_families(Path("m.prom").read_text())
    return {
        " ".join(
            [name.removeprefix("etlrelay_"), *(labels[k] for k in labels if k[0] != "p")]
        ): value
        for family in families
        for name, labels, value, *_ in family.samples
        if labels["pipeline"] == pipeline
    }


def test_a_json_log_has_diagnostics_events_and_counts(ok, cli):
    ok(FLOW, "check")
    logged = lines(cli("--log-format", "json", "--log-level", "info", "run", "p.yaml"))
    [notice] = (entry for entry in logged if entry["level"] == "notice")
    assert (notice["file"], notice["line"], "leaves out" in notice["message"]) == (
        "p.yaml",
        4,
        True,
    )
    [published] = (
        e for e in logged if e.get("event") == "output_published" and e["dataset"] == "out"
    )
    assert (published["rows"], published["run"]) == (2, logged[-1]["id"])
    assert logged[-1]["datasets"]["in"] == {"rows_read": 3}


@pytest.mark.parametrize(
    "arguments",
    [
        ("--log-format", "json", "rnu"),
        ("run", "p.yaml", "--replace", "--log-format", "json"),
        ("--log-format=json", "--log-level=debug", "run", "p.yaml"),
    ],
)
def test_nothing_but_json_is_on_standard_error(flow, arguments):
    Path("noisy.py").write_text(
        "import sys, warnings\ndef step(table):\n    print('a\\nb', file=sys.stderr)\n"
        "    warnings.warn('old')\n    print('no end', end='', file=sys.stderr)\n    1 / 0\n"
    )
    flow(FLOW.replace("write: out", "python: 'noisy:step', write: out"), "check")
    result = run_process(*arguments)
    assert (result.status > 0, "error" in {entry["level"] for entry in lines(result)}) == (
        True,
        True,
    )


def test_info_tells_what_a_run_is_doing(ok, cli, monkeypatch):
    monkeypatch.setattr("etlrelay.progress._LOG_SECONDS", 0.01)
    Path("nap.py").write_text(
        "import time\ndef step(table):\n    time.sleep(0.2)\n    return table"
    )
    text = FLOW.replace("write: out", "python: 'nap:step', write: out").replace("in.csv", "in*.csv")
    said = ok(text, "run", "--log-level", "info").err
    for words in (
        'connecting to dataset "in"',
        "reading in.csv",
        "3 rows from in",
        "run published",
    ):
        assert words in said
    assert "info" not in ok(text).err
    assert "run started" in cli("--log-level", "info", "run", write_pipeline()).err


def test_metrics_keep_the_last_success_and_the_other_pipelines(flow, ok, cli):
    ok(FLOW, "run", "--metrics-file", "m.prom")
    good = metrics()
    counts = {
        "rows_read in": 3,
        "rows_written out": 2,
        'rows_written b"ad': 1,
        "rows_rejected r": 1,
    }
    assert good.items() >= (counts | {"run_success": 1, "run_in_progress": 0}).items()
    assert good["run_duration_seconds"] > 0
    assert good["last_success_timestamp_seconds"] == pytest.approx(time.time(), abs=600)
    Path("p.yaml").rename("q.yaml")
    cli("--metrics-file", "m.prom", "run", "q.yaml")
    flow("{", "run", "--metrics-file", "m.prom")
    assert (metrics()["run_success"], "rows_read in" in metrics()) == (0, False)
    assert metrics()["last_success_timestamp_seconds"] == good["last_success_timestamp_seconds"]
    assert metrics("q.yaml")["run_success"] == 1


@pytest.mark.parametrize("file", ["in.csv", "in.csv/m.prom"])
def test_metrics_never_stop_a_load_or_replace_another_file(ok, file):
    assert "the metrics were not written" in ok(FLOW, "run", "--metrics-file", file).err
    assert Path("in.csv").read_text().startswith("n,more")


@pytest.mark.slow
def test_a_stream_writes_metrics_at_each_checkpoint(ok, new_topic):
    (topic := new_topic()).send({"n": 1}, {"n": 2})
    text = FLOW.replace("{type: file, path: in.csv, contract: Row}", topic.dataset("contract: Row"))
    ok(text.replace(".csv", ".csv, mode: append") + "    checkpoint_every: 100ms", "check")
    with subprocess.Popen([*ETLRELAY, "run", "p.yaml", "--metrics-file", "m.prom"]) as stream:
        try:
            wait_for(lambda: Path("m.prom").exists() and metrics().get("rows_written out") == 2)
            first = metrics()
            assert (first["run_in_progress"], first["lag_rows in"]) == (1, 0)
            last = "last_success_timestamp_seconds"
            wait_for(lambda: metrics()[last] > first[last])  # Though no message has come.
        finally:
            stream.terminate()
    assert (stream.returncode, metrics()["run_in_progress"]) == (0, 0)
