import os
import threading

import pytest

from etlrelay.security import PathValidationError, PathValidator
from etlrelay.storage import FileSystemError, LocalFileSystem
from tests.support.commands import listing


@pytest.fixture
def storage(folder):
    (folder / "old.csv").write_bytes(b"old content")
    return LocalFileSystem(path_validator=PathValidator(folder))


def replace(storage, path, data, error=None):
    with storage.open_atomic(path) as stream:
        stream.write(data)
        if error:
            raise error


def test_writing_truncates_or_creates(storage, folder):
    for path in ("old.csv", str(folder / "new.csv")):
        with storage.open_write(path) as stream:
            stream.write(b"new")
        with storage.open_read(path) as stream:
            assert stream.read() == b"new"


def test_only_a_missing_input_is_a_file_system_error(storage, folder):
    with pytest.raises(FileSystemError, match=r'did you mean "old\.csv"'):
        storage.open_read("odl.csv")
    with pytest.raises(IsADirectoryError):
        storage.open_read(".")


def test_folders_are_not_created(storage, folder):
    with pytest.raises(FileNotFoundError, match="create the output folder"):
        storage.open_write("no/x")
    with pytest.raises(FileNotFoundError, match="create the output folder"):
        replace(storage, "no/x", b"")
    assert not (folder / "no").exists()


def test_every_way_in_checks_the_path(storage):
    for open_file in (storage.open_read, storage.open_write, lambda p: replace(storage, p, b"")):
        with pytest.raises(PathValidationError):
            open_file("../x")


def test_the_old_file_stays_until_the_new_one_is_complete(storage, folder):
    with storage.open_atomic("old.csv") as stream:
        stream.write(b"new")
        stream.flush()
        assert (folder / "old.csv").read_bytes() == b"old content"
    assert (folder / "old.csv").read_bytes() == b"new"
    assert listing(folder) == ["old.csv"]


@pytest.mark.parametrize("path", ["old.csv", "new.csv"])
def test_a_failure_leaves_no_trace(storage, folder, path):
    with pytest.raises(KeyboardInterrupt):
        replace(storage, path, b"half", KeyboardInterrupt())
    assert (listing(folder), (folder / "old.csv").read_bytes()) == (["old.csv"], b"old content")


def test_replacing_keeps_the_mode_and_writes_through_a_link(storage, folder):
    (folder / "old.csv").chmod(0o600)
    (folder / "link.csv").symlink_to("old.csv")
    replace(storage, "link.csv", b"new")
    assert (folder / "link.csv").is_symlink()
    assert (folder / "old.csv").read_bytes() == b"new"
    assert (folder / "old.csv").stat().st_mode & 0o777 == 0o600


def test_a_new_file_gets_the_usual_mode_and_may_have_the_longest_name(storage, folder):
    replace(storage, "x" * 255, b"new")
    assert (folder / ("x" * 255)).stat().st_mode == (folder / "old.csv").stat().st_mode


def test_a_second_writer_is_refused_and_harms_nothing(storage, folder):
    with storage.open_atomic("old.csv") as stream:
        stream.write(b"first")
        with pytest.raises(BlockingIOError, match="another run"):
            replace(storage, "old.csv", b"second")
    assert (folder / "old.csv").read_bytes() == b"first"


def test_a_named_pipe_is_written_to_and_not_replaced(storage, folder):
    os.mkfifo(folder / "pipe")
    writer = threading.Thread(target=replace, args=(storage, "pipe", b"rows"))
    writer.start()
    assert (folder / "pipe").read_bytes() == b"rows"
    writer.join()
    assert (folder / "pipe").is_fifo()
