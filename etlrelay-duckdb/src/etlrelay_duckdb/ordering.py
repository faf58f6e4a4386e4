"""Whether a query's result can depend on the order of its input, beyond breaking ties."""

import re

from etlrelay_duckdb.syntax import Tree, nodes, parse

_BY_ORDER = re.compile(
    r"any_value|arbitrary|first|last|mode|list|listagg|lttb|group_concat|(string|array)_agg"
    r"|arg_?(min|max).*|(min|max)_by|(approx|reservoir)_.*|.*_group_(array|object|structure)"
)


def follows_order(query: str) -> bool:
    """Whether `query` may depend on row order. In doubt, the answer is yes."""
    return any(map(_picks_by_order, nodes(parse(query))))


def _picks_by_order(node: Tree) -> bool:
    modifiers = {modifier["type"] for modifier in node.get("modifiers", ())}
    return bool(
        _BY_ORDER.fullmatch(node.get("function_name", "").lower())
        or node.get("class") == "WINDOW"
        or node.get("ref_type") in ("POSITIONAL", "ASOF")
        or node.get("distinct_on_targets")
        or node.get("sample")
        or ("LIMIT_MODIFIER" in modifiers and "ORDER_MODIFIER" not in modifiers)
    )
