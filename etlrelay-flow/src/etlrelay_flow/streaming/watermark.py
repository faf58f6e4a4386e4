"""How far event time has come, over partitions that are read unevenly or fall silent."""

import time
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.plugins import HoldsWindows, Mark

BEGINNING, _END = -(2**62), 2**62

_SAME_MOMENT = 0.1
"""Partitions that fall silent within this share of `idle_after` do so together."""


class Watermark:
    """The minimum, over the partitions that count, of their latest event time, less the lateness.

    A partition counts while it has unread rows, and for `idle_after` seconds after its last row.
    All count when rows begin to come after a silence. The last to have had a row always counts, so
    when all are idle, the watermark stands still.
    """

    def __init__(self, lateness: int, idle_after: float) -> None:
        self.value = BEGINNING
        self._lateness, self._idle_after = lateness, idle_after
        self._latest: dict[str, int] = {}
        self._last_row: dict[str, float] = {}
        self._woke: float | None = None
        self._began, self._behind = time.time(), True

    def advance(self, mark: Mark, times: pa.Array) -> pa.Array:
        """Advance by one partition's event times, and give the watermark as each row arrived."""
        now, own = time.time(), str(mark.partition)
        met, self._behind = pa.array([], pa.int64()), bool(mark.active)
        if len(times):
            if self._woke is None or now - max(self._last_row.values()) >= self._idle_after:
                self._woke = now
            self._last_row[own] = now
            start = pa.array([self._latest.get(own, BEGINNING)], pa.int64())
            latest = pc.cumulative_max(pa.concat_arrays([start, times]))
            self._latest[own] = latest[-1].as_py()
            others = self._least(self._counting(mark, now) - {own})
            before = pc.min_element_wise(latest[:-1], _scalar(others))
            lagging = pc.subtract(before, _scalar(self._lateness))
            met = pc.max_element_wise(lagging, _scalar(self.value))
        if self._last_row:
            self.value = max(self.value, self._least(self._counting(mark, now)) - self._lateness)
        return met

    def silence(self) -> float:
        """The time since any partition had a row, in units of `idle_after`."""
        last_row = max(self._last_row.values(), default=self._began)
        return (0 if self._behind else time.time() - last_row) / max(self._idle_after, 1e-6)

    def snapshot(self) -> dict[str, Any]:
        times = {"latest": dict(self._latest), "heard": dict(self._last_row), "began": self._began}
        return {"value": self.value, **times}

    def restore(self, state: dict[str, Any]) -> None:
        self._began, self.value = state["began"], state["value"]
        self._latest, self._last_row = {**state["latest"]}, {**state["heard"]}

    def _counting(self, mark: Mark, now: float) -> set[str]:
        moment = min(now, max(self._last_row.values()) + (1 - _SAME_MOMENT) * self._idle_after)
        recent = {name for name, at in self._last_row.items() if moment - at <= self._idle_after}
        waking = self._woke is not None and now - self._woke < self._idle_after
        return recent | mark.active | (mark.waiting if waking else frozenset())

    def _least(self, partitions: set[str]) -> int:
        return min((self._latest.get(name, BEGINNING) for name in partitions), default=_END)


def closed_until(sides: Sequence[HoldsWindows]) -> int | None:
    """The lowest watermark of windows that close together, leaving out those on an idle stream."""
    silences = [side.silence() for side in sides]
    longest = max(1, min(silences) + _SAME_MOMENT)
    times = [side.watermark() for side, s in zip(sides, silences, strict=True) if s <= longest]
    return None if None in times else min(time for time in times if time is not None)


def _scalar(number: int) -> pa.Scalar:
    return pa.scalar(number, pa.int64())
