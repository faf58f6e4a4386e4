"""Users' SQL, parsed by DuckDB: what it reads, and what it compares."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from etlrelay.diagnostics import Problem
from etlrelay.parameters import bind_in_sql
from etlrelay.plugins import OptionsError, context_of
from etlrelay_duckdb.database import shared

Tree = dict[str, Any]

_QUOTED = r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/"""
_MAX_KEYWORDS_TRIED = 12
_TOO_DEEP = (
    "the SQL is nested deeper than the limit of about 300 levels, where each operator of a chain "
    "such as a + b + c is a level; split it into several steps"
)
_ONLY_AN_EXPRESSION: Tree = {
    "type": "SELECT_NODE",
    "modifiers": [],
    "where_clause": None,
    "having": None,
}


@dataclass(frozen=True)
class Comparison:
    """Operands that must have the same kind of type, and the query in which their names bind."""

    operands: list[Tree]
    scope: Tree

    def select(self) -> str:
        clauses: Tree = {"modifiers": [], "group_expressions": [], "group_sets": []}
        nothing = dict.fromkeys(("where_clause", "having", "qualify", "sample"))
        node = self.scope | clauses | nothing | {"select_list": self.operands}
        # So that plain columns and aggregates can stand side by side.
        node["aggregate_handling"] = "FORCE_AGGREGATES"
        return unparse(node)


def _call(function: str, text: str) -> str:
    with closing(shared().cursor()) as cursor:
        return str(cursor.execute(f"select {function}(?::varchar)", [text]).fetchall()[0][0])


def parse(query: str) -> Tree:
    """The syntax tree of one SELECT; ValueError otherwise."""
    try:
        return _parse(query)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def _parse(query: str) -> Tree:
    parsed = json.loads(_call("json_serialize_sql", query))
    if parsed["error"] and "max_expression_depth" in parsed["error_message"]:
        raise ValueError(_TOO_DEEP)  # DuckDB advises a setting that a pipeline cannot change.
    if parsed["error"] and parsed["error_type"] == "parser":
        raise ValueError(f"invalid SQL: {parsed['error_message']}{_advice_to_quote(query)}")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise ValueError("must be one SELECT statement")
    tree: Tree = parsed["statements"][0]["node"]
    if any(node.get("class") == "PARAMETER" for node in nodes(tree)):
        raise ValueError("write a parameter as ${name}")
    return tree


def _advice_to_quote(query: str) -> str:
    """A hint, if the query would parse with one or two reserved words quoted as column names."""
    words = dict.fromkeys(word.lower() for word in re.findall(r"\w+", unquoted(query))[1:])
    suspects = [word for word in words if word in _keywords()][:_MAX_KEYWORDS_TRIED]
    for chosen in (*combinations(suspects, 1), *combinations(suspects, 2)):
        pattern = rf"(?is){_QUOTED}|\b(?P<word>{'|'.join(chosen)})\b"
        requoted = re.sub(pattern, lambda m: f'"{m[0]}"' if m["word"] else m[0], query)
        tree = json.loads(_call("json_serialize_sql", requoted))
        columns = {name.lower() for node in nodes(tree) for name in node.get("column_names", ())}
        if columns >= set(chosen):
            names = " and ".join(f'"{word}"' for word in chosen)
            return f"; SQL reserves {' and '.join(chosen)}, so quote a column of that name: {names}"
    return ""


@cache
def _keywords() -> frozenset[str]:
    query = "select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'"
    with closing(shared().cursor()) as cursor:
        return frozenset(name for (name,) in cursor.execute(query).fetchall())


def unquoted(sql: str) -> str:
    """`sql` without its strings, quoted names and comments."""
    return re.sub(_QUOTED, " ", sql, flags=re.DOTALL)


def sql_of(expression: Tree) -> str:
    """The SQL of an expression's syntax tree."""
    return unparse(parse("select 1") | {"select_list": [expression]}).removeprefix("SELECT ")


def unparse(tree: Tree) -> str:
    """The SQL of a SELECT's syntax tree."""
    statements = {"error": False, "statements": [{"node": tree}]}
    return _call("json_deserialize_sql", json.dumps(statements))


def nodes(tree: object) -> Iterator[Tree]:
    """Every node of `tree`."""
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child)


def names_read(tree: Tree) -> set[str] | None:
    """Every name that could be a column's, or None if the SQL reads them all."""
    if any(node.get("class") in ("STAR", "POSITIONAL_REFERENCE") for node in nodes(tree)):
        return None
    return {name for node in nodes(tree) for name in node.get("column_names", ())}


def with_names_in(expression: str, names: frozenset[str] | None) -> frozenset[str] | None:
    """`names` and those that `expression` reads. None stands for all."""
    read = None if names is None else names_read(parse(f"select {expression}\n"))
    return None if names is None or read is None else names | read


def comparisons(tree: object, scope: Tree | None = None) -> Iterator[Comparison]:
    """Each place where DuckDB would quietly cast one value in order to compare it with another."""
    if isinstance(tree, list):
        for child in tree:
            yield from comparisons(child, scope)
    elif isinstance(tree, dict):
        if "cte_map" in tree:
            outer = scope["cte_map"]["map"] if scope else []
            scope = tree | {"cte_map": {"map": [*outer, *tree["cte_map"]["map"]]}}
        if scope and (compared := operands(tree)):
            yield Comparison(compared, scope)
        for key, child in tree.items():
            if key == "cte_map" and scope:
                yield from _in_definitions(child["map"], scope)
            else:
                yield from comparisons(child, scope)


def _in_definitions(definitions: list[Tree], scope: Tree) -> Iterator[Comparison]:
    known = scope["cte_map"]["map"]
    for definition in definitions:
        before = scope | {"cte_map": {"map": known[: known.index(definition)]}}
        yield from comparisons(definition, before)


def operands(node: Tree) -> list[Tree]:
    """What a node compares, if anything."""
    if node.get("class") == "COMPARISON":
        return [node["left"], node["right"]]
    if node.get("class") == "BETWEEN":
        return [node["input"], node["lower"], node["upper"]]
    if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"):
        return list(node["children"])
    if node.get("function_name") == "nullif":
        return [argument["expression"] for argument in node["arguments"]]
    return []


def as_written(sql: str) -> str:
    """`sql` for a message, with its parameters as the pipeline has them."""
    return re.sub(r"getvariable\('parameter_(\w+)'\)", r"${\1}", sql).strip()


def _with_variables(sql: str, info: ValidationInfo) -> str:
    parameters: Mapping[str, object] = context_of(info).parameters
    return bind_in_sql(sql, parameters, lambda name: f"getvariable('parameter_{name}')")


def _query(sql: str, info: ValidationInfo) -> str:
    sql = _with_variables(sql, info)
    parse(sql)
    return re.sub(r";(?:[;\s]|--[^\n']*+)*+\Z", "", sql) + "\n"


def _expression(sql: str, info: ValidationInfo) -> str:
    sql = _with_variables(sql, info)
    tree = parse(f"select {sql}\n")
    if (
        any(tree.get(key) != value for key, value in _ONLY_AN_EXPRESSION.items())
        or tree["from_table"]["type"] != "EMPTY"
        or len(tree["select_list"]) != 1
        or tree["select_list"][0]["alias"]
    ):
        raise OptionsError([Problem((), "must be one SQL expression, with no AS, FROM or comma")])
    parse(f"select ({sql}\n)")
    return sql


def _constant(value: object) -> object:
    """YAML has already turned `1` and `true` into values, but they are good SQL as well."""
    return repr(value) if isinstance(value, bool | int | float) else value


Query = Annotated[str, AfterValidator(_query)]
"""One SELECT, in which each `${name}` has become a variable."""

Expression = Annotated[
    str,
    BeforeValidator(_constant, json_schema_input_type=str | float | bool),
    AfterValidator(_expression),
]
"""One SQL expression, in which each `${name}` has become a variable."""
