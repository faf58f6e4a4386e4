"""The import paths of ETLRelay 1.0."""

import sys
from importlib import import_module

import pytest

from etlrelay import core
from etlrelay.storage import FileSystem
from tests.support.commands import run_python

RE_EXPORTED = {
    "core.batch": "Batch",
    "core.source": "Source",
    "core.processor": "Processor",
    "core.sink": "Sink",
    "core.reader": "KeyValueReader ReaderError TabularReader",
    "core.writer": "TabularWriter WriterError",
    "pipeline.pipeline": "Pipeline",
    "processors.filter_rows": "FilterRows",
    "processors.rename_columns": "RenameColumns",
    "processors.select_columns": "SelectColumns",
    "readers.csv": "CsvReader",
    "readers.parquet": "ParquetReader",
    "readers.yaml": "YamlDocumentError YamlReader",
    "security.path": "PathValidationError PathValidator",
    "sinks.file": "FileSink",
    "sinks.sql": "SqlSink",
    "sources.file": "FileSource",
    "sources.sql": "SqlSource",
    "storage.filesystem": "FileSystem FileSystemError",
    "storage.local": "LocalFileSystem",
    "writers.csv": "CsvWriter",
    "writers.parquet": "ParquetWriter",
}


def lookup(path):
    module, _, name = f"etlrelay.{path}".rpartition(".")
    return getattr(import_module(module), name)


@pytest.mark.parametrize(("module", "names"), RE_EXPORTED.items())
def test_packages_re_export_their_modules_names(module, names):
    package = module.partition(".")[0]
    for name in names.split():
        assert lookup(f"{module}.{name}") is lookup(f"{package}.{name}")
        assert name in lookup(f"{package}.__all__")


@pytest.mark.parametrize(
    ("path", "base"),
    [
        ("config.errors.ConfigurationError", Exception),
        ("config.pipeline_builder.PipelineBuildError", ValueError),
        ("config.sql_engine_factory.SqlEngineFactoryError", ValueError),
        ("readers.yaml.YamlDocumentError", ValueError),
        ("core.reader.ReaderError", Exception),
        ("core.writer.WriterError", Exception),
        ("security.path.PathValidationError", Exception),
        ("storage.filesystem.FileSystemError", Exception),
    ],
)
def test_exception_bases(path, base):
    assert lookup(path).__bases__ == (base,)


@pytest.mark.parametrize(
    ("protocol", "methods"),
    [
        (core.Source, "read"),
        (core.Processor, "process"),
        (core.Sink, "write"),
        (core.TabularReader, "read"),
        (core.KeyValueReader, "read"),
        (core.TabularWriter, "write"),
        (FileSystem, "open_read open_write"),
        (lookup("config.component_factory.ComponentFactory"), "build"),
        (lookup("config.component_validator.ComponentConfigValidator"), "validate"),
        (lookup("config.sql_engine_factory.SqlEngineProvider"), "create"),
    ],
)
def test_protocols_ask_for_their_original_methods_only(protocol, methods):
    assert isinstance(type("Mine", (), dict.fromkeys(methods.split(), print))(), protocol)
    assert not isinstance(object(), protocol)


def test_an_absent_plugin_is_an_import_error_that_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "etlrelay_sql", None)
    with pytest.raises(ImportError, match=r"pip install \./etlrelay-sql"):
        from etlrelay.sources.sql import SqlSource  # noqa: F401
    with pytest.raises(ImportError, match=r"pip install \./etlrelay-sql"):
        from etlrelay.sinks import SqlSink  # noqa: F401


LOADED = "import sys; print(*sorted({name.split('.')[0] for name in sys.modules}))"


def test_the_catalog_and_the_packages_import_no_plugin():
    loaded = run_python(
        "import etlrelay.readers.csv, etlrelay.writers, etlrelay.sources.sql, etlrelay.sinks\n"
        "from etlrelay.default_components import create_default_component_catalog as create\n"
        f"create().source_registry.get('sql'); {LOADED}"
    ).split()
    assert [name for name in loaded if name.startswith(("etlrelay", "sqlalchemy"))] == ["etlrelay"]


def test_help_imports_nothing_heavy():
    loaded = run_python(f"from etlrelay.cli import main; main(['--help']); {LOADED}")
    assert not {"pyarrow", "sqlalchemy", "duckdb", "rich", "yaml"} & set(
        loaded.split("\n")[-1].split()
    )
