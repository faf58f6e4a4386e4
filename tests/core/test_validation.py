import io
from dataclasses import FrozenInstanceError
from types import MappingProxyType
from unittest.mock import Mock

import pytest
from etlrelay.config.component_dispatcher import ComponentConfigDispatcher
from etlrelay.config.errors import ConfigurationError
from etlrelay.config.loader import ConfigLoader
from etlrelay.config.registry import ComponentRegistration, ComponentRegistry
from etlrelay.config.validator import ConfigValidator
from etlrelay.default_components import create_default_component_catalog

from tests.support.commands import config, file_block, filter_block, sql_block


def validator(*errors):
    return Mock(validate=Mock(return_value=list(errors)))


def errors_of(document, root=None):
    with pytest.raises(ConfigurationError) as raised:
        (root or create_default_component_catalog().config_validator).validate(document)
    return raised.value.args[0]


def paths(errors):
    return [error.partition(": ")[0] for error in errors]


def test_the_loader_opens_parses_closes_and_validates():
    stream, storage, reader, checker = io.BytesIO(), Mock(), Mock(), Mock()
    storage.open_read.return_value = stream
    loaded = ConfigLoader(filesystem=storage, reader=reader, validator=checker).load("p.yaml")
    storage.open_read.assert_called_once_with("p.yaml")
    reader.read.assert_called_once_with(stream)
    checker.validate.assert_called_once_with(loaded)
    assert loaded is reader.read.return_value
    assert stream.closed


def test_the_loader_does_not_validate_what_it_could_not_parse():
    stream, checker = io.BytesIO(), Mock()
    loader = ConfigLoader(
        Mock(open_read=lambda _: stream), Mock(read=Mock(side_effect=OSError)), checker
    )
    with pytest.raises(OSError):  # noqa: PT011
        loader.load("p.yaml")
    assert (checker.mock_calls, stream.closed) == ([], True)


def test_root_errors_and_those_of_the_sections_present_come_together():
    source, processors, sink = validator("source: a"), validator("processors: b"), validator()
    root = ConfigValidator(
        source_validator=source, processor_validator=processors, sink_validator=sink
    )
    errors = errors_of({"version": 7, "source": "s", "processors": "p", "snik": 0}, root)
    assert paths(errors) == ["snik", "sink", "version", "source", "processors"]
    assert 'did you mean "sink"' in errors[0]
    source.validate.assert_called_once_with("s", "source")
    processors.validate.assert_called_once_with("p", "processors")
    sink.validate.assert_not_called()


@pytest.mark.parametrize("document", [None, [], "text", {1: 2, "source": {}}])
def test_a_malformed_root_stops_before_the_sections(document):
    section = validator()
    assert paths(errors_of(document, ConfigValidator(section, section, section))) == ["root"]
    section.validate.assert_not_called()


@pytest.mark.parametrize("version", [True, 1.0, "1", 0, None])
def test_the_version_is_the_integer_one(version):
    assert ConfigValidator.SUPPORTED_VERSION == 1
    assert paths(errors_of(config() | {"version": version})) == ["version"]


def test_a_registry_is_a_copy_in_order():
    registration = ComponentRegistration(validator=Mock(), factory=Mock())
    given = {"z": registration, "a": registration}
    registry = ComponentRegistry(registration=given)
    given.clear()
    assert (registry.names(), registry.get("z")) == (("z", "a"), registration)
    assert registration.factory.mock_calls == []
    with pytest.raises(KeyError):
        registry.get("b")
    with pytest.raises(FrozenInstanceError):
        registration.factory = None


@pytest.mark.parametrize("name", ["", " \t"])
def test_a_registry_refuses_a_blank_name(name):
    with pytest.raises(ValueError, match="empty"):
        ComponentRegistry({name: Mock()})


def test_the_dispatcher_delegates_and_never_builds():
    registration = ComponentRegistration(validator("theirs"), Mock())
    dispatcher = ComponentConfigDispatcher(ComponentRegistry({"mine": registration}), "source")
    assert dispatcher.validate({"type": "mine", "x": 1}, "here") == ["theirs"]
    registration.validator.validate.assert_called_once_with({"type": "mine", "x": 1}, "here")
    assert registration.factory.mock_calls == []


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ([], "here: must be a mapping"),
        ({1: 2, "type": "mine"}, "here: every key must be text"),
        ({}, "here.type: is required"),
        ({"type": 1}, "here.type: must be text"),
        ({"type": " "}, "here.type: must not be empty"),
        ({"type": "mien"}, 'here.type: unknown widget "mien"; did you mean "mine"?'),
    ],
)
def test_the_dispatcher_stops_at_its_first_failure(block, message):
    registration = ComponentRegistration(validator(), Mock())
    registry = ComponentRegistry({"mine": registration})
    [error] = ComponentConfigDispatcher(registry, component_kind="widget").validate(block, "here")
    assert error.startswith(message)
    registration.validator.validate.assert_not_called()


def test_every_key_of_version_1_is_accepted_in_any_kind_of_mapping():
    root = create_default_component_catalog().config_validator
    steps = [
        {"type": "select_columns", "columns": ["a"]},
        {"type": "rename_columns", "mapping": {"a": "b"}},
        filter_block("b", "!=", None),
    ]
    source = sql_block(query="SELECT :a", parameters={"a": 1, "b": None}, batch_size=10)
    root.validate(MappingProxyType(config(source, sql_block(table_name="t", schema="s"), steps)))
    local = MappingProxyType({"type": "local", "base_path": "data"})
    sink = file_block("o.parquet", storage=local, atomic=False, options={"compression": "zstd"})
    assert (
        root.validate(config(file_block("i.csv", options={"types": {"a": "text"}}), sink)) is None
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"source": file_block("a.cvs")},
            'source.format: unknown format "cvs"; did you mean "csv"?',
        ),
        ({"source": file_block("a.csv", path=" ")}, "source.path: must not be empty"),
        (
            {"source": file_block("a.csv", path=7)},
            "source.path: must be text, but is a number; put",
        ),
        ({"source": file_block("a.csv", atomic=True)}, 'source.atomic: unknown key "atomic"'),
        ({"sink": file_block("a.csv", atomic="no")}, "sink.atomic: must be true or false"),
        (
            {"sink": file_block("a.csv", storage={"type": "s4"})},
            "sink.storage.type: unknown storage",
        ),
        (
            {"sink": file_block("a.csv", storage={"type": "local", "basepath": "."})},
            'sink.storage.basepath: unknown key "basepath"; did you mean "base_path"?',
        ),
        (
            {"source": file_block("a.csv", options={"delimeter": ";"})},
            'source.options.delimeter: unknown key "delimeter"; did you mean "delimiter"?',
        ),
        (
            {"source": file_block("a.csv", options={"types": {"a": "flaot"}})},
            'source.options.types.a: unknown type "flaot"; did you mean "float"?',
        ),
        (
            {"source": file_block("a.csv", options={"encoding": "hex"})},
            "source.options.encoding: unk",
        ),
        (
            {"sink": file_block("a.csv", options={"types": {}})},
            "sink.options.types: applies only to",
        ),
        (
            {"source": sql_block(query="q", parameters={"a": [1]})},
            "source.parameters.a: must be a single",
        ),
        ({"source": sql_block(query="q", batch_size=0)}, "source.batch_size: must be greater than"),
        ({"sink": sql_block()}, "sink.table_name: is required"),
        ({"processors": None}, "processors: must be a list"),
        ({"processors": [filter_block("a", "=", 1)]}, 'processors[0].operator: must be "==", '),
        (
            {"processors": [{"type": "select_columns", "columns": []}]},
            "processors[0].columns: must not",
        ),
        (
            {"processors": [{"type": "select_columns", "columns": ["a", "a"]}]},
            "processors[0].columns: dup",
        ),
        (
            {"processors": [{"type": "select_columns", "columns": [1]}]},
            "processors[0].columns[0]: must",
        ),
        (
            {"processors": [{"type": "rename_columns", "mapping": {1: "a"}}]},
            "processors[0].mapping.1: this",
        ),
    ],
)
def test_each_mistake_names_its_path(change, message):
    [error] = errors_of(config() | change)
    assert error.startswith(message)


def test_all_mistakes_are_reported_together():
    source = {"type": "file", "format": "cvs", "storage": {"type": "locl"}}
    assert paths(errors_of(config(source, {"type": "file"}, [{"type": "filter_rows"}]))) == [
        "source.path",
        "source.format",
        "source.storage.type",
        "processors[0].column",
        "processors[0].operator",
        "processors[0].value",
        "sink.path",
        "sink.format",
        "sink.storage",
    ]


@pytest.mark.parametrize("key", ["connection_url_env", "type", "url"])
def test_a_connection_string_in_the_wrong_place_is_not_repeated(key):
    source = sql_block(query="q") | {key: "postgresql://ada:hunter2@db/x"}
    [error] = errors_of(config(source))
    assert error.startswith(f"source.{key}: ")
    assert "hunter2" not in error
