"""OpenLineage events, and the column lineage in them."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

import pytest

from tests.support.flows import through, write_parquet
from tests.support.servers import scratch_database


@pytest.fixture
def collector(folder):
    """The events that a server of ours has had. It answers with `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    write_parquet("in.parquet", a=[1], b=[2], c=["x"])
    write_parquet("other.parquet", a=[1], d=[4])
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.events, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings = {"OPENLINEAGE_URL": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        with mock.patch.dict(os.environ, settings):  # The client adds variables of its own.
            yield server
        server.shutdown()


def lineage(event):
    fields = event["outputs"][0]["facets"].get("columnLineage", {"fields": {}})["fields"]
    return {
        name: " ".join(
            f"{Path(one['name']).stem}.{one['field']}"
            + "*" * (one["transformations"][0]["subtype"] != "IDENTITY")
            for one in column["inputFields"]
        )
        for name, column in fields.items()
    }


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            ["derive: {x: a + 1, y: x * B, a: b}", "select_columns: [y, a]"],
            {"y": "in.b* in.a*", "a": "in.b"},
        ),
        (
            ["join: {with: lookup, by: a}", "rename_columns: {d: e}", "select_columns: [a, e]"],
            {"a": "in.a", "e": "other.d"},
        ),
        (["aggregate: {by: c, columns: {n: count(*), s: sum(b)}}"], {"c": "in.c", "s": "in.b*"}),
        (
            ['sql: with t as (select a + b as s, c as "C d" from input) select *, -s from t'],
            {"s": "in.a* in.b*", "C d": "in.c", "(-(s))": "in.a* in.b*"},
        ),
        (["sql: select a from input union all select b from input"], {"a": "in.a in.b"}),
        (["sql: select a, b from input union all by name select a as b, b as a from input"], {}),
        (["sql: select b from input t(b, a)"], {}),
        (["sql: select a from input except select b from input"], {}),
        (["sql: select to_json(input) as j from input"], {}),
        (["sql: select max(columns('a|b')) from input"], {}),
    ],
)
def test_column_lineage(flow, collector, steps, expected):
    assert flow(through(*steps)).status == 0
    assert lineage(collector.events[-1]) == expected


def test_a_run_to_a_database(flow, collector, postgres_server, monkeypatch):
    with scratch_database(postgres_server) as url:
        monkeypatch.setenv("DB", url.replace("postgres@", "postgres:hunter2@"))
        text = through().replace(
            "file, path: out.parquet", "sql, connection_url_env: DB, table_name: t, fields: {a: z}"
        )
        assert flow(text).status == 0
    start, end = collector.events
    assert (start["eventType"], end["eventType"]) == ("START", "COMPLETE")
    assert (start["run"]["runId"], start["job"]["name"]) == (end["run"]["runId"], "p")
    assert end["inputs"][0]["name"] == str(Path("in.parquet").resolve())
    [output] = end["outputs"]
    assert output["namespace"].startswith("postgres://127.0.0.1:")
    assert output["name"].endswith(".public.t")
    assert output["outputFacets"]["outputStatistics"]["rowCount"] == 1
    assert lineage(end)["z"] == "in.a"
    assert "hunter2" not in json.dumps(collector.events)


def test_a_failure_is_reported(flow, collector):
    assert flow(through("derive: {x: a // 0}")).status == 4
    assert collector.events[-1]["eventType"] == "FAIL"
    assert "cannot compute" in collector.events[-1]["run"]["facets"]["errorMessage"]["message"]


def test_nothing_is_sent_unless_configured(flow, collector):
    del os.environ["OPENLINEAGE_URL"]
    assert "OpenLineage" not in flow(through()).err
    assert collector.events == []


@pytest.mark.parametrize("fault", ["HTTP 503", "ConnectionError", "no answer"])
def test_a_collector_that_is_down_fails_no_run(flow, collector, monkeypatch, fault):
    collector.status = 503
    monkeypatch.setattr("etlrelay_lineage.collector.PATIENCE", 0.5 if fault == "no answer" else 30)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if fault == "no answer":
            silent.listen()
        if fault != "HTTP 503":
            os.environ["OPENLINEAGE_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = flow(through())
    assert (result.status, Path("out.parquet").exists()) == (0, True)
    assert f"warning: OpenLineage events were not all delivered ({fault}" in result.err
