"""What a program gets from the catalog can be patched in its tests, and the patch is then used."""

from contextlib import closing
from unittest.mock import patch, sentinel

import pytest
from etlrelay.config.errors import ConfigurationError
from etlrelay.config.pipeline_builder import PipelineBuilder
from etlrelay.default_components import create_default_component_catalog

from tests.support.commands import config, file_block, filter_block, sql_block

FILES = config("in.csv", "out.parquet", [filter_block("n", "==", 1)])
TABLES = config(sql_block(query="SELECT 1"), sql_block(table_name="t"))
LOCAL = {"type": "local"}


@pytest.fixture
def catalog(monkeypatch):
    monkeypatch.setenv("DB_URL", "sqlite://")
    return create_default_component_catalog()


def build(catalog, settings=FILES):
    registries = catalog.source_registry, catalog.sink_registry, catalog.processor_registry
    builder = PipelineBuilder(*registries, sql_engine_factory=catalog.sql_engine_factory)
    with closing(builder):
        return builder.build(settings)


def registration(catalog, kind, block):
    return getattr(catalog, f"{kind}_registry").get(block["type"])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("source", FILES), ("sink", FILES), ("source", TABLES), ("sink", TABLES)],
)
def test_the_factory_of_a_source_or_sink(catalog, kind, settings):
    with patch.object(registration(catalog, kind, settings[kind]).factory, "build") as patched:
        assert getattr(build(catalog, settings), kind) is patched.return_value
    patched.assert_called_once_with(settings[kind])
    assert getattr(build(catalog, settings), kind) is not patched.return_value


def test_the_factory_of_a_processor(catalog):
    with patch.object(catalog.processor_registry.get("filter_rows").factory, "build") as patched:
        assert build(catalog).processors == [patched.return_value]


def test_the_factory_of_a_storage(catalog):
    with patch.object(catalog.storage_registry.get("local").factory, "build") as patched:
        pipeline = build(catalog)
    assert pipeline.source.storage is pipeline.sink.storage is patched.return_value
    patched.assert_called_with(LOCAL)


@pytest.mark.parametrize(
    ("kind", "block", "paths"),
    [
        ("source", FILES["source"], ["source"]),
        ("processor", FILES["processors"][0], ["processors[0]"]),
        ("sink", FILES["sink"], ["sink"]),
        ("storage", LOCAL, ["source.storage", "sink.storage"]),
    ],
)
def test_a_validator(catalog, kind, block, paths):
    validator = registration(catalog, kind, block).validator
    with (
        patch.object(validator, "validate", side_effect=lambda _, path: [f"{path}: no"]),
        pytest.raises(ConfigurationError) as caught,
    ):
        catalog.config_validator.validate(FILES)
    assert caught.value.args[0] == [f"{path}: no" for path in paths]


def test_a_storage_that_its_patched_validator_accepts_reaches_its_patched_factory(catalog):
    settings = config(file_block("in.csv", storage=LOCAL | {"base_path": 1}))
    local = catalog.storage_registry.get("local")
    with (
        patch.object(local.validator, "validate", return_value=[]),
        patch.object(local.factory, "build") as patched,
    ):
        catalog.config_validator.validate(settings)
        assert build(catalog, settings).source.storage is patched.return_value


def test_the_formats(catalog):
    formats = catalog.tabular_file_format_registry
    with (
        patch.object(formats, "create_reader", side_effect={"csv": sentinel.reader}.get),
        patch.object(formats, "create_writer", side_effect={"parquet": sentinel.writer}.get),
    ):
        pipeline = build(catalog)
    assert (pipeline.source.reader, pipeline.sink.writer) == (sentinel.reader, sentinel.writer)


def test_the_engine_factory(catalog):
    with patch.object(catalog.sql_engine_factory, "create") as patched:
        pipeline = build(catalog, TABLES)
    assert pipeline.source.engine is pipeline.sink.engine is patched.return_value


def test_the_components_that_are_built(catalog):
    pipeline = build(catalog)
    with (
        patch.object(pipeline.source, "read", return_value=iter([])) as read,
        patch.object(pipeline.processors[0], "process"),
        patch.object(pipeline.sink, "write", side_effect=list),
    ):
        pipeline.run()
    read.assert_called_once_with()
