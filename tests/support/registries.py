"""A small schema registry, with the part of Confluent's API that clients use."""

import base64
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

PASSWORD = "p@ss-of-tests"


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.url = self.address.replace("//", f"//tester:{PASSWORD.replace('@', '%40')}@")
        self.schemas, self.subjects = [], {}
        self.faults = []
        """The status and body of the next answers."""
        self.refuses_changes = False

    def register(self, subject, schema, **more):
        text = schema if isinstance(schema, str) else json.dumps(schema)
        entry = {"schema": text, "schemaType": "AVRO", "references": []} | more
        self.schemas += [entry] * (entry not in self.schemas)
        number, versions = self.schemas.index(entry) + 1, self.subjects.setdefault(subject, [])
        versions += [number] * (number not in versions)
        return number

    def answer(self, path, body):
        match path:
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return 200, self.schemas[int(number) - 1]
            case ["schemas", "ids", _]:
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["subjects", subject, "versions"] if body:
                if self.refuses_changes and subject in self.subjects:
                    return 409, {"error_code": 409, "message": "READER_FIELD_MISSING"}
                given = {key: body[key] for key in ("schemaType", "references") if body.get(key)}
                number = self.register(subject, body["schema"], **given)
                return 200, {"id": number, **self.schemas[number - 1]}
            case ["subjects", subject, *_] if subject not in self.subjects:
                return 404, {"error_code": 40401, "message": "Subject not found"}
            case ["subjects", subject, "versions"]:
                return 200, list(range(1, len(self.subjects[subject]) + 1))
            case ["subjects", subject, "versions", version]:
                place = len(self.subjects[subject]) if version == "latest" else int(version)
                number = self.subjects[subject][place - 1]
                about = {"id": number, "subject": subject, "version": place}
                return 200, about | self.schemas[number - 1]
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        path = list(map(unquote, urlsplit(self.path).path.strip("/").split("/")))
        account = base64.b64encode(f"tester:{PASSWORD}".encode()).decode()
        if self.server.faults:
            status, answer = self.server.faults.pop(0)
        elif self.headers.get("Authorization") != f"Basic {account}":
            status, answer = 401, "no"
        else:
            status, answer = self.server.answer(path, body)
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
