"""Short-circuit AND and OR: if one operand decides the result, an error in another is ignored.

DuckDB evaluates both sides for every row, so `b = 0 or a / b > 1` fails where b is 0.
"""

from functools import cache
from typing import Any

from etlrelay_duckdb.syntax import parse, sql_of

_DECIDING = {"CONJUNCTION_AND": "false", "CONJUNCTION_OR": "true"}
# Each operand is wrapped in a list, to tell its null from the null of an error. If one failed and
# none decides, the cast fails too. error() would do that, but try() does not allow it.
_CONJUNCTION = """
    select list_transform([[{sides}]], lambda __etlrelay_sides: case
        when list_contains(__etlrelay_sides, [{deciding}]) then {deciding}
        when list_count(__etlrelay_sides) < {count} then __etlrelay_sides::varchar::boolean
        when list_count(flatten(__etlrelay_sides)) = {count} then not {deciding}
    end)[1]
"""


@cache
def short_circuited(expression: str) -> str:
    """`expression` with every AND and OR rewritten to short-circuit, which is slower."""
    [tree] = parse(f"select {expression}\n")["select_list"]
    rewritten = _rewritten(tree)
    return expression if rewritten == tree else sql_of(rewritten)


def _rewritten(tree: Any) -> Any:
    if isinstance(tree, list):
        return list(map(_rewritten, tree))
    if not isinstance(tree, dict):
        return tree
    node = {key: _rewritten(child) for key, child in tree.items()}
    if node.get("class") != "CONJUNCTION":
        return node
    sides = [f"try([({sql_of(side)})::boolean])" for side in node["children"]]
    query = _CONJUNCTION.format(
        sides=", ".join(sides), deciding=_DECIDING[node["type"]], count=len(sides)
    )
    return parse(query)["select_list"][0] | {"alias": node["alias"]}
