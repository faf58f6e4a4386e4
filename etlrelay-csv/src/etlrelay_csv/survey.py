"""Settling each column's type before the first batch goes out."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial

import pyarrow as pa

from etlrelay.concurrency import ordered_map
from etlrelay.diagnostics import quoted
from etlrelay.types import type_name
from etlrelay_csv.errors import CsvError
from etlrelay_csv.file import CsvFile
from etlrelay_csv.inference import EMPTY, LADDER, ONLY_NULLS, TEXT, lowest_rung
from etlrelay_csv.parser import Parser
from etlrelay_csv.syntax import Block


class Survey:
    """The rung of the type ladder that each of some columns has reached."""

    def __init__(self, parser: Parser, columns: Iterable[str], null_values: Sequence[str]) -> None:
        self._parser, self._null_values = parser, null_values
        self._rungs = dict.fromkeys(columns, EMPTY)

    @property
    def types(self) -> dict[str, pa.DataType]:
        """The type of each column, by what has been seen so far."""
        return {name: LADDER[rung].dtype for name, rung in self._rungs.items()}

    def whole_file(self, file: CsvFile) -> None:
        """Find types that hold every value. Mostly that takes one pass, and text needs none."""
        columns = list(self._rungs)
        while columns:
            columns = self._pass(file.blocks(), columns)

    def first_block(self, block: Block) -> None:
        """Take the types from `block` alone. A column that is empty there has to be text."""
        self._pass([block], list(self._rungs))
        self._rungs = {
            name: TEXT if rung <= ONLY_NULLS else rung for name, rung in self._rungs.items()
        }

    def confirm(self, block: Block) -> None:
        """Raise CsvError if `block` needs a type other than the one settled on."""
        climbs = partial(self._climbs, rungs=self._rungs)
        if climbs(block):
            record = self._parser.first_record(block, lambda part: bool(climbs(part)))
            name = next(iter(climbs(record)))
            raise CsvError(
                f"line {record.line}: column {quoted(name)} was {type_name(self.types[name])} "
                "until here, and this input cannot be read twice; "
                f"set the option types, as in {{{quoted(name)}: text}}"
            )

    def _pass(self, blocks: Iterable[Block], columns: list[str]) -> list[str]:
        """Climb through `blocks`. Returns the columns whose earlier values need another look."""
        stale: set[str] = set()

        def examine(block: Block) -> tuple[Block, dict[str, int], dict[str, int]]:
            rungs = {name: self._rungs[name] for name in columns}
            return block, rungs, self._climbs(block, rungs)

        with closing(ordered_map(examine, blocks)) as results:
            for block, assumed, found in results:
                # Blocks are examined ahead of time, from rungs that may have been left since.
                current = all(self._rungs[name] == rung for name, rung in assumed.items())
                for name, rung in (found if current else examine(block)[2]).items():
                    # What held as an int may not as a float, nor as a bool.
                    if self._rungs[name] > ONLY_NULLS:
                        stale.add(name)
                    self._rungs[name] = rung
                if all(self._rungs[name] == TEXT for name in columns):
                    break
        return [name for name in columns if name in stale and self._rungs[name] != TEXT]

    def _climbs(self, block: Block, rungs: Mapping[str, int]) -> dict[str, int]:
        """The new rung of each column whose values in `block` do not fit its old one."""
        doubtful = [name for name, rung in rungs.items() if rung != TEXT]
        if not doubtful:
            return {}
        table = self._parser.text(block, doubtful)
        found = {
            name: lowest_rung(values, rungs[name], self._null_values)
            for name, values in zip(doubtful, table.columns, strict=True)
        }
        return {name: rung for name, rung in found.items() if rung != rungs[name]}
