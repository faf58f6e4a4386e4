"""Real APIs: Datasette and Gitea."""

import sqlite3
import sys
from contextlib import closing

import httpx
import pytest

from tests.support import servers
from tests.support.apis import from_api
from tests.support.flows import jsonl

pytestmark = pytest.mark.slow
NAMES = [f"a/b, ~é {n:03}" for n in range(250)]


def test_datasette(ok, tmp_path, monkeypatch):
    with closing(sqlite3.connect(file := tmp_path / "shop.db")) as db, db:
        db.execute("CREATE TABLE t (name TEXT PRIMARY KEY, n INTEGER)")
        db.executemany("INSERT INTO t VALUES (?, ?)", zip(NAMES, range(250), strict=True))
    port = servers.free_port()
    command = [sys.executable, "-m", "datasette", "serve", file, "-h", "127.0.0.1", "-p", str(port)]
    monkeypatch.setenv("API_URL", f"http://127.0.0.1:{port}/shop")
    objects = "path: t.json, query: {_shape: objects}, records: rows"
    with servers.running(command, port):
        for options in (
            f"{objects}, paginate: {{token: next, param: _next}}",
            f"{objects}, paginate: {{next_url: next_url}}",
            "path: t.json, query: {_shape: array}, paginate: link",
            "path: t.csv, query: {_stream: 'on'}",
        ):
            ok(from_api(options))
            assert jsonl("out.jsonl") == [{"name": name, "n": n} for n, name in enumerate(NAMES)]


def test_gitea(ok, monkeypatch):
    issues = "/repos/tester/shop/issues"
    with servers.gitea() as (url, token), httpx.Client(base_url=url) as client:
        client.headers["Authorization"] = f"Bearer {token}"

        def post(path, **body):
            client.post(path, json=body).raise_for_status()

        post("/user/repos", name="shop", private=True)
        for number in range(1, 54):
            post(issues, title=f"Order {number}")
        post(f"{issues}/2/comments", body="first")
        monkeypatch.setenv("API_URL", url)
        monkeypatch.setenv("KEY", token)
        auth = "auth: {bearer_env: KEY}"
        listing = f"path: {issues}, query: {{limit: 100, state: all}}, {auth}"  # It gives only 50.
        ok(from_api(f"{listing}, paginate: {{page: page}}"))
        assert len(jsonl("out.jsonl")) == 53
        notes = f"{issues}/{{number}}/comments"
        text = from_api(
            f"{listing}, paginate: link, key: id, cursor: {{column: updated_at, param: since}}",
            out="mode: append",
            steps="select_columns: [number], fetch: {dataset: notes, into: notes}",
            more=f'notes: {{type: http, base_url_env: API_URL, path: "{notes}", {auth}}}',
        ).replace("out.jsonl", "new.jsonl")
        ok(text)
        post(issues, title="Late")
        for _ in range(2):
            ok(text)
    found = {row["number"]: [note["body"] for note in row["notes"]] for row in jsonl("new.jsonl")}
    assert (len(jsonl("new.jsonl")), found) == (54, {n: ["first"] * (n == 2) for n in range(1, 55)})
