"""Every component of ours, through the suites that we offer to others."""

import io
import json
import sys
from datetime import date, datetime
from itertools import count
from types import SimpleNamespace

import deltalake
import fastavro
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from etlrelay.jsontext import encode_rows
from etlrelay.testing import (
    SAMPLE_TYPES,
    FormatSuite,
    ProcessorSuite,
    SinkSuite,
    SourceSuite,
    StorageSuite,
    Suite,
)

from etlrelay.installed import KNOWN
from etlrelay.plugins import Publication, WriteRequest
from etlrelay_avro.format import AvroFormat
from etlrelay_sql import SqlSinkOptions
from tests.support.databases import read_back
from tests.support.servers import execute

_NUMBERS = count()


def without(*types):
    return [one for one in SAMPLE_TYPES if one not in types]


class TestLocal(StorageSuite):
    name = "local"


class TestParquet(FormatSuite):
    name = "parquet"


class TestJson(FormatSuite):
    name = "json"


class TestJsonLines(FormatSuite):
    name = "jsonl"


class TestAvro(FormatSuite):
    name = "avro"


class TestCsv(FormatSuite):
    name, types = "csv", without("bytes")


class TestTsv(TestCsv):
    name = "tsv"


class TestExcel(FormatSuite):
    name, types = "excel", without("bytes")

    def rows(self, ids):
        """In a sheet, empty text is a blank cell."""
        rows = super().rows(ids)
        text = pa.array([one or None for one in rows["a_text"].to_pylist()], pa.string())
        return rows.set_column(rows.column_names.index("a_text"), "a_text", text)


class TestXlsx(TestExcel):
    name = "xlsx"


class TestFileSource(SourceSuite):
    name = "file"

    def options(self):
        return {"path": "in*.parquet", "incremental": True}

    def add(self, rows):
        pq.write_table(rows, self.folder / f"in{next(_NUMBERS):06}.parquet", row_group_size=500)


class TestFileSourceInVersion1(SourceSuite):
    name, version = "file", 1

    def options(self):
        return {"path": "in", "format": "parquet", "storage": {"type": "local"}}

    def add(self, rows):
        pq.write_table(rows, self.folder / "in")


class TestFileSink(SinkSuite):
    name, path = "file", "out.parquet"

    def options(self):
        return {"path": self.path}

    def read_back(self):
        return pq.read_table(path) if (path := self.folder / self.path).exists() else None


class TestFileSinkInVersion1(TestFileSink):
    version = 1

    def options(self):
        return {"path": self.path, "format": "parquet", "storage": {"type": "local"}}


@pytest.mark.parametrize("mode", ["append", "replace"])
class TestFolderSink(TestFileSink):
    path, ordered = "out", False

    @pytest.fixture(autouse=True)
    def _mode(self, mode):
        self.mode = mode

    def options(self):
        return {"path": "out/", "format": "parquet", "mode": self.mode}


class TestAppendedFile(SinkSuite):
    name, types = "file", ("bool", "int", "float", "text")

    def options(self):
        return {"path": "out.jsonl", "mode": "append"}

    def read_back(self):
        text = file.read_text() if (file := self.folder / "out.jsonl").exists() else ""
        return pa.Table.from_pylist([json.loads(line) for line in text.split("\n") if line])


class OnDatabases:
    name, ordered = "sql", False

    @pytest.fixture(autouse=True)
    def _database(self, database_url, monkeypatch):
        self.url = database_url
        monkeypatch.setenv("DB_URL", database_url)


class TestSqlSource(OnDatabases, SourceSuite):
    def options(self):
        return {"connection_url_env": "DB_URL", "table_name": "t", "cursor": "id"}

    def add(self, rows):
        sink = SqlSinkOptions(connection_url_env="DB_URL", table_name="t").build(self.context)
        stage = sink.stage(Publication(str(next(_NUMBERS)), "test"))
        stage.begin(WriteRequest(rows.schema))
        assert not stage.write(rows)
        stage.commit()
        stage.close()


class TestSqlSink(OnDatabases, SinkSuite):
    # The round trip of every type, through second clients, is in tests/sql.
    types = ("bool", "int", "float", "text", "date", "timestamp")

    def options(self):
        return {"connection_url_env": "DB_URL", "table_name": "t"}

    def read_back(self):
        engine = sa.create_engine(self.url, poolclass=sa.NullPool)
        if not sa.inspect(engine).has_table("t"):
            return None
        names = self.rows(range(0)).column_names
        query = f"SELECT {', '.join(names)} FROM t"
        # No other client can open a DuckDB file during a load.
        rows = execute(engine, query) if engine.name == "duckdb" else read_back(self.url, query)
        return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows])


class TestDeltaSource(SourceSuite):
    name, types = "delta", without("time")

    def options(self):
        return {"path": "lake"}

    def add(self, rows):
        deltalake.write_deltalake(self.folder / "lake", rows, mode="append")


@pytest.mark.parametrize("mode", ["append", "replace", "upsert"])
class TestDeltaSink(SinkSuite):
    name, ordered = "delta", False

    @pytest.fixture(autouse=True)
    def _mode(self, mode):
        self.mode = mode

    def options(self):
        return {"path": "lake", "mode": self.mode, "key": "id"}

    def read_back(self):
        exists = (self.folder / "lake/_delta_log").exists()
        return polars.read_delta(self.folder / "lake").to_arrow() if exists else None


class TestDeltaSinkInVersion1(TestDeltaSink):
    version = 1


class TestS3(StorageSuite):
    name = "s3"

    @pytest.fixture(autouse=True)
    def _bucket(self, bucket):
        self.bucket = bucket

    def options(self):
        return {"bucket": self.bucket.name, "base_path": "some/where"}


class OnATopic:
    name = "kafka"

    @pytest.fixture(autouse=True)
    def _topic(self, new_topic):
        self.topic = new_topic()

    def options(self):
        return {"brokers_env": "KAFKA_BROKERS", "topic": self.topic.name}


class TestKafkaSource(OnATopic, SourceSuite):
    def add(self, rows):
        self.topic.send(*encode_rows(rows).to_pylist() if rows else ())


class TestKafkaSink(OnATopic, SinkSuite):
    types = ("bool", "int", "float", "text", "date", "timestamptz", "list")

    def read_back(self):
        return pa.Table.from_pylist(self.topic.rows())


class OnAnAvroTopic(OnATopic):
    @pytest.fixture(autouse=True)
    def _registry(self, registry):
        self.registry = registry

    def options(self):
        return super().options() | {"format": "avro", "schema_registry_env": "REGISTRY_URL"}


class TestKafkaSourceOfAvro(OnAnAvroTopic, SourceSuite):
    def add(self, rows):
        text = AvroFormat().schema_for(rows.schema, None)
        frame = b"\0" + self.registry.register(f"{self.topic.name}-value", text).to_bytes(4)
        schema, messages = fastavro.parse_schema(json.loads(text)), []
        for row in rows.to_pylist():
            fastavro.schemaless_writer(stream := io.BytesIO(), schema, row)
            messages.append(frame + stream.getvalue())
        self.topic.send(*messages)


class TestKafkaSinkOfAvro(OnAnAvroTopic, SinkSuite):
    def read_back(self):
        def decoded(value):
            schema = json.loads(self.registry.schemas[int.from_bytes(value[:5]) - 1]["schema"])
            return fastavro.schemaless_reader(io.BytesIO(value[5:]), schema)

        return pa.Table.from_pylist([decoded(one.value()) for one in self.topic.messages()])


class TestHttpSource(SourceSuite):
    name = "http"

    @pytest.fixture(autouse=True)
    def _api(self, api):
        self.records = []

        def page(asked):
            return b"[" + b",".join(self.records[int(asked.query["o"]) :][:1000]) + b"]"

        api.answer = page
        api.RequestHandlerClass = type(
            "Closing", (api.RequestHandlerClass,), {"protocol_version": "HTTP/1.0"}
        )

    def options(self):
        return {"base_url_env": "API_URL", "paginate": {"offset": "o"}, "cursor": {"column": "id"}}

    def add(self, rows):
        self.records += encode_rows(rows).cast(pa.binary()).to_pylist() if rows else []


class TestPythonSource(SourceSuite):
    name, types = "python", without("json")

    @pytest.fixture(autouse=True)
    def _module(self, monkeypatch):
        self.records = []
        module = SimpleNamespace(rows=lambda: self.records)
        monkeypatch.setitem(sys.modules, "added", module)

    def options(self):
        return {"call": "added:rows", "cursor": "id"}

    def add(self, rows):
        self.records += rows.to_pylist()


PEOPLE = pa.table({"n": [1, 2, 2, None], "s": ["a", "b", "c", None]})


class Steps(ProcessorSuite):
    given = PEOPLE
    settings = None

    def options(self):
        return self.settings


def step(name, settings, expected, **more):
    members = {"name": name, "settings": settings, "expected": expected, **more}
    return type(f"Test_{name}", (Steps,), members)


RESHAPES = {"passes_other_columns": False}
TestSelect = step("select_columns", {"columns": ["s"]}, PEOPLE.select(["s"]), **RESHAPES)
TestRename = step("rename_columns", {"mapping": {"n": "m"}}, PEOPLE.rename_columns(["m", "s"]))
TestFilter = step("filter_rows", {"column": "n", "operator": ">", "value": 1}, PEOPLE[1:3])
TestDerive = step(
    "derive", {"columns": {"s": "upper(s)"}}, PEOPLE.set_column(1, "s", [["A", "B", "C", None]])
)
TestWhere = step("where", {"condition": "n = 2"}, PEOPLE[1:3])
TestValidate = step(
    "validate", {"rules": [{"code": "ONE", "require": "n = 1", "reason": "no"}]}, PEOPLE[:1]
)
TestDeduplicate = step("deduplicate", {"by": "n"}, PEOPLE.take([0, 1, 3]))
TestLimit = step("limit", {"count": 2}, PEOPLE[:2])
TestPython = step("python", {"call": lambda rows: rows[:1]}, PEOPLE[:1], **RESHAPES)
TestPartition = step("partition", {"columns": "n"}, PEOPLE)
TestSql = step(
    "sql",
    {"query": "SELECT max(n) AS n FROM input WHERE n > 0 GROUP BY ALL HAVING count(*) > 0"},
    pa.table({"n": [2]}),
    **RESHAPES,
)
TestAggregate = step(
    "aggregate",
    {"by": "n", "columns": {"k": "count(*)"}},
    pa.table({"n": [1, 2, None], "k": [1, 2, 1]}),
    **RESHAPES,
)
TestJoin = step(
    "join",
    {"with": "other", "by": "n"},
    PEOPLE[1:3].append_column("t", [["x", "x"]]),
    other_inputs={"with": pa.table({"n": [2], "t": ["x"]})},
)
TestExplode = step(
    "explode", {"column": "n"}, pa.table({"n": [1, 2, None]}), given=pa.table({"n": [[1, 2], []]})
)
TestFlatten = step(
    "flatten",
    {"columns": ["r"]},
    pa.table({"r__a": [1, None]}),
    given=pa.table({"r": [{"a": 1}, None]}),
)
TestWindow = step(
    "window",
    {"column": "at", "size": "1d"},
    pa.table(
        {
            "at": [datetime(2026, 1, 2, 3)],
            "window_start": [datetime(2026, 1, 2)],
            "window_end": [datetime(2026, 1, 3)],
            "window_date": [date(2026, 1, 2)],
        }
    ),
    given=pa.table({"at": [datetime(2026, 1, 2, 3)]}),
)


def test_no_component_of_ours_is_left_out():
    suites = [
        one for key, one in globals().items() if key.startswith("Test") and issubclass(one, Suite)
    ]
    assert {(one.kind, one.name) for one in suites} == set(KNOWN) - {
        ("processor", "fetch")  # The suite has no datasets to give it: see tests/http.
    }
