"""New content for a local file."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from etlrelay.storage import rename, sync_file
from etlrelay_localfs.destination import Destination, sibling


def ready(target: Path, run: str) -> Path:
    """Where the complete content that `run` has for `target` waits."""
    return sibling(target, f"{run}.ready")


class Staging:
    """The lock on `target`, whose folder is made if need be."""

    def __init__(self, target: Path) -> None:
        self._made = list(takewhile(lambda folder: not folder.exists(), target.parents))
        target.parent.mkdir(parents=True, exist_ok=True)
        self.destination = Destination(target)

    def close(self) -> None:
        """Release the lock, and remove any folder that was made in vain."""
        self.destination.close()
        with suppress(OSError):
            for folder in self._made:
                folder.rmdir()


class LocalStagedFile(Staging):
    """Content written beside `target`. Once sealed under a `run`, it outlives this process."""

    def __init__(self, target: Path, run: str | None = None, *, append: bool = False) -> None:
        super().__init__(target)
        self._append = append
        self._content = self.destination.part if run is None else ready(target, run)
        try:
            self.stream = self.destination.start()
        except BaseException:
            super().close()
            raise

    def seal(self) -> None:
        """Make the content durable."""
        sync_file(self.stream)
        self.stream.close()
        if self._content != self.destination.part:
            rename(self.destination.part, self._content)

    def commit(self) -> None:
        """Put the sealed content in place."""
        self.destination.publish(self._content, append=self._append)

    def close(self) -> None:
        """Drop the content, unless it was sealed."""
        # On a full disk the last flush fails again, and would hide the first error.
        with suppress(OSError):
            self.stream.close()
        super().close()
