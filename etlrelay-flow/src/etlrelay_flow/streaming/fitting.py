"""Whether a stream's checkpoint still fits its flows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import Step
from etlrelay_flow.checking.extents import Extents
from etlrelay_flow.plan import Node, Plan, sources_among

LAYOUT = "stream=layout"
"""The key of a checkpoint's sources and windows. It cannot clash, since no dataset's id has "="."""
FORMAT_VERSION = 1

START_OVER = (
    "start over, with --full-refresh --replace, or with etlrelay state reset if the outputs may "
    "get their rows again"
)
WAY_OUT = f"undo the change; or {START_OVER}"


def step_key(node: Node) -> str:
    """The key of a step's state in a checkpoint, for any step but a window."""
    return f"step={node.id}"


def window_key(node: Node) -> str:
    """The key of a window: its flow, which has only one, so that steps may be put before it."""
    return f"window={node.flow}"


def layout(plan: Plan) -> dict[str, Any]:
    """The live sources, and the windows downstream of them."""
    extents = Extents(plan)
    windows = (plan.node(name) for group in extents.closing_together for name in group)
    live = (node for node in windows if extents.of(node.edge).sources & extents.live)
    return {
        "format_version": FORMAT_VERSION,
        "sources": sorted(extents.live),
        "windows": sorted(map(window_key, live)),
    }


def step_keys(plan: Plan) -> dict[str, set[str]]:
    """Each key under which a step may keep state, with the sources whose rows reach that step."""
    keys = {}
    for node in plan.nodes:
        if node.component is not None:
            keys[step_key(node)] = sources = sources_among(plan.feeding([node.id]))
            if isinstance(node.component, Step) and node.component.windows():
                keys[window_key(node)] = sources
    return keys


def states_of_steps(
    plan: Plan, start: Mapping[str, Any], stored: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Each step's state, from a checkpoint at which its sources stood where they now `start`.

    CommandError if the checkpoint is of other sources or windows.
    """

    def agrees(checkpoint: Mapping[str, Any], sources: Iterable[str]) -> bool:
        return all(checkpoint.get(name) == start[name] for name in sources if name in start)

    states, keys, now = {}, step_keys(plan), layout(plan)
    for key, sources in keys.items():
        for checkpoint in reversed(stored):
            if key in checkpoint and agrees(checkpoint, sources):
                states[key] = checkpoint[key]
    matching = (saved for saved in stored if LAYOUT in saved and agrees(saved, saved))
    was = next((saved[LAYOUT] for saved in matching), None)
    if was is not None and now["sources"]:
        _require_fit(was, now)
        for key in was["windows"]:
            if key not in states and all(start.get(name, True) is not None for name in keys[key]):
                raise _refusal(f"has lost the rows of the open windows; {START_OVER}")
    return states


def _require_fit(was: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if was["format_version"] != FORMAT_VERSION:
        version = was["format_version"]
        raise _refusal(f"has format version {version}, from a later ETLRelay; upgrade")
    for name in sorted(set(was["sources"]) - set(now["sources"])):
        raise _refusal(f'is of the stream "{name}", which is not read any more; {WAY_OUT}')
    for key in sorted(set(was["windows"]) ^ set(now["windows"])):
        has = "has a window" if key in was["windows"] else "has no window"
        flow = key.partition("=")[2]
        raise _refusal(f'{has} in the flow "{flow}", unlike the pipeline; {WAY_OUT}')


def _refusal(words: str) -> CommandError:
    return CommandError(ExitStatus.RUN, Diagnostic(f"the checkpoint {words}", "io-failure"))
