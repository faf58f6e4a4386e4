"""Placing boxes in rows, so that arrows run downwards and pass between the boxes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from etlrelay_lineage.picture import Arrow, Box

WIDTH, HEIGHT = 216, 50
_ROW, _GAP, _LANE, _MARGIN = 108, 24, 96, 8


@dataclass(frozen=True)
class Layout:
    """The size of the diagram and the positions in it, in pixels."""

    width: float
    height: float
    corners: dict[str, tuple[float, float]]
    """Each box's top left, by its key."""
    routes: list[tuple[str, float, float]]
    """For each arrow, its SVG path and where its label goes."""


def lay_out(boxes: Sequence[Box], arrows: Sequence[Arrow]) -> Layout:
    """An arrow that skips rows gets a lane in each, as if a narrow box stood there."""
    level = _levels(boxes, arrows)
    widths: dict[str, float] = dict.fromkeys(level, WIDTH)
    parents: dict[str, list[str]] = defaultdict(list)
    chains = []
    for index, arrow in enumerate(arrows):
        start, end = arrow.start.key, arrow.end.key
        lanes = {f"{index}:{n}": n for n in range(level[start] + 1, level[end])}
        level |= lanes
        widths |= dict.fromkeys(lanes, _LANE)
        chains.append([start, *lanes, end])
        for above, below in pairwise(chains[-1]):
            parents[below].append(above)
    x: dict[str, float] = {}
    for depth in range(max(level.values()) + 1):
        x |= _row([key for key in level if level[key] == depth], parents, widths, x)
    left = min(x[key] - widths[key] / 2 for key in x) - _MARGIN
    middle = {key: (x[key] - left, _MARGIN + level[key] * _ROW) for key in x}
    return Layout(
        max(middle[key][0] + widths[key] / 2 for key in x) + _MARGIN,
        max(level.values()) * _ROW + HEIGHT + 2 * _MARGIN,
        {box.key: (middle[box.key][0] - WIDTH / 2, middle[box.key][1]) for box in boxes},
        [_route([middle[key] for key in chain]) for chain in chains],
    )


def _levels(boxes: Sequence[Box], arrows: Sequence[Arrow]) -> dict[str, int]:
    level = {box.key: 0 for box in boxes}
    for arrow in arrows:
        level[arrow.end.key] = max(level[arrow.end.key], level[arrow.start.key] + 1)
    for box in boxes:  # A source stands just above its first use.
        uses = [level[arrow.end.key] for arrow in arrows if arrow.start is box]
        if box.role == "source" and uses:
            level[box.key] = min(uses) - 1
    return level


def _row(
    keys: list[str], parents: dict[str, list[str]], widths: dict[str, float], x: dict[str, float]
) -> dict[str, float]:
    """The x of each box in a row, as near as possible to the mean x of its parents."""
    wanted = {key: fmean(x[parent] for parent in parents[key]) for key in keys if parents[key]}
    placed: dict[str, float] = {}
    edge = None
    for key in sorted(keys, key=lambda key: wanted.get(key, float("inf"))):
        least = wanted.get(key, 0) if edge is None else edge + _GAP + widths[key] / 2
        placed[key] = max(least, wanted.get(key, least))
        edge = placed[key] + widths[key] / 2
    drift = fmean([placed[key] - wanted[key] for key in wanted] or [0])
    return {key: value - drift for key, value in placed.items()}


def _route(tops: list[tuple[float, float]]) -> tuple[str, float, float]:
    path = f"M{tops[0][0]:.0f},{tops[0][1] + HEIGHT:.0f}"
    for (x0, y0), (x1, y1) in pairwise(tops):
        bottom = y0 + HEIGHT
        turn = (bottom + y1) / 2
        path += f" V{bottom:.0f} C{x0:.0f},{turn:.0f} {x1:.0f},{turn - 12:.0f} {x1:.0f},{y1:.0f}"
    (x0, y0), (x1, y1) = tops[:2]
    return path, x0 + (x1 - x0) * 0.7, y0 + HEIGHT + (y1 - y0 - HEIGHT) * 0.55
