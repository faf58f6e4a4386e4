"""Whether a stream's checkpoint still fits its flows."""

from collections.abc import Mapping
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay_flow.extents import Extents
from etlrelay_flow.plan import Node, Plan

LAYOUT = "stream=layout"
"""The entry of a checkpoint that says what it is of. No dataset's id has an "="."""
FORMAT_VERSION = 1

WAY_OUT = (
    "undo the change; or start over, with --full-refresh --replace, or with etlrelay state reset "
    "if the outputs may get their rows again"
)


def window_key(node: Node) -> str:
    """By its flow, which has no other, so that steps may be put in before it."""
    return f"window={node.flow}"


def layout(plan: Plan) -> dict[str, Any]:
    """The live sources, and the windows behind them."""
    extents = Extents(plan)
    windows = (plan.node(name) for group in extents.closing_together for name in group)
    live = (node for node in windows if extents.of(node.edge).sources & extents.live)
    return {
        "format_version": FORMAT_VERSION,
        "sources": sorted(extents.live),
        "windows": sorted(map(window_key, live)),
    }


def fitting(
    plan: Plan,
    local: Mapping[str, Any],
    positions: Mapping[str, Any],
    kept: Mapping[str, Mapping[str, Any]],
) -> dict[str, Any]:
    """`positions`, with the steps' state from the checkpoint that those are from.

    CommandError if that is of other sources or windows.
    """
    now = layout(plan)
    candidates = (one for one in (local, *kept.values()) if LAYOUT in one)
    chosen = next(
        (
            one
            for one in candidates
            if all(
                one.get(s) == positions.get(s)
                for s in one[LAYOUT]["sources"]
                if s in now["sources"]
            )
        ),
        None,
    )
    if not now["sources"]:
        return dict(positions)
    sources = {key: value for key, value in positions.items() if "=" not in key}
    if chosen is None:
        return sources
    was = chosen[LAYOUT]
    if was["format_version"] != FORMAT_VERSION:
        raise _refusal(
            f"has format version {was['format_version']}, from a later ETLRelay; upgrade"
        )
    for name in sorted(set(was["sources"]) - set(now["sources"])):
        raise _refusal(f'is of the stream "{name}", which is not read any more; {WAY_OUT}')
    for key in sorted(set(was["windows"]) ^ set(now["windows"])):
        has = "has a window" if key in was["windows"] else "has no window"
        flow = key.partition("=")[2]
        raise _refusal(f'{has} in the flow "{flow}", unlike the pipeline; {WAY_OUT}')
    return {key: value for key, value in chosen.items() if "=" in key} | sources


def _refusal(words: str) -> CommandError:
    return CommandError(ExitStatus.RUN, Diagnostic(f"the checkpoint {words}", "io-failure"))
