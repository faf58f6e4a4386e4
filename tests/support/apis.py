"""A web API of the tests' own, which answers as each test says."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Asked:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    """A handler may also return just the body."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    drops: bool = False


class Api(ThreadingHTTPServer):
    daemon_threads = False

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        self.asked, self.answer = [], lambda _: []
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def gives(self, *replies):
        """These in turn, and the last from then on."""
        left = list(replies)
        self.answer = lambda _: left.pop(0) if left[1:] else left[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, timeout = "HTTP/1.1", True, 30

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.asked.append(asked := Asked(self.command, self.path, headers, body))
        reply = reply if isinstance(reply := self.server.answer(asked), Reply) else Reply(reply)
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.close_connection = reply.drops or "Content-Length" in reply.headers
        with suppress(ConnectionError):
            if not reply.drops:
                self.send_response(reply.status)
                for name, value in ({"Content-Length": len(data)} | reply.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

    def do_POST(self):
        self.do_GET()

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    with server:
        (thread := threading.Thread(target=server.serve_forever, args=[0.01])).start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def make_certificate(key, certificate):
    """For 127.0.0.1. The file `key` gets both."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    key.write_text(key.read_text() + certificate.read_text())


def from_api(options="", *, out="", contract=None, steps="", more="", routed=False):
    """From the API in API_URL to out.jsonl. Bad records go to bad.jsonl."""
    return f"""
        contracts: {{Row: {contract or "{id: int}"}}}
        datasets:
          in: {{type: http, base_url_env: API_URL, {"contract: Row, " * bool(contract)}{options}}}
          out: {{type: file, path: out.jsonl, {out}}}
          bad: {{type: file, path: bad.jsonl}}
          {more}
        flows:
          a: [{{id: r, read: in}}, {steps + ", " if steps else ""}write: out]
          {f"b: [from: {routed}.rejected, write: bad]" if routed else ""}
    """
