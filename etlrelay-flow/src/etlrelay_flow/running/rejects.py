"""Bad rows: giving them their reasons, and stopping the run when there are too many."""

from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import CommandError, ExitStatus, plural
from etlrelay.plugins import Output, describe_row, list_violations
from etlrelay_arrow.jsontext import encode_rows
from etlrelay_flow.checking.columns import reason_fields
from etlrelay_flow.findings import titled
from etlrelay_flow.plan import Node


class Rejects:
    """The bad rows of one step. Under `max_rejected` a copy of them goes to `file`.

    Unless the step sees its `whole` input, a row's number would mean nothing.
    """

    def __init__(self, node: Node, file: Path | None, *, whole: bool = True) -> None:
        self._whole = whole
        self._node, self._file = node, file if node.max_rejected else None
        self._copy: BinaryIO | None = None
        self._count = 0

    def take(self, output: Output, rows_before: int) -> pa.Table:
        """The rows, ready for the flow that consumes them. With no such flow, stop the run."""
        table = output.table
        if output.name not in self._node.consumed:
            fixes = (found.fix for found in output.violations if found.rows[0].as_py())
            advice = next(fixes, None) or self._advice(output.name)
            raise self._stop(f"{self._first(output, rows_before)}. {advice}")
        if self._node.gives_reasons(output.name):
            listed = list_violations(output.violations)
            first = pc.list_element(listed, pa.scalar(0, pa.int32()))
            reasons = (first.field("code"), first.field("message"), listed)
            for field, values in zip(reason_fields(self._node.prefix), reasons, strict=True):
                table = table.append_column(field, values)
        self._count += table.num_rows
        if self._file is not None:
            self._copy = self._copy or self._file.open("wb")
            lines = encode_rows(table, strict=False).to_pylist()
            self._copy.write("".join(f"{line}\n" for line in lines).encode())
        if (most := self._node.max_rejected) and not most.percent and self._count > most.amount:
            raise self._too_many(f"at least {plural(self._count, 'row')}")
        return table

    def finish(self, rows_in: int) -> None:
        """Check a `max_rejected` percentage, which is possible only once `rows_in` is final."""
        most = self._node.max_rejected
        if most and most.percent and self._count * 100 > most.amount * rows_in:
            raise self._too_many(f"{self._count:,} of {plural(rows_in, 'row')}")

    def judge(self, count: int, rows_in: int) -> None:
        """Check `max_rejected` for rows that were rejected on workers, and so are in no file."""
        self._count, self._file = count, None
        if (most := self._node.max_rejected) and not most.percent and count > most.amount:
            raise self._too_many(plural(count, "row"))
        self.finish(rows_in)

    def checkpoint(self, rows_in: int) -> None:
        """Check the percentage so far, and drop the copy of rows that are about to be published."""
        self.finish(rows_in)
        self.close()
        self._copy = None

    def close(self) -> None:
        """Remove the copy, unless an error points to it."""
        if self._copy is not None:
            self._copy.close()
            if self._file is not None:
                self._file.unlink(missing_ok=True)

    def _first(self, output: Output, rows_before: int) -> str:
        if self._node.interface is not None:
            return f"it has rejected rows ({self._node.interface.identity(output.name)})"
        if output.fault is not None:
            return output.fault
        violations = output.violations
        fault = describe_row(output.table, violations, 0) if violations else "it is late"
        row = f"row {rows_before + output.first + 1}" if self._whole else "a row"
        return f"{row} of its input: {fault}"

    def _advice(self, name: str) -> str:
        if self._node.place.document is None:
            return "To route such rows, write a flow"
        if self._node.place.in_python:
            return f"To route such rows, add a Load with input={self._node.id}.{name}"
        if name not in (self._node.outputs or ()):
            return "To route such rows, compute the value with derive first"
        if "[" in self._node.id:
            return f"To route such rows, give this step an id and add a flow with from: ID.{name}"
        return f"To route such rows, add a flow with from: {self._node.id}.{name}"

    def _too_many(self, how_many: str) -> CommandError:
        file, self._file = self._file, None
        where = f"; they are in {file}" if file else ""
        limit = self._node.max_rejected
        return self._stop(f"{how_many} rejected, past max_rejected: {limit}{where}")

    def _stop(self, message: str) -> CommandError:
        message = titled(self._node.title, message)
        placed = self._node.place.diagnostic(message, "contract-violation")
        return CommandError(ExitStatus.RUN, placed)
