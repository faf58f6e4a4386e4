import traceback
from dataclasses import FrozenInstanceError
from unittest.mock import Mock, call

import pytest
from etlrelay.config.pipeline_builder import PipelineBuilder, PipelineBuildError
from etlrelay.config.registry import ComponentRegistration, ComponentRegistry
from etlrelay.config.sql_engine_factory import SqlEngineFactory, SqlEngineFactoryError
from etlrelay.default_components import create_default_component_catalog
from etlrelay.readers import CsvReader
from etlrelay.writers import ParquetWriter

from tests.support.commands import config, sql_block

URL = "postgresql://ada:hunter2@db/x"
SQL = config(sql_block(), sql_block(connection_url_env="OTHER"), [{"type": "a"}, {"type": "b"}])


def builder_over(world, **options):
    """A builder whose factories, and perhaps engines, all record their calls on `world`."""

    def registry(**names):
        factories = {name: getattr(world, part) for name, part in names.items()}
        return ComponentRegistry(
            {n: ComponentRegistration(Mock(), f) for n, f in factories.items()}
        )

    return PipelineBuilder(
        source_registry=registry(sql="source", file="source"),
        sink_registry=registry(sql="sink", file="sink"),
        processor_registry=registry(a="a", b="b"),
        **(options or {"sql_engine_factory": world.engines}),
    )


def assert_no_secret(error):
    assert "hunter2" not in "".join(traceback.format_exception(error))


def test_preflight_comes_first_then_the_components_in_order_and_nothing_runs():
    world = Mock()
    pipeline = builder_over(world).build(SQL)
    references = {"source.connection_url_env": "DB_URL", "sink.connection_url_env": "OTHER"}
    assert world.mock_calls == [
        call.engines.preflight(references),
        call.source.build(SQL["source"]),
        call.a.build({"type": "a"}),
        call.b.build({"type": "b"}),
        call.sink.build(SQL["sink"]),
    ]
    assert pipeline.processors == [world.a.build(), world.b.build()]
    assert (pipeline.source, pipeline.sink) == (world.source.build(), world.sink.build())


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"source": None}, "source"),
        ({"processors": "a"}, "processors"),
        ({"processors": [{"type": "a"}, 1]}, r"processors\[1\]"),
        ({"sink": {"type": 1}}, "sink.type"),
        ({"sink": {"type": "nowhere"}}, "sink.type"),
        ({"sink": {"type": "sql"}}, "sink.connection_url_env"),
        ({"sink": sql_block(connection_url_env=" ")}, "sink.connection_url_env"),
    ],
)
def test_a_malformed_configuration_touches_nothing(change, path):
    world = Mock()
    with pytest.raises(PipelineBuildError, match=f"^{path}: "):
        builder_over(world).build(SQL | change)
    assert world.mock_calls == []


def test_without_a_factory_getenv_checks_the_variables_and_close_does_nothing():
    world = Mock()
    with pytest.raises(PipelineBuildError, match=r"(?s)DB_URL.*OTHER"):
        builder_over(world, getenv={"OTHER": ""}.get).build(SQL)
    assert world.mock_calls == []
    builder = builder_over(world, getenv=lambda _: URL)
    builder.build(SQL)
    builder.close()
    assert len(world.mock_calls) == 4


@pytest.mark.parametrize("close_error", [None, SqlEngineFactoryError("stuck")])
def test_a_factorys_error_comes_through_after_the_engines_are_released(close_error):
    world = Mock()
    world.sink.build.side_effect, world.engines.close.side_effect = KeyError("mine"), close_error
    with pytest.raises(KeyError, match="mine"):
        builder_over(world).build(SQL)
    assert world.mock_calls[-1] == call.engines.close()


def test_a_build_that_acquired_nothing_leaves_the_engines_of_another_alone():
    world = Mock()
    world.engines.preflight.side_effect = SqlEngineFactoryError("active")
    world.sink.build.side_effect = KeyError
    with pytest.raises(PipelineBuildError, match="active"):
        builder_over(world).build(SQL)
    with pytest.raises(KeyError):
        builder_over(world).build(config())
    world.engines.close.assert_not_called()


def test_close_releases_only_the_engines_and_converts_their_error():
    world = Mock()
    world.engines.close.side_effect = SqlEngineFactoryError("stuck")
    with pytest.raises(PipelineBuildError, match="stuck"):
        builder_over(world).close()
    assert world.mock_calls == [call.engines.close()]


def test_each_variable_is_read_once_and_each_engine_made_once_on_demand():
    getenv, creator = Mock(return_value=URL), Mock(side_effect=lambda _: Mock())
    factory = SqlEngineFactory(getenv=getenv, engine_creator=creator)
    factory.preflight({"a": "X", "b": "X", "c": "Y"})
    assert (getenv.mock_calls, creator.mock_calls) == ([call("X"), call("Y")], [])
    assert factory.create("X") is factory.create("X") is not factory.create("Y")
    assert creator.mock_calls == [call(URL)] * 2
    with pytest.raises(SqlEngineFactoryError, match="active"):
        factory.preflight({"a": "X"})


def test_unset_empty_and_unreadable_variables_are_reported_together():
    getenv = Mock(side_effect=[URL, None, "", OSError(URL)])
    with pytest.raises(SqlEngineFactoryError) as raised:
        SqlEngineFactory(getenv).preflight({"a": "A", "b": "B", "c": "C", "d": "D"})
    assert [line[:2] for line in str(raised.value).splitlines()] == ["b:", "c:", "d:"]
    assert_no_secret(raised.value)


@pytest.mark.parametrize("references", [{"": "X"}, {1: "X"}, {"a": " "}, {"a": None}, {"a": URL}])
def test_a_malformed_reference_is_refused(references):
    with pytest.raises(SqlEngineFactoryError) as raised:
        SqlEngineFactory(lambda _: URL).preflight(references)
    assert_no_secret(raised.value)


def test_only_the_last_preflight_counts_and_only_if_it_succeeded():
    factory = SqlEngineFactory({"X": URL, "Y": URL}.get, Mock())

    def refused(name):
        with pytest.raises(SqlEngineFactoryError, match="preflight"):
            factory.create(name)

    refused("X")
    factory.preflight({"a": "X"})
    factory.preflight({"a": "Y"})
    refused("X")
    with pytest.raises(SqlEngineFactoryError):
        factory.preflight({"a": "Y", "b": "UNSET"})
    refused("Y")


def test_a_creation_error_gives_its_type_and_nothing_of_its_message():
    factory = SqlEngineFactory(lambda _: URL, Mock(side_effect=RuntimeError(URL)))
    factory.preflight({"a": "X"})
    with pytest.raises(SqlEngineFactoryError, match="RuntimeError") as raised:
        factory.create("X")
    assert raised.value.__context__ is None
    assert_no_secret(raised.value)


def test_close_disposes_newest_first_despite_failures_and_forgets_the_urls():
    world = Mock()
    world.y.dispose.side_effect = OSError(URL)
    factory = SqlEngineFactory(str.lower, lambda name: getattr(world, name))
    factory.preflight({name: name for name in "XYZ"})
    for name in "XYZ":
        factory.create(name)
    with pytest.raises(SqlEngineFactoryError) as raised:
        factory.close()
    factory.close()
    assert world.mock_calls == [call.z.dispose(), call.y.dispose(), call.x.dispose()]
    assert_no_secret(raised.value)
    with pytest.raises(SqlEngineFactoryError, match="preflight"):
        factory.create("X")


def test_the_catalog_lists_the_original_names_first_and_touches_nothing():
    engines = Mock()
    catalog = create_default_component_catalog(sql_engine_factory=engines)
    formats = catalog.tabular_file_format_registry
    assert (
        catalog.source_registry.names()[:2] == catalog.sink_registry.names()[:2] == ("file", "sql")
    )
    assert catalog.processor_registry.names()[:3] == (
        "select_columns",
        "rename_columns",
        "filter_rows",
    )
    assert catalog.storage_registry.names()[:1] == ("local",)
    assert formats.readable_formats()[:2] == formats.writable_formats()[:2] == ("csv", "parquet")
    assert isinstance(formats.create_reader("csv"), CsvReader)
    assert isinstance(formats.create_writer("parquet"), ParquetWriter)
    assert not formats.supports_reading("yaml")
    with pytest.raises(KeyError):
        formats.create_reader("yaml")
    assert (catalog.sql_engine_factory, engines.mock_calls) == (engines, [])
    with pytest.raises(FrozenInstanceError):
        catalog.sql_engine_factory = None


def test_the_sql_source_and_sink_share_the_catalogs_engine(monkeypatch):
    monkeypatch.setenv("DB_URL", "sqlite://")
    catalog = create_default_component_catalog()
    builder = PipelineBuilder(
        catalog.source_registry,
        catalog.sink_registry,
        catalog.processor_registry,
        sql_engine_factory=catalog.sql_engine_factory,
    )
    pipeline = builder.build(config(sql_block(query="SELECT 1"), sql_block(table_name="t")))
    assert (
        pipeline.source.engine
        is pipeline.sink.engine
        is catalog.sql_engine_factory.create("DB_URL")
    )
    builder.close()
