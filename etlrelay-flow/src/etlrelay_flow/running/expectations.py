"""What a dataset demands of a run as a whole: `freshness` and `max_row_change`."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural, quoted
from etlrelay.plugins import MAIN
from etlrelay.session import Session
from etlrelay.types import is_text, value_type
from etlrelay_arrow.contracts import convert
from etlrelay_arrow.values import NAIVE, PLAIN, in_calendar
from etlrelay_flow.plan import READ, Dataset, Edge, Freshness, Node, Plan
from etlrelay_flow.running.task import Task

Tap = Callable[[pa.Table], None]
_ZONED = pa.timestamp("us", "UTC")
_DAY = timedelta(days=1)


class Expectations:
    """Compares a run with the clock, and with the `records` of earlier runs.

    A run that is not usual, such as a full refresh, has no row count to compare.
    """

    def __init__(
        self,
        plan: Plan,
        records: Callable[[], Iterator[dict[str, Any]]],
        session: Session,
        *,
        is_usual: bool,
    ) -> None:
        self._plan, self._records, self._session = plan, records, session
        self._is_usual = is_usual
        self._nodes = [(node, node.dataset) for node in plan.nodes if node.dataset]
        self._newest: dict[str, datetime] = {}

    def tapping(self, others: Mapping[Edge, Tap]) -> dict[Edge, Tap]:
        """`others`, and the taps that find each dataset's newest row."""
        taps = dict(others)
        for node, dataset in self._nodes:
            if dataset.freshness:
                taps[node.edge] = partial(self._see, dataset, others.get(node.edge))
        return taps

    def newest(self) -> dict[str, str]:
        """By dataset, for the record."""
        return {name: time.isoformat() for name, time in self._newest.items()}

    def judge(self, tasks: Mapping[str, Task], *, accept_row_change: bool) -> None:
        """After the last row, and before any is published; CommandError if one is not met."""
        found: list[Diagnostic] = []
        for node, dataset in self._nodes:
            if dataset.freshness:
                found += self._staleness(node, dataset, dataset.freshness)
            if dataset.max_row_change is not None and self._is_usual:
                task = tasks.get(node.id)
                rows = (task.rows_in if node.kind == READ else task.rows_out[MAIN]) if task else 0
                if rows or not self._resumes(node):  # A run may well find nothing new.
                    found += self._change(node, dataset, rows, is_accepted=accept_row_change)
        for said in (said for said in found if said.severity != "error"):
            self._session.notify(said)
        if errors := dict.fromkeys(fault for fault in found if fault.severity == "error"):
            raise CommandError(ExitStatus.RUN, *errors)

    def _see(self, dataset: Dataset, other: Tap | None, table: pa.Table) -> None:
        assert dataset.freshness is not None
        times = _instants(as_array(table[dataset.freshness.column]), dataset.freshness.timezone)
        # One mistyped year must not keep the dataset fresh for good.
        possible = pc.less_equal(times, pa.scalar(datetime.now(UTC) + 2 * _DAY, _ZONED))
        if (newest := pc.max(times.filter(possible)).as_py()) is not None:
            self._newest[dataset.id] = max(newest, self._newest.get(dataset.id, newest))
        if other is not None:
            other(table)

    def _staleness(self, node: Node, dataset: Dataset, wanted: Freshness) -> Iterator[Diagnostic]:
        place, column = dataset.place.at("freshness"), quoted(wanted.column)
        resumes = self._resumes(node)
        times = [self._newest[dataset.id]] if dataset.id in self._newest else []
        if resumes:  # The newest row may have come in an earlier run.
            entries = (one["datasets"].get(dataset.id, {}) for one in self._succeeded())
            earlier = next((entry["newest"] for entry in entries if "newest" in entry), None)
            times += [datetime.fromisoformat(earlier)] if earlier else []
        if not times:
            message = f"{dataset.title} has no row with a time in {column}, so it is not fresh"
            if resumes:
                message = f"{dataset.title}: no run has had a time in {column}, so it may be stale"
            yield place.diagnostic(message, "contract-violation", "warning" if resumes else "error")
            return
        self._newest[dataset.id] = newest = max(times)
        if datetime.now(UTC) - newest > wanted.within:
            message = (
                f"{dataset.title} is stale: its newest {column} is {newest:%F %T} UTC, and its "
                f"freshness allows {wanted.written}; find out why no newer rows have come"
            )
            yield place.diagnostic(message, "contract-violation")

    def _change(
        self, node: Node, dataset: Dataset, rows: int, *, is_accepted: bool
    ) -> Iterator[Diagnostic]:
        assert dataset.max_row_change is not None
        place, key = (
            dataset.place.at("max_row_change"),
            "rows_read" if node.kind == READ else "rows_written",
        )
        usual = (one for one in self._succeeded() if one.get("command", "run") == "run")
        counts = (record["datasets"].get(dataset.id, {}).get(key) for record in usual)
        if (before := next(filter(None, counts), None)) is None:
            message = f"{dataset.title}: max_row_change has no earlier run to compare with"
            yield place.diagnostic(message, None, "notice")
        elif abs(rows - before) * 100 > dataset.max_row_change * before:
            message = (
                f"{dataset.title} has {plural(rows, 'row')}, and had {before:,} in the last run, "
                f"which is past its max_row_change of {dataset.max_row_change:g}%"
            )
            message += (
                "" if is_accepted else "; if that is right, run once with --accept-row-change"
            )
            yield place.diagnostic(
                message, "contract-violation", "warning" if is_accepted else "error"
            )

    def _resumes(self, node: Node) -> bool:
        reads = (step.dataset for step in self._plan.feeding([node.id]) if step.kind == READ)
        return any(source and source.resumes for source in reads)

    def _succeeded(self) -> Iterator[dict[str, Any]]:
        return (record for record in self._records() if record["status"] == "succeeded")


def _instants(values: pa.Array, zone: str) -> pa.Array:
    """A date stands for the last second of its day."""
    values = values.cast(value_type(values.type))
    if is_text(values.type):
        kinds = (_ZONED, pa.date32(), NAIVE)
        return pc.coalesce(*(_instants(convert(values, kind, PLAIN), zone) for kind in kinds))
    if pa.types.is_date(values.type):
        values = pc.add(in_calendar(values).cast(NAIVE), _DAY - timedelta(seconds=1))
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        values = pc.assume_timezone(values, zone, ambiguous="latest", nonexistent="latest")
    return in_calendar(values.cast(_ZONED, safe=False))
