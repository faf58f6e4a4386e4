"""A project in the working directory, with its servers: feeding, reading, saving and restoring it.

Input comes in numbered deliveries. Each has four rows, which the column `n` tells apart.
"""

import csv
import gzip
import os
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
import yaml

from tests.support.flows import jsonl, write_jsonl
from tests.support.topics import Topic

NAME = "etlrelay_upgrades"
"""Of the topic, and of the database on a server. Positions hold it, so it cannot vary."""
MODIFIED = 1_700_000_000
"""The time of every file, since git keeps none."""
SQLITE = "sqlite:///first.db"
SECOND = "sqlite:///second.db"
_DUMP = "server.sql"
_LONG = 50_000
"""Content of more bytes than this is compressed."""


def numbers(*deliveries):
    return [10 * delivery + row for delivery in deliveries for row in (1, 2, 3, 4)]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (MODIFIED, MODIFIED))


@dataclass(frozen=True)
class Site:
    url: str = SQLITE
    brokers: str = ""

    @property
    def variables(self):
        return {"DB_URL": self.url, "SECOND_URL": SECOND, "KAFKA_BROKERS": self.brokers}

    def add_file(self, delivery, path="in/{}.csv"):
        write(path.format(delivery), "n\n" + "".join(f"{n}\n" for n in numbers(delivery)))

    def replace_file(self, delivery):
        self.add_file(delivery, "in.csv")

    def add_orders(self, delivery):
        """One that ties with the latest so far, a late one, one with no time, and a new latest."""
        latest = datetime(2026, 3, 14, 23, 50) + timedelta(minutes=7 * delivery)
        tie, late, new = (f"'{latest + timedelta(minutes=by)}'" for by in (0, -5, 7))
        rows = zip(numbers(delivery), (tie, late, "NULL", new), strict=True)
        columns = "n INTEGER, changed TIMESTAMP NULL, code VARCHAR(9), price DECIMAL(9,2)"
        _execute(
            self.url,
            f"CREATE TABLE IF NOT EXISTS orders ({columns})",
            *(f"INSERT INTO orders VALUES ({n}, {at}, 'é{n:03}', {n}.50)" for n, at in rows),
        )

    def add_chunk(self, delivery):
        write_jsonl("chunks.jsonl", [numbers(one) for one in range(delivery + 1)])

    def add_messages(self, delivery):
        topic = Topic(self.brokers, create=False)
        topic.name = NAME
        first, *others = ({"n": n} for n in numbers(delivery))
        topic.send(first, partition=0)
        topic.send(*others, partition=1)

    def read(self, output):
        """The sorted `n` of one of the outputs."""
        if output == "file":
            rows = csv.DictReader(Path("out.csv").read_text().splitlines())
        elif output == "folder":
            rows = [row for part in Path("out").glob("[!.]*.jsonl") for row in jsonl(part)]
        else:
            url = SECOND if output == "second" else self.url
            rows = [{"n": n} for [n] in _execute(url, "SELECT n FROM loaded")]
        return sorted(int(row["n"]) for row in rows)

    def save(self, recording):
        """As YAML: by path, a file's content, a database's dump, or null for an empty folder."""
        found = {} if self.url == SQLITE else {_DUMP: _dump(self.url)}
        for path in sorted(Path().rglob("*")):
            if path.suffix == ".db":
                with closing(sqlite3.connect(path)) as database:
                    found[str(path)] = "".join(f"{line}\n" for line in database.iterdump()).encode()
            elif path.is_file() and path.suffix != ".db-journal":
                found[path.as_posix()] = path.read_bytes()
            elif path.is_dir() and not any(path.iterdir()):
                found[path.as_posix()] = None
        for place in (Path.cwd(), "127.0.0.1"):
            assert not any(str(place).encode() in (data or b"") for data in found.values()), place
        packed = {path: None if data is None else _packed(data) for path, data in found.items()}
        text = yaml.dump(packed, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=_LONG)
        assert yaml.safe_load(text) == packed
        recording.write_text(text, "utf-8")

    def restore(self, recording):
        for path, content in yaml.safe_load(recording.read_bytes()).items():
            if isinstance(content, dict):
                content = gzip.decompress(content["gzip"]).decode()
            if content is None:
                Path(path).mkdir(parents=True, exist_ok=True)
            elif path == _DUMP:
                _execute(self.url, *content.split(";\n")[:-1])
            elif path.endswith(".db"):
                with closing(sqlite3.connect(path)) as database:
                    database.executescript(content)
            else:
                write(path, content)


@contextmanager
def site_on(server, address):
    """One with an empty database or topic on that server; or with neither, for None."""
    if server is None:
        yield Site()
    elif server == "kafka":
        topic = Topic(address, 2, create=False)
        topic.name = NAME
        topic.create()
        try:
            yield Site(brokers=address)
        finally:
            topic.delete()
    else:
        admin = sa.create_engine(address, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        lock, force = {
            "postgres": (f"pg_advisory_lock(hashtext('{NAME}'))", "WITH (FORCE)"),
            "mariadb": (f"GET_LOCK('{NAME}', 600)", ""),
        }[server]
        with admin.connect() as connection:
            connection.exec_driver_sql(f"SELECT {lock}")  # Workers may have been given one server.
            connection.exec_driver_sql(f"CREATE DATABASE {NAME}")
            try:
                yield Site(admin.url.set(database=NAME).render_as_string(hide_password=False))
            finally:
                connection.exec_driver_sql(f"DROP DATABASE {NAME} {force}")


def _execute(url, *statements):
    """Word for word, since a dump is full of colons and percent signs."""
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def _dump(url):
    """The statements of the server's own tool, without its comments and settings."""
    url = sa.make_url(url)
    if url.get_backend_name() == "postgresql":
        command = ["pg_dump", "--inserts", "--no-owner", f"--username={url.username}"]
    else:
        command = ["mariadb-dump", "--no-defaults", "--compact", f"--user={url.username}"]
    command += [f"--host={url.host}", f"--port={url.port}", NAME]
    dump = subprocess.run(command, check=True, capture_output=True).stdout
    return b"".join(re.findall(rb"(?ms)^(?:CREATE|INSERT|ALTER) .*?;\n", dump))


def _packed(data):
    if len(data) > _LONG:
        return {"gzip": gzip.compress(data, mtime=0)}
    try:
        return data if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return data


class _Dumper(yaml.SafeDumper):
    def analyze_scalar(self, scalar):
        # YAML allows tabs and trailing spaces in a block, but PyYAML would quote the whole dump.
        analysis = super().analyze_scalar(scalar)
        analysis.allow_block = re.sub("[\t\n]", "", scalar).isprintable()
        return analysis

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
