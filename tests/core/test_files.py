import io
from unittest.mock import Mock, call

import pytest
from etlrelay.file_formats import TabularFileFormatRegistry
from etlrelay.sinks import FileSink
from etlrelay.sources import FileSource

from etlrelay.security import PathValidationError, PathValidator
from tests.support.doubles import batch, then_fail

ROWS = [batch(a=[1]), batch(a=[2])]


def source_of(batches):
    stream, storage, reader = io.BytesIO(), Mock(), Mock()
    storage.open_read.return_value, reader.read.return_value = stream, batches
    return FileSource(path="in", storage=storage, reader=reader), stream


def test_the_source_opens_nothing_until_asked_and_hands_the_stream_to_the_reader():
    source, stream = source_of(ROWS)
    batches = source.read()
    assert source.storage.mock_calls == []
    assert list(batches) == ROWS
    assert source.storage.mock_calls == [call.open_read("in")]
    assert source.reader.mock_calls == [call.read(stream)]
    assert stream.closed


def test_closing_the_source_early_closes_the_reader_and_then_the_stream():
    closed_before_reader = []

    def reading():
        try:
            yield from ROWS
        finally:
            closed_before_reader.append(stream.closed)

    source, stream = source_of(reading())
    batches = source.read()
    next(batches)
    batches.close()
    assert (closed_before_reader, stream.closed) == ([False], True)


def test_a_readers_error_comes_through_and_closes_the_stream():
    source, stream = source_of(then_fail(ROWS, KeyError("bad")))
    with pytest.raises(KeyError):
        list(source.read())
    assert stream.closed


@pytest.mark.parametrize("error", [None, KeyError("bad")])
def test_the_sink_hands_its_stream_to_the_writer_and_closes_it(error):
    stream, storage, writer = io.BytesIO(), Mock(), Mock()
    storage.open_write.return_value, writer.write.side_effect = stream, error
    sink = FileSink(path="out", storage=storage, writer=writer)
    if error:
        with pytest.raises(KeyError):
            sink.write(ROWS)
    else:
        sink.write(ROWS)
    assert (sink.path, sink.storage, sink.writer) == ("out", storage, writer)
    assert storage.mock_calls == [call.open_write("out")]
    assert writer.mock_calls == [call.write(ROWS, stream)]
    assert stream.closed


def test_an_atomic_sink_opens_a_plain_storage_only_when_the_content_is_complete(tmp_path):
    class Storage:
        def open_write(self, path):
            return (tmp_path / path).open("wb")

    class Writer:
        def write(self, batches, stream):
            for _ in batches:
                stream.write(b"x")

    sink = FileSink("out", Storage(), Writer(), atomic=True)
    sink.write(ROWS)
    with pytest.raises(KeyError):
        sink.write(then_fail(ROWS[:1], KeyError()))
    assert (tmp_path / "out").read_bytes() == b"xx"


def test_paths_resolve_inside_the_base_whether_or_not_they_exist(folder):
    assert PathValidator().base_path == folder
    validator = PathValidator(base_path=folder)
    assert (
        validator.validate("a/../b.csv") == validator.validate(folder / "b.csv") == folder / "b.csv"
    )


@pytest.mark.parametrize("path", ["../x", "/etc/hosts", "link/x", "../work-twin/x"])
def test_paths_cannot_leave_the_base(folder, path):
    (folder / "link").symlink_to(folder.parent)
    with pytest.raises(PathValidationError, match="base_path"):
        PathValidator(folder).validate(path)


def test_the_format_registry_copies_its_mappings_and_calls_factories_on_demand():
    factory = Mock(side_effect=object)
    readers = {"z": factory, "a": factory}
    registry = TabularFileFormatRegistry(readers=readers, writers={"w": factory})
    readers.clear()
    assert (registry.readable_formats(), registry.writable_formats()) == (("z", "a"), ("w",))
    assert [registry.supports_reading(name) for name in "zw"] == [True, False]
    assert [registry.supports_writing(name) for name in "zw"] == [False, True]
    factory.assert_not_called()
    assert registry.create_reader("z") is not registry.create_reader("z")
    assert registry.create_writer("w") is not registry.create_writer("w")
    with pytest.raises(KeyError):
        registry.create_reader("w")
    with pytest.raises(KeyError):
        registry.create_writer("z")
