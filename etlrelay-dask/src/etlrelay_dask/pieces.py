"""The piece of an output that one task writes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import CommandError
from etlrelay.plugins import Context, Publication, Violation, WriteRequest, bad_rows
from etlrelay.session import Session
from etlrelay_flow.backends import build
from etlrelay_flow.plans import Dataset, blame


class WorkerPiece:
    """Writes one piece. If the output is not critical, an error is returned as the receipt."""

    def __init__(self, dataset: Dataset, context: Context, session: Session) -> None:
        self._dataset, self._session = dataset, session
        self._sink = build(dataset, dataset.sink, context, session)
        self._piece: Any = None
        self._failure: Exception | None = None
        self.rows = 0

    def begin(self, publication: Publication, number: int, request: WriteRequest) -> None:
        self._piece = self._guarded(partial(self._sink.piece, publication, number))
        self._guarded(lambda: self._piece.begin(request))

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Write the rows, apart from those that the returned violations name."""
        refused: Sequence[Violation] = self._guarded(lambda: self._piece.write(table)) or ()
        self.rows += table.num_rows - (((bad := bad_rows(refused)) and bad.true_count) or 0)
        return refused

    def receipt(self) -> Any:
        receipt = self._guarded(lambda: self._piece.receipt())
        return self._failure or receipt

    def close(self) -> None:
        if self._piece is not None:
            self._piece.close()

    def _guarded(self, work: Any) -> Any:
        if self._session.stopping.is_set():  # Nobody would be left to remove the piece.
            raise KeyboardInterrupt
        try:
            with blame(self._session, self._dataset.place, self._dataset.title, self._sink):
                return None if self._failure else work()
        except CommandError as error:
            if self._dataset.critical:
                raise
            self._failure = OSError(self._session.explain(error.__cause__ or error))
            return None
