"""The suite for storage."""

from contextlib import closing
from typing import Any

import pytest

from etlrelay.storage import (
    AtomicFileSystem,
    FileSystemError,
    FolderFileSystem,
    ListingFileSystem,
    StagingFileSystem,
)
from etlrelay_testing.leaks import assert_releases
from etlrelay_testing.suite import Suite, UpstreamError, require

_RUN = "20260101T000000000000-abcdef"
_EVERY_BYTE = bytes(range(256))


class StorageSuite(Suite):
    """Define `name`, and `options` that give an empty place."""

    kind = "storage"

    @pytest.mark.parametrize("repeats", [0, 1, 50_000], ids=["empty", "small", "large"])
    def test_bytes_come_back_unchanged(self, repeats: int) -> None:
        """Through another instance, and under a name that needs escaping in a URL."""
        self._put("é 50%+x.bin", _EVERY_BYTE * repeats)
        unchanged = self._get("é 50%+x.bin") == _EVERY_BYTE * repeats
        assert unchanged

    def test_writing_again_replaces_the_file_and_no_other(self) -> None:
        """Nothing is left of a longer one."""
        for path, data in (("a", b"a long one"), ("b", b"other"), ("a", b"short")):
            self._put(path, data)
        assert (self._get("a"), self._get("b")) == (b"short", b"other")

    def test_a_missing_file_is_a_file_system_error(self) -> None:
        """Callers tell it from other faults by that."""
        with pytest.raises(FileSystemError):
            self.build().open_read("missing").close()

    def test_closing_a_stream_releases_everything(self) -> None:
        """Even one that was read only in part."""

        def use() -> object:
            storage = self.build()
            with storage.open_write("a") as output:
                output.write(_EVERY_BYTE * 1000)
            with storage.open_read("a") as stream:
                assert stream.read(2) == _EVERY_BYTE[:2]
            return storage, output, stream

        assert_releases(use)

    def test_an_atomic_write_shows_only_once_it_has_succeeded(self) -> None:
        """Until then, and after a failure, the old file stands."""
        require(isinstance(storage := self.build(), AtomicFileSystem), "write atomically")
        self._put("a", b"old")

        def write(fails: bool) -> None:
            with storage.open_atomic("a") as stream:
                stream.write(b"new")
                stream.flush()
                assert self._get("a") == b"old"
                if fails:
                    raise UpstreamError

        with pytest.raises(UpstreamError):
            write(fails=True)
        write(fails=False)
        assert self._get("a") == b"new"

    @pytest.mark.parametrize("ending", ["abort", "discard", "commit", "complete"])
    def test_staged_content_shows_only_once_it_is_published(self, ending: str) -> None:
        """By the run that staged it, or by a later one. Otherwise nothing is left of it."""
        require(isinstance(storage := self.build(), StagingFileSystem), "stage")
        self._put("a", b"old")
        with closing(storage.stage("a", _RUN, append=False)) as staged:
            staged.stream.write(b"new")
            if ending != "abort":
                staged.seal()
                assert (self._get("a"), storage.is_published("a", _RUN)) == (b"old", False)
            if ending == "commit":
                staged.commit()
        for _ in range(2 if ending == "complete" else 0):
            self.build().complete("a", _RUN, append=False)
        published = ending in ("commit", "complete")
        assert not published or self.build().is_published("a", _RUN)
        self.build().discard("a", _RUN)
        assert self._get("a") == (b"new" if published else b"old")
        if isinstance(storage, FolderFileSystem):
            assert list(storage.all_files(".")) == ["a"]

    def test_files_are_listed_in_order_with_a_version_that_follows_them(self) -> None:
        """By name or by glob."""
        require(isinstance(storage := self.build(), ListingFileSystem), "list files")
        for path in ("b.csv", "a.csv", "c.txt", ".hidden.csv"):
            self._put(path, b"old")
        before = storage.list_files("*.csv")
        assert [(one.path, one.size) for one in before] == [("a.csv", 3), ("b.csv", 3)]
        self._put("a.csv", b"newer")
        [after] = storage.list_files("a.csv")
        assert (after.size, after.version) != (before[0].size, before[0].version)
        assert (list(storage.list_files("*.none")), storage.is_folder("a.csv")) == ([], False)

    @pytest.mark.parametrize("ending", ["discard", "commit", "complete"])
    def test_a_staged_folder_replaces_only_what_it_is_told_to(self, ending: str) -> None:
        """And nothing unless it is published."""
        require(isinstance(storage := self.build(), FolderFileSystem), "stage folders")
        self._stage_folder(storage, "first", ["x/old", "y/old"], "commit")
        self._stage_folder(storage, _RUN, ["x/new"], ending)
        expected = ["x/old" if ending == "discard" else "x/new", "y/old"]
        assert sorted(storage.all_files("out")) == expected
        assert self._get(f"out/{expected[0]}") == expected[0].encode()

    def _stage_folder(self, storage: Any, run: str, paths: list[str], ending: str) -> None:
        def replaced(path: str) -> bool:
            return path.startswith("x/")

        with closing(storage.stage_folder("out", run)) as staged:
            for path in paths:
                with staged.create(path) as stream:
                    stream.write(path.encode())
            staged.seal()
            if ending == "commit":
                staged.commit(replaced)
        for _ in range(2 if ending == "complete" else 0):
            self.build().complete_folder("out", run, replaced)
        storage.discard("out", run)

    def _put(self, path: str, data: bytes) -> None:
        with self.build().open_write(path) as stream:
            stream.write(data)

    def _get(self, path: str) -> bytes:
        with self.build().open_read(path) as stream:
            return bytes(stream.read())
