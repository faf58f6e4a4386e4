"""The rules for outputs that are written a window at a time."""

from collections.abc import Iterator, Mapping

from etlrelay.plugins import MAIN, Shape, Step
from etlrelay_flow.checking.columns import window_columns
from etlrelay_flow.checking.extents import Extents
from etlrelay_flow.plan import FROM, WRITE, Dataset, Edge, External, Node, Plan


def window_faults(
    node: Node, output: Dataset, plan: Plan, extents: Extents, shapes: Mapping[Edge, Shape]
) -> Iterator[str]:
    """Why the rows of one window could take the place of another's, or be mixed with them."""
    reach, edge = extents.of(node.edge), node.inputs[MAIN]
    by_slices = output.replaces_by and reach.sources and extents.is_whole_windows(reach)
    if edge is None or not (output.latest_window or by_slices):
        return
    columns = window_columns(shapes[edge])
    intact = [name for name in columns if _is_from_window(name, edge, plan, shapes)]
    if output.latest_window and not (intact and intact[0] == columns[0]):
        yield "latest_window needs a window before it, and its window_start as it was"
    theirs = (output.fields.get(name, External(name)) for name in intact)
    exact = {external.name for external in theirs if not external.format}
    if by_slices and not (exact & {*output.replaces_by} or plan.parents_of(output.id)):
        harm = "each checkpoint would replace rows of the one before"
        yield f"{harm}; put window_start, as it was, in replace_by, or set mode: append"


def _is_from_window(column: str, edge: Edge, plan: Plan, shapes: Mapping[Edge, Shape]) -> bool:
    node = plan.node(edge.node)
    edges = {port: one for port, one in node.inputs.items() if one}
    if node.kind in (FROM, WRITE):
        return all(_is_from_window(column, one, plan, shapes) for one in edges.values())
    if not isinstance(step := node.component, Step):
        return False
    if step.windows():
        return True
    origin = step.origin({port: shapes[one] for port, one in edges.items()}, edge.output, column)
    copies = origin.columns if origin and origin.copied else ()
    return any(_is_from_window(name, edges[port], plan, shapes) for port, name in copies)
