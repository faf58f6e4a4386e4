"""Inferring each column's type before the first batch, and converting blocks to those types."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay.types import type_name
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_csv.errors import CsvError
from etlrelay_csv.file import CsvFile
from etlrelay_csv.inference import EMPTY, LADDER, ONLY_NULLS, TEXT, Converter
from etlrelay_csv.parser import Parser
from etlrelay_csv.syntax import Block


class Survey:
    """Tracks the rung of the type ladder that each column has reached so far."""

    def __init__(
        self,
        parser: Parser,
        columns: Iterable[str],
        null_values: Sequence[str],
        decimal: str | None,
    ) -> None:
        self._parser, self._converter = parser, Converter(null_values, decimal)
        self._rungs = dict.fromkeys(columns, EMPTY)

    def whole_file(self, file: CsvFile) -> None:
        """Find types that hold every value. It usually takes one pass, and stops early on text."""
        columns = list(self._rungs)
        while columns:
            columns = self._survey_pass(file.blocks(), columns)

    def first_block(self, block: Block) -> None:
        self._rungs |= self._new_rungs(block, self._rungs)

    def make_empty_columns_text(self) -> None:
        """Use text for columns with no value so far, when the file cannot be read twice."""
        self._rungs |= {name: TEXT for name, rung in self._rungs.items() if rung <= ONLY_NULLS}

    def is_empty(self, name: str) -> bool:
        return self._rungs.get(name) == EMPTY

    def convert(self, block: Block, table: pa.Table) -> pa.Table:
        """Give the surveyed columns of `table`, which was parsed from `block`, their types."""
        columns = [
            self._converter.convert(values, self._rungs.get(name, TEXT))
            for name, values in zip(table.column_names, table.columns, strict=True)
        ]
        if any(column is None for column in columns):
            raise self._type_change_error(block)
        return pa.table(columns, names=table.column_names)

    def _type_change_error(self, block: Block) -> CsvError:
        climbs = partial(self._new_rungs, rungs=self._rungs)
        record = self._parser.first_record(block, lambda part: bool(climbs(part)))
        name = next(iter(climbs(record)))
        return CsvError(
            f"line {record.line}: column {quoted(name)} was "
            f"{type_name(LADDER[self._rungs[name]].dtype)} until here, and this input cannot be "
            f"read twice; set the option types, as in {{{quoted(name)}: text}}"
        )

    def _survey_pass(self, blocks: Iterable[Block], columns: list[str]) -> list[str]:
        """Widen the types to fit `blocks`. Return the columns that need another pass."""
        stale: set[str] = set()

        def examine(block: Block) -> tuple[Block, dict[str, int], dict[str, int]]:
            rungs = {name: self._rungs[name] for name in columns}
            return block, rungs, self._new_rungs(block, rungs)

        with closing(ordered_map(examine, blocks)) as results:
            for block, assumed, found in results:
                # Blocks are examined in parallel, so the rungs they assumed may be out of date.
                current = all(self._rungs[name] == rung for name, rung in assumed.items())
                for name, rung in (found if current else examine(block)[2]).items():
                    # Earlier values that fit an int may not fit a float or a bool.
                    if self._rungs[name] > ONLY_NULLS:
                        stale.add(name)
                    self._rungs[name] = rung
                if all(self._rungs[name] == TEXT for name in columns):
                    break
        return [name for name in columns if name in stale and self._rungs[name] != TEXT]

    def _new_rungs(self, block: Block, rungs: Mapping[str, int]) -> dict[str, int]:
        """The new rung of each column whose values in `block` do not fit its old one."""
        doubtful = [name for name, rung in rungs.items() if rung != TEXT]
        if not doubtful:
            return {}
        table, _ = self._parser.parse(block, doubtful)
        found = {
            name: self._converter.lowest_rung(values, rungs[name])
            for name, values in zip(doubtful, table.columns, strict=True)
        }
        return {name: rung for name, rung in found.items() if rung != rungs[name]}
