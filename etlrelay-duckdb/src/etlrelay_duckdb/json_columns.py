"""Warnings for SQL that treats a `json` column as a plain value."""

from collections.abc import Iterator

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay.types import is_mixed
from etlrelay_duckdb.syntax import Tree, nodes, operands

_ANY_TYPE = frozenset(
    {"->>", "any_value", "arbitrary", "array_agg", "count", "first", "hash", "last", "list"}
    | {"list_value", "row", "struct_pack", "typeof"}
)
"""Functions that read JSON, or pass their arguments on untouched."""


def misread_json(tree: Tree, schema: pa.Schema) -> Iterator[str]:
    """A warning for each `json` column that is compared, sorted, or treated as text."""
    columns = {column.name.casefold(): column for column in schema if column.type == pa.json_()}
    for node in nodes(tree) if columns else ():
        for value in _taken_as_values(node):
            field = columns.get(value.get("column_names", [""])[-1].casefold())
            # A cast of a column that was declared json asks for its JSON text, so it is fine.
            if field is not None and (is_mixed(field) or node.get("class") != "CAST"):
                yield json_warning(field.name)


def json_warning(name: str) -> str:
    """What goes wrong with the column `name`, and the remedy."""
    return (
        f"column {quoted(name)} is json, so its strings keep their quotes, and its numbers may be "
        f"rounded or sorted as text; use ({name} ->> '$') for its plain text, cast that to a "
        "number, or give the column a type in a contract"
    )


def _taken_as_values(node: Tree) -> list[Tree]:
    if node.get("type") == "ORDER_MODIFIER":
        return [order["expression"] for order in node["orders"]]
    if node.get("class") == "CAST":
        as_text = node["type_expr"].get("type_name", "").lower() in ("text", "varchar", "string")
        return [node["child"]] * as_text
    if node.get("class") == "FUNCTION":
        name = node["function_name"].lower()
        harmless = name in _ANY_TYPE or "json" in name
        return [] if harmless else [argument["expression"] for argument in node["arguments"]]
    return operands(node)
