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
    """Tests a storage. Define `name`, and `options` that point to an empty location."""

    kind = "storage"

    @pytest.mark.parametrize("repeats", [0, 1, 50_000], ids=["empty", "small", "large"])
    def test_bytes_come_back_unchanged(self, repeats: int) -> None:
        """Another instance reads the same bytes, even under a name that needs URL escaping."""
        self._put("é 50%+x.bin", _EVERY_BYTE * repeats)
        unchanged = self._get("é 50%+x.bin") == _EVERY_BYTE * repeats
        assert unchanged

    def test_writing_again_replaces_the_file_and_no_other(self) -> None:
        """Overwriting a longer file leaves none of its old content."""
        for path, data in (("a", b"a long one"), ("b", b"other"), ("a", b"short")):
            self._put(path, data)
        assert (self._get("a"), self._get("b")) == (b"short", b"other")

    def test_a_missing_file_is_a_file_system_error(self) -> None:
        """Callers rely on FileSystemError to tell a missing file from other failures."""
        with pytest.raises(FileSystemError):
            self.build().open_read("missing").close()

    def test_closing_a_stream_releases_everything(self) -> None:
        """Nothing stays open after a stream is closed, even if it was only partly read."""

        def use() -> object:
            storage = self.build()
            with storage.open_write("a") as output:
                output.write(_EVERY_BYTE * 1000)
            with storage.open_read("a") as stream:
                assert stream.read(2) == _EVERY_BYTE[:2]
            return storage, output, stream

        assert_releases(use)

    def test_an_atomic_write_shows_only_once_it_has_succeeded(self) -> None:
        """The old content stays visible during an atomic write, and after a failed one."""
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
        """Staged content appears on `commit` or `complete`. Otherwise it leaves nothing behind."""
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
        """Files can be listed by name or by glob, and a rewrite changes the size or version."""
        require(isinstance(storage := self.build(), ListingFileSystem), "list files")
        for path in ("b.csv", "a.csv", "c.txt", ".hidden.csv"):
            self._put(path, b"old")
        before = storage.list_files("*.csv")
        assert [(file.path, file.size) for file in before] == [("a.csv", 3), ("b.csv", 3)]
        self._put("a.csv", b"newer")
        [after] = storage.list_files("a.csv")
        assert (after.size, after.version) != (before[0].size, before[0].version)
        assert (list(storage.list_files("*.none")), storage.is_folder("a.csv")) == ([], False)

    @pytest.mark.parametrize("ending", ["discard", "commit", "complete"])
    def test_a_staged_folder_replaces_only_what_it_is_told_to(self, ending: str) -> None:
        """A commit replaces only the selected files, and a discarded stage replaces none."""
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
