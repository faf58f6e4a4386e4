"""What MinIO cannot hold or does not do, on a small server of the tests' own."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from etlrelay_s3.service import Key, Service
from tests.s3.test_s3 import copying
from tests.support import buckets
from tests.support.flows import errors, jsonl


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, objects, faults = urlsplit(self.path), self.server.objects, self.server.faults
        if "list-type" in url.query:
            start = parse_qs(url.query).get("prefix", [""])[0]
            listed = "".join(
                f"<Contents><Key>{key}</Key><Size>{len(data)}</Size><ETag>{tag(data)}</ETag></Contents>"
                for key, data in sorted(objects.items())
                if key.startswith(start)
            )
            listed += "<IsTruncated>true</IsTruncated>" * ("no token" in faults)
            return self.answer(200, f"<ListBucketResult>{listed}</ListBucketResult>")
        if (data := objects.get(unquote(url.path).removeprefix("/b/"))) is None:
            return self.answer(403 if "denies what is missing" in faults else 404, "")
        if "Range" not in self.headers or "no ranges" in faults:
            return self.answer(200, data, tag(data))
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        return self.answer(206, data[first : last + 1], tag(data))

    do_HEAD = do_GET  # noqa: N815

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200, "<Error><Code>InternalError</Code><Message>try again</Message></Error>")

    def answer(self, status, body, etag=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", etag)
        self.end_headers()
        if self.command != "HEAD":
            with suppress(ConnectionError):  # The client hangs up on a range that it did not want.
                self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def tag(data):
    return hashlib.sha256(data.encode()).hexdigest()


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.objects, running.faults = {}, set()
        endpoint = f"http://127.0.0.1:{running.server_port}"
        for name, value in (buckets.settings(endpoint) | {"AWS_MAX_ATTEMPTS": "1"}).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def read(flow):
    def run(source):
        result = flow(copying(source, "path: out.jsonl"))
        assert result.status == 0, result.err
        return sorted(row["n"] for row in jsonl("out.jsonl"))

    return run


def fill(server, *keys):
    server.objects |= {key: f"n\n{number}\n" for number, key in enumerate(keys)}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("s3://b/d/", [0, 1, 2, 3]),
        ("s3://b/d/*.csv", [0, 1, 2]),
        ("s3://b/d/**/*.csv", [0, 1, 2, 3]),
        ("s3://b/d//x/", [3]),
        ("s3://b/d//x/*.csv", [3]),
        ("s3://b/d//a.csv", [1]),
        ("s3://b/./d/a.csv", [0]),
        ("s3://b//top.csv", [4]),
        ("s3://b/*.csv", [4]),
        ("'*.csv', storage: {type: s3, bucket: b, base_path: d}", [0, 1, 2]),
    ],
)
def test_keys_with_empty_segments_are_read(server, read, source, expected):
    fill(server, "d/a.csv", "d//a.csv", "d/./a.csv", "d//x//a.csv", "/top.csv")
    assert read(f"format: csv, path: {source}") == expected


def test_each_is_a_file_of_its_own_to_an_incremental_source(server, flow):
    text = copying("path: s3://b/d/, format: csv, incremental: true", "path: o.jsonl, mode: append")
    for keys in (["d//a.csv"], ["d//a.csv", "d/a.csv", "d///a.csv"], []):
        fill(server, *keys)
        assert flow(text).status == 0
    assert sorted(row["n"] for row in jsonl("o.jsonl")) == [0, 1, 2]


@pytest.mark.parametrize("path", ["d", "d/"])
def test_an_empty_object_does_not_hide_the_folder_of_its_name(server, read, path):
    fill(server, "d/a.csv", "d/x/000000_0")
    server.objects |= dict.fromkeys(["d", "d/", "d/x", "d/x/", "d/x_$folder$"], "")
    assert read(f"path: s3://b/{path}, format: csv") == [0, 1]


def test_an_object_with_rows_and_a_folder_may_share_a_name(server, read, flow):
    fill(server, "d", "d/a.csv")
    assert [read(f"path: s3://b/{path}, format: csv") for path in ("d", "d/")] == [[0], [1]]
    assert "end the path with /" in flow(copying("path: s3://b/d, format: csv", "path: o.csv")).err


def test_a_denial_of_a_key_that_is_not_listed_means_that_it_is_missing(server, read, flow):
    fill(server, "d/a.csv")
    server.faults.add("denies what is missing")
    assert read("path: s3://b/d, format: csv") == [0]
    assert "does not exist" in flow(copying("path: s3://b/d/b.csv", "path: o.csv")).err


@pytest.mark.parametrize(("fault", "words"), [("no token", "short"), ("no ranges", "the range")])
def test_a_wrong_answer_with_a_good_status_fails_the_run(server, flow, fault, words):
    server.objects["d/a.csv"] = "n\n" + "1\n" * 2_000_000
    server.faults.add(fault)
    [error] = errors(flow(copying("path: s3://b/d/*.csv", "path: out.csv")))
    assert words in error


@pytest.mark.usefixtures("server")
def test_so_does_an_error_inside_the_reply_that_completes_an_upload():
    upload = {"UploadId": "1", "MultipartUpload": {"Parts": [{"PartNumber": 1, "ETag": "a"}]}}
    with pytest.raises(OSError, match="InternalError: try again"):
        Service(dict).call("complete_multipart_upload", Key("b", "a"), **upload)
